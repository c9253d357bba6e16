"""Recognises SpaceToBatch, convolution and BatchToSpace, which is how TensorFlow writes a dilated convolution."""

from __future__ import annotations

import math
from typing import cast

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap, Stride, merged, positions_by_axis
from netloupe.analysis.diff.elements.moves import Take, known_sizes
from netloupe.analysis.diff.graph.following import map_after, moves_between
from netloupe.analysis.diff.graph.padding import absorbs, with_pad_last
from netloupe.analysis.diff.graph.vertices import Edge, OperationGraph, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact
from netloupe.ops.shapes import spatial_indices

_MAX_PADS = 2
"""Most pads to absorb: SpaceToBatch's own, and a causal convolution's pad before it."""


def undo_space_to_batch(out: Writer, op: ops.Conv, x: Edge) -> tuple[ops.Conv, Edge, list[ops.Op]] | None:
    """Returns the dilated convolution, its input, and the moves that turn its result into the result of `op`."""
    sizes, batched = known_sizes(x.moves[0].before.shape), known_sizes(x.fact.shape)
    is_plain = all(w.stride == w.dilation == 1 and not (w.pad_before or w.pad_after or w.same) for w in op.windows)
    if not (
        sizes and batched and batched[0] > sizes[0] and is_plain and op.layout.startswith("n") and not op.pad_value
    ):
        return None
    whole, spatial = ElementMap.identity(sizes), spatial_indices(op.layout)
    taken = map_after(x.moves, whole)
    batch, axes, blocks = taken.axes[0], list(taken.axes), dict[Stride, int]()
    steps = {math.prod(sizes[axis:]) for axis in range(1, len(sizes) + 1)}
    for axis in spatial:
        # A block is a stride of the batch that fills the gaps in a spatial axis; both come from one source axis.
        gap = axes[axis][0].step if len(axes[axis]) == 1 and axes[axis][0].step not in steps else None
        if block := next((each for each in batch if each.size * each.step == gap and each.step in steps), None):
            blocks[block], axes[axis] = axis, merged([*axes[axis], block])
    axes[0] = merged(each for each in batch if each not in blocks)
    unbatched = taken._replace(axes=tuple(axes))
    fact = Fact(unbatched.shape, x.fact.dtype, x.fact.axes)
    if not blocks or (moves := moves_between(whole, unbatched, x.moves[0].node, fact)) is None:
        return None
    rates = {axis: block.size for block, axis in blocks.items()}
    windows = tuple(replace(w, dilation=rates.get(axis, 1)) for w, axis in zip(op.windows, spatial, strict=True))
    dilated, x = _with_pads_taken_in(out, replace(op, windows=windows), replace(x, fact=fact, moves=moves))

    # Split the result's axes into the parts of the batch, and each other axis followed by its block.
    parts: dict[Stride | int, int] = {each: each.size for each in batch if each not in blocks}
    for axis, size in enumerate(taken.shape[1:], 1):
        shrinks = op.windows[spatial.index(axis)].kernel - 1 if axis in spatial else 0
        parts[axis] = size - shrinks if axis in spatial else -1
        parts |= {block: block.size for block in blocks if blocks[block] == axis}
    order = tuple(map(list(parts).index, [*batch, *range(1, len(axes))]))
    joined = math.prod(each.size for each in batch), *(parts[axis] for axis in range(1, len(axes)))
    return dilated, x, [ops.Reshape(tuple(parts.values())), ops.Transpose(order), ops.Reshape(joined)]


def _with_pads_taken_in(out: Writer, op: ops.Conv, x: Edge) -> tuple[ops.Conv, Edge]:
    for _ in range(_MAX_PADS):
        x = with_pad_last(out, x)
        pad = x.source.op
        if x.moves or not (isinstance(pad, ops.Pad) and x.source.edges and absorbs(op, pad)):
            break
        if pad.mode != "constant" or pad.value or x.roundings not in ((), x.source.edges[0].roundings[-1:]):
            break
        amounts = cast("list[tuple[int, int]]", [pad.amounts[axis] for axis in spatial_indices(op.layout)])
        windows = (
            replace(w, pad_before=w.pad_before + before, pad_after=w.pad_after + after)
            for w, (before, after) in zip(op.windows, amounts, strict=True)
        )
        op, x = replace(op, windows=tuple(windows)), x.source.edges[0]
    return op, x


def drop_spare_padding(graph: OperationGraph, vertex: Vertex) -> None:
    """Removes from a dilated convolution the padding to whole blocks that SpaceToBatch adds and BatchToSpace crops."""
    op, sizes = vertex.op, known_sizes(vertex.outputs[0].shape)
    edges = {edge for reader in vertex.readers for edge in reader.edges if edge.source is vertex}
    if not (isinstance(op, ops.Conv) and sizes and vertex.node and edges):
        return
    whole = kept = ElementMap.identity(sizes)
    try:
        read = {edge: map_after(edge.moves, whole) for edge in edges}
    except IncomparableError:
        return
    positions, windows = positions_by_axis(next(iter(read.values())), sizes, 1), []
    for window, axis in zip(op.windows, spatial_indices(op.layout), strict=True):
        count = positions.get(axis, ([0], 1))[1]
        windows.append(replace(window, pad_after=window.pad_after - sizes[axis] + count))
        kept = kept.moved(Take(axis, range(count)))
    moves = {edge: moves_between(kept, taken, vertex.node, edge.fact) for edge, taken in read.items()}
    if kept == whole or None in moves.values() or any(window.pad_after < 0 for window in windows):
        return
    vertex.op, vertex.outputs = replace(op, windows=tuple(windows)), [Fact(kept.shape, vertex.outputs[0].dtype)]
    for edge in edges:
        edge.moves = moves[edge] or ()
    graph.forget_results(vertex, kept=edges)
