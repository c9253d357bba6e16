"""Layers that run subgraphs."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import listed
from netloupe.formats.mnn.bodies import Body
from netloupe.formats.mnn.lower.regions import commands
from netloupe.model import Details
from netloupe.ops import Builder, Expand, Layer, ShapeError, Slot, UnknownShapeError, control
from netloupe.ops.shapes import replace_dim
from netloupe.rules import Lowerings

lowers = Lowerings()

_BATCH_AXES = {("i", "cond", "O", "Cell", "inputshape", "Gate"): 1, ("i", "cond", "H", "inputshape", "Gate"): 0}
"""The batch axis of the states in a converted recurrent layer's body, by the names of that body's inputs."""


def _body(layer: Layer, name: str) -> Body:
    body = layer.node.subgraphs.get(name)
    if not isinstance(body, Body):
        raise UnknownShapeError(f"it has no {name} to follow")
    return body


def _operands(layer: Layer, body: Body) -> list[Slot]:
    if -1 in body.sources:
        raise UnknownShapeError(f"it is not known what an input of {body.name:.200} receives")
    layer.inputs()  # an input that no subgraph takes has no effect
    return [layer.input(index) for index in body.sources]


def _holds(graph: Builder, condition: Slot) -> Slot:
    return graph.binary("greater", condition, 0)


def _with_batch(graph: Builder, body: Body, operands: list[Slot]) -> list[Slot]:
    """Expand the initial states of a converted LSTM or GRU loop to the batch size.

    The converter starts them as one row of zeros, which the first step broadcasts. Expanding them beforehand changes no
    result, and gives every step the same shapes.
    """
    axis = _BATCH_AXES.get(tuple(value.name for value in body.inputs))
    sizes = listed(operands[-2]) if axis is not None else None
    if axis is None or not sizes or len(sizes) != 3 or sizes[1] in (1, None):
        return operands
    for index, x in list(enumerate(operands))[2:-2]:
        if x.shape and x.shape[axis : axis + 1] == (1,):
            operands[index] = graph.add(Expand(replace_dim(x.shape, axis, sizes[1])), x)
    return operands


def _counted_loop(layer: Layer, graph: Builder, body: Body) -> list[Slot]:
    if len(body.inputs) != layer.input_count or layer.input_count < 2:
        details: Details = {"value": layer.input_count, "expected": max(len(body.inputs), 2), "unit": "inputs"}
        message = f"has {layer.input_count} inputs and its body {len(body.inputs)}, but both need as many, from 2 up"
        raise ShapeError(message, "port-count", details=details)
    count, condition, *operands = _with_batch(graph, body, _operands(layer, body))
    cut = len(operands) - body.fixed_count
    results = control.loop(layer, graph, "body_graph", count, _holds(graph, condition), operands[:cut], operands[cut:])
    return [results[at] if at >= 0 else layer.input(index + 2) for index, at in enumerate(body.results)]


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    branches = {name: _operands(layer, _body(layer, name)) for name in ("else_graph", "then_graph")}
    return control.choose(layer, graph, _holds(graph, layer.input()), branches)


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot | None]:
    """While: TensorFlow's loop if it has a condition graph, else ONNX's, or a list of commands if it has no body."""
    if not layer.states("body_graph"):
        return commands(layer, graph)
    body = _body(layer, "body_graph")
    if not layer.text("cond_graph", ""):
        return _counted_loop(layer, graph, body)
    if not _body(layer, "cond_graph").outputs:
        raise ShapeError("its cond_graph has no output", "port-count", details={"value": 0, "minimum": 1})
    results = control.while_loop(layer, graph, "cond_graph", "body_graph", _operands(layer, body))
    if -1 in body.results:
        graph.inexact("it gives a value that is none of its states")
    return [results[index] if index >= 0 else None for index in body.results]
