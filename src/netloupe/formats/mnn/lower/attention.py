"""The fused operators of transformers."""

from __future__ import annotations

import math

from netloupe.formats.mnn.lower.norms import last_axes_norm
from netloupe.formats.mnn.lower.operands import format_of
from netloupe.formats.mnn.schema import NC4HW4
from netloupe.model import Fact
from netloupe.model.dtypes import is_float
from netloupe.ops import Activation, Attention, Builder, Concat, Layer, Reshape, Slot
from netloupe.ops.compose import join_heads, reshape, split_at, split_evenly, split_heads, swap_axes, turn_pairs
from netloupe.ops.dims import product
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Slot:
    """Attention on batch × steps × heads × width. Without a mask, or with a scalar 0 as the mask, it is causal."""
    query, key, value = map(layer.input, range(3))
    batch, steps, heads, width = with_rank(query.shape, 4)
    if value.shape and value.shape[2:] == (1, 1) and size_along(key.shape, 3) != 1:  # packed, a row for each token
        value = reshape(graph, value, (batch, -1, *with_rank(key.shape, 4)[2:]))
    mask, sinks = layer.optional_input(3), layer.optional_input(4)
    is_causal = mask is None or mask.shape == ()
    if mask and is_causal and mask.fact.contents != (0,):
        graph.inexact("a scalar in place of its mask decides whether it is causal")
    if mask and not is_causal and not is_float(mask.dtype):
        graph.inexact("how MNN reads a mask of integers is not known")
    if layer.flag("kv_cache"):
        graph.inexact("it keeps the keys and values of earlier runs")
    if is_causal and size_along(key.shape, 1) != steps:
        graph.inexact("it has different numbers of keys and queries, and no mask")
    scale = layer.real("attnScale")
    if scale and not (isinstance(width, int) and math.isclose(scale * scale * width, 1, rel_tol=1e-5)):
        graph.inexact("MNN's CPU code takes its scale from the application, not from the file")
    op = Attention(None, is_causal)
    operands = [swap_axes(graph, x, 1, 2) for x in (query, key, value)]
    sinks = sinks and reshape(graph, sinks, (-1, 1, 1))
    y = join_heads(graph, graph.add(op, *operands, None if is_causal else mask, None, sinks))
    return graph.add(Reshape((-1, product((heads, width)), 1, 1)), y) if layer.flag("output_c4") else y


@lowers("packed_attention")
def packed_attention(layer: Layer, graph: Builder) -> Slot:
    """Attention on packed inputs, whose last axis has each head's queries, keys and values in turn."""
    heads = layer.count("heads")
    parts = [split_heads(graph, x, heads) for x in layer.inputs()[:2]]
    operands = [*parts[:-1], *split_evenly(graph, parts[-1], -1, 4 - len(parts))]
    graph.inexact("only MNN's code for GPUs says what it computes")
    return join_heads(graph, graph.add(Attention(), *operands))


@lowers("split_gelu")
def split_gelu(layer: Layer, graph: Builder) -> Slot:
    x, bias = layer.input(), layer.optional_input(1)
    values, gates = split_evenly(graph, graph.binary("add", x, bias) if bias else x, -1, 2)
    return graph.binary("mul", values, graph.add(Activation("gelu"), gates))


@lowers("rotary")
def rotary(layer: Layer, graph: Builder) -> list[Slot]:
    """Rotary embedding. The inputs and the angles have a row for each token, with an angle for each rotated feature."""
    width, cut = layer.count("head_dim"), layer.integer("rope_cut_head_dim")
    turned = (cut if 0 < cut <= width else width) // 2 * 2
    cosine, sine = (reshape(graph, layer.input(index), (-1, 1, turned)) for index in (2, 3))
    results = []
    for index, (heads, norm) in enumerate((("num_head", "q_norm."), ("kv_num_head", "k_norm."))):
        x = reshape(graph, layer.input(index), (1, -1, layer.count(heads), width))
        if any(name.startswith(norm) for name in (*layer.stated_names, *(layer.weight_labels or ()))):
            layer.ignore(f"{norm}axis")
            x = last_axes_norm(layer, graph, x, (3,), norm)
        first, *rest = split_at(graph, x, -1, [turned]) if turned < width else [x]
        y = turn_pairs(graph, first, split_evenly(graph, cosine, -1, 2), split_evenly(graph, sine, -1, 2), False)
        results.append(graph.add(Concat(-1), y, *rest) if rest else y)
    return results


@lowers("linear_attention")
def linear_attention(layer: Layer, graph: Builder) -> Slot:
    x, heads, width = layer.input(), layer.count("num_v_heads"), layer.count("head_v_dim")
    first = size_along(x.shape, 0)
    is_packed = format_of(layer) == NC4HW4
    shape = (product((first, heads)), width, 1, 1) if is_packed else (first, size_along(x.shape, 2), heads, width)
    return graph.opaque("it keeps a state between runs", layer.optional_inputs(), Fact(shape, x.dtype), macs=None)[0]
