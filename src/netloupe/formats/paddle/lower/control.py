"""Branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.paddle.lower.loop_steps import step_count
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError, control
from netloupe.ops.dims import product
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


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """After the condition come the states, and then the outer values that the body only reads."""
    layer.ignore("is_test")
    if any(value.absent for value in layer.node.inputs):
        raise UnknownShapeError("a variable that is read later has no value before its first step")
    operands = [layer.input(index) for index in range(1, layer.input_count)]
    states, fixed = operands[: layer.output_count], operands[layer.output_count :]
    results = control.loop(layer, graph, "body", None, layer.input(0), states, fixed)
    body = layer.bodies["body"]
    graph.macs = product((body.macs, step_count(layer.input(0), body, operands)))
    return results


@lowers("select")
def select(layer: Layer, graph: Builder) -> Slot:
    """On its own, without the two blocks that it usually follows."""
    parts = layer.inputs()[1:] or [layer.input(1)]
    graph.explain("it depends on which branch is taken")
    result = Fact(common_shape([part.shape for part in parts]), parts[0].dtype)
    return graph.opaque("it picks the result of the branch that has run", parts, result)[0]


@lowers("array")
def array(layer: Layer, graph: Builder) -> Slot:
    raise UnknownShapeError("it depends on what is written to an array of tensors")
