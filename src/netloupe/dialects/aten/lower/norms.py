"""Normalisations and dropout."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import norms
from netloupe.dialects.aten.lower.arguments import (
    integer,
    keeps_shape,
    named_input,
    parameter,
    required_parameter,
    sizes,
)
from netloupe.dialects.aten.lower.results import with_training_results
from netloupe.dialects.aten.lower.settings import count, real
from netloupe.model import Fact
from netloupe.ops import BatchNorm, Builder, GroupNorm, Identity, Layer, Reshape, Slot
from netloupe.ops.compose import filled
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_USUAL_EPSILON = 1e-5
_RANKS_WITHOUT_BATCH = {"nn.InstanceNorm1d": 2, "nn.InstanceNorm2d": 3, "nn.InstanceNorm3d": 4}


def _affine(layer: Layer) -> tuple[Slot | None, Slot | None]:
    return parameter(layer, "weight"), parameter(layer, "bias")


def _epsilon(layer: Layer) -> float:
    return layer.real("eps", _USUAL_EPSILON)


def _by_stored_statistics(layer: Layer, graph: Builder, axis: int) -> Slot:
    statistics = required_parameter(layer, "running_mean"), required_parameter(layer, "running_var")
    return graph.add(BatchNorm(axis, _epsilon(layer)), layer.input(), *_affine(layer), *statistics)


def _ignore_stored_statistics(layer: Layer) -> None:
    """Mark the running statistics as read, for a layer that only updates them."""
    for name in ("running_mean", "running_var"):
        parameter(layer, name)


def _ignore_momentum(layer: Layer) -> None:
    layer.ignore("momentum")
    named_input(layer, "momentum")


@keeps_shape
def _batch_norm(layer: Layer, graph: Builder) -> Slot:
    _ignore_momentum(layer)
    if not layer.flag("training"):
        return _by_stored_statistics(layer, graph, 1)
    _ignore_stored_statistics(layer)
    return norms.by_batch_statistics(graph, layer.input(), *_affine(layer), _epsilon(layer))


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, results = layer.input(), [_batch_norm(layer, graph)]
    if layer.output_count <= 1:
        return results
    if not layer.flag("training"):  # the size of the saved statistics then depends on the device
        vector = Fact((size_along(x.shape, 1),), x.dtype)
        return with_training_results(layer, graph, results, *[Fact((None,), x.dtype)] * 2, vector, vector)
    results += norms.statistics(graph, x, (0, *range(2, x.rank)), _epsilon(layer), keeps_axes=False)
    if layer.output_count > len(results):
        stored = required_parameter(layer, "running_mean"), required_parameter(layer, "running_var")
        results += norms.updated_statistics(graph, x, *stored, real(layer, graph, "momentum"))
    return results


@lowers("instance_norm")
@keeps_shape
def instance_norm(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    has_batch = x.shape is None or len(x.shape) != _RANKS_WITHOUT_BATCH.get(layer.alias)
    _ignore_momentum(layer)
    if layer.flag("track_running_stats") or not layer.flag("use_input_stats", True):
        return _by_stored_statistics(layer, graph, int(has_batch))
    _ignore_stored_statistics(layer)
    return norms.in_type_of_weights(
        graph, GroupNorm(None, _epsilon(layer), int(has_batch), has_batch), x, *_affine(layer)
    )


def _groups(layer: Layer, graph: Builder) -> int:
    return count(layer, graph, "group" if layer.defines("group") else "num_groups")


@keeps_shape
def _group_norm(layer: Layer, graph: Builder) -> Slot:
    return norms.in_type_of_weights(
        graph, GroupNorm(_groups(layer, graph), _epsilon(layer)), layer.input(), *_affine(layer)
    )


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    result = _group_norm(layer, graph)
    if layer.output_count <= 1:
        return [result]
    by_group = graph.add(Reshape((0, _groups(layer, graph), -1), copies_zeros=True), layer.input())
    return [result, *norms.statistics(graph, by_group, (2,), _epsilon(layer), keeps_axes=False)]


def _axis_count(layer: Layer, graph: Builder) -> int:
    return len(sizes(layer, graph, "normalized_shape"))


@keeps_shape
def _layer_norm(layer: Layer, graph: Builder) -> Slot:
    return norms.layer_norm(graph, layer.input(), _axis_count(layer, graph), *_affine(layer), _epsilon(layer))


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    result = _layer_norm(layer, graph)
    if layer.output_count <= 1:
        return [result]
    axes = norms.last_axes(_axis_count(layer, graph))
    return [result, *norms.statistics(graph, layer.input(), axes, _epsilon(layer), keeps_axes=True)]


@keeps_shape
def _rms_norm(layer: Layer, graph: Builder) -> Slot:
    weight, eps = parameter(layer, "weight"), layer.optional_real("eps")
    return norms.rms_norm(graph, layer.input(), _axis_count(layer, graph), weight, eps)


@lowers("rms_norm")
def rms_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return with_training_results(layer, graph, [_rms_norm(layer, graph)])


@lowers("weight_norm")
def weight_norm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return norms.weight_norm(graph, layer.input(), layer.input(1), integer(layer, graph, "dim"))


@lowers("dropout")
def dropout(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    layer.ignore("p")
    is_never = not named_input(layer, "p") and layer.raw("p") == 0
    if layer.flag("train" if layer.defines("train") else "training") and not is_never:
        return graph.opaque("it draws random numbers", [x], like(x.fact), like(x.fact, "bool"))
    result = graph.add(Identity(), x)
    return [result, filled(graph, x.known_shape, True, "bool")] if layer.output_count > 1 else [result]
