"""Version 3's convolutions and pooling."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.formats.dlc.lower.common import optional_weight, stored_shapes
from netloupe.formats.dlc.lower.windows import add_pool, convolution_of_stored_size
from netloupe.model import Fact, Shape
from netloupe.ops import Builder, Conv, ConvTranspose, Layer, Pool, Slot, UnknownShapeError, Window
from netloupe.ops.dims import per_group
from netloupe.ops.shapes import common_shape, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_VALID, _SAME, _EXPLICIT = 2, 3, 4


def _window(strategy: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> Window:
    if strategy not in (_VALID, _SAME, _EXPLICIT):
        raise UnknownShapeError(f"the meaning of padding strategy {strategy} is not known")
    if strategy == _SAME:
        return Window(kernel, stride, dilation, same="upper")
    return Window(kernel, stride, dilation, padding, padding)


def _convolution_windows(layer: Layer) -> tuple[Window, ...]:
    names = ("kernel_size_y", "stride_y", "padding_y", "dilation_y"), ("kernel_size", "stride", "padding", "dilation_x")
    return tuple(_window(layer.integer("padding_strategy"), *map(layer.integer, each)) for each in names)


def _kernel(layer: Layer, graph: Builder, shape: Shape, is_doubtful: bool) -> Slot:
    if not is_doubtful:
        return layer.weight("weight", shape)
    # No known file shows this layout, so a stored kernel is not checked against it, and an implied one has no axes.
    graph.inexact("it is not known how a grouped deconvolution lays out its weight")
    if layer.weight_labels is None:
        layer.weight("weight", shape)
        layer.implied_weights[-1].axes = ""
    return graph.opaque("", [], Fact(shape, layer.input().dtype))[0]


@lowers("convolution_v3")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, groups, is_transposed = layer.input(), layer.integer("groups"), layer.kind == "deconvolution"
    channels, filters = with_rank(x.shape, 4)[3], (stored_shapes(layer)[1] or (None,))[-1]
    depths = (
        (channels, per_group(filters, groups, "output channels"))
        if is_transposed
        else (per_group(channels, groups), filters)
    )
    shape = (layer.count("kernel_size_y"), layer.count("kernel_size"), *depths)
    kernel = _kernel(layer, graph, shape, is_doubtful=is_transposed and groups != 1)
    bias = optional_weight(layer, "bias", (filters,))
    try:
        windows = _convolution_windows(layer)
    except UnknownShapeError as unknown:
        return convolution_of_stored_size(layer, graph, str(unknown), kernel, filters)
    if not is_transposed:
        return graph.add(Conv(windows, groups, "nhwc", "hwio"), x, kernel, bias)
    if any(window.same and window.reach != window.stride for window in windows):
        graph.inexact("it is not known where a deconvolution with SAME padding cuts its result")
    extra = layer.integer("output_padding_y", 0), layer.integer("output_padding_x", 0)
    return graph.add(ConvTranspose(windows, groups, "nhwc", "hwio", extra), x, kernel, bias)


def _possible_windows(layer: Layer) -> list[tuple[Window, ...]]:
    """The ways to round explicit padding that give the stored shape. The file does not say which one it uses."""
    strategy = layer.integer("padding_size_strategy")
    floor = tuple(
        _window(strategy, *(layer.integer(f"{name}_{axis}") for name in ("size", "stride", "pad"))) for axis in "yx"
    )
    if strategy != _EXPLICIT:
        return [floor]
    before, after = (with_rank(shape, 4)[1:3] for shape in stored_shapes(layer))
    ways = floor, tuple(replace(window, rounding="ceil") for window in floor)
    return [way for way in ways if tuple(map(Window.output_size, way, before)) == after] or [floor]


@lowers("pool_v3")
def pool(layer: Layer, graph: Builder) -> Slot:
    x, ways = layer.input(), _possible_windows(layer)
    shapes = [Pool("max", windows, "nhwc").infer(x.fact).outputs[0].shape for windows in ways]
    if len(set(shapes)) > 1:
        graph.explain(why := "the file does not say how it rounds")
        return graph.opaque(why, [x], Fact(common_shape(shapes), x.dtype, "nhwc"))[0]
    return add_pool(layer, graph, ways[0], layer.flag("pool_region_include_padding"))
