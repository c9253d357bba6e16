"""Operations that make tensors from settings and sizes."""

from __future__ import annotations

import math

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.sizes import Size, as_dims, expand_like, length_of
from netloupe.formats.paddle.lower.settings import as_stored, integer, number, size, sizes, stated_dtype
from netloupe.model import Details, Fact
from netloupe.model.dtypes import integer_range, is_integer
from netloupe.ops import Builder, Layer, Range, Reduce, ShapeError, ShapeOf, Slot, compose
from netloupe.ops.compose import cast, diagonal_mask, reshape
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_RANDOM = "it draws random numbers"


def _element(value: float, dtype: str | None) -> float:
    """A number converted to this element type."""
    if dtype == "bool":
        return bool(value)
    if not is_integer(dtype):
        return value
    low, high = integer_range(dtype or "")
    return int(min(max(value, low), high)) if value == value else 0


def _scalar(layer: Layer, graph: Builder, name: str, dtype: str | None) -> Slot:
    stated = layer.raw(name)
    value = stated if isinstance(stated, float) else number(layer, graph, name, dtype)  # it may be NaN
    return value if isinstance(value, Slot) else graph.scalar(_element(value, dtype), dtype)


def _filled(graph: Builder, value: Slot, shape: list[Size]) -> Slot:
    if any(isinstance(length, int) and length < 0 for length in shape):
        raise ShapeError(f"can't make a tensor with the sizes {list(as_dims(shape))}", "invalid-attribute")
    return movement.expand(graph, value, shape) if shape else value


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    return _filled(
        graph, _scalar(layer, graph, "value", stated_dtype(layer) or "float32"), sizes(layer, graph, "shape")
    )


@lowers("fill_like")
def fill_like(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    return expand_like(graph, _scalar(layer, graph, "value", stated_dtype(layer) or x.dtype), x)


@lowers("fill_for_batch")
def fill_for_batch(layer: Layer, graph: Builder) -> Slot:
    """A filled tensor, one of whose sizes is copied from an axis of the input."""
    x, shape, axis = layer.input(0), sizes(layer, graph, "shape"), layer.integer("input_dim_idx")
    length = x.known_shape[axis_index(axis, x.rank)]
    shape[axis_index(layer.integer("output_dim_idx"), len(shape))] = (
        length_of(graph, x, axis) if length is None else length
    )
    return _filled(graph, _scalar(layer, graph, "value", stated_dtype(layer) or "float32"), shape)


def listed_constant(layer: Layer, graph: Builder, dtype: str | None) -> Slot:
    """The attribute `values`, in the shape that the attribute `shape` gives."""
    name = "values" if layer.defines("values") else "value"
    stated = layer.raw(name)
    is_plain = isinstance(stated, list) and all(type(item) in (float, bool) for item in stated)  # NaN too
    values = (
        stated if is_plain else layer.integers(name) if is_integer(dtype) and _are_whole(stated) else layer.reals(name)
    )
    shape = layer.integers("shape") if layer.defines("shape") else (len(values),)
    if min(shape, default=0) < 0 or math.prod(shape) != len(values):
        details: Details = {"attribute": name, "value": len(values), "shape": shape}
        raise ShapeError(f"has {len(values)} values for the shape {list(shape)}", "invalid-attribute", details=details)
    return graph.constant([_element(value, dtype) for value in values], dtype, shape)


def _are_whole(stated: object) -> bool:
    return isinstance(stated, list) and all(isinstance(item, int) for item in stated)


@lowers("listed_values")
def listed_values(layer: Layer, graph: Builder) -> Slot:
    layer.optional_input(0)  # the tensor that it overwrites
    return listed_constant(layer, graph, stated_dtype(layer) or "float32")


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), layer.input(0)), "int64" if layer.op == "shape64" else "int32")


@lowers("size")
def size_(layer: Layer, graph: Builder) -> Slot:
    return as_stored(layer, graph, graph.add(Reduce("prod", None), graph.add(ShapeOf(), layer.input(0))))


@lowers("range")
def range_(layer: Layer, graph: Builder) -> Slot:
    """A range. A binary program does not state its type, which is that of its bounds."""
    dtype = stated_dtype(layer) or layer.stored_output().dtype or "int64"
    return graph.add(Range(), *(_scalar(layer, graph, name, dtype) for name in ("start", "end", "step")))


@lowers("linspace")
def linspace(layer: Layer, graph: Builder) -> Slot:
    dtype, (count,) = stated_dtype(layer) or "float32", as_dims([size(layer, graph, "number")])
    start, stop = (cast(graph, reshape(graph, layer.input(index), ()), "float64") for index in (0, 1))
    if count is None:
        return graph.opaque(COMPUTED_SIZES, layer.inputs(), Fact((None,), dtype))[0]
    return cast(graph, compose.linspace(graph, start, stop, count), dtype)


@lowers("eye")
def eye(layer: Layer, graph: Builder) -> Slot:
    rows, columns = integer(layer, graph, "num_rows"), integer(layer, graph, "num_columns")
    return cast(graph, diagonal_mask(graph, rows, rows if columns < 0 else columns), stated_dtype(layer) or "float32")


@lowers("random")
def random(layer: Layer, graph: Builder) -> Slot:
    result = Fact(as_dims(sizes(layer, graph, "shape")), stated_dtype(layer) or "float32")
    return graph.opaque(_RANDOM, [], result)[0]
