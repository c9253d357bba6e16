"""Layers whose output has the shape of their inputs: activations, normalisations and arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from netloupe.formats.acuity.inputs import known_dtype
from netloupe.formats.acuity.rules.layer import Layer, Rules, TraitRules
from netloupe.model import Dim, Shape
from netloupe.rules import Outcome, Traits
from netloupe.rules.dims import axis_index, input_shapes
from netloupe.rules.elementwise import broadcast


def _same(layer: Layer) -> Outcome:
    return Outcome([layer.shape()] * len(layer.node.outputs))


def _typed_by(parameter: str) -> Callable[[Layer], Outcome]:
    return lambda layer: Outcome([layer.shape()], dtypes=[known_dtype(layer.node.get(parameter))])


def _channels(layer: Layer) -> Dim:
    shape = layer.shape()
    return shape[1 if layer.dialect.is_channels_first and len(shape) > 1 else -1] if shape else None


def _with_weights(layer: Layer, shape: Shape | None, is_firm: bool = True) -> Outcome:
    """All the weights of its operator have this shape."""
    labels = [weight.name for weight in layer.node.operator.weights] if layer.node.operator else []
    return Outcome([layer.shape()], weights=layer.weights(dict.fromkeys(labels, shape), is_firm=is_firm))


def _channel_norm(layer: Layer) -> Outcome:
    """An instance normalisation names the axes that it averages over; the one that is left holds the channels."""
    shape, averaged = layer.shape(), layer.integers("axis")
    if shape and averaged:
        kept = set(range(1, len(shape))) - {axis_index(axis, len(shape)) for axis in averaged}
        return _with_weights(layer, (shape[kept.pop()] if len(kept) == 1 else None,), is_firm=len(shape) == 4)
    return _with_weights(layer, (_channels(layer),), is_firm=layer.node.kind in ("batch_norm", "instance_norm"))


def _layer_norm(layer: Layer) -> Outcome:
    shape, stated = layer.shape(), layer.node.attributes
    if shape is None:
        return _with_weights(layer, None)
    parameter = "axis" if "axis" in stated and "axis_list" not in stated else "axis_list"
    axes = {axis_index(axis, len(shape)) for axis in layer.integers(parameter)}
    return _with_weights(layer, tuple(dim if axis in axes else 1 for axis, dim in enumerate(shape)))


def _prelu(layer: Layer) -> Outcome:
    ones = () if layer.dialect.is_channels_first else (1,) * (len(layer.shape() or ()) - 1)
    return _with_weights(layer, (*ones, _channels(layer)), is_firm=False)


def _multiply(layer: Layer) -> Outcome:
    shapes = input_shapes(layer.node)
    first, axis = shapes[0], layer.integer("axis")
    if len(shapes) == 1:
        scale = (first[axis_index(axis, len(first))] if first else None,)
        labels = ("scale", "bias") if layer.flag("bias") else ("scale",)
        return Outcome(shapes, weights=layer.weights(dict.fromkeys(labels, scale), is_firm=False))
    if layer.dialect.is_channels_first and first and shapes[1] and len(shapes[1]) < len(first):
        # As in Caffe's Scale layer, the second input starts at the axis.
        shapes[1] += (1,) * (len(first) - axis_index(axis, len(first)) - len(shapes[1]))
    return Outcome([broadcast(shapes)], weights=())


def _where(layer: Layer) -> Outcome:
    return Outcome([broadcast(input_shapes(layer.node))], dtypes=[layer.node.inputs[-1].current_dtype])


def _numbers(**parameters: str) -> Callable[[Layer], Traits]:
    def traits(layer: Layer) -> Traits:
        numbers: Mapping[str, float] = {key: layer.number(name) for key, name in parameters.items()}
        return Traits(settings={key: number for key, number in numbers.items() if math.isfinite(number)})

    return traits


def _lrn_traits(layer: Layer) -> Traits:
    return Traits(settings={"mode": "within" if "within" in layer.word("type") else "across"})


RULES: Rules = {
    **dict.fromkeys(("same", "leaky_relu", "clamp", "clip", "softmax", "lrn", "norm"), _same),
    "cast": _typed_by("out_data_type"),
    "bucketize": _typed_by("out_type"),
    "to_float": lambda layer: Outcome([layer.shape()], dtypes=["float32"]),
    "channel_norm": _channel_norm,
    "layer_norm": _layer_norm,
    "prelu": _prelu,
    "multiply": _multiply,
    "where": _where,
}
TRAITS: TraitRules = {
    **dict.fromkeys(("norm", "channel_norm", "layer_norm"), _numbers(epsilon="eps")),
    "leaky_relu": _numbers(slope="leaky_ratio"),
    "clamp": _numbers(min="relu_clamp_bottom", max="relu_clamp_top"),
    "clip": _numbers(min="clip_value_min", max="clip_value_max"),
    "softmax": lambda layer: Traits(settings=layer.axis_setting(layer.integer("sf_axis"))),
    "lrn": _lrn_traits,
}
