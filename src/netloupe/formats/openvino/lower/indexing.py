"""Operators that read or write elements by their indices."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import integers_at, sizes_at
from netloupe.formats.openvino.lower.settings import gives, opset
from netloupe.model import Fact
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import element_count
from netloupe.ops import (
    Builder,
    Concat,
    Flatten,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    Reduce,
    Slot,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import cast, reshape
from netloupe.ops.compose.indexing import scatter_slices, scatter_with
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS = {
    "none": "update",
    "copy": "update",
    "sum": "add",
    "sub": "sub",
    "prod": "mul",
    "min": "min",
    "max": "max",
}


def _indices(layer: Layer, graph: Builder, index: int = 1) -> Slot:
    indices = layer.input(index)
    return indices if indices.dtype == "int32" else cast(graph, indices, "int64")


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    indices, shared = _indices(layer, graph), layer.integer("batch_dims")
    op = Gather(integers_at(layer, 2, 1)[0], shared + indices.rank if shared < 0 else shared)
    return graph.add(op, layer.input(0), indices)


@lowers("gather_elements")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherElements(layer.integer("axis")), layer.input(0), _indices(layer, graph))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    """GatherND. Before opset 8, the batch axes are merged into one."""
    shared = layer.integer("batch_dims")
    picked = graph.add(GatherND(shared), layer.input(0), cast(graph, layer.input(1), "int64"))
    return graph.add(Flatten(0, shared - 1), picked) if shared > 1 and opset(layer) < 8 else picked


def _updated_sizes(graph: Builder, x: Slot, indices: Slot, updates: Slot) -> Slot | None:
    """A scatter into a short vector, written as a Gather from old and new elements so that its sizes stay known."""
    places, length = indices.fact.contents, x.shape[0] if x.shape and len(x.shape) == 1 else None
    if not (
        places and isinstance(length, int) and length <= MAX_CONTENTS and element_count(updates.shape) == len(places)
    ):
        return None
    sources = list(range(length))
    for index, place in enumerate(places):
        if not isinstance(place, int) or not -length <= place < length:
            return None
        sources[place] = length + index
    both = graph.add(Concat(0), x, reshape(graph, updates, (len(places),)))
    return graph.add(Gather(), both, graph.constant(sources, "int64"))


@lowers("scatter_slices")
def scatter_slices_(layer: Layer, graph: Builder) -> Slot:
    (x, indices, updates), (axis,) = map(layer.input, range(3)), integers_at(layer, 3, 1)
    return _updated_sizes(graph, x, indices, updates) or scatter_slices(graph, x, indices, updates, axis)


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Slot:
    """A scatter, which runs along an axis if its fourth input gives one."""
    x, indices, updates = map(layer.input, range(3))
    axis = integers_at(layer, 3, 1)[0] if layer.input_count > 3 else None
    mode = layer.choice("reduction", _REDUCTIONS, "update")
    if not layer.flag("use_init_val", True) and mode != "update":
        graph.inexact("it leaves the old elements out of its reduction")
    sizes = _updated_sizes(graph, x, indices, updates) if mode == "update" else None
    return sizes or scatter_with(graph, x, indices, updates, mode, axis)


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    indices, (depth,) = _indices(layer, graph, 0), sizes_at(layer, 1, 1)
    on, off = (reshape(graph, layer.input(index), ()) for index in (2, 3))
    if depth is None:
        graph.inexact(COMPUTED_SIZES)
    if layer.choice("negative_indices_mode", {"ignore_negative": False, "normalize": True}, False):
        wrapped = graph.binary("add", indices, graph.scalar(depth, indices.dtype))
        indices = graph.add(Where(), graph.binary("less", indices, 0), wrapped, indices)
    return graph.add(OneHot(depth, layer.integer("axis")), indices, off, on)


@lowers("packed_bags")
def packed_bags(layer: Layer, graph: Builder) -> Slot:
    rows = graph.add(Gather(), layer.input(0), _indices(layer, graph))
    if factors := layer.optional_input(2):
        rows = graph.binary("mul", rows, graph.add(Unsqueeze(tuple(range(2, rows.rank))), factors))
    is_sum = layer.choice("reduction", {"sum": True, "mean": False}, True)
    return graph.add(Reduce("sum" if is_sum else "mean", (1,)), rows)


@lowers("bags")
def bags(layer: Layer, graph: Builder) -> Slot:
    """Embedding bags. There is a bag for each offset, or the fourth input gives their number."""
    table = layer.input(0)
    count = sizes_at(layer, 3, 1) if "Segments" in layer.op else layer.input(2).known_shape[:1]
    return gives(layer, graph, Fact((*count, *table.known_shape[1:]), table.dtype))[0]


@lowers("positions_of")
def positions_of(layer: Layer, graph: Builder) -> Slot:
    """Bucketize and SearchSorted give an index for each element that they look up."""
    looked_up = layer.input(int(layer.op == "SearchSorted"))
    return gives(layer, graph, like(looked_up.fact, layer.stored_output().dtype or "int64"))[0]
