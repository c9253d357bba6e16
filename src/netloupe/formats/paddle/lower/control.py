"""Branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.paddle.lower.arrays import EMPTY
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError, control
from netloupe.ops.compose import filled
from netloupe.ops.op import like
from netloupe.ops.shapes import common_shape
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("if", "conditional_block")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if layer.defines("is_scalar_condition") and not layer.flag("is_scalar_condition"):
        graph.inexact("it runs its block if none of its inputs is empty")
    if any(value.absent for body in layer.node.subgraphs.values() for value in body.outputs):
        graph.inexact("only one of its branches writes a variable that is read later")
    operands = [layer.input(index) for index in range(1, layer.input_count)]
    return control.choose(layer, graph, layer.input(0), dict.fromkeys(("else", "then"), operands))


def _first_states(layer: Layer, graph: Builder, operands: Sequence[Slot]) -> Sequence[Slot]:
    """A loop's initial states.

    Two kinds start without the shape that the body gives them: an empty array, and the placeholder of a variable that
    the body only writes. They become zeros of that shape.
    """
    node, states = layer.node, operands[: layer.output_count]
    body = node.subgraphs.get("body")
    if body is None:
        return states
    passed_on, surely_runs = set(body.outputs), layer.input(0).fact.contents == (True,)
    is_needed = set(node.graph.outputs if node.graph else ())
    are_unused = [
        not inner.consumers and inner not in passed_on and (surely_runs or not (outer.consumers or outer in is_needed))
        for inner, outer in zip(body.inputs[2:], node.outputs, strict=False)
    ]
    if not any(are_unused) and all(state.shape != EMPTY for state in states):
        return states
    controls = Fact((), "int64"), Fact((), "bool")
    written = layer.infer_body("body", [*controls, *(like(each.fact) for each in operands)]).outputs[1:]
    first = list(states)
    for index, (state, fact, is_unused) in enumerate(zip(states, written, are_unused, strict=False)):
        shape = [1 if size is None else size for size in fact.shape or ()]
        if fact.shape and state.shape == EMPTY:
            first[index] = filled(graph, [0, *shape[1:]], 0, fact.dtype)
        elif is_unused and fact.shape is not None:
            first[index] = filled(graph, shape, 0, fact.dtype)
    return first


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A while loop. Its inputs are the condition, the states, and then the outer values that the body only reads."""
    layer.ignore("is_test")
    if any(value.absent for value in layer.node.inputs):
        raise UnknownShapeError("a variable that is read later has no value before its first step")
    operands = [layer.input(index) for index in range(1, layer.input_count)]
    states, fixed = _first_states(layer, graph, operands), operands[layer.output_count :]
    results = control.loop(layer, graph, "body", None, layer.input(0), states, fixed)
    body = layer.bodies["body"]
    if any(state.dtype != fact.dtype for state, fact in zip(states, body.outputs[1:], strict=False)):
        graph.inexact("a variable changes its type in the loop")
    return results


@lowers("select")
def select(layer: Layer, graph: Builder) -> Slot:
    """A `select_input` on its own, without the two blocks that it usually follows."""
    parts = layer.inputs()[1:] or [layer.input(1)]
    graph.explain("it depends on which branch is taken")
    result = Fact(common_shape([part.shape for part in parts]), parts[0].dtype)
    return graph.opaque("it picks the result of the branch that has run", parts, result)[0]
