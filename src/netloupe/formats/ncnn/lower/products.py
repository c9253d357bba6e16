"""Dense layers, embeddings and products of matrices."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.ncnn.blobs import size_of
from netloupe.formats.ncnn.lower.activations import fused_activation
from netloupe.formats.ncnn.lower.int8 import quantizes_inputs, rounded_by_own_range, rounded_operands
from netloupe.formats.ncnn.lower.operands import (
    float_input,
    optional_weight,
    product_input,
    require_sized_weights,
    seen_as,
    weight,
)
from netloupe.model import Details, Dim, Fact
from netloupe.ops import Builder, Layer, ShapeError, Slot
from netloupe.ops.compose import at_least_vector, scaled, swap_axes
from netloupe.ops.dims import differs, equals
from netloupe.ops.norms import weight_problem
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("inner_product")
def inner_product(layer: Layer, graph: Builder) -> Slot:
    """InnerProduct flattens its input, unless that is a matrix whose rows fit the weight."""
    bias = optional_weight(layer, "bias", "bias_term")
    require_sized_weights(layer)
    outputs, size = layer.count("num_output"), layer.integer("weight_data_size")
    if size % outputs:
        details: Details = {"attribute": "weight_data_size", "value": size, "count": outputs}
        message = f"its weight_data_size of {size} is not a multiple of {outputs} outputs"
        raise ShapeError(message, "weight-shape", details=details)
    x, kernel = rounded_operands(layer, graph, layer.weight("weight", (outputs, size // outputs)))
    if x.shape is not None and x.rank == 2 and not isinstance(x.shape[1], int):
        return graph.opaque(
            "a size that is free decides whether it flattens its input", [x], Fact(None, x.dtype), macs=None
        )[0]
    if x.shape is None or x.shape[1:] == (size // outputs,):
        y = graph.add(ops.Dense(), x, kernel, bias)
    else:
        y = graph.named(graph.add(ops.Dense(), x if x.rank == 1 else graph.add(ops.Flatten(), x), kernel, bias), "c")
    return fused_activation(layer, graph, y)


@lowers("embed")
def embed(layer: Layer, graph: Builder) -> Slot:
    x, table, words = layer.input(), weight(layer, "weight"), layer.integer("input_dim", 0)
    bias, width = optional_weight(layer, "bias", "bias_term", "int8_scale_term"), layer.integer("num_output")
    shape = size_of(x.shape, "w"), width
    if x.dtype != "int32" or table.dtype != "float32":
        return graph.opaque(
            f"it looks up int32 in float32, not {x.dtype} in {table.dtype}", [x], Fact(shape, "float32")
        )[0]
    if table.shape != (words, width) or any(differs(size, 1) for size in (x.shape or ())[:-1]):
        return graph.opaque("it uses only a part of its table or of its input", [x], Fact(shape, "float32"))[0]
    rows = graph.add(ops.Gather(), table, graph.add(ops.Clip(0, words - 1), seen_as(graph, x, 1)))
    return graph.add(ops.ChannelAffine(1), rows, None, bias) if bias else rows


def _matrix(layer: Layer, graph: Builder, index: int) -> Slot:
    """An input of Gemm as a matrix. Gemm also accepts the shape [rows, 1, columns]."""
    x = product_input(layer, graph, index)
    if x.shape is not None and x.rank == 3 and not differs(x.shape[1], 1):
        return graph.add(ops.Squeeze((1,)), x)
    return seen_as(graph, x, 2)


@lowers("gemm")
def gemm(layer: Layer, graph: Builder) -> Slot:
    """alpha × (A × B + beta × C). Those of A, B and C that are not stored weights are the inputs."""
    require_sized_weights(layer)
    m, n, k = (layer.integer(f"constant{size}") for size in "MNK")
    has_a, has_b, flips_a, flips_b = map(layer.flag, ("constantA", "constantB", "transA", "transB"))
    a = layer.weight("A", (k, m) if flips_a else (m, k)) if has_a else _matrix(layer, graph, 0)
    b = layer.weight("B", (n, k) if flips_b else (k, n)) if has_b else _matrix(layer, graph, 1 - has_a)
    (rows, inner_a), (inner_b, columns) = (
        x.known_shape[:: -1 if flips else 1] for x, flips in ((a, flips_a), (b, flips_b))
    )
    if quantizes_inputs(layer, graph):
        a = a if has_a else rounded_by_own_range(graph, a, (0 if flips_a else 1,))
        b = b if has_b else rounded_by_own_range(graph, b, None)
    c = optional_weight(layer, "C", "constant_broadcast_type_C")
    if not layer.flag("constantC") and layer.input_count > (index := 2 - has_a - has_b):
        c = _addend(graph, float_input(layer, graph, index), rows, columns)
    elif c and layer.integer("constant_broadcast_type_C", 0) == 1:
        c = graph.add(ops.Unsqueeze((1,)), c)
    beta = layer.real("beta", 1)
    c = c and scaled(graph, c, beta)
    if has_a != has_b and (problem := weight_problem("weight", k, inner_b if has_a else inner_a, "features")):
        graph.report(problem)
        y = graph.unknown(a, (rows, columns), None)
    elif has_b and not has_a:
        bias = c if c and c.shape in ((1,), (1, columns), (columns,)) else None
        x, op = swap_axes(graph, a, 0, 1) if flips_a else a, ops.Dense("oi" if flips_b else "io")
        y = graph.add(op, x, b, graph.add(ops.Flatten(), bias) if bias and bias.rank > 1 else bias)
        c = None if bias else c
    else:
        y = graph.add(ops.MatMul(flips_a, flips_b), a, b)
    if c and not _stretches_to(c, rows, columns):
        graph.inexact("its C does not fit its result")
    elif c:
        y = graph.binary("add", y, c)
    y = scaled(graph, y, layer.real("alpha", 1))
    if layer.integer("output_elemtype", 0) > 1:
        graph.inexact("its output_elemtype is not float32")
    y = swap_axes(graph, y, 0, 1) if layer.flag("output_transpose") else y
    return graph.add(ops.Unsqueeze((1,)), y) if layer.flag("output_N1M") else y


def _stretches_to(c: Slot, rows: Dim, columns: Dim) -> bool:
    pairs = zip(reversed(c.shape or ()), (columns, rows), strict=False)
    fits = all(size == 1 or (size is not None and own != 1 and not differs(size, own)) for size, own in pairs)
    return c.shape is not None and c.rank <= 2 and fits


def _addend(graph: Builder, c: Slot, rows: Dim, columns: Dim) -> Slot:
    """Gemm's C, ready to broadcast. A vector is a row if it has one element per column, and otherwise a column."""
    if c.shape is None or c.rank != 1 or c.shape == (1,) or equals(c.shape[0], columns):
        return c
    if not differs(c.shape[0], columns) and not differs(c.shape[0], rows):
        graph.inexact("a size that is free decides along which axis its C goes")
    return c if differs(c.shape[0], rows) else graph.add(ops.Unsqueeze((1,)), c)


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    a, b = float_input(layer, graph), float_input(layer, graph, 1)
    return at_least_vector(graph, graph.add(ops.MatMul(transposes_right=layer.flag("transB")), a, b))


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    inputs = [float_input(layer, graph, index) for index in range(max(layer.input_count, 1))]
    equation = layer.text("equation")
    # The runtime takes the result's letters to be i, j, … in turn, and knows one equation without a result.
    terms, arrow, result = equation.partition("->")
    if equation != "ii" and not (
        arrow and result and "ijkl".startswith(result) and set(terms) <= set(",ijklmnopqrstuvwx")
    ):
        graph.inexact("its equation is not in the form that the runtime expects")
    return at_least_vector(graph, graph.add(ops.Einsum(equation), *inputs))
