"""Lazy inference of every value's shape, and of every layer's operations, weights and MACs."""

from __future__ import annotations

import functools
import threading
from collections.abc import Container, Mapping

from netloupe.collector import collector_paused
from netloupe.inference.causes import findings_by_cause
from netloupe.inference.engine import Engine
from netloupe.model import Graph, Model, Node, Shape, Value
from netloupe.model.facts import Fact, Table
from netloupe.model.shape import fitting_axes
from netloupe.ops import Lowered
from netloupe.rules import Semantics

_BY_FALLING_LIKELIHOOD = ("surely", "maybe", "never")
_NOT_LOWERED = Lowered(inexact="it is in no model")


def prepare(model: Model) -> None:
    """Make the model's graphs work out their shapes on first use."""
    semantics, lock = semantics_of(model), threading.RLock()
    analysis = functools.partial(_analyse, semantics, _borrowers(model))
    for graph in model.graphs:
        graph.analysis_is_slow = semantics.is_slow
        graph.defer_analysis(analysis, lock)


def semantics_of(model: Model) -> Semantics:
    return model.semantics if isinstance(model.semantics, Semantics) else Semantics()


def engine_for(model: Model, *, names_unknown_sizes: bool = False) -> Engine:
    """An engine that infers the model's graphs again, such as for other input sizes, without changing the model."""
    return Engine(semantics_of(model), _borrowers(model), names_unknown_sizes)


def infer_at(model: Model, shapes: Mapping[Value, Shape]) -> Table[Lowered]:
    """Infer the main graph with other shapes for some of its inputs, without changing the model."""
    facts = {value: Fact(shape, value.dtype, fitting_axes(value.axes, shape)) for value, shape in shapes.items()}
    return engine_for(model).infer(model.graph, facts) if facts else model.graph.analyse()


def lowering_of(node: Node) -> Lowered:
    """The operations that a layer computes, at the graph's current shapes."""
    layers: list[Lowered] = node.graph.analyse().layers if node.graph else []
    return layers[node.index] if node.index < len(layers) else _NOT_LOWERED


def _borrowers(model: Model) -> Container[str]:
    return model.catalog.borrowers if model.catalog else ()


@collector_paused()
def _analyse(semantics: Semantics, borrowers: Container[str], graph: Graph) -> None:
    _adopt_table(graph, Engine(semantics, borrowers).infer(graph), "surely")


def _adopt_table(graph: Graph, table: Table[Lowered], runs: str) -> None:
    """Make a table the graph's own, which its values then read. A subgraph gets the table of its first caller."""
    for index, lowered in enumerate(table.layers):
        for _, body in lowered.bodies:
            if body.graph.parent is graph.nodes[index] and not body.graph.is_analysed:
                _adopt_table(body.graph, body.table, max(runs, body.runs, key=_BY_FALLING_LIKELIHOOD.index))
    findings = findings_by_cause(graph, table) if table.findings and runs != "never" else []
    graph.findings = [finding._replace(severity="warning") for finding in findings] if runs == "maybe" else findings
    graph.table, graph.is_analysed = table, True
