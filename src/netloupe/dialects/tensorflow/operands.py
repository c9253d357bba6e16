"""Settings that TensorFlow passes as inputs: sizes, axes and amounts. They may be computed while the model runs."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details, Dim, Fact, Shape
from netloupe.model.dtypes import is_float, is_integer
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Expand, Layer, OnnxOp, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import cast
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import image_layout


def listed(slot: Slot) -> tuple[Dim, ...] | None:
    """An operand's elements as sizes, with `None` for each unknown one; `None` if their number is unknown too."""
    count = element_count(slot.shape)
    if count is None or count > MAX_CONTENTS:
        return None
    return tuple(map(as_dim, slot.fact.contents)) if slot.fact.contents else (None,) * count


def _not_known(layer: Layer, index: int) -> UnknownShapeError:
    return UnknownShapeError(f"it depends on the values of {layer.node.inputs[index].name}, which are not known")


def sizes_at(layer: Layer, index: int, count: int | None = None) -> tuple[Dim, ...]:
    """The sizes that an input lists, as far as they are known. `count` is how many it must have."""
    sizes = listed(layer.input(index))
    if sizes is None:
        raise _not_known(layer, index)
    if count is not None and len(sizes) != count:
        details: Details = {"value": len(sizes), "expected": count, "unit": "values"}
        raise ShapeError(f"needs {count} number(s) as its input {index + 1}, but gets {len(sizes)}", details=details)
    return sizes


def integers_at(layer: Layer, index: int, count: int | None = None) -> tuple[int, ...]:
    """Like `sizes_at`, for numbers that must all be known, such as axes."""
    sizes = sizes_at(layer, index, count)
    integers = tuple(size for size in sizes if isinstance(size, int))
    if len(integers) < len(sizes):
        raise _not_known(layer, index)
    return integers


def pairs(amounts: Sequence[Dim]) -> tuple[tuple[Dim, Dim], ...]:
    if len(amounts) % 2:
        details: Details = {"value": len(amounts), "unit": "values"}
        raise ShapeError(f"needs two amounts for each axis, but gets {len(amounts)}", details=details)
    return tuple(zip(amounts[::2], amounts[1::2], strict=True))


def with_computed_sizes(graph: Builder, name: str, shape: Shape | None, x: Slot, *sizes: Slot) -> Slot:
    """Add the ONNX operator `name`, with sizes that are known only at run time. `shape` is the result's shape."""
    axes = x.fact.axes if name in ("Slice", "Tile") else ""
    op = OnnxOp(name, (Fact(shape, x.dtype, axes),))
    return graph.add(op, x, *(cast(graph, each, "int64") for each in sizes))


def expanded(graph: Builder, x: Slot, sizes: Slot) -> Slot:
    """`x`, broadcast to the shape that `sizes` lists."""
    shape = listed(sizes)
    if shape is None or None in shape or x.shape is None:
        return with_computed_sizes(graph, "Expand", shape, x, sizes)
    return graph.add(Expand(shape), x)


def rank_of(graph: Builder, x: Slot) -> Slot:
    if x.shape is None:
        return graph.opaque("the shape of its input is not known", [x], Fact((), "int32"))[0]
    return graph.scalar(x.rank, "int32")


def need_numbers(graph: Builder, *operands: Slot) -> None:
    for x in operands:
        if x.dtype and not (is_float(x.dtype) or is_integer(x.dtype) or x.dtype == "bool"):
            graph.inexact(f"it computes on values of the type {x.dtype}")


def data_layout(layer: Layer, spatial_axes: int = 2) -> str:
    """The order of an image's axes: channels last, unless the operator's `data_format` says otherwise."""
    formats = {
        "NHWC": True,
        "NDHWC": True,
        "CHANNELS_LAST": True,
        "NCHW": False,
        "NCDHW": False,
        "CHANNELS_FIRST": False,
    }
    return image_layout(spatial_axes, channels_last=layer.choice("data_format", {None: True, **formats}))


def index_type(layer: Layer, name: str, otherwise: str) -> str:
    """The integer type that an attribute names, in either letter case."""
    dtype = layer.text(name, "").lower()
    return dtype if dtype in ("int16", "uint16", "int32", "int64") else otherwise


def port_index(layer: Layer, name: str) -> int:
    """The index of the named input in the catalogue entry; -1 if it has none."""
    return next((index for index, port in enumerate(layer.operator.inputs) if port.name == name), -1)


def single_number(slot: Slot | None) -> float | None:
    """The one element of an operand, if it is known."""
    contents = slot.fact.contents if slot else None
    return contents[0] if contents and len(contents) == 1 and isinstance(contents[0], int | float) else None
