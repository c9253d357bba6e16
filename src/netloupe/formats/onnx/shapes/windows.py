"""Convolution, pooling and other layers that work on patches of an image or a signal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from netloupe.formats.onnx.opsets import opset_of
from netloupe.formats.onnx.shapes.operands import (
    dims_at,
    dtype_at,
    number_at,
    operand,
    required,
    shape_at,
    unknown_like,
)
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules import Outcome, Rule, ShapeError
from netloupe.rules.dims import axis_index, input_shape, per_group, product, replace_dim, total, with_rank
from netloupe.rules.window import Window, transposed_output, window_macs, window_output, window_outputs

_SAME: Mapping[str, Literal["upper", "lower"]] = {"SAME_UPPER": "upper", "SAME_LOWER": "lower"}


def _axes(rank: int) -> str:
    return "nc" + "dhw"[5 - rank :] if 3 <= rank <= 5 else ""


def _by_axis(node: Node, name: str, count: int, fallback: int) -> Sequence[Any]:
    values = node.get(name) or [fallback] * count
    if len(values) != count:
        raise ShapeError(f"{name} has {len(values)} values where {count} are needed", "invalid-attribute")
    return values


def windows_of(node: Node, kernel: Sequence[Any]) -> list[Window]:
    count, mode = len(kernel), node.get("auto_pad") or "NOTSET"
    strides, dilations = _by_axis(node, "strides", count, 1), _by_axis(node, "dilations", count, 1)
    pads = _by_axis(node, "pads", 2 * count, 0) if mode == "NOTSET" else [0] * 2 * count
    return [
        Window(kernel[i], strides[i], dilations[i], pads[i], pads[count + i], same=_SAME.get(mode))
        for i in range(count)
    ]


def kernel_of(node: Node, weight_index: int) -> Sequence[Any] | None:
    """The kernel's size, if it is known."""
    weight = input_shape(node, weight_index)
    stated = node.get("kernel_shape")
    if weight is not None and stated and conflicts(weight[2:], tuple(stated)):
        raise ShapeError(f"its weight is {format_shape(weight)}, but kernel_shape is {stated}", "weight-shape")
    return stated or (weight[2:] if weight and element_count(weight[2:]) is not None else None)


def _operands(node: Node, weight_index: int) -> tuple[Shape, Shape, Sequence[Any] | None] | None:
    """The input, the weight and the kernel of any kind of convolution."""
    shape, weight, kernel = input_shape(node), input_shape(node, weight_index), kernel_of(node, weight_index)
    rank = len(weight or shape or ()) or (len(kernel) + 2 if kernel else 0)
    if rank in (1, 2):
        raise ShapeError(f"needs at least 3 axes, but gets {format_shape(weight or shape)}")
    return (with_rank(shape, rank), with_rank(weight, rank), kernel) if rank else None


def _weight_problem(channels: Dim, taken: Dim, filters: Dim, weight: Shape, bias: Shape | None) -> ShapeError | None:
    if conflicts((channels,), (taken,)):
        cause = f"its weight {format_shape(weight)} takes {taken} channels, but its input has {channels}"
        return ShapeError(cause, "weight-shape")
    if conflicts(bias, (filters,)):
        return ShapeError(f"its bias is {format_shape(bias)}, but it has {filters} output channels", "weight-shape")
    return None


def _convolution(node: Node, weight_index: int = 1, bias_index: int | None = 2, dtype: str | None = None) -> Outcome:
    dtypes = [dtype] if dtype else ()
    if (operands := _operands(node, weight_index)) is None:
        return Outcome([None], dtypes=dtypes)
    shape, weight, kernel = operands
    groups = node.get("group", 1)
    per_group(shape[1], groups)
    per_group(weight[0], groups, "output channels")
    sizes = window_outputs(shape[2:], windows_of(node, kernel)) if kernel else (None,) * (len(shape) - 2)
    bias = shape_at(node, bias_index) if bias_index else None
    problem = _weight_problem(shape[1], product((weight[1], groups)), weight[0], weight, bias)
    macs = None if problem else window_macs(weight, (shape[0], *sizes))
    return Outcome([(shape[0], weight[0], *sizes)], macs, dtypes=dtypes, axes=_axes(len(shape)), problem=problem)


def _deconvolution(node: Node) -> Outcome:
    if (operands := _operands(node, 1)) is None:
        return Outcome([None])
    shape, weight, kernel = operands
    count, groups = len(shape) - 2, node.get("group", 1)
    per_group(weight[0], groups)
    sizes: Sequence[Dim] = (None,) * count
    if stated := node.get("output_shape"):
        sizes = stated[-count:]
    elif kernel:
        extra = _by_axis(node, "output_padding", count, 0)
        sizes = list(map(_spread, shape[2:], windows_of(node, kernel), extra))
    filters = product((weight[1], groups))
    problem = _weight_problem(shape[1], weight[0], filters, weight, shape_at(node, 2))
    macs = None if problem else window_macs(weight, (shape[0], *shape[2:]))
    return Outcome([(shape[0], filters, *sizes)], macs, axes=_axes(len(shape)), problem=problem)


def _spread(size: Dim, window: Window, extra: int) -> Dim:
    """Padding only takes away, so "same" can't make up for a kernel that is narrower than the stride."""
    is_narrow = window.same and window.reach + extra < window.stride
    return transposed_output(size, replace(window, same=None) if is_narrow else window, extra)


def _causal_convolution(node: Node) -> Outcome:
    shape, weight = with_rank(input_shape(node), 3), with_rank(input_shape(node, 1), 3)
    history = product((total((weight[2], -1)), node.get("dilation", 1)))
    return Outcome([shape, (*shape[:2], history)], element_count((*shape, weight[2])), axes="ncw")


def pool_windows(node: Node) -> list[Window]:
    rounding: Literal["ceil", "floor"] = "ceil" if node.get("ceil_mode") else "floor"
    return [replace(window, rounding=rounding) for window in windows_of(node, required(node, "kernel_shape"))]


def _pooled(size: Dim, window: Window) -> Dim:
    """A last window that would start in the padding after the input is dropped."""
    if window.rounding == "floor":
        return window_output(size, replace(window, rounding="truncate"))  # runtimes divide as C does
    length = window_output(size, window)
    if isinstance(length, int) and isinstance(size, int):
        return length - ((length - 1) * window.stride >= size + window.pad_before)
    return length


def _pool_outcome(node: Node, shape: Shape, sizes: Sequence[Dim]) -> Outcome:
    axes = _axes(len(shape))
    if node.get("channels_last"):
        return Outcome([(shape[0], *sizes, shape[-1])], axes=axes and f"n{axes[2:]}c")
    return Outcome([(*shape[:2], *sizes)] * 2, dtypes=[dtype_at(node, 0), "int64"], axes=axes)


def _pool(node: Node) -> Outcome:
    windows = pool_windows(node)
    shape = with_rank(input_shape(node), len(windows) + 2)
    sizes = shape[1:-1] if node.get("channels_last") else shape[2:]
    return _pool_outcome(node, shape, list(map(_pooled, sizes, windows)))


def _global_pool(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([None]) if shape is None else _pool_outcome(node, shape, (1,) * (len(shape) - 2))


def _unpool(node: Node) -> Outcome:
    windows = pool_windows(node)
    shape = with_rank(input_shape(node), len(windows) + 2)
    if operand(node, 2):
        return Outcome([tuple(dims_at(node, 2) or ()) or unknown_like(shape)])
    return Outcome([(*shape[:2], *map(transposed_output, shape[2:], windows))], axes=_axes(len(shape)))


def _roi_pool(node: Node) -> Outcome:
    shape, regions = with_rank(input_shape(node), 4), with_rank(input_shape(node, 1), 2)
    sizes = node.get("pooled_shape") or (node.get("output_height"), node.get("output_width"))
    return Outcome([(regions[0], shape[1], *sizes)], axes="nchw")


def _grid_sample(node: Node) -> Outcome:
    shape, grid = input_shape(node), input_shape(node, 1)
    rank = len(shape or grid or ())
    if not rank:
        return Outcome([None])
    return Outcome([(*with_rank(shape, rank)[:2], *with_rank(grid, rank)[1:-1])], axes=_axes(rank))


def _half_spectrum(length: Dim) -> Dim:
    return length // 2 + 1 if isinstance(length, int) else None


def _stft(node: Node) -> Outcome:
    batch, length = (input_shape(node) or (None, None))[:2]
    frame = number_at(node, 3) if operand(node, 3) else (shape_at(node, 2) or (None,))[0]
    step = number_at(node, 1)
    frames = window_output(length, Window(frame, step)) if isinstance(frame, int) and isinstance(step, int) else None
    return Outcome([(batch, frames, _half_spectrum(frame) if node.get("onesided") else frame, 2)])


def _dft(node: Node) -> Outcome:
    shape = input_shape(node)
    axis = node.get("axis", 1) if opset_of(node) < 20 else number_at(node, 2) if operand(node, 2) else -2
    if not shape or axis is None:
        return Outcome([unknown_like(shape)])
    size = shape[axis_index(axis, len(shape))]
    to_real = node.get("onesided") and node.get("inverse")
    if operand(node, 1):
        size = number_at(node, 1)
    elif to_real:
        size = product((2, total((size, -1))))
    size = _half_spectrum(size) if node.get("onesided") and not to_real else size
    return Outcome([(*replace_dim(shape, axis, size)[:-1], 1 if to_real else 2)])


RULES: Mapping[str, Rule] = {
    "causal_convolution": _causal_convolution,
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "deformable_convolution": partial(_convolution, bias_index=3),
    "dft": _dft,
    "global_pool": _global_pool,
    "grid_sample": _grid_sample,
    "integer_convolution": partial(_convolution, bias_index=None, dtype="int32"),
    "pool": _pool,
    "quantized_convolution": lambda node: _convolution(node, 3, 8, dtype_at(node, 7)),
    "roi_pool": _roi_pool,
    "stft": _stft,
    "unpool": _unpool,
}
