"""Branches and loops. `network.wiring` says how their bodies' ports are laid out."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.coreml.network.lower.operands import REAL, data, is_true, real
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, Unary, UnknownShapeError
from netloupe.ops.compose import filled, reshape
from netloupe.ops.control import choose, loop, while_loop
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_NEARLY_ZERO = 1e-6
_COUNTABLE = 2**24
"""Beyond this, adding 1 to a float32 may change nothing."""


@lowers("Branch")
def branch(layer: Layer, graph: Builder) -> Sequence[Slot]:
    size = graph.add(Unary("abs"), reshape(graph, data(layer, graph), ()))
    operands = [data(layer, graph, index) for index in range(1, layer.input_count)]
    return choose(layer, graph, graph.binary("greater", size, _NEARLY_ZERO), {"else": operands, "if": operands})


@lowers("Loop")
def repeat(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if "body" not in layer.node.subgraphs:  # a user's catalogue has reused this rule for another layer
        raise UnknownShapeError("it has no body")
    has_count, most = layer.flag("hasCount"), layer.integer("maxLoopIterations")
    count = reshape(graph, data(layer, graph), ()) if has_count else graph.scalar(most, REAL)
    given = [layer.optional_input(index) for index in range(has_count, layer.input_count)]
    given = [real(graph, x) if x else None for x in given]
    if shared := layer.texts("writtenByCondition"):
        graph.inexact(f"its condition writes {shared[0]:.200}, which is read outside it")
    if layer.raw("conditionVar"):
        counter = [count] if has_count or most else []
        states = _with_first_values(layer, graph, [*given, *counter], 0)
        results = while_loop(layer, graph, "condition", "body", states)
        if graph.macs is None and not counter and layer.bodies["condition"].macs == 0:
            graph.macs = product((layer.bodies["body"].macs, _rounds(layer, states)))
    else:
        states, changing = _with_first_values(layer, graph, given, 2), layer.output_count
        results = loop(layer, graph, "body", count, None, states[:changing], states[changing:])
    inside = (node for body in layer.node.subgraphs["body"].with_bodies() for node in body.nodes)
    if graph.macs != 0 and any(node.op in ("LoopBreak", "LoopContinue") for node in inside):
        graph.macs = None
    return results[: layer.output_count]


def _rounds(layer: Layer, states: Sequence[Slot]) -> int | None:
    """The step count of a loop that counts up to a constant, as coremltools writes Keras's recurrent layers."""
    condition, body = layer.node.subgraphs["condition"], layer.node.subgraphs["body"]
    test = condition.nodes[-1].inputs[0].producer
    if test is None or test.op != "LessThan" or len(test.inputs) != 1 or test.inputs[0] not in condition.inputs:
        return None
    index = condition.inputs.index(test.inputs[0])
    step = body.outputs[index].producer
    if step and step.op == "Copy" and step.inputs:
        step = step.inputs[0].producer
    if step is None or step.op != "Add" or list(step.inputs) != [body.inputs[index]] or step.get("alpha") != 1:
        return None
    (start, *others), limit = states[index].fact.contents or (None,), test.get("alpha")
    if others or not isinstance(start, float) or not (start.is_integer() and max(abs(start), abs(limit)) < _COUNTABLE):
        return None
    return max(math.ceil(limit - start), 0) if math.isfinite(limit) else None


def _with_first_values(layer: Layer, graph: Builder, states: Sequence[Slot | None], controls: int) -> list[Slot]:
    """The initial states. One that nothing writes before the loop is zeros, in the shape that the body gives it.

    `controls` is the number of the body's inputs that come before its states: 2 for a counter and a condition, or 0.
    """
    if None not in states:
        return [x for x in states if x]
    facts = [*[Fact((), "int64"), Fact((), "bool")][:controls], *(Fact(x.shape if x else None, REAL) for x in states)]
    results = layer.infer_body("body", facts).outputs[controls // 2 :]

    def zeros(index: int) -> Slot:
        shape = results[index].shape if index < len(results) else None
        if shape is None or None in shape:
            return graph.opaque("the shape of one of its results is not known", [], Fact(shape, REAL))[0]
        return filled(graph, shape, 0, REAL)

    return [x or zeros(index) for index, x in enumerate(states)]


@lowers("LoopCondition")
def loop_condition(layer: Layer, graph: Builder) -> Slot:
    holds, left = is_true(graph, reshape(graph, layer.input(), ())), layer.optional_input(1)
    return graph.binary("and", holds, graph.binary("greater", left, 0)) if left else holds


@lowers("LoopCounter")
def loop_counter(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("sub", layer.input(), 1)


@lowers("LoopBreak", "LoopContinue")
def leave(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.inexact("it exits a step of its loop early, which an ONNX loop can't do")
    return ()
