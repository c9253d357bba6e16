"""ONNX's Attention, and ONNX Runtime's. With a mask or a cache they have rules of their own, and are kept whole."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep, stated_attributes
from netloupe.formats.onnx.lower.operands import all_inputs, dtype_at, has_output, shape_at
from netloupe.formats.onnx.lower.quantized import dequantized
from netloupe.model import Details, Dim, Fact, Shape
from netloupe.ops import (
    Attention,
    Builder,
    Dense,
    Flatten,
    Layer,
    Reshape,
    ShapeError,
    Slot,
    Split,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import attend, cast, positions, swap_axes
from netloupe.ops.dims import per_group, product, total
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PLAIN_ATTRIBUTES = {"is_causal", "kv_num_heads", "q_num_heads", "scale", "softcap"}
_HAS_OWN_RULES = "ONNX has no operator that masks, rotates and caches as it does"


def _macs(batch: Dim, queries: Dim, keys: Dim, *widths: Dim) -> Dim:
    """Both products, in full, whatever a mask leaves out. `widths` are of all query heads and all output heads."""
    return product((batch, queries, keys, total(widths)))


def _by_head(shape: Shape | None, heads: int | None) -> Shape:
    """Batch, heads, length and head size, from either layout."""
    if shape is None or len(shape) != 3:
        return with_rank(shape, 4)
    if heads is None:
        raise ShapeError("needs the numbers of heads for inputs with 3 axes", "invalid-attribute")
    return shape[0], heads, shape[1], per_group(shape[2], heads, "features")


def _with_past(layer: Layer, index: int, length: Dim, axis: int = 2) -> Dim:
    past = layer.optional_input(index)
    return total((length, size_along(past.shape or None, axis))) if past else length


def _has_only(layer: Layer, *inputs: int) -> bool:
    """Whether it has no other inputs than these, and only its first output."""
    has_more = any(slot and index not in inputs for index, slot in enumerate(all_inputs(layer)))
    return not has_more and not any(has_output(layer, index) for index in range(1, layer.output_count))


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    operands = query, _, _ = [layer.input(index) for index in range(3)]
    counts = [layer.optional_integer(name) for name in ("q_num_heads", "kv_num_heads", "kv_num_heads")]
    shapes = [_by_head(x.shape, count) for x, count in zip(operands, counts, strict=True)]
    (batch, heads, length, size), (_, shared, keys, _), value_size = shapes[0], shapes[1], shapes[2][3]
    is_flat = len(query.shape or ()) == 3
    if (
        all(x.shape for x in operands)
        and _has_only(layer, 0, 1, 2)
        and stated_attributes(layer).keys() <= _PLAIN_ATTRIBUTES
    ):
        by_head = [
            swap_axes(graph, graph.add(Reshape((0, 0, shape[1], shape[3]), True), x), 1, 2) if x.rank == 3 else x
            for x, shape in zip(operands, shapes, strict=True)
        ]
        op = Attention(layer.optional_real("scale"), layer.flag("is_causal"), layer.real("softcap", 0))
        y = graph.add(op, *by_head)
        return [graph.add(Flatten(2), swap_axes(graph, y, 1, 2)) if is_flat else y]
    keys, width = _with_past(layer, 4, keys), product((heads, value_size))
    output = query.shape and ((batch, length, width) if is_flat else (batch, heads, length, value_size))
    results = output, (batch, shared, keys, size), (batch, shared, keys, value_size), (batch, heads, length, keys)
    facts = (Fact(shape, dtype_at(layer, index % 3)) for index, shape in enumerate(results))
    mask = shape_at(layer, 3)
    is_padded = layer.optional_input(6) or (mask and isinstance(mask[-1], int) and mask[-1] != keys)
    macs = _macs(batch, length, keys, product((heads, size)), width)
    return keep(layer, graph, *facts, macs=macs, since=24 if is_padded else 23)


def _runtime_attention(layer: Layer) -> Attention:
    layer.ignore("mask_filter_value")  # only for a mask of keys
    return Attention(layer.real("scale", 0) or None, layer.flag("unidirectional"))


def _hidden_keys(graph: Builder, mask: Slot, keys: Dim) -> Slot:
    """True for the scores that are masked. The mask holds each sample's length, or a 0 for each hidden key."""
    if mask.rank == 1:
        return graph.binary("less_equal", graph.add(Unsqueeze((1, 2, 3)), mask), positions(graph, keys, mask.dtype))
    return graph.binary("less_equal", graph.add(Unsqueeze((1, 2)[: 4 - mask.rank]), mask), 0)


@lowers("projected_attention")
def projected_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, kernel, heads = layer.input(0), layer.input(1), layer.integer("num_heads")
    (batch, length, _), weight = with_rank(x.shape, 3), with_rank(kernel.shape, 2)
    widths = layer.integers("qkv_hidden_sizes") or (per_group(weight[1], 3, "features"),) * 3
    if len(widths) != 3:
        details: Details = {"attribute": "qkv_hidden_sizes", "value": len(widths), "expected": 3, "unit": "values"}
        message = f"qkv_hidden_sizes has {len(widths)} values where 3 are needed"
        raise ShapeError(message, "invalid-attribute", details=details)
    is_quantized = layer.op.endswith("QAttention")
    mask, plain_inputs = layer.optional_input(5 if is_quantized else 3), range(8) if is_quantized else (0, 1, 2, 3, 5)
    # A list that is longer than the batch also says where each sample's keys begin.
    is_plain_mask = mask is None or mask.shape == (batch,) or len(mask.shape or ()) in (2, 3)
    if x.shape and is_plain_mask and _has_only(layer, *plain_inputs) and not layer.flag("do_rotary"):
        bias, added = layer.optional_input(2), None if is_quantized else layer.optional_input(5)
        if is_quantized:
            x, kernel = (
                cast(
                    graph,
                    dequantized(graph, codes, layer.input(3 + i), layer.optional_input(6 + i)),
                    dtype_at(layer, 2),
                )
                for i, codes in enumerate((x, kernel))
            )
        if mask:
            filter_value = layer.real("mask_filter_value", -10_000)
            penalty = graph.binary("mul", cast(graph, _hidden_keys(graph, mask, length), x.dtype), filter_value)
            added = graph.binary("add", added, penalty) if added else penalty
        query, key, value = graph.add_all(Split(2, widths), graph.add(Dense("io"), x, kernel, bias))
        return [attend(graph, _runtime_attention(layer), heads, query, key, value, added)]
    keys = None if layer.flag("past_present_share_buffer") else _with_past(layer, 8 if is_quantized else 4, length, 3)
    macs = total((product((batch, length, *weight)), _macs(batch, length, keys, widths[0], widths[2])))
    shapes = (batch, length, widths[2]), (2, batch, heads, keys, per_group(widths[2], heads, "features"))
    dtype = dtype_at(layer, 2 if is_quantized else 0)
    return graph.opaque(_HAS_OWN_RULES, all_inputs(layer), *(Fact(shape, dtype) for shape in shapes), macs=macs)


@lowers("multi_head_attention")
def multi_head_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    query, key, value = layer.input(0), layer.optional_input(1), layer.optional_input(2)
    if query.shape is None or query.rank != 3 or key is None or value is None or layer.optional_input(8):
        raise UnknownShapeError("there is no rule for packed inputs or a shared cache")
    (batch, length, width), heads = query.shape, layer.integer("num_heads")
    _, _, keys, value_size = _by_head(value.shape, heads)
    value_width = product((heads, value_size))
    is_flat = len(key.shape or ()) == len(value.shape or ()) == 3
    if is_flat and _has_only(layer, 0, 1, 2, 3, 5) and (keys == length or not layer.flag("unidirectional")):
        if bias := layer.optional_input(3):
            parts = zip((query, key, value), graph.add_all(Split(0, (width, width, value_width)), bias), strict=True)
            query, key, value = (graph.binary("add", x, part) for x, part in parts)
        return [attend(graph, _runtime_attention(layer), heads, query, key, value, layer.optional_input(5))]
    keys = _with_past(layer, 6, keys)
    caches = [(batch, heads, keys, size) for size in (per_group(width, heads, "features"), value_size)]
    facts = (
        Fact(shape, query.dtype) for shape in ((batch, length, value_width), *caches, (batch, heads, length, keys))
    )
    return graph.opaque(_HAS_OWN_RULES, all_inputs(layer), *facts, macs=_macs(batch, length, keys, width, value_width))


@lowers("group_query_attention")
def group_query_attention(layer: Layer, graph: Builder) -> Sequence[Slot]:
    query, past = layer.input(), shape_at(layer, 3)
    batch, length, width = with_rank(query.shape, 3)
    heads, shared = layer.integer("num_heads"), layer.integer("kv_num_heads")
    size = per_group(width, heads if layer.optional_input(1) else heads + 2 * shared, "features")
    # The cache may be a buffer of any length, of which other inputs say how much is filled.
    cache = Fact((batch, shared, None, size_along(past, 3) if past else size), query.dtype)
    graph.explain("the length of the cache is given at run time")
    output = Fact((batch, length, product((heads, size))), query.dtype)
    return graph.opaque(_HAS_OWN_RULES, all_inputs(layer), output, cache, cache, macs=None)
