"""Decomposes each operation that only moves elements into basic moves: reshape, transpose, expand and take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from netloupe import ops
from netloupe.model import Shape
from netloupe.ops.shapes import spatial_indices

Sizes = tuple[int, ...]


class Take(ops.Op, frozen=True):
    """Picks these positions along an axis. A Gather with constant indices is one."""

    axis: int
    indices: range | tuple[int, ...]


BasicMove = ops.Reshape | ops.Transpose | ops.Expand | Take
RESHAPES = (ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze)
SELECTIONS = (ops.Slice, ops.Split, Take)
MOVES = (
    *RESHAPES,
    *SELECTIONS,
    *(ops.Transpose, ops.Expand, ops.Tile, ops.ChannelShuffle, ops.DepthToSpace, ops.SpaceToDepth),
)


def known_sizes(shape: Shape | None) -> Sizes | None:
    """The shape if all its sizes are known and positive, or else `None`."""
    is_known = shape is not None and all(isinstance(size, int) and size > 0 for size in shape)
    return cast("Sizes", shape) if is_known else None


def basic_moves(op: ops.Op, output: int, before: Sizes, after: Sizes) -> list[BasicMove]:
    """The basic moves that give one output of an operation in `MOVES`. `before` and `after` are the shapes."""
    return [*_before_reshaping(op, output, before, after), ops.Reshape(after)]


def selections(op: ops.Op, output: int, shape: Shape | None) -> list[Take]:
    """The indices that an operation in `SELECTIONS` takes, where sizes are known. Axes taken whole are left out."""
    if not shape:
        return []
    takes = [op] if isinstance(op, Take) else []
    if isinstance(op, ops.Slice):
        spans = ((span.axis, span.indices(shape[span.axis])) for span in op.spans)
        takes = [Take(axis, indices) for axis, indices in spans if indices is not None]
    elif isinstance(op, ops.Split) and all(isinstance(size, int) for size in op.sizes[: output + 1]):
        sizes = cast("Sizes", op.sizes)
        start = sum(sizes[:output])
        takes = [Take(op.axis, range(start, start + sizes[output]))]
    whole = [range(size) if isinstance(size, int) else None for size in shape]
    return [Take(take.axis % len(shape), take.indices) for take in takes if take.indices != whole[take.axis]]


def _before_reshaping(op: ops.Op, output: int, shape: Sizes, after: Sizes) -> Sequence[BasicMove]:
    rank = len(shape)
    if isinstance(op, SELECTIONS):
        return selections(op, output, shape)
    if isinstance(op, ops.Transpose):
        return [ops.Transpose(tuple(axis % rank for axis in op.order))]
    if isinstance(op, ops.Expand):
        return [ops.Reshape((1,) * (len(after) - rank) + shape), ops.Expand(after)]
    if isinstance(op, ops.Tile):
        single = tuple(size for each in shape for size in (1, each))
        repeated = tuple(size for each, total in zip(shape, after, strict=True) for size in (total // each, each))
        return [ops.Reshape(single), ops.Expand(repeated)]
    if isinstance(op, ops.ChannelShuffle):
        axis = op.axis % rank
        matrix = math.prod(shape[:axis]), op.groups, shape[axis] // op.groups, math.prod(shape[axis + 1 :])
        return [ops.Reshape(matrix), ops.Transpose((0, 2, 1, 3))]
    if isinstance(op, ops.DepthToSpace | ops.SpaceToDepth):
        return _block_moves(op, shape, after)
    return []


def _block_moves(op: ops.DepthToSpace | ops.SpaceToDepth, before: Sizes, after: Sizes) -> list[BasicMove]:
    """DepthToSpace or SpaceToDepth as a reshape that splits the blocks into their own axes, and a transpose."""
    is_widening = isinstance(op, ops.DepthToSpace)
    blocks = dict(zip(spatial_indices(op.layout), op.block, strict=True))
    sizes = {("block", axis): block for axis, block in blocks.items()}
    deep: list[tuple[str, int]] = []
    wide: list[tuple[str, int]] = []
    for axis, size in enumerate(after if is_widening else before):
        own = "axis", axis
        sizes[own] = size // blocks.get(axis, 1)
        wide += [own, ("block", axis)] if axis in blocks else [own]
        places = [("block", each) for each in blocks] if op.layout[axis] == "c" else []
        deep += [own, *places] if op.channels_first else [*places, own]
    source, target = (deep, wide) if is_widening else (wide, deep)
    return [ops.Reshape(tuple(sizes[part] for part in source)), ops.Transpose(tuple(map(source.index, target)))]
