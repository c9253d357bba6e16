"""A layer's operands by name. Many settings are an attribute or, where the model computes them, an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten.sizes import Size
from netloupe.model import Details
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import at_least_vector, cast, reshape, select
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import image_layout

_CHANNELS_LAST: Mapping[str | None, bool] = {
    **dict.fromkeys(
        (None, "NCHW", "NCDHW", "NCL", "NCW", "NC", "AnyLayout", "ANYLAYOUT", "Undefined(AnyLayout)"), False
    ),
    **dict.fromkeys(("NHWC", "NDHWC", "NLC", "NWC"), True),
}
# fmt: off
_DTYPES = (
    "bool", "int8", "uint8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64",
    "complex128",
)
# fmt: on


def named_input(layer: Layer, name: str) -> Slot | None:
    index = next((index for index, port in enumerate(layer.operator.inputs) if port.name == name), None)
    return None if index is None else layer.optional_input(index)


def is_given(layer: Layer, name: str) -> bool:
    return named_input(layer, name) is not None or layer.raw(name) not in (None, [])


def sizes(layer: Layer, graph: Builder, name: str) -> list[Size]:
    """A setting as a list of integers. An item that is known only at run time is a slot."""
    operand = named_input(layer, name)
    if operand is None:
        return list(layer.integers(name))
    count = element_count(operand.shape)
    if count is None or count > MAX_CONTENTS:
        raise UnknownShapeError(f"the length of its {name} is not known")
    known = list(map(as_dim, operand.fact.contents or (None,) * count))
    vector = reshape(graph, operand, (count,)) if None in known else operand
    return [select(graph, vector, 0, index) if size is None else size for index, size in enumerate(known)]


def with_length(name: str, listed: Sequence[object], *lengths: int) -> None:
    if len(listed) not in lengths:
        details: Details = {"attribute": name, "value": len(listed), "expected": lengths[0], "unit": "values"}
        wanted = " or ".join(map(str, dict.fromkeys(lengths)))
        raise ShapeError(
            f"its {name} has {len(listed)} values, but needs {wanted}", "invalid-attribute", details=details
        )


def size(layer: Layer, graph: Builder, name: str) -> Size:
    with_length(name, listed := sizes(layer, graph, name), 1)
    return listed[0]


def integers(layer: Layer, graph: Builder, name: str) -> tuple[int, ...]:
    """A list of integers that must be known before the model runs, such as axes."""
    listed = sizes(layer, graph, name)
    known = tuple(each for each in listed if isinstance(each, int))
    if len(known) < len(listed):
        raise UnknownShapeError(f"its {name} is computed while it runs")
    return known


def integer(layer: Layer, graph: Builder, name: str) -> int:
    with_length(name, listed := integers(layer, graph, name), 1)
    return listed[0]


def number(layer: Layer, graph: Builder, name: str, dtype: str | None) -> float | Slot:
    """A setting as a plain number if it is known, and otherwise as a scalar of this type."""
    operand = named_input(layer, name)
    if operand is None:
        stated = layer.raw(name)
        return stated if type(stated) is int and abs(stated) < 2**64 else layer.real(name)
    known = operand.fact.contents or ()
    if len(known) == 1 and isinstance(known[0], int | float):
        return known[0]
    return cast(graph, reshape(graph, operand, ()), dtype)


def has_channels_last(layer: Layer) -> bool:
    return layer.choice("data_format", _CHANNELS_LAST)


def data_layout(layer: Layer, spatial_axes: int) -> str:
    return image_layout(spatial_axes, channels_last=has_channels_last(layer))


def channel_axis(layer: Layer) -> int:
    return -1 if has_channels_last(layer) else 1


def stated_dtype(layer: Layer) -> str | None:
    return layer.choice("dtype", {None: None, **{name: name for name in _DTYPES}})


def as_stored(layer: Layer, graph: Builder, result: Slot) -> Slot:
    """Turn a scalar result into a vector if the file stores it as one, as Paddle did before 2.5."""
    if result.shape == () and layer.output_count and layer.node.outputs[0].stored_shape == (1,):
        return at_least_vector(graph, result)
    return result
