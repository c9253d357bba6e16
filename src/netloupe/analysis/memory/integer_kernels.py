"""Classifies a layer as an integer runtime sees it: a quantiser, an integer kernel, or float work."""

from __future__ import annotations

from typing import Literal, NamedTuple

from netloupe import ops
from netloupe.ops import Lowered, Slot, Step

_MOVES = (
    *(ops.Identity, ops.Reshape, ops.Flatten, ops.Squeeze, ops.Unsqueeze, ops.Transpose, ops.ChannelShuffle),
    *(ops.Slice, ops.Split, ops.Gather, ops.GatherElements, ops.Pad, ops.Expand, ops.Tile),
    *(ops.DepthToSpace, ops.SpaceToDepth),
)
_OF_ONE_OPERAND = (*_MOVES, ops.Pool, ops.AdaptivePool, ops.Resize, ops.Softmax, ops.ArgReduce, ops.Clip)
_PRODUCTS = (ops.Conv, ops.Dense, ops.MatMul)


class Role(NamedTuple):
    """A layer's class. A "move" only rearranges elements, and a "clamp" only limits them; both have integer kernels."""

    kind: Literal["quantize", "dequantize", "kernel", "move", "clamp", "float"]
    operands: frozenset[int] = frozenset()
    """The indices of the inputs that hold data, and not a bias, a scale, a shape or indices."""


FLOAT = Role("float")


def role_of(lowered: Lowered) -> Role:
    if lowered.inexact or lowered.bodies or not lowered.outputs:
        return FLOAT
    return _as_quantizer(lowered) or _as_kernel(lowered)


def _as_quantizer(lowered: Lowered) -> Role | None:
    """The role of a layer that is one Quantize or Dequantize, apart from casts and a clip. `None` for others."""
    steps: list[Step] = []
    slot = lowered.outputs[0] if len(lowered.outputs) == 1 else None
    while slot and slot.source == "step":
        step = lowered.steps[slot.index]
        if not isinstance(step.op, ops.Cast | ops.Identity):
            steps.append(step)
        slot = step.inputs[0] if step.inputs else None
    if slot is None or slot.source != "input":
        return None
    match [step.op for step in reversed(steps)]:
        case [ops.Dequantize()]:
            return Role("dequantize", frozenset([slot.index]))
        case [ops.Quantize()] | [ops.Quantize(), ops.Clip()]:
            return Role("quantize", frozenset([slot.index]))
    return None


def _as_kernel(lowered: Lowered) -> Role:
    """The role of any other layer: "float" unless every operation on its data has an integer kernel."""
    inputs: set[int] = set()
    steps: dict[int, ops.Op] = {}
    waiting = list(lowered.outputs)
    while waiting:
        slot = waiting.pop()
        if slot is None or slot.source == "weight":
            return FLOAT
        if slot.source == "input":
            inputs.add(slot.index)
        elif slot.index not in steps:
            step = lowered.steps[slot.index]
            if not (operands := _biased_product(step, lowered) or _integer_operands(step)):
                return FLOAT
            steps[slot.index] = step.op
            waiting += operands
    work = [op for op in steps.values() if not isinstance(op, _MOVES)]
    is_clamp = len(work) == len(steps) and all(isinstance(op, ops.Clip) or op == ops.Activation("relu") for op in work)
    return Role("move" if not work else "clamp" if is_clamp else "kernel", frozenset(inputs))


def _biased_product(step: Step, lowered: Lowered) -> tuple[Slot | None, ...]:
    """The product that a step adds a bias to, if that product is in the same layer."""
    if not (isinstance(step.op, ops.Binary) and step.op.function == "add"):
        return ()
    made = (slot for slot in step.inputs if slot and slot.source == "step")
    return tuple(slot for slot in made if isinstance(lowered.steps[slot.index].op, _PRODUCTS))


def _integer_operands(step: Step) -> tuple[Slot | None, ...]:
    """The operands that an integer kernel takes as codes; empty if runtimes can't be relied on to have one."""
    match step.op:
        case ops.Softmax(log=True) | ops.Pool("l2") | ops.AdaptivePool("l2"):
            return ()
        case ops.Binary("add" | "mul") | ops.Concat():
            return step.inputs
        case ops.Activation("relu" | "leaky_relu" | "sigmoid"):
            return step.inputs[:1]
        case ops.Where():
            return step.inputs[1:]
    return step.inputs[: 2 if isinstance(step.op, _PRODUCTS) else 1 if isinstance(step.op, _OF_ONE_OPERAND) else 0]
