"""Layers that run subgraphs."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.mnn.bodies import Body
from netloupe.formats.mnn.lower.regions import commands
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError, control
from netloupe.rules import Lowerings

lowers = Lowerings()


def _body(layer: Layer, name: str) -> Body:
    body = layer.node.subgraphs.get(name)
    if not isinstance(body, Body):
        raise UnknownShapeError(f"it has no {name} to follow")
    return body


def _operands(layer: Layer, body: Body) -> list[Slot]:
    if -1 in body.sources:
        raise UnknownShapeError(f"it is not known what an input of {body.name:.200} receives")
    layer.inputs()  # one that no subgraph takes has no effect
    return [layer.input(index) for index in body.sources]


def _holds(graph: Builder, condition: Slot) -> Slot:
    return graph.binary("greater", condition, 0)


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    branches = {name: _operands(layer, _body(layer, name)) for name in ("else_graph", "then_graph")}
    return control.choose(layer, graph, _holds(graph, layer.input()), branches)


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot | None]:
    """With a condition graph it is TensorFlow's loop, without one ONNX's, and without a body a list of commands."""
    if not layer.states("body_graph"):
        return commands(layer, graph)
    body = _body(layer, "body_graph")
    if not layer.text("cond_graph", ""):
        count, condition, *states = layer.input(0), layer.input(1), *layer.inputs()[2:]
        return control.loop(layer, graph, "body_graph", count, _holds(graph, condition), states)
    results = control.while_loop(layer, graph, "cond_graph", "body_graph", _operands(layer, body))
    if -1 in body.results:
        graph.inexact("it gives a value that is none of its states")
    return [results[index] if index >= 0 else None for index in body.results]
