"""Describes how the moves on two corresponding edges differ, once they are known to give different results."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from netloupe import ops
from netloupe.analysis.diff.comparing.groups import MovePair
from netloupe.analysis.diff.comparing.settings import axis_name, field_changes, operation_name, setting_text
from netloupe.analysis.diff.elements.maps import positions_by_axis
from netloupe.analysis.diff.elements.moves import RESHAPES, SELECTIONS, known_sizes, selections
from netloupe.analysis.diff.graph.following import own_alignment
from netloupe.analysis.diff.graph.vertices import Move
from netloupe.analysis.diff.result import Change
from netloupe.model import format_shape

_Step = tuple[Move, Sequence[Move]]
"""A possibly merged move, and the original moves that it stands for."""

_BLOCK_ORDERS = {"true": "by channel (CRD)", "false": "by position (DCR)"}
_BLOCKS = (ops.DepthToSpace, ops.SpaceToDepth)
_COMPARED_POSITIONS = 4096
_SHOWN_POSITIONS = 4


def at_fault(move_pair: MovePair) -> tuple[list[Move], list[Move], Change]:
    """The moves of each side that cause the difference, and the change to report. One list may be empty."""
    ours, theirs = _narrowed(_steps(move_pair.left), _steps(move_pair.right))
    left, right = [move for move, _ in ours], [move for move, _ in theirs]
    change = _change_of_setting(left, right) or _change_of_positions(move_pair)
    change = change or Change("attribute", "order of elements", _text(left), _text(right))
    return [m for _, moves in ours for m in moves], [m for _, moves in theirs for m in moves], change


def _narrowed(ours: list[_Step], theirs: list[_Step]) -> Sequence[list[_Step]]:
    for end in (0, -1):
        while ours and theirs and ours[end][0][:2] == theirs[end][0][:2]:
            del ours[end], theirs[end]
    # The remaining moves may also change the layout, so look for the most informative kind that differs.
    for kinds in (ops.ChannelShuffle, _BLOCKS, SELECTIONS, (ops.Tile, ops.Expand)):
        picked = [[step for step in side if isinstance(step[0].op, kinds)] for side in (ours, theirs)]
        inputs = [[_long_axes(move.before.shape) for move, _ in side] for side in picked]
        if [_layout_free_key(move) for move, _ in picked[0]] != [_layout_free_key(move) for move, _ in picked[1]]:
            others = ours if picked[1] else theirs
            is_lone = not all(picked) and not any(
                isinstance(m.op, RESHAPES) and len(m.after.shape or ()) > 4 for m, _ in others
            )
            return picked if inputs[0] == inputs[1] or is_lone else (ours, theirs)
    picked = [[step for step in side if isinstance(step[0].op, ops.Transpose)] for side in (ours, theirs)]
    return picked if any(picked) else (ours, theirs)


def _steps(moves: Sequence[Move]) -> list[_Step]:
    """The moves as steps, with each reshape, transpose and reshape that shuffles channels merged into one."""
    steps: list[_Step] = []
    while moves:
        shuffle = _shuffle(moves[:3])
        steps.append((shuffle, moves[:3]) if shuffle else (moves[0], moves[:1]))
        moves = moves[len(steps[-1][1]) :]
    return steps


def _shuffle(moves: Sequence[Move]) -> Move | None:
    if len(moves) < 3 or not isinstance(moves[0].op, RESHAPES) or moves[0].before.shape != moves[-1].after.shape:
        return None
    alignment = own_alignment(moves) if isinstance(moves[1].op, ops.Transpose) else None
    changed = [(axis, a) for axis, (a, b) in enumerate(zip(*alignment, strict=True)) if a != b] if alignment else []
    if len(changed) != 1 or len(changed[0][1]) != 2:
        return None
    axis, parts = changed[0]
    return moves[0]._replace(op=ops.ChannelShuffle(parts[0].size, axis), after=moves[-1].after)


def _long_axes(shape: Sequence[object] | None) -> list[str]:
    return sorted(str(size) for size in shape or () if size != 1)


def _layout_free_key(move: Move) -> object:
    """A key for comparing moves that does not depend on the layout."""
    op = move.op
    if isinstance(op, SELECTIONS):
        takes = selections(op, move.output, move.before.shape)
        return sorted((len(take.indices), *take.indices[:2], *take.indices[-1:]) for take in takes)
    return getattr(op, "groups", None), getattr(op, "channels_first", None), _long_axes(move.after.shape)


def _change_of_setting(left: Sequence[Move], right: Sequence[Move]) -> Change | None:
    if len(left) != 1 or len(right) != 1:
        return None
    (a,), (b,) = left, right
    if isinstance(a.op, RESHAPES) and isinstance(b.op, RESHAPES):
        return Change("attribute", "shape", format_shape(a.after.shape), format_shape(b.after.shape))
    if type(a.op) is not type(b.op) or not isinstance(a.op, (ops.ChannelShuffle, *_BLOCKS)):
        return None
    change = next(field_changes(a.op, b.op, ("layout", "axis")), None)
    if change and change.name == "channels first":
        return Change("attribute", "order", _BLOCK_ORDERS[change.left], _BLOCK_ORDERS[change.right])
    return change


def _change_of_positions(move_pair: MovePair) -> Change | None:
    """Describes the difference by which positions of the source each side takes, whatever moves it uses."""
    if move_pair.maps is None or move_pair.maps[1].source or move_pair.maps[2].source:
        return None
    source, *maps = move_pair.maps
    sizes = known_sizes(source.shape) or ()
    ours, theirs = (positions_by_axis(each, sizes, _COMPARED_POSITIONS) for each in maps)
    names = {axis: axis_name(source, axis) for axis in ours}
    if axes := [axis for axis in sorted(ours) if ours[axis] != theirs[axis]]:
        along = {axis: f" along {'' if source.axes else 'axis '}{names[axis]}" for axis in axes}
        is_range = all(len({b - a for a, b in pairwise(side[axis][0])}) < 2 for side in (ours, theirs) for axis in axes)
        text = _range_text if is_range else _listed
        texts = [", ".join(text(*side[axis]) + along[axis] for axis in axes) for side in (ours, theirs)]
        return Change("attribute", "range" if is_range else "order of elements", texts[0], texts[1])
    texts = [", ".join(names[axis] for axis in side) for side in (ours, theirs)]
    return Change("attribute", "order of axes", texts[0], texts[1]) if texts[0] != texts[1] else None


def _listed(positions: Sequence[int], count: int) -> str:
    return setting_text(tuple(positions[:_SHOWN_POSITIONS])) + " …" * (count > _SHOWN_POSITIONS)


def _range_text(positions: Sequence[int], count: int) -> str:
    step = positions[1] - positions[0] if count > 1 else 1
    end = positions[0] + step * (count - 1) + (1 if step > 0 else -1)
    return f"{positions[0]}:{end if end >= 0 else ''}" + f":{step}" * (step != 1)


def _text(moves: Sequence[Move]) -> str:
    names = ("slice" if isinstance(move.op, SELECTIONS) else operation_name(move.op) for move in moves)
    return (
        " + ".join(f"{name} to {format_shape(m.after.shape)}" for name, m in zip(names, moves, strict=True)) or "none"
    )
