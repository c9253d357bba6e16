"""Layers that normalise or rescale."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.caffe.lower.phase import Phase, PhasedLowering, refuse_training
from netloupe.formats.caffe.lower.settings import channels, image_input, real, with_shape
from netloupe.formats.caffe.lower.weights import Blobs, blobs
from netloupe.model import Details, Shape, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    LRN,
    BatchNorm,
    Builder,
    ChannelAffine,
    Layer,
    LayerNorm,
    LpNorm,
    PRelu,
    ShapeError,
    Slot,
    Softmax,
    Unary,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import align, mean_variance_norm
from netloupe.ops.op import like, resized
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_SEGNET_EPSILON = 1e-9


def _lacks_channels(x: Slot) -> bool:
    return x.shape is not None and x.rank < 2


def _without_channels(graph: Builder, x: Slot) -> Slot:
    return graph.opaque("its input has no axis of channels", [x], like(x.fact))[0]


def _by_batch(graph: Builder, x: Slot, epsilon: float, weights: Blobs) -> Slot:
    """Batch normalisation by the statistics of the input itself."""
    if x.shape is None:
        return graph.unknown(x)
    y = graph.add(LayerNorm((0, *range(2, x.rank)), epsilon), x)
    return graph.add(ChannelAffine(1), y, weights["scale"], weights.get("bias")) if "scale" in weights else y


def batch_norm(phase: Phase, layer: Layer, graph: Builder) -> Slot:
    """BatchNorm. Its stored statistics are sums, which are divided by the factor; a factor of 0 makes them 0."""
    x, epsilon = layer.input(), real(layer, graph, "eps")
    each = (channels(x),)
    weights = blobs(layer, mean=each, variance=each, factor=(1,), scale=each, bias=each)
    if _lacks_channels(x):
        return _without_channels(graph, x)
    uses_stored = layer.raw("use_global_stats")
    if uses_stored is False:
        return _by_batch(graph, x, epsilon, weights)
    if uses_stored is None and phase.is_training(layer):
        refuse_training(graph, "uses the statistics of each batch")
    elif not isinstance(uses_stored, bool | None):
        graph.inexact("its use_global_stats is neither true nor false")
    factor = weights["factor"]
    if "scale" in weights and layer.weight_numbers(factor) not in (None, (1,)):
        graph.inexact("the versions of NVCaffe differ in whether they divide by its factor")
    is_unused, zero = graph.binary("equal", factor, 0), graph.scalar(0, factor.dtype)
    inverse = graph.add(Where(), is_unused, zero, graph.add(Unary("reciprocal"), factor))
    mean, variance = (graph.binary("mul", weights[label], inverse) for label in ("mean", "variance"))
    return graph.add(BatchNorm(1, epsilon), x, weights.get("scale"), weights.get("bias"), mean, variance)


def fork_batch_norm(phase: Phase, layer: Layer, graph: Builder) -> Sequence[Slot]:
    """The forks' BN. PSPNet's and TSN's store statistics; SegNet's uses the batch's, or has them folded in."""
    x = layer.input()
    each = (1, channels(x), 1, 1)
    weights = blobs(layer, scale=each, bias=each, mean=each, variance=each)
    if _lacks_channels(x):
        y = _without_channels(graph, x)
    elif "mean" in weights:
        if layer.raw("frozen") is not True and phase.is_training(layer):
            refuse_training(graph, "uses the statistics of each batch")
        vectors = (weights[label] for label in ("scale", "bias", "mean", "variance"))
        y = graph.add(BatchNorm(1, real(layer, graph, "eps")), x, *vectors)
    elif layer.choice("bn_mode", {"LEARN": True, "INFERENCE": False}, False):
        y = _by_batch(graph, x, _SEGNET_EPSILON, weights)
    else:
        y = graph.add(ChannelAffine(1), x, weights["scale"], weights["bias"])
    if layer.output_count < 2:
        return [y]
    return [y, *graph.opaque("it also gives the batch's statistics", [x], *[resized(x.fact, each)] * 2)]


BY_PHASE: dict[str, PhasedLowering] = {"batch_norm": batch_norm, "fork_batch_norm": fork_batch_norm}


@lowers("channel_weights")
def channel_weights(layer: Layer, graph: Builder) -> Slot:
    """PReLU, and SSD's Normalize. Their weight has one value for each channel, or one for all."""
    x = layer.input()
    each = () if layer.flag("channel_shared") else (channels(x),)
    weights = blobs(layer, slope=each, scale=each)
    if _lacks_channels(x):
        return _without_channels(graph, x)
    if "slope" in weights:
        return graph.add(PRelu(1), x, weights["slope"])
    is_whole_sample = layer.flag("across_spatial")
    if is_whole_sample and x.shape is None:
        return graph.unknown(x)
    norm = LpNorm(tuple(range(1, x.rank if is_whole_sample else 2)), epsilon=real(layer, graph, "eps"))
    return graph.add(ChannelAffine(1), graph.add(norm, x), weights["scale"])


@lowers("scale")
def scale(layer: Layer, graph: Builder) -> Slot:
    """Scale and Bias. The operand is a second bottom or a weight, and is aligned with the input from `axis` on."""
    x, second, axis = layer.input(), layer.optional_input(1), layer.integer("axis", 1)
    shape = second.shape if second else _learned_shape(x.shape, axis, layer.integer("num_axes", 1))
    layer.ignore("num_axes")
    if x.shape is not None and shape:
        axis = axis_index(axis, x.rank)
        if conflicts(x.shape[axis : axis + len(shape)], shape):
            details: Details = {"shape": shape, "other_shape": x.shape, "axis": axis}
            message = f"can't line up {format_shape(shape)} with {format_shape(x.shape)} from axis {axis}"
            raise ShapeError(message, details=details)
    weights = blobs(layer, scale=shape, bias=shape)
    factor, bias = weights.get("scale"), weights.get("bias")
    if second:
        factor, bias = (None, second) if layer.kind == "bias" else (second, bias)
    elif shape is not None and len(shape) < 2 and (shape or x.shape is None or x.rank > 1):
        return graph.add(ChannelAffine(axis if shape else 1), x, factor, bias)
    if x.shape is None or any(operand and operand.shape is None for operand in (factor, bias)):
        return graph.opaque("the shape of its input is not known", [x], like(x.fact))[0]
    factor, bias = (align(graph, each, x.rank, axis) if each and each.shape else each for each in (factor, bias))
    y = graph.binary("mul", x, factor) if factor else x
    y = graph.binary("add", y, bias) if bias else y
    return graph.named(with_shape(y, x.shape), x.fact.axes)


def _learned_shape(shape: Shape | None, axis: int, count: int) -> Shape | None:
    if count == 0:
        return ()
    if shape is None:
        return (None,) if count == 1 else None
    axis = axis_index(axis, len(shape))
    if not -1 <= count <= len(shape) - axis:
        details: Details = {"shape": shape, "value": count, "axis": axis}
        raise ShapeError(f"{format_shape(shape)} does not have {count} axes from axis {axis} on", details=details)
    return shape[axis:] if count == -1 else shape[axis : axis + count]


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    """Local response normalisation. Within a channel, Caffe adds 1 whatever `k` is."""
    size = layer.integer("local_size", 5)
    if size % 2 == 0:
        graph.report(ShapeError("needs an odd local_size", "invalid-attribute"))
    alpha, beta, k = (real(layer, graph, name) for name in ("alpha", "beta", "k"))
    axes, bias = layer.choice("norm_region", {"ACROSS_CHANNELS": ((1,), k), "WITHIN_CHANNEL": ((2, 3), 1.0)}, ((1,), k))
    return graph.add(LRN(axes, size or 1, alpha, beta, bias), image_input(layer))


@lowers("mvn")
def mvn(layer: Layer, graph: Builder) -> Slot:
    """MVN. Its epsilon is added to the standard deviation, not the variance, and its top has at least four axes."""
    x, epsilon = layer.input(), real(layer, graph, "eps")
    if x.shape is None:
        return graph.unknown(x)
    if x.rank < 4:
        x = graph.add(Unsqueeze(tuple(range(x.rank, 4))), x)
    axes = tuple(range(1 if layer.flag("across_channels") else 2, x.rank))
    return mean_variance_norm(graph, x, axes, epsilon, layer.flag("normalize_variance", True))


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), layer.integer("axis", 1)
    return graph.add(Softmax(axis if x.shape is None else axis_index(axis, x.rank)), x)
