"""Convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.dialects.tensorflow.images import resize
from netloupe.dialects.tensorflow.operands import data_layout, index_type, integers_at, pairs, sizes_at
from netloupe.dialects.tensorflow.windows import deconvolve, depthwise_kernel, implied_groups, pool
from netloupe.formats.tensorflow.lower.pointwise import fused_bias, fused_steps
from netloupe.formats.tensorflow.lower.settings import ranked, sizes_for_windows, windows_of
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.model import Shape
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Builder,
    Conv,
    ConvTranspose,
    Flatten,
    Gather,
    Layer,
    Pad,
    Pool,
    Reduce,
    Slot,
    Transpose,
    UnknownShapeError,
    Window,
)
from netloupe.ops.compose import align, cast, max_pool_indices, positions, window_indices
from netloupe.ops.dims import differs, product
from netloupe.ops.shapes import image_shape, spatial_sizes, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _spatial_axes(layer: Layer) -> int:
    if layer.op != "Conv":
        return 3 if "3D" in layer.op or "Volume" in layer.op else 2
    if layer.integer("batch_dims") != 1:
        raise UnknownShapeError("it has several batch axes")
    return min(max(layer.input(1).rank - 2, 1), 3)


def _layouts(layer: Layer, channels: str) -> tuple[str, str]:
    """The layouts of the image and of the kernel, whose last two axes are `channels`."""
    count = _spatial_axes(layer)
    return data_layout(layer, count), "dhw"[-count:] + channels


def convolve(layer: Layer, graph: Builder, x: Slot, kernel: Slot, bias: Slot | None = None, groups: int = 0) -> Slot:
    """Add a convolution. If `groups` is 0, their number is inferred from the shapes."""
    layout, kernel_layout = _layouts(layer, "io")
    *sizes, each, _ = with_rank(kernel.shape, len(layout))
    groups = groups or implied_groups(graph, with_rank(x.shape, len(layout))[layout.index("c")], each)
    return graph.add(Conv(windows_of(layer, sizes, layout), groups, layout, kernel_layout), x, kernel, bias)


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("groups")  # they must be those that the shapes imply
    result = convolve(layer, graph, layer.input(0), layer.input(1), fused_bias(layer))
    return fused_steps(layer, graph, result, result.fact.axes.index("c"))


def _channels(kernel: Slot) -> int:
    channels = with_rank(kernel.shape, 4)[2]
    if not isinstance(channels, int) or not channels:
        raise UnknownShapeError("the channels of its kernel are not known")
    return channels


@lowers("depthwise_convolution")
def depthwise_convolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel = layer.input(0), layer.input(1)
    result = convolve(layer, graph, x, depthwise_kernel(graph, kernel), fused_bias(layer), _channels(kernel))
    return fused_steps(layer, graph, result, result.fact.axes.index("c"))


@lowers("padded_convolution")
def padded_convolution(layer: Layer, graph: Builder) -> Slot:
    x, resizes = layer.input(0), layer.op == "FusedResizeAndPadConv2D"
    if resizes:
        x = resize(graph, x, sizes_at(layer, 1, 2), "linear", layer.flag("resize_align_corners"), False)
    mirrors_edge = layer.choice("mode", {"REFLECT": False, "SYMMETRIC": True})
    x = graph.add(Pad(pairs(integers_at(layer, 1 + resizes)), "symmetric" if mirrors_edge else "reflect"), x)
    return convolve(layer, graph, x, layer.input(2 + resizes))


def _wanted_shape(layer: Layer, x: Slot, layout: str) -> Shape:
    """The result's shape, from the first input, which may list only height and width. The batch is that of `x`."""
    given, sizes = with_rank(x.shape, len(layout)), sizes_at(layer, 0)
    if len(sizes) == 2 == len(layout) - 2:
        return image_shape(layout, given, None, sizes)
    sizes = sizes_at(layer, 0, len(layout))
    return sizes if differs(sizes[0], given[0]) else (given[0], *sizes[1:])


@lowers("deconvolution", "depthwise_deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    (layout, kernel_layout), kernel, x = _layouts(layer, "oi"), layer.input(1), layer.input(2)
    wanted, groups = _wanted_shape(layer, x, layout), 1
    if layer.operator.rule == "depthwise_deconvolution":
        groups, kernel = _channels(kernel), depthwise_kernel(graph, kernel)
    *sizes, each, _ = with_rank(kernel.shape, len(layout))
    if groups == 1 and differs(channels := wanted[layout.index("c")], each):
        groups = implied_groups(graph, channels, each)
    op = ConvTranspose(windows_of(layer, sizes, layout), groups, layout, kernel_layout)
    return deconvolve(graph, op, wanted, x, kernel)


@lowers("filter_gradient")
def filter_gradient(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A filter's gradient, which costs as many MACs as the convolution itself."""
    layout = data_layout(layer, _spatial_axes(layer))
    sizes, result = sizes_at(layer, 1, len(layout)), with_rank(layer.input(2).shape, len(layout))
    macs = product((*sizes, result[0], *spatial_sizes(result, layout)))
    return gives(layer, graph, "it is used only in training", sizes, macs=macs)


def _pool_windows(layer: Layer) -> tuple[tuple[Window, ...], str]:
    layout = data_layout(layer, _spatial_axes(layer))
    return windows_of(layer, sizes_for_windows(layer, "ksize", layout), layout), layout


@lowers("pool")
def pooled(layer: Layer, graph: Builder) -> Slot:
    return pool(graph, layer.input(), "max" if layer.kind == "max_pool" else "average", *_pool_windows(layer))


def _with_numbers(graph: Builder, windows: Sequence[Window], x: Slot) -> list[Window]:
    """The windows for a channels-last image, with explicit padding in place of "same"."""
    explicit = list(map(Window.with_explicit_padding, windows, x.known_shape[1:]))
    if any(window.same for window in explicit):
        graph.inexact("its padding depends on a free size")
    return explicit


@lowers("pool_with_indices")
def pool_with_indices(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Max pooling with indices. An index counts the elements of one sample, or of the whole batch."""
    x, (windows, layout) = ranked(graph, layer.input(), 4), _pool_windows(layer)
    batch, *_, channels = x.known_shape
    result = graph.add(Pool("max", windows, layout), x)
    planes = (graph.add(Transpose((0, 3, 1, 2)), each) for each in (x, result))
    pixels = graph.add(
        Transpose((0, 2, 3, 1)), max_pool_indices(graph, next(planes), next(planes), _with_numbers(graph, windows, x))
    )
    indices = graph.binary(
        "add", graph.binary("mul", pixels, graph.scalar(channels, "int64")), positions(graph, channels)
    )
    if layer.flag("include_batch_in_index"):
        firsts = graph.binary("mul", positions(graph, batch), graph.scalar(product(x.known_shape[1:]), "int64"))
        indices = graph.binary("add", indices, align(graph, firsts, 4, 0))
    return result, cast(graph, indices, index_type(layer, "Targmax", "int64"))


def _taps(graph: Builder, x: Slot, windows: Sequence[Window], pad_value: float) -> Slot:
    """Gather the windows, as batch × the windows along each axis × their elements along each axis × channels."""
    count, counts = len(windows), list(map(Window.output_size, windows, x.known_shape[1:]))
    windows = _with_numbers(graph, windows, x)
    x = graph.add(Pad(((0, 0), *((w.pad_before, w.pad_after) for w in windows), (0, 0)), value=pad_value), x)
    for index, window in enumerate(windows):
        x = graph.add(Gather(1 + 2 * index), x, window_indices(graph, window, counts[index]))
    return graph.add(Transpose((0, *range(1, 2 * count, 2), *range(2, 2 * count + 1, 2), 2 * count + 1)), x)


@lowers("patches")
def patches(layer: Layer, graph: Builder) -> Slot:
    layout = data_layout(layer, _spatial_axes(layer))
    x = ranked(graph, layer.input(), len(layout))
    windows = windows_of(layer, sizes_for_windows(layer, "ksizes", layout), layout)
    return graph.named(graph.add(Flatten(len(layout) - 1), _taps(graph, x, windows, 0)), layout)


@lowers("morphology")
def morphology(layer: Layer, graph: Builder) -> Slot:
    x, kernel = ranked(graph, layer.input(0), 4), ranked(graph, layer.input(1), 3)
    if not is_float(x.dtype):
        graph.inexact(f"it computes on values of the type {x.dtype}")
    taps = _taps(graph, x, windows_of(layer, kernel.known_shape[:2], "nhwc"), -math.inf if is_float(x.dtype) else 0)
    return graph.named(graph.add(Reduce("max", (3, 4)), graph.binary("add", taps, kernel)), "nhwc")
