"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.coreml.program.lower.operands import for_each_axis, operand, optional_weight, weight
from netloupe.model import Details, Dim, format_shape
from netloupe.ops import Builder, Conv, ConvTranspose, Layer, Pool, ShapeError, Slot, UnknownShapeError, Window
from netloupe.ops.shapes import image_layout, with_rank
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_PADDINGS: Mapping[str, Literal["valid", "custom", "upper", "lower"]] = {
    "valid": "valid",
    "custom": "custom",
    "same": "upper",
    "same_lower": "lower",
}
_POOLS: Mapping[str, PoolFunction] = {"max_pool": "max", "average_pool": "average", "lp_pool": "l2"}


def _windows(layer: Layer, kernel: Sequence[int]) -> tuple[Window, ...]:
    """A layer's sliding windows. Only the padding `custom` has amounts: a pair for each axis in turn."""
    count, padding = len(kernel), layer.choice("pad_type", _PADDINGS)
    strides = for_each_axis(layer, "strides", count)
    dilations = for_each_axis(layer, "dilations", count) if layer.defines("dilations") else (1,) * count
    layer.ignore("pad")
    amounts = for_each_axis(layer, "pad", 2 * count) if padding == "custom" else (0,) * (2 * count)
    same = padding if padding == "upper" or padding == "lower" else None
    settings = zip(kernel, strides, dilations, amounts[::2], amounts[1::2], strict=True)
    return tuple(Window(*each, same=same) for each in settings)


def _kernel_sizes(kernel: Slot) -> list[int]:
    if not 3 <= kernel.rank <= 5:
        details: Details = {"shape": kernel.shape, "value": kernel.rank, "unit": "axes"}
        message = f"its weight is {format_shape(kernel.shape)}, but needs 3 to 5 axes"
        raise ShapeError(message, "weight-shape", details=details)
    sizes = [size for size in kernel.known_shape[2:] if isinstance(size, int)]
    if len(sizes) < kernel.rank - 2:
        raise UnknownShapeError("the size of its kernel is not known")
    return sizes


def _convolve(layer: Layer, graph: Builder, x: Slot, kernel: Slot) -> Slot:
    sizes = _kernel_sizes(kernel)
    layout = image_layout(len(sizes))
    op = Conv(_windows(layer, sizes), layer.count("groups"), layout, "oi" + layout[2:])
    return graph.add(op, x, kernel, optional_weight(layer, graph, "bias", x))


@lowers("conv")
def conv(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return _convolve(layer, graph, x, weight(layer, graph, "weight", x))


@lowers("conv_quantized")
def conv_quantized(layer: Layer, graph: Builder) -> Slot:
    graph.inexact("it is experimental, and how its weight is packed is not defined")
    return _convolve(layer, graph, layer.input(), operand(layer, "weight"))


def _fitted(window: Window, size: Dim, wanted: int) -> tuple[Window, int]:
    """The window and the output padding with which an axis gets the wanted size."""
    if not isinstance(size, int):
        raise UnknownShapeError("it has a fixed output shape, but the size of its input is free")
    if window.transposed_size(size) == wanted:
        return window, 0
    full = (size - 1) * window.stride + window.reach
    if window.same:
        cut = max(full - wanted, 0)
        before = cut // 2 if window.same == "upper" else cut - cut // 2
        window = replace(window, same=None, pad_before=before, pad_after=cut - before)
    rest = wanted - (full - window.pad_before - window.pad_after)
    if not 0 <= rest < max(window.stride, window.dilation):
        details: Details = {"attribute": "output_shape", "value": wanted, "size": size}
        raise ShapeError(f"can't make an axis of {wanted} from one of {size}", "invalid-attribute", details=details)
    return window, rest


@lowers("conv_transpose")
def conv_transpose(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    kernel = weight(layer, graph, "weight", x)
    windows, rests = _windows(layer, _kernel_sizes(kernel)), tuple[int, ...]()
    if layer.states("output_shape"):
        wanted = for_each_axis(layer, "output_shape", kernel.rank)[2:]
        windows, rests = zip(*map(_fitted, windows, with_rank(x.shape, kernel.rank)[2:], wanted), strict=True)
    layout = image_layout(len(windows))
    op = ConvTranspose(windows, layer.count("groups"), layout, "io" + layout[2:], rests if any(rests) else ())
    return graph.add(op, x, kernel, optional_weight(layer, graph, "bias", x))


@lowers("pool")
def pool(layer: Layer, graph: Builder) -> Slot:
    kernel = layer.integers("kernel_sizes")
    if not kernel or layer.kind not in _POOLS:
        raise ShapeError("needs the attribute kernel_sizes", "invalid-attribute", details={"attribute": "kernel_sizes"})
    windows = _windows(layer, kernel)
    if layer.flag("ceil_mode"):
        # A last window that starts after the input is dropped only if there is padding.
        windows = tuple(
            w if w.same else replace(w, rounding="ceil_inside" if w.pad_before + w.pad_after else "ceil")
            for w in windows
        )
    counts_padding = layer.kind == "average_pool" and not layer.flag("exclude_padding_from_average")
    op = Pool(_POOLS[layer.kind], windows, image_layout(len(kernel)), "padded" if counts_padding else "input")
    return graph.add(op, layer.input())
