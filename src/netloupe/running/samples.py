"""The inputs on which a model is run: the user's data, or seeded numbers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import InputError, RunError
from netloupe.inference import semantics_of
from netloupe.model import Model, Value, format_shape
from netloupe.model.text import list_some, plural
from netloupe.running.data import Data, MisfitError, as_input, read_arrays, split_samples
from netloupe.running.seeding import seeded_samples
from netloupe.running.session import require_graph
from netloupe.running.values import named_values
from netloupe.storage.names import from_system

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Sample = dict[Value, "Array"]
"""An array for each input, in the model's own shape and stored type."""

_UNNAMED = ("", "arr_0")
"""The names of an array that was saved without one."""
_MAX_LISTED = 8


class Samples(NamedTuple):
    items: list[Sample]
    origin: str
    """Where the samples came from, as text for a report."""
    is_seeded: bool
    notes: list[str]
    """What was assumed or changed, as sentences."""

    @property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """The input shapes by name, in the form that `load` takes."""
        return {value.name: array.shape for value, array in self.items[0].items()}


def samples_for(model: Model, data: Data | None = None, *, seed: int = 0, count: int = 1) -> Samples:
    """The samples in `data`. Without it, `count` seeded ones that fit each input's type, range and use."""
    require_graph(model)
    inputs = _needed_inputs(model)
    if data is None:
        items, notes = seeded_samples(model, inputs, seed, count)
        return Samples(items, "seeded random numbers", True, notes)
    if isinstance(data, str | os.PathLike):
        return _fitted(model, inputs, read_arrays(data), from_system(Path(data).name))
    try:
        named = data if isinstance(data, Mapping) else {"": data}
        arrays = {str(name): np.asarray(array) for name, array in named.items()}
    except ValueError as error:
        raise InputError(f"the data for {model.name} must be an array, or arrays by input name: {error}") from None
    return _fitted(model, inputs, arrays, "the given arrays")


def _needed_inputs(model: Model) -> list[Value]:
    """The inputs to feed. One that nothing reads and that has no size, such as a data layer's labels, is left out."""
    graph = model.graph
    inputs = [v for v in dict.fromkeys(graph.inputs) if v.consumers or (v.shape is not None and v.dtype is not None)]
    if value := next((value for value in inputs if value.dtype in NOT_TENSORS), None):
        raise RunError(f"{model.name}: its input {value.name} is a {value.dtype}, and only tensors can be given.")
    return inputs


def _fitted(model: Model, inputs: list[Value], arrays: Mapping[str, Array], origin: str) -> Samples:
    names = _names_in_data(model, inputs, arrays, origin)
    columns, notes = {}, []
    for value, name in names.items():
        try:
            parts = split_samples(value, arrays[name], semantics_of(model).has_batch)
            if not parts:
                raise MisfitError("holds no sample.")
            typed = [as_input(value, part) for part in parts]
        except MisfitError as error:
            raise InputError(f"{model.name}: the array for {value.name} in {origin} {error}") from None
        columns[value] = [array for array, _ in typed]
        if note := max((note for _, note in typed), key=len):
            notes.append(f"{value.name}: {note}.")
    if len(set(map(len, columns.values()))) > 1:
        counts = list_some([f"{plural(len(parts), 'sample')} for {value.name}" for value, parts in columns.items()])
        raise InputError(f"{model.name}: there are {counts} in {origin}. Give as many for each input.")
    if unused := [name or "its array" for name in arrays if name not in names.values()]:
        notes.append(f"Not used from {origin}, since the model needs no such input: {list_some(unused)}.")
    items = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return Samples(items or [{}], origin, False, notes)


def _names_in_data(model: Model, inputs: list[Value], arrays: Mapping[str, Array], origin: str) -> dict[Value, str]:
    """Finds each input's array, by its name in a dump, its own name, its layer's, or that in a TFLite signature."""
    read = [value for value in inputs if value.consumers] or inputs
    if len(read) == len(arrays) == 1 and next(iter(arrays)) in _UNNAMED:
        return {read[0]: next(iter(arrays))}
    spellings = [*named_values(model.graph).items(), *((value.name, value) for value in inputs)]
    spellings += [(v.producer.name, v) for v in inputs if v.producer and len(v.producer.outputs) == 1]
    if model.format == "tflite":
        from netloupe.running.tflite_files import signature_names

        spellings += signature_names(model).items()
    found = {value: name for name, value in reversed(spellings) if name in arrays}
    if lacking := [value.name for value in read if value not in found]:
        has = "one array without a name" if "" in arrays else list_some(list(arrays), _MAX_LISTED) or "no array"
        needs = list_some([f"{value.name} ({format_shape(value.shape)})" for value in read], _MAX_LISTED)
        cause = f"there is no array for the input {list_some(lacking)} in {origin}, only {has}"
        raise InputError(f"{model.name}: {cause}. Give an .npz file with arrays of these names: {needs}.")
    return {value: found[value] for value in inputs if value in found}
