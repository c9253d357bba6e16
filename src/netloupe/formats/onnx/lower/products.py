"""Matrix products."""

from __future__ import annotations

from netloupe.formats.onnx.lower.activations import fused_activation
from netloupe.formats.onnx.lower.operands import opset, ranked
from netloupe.model.dtypes import is_integer
from netloupe.ops import Builder, Dense, Einsum, Flatten, Layer, MatMul, Slot, Transpose, Unsqueeze
from netloupe.ops.compose import swap_axes
from netloupe.ops.dims import differs
from netloupe.rules import Lowerings

lowers = Lowerings()

_FIRST_GEMM_OF_ANY_RANK = 29


def _scaled(graph: Builder, x: Slot, factor: float) -> Slot:
    if is_integer(x.dtype) and not factor.is_integer():
        graph.inexact("it scales integers by a fraction")
    return x if factor == 1 else graph.binary("mul", x, factor)


def general_product(layer: Layer, graph: Builder, left: Slot, right: Slot, bias: Slot | None) -> Slot:
    """Gemm's alpha × left × right + beta × bias."""
    right, alpha, beta = ranked(right, 2), layer.real("alpha", 1), layer.real("beta", 1)
    if opset(layer) < _FIRST_GEMM_OF_ANY_RANK:
        # Runtimes take a vector as one row, and the earliest files leave the flattening to this layer.
        if left.shape and left.rank == 1:
            left = graph.add(Unsqueeze((0,)), left)
        elif left.shape and left.rank > 2 and opset(layer) < 7:
            left = graph.add(Flatten(1), left)
        left = ranked(left, 2)
    if layer.flag("transA") and left.rank > 1:
        left = swap_axes(graph, left, -1, -2)
    is_transposed = layer.flag("transB")
    outputs, features = right.known_shape[:: 1 if is_transposed else -1]
    if left.shape and differs(left.shape[-1], features):
        return graph.add(MatMul(transposes_right=is_transposed), left, right)  # raises, since nothing can be known
    dense = Dense("oi" if is_transposed else "io")
    layer.ignore("broadcast")
    if bias and alpha == beta == 1 and bias.shape in ((), (1,), (outputs,), (1, outputs)[-len(left.shape or (1,)) :]):
        return graph.add(dense, left, right, bias)
    y = _scaled(graph, graph.add(dense, left, right), alpha)
    return graph.binary("add", y, _scaled(graph, bias, beta)) if bias and beta else y


@lowers("gemm")
def gemm(layer: Layer, graph: Builder) -> Slot:
    return _activated(
        layer, graph, general_product(layer, graph, layer.input(0), layer.input(1), layer.optional_input(2))
    )


def _activated(layer: Layer, graph: Builder, y: Slot) -> Slot:
    if not layer.defines("activation"):
        return y
    stated = (layer.optional_real(f"activation_{name}") for name in ("alpha", "beta", "gamma"))
    return fused_activation(layer, graph, y, [number for number in stated if number is not None])


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    def operand(index: int, batch_flag: str) -> Slot:
        x = layer.input(index)
        if layer.flag(batch_flag) and x.rank > 2:  # its rows come before its batch axes
            return graph.add(Transpose((*range(1, x.rank - 1), 0, x.rank - 1)), x)
        return x

    op = MatMul(layer.flag("transA"), layer.flag("transB"))
    y = _scaled(graph, graph.add(op, operand(0, "transBatchA"), operand(1, "transBatchB")), layer.real("alpha", 1))
    return _activated(layer, graph, y)


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())
