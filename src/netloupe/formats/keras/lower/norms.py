"""Normalisations, and layers that scale."""

from __future__ import annotations

from netloupe.formats.keras.lower.operands import (
    along,
    argument,
    as_tensor,
    axes_of,
    compute_dtype,
    operand,
    port,
    take,
    weight,
)
from netloupe.formats.keras.lower.products import EPSILON
from netloupe.model import Shape
from netloupe.ops import BatchNorm, Builder, ChannelAffine, GroupNorm, Identity, Layer, LayerNorm, LpNorm, Slot, Unary
from netloupe.ops.compose import cast, moments, scaled
from netloupe.ops.shapes import axis_indices, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _widened(layer: Layer, graph: Builder) -> Slot:
    """The input, widened to at least float32. Keras normalises in float32 even under a half-precision policy."""
    x = take(layer, graph, as_real=True)
    return x if x.dtype == "float64" else cast(graph, x, "float32")


def _affine(layer: Layer, graph: Builder, x: Slot, shape: Shape | None) -> list[Slot | None]:
    pairs = (("gamma", "scale"), ("beta", "center"))
    return [weight(layer, graph, label, shape, x.dtype) if layer.flag(switch) else None for label, switch in pairs]


def _sizes(x: Slot, axes: tuple[int, ...]) -> tuple[list[int], Shape]:
    ordered = axis_indices(axes, x.rank)
    return ordered, tuple(x.known_shape[axis] for axis in ordered)


@lowers("batch_norm")
def batch_norm(layer: Layer, graph: Builder) -> Slot:
    if layer.flag("training") and layer.flag("trainable", True):
        graph.inexact("it is called as in training, and so normalises by the statistics of each batch")
    x, axes, epsilon = _widened(layer, graph), layer.integers("axis") or (-1,), layer.real("epsilon")
    shape: Shape = (size_along(x.shape, axes[0]),)
    if len(axes) > 1:  # Keras 2 keeps the other axes, with size 1
        shape = tuple(size if axis in _sizes(x, axes)[0] else 1 for axis, size in enumerate(x.known_shape))
    gamma, beta = _affine(layer, graph, x, shape)
    mean, variance = (weight(layer, graph, label, shape, x.dtype) for label in ("moving_mean", "moving_variance"))
    for label in ("moving_stddev", "renorm_mean", "renorm_stddev") if layer.flag("renorm") else ():
        layer.weight(label, shape)  # only training reads them
    if len(axes) == 1:
        return cast(graph, graph.add(BatchNorm(axes[0], epsilon), x, gamma, beta, mean, variance), compute_dtype(layer))
    y = graph.binary(
        "mul", graph.binary("sub", x, mean), graph.add(Unary("rsqrt"), scaled(graph, variance, 1, epsilon))
    )
    y = graph.binary("mul", y, gamma) if gamma else y
    return cast(graph, graph.binary("add", y, beta) if beta else y, compute_dtype(layer))


def _layer_norm(layer: Layer, graph: Builder, x: Slot, epsilon: float, *affine: Slot | None) -> Slot:
    axes = layer.integers("axis") or (-1,)
    if x.shape is not None:
        affine = tuple(each and along(graph, each, _sizes(x, axes)[0], x.rank) for each in affine)
    if layer.flag("rms_scaling"):  # despite its name, it divides by the deviation from the mean
        y = graph.binary(
            "mul", x, graph.add(Unary("rsqrt"), scaled(graph, moments(graph, x, axes, True)[1], 1, epsilon))
        )
        return graph.binary("mul", y, affine[0]) if affine[0] else y
    return graph.add(LayerNorm(axes, epsilon, centers=layer.kind != "rms_norm"), x, *affine)


@lowers("layer_norm")
def layer_norm(layer: Layer, graph: Builder) -> Slot:
    x = _widened(layer, graph)
    shape = None if x.shape is None else _sizes(x, layer.integers("axis") or (-1,))[1]
    if layer.kind == "rms_norm" or layer.flag("rms_scaling"):
        layer.ignore("center", "scale")
        affine: list[Slot | None] = [
            weight(layer, graph, "scale" if layer.kind == "rms_norm" else "gamma", shape, x.dtype)
        ]
    else:
        affine = _affine(layer, graph, x, shape)
    return cast(graph, _layer_norm(layer, graph, x, layer.real("epsilon"), *affine), compute_dtype(layer))


def _optional(layer: Layer, graph: Builder, name: str, x: Slot) -> Slot | None:
    given = argument(layer, name)
    return None if given is None else as_tensor(graph, given, x.dtype)


@lowers("layer_norm_function")
def layer_norm_function(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    affine = [_optional(layer, graph, each.name, x) for each in layer.operator.inputs[1:]]
    return _layer_norm(layer, graph, x, layer.real("epsilon", EPSILON), *affine)


@lowers("batch_norm_function")
def batch_norm_function(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    affine = [_optional(layer, graph, name, x) for name in ("scale", "offset")]
    statistics = [operand(layer, graph, index, x.dtype) for index in (1, 2)]
    return graph.add(BatchNorm(layer.integer("axis"), layer.real("epsilon")), x, *affine, *statistics)


@lowers("group_norm")
def group_norm(layer: Layer, graph: Builder) -> Slot:
    if port(layer, "mask"):
        graph.inexact("it leaves masked elements out of its statistics")
    x, axis, groups = _widened(layer, graph), layer.integer("axis"), layer.integer("groups")
    op = GroupNorm(None if groups == -1 else groups, layer.real("epsilon"), axis)
    return cast(graph, graph.add(op, x, *_affine(layer, graph, x, (size_along(x.shape, axis),))), compute_dtype(layer))


@lowers("unit_norm")
def unit_norm(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm(layer.integers("axis"), 2, 1e-12, "least_sum"), take(layer, graph, as_real=True))


@lowers("normalize_function")
def normalize_function(layer: Layer, graph: Builder) -> Slot:
    x, axes = operand(layer, graph), axes_of(layer)
    axes = tuple(range(x.rank)) if axes is None else axes
    if layer.defines("order"):
        return graph.add(LpNorm(axes, layer.real("order"), layer.real("epsilon", EPSILON), "least_norm"), x)
    return graph.add(LpNorm(axes, 2, layer.real("epsilon"), "least_sum"), x)


@lowers("normalization")
def normalization(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph, as_real=True)
    axes, shape = _sizes(x, layer.integers("axis"))
    layer.ignore_weights("count")
    mean, variance = (
        as_tensor(graph, layer.raw(name), x.dtype)
        if layer.states("mean")
        else weight(layer, graph, name, shape, x.dtype)
        for name in ("mean", "variance")
    )
    if layer.weight_labels is None and not layer.states("mean"):
        layer.weight("count", (), "int64")
    mean, variance = (along(graph, each, axes[len(axes) - each.rank :], x.rank) for each in (mean, variance))
    deviation = graph.binary("max", graph.add(Unary("sqrt"), variance), EPSILON)
    if layer.flag("invert"):
        return graph.binary("add", graph.binary("mul", x, deviation), mean)
    return graph.binary("div", graph.binary("sub", x, mean), deviation)


@lowers("rescaling")
def rescaling(layer: Layer, graph: Builder) -> Slot:
    """Rescaling. A list of scales runs along the channels, whose axis is a global setting that we infer from sizes."""
    x = given = take(layer, graph, as_real=True)
    if (scale := layer.raw("scale")) != 1:
        factors = as_tensor(graph, scale, x.dtype)
        if factors.rank == 1 and x.shape and len(x.shape) == 4 and x.shape[-1] != factors.known_shape[0] == x.shape[1]:
            factors = along(graph, factors, [1], 4)
        x = graph.binary("mul", x, factors)
    if (offset := layer.raw("offset")) != 0:
        x = graph.binary("add", x, as_tensor(graph, offset, x.dtype))
    return graph.add(Identity(), x) if x is given else x


@lowers("layer_scale")
def layer_scale(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("init_values")
    x = take(layer, graph, as_real=True)
    return graph.add(ChannelAffine(-1), x, weight(layer, graph, "gamma", (layer.count("projection_dim"),), x.dtype))
