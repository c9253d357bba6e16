"""Operations that run blocks, that keep state from one run to the next, and that end a classifier."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.coreml.classes import classify
from netloupe.ops import (
    Builder,
    Identity,
    Layer,
    ReadState,
    ShapeError,
    Slot,
    WriteState,
    control,
)
from netloupe.ops.compose import cast
from netloupe.ops.dims import product, total
from netloupe.ops.loop_steps import while_steps
from netloupe.rules import Lowerings

lowers = Lowerings()


def _operands(layer: Layer, graph: Builder, first: int) -> list[Slot]:
    """The operands in the types that the file states. Otherwise a compressed weight would enter a block as float32."""
    stated = layer.node.inputs
    slots = [(layer.input(index), stated[index]) for index in range(first, layer.input_count)]
    return [cast(graph, slot, value.stored_dtype) if value.constant else slot for slot, value in slots]


@lowers("cond")
def cond(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return control.choose(layer, graph, layer.input(0), dict.fromkeys(("else", "then"), _operands(layer, graph, 1)))


@lowers("while_loop")
def while_loop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A while loop. Its last inputs are the outer values that its blocks read, and have no matching outputs."""
    states = _operands(layer, graph, 0)
    results = control.while_loop(layer, graph, "condition", "body", states)
    condition, body = layer.bodies["condition"], layer.bodies["body"]
    if len(condition.outputs) != 1 or len(body.outputs) != len(states):
        raise ShapeError("needs one result from its condition, and one from its body for each value", "port-count")
    steps = while_steps(condition, body, states)
    graph.macs = total((product((total((body.macs, condition.macs)), steps)), condition.macs))
    return results[: layer.output_count]


@lowers("read_state")
def read_state(layer: Layer, graph: Builder) -> Slot:
    """Read a state. After a write in the same block, the reader has passed the written value as an input."""
    name, written = layer.text("state"), layer.optional_input(0)
    return graph.add(Identity(), written) if written else graph.add(ReadState(name, layer.stored_output()))


@lowers("write_state")
def write_state(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (x,) = _operands(layer, graph, 0)[:1] or [layer.input()]
    graph.add_all(WriteState(layer.text("state")), x)
    return [x] * layer.output_count


@lowers("classify")
def classify_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    stated = layer.raw("classes")
    is_text = isinstance(stated, list) and any(isinstance(item, str) for item in stated)
    return classify(graph, layer.input(), layer.texts("classes") if is_text else layer.integers("classes"))
