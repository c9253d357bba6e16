"""Operators that read or write elements by their indices."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import expanded, index_type, integers_at, listed, sizes_at
from netloupe.model import Dim, Fact
from netloupe.model.dtypes import bit_width, is_float
from netloupe.ops import (
    Builder,
    Expand,
    Gather,
    GatherND,
    Layer,
    OneHot,
    OnnxOp,
    Pad,
    Slice,
    Slot,
    Span,
    Transpose,
    Unsqueeze,
    Where,
    compose,
)
from netloupe.ops.compose import cast, diagonal_mask, filled, reshape
from netloupe.ops.dims import difference, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

BY_DATA = "the size depends on the data"


_LARGEST_FLOAT32 = 3.4028234663852886e38


@lowers("gather")
def gather(layer: Layer, graph: Builder) -> Slot:
    """Gather. The axis is a third input or an option, and defaults to the first axis after the batch axes."""
    indices, shared = layer.input(1), layer.integer("batch_dims", 0)
    shared += indices.rank if shared < 0 else 0
    axis = integers_at(layer, 2, 1)[0] if layer.op == "GatherV2" else layer.integer("axis", shared)
    return graph.add(Gather(axis, shared), layer.input(0), indices)


@lowers("gather_nd")
def gather_nd(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GatherND(), layer.input(0), layer.input(1))


@lowers("one_hot")
def one_hot(layer: Layer, graph: Builder) -> Slot:
    (depth,) = sizes_at(layer, 1, 1)
    if depth is None:
        graph.inexact(COMPUTED_SIZES)
    return graph.add(OneHot(depth, layer.integer("axis")), layer.input(0), layer.input(3), layer.input(2))


@lowers("scatter")
def scatter(layer: Layer, graph: Builder) -> Slot:
    """ScatterNd, which writes into zeros. Updates at the same index are added up."""
    updates = layer.input(1)
    return compose.scatter(
        graph, expanded(graph, graph.scalar(0, updates.dtype), layer.input(2)), layer.input(0), updates, reduction="add"
    )


@lowers("sparse_to_dense")
def sparse_to_dense(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("validate_indices")
    indices, sizes, values, default = map(layer.input, range(4))
    dense = expanded(graph, reshape(graph, default, ()), sizes)
    if indices.shape is None:
        return graph.unknown(dense, dense.shape)
    indices = indices if indices.rank == 2 else reshape(graph, indices, (-1, 1))
    return compose.scatter(graph, dense, indices, graph.add(Expand(indices.known_shape[:1]), values))


@lowers("segments")
def segments(layer: Layer, graph: Builder) -> Slot:
    """Segment reductions. Without a third input, the ids are sorted, and the last gives the number of segments."""
    x, ids = layer.input(0), layer.input(1)
    (count,) = sizes_at(layer, 2, 1) if layer.input_count > 2 else [total((*(listed(ids) or [None])[-1:], 1))]
    rest = x.known_shape[ids.rank :]
    if count is None:
        graph.explain(BY_DATA)
        return graph.opaque("its number of segments depends on the data", [x, ids], Fact((None, *rest), x.dtype))[0]
    bound = 2 ** ((bit_width(x.dtype) or 32) - 1)
    lowest, highest = (-_LARGEST_FLOAT32, _LARGEST_FLOAT32) if is_float(x.dtype) else (-bound, bound - 1)
    choices = {"segment_prod": ("mul", 1), "segment_max": ("max", lowest), "segment_min": ("min", highest)}
    reduction, neutral = choices.get(layer.kind, ("add", 0))
    # Elements with a negative id go to an extra segment, which is dropped.
    start = filled(graph, (total((count, 1)), *rest), neutral, x.dtype)
    result = compose.scatter(
        graph, start, graph.add(Unsqueeze((-1,)), graph.binary("max", ids, -1)), x, reduction=reduction
    )
    return graph.add(Slice((Span(0, 0, -1),)), result)


@lowers("where")
def where(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    graph.explain(BY_DATA)
    if not x.shape:
        return graph.unknown(x, (None, None if x.shape is None else 0))
    return graph.add(Transpose((1, 0)), graph.add(OnnxOp("NonZero", (Fact((x.rank, None), "int64"),)), x))


@lowers("unique")
def unique(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("idx_out_type")  # the output's own type says the same
    x = layer.input()
    graph.explain(BY_DATA)
    wide = cast(graph, x, "int64") if x.dtype == "int32" else x  # ONNX Runtime has no kernel for int32
    facts = Fact((None,), wide.dtype), Fact((None,), "int64"), Fact(x.shape, "int64")
    values, _, places = graph.add_all(OnnxOp("Unique", facts, (("sorted", 0),)), wide)
    return cast(graph, values, x.dtype), cast(graph, places, index_type(layer, "out_idx", "int64"))


def _with_diagonal(graph: Builder, diagonal: Slot, rows: Dim, columns: Dim, others: Slot) -> Slot:
    """Matrices with `diagonal`, which has one element per row, on the diagonal and `others` elsewhere."""
    return graph.add(Where(), diagonal_mask(graph, rows, columns), graph.add(Unsqueeze((-1,)), diagonal), others)


def diagonal_matrix(graph: Builder, x: Slot) -> Slot:
    size = size_along(x.shape, -1)
    return _with_diagonal(graph, x, size, size, graph.scalar(0, x.dtype))


def set_diagonal(graph: Builder, x: Slot, diagonal: Slot) -> Slot:
    if x.shape is None or not diagonal.shape:
        return graph.unknown(x, x.shape)
    rows, columns = size_along(x.shape, -2), size_along(x.shape, -1)
    amounts = (*[(0, 0)] * (diagonal.rank - 1), (0, difference(rows, diagonal.shape[-1])))
    return _with_diagonal(graph, graph.add(Pad(amounts), diagonal), rows, columns, x)
