"""Convolutions, which round down, and poolings, which round up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.shapes.settings import (
    best_shape,
    flag,
    implied,
    number,
    numbers,
    placeholder_reason,
    stored_shape,
    width,
)
from netloupe.model import Dim, Node, Shape
from netloupe.rules import Outcome, Rule, ShapeError, Traits, UnknownShapeError
from netloupe.rules.caffe_style import pooled_sizes
from netloupe.rules.dims import axis_index, input_shape, input_shapes, per_group, product, total, with_rank
from netloupe.rules.elementwise import equal_shapes
from netloupe.rules.window import Window, transposed_output, window_macs, window_outputs

_AXES = {3: "ncw", 4: "nchw", 5: "ncdhw"}
_DEEPEST_PYRAMID = 31


class _Layout(NamedTuple):
    batch: Shape
    channels: Dim
    sizes: Shape
    windows: list[Window]

    @property
    def kernel(self) -> Shape:
        return tuple(window.kernel for window in self.windows)


def per_axis(node: Node, name: str, count: int, default: int | None = None) -> list[int]:
    """From the `_h` and `_w` pair, else from one value for all axes or one for each."""
    pair = [f"{name.removesuffix('_size')}_{axis}" for axis in "hw"]
    if any(key in node.attributes for key in pair):
        if count != 2:
            raise ShapeError(f"{pair[0]} and {pair[1]} need two spatial axes, not {count}", "invalid-attribute")
        return [number(node, key, 0) for key in pair]
    values = numbers(node, name) or as_list(default)
    if len(values) not in (1, count):
        cause = f"has {len(values)} values of {name} for {count} spatial axes" if values else f"needs a {name}"
        raise ShapeError(cause, "invalid-attribute")
    return values * count if len(values) == 1 else values


def _convolution_windows(node: Node, count: int) -> list[Window]:
    defaults = {"kernel_size": None, "stride": 1, "dilation": 1, "pad": 0}
    settings = zip(*(per_axis(node, name, count, default) for name, default in defaults.items()), strict=True)
    return [Window(kernel, stride, dilation, pad, pad, "truncate") for kernel, stride, dilation, pad in settings]


def _layout(node: Node) -> _Layout | None:
    """`None` while nothing tells how many spatial axes there are."""
    shape = equal_shapes(input_shapes(node)[: max(len(node.outputs), 1)])
    axis = number(node, "axis", 1)
    if shape is None:
        stored, kernel = stored_shape(node), numbers(node, "kernel_size")
        count = len(stored) - 2 if stored else 2 if "kernel_h" in node.attributes else len(kernel)
        if axis != 1 or (count < 2 and not stored):
            return None
        shape = (None,) * (max(count, 0) + 2)
    axis = axis_index(axis, len(shape))
    return _Layout(shape[:axis], shape[axis], shape[axis + 1 :], _convolution_windows(node, len(shape) - axis - 1))


def _outcome(node: Node, layout: _Layout, outputs: Dim, sizes: Shape, weight: Shape, positions: Shape) -> Outcome:
    """Several bottoms give as many tops, with the same weights."""
    shape = (*layout.batch, outputs, *sizes)
    problem = None
    if len(node.inputs) != len(node.outputs):
        problem = ShapeError("needs as many tops as bottoms. Is it written for a fork?", "port-count", "warning")
    return Outcome(
        [shape] * len(node.outputs),
        window_macs(best_shape(node, weight), (len(node.outputs), *layout.batch, *positions)),
        implied(node, weight=weight, bias=(outputs,)),
        axes=_AXES.get(len(shape), "") if len(layout.batch) == 1 else "",
        reason=placeholder_reason(node),
        problem=problem,
    )


def _unknown_layout(node: Node, outputs: Dim) -> Outcome:
    return Outcome([None] * len(node.outputs), weights=implied(node, bias=(outputs,)))


def _convolution(node: Node) -> Outcome:
    layout, outputs, groups = _layout(node), width(node), number(node, "group", 1)
    per_group(outputs, groups, "output channels")
    if layout is None:
        return _unknown_layout(node, outputs)
    sizes = window_outputs(layout.sizes, layout.windows)
    return _outcome(node, layout, outputs, sizes, (outputs, per_group(layout.channels, groups), *layout.kernel), sizes)


def _deconvolution(node: Node) -> Outcome:
    layout, outputs, groups = _layout(node), width(node), number(node, "group", 1)
    if layout is None:
        return _unknown_layout(node, outputs)
    per_group(layout.channels, groups)
    sizes = tuple(map(transposed_output, layout.sizes, layout.windows))
    weight = (layout.channels, per_group(outputs, groups, "output channels"), *layout.kernel)
    return _outcome(node, layout, outputs, sizes, weight, layout.sizes)


def _channelwise_convolution(node: Node) -> Outcome:
    """It has one filter for each channel, whatever `group` and `num_output` say."""
    batch, channels, *spatial = with_rank(input_shape(node), 4)
    layout = _Layout((batch,), channels, tuple(spatial), _convolution_windows(node, 2))
    sizes = window_outputs(layout.sizes, layout.windows)
    return _outcome(node, layout, channels, sizes, (channels, 1, *layout.kernel), sizes)


def _im2col(node: Node) -> Outcome:
    layout = _layout(node)
    if layout is None:
        return Outcome([None])
    columns = product((layout.channels, *layout.kernel))
    return Outcome([(*layout.batch, columns, *window_outputs(layout.sizes, layout.windows))])


def _pooling_windows(node: Node) -> list[Window]:
    rounds_up = flag(node, "ceil_mode") and node.get("round_mode") != "FLOOR"
    settings = zip(
        per_axis(node, "kernel_size", 2), per_axis(node, "stride", 2, 1), per_axis(node, "pad", 2, 0), strict=True
    )
    return [Window(kernel, stride, 1, pad, pad, "ceil" if rounds_up else "floor") for kernel, stride, pad in settings]


def _pooling(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is not None and len(shape) > 4:
        raise ShapeError("stock Caffe pools over two spatial axes only. Is it written for a fork?", severity="warning")
    shape = with_rank(shape, 4)
    problem = None
    if flag(node, "global_pooling"):
        sizes: Shape = (1, 1)
        if {"kernel_size", "kernel_h", "kernel_w"} & node.attributes.keys():
            problem = ShapeError("can't have a kernel size with global_pooling", "invalid-attribute")
    else:
        windows = _pooling_windows(node)
        sizes = pooled_sizes(shape[2:], windows)
        if any(window.pad_before >= window.kernel for window in windows):
            problem = ShapeError("needs a pad that is smaller than its kernel", "invalid-attribute")
    return Outcome([(*shape[:2], *sizes)] * len(node.outputs), axes="nchw", problem=problem)


def _pyramid_pooling(node: Node) -> Outcome:
    batch, channels, *sizes = with_rank(input_shape(node), 4)
    height = number(node, "pyramid_height")
    if not 1 <= height <= _DEEPEST_PYRAMID:
        raise ShapeError(f"can't have a pyramid_height of {height}", "invalid-attribute")
    if height == 1:
        return Outcome([(batch, channels, 1, 1)])
    known = tuple(size for size in sizes if isinstance(size, int))
    if len(known) < 2:
        return Outcome([(batch, None)], axes="nc")
    levels = [pooled_sizes(known, [_pyramid_window(size, 2**level) for size in known]) for level in range(height)]
    return Outcome([(batch, product((channels, total(map(product, levels)))))], axes="nc")


def _pyramid_window(size: int, bins: int) -> Window:
    kernel = -(-size // bins)
    pad = (kernel * bins - size + 1) // 2
    return Window(kernel, kernel, 1, pad, pad, "ceil")


def _padding(node: Node) -> Outcome:
    shape = with_rank(input_shape(node), 4)
    return Outcome([(*shape[:2], *(total((size, 2 * number(node, "pad", 0))) for size in shape[2:]))])


def _convolution_traits(node: Node) -> Traits:
    layout = _layout(node)
    if layout is None:
        raise UnknownShapeError("the number of spatial axes is not known")
    return Traits(layout.windows, number(node, "group", 1))


def _channelwise_traits(node: Node) -> Traits:
    channels = with_rank(input_shape(node), 4)[1]
    return Traits(_convolution_windows(node, 2), channels if isinstance(channels, int) else None)


def _pooling_traits(node: Node) -> Traits:
    return Traits(is_global=True) if flag(node, "global_pooling") else Traits(_pooling_windows(node))


RULES: Mapping[str, Rule] = {
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "channelwise_convolution": _channelwise_convolution,
    "im2col": _im2col,
    "pooling": _pooling,
    "pyramid_pooling": _pyramid_pooling,
    "padding": _padding,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "convolution": _convolution_traits,
    "deconvolution": _convolution_traits,
    "channelwise_convolution": _channelwise_traits,
    "im2col": _convolution_traits,
    "pooling": _pooling_traits,
}
