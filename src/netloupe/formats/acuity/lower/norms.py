"""Normalisations and softmax."""

from __future__ import annotations

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import (
    NOT_KNOWN,
    SettingLowerings,
    channel_axis,
    reshaped_weight,
    unknown_weights,
)
from netloupe.formats.acuity.lower.parameters import integers, word
from netloupe.model import Dim, Shape
from netloupe.ops import (
    LRN,
    BatchNorm,
    Builder,
    ChannelAffine,
    GroupNorm,
    Layer,
    LayerNorm,
    LpNorm,
    Slot,
    Softmax,
    Unary,
)
from netloupe.ops.compose import scaled
from netloupe.ops.op import like
from netloupe.ops.shapes import axis_index, axis_indices, size_along

lowers = SettingLowerings()


def _weights(layer: Layer, shape: Shape | None, is_checked: bool = True) -> dict[str, Slot]:
    """All weights that the layer's operator has, each of this shape."""
    labels = [weight.name for weight in layer.operator.weights]
    return {
        label: layer.weight(label, shape if is_checked or not layer.has_weight(label) else None) for label in labels
    }


def _channels(x: Slot, setting: Setting) -> Dim:
    return size_along(x.shape or None, channel_axis(x, setting))


def _unknown(graph: Builder, x: Slot, why: str = NOT_KNOWN) -> Slot:
    return graph.opaque(why, [x], like(x.fact))[0]


@lowers("channel_norm")
def channel_norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """A batch normalisation; or, for another operator, the shapes of one with a weight for each channel."""
    x = layer.input()
    weights = _weights(layer, (_channels(x, setting),), is_checked=layer.kind == "batch_norm")
    if weights.keys() != {"gamma", "beta", "mean", "variance"} or not x.shape:
        return _unknown(graph, x)
    op = BatchNorm(channel_axis(x, setting), layer.real("eps", 0.0))
    return graph.add(op, x, *(weights[label] for label in ("gamma", "beta", "mean", "variance")))


@lowers("given_statistics")
def given_statistics(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Normalises by the mean and the variance in its further inputs."""
    x = layer.input()
    weights = _weights(layer, (_channels(x, setting),))
    if layer.input_count != 3 or not x.shape:
        return _unknown(graph, x)
    factor = graph.add(Unary("rsqrt"), graph.binary("add", layer.input(2), layer.real("eps")))
    normalised = graph.binary("mul", graph.binary("sub", x, layer.input(1)), factor)
    return graph.add(ChannelAffine(channel_axis(x, setting)), normalised, weights.get("scale"), weights.get("bias"))


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x = layer.input()
    if not x.shape or x.rank < 3:
        _weights(layer, (_channels(x, setting),), is_checked=False)
        return _unknown(graph, x)
    bias, scale = (reshaped_weight(layer, graph, label, (_channels(x, setting),)) for label in ("bias", "scale"))
    return graph.add(GroupNorm(layer.count("num_groups"), layer.real("eps"), channel_axis(x, setting)), x, scale, bias)


@lowers("instance_norm")
def instance_norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Instance normalisation. The layer names the axes to average over, and the remaining one holds the channels."""
    x, averaged = layer.input(), integers(layer, "axis")
    kept = [channel_axis(x, setting)]
    if x.shape and averaged:
        kept = sorted(set(range(1, x.rank)) - set(axis_indices(averaged, x.rank)))
    channels = size_along(x.shape or None, kept[0]) if len(kept) == 1 else None
    weights = _weights(layer, (channels,), is_checked=len(x.shape or ()) == 4)
    are_vectors = all(weight.shape == (channels,) for weight in weights.values())
    if not x.shape or x.rank < 3 or len(kept) != 1 or 0 in axis_indices(averaged, x.rank) or not are_vectors:
        return _unknown(graph, x, "which of its axes holds the channels is not known")
    if kept[0] % x.rank != channel_axis(x, setting) % x.rank:
        graph.inexact("the toolkit applies its weights along another axis than the one that it keeps")
    return graph.add(GroupNorm(None, layer.real("eps"), kept[0]), x, weights.get("scale"), weights.get("bias"))


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """Layer and RMS normalisation. The older form of the latter has `axis` instead of `axis_list`."""
    x = layer.input()
    if x.shape is None:
        _weights(layer, None)
        return graph.unknown(x)
    layer.ignore("axis")
    name = "axis" if layer.states("axis") and not layer.states("axis_list") else "axis_list"
    axes = axis_indices(integers(layer, name), x.rank)
    weights = _weights(layer, tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape)))
    if not axes:
        return _unknown(graph, x, "it names no axis")
    op = LayerNorm(tuple(axes), layer.real("eps", 0.0), centers=layer.kind != "rms_norm")
    return graph.add(op, x, weights.get("scale"), weights.get("bias"))


@lowers("norm")
def norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    unknown_weights(layer)
    return _unknown(graph, layer.input())


@lowers("l2_norm")
def l2_norm(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """L2 normalisation, with a scale for each channel if the operator has one."""
    x = layer.input()
    scale = _weights(layer, (_channels(x, setting),), is_checked=False).get("scale")
    axes = integers(layer, "l2n_dim") if layer.states("l2n_dim") else tuple(range(len(x.shape or ())))
    if not x.shape or not axes or not all(-x.rank <= axis < x.rank for axis in axes):
        return _unknown(graph, x, "the axes of its norm are not known")
    axis = channel_axis(x, setting)
    if scale and scale.shape not in ((1,), (x.shape[axis],)):
        return _unknown(graph, x, "its scale is no vector along the channels")
    x = graph.add(LpNorm(tuple(axis_indices(axes, x.rank)), 2, layer.real("eps"), "least_sum"), x)
    return graph.add(ChannelAffine(axis), x, scale) if scale else x


@lowers("lrn")
def lrn(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x, size = layer.input(), layer.integer("local_size", 1)
    if len(x.shape or ()) != 4 or size < 1 or size % 2 == 0:
        return _unknown(graph, x, "it needs an image and an odd size")
    axes: tuple[int, ...] = (axis_index(channel_axis(x, setting), 4),)
    if word(layer, "type") != "norm_across_channels":
        graph.inexact("the toolkit normalises across channels, although its type says otherwise")
        axes = tuple(axis for axis in (1, 2, 3) if axis not in axes)
    # TensorFlow's alpha is for the sum of the squares, not for their mean.
    alpha = layer.real("alpha", 0.0) * (size if layer.op.endswith("_tf") else 1)
    return graph.add(LRN(axes, size, alpha, layer.real("beta", 0.0), layer.real("bias", 1.0)), x)


@lowers("softmax")
def softmax(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    x, axis, beta = layer.input(), layer.integer("sf_axis", -1), layer.real("beta", 1.0)
    rank = len(x.shape or ())
    if rank and not -rank <= axis < rank:
        return _unknown(graph, x, f"its input has no axis {axis}")
    if setting.dialect is not Dialect.TENSORFLOW and rank > 2 and (axis - channel_axis(x, setting)) % rank:
        graph.inexact("on the Caffe platform, it is not known in which layout its axis is counted")
    return graph.add(Softmax(axis, layer.kind == "log_softmax"), scaled(graph, x, beta))
