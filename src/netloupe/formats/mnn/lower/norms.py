"""Normalisations, and factors for each channel."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.mnn.lower.operands import format_of, layout_of, packed_only
from netloupe.formats.mnn.schema import NC4HW4
from netloupe.model import Dim
from netloupe.model.shape import element_count
from netloupe.ops import (
    LRN,
    Activation,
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
from netloupe.ops.compose import align, moments, reshape
from netloupe.ops.shapes import axis_indices, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("scale")
def scale(layer: Layer, graph: Builder) -> Slot:
    x, axis = layer.input(), -1 if layout_of(layer) == "nhwc" else 1
    packed_only(layer, graph)
    if layer.weight_labels is None:
        channels = (layer.integer("channels") or size_along(x.shape, axis),)
        return graph.add(
            ChannelAffine(axis), x, layer.weight("scaleData", channels), layer.weight("biasData", channels)
        )
    return graph.add(ChannelAffine(axis), x, layer.weight("scaleData"), layer.optional_weight("biasData"))


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Softmax(layer.integer("axis")), layer.input())


def _affine(layer: Layer, graph: Builder, shape: Sequence[Dim], prefix: str = "") -> list[Slot]:
    """Gamma and beta, reshaped to `shape` if they have that many elements. Empty unless the layer has both."""
    labels = f"{prefix}gamma", f"{prefix}beta"
    if not all(map(layer.has_weight, labels)):
        layer.ignore_weights(*labels)
        return []
    count = element_count(tuple(shape))
    return [reshape(graph, w, shape) if w.shape == (count,) else w for w in map(layer.weight, labels)]


def last_axes_norm(layer: Layer, graph: Builder, x: Slot, axes: Sequence[int], prefix: str = "") -> Slot:
    """Apply a LayerNorm table over these axes. `prefix` names a table that is nested in another."""
    first = min(axis_indices(axes, x.rank), default=x.rank)
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.known_shape)][first:]
    if len(axes) == 1 and not isinstance(shape[0], int) and layer.has_weight(f"{prefix}gamma"):
        shape[0] = size_along(layer.weight(f"{prefix}gamma").shape, 0)
    weights = _affine(layer, graph, shape, prefix)
    if weights and element_count(tuple(shape)) is None:
        return graph.unknown(x, x.shape)
    op = LayerNorm(tuple(axes), layer.real(f"{prefix}epsilon"), centers=not layer.flag(f"{prefix}useRMSNorm"))
    return graph.add(op, x, *weights)


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> list[Slot]:
    """LayerNorm. A packed input has its features as channels; two are added first, and the sum is the first output."""
    x, stated, groups = layer.input(), layer.integers("axis"), layer.count("group")
    is_packed = NC4HW4 in (layer.text("defaultDimentionFormat"), format_of(layer))
    if is_packed:
        if any(size != 1 for size in x.known_shape[2:]) or groups > 1:
            graph.inexact("MNN normalises a packed tensor only if it has a height and a width of 1")
        if layer.input_count == 2 == layer.output_count:
            x = graph.binary("add", x, layer.input(1))
            return [x, last_axes_norm(layer, graph, x, (1,))]
        return [last_axes_norm(layer, graph, x, (1,))]
    if groups > 1:
        return [_norm_in_groups(layer, graph, x, groups)]
    axes = axis_indices(stated, x.rank)
    if stated and stated[-1] in (-1, x.rank - 1) and len(stated) <= x.rank:  # then only their number counts
        axes = list(range(x.rank - len(stated), x.rank))
    elif not axes or axes[-1] - axes[0] >= len(axes):
        graph.inexact("it names no axes, or axes that are not adjacent")
    return [last_axes_norm(layer, graph, x, axes)]


def _norm_in_groups(layer: Layer, graph: Builder, x: Slot, groups: int) -> Slot:
    """Normalise each sample's elements in `groups` equal runs, whatever its axes are."""
    rows = reshape(graph, x, (size_along(x.shape, 0), groups, -1))
    if None in x.known_shape:
        return graph.unknown(x, x.shape)
    return reshape(graph, last_axes_norm(layer, graph, rows, (2,)), x.known_shape)


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Slot:
    """GroupNorm. A second input has a value for each sample and channel, and is added first."""
    x = layer.input()
    layer.ignore("axis")
    if addend := layer.optional_input(1):
        x = graph.binary("add", x, align(graph, addend, x.rank, 0))
    op = GroupNorm(layer.count("group"), layer.real("epsilon"))
    y = graph.add(op, x, layer.weight("gamma"), layer.weight("beta"))
    return graph.add(Activation("swish"), y) if layer.flag("bSwish") else y


@lowers("gated_norm")
def gated_norm(layer: Layer, graph: Builder) -> Slot:
    """A gated norm over a row for each head. The gate has the heads of a token side by side."""
    x, gate = layer.input(0), layer.input(1)
    layer.ignore("axis")
    y = reshape(graph, last_axes_norm(layer, graph, x, (1,)), (-1, *gate.known_shape[1:]))
    return graph.binary("mul", y, graph.add(Activation("swish"), gate))


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    layer.ignore_weights("Adata", "Bdata")
    weights = map(layer.weight, ("slopeData", "biasData", "meanData", "varData"))
    return graph.add(BatchNorm(1, layer.real("epsilon")), layer.input(), *weights)


@lowers("instance_norm")
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    """InstanceNorm. Before 2020, its operator code meant BatchNorm, which has one input."""
    if layer.input_count == 1:
        return batch_norm(layer, graph)
    x, mean, variance = map(layer.input, range(3))
    factor = graph.add(Unary("rsqrt"), graph.binary("add", variance, layer.real("epsilon")))
    y = graph.binary("mul", graph.binary("sub", x, mean), factor)
    return graph.add(ChannelAffine(1), y, layer.weight("slopeData"), layer.optional_weight("biasData"))


@lowers("moments")
def moments_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    axes = layer.integers("dim")
    if sorted(axes) != [2, 3]:
        graph.inexact("MNN takes the height and the width, whatever its axes are")
    return moments(graph, layer.input(), axes or None, layer.flag("keepDims"))


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    size, axes = layer.count("localSize"), layer.choice("regionType", {0: (1,), 1: (2, 3)})
    if size % 2 == 0:
        graph.inexact("its window has an even size")
    return graph.add(LRN(axes, size, *map(layer.real, ("alpha", "beta", "bias"))), layer.input())


@lowers("normalize")
def normalize(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("channelShared")  # the converter repeats a shared scale
    op = LpNorm((1, 2, 3) if layer.flag("acrossSpatial") else (1,), epsilon=layer.real("eps"))
    return graph.add(ChannelAffine(1), graph.add(op, layer.input()), layer.weight("scale"))
