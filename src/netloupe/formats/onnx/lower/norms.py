"""Normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import dtype_at, has_output, opset, stated_dtype
from netloupe.model import Fact
from netloupe.ops import (
    LRN,
    Activation,
    BatchNorm,
    Builder,
    Expand,
    Flatten,
    GroupNorm,
    Layer,
    LayerNorm,
    LpNorm,
    Slot,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import cast
from netloupe.ops.dims import per_group
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_FOR_TRAINING = "it gives statistics for training"
_FIRST_WITH_SCALES_BY_CHANNEL = 21


def _epsilon(layer: Layer) -> float:
    return layer.real("epsilon", 1e-5)


def _weight(layer: Layer, graph: Builder, index: int) -> Slot | None:
    """An optional weight, cast to the type of the first input."""
    weight = layer.optional_input(index)
    return weight and cast(graph, weight, layer.input().dtype)


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    scale, bias, mean, variance = (_weight(layer, graph, index) for index in range(1, 5))
    layer.ignore("is_test", "momentum")
    if not (scale and bias and mean and variance):
        return graph.opaque("it lacks its statistics", [x], like(x.fact))
    is_by_element = not layer.flag("spatial", True) and len(mean.shape or ()) != 1
    if is_by_element or (x.shape is not None and len(x.shape) < 2):
        deviation = graph.add(Unary("sqrt"), graph.binary("add", variance, _epsilon(layer)))
        scaled = graph.binary("mul", graph.binary("sub", x, mean), graph.binary("div", scale, deviation))
        y = graph.binary("add", scaled, bias)
    else:
        y = graph.add(BatchNorm(1, _epsilon(layer)), x, scale, bias, mean, variance)
    if layer.flag("training_mode") or has_output(layer, 1):
        return [y, *graph.opaque(_FOR_TRAINING, [x], *[Fact(mean.shape, dtype_at(layer, 3))] * 4)]
    return [y]


@lowers("instance_norm")
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    return graph.add(GroupNorm(None, _epsilon(layer)), layer.input(), layer.optional_input(1), layer.optional_input(2))


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    layer.ignore("stash_type")  # affects only the precision of the statistics
    if layer.defines("groups"):
        return _runtime_group_norm(layer, graph, x)
    groups, weights = layer.count("num_groups"), [_weight(layer, graph, 1), _weight(layer, graph, 2)]
    if opset(layer) < _FIRST_WITH_SCALES_BY_CHANNEL:
        by_channel = Expand((groups, per_group(size_along(x.shape, 1), groups)))
        weights = [w and graph.add(Flatten(), graph.add(by_channel, graph.add(Unsqueeze((1,)), w))) for w in weights]
    return graph.add(GroupNorm(groups, _epsilon(layer)), x, *weights)


def _runtime_group_norm(layer: Layer, graph: Builder, x: Slot) -> Slot:
    op = GroupNorm(layer.count("groups"), _epsilon(layer), -1 if layer.flag("channels_last") else 1)
    y = graph.add(op, x, _weight(layer, graph, 1), _weight(layer, graph, 2))
    return graph.add(Activation("swish"), y) if layer.flag("activation") else y


@lowers("skip_group_norm")
def skip_group_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A sum followed by a group norm; the last output is the sum.

    An addend of up to 2 axes applies to all positions.
    """
    total, positions = layer.input(), (-3, -2) if layer.flag("channels_last") else (-2, -1)
    for addend in filter(None, map(layer.optional_input, (3, 4))):
        total = graph.binary("add", total, graph.add(Unsqueeze(positions), addend) if addend.rank < 3 else addend)
    return [_runtime_group_norm(layer, graph, total), total]


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis, stash = layer.input(), layer.integer("axis", -1), stated_dtype(layer, "stash_type")
    if x.shape is None:
        return keep(layer, graph, like(x.fact), *[Fact(None, stash)] * 2)
    first = axis_index(axis, x.rank)
    if has_output(layer, 1) or has_output(layer, 2):
        return keep(layer, graph, like(x.fact), *[Fact(x.shape[:first] + (1,) * (x.rank - first), stash)] * 2)
    op = LayerNorm(tuple(range(first, x.rank)), _epsilon(layer), centers=layer.kind != "rms_norm")
    return [graph.add(op, x, _weight(layer, graph, 1), _weight(layer, graph, 2))]


@lowers("skip_norm")
def skip_norm(layer: Layer, graph: Builder) -> Sequence[Slot | None]:
    """A sum followed by a layer norm or RMS norm. The last output is the sum."""
    centers = layer.kind != "rms_norm"
    total = layer.input()
    for index in (1, 4 if centers else 3):
        if addend := layer.optional_input(index):
            total = graph.binary("add", total, addend)
    scale, bias = layer.optional_input(2), layer.optional_input(3) if centers else None
    y = graph.add(LayerNorm((-1,), _epsilon(layer), centers), total, scale, bias)
    if has_output(layer, 1) or has_output(layer, 2):
        statistic = Fact(total.shape and (*total.shape[:-1], 1), "float32")
        return [y, *graph.opaque(_FOR_TRAINING, [total], statistic, statistic), total]
    return [y, None, None, total]


@lowers("lp_norm")
def lp_norm(layer: Layer, graph: Builder) -> Slot:
    """LpNormalization gives 0 for a norm of 0. A lower bound near the type's smallest number has the same effect."""
    x = layer.input()
    tiny = 2.0**-24 if x.dtype == "float16" else 2.0**-126
    return graph.add(LpNorm((layer.integer("axis", -1),), layer.real("p", 2), tiny, "least_norm"), x)


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LRN((1,), layer.integer("size"), *map(layer.real, ("alpha", "beta", "bias"))), layer.input())
