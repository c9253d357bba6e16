"""Convolution and pooling, in two and three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.coreml.network.lower.operands import data, listed, on_images, optional_weight, weight
from netloupe.model import Dim
from netloupe.ops import AdaptivePool, Builder, Conv, ConvTranspose, Layer, Pool, Slot, Window
from netloupe.ops.shapes import with_rank
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: dict[int, PoolFunction] = {0: "max", 1: "average", 2: "l2"}
_SIDES: dict[int, Literal["upper", "lower"]] = {0: "upper", 1: "lower"}
_VOLUME = {"Depth": ("Front", "Back"), "Height": ("Top", "Bottom"), "Width": ("Left", "Right")}


def _plane_windows(layer: Layer) -> tuple[Window, ...]:
    kernel, stride = listed(layer, "kernelSize", 2, (3, 3)), listed(layer, "stride", 2)
    windows = map(Window, kernel, stride, listed(layer, "dilationFactor", 2, (1, 1)))
    padding = layer.text("padding")
    if padding == "same":
        return tuple(replace(window, same=layer.choice("asymmetryMode", _SIDES, "upper")) for window in windows)
    if padding == "valid":
        edges = listed(layer, "paddingAmounts", 4)
        return tuple(replace(w, pad_before=edges[2 * i], pad_after=edges[2 * i + 1]) for i, w in enumerate(windows))
    # As in Caffe, a last window that starts in the padding is dropped only if there is any padding.
    amounts = listed(layer, "lastPixelPaddingAmounts", 2, (0, 0))
    return tuple(
        replace(window, pad_before=amount, pad_after=amount, rounding="ceil_inside" if any(amounts) else "ceil")
        for window, amount in zip(windows, amounts, strict=True)
    )


def _volume_windows(layer: Layer) -> tuple[Window, ...]:
    padding, windows = layer.choice("paddingType", {0: "custom", 1: "valid", 2: "same"}), []
    for axis, sides in _VOLUME.items():
        before, after = (layer.integer(f"customPadding{side}") * (padding == "custom") for side in sides)
        sizes = layer.integer(f"kernel{axis}"), layer.integer(f"stride{axis}"), layer.integer(f"dilation{axis}", 1)
        windows.append(Window(*sizes, before, after, same="upper" if padding == "same" else None))
    return tuple(windows)


@lowers("Convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    kernel = data(layer, graph, 1) if layer.input_count > 1 else weight(layer, "weight")
    windows = _plane_windows(layer)
    return on_images(graph, data(layer, graph), lambda images: _convolve(layer, graph, images, kernel, windows))


@lowers("Convolution3D")
def convolution_3d(layer: Layer, graph: Builder) -> Slot:
    return _convolve(layer, graph, data(layer, graph), weight(layer, "weight"), _volume_windows(layer))


def _convolve(layer: Layer, graph: Builder, x: Slot, kernel: Slot, windows: tuple[Window, ...]) -> Slot:
    space, groups, bias = "dhw"[-len(windows) :], layer.count("nGroups"), optional_weight(layer, "bias")
    is_sized = bool(layer.integers("outputShape"))
    if not layer.flag("isDeconvolution"):
        return graph.add(Conv(windows, groups, f"nc{space}", f"oi{space}"), x, kernel, bias)
    surplus: Sequence[int] = ()
    if is_sized:
        sizes, wanted = with_rank(x.shape, len(windows) + 2)[2:], listed(layer, "outputShape", len(windows))
        fitted = [_fitted(graph, *each) for each in zip(windows, sizes, wanted, strict=True)]
        windows, surplus = tuple(window for window, _ in fitted), [extra for _, extra in fitted]
    op = ConvTranspose(windows, groups, f"nc{space}", f"io{space}", tuple(surplus) if any(surplus) else ())
    return graph.add(op, x, kernel, bias)


def _fitted(graph: Builder, window: Window, size: Dim, wanted: int) -> tuple[Window, int]:
    """A transposed convolution's window and output padding, for a result of the stated size."""
    if not isinstance(size, int):
        graph.inexact("its padding depends on a size that is free")
    if not isinstance(size, int) or window.transposed_size(size) == wanted:
        return window, 0
    if window.same:
        cut = max((size - 1) * window.stride + window.reach - wanted, 0)
        before = cut // 2 if window.same == "upper" else cut - cut // 2
        window = replace(window, pad_before=before, pad_after=cut - before, same=None)
    surplus = wanted - (size - 1) * window.stride - window.reach + window.pad_before + window.pad_after
    if surplus < 0:
        graph.inexact("its outputShape is less than its padding leaves, and where Core ML cuts is not known")
    return replace(window, pad_after=window.pad_after - min(surplus, 0)), max(surplus, 0)


def _pool(layer: Layer, windows: tuple[Window, ...], excludes_padding: bool) -> Pool:
    function = layer.choice("type", _FUNCTIONS, "max")
    is_padded = any(window.same or window.pad_before or window.pad_after for window in windows)
    counts_padding = function == "average" and is_padded and not excludes_padding
    return Pool(function, windows, "nc" + "dhw"[-len(windows) :], "padded" if counts_padding else "input")


@lowers("Pooling")
def pooling(layer: Layer, graph: Builder) -> Slot:
    op: Pool | AdaptivePool
    if layer.flag("globalPooling"):
        layer.ignore(*layer.operator.attribute_by_name)
        op = AdaptivePool(layer.choice("type", _FUNCTIONS, "max"), (1, 1), "nchw")
    else:
        op = _pool(layer, _plane_windows(layer), layer.flag("avgPoolExcludePadding"))
    return on_images(graph, data(layer, graph), lambda images: graph.add(op, images))


@lowers("Pooling3D")
def pooling_3d(layer: Layer, graph: Builder) -> Slot:
    return graph.add(_pool(layer, _volume_windows(layer), layer.flag("countExcludePadding")), data(layer, graph))


@lowers("GlobalPooling3D")
def global_pooling_3d(layer: Layer, graph: Builder) -> Slot:
    return graph.add(AdaptivePool(layer.choice("type", _FUNCTIONS, "max"), (1, 1, 1), "ncdhw"), data(layer, graph))
