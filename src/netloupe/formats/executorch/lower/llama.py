"""ExecuTorch's kernels for language models. Their tensors are batch × steps × heads × width."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.lower.arguments import named_input
from netloupe.model import Fact
from netloupe.model.shape import Dim
from netloupe.ops import Attention, Builder, Gather, Layer, ShapeError, Slot, Transpose, Unsqueeze, Where
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import difference
from netloupe.ops.op import like
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_SWAP_STEPS_AND_HEADS = Transpose((0, 2, 1, 3))


def _tensor(layer: Layer, name: str) -> Slot:
    if (slot := named_input(layer, name)) is None:
        raise ShapeError(f"needs its input {name}", "port-count")
    return slot


def _steps(x: Slot) -> Dim:
    return with_rank(x.shape, 4)[1]


def _start(layer: Layer, graph: Builder) -> Slot:
    """The position of the first new step."""
    computed = named_input(layer, "start_pos")
    if computed is None:
        return graph.scalar(layer.integer("start_pos"), "int64")
    return reshape(graph, cast(graph, computed, "int64"), ())


def _updated(graph: Builder, cache: Slot, new: Slot, start: Slot) -> Slot:
    """The cache, with the new steps from `start` on."""
    offsets = graph.binary("sub", positions(graph, _steps(cache)), start)
    last = graph.scalar(difference(_steps(new), 1), "int64")
    nearest = graph.binary("min", graph.binary("max", offsets, 0), last)
    is_new = graph.add(Unsqueeze((1, 2)), graph.binary("equal", offsets, nearest))
    return graph.add(Where(), is_new, graph.add(Gather(1), new, nearest), cache)


def _attend(layer: Layer, graph: Builder, query: Slot, key: Slot, value: Slot, start: Slot) -> Slot:
    """Attend to the cache. Without a mask, a query sees all written steps or, if causal, those up to its own."""
    layer.ignore("dropout_p")
    mask, is_causal = named_input(layer, "attn_mask"), layer.flag("is_causal")
    if mask is None:
        last = graph.scalar(difference(_steps(query), 1), "int64")
        newest = positions(graph, _steps(query)) if is_causal else reshape(graph, last, (1,))
        limits = graph.add(Unsqueeze((1,)), graph.binary("add", newest, start))
        mask = graph.binary("less_equal", positions(graph, _steps(key)), limits)
    by_head = (graph.add(_SWAP_STEPS_AND_HEADS, x) for x in (query, key, value))
    return graph.add(_SWAP_STEPS_AND_HEADS, graph.add(Attention(layer.optional_real("scale")), *by_head, mask))


@lowers("llama_attention")
def attention(layer: Layer, graph: Builder) -> Slot:
    query, key, value = (_tensor(layer, name) for name in ("query", "key", "value"))
    return _attend(layer, graph, query, key, value, _start(layer, graph))


@lowers("llama_cached_attention")
def cached_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    start = _start(layer, graph)
    caches = [
        _updated(graph, _tensor(layer, f"{name}_cache"), _tensor(layer, name), start) for name in ("key", "value")
    ]
    return _attend(layer, graph, _tensor(layer, "query"), caches[0], caches[1], start), *caches


@lowers("llama_quantized_attention")
def quantized_attention(layer: Layer, graph: Builder) -> Slot:
    operands = [_tensor(layer, name) for name in ("query", "key", "value")]
    is_by_head = layer.flag("is_seq_at_dim_2")
    by_head = (x if is_by_head else graph.add(_SWAP_STEPS_AND_HEADS, x) for x in operands)
    macs = Attention().infer(*(x.fact for x in by_head)).macs
    why = "it attends with quantised products, of which only the shapes are known"
    return graph.opaque(why, layer.inputs(), like(operands[0].fact, "float32"), macs=macs)[0]


@lowers("llama_update_cache")
def update_cache(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Write new steps into the cache. The first result is a dummy."""
    cache, new = _tensor(layer, "cache"), _tensor(layer, "value")
    dummy = graph.constant([0], new.dtype)
    if named_input(layer, "indices"):
        why = "it writes the steps to the positions that a tensor lists"
        return dummy, graph.opaque(why, layer.inputs(), Fact(cache.shape, cache.dtype))[0]
    return dummy, _updated(graph, cache, new, _start(layer, graph))
