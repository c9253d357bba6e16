"""ONNX Runtime's layers on real numbers whose weights alone are stored as codes.

A runtime may round their inputs to 8 bits as it goes. The lowerings leave that rounding out.
"""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.operands import named_input
from netloupe.formats.onnx.lower.quantized import dequantized
from netloupe.formats.onnx.lower.recurrent import run_cell
from netloupe.model import Fact, Shape
from netloupe.ops import Activation, Builder, Dense, Flatten, Gather, Layer, LayerNorm, Reshape, Slot, Transpose
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def block_weight(
    layer: Layer, graph: Builder, index: int, shape: Shape | None, dtype: str | None, *scales: Slot | None
) -> Slot:
    """Dequantise the codes at an input. Where it could, the reader has already attached their scales."""
    codes = layer.input(index)
    layer.ignore("bits", "block_size", "quantize_axis")
    tensor, weights = layer.node.inputs[index].constant, list(layer.node.stored_weights or ())
    if tensor in weights and tensor.quantization and tensor.quantization.block_size:
        return layer.weight(weights.index(tensor), shape, dtype or "float32")
    return graph.opaque("its packed weight can't be read", [codes, *scales], Fact(shape, dtype))[0]


@lowers("matmul_n_bits")
def matmul_n_bits(layer: Layer, graph: Builder) -> Slot:
    x, shape = layer.input(0), (layer.integer("N"), layer.integer("K"))
    layer.ignore("accuracy_level")
    if layer.flag("weight_prepacked"):
        graph.inexact("its weight is packed for one kind of processor")
    kernel = block_weight(layer, graph, 1, shape, x.dtype, layer.input(2), layer.optional_input(3))
    return graph.add(Dense(), x, kernel, layer.optional_input(5))


@lowers("matmul_bnb")
def matmul_bnb(layer: Layer, graph: Builder) -> Slot:
    x, shape = layer.input(0), (layer.integer("N"), layer.integer("K"))
    why = "its weight's codes are entries of a table that the file does not hold"
    kernel = graph.opaque(why, [layer.input(1), layer.input(2)], Fact(shape, x.dtype))[0]
    return graph.add(Dense("oi" if layer.flag("transB") else "io"), x, kernel)


@lowers("matmul_float_blocks")
def matmul_float_blocks(layer: Layer, graph: Builder) -> Slot:
    x, codes = layer.input(0), layer.input(1)
    rows, length = with_rank(codes.shape, 2)
    shape = rows, product((length, 2 if codes.dtype == "uint8" else 1))
    return graph.add(
        Dense(), x, block_weight(layer, graph, 1, shape, x.dtype, layer.input(2)), named_input(layer, "bias")
    )


def _projected(layer: Layer, graph: Builder, *widths: str) -> tuple[list[Slot], Slot]:
    """Normalise input plus residual, and project it to the widths in these attributes. Also returns that sum."""
    total, skip, scale = layer.input(0), layer.optional_input(1), layer.optional_input(2)
    total = graph.binary("add", total, skip) if skip else total
    op = LayerNorm((-1,), layer.real("epsilon"), centers=False)
    x, results = graph.add(op, total, scale) if scale else total, []
    layer.ignore("accuracy_level")
    for port, name in zip((3, 6, 9), widths, strict=False):
        kernel = block_weight(
            layer, graph, port, (layer.integer(name), layer.integer("K")), x.dtype, layer.input(port + 1)
        )
        results.append(graph.add(Dense(), x, kernel, layer.optional_input(port + 2)))
    return results, total


@lowers("gated_n_bits")
def gated_n_bits(layer: Layer, graph: Builder) -> Sequence[Slot]:
    (gate, up), total = _projected(layer, graph, "N", "N")
    if layer.text("activation", "") != "silu":
        graph.inexact("its activation is not known")
    return [graph.binary("mul", graph.add(Activation("swish"), gate), up), total]


@lowers("projections_n_bits")
def projections_n_bits(layer: Layer, graph: Builder) -> Sequence[Slot]:
    results, total = _projected(layer, graph, "Nq", "Nkv", "Nkv")
    return [*results, total]


@lowers("gather_blocks")
def gather_blocks(layer: Layer, graph: Builder) -> Slot:
    codes, indices, scale = (layer.input(index) for index in range(3))
    shape, bits = codes.shape, layer.integer("bits", 4)
    if shape and codes.dtype == "uint8":
        shape = (*shape[:-1], shape[-1] * 8 // bits if isinstance(shape[-1], int) and bits > 0 else None)
    table = block_weight(layer, graph, 0, shape, scale.dtype, scale, layer.optional_input(3))
    return graph.add(Gather(layer.integer("gather_axis", 0)), table, indices)


@lowers("dynamic_lstm")
def dynamic_lstm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return run_cell(layer, graph, layer.input(0), _lstm_weight(layer, graph, 1, 8), _lstm_weight(layer, graph, 2, 10))


def _lstm_weight(layer: Layer, graph: Builder, index: int, scale_index: int) -> Slot:
    """Dequantise an LSTM weight.

    It is stored transposed, with a scale for each direction, or each direction and row.
    """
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
