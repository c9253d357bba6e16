"""Matrix products, and the recurrent and attention layers that are made of them."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.onnx.opsets import opset_of
from netloupe.formats.onnx.shapes import symbols
from netloupe.formats.onnx.shapes.operands import dtype_at, operand, required, shape_at
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dense import einsum, matmul
from netloupe.rules.dims import input_shape, input_shapes, per_group, product, total, with_rank
from netloupe.rules.elementwise import broadcast

_FIRST_GEMM_OF_ANY_RANK = 29


def _matrix_product(node: Node, right_index: int = 1, dtype: str | None = None) -> Outcome:
    if node.get("transBatchA") or node.get("transBatchB"):
        raise UnknownShapeError("there is no rule for transposed batch axes")
    shape, macs = matmul(input_shape(node), input_shape(node, right_index), node.get("transA"), node.get("transB"))
    return Outcome([shape], macs, dtypes=[dtype] if dtype else ())


def _gemm(node: Node, right_index: int = 1, bias_index: int = 2, dtype: str | None = None) -> Outcome:
    left, right = input_shape(node), with_rank(input_shape(node, right_index), 2)
    if opset_of(node) < _FIRST_GEMM_OF_ANY_RANK:
        if left and (len(left) == 1 or opset_of(node) < 7):
            # Runtimes take a vector as one row, and the earliest files leave the flattening to this layer.
            left = (1, *left) if len(left) == 1 else (left[0], symbols.multiply(left[1:]))
        left = with_rank(left, 2)
    shape, macs = matmul(left, right, node.get("transA"), node.get("transB"))
    broadcast([shape, shape_at(node, bias_index)])
    return Outcome([shape], macs, dtypes=[dtype] if dtype else ())


def _matmul_n_bits(node: Node) -> Outcome:
    shape, macs = matmul(input_shape(node), (required(node, "K"), required(node, "N")))
    return Outcome([shape], macs)


def _grouped_product(node: Node) -> Outcome:
    rows, inner = with_rank(input_shape(node), 2)
    columns = with_rank(input_shape(node, 1), 3)[1 if node.get("transB") else 2]
    shape = (rows, with_rank(input_shape(node, 2), 2)[1], columns)
    return Outcome([shape], element_count((*shape, inner)))


def _einsum(node: Node) -> Outcome:
    shape, macs = einsum(required(node, "equation"), input_shapes(node))
    return Outcome([shape], macs)


def _recurrent(node: Node) -> Outcome:
    """Each step of each sample meets every element of the two weights once."""
    batch_first = node.get("layout")
    first, second, width = with_rank(input_shape(node), 3)
    steps, batch = (second, first) if batch_first else (first, second)
    weight, recurrence = with_rank(input_shape(node, 1), 3), with_rank(input_shape(node, 2), 3)
    inner = 1 if node.operator and node.operator.inputs[1].axes == "io" else 2
    hidden = node.get("hidden_size") or recurrence[inner]
    directions = 2 if node.get("direction") == "bidirectional" else 1
    rows = product(({"lstm": 4, "gru": 3}.get(node.kind, 1), hidden))
    problem = None
    for stored, columns in ((weight, width), (recurrence, hidden)):
        needed = (directions, rows, columns) if inner == 2 else (directions, columns, rows)
        if conflicts(stored, needed):
            cause = f"a weight is {format_shape(stored)}, but the layer needs {format_shape(needed)}"
            problem = problem or ShapeError(cause, "weight-shape")
    width = width if isinstance(width, int) else weight[inner]
    macs = None if problem else element_count((steps, batch, directions, rows, total((width, hidden))))
    output = (batch, steps, directions, hidden) if batch_first else (steps, directions, batch, hidden)
    state = (batch, directions, hidden) if batch_first else (directions, batch, hidden)
    return Outcome([output, state, state], macs, problem=problem)


def _attention_macs(batch: Dim, queries: Dim, keys: Dim, *widths: Dim) -> int | None:
    """Both products, in full, whatever a mask leaves out. `widths` are of all query heads and all output heads."""
    return element_count((batch, queries, keys, total(widths)))


def _by_head(shape: Shape | None, heads: int | None) -> Shape:
    """Batch, heads, length and head size, from either layout."""
    if shape is None or len(shape) != 3:
        return with_rank(shape, 4)
    if heads is None:
        raise ShapeError("needs the numbers of heads for inputs with 3 axes", "invalid-attribute")
    return shape[0], heads, shape[1], per_group(shape[2], heads, "features")


def _with_past(node: Node, index: int, length: Dim, axis: int = 2) -> Dim:
    if operand(node, index) is None:
        return length
    past = shape_at(node, index)
    return total((length, past[axis] if past else None))


def _attention(node: Node) -> Outcome:
    query = input_shape(node)
    batch, heads, length, size = _by_head(query, node.get("q_num_heads"))
    _, shared, keys, _ = _by_head(input_shape(node, 1), node.get("kv_num_heads"))
    value_size = _by_head(input_shape(node, 2), node.get("kv_num_heads"))[3]
    keys, width = _with_past(node, 4, keys), product((heads, value_size))
    output = query and ((batch, length, width) if len(query) == 3 else (batch, heads, length, value_size))
    caches = [(batch, shared, keys, size), (batch, shared, keys, value_size)]
    macs = _attention_macs(batch, length, keys, product((heads, size)), width)
    dtypes = [dtype_at(node, index) for index in (0, 1, 2, 0)]
    return Outcome([output, *caches, (batch, heads, length, keys)], macs, dtypes=dtypes)


def _projected_attention(node: Node) -> Outcome:
    batch, length, _ = with_rank(input_shape(node), 3)
    weight, heads = with_rank(input_shape(node, 1), 2), required(node, "num_heads")
    query_width, _, value_width = node.get("qkv_hidden_sizes") or [per_group(weight[1], 3, "features")] * 3
    is_quantized = node.op == "QAttention"
    keys = None if node.get("past_present_share_buffer") else _with_past(node, 8 if is_quantized else 4, length, 3)
    parts = element_count((batch, length, *weight)), _attention_macs(batch, length, keys, query_width, value_width)
    present = (2, batch, heads, keys, per_group(value_width, heads, "features"))
    macs = None if None in parts else sum(filter(None, parts))
    return Outcome([(batch, length, value_width), present], macs, dtypes=[dtype_at(node, 2 if is_quantized else 0)] * 2)


def _multi_head_attention(node: Node) -> Outcome:
    query, heads = input_shape(node), required(node, "num_heads")
    if query is None or len(query) != 3 or operand(node, 2) is None or operand(node, 8):
        raise UnknownShapeError("there is no rule for packed inputs or a shared cache")
    batch, length, width = query
    _, _, keys, value_size = _by_head(shape_at(node, 2), heads)
    keys, value_width = _with_past(node, 6, keys), product((heads, value_size))
    caches = [(batch, heads, keys, size) for size in (per_group(width, heads, "features"), value_size)]
    macs = _attention_macs(batch, length, keys, width, value_width)
    return Outcome([(batch, length, value_width), *caches, (batch, heads, length, keys)], macs)


def _group_query_attention(node: Node) -> Outcome:
    batch, length, width = with_rank(input_shape(node), 3)
    heads, shared = required(node, "num_heads"), required(node, "kv_num_heads")
    size = per_group(width, heads if operand(node, 1) else heads + 2 * shared, "features")
    past = shape_at(node, 3)
    cache = (batch, shared, None, past[3] if past else size)
    # The cache may be a buffer of any length, of which other inputs say how much is filled.
    reason = "the length of the cache is given at run time"
    return Outcome([(batch, length, product((heads, size))), cache, cache], reason=reason)


RULES: Mapping[str, Rule] = {
    "attention": _attention,
    "einsum": _einsum,
    "gemm": _gemm,
    "group_query_attention": _group_query_attention,
    "grouped_product": _grouped_product,
    "integer_product": lambda node: _matrix_product(node, dtype="int32"),
    "matmul_n_bits": _matmul_n_bits,
    "matrix_product": _matrix_product,
    "multi_head_attention": _multi_head_attention,
    "projected_attention": _projected_attention,
    "quantized_gemm": lambda node: _gemm(node, 3, 6, dtype_at(node, 8) or "float32"),
    "quantized_product": lambda node: _matrix_product(node, 3, dtype_at(node, 7)),
    "recurrent": _recurrent,
    "rescaled_product": lambda node: _matrix_product(node, dtype=dtype_at(node, 2)),
}
