"""Convolution, pooling and the other layers that slide a window."""

from __future__ import annotations

import math

from msgspec.structs import replace

from netloupe.formats.ncnn.rules.blobs import differs, seen_as, size_of, spatial_axes, wrong_weights
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dims import input_shape, per_group, product, quotient
from netloupe.rules.window import Window, transposed_output, window_macs, window_output, window_outputs

_SIDES = {"d": ("front", "behind"), "h": ("top", "bottom"), "w": ("left", "right")}
_SAME_LOWER = -234
_POOL_ROUNDS_UP, _POOL_SAME_UPPER, _POOL_SAME_LOWER = 0, 2, 3


def windows_of(node: Node) -> list[Window]:
    """One for each spatial axis, outermost first."""
    axes = spatial_axes(node)
    kernels = _dynamic_weight(node)[2:] if node.get("dynamic_weight") else [node.get(f"kernel_{a}") for a in axes]
    windows = []
    for axis, kernel in zip(axes, kernels, strict=True):
        if not isinstance(kernel, int):
            raise UnknownShapeError("the size of its kernel, which is an input, is not known")
        before, after = (node.get(f"pad_{side}") for side in _SIDES[axis])
        windows.append(Window(kernel, node.get(f"stride_{axis}"), node.get(f"dilation_{axis}", 1), before, after))
    mode = node.get("pad_mode")
    pads = {pad for window in windows for pad in (window.pad_before, window.pad_after)}
    if mode == _POOL_SAME_UPPER or (mode is None and pads == {UNSET}):
        return [replace(window, pad_before=0, pad_after=0, same="upper") for window in windows]
    if mode == _POOL_SAME_LOWER or (mode is None and pads == {_SAME_LOWER}):
        return [replace(window, pad_before=0, pad_after=0, same="lower") for window in windows]
    if mode is None and max(pads) <= 0:
        return [replace(window, pad_before=0, pad_after=0) for window in windows]
    return [replace(window, rounding="ceil") for window in windows] if mode == _POOL_ROUNDS_UP else windows


def _dynamic_weight(node: Node) -> Shape:
    return seen_as(input_shape(node, 1), len(spatial_axes(node)) + 2)


def _weight_shape(node: Node, transposed: bool = False) -> Shape:
    """Output channels, input channels of a group, and the kernel."""
    if node.get("dynamic_weight"):
        first, second, *kernel = shape = _dynamic_weight(node)
        group = node.get("group", 1)
        return (product((second, group)), per_group(first, group), *kernel) if transposed else shape
    outputs, size = node.get("num_output"), node.get("weight_data_size")
    sizes = [node.get(f"kernel_{axis}") for axis in spatial_axes(node)]
    each = outputs * math.prod(sizes)
    return outputs, size // each if each and size and size % each == 0 else None, *sizes


def _weight_problem(node: Node, weight: Shape, channels: Dim) -> ShapeError | None:
    group = node.get("group", 1)
    try:
        per_group(weight[0], group, "output channels")
        per_group(channels, group)
    except ShapeError as error:
        return error
    if weight[1] is None and not node.get("dynamic_weight"):
        kernels = f"{weight[0]} kernels of {format_shape(weight[2:])}"
        return ShapeError(
            f"its weight_data_size of {node.get('weight_data_size')} can't hold {kernels}", "weight-shape"
        )
    return wrong_weights(channels, product((weight[1], group)), "input channels")


def _outcome(node: Node, weight: Shape, channels: Dim, sizes: Shape, positions: Shape) -> Outcome:
    problem = _weight_problem(node, weight, channels)
    return Outcome(
        [(weight[0], *sizes)],
        None if problem else window_macs(weight, positions),
        dtypes=["int8" if node.get("int8_scale_term", 0) > 100 else "float32"],
        axes="c" + (spatial_axes(node) if sizes else ""),
        problem=problem,
    )


def _convolution(node: Node) -> Outcome:
    windows, weight, shape = windows_of(node), _weight_shape(node), input_shape(node)
    if shape and len(shape) == 1 and weight[2:] == (1, 1) and node.get("group") is None:  # works as a dense layer
        return _outcome(node, weight, shape[0], (), ())
    channels, *sizes = seen_as(shape, len(windows) + 1)
    outputs = window_outputs(sizes, windows)
    return _outcome(node, weight, channels, outputs, outputs)


def _deconvolution(node: Node) -> Outcome:
    axes, windows = spatial_axes(node), [replace(window, same=None) for window in windows_of(node)]
    channels, *sizes = seen_as(input_shape(node), len(axes) + 1)
    outputs: Shape = tuple(node.get(f"output_{axis}") for axis in axes)
    is_padded = any(window.pad_before or window.pad_after for window in windows)
    if is_padded or not all(isinstance(size, int) and size > 0 for size in outputs):
        extras = [node.get(f"output_pad_{_SIDES[axis][1]}") for axis in axes]
        outputs = tuple(map(transposed_output, sizes, windows, extras))
    return _outcome(node, _weight_shape(node, transposed=True), channels, outputs, tuple(sizes))


def _pooling(node: Node) -> Outcome:
    axes = spatial_axes(node)
    channels, *sizes = seen_as(input_shape(node), len(axes) + 1)
    if node.get("global_pooling"):
        return Outcome([(channels,)], axes="c")
    if node.get("adaptive_pooling"):
        wanted = [node.get(f"out_{axis}") for axis in axes]
        outputs = [size if out == UNSET else out for size, out in zip(sizes, wanted, strict=True)]
        return Outcome([(channels, *outputs)], axes="c" + axes)
    outputs, problem = [], None
    for size, window in zip(sizes, windows_of(node), strict=True):
        room = size + window.pad_before + window.pad_after - window.reach if isinstance(size, int) else 0
        if window.rounding == "ceil" and -2 * window.stride < room < 0 and room % window.stride:
            # The runtime rounds a negative rest the wrong way, and so gets one more.
            outputs.append(room // window.stride + 3)
            message = f"a window of {window.reach} does not fit an axis of {size}. Is the input too small?"
            problem = ShapeError(message, "window-too-large", "warning")
        else:
            outputs.append(window_output(size, window))
    return Outcome([(channels, *outputs)], axes="c" + axes, problem=problem)


def _unfold(node: Node) -> Outcome:
    windows = windows_of(node)
    channels, *sizes = seen_as(input_shape(node), 3)
    rows = product((channels, *(window.kernel for window in windows)))
    return Outcome([(rows, product(window_outputs(sizes, windows)))])


def _fold(node: Node) -> Outcome:
    windows, shape = windows_of(node), input_shape(node)
    sizes = node.get("output_h"), node.get("output_w")
    patches = product(window_outputs(sizes, windows))
    if differs(size_of(shape, "w"), patches):
        raise ShapeError(f"an image of {format_shape(sizes)} has {patches} patches, not {size_of(shape, 'w')}")
    return Outcome([(quotient(size_of(shape, "h"), math.prod(w.kernel for w in windows)), *sizes)], axes="chw")


RULES: dict[str, Rule] = {
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "pooling": _pooling,
    "unfold": _unfold,
    "fold": _fold,
}
