"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from netloupe.formats.tflite.lower.activations import fused_activation
from netloupe.formats.tflite.lower.operands import sizes_at
from netloupe.model import Dim, Fact
from netloupe.ops import AdaptivePool, Builder, Conv, ConvTranspose, Layer, Pool, Slot, Unary, UnknownShapeError, Window
from netloupe.ops.dims import difference, differs, product
from netloupe.ops.shapes import image_layout, with_rank
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_KERNEL_LAYOUTS = ("ohwi", "ihwo", "dhwio", "dhwoi")


def _windows(layer: Layer, kernel: Mapping[str, Dim]) -> tuple[Window, ...]:
    """`kernel` has sizes by the letters of their axes."""
    is_same, windows = layer.choice("padding", {"SAME": True, "VALID": False}, False), []
    for axis in (letter for letter in kernel if letter in "dhw"):
        if not isinstance(size := kernel[axis], int):
            raise UnknownShapeError("the size of its kernel is not known")
        stride, dilation = layer.integer(f"stride_{axis}"), layer.integer(f"dilation_{axis}_factor", 1)
        windows.append(Window(size, stride, dilation, same="upper" if is_same and size > 1 else None))
    return tuple(windows)


def _kernel_sizes(layer: Layer) -> dict[str, Dim]:
    """By the letters that the catalogue gives the weight's axes."""
    port = layer.operator.input_port(1)
    layout = port.axes if port and port.axes in _KERNEL_LAYOUTS else "ohwi"
    return dict(zip(layout, with_rank(layer.input(1).shape, len(layout)), strict=True))


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("depth_multiplier", "quantized_bias_type")  # the runtime goes by the shapes; the width of its sums
    x, sizes = layer.input(0), _kernel_sizes(layer)
    channels, each, groups = with_rank(x.shape, len(sizes))[-1], sizes["i"], 1
    # No option states the groups: they are what the input has more channels than the kernel.
    if not (isinstance(channels, int) and isinstance(each, int)):
        graph.inexact("its groups depend on a number of channels that is not known")
    elif channels and each and channels % each == 0:
        groups = channels // each
    op = Conv(_windows(layer, sizes), groups, image_layout(len(sizes) - 2, channels_last=True), "".join(sizes))
    return fused_activation(layer, graph, graph.add(op, x, layer.input(1), layer.optional_input(2)))


def _fitted(window: Window, size: Dim, wanted: Dim) -> Window | None:
    """The padding in front is that of a convolution of the output. The padding behind then makes the size fit."""
    surplus = difference(wanted, product((size, window.stride)))
    if not isinstance(surplus, int):
        return None
    before = window.with_explicit_padding(surplus).pad_before
    return replace(window, same=None, pad_before=before, pad_after=window.reach - window.stride - surplus - before)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("quantized_bias_type")
    sizes = _kernel_sizes(layer)
    operands = layer.input(2), layer.input(1), layer.optional_input(3)
    given, wanted = with_rank(operands[0].shape, len(sizes)), sizes_at(layer, 0, len(sizes))
    op = ConvTranspose(_windows(layer, sizes), 1, image_layout(len(sizes) - 2, channels_last=True), "".join(sizes))
    fitted = tuple(filter(None, map(_fitted, op.windows, given[1:], wanted[1:])))
    if len(fitted) == len(op.windows) and not differs(given[0], wanted[0]) and (given[0] or not wanted[0]):
        return fused_activation(layer, graph, graph.add(replace(op, windows=fitted), *operands))
    inferred = op.infer(*(slot.fact for slot in operands if slot))
    graph.report(inferred.problem)
    fact = Fact((*wanted[:-1], sizes["o"]), operands[0].dtype, op.layout)
    why = "the size of its output does not follow from its input's"
    return graph.opaque(why, operands, fact, macs=inferred.macs)[0]


def _covers(window: Window, size: Dim) -> bool:
    return window.kernel == size and window.output_size(size) == 1


@lowers("pool")
def pool(layer: Layer, graph: Builder) -> Slot:
    x, windows = (
        layer.input(),
        _windows(layer, {"h": layer.integer("filter_height"), "w": layer.integer("filter_width")}),
    )
    function: PoolFunction = "max" if layer.kind == "max_pool" else "average"
    # TFLite has no global pooling, and writes it as one window that covers the image.
    is_global = all(map(_covers, windows, with_rank(x.shape, 4)[1:]))
    op = AdaptivePool(function, (1, 1), "nhwc") if is_global else Pool(function, windows, "nhwc")
    if layer.kind == "lp_pool":  # the root of the mean of the squares, not of their sum
        return fused_activation(layer, graph, graph.add(Unary("sqrt"), graph.add(op, graph.add(Unary("square"), x))))
    return fused_activation(layer, graph, graph.add(op, x))
