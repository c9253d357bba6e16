"""Convolutions, including transposed ones."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import sizes_at
from netloupe.formats.mnn.lower.operands import layout_of, on_image, toward_zero
from netloupe.model import Details, Dim, Fact
from netloupe.model.dtypes import is_integer
from netloupe.ops import Activation, Builder, Clip, Conv, ConvTranspose, Layer, ShapeError, Slot, Window, compose
from netloupe.ops.compose import reshape, swap_axes
from netloupe.ops.dims import difference, per_group, quotient
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import size_along, spatial_sizes, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_SCALES_OF_VALUES = ("quanParameter.scaleIn", "quanParameter.scaleOut")
_CODES_OF_VALUES = tuple(f"symmetricQuan.{name}" for name in ("zeroPoint", "outputZeroPoint", "clampMin", "clampMax"))


def fused_activation(layer: Layer, graph: Builder, x: Slot) -> Slot:
    is_relu, is_relu6 = layer.flag("relu"), layer.flag("relu6")
    return graph.add(Clip(0, 6), x) if is_relu6 else graph.add(Activation("relu"), x) if is_relu else x


def _stated_windows(layer: Layer, kernel: Sequence[Dim] = ()) -> list[Window]:
    """The windows with the stated padding, whatever the mode. `kernel` is the size of a filter that is an input."""
    pads, plain = layer.integers("pads"), (layer.integer("padY"), layer.integer("padX"))
    if pads and len(pads) != 4:
        details: Details = {"attribute": "pads", "value": len(pads), "expected": 4, "unit": "values"}
        raise ShapeError(f"has {len(pads)} pads, but needs 4", "invalid-attribute", details=details)
    pads = pads or plain * 2
    windows = []
    for index, letter in enumerate("YX"):
        size, stride, dilation = (layer.integer(name + letter) for name in ("kernel", "stride", "dilate"))
        size = given if kernel and isinstance(given := kernel[index], int) else size
        windows.append(Window(size, stride, dilation, pads[index], pads[index + 2]))
    return windows


def convolution_windows(layer: Layer, graph: Builder, x: Slot, kernel: Sequence[Dim] = ()) -> tuple[Window, ...]:
    mode, windows = layer.choice("padMode", {name: name for name in ("CAFFE", "VALID", "SAME")}), []
    sizes = spatial_sizes(with_rank(x.shape, 4), layout_of(layer))
    for window, size in zip(_stated_windows(layer, kernel), sizes, strict=True):
        if mode == "VALID":  # its padding shifts the windows, but adds none
            window = replace(window, pad_after=-window.pad_before)
        elif mode == "SAME":
            window = _same(graph, replace(window, pad_before=0, pad_after=0), size)
        windows.append(window)
    return tuple(windows)


def _same(graph: Builder, window: Window, size: Dim) -> Window:
    """A window with "same" padding. Unlike TensorFlow, MNN centres windows that leave two pixels or more unread."""
    if window.stride - window.reach >= 2:
        if not isinstance(size, int):
            graph.inexact("where its windows begin depends on a size that is not known")
        elif (spare := (size - 1) % window.stride + 1 - window.reach) >= 2:
            return replace(window, pad_before=-(spare // 2))
    return replace(window, same="upper")


def filter_of(layer: Layer, graph: Builder, x: Slot, inputs: int) -> tuple[Slot, Slot | None, int]:
    """The filter, the bias and the number of groups. The first two are inputs, if there are that many."""
    channels, outputs = size_along(x.shape, layout_of(layer).index("c")), layer.integer("outputCount")
    groups, given = layer.count("group"), layer.optional_input(1) if inputs > 1 else None
    if given:
        layer.ignore_weights("weight", "bias")
        if not outputs:  # only then does the input's shape count
            return given, layer.optional_input(2) if inputs > 2 else None, groups
    groups = layer.count("outputCount") if "Depthwise" in layer.op else groups
    if not given and layer.has_weight("weight") and (kernel := layer.weight("weight")).shape is not None:
        return kernel, layer.optional_weight("bias"), groups
    is_transposed = layer.kind == "deconvolution"
    pair = (channels, per_group(outputs, groups)) if is_transposed else (outputs, per_group(channels, groups))
    shape = *pair, layer.count("kernelY"), layer.count("kernelX")
    if not given:
        return layer.weight("weight", shape), layer.weight("bias", (outputs,)), groups
    bias = reshape(graph, layer.input(2), (outputs,)) if inputs > 2 else None
    return reshape(graph, given, [-1 if size is None else size for size in shape]), bias, groups


def convolve(layer: Layer, graph: Builder, x: Slot) -> Slot:
    kernel, bias, groups = filter_of(layer, graph, x, layer.input_count)
    if is_integer(x.dtype):
        graph.inexact("it reads codes for which the file gives no scale")
    sizes = with_rank(kernel.shape, 4)[2:] if layer.input_count > 1 else ()
    op = Conv(convolution_windows(layer, graph, x, sizes), groups, layout_of(layer), "oihw")
    return fused_activation(layer, graph, graph.add(op, x, kernel, bias))


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    """A convolution. A quantised one repeats the scales of its input and output, which the values already carry."""
    layer.ignore(*_SCALES_OF_VALUES, *_CODES_OF_VALUES, "outPads")
    return on_image(layer, graph, layer.input(), lambda x: convolve(layer, graph, x))


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    """A transposed convolution. Its last input may give the output size, in the order N, H, W, C."""
    has_size, layout = layer.flag("hasOutputShape"), layout_of(layer)
    layer.ignore(*_SCALES_OF_VALUES, *_CODES_OF_VALUES)
    wanted = sizes_at(layer, layer.input_count - 1, 4)[1:3] if has_size else ()

    def spread(x: Slot) -> Slot:
        kernel, bias, groups = filter_of(layer, graph, x, layer.input_count - has_size)
        is_same = layer.choice("padMode", {"CAFFE": False, "VALID": False, "SAME": True})
        sizes, windows = spatial_sizes(with_rank(x.shape, 4), layout), _stated_windows(layer)
        extra = layer.integers("outPads")
        if is_same or wanted:
            extra = ()
            windows = [_fitted(graph, w, sizes[i], wanted[i : i + 1], is_same) for i, w in enumerate(windows)]
        op = ConvTranspose(tuple(windows), groups, layout, "iohw", (*extra, 0)[:2] if any(extra) else ())
        y = fused_activation(layer, graph, graph.add(op, x, kernel, bias))
        if wanted and graph.inexact_reason:
            known = dict(zip("hw", wanted, strict=True))
            return graph.unknown(y, tuple(map(known.get, layout, y.known_shape)))
        return y

    return on_image(layer, graph, layer.input(), spread)


def _fitted(graph: Builder, window: Window, size: Dim, wanted: Sequence[Dim], is_same: bool) -> Window:
    """A transposed convolution's window, cut to the wanted size or else to stride × size."""
    cut: Dim = window.reach - window.stride
    if wanted:
        whole = replace(window, pad_before=0, pad_after=0).transposed_size(size)
        cut = difference(whole, wanted[0])
    if not isinstance(cut, int):
        graph.inexact(COMPUTED_SIZES)
        return window
    # MNN halves the padding of the window without its dilation.
    before = toward_zero(cut - window.reach + window.kernel, 2) if is_same else window.pad_before
    return replace(window, pad_before=before, pad_after=cut - before)


@lowers("convolution_3d")
def convolution_3d(layer: Layer, graph: Builder) -> Slot:
    """A 3-D convolution. The converter writes these as 2-D convolutions, so few files have them."""
    x, is_transposed = layer.input(), layer.kind == "deconvolution"
    settings = [layer.integers(name) for name in ("kernels", "strides", "dilates")]
    pads, mode = layer.integers("pads") or (0, 0, 0), layer.text("padMode")
    if any(len(each) != 3 for each in settings) or len(pads) not in (3, 6):
        raise ShapeError("needs a kernel, a stride, a dilation and padding for 3 axes", "invalid-attribute")
    pads = pads if mode == "CAFFE" else (0, 0, 0)
    windows = tuple(
        Window(kernel, stride, dilation, before, after, same="upper" if mode == "SAME" else None)
        for kernel, stride, dilation, before, after in zip(*settings, pads[:3], pads[-3:], strict=True)
    )
    layer.ignore("outputCount")
    if layer.count("group") > 1 or pads[:3] != pads[-3:] or (is_transposed and mode == "SAME"):
        graph.inexact("what MNN does with its groups or its padding in 3-D is not known")
    op: Conv | ConvTranspose = Conv(windows, layer.count("group"), "ncdhw", "oidhw")
    if is_transposed:
        op = ConvTranspose(windows, 1, "ncdhw", "iodhw", (*layer.integers("outPads"), 0, 0, 0)[:3])
    return fused_activation(layer, graph, graph.add(op, x, layer.weight("weight"), layer.optional_weight("bias")))


@lowers("dilation")
def dilation(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    op = Conv(convolution_windows(layer, graph, x), 1, layout_of(layer), "oihw")
    kernel = Fact((layer.count("outputCount"), None, None, None))
    return graph.opaque(
        "netloupe has no operation that adds a filter before a maximum", [x], *op.infer(x.fact, kernel).outputs
    )[0]


@lowers("unfold")
def unfold(layer: Layer, graph: Builder) -> Slot:
    """Unfold windows into columns, with the columns of all samples side by side."""
    x = layer.input()
    windows = convolution_windows(layer, graph, x)
    if layer.text("padMode") != "CAFFE" or layout_of(layer) != "nchw" or any(w.dilation > 1 for w in windows):
        graph.inexact("MNN places its windows in a way that is not known")
    columns = swap_axes(graph, compose.unfold(graph, x, windows), 0, 1)
    return reshape(graph, columns, (columns.known_shape[0], -1))


@lowers("fold")
def fold(layer: Layer, graph: Builder) -> Slot:
    x, sizes, windows = layer.input(), sizes_at(layer, 1, 2), tuple(_stated_windows(layer))
    if x.rank == 3 and None not in sizes and all(window.dilation == 1 for window in windows):
        return compose.fold(graph, x, sizes, windows)
    channels = quotient(size_along(x.shape, -2), windows[0].kernel * windows[1].kernel)
    result = Fact((x.known_shape[0] if x.rank == 3 else 1, channels, *sizes), x.dtype)
    return graph.opaque("MNN places its windows in a way that is not known", [x], result)[0]
