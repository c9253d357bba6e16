"""Convolution and pooling, as layers and as functions."""

from __future__ import annotations

import math

from msgspec.structs import replace

from netloupe.dialects.tensorflow.windows import implied_groups, pool, sliding
from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.lower.activations import activate
from netloupe.formats.keras.lower.operands import (
    first_of,
    invalid,
    layout_of,
    major_version,
    operand,
    per_axis,
    port,
    spatial_count,
    take,
    weight,
)
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    AdaptivePool,
    Builder,
    Conv,
    ConvTranspose,
    Gather,
    Layer,
    MatMul,
    Reduce,
    Reshape,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
    Window,
)
from netloupe.ops.compose import cast, reshape, window_indices
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import image_shape, spatial_indices, spatial_sizes, with_rank
from netloupe.ops.windows import PoolFunction
from netloupe.rules import Lowerings

lowers = Lowerings()


def windows_of(
    layer: Layer, graph: Builder, kernel: Shape, layout: str, strides: tuple[int, ...] = (1,)
) -> tuple[Window, ...]:
    if layer.raw("backend"):
        graph.inexact("it was made with Theano, which flips kernels and pads in its own way")
    padding, count = layer.text("padding", "valid").lower(), len(kernel)
    if padding not in ("valid", "same", "causal", "full"):
        raise invalid("padding", f"is {padding:.60}, which is not known")
    steps = per_axis(layer, "strides", count, strides, layout)
    dilations = per_axis(layer, first_of(layer, "dilation_rate", "dilations"), count, layout=layout)
    windows = [sliding(*each, padding == "same") for each in zip(kernel, steps, dilations, strict=True)]
    before, after = padding in ("causal", "full"), padding == "full"
    return tuple(
        replace(each, pad_before=(each.reach - 1) * before, pad_after=(each.reach - 1) * after) for each in windows
    )


def image_of(layer: Layer, graph: Builder, *, as_real: bool = True) -> tuple[Slot, str, Dim]:
    """The first input, its layout and its channels."""
    is_function = layer.op.startswith(("ops.", "tf."))
    x = operand(layer, graph) if is_function else take(layer, graph, as_real=as_real)
    layout = layout_of(layer, spatial_count(layer, x))
    return x, layout, with_rank(x.shape, len(layout))[layout.index("c")]


def kernel_layout(layout: str, ending: str = "io") -> str:
    return layout.replace("n", "").replace("c", "") + ending


def _bias(layer: Layer, graph: Builder, count: Dim, x: Slot) -> Slot | None:
    return weight(layer, graph, "bias", (count,), x.dtype) if layer.flag("use_bias") else None


def _kernel_size(layer: Layer, layout: str) -> tuple[int, ...]:
    return per_axis(layer, "kernel_size", len(layout) - 2, default=())


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, layout, channels = image_of(layer, graph)
    size, filters, groups = _kernel_size(layer, layout), layer.count("filters"), layer.count("groups", 1)
    order, each = kernel_layout(layout), per_group(channels, groups)
    shape = (*size, each, filters)
    if major_version(layer) == 1 and layout[1] == "c":
        order, shape = f"oi{order[:-2]}", (filters, each, *size)
    op = Conv(windows_of(layer, graph, size, layout), groups, layout, order)
    y = graph.add(op, x, weight(layer, graph, "kernel", shape, x.dtype), _bias(layer, graph, filters, x))
    return activate(layer, graph, y)


def _depthwise(layer: Layer, graph: Builder, x: Slot, layout: str, kernel: Slot, bias: Slot | None = None) -> Slot:
    *size, channels, multiplier = with_rank(kernel.shape, len(layout))
    if not isinstance(channels, int):
        graph.inexact("its number of channels is not known")
    op = Conv(
        windows_of(layer, graph, tuple(size), layout),
        channels if isinstance(channels, int) else 1,
        layout,
        kernel_layout(layout),
    )
    each = 1 if isinstance(channels, int) else None
    return graph.add(op, x, reshape(graph, kernel, (*size, each, product((channels, multiplier)))), bias)


def _pointwise(graph: Builder, x: Slot, layout: str, kernel: Slot, bias: Slot | None = None) -> Slot:
    return graph.add(Conv((Window(1),) * (len(layout) - 2), 1, layout, kernel_layout(layout)), x, kernel, bias)


@lowers("depthwise", "separable")
def depthwise(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("groups")  # Keras 2 writes it, and never reads it
    x, layout, channels = image_of(layer, graph)
    size, is_separable = _kernel_size(layer, layout), layer.operator.rule == "separable"
    shape = (*size, channels, layer.count("depth_multiplier"))
    kernel = weight(layer, graph, "depthwise_kernel" if is_separable else "kernel", shape, x.dtype)
    depth = product(kernel.known_shape[-2:])
    if not is_separable:
        return activate(layer, graph, _depthwise(layer, graph, x, layout, kernel, _bias(layer, graph, depth, x)))
    filters = layer.count("filters")
    mixer = weight(layer, graph, "pointwise_kernel", (*[1] * len(size), depth, filters), x.dtype)
    y = _pointwise(graph, _depthwise(layer, graph, x, layout, kernel), layout, mixer, _bias(layer, graph, filters, x))
    return activate(layer, graph, y)


def _transposed(layer: Layer, graph: Builder, x: Slot, layout: str, kernel: Slot, bias: Slot | None = None) -> Slot:
    """A transposed convolution, padded so that its output has the size that Keras gives it."""
    windows = windows_of(layer, graph, with_rank(kernel.shape, len(layout))[:-2], layout)
    is_same, fitted = layer.text("padding").lower() == "same", []
    extras = (
        per_axis(layer, "output_padding", len(windows)) if layer.integers("output_padding") else [None] * len(windows)
    )
    for window, extra in zip(windows, extras, strict=True):
        reach, stride = window.reach, window.stride
        if extra is None:
            surplus = 0 if is_same else max(reach - stride, 0)
        else:
            surplus = (reach % 2 if is_same else reach) + extra - stride
        before = window.with_explicit_padding(surplus).pad_before
        fitted.append(replace(window, same=None, pad_before=before, pad_after=reach - stride - surplus - before))
    return graph.add(ConvTranspose(tuple(fitted), 1, layout, kernel_layout(layout, "oi")), x, kernel, bias)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("groups")
    x, layout, channels = image_of(layer, graph)
    size, filters = _kernel_size(layer, layout), layer.count("filters")
    if major_version(layer) == 1:
        return _keras_1_deconvolution(layer, graph, x, layout, product((*size, channels, filters)))
    kernel = weight(layer, graph, "kernel", (*size, filters, channels), x.dtype)
    return activate(layer, graph, _transposed(layer, graph, x, layout, kernel, _bias(layer, graph, filters, x)))


def _keras_1_deconvolution(layer: Layer, graph: Builder, x: Slot, layout: str, each: Dim) -> Slot:
    stated, shape = layer.raw("output_shape"), with_rank(x.shape, 4)
    sizes = [size if type(size) is int else None for size in stated] if isinstance(stated, list) else []
    given = spatial_sizes(tuple(sizes), layout) if len(sizes) == 4 else (None, None)
    fact = Fact(image_shape(layout, shape, layer.count("filters"), given), x.dtype, layout)
    macs = product((each, shape[0], *spatial_sizes(shape, layout)))
    return graph.opaque("Keras 1's backends differ in how they read its kernel", [x], fact, macs=macs)[0]


@lowers("convolution_function")
def convolution_function(layer: Layer, graph: Builder) -> Slot:
    x, layout, channels = image_of(layer, graph)
    kernel, form = operand(layer, graph, 1, x.dtype), OperatorExtra.of(layer.operator).function
    if form == "transposed":
        return _transposed(layer, graph, x, layout, kernel)
    if form:
        y = _depthwise(layer, graph, x, layout, kernel)
        return _pointwise(graph, y, layout, operand(layer, graph, 2, x.dtype)) if form == "separable" else y
    *size, each, _ = with_rank(kernel.shape, len(layout))
    windows = windows_of(layer, graph, tuple(size), layout)
    return graph.add(Conv(windows, implied_groups(graph, channels, each), layout, kernel_layout(layout)), x, kernel)


@lowers("locally_connected")
def locally_connected(layer: Layer, graph: Builder) -> Slot:
    x, layout, channels = image_of(layer, graph)
    size, filters, shape = _kernel_size(layer, layout), layer.count("filters"), with_rank(x.shape, len(layout))
    windows, count = windows_of(layer, graph, size, layout), len(size)
    places = tuple(map(Window.output_size, windows, spatial_sizes(shape, layout)))
    taps = product((math.prod(size), channels))
    if layer.integer("implementation", 1) != 1 or layout[1] == "c":
        fact = Fact(image_shape(layout, shape, filters, places), x.dtype, layout)
        why = "only its first implementation, with the channels last, is known"
        return graph.opaque(why, [x], fact, macs=product((shape[0], *places, taps, filters)))[0]
    for axis, (window, steps) in enumerate(zip(windows, places, strict=True)):
        x = graph.add(Gather(1 + 2 * axis), x, window_indices(graph, window, steps))
    x = graph.add(Transpose((0, *range(1, 2 * count, 2), *range(2, 2 * count + 1, 2), 2 * count + 1)), x)
    rows = graph.add(Reshape((0, product(places), 1, taps), copies_zeros=True), x)
    y = graph.add(MatMul(), rows, weight(layer, graph, "kernel", (product(places), taps, filters), x.dtype))
    y = graph.add(Reshape((0, *places, filters), copies_zeros=True), y)
    if layer.flag("use_bias"):
        y = graph.binary("add", y, weight(layer, graph, "bias", (*places, filters), x.dtype))
    return activate(layer, graph, graph.named(y, layout))


def _function(layer: Layer) -> PoolFunction:
    return "max" if layer.kind == "max_pool" else "average"


@lowers("pool")
def pooling(layer: Layer, graph: Builder) -> Slot:
    x, layout, _ = image_of(layer, graph, as_real=False)
    size = per_axis(layer, first_of(layer, "pool_size", "ksize"), len(layout) - 2, (2,), layout)
    return pool(graph, x, _function(layer), windows_of(layer, graph, size, layout, size), layout)


@lowers("adaptive_pool")
def adaptive_pool(layer: Layer, graph: Builder) -> Slot:
    x, layout, _ = image_of(layer, graph, as_real=False)
    return graph.add(AdaptivePool(_function(layer), per_axis(layer, "output_size", len(layout) - 2), layout), x)


@lowers("global_pool")
def global_pool(layer: Layer, graph: Builder) -> Slot:
    x, layout, _ = image_of(layer, graph, as_real=False)
    axes = tuple(spatial_indices(layout))
    if mask := port(layer, "mask"):
        counted = graph.add(Unsqueeze((layout.index("c"),)), cast(graph, mask, x.dtype))
        sums = Reduce("sum", axes, layer.flag("keepdims"))
        return graph.binary("div", graph.add(sums, graph.binary("mul", x, counted)), graph.add(sums, counted))
    y = graph.add(AdaptivePool(_function(layer), (1,) * len(axes), layout), x)
    return y if layer.flag("keepdims") else graph.add(Squeeze(axes), y)
