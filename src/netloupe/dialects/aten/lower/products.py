"""Matrix products, distances between vectors, and the look-up of learned vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.dialects.aten import arithmetic, diagonals, products, reductions
from netloupe.dialects.aten.lower.arguments import (
    NOT_IN_ONNX,
    integer,
    integers,
    named_input,
    parameter,
    required_parameter,
)
from netloupe.dialects.aten.lower.results import with_training_results
from netloupe.dialects.aten.lower.settings import real
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import (
    Builder,
    Einsum,
    Expand,
    Gather,
    Layer,
    LpNorm,
    MatMul,
    OnnxOp,
    Reduce,
    Slot,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import cast
from netloupe.ops.op import like
from netloupe.ops.shapes import broadcast, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_BAG_FUNCTIONS: Mapping[str, Literal["sum", "mean", "max"]] = {"sum": "sum", "mean": "mean", "max": "max"}


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    return products.linear(graph, layer.input(), required_parameter(layer, "weight", 1), parameter(layer, "bias", 2))


@lowers("bilinear")
def bilinear(layer: Layer, graph: Builder) -> Slot:
    return products.bilinear(graph, layer.input(), layer.input(1), layer.input(2), named_input(layer, "bias"))


@lowers("trilinear")
def trilinear(layer: Layer, graph: Builder) -> Slot:
    *new_axes, dims = (integers(layer, graph, name, ()) for name in ("expand1", "expand2", "expand3", "sumdim"))
    return products.trilinear(graph, [layer.input(index) for index in range(3)], new_axes, dims)


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    return graph.add(MatMul(), layer.input(), layer.input(1))


@lowers("add_matmul", "add_summed_matmul")
def add_matmul(layer: Layer, graph: Builder) -> Slot:
    addend, result = layer.input(), graph.add(MatMul(), layer.input(1), layer.input(2))
    if layer.operator.rule == "add_summed_matmul":
        result = graph.add(Reduce("sum", (0,)), result)
    return products.add_to_product(graph, addend, result, real(layer, graph, "beta", 1), real(layer, graph, "alpha", 1))


@lowers("grouped_product")
def grouped_product(layer: Layer, graph: Builder) -> Slot:
    x, matrices, ends = layer.input(), layer.input(1), named_input(layer, "offs")
    if named_input(layer, "bias") or layer.states("out_dtype") or (x.rank, matrices.rank) != (2 if ends else 3, 3):
        raise UnknownShapeError("this form of it is not known")
    return products.grouped_product(graph, x, matrices, ends) if ends else graph.add(MatMul(), x, matrices)


@lowers("cross_product")
def cross_product(layer: Layer, graph: Builder) -> Slot:
    """The cross product. Without an axis, the older `cross` uses the first axis of length 3."""
    left, dim = layer.input(), integers(layer, graph, "dim", ())
    if not dim and layer.alias == "cross":
        if 3 not in left.known_shape:
            raise UnknownShapeError("its axis is not known")
        dim = (left.known_shape.index(3),)
        if element_count(left.known_shape[: dim[0]]) is None:
            graph.inexact("its axis depends on a size that is free")
    return products.cross(graph, left, layer.input(1), dim[0] if dim else -1)


@lowers("matrix_inverse")
def matrix_inverse(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return graph.opaque(NOT_IN_ONNX, [layer.input()], like(layer.input().fact))


@lowers("determinant")
def determinant(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(OnnxOp("Det", (Fact(x.known_shape[:-2], x.dtype),), since=11), x)


@lowers("matrix_trace")
def matrix_trace(layer: Layer, graph: Builder) -> Slot:
    return reductions.reduce(graph, "sum", diagonals.diagonal(graph, layer.input(), 0, (0, 1)), (0,), False)


@lowers("outer")
def outer(layer: Layer, graph: Builder) -> Slot:
    return arithmetic.binary(graph, "mul", graph.add(Unsqueeze((1,)), layer.input()), layer.input(1))


@lowers("inner")
def inner(layer: Layer, graph: Builder) -> Slot:
    left, right = layer.input(), layer.input(1)
    if not left.rank or not right.rank:
        return arithmetic.binary(graph, "mul", left, right)
    return products.tensordot(graph, left, right, [-1], [-1])


@lowers("tensordot")
def tensordot(layer: Layer, graph: Builder) -> Slot:
    dims = integers(layer, graph, "dims_self", ()), integers(layer, graph, "dims_other", ())
    return products.tensordot(graph, layer.input(), layer.input(1), *dims)


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())


@lowers("cosine_similarity")
def cosine_similarity(layer: Layer, graph: Builder) -> Slot:
    pair, dim = (layer.input(), layer.input(1)), integer(layer, graph, "dim")
    shape = broadcast(x.known_shape for x in pair) or ()
    shape, dim = (shape, dim) if shape else ((1,), 0)
    op = LpNorm((dim,), 2, real(layer, graph, "eps"), "least_norm")
    left, right = (graph.add(op, x if x.shape == shape else graph.add(Expand(shape), x)) for x in pair)
    return graph.add(Reduce("sum", (dim,)), arithmetic.binary(graph, "mul", left, right))


@lowers("pairwise_distance")
def pairwise_distance(layer: Layer, graph: Builder) -> Slot:
    differences = arithmetic.binary(graph, "sub", layer.input(), layer.input(1))
    differences = arithmetic.binary(graph, "add", differences, real(layer, graph, "eps"))
    return reductions.norm(graph, differences, real(layer, graph, "p"), (-1,), layer.flag("keepdim"))


@lowers("all_distances")
def all_distances(layer: Layer, graph: Builder) -> Slot:
    left, right = graph.add(Unsqueeze((-2,)), layer.input()), graph.add(Unsqueeze((-3,)), layer.input(1))
    return reductions.norm(graph, graph.binary("sub", left, right), real(layer, graph, "p"), (-1,), False)


@lowers("embedding")
def embedding(layer: Layer, graph: Builder) -> Slot:
    """An embedding. ATen takes the table as the first input, and pnnx the indices."""
    indices, width = named_input(layer, "indices") or layer.input(), layer.optional_integer("embedding_dim")
    rows = graph.add(Gather(), required_parameter(layer, "weight", 1, (None, width)), indices)
    if rows.dtype:
        return rows
    return graph.opaque("the type of its weight is not known", [indices], Fact(rows.shape, "float32"))[0]


@lowers("embedding_bag")
def embedding_bag(layer: Layer, graph: Builder) -> Sequence[Slot]:
    table, indices, offsets = layer.input(), layer.input(1), layer.input(2)
    rows, padding = graph.add(Gather(), table, indices), layer.integer("padding_idx", -1)
    if factors := named_input(layer, "per_sample_weights"):
        rows = graph.binary("mul", rows, graph.add(Unsqueeze((1,)), factors))
    # In the internal form -1 means no padding index, but in the public form a negative one counts from the end.
    if padding < 0 and layer.alias == "embedding_bag" and layer.states("padding_idx"):
        length = size_along(table.shape, 0)
        padding = padding + length if isinstance(length, int) else padding
        if padding < 0:
            graph.inexact("the length of its table is not known")
    is_padding = graph.binary("equal", cast(graph, indices, "int64"), padding) if padding >= 0 else None
    function, has_end = layer.choice("mode", _BAG_FUNCTIONS), layer.flag("include_last_offset")
    result = products.embedding_bag(graph, rows, offsets, function, is_padding, has_end)
    return with_training_results(layer, graph, [result])
