"""How convolutions and pooling spell their windows, and the layers that only cut out or add up windows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.formats.ncnn.blobs import size_of, spatial_axes
from netloupe.formats.ncnn.lower.operands import float_input, seen_as
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, Window, compose
from netloupe.ops.dims import differs, product, quotient
from netloupe.rules import Lowerings

lowers = Lowerings()

SIDES = {"d": ("front", "behind"), "h": ("top", "bottom"), "w": ("left", "right")}
SAME_UPPER, SAME_LOWER = UNSET, -234


def window_axes(layer: Layer) -> str:
    if axes := spatial_axes(layer.operator):
        return axes
    raise ShapeError("needs the attribute kernel_w", "invalid-attribute")


def stated_windows(layer: Layer, kernel: Sequence[Dim] = ()) -> tuple[Window, ...]:
    """A window for each spatial axis, outermost first, with the pads as the file states them."""
    axes, windows = window_axes(layer), []
    stated = [layer.integer(f"kernel_{axis}") for axis in axes]
    for axis, size in zip(axes, kernel or stated, strict=True):
        if not isinstance(size, int):
            raise UnknownShapeError("the size of its kernel, which is an input, is not known")
        before, after = (layer.integer(f"pad_{side}") for side in SIDES[axis])
        windows.append(
            Window(size, layer.integer(f"stride_{axis}"), layer.integer(f"dilation_{axis}", 1), before, after)
        )
    return tuple(windows)


def pads_of(windows: Sequence[Window]) -> set[int]:
    return {pad for window in windows for pad in (window.pad_before, window.pad_after)}


def unpadded(windows: Sequence[Window]) -> tuple[Window, ...]:
    return tuple(Window(window.kernel, window.stride, window.dilation) for window in windows)


def padded_to_same(
    graph: Builder, windows: Sequence[Window], sizes: Sequence[Dim], is_upper: bool
) -> tuple[Window, ...]:
    """Windows with "same" padding. Along the depth, an odd remainder always goes at the end."""
    cuts, grows = set(), set()
    for axis, (window, size) in enumerate(zip(windows, sizes, strict=True)):
        last_steps = [(size - 1) % window.stride + 1] if isinstance(size, int) else [1, window.stride]
        if window.reach < max(last_steps):
            cuts.add(axis)
        if window.reach > min(last_steps):
            grows.add(axis)
    if cuts and grows and len(cuts | grows) > 1 and None not in sizes:
        graph.inexact('its "same" padding is negative along one axis, which makes the runtime write out of bounds')
    return tuple(
        replace(window, same="upper" if is_upper or axis < len(windows) - 2 else "lower")
        for axis, window in enumerate(unpadded(windows))
    )


def refuse_negative_pads(graph: Builder, windows: Sequence[Window]) -> None:
    if min(pads_of(windows)) < 0:
        graph.inexact("some of its padding is negative, which the runtime does not check")


def sliding_windows(graph: Builder, windows: tuple[Window, ...], sizes: Sequence[Dim]) -> tuple[Window, ...]:
    """A convolution's windows. Two special negative pads mean "same", and other pads count only if one is positive."""
    pads = pads_of(windows)
    if pads in ({SAME_UPPER}, {SAME_LOWER}):
        return padded_to_same(graph, windows, sizes, pads == {SAME_UPPER})
    if max(pads) <= 0:
        return unpadded(windows)
    refuse_negative_pads(graph, windows)
    return windows


def _image_windows(layer: Layer, graph: Builder, sizes: Sequence[Dim]) -> tuple[Window, ...]:
    windows = stated_windows(layer)
    if len(windows) != 2:
        raise ShapeError("needs the attributes kernel_w and kernel_h", "invalid-attribute")
    return sliding_windows(graph, windows, sizes)


@lowers("unfold")
def unfold(layer: Layer, graph: Builder) -> Slot:
    x = seen_as(graph, float_input(layer, graph), 3)
    channels, *sizes = x.known_shape
    windows = list(map(Window.with_explicit_padding, _image_windows(layer, graph, sizes), sizes))
    counts = list(map(Window.output_size, windows, sizes))
    shape = product((channels, *(window.kernel for window in windows))), product(counts)
    if None in shape or any(window.same for window in windows):
        return graph.opaque("its padding depends on a size that is free", [x], Fact(shape, x.dtype))[0]
    return graph.named(compose.unfold(graph, x, windows, layer.real("pad_value", 0)), "")


@lowers("fold")
def fold(layer: Layer, graph: Builder) -> Slot:
    x, sizes = float_input(layer, graph), (layer.integer("output_h"), layer.integer("output_w"))
    windows = _image_windows(layer, graph, sizes)
    refuse_negative_pads(graph, stated_windows(layer))
    patches = product(map(Window.output_size, windows, sizes))
    if differs(size_of(x.shape, "w"), patches):
        details: Details = {"shape": tuple(sizes), "value": size_of(x.shape, "w"), "expected": patches}
        message = f"an image of {format_shape(sizes)} has {patches} patches, not {size_of(x.shape, 'w')}"
        raise ShapeError(message, details=details)
    rows, kernel = size_of(x.shape, "h"), [window.kernel for window in windows]
    shape = quotient(rows, math.prod(kernel)), *sizes
    if x.shape is None or x.rank != 2 or differs(product((shape[0], *kernel)), rows):
        return graph.opaque("its input is no matrix of whole windows", [x], Fact(shape, x.dtype, "chw"))[0]
    if graph.inexact_reason:  # negative padding, for which the steps below would give another shape
        return graph.named(graph.unknown(x, shape), "chw")
    return graph.named(compose.fold(graph, x, sizes, windows), "chw")
