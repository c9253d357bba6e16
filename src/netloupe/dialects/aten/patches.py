"""Laying the windows of an image out as columns, and adding those back into an image."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.dialects.aten.movement import pad
from netloupe.dialects.aten.windows import conv_transpose, layout_of, pad_amounts
from netloupe.model import Dim, Fact
from netloupe.ops import (
    Builder,
    Flatten,
    Gather,
    OneHot,
    Reshape,
    Slot,
    Transpose,
    Window,
)
from netloupe.ops.compose import positions, reshape
from netloupe.ops.dims import difference, per_group, product
from netloupe.ops.shapes import with_rank


def unfold(graph: Builder, x: Slot, windows: tuple[Window, ...]) -> Slot:
    """Of an image: a row for each channel and tap, and a column for each window."""
    lead = len(layout_of(x, 2)) - 2
    counts = list(map(Window.output_size, windows, with_rank(x.shape, lead + 2)[lead:]))
    x = pad(graph, x, pad_amounts(windows))
    for axis, window, count in zip((lead, lead + 2), windows, counts, strict=True):
        taps = reshape(graph, positions(graph, window.kernel, step=window.dilation), (window.kernel, 1))
        x = graph.add(Gather(axis), x, graph.binary("add", taps, positions(graph, count, step=window.stride)))
    x = graph.add(Transpose((*range(lead), lead, lead + 2, lead + 1, lead + 3)), x)
    return graph.add(Flatten(lead - 1, lead + 1), graph.add(Flatten(-2, -1), x))


def fold(graph: Builder, x: Slot, output_size: Sequence[Dim], windows: tuple[Window, ...]) -> Slot:
    """A transposed convolution of each channel, whose kernels each put one tap in its place."""
    *batch, rows, _ = x.known_shape if x.rank == 2 else with_rank(x.shape, 3)
    kernel = [window.kernel for window in windows]
    taps, counts = math.prod(kernel), list(map(Window.output_size, windows, output_size))
    shape = (*batch, per_group(rows, taps, "rows"), *output_size)
    rests = [difference(size, w.transposed_size(n)) for size, w, n in zip(output_size, windows, counts, strict=True)]
    output_padding = tuple(rest for rest in rests if isinstance(rest, int))
    if len(output_padding) < len(rests):
        return graph.opaque("the size of its result is free", [x], Fact(shape, x.dtype))[0]
    off, on = graph.scalar(0, x.dtype), graph.scalar(1, x.dtype)
    picks = reshape(graph, graph.add(OneHot(taps), positions(graph, taps), off, on), (taps, 1, *kernel))
    macs = graph.macs
    patches = graph.add(Reshape((product(shape[:-2]), taps, *counts)), x)
    images = conv_transpose(graph, patches, picks, None, windows, 1, output_padding)
    graph.macs = macs
    return reshape(graph, images, shape)
