"""Pooling."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from netloupe.formats.mnn.lower.operands import layout_of, on_image, one_sample_only, packed_only
from netloupe.model import Details, Dim, Fact
from netloupe.ops import AdaptivePool, Builder, Layer, Pool, ShapeError, Slot, Window
from netloupe.ops.op import like
from netloupe.ops.shapes import spatial_sizes, with_rank
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, PoolFunction] = {"MAXPOOL": "max", "AVEPOOL": "average"}
_MODES = {name: name for name in ("CAFFE", "VALID", "SAME")}
_COUNTS_PADDING = {"DEFAULT": None, "INCLUDE_PADDING": True, "EXCLUDE_PADDING": False}


def _whole(layer: Layer, graph: Builder, x: Slot) -> Slot:
    layer.ignore(*layer.operator.attribute_by_name)
    axes = 2 if x.shape is None else x.rank - 2
    function = layer.choice("type", _FUNCTIONS)
    return graph.add(AdaptivePool(function, (1,) * axes, layout_of(layer, axes)), x) if axes > 0 else x


def _window(layer: Layer, index: int, mode: str, size: Dim) -> Window:
    """One axis's pooling window. `pads` is top, left, bottom and right; if there are only two, both pad the rows."""
    kernel, stride, plain = (layer.integer(name + "YX"[index]) for name in ("kernel", "stride", "pad"))
    pads, rounds_up = layer.integers("pads"), layer.flag("ceilModel")
    before = pads[index] if len(pads) == 4 else plain
    added = sum(pads[index::2]) if len(pads) == 4 else sum(pads) * (index == 0) if len(pads) == 2 else 2 * plain
    if mode != "CAFFE":
        if plain:
            details: Details = {"attribute": "pad" + "YX"[index], "value": plain, "expected": 0}
            raise ShapeError(f"can't have both the padding {plain} and {mode}", "invalid-attribute", details=details)
        if mode == "SAME" and not added:
            return Window(kernel, stride, same="upper")
        if mode == "SAME":
            raise ShapeError("has both pads and SAME, which each add to its size", "invalid-attribute", "warning")
        before = 0
    window = Window(kernel, stride, 1, before, added - before, "ceil" if rounds_up and mode == "CAFFE" else "floor")
    if isinstance(size, int) and size + added < kernel:  # one window, which hangs over the end
        return replace(window, kernel=max(size + added, 1))
    return window


def _counting_padding(graph: Builder, window: Window, size: Dim) -> Window:
    """The window for an average that counts padding. MNN counts as much after the input as there is before it."""
    window = window.with_explicit_padding(size)
    if window.same is None and window.pad_before == window.pad_after:
        return window
    even = replace(window, pad_after=window.pad_before)
    if isinstance(size, int) and size + 2 * window.pad_before >= window.kernel:
        for each in (replace(even, rounding="floor"), replace(even, rounding="ceil")):
            if each.output_size(size) == window.output_size(size):
                return each
    graph.inexact("its average counts different padding from the padding that it adds")
    return window


@lowers("pool")
def pool(layer: Layer, graph: Builder) -> list[Slot]:
    x = layer.input()
    function, mode = layer.choice("type", _FUNCTIONS), layer.choice("padType", _MODES)

    def slide(x: Slot, axes: int = 2) -> Slot:
        layout = layout_of(layer, axes)
        sizes = spatial_sizes(with_rank(x.shape, axes + 2), layout)
        windows = [_window(layer, index, mode, size) for index, size in enumerate(sizes)]
        counts = layer.choice("countType", _COUNTS_PADDING)
        counts = (mode == "CAFFE" and not layer.states("pads")) if counts is None else counts
        if function == "max" or not counts:
            return graph.add(Pool(function, tuple(windows), layout), x)
        windows = [_counting_padding(graph, window, size) for window, size in zip(windows, sizes, strict=True)]
        return graph.add(Pool(function, tuple(windows), layout, "padded"), x)

    if layer.flag("isGlobal"):
        y = _whole(layer, graph, x)
    elif len(x.shape or ()) == 3 and _window(layer, 1, mode, 1).with_explicit_padding(1).output_size(1) == 1:
        y = slide(x, 1)
    else:
        y = on_image(layer, graph, x, slide)
    if layer.output_count < 2:
        return [y]
    return [y, *graph.opaque("it also gives the positions of its maxima", [x], like(y.fact, "int32"))]


@lowers("pool_3d")
def pool_3d(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    packed_only(layer, graph)
    if layer.flag("isGlobal"):
        return _whole(layer, graph, x)
    function, mode = layer.choice("type", _FUNCTIONS), layer.choice("padType", _MODES)
    kernels, strides, pads = (layer.integers(name) for name in ("kernels", "strides", "pads"))
    if len(kernels) != 3 or len(strides) != 3 or (mode == "CAFFE" and len(pads) < 3):
        raise ShapeError("needs a kernel, a stride and padding for 3 axes", "invalid-attribute")
    pads = pads if mode == "CAFFE" else (0, 0, 0)
    windows = tuple(
        Window(kernel, stride, 1, pad, pad, same="upper" if mode == "SAME" else None)
        for kernel, stride, pad in zip(kernels, strides, pads, strict=False)
    )
    one_sample_only(graph, x)
    counts_padding = function == "average" and any(pads[1:3])
    if counts_padding and pads[0]:
        graph.inexact("it counts the padding of two axes, but not of the third")
    return graph.add(Pool(function, windows, layout_of(layer, 3), "padded" if counts_padding else "input"), x)


@lowers("quantized_pool")
def quantized_pool(layer: Layer, graph: Builder) -> Slot:
    x, is_same = layer.input(), layer.text("padType") == "SAME"
    settings = ((layer.integer(f"kernel{letter}"), layer.integer(f"stride{letter}")) for letter in "YX")
    op = Pool("max", tuple(Window(*each, same="upper" if is_same else None) for each in settings), layout_of(layer))
    result = Fact(op.infer(x.fact).outputs[0].shape, x.dtype)
    return graph.opaque("it computes on the uint8 codes of a retired scheme", [x], result)[0]
