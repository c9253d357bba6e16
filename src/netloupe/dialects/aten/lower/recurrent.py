"""Recurrent layers, their single steps, and the packed sequences that they can run on."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import packed_sequences, recurrent
from netloupe.dialects.aten.arithmetic import as_tensor
from netloupe.dialects.aten.lower.arguments import items, named_input, open_size, operand_or, required_parameter
from netloupe.dialects.aten.lower.settings import count
from netloupe.dialects.aten.quantized import in_half_precision
from netloupe.dialects.aten.recurrent import CellWeights
from netloupe.dialects.aten.sizes import length_of, with_shape
from netloupe.model import Details
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, ShapeError, Slot, Squeeze, UnknownShapeError, Unsqueeze
from netloupe.ops.compose import filled, swap_axes
from netloupe.ops.dims import product, total
from netloupe.ops.products import GATES
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _tensors(layer: Layer, name: str) -> list[Slot]:
    return [item for item in items(layer, name) if isinstance(item, Slot)]


def _weights_by_layer(layer: Layer, graph: Builder) -> list[list[CellWeights]]:
    """Group `params` by layer and direction. Each has two matrices, optionally two biases, and
    optionally a projection.
    """
    listed, layer_count = _tensors(layer, "params"), count(layer, graph, "num_layers")
    if layer_count > recurrent.MAX_LAYERS:
        raise UnknownShapeError(f"it has {layer_count:,} layers")
    directions = 2 if layer.flag("bidirectional") else 1
    names = list(CellWeights._fields[: 4 if layer.flag("has_biases") else 2])
    if layer.kind == "lstm" and len(listed) == layer_count * directions * (len(names) + 1):
        names.append("weight_hr")
    if len(listed) != (needed := layer_count * directions * len(names)):
        details: Details = {"value": len(listed), "expected": needed, "unit": "inputs"}
        raise ShapeError(f"needs {needed} weights, but has {len(listed)}", "port-count", details=details)
    remaining = iter(listed)
    return [
        [CellWeights(**{name: next(remaining) for name in names}) for _ in range(directions)]
        for _ in range(layer_count)
    ]


def _in_half_precision(graph: Builder, cell: CellWeights) -> CellWeights:
    return CellWeights(in_half_precision(graph, cell.weight_ih), in_half_precision(graph, cell.weight_hh), *cell[2:])


def _run(
    layer: Layer,
    graph: Builder,
    x: Slot,
    weights: list[list[CellWeights]],
    states: list[Slot],
    lengths: Slot | None = None,
) -> list[Slot]:
    cell, rows = recurrent.CELLS.get(layer.kind, "lstm"), size_along(weights[0][0].weight_hh.shape, 0)
    if not isinstance(rows, int):
        raise UnknownShapeError("the size of its weights is not known")
    if "quantized_" in layer.op and not any(value.quantization for value in layer.node.inputs):
        weights = [[_in_half_precision(graph, each) for each in directions] for directions in weights]
    return recurrent.recurrent(
        graph,
        cell,
        x,
        weights,
        rows // GATES[cell],
        states=states,
        lengths=lengths,
        batch_first=layer.flag("batch_first"),
        uses_relu="relu" in layer.op,
    )


@lowers("recurrent_stack")
def recurrent_stack(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, weights, states = layer.input(), _weights_by_layer(layer, graph), _tensors(layer, "hx")
    is_training, drops = layer.flag("train"), layer.real("dropout", 0) > 0
    if is_training and drops and len(weights) > 1:
        graph.inexact("it draws random numbers")
    if not (batch_sizes := named_input(layer, "batch_sizes")) or not states:
        return _run(layer, graph, x, weights, states)
    if weights[0][0].weight_hr:
        graph.inexact("it projects its state and runs on packed sequences")
    present = packed_sequences.presence(graph, batch_sizes, length_of(graph, states[0], 1))
    padded, lengths = packed_sequences.spread_out(graph, x, present), packed_sequences.lengths_of(graph, present)
    output, *lasts = _run(layer, graph, padded, weights, states, lengths)
    rows, output = size_along(x.shape, 0), packed_sequences.without_padding(graph, output, present)
    matrices = [each for directions in weights for cell in directions for each in cell if each and each.rank == 2]
    graph.macs = product((rows, total(element_count(matrix.shape) for matrix in matrices)))
    return [with_shape(output, (rows, None)), *lasts]


@lowers("recurrent_cell")
def recurrent_cell(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, *states = (graph.add(Unsqueeze((0,)), each) for each in (layer.input(), *_tensors(layer, "hx")))
    biases = [named_input(layer, name) for name in ("b_ih", "b_hh")]
    if given := biases[0] or biases[1]:
        biases = [bias or filled(graph, given.known_shape, 0, given.dtype) for bias in biases]
    weights = CellWeights(required_parameter(layer, "w_ih"), required_parameter(layer, "w_hh"), *biases)
    return [graph.add(Squeeze((0,)), state) for state in _run(layer, graph, x, [[weights]], states)[1:]]


@lowers("pack_sequences")
def pack_sequences(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain("the lengths of its sequences depend on the data")
    x = swap_axes(graph, layer.input(), 0, 1) if layer.flag("batch_first") else layer.input()
    return packed_sequences.pack(graph, x, layer.input(1))


@lowers("pad_sequences")
def pad_sequences(layer: Layer, graph: Builder) -> Sequence[Slot]:
    data, length = layer.input(), open_size(layer, graph, "total_length")
    graph.explain("the number of its sequences depends on the data")
    steps = None if isinstance(length, int) and length <= 0 else length
    value = as_tensor(graph, operand_or(layer, "padding_value", 0), data.dtype)
    x, lengths = packed_sequences.pad(graph, data, layer.input(1), steps, value)
    return [swap_axes(graph, x, 0, 1) if layer.flag("batch_first") else x, lengths]
