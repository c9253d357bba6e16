"""Dense layers, matrix products and embeddings."""

from __future__ import annotations

import sys

from netloupe.formats.bigdl.lower.settings import from_one, require, weight_as, with_assumed_rank
from netloupe.model import Details, format_shape
from netloupe.ops import (
    Activation,
    Builder,
    Dense,
    Flatten,
    Gather,
    Layer,
    LpNorm,
    MatMul,
    Range,
    Reduce,
    Reshape,
    ShapeError,
    Slot,
    Squeeze,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import p_norm, scaled, swap_axes
from netloupe.ops.dims import product
from netloupe.ops.shapes import equal_shapes
from netloupe.rules import Lowerings

lowers = Lowerings()


def _vectors(layer: Layer, graph: Builder, features: int, index: int = 0) -> Slot:
    """An input that must be a vector or a batch of vectors."""
    x = with_assumed_rank(graph, layer.input(index), 2)
    if x.rank not in (1, 2):
        shape = format_shape(x.shape)
        details: Details = {"shape": x.shape}
        message = f"needs a vector or a batch of vectors, but gets {shape}. Is a Reshape missing?"
        raise ShapeError(message, details=details)
    require(x.known_shape[-1], features, "input features")
    return x


def _split_last_axis(graph: Builder, x: Slot, *sizes: int) -> Slot:
    return graph.add(Reshape((*[0] * (x.rank - 1), *sizes), copies_zeros=True), x)


@lowers("linear")
def linear(layer: Layer, graph: Builder) -> Slot:
    """Linear, and Maxout, which keeps the largest of several results for each output."""
    inputs, outputs, choices = layer.integer("inputSize"), layer.integer("outputSize"), layer.count("maxoutNumber", 1)
    x, kernel = _vectors(layer, graph, inputs), weight_as(layer, graph, "weight", (outputs * choices, inputs))
    bias = layer.weight("bias", (outputs * choices,)) if layer.flag("withBias", True) else None
    y = graph.add(Dense(), x, kernel, bias)
    if choices > 1:
        y = graph.add(Reduce("max", (-2,)), _split_last_axis(graph, y, choices, outputs))
    return graph.named(y, "nc")


@lowers("cosine")
def cosine(layer: Layer, graph: Builder) -> Slot:
    inputs, outputs = layer.integer("inputSize"), layer.integer("outputSize")
    x, kernel = _vectors(layer, graph, inputs), weight_as(layer, graph, "weight", (outputs, inputs))
    unit = LpNorm((-1,), epsilon=1e-12, epsilon_use="add_to_norm")
    x = graph.add(unit if x.rank == 1 else LpNorm((-1,)), x)
    return graph.named(graph.add(Dense(), x, graph.add(unit, kernel)), "nc")


@lowers("euclidean")
def euclidean(layer: Layer, graph: Builder) -> Slot:
    """The distance to each column of the weight."""
    inputs, outputs = layer.integer("inputSize"), layer.integer("outputSize")
    x, centres = _vectors(layer, graph, inputs), weight_as(layer, graph, "weight", (inputs, outputs))
    differences = graph.binary("sub", graph.add(Unsqueeze((-1,)), x), centres)
    graph.macs = product(differences.known_shape)
    return graph.named(graph.add(Reduce("l2", (-2,)), differences), "nc")


@lowers("bilinear")
def bilinear(layer: Layer, graph: Builder) -> Slot:
    left, right, outputs = map(layer.integer, ("inputSize1", "inputSize2", "outputSize"))
    a, b = _vectors(layer, graph, left), _vectors(layer, graph, right, 1)
    batch = equal_shapes([a.known_shape[:-1], b.known_shape[:-1]]) or ()
    kernel = graph.add(Flatten(0, 1), swap_axes(graph, weight_as(layer, graph, "weight", (outputs, left, right)), 1, 2))
    rows = _split_last_axis(graph, graph.add(Dense(), a, kernel), outputs, right)
    y = graph.add(Reduce("sum", (-1,)), graph.binary("mul", rows, graph.add(Unsqueeze((-2,)), b)))
    if layer.flag("biasRes", True):
        y = graph.binary("add", y, layer.weight("bias", (outputs,)))
    graph.macs = product((*batch, outputs, right, left + 1))
    return graph.named(y, "nc")


@lowers("feed_forward")
def feed_forward(layer: Layer, graph: Builder) -> Slot:
    """The two dense layers of a transformer's block."""
    width, inner = layer.integer("hiddenSize"), layer.integer("filterSize")
    layer.ignore("reluDropout")
    y = graph.add(Dense(), layer.input(), layer.weight(0, (inner, width)), layer.weight(1, (inner,)))
    y = graph.add(Activation("relu"), y)
    return graph.add(Dense(), y, layer.weight(2, (width, inner)), layer.weight(3, (width,)))


@lowers("onnx_gemm")
def gemm(layer: Layer, graph: Builder) -> Slot:
    multiply = MatMul(layer.flag("transA"), layer.flag("transB"))
    y = graph.add(multiply, layer.input(), scaled(graph, layer.weight("matrixB"), layer.real("alpha", 1.0)))
    return graph.binary("add", y, scaled(graph, layer.weight("matrixC"), layer.real("beta", 1.0)))


@lowers("lookup")
def lookup(layer: Layer, graph: Builder) -> Slot:
    """LookupTable. `paddingValue` is an index, which without `maskZero` matters only in training."""
    rows = layer.optional_integer("nIndex")
    table = layer.weight("weight", (rows, layer.integer("nOutput")))
    padding, limit, power = layer.real("paddingValue", 0.0), layer.optional_real("maxNorm"), layer.real("normType", 2.0)
    if layer.flag("maskZero") and padding and rows is not None:
        indices = graph.add(Range(), *(graph.scalar(bound, "int64") for bound in (1, rows + 1, 1)))
        is_padding = graph.binary("equal", graph.add(Unsqueeze((1,)), indices), int(max(0, min(padding, rows + 1))))
        table = graph.add(Where(), is_padding, graph.scalar(0.0, table.dtype), table)
    if limit is not None and limit < sys.float_info.max:
        norms = row_norms(graph, table, power, keeps_axis=True)
        shrunk = graph.binary("mul", table, graph.binary("div", limit, graph.binary("add", norms, 1e-7)))
        table = graph.add(Where(), graph.binary("greater", norms, limit), shrunk, table)
    return graph.add(Gather(), table, from_one(graph, layer.input()))


def row_norms(graph: Builder, x: Slot, power: float, keeps_axis: bool = False) -> Slot:
    if not power > 0:
        raise ShapeError(f"a norm needs a power above 0, not {power}", "invalid-attribute", details={"value": power})
    return p_norm(graph, x, power, (-1,), keeps_axis)


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    multiply = MatMul(layer.flag("transA") | layer.flag("adjX"), layer.flag("transB") | layer.flag("adjY"))
    return graph.add(multiply, layer.input(0), layer.input(1))


@lowers("matrix_vector_product")
def matrix_vector_product(layer: Layer, graph: Builder) -> Slot:
    column = graph.add(Unsqueeze((-1,)), layer.input(1))
    return graph.add(Squeeze((-1,)), graph.add(MatMul(layer.flag("trans")), layer.input(0), column))
