"""Describes an operation so that it compares across formats: as a kind, and traits such as "3-D"."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.model import Fact, Shape
from netloupe.ops import Op, Step
from netloupe.ops.shapes import spatial_sizes

_KINDS: Mapping[type[Op], str] = {
    ops.BatchNorm: "batch_norm",
    ops.Cast: "cast",
    ops.ChannelShuffle: "channel_shuffle",
    ops.ChooseScale: "choose_scale",
    ops.Concat: "concat",
    ops.CumSum: "cumulative_sum",
    ops.Dequantize: "dequantize",
    ops.Einsum: "einsum",
    ops.Expand: "expand",
    ops.ExpertDense: "mixture_of_experts",
    ops.Flatten: "reshape",
    ops.GatherElements: "gather_elements",
    ops.GatherND: "gather_nd",
    ops.If: "if",
    ops.Loop: "loop",
    ops.OneHot: "one_hot",
    ops.PRelu: "prelu",
    ops.Quantize: "quantize",
    ops.Range: "range",
    ops.ReadState: "read_variable",
    ops.Reshape: "reshape",
    ops.Scan: "loop",
    ops.ShapeOf: "shape",
    ops.Split: "split",
    ops.Squeeze: "reshape",
    ops.Tile: "tile",
    ops.TopK: "top_k",
    ops.Transpose: "permute",
    ops.Unsqueeze: "reshape",
    ops.Where: "where",
    ops.While: "loop",
    ops.WriteCache: "scatter",
    ops.WriteState: "assign_variable",
}
# The alpha and beta that formats use if they have no such settings.
_USUAL_COEFFICIENTS = {
    "elu": (1.0, 0.0),
    "selu": (1.67326, 1.05070),
    "hard_sigmoid": (1 / 6, 0.5),
    "hard_swish": (1 / 6, 0.5),
}


class Work(NamedTuple):
    """What an operation needs of an operator: a kind, and traits such as "3-D" or "grouped"."""

    kind: str
    traits: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([*self.traits, self.kind])


def _work(kind: str, *traits: str | bool) -> Work:
    """Builds a `Work`, dropping the traits that are given as `False`."""
    return Work(kind, tuple(trait for trait in traits if isinstance(trait, str)))


def step_works(step: Step, fixed: Sequence[bool]) -> Iterator[tuple[Work, ...]]:
    """The ways to run a step, the simplest first. `fixed` says which of its operands are constants."""
    yield from ((work,) for work in _works(step, fixed))
    has_bias = len(step.inputs) > 2 and step.inputs[2] is not None
    add, mul = _work("add", "broadcasting"), _work("mul", "broadcasting")
    if isinstance(step.op, ops.Dense):
        yield (Work("matmul"), add) if has_bias else (Work("matmul"),)
    elif isinstance(step.op, ops.ChannelAffine):
        yield (add,) if step.inputs[1] is None else (mul, add) if has_bias else (mul,)
    elif isinstance(step.op, ops.LayerNorm) and step.op.centers:
        yield (_work("mvn", "any-axes"), mul, add)


def _works(step: Step, fixed: Sequence[bool]) -> list[Work]:
    op, shapes = step.op, [slot.shape for slot in step.inputs if slot]
    match op:
        case ops.Conv() | ops.ConvTranspose():
            return [_convolution(op, shapes[1])]
        case ops.Pool() | ops.AdaptivePool():
            return _pooling(op, shapes[0])
        case ops.Reduce():
            return _reduction(op, step)
        case ops.Activation():
            return [_activation(op)]
        case ops.Clip():
            return _clip(op)
        case ops.Unary(function="square" | "sqrt"):
            return [Work(op.function), _work("pow", "broadcasting"), Work("power")]
        case ops.Unary():
            return [Work(op.function)]
        case ops.Binary():
            return _binary(op, [slot.fact for slot in step.inputs if slot])
        case ops.Dense():
            return [Work("dense")] if fixed[1] else []  # a computed kernel needs a matmul
        case ops.MatMul():
            has_weight = fixed[1] and len(shapes[1] or ()) == 2 and not op.transposes_left
            return [Work("matmul"), Work("dense")] if has_weight else [Work("matmul")]
        case ops.ChannelAffine():
            return [*([Work("bias")] if step.inputs[1] is None else []), Work("scale"), Work("batch_norm")]
        case ops.Gather():
            is_lookup = fixed[0] and op.axis == 0 and not op.batch_axes
            return [_work("gather", op.batch_axes > 0 and "batched"), *[Work("embedding")] * is_lookup]
        case ops.Recurrent():
            return [_recurrent(op, step)]
        case ops.Resize():
            return [_work("resize", op.mode, _resized_axes(step) > 2 and "3-D", op.antialias and "antialiased")]
        case ops.OnnxOp(name="Expand"):
            return [Work(op.name), Work("expand")]
    return [_plain_work(op)]


def _plain_work(op: Op) -> Work:
    """The work of an operation that depends only on its settings, and not on its operands."""
    match op:
        case ops.Pad():
            return _work("pad", "zero" if op.mode == "constant" and op.value == 0 else op.mode)
        case ops.Slice():
            return _work("slice", any(span.step != 1 for span in op.spans) and "strided")
        case ops.DepthToSpace() | ops.SpaceToDepth():
            kind = "depth_to_space" if isinstance(op, ops.DepthToSpace) else "space_to_depth"
            return _work(kind, "CRD" if op.channels_first else "DCR")
        case ops.GroupNorm():
            return Work("instance_norm" if op.groups is None else "group_norm")
        case ops.LayerNorm():
            return Work("layer_norm" if op.centers else "rms_norm")
        case ops.LpNorm():
            return Work(f"l{op.p:g}_normalize")
        case ops.LRN():
            return _work("lrn", len(op.axes) > 1 and "spatial")
        case ops.Softmax():
            return Work("log_softmax" if op.log else "softmax")
        case ops.ArgReduce():
            return Work(f"arg{op.function}")
        case ops.Attention():
            return _work("attention", "dot-product")
        case ops.OnnxOp():
            return Work(op.name)
    return Work(_KINDS.get(type(op), "custom"))


def _convolution(op: ops.Conv | ops.ConvTranspose, kernel: Shape | None) -> Work:
    is_transposed = isinstance(op, ops.ConvTranspose)
    # A transposed convolution's kernel counts all input channels; a normal one counts those of one group.
    is_depthwise = kernel is not None and kernel[op.kernel_layout.index("i")] == (op.groups if is_transposed else 1)
    grouping = "ungrouped" if op.groups == 1 else "depthwise" if is_depthwise else "grouped"
    is_dilated = is_transposed and any(window.dilation > 1 for window in op.windows)
    kind = "deconvolution" if is_transposed else "convolution"
    return _work(kind, f"{len(op.windows)}-D", grouping, is_dilated and "dilated")


def _pooling(op: ops.Pool | ops.AdaptivePool, shape: Shape | None) -> list[Work]:
    sizes = spatial_sizes(shape or (None,) * len(op.layout), op.layout)
    kind, rank = f"{op.function}_pool" if op.function in ("max", "average") else "lp_pool", f"{len(sizes)}-D"
    power = op.function == "l1" and "L1"
    if isinstance(op, ops.Pool):
        is_dilated = any(window.dilation > 1 for window in op.windows)
        works = [_work(kind, rank, "windowed", is_dilated and "dilated", power)]
        is_global = all(
            window.kernel == size and not (window.same or window.pad_before or window.pad_after)
            for window, size in zip(op.windows, sizes, strict=True)
        )
    else:
        is_global = op.is_global
        works = [_work(kind, rank, "global" if is_global else "adaptive", power)]
        pairs = zip(sizes, op.sizes, strict=True)
        if all(isinstance(size, int) and isinstance(n, int) and n and size % n == 0 for size, n in pairs):
            works.append(_work(kind, rank, "windowed", power))
    if is_global:
        works.append(_work(kind, rank, "global", power))
        works += {"average": [Work("reduce_mean")], "max": [Work("reduce_max")]}.get(op.function, [])
    return works


def _reduction(op: ops.Reduce, step: Step) -> list[Work]:
    x = step.inputs[0]
    if x and x.dtype == "bool" and op.function in ("max", "min"):
        return [Work("reduce_any" if op.function == "max" else "reduce_all")]
    works = [Work(f"reduce_{op.function}")]
    letters = x.fact.axes if x else ""
    spatial = {axis for axis, letter in enumerate(letters) if letter in "dhw"}
    is_global = "c" in letters and spatial and spatial == {axis % len(letters) for axis in op.axes or ()}
    if is_global and op.function in ("mean", "max"):
        works.append(_work("max_pool" if op.function == "max" else "average_pool", f"{len(spatial)}-D", "global"))
    return works


def _binary(op: ops.Binary, operands: Sequence[Fact]) -> list[Work]:
    shapes, is_fmod = {fact.shape for fact in operands}, op.function == "fmod"
    broadcasts = op.broadcasts and (len(shapes) > 1 or None in shapes)
    works = [_work("mod" if is_fmod else op.function, broadcasts and "broadcasting", is_fmod and "truncating")]
    if op.function in ("add", "mul") and len(operands) == 2 and any(map(_is_by_channel, operands, operands[::-1])):
        works.append(Work("bias" if op.function == "add" else "scale"))
    return works


def _is_by_channel(operand: Fact, image: Fact) -> bool:
    """Whether an operand has one number for all of an image, or one for each of its channels."""
    if operand.shape is None or "c" not in image.axes or len(operand.shape) > len(image.axes):
        return False
    return all(size == 1 or axis == "c" for size, axis in zip(operand.shape[::-1], image.axes[::-1], strict=False))


def _activation(op: ops.Activation) -> Work:
    if op.function == "gelu_tanh":
        return _work("gelu", "tanh-approximated")
    if op.function == "leaky_relu" and op.alpha == 0:
        return Work("relu")
    usual = _USUAL_COEFFICIENTS.get(op.function, (op.alpha, op.beta))
    is_usual = all(math.isclose(a, b, abs_tol=1e-4) for a, b in zip(usual, (op.alpha, op.beta), strict=True))
    return _work(op.function, (not is_usual or op.function == "shrink") and "parametrised")


def _clip(op: ops.Clip) -> list[Work]:
    bounds = (op.low, op.high)
    clip = _work("clip", {(-1.0, 1.0): "-1-to-1", (0.0, 1.0): "0-to-1"}.get(bounds, "general"))
    # Files spell "no bound" as the largest float32.
    if op.low == 0 and op.high > 3e38:
        return [Work("relu"), clip]
    return [Work("relu6"), clip] if bounds == (0, 6) else [clip]


def _recurrent(op: ops.Recurrent, step: Step) -> Work:
    peepholes, projection, _, norms = (*step.inputs, *[None] * 8)[7:11]
    is_unusual = op.activations or op.clip or op.couples_input_and_forget or op.cell_clip or peepholes or norms
    reset = op.cell == "gru" and ("reset-last" if op.linear_before_reset else "reset-first")
    return _work(op.cell, op.direction, reset, bool(projection) and "projected", bool(is_unusual) and "extended")


def _resized_axes(step: Step) -> int:
    """How many axes surely change their size."""
    before, after = step.inputs[0].shape if step.inputs[0] else None, step.outputs[0].shape
    return sum(a != b and None not in (a, b) for a, b in zip(before or (), after or (), strict=False))
