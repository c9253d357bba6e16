"""Convolutions. Their sizes round toward zero, and the axes before `axis` are all samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from netloupe.formats.caffe.lower.pointwise import rectify
from netloupe.formats.caffe.lower.settings import image_input, per_axis, width, with_shape
from netloupe.formats.caffe.lower.weights import blobs
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    Builder,
    Conv,
    ConvTranspose,
    Flatten,
    Layer,
    Pad,
    Reshape,
    ShapeError,
    Slot,
    Window,
)
from netloupe.ops.compose import picking_kernel
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import axis_index, equal_shapes, image_layout
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_UNFOLDED = 1024
"""Most elements in a window for which Im2col is lowered."""


class _Geometry(NamedTuple):
    shape: Shape
    """The shape of each bottom."""
    axis: int
    windows: tuple[Window, ...]

    @property
    def channels(self) -> Dim:
        return self.shape[self.axis]

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(window.kernel for window in self.windows)

    @property
    def layout(self) -> str:
        return image_layout(len(self.windows))


def _windows(layer: Layer, count: int) -> tuple[Window, ...]:
    defaults = {"kernel_size": None, "stride": 1, "dilation": 1, "pad": 0}
    settings = zip(*(per_axis(layer, name, count, default) for name, default in defaults.items()), strict=True)
    return tuple(Window(kernel, stride, dilation, pad, pad, "truncate") for kernel, stride, dilation, pad in settings)


def _geometry(layer: Layer) -> _Geometry | None:
    """A layer's input shape, channel axis and windows; `None` if the number of spatial axes is not known."""
    shape = equal_shapes(x.shape for x in layer.inputs()[: max(layer.output_count, 1)])
    axis = layer.integer("axis", 1)
    if shape is None:
        stored = layer.weight("weight").shape if layer.has_weight("weight") else None
        count = len(stored) - 2 if stored else 2 if layer.states("kernel_h") else len(layer.integers("kernel_size"))
        if axis != 1 or (count < 2 and not stored):
            return None
        shape = (None,) * (max(count, 0) + 2)
    axis = axis_index(axis, len(shape))
    return _Geometry(shape, axis, _windows(layer, len(shape) - axis - 1))


def _over_samples(graph: Builder, x: Slot, geometry: _Geometry, slide: Callable[[Slot], Slot]) -> Slot:
    """Apply `slide` to a bottom, reshaped so that it has exactly one batch axis."""
    shape, axis, windows = geometry
    x = with_shape(x, shape)
    if not windows:
        graph.inexact("it has no spatial axis")
    if axis == 1:
        return slide(x)
    y = slide(graph.add(Flatten(0, axis - 1) if axis else Reshape((1, *shape)), x))
    return graph.add(Reshape((*shape[:axis], *y.known_shape[1:])), y)


def _convolve(
    layer: Layer, graph: Builder, geometry: _Geometry, op: Conv | ConvTranspose, kernel: Shape, outputs: Dim
) -> Sequence[Slot]:
    """Convolve each bottom into its own top, all with the same weights."""
    weights, bottoms = blobs(layer, weight=(*kernel, *geometry.kernel), bias=(outputs,)), layer.inputs()
    if len(bottoms) != layer.output_count:
        graph.report(ShapeError("needs as many tops as bottoms. Is it written for a fork?", "port-count", "warning"))

    def slide(x: Slot) -> Slot:
        y = graph.add(op, x, weights["weight"], weights.get("bias"))
        return rectify(layer, graph, y) if layer.raw("relu") is True else y  # Intel's fork fuses a ReLU

    if not isinstance(layer.raw("relu"), bool | None):
        graph.inexact("its relu is neither true nor false")
    last = len(bottoms) - 1
    return [_over_samples(graph, bottoms[min(top, last)], geometry, slide) for top in range(layer.output_count)]


def _of_unknown_rank(layer: Layer, graph: Builder, outputs: Dim) -> Sequence[Slot]:
    blobs(layer, bias=(outputs,))
    return [graph.unknown(layer.input(), macs=None)] * layer.output_count


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Sequence[Slot]:
    geometry, outputs, groups = _geometry(layer), width(layer, graph), layer.integer("group", 1)
    per_group(outputs, groups, "output channels")
    if geometry is None:
        return _of_unknown_rank(layer, graph, outputs)
    op = Conv(geometry.windows, groups, geometry.layout, "oi" + geometry.layout[2:])
    return _convolve(layer, graph, geometry, op, (outputs, per_group(geometry.channels, groups)), outputs)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Sequence[Slot]:
    geometry, outputs, groups = _geometry(layer), width(layer, graph), layer.integer("group", 1)
    if geometry is None:
        return _of_unknown_rank(layer, graph, outputs)
    per_group(geometry.channels, groups)
    op = ConvTranspose(geometry.windows, groups, geometry.layout, "io" + geometry.layout[2:])
    kernel = geometry.channels, per_group(outputs, groups, "output channels")
    return _convolve(layer, graph, geometry, op, kernel, outputs)


@lowers("channelwise_convolution")
def channelwise_convolution(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A depthwise convolution with one filter for each channel, whatever `group` and `num_output` say."""
    layer.ignore("group", "num_output")
    geometry = _Geometry(image_input(layer).known_shape, 1, _windows(layer, 2))
    channels = geometry.channels
    if not isinstance(channels, int) and layer.has_weight("weight"):
        channels = (layer.weight("weight").shape or (None,))[0]
    if not isinstance(channels, int):
        graph.inexact("the number of its channels is not known")
    op = Conv(geometry.windows, max(channels, 1) if isinstance(channels, int) else 1, "nchw", "oihw")
    return _convolve(layer, graph, geometry, op, (channels, 1), channels)


@lowers("im2col")
def im2col(layer: Layer, graph: Builder) -> Slot:
    """Im2col, as a depthwise convolution with a one-hot filter for each position in the window."""
    layer.ignore("num_output", "bias_term", "group")
    geometry, x = _geometry(layer), layer.input()
    if geometry is None:
        return graph.unknown(x)
    channels, places = geometry.channels, math.prod(geometry.kernel)
    if not isinstance(channels, int) or not channels or places > _MAX_UNFOLDED:
        sizes = map(Window.output_size, geometry.windows, geometry.shape[geometry.axis + 1 :])
        shape = (*geometry.shape[: geometry.axis], product((channels, places)), *sizes)
        return graph.opaque("its window is too large, or its channels are not known", [x], Fact(shape, x.dtype))[0]
    kernel = picking_kernel(graph, channels, geometry.kernel, x.dtype)
    op = Conv(geometry.windows, channels, geometry.layout, "oi" + geometry.layout[2:])
    y = _over_samples(graph, x, geometry, lambda samples: graph.add(op, samples, kernel))
    graph.macs = 0
    return y


@lowers("padding")
def padding(layer: Layer, graph: Builder) -> Slot:
    """V0's padding layer. Caffe merges its `pad` into the next layer, and only a convolution pads with zeros."""
    pad = layer.integer("pad", 0)
    if any(reader.kind != "convolution" for top in layer.node.outputs for reader in top.consumers):
        graph.inexact("Caffe merges it into a layer that does not pad with zeros")
    return graph.add(Pad(((0, 0), (0, 0), (pad, pad), (pad, pad))), image_input(layer))
