"""Activations, and dropout."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.dialects.aten import activations
from netloupe.formats.paddle.lower.settings import channel_axis, number
from netloupe.model.shape import element_count
from netloupe.ops import Activation, Builder, Clip, Flatten, Identity, Layer, PRelu, Reduce, Reshape, Slot, Unary
from netloupe.ops.compose import rectifier, reshape, scaled, split_evenly, tanh_shrink
from netloupe.ops.dims import per_group
from netloupe.ops.shapes import axis_index
from netloupe.rules import Lowerings

lowers = Lowerings()

_SINGLE: Mapping[str, Callable[[Layer], Activation | Clip]] = {
    "relu": lambda layer: Activation("relu"),
    "relu6": lambda layer: Clip(0, 6),
    "sigmoid": lambda layer: Activation("sigmoid"),
    "logsigmoid": lambda layer: Activation("log_sigmoid"),
    "tanh": lambda layer: Activation("tanh"),
    "swish": lambda layer: Activation("swish"),
    "silu": lambda layer: Activation("swish"),
    "softsign": lambda layer: Activation("softsign"),
    "mish": lambda layer: Activation("mish"),
    "hardswish": lambda layer: Activation("hard_swish", 1 / 6, 0.5),
    "hardsigmoid": lambda layer: Activation("hard_sigmoid", layer.real("slope"), layer.real("offset")),
    "hardtanh": lambda layer: Clip(layer.real("t_min"), layer.real("t_max")),
    "leaky_relu": lambda layer: rectifier(layer.real("negative_slope")),
    "elu": lambda layer: Activation("elu", layer.real("alpha")),
    "celu": lambda layer: Activation("celu", layer.real("alpha")),
    "selu": lambda layer: Activation("selu", layer.real("alpha"), layer.real("scale")),
    "gelu": lambda layer: Activation("gelu_tanh" if layer.flag("approximate") else "gelu"),
    "hardshrink": lambda layer: Activation("shrink", layer.real("threshold")),
    "softshrink": lambda layer: Activation("shrink", layer.real("threshold"), layer.real("threshold")),
}
_COMPOSED: Mapping[str, Callable[[Layer, Builder, Slot], Slot]] = {
    "softplus": lambda layer, graph, x: activations.softplus(graph, x, layer.real("beta"), layer.real("threshold")),
    "thresholded_relu": lambda layer, graph, x: activations.threshold(
        graph, x, layer.real("threshold"), layer.real("value")
    ),
    "tanh_shrink": lambda layer, graph, x: tanh_shrink(graph, x),
    "stanh": lambda layer, graph, x: scaled(
        graph, graph.add(Activation("tanh"), scaled(graph, x, layer.real("scale_a"))), layer.real("scale_b")
    ),
    "soft_relu": lambda layer, graph, x: graph.add(
        Activation("softplus"), graph.add(Clip(-layer.real("threshold"), layer.real("threshold")), x)
    ),
}


@lowers(*_SINGLE)
def activation(layer: Layer, graph: Builder) -> Slot:
    """An activation. Current kernels ignore the settings that old programs have for relu6, swish and hardswish."""
    return graph.add(_SINGLE[layer.operator.rule](layer), layer.input(0))


@lowers(*_COMPOSED)
def composed_activation(layer: Layer, graph: Builder) -> Slot:
    return _COMPOSED[layer.operator.rule](layer, graph, layer.input(0))


@lowers("prelu")
def prelu(layer: Layer, graph: Builder) -> Slot:
    x, slope, axis = layer.input(0), layer.input(1), channel_axis(layer)
    is_by_element = layer.choice("mode", {"all": False, "channel": False, "element": True})
    if element_count(slope.shape) == 1:
        return graph.add(PRelu(), x, reshape(graph, slope, ()))
    return graph.add(PRelu(), x, slope) if is_by_element else graph.add(PRelu(axis), x, graph.add(Flatten(), slope))


@lowers("logit")
def logit(layer: Layer, graph: Builder) -> Slot:
    x = graph.add(Clip(margin, 1 - margin), layer.input(0)) if (margin := layer.real("eps")) else layer.input(0)
    return graph.add(Unary("log"), graph.binary("div", x, graph.binary("sub", 1, x)))


@lowers("maxout")
def maxout(layer: Layer, graph: Builder) -> Slot:
    x, groups = layer.input(0), layer.count("groups")
    axis, shape = axis_index(layer.integer("axis"), x.rank), x.known_shape
    grouped = graph.add(Reshape((*shape[:axis], per_group(shape[axis], groups), groups, *shape[axis + 1 :])), x)
    return graph.add(Reduce("max", (axis + 1,)), grouped)


@lowers("swiglu")
def swiglu(layer: Layer, graph: Builder) -> Slot:
    x, other = layer.input(0), layer.optional_input(1)
    gate, value = (x, other) if other else split_evenly(graph, x, -1, 2)
    return graph.binary("mul", graph.add(Activation("swish"), gate), value)


@lowers("dropout")
def dropout(layer: Layer, graph: Builder) -> Slot:
    """Dropout. In its older mode, it scales its input down at inference."""
    x, modes = layer.input(0), {"upscale_in_train": False, "downgrade_in_infer": True, "downscale_in_infer": True}
    share, scales_down = number(layer, graph, "p", x.dtype), layer.choice("mode", modes)
    layer.ignore("seed", "fix_seed", "axis")
    layer.optional_input(1)
    if not layer.flag("is_test") and share != 0:
        graph.inexact("it was saved for training, and drops values at random")
    if not scales_down or share == 0:
        return graph.add(Identity(), x)
    return graph.binary("mul", x, graph.binary("sub", 1, share) if isinstance(share, Slot) else 1 - share)
