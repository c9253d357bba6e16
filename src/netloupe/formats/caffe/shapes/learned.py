"""The layers with weights, apart from convolutions."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.formats.caffe.shapes.settings import (
    best_shape,
    channels,
    flag,
    implied,
    number,
    numbers,
    placeholder_reason,
    width,
)
from netloupe.model import Node, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules import Outcome, Rule, ShapeError, Traits
from netloupe.rules.dims import axis_index, input_shape, product


def _inner_product(node: Node) -> Outcome:
    shape, outputs, axis = input_shape(node), width(node), number(node, "axis")
    if shape is None and axis == 1:
        shape = (None, None)
    batch = None if shape is None else shape[: axis_index(axis, len(shape))]
    inputs = None if shape is None else product(shape[axis:])
    weight = (inputs, outputs) if flag(node, "transpose") else (outputs, inputs)
    sized = best_shape(node, weight)
    return Outcome(
        [None if batch is None else (*batch, outputs)],
        None if batch is None or sized is None else element_count((*batch, *sized)),
        implied(node, weight=weight, bias=(outputs,)),
        axes="nc",
        reason=placeholder_reason(node),
    )


def _embed(node: Node) -> Outcome:
    shape, outputs = input_shape(node), width(node)
    weights = implied(node, weight=(width(node, "input_dim"), outputs), bias=(outputs,))
    return Outcome([None if shape is None else (*shape, outputs)], weights=weights, reason=placeholder_reason(node))


def _batch_norm(node: Node) -> Outcome:
    shape = input_shape(node)
    each = (channels(shape),)
    return Outcome([shape], weights=implied(node, mean=each, variance=each, factor=(1,), scale=each, bias=each))


def _channel_weights(node: Node) -> Outcome:
    """One value for each channel, or one for all."""
    shape = input_shape(node)
    each = () if flag(node, "channel_shared") else (channels(shape),)
    return Outcome([shape], weights=implied(node, slope=each, scale=each))


def _scale(node: Node) -> Outcome:
    """Also Bias. The operand is a second bottom or a weight, and lines up with the input from `axis` on."""
    shape = input_shape(node)
    operand = input_shape(node, 1) if len(node.inputs) > 1 else _learned_operand(node, shape)
    if shape is not None and operand and len(node.inputs) > 1:
        axis = axis_index(number(node, "axis"), len(shape))
        if conflicts(shape[axis : axis + len(operand)], operand):
            raise ShapeError(f"can't line up {format_shape(operand)} with {format_shape(shape)} from axis {axis}")
    return Outcome([shape], weights=implied(node, scale=operand, bias=operand))


def _learned_operand(node: Node, shape: Shape | None) -> Shape | None:
    count = number(node, "num_axes")
    if count == 0:
        return ()
    if shape is None:
        return (None,) if count == 1 else None
    axis = axis_index(number(node, "axis"), len(shape))
    if not -1 <= count <= len(shape) - axis:
        raise ShapeError(f"{format_shape(shape)} does not have {count} axes from axis {axis} on")
    return shape[axis:] if count == -1 else shape[axis : axis + count]


def _recurrent(node: Node, gates: int) -> Outcome:
    """Time comes first. A third bottom, before any states, is an input that is the same at each step."""
    shape, flags, hidden = input_shape(node), input_shape(node, 1), width(node)
    if shape is not None and (len(shape) < 2 or conflicts(shape[:2], flags)):
        raise ShapeError(
            f"needs steps × streams first in both bottoms, but gets {format_shape(shape)} and {format_shape(flags)}"
        )
    steps, streams = (None, None) if shape is None else shape[:2]
    static = input_shape(node, 2) if len(node.inputs) > 2 else None
    rows = product((gates, hidden))
    weights = implied(
        node,
        input_weight=(rows, None if shape is None else product(shape[2:])),
        bias=(rows,),
        static_weight=(rows, None if static is None else product(static[1:])),
        hidden_weight=(rows, hidden),
        output_weight=(hidden, hidden),
        output_bias=(hidden,),
    )
    products = [
        element_count(
            (
                1 if tensor.label == "static_weight" else steps,
                streams,
                element_count(best_shape(node, tensor.shape, tensor.label)),
            )
        )
        for tensor in weights
        if tensor.role == "weight"
    ]
    states = [(1, streams, hidden)] * (len(node.outputs) - 1)
    macs = None if None in products else sum(filter(None, products))
    return Outcome([(steps, streams, hidden), *states], macs, weights, reason=placeholder_reason(node))


def _parameter(node: Node) -> Outcome:
    shape = tuple(numbers(node, "shape"))
    return Outcome([shape], weights=implied(node, value=shape))


def _batch_norm_traits(node: Node) -> Traits:
    return Traits(settings={"epsilon": float(node.get("eps"))})


RULES: Mapping[str, Rule] = {
    "inner_product": _inner_product,
    "embed": _embed,
    "batch_norm": _batch_norm,
    "channel_weights": _channel_weights,
    "scale": _scale,
    "lstm": lambda node: _recurrent(node, 4),
    "rnn": lambda node: _recurrent(node, 1),
    "parameter": _parameter,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {"batch_norm": _batch_norm_traits}
