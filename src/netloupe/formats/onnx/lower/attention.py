"""ONNX's own Attention and TensorScatter, and what they share with ONNX Runtime's attention."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import dtype_at, has_output, shape_at
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Attention, Builder, Concat, Layer, Reshape, ShapeError, Slot, Where, WriteCache
from netloupe.ops.compose import cast, filled, join_heads, positions, split_heads
from netloupe.ops.dims import difference, equals, per_group, product, total
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def for_each_sample(graph: Builder, numbers: Slot) -> Slot:
    """Reshape one number per sample into int64 values that broadcast against the attention scores."""
    return graph.add(Reshape((-1, 1, 1, 1)), cast(graph, numbers, "int64"))


def length_of(graph: Builder, cache: Slot | None) -> Slot | None:
    """The number of steps in a cache, as a scalar."""
    steps = size_along(cache.shape, -2) if cache else 0
    if steps is None:
        graph.inexact("the length of its cache is not known")
    return graph.scalar(steps, "int64") if steps else None


def _by_head(shape: Shape | None, heads: int | None) -> Shape:
    """A shape as batch × heads × length × head size, from either the 3-axis or the 4-axis layout."""
    if shape is None or len(shape) != 3:
        return with_rank(shape, 4)
    if heads is None:
        raise ShapeError("needs the numbers of heads for inputs with 3 axes", "invalid-attribute")
    return shape[0], heads, shape[1], per_group(shape[2], heads, "features")


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    operands = [layer.input(index) for index in range(3)]
    counts = [layer.optional_integer(name) for name in ("q_num_heads", "kv_num_heads", "kv_num_heads")]
    shapes = [_by_head(x.shape, count) for x, count in zip(operands, counts, strict=True)]
    mask, past_key, past_value, lengths = map(layer.optional_input, range(3, 7))
    keys = total((shapes[1][2], size_along(past_key.shape or None, 2) if past_key else 0))
    is_causal, left, right = (
        layer.flag("is_causal"),
        *(layer.integer(f"{s}_window_size", -1) for s in ("left", "right")),
    )
    if (
        not all(x.shape for x in operands)
        or has_output(layer, 3)
        or layer.states("softmax_precision")
        or (right > 0 and not is_causal)
        or (keys is None and (mask or past_key or lengths))
        or (mask and (not mask.shape or None in mask.shape or (lengths and mask.dtype is None)))
    ):
        return _kept_attention(layer, graph, shapes, keys)
    query, key, value = (
        split_heads(graph, x, count) if count and x.rank == 3 else x for x, count in zip(operands, counts, strict=True)
    )
    if past_key and past_value:
        key, value = graph.add(Concat(2), past_key, key), graph.add(Concat(2), past_value, value)
    elif past_key or past_value:
        raise ShapeError("needs past keys and past values together", "port-count")
    mask, start = mask and _padded(graph, mask, keys), None
    is_causal = is_causal or right == 0
    if lengths:
        ends = for_each_sample(graph, lengths)
        mask = _both(graph, mask, graph.binary("less", positions(graph, keys), ends))
        start = graph.binary("sub", ends, graph.scalar(shapes[0][2], "int64"))
    elif is_causal or left >= 0:
        start = length_of(graph, past_key)
    layer.ignore("qk_matmul_output_mode")
    may_see_none = left >= 0 or (mask is not None and mask.dtype != "bool")
    window = left + 1 if left >= 0 else None
    op = Attention(layer.optional_real("scale"), is_causal, layer.real("softcap", 0), window, may_see_none)
    y = graph.add(op, query, key, value, *([mask, start] if start else [mask] if mask else []))
    return [join_heads(graph, y) if operands[0].rank == 3 else y, key, value]


def _padded(graph: Builder, mask: Slot, keys: Dim) -> Slot:
    """Pad a mask that is too short, so that it hides the remaining keys."""
    *leading, length = mask.known_shape
    if equals(length, keys):
        return mask
    hidden = False if mask.dtype == "bool" else -math.inf
    return graph.add(Concat(-1), mask, filled(graph, (*leading, difference(keys, length)), hidden, mask.dtype))


def _both(graph: Builder, mask: Slot | None, is_seen: Slot) -> Slot:
    if mask is None or mask.dtype == "bool":
        return graph.binary("and", mask, is_seen) if mask else is_seen
    return graph.add(Where(), is_seen, mask, graph.scalar(-math.inf, mask.dtype))


def _kept_attention(layer: Layer, graph: Builder, shapes: Sequence[Shape], keys: Dim) -> Sequence[Slot]:
    (batch, heads, length, size), shared, value_size = shapes[0], shapes[1][1], shapes[2][3]
    query, mask = layer.input().shape, shape_at(layer, 3)
    by_head = batch, heads, length, value_size
    output = query and ((batch, length, product((heads, value_size))) if len(query) == 3 else by_head)
    results = output, (batch, shared, keys, size), (batch, shared, keys, value_size), (batch, heads, length, keys)
    facts = (Fact(shape, dtype_at(layer, index % 3)) for index, shape in enumerate(results))
    is_padded = layer.optional_input(6) or (mask and isinstance(mask[-1], int) and mask[-1] != keys)
    macs = product((batch, heads, length, keys, total((size, value_size))))
    return keep(layer, graph, *facts, macs=macs, since=24 if is_padded else 23)


@lowers("write_cache")
def write_cache(layer: Layer, graph: Builder) -> Slot:
    cache, new, given = layer.input(0), layer.input(1), layer.optional_input(2)
    axis, wraps = layer.integer("axis", -2), layer.choice("mode", {None: False, "linear": False, "circular": True})
    op = WriteCache(size_along(cache.shape, axis), axis, wraps)
    return graph.add(op, cache, new, given or graph.scalar(0, "int64"))
