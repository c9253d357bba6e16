"""Dense, recurrent and attention layers, and products of matrices."""

from __future__ import annotations

from netloupe.formats.ncnn.rules.blobs import differs, seen_as, size_of, wrong_weights
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError
from netloupe.rules.dense import einsum, matmul
from netloupe.rules.dims import input_shape, input_shapes, per_group, product, total

_FLOAT = ("float32",) * 3
_BIDIRECTIONAL = 2


def _inner_product(node: Node) -> Outcome:
    shape, outputs, size = input_shape(node), node.get("num_output"), node.get("weight_data_size")
    features = size // outputs
    if size % outputs:
        problem = ShapeError(f"its weight_data_size of {size} is no multiple of {outputs} outputs", "weight-shape")
        return Outcome([None], reason=str(problem), problem=problem)
    if shape is None or (len(shape) == 2 and not isinstance(shape[1], int)):
        return Outcome([None], dtypes=_FLOAT)
    if len(shape) == 2 and shape[1] == features:
        return Outcome([(shape[0], outputs)], element_count((shape[0], size)), dtypes=_FLOAT)
    mismatch = wrong_weights(element_count(shape), features, "elements")
    return Outcome([(outputs,)], None if mismatch else size, dtypes=_FLOAT, axes="c", problem=mismatch)


def _embed(node: Node) -> Outcome:
    return Outcome([(size_of(input_shape(node), "w"), node.get("num_output"))], dtypes=_FLOAT)


def _matrix(shape: Shape | None, transposed: bool) -> Shape:
    """Gemm takes [rows, 1, columns] for a matrix too."""
    if shape is not None and len(shape) == 3 and not differs(shape[1], 1):
        shape = shape[0], shape[2]
    return seen_as(shape, 2)[:: -1 if transposed else 1]


def _gemm(node: Node) -> Outcome:
    m, n, k = (node.get(f"constant{size}") for size in "MNK")
    has_a, has_b = node.get("constantA"), node.get("constantB")
    a = (m, k) if has_a else _matrix(input_shape(node), node.get("transA"))
    b = (k, n) if has_b else _matrix(input_shape(node, 0 if has_a else 1), node.get("transB"))
    rows, columns = (b[1], a[0]) if node.get("output_transpose") else (a[0], b[1])
    shape = (rows, 1, columns) if node.get("output_N1M") else (rows, columns)
    if has_a != has_b and (problem := wrong_weights(b[0] if has_a else a[1], k, "features")):
        return Outcome([shape], problem=problem)
    return Outcome([shape], matmul(a, b)[1], dtypes=_FLOAT)


def _matrix_product(node: Node) -> Outcome:
    shape, macs = matmul(input_shape(node), input_shape(node, 1), transpose_right=bool(node.get("transB")))
    return Outcome([(1,) if shape == () else shape], macs)


def _einsum(node: Node) -> Outcome:
    shape, macs = einsum(node.get("equation"), input_shapes(node))
    return Outcome([(1,) if shape == () else shape], macs)


def _recurrent(node: Node) -> Outcome:
    steps, features = seen_as(input_shape(node), 2)
    directions, outputs = 2 if node.get("direction") == _BIDIRECTIONAL else 1, node.get("num_output")
    matrices = [tensor.shape or () for tensor in node.stored_weights or () if tensor.role == "weight"]
    problem = wrong_weights(features, matrices[0][-1], "features")
    macs = None if problem else element_count((steps, total(map(product, matrices))))
    shapes = [(steps, directions * outputs), (directions, outputs), (directions, node.get("hidden_size", outputs))]
    return Outcome(shapes, macs, dtypes=_FLOAT, problem=problem)


def _multi_head_attention(node: Node) -> Outcome:
    width, has_cache = node.get("embed_dim"), bool(node.get("kv_cache"))
    per_group(width, node.get("num_heads"), "features")
    features = node.get("weight_data_size") // width, node.get("kdim"), node.get("vdim")
    last = max(len(node.inputs) - bool(node.get("attn_mask")) - 2 * has_cache - 1, 0)
    query, key, value = operands = [seen_as(input_shape(node, min(index, last)), 2) for index in range(3)]
    problems = (wrong_weights(shape[1], size, "features") for shape, size in zip(operands, features, strict=True))
    problem = next(filter(None, problems), None)
    projections = [(query[0], 2 * features[0]), (key[0], features[1]), (value[0], features[2])]
    macs = element_count((width, total(map(product, [*projections, (2, query[0], key[0])]))))
    reason = "the layout of its cache differs between runtimes" if has_cache and query[0] is not None else ""
    shapes = [(query[0], features[0])]
    return Outcome(shapes, None if problem or has_cache else macs, dtypes=_FLOAT, reason=reason, problem=problem)


def _scaled_dot_product(node: Node) -> Outcome:
    (heads, steps, width), key, value = (seen_as(input_shape(node, index), 3) for index in range(3))
    if differs(width, key[2]) or differs(key[1], value[1]):
        raise ShapeError(f"the keys {format_shape(key)} do not fit the queries or the values")
    if isinstance(key[0], int):
        per_group(heads, key[0], "heads")
    length: Dim = key[1]
    if node.get("kv_cache"):
        length = total((length, size_of(input_shape(node, 4 if node.get("attn_mask") else 3), "h")))
    macs = element_count((heads, steps, length, total((width, value[2]))))
    return Outcome([(heads, steps, value[2]), (key[0], length, key[2]), (value[0], length, value[2])], macs)


RULES: dict[str, Rule] = {
    "inner_product": _inner_product,
    "embed": _embed,
    "gemm": _gemm,
    "matrix_product": _matrix_product,
    "einsum": _einsum,
    "recurrent": _recurrent,
    "multi_head_attention": _multi_head_attention,
    "scaled_dot_product": _scaled_dot_product,
}
