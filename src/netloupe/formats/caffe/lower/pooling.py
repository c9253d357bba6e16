"""Pooling. Unlike a convolution it rounds sizes up, and its average counts the padding but not what lies beyond."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.caffe.lower.settings import image_input, per_axis
from netloupe.model import Details, Dim, Fact
from netloupe.ops import AdaptivePool, Builder, Concat, Flatten, Layer, Pool, ShapeError, Slot, Window
from netloupe.ops.compose import cast, max_pool_indices
from netloupe.ops.op import like
from netloupe.ops.windows import PoolFunction, Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_DEEPEST_PYRAMID = 31
_FUNCTIONS: dict[str | None, PoolFunction] = {"MAX": "max", "AVE": "average", None: "max"}


def _function(layer: Layer, graph: Builder) -> PoolFunction:
    if layer.raw("pool") == "STOCHASTIC":
        graph.inexact("it pools stochastically")
    return layer.choice("pool", _FUNCTIONS, "max")


def _pool(function: PoolFunction, settings: Sequence[tuple[int, int, int]], rounds_up: bool = True) -> Pool:
    """A `Pool` from each axis's kernel, stride and pad. If either is padded, no window may start beyond the image."""
    is_padded = any(pad for _, _, pad in settings)
    rounding: Rounding = "floor" if not rounds_up else "ceil_inside" if is_padded else "ceil"
    windows = tuple(Window(kernel, stride, 1, pad, pad, rounding) for kernel, stride, pad in settings)
    return Pool(function, windows, "nchw", "padded" if function == "average" else "input")


def pooling(layer: Layer, graph: Builder, is_binary: bool) -> Sequence[Slot]:
    if len(layer.input().shape or ()) > 4:
        raise ShapeError("stock Caffe pools over two spatial axes only. Is it written for a fork?", severity="warning")
    x, function = image_input(layer), _function(layer, graph)
    op: Pool | AdaptivePool
    if layer.flag("global_pooling"):
        layer.ignore("ceil_mode", "round_mode")
        if any(map(layer.states, ("kernel_size", "kernel_h", "kernel_w"))):
            graph.report(ShapeError("can't have a kernel size with global_pooling", "invalid-attribute"))
        if any(layer.states(f"stride_{axis}") and layer.raw(f"stride_{axis}") != 1 for axis in "hw"):
            graph.inexact("Caffe refuses a stride with global_pooling")
        op = AdaptivePool(function, (1, 1), "nchw")
    else:
        rounds_up = layer.choice("round_mode", {"CEIL": True, "FLOOR": False, None: True}, True)
        settings = per_axis(layer, "kernel_size", 2), per_axis(layer, "stride", 2, 1), per_axis(layer, "pad", 2, 0)
        op = _pool(function, list(zip(*settings, strict=True)), layer.flag("ceil_mode", True) and rounds_up)
        if is_binary and layer.states("round_mode") and any(map(_has_remainder, op.windows, x.known_shape[2:])):
            graph.inexact("without the prototxt, its round_mode can't be told from a fork's opposite ceil_mode")
        if any(window.pad_before >= window.kernel for window in op.windows):
            graph.report(ShapeError("needs a pad that is smaller than its kernel", "invalid-attribute"))
    y = graph.add(op, x)
    return [y] if layer.output_count < 2 else [y, *[_mask(graph, op, x, y)] * (layer.output_count - 1)]


def _has_remainder(window: Window, size: Dim) -> bool:
    """Whether the stride may leave a remainder, so that it matters which way the size is rounded."""
    if not isinstance(size, int):
        return window.stride > 1
    return (size + 2 * window.pad_before - window.kernel) % window.stride != 0


def _mask(graph: Builder, op: Pool | AdaptivePool, x: Slot, y: Slot) -> Slot:
    """The mask of a max pooling: each maximum's index within its channel."""
    if not isinstance(op, Pool) or op.function != "max" or any(map(_may_lie_outside, op.windows)):
        return graph.opaque("its mask can't be expressed for these settings", [x], like(y.fact))[0]
    windows = op.windows
    after = [w.pad_after if w.rounding == "floor" else min(w.pad_after + w.stride, w.kernel) - 1 for w in windows]
    covering = [Window(w.kernel, w.stride, 1, w.pad_before, pad) for w, pad in zip(windows, after, strict=True)]
    return cast(graph, max_pool_indices(graph, x, y, covering), x.dtype)


def _may_lie_outside(window: Window) -> bool:
    return window.pad_before < 0 or (window.rounding == "ceil" and window.stride > window.kernel)


@lowers("pyramid_pooling")
def pyramid_pooling(layer: Layer, graph: Builder) -> Slot:
    x, height, function = image_input(layer), layer.integer("pyramid_height"), _function(layer, graph)
    if not 1 <= height <= _DEEPEST_PYRAMID:
        details: Details = {"attribute": "pyramid_height", "value": height}
        raise ShapeError(f"can't have a pyramid_height of {height}", "invalid-attribute", details=details)
    if height == 1:
        return graph.add(AdaptivePool(function, (1, 1), "nchw"), x)
    sizes = [size for size in x.known_shape[2:] if isinstance(size, int)]
    if len(sizes) < 2:
        fact = Fact((x.known_shape[0], None), x.dtype, "nc")
        return graph.opaque("its windows depend on a size that is free", [x], fact)[0]
    levels = []
    for level in range(height):
        op = _pool(function, [_pyramid_window(size, 2**level) for size in sizes])
        if any(window.pad_before >= window.kernel for window in op.windows):
            graph.inexact("its input is too small for so many levels")
        levels.append(graph.add(Flatten(1), graph.add(op, x)))
    return graph.named(graph.add(Concat(1), *levels), "nc")


def _pyramid_window(size: int, bins: int) -> tuple[int, int, int]:
    kernel = -(-size // bins)
    return kernel, kernel, (kernel * bins - size + 1) // 2
