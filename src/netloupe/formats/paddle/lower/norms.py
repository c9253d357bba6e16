"""Normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import activations
from netloupe.formats.paddle.lower.settings import channel_axis, with_length
from netloupe.ops import LRN, BatchNorm, Builder, ChannelAffine, GroupNorm, Layer, LayerNorm, LpNorm, Slot
from netloupe.ops.compose import cast, reshape
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()


def _weights(layer: Layer, graph: Builder, *indices: int) -> Sequence[Slot | None]:
    """Optional weights, cast to the input's type. A float16 model stores them as float32."""
    dtype = layer.input(0).dtype
    return [weight and cast(graph, weight, dtype) for weight in map(layer.optional_input, indices)]


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("momentum")
    is_testing = layer.flag("is_test") > layer.flag("trainable_statistics")
    if not (layer.flag("use_global_stats") or is_testing):
        graph.inexact("it was saved for training, and normalises by each batch's own statistics")
    x = layer.input(0)
    op = BatchNorm(0 if x.shape is not None and x.rank == 1 else channel_axis(layer), layer.real("epsilon"))
    mean, variance = (cast(graph, layer.input(index), x.dtype) for index in (1, 2))
    return graph.add(op, x, *_weights(layer, graph, 3, 4), mean, variance)


@lowers("channel_affine")
def channel_affine(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ChannelAffine(channel_axis(layer)), layer.input(0), layer.input(1), layer.input(2))


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    """Layer norm. Its scale and bias are flat, however many axes it covers."""
    x = layer.input(0)
    first = axis_index(layer.integer("begin_norm_axis"), x.rank)
    covered = x.known_shape[first:]
    weights = [w and reshape(graph, w, covered) if len(covered) > 1 else w for w in _weights(layer, graph, 1, 2)]
    return graph.add(LayerNorm(tuple(range(first - x.rank, 0)), layer.real("epsilon")), x, *weights)


@lowers("rms_norm")
def rms_norm(layer: Layer, graph: Builder) -> Slot:
    with_length("normalized_shape", layer.integers("normalized_shape") or (1,), 1)
    return graph.add(LayerNorm((-1,), layer.real("epsilon"), centers=False), layer.input(0), *_weights(layer, graph, 1))


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Slot:
    groups = layer.count("groups") if layer.defines("groups") else None
    op = GroupNorm(groups, layer.real("epsilon"), channel_axis(layer))
    return graph.add(op, layer.input(0), *_weights(layer, graph, 1, 2))


@lowers("l2_normalize")
def l2_normalize(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("is_test")
    return graph.add(LpNorm((layer.integer("axis"),), 2.0, layer.real("epsilon")), layer.input(0))


@lowers("lrn")
def lrn(layer: Layer, graph: Builder) -> Slot:
    """Local response normalisation. Paddle's alpha applies to the sum of the squares, not to their mean."""
    size = layer.count("n")
    op = LRN((channel_axis(layer),), size, layer.real("alpha") * size, layer.real("beta"), layer.real("k"))
    return graph.add(op, layer.input(0))


@lowers("softmax")
def softmax(layer: Layer, graph: Builder) -> Slot:
    return activations.softmax(graph, layer.input(0), layer.integer("axis"), layer.kind == "log_softmax")
