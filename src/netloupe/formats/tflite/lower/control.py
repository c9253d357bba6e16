"""Operators that run subgraphs, and those that keep variables from one inference to the next."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.tflite.catalog import OperatorExtra
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, ReadState, Slot, WriteState, control
from netloupe.rules import Lowerings

lowers = Lowerings()


def _operands(layer: Layer, first: int = 0) -> list[Slot]:
    """The inputs from `first` on. The options that name subgraphs are ignored, as the reader has resolved them."""
    layer.ignore(*OperatorExtra.of(layer.operator).subgraphs.values())
    return [layer.input(index) for index in range(first, layer.input_count)]


@lowers("call")
def call(layer: Layer, graph: Builder) -> Sequence[Slot]:
    # A composite's options let an accelerator recognise it. Its body says all that it computes.
    layer.ignore("name", "composite_attributes", "composite_attributes_format", "version")
    return control.call(layer, graph, "body", _operands(layer))


@lowers("call_once")
def call_once(layer: Layer, graph: Builder) -> Sequence[Slot]:
    _operands(layer)
    control.set_up(layer, graph, "body")
    return []


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return control.choose(layer, graph, layer.input(0), dict.fromkeys(("else", "then"), _operands(layer, 1)))


@lowers("case")
def case(layer: Layer, graph: Builder) -> Sequence[Slot]:
    names = (f"branch {index}" for index in range(len(layer.integers("branch_subgraph_indices"))))
    return control.choose(layer, graph, layer.input(0), dict.fromkeys(names, _operands(layer, 1)))


@lowers("while")
def while_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return control.while_loop(layer, graph, "condition", "body", _operands(layer))


@lowers("variable")
def variable(layer: Layer, graph: Builder) -> Slot:
    """A variable's handle, as a placeholder.

    The layers that take the handle look up the variable's name on this layer.
    """
    layer.ignore("container", "shared_name")
    return graph.scalar(0, "int32")


def _variable_name(layer: Layer, graph: Builder) -> str:
    layer.input(0)
    handle = layer.node.inputs[0].producer
    if handle is None or handle.kind != "variable":
        graph.inexact("it is not known which variable it is given")
        return ""
    return "/".join(str(part) for name in ("container", "shared_name") if (part := handle.get(name))) or "variable"


@lowers("read_variable")
def read_variable(layer: Layer, graph: Builder) -> Slot:
    stored, is_quantized = layer.stored_output(), any(value.quantization for value in layer.node.outputs)
    return graph.add(ReadState(_variable_name(layer, graph), Fact(stored.shape, "float32") if is_quantized else stored))


@lowers("assign_variable")
def assign_variable(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.add_all(WriteState(_variable_name(layer, graph)), layer.input(1))
