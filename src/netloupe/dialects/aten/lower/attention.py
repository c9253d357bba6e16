"""Attention: on its own, with its projections, and as a whole layer of an encoder."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import attention, norms, products
from netloupe.dialects.aten.attention import AttentionWeights, Linear
from netloupe.dialects.aten.lower.arguments import named_input, required_parameter
from netloupe.dialects.aten.lower.results import with_training_results
from netloupe.dialects.aten.lower.settings import count
from netloupe.ops import Activation, Attention, Builder, Layer, Slot
from netloupe.ops.compose import cast, split_evenly
from netloupe.ops.dims import equals
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_MASK_BY_KEY = 1
"""The `mask_type` of a mask of batch × keys. The others have an element for each pair of a query and a key."""


@lowers("scaled_dot_product")
def scaled_dot_product(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("enable_gqa")  # it follows from the numbers of heads
    if layer.real("dropout_p", 0):
        graph.inexact("it draws random numbers")
    query, scale = layer.input(), layer.optional_real("scale")
    if computed := named_input(layer, "scale"):
        query, scale = graph.binary("mul", query, cast(graph, computed, query.dtype)), 1.0
    mask = named_input(layer, "attn_mask", 3) or named_input(layer, "attn_bias")
    op, key = Attention(scale, layer.flag("is_causal")), layer.input(1)
    if mask and mask.dtype == "bool" and layer.op.startswith("_"):
        graph.inexact("its kernel adds its mask, which is boolean")
    if op.is_causal and layer.op.endswith("_flash_attention") and not _have_equal_steps(query, key):
        graph.inexact("its kernel lines up the last query with the last key, and their numbers may differ")
    result = attention.scaled_dot_product(graph, op, query, key, layer.input(2), mask)
    return with_training_results(layer, graph, [result])


def _have_equal_steps(query: Slot, key: Slot) -> bool:
    return equals(size_along(query.shape, -2), size_along(key.shape, -2))


def _linear(layer: Layer, name: str) -> Linear:
    """A projection's weight and bias. `name` is a template with `{}` in place of "weight" or "bias"."""
    return Linear(*(required_parameter(layer, name.format(part)) for part in ("weight", "bias")))


def _attend(layer: Layer, graph: Builder, inputs: Sequence[Slot], heads: int) -> list[Slot]:
    layer.ignore("embed_dim", "need_weights")
    named_input(layer, "embed_dim")
    packed = _linear(layer, "qkv_{}")
    kernels, biases = (split_evenly(graph, each, 0, 3) for each in filter(None, packed))
    query, key, value = map(Linear, kernels, biases)
    mask, is_by_key = named_input(layer, "mask"), layer.optional_integer("mask_type") == _MASK_BY_KEY
    mask = mask and cast(graph, mask, "bool")  # these kernels hide a key wherever the mask is not 0
    if mask and mask.rank == 2 and not layer.states("mask_type"):
        graph.inexact("it does not say what its mask applies to")
    return attention.multi_head_attention(
        graph,
        inputs,
        AttentionWeights(query, key, value, _linear(layer, "proj_{}")),
        heads,
        batch_first=True,
        attn_mask=None if is_by_key else mask,
        key_padding_mask=mask if is_by_key else None,
        need_weights=layer.output_count > 1,
        average_weights=layer.flag("average_attn_weights"),
    )


@lowers("packed_attention")
def packed_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _attend(layer, graph, [layer.input(index) for index in range(3)], count(layer, graph, "num_head"))


@lowers("encoder_layer")
def encoder_layer(layer: Layer, graph: Builder) -> Slot:
    def attend(x: Slot) -> Slot:
        return _attend(layer, graph, [x] * 3, count(layer, graph, "num_heads"))[0]

    def feed_forward(x: Slot) -> Slot:
        wide = products.linear(graph, x, *_linear(layer, "ffn_{}_1"))
        wide = graph.add(Activation("gelu" if layer.flag("use_gelu") else "relu"), wide)
        return products.linear(graph, wide, *_linear(layer, "ffn_{}_2"))

    def normalize(x: Slot, name: str) -> Slot:
        return norms.layer_norm(graph, x, 1, *_linear(layer, name), layer.real("eps"))

    x = layer.input()
    for block, norm in ((attend, "norm_{}_1"), (feed_forward, "norm_{}_2")):
        if layer.flag("norm_first"):
            x = graph.binary("add", x, block(normalize(x, norm)))
        else:
            x = normalize(graph.binary("add", x, block(x)), norm)
    return x
