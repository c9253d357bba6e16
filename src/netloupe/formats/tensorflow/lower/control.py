"""Operators that run functions, steer values through branches and loops, or change variables."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import need_numbers, single_number
from netloupe.formats.tensorflow.lower.lists import with_items
from netloupe.formats.tensorflow.lower.settings import all_inputs
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Reduce, ShapeOf, Slot, WriteState, control
from netloupe.ops.compose import cast
from netloupe.ops.dims import product, total
from netloupe.ops.loop_steps import while_steps
from netloupe.ops.op import like, resized
from netloupe.ops.shapes import common_shape
from netloupe.rules import Lowerings

lowers = Lowerings()

_IN_LOOP = "it is part of a TensorFlow 1 loop"


@lowers("call")
def call(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("f")
    return control.call(layer, graph, "f", all_inputs(layer))


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """If. A scalar condition is true unless it is zero, and one with axes is true unless it is empty."""
    names, condition = ("else_branch", "then_branch"), layer.input(0)
    layer.ignore(*names)
    need_numbers(graph, condition)
    if condition.shape:
        condition = graph.add(Reduce("prod", (0,)), graph.add(ShapeOf(), condition))
    return control.choose(layer, graph, cast(graph, condition, "bool"), dict.fromkeys(names, all_inputs(layer, 1)))


@lowers("case")
def case(layer: Layer, graph: Builder) -> Sequence[Slot]:
    branches = layer.raw("branches")
    names = (
        f"branch {index}"
        for index in range(len(branches) if isinstance(branches, list | tuple) else len(layer.node.subgraphs))
    )
    return control.choose(layer, graph, layer.input(0), dict.fromkeys(names, all_inputs(layer, 1)))


def _with_shaped_lists(layer: Layer, graph: Builder, states: Sequence[Slot]) -> Sequence[Slot]:
    """Give each list the item shape that the first step writes, so that it keeps one shape throughout the loop."""
    lists = {index for index, dtype in enumerate(layer.texts("T")[: len(states)]) if dtype == "variant"}
    if not any(len(states[index].shape or ()) == 1 for index in lists):
        return states
    results = layer.infer_body("body", [like(state.fact) for state in states]).outputs
    shapes = {index: fact.shape[1:] for index, fact in enumerate(results) if index in lists and fact.shape}
    return [with_items(graph, state, shapes.get(index)) for index, state in enumerate(states)]


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("cond", "body")
    states = _with_shaped_lists(layer, graph, all_inputs(layer))
    results = control.while_loop(layer, graph, "cond", "body", states)
    condition, body = layer.bodies["cond"], layer.bodies["body"]
    if [(fact.shape, fact.dtype) for fact in condition.outputs] not in ([((), "bool")], [(None, "bool")]):
        graph.inexact("its condition is no single boolean")
    steps = while_steps(condition, body, states)
    graph.macs = total((product((total((body.macs, condition.macs)), steps)), condition.macs))
    return results


@lowers("optional")
def optional(layer: Layer, graph: Builder) -> Slot:
    """A placeholder for an Optional. Only gradients unwrap one, and they are inexact, so its contents don't matter."""
    all_inputs(layer)
    return graph.scalar(0, "int32")


@lowers("switch")
def switch(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Switch passes its input to both outputs. `inference.switches` then marks the one that gets no value."""
    x = layer.input(0)
    if single_number(layer.input(1)) is None:
        graph.inexact("its condition is not known until the model runs")
    return x, x


@lowers("merge")
def merge_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Merge. Inference passes it only the inputs that may get a value."""
    first, *others = inputs = layer.inputs()
    if any(value.producer and value.producer.op.endswith("NextIteration") for value in layer.node.inputs):
        entered = next((x for x in inputs if x.shape is not None or x.dtype), first)
        return graph.opaque(_IN_LOOP, inputs, like(entered.fact), Fact((), "int32"))
    if not others:
        return first, graph.scalar(first.index, "int32")
    graph.explain("it depends on which branch is taken")
    shape = common_shape([x.shape for x in inputs])
    facts = resized(first.fact, shape), Fact((), "int32")
    return graph.opaque("it is not known which branch is taken", inputs, *facts)


@lowers("frame")
def frame(layer: Layer, graph: Builder) -> Slot:
    """A node of a TensorFlow 1 loop, shown with the shapes of the first step. The number of steps is unknown."""
    x = layer.input()
    fact = x.fact if layer.flag("is_constant") else like(x.fact)
    return graph.opaque(_IN_LOOP, [x], fact, macs=None if layer.op == "LoopCond" else 0)[0]


@lowers("no_effect")
def no_effect(layer: Layer, graph: Builder) -> Sequence[Slot]:
    for index in range(layer.input_count):
        layer.optional_input(index)
    layer.ignore("end")
    return []


@lowers("assignment")
def assignment(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """An assignment to a variable. It is marked as a write, so that conversion does not drop it as unused."""
    graph.add_all(WriteState(""), layer.input())
    return gives(layer, graph, "it changes a variable")
