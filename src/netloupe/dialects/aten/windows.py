"""PyTorch's convolutions and poolings. The channels come first, and the batch may be left out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.dialects.aten.movement import PadMode, pad
from netloupe.model import Dim, Fact
from netloupe.ops import (
    AdaptivePool,
    Builder,
    Conv,
    ConvTranspose,
    Flatten,
    OnnxOp,
    Pool,
    Slot,
    Squeeze,
    Unsqueeze,
    Window,
)
from netloupe.ops.compose import filled, max_pool_indices, onnx_window_attributes, reshape, scatter
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import image_layout, with_rank

Padding = Sequence[int] | Literal["same"]


def layout_of(x: Slot, spatial_axes: int) -> str:
    return image_layout(spatial_axes, batch=x.shape is None or len(x.shape) != spatial_axes + 1)


def make_windows(
    kernel: Sequence[int], stride: Sequence[int], padding: Padding, dilation: Sequence[int], ceil_mode: bool = False
) -> tuple[Window, ...]:
    """Windows from PyTorch's settings, each of which has one element per spatial axis."""
    plain = map(Window, kernel, stride, dilation)
    if isinstance(padding, str):
        return tuple(replace(window, same="upper").with_explicit_padding(None) for window in plain)
    return tuple(
        replace(window, pad_before=amount, pad_after=amount, rounding="ceil_inside" if ceil_mode else "floor")
        for window, amount in zip(plain, padding, strict=True)
    )


def pad_amounts(windows: Sequence[Window]) -> list[int]:
    """The windows' padding, in the order that `pad` takes."""
    return [amount for window in windows[::-1] for amount in (window.pad_before, window.pad_after)]


def convolution(
    graph: Builder,
    x: Slot,
    weight: Slot,
    bias: Slot | None,
    windows: tuple[Window, ...],
    groups: int,
    padding_mode: PadMode = "constant",
) -> Slot:
    layout = layout_of(x, len(windows))
    if padding_mode != "constant" and x.shape is not None and not any(window.same for window in windows):
        x = pad(graph, x, pad_amounts(windows), padding_mode)
        windows = tuple(replace(window, pad_before=0, pad_after=0) for window in windows)
    elif padding_mode != "constant":
        graph.inexact("the size of its padding is not known")
    return graph.add(Conv(windows, groups, layout, "oi" + layout.partition("c")[2]), x, weight, bias)


def conv_transpose(
    graph: Builder,
    x: Slot,
    weight: Slot,
    bias: Slot | None,
    windows: tuple[Window, ...],
    groups: int,
    output_padding: tuple[int, ...],
) -> Slot:
    layout = layout_of(x, len(windows))
    op = ConvTranspose(windows, groups, layout, "io" + layout.partition("c")[2], output_padding)
    return graph.add(op, x, weight, bias)


def deform_conv2d(
    graph: Builder,
    x: Slot,
    offset: Slot,
    weight: Slot,
    bias: Slot | None,
    mask: Slot | None,
    windows: tuple[Window, ...],
    groups: int,
) -> Slot:
    plain = Conv(windows, groups, "nchw", "oihw").infer(x.fact, weight.fact, bias.fact if bias else None)
    graph.report(plain.problem)
    taps = math.prod(window.kernel for window in windows)
    offset_groups = per_group(with_rank(offset.shape, 4)[1], 2 * taps, "channels of offsets")
    if not isinstance(offset_groups, int):
        return graph.opaque("the number of its offsets is not known", [x], *plain.outputs, macs=plain.macs)[0]
    attributes = *onnx_window_attributes(windows), ("group", groups), ("offset_group", offset_groups)
    op = OnnxOp("DeformConv", tuple(plain.outputs), attributes, since=19, macs=plain.macs)
    return graph.add(op, x, weight, offset, bias, mask)


def max_pool(graph: Builder, x: Slot, windows: tuple[Window, ...]) -> Slot:
    return graph.add(Pool("max", windows, layout_of(x, len(windows))), x)


def max_pool_with_indices(graph: Builder, x: Slot, windows: tuple[Window, ...]) -> tuple[Slot, Slot]:
    """Max pooling, with each maximum's row-major index within its channel."""
    if x.shape is not None and x.rank == len(windows) + 1:  # ONNX's pooling needs a batch
        pooled, places = max_pool_with_indices(graph, graph.add(Unsqueeze((0,)), x), windows)
        return graph.named(graph.add(Squeeze((0,)), pooled), layout_of(x, len(windows))), graph.add(
            Squeeze((0,)), places
        )
    pooled, count = max_pool(graph, x, windows), len(windows)
    indices = Fact(pooled.shape, "int64", pooled.fact.axes)
    sizes = with_rank(x.shape, pooled.rank)[-count:]
    covering = list(map(_covering, windows, sizes, pooled.known_shape[-count:]))
    if any(w.rounding != "floor" or w.pad_after >= w.kernel for w in covering):
        return pooled, graph.opaque("ONNX can't give the indices of these windows", [x], indices)[0]
    return pooled, max_pool_indices(graph, x, pooled, covering)


def _covering(window: Window, size: Dim, count: Dim) -> Window:
    """A window that rounds down, with enough padding for `count` steps."""
    if not isinstance(size, int) or not isinstance(count, int):
        return window
    needed = (count - 1) * window.stride + window.reach - size - window.pad_before
    return replace(window, pad_after=max(needed, 0), rounding="floor")


def avg_pool(
    graph: Builder, x: Slot, windows: tuple[Window, ...], count_include_pad: bool, divisor_override: int | None
) -> Slot:
    layout = layout_of(x, len(windows))
    if not divisor_override:
        return graph.add(Pool("average", windows, layout, "padded" if count_include_pad else "input"), x)
    mean = graph.add(Pool("average", windows, layout, "kernel"), x)
    return graph.binary("mul", mean, math.prod(window.kernel for window in windows) / divisor_override)


def adaptive_pool(graph: Builder, x: Slot, function: Literal["max", "average"], output_size: Sequence[Dim]) -> Slot:
    return graph.add(AdaptivePool(function, tuple(output_size), layout_of(x, len(output_size))), x)


def max_unpool(graph: Builder, x: Slot, indices: Slot, output_size: Sequence[Dim]) -> Slot:
    count = len(output_size)
    leading = with_rank(x.shape, len(layout_of(x, count)))[:-count]
    zeros = filled(graph, (*leading, product(output_size)), 0, x.dtype)
    places, values = (graph.add(Flatten(-count, -1), each) for each in (indices, x))
    image = reshape(graph, scatter(graph, zeros, places, values, axis=-1), (*leading, *output_size))
    return graph.named(image, x.fact.axes)
