"""ONNX Runtime's attention in which every head has keys of its own, with or without the projection before it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.formats.onnx.lower.attention import length_of
from netloupe.formats.onnx.lower.operands import dim_of, dtype_at, has_output, named_input, ranked
from netloupe.formats.onnx.lower.quantized import dequantized
from netloupe.model import Details, Dim, Fact
from netloupe.ops import (
    Attention,
    Builder,
    Concat,
    Dense,
    Flatten,
    Layer,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Unsqueeze,
    WriteCache,
)
from netloupe.ops.compose import cast, join_heads, positions, split_evenly, split_heads, stack, unstack
from netloupe.ops.dims import equals, per_group, product, total
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


class Attended(NamedTuple):
    output: Slot
    key: Slot
    """The past and new keys, split into heads. `value` has the same form."""
    value: Slot
    scores: Fact


def _hidden_keys(graph: Builder, mask: Slot, batch: Dim, keys: Dim) -> Slot | None:
    """True for the scores that are masked. The mask holds each sample's length, or a 0 for each hidden key."""
    if mask.shape and mask.rank == 1 and equals(mask.shape[0], batch):
        return graph.binary("less_equal", graph.add(Unsqueeze((1, 2, 3)), mask), positions(graph, keys, mask.dtype))
    if mask.shape and mask.rank in (2, 3):
        return graph.binary("less_equal", graph.add(Unsqueeze((1, 2)[: 4 - mask.rank]), mask), 0)
    # For example, a list that is longer than the batch, and also says where each sample's keys begin.
    graph.inexact("its mask has a form whose effect is not known")
    return None


def _attend(layer: Layer, graph: Builder, heads: Sequence[Slot], past: Sequence[Slot]) -> Attended:
    """Attend with `heads` (queries, keys and values) and `past` (the earlier keys and values, if there are any)."""
    query, key, value = heads
    is_causal, is_self = layer.flag("unidirectional"), equals(query.known_shape[2], key.known_shape[2])
    start, filled = None, named_input(layer, "past_sequence_length")
    added, mask = named_input(layer, "attention_bias"), named_input(layer, "mask_index", "key_padding_mask")
    is_buffer = layer.flag("past_present_share_buffer") if layer.defines("past_present_share_buffer") else filled
    if past and is_buffer:
        graph.inexact("its cache is a buffer, whose layout and filled part are decided while it runs")
        end, start = total((dim_of(filled), key.known_shape[2])), filled or graph.scalar(0, "int64")
        present = [
            graph.add(WriteCache(size_along(old.shape, 2)), old, new, start)
            for old, new in zip(past, (key, value), strict=True)
        ]
        key, value = (x if end is None else graph.add(Slice((Span(2, 0, end, is_inside=True),)), x) for x in present)
        added = mask = None  # they cover only the filled part of the cache
    else:
        if past:
            key, value = (graph.add(Concat(2), old, new) for old, new in zip(past, (key, value), strict=True))
            start = length_of(graph, past[0]) if is_causal else None
        present = [key, value]
    if is_causal and not is_self:
        graph.inexact("runtimes differ in which keys it hides where there are more of them than queries")
    batch, keys = query.known_shape[0], key.known_shape[2]
    filter_value = layer.real("mask_filter_value", -10_000)
    if hidden := mask and _hidden_keys(graph, mask, batch, keys):
        penalty = graph.binary("mul", cast(graph, hidden, query.dtype), filter_value)
        added = graph.binary("add", added, penalty) if added else penalty
    op = Attention(layer.real("scale", 0) or None, is_causal)
    y = graph.add(op, query, key, value, added, *([start] if start else []))
    return Attended(join_heads(graph, y), present[0], present[1], Fact((*query.known_shape[:3], keys), query.dtype))


def projected(layer: Layer, graph: Builder, x: Slot, kernel: Slot) -> Sequence[Slot]:
    """Project the input to queries, keys and values with one matrix."""
    widths = layer.integers("qkv_hidden_sizes") or (per_group(with_rank(kernel.shape, 2)[1], 3, "features"),) * 3
    if len(widths) != 3:
        details: Details = {"attribute": "qkv_hidden_sizes", "value": len(widths), "expected": 3, "unit": "values"}
        message = f"qkv_hidden_sizes has {len(widths)} values where 3 are needed"
        raise ShapeError(message, "invalid-attribute", details=details)
    return graph.add_all(Split(x.rank - 1, widths), graph.add(Dense("io"), x, kernel, named_input(layer, "bias")))


@lowers("projected_attention")
def projected_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Attention that includes its input projection. Its cache stacks the keys and the values in one tensor."""
    x, kernel, past = ranked(layer.input(0), 3), layer.input(1), named_input(layer, "past")
    if layer.op.endswith("QAttention"):
        x, kernel = (
            cast(graph, dequantized(graph, codes, layer.input(3 + i), layer.optional_input(6 + i)), dtype_at(layer, 2))
            for i, codes in enumerate((x, kernel))
        )
    if layer.flag("do_rotary"):
        graph.inexact("it rotates by angles that the file does not hold")
    layer.ignore("rotary_embedding_dim")
    heads = [split_heads(graph, each, layer.count("num_heads")) for each in projected(layer, graph, x, kernel)]
    result = _attend(layer, graph, heads, unstack(graph, ranked(past, 5), 0, 2) if past else ())
    return [result.output, stack(graph, result[1:3], 0)] if has_output(layer, 1) else [result.output]


def unpacked(graph: Builder, x: Slot, count: int) -> list[Slot]:
    """Split … × heads × `count` × width into `count` values of … × features."""
    return [graph.add(Flatten(-2), part) for part in unstack(graph, x, -2, count)]


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """MultiHeadAttention. Keys and values with 4 axes are already split into heads, and get no bias."""
    query, key, value = layer.input(0), layer.optional_input(1), layer.optional_input(2)
    count = layer.count("num_heads")
    if key is None:
        query, key, value = (
            split_evenly(graph, query, 2, 3) if query.rank == 3 else unpacked(graph, ranked(query, 5), 3)
        )
    elif value is None:
        key, value = unpacked(graph, ranked(key, 5), 2)
    operands = [ranked(query, 3), *(ranked(x, 4 if x.rank == 4 else 3) for x in (key, value))]
    if bias := named_input(layer, "bias"):
        widths = tuple(x.known_shape[2] if x.rank == 3 else product(x.known_shape[1::2]) for x in operands)
        parts = zip(operands, graph.add_all(Split(0, widths), bias), strict=True)
        operands = [graph.binary("add", x, part) if x.rank == 3 else x for x, part in parts]
    heads = [split_heads(graph, x, count) if x.rank == 3 else x for x in operands]
    past = [ranked(x, 4) for name in ("past_key", "past_value") if (x := named_input(layer, name))]
    if len(past) == 1:
        raise ShapeError("needs past keys and past values together", "port-count")
    result = _attend(layer, graph, heads, past)
    layer.ignore("output_qk")
    if has_output(layer, 3):
        return [*result[:3], *graph.opaque("it also gives its scores", layer.optional_inputs(), result.scores)]
    return result[:3]
