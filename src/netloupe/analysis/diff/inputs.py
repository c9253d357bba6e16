"""Pairing the inputs of two models, and their axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.inference import semantics_of
from netloupe.model import Model, Shape, Value
from netloupe.ops.dims import differs

AxisPairs = list[tuple[int, int]]
ChannelsLast = tuple[bool, bool]
"""For each model, whether its images have their channels on the last axis."""

_ALIKE: ChannelsLast = False, False


class InputPair(NamedTuple):
    left: Value
    right: Value
    axes: AxisPairs | None
    """The (left, right) axes that correspond. `None` if the ranks are unknown or incompatible."""
    channels_last: ChannelsLast = _ALIKE
    """The layouts that `axes` assumes."""
    differ: bool = False
    """Whether the two inputs' declared shapes contradict each other."""


def has_channels_last(model: Model) -> bool:
    """Whether a model is channels-last, judged by its first convolution or else by its format's convention."""
    first = next((op for lowered in model.graph.analyse().layers for op, _ in lowered.steps_of(ops.Conv)), None)
    return first.layout.endswith("c") if first else semantics_of(model).has_channels_last


def by_name_or_position(left: Sequence[Value], right: Sequence[Value]) -> Iterator[tuple[Value, Value]]:
    """Pairs inputs by name, then by position. Callers feed inputs in those two ways, so the graph is not consulted."""
    named = {value.name: value for value in right}
    pairs = {value: named.pop(value.name) for value in left if value.name in named}
    yield from pairs.items()
    paired = set(pairs.values())
    yield from zip((v for v in left if v not in pairs), (v for v in right if v not in paired), strict=False)


def channel_move(ranks: Sequence[int], channels_last: ChannelsLast) -> AxisPairs | None:
    """Pairs the axes of two images with the given layouts. An image with one axis fewer is taken to have no batch."""
    batches = ranks[0] >= ranks[1], ranks[1] >= ranks[0]
    sides = []
    for rank, is_last, has_batch in zip(ranks, channels_last, batches, strict=True):
        axes = list(range(has_batch, rank))
        sides.append([0] * all(batches) + (axes[-1:] + axes[:-1] if is_last else axes))
    return list(zip(*sides, strict=True)) if len(sides[0]) == len(sides[1]) > all(batches) else None


def pairings(
    values: tuple[Value, Value], shapes: Sequence[Shape | None], models: Sequence[Model], usual: ChannelsLast
) -> list[InputPair]:
    """The ways in which the axes of two inputs may correspond, the likeliest first; at least one."""
    plain, moved, unusual = (list[InputPair]() for _ in range(3))
    for ranks in _possible_ranks(values, shapes, models):
        plain += [InputPair(*values, axes) for axes in _in_order(ranks) if not _conflict(axes, shapes)][:1]
        for last in ((False, True), (True, False)) if max(ranks) > 2 else ():
            if axes := channel_move(ranks, last):
                (moved if last == usual else unusual).append(InputPair(*values, axes, last))
    # A model that begins by transposing its inputs has probably kept the other model's input layout.
    readers = ([node.kind for value in model.graph.inputs[:8] for node in value.consumers] for model in models)
    is_transposed_first = any(set(kinds) == {"permute"} for kinds in readers)
    likely = [*plain, *moved] if is_transposed_first else [*moved, *plain]
    if fitting := [pair for pair in likely if not _conflict(pair.axes or [], shapes)]:
        return fitting
    # Within one format, a different input layout is a change, because it breaks the model's callers.
    differ = models[0].format == models[1].format
    if fitting := [pair._replace(differ=differ) for pair in unusual if not _conflict(pair.axes or [], shapes)]:
        return fitting[:1]
    for ranks in _possible_ranks(values, shapes, models):
        axes = channel_move(ranks, usual if usual[0] != usual[1] else _ALIKE) or next(_in_order(ranks))
        return [InputPair(*values, axes if abs(ranks[0] - ranks[1]) < 2 else None, usual, differ=True)]
    return [InputPair(*values, None)]


def _possible_ranks(
    values: Sequence[Value], shapes: Sequence[Shape | None], models: Sequence[Model]
) -> list[tuple[int, int]]:
    stated = [shape is not None and value.shape is not None for value, shape in zip(values, shapes, strict=True)]
    if all(stated):
        return [(len(shapes[0] or ()), len(shapes[1] or ()))]
    known = next((side for side in (int(stated[1]), 1) if shapes[side] is not None), None)
    if known is None:
        return []
    rank, batches = len(shapes[known] or ()), [semantics_of(model).has_batch for model in models]
    others = dict.fromkeys((rank + batches[1 - known] - batches[known], rank))
    accepted = [each for each in others if each > 0 and each in (values[1 - known].accepted_ranks or [each])]
    return [(other, rank) if known else (rank, other) for other in accepted or [rank]]


def _in_order(ranks: tuple[int, int]) -> Iterator[AxisPairs]:
    """Pairings that keep the order of axes. The longer shape's extra axes come first, second (a batch), or last."""
    longer = int(ranks[1] > ranks[0])
    rank, spare = ranks[longer], abs(ranks[0] - ranks[1])
    for axes in (range(spare, rank), [0, *range(1 + spare, rank)], range(rank - spare)):
        yield [(own, axis) if longer else (axis, own) for own, axis in enumerate(axes[: rank - spare])]


def _conflict(axes: AxisPairs, shapes: Sequence[Shape | None]) -> bool:
    for side, shape in enumerate(shapes):
        paired = {pair[side] for pair in axes}
        if any(differs(size, 1) for axis, size in enumerate(shape or ()) if axis not in paired):
            return True
    ours, theirs = shapes
    if ours is None or theirs is None:
        return False
    return any(a >= len(ours) or b >= len(theirs) or differs(ours[a], theirs[b]) for a, b in axes)
