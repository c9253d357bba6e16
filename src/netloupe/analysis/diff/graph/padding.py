"""Absorbs a separate pad or crop into the padding of the convolution or pooling next to it."""

from __future__ import annotations

from typing import cast

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import RESHAPES, known_sizes, selections
from netloupe.analysis.diff.graph.vertices import Edge, Move, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.model import Dim
from netloupe.model.shape import element_count
from netloupe.ops.dims import total
from netloupe.ops.shapes import spatial_indices

_Amounts = tuple[tuple[Dim, Dim], ...]


def absorbs(op: ops.Op | None, pad: ops.Op | None) -> bool:
    """Whether `pad` is a Pad that the convolution or pooling `op` can absorb as its own padding."""
    if not isinstance(op, ops.Conv | ops.Pool) or not isinstance(pad, ops.Pad) or len(pad.amounts) != len(op.layout):
        return False
    spatial = spatial_indices(op.layout)
    return all(
        isinstance(amount, int) and amount >= 0 and (axis in spatial or not amount)
        for axis, amounts in enumerate(pad.amounts)
        for amount in amounts
    )


def with_pad_last(out: Writer, x: Edge) -> Edge:
    """Moves a Pad past the layout changes that follow it, so that it comes directly before the reader of `x`."""
    pad = x.source
    if not (x.moves and isinstance(pad.op, ops.Pad) and pad.edges) or x.roundings not in (
        (),
        pad.edges[0].roundings[-1:],
    ):
        return x
    if pad.node and any(len(value.consumers) > 1 for value in pad.node.outputs):
        return x
    amounts: _Amounts | None = pad.op.amounts
    steps = []
    for move in x.moves:
        if (amounts := amounts and _amounts_after(move, amounts)) is None:
            return x
        steps.append((move, amounts))
    node, y = out.node, pad.edges[0]
    for move, each in steps:
        pairs = zip(move.after.shape or (), each, strict=False)
        unpadded = tuple(total((size, -cast("int", a), -cast("int", b))) for size, (a, b) in pairs)
        out.node = move.node
        y = out.moved(y, move.op if isinstance(move.op, ops.Transpose) else ops.Reshape(unpadded))[0]
    out.node = pad.node
    (padded,) = out.add(pad.family, replace(pad.op, amounts=steps[-1][1]), [y], [x.fact])
    out.node = node
    return replace(padded, roundings=x.roundings)


def _amounts_after(move: Move, amounts: _Amounts) -> _Amounts | None:
    if not all(isinstance(amount, int) and amount >= 0 for pair in amounts for amount in pair):
        return None
    if isinstance(move.op, ops.Transpose):
        return tuple(amounts[axis] for axis in move.op.order)
    before, after = known_sizes(move.before.shape), known_sizes(move.after.shape)
    if not (isinstance(move.op, RESHAPES) and before and after):
        return None
    long_axes = [(size, pair) for size, pair in zip(before, amounts, strict=True) if size != 1]
    if [size for size, _ in long_axes] != [size for size in after if size != 1]:
        return None
    return tuple((0, 0) if size == 1 else long_axes.pop(0)[1] for size in after)


def absorb_crop(vertex: Vertex, other: Vertex) -> None:
    """Absorbs a crop that all readers apply into a transposed convolution, if the result of `other` is smaller."""
    op, sizes = vertex.op, known_sizes(vertex.outputs[0].shape)
    edges = {edge for reader in vertex.readers for edge in reader.edges if edge.source is vertex}
    crops = {edge.moves[:1] for edge in edges}
    if not (isinstance(op, ops.ConvTranspose) and sizes and len(crops) == 1 and (moves := crops.pop())):
        return
    (crop,) = moves
    if not isinstance(crop.op, ops.Slice) or (element_count(sizes) or 0) <= (
        element_count(other.outputs[0].shape) or 0
    ):
        return
    spatial, windows = spatial_indices(op.layout), list(op.windows)
    for take in selections(crop.op, 0, sizes):
        kept = cast("range", take.indices)
        if take.axis not in spatial or kept.step != 1 or not kept or any(window.same for window in windows):
            return
        window = windows[spatial.index(take.axis)]
        cuts = window.pad_before + kept.start, window.pad_after + sizes[take.axis] - kept.stop
        windows[spatial.index(take.axis)] = replace(window, pad_before=cuts[0], pad_after=cuts[1])
    vertex.steps = [replace(vertex), Vertex("crop", crop.op, crop.node, (), (), ())]
    vertex.op, vertex.outputs = replace(op, windows=tuple(windows)), [crop.after]
    for edge in edges:
        edge.moves = edge.moves[1:]
