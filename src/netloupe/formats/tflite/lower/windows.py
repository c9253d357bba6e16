"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.dialects.tensorflow.operands import sizes_at
from netloupe.dialects.tensorflow.windows import deconvolve, implied_groups, pool, sliding
from netloupe.formats.tflite.lower.activations import fused_activation
from netloupe.model import Dim
from netloupe.ops import Builder, Conv, ConvTranspose, Layer, Slot, Unary, Window
from netloupe.ops.shapes import image_layout, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_KERNEL_LAYOUTS = ("ohwi", "ihwo", "dhwio", "dhwoi")


def _windows(layer: Layer, kernel: Mapping[str, Dim]) -> tuple[Window, ...]:
    """A layer's sliding windows. `kernel` maps axis letters to sizes."""
    is_same = layer.choice("padding", {"SAME": True, "VALID": False}, False)
    return tuple(
        sliding(size, layer.integer(f"stride_{axis}"), layer.integer(f"dilation_{axis}_factor", 1), is_same)
        for axis, size in kernel.items()
        if axis in "dhw"
    )


def _kernel_sizes(layer: Layer) -> dict[str, Dim]:
    """The kernel's sizes, by the letters that the catalogue gives the weight's axes."""
    port = layer.operator.input_port(1)
    layout = port.axes if port and port.axes in _KERNEL_LAYOUTS else "ohwi"
    return dict(zip(layout, with_rank(layer.input(1).shape, len(layout)), strict=True))


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    # The runtime takes the multiplier from the shapes, and the bias type only sets the width of its sums.
    layer.ignore("depth_multiplier", "quantized_bias_type")
    x, sizes = layer.input(0), _kernel_sizes(layer)
    groups = implied_groups(graph, with_rank(x.shape, len(sizes))[-1], sizes["i"])
    op = Conv(_windows(layer, sizes), groups, image_layout(len(sizes) - 2, channels_last=True), "".join(sizes))
    return fused_activation(layer, graph, graph.add(op, x, layer.input(1), layer.optional_input(2)))


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("quantized_bias_type")
    sizes = _kernel_sizes(layer)
    x, kernel, bias, wanted = layer.input(2), layer.input(1), layer.optional_input(3), sizes_at(layer, 0, len(sizes))
    op = ConvTranspose(_windows(layer, sizes), 1, image_layout(len(sizes) - 2, channels_last=True), "".join(sizes))
    return fused_activation(layer, graph, deconvolve(graph, op, wanted, x, kernel, bias))


@lowers("pool")
def pool_(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    windows = _windows(layer, {"h": layer.integer("filter_height"), "w": layer.integer("filter_width")})
    if layer.kind == "lp_pool":  # the root of the mean of the squares, not of their sum
        result = graph.add(Unary("sqrt"), pool(graph, graph.add(Unary("square"), x), "average", windows, "nhwc"))
    else:
        result = pool(graph, x, "max" if layer.kind == "max_pool" else "average", windows, "nhwc")
    return fused_activation(layer, graph, result)
