"""Fully connected layers and matrix products."""

from __future__ import annotations

from netloupe.formats.dlc.lower.common import operand, optional_operand, optional_weight, stored_shapes
from netloupe.model import Details, format_shape
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Dense, Flatten, Layer, MatMul, Reshape, ShapeError, Slot, UnknownShapeError
from netloupe.ops.dims import equals, product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("dense_v3")
def dense_v3(layer: Layer, graph: Builder) -> Slot:
    x, outputs = layer.input(), (stored_shapes(layer)[1] or (None,))[-1]
    if x.shape is not None and x.rank > 2:
        x = graph.add(Flatten(1), x)
    kernel = layer.weight("weight", (outputs, x.shape[-1] if x.shape else None))
    return graph.named(graph.add(Dense(), x, kernel, optional_weight(layer, "bias", (outputs,))), "nc")


def _as_rows(graph: Builder, x: Slot, kernel: Slot) -> Slot:
    """Reshape `x`, whatever its axes, into rows as long as the kernel's."""
    shape, width = x.shape, with_rank(kernel.shape, 2)[1]
    if shape and len(shape) > 1 and equals(product(shape[1:]), width):
        return graph.add(Flatten(1), x) if len(shape) > 2 else x
    if shape and len(shape) > 1 and equals(shape[-1], width):
        return graph.add(Flatten(0, -2), x)
    size = element_count(shape)
    if size is not None and isinstance(width, int) and (not width or size % width):
        sizes = f"{format_shape(kernel.shape)} takes rows of {width}, but it gets {format_shape(shape)}"
        details: Details = {"shape": kernel.shape, "other_shape": shape, "expected": width}
        raise ShapeError(f"its weight of {sizes}", "weight-shape", details=details)
    return graph.add(Reshape((-1, width)), x)


@lowers("dense")
def dense(layer: Layer, graph: Builder) -> Slot:
    x, kernel, bias = layer.input(), operand(layer, graph, 1), optional_operand(layer, graph, 2)
    if kernel.shape is None:
        raise UnknownShapeError("the shape of its weight is not known")
    return graph.add(Dense(), x if layer.flag("keep_dims") else _as_rows(graph, x, kernel), kernel, bias)


@lowers("transposing_matmul")
def matmul(layer: Layer, graph: Builder) -> Slot:
    op = MatMul(layer.flag("transpose_in0"), layer.flag("transpose_in1"))
    result, bias = graph.add(op, layer.input(), operand(layer, graph, 1)), optional_operand(layer, graph, 2)
    return graph.binary("add", result, bias) if bias else result
