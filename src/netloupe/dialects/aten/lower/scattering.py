"""Operators that overwrite a part of a tensor. Each gives the whole new tensor."""

from __future__ import annotations

from netloupe.dialects.aten import arithmetic, indexing, scattering
from netloupe.dialects.aten.arithmetic import as_tensor
from netloupe.dialects.aten.lower.arguments import (
    function_name,
    given_name,
    integer,
    keeps_shape,
    open_size,
    operand_or,
    required_operand,
)
from netloupe.dialects.aten.lower.indexing import index_list, span_bounds
from netloupe.dialects.aten.sizes import as_dims, as_vector, count_up_to, length_of, stretched_by
from netloupe.model import format_shape
from netloupe.ops import Builder, Expand, Layer, ShapeError, Slot, Span, Unsqueeze
from netloupe.ops.compose import at_least_vector, reshape
from netloupe.ops.shapes import axis_index, equal_shapes, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS: dict[str | None, str] = {
    None: "",
    **dict.fromkeys(("add", "sum"), "add"),
    **dict.fromkeys(("multiply", "prod"), "mul"),
    "amax": "max",
    "amin": "min",
    "mean": "mean",
}


def _written(layer: Layer, graph: Builder, name: str) -> Slot:
    """The argument that is written, cast to the type of the destination."""
    return as_tensor(graph, required_operand(layer, name), layer.input().dtype)


@lowers("copy")
@keeps_shape
def copy(layer: Layer, graph: Builder) -> Slot:
    return scattering.copy(graph, layer.input(), _written(layer, graph, "src"))


@lowers("slice_scatter")
@keeps_shape
def slice_scatter(layer: Layer, graph: Builder) -> Slot:
    x, source, dim = layer.input(), _written(layer, graph, "src"), integer(layer, graph, "dim", 0)
    bounds = span_bounds(layer, graph)
    (start, end), length = as_dims(bounds[:2]), size_along(x.shape, dim)
    span = Span(dim, start, end) if bounds[2] == 1 else Span(dim, None, None)
    equal_shapes([replace_dim(x.known_shape, dim, span.length(length)), source.shape])
    if span == Span(dim):
        return source
    if taken := span.indices(length):
        return scattering.splice(graph, x, dim, taken, source)
    places = indexing.take_span(graph, count_up_to(graph, length_of(graph, x, dim)), 0, *bounds)
    return scattering.write_along(graph, x, dim, places, source)


@lowers("select_scatter")
@keeps_shape
def select_scatter(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    axis = axis_index(integer(layer, graph, "dim"), x.rank)
    source = graph.add(Unsqueeze((axis,)), _written(layer, graph, "src"))
    equal_shapes([replace_dim(x.known_shape, axis, 1), source.shape])
    index, length = open_size(layer, graph, "index"), size_along(x.shape, axis)
    if not isinstance(index, int) or not isinstance(length, int):
        return scattering.write_along(graph, x, axis, as_vector(graph, [index]), source)
    if not -length <= index < length:
        raise ShapeError(f"index {index} is outside axis {axis} of {format_shape(x.shape)}")
    return scattering.splice(graph, x, axis, range(index % length, index % length + 1), source)


def _scatter(layer: Layer, graph: Builder, indices: Slot, source: Slot) -> Slot:
    x, adds = layer.input(), function_name(layer).endswith("_add")
    settings = "add" if adds else layer.choice("reduce", _REDUCTIONS), layer.flag("include_self", True)
    written = scattering.scatter(
        graph, at_least_vector(graph, x), integer(layer, graph, "dim"), indices, source, *settings
    )
    return reshape(graph, written, ()) if x.shape == () else written


@lowers("scatter")
@keeps_shape
def scatter(layer: Layer, graph: Builder) -> Slot:
    """`scatter` and its variants, which have an index for each element."""
    source = _written(layer, graph, given_name(layer, "value", "src"))
    return _scatter(layer, graph, at_least_vector(graph, layer.input(1)), source)


@lowers("scatter_slices")
@keeps_shape
def scatter_slices(layer: Layer, graph: Builder) -> Slot:
    """`index_copy` and similar operators, which have an index for each slice along `dim`."""
    x, dim, places = layer.input(), integer(layer, graph, "dim"), at_least_vector(graph, layer.input(1))
    if function_name(layer) == "index_fill":
        shape = replace_dim(x.known_shape or (1,), dim, size_along(places.shape, 0))
        source = graph.add(Expand(shape), _written(layer, graph, "value"))
    else:
        source = at_least_vector(graph, _written(layer, graph, "source"))
    if (alpha := operand_or(layer, "alpha", 1)) != 1:
        source = arithmetic.binary(graph, "mul", source, as_tensor(graph, alpha, x.dtype))
    return _scatter(layer, graph, scattering.spread_places(graph, places, source, dim), source)


@lowers("index_put")
@keeps_shape
def index_put(layer: Layer, graph: Builder) -> Slot:
    values = _written(layer, graph, "values")
    return scattering.index_put(graph, layer.input(), index_list(layer), values, layer.flag("accumulate"))


@lowers("masked_scatter")
def masked_scatter(layer: Layer, graph: Builder) -> Slot:
    x, mask = layer.input(), layer.input(1)
    return scattering.masked_scatter(graph, stretched_by(graph, x, mask), mask, layer.input(2))
