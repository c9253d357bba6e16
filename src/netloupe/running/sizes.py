"""Infers the shapes of a graph's values for the given arrays, whose sizes the file may have left free."""

from __future__ import annotations

import copy

from netloupe.convert.part import select_part
from netloupe.convert.sizes import infer_part
from netloupe.inference import engine_for
from netloupe.model import Fact, Model, Value
from netloupe.model.facts import Table
from netloupe.model.shape import fitting_axes
from netloupe.ops import Lowered
from netloupe.running.backend import Given


class SizedTables:
    """Inference tables for actual sizes. The one for the last inputs is cached, since later parts usually fit it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kept: Table[Lowered] | None = None

    def for_inputs(self, sample: Given | None) -> Table[Lowered]:
        """The table for a sample's sizes. Without a sample, it is the last sample's, or else the file's."""
        inputs = {value: sample[value] for value in self._model.graph.inputs if sample and value in sample}
        if self._kept is None and not inputs:
            self._kept = infer_part(self._model, select_part(self._model.graph, (), ()))
        elif self._kept is None or not _fits(self._kept, inputs):
            self._kept = self._infer(inputs)
        return self._kept

    def for_part(self, given: Given) -> Table[Lowered]:
        table = self.for_inputs(given)
        return table if _fits(table, given) else self._infer(given)

    def _infer(self, given: Given) -> Table[Lowered]:
        cut = copy.copy(self._model.graph)
        cut.inputs = list(dict.fromkeys([*cut.inputs, *given]))
        facts = {v: Fact(array.shape, v.dtype, fitting_axes(_axes(v), array.shape)) for v, array in given.items()}
        return engine_for(self._model, names_unknown_sizes=True).infer(cut, facts)


def _axes(value: Value) -> str:
    return value.axes or value.stored_axes


def _fits(table: Table[Lowered], given: Given) -> bool:
    for value, array in given.items():
        fact = table.facts.get(value)
        if fact is None or fact.shape != array.shape:
            return False
        if fact.contents is not None and list(fact.contents) != array.reshape(-1).tolist():
            return False
    return True
