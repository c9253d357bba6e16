"""The same inputs for both models, each laid out and rounded as its model takes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from netloupe import advice
from netloupe.accuracy.dump import Dump, MisfitError
from netloupe.accuracy.points import storage_of
from netloupe.accuracy.storage import Storage
from netloupe.analysis import diff as static
from netloupe.errors import InputError, ModelError
from netloupe.inference import semantics_of
from netloupe.model import Model, Shape, Value, format_shape
from netloupe.model.shape import fixed_shape
from netloupe.model.text import list_some
from netloupe.progress import Progress
from netloupe.running import Data, Sample, Samples, samples_for, to_stored

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Side = Literal["left", "right"]
_SEEDED_SAMPLES, _SEEDED_LARGE_SAMPLES = 4, 2
_LARGE_SAMPLE = 2**16
"""The element count above which a sample is large, and fewer samples are generated to save time."""


class SamplePair(NamedTuple):
    left: Sample
    right: Sample


@dataclass(eq=False)
class Inputs:
    """The samples for one model, from which the other model's are derived, and the static diff at their sizes."""

    models: tuple[Model, Model]
    result: static.Diff
    side: Side
    sample: Callable[[int], Sample]
    count: int
    origin: str
    is_seeded: bool = False
    notes: list[str] = field(default_factory=list)
    _unpaired: Sample | None = None

    def pair(self, index: int) -> SamplePair:
        own, is_left = self.sample(index), self.side == "left"
        other: Sample = {}
        for pair in self.result.inputs:
            source, target = (pair.left, pair.right) if is_left else (pair.right, pair.left)
            if source in own:
                array, arrange = own[source], pair.to_right if is_left else pair.to_left
                shape = self._other_shape(target, array.shape)
                try:
                    other[target] = self._converted(arrange(array, shape), source, target)
                except ValueError:
                    sizes = f"{format_shape(shape)}, but the other model's {source.name} is {format_shape(array.shape)}"
                    raise InputError(f"{self.models[is_left].name}: its input {target.name} is {sizes}.") from None
        other = self._unpaired_inputs() | other
        return SamplePair(own, other) if is_left else SamplePair(other, own)

    def _converted(self, array: Array, source: Value, target: Value) -> Array:
        """Converts an array for the other model's input. Equal types need no conversion unless both have scales."""
        other = int(self.side == "left")
        ours, theirs = Storage(self.models[1 - other], [source]), Storage(self.models[other], [target])
        if source.dtype == target.dtype and not (ours.codes and theirs.codes):
            return array
        return to_stored(target, theirs.stored(ours.real(array)))

    def _other_shape(self, target: Value, given: tuple[int, ...]) -> tuple[int, ...]:
        other = int(self.side == "left")
        if (shape := fixed_shape(self.result.input_shapes[other].get(target.name, target.shape))) is not None:
            return shape
        has_batch = [semantics_of(model).has_batch for model in self.models]
        return given if has_batch[0] == has_batch[1] else (1, *given) if has_batch[other] else given[1:]

    def _unpaired_inputs(self) -> Sample:
        """Seeded random values for those inputs of the other model that have no counterpart."""
        if self._unpaired is None:
            other = int(self.side == "left")
            model, paired = self.models[other], {pair[other] for pair in self.result.inputs}
            self._unpaired = {}
            if not paired.issuperset(model.graph.inputs):
                sample = _seeded(model, self.result.input_shapes[other], 1).items[0]
                self._unpaired = {value: array for value, array in sample.items() if value not in paired}
            if names := [value.name for value in self._unpaired]:
                self.notes.append(f"Only {model.name} has the input {list_some(names)}, which gets seeded numbers.")
        return self._unpaired


def _resized(model: Model, shapes: Mapping[str, Shape]) -> Model:
    return model.reread(inputs=model.graph.given_shapes | dict(shapes)) if shapes else model


def _seeded(model: Model, shapes: Mapping[str, Shape], count: int) -> Samples:
    sized = _resized(model, shapes)
    samples = samples_for(sized, count=count)
    originals = dict(zip(sized.graph.inputs, model.graph.inputs, strict=True))
    samples.items[:] = [{originals[value]: array for value, array in item.items()} for item in samples.items]
    return samples


def _new_sizes(model: Model, sizes: Mapping[str, tuple[int, ...]]) -> dict[str, Shape]:
    return {v.name: sizes[v.name] for v in model.graph.inputs if v.name in sizes and sizes[v.name] != v.shape}


def _diff_at_right_sizes(left: Model, right: Model, sizes: Mapping[str, Shape], progress: Progress) -> static.Diff:
    """The static diff at the right model's `sizes`. It accepts only left sizes, so a first diff translates them."""
    shapes = static.diff(left, _resized(right, sizes), progress=progress).input_shapes[0] if sizes else None
    return static.diff(left, right, left_shapes=shapes or None, pairs_values=True, progress=progress)


def seeded_inputs(left: Model, right: Model, progress: Progress) -> Inputs:
    result = static.diff(left, right, pairs_values=True, progress=progress)
    shapes = result.input_shapes[0]
    numbers = sum(math.prod(fixed_shape(shapes.get(value.name, value.shape)) or ()) for value in left.graph.inputs)
    samples = _seeded(left, shapes, _SEEDED_LARGE_SAMPLES if numbers > _LARGE_SAMPLE else _SEEDED_SAMPLES)
    return _of_samples((left, right), result, "left", samples)


def given_inputs(left: Model, right: Model, data: Data, progress: Progress) -> Inputs:
    """Inputs from the user's data, which may use the names and the layout of either model."""
    try:
        samples = samples_for(left, data)
    except ModelError as refusal:
        try:
            samples = samples_for(right, data)
        except ModelError:
            raise refusal from None
        result = _diff_at_right_sizes(left, right, _new_sizes(right, samples.sizes), progress)
        return _of_samples((left, right), result, "right", samples)
    result = static.diff(
        left, right, left_shapes=_new_sizes(left, samples.sizes) or None, pairs_values=True, progress=progress
    )
    return _of_samples((left, right), result, "left", samples)


def _of_samples(models: tuple[Model, Model], result: static.Diff, side: Side, samples: Samples) -> Inputs:
    items = samples.items
    return Inputs(models, result, side, items.__getitem__, len(items), samples.origin, samples.is_seeded, samples.notes)


def dumped_inputs(left: Model, right: Model, dump: Dump, progress: Progress) -> Inputs:
    storages = {value: storage_of(right, value) for value in right.graph.inputs if value.consumers}
    if missing := [value.name for value, storage in storages.items() if not dump.holds(storage)]:
        raise InputError(
            f"{dump.name}: lacks the input {list_some(missing)}, without which {left.name} can't compute the same "
            f"values. Add it to the dump, or {advice.GIVE_DATA}."
        )
    sizes: dict[str, Shape] = {}
    for value, storage in storages.items():
        stated = dump.stated_shape(storage) or ()
        rank = len(value.shape) if value.shape is not None else min(len(stated), 3 + semantics_of(right).has_batch)
        if fixed_shape(value.shape) is None and len(stated) >= rank > 0:
            sizes[value.name] = stated[-rank:]
    result = _diff_at_right_sizes(left, right, sizes, progress)
    shapes = {}
    for value, storage in storages.items():
        shape = fixed_shape(sizes.get(value.name) or result.input_shapes[1].get(value.name, value.shape))
        if shape is None:
            raise InputError(f"{dump.name}: does not tell the size of {value.name}; {advice.GIVE_INPUT_SIZES}.")
        shapes[value] = shape
        if dump.count == 1:
            dump.count = max(math.prod(dump.stated_shape(storage) or ()) // max(math.prod(shape), 1), 1)

    def sample(index: int) -> Sample:
        try:
            arrays = {value: dump.read(storages[value], index, math.prod(shape)) for value, shape in shapes.items()}
        except MisfitError as error:
            raise InputError(f"{dump.name}: the input {error}.") from None
        return {v: to_stored(v, Storage(right, [v]).stored(array.reshape(shapes[v]))) for v, array in arrays.items()}

    return Inputs((left, right), result, "right", sample, dump.count, dump.name)
