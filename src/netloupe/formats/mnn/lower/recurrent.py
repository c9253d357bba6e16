"""Recurrent layers. By default the converter writes loops in their place."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details, Fact, Value
from netloupe.ops import Builder, Concat, Layer, Recurrent, ShapeError, Slot, Transpose
from netloupe.ops.compose import filled, reshape, split_at, stack
from netloupe.ops.dims import product, total
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_GRU_WEIGHTS = 5


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """ONNX's LSTM or RNN, but with the two biases added up and without lengths."""
    size = layer.count("outputCount")
    if layer.input_count < 4:
        return _caffe_lstm(layer, graph, size)
    x, kernel, recurrence, bias = map(layer.input, range(4))
    is_both = size_along(kernel.shape, 0) == 2
    op = Recurrent("lstm" if layer.kind == "lstm" else "rnn", size, "bidirectional" if is_both else "forward")
    biases = graph.add(Concat(-1), bias, filled(graph, bias.known_shape, 0, bias.dtype))
    return graph.add_all(op, x, kernel, recurrence, biases, None, *layer.optional_inputs()[4:6])


def _caffe_lstm(layer: Layer, graph: Builder, size: int) -> Sequence[Slot]:
    """An LSTM converted from Caffe, whose input is batch × steps × 1 × features."""
    batch, steps, _, features = with_rank(layer.input().shape, 4)
    macs = product((batch, steps, 4 * size, total((features, size))))
    result = Fact((batch, steps, 1, size), "float32")
    return graph.opaque("the order of its gates has not been established", layer.optional_inputs(), result, macs=macs)


def _is_used(value: Value) -> bool:
    return bool(value.consumers or (value.graph and value in value.graph.outputs))


@lowers("gru")
def gru(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A GRU, with five weights for each direction. A matrix has the rows for the input, then those for the state."""
    x, size, is_both = layer.input(), layer.count("numUnits"), layer.flag("isBidirectionalRNN")
    count = 1 + _GRU_WEIGHTS * (1 + is_both)
    if layer.input_count < count:
        details: Details = {"value": layer.input_count, "minimum": count, "unit": "inputs"}
        raise ShapeError(
            "holds its weights itself, which only old runtimes read", "outdated-format", "warning", details
        )
    if is_both and layer.flag("keepAllOutputs") and any(map(_is_used, layer.node.outputs[1:])):
        graph.inexact("MNN does not give the last state of its backward pass")
    kernels, recurrences, biases = [], [], []
    for first in range(1, count, _GRU_WEIGHTS):
        gates, gate_bias, candidate, candidate_bias, state_bias = map(layer.input, range(first, first + _GRU_WEIGHTS))
        matrix = graph.add(Transpose((1, 0)), graph.add(Concat(1), gates, candidate))
        kernel, recurrence = split_at(graph, matrix, 1, [total((size_along(matrix.shape, 1), -size))])
        kernels.append(kernel)
        recurrences.append(recurrence)
        biases.append(
            graph.add(Concat(0), *(reshape(graph, b, (-1,)) for b in (gate_bias, candidate_bias, state_bias)))
        )
    op = Recurrent(
        "gru", size, "bidirectional" if is_both else "forward", linear_before_reset=layer.flag("linearBeforeReset")
    )
    weights = (stack(graph, parts, 0) for parts in (kernels, recurrences, biases))
    results = graph.add_all(op, x, *weights, None, layer.optional_input(count))
    return results if layer.flag("keepAllOutputs") else results[1:]


@lowers("lstm_cell")
def lstm_cell(layer: Layer, graph: Builder) -> Sequence[Slot]:
    cell, kernel = layer.input(1), layer.input(3)
    macs = product((size_along(cell.shape, 0), *with_rank(kernel.shape, 2)))
    why = "it gives each of its gates, as only training needs"
    return graph.opaque(why, layer.optional_inputs(), *[like(cell.fact)] * 7, macs=macs)
