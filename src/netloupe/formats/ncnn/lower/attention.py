"""Attention and rotary position embedding."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.formats.ncnn.lower.int8 import quantizes_inputs
from netloupe.formats.ncnn.lower.operands import float_input, keeps_shape, product_input, require_sized_weights, seen_as
from netloupe.model import Fact
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, Slot, Span, UnknownShapeError
from netloupe.ops.compose import attend, split_evenly, turn_pairs
from netloupe.ops.dims import differs, is_at_most, per_group, quotient
from netloupe.rules import Lowerings

lowers = Lowerings()

_QUANTIZES_AS_IT_RUNS = "it quantises its inner values by their ranges while it runs"
_PRIVATE_CACHE = "the layout of its cache differs between runtimes"


def _mask(layer: Layer, graph: Builder, index: int, queries: Slot, keys: Slot) -> Slot | None:
    """The layer's mask, which is added to the scores, and has a matrix for each head or one for all."""
    if not layer.flag("attn_mask"):
        return None
    mask = layer.optional_input(index)
    needed = queries.known_shape[-2], keys.known_shape[-2]
    if (
        mask is None
        or mask.dtype != "float32"
        or len(mask.shape or ()) > 3
        or conflicts(mask.shape and ((1, *mask.shape)[-2:]), needed)
    ):
        graph.inexact("its mask does not fit its queries and keys")
        return None
    return mask


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Slot:
    require_sized_weights(layer)
    width, heads, has_cache = layer.count("embed_dim"), layer.integer("num_heads"), layer.flag("kv_cache")
    per_group(width, heads, "features")
    features = layer.integer("weight_data_size") // width, layer.integer("kdim"), layer.integer("vdim")
    if quantizes_inputs(layer, graph):
        graph.inexact(_QUANTIZES_AS_IT_RUNS)

    def project(x: Slot, name: str, outputs: int, inputs: int) -> Slot:
        kernel, bias = layer.weight(f"{name}_weight", (outputs, inputs)), layer.weight(f"{name}_bias", (outputs,))
        return graph.add(ops.Dense(), x, kernel, bias)

    # If the key or the value is left out, the last of query, key and value that is given stands in for it.
    last = max(layer.input_count - layer.flag("attn_mask") - 2 * has_cache - 1, 0)
    query, key, value = (
        project(seen_as(graph, product_input(layer, graph, min(index, last)), 2), name, width, features[index])
        for index, name in enumerate("qkv")
    )
    if has_cache or differs(key.known_shape[0], value.known_shape[0]):
        why = _PRIVATE_CACHE if has_cache else "it has more keys than values, or fewer"
        graph.explain(why if query.known_shape[0] is not None else "")
        return graph.opaque(why, [query], Fact((query.known_shape[0], features[0]), "float32"), macs=None)[0]
    mask = _mask(layer, graph, last + 1, query, key)
    attended = attend(graph, ops.Attention(layer.optional_real("scale")), heads, query, key, value, mask)
    return project(attended, "out", features[0], width)


@lowers("scaled_dot_product")
def scaled_dot_product(layer: Layer, graph: Builder) -> Sequence[Slot]:
    query, key, value = (seen_as(graph, float_input(layer, graph, index), 3) for index in range(3))
    if layer.flag("int8_scale_term"):
        graph.inexact(_QUANTIZES_AS_IT_RUNS)
    if layer.flag("kv_cache"):
        graph.inexact(_PRIVATE_CACHE)
        first = 3 + layer.flag("attn_mask")
        key, value = (
            graph.add(ops.Concat(1), seen_as(graph, float_input(layer, graph, first + index), 3), new)
            for index, new in enumerate((key, value))
        )
    elif layer.output_count > 1:
        graph.inexact("it has outputs for a cache, but keeps none")
    mask = _mask(layer, graph, 3, query, key)
    return graph.add(ops.Attention(layer.real("scale", 0) or None), query, key, value, mask), key, value


@lowers("rotary_embedding")
@keeps_shape
def rotary_embedding(layer: Layer, graph: Builder) -> Slot:
    """Rotate pairs of features: adjacent ones if interleaved, else one from each half."""
    x, is_interleaved = float_input(layer, graph), layer.flag("interleaved")
    if x.rank not in (2, 3) or not isinstance(width := x.known_shape[-1], int) or width % 2:
        raise UnknownShapeError("its input is not known to have an even number of features")
    cosines, sines = (_angles(graph, float_input(layer, graph, index), x, is_interleaved) for index in (1, 2))
    return turn_pairs(graph, x, cosines, sines, is_interleaved)


def _angles(graph: Builder, table: Slot, x: Slot, is_interleaved: bool) -> Sequence[Slot]:
    """The part of a table of sines or cosines that is used. A table as wide as the input has a part for each half."""
    table, (steps, width) = seen_as(graph, table, 2), x.known_shape[-2:]
    rows, columns = table.known_shape
    if not isinstance(columns, int):
        raise UnknownShapeError("a size that is free decides which of its angles it uses")
    parts = 2 if columns == width and not is_interleaved else 1
    spans = []
    for axis, (size, used) in enumerate(((rows, steps), (columns, quotient(width, 2 // parts)))):
        if differs(size, used) and is_at_most(size, used):
            raise UnknownShapeError("its table of angles is too small")
        if size != used:
            spans.append(Span(axis, 0, used, is_inside=True))
    table = graph.add(ops.Slice(tuple(spans)), table) if spans else table
    return split_evenly(graph, table, 1, parts) if parts > 1 else [table]
