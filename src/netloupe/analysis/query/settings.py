"""A layer's settings in the terms that all formats share, as its operations give them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from netloupe import ops
from netloupe.analysis.operations import SPATIAL, Operations, axis_name, input_of, pools_globally, windows_of
from netloupe.model import Node

Setting = str | float | Sequence[float] | Sequence[str]
"""A setting's value. A list of words holds synonyms, the usual one first."""

_OTHER_NAMES = {"linear": ["linear", "bilinear"], "cubic": ["cubic", "bicubic"], "edge": ["edge", "replicate"]}
_MOVES = (ops.Transpose, ops.Concat, ops.Split, ops.Pad)
_NEED_NO_MOVES = (
    ops.Conv,
    ops.ConvTranspose,
    ops.Pool,
    ops.Dense,
    ops.MatMul,
    ops.Recurrent,
    ops.Attention,
    ops.Softmax,
)


def settings_of(node: Node) -> dict[str, Setting]:
    """A layer's format-neutral settings. If several of its steps have the same setting, the first counts."""
    operations = Operations(node)
    # Next to such an operation, a transpose or a pad is only a detail of the lowering, and not a setting.
    hides_moves = any(isinstance(step.op, _NEED_NO_MOVES) for step in operations.steps)
    settings: dict[str, Setting] = {}
    for step in reversed(operations.steps):
        if not (hides_moves and isinstance(step.op, _MOVES)):
            settings.update(_window_settings(step))
            settings.update(_other_settings(step))
    if node.kind == "convolution" and "kernel" not in settings and operations.first(ops.Dense):  # its input is a vector
        settings |= {"kernel": [1, 1], "stride": [1, 1], "dilation": [1, 1], "padding": [0, 0], "groups": 1}
    if (scalar := operations.scalar) is not None:
        settings["scalar"] = scalar
    return settings


def _window_settings(step: ops.Step) -> Iterator[tuple[str, Setting]]:
    if windows := windows_of(step):
        yield "kernel", [window.kernel for window in windows]
        yield "stride", [window.stride for window in windows]
        yield "dilation", [window.dilation for window in windows]
        before, after = [window.pad_before for window in windows], [window.pad_after for window in windows]
        yield "padding", "same" if any(w.same for w in windows) else before if before == after else before + after
    elif pools_globally(step):
        yield "kernel", "global"
    if isinstance(step.op, ops.Conv | ops.ConvTranspose | ops.ChannelShuffle | ops.GroupNorm) and step.op.groups:
        yield "groups", step.op.groups


def _other_settings(step: ops.Step) -> Iterator[tuple[str, Setting]]:
    match op := step.op:
        case ops.BatchNorm() | ops.GroupNorm() | ops.LayerNorm() | ops.LpNorm():
            yield "epsilon", op.epsilon
        case ops.Activation(function="relu" | "leaky_relu"):
            yield "slope", op.alpha
        case ops.Clip():
            yield from ((name, end) for name, end in (("min", op.low), ("max", op.high)) if math.isfinite(end))
        case ops.Transpose():
            yield "order", [axis % len(op.order) for axis in op.order]
        case ops.Concat() | ops.Split() | ops.Softmax() | ops.ArgReduce() | ops.TopK() | ops.CumSum():
            named = (slot.fact for slot in step.inputs if slot and slot.fact.axes)
            yield "axis", axis_name(next(named, input_of(step)), op.axis)
        case ops.Resize() | ops.Pad():
            yield "mode", _OTHER_NAMES.get(op.mode, op.mode)
        case ops.LRN():
            is_within = len(op.axes) > 1 or any(axis_name(input_of(step), axis) in SPATIAL for axis in op.axes)
            yield "mode", "within" if is_within else "across"
