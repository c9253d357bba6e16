"""The combined effect of the moves (reshapes, transposes, slices and so on) on an edge."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment, by_maps
from netloupe.analysis.diff.elements.maps import ElementMap, after_move, as_strides, merged
from netloupe.analysis.diff.elements.moves import RESHAPES, SELECTIONS, known_sizes, selections
from netloupe.analysis.diff.graph.vertices import Edge, Move
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact, Node


def map_after(moves: Sequence[Move], start: ElementMap) -> ElementMap:
    """The element map after applying `moves` to `start`. Raises IncomparableError if a size is not known."""

    def step(current: ElementMap, move: Move) -> ElementMap:
        shape = known_sizes(move.after.shape)
        if shape is None or current.shape != move.before.shape:
            raise IncomparableError("the sizes are not known")
        return after_move(current, move.op, move.output, shape)

    return functools.reduce(step, moves, start)


def own_alignment(moves: Sequence[Move]) -> Alignment | None:
    """The alignment between a value (left) and the result of applying these moves to it (right)."""
    if not moves:
        return IDENTITY
    sizes = known_sizes(moves[0].before.shape)
    try:
        return (
            None if sizes is None else by_maps(ElementMap.identity(sizes), map_after(moves, ElementMap.identity(sizes)))
        )
    except IncomparableError:
        return None


def moves_between(start: ElementMap, end: ElementMap, node: Node, result: Fact) -> tuple[Move, ...] | None:
    """The moves, attributed to `node`, that turn one view of a source into another. `None` if their elements differ."""
    if (alignment := by_maps(start, end)) is None:
        return None
    steps: list[ops.Op] = [ops.Reshape(end.shape)]
    if rearrangement := alignment.rearrangement(start.shape):
        steps[:0] = ops.Reshape(rearrangement.parts), ops.Transpose(rearrangement.order)
    moves, fact = [], Fact(start.shape, result.dtype)
    for op in steps:
        moves.append(Move(op, 0, node, fact, fact := op.infer(fact).outputs[0]))
    return tuple(moves)


def joined_slices(slices: Sequence[Edge], axis: int, node: Node, result: Fact) -> Edge | None:
    """Expresses a concatenation of evenly spaced slices that cover a whole value, such as YOLO's Focus, as moves."""
    first = slices[0]
    sizes = known_sizes(first.moves[0].before.shape) if first.moves else None
    if not sizes or any((x.source, x.port, x.roundings) != (first.source, first.port, first.roundings) for x in slices):
        return None
    whole = ElementMap.identity(sizes)
    maps = [map_after(x.moves, whole) for x in slices]
    if len({(each.axes, each.source) for each in maps}) > 1:
        return None
    axes = list(maps[0].axes)
    axes[axis] = merged([*as_strides([each.offset - maps[0].offset for each in maps]), *axes[axis]])
    moves = moves_between(whole, maps[0]._replace(axes=tuple(axes)), node, result)
    return None if moves is None else replace(first, fact=result, moves=moves)


def without_idle_moves(x: Edge) -> Edge:
    """The edge without its moves, if they are reshapes that end with the shape that they began with."""
    is_idle = x.moves and known_sizes(x.fact.shape) and x.moves[0].before.shape == x.fact.shape
    return replace(x, moves=()) if is_idle and all(isinstance(move.op, RESHAPES) for move in x.moves) else x


def through(outer: Edge, inner: Edge) -> Edge:
    """Joins two edges into one, bypassing the elementwise vertex that reads `inner` and produces `outer`."""
    return replace(
        outer,
        source=inner.source,
        port=inner.port,
        moves=inner.moves + outer.moves,
        roundings=tuple(dict.fromkeys(inner.roundings + outer.roundings)),
    )


def keeps_last_axis(moves: Sequence[Move]) -> bool:
    """Whether each element keeps its position along the last axis."""
    for op, output, _, before, after in moves:
        if not before.shape or not after.shape or before.shape[-1] != after.shape[-1] or before.shape[-1] is None:
            return False
        rank = len(before.shape)
        if isinstance(op, ops.Transpose):
            is_kept = op.order[-1] % rank == rank - 1
        elif isinstance(op, SELECTIONS):
            is_kept = all(take.axis != rank - 1 for take in selections(op, output, before.shape))
        else:
            is_kept = isinstance(op, RESHAPES)
        if not is_kept:
            return False
    return True
