"""Picking and writing elements by tensors of indices, or by masks."""

from __future__ import annotations

from netloupe.dialects.aten import indexing, scattering
from netloupe.dialects.aten.sizes import as_dims, count_up_to, expand_like
from netloupe.formats.paddle.lower.settings import integer, size, stated_dtype
from netloupe.ops import (
    Builder,
    Flatten,
    Gather,
    GatherElements,
    GatherND,
    Layer,
    OneHot,
    Slot,
    Squeeze,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import cast, select
from netloupe.ops.compose.indexing import scatter_slices, scatter_with
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import axis_index, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_COMBINATIONS = {"assign": "update", "add": "add", "mul": "mul", "multiply": "mul", "amax": "max", "amin": "min"}


def _as_list(graph: Builder, indices: Slot) -> Slot:
    """Indices as a vector. They may be given as a column."""
    return graph.add(Squeeze((1,)), indices) if indices.rank == 2 else indices


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Gather(integer(layer, graph, "axis")), layer.input(0), _as_list(graph, layer.input(1)))


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(), layer.input(0), cast(graph, layer.input(1), "int64"))


@lowers("gather_elements")
def gather_elements(layer: Layer, graph: Builder) -> Slot:
    x, indices = layer.input(0), layer.input(1)
    with_rank(indices.shape, x.rank)
    return graph.add(GatherElements(axis_index(layer.integer("axis", 1), x.rank)), x, indices)


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Slot:
    """Scatter rows. Without `overwrite`, each indexed row becomes the sum of its updates."""
    x, indices, updates = layer.input(0), _as_list(graph, layer.input(1)), layer.input(2)
    if layer.flag("overwrite"):
        return scatter_slices(graph, x, indices, updates, 0)
    cleared = scatter_slices(graph, x, indices, expand_like(graph, graph.scalar(0, x.dtype), updates), 0)
    return scatter_slices(graph, cleared, indices, updates, 0, "add")


@lowers("scatter_add")
def scatter_add(layer: Layer, graph: Builder) -> Slot:
    return scatter_with(graph, layer.input(0), layer.input(1), layer.input(2), "add")


@lowers("index_add")
def index_add(layer: Layer, graph: Builder) -> Slot:
    return scatter_slices(graph, layer.input(0), layer.input(1), layer.input(2), layer.integer("axis"), "add")


@lowers("scatter_elements")
def scatter_elements(layer: Layer, graph: Builder) -> Slot:
    x, indices, mode = layer.input(0), layer.input(1), layer.choice("reduce", _COMBINATIONS, "update")
    if mode == "update":
        layer.ignore("include_self")
    return scatter_with(graph, x, indices, expand_like(graph, layer.input(2), indices), mode, layer.integer("axis"))


@lowers("index_put")
def index_put(layer: Layer, graph: Builder) -> Slot:
    x, values, *indices = layer.input(0), layer.input(1), layer.input(2), *layer.inputs()[3:]
    return scattering.index_put(graph, x, indices, values, layer.flag("accumulate"))


@lowers("non_zero")
def non_zero(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose((1, 0)), indexing.marked_places(graph, layer.input(0)))


@lowers("masked_select")
def masked_select(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    marks = graph.add(Flatten(), expand_like(graph, layer.input(1), x))
    return graph.add(Gather(), graph.add(Flatten(), x), select(graph, indexing.marked_places(graph, marks), 0, 0))


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    """One-hot encoding. The operator's first version takes indices with a last axis of 1."""
    indices, (depth,) = layer.input(0), as_dims([size(layer, graph, "num_classes")])
    layer.ignore("allow_out_of_range")
    if depth is None:
        graph.inexact(COMPUTED_SIZES)
    if layer.op == "legacy_one_hot":
        indices = graph.add(Squeeze((-1,)), indices)
    dtype = stated_dtype(layer) or "float32"
    return graph.add(OneHot(depth), indices, graph.scalar(0, dtype), graph.scalar(1, dtype))


@lowers("sequence_mask")
def sequence_mask(layer: Layer, graph: Builder) -> Slot:
    lengths, longest = cast(graph, layer.input(0), "int64"), size(layer, graph, "max_len")
    if isinstance(longest, int) and longest < 0:
        raise UnknownShapeError("the size depends on the data")
    marks = graph.binary("less", count_up_to(graph, longest), graph.add(Unsqueeze((-1,)), lengths))
    return cast(graph, marks, stated_dtype(layer) or "int64")
