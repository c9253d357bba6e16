"""Sequences of simple steps that ONNX Runtime's transformer optimiser fuses into one layer."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.onnx.lower.activations import gated_swish
from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import dim_of, dtype_at, has_output, named_input, ranked
from netloupe.formats.onnx.lower.quantized import dequantized
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Activation, Builder, Flatten, Gather, Layer, LayerNorm, MatMul, Reduce, Reshape, Slot
from netloupe.ops.compose import cast, filled, positions, split_evenly
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("embed_norm")
def embed_norm(layer: Layer, graph: Builder) -> Sequence[Slot | None]:
    """Embeddings plus a norm. The second output counts each sample's tokens; the third is the sum before the norm."""

    def weight(name: str) -> Slot | None:
        stored, scale = named_input(layer, name), named_input(layer, f"{name}_scale")
        zero = named_input(layer, f"{name}_zero_point")
        return dequantized(graph, stored, scale, zero) if stored and scale else stored

    tokens, mask = ranked(layer.input(), 2), layer.optional_input(7)
    batch, steps = tokens.known_shape
    total = graph.add(Gather(), weight("word_embedding") or layer.input(2), tokens)
    places = named_input(layer, "position_ids") or positions(graph, steps)
    shape = total.fact
    # In the order in which BERT adds them, so that a diff finds the same operations.
    for name, indices in (("segment_embedding", layer.optional_input(1)), ("position_embedding", places)):
        if indices and (table := weight(name)):
            total = graph.binary("add", total, graph.add(Gather(), table, indices))
    total = Slot(total.source, total.index, shape)
    y = graph.add(LayerNorm((-1,), layer.real("epsilon")), total, weight("gamma"), weight("beta"))
    layer.ignore("mask_index_type")
    counts = None
    if has_output(layer, 1):
        is_token = mask and cast(graph, graph.binary("equal", ranked(mask, 2), 1), "int32")
        counts = graph.add(Reduce("sum", (1,)), is_token) if is_token else filled(graph, (batch,), 0, "int32")
    return [y, counts, total]


@lowers("bias_add")
def bias_add(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("add", graph.binary("add", layer.input(0), layer.input(1)), layer.input(2))


@lowers("split_gelu")
def split_gelu(layer: Layer, graph: Builder) -> Slot:
    left, right = split_evenly(graph, graph.binary("add", layer.input(0), layer.input(1)), -1, 2)
    return graph.binary("mul", left, graph.add(Activation("gelu"), right))


@lowers("product_gelu")
def product_gelu(layer: Layer, graph: Builder) -> Slot:
    y, bias = graph.add(MatMul(), layer.input(0), layer.input(1)), layer.optional_input(2)
    return graph.add(Activation("gelu_tanh"), graph.binary("add", y, bias) if bias else y)


@lowers("clamped_swiglu")
def clamped_swiglu(layer: Layer, graph: Builder) -> Slot:
    gate, up, limit = layer.input(0), layer.optional_input(1), layer.real("limit", 0)
    if up is None:
        gate, up = split_evenly(graph, gate, -1, 2)
    layer.ignore("round_activation")  # affects only the precision
    alpha, beta = layer.real("activation_alpha", 1), layer.real("activation_beta", 0)
    return gated_swish(graph, gate, up, alpha, beta, limit if limit > 0 else math.inf)


@lowers("gated_add")
def gated_add(layer: Layer, graph: Builder) -> Slot:
    gate, weight = layer.input(2), layer.optional_input(3)
    if weight:
        gate = graph.add(Activation("sigmoid"), graph.add(MatMul(), gate, weight))
    return graph.binary("add", layer.input(0), graph.binary("mul", layer.input(1), gate))


@lowers("gated_norm")
def gated_norm(layer: Layer, graph: Builder) -> Slot:
    """A gated norm, which normalises each group of as many features as its scale has."""
    x, scale, gate = map(layer.input, range(3))
    size = element_count(scale.shape)
    if not (x.shape and size):
        return graph.unknown(x, x.shape)
    runs = graph.add(Reshape((*[0] * (x.rank - 1), per_group(x.shape[-1], size, "features"), size), True), x)
    y = graph.add(Flatten(-2), graph.add(LayerNorm((-1,), layer.real("epsilon"), centers=False), runs, scale))
    is_sigmoid = layer.choice("activation", {None: False, "silu": False, "swish": False, "sigmoid": True}, False)
    return graph.binary("mul", y, graph.add(Activation("sigmoid" if is_sigmoid else "swish"), gate))


@lowers("decay_gate")
def decay_gate(layer: Layer, graph: Builder) -> Sequence[Slot | None]:
    x, rate = layer.input(0), layer.optional_input(3)
    steps = graph.add(Activation("softplus"), graph.binary("add", cast(graph, x, "float32"), layer.input(1)))
    decay = cast(graph, graph.binary("mul", steps, layer.input(2)), x.dtype)
    return [decay, rate and graph.add(Activation("sigmoid"), rate)]


@lowers("position_bias")
def position_bias(layer: Layer, graph: Builder) -> Sequence[Slot]:
    heads = with_rank(layer.input(0).shape, 2)[1]
    return keep(layer, graph, Fact((1, heads, dim_of(layer.input(1)), dim_of(layer.input(2))), dtype_at(layer, 0)))


@lowers("gated_position_bias")
def gated_position_bias(layer: Layer, graph: Builder) -> Sequence[Slot]:
    query, heads, offsets = layer.input(0), layer.count("num_heads"), layer.optional_input(6)
    batch, steps = (ranked(offsets, 2) if offsets else ranked(query, 3)).known_shape[:2]
    macs = product((batch, steps, heads, *with_rank(layer.input(3).shape, 2)))
    return keep(layer, graph, Fact((batch, heads, steps, steps), query.dtype), macs=macs)
