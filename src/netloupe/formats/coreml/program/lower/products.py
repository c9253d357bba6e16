"""Matrix products and attention."""

from __future__ import annotations

from netloupe.formats.coreml.program.lower.operands import alike, optional, optional_weight, weight
from netloupe.ops import Attention, Builder, Dense, Einsum, Layer, MatMul, Slot
from netloupe.ops.compose import cast
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(Dense("oi"), x, weight(layer, graph, "weight", x), optional_weight(layer, graph, "bias", x))


@lowers("matmul")
def matmul(layer: Layer, graph: Builder) -> Slot:
    """A matrix product. Since iOS 17 a constant factor may have another type; the result has the computed one's."""
    left, right = layer.input(0), layer.input(1)
    if left.dtype != right.dtype:
        left, right = (cast(graph, each, layer.stored_output().dtype or left.dtype) for each in (left, right))
    return graph.add(MatMul(layer.flag("transpose_x"), layer.flag("transpose_y")), left, right)


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *alike(graph, *layer.inputs()))


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Slot:
    query, key, value = alike(graph, layer.input(0), layer.input(1), layer.input(2))
    mask = optional(layer, "attn_mask")
    mask = mask if mask is None or mask.dtype == "bool" else cast(graph, mask, query.dtype)
    return graph.add(Attention(), query, key, value, mask)
