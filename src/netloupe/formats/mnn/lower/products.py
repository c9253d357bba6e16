"""Matrix products and dense layers."""

from __future__ import annotations

from netloupe.formats.mnn.lower.norms import last_axes_norm
from netloupe.formats.mnn.lower.operands import one_sample_only
from netloupe.model import Details
from netloupe.ops import (
    Activation,
    Builder,
    Conv,
    Dense,
    Flatten,
    Layer,
    LpNorm,
    MatMul,
    Reduce,
    ShapeError,
    Slot,
    Window,
)
from netloupe.ops.compose import at_least_vector, reshape
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_FUSED = 4


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    flags = ("transposeA", "transposeB") if layer.op == "MatMul" else ("adjX", "adjY")
    y = at_least_vector(graph, graph.add(MatMul(*map(layer.flag, flags)), layer.input(0), layer.input(1)))
    bias = layer.optional_input(2)
    layer.ignore_weights("weight", "bias")  # the runtime reads only the inputs
    return graph.binary("add", y, bias if len(bias.shape or ()) < 2 else reshape(graph, bias, (-1,))) if bias else y


@lowers("inner_product")
def inner_product(layer: Layer, graph: Builder) -> Slot:
    """InnerProduct, whose result keeps its input's rank."""
    x, outputs = layer.input(), layer.count("outputCount")
    rows = graph.add(Flatten(1), x)
    kernel = layer.weight("weight", (outputs, rows.known_shape[1]))
    layer.ignore("axis")
    one_sample_only(graph, x)
    if x.rank > 2:
        graph.inexact("MNN computes it correctly only for a matrix")
    bias = layer.weight("bias", (outputs,)) if layer.flag("biasTerm") else layer.optional_weight("bias")
    return reshape(graph, graph.add(Dense(), rows, kernel, bias), (x.known_shape[0], outputs, *[1] * (x.rank - 2)))


@lowers("fused_linear")
def fused_linear(layer: Layer, graph: Builder) -> list[Slot]:
    """Fused dense layers. With a normalisation, the two inputs are added first, and that sum is the last output."""
    x, sums = layer.input(), []
    if layer.flag("has_ln"):
        sums = [graph.binary("add", x, layer.input(1))]
        x = last_axes_norm(layer, graph, sums[0], (1,), "ln.")
    layer.ignore("ln.axis")
    op = Conv((Window(1), Window(1)), 1, "nchw", "oihw")
    results = [
        graph.add(op, x, layer.weight(f"weight {index}"), layer.optional_weight(f"bias {index}"))
        for index in range(_MAX_FUSED)
        if layer.has_weight(f"weight {index}")
    ]
    is_gated = layer.flag("act_silu_mul")
    if len(results) not in ((2,) if is_gated else (3, 4)):
        details: Details = {"value": len(results)}
        needed = "2" if is_gated else "3 or 4"
        raise ShapeError(f"has {len(results)} dense layers, but needs {needed}", "invalid-attribute", details=details)
    if is_gated:
        results = [graph.binary("mul", graph.add(Activation("swish"), results[0]), results[1])]
    return [*results, *sums]


@lowers("cosine_similarity")
def cosine_similarity(layer: Layer, graph: Builder) -> Slot:
    """Cosine similarity. MNN always computes it over the channels, whatever the third input says."""
    layer.optional_input(2)
    a, b = (graph.add(LpNorm((1,)), layer.input(index)) for index in (0, 1))
    graph.inexact("where MNN adds its epsilon is not known")
    return graph.add(Reduce("sum", (1,)), graph.binary("mul", a, b))
