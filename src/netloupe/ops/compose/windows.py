"""Sliding-window computations other than convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.model import Dim, Fact
from netloupe.ops.builder import Builder
from netloupe.ops.compose.constants import diagonal_mask, positions
from netloupe.ops.compose.movement import reshape
from netloupe.ops.compose.pointwise import cast
from netloupe.ops.dims import difference, per_group, product, total
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Gather, Pad, Tile
from netloupe.ops.op import OnnxOp, like
from netloupe.ops.reshaping import Flatten, Reshape, Transpose, Unsqueeze
from netloupe.ops.shapes import with_rank
from netloupe.ops.windows import ConvTranspose, Window


def onnx_window_attributes(windows: Sequence[Window]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """ONNX's attributes for these windows, for an `OnnxOp`. Their padding must be explicit, not "same"."""
    return (
        ("kernel_shape", tuple(window.kernel for window in windows)),
        ("strides", tuple(window.stride for window in windows)),
        ("dilations", tuple(window.dilation for window in windows)),
        ("pads", (*(window.pad_before for window in windows), *(window.pad_after for window in windows))),
    )


def max_pool_indices(graph: Builder, x: Slot, pooled: Slot, windows: Sequence[Window]) -> Slot:
    """The flat index of each pooled maximum within its channel. The windows must round down, and `x` be N × C × …."""
    op = OnnxOp("MaxPool", (like(pooled.fact), like(pooled.fact, "int64")), onnx_window_attributes(windows))
    in_batch, area = graph.add_all(op, x)[1], product(with_rank(x.shape, pooled.rank)[2:])
    return graph.binary("mod", in_batch, graph.scalar(area, "int64"))


def window_indices(graph: Builder, window: Window, count: Dim) -> Slot:
    """The positions that the first `count` windows read along a padded axis, as a matrix of windows × kernel taps."""
    starts = graph.add(Unsqueeze((1,)), positions(graph, count, step=window.stride))
    return graph.binary("add", starts, positions(graph, window.kernel, step=window.dilation))


def picking_kernel(graph: Builder, channels: int, kernel: Sequence[int], dtype: str | None) -> Slot:
    """A one-hot kernel for a depthwise convolution, in which each filter picks one tap. The output axis is first."""
    taps = math.prod(kernel)
    picks = cast(graph, diagonal_mask(graph, taps, taps), dtype or "float32")
    return reshape(graph, graph.add(Tile((channels, 1)), picks), (channels * taps, 1, *kernel))


def unfold(graph: Builder, x: Slot, windows: Sequence[Window], pad_value: float = 0.0) -> Slot:
    """im2col of a channels-first image: a row for each channel and kernel tap, and a column for each window."""
    lead = x.rank - 2
    counts = list(map(Window.output_size, windows, x.known_shape[lead:]))
    amounts = [(window.pad_before, window.pad_after) for window in windows]
    x = graph.add(Pad((*[(0, 0)] * lead, *amounts), value=pad_value), x)
    for axis, window, count in zip((lead, lead + 2), windows, counts, strict=True):
        x = graph.add(Gather(axis), x, window_indices(graph, window, count))
    x = graph.add(Transpose((*range(lead), lead + 1, lead + 3, lead, lead + 2)), x)
    return graph.add(Flatten(lead - 1, lead + 1), graph.add(Flatten(-2, -1), x))


def fold(graph: Builder, x: Slot, output_size: Sequence[Dim], windows: tuple[Window, ...]) -> Slot:
    """col2im: sum the columns that `unfold` gives back into an image, by a depthwise transposed convolution."""
    *batch, rows, _ = x.known_shape if x.rank == 2 else with_rank(x.shape, 3)
    kernel = [window.kernel for window in windows]
    taps, counts = math.prod(kernel), list(map(Window.output_size, windows, output_size))
    shape = (*batch, per_group(rows, taps, "rows"), *output_size)
    # The padding is cropped afterwards, since the windows may not cover all of it if the stride leaves a remainder.
    unpadded = tuple(replace(window, pad_before=0, pad_after=0) for window in windows)
    padded_sizes = [total((size, w.pad_before, w.pad_after)) for size, w in zip(output_size, windows, strict=True)]
    rests = list(map(difference, padded_sizes, map(Window.transposed_size, unpadded, counts)))
    output_padding = tuple(rest for rest in rests if isinstance(rest, int))
    if len(output_padding) < len(rests):
        return graph.opaque("the size of its result is free", [x], Fact(shape, x.dtype))[0]
    picks, macs = picking_kernel(graph, 1, kernel, x.dtype), graph.macs
    patches = graph.add(Reshape((product(shape[:-2]), taps, *counts)), x)
    images = graph.add(ConvTranspose(unpadded, 1, "nchw", "iohw", output_padding), patches, picks)
    if unpadded != windows:
        images = graph.add(Pad(((0, 0), (0, 0), *((-w.pad_before, -w.pad_after) for w in windows))), images)
    graph.macs = macs
    return reshape(graph, images, shape)
