"""Normalisations, and other layers with a weight for each channel."""

from __future__ import annotations

from typing import Any, Literal

from netloupe import ops
from netloupe.formats.ncnn.lower.operands import float_input, keeps_shape, optional_weight, seen_as, weight
from netloupe.model import Details
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.compose import mean_variance_norm, reshape
from netloupe.ops.dims import differs, per_group
from netloupe.ops.norms import weight_problem
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_EPSILON_USES: dict[Any, Literal["add_to_sum", "least_norm", "least_sum"]] = {
    0: "add_to_sum",
    1: "least_norm",
    2: "least_sum",
}
_LEAST_DEVIATION = 1e-4


@lowers("by_channel")
def by_channel(layer: Layer, graph: Builder) -> Slot:
    """Layers whose weights have one number for each index of the outermost axis. A single slope applies to all."""
    x, kind = float_input(layer, graph), layer.kind
    layer.ignore("affine", "bias_term", "bias_data_size", "scale_data_size", "num_slope")
    _check_channels(layer, graph, x)
    if kind in ("bias", "instance_norm") and len(x.shape or "chw") < 3:
        graph.inexact("its input has no channel axis, so the runtime takes all of it for one channel")
    if kind == "batch_norm":
        return _batch_norm(layer, graph, x)
    if kind == "prelu":
        return graph.add(ops.PRelu(0), x, weight(layer, "slope"))
    if kind == "bias":
        return graph.add(ops.ChannelAffine(0), x, None, weight(layer, "bias"))
    if kind == "scale":
        if layer.input_count > 1 and (layer.flag("bias_term") or layer.has_weight("scale")):
            graph.inexact("it has both a second input and weights")
        scale = (
            graph.add(ops.Flatten(), float_input(layer, graph, 1)) if layer.input_count > 1 else weight(layer, "scale")
        )
        return graph.add(ops.ChannelAffine(0), x, scale, optional_weight(layer, "bias"))
    if kind in ("group_norm", "instance_norm"):
        op = ops.GroupNorm(layer.optional_integer("group"), layer.real("eps", 0), axis=0, has_batch=False)
        if not graph.problem:
            return graph.add(op, x, optional_weight(layer, "gamma"), optional_weight(layer, "beta"))
    return graph.opaque("what it computes is not known", [x], like(x.fact))[0]


def _check_channels(layer: Layer, graph: Builder, x: Slot) -> None:
    labels, channels = layer.weight_labels, size_along(x.shape, 0)
    groups, size = layer.optional_integer("group"), layer.integer("channels", 0) or None
    if labels:
        size = element_count(weight(layer, labels[0]).shape)
    if layer.input_count > 1:
        size = element_count(layer.input(1).shape)
    if groups is not None:
        per_group(size, groups, "channels")
    if not differs(channels, size) or (size == 1 and layer.kind == "prelu"):
        return
    if labels:
        graph.report(weight_problem(labels[0], size, channels))
    elif layer.input_count > 1 or groups is not None:
        details: Details = {"value": size, "expected": channels, "unit": "channels"}
        raise ShapeError(f"is set up for {size} channels, but its input has {channels}", details=details)


def _batch_norm(layer: Layer, graph: Builder, x: Slot) -> Slot:
    scale, bias, mean, variance = (weight(layer, label) for label in ("slope", "bias", "mean", "var"))
    epsilon = layer.real("eps", 0)
    if not epsilon:  # the runtime replaces a standard deviation of 0 with a small number
        least = graph.scalar(_LEAST_DEVIATION**2, variance.dtype)
        variance = graph.add(ops.Where(), graph.binary("equal", variance, 0), least, variance)
    return graph.add(ops.BatchNorm(0, epsilon), x, scale, bias, mean, variance)


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    """Normalise the last axes that together have `affine_size` elements, or else all axes but the channels."""
    x, size = float_input(layer, graph), layer.integer("affine_size", 0)
    weights = [optional_weight(layer, label) for label in ("gamma", "beta")]
    shape = x.shape or (None,)
    spans = [element_count(shape[-count:]) for count in range(1, max(len(shape), 2))]
    count = spans.index(size) + 1 if size in spans else len(spans)
    if size > 0 and None in spans[: count - 1]:
        graph.inexact("a size that is free decides which axes it normalises")
        count = spans.index(None) + 1
    if x.shape is None:
        graph.inexact("the shape of its input is not known")
    if layer.flag("affine") and size not in spans and None not in spans:
        graph.report(weight_problem("gamma", size, shape[-1], "features"))
        return graph.unknown(x, x.shape)
    sizes = shape[-count:]
    if count > 1 and spans[count - 1] is None and any(weights):
        return graph.opaque("a size that is free decides the shape of its weights", [x], like(x.fact))[0]
    op = ops.LayerNorm(tuple(range(-count, 0)), layer.real("eps", 0), centers=layer.kind != "rms_norm")
    return graph.add(op, x, *(reshape(graph, each, sizes) if each and count > 1 else each for each in weights))


@lowers("lrn")
@keeps_shape
def lrn(layer: Layer, graph: Builder) -> Slot:
    x, size, alpha = float_input(layer, graph), layer.count("local_size"), layer.real("alpha")
    axes = layer.choice("region_type", {0: (0,), 1: (1, 2)})
    if x.shape is not None and x.rank != 3:
        raise UnknownShapeError("its input is no image")
    if size % 2 == 0:
        graph.inexact("its window has an even size, on which runtimes differ")
    return graph.add(ops.LRN(axes, size, alpha, layer.real("beta"), layer.real("bias")), x)


@lowers("mvn")
@keeps_shape
def mvn(layer: Layer, graph: Builder) -> Slot:
    x, epsilon = float_input(layer, graph), layer.real("eps")
    if x.rank < 3:
        raise UnknownShapeError("its input has no channel axis")
    axes = tuple(range(0 if layer.flag("across_channels") else 1, x.rank))
    return mean_variance_norm(graph, x, axes, epsilon, layer.flag("normalize_variance"))


@lowers("normalize")
@keeps_shape
def normalize(layer: Layer, graph: Builder) -> Slot:
    given, scale = float_input(layer, graph), weight(layer, "scale")
    x = seen_as(graph, given, max(given.rank, 3))
    axes = (0,) * layer.flag("across_channel") + tuple(range(1, x.rank)) * layer.flag("across_spatial")
    op = ops.LpNorm(axes, 2, layer.real("eps"), layer.choice("eps_mode", _EPSILON_USES, "least_sum"))
    used, count = 1 if layer.flag("channel_shared") else size_along(x.shape, 0), element_count(scale.shape) or 0
    layer.ignore("scale_data_size")
    if not axes:
        return graph.add(ops.Identity(), given)
    if isinstance(used, int) and count < used:
        raise UnknownShapeError("it has fewer scales than channels")
    if differs(count, used):
        scale = graph.add(ops.Slice((ops.Span(0, 0, used),)), scale)
    return seen_as(graph, graph.add(ops.ChannelAffine(0), graph.add(op, x), scale), given.rank)
