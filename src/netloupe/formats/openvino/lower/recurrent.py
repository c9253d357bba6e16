"""Recurrent layers, for one step or for a whole sequence. All have the batch first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.formats.openvino.lower.settings import opset
from netloupe.ops import Activation, Builder, Concat, Layer, Recurrent, Slot, Squeeze, Transpose, Unsqueeze
from netloupe.ops.compose import cast, filled, reorder_gates, split_evenly, swap_axes
from netloupe.ops.dims import equals
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_CELLS: Mapping[str, Literal["rnn", "gru", "lstm"]] = {"rnn": "rnn", "gru": "gru", "lstm": "lstm"}
_DIRECTIONS: Mapping[str, Literal["forward", "reverse", "bidirectional"]] = {
    "forward": "forward",
    "reverse": "reverse",
    "bidirectional": "bidirectional",
}
_USUAL = {"rnn": ("tanh",), "gru": ("sigmoid", "tanh"), "lstm": ("sigmoid", "tanh", "tanh")}
_ACTIVATIONS = {"relu": Activation("relu"), "sigmoid": Activation("sigmoid"), "tanh": Activation("tanh")}
_GATE_ORDERS = {order: order for order in ("fico", "icof", "ifco", "ifoc", "iofc")}


def _operation(layer: Layer, graph: Builder, direction: Literal["forward", "reverse", "bidirectional"]) -> Recurrent:
    cell = _CELLS[layer.kind]
    usual = _USUAL[cell]
    names = tuple(name.lower() for name in layer.texts("activations"))[: len(usual)] or usual
    if len(names) < len(usual) or not set(names) <= set(_ACTIVATIONS):
        graph.inexact("its activations are not known")
        names = usual
    layer.ignore("activations_alpha", "activations_beta")  # none of the activations takes them
    return Recurrent(
        cell,
        layer.count("hidden_size"),
        direction,
        () if names == usual else tuple(_ACTIVATIONS[name] for name in names),
        layer.real("clip") or None,
        linear_before_reset=layer.flag("linear_before_reset"),
    )


def _weights(layer: Layer, graph: Builder, op: Recurrent, stored: Sequence[Slot]) -> list[Slot]:
    """The weights in ONNX's form. ONNX has two biases, where OpenVINO has their sum and perhaps a GRU's last part."""
    if op.cell == "lstm":
        order = layer.choice("weights_format", _GATE_ORDERS, "fico") if opset(layer) < 4 else "fico"
        layer.ignore("weights_format")
        stored = [reorder_gates(graph, weight, 1, order, "iofc") for weight in stored]
    kernel, recurrence, bias = stored
    if op.cell == "gru" and op.linear_before_reset:
        *first, last = split_evenly(graph, bias, 1, 4)
        zeros = filled(graph, last.known_shape, 0, bias.dtype)
        return [kernel, recurrence, graph.add(Concat(1), *first, zeros, zeros, last)]
    return [kernel, recurrence, graph.add(Concat(1), bias, filled(graph, bias.known_shape, 0, bias.dtype))]


@lowers("sequence")
def sequence(layer: Layer, graph: Builder) -> Sequence[Slot]:
    op = _operation(layer, graph, layer.choice("direction", _DIRECTIONS))
    count = 2 if op.cell == "lstm" else 1
    x, *states, lengths = map(layer.input, range(2 + count))
    weights = _weights(layer, graph, op, [layer.input(index) for index in range(2 + count, 5 + count)])
    steps, given = with_rank(x.shape, 3)[1], lengths.fact.contents
    is_whole = bool(given) and all(not isinstance(each, float) and equals(each, steps) for each in given or ())
    swap = Transpose((1, 0, 2))
    x, *states = (graph.add(swap, each) for each in (x, *states))
    y, *last = graph.add_all(op, x, *weights, None if is_whole else cast(graph, lengths, "int32"), *states)
    return [swap_axes(graph, y, 0, 2), *(graph.add(swap, state) for state in last)]


@lowers("cell")
def cell(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A single cell, lowered as a sequence of one step."""
    op = _operation(layer, graph, "forward")
    count = 2 if op.cell == "lstm" else 1
    x, *rest = (graph.add(Unsqueeze((0,)), layer.input(index)) for index in range(4 + count))
    stored = layer.optional_input(6) if op.cell == "lstm" else None
    peepholes = [graph.add(Unsqueeze((0,)), stored)] if stored else []
    _, *last = graph.add_all(op, x, *_weights(layer, graph, op, rest[count:]), None, *rest[:count], *peepholes)
    return [graph.add(Squeeze((0,)), state) for state in last]
