"""Normalisations and losses."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import data_layout
from netloupe.formats.tensorflow.lower.settings import ranked
from netloupe.ops import BatchNorm, Builder, ChannelAffine, Layer, LayerNorm, OneHot, Reduce, Slot, Softmax, Unary
from netloupe.ops.compose import cast, moments, real_size, scaled
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()


def _blended(graph: Builder, stored: Slot, own: Slot, factor: float) -> Slot:
    """A running statistic, moved toward that of the batch."""
    return own if factor == 1 else graph.binary("add", scaled(graph, stored, 1 - factor), scaled(graph, own, factor))


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """FusedBatchNorm. Its further outputs are the updated running statistics and the values that the gradient needs."""
    x, scale, offset, mean, variance = map(layer.input, range(5))
    layout = data_layout(layer, 3 if len(layer.text("data_format")) == 5 else 2)
    axis, factor = layout.index("c"), layer.real("exponential_avg_factor")
    wide = graph.named(cast(graph, ranked(graph, x, len(layout)), scale.dtype), layout)
    running = used = mean, variance
    if layer.flag("is_training"):
        axes = tuple(each for each in range(len(layout)) if each != axis)
        used = moments(graph, wide, axes, keeps_axes=False)
        count = real_size(graph, product(wide.known_shape[each] for each in axes))
        correction = graph.binary("div", count, graph.binary("max", graph.binary("sub", count, 1), 1))
        unbiased = graph.binary("mul", used[1], correction)
        running = _blended(graph, mean, used[0], factor), _blended(graph, variance, unbiased, factor)
        # Keras 2 writes a layer normalisation in this way.
        normalized = graph.add(LayerNorm(axes, layer.real("epsilon")), wide)
        result = graph.add(ChannelAffine(axis), normalized, scale, offset)
    else:
        result = graph.add(BatchNorm(axis, layer.real("epsilon")), wide, scale, offset, mean, variance)
    result = cast(graph, result, x.dtype)
    return [result, *running, *used, *([graph.scalar(0, scale.dtype)] if layer.output_count > 5 else [])]


@lowers("old_batch_norm")
def old_batch_norm(layer: Layer, graph: Builder) -> Slot:
    x, mean, variance, offset, scale = map(layer.input, range(5))
    op = BatchNorm(-1, layer.real("variance_epsilon"))
    return graph.add(op, x, scale if layer.flag("scale_after_normalization") else None, offset, mean, variance)


@lowers("contrast")
def contrast(layer: Layer, graph: Builder) -> Slot:
    x = layer.input(0)
    mean = graph.add(Reduce("mean", (-3, -2), keeps_axes=True), x)
    distance = graph.binary("mul", graph.binary("sub", x, mean), cast(graph, layer.input(1), x.dtype))
    return graph.binary("add", distance, mean)


@lowers("l2_loss")
def l2_loss(layer: Layer, graph: Builder) -> Slot:
    return scaled(graph, graph.add(Reduce("sum_square", None), layer.input()), 0.5)


@lowers("cross_entropy")
def cross_entropy(layer: Layer, graph: Builder) -> Sequence[Slot]:
    scores, labels = ranked(graph, layer.input(0), 2), layer.input(1)
    if layer.op.startswith("Sparse"):
        off, on = (graph.scalar(number, scores.dtype) for number in (0, 1))
        labels = graph.add(OneHot(scores.known_shape[1]), ranked(graph, labels, 1), off, on)
    terms = graph.binary("mul", labels, graph.add(Unary("neg"), graph.add(Softmax(-1, log=True), scores)))
    return graph.add(Reduce("sum", (1,)), terms), graph.binary("sub", graph.add(Softmax(-1), scores), labels)
