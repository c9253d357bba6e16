"""The layers that stand for a program's buffers, and for delegates that can't be inspected."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Fact
from netloupe.ops import Builder, Layer, ReadState, Slot, WriteState
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("read_buffer")
def read_buffer(layer: Layer, graph: Builder) -> Slot:
    fact = Fact(layer.integers("shape"), layer.text("dtype"))
    return graph.add(ReadState(layer.text("name"), fact), layer.optional_input(0))


@lowers("write_buffer")
def write_buffer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.add_all(WriteState(layer.text("name")), layer.input())


@lowers("delegate")
def delegate(layer: Layer, graph: Builder) -> Sequence[Slot]:
    reason = f"only {layer.alias:.200} knows what it computes"
    graph.explain(f"{reason}, and the file states its sizes only for the largest input")
    if layer.weight_labels is None:
        layer.weight("weights")
    inputs = [layer.optional_input(index) for index in range(layer.input_count)]
    return graph.opaque(reason, inputs, *map(layer.stored_output, range(layer.output_count)), macs=None)
