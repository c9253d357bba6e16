"""Pairing the inputs of two models, and choosing the sizes at which the two are compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.inference import engine_for
from netloupe.model import Dim, Fact, Model, Shape, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.shape import fitting_axes
from netloupe.model.text import list_some
from netloupe.ops import Lowered
from netloupe.ops.dims import differs

AxisPairs = list[tuple[int, int]]
Shapes = tuple[dict[Value, Shape], dict[Value, Shape]]

_TRIALS = (2, 224, 32), (1, 224, 32), (1, 256, 0), (1, 8, 0)
"""For sizes that both models leave free: a batch, the innermost size, and how much larger each further one is."""


class InputPair(NamedTuple):
    left: Value
    right: Value
    axes: AxisPairs | None
    """`None` if their ranks are not known, or don't fit."""
    differ: bool = False
    """Whether their own shapes contradict each other."""


class Inputs(NamedTuple):
    pairs: list[InputPair]
    tables: tuple[Table[Lowered], Table[Lowered]]
    shapes: Shapes
    """Those at which the tables were inferred, where they are not the models' own."""
    channels_last: tuple[bool, bool]
    are_trial_sizes: bool = False
    """Whether a size other than the batch was made up."""
    notes: Sequence[str] = ()


def pair_inputs(left: Model, right: Model, left_shapes: Mapping[str, Shape]) -> Inputs:
    models = left, right
    tables = left.graph.analyse(), right.graph.analyse()
    last = _has_channels_last(left, tables[0]), _has_channels_last(right, tables[1])
    values = list(_by_name_or_place(left.graph.inputs, right.graph.inputs))
    own: Shapes = (
        {value: left_shapes.get(value.name) or _own_shape(value) for value in left.graph.inputs},  # type: ignore[misc]
        {value: _own_shape(value) for value in right.graph.inputs},  # type: ignore[misc]
    )
    choices = [list(_pairings(a, b, (own[0][a], own[1][b]), models, last)) for a, b in values]
    fallback = None
    for choice in range(max(map(len, choices), default=1)):
        pairs = [each[min(choice, len(each) - 1)] for each in choices]
        for shapes, notes, is_trial in _sizings(pairs, own, models):
            given = _changed(shapes[0]), _changed(shapes[1])
            found = _table(left, given[0]), _table(right, given[1])
            inputs = Inputs(pairs, found, given, last, is_trial, notes)
            if all(_problems(new) <= _problems(old) for new, old in zip(found, tables, strict=True)):
                return inputs
            fallback = inputs if choice == 0 else fallback
    assert fallback is not None
    return fallback


def _own_shape(value: Value) -> Shape | None:
    guess = value.suggested_shape
    return value.shape if value.shape is not None or guess is None else guess


def _changed(shapes: Mapping[Value, Shape | None]) -> dict[Value, Shape]:
    return {value: shape for value, shape in shapes.items() if shape is not None and shape != value.shape}


def _table(model: Model, shapes: Mapping[Value, Shape]) -> Table[Lowered]:
    facts = {value: Fact(shape, value.dtype, fitting_axes(value.axes, shape)) for value, shape in shapes.items()}
    return engine_for(model).infer(model.graph, facts) if facts else model.graph.analyse()


def _problems(table: Table[Lowered]) -> int:
    return sum(finding.severity == "error" for finding in table.findings)


def _has_channels_last(model: Model, table: Table[Lowered]) -> bool:
    """As its first convolution has them, or else as is usual in its format."""
    convolutions = (op for lowered in table.layers for op, _ in lowered.steps_of(ops.Conv))
    first = next(convolutions, None)
    return first.layout.endswith("c") if first else bool(model.semantics and model.semantics.has_channels_last)


def _by_name_or_place(left: Sequence[Value], right: Sequence[Value]) -> Iterator[tuple[Value, Value]]:
    """Callers feed inputs in one of these two ways, so the structure after them has no say."""
    named = {value.name: value for value in right}
    pairs = {value: named.pop(value.name) for value in left if value.name in named}
    yield from pairs.items()
    paired = set(pairs.values())
    yield from zip((v for v in left if v not in pairs), (v for v in right if v not in paired), strict=False)


def channel_move(left_rank: int, right_rank: int, last: Sequence[bool], batches: Sequence[bool]) -> AxisPairs | None:
    """The axes of two images that correspond, given where each side has its channels and whether it has a batch."""
    sides = []
    for rank, is_last, has_batch in zip((left_rank, right_rank), last, batches, strict=True):
        axes = list(range(has_batch, rank))
        sides.append([0] * all(batches) + (axes[-1:] + axes[:-1] if is_last else axes))
    return list(zip(*sides, strict=True)) if len(sides[0]) == len(sides[1]) > all(batches) else None


def _pairings(
    a: Value, b: Value, shapes: tuple[Shape | None, Shape | None], models: Sequence[Model], last: Sequence[bool]
) -> Iterator[InputPair]:
    """The ways in which their axes may correspond, the likeliest first; at least one."""
    batches = [bool(model.semantics and model.semantics.has_batch) for model in models]
    known = next((side for side in (0, 1) if shapes[side] is not None), None)
    if known is None:
        yield InputPair(a, b, None)
        return
    rank, other = len(shapes[known] or ()), (a, b)[1 - known]
    if shapes[1 - known] is not None and other.shape is not None:
        ranks = [len(other.shape)]
    else:
        usual = rank + batches[1 - known] - batches[known]
        ranks = [r for r in dict.fromkeys((usual, rank)) if r > 0 and r in (other.accepted_ranks or [r])] or [rank]
    is_last = [_is_channels_last(value, usual) for value, usual in zip((a, b), last, strict=True)]
    options: list[AxisPairs] = []
    for other_rank in ranks:
        both = (other_rank, rank) if known else (rank, other_rank)
        has_batch = [True, True] if both[0] == both[1] else [both[0] > both[1], both[1] > both[0]]
        moved = [channel_move(*both, places, has_batch) for places in (is_last, last, (False, True), (True, False))]
        moved = moved[: 4 if models[0].format != models[1].format else 2 * (last[0] != last[1])]
        plain = list(_without_spare_axes(both, shapes))
        first = moved[:1] if is_last[0] != is_last[1] and max(both) > 2 else []
        options += filter(None, [*first, *plain, *moved])
        options += [[]] * (both == (0, 0))
    fitting = [axes for axes in options if not _conflicts(axes, shapes)]
    if not fitting:
        yield InputPair(a, b, next(iter(options), None), differ=True)
    for axes in list({tuple(sorted(axes)): axes for axes in fitting}.values())[: 1 if other.shape else 3]:
        yield InputPair(a, b, axes)


def _is_channels_last(value: Value, usual: bool) -> bool:
    if "c" in value.axes:
        return value.axes.endswith("c")
    return usual and not (value.consumers and all(node.kind == "permute" for node in value.consumers))


def _without_spare_axes(ranks: tuple[int, int], shapes: Sequence[Shape | None]) -> Iterator[AxisPairs]:
    """In order, with the axes that one side has more taken to be its first, or its batch in second place."""
    longer = int(ranks[1] > ranks[0])
    spare, shape = abs(ranks[0] - ranks[1]), shapes[longer]
    kept = [list(range(spare, ranks[longer]))]
    if spare and shape and len(shape) == ranks[longer]:
        kept += [[0, *range(1 + spare, len(shape))], list(range(len(shape) - spare))]
    for axes in kept:
        yield [(own, axis) if longer else (axis, own) for own, axis in enumerate(axes[: ranks[1 - longer]])]


def _conflicts(axes: AxisPairs, shapes: Sequence[Shape | None]) -> bool:
    for side, shape in enumerate(shapes):
        paired = {pair[side] for pair in axes}
        if any(differs(size, 1) for axis, size in enumerate(shape or ()) if axis not in paired):
            return True
    ours, theirs = shapes
    if ours is None or theirs is None:
        return False
    return any(a >= len(ours) or b >= len(theirs) or differs(ours[a], theirs[b]) for a, b in axes)


def _sizings(
    pairs: Sequence[InputPair], own: Shapes, models: Sequence[Model]
) -> Iterator[tuple[Shapes, list[str], bool]]:
    """Shapes for both sides, the best first, each with its notes and whether it has trial sizes."""
    for follows_left in (True, False)[: 1 + any(pair.differ for pair in pairs)]:
        shared: Shapes = dict(own[0]), dict(own[1])
        for pair in pairs:
            if pair.axes is not None and (follows_left or not pair.differ):
                shared[0][pair.left], shared[1][pair.right] = _shared(pair, (own[0][pair.left], own[1][pair.right]))
        free = [value for value, shape in shared[0].items() if shape is not None and not known_sizes(shape)]
        for trial in _TRIALS if free and follows_left else ():
            sized, is_trial = _with_trial_sizes(pairs, shared, trial, models[0])
            texts = [f"{value.name} {format_shape(sized[0][value])}" for value in free]
            yield sized, [f"Both models leave sizes free, so they were compared at {list_some(texts)}."], is_trial
        taken = [p.left for p in pairs if p.differ and follows_left and p.axes is not None]
        yield shared, [f"The layers were compared at the left's size of {value.name}." for value in taken[:3]], False


def _shared(pair: InputPair, shapes: Sequence[Shape | None]) -> tuple[Shape, Shape]:
    """Each with the sizes that the other states. The left's win, and an axis that one lacks has the size 1."""
    axes = pair.axes or []
    sides: list[list[Dim]] = []
    for side, shape in enumerate(shapes):
        rank = max((each[side] + 1 for each in axes), default=0)
        is_guess = (pair.left, pair.right)[side].shape is None and len(shape or ()) != rank
        sides.append([None] * rank if shape is None or is_guess else list(shape))
    for side, sizes in enumerate(sides):
        paired = {each[side] for each in axes}
        sizes[:] = [size if axis in paired else 1 for axis, size in enumerate(sizes)]
    for a, b in axes:
        ours, theirs = sides[0][a], sides[1][b]
        size = next((size for size in (ours, theirs) if isinstance(size, int)), ours or theirs)
        sides[0][a] = sides[1][b] = size
    return tuple(sides[0]), tuple(sides[1])


def _with_trial_sizes(
    pairs: Sequence[InputPair], shapes: Shapes, trial: tuple[int, int, int], left: Model
) -> tuple[Shapes, bool]:
    batch, innermost, step = trial
    has_batch = bool(left.semantics and left.semantics.has_batch)
    sized: Shapes = dict(shapes[0]), dict(shapes[1])
    named: dict[Dim, Dim] = {}
    is_trial = False
    for pair in pairs:
        for side, value in enumerate(pair[:2]):  # a symbol that one input has bound holds for all
            stated = zip(value.shape or (), shapes[side][value] or (), strict=False)
            named.update((name, size) for name, size in stated if isinstance(name, str) and isinstance(size, int))
    for pair in pairs:
        if pair.axes is None or (shape := shapes[0][pair.left]) is None:
            continue
        sizes = list(shape)
        free = [axis for axis, size in enumerate(sizes) if not isinstance(size, int)]
        for count, axis in enumerate(reversed(free)):
            is_batch = axis == 0 and has_batch and len(sizes) > 1
            size = batch if is_batch else innermost + step * count
            sizes[axis] = named.setdefault(sizes[axis], size) if sizes[axis] else size
            is_trial = is_trial or not is_batch
        sized[0][pair.left], sized[1][pair.right] = _shared(pair, (tuple(sizes), shapes[1][pair.right]))
    return sized, is_trial
