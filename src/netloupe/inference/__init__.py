"""Working out every value's shape, and every layer's meaning, weights and MACs, when they are first asked for."""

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

_LESS_AND_LESS_LIKELY = ("surely", "maybe", "never")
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
    """For inferring the model's graphs anew, such as for other input sizes. The model stays as it is."""
    return Engine(semantics_of(model), _borrowers(model), names_unknown_sizes)


def infer_at(model: Model, shapes: Mapping[Value, Shape]) -> Table[Lowered]:
    """The main graph's table when some of its inputs have other shapes. The model stays as it is."""
    facts = {value: Fact(shape, value.dtype, fitting_axes(value.axes, shape)) for value, shape in shapes.items()}
    return engine_for(model).infer(model.graph, facts) if facts else model.graph.analyse()


def lowering_of(node: Node) -> Lowered:
    """What a layer computes, for the shapes shown."""
    layers: list[Lowered] = node.graph.analyse().layers if node.graph else []
    return layers[node.index] if node.index < len(layers) else _NOT_LOWERED


def _borrowers(model: Model) -> Container[str]:
    return model.catalog.borrowers if model.catalog else ()


@collector_paused()
def _analyse(semantics: Semantics, borrowers: Container[str], graph: Graph) -> None:
    _show(graph, Engine(semantics, borrowers).infer(graph), "surely")


def _show(graph: Graph, table: Table[Lowered], runs: str) -> None:
    """Make a table the one that the graph's values show. A body shows what its first caller gives it."""
    for index, lowered in enumerate(table.layers):
        for _, body in lowered.bodies:
            if body.graph.parent is graph.nodes[index] and not body.graph.is_analysed:
                _show(body.graph, body.table, max(runs, body.runs, key=_LESS_AND_LESS_LIKELY.index))
    findings = findings_by_cause(graph, table) if table.findings and runs != "never" else []
    graph.findings = [finding._replace(severity="warning") for finding in findings] if runs == "maybe" else findings
    graph.table, graph.is_analysed = table, True
