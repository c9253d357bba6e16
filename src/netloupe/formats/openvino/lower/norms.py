"""Normalisations."""

from __future__ import annotations

from netloupe.dialects.tensorflow.operands import integers_at
from netloupe.formats.openvino.lower.settings import gives, opset
from netloupe.ops import LRN, BatchNorm, Builder, GroupNorm, Layer, LayerNorm, LpNorm, Slot, Softmax
from netloupe.ops.compose import cast, mean_variance_norm
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_indices
from netloupe.rules import Lowerings

lowers = Lowerings()


def _axes(layer: Layer, x: Slot) -> tuple[int, ...]:
    axes = integers_at(layer, 1)
    return axes if x.shape is None else tuple(axis_indices(axes, x.rank))


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Softmax(layer.integer("axis"), log=layer.kind == "log_softmax"), layer.input())


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    """Batch normalisation. Before opset 5, the data is the third input."""
    order = (0, 1, 2, 3, 4) if opset(layer) >= 5 else (2, 0, 1, 3, 4)
    return graph.add(BatchNorm(1, layer.real("epsilon")), *map(layer.input, order))


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GroupNorm(layer.count("num_groups"), layer.real("epsilon")), *map(layer.input, range(3)))


@lowers("mvn")
def mvn(layer: Layer, graph: Builder) -> Slot:
    """Mean-variance normalisation. Before opset 6, it covers the spatial axes and optionally the channels."""
    x, epsilon, divides = layer.input(0), layer.real("eps"), layer.flag("normalize_variance")
    if layer.input_count > 1:
        axes, is_inside = _axes(layer, x), layer.choice("eps_mode", {"inside_sqrt": True, "outside_sqrt": False}, True)
    else:
        listed = layer.integers("reduction_axes")
        has_channels = layer.flag("across_channels") or 1 in listed
        axes, is_inside = tuple(range(2 - has_channels, x.rank)), True
    if not axes:
        return gives(layer, graph, like(x.fact), why="it normalises over no axis")[0]
    if divides and is_inside:
        return graph.add(LayerNorm(axes, epsilon), x)
    return mean_variance_norm(graph, x, axes, epsilon, divides)


@lowers("l2_normalize")
def l2_normalize(layer: Layer, graph: Builder) -> Slot:
    """L2 normalisation. Without axes, it gives 1 for every nonzero element."""
    x, epsilon = layer.input(0), layer.real("eps")
    axes, adds = _axes(layer, x), layer.choice("eps_mode", {"add": True, "max": False}, True)
    if not axes:
        return cast(graph, graph.binary("not_equal", x, 0), x.dtype)
    return graph.add(LpNorm(axes, 2.0, epsilon, "add_to_sum" if adds else "least_sum"), x)


@lowers("grn")
def grn(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm((1,), 2.0, layer.real("bias")), layer.input())


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    x, size = layer.input(0), layer.count("size")
    if size % 2 == 0:
        graph.inexact("OpenVINO's devices do not agree on a window of even size")
    return graph.add(LRN(_axes(layer, x), size, layer.real("alpha"), layer.real("beta"), layer.real("bias")), x)
