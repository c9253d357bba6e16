"""Matrix products and embeddings."""

from __future__ import annotations

from netloupe.formats.coreml.network.lower.operands import (
    CHANNELS,
    data,
    indices,
    optional_weight,
    require_rank,
    weight,
)
from netloupe.ops import (
    Builder,
    Dense,
    Flatten,
    Gather,
    Layer,
    LpNorm,
    MatMul,
    Reduce,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
)
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()


def _dense(layer: Layer, graph: Builder, x: Slot) -> Slot:
    # Core ML then rounds the input to 8 bits at run time. We keep it float, as for TFLite's dynamic range.
    layer.ignore("int8DynamicQuantize")
    return graph.add(Dense(), x, weight(layer, "weight"), optional_weight(layer, "bias"))


@lowers("InnerProduct")
def inner_product(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    if x.rank < 4:
        return _dense(layer, graph, x)
    return graph.add(Unsqueeze((-2, -1)), _dense(layer, graph, graph.add(Flatten(CHANNELS, -1), x)))


@lowers("BatchedMatMul")
def batched_matmul(layer: Layer, graph: Builder) -> Slot:
    left, op = data(layer, graph), MatMul(layer.flag("transposeA"), layer.flag("transposeB"))
    if layer.input_count == 1:
        return _dense(layer, graph, left)
    right = data(layer, graph, 1)
    layer.ignore_weights("weight", "bias")
    left = graph.add(Unsqueeze((0,)), left) if left.rank == 1 else left
    return graph.add(op, left, graph.add(Unsqueeze((1,)), right) if right.rank == 1 else right)


@lowers("Embedding", "EmbeddingND")
def embedding(layer: Layer, graph: Builder) -> Slot:
    """An embedding, in which each word is a column of the table."""
    is_old = layer.operator.rule == "Embedding"
    words = graph.add(Squeeze((-3, -2, -1) if is_old else (-1,)), indices(layer, graph, 0))
    vectors = graph.add(Gather(), graph.add(Transpose((1, 0)), weight(layer, "weight")), words)
    if bias := optional_weight(layer, "bias"):
        vectors = graph.binary("add", vectors, bias)
    return graph.add(Unsqueeze((-2, -1)), vectors) if is_old else vectors


@lowers("DotProduct")
def dot_product(layer: Layer, graph: Builder) -> Slot:
    pair = [data(layer, graph, 0), data(layer, graph, 1)]
    require_rank(pair[0], 3)
    if layer.flag("cosineSimilarity"):
        pair = [graph.add(LpNorm((CHANNELS,)), x) for x in pair]
    products = graph.binary("mul", *pair)
    result = graph.add(Reduce("sum", (CHANNELS,), keeps_axes=True), products)
    graph.macs = product(products.known_shape)
    return result
