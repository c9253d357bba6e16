"""Normalisations, softmax and running sums. Channels are always the last axis."""

from __future__ import annotations

from netloupe.dialects.tensorflow.norms import lrn_op
from netloupe.formats.dlc.lower.common import (
    integer,
    integers,
    keeps_shape,
    operand,
    optional_operand,
    optional_weight,
    stated_real,
)
from netloupe.ops import (
    Builder,
    ChannelAffine,
    CumSum,
    GroupNorm,
    Layer,
    LayerNorm,
    LpNorm,
    Slot,
    Softmax,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import scaled
from netloupe.ops.shapes import axis_indices
from netloupe.rules import Lowerings

lowers = Lowerings()

_NEGLIGIBLE_EPSILON = 1.01e-12


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    """Batch normalisation. The converter has folded the mean and the variance into the scale and the bias."""
    return graph.add(ChannelAffine(-1), layer.input(), operand(layer, graph, 1), optional_operand(layer, graph, 2))


def _batch_norm_v3(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    shape = x.shape[-1:] if x.shape else (None,)
    scale, bias = (optional_weight(layer, weight.name, shape) for weight in layer.operator.weights)
    if scale is None:
        raise UnknownShapeError("the file has no scale for it")
    return graph.add(ChannelAffine(-1), x, scale, bias)


def _group_norm(layer: Layer, graph: Builder, groups: int | None) -> Slot:
    op = GroupNorm(groups, stated_real(layer, "epsilon"), axis=-1)
    return graph.add(op, layer.input(), optional_operand(layer, graph, 1), optional_operand(layer, graph, 2))


def _layer_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    axes = axis_indices(integers(layer, "axes"), x.rank)
    if not axes:
        raise UnknownShapeError("it has no axes to normalise")
    # The scale and the bias have only the normalised axes.
    skipped = tuple(axis - axes[0] for axis in range(axes[0], x.rank) if axis not in axes)
    weights = [
        graph.add(Unsqueeze(skipped), weight) if weight and skipped and weight.rank == len(axes) else weight
        for weight in (optional_operand(layer, graph, 1), optional_operand(layer, graph, 2))
    ]
    return graph.add(LayerNorm(tuple(axes), stated_real(layer, "epsilon"), layer.kind == "layer_norm"), x, *weights)


def _l2_norm(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("axis")  # `axes` takes its place
    axes = integers(layer, "axes" if "axes" in layer.stated_names else "axis")
    epsilon = layer.real("epsilon", 1e-12)
    if epsilon > _NEGLIGIBLE_EPSILON:
        graph.inexact("it is not known whether its epsilon bounds the norm or the norm's square")
    return graph.add(LpNorm(axes, 2.0, epsilon, "least_norm"), layer.input())


def _lrn(layer: Layer, graph: Builder) -> Slot:
    op = lrn_op(integer(layer, "radius"), *(stated_real(layer, name) for name in ("alpha", "beta", "bias")))
    return graph.add(op, layer.input())


@lowers("normalization")
@keeps_shape
def normalization(layer: Layer, graph: Builder) -> Slot:
    match layer.kind:
        case "batch_norm" if len(layer.operator.weights) == 2:
            return _batch_norm_v3(layer, graph)
        case "instance_norm":
            return _group_norm(layer, graph, None)
        case "group_norm":
            return _group_norm(layer, graph, layer.integer("group", 1))
        case "layer_norm" | "rms_norm":
            return _layer_norm(layer, graph)
        case "l2_normalize":
            return _l2_norm(layer, graph)
        case "lrn":
            return _lrn(layer, graph)
    raise UnknownShapeError("its type of normalisation is not known")


@lowers("along_axis")
@keeps_shape
def along_axis(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if layer.kind == "cumulative_sum":
        return graph.add(CumSum(integer(layer, "axis"), layer.flag("exclusive"), layer.flag("reverse")), x)
    if layer.kind not in ("softmax", "log_softmax"):
        raise UnknownShapeError("what it computes along its axis is not known")
    x = scaled(graph, x, layer.real("beta", 1))
    return graph.add(Softmax(integer(layer, "axis", -1), log=layer.kind == "log_softmax"), x)
