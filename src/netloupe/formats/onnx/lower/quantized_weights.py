"""ONNX Runtime's layers on real numbers whose weights alone are stored as codes.

A runtime may round their inputs to 8 bits as it goes. The lowerings leave that rounding out.
"""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.quantized import dequantized
from netloupe.formats.onnx.lower.recurrent import run_cell
from netloupe.model import Fact, Shape
from netloupe.ops import Builder, Dense, Flatten, Gather, Layer, Reshape, Slot, Transpose
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _block_weight(layer: Layer, graph: Builder, index: int, shape: Shape | None, dtype: str | None) -> Slot:
    """The real numbers for the codes at an input. Where it can, the reader has given them their scales."""
    codes, scale, zero = layer.input(index), layer.input(2), layer.optional_input(3)
    layer.ignore("bits", "block_size", "quantize_axis")
    tensor, weights = layer.node.inputs[index].constant, list(layer.node.stored_weights or ())
    if tensor in weights and tensor.quantization and tensor.quantization.block_size:
        return layer.weight(weights.index(tensor), shape, dtype or "float32")
    return graph.opaque("its packed weight can't be read", [codes, scale, zero], Fact(shape, dtype))[0]


@lowers("matmul_n_bits")
def matmul_n_bits(layer: Layer, graph: Builder) -> Slot:
    x, shape = layer.input(0), (layer.integer("N"), layer.integer("K"))
    layer.ignore("accuracy_level")
    if layer.flag("weight_prepacked"):
        graph.inexact("its weight is packed for one kind of processor")
    return graph.add(Dense(), x, _block_weight(layer, graph, 1, shape, x.dtype), layer.optional_input(5))


@lowers("gather_blocks")
def gather_blocks(layer: Layer, graph: Builder) -> Slot:
    codes, indices, scale = (layer.input(index) for index in range(3))
    shape, bits = codes.shape, layer.integer("bits", 4)
    if shape and codes.dtype == "uint8":
        shape = (*shape[:-1], shape[-1] * 8 // bits if isinstance(shape[-1], int) and bits > 0 else None)
    table = _block_weight(layer, graph, 0, shape, scale.dtype)
    return graph.add(Gather(layer.integer("gather_axis", 0)), table, indices)


@lowers("dynamic_lstm")
def dynamic_lstm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return run_cell(layer, graph, layer.input(0), _lstm_weight(layer, graph, 1, 8), _lstm_weight(layer, graph, 2, 10))


def _lstm_weight(layer: Layer, graph: Builder, index: int, scale_index: int) -> Slot:
    """It is stored transposed, with a scale for each direction, or for each direction and row."""
    codes, scale, zero = layer.input(index), layer.input(scale_index), layer.optional_input(scale_index + 1)
    directions, inputs, rows = with_rank(codes.shape, 3)
    codes = graph.add(Transpose((0, 2, 1)), codes)
    if len(scale.shape or ()) < 2:
        return dequantized(graph, codes, scale, zero, axis=0)
    codes, scale, zero = (
        graph.add(Flatten(0, 1), codes),
        graph.add(Flatten(), scale),
        zero and graph.add(Flatten(), zero),
    )
    return graph.add(Reshape((directions, rows, inputs)), dequantized(graph, codes, scale, zero, axis=0))
