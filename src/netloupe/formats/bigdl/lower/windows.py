"""How windows slide over an image, and the poolings."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.formats.bigdl.lower.settings import (
    layout_of,
    number,
    spatial_letters,
)
from netloupe.model import Dim, Shape
from netloupe.ops import (
    AdaptivePool,
    Builder,
    Layer,
    Pool,
    Slot,
    Window,
)
from netloupe.ops.compose import cast
from netloupe.ops.dims import product
from netloupe.ops.shapes import spatial_sizes, with_rank
from netloupe.ops.windows import PoolFunction, Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_DILATED = "SpatialDilatedConvolution"
"""The one layer that computes its sizes by the plain formula, so that negative padding crops."""


def stated_pads(layer: Layer) -> list[int]:
    return [number(layer, f"pad{axis}", f"p{axis}", default=0) for axis in spatial_letters(layer)]


def stated_windows(layer: Layer) -> tuple[Window, ...]:
    """The layer's windows. A pad of -1 on every axis means "same", and a stride of -1 means the kernel's size."""
    letters, pads = spatial_letters(layer), stated_pads(layer)
    kernels = [number(layer, f"kernel{axis}", f"k{axis}") for axis in letters]
    rounds_up = layer.flag("ceilMode") | layer.flag("ceil_mode")
    windows = []
    for axis, kernel, pad in zip(letters, kernels, pads, strict=True):
        stride = number(layer, f"stride{axis}", f"d{axis}", f"s{axis}", default=-1)
        window = Window(kernel, kernel if stride == -1 else stride, layer.integer(f"dilation{axis}", 1))
        if set(pads) == {-1} and layer.op != _DILATED:
            windows.append(replace(window, same="upper"))
        else:
            rounding: Rounding = ("ceil_inside" if any(pads) else "ceil") if rounds_up else "floor"
            windows.append(replace(window, pad_before=pad, pad_after=pad, rounding=rounding))
    return tuple(windows)


def image_sizes(x: Slot, layout: str) -> Shape:
    return spatial_sizes(with_rank(x.shape, len(layout)), layout)


def sliding_windows(layer: Layer, graph: Builder, x: Slot, layout: str) -> tuple[Window, ...]:
    windows = stated_windows(layer)
    if layer.op == "SpatialShareConvolution" and windows[0].same:
        graph.inexact("BigDL pads it in another way for a batch than for one image")
    if layer.op == _DILATED:
        return windows
    return tuple(_without_empty_end(graph, *pair) for pair in zip(windows, image_sizes(x, layout), strict=True))


def _without_empty_end(graph: Builder, window: Window, size: Dim) -> Window:
    """Check for a last window that lies wholly in the padding, which BigDL drops even when it rounds down."""
    if window.rounding != "floor" or window.pad_after < window.reach:
        return window
    steps = window.output_size(size)
    if isinstance(size, int) and isinstance(steps, int) and (steps - 1) * window.stride < size + window.pad_before:
        return window
    graph.inexact("its padding is as wide as its kernel, which BigDL does not handle consistently")
    return replace(window, pad_after=window.pad_after - window.stride)


@lowers("pooling")
def pooling(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    layout = layout_of(layer, x)
    function: PoolFunction = "average" if layer.kind == "average_pool" else "max"
    counts_padding = layer.flag("countIncludePad")
    kernels: Shape = image_sizes(x, layout)
    if not layer.flag("globalPooling"):
        windows = sliding_windows(layer, graph, x, layout)
        kernels = tuple(window.kernel for window in windows)
        y = graph.add(Pool(function, windows, layout, "padded" if counts_padding else "input"), x)
    else:
        layer.ignore("kW", "kH", "dW", "dH", "ceilMode")
        if any(stated_pads(layer)):
            graph.inexact("it pads although it pools globally")
        y = graph.add(AdaptivePool(function, (1,) * len(kernels), layout), x)
    if layer.flag("divide", True):
        return y
    area = product(kernels)
    return graph.binary("mul", y, area if isinstance(area, int) else cast(graph, graph.scalar(area, "int64"), x.dtype))
