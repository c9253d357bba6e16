"""Normalisations."""

from __future__ import annotations

from netloupe.formats.coreml.program.lower.operands import optional_weight, weight
from netloupe.ops import LRN, BatchNorm, Builder, GroupNorm, Layer, LayerNorm, LpNorm, Slot, Unsqueeze
from netloupe.ops.shapes import axis_indices
from netloupe.rules import Lowerings

lowers = Lowerings()


def _scale_and_bias(layer: Layer, graph: Builder, x: Slot) -> list[Slot | None]:
    return [optional_weight(layer, graph, name, x) for name in ("gamma", "beta")]


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    statistics = [weight(layer, graph, name, x) for name in ("mean", "variance")]
    return graph.add(BatchNorm(1, layer.real("epsilon")), x, *_scale_and_bias(layer, graph, x), *statistics)


@lowers("instance_norm")
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return graph.add(GroupNorm(None, layer.real("epsilon")), x, *_scale_and_bias(layer, graph, x))


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    """Layer norm. Its gamma and beta have only the normalised axes, which need not be the last."""
    x = layer.input()
    axes = axis_indices(layer.integers("axes") or range(x.rank), x.rank)
    skipped = tuple(axis - axes[0] for axis in range(axes[0], x.rank) if axis not in axes) if axes else ()
    weights = [
        graph.add(Unsqueeze(skipped), each) if each and skipped else each for each in _scale_and_bias(layer, graph, x)
    ]
    return graph.add(LayerNorm(tuple(axes), layer.real("epsilon")), x, *weights)


@lowers("l2_norm")
def l2_norm(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm((-3, -2, -1), epsilon=layer.real("epsilon")), layer.input())


@lowers("local_response_norm")
def local_response_norm(layer: Layer, graph: Builder) -> Slot:
    size = layer.count("size")
    if size % 2 == 0:
        graph.inexact("it is not defined on which side an even window is longer")
    return graph.add(LRN((1,), size, layer.real("alpha"), layer.real("beta"), layer.real("k")), layer.input())
