"""Chooses the input sizes at which two models are compared. A size that only one model declares is used for both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.inputs import ChannelsLast, InputPair, by_name_or_position, has_channels_last, pairings
from netloupe.analysis.sized_inference import implied_sizes
from netloupe.inference import infer_at, semantics_of
from netloupe.model import Dim, Model, Shape, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.text import list_some
from netloupe.ops import Lowered

_Shapes = tuple[dict[Value, Shape | None], dict[Value, Shape | None]]

_TRIALS = (2, 224, 32), (1, 224, 32), (1, 256, 0), (1, 8, 0)
"""Trial values for sizes that both models leave free: (batch, innermost size, increase for each axis further out)."""
_USUAL_SIZES = 112, 227, 299, 300, 320, 384, 416, 512, 640, 192, 160, 128, 96, 64, 48, 32, 28, 24
"""Common sizes of square images, tried next because a dense layer after a flattening fits only one size."""
_MAX_LAYERS_FOR_USUAL_SIZES = 2000


class Sizing(NamedTuple):
    """One choice of input sizes and layouts at which to compare two models."""

    pairs: Sequence[InputPair]
    channels_last: ChannelsLast
    """The layouts that the models use internally."""
    tables: Sequence[Table[Lowered]]
    shapes: Sequence[Mapping[Value, Shape]]
    """The input shapes at which `tables` were inferred, where they are not the declared ones."""
    is_trial: bool
    """Whether a free size other than the batch was given a trial value."""
    notes: Sequence[str]
    is_ambiguous: bool
    """Whether the inputs' declared shapes also fit another layout."""


def sizings(left: Model, right: Model, left_shapes: Mapping[str, Shape], is_short: bool = False) -> Iterator[Sizing]:
    """The input sizes and layouts to try, the likeliest first. There are several if the inputs' layout is ambiguous.

    With `is_short`, free sizes start from the smallest trial value.
    """
    models, usual = (left, right), (has_channels_last(left), has_channels_last(right))
    own: _Shapes = (
        {value: left_shapes.get(value.name) or value.shape for value in left.graph.inputs},
        {value: value.shape for value in right.graph.inputs},
    )
    values = list(by_name_or_position(left.graph.inputs, right.graph.inputs))
    for a, b in values:
        if own[0][a] is None and own[1][b] is None:
            own[0][a] = a.suggested_shape
            own[1][b] = None if a.suggested_shape else b.suggested_shape
    choices = [pairings((a, b), (own[0][a], own[1][b]), models, usual) for a, b in values]
    is_ambiguous = any(len(each) > 1 and each[0].left.shape and each[0].right.shape for each in choices)
    fallback, has_found = None, False
    for choice in range(max(map(len, choices), default=1)):
        pairs = [each[min(choice, len(each) - 1)] for each in choices]
        for shapes, notes, is_trial in _candidates(pairs, own, left, _TRIALS[-1:] if is_short else _TRIALS):
            given = [{v: shape for v, shape in side.items() if shape not in (None, v.shape)} for side in shapes]
            sizing = Sizing(pairs, usual, list(map(infer_at, models, given)), given, is_trial, notes, is_ambiguous)
            if all(_errors(new) <= _errors(m.graph.analyse()) for new, m in zip(sizing.tables, models, strict=True)):
                has_found = True
                yield sizing
                break
            fallback = fallback if choice else sizing
    if fallback and not has_found:
        yield fallback


def _errors(table: Table[Lowered]) -> int:
    return sum(finding.severity == "error" for finding in table.findings)


def _candidates(
    pairs: Sequence[InputPair], own: _Shapes, left: Model, trials: Sequence[tuple[int, int, int]]
) -> Iterator[tuple[_Shapes, list[str], bool]]:
    """Shapes for both sides, the best first, each with its notes and whether it has trial sizes."""
    for follows_left in (True, False)[: 1 + any(pair.differ for pair in pairs)]:
        shared: _Shapes = dict(own[0]), dict(own[1])
        for pair in pairs:
            if pair.axes is not None and (follows_left or not pair.differ):
                shared[0][pair.left], shared[1][pair.right] = _shared(pair, (own[0][pair.left], own[1][pair.right]))
        free = [p.left for p in pairs if p.axes is not None and known_sizes(shared[0][p.left]) is None]
        usual = [(1, size, 0) for size in _USUAL_SIZES if len(left.graph.nodes) <= _MAX_LAYERS_FOR_USUAL_SIZES]
        implied = implied_sizes(left, left.graph) if free and follows_left else {}
        for trial in [*trials, *usual] if free and follows_left else ():
            sized, is_trial = _with_trial_sizes(pairs, shared, trial, semantics_of(left).has_batch, implied)
            texts = [f"{value.name} {format_shape(sized[0][value])}" for value in free]
            yield sized, [f"Both models leave sizes free, so they were compared at {list_some(texts)}."], is_trial
        taken = [pair.left.name for pair in pairs if pair.differ and shared[1][pair.right] != own[1][pair.right]]
        yield shared, [f"The layers were compared at the left's size of {list_some(taken)}."] * bool(taken), False


def _shared(pair: InputPair, shapes: Sequence[Shape | None]) -> tuple[Shape, Shape]:
    """Fills in each input's free sizes from the other's. The left wins a conflict, and an unpaired axis gets size 1."""
    axes = pair.axes or []
    sides: list[list[Dim]] = []
    for side, shape in enumerate(shapes):
        paired = {each[side] for each in axes}
        rank = max(paired, default=-1) + 1
        sizes = shape if shape is not None and len(shape) >= rank else (None,) * rank
        sides.append([size if axis in paired else 1 for axis, size in enumerate(sizes)])
    for a, b in axes:
        ours, theirs = sides[0][a], sides[1][b]
        sides[0][a] = sides[1][b] = next((size for size in (ours, theirs) if isinstance(size, int)), ours or theirs)
    return tuple(sides[0]), tuple(sides[1])


def _with_trial_sizes(
    pairs: Sequence[InputPair],
    shapes: _Shapes,
    trial: tuple[int, int, int],
    has_batch: bool,
    implied: Mapping[str, int],
) -> tuple[_Shapes, bool]:
    batch, innermost, step = trial
    sized: _Shapes = dict(shapes[0]), dict(shapes[1])
    bound: dict[Dim, Dim] = dict(implied.items())
    is_trial = False
    for value, shape in (*shapes[0].items(), *shapes[1].items()):  # a symbol that one input binds holds for all
        stated = zip(value.shape or (), shape or (), strict=False)
        bound.update((name, size) for name, size in stated if isinstance(name, str) and isinstance(size, int))
    for pair in (pair for pair in pairs if pair.axes is not None):
        sizes = list(shapes[0][pair.left] or ())
        free = [axis for axis, size in enumerate(sizes) if not isinstance(size, int)]
        for count, axis in enumerate(reversed(free)):
            is_batch = axis == 0 and has_batch and len(sizes) > 1
            size = batch if is_batch else innermost + step * count
            sizes[axis] = bound.setdefault(sizes[axis], size) if sizes[axis] else size
            is_trial = is_trial or not is_batch
        sized[0][pair.left], sized[1][pair.right] = _shared(pair, (tuple(sizes), shapes[1][pair.right]))
    return sized, is_trial
