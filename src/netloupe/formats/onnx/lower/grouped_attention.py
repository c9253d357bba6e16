"""ONNX Runtime's attention in which query heads share keys and values, and inputs say how full the cache is."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.attention import for_each_sample
from netloupe.formats.onnx.lower.operands import dim_of, has_output, named_input, ranked
from netloupe.formats.onnx.lower.rotary import counted_from, rotated
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Attention,
    Builder,
    Flatten,
    Layer,
    LayerNorm,
    Reshape,
    ShapeError,
    Slice,
    Slot,
    Span,
    Split,
    Where,
    WriteCache,
)
from netloupe.ops.compose import cast, join_heads, positions, split_heads
from netloupe.ops.dims import ceil_quotient, differs, equals, is_at_most, per_group, product, total
from netloupe.ops.shapes import replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_QUANTIZES_CACHE = "it quantises its cache"


def grouped_parts(layer: Layer, graph: Builder, rank: int) -> Sequence[Slot]:
    """The queries, keys and values, each of … × features. Without keys, the first input holds all three."""
    query, heads, shared = ranked(layer.input(0), rank), layer.count("num_heads"), layer.count("kv_num_heads")
    if layer.optional_input(1):
        return query, ranked(layer.input(1), rank), ranked(layer.input(2), rank)
    size = per_group(query.known_shape[-1], heads + 2 * shared, "features")
    return graph.add_all(Split(rank - 1, tuple(product((count, size)) for count in (heads, shared, shared))), query)


def window_of(layer: Layer) -> int | None:
    window = layer.integer("local_window_size", -1)
    return window if window > 0 else None


def _normalized(layer: Layer, graph: Builder, x: Slot, letter: str) -> Slot:
    epsilon = layer.real(f"{letter}_norm_epsilon", layer.real("qk_norm_epsilon", 1e-6))
    scale = named_input(layer, f"{letter}_norm_weight")
    return graph.add(LayerNorm((-1,), epsilon, centers=False), x, scale) if scale else x


def _places(layer: Layer, graph: Builder, start: Slot, steps: Dim) -> Slot:
    """The position of each new token. For the first prompt, only the first of the given positions is used."""
    given = named_input(layer, "position_ids")
    if given and differs(size_along(given.shape or None, -1), steps):
        graph.inexact("it has more positions than tokens, or fewer")
        given = None
    if given is None:
        return counted_from(graph, start, steps)
    first = graph.add(Slice((Span(0, 0, 1),)), graph.add(Flatten(), given))
    length = cast(graph, graph.add(Reshape(()), layer.input(6)), "int64")
    is_first_prompt = graph.binary("equal", length, graph.scalar(steps, "int64"))
    return graph.add(Where(), is_first_prompt, counted_from(graph, first, steps), given)


def _lengths(layer: Layer, past: Slot | None, steps: Dim) -> tuple[Dim, Dim]:
    """The number of keys attended to, and the length of the output cache.

    A past cache that is longer than the total length is a preallocated buffer, and keeps its length. The same applies
    if the file declares equal lengths for past and present. If the total is known only at run time, the whole past
    counts as filled.
    """
    stated = dim_of(named_input(layer, "total_sequence_length"))
    if past is None:
        return steps, steps
    room = past.known_shape[2]
    if layer.flag("sliding_window_cache") or not layer.defines("local_window_size"):
        return room if stated is None else stated, room
    if stated is not None:
        return stated, room if is_at_most(stated, room) else stated
    node = layer.node
    old, new = ((value.stored_shape or ())[2:3] for value in (node.inputs[3], node.outputs[:2][-1]))
    length = room if layer.output_count > 1 and old == new and any(old) else total((room, steps))
    return length, length


def _cached(layer: Layer, graph: Builder, past: Slot, new: Slot, start: Slot, keys: Dim, length: Dim) -> Sequence[Slot]:
    """The cache with the new keys or values added, and the part of it that is attended to."""
    attended = Fact(replace_dim(new.known_shape, 2, keys), new.dtype)
    is_quantized = past.dtype != new.dtype and None not in (past.dtype, new.dtype)
    if is_quantized:
        per_byte = 2 if layer.integer("kv_cache_bit_width", 8) == 4 else 1
        codes = Fact((*new.known_shape[:3], ceil_quotient(new.known_shape[3], per_byte)), past.dtype)
        new = graph.opaque(_QUANTIZES_CACHE, [new], codes)[0]
    present = graph.add(WriteCache(length), past, new, start)
    if is_quantized or layer.flag("sliding_window_cache"):
        return present, *graph.opaque("it drops the oldest steps from its cache", [present], attended)
    is_full = equals(keys, length) or keys is None
    return present, present if is_full else graph.add(Slice((Span(2, 0, keys, is_inside=True),)), present)


@lowers("group_query_attention")
def group_query_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """GroupQueryAttention. Samples are padded at the end; outputs and cache entries for the padding are undefined."""
    counts = [layer.count(name) for name in ("num_heads", "kv_num_heads", "kv_num_heads")]
    query, key, value = map(split_heads, [graph] * 3, grouped_parts(layer, graph, 3), counts)
    steps, is_causal = query.known_shape[2], layer.flag("causal", True)
    if layer.defines("sparse_block_size"):
        graph.inexact("it attends only to some blocks of keys")
        ends = for_each_sample(graph, layer.input(8))
    else:
        ends = graph.binary("add", for_each_sample(graph, layer.input(5)), 1)
    valid = named_input(layer, "query_seqlens")
    added = for_each_sample(graph, valid) if valid else graph.scalar(steps, "int64")
    start = graph.binary("max", graph.binary("sub", ends, added), 0)
    # A layer that reads another layer's cache has no keys of its own.
    has_keys = key.known_shape[2] != 0
    query, key = _normalized(layer, graph, query, "q"), _normalized(layer, graph, key, "k")
    tables = named_input(layer, "cos_cache"), named_input(layer, "sin_cache")
    is_interleaved = layer.flag("rotary_interleaved")
    if layer.flag("do_rotary"):
        if not (tables[0] and tables[1]):
            raise ShapeError("needs cos_cache and sin_cache, since do_rotary is set", "port-count")
        places = _places(layer, graph, start, steps)
        query, *turned = rotated(graph, [query, key][: 1 + has_keys], (tables[0], tables[1]), places, is_interleaved)
        key = turned[0] if turned else key
    past = [ranked(x, 4) for x in map(layer.optional_input, (3, 4)) if x]
    if len(past) == 1:
        raise ShapeError("needs past keys and past values together", "port-count")
    keys, length = _lengths(layer, past[0] if past else None, key.known_shape[2])
    present: Sequence[Slot] = key, value
    if past:
        caches = (_cached(layer, graph, old, new, start, keys, length) for old, new in zip(past, present, strict=True))
        present, (key, value) = zip(*caches, strict=True)
    mask = _mask(layer, graph, keys, None if is_causal else ends)
    op = Attention(layer.real("scale", 0) or None, is_causal, layer.real("softcap", 0), window_of(layer))
    y = join_heads(graph, graph.add(op, query, key, value, mask, start, _sinks(layer, graph, query.dtype)))
    layer.ignore("qk_output", "kv_cache_bit_width")
    if has_output(layer, 3):
        scores = Fact((*query.known_shape[:3], keys), query.dtype)
        return [y, *present, *graph.opaque("it also gives its scores", layer.optional_inputs(), scores)]
    return [y, *present]


def _mask(layer: Layer, graph: Builder, keys: Dim, ends: Slot | None) -> Slot | None:
    """The attention bias, combined with a mask that hides the keys from `ends` on."""
    bias = named_input(layer, "attention_bias")
    if bias and not equals(size_along(bias.shape, -1), keys):
        bias = graph.add(Slice((Span(-1, 0, keys, is_inside=True),)), bias)
    if ends is None:
        return bias
    is_seen = graph.binary("less", positions(graph, keys), ends)
    return graph.add(Where(), is_seen, bias, graph.scalar(float("-inf"), bias.dtype)) if bias else is_seen


def _sinks(layer: Layer, graph: Builder, dtype: str | None) -> Slot | None:
    """The attention sinks, if there are any. A smooth softmax is a sink of 0."""
    is_smooth, sinks = layer.integer("smooth_softmax", -1) == 1, named_input(layer, "head_sink")
    if sinks:
        return graph.add(Reshape((-1, 1, 1)), sinks)
    return graph.scalar(0, dtype) if is_smooth else None
