"""Pooling of all ranks: sliding, adaptive and global."""

from __future__ import annotations

from typing import Any, Literal

from msgspec.structs import replace

from netloupe import ops
from netloupe.formats.ncnn.lower.operands import float_input, ignore_other_forms, seen_as
from netloupe.formats.ncnn.lower.windows import (
    padded_to_same,
    pads_of,
    refuse_negative_pads,
    stated_windows,
    window_axes,
)
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, Window
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: dict[Any, PoolFunction] = {0: "max", 1: "average"}
_ROUNDS_UP, _ROUNDS_DOWN, _SAME_UPPER, _SAME_LOWER = range(4)


@lowers("pooling")
def pooling(layer: Layer, graph: Builder) -> Slot:
    axes, function = window_axes(layer), layer.choice("pooling_type", _FUNCTIONS, "max")
    x, layout = seen_as(graph, float_input(layer, graph), len(axes) + 1), "c" + axes
    sizes = x.known_shape[1:]
    ignore_other_forms(layer)
    if layer.flag("global_pooling"):
        pooled = graph.add(ops.AdaptivePool(function, (1,) * len(axes), layout), x)
        return graph.named(graph.add(ops.Flatten(), pooled), "c")
    if layer.flag("adaptive_pooling"):
        wanted = [layer.integer(f"out_{axis}") for axis in axes]
        outputs = tuple(size if count == UNSET else count for size, count in zip(sizes, wanted, strict=True))
        return graph.add(ops.AdaptivePool(function, outputs, layout), x)
    windows, mode = stated_windows(layer), layer.integer("pad_mode", _ROUNDS_DOWN)
    divisor: Literal["input", "kernel"] = "kernel" if layer.flag("avgpool_count_include_pad") else "input"
    if mode in (_SAME_UPPER, _SAME_LOWER):
        # An average leaves out the pads that the file states, not those that "same" has added.
        if function == "average" and divisor == "input" and max(pads_of(windows)) > 0:
            graph.inexact("its average leaves out padding that it has not added")
        windows, divisor = padded_to_same(graph, windows, sizes, mode == _SAME_UPPER), "kernel"
    elif mode == _ROUNDS_UP:
        refuse_negative_pads(graph, windows)
        windows = tuple(_rounding_up(graph, window, size) for window, size in zip(windows, sizes, strict=True))
    elif mode == _ROUNDS_DOWN:
        refuse_negative_pads(graph, windows)
    else:
        graph.inexact(f"its pad_mode {mode} is not known")
    return graph.add(ops.Pool(function, windows, layout, divisor if function == "average" else "input"), x)


def _rounding_up(graph: Builder, window: Window, size: Dim) -> Window:
    room = size + window.pad_before + window.pad_after - window.reach if isinstance(size, int) else 0
    if -2 * window.stride < room < 0 and room % window.stride:
        # The runtime rounds a negative remainder the wrong way, and so gets one more output.
        message = f"a window of {window.reach} does not fit an axis of {size}. Is the input too small?"
        graph.report(ShapeError(message, "window-too-large", "warning", details={"value": window.reach, "size": size}))
        graph.inexact("its window is larger than its input")
        window = replace(window, pad_after=window.pad_after + window.stride)
    return replace(window, rounding="ceil")


@lowers("pyramid")
def pyramid(layer: Layer, graph: Builder) -> Slot:
    raise UnknownShapeError("the runtime's own size for this layer does not fit what it writes")
