"""Operators that read a part of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import arithmetic, indexing, movement
from netloupe.dialects.aten.indexing import DEPENDS_ON_DATA
from netloupe.dialects.aten.lower.arguments import (
    function_name,
    integer,
    integers,
    items,
    named_input,
    open_size,
    open_sizes,
    required_operand,
)
from netloupe.dialects.aten.sizes import Size, count_up_to, expand_like, stretched_by
from netloupe.ops import (
    END,
    Builder,
    Expand,
    Gather,
    GatherElements,
    Layer,
    OneHot,
    Reduce,
    Slot,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import at_least_vector, cast, reshape, unstack
from netloupe.ops.shapes import replace_dim, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def span_bounds(layer: Layer, graph: Builder) -> tuple[Size, Size, Size]:
    """A slice's start, end and step."""
    step = open_size(layer, graph, "step", 1)
    start, end = (-1, -END) if isinstance(step, int) and step < 0 else (0, END)  # only a list can be read backwards
    return open_size(layer, graph, "start", start), open_size(layer, graph, "end", end), step


def index_list(layer: Layer) -> list[Slot | None]:
    indices = items(layer, "indices")
    if not all(index is None or (isinstance(index, Slot) and index.fact.items is None) for index in indices):
        raise UnknownShapeError("its indices are in a form that is not known")
    return indices


@lowers("slice")
def slice_(layer: Layer, graph: Builder) -> Slot:
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    if len(items(layer, "input")) > 1:
        raise UnknownShapeError("it takes a part of a list")
    size_along(x.shape, dim)
    return indexing.take_span(graph, x, dim, *span_bounds(layer, graph))


@lowers("narrow")
def narrow(layer: Layer, graph: Builder) -> Slot:
    start = named_input(layer, "start")
    is_open = start is not None and start.fact.contents is None  # it may be a tensor
    bounds = start if is_open else open_size(layer, graph, "start"), open_size(layer, graph, "length")
    return movement.narrow(graph, layer.input(), integer(layer, graph, "dim"), *bounds)


@lowers("select")
def select(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """`select` and `unbind`."""
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    if layer.kind == "unstack":
        return unstack(graph, x, dim, layer.output_count)
    positions = open_sizes(layer, graph, "index", 1) if layer.states("index") or layer.input_count > 1 else []
    if not positions:
        graph.inexact("it does not say which index it selects")
    return [indexing.pick(graph, x, dim, positions[0] if positions else None)] * layer.output_count


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    """`gather` or `index_select`."""
    x, dim, indices = layer.input(), integer(layer, graph, "dim"), layer.input(1)
    source, places = at_least_vector(graph, x), at_least_vector(graph, indices)
    size_along(source.shape, dim)
    if function_name(layer) == "gather":
        picked, is_single = graph.add(GatherElements(dim), source, places), indices.shape == ()
    else:
        picked, is_single = graph.add(Gather(dim), source, places), x.shape == ()
    return reshape(graph, picked, ()) if is_single else picked


@lowers("take")
def take(layer: Layer, graph: Builder) -> Slot:
    """`take` and `take_along_dim`. `take` flattens its input first, and so does `take_along_dim` without a `dim`."""
    x, indices, dims = layer.input(), layer.input(1), integers(layer, graph, "dim", ())
    if not dims or x.shape == ():
        is_flat = function_name(layer) != "take" and not dims
        indices = movement.flatten(graph, indices, 0, -1) if is_flat else indices
        return graph.add(Gather(), movement.flatten(graph, x, 0, -1), indices)
    others = replace_dim(with_rank(indices.shape, x.rank), dims[0], 1), replace_dim(x.known_shape, dims[0], 1)
    wide = (graph.add(Expand(shape), each) for shape, each in zip(others, (x, indices), strict=True))
    return graph.add(GatherElements(dims[0]), *wide)


def _index(graph: Builder, x: Slot, indices: Sequence[Slot | None]) -> Slot:
    by_axis = indexing.indices_by_axis(graph, x, indices)
    given = list(by_axis.values())
    return indexing.index(
        graph, x, list(by_axis), given[0] if len(given) == 1 else indexing.joint_indices(graph, given)
    )


@lowers("index")
def index(layer: Layer, graph: Builder) -> Slot:
    return _index(graph, layer.input(), index_list(layer))


@lowers("masked_select")
def masked_select(layer: Layer, graph: Builder) -> Slot:
    x, mask = layer.input(), cast(graph, layer.input(1), "bool")
    x = stretched_by(graph, x, mask)
    return _index(graph, at_least_vector(graph, x), [at_least_vector(graph, expand_like(graph, mask, x))])


def _marked_by_axis(graph: Builder, x: Slot) -> Sequence[Slot]:
    x = at_least_vector(graph, x)
    return unstack(graph, indexing.marked_places(graph, x), 0, x.rank)


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    if function_name(layer) == "nonzero_numpy":
        return _marked_by_axis(graph, x)
    if x.shape == ():
        raise UnknownShapeError(DEPENDS_ON_DATA)
    return [graph.add(Transpose((1, 0)), indexing.marked_places(graph, x))]


@lowers("where")
def where(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """`where`. With only a condition, it gives the indices at which that is true."""
    if layer.op == "where" and layer.input_count == 1 and not layer.stated_names:
        return _marked_by_axis(graph, layer.input())
    chosen, other = required_operand(layer, "input", 1), required_operand(layer, "other", layer.input_count - 1)
    return [arithmetic.where(graph, layer.input(), chosen, other)]


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    x, count = layer.input(), open_size(layer, graph, "num_classes", -1)
    if count == -1:
        graph.explain(DEPENDS_ON_DATA)
        count = graph.binary("add", graph.add(Reduce("max", None), x), 1)
    if isinstance(count, Slot):
        return cast(
            graph, arithmetic.binary(graph, "eq", graph.add(Unsqueeze((-1,)), x), count_up_to(graph, count)), "int64"
        )
    return graph.add(OneHot(count), x, graph.scalar(0, "int64"), graph.scalar(1, "int64"))
