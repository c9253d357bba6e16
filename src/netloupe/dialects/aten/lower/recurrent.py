"""Recurrent layers, their single steps, and the packed sequences that they can run on."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import recurrent
from netloupe.dialects.aten.lower.arguments import items, named_input, required_parameter, size
from netloupe.dialects.aten.lower.settings import count
from netloupe.dialects.aten.quantized import in_half_precision
from netloupe.dialects.aten.recurrent import CellWeights
from netloupe.model import Details, Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, ShapeError, Slot, Squeeze, UnknownShapeError, Unsqueeze
from netloupe.ops.compose import filled
from netloupe.ops.dims import product, total
from netloupe.ops.op import like
from netloupe.ops.products import GATES
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _tensors(layer: Layer, name: str) -> list[Slot]:
    return [item for item in items(layer, name) if isinstance(item, Slot)]


def _weights_by_layer(layer: Layer, graph: Builder) -> list[list[CellWeights]]:
    """The list has, for each layer and direction: two matrices, perhaps two biases, and perhaps a projection."""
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


def _run(layer: Layer, graph: Builder, x: Slot, weights: list[list[CellWeights]], states: list[Slot]) -> list[Slot]:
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
        batch_first=layer.flag("batch_first"),
        uses_relu="relu" in layer.op,
    )


@lowers("recurrent_stack")
def recurrent_stack(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, weights, states = layer.input(), _weights_by_layer(layer, graph), _tensors(layer, "hx")
    is_training, drops = layer.flag("train"), layer.real("dropout", 0) > 0
    if is_training and drops and len(weights) > 1:
        graph.inexact("it draws random numbers")
    if not named_input(layer, "batch_sizes"):
        return _run(layer, graph, x, weights, states)
    steps, width = size_along(x.shape, 0), size_along(weights[0][0].weight_hh.shape, 1)
    matrices = [each for directions in weights for cell in directions for each in cell if each and each.rank == 2]
    macs = product((steps, total(element_count(matrix.shape) for matrix in matrices)))
    outputs = Fact((steps, product((width, len(weights[0])))), x.dtype), *(like(state.fact) for state in states)
    return graph.opaque("it runs on packed sequences", layer.inputs(), *outputs, macs=macs)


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
    x = layer.input()
    graph.explain("the lengths of its sequences depend on the data")
    facts = Fact((None, *x.known_shape[2:]), x.dtype), Fact((None,), "int64")
    return graph.opaque("it packs sequences", layer.inputs(), *facts)


@lowers("pad_sequences")
def pad_sequences(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, length = layer.input(), size(layer, graph, "total_length")
    graph.explain("the number of its sequences depends on the data")
    steps = with_rank(layer.input(1).shape, 1)[0] if isinstance(length, int) and length <= 0 else length
    leading = (None, steps) if layer.flag("batch_first") else (steps, None)
    facts = Fact((*leading, *x.known_shape[1:]), x.dtype), Fact((None,), "int64")
    return graph.opaque("it pads packed sequences", layer.inputs(), *facts)
