"""Normalisations."""

from __future__ import annotations

from netloupe.dialects.aten import norms
from netloupe.dialects.aten.lower.arguments import integers, keeps_shape, parameter, required_parameter, sizes
from netloupe.ops import BatchNorm, Builder, GroupNorm, Layer, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()

_USUAL_EPSILON = 1e-5
_RANKS_WITHOUT_BATCH = {"nn.InstanceNorm1d": 2, "nn.InstanceNorm2d": 3, "nn.InstanceNorm3d": 4}


def _affine(layer: Layer) -> tuple[Slot | None, Slot | None]:
    return parameter(layer, "weight"), parameter(layer, "bias")


def _by_stored_statistics(layer: Layer, graph: Builder, axis: int) -> Slot:
    statistics = required_parameter(layer, "running_mean"), required_parameter(layer, "running_var")
    return graph.add(BatchNorm(axis, layer.real("eps", _USUAL_EPSILON)), layer.input(), *_affine(layer), *statistics)


@lowers("batch_norm")
@keeps_shape
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    return _by_stored_statistics(layer, graph, 1)


@lowers("instance_norm")
@keeps_shape
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    has_batch = x.shape is None or len(x.shape) != _RANKS_WITHOUT_BATCH.get(layer.alias)
    if layer.flag("track_running_stats"):
        return _by_stored_statistics(layer, graph, int(has_batch))
    for name in ("running_mean", "running_var"):  # the function only updates them
        parameter(layer, name)
    op = GroupNorm(None, layer.real("eps", _USUAL_EPSILON), int(has_batch), has_batch)
    return graph.add(op, x, *_affine(layer))


@lowers("group_norm")
@keeps_shape
def group_norm(layer: Layer, graph: Builder) -> Slot:
    op = GroupNorm(layer.count("num_groups"), layer.real("eps", _USUAL_EPSILON))
    return graph.add(op, layer.input(), *_affine(layer))


@lowers("layer_norm")
@keeps_shape
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    count = len(sizes(layer, graph, "normalized_shape"))
    return norms.layer_norm(graph, layer.input(), count, *_affine(layer), layer.real("eps", _USUAL_EPSILON))


@lowers("rms_norm")
@keeps_shape
def rms_norm(layer: Layer, graph: Builder) -> Slot:
    count = len(sizes(layer, graph, "normalized_shape"))
    return norms.rms_norm(graph, layer.input(), count, parameter(layer, "weight"), layer.optional_real("eps"))


@lowers("normalize")
@keeps_shape
def normalize(layer: Layer, graph: Builder) -> Slot:
    dims = integers(layer, graph, "dim", (1,))
    return norms.normalize(graph, layer.input(), layer.real("p", 2), dims, layer.real("eps", 1e-12))


@lowers("local_response_norm")
@keeps_shape
def local_response_norm(layer: Layer, graph: Builder) -> Slot:
    settings = layer.count("size"), layer.real("alpha", 1e-4), layer.real("beta", 0.75), layer.real("k", 1)
    return norms.local_response_norm(graph, layer.input(), *settings)
