"""PyTorch's attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from netloupe.dialects.aten.products import linear
from netloupe.model import Dim
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Attention,
    Builder,
    Concat,
    Expand,
    Flatten,
    MatMul,
    Pad,
    Reduce,
    Slot,
    Softmax,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import attend, cast, reshape, split_heads, swap_axes
from netloupe.ops.dims import per_group


class Linear(NamedTuple):
    weight: Slot
    bias: Slot | None


class AttentionWeights(NamedTuple):
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    bias_k: Slot | None = None
    """A learned key that is appended to the given ones. `bias_v` is its value."""
    bias_v: Slot | None = None


def scaled_dot_product(graph: Builder, op: Attention, query: Slot, key: Slot, value: Slot, mask: Slot | None) -> Slot:
    """Attention whose leading axes are broadcast, except that several query heads may share one key head."""
    if query.shape and key.shape and value.shape:
        rank = max(query.rank, key.rank, value.rank)
        query, key, value = (_with_leading_axes(graph, x, rank) for x in (query, key, value))
        pairs = zip(query.known_shape[:-2], key.known_shape[:-2], strict=True)
        if any(own == 1 and other != 1 for own, other in pairs):
            query = graph.add(Expand((*key.known_shape[:-2], 1, 1)), query)
    mask = cast(graph, mask, query.dtype) if mask and is_float(mask.dtype) else mask
    return graph.add(op, query, key, value, mask)


def _with_leading_axes(graph: Builder, x: Slot, rank: int) -> Slot:
    return graph.add(Unsqueeze(tuple(range(rank - x.rank))), x) if x.rank < rank else x


def multi_head_attention(
    graph: Builder,
    inputs: Sequence[Slot],
    weights: AttentionWeights,
    heads: int,
    *,
    batch_first: bool,
    add_zero_attn: bool = False,
    attn_mask: Slot | None = None,
    key_padding_mask: Slot | None = None,
    need_weights: bool = False,
    average_weights: bool = True,
) -> list[Slot]:
    """`nn.MultiheadAttention` on a query, a key and a value. The attention weights may be a second result."""
    swaps = not batch_first and inputs[0].rank == 3
    turned = {x: swap_axes(graph, x, 0, 1) if swaps else x for x in dict.fromkeys(inputs)}
    query, key, value = (linear(graph, turned[x], *each) for x, each in zip(inputs, weights[:3], strict=True))
    mask, added = _joint_mask(graph, query, heads, attn_mask, key_padding_mask), 0
    if weights.bias_k and weights.bias_v:
        key, value, added = _with_step(graph, key, weights.bias_k), _with_step(graph, value, weights.bias_v), 1
    if add_zero_attn:
        key, value, added = _padded(graph, key, -2, 1), _padded(graph, value, -2, 1), added + 1
    mask = _padded(graph, mask, -1, added) if mask and added else mask
    result = linear(graph, attend(graph, Attention(), heads, query, key, value, mask), *weights.output)
    results = [swap_axes(graph, result, 0, 1) if swaps else result]
    if not need_weights:
        return results
    shares = _key_weights(graph, query, key, mask, heads)
    return [*results, graph.add(Reduce("mean", (-3,)), shares) if average_weights else shares]


def _padded(graph: Builder, x: Slot, axis: int, count: int) -> Slot:
    return graph.add(Pad(tuple((0, count if each == axis else 0) for each in range(-x.rank, 0))), x)


def _with_step(graph: Builder, x: Slot, step: Slot) -> Slot:
    for_each_sample = graph.add(Expand((*x.known_shape[:-2], 1, 1)), graph.add(Flatten(), step))
    return graph.add(Concat(-2), x, for_each_sample)


def _joint_mask(graph: Builder, query: Slot, heads: int, by_pair: Slot | None, by_key: Slot | None) -> Slot | None:
    """Both masks as one addend for the scores. Unlike in `Attention`, a boolean mask is true for a hidden key."""

    def addend(mask: Slot, shape: Sequence[Dim] | None) -> Slot:
        mask = reshape(graph, mask, shape) if shape else mask
        if mask.dtype != "bool":
            return mask
        return graph.add(Where(), mask, graph.scalar(-math.inf, query.dtype), graph.scalar(0, query.dtype))

    if by_pair:
        has_samples = len(by_pair.shape or ()) == 3 and query.rank == 3
        by_pair = addend(by_pair, (-1, heads, *by_pair.known_shape[1:]) if has_samples else None)
    if by_key:
        by_key = addend(by_key, (*by_key.known_shape[:-1], 1, 1, *by_key.known_shape[-1:]))
    return graph.binary("add", by_pair, by_key) if by_pair and by_key else by_pair or by_key


def _key_weights(graph: Builder, query: Slot, key: Slot, mask: Slot | None, heads: int) -> Slot:
    """The attention weights. `Attention` does not return them, so they are recomputed, without adding MACs."""
    macs, width = graph.macs, per_group(query.known_shape[-1], heads, "features")
    query, key = split_heads(graph, query, heads), split_heads(graph, key, heads)
    scores = graph.add(MatMul(transposes_right=True), query, key)
    scores = graph.binary("div", scores, graph.binary("pow", graph.scalar(width, query.dtype), 0.5))
    shares = graph.add(Softmax(-1), graph.binary("add", scores, mask) if mask else scores)
    graph.macs = macs
    return shares
