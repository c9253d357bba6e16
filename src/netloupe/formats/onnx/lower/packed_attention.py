"""ONNX Runtime's layers on the tokens of several sequences, packed into one axis without padding.

Which tokens belong together depends on the data, so costs assume the longest sequence that the inputs can hold.
"""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.grouped_attention import grouped_parts, window_of
from netloupe.formats.onnx.lower.multi_head_attention import projected, unpacked
from netloupe.formats.onnx.lower.operands import DEPENDS_ON_DATA, named_input, ranked, shape_at
from netloupe.model import Dim, Fact
from netloupe.ops import Attention, Builder, Flatten, Layer, Slot, Unsqueeze
from netloupe.ops.compose import split_heads
from netloupe.ops.dims import per_group, product, total
from netloupe.ops.op import like
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PACKS_TOKENS = "which of its tokens belong together is decided while it runs"


def _attend(layer: Layer, graph: Builder, op: Attention, query: Slot, shared: int, keys: Dim, value_size: Dim) -> Slot:
    """Attend with each token treated as a sample that has one query."""
    query = split_heads(graph, graph.add(Unsqueeze((1,)), query), layer.count("num_heads"))
    tokens, _, _, size = query.known_shape
    facts = (Fact((tokens, shared, keys, width), query.dtype) for width in (size, value_size))
    return graph.add(Flatten(1), graph.add(op, query, *graph.opaque(_PACKS_TOKENS, layer.optional_inputs(), *facts)))


@lowers("packed_attention")
def packed_attention(layer: Layer, graph: Builder) -> Slot:
    heads, offsets = layer.count("num_heads"), named_input(layer, "token_offset")
    if named_input(layer, "weights"):
        query, _, value = projected(layer, graph, ranked(layer.input(0), 2), layer.input(1))
    elif layer.optional_input(1):
        query, value = ranked(layer.input(0), 2), ranked(layer.input(2), 2)
    else:
        query, _, value = unpacked(graph, ranked(layer.input(0), 4), 3)
    keys, value_size = with_rank(offsets.shape if offsets else None, 2)[1], per_group(value.known_shape[1], heads)
    return _attend(layer, graph, Attention(layer.real("scale", 0) or None), query, heads, keys, value_size)


@lowers("paged_attention")
def paged_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """PagedAttention, whose cache is a pool of blocks. A latent cache stores the values as part of the keys."""
    is_latent = layer.text("kv_cache_layout", "") == "LATENT"
    query = ranked(layer.input(0), 2) if is_latent else grouped_parts(layer, graph, 2)[0]
    size = layer.integer("v_head_size", 0) or per_group(query.known_shape[1], layer.count("num_heads"), "features")
    keys = product((with_rank(shape_at(layer, 7), 2)[1], with_rank(shape_at(layer, 3), 4)[1]))
    op = Attention(layer.real("scale", 0) or None, layer.flag("is_causal"), layer.real("softcap", 0), window_of(layer))
    y = _attend(layer, graph, op, query, layer.count("kv_num_heads"), keys, size)
    pools = [pool for pool in map(layer.optional_input, (3, 4)) if pool]
    return [y, *graph.opaque(_PACKS_TOKENS, layer.optional_inputs(), *(like(pool.fact) for pool in pools))]


@lowers("remove_padding")
def remove_padding(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    batch, length, width = with_rank(x.shape, 3)
    graph.explain(DEPENDS_ON_DATA)
    counts = (Fact(shape, "int32") for shape in ((batch, length), (total((batch, 1)),), (1,)))
    return graph.opaque(_PACKS_TOKENS, layer.optional_inputs(), Fact((None, width), x.dtype), *counts)


@lowers("restore_padding")
def restore_padding(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, offsets = layer.input(0), layer.input(1)
    shape = *with_rank(offsets.shape, 2), with_rank(x.shape, 2)[1]
    return graph.opaque(_PACKS_TOKENS, [x, offsets], Fact(shape, x.dtype))
