"""Products with a matrix."""

from __future__ import annotations

from netloupe.formats.tflite.lower.activations import fused_activation
from netloupe.model import Details, Dim, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Dense, Layer, MatMul, ShapeError, Slot
from netloupe.ops.compose import cast, reshape
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

HYBRID_ROUNDING = "asymmetric_quantize_inputs"
"""The option for how a layer with quantised weights rounds its float input. The lowerings leave that rounding out."""


def _as_rows(graph: Builder, x: Slot, kernel: Slot) -> Slot:
    """Reshape an input of any shape into rows that are as long as the weight's."""
    taken, size = with_rank(kernel.shape, 2)[1], element_count(x.shape)
    if isinstance(taken, int) and (not taken or (size is not None and size % taken)):
        sizes = f"{format_shape(kernel.shape)} takes rows of {taken}, but it gets {format_shape(x.shape)}"
        details: Details = {"shape": kernel.shape, "other_shape": x.shape, "expected": taken}
        raise ShapeError(f"its weight of {sizes}", "weight-shape", details=details)
    if x.shape and len(x.shape) == 2 and x.shape[1] == taken:
        return x
    rows: Dim = x.shape[0] if x.shape and taken and element_count(x.shape[1:]) == taken else -1
    return reshape(graph, x, (rows, taken))


def _like_input(graph: Builder, x: Slot, kernel: Slot) -> Slot:
    """Cast a weight to the input's type, which widens a narrower float."""
    if not (is_float(x.dtype) and is_float(kernel.dtype)):
        graph.inexact("it multiplies integers for which the file has no scales")
    return cast(graph, kernel, x.dtype)


@lowers("dense")
def dense(layer: Layer, graph: Builder) -> Slot:
    layer.ignore(HYBRID_ROUNDING, "quantized_bias_type")
    if layer.raw("weights_format"):
        graph.inexact("its weights are shuffled for one kind of processor")
    x, kernel = layer.input(0), layer.input(1)
    x = x if layer.flag("keep_num_dims") else _as_rows(graph, x, kernel)
    return fused_activation(layer, graph, graph.add(Dense(), x, _like_input(graph, x, kernel), layer.optional_input(2)))


@lowers("batch_matmul")
def batch_matmul(layer: Layer, graph: Builder) -> Slot:
    layer.ignore(HYBRID_ROUNDING)
    a, b = layer.input(0), layer.input(1)
    return graph.add(MatMul(layer.flag("adj_x"), layer.flag("adj_y")), a, _like_input(graph, a, b))
