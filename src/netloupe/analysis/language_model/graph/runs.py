"""Infers a decoder's shapes at other sizes than the displayed ones. Nothing is computed with its weights."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import NamedTuple

from netloupe.analysis.language_model.figures import Count
from netloupe.analysis.language_model.graph.anatomy import Anatomy, find_anatomy, has_decoding_attention
from netloupe.analysis.language_model.graph.flow import Flow
from netloupe.analysis.language_model.graph.sizes import Call, Inputs
from netloupe.inference import engine_for, semantics_of
from netloupe.model import Fact, Graph, Model, Shape, Value
from netloupe.model.facts import Table
from netloupe.model.shape import fitting_axes
from netloupe.ops import Lowered

_FIRST_LAYERS = 5000
"""A graph far larger than this is first judged by this many layers, to rule out a huge encoder quickly."""


class Run(NamedTuple):
    graph: Graph
    table: Table[Lowered]

    @property
    def anatomy(self) -> Anatomy | None:
        return find_anatomy(Flow(self.graph, self.table))

    @property
    def macs(self) -> Count:
        """The MACs for the whole batch."""
        if error := next((finding for finding in self.table.findings if finding.severity == "error"), None):
            return Count(0, f"the graph does not run at this context: {error.message:.200}")
        pairs = list(zip(self.graph.nodes, self.table.layers, strict=True))
        unknown = next((node for node, layer in pairs if not isinstance(layer.macs, int)), None)
        known = sum(layer.macs for _, layer in pairs if isinstance(layer.macs, int))
        return Count(known, f"the MACs of {unknown.name:.100} can't be worked out" if unknown else "")


def _with_states_as_ports(graph: Graph) -> Graph:
    """The graph with its variables of free size as inputs and outputs, so that such caches can be given lengths."""
    reads = (value for node in graph.nodes if node.kind == "read_variable" for value in node.outputs)
    growing = [value for value in reads if None in (value.stored_shape or ())]
    if not growing:
        return graph
    opened = copy.copy(graph)
    opened.inputs = [*graph.inputs, *growing]
    written = (node.inputs[-1] for node in graph.nodes if node.kind == "assign_variable" and node.inputs)
    opened.outputs = [*graph.outputs, *written]
    return opened


class Runs:
    """Infers a decoder at chosen sizes. `anatomy` is for the displayed sizes, and `None` if it is no decoder."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._engine = engine_for(model)
        self._has_batch = semantics_of(model).has_batch
        self._switch: tuple[Value, bool] | None = None
        """A merged decoder's input that chooses its branch, and the value for the branch with a cache."""
        self._graph = graph = _with_states_as_ports(model.graph)
        states = {value: value.stored_shape for value in graph.inputs[len(model.graph.inputs) :]}
        sizeless = self._sizeless_tokens() | states
        table = self._infer(sizeless).table if sizeless else graph.analyse()
        self.anatomy: Anatomy | None = None
        if len(graph.nodes) > 4 * _FIRST_LAYERS and not has_decoding_attention(Flow(graph, table, _FIRST_LAYERS)):
            return
        flow = Flow(graph, table)
        self.anatomy = find_anatomy(flow)
        if self.anatomy is None and flow.branches:
            self._choose_branch(flow)

    def _sizeless_tokens(self) -> dict[Value, Shape | None]:
        """Shapes for inputs of token ids that have none, since a traced program may not even state their rank."""
        shape = (1,) * self._has_batch + ("length",)
        sizeless = [value for value in self._model.graph.inputs if value.shape is None]
        return {value: shape for value in sizeless if any(node.kind == "embedding" for node in value.consumers)}

    def _choose_branch(self, flow: Flow) -> None:
        bits = flow.branches[0].sources
        switch = next(
            (value for value, datum in flow.inputs.items() if datum.sources == bits and datum.size == 1), None
        )
        if switch is None:
            return
        for choice in (True, False):
            self._switch = switch, choice
            if (anatomy := self._infer({}).anatomy) and anatomy.stores:
                self.anatomy = anatomy
                return

    def inputs(self, anatomy: Anatomy, *, fixes_given: bool = False) -> Inputs:
        return Inputs(anatomy, self._has_batch, fixes_given)

    def run(self, inputs: Inputs, call: Call, pasts: Mapping[Value, int] | None = None) -> Run:
        return self._infer(inputs.shapes(call, pasts or {}), has_past=call.past > 0)

    def _infer(self, shapes: Mapping[Value, Shape | None], has_past: bool = True) -> Run:
        facts = {value: Fact(shape, value.dtype, fitting_axes(value.axes, shape)) for value, shape in shapes.items()}
        if self._switch:
            value, choice = self._switch
            facts[value] = Fact(value.shape, value.dtype, contents=(choice == has_past,))
        return Run(self._graph, self._engine.infer(self._graph, facts))
