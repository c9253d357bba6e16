"""Normalisations, and learned scales and biases."""

from __future__ import annotations

from netloupe.formats.coreml.network.lower.operands import (
    CHANNELS,
    data,
    on_images,
    optional_weight,
    require_rank,
    weight,
)
from netloupe.ops import (
    LRN,
    BatchNorm,
    Builder,
    ChannelAffine,
    GroupNorm,
    Layer,
    LayerNorm,
    LpNorm,
    Reduce,
    Slot,
    Softmax,
)
from netloupe.ops.compose import reshape
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("BatchNorm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    x, epsilon, by_sample = data(layer, graph), layer.real("epsilon"), layer.flag("instanceNormalization")
    learned = weight(layer, "gamma"), weight(layer, "beta")
    require_rank(x, 3)
    if not layer.flag("computeMeanVar"):
        return graph.add(BatchNorm(CHANNELS, epsilon), x, *learned, weight(layer, "mean"), weight(layer, "variance"))
    layer.ignore_weights("mean", "variance")
    if by_sample:
        return on_images(graph, x, lambda images: graph.add(GroupNorm(None, epsilon), images, *learned))
    others = tuple(axis for axis in range(-x.rank, 0) if axis != CHANNELS)
    return graph.add(ChannelAffine(CHANNELS), graph.add(LayerNorm(others, epsilon), x), *learned)


@lowers("MVN")
def mean_variance_norm(layer: Layer, graph: Builder) -> Slot:
    x, epsilon = data(layer, graph), layer.real("epsilon")
    axes = (-3, -2, -1) if layer.flag("acrossChannels") else (-2, -1)
    if layer.flag("normalizeVariance"):
        return graph.add(LayerNorm(axes, epsilon), x)
    return graph.binary("sub", x, graph.add(Reduce("mean", axes, keeps_axes=True), x))


@lowers("LayerNormalization")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    op = LayerNorm(tuple(range(-len(layer.integers("normalizedShape")) or -1, 0)), layer.real("eps"))
    return graph.add(op, data(layer, graph), weight(layer, "gamma"), weight(layer, "beta"))


@lowers("L2Normalize")
def l2_normalize(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm((-3, -2, -1), epsilon=layer.real("epsilon")), data(layer, graph))


@lowers("LRN")
def local_response_norm(layer: Layer, graph: Builder) -> Slot:
    op = LRN((1,), layer.count("localSize"), layer.real("alpha"), layer.real("beta"), layer.real("k"))
    return on_images(graph, data(layer, graph), lambda images: graph.add(op, images))


@lowers("Softmax", "SoftmaxND")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Softmax(layer.integer("axis", CHANNELS)), data(layer, graph))


@lowers("Scale", "Bias")
def scale(layer: Layer, graph: Builder) -> Slot:
    """Scale and bias. Each weight is one number, a vector for the channels, or has the last three axes."""
    x, factor, bias = data(layer, graph), optional_weight(layer, "scale"), optional_weight(layer, "bias")
    require_rank(x, 3)
    if all(each.rank == 1 for each in (factor, bias) if each):
        return graph.add(ChannelAffine(CHANNELS), x, factor, bias)

    def aligned(each: Slot) -> Slot:
        return reshape(graph, each, (*each.known_shape, 1, 1)) if each.rank == 1 else each

    x = graph.binary("mul", x, aligned(factor)) if factor else x
    return graph.binary("add", x, aligned(bias)) if bias else x
