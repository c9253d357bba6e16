"""Convolutions and connected layers, of which the recurrent layers are made too."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.activations import OF_CONVOLUTIONS, activate
from netloupe.formats.darknet.lower.norms import normalize
from netloupe.formats.darknet.lower.operands import as_image, as_vector, channels_of, image_sizes, nonsense
from netloupe.formats.darknet.lower.pooling import blur
from netloupe.model import Dim
from netloupe.ops import Builder, Layer, ShapeError, Slot, Window
from netloupe.ops.compose import unfold
from netloupe.ops.dims import product, quotient
from netloupe.rules import Lowerings

lowers = Lowerings()


def _padding(layer: Layer, size: int) -> int:
    padding = layer.integer("padding")
    return size // 2 if layer.flag("pad") else padding


def _normalizes(layer: Layer) -> bool:
    return layer.flag("batch_normalize") | layer.flag("cbn")


def _signs(graph: Builder, x: Slot, magnitude: Slot) -> Slot:
    """`magnitude` with the signs of `x`, where 0 counts as negative."""
    return graph.add(ops.Where(), graph.binary("greater", x, 0), magnitude, graph.add(ops.Unary("neg"), magnitude))


def convolve(layer: Layer, graph: Builder, x: Slot, filters: int, strides: tuple[int, int], part: str = "") -> Slot:
    """A convolution with its normalisation and activation. `part` prefixes the labels of its weights."""
    size, is_xnor = layer.count("size"), layer.flag("xnor")
    padding, dilation, groups = _padding(layer, size), layer.integer("dilation"), max(layer.integer("groups"), 1)
    dilation, groups = 1 if size == 1 else dilation, 1 if is_xnor else groups
    kernel = layer.weight(f"{part}weight", (filters, quotient(channels_of(x), groups), size, size))
    bias = None if _normalizes(layer) else layer.weight(f"{part}bias", (filters,))
    if is_xnor:
        mean = graph.add(ops.Reduce("mean", (1, 2, 3), True), graph.add(ops.Unary("abs"), kernel))
        x, kernel = _signs(graph, x, graph.scalar(1, x.dtype)), _signs(graph, kernel, mean)
        channels = channels_of(x)
        is_packed = isinstance(channels, int) and channels % 32 == 0 and strides[0] == strides[1]
        if part or dilation != 1 or not (is_packed or (size, padding, *strides) == (3, 1, 1, 1)):
            graph.inexact("with these settings, Darknet's CPU code does not compute xnor as it is defined")
    # Darknet works out the size as if there were no dilation, and takes a 1×1 kernel at stride 1 to need no window.
    if dilation > 1 and 2 * padding != size - 1:
        message = "with a dilation, Darknet scrambles the result unless the padding keeps the size"
        graph.report(ShapeError(f"{message}. Take an odd size, and pad=1.", "invalid-attribute"))
        dilation = 1
    elif size == 1 and strides[1] == 1 and (padding or strides[0] != 1):
        graph.inexact("Darknet's CPU code ignores the padding and stride_y of a 1×1 kernel, and its GPU code does not")
    windows = tuple(Window(size, stride, dilation, padding * dilation, padding * dilation) for stride in strides)
    y = graph.add(ops.Conv(windows, groups, "nchw", "oihw", -1.0 if is_xnor else 0.0), x, kernel, bias)
    y = y if bias else normalize(layer, graph, y, filters, part)
    activation = layer.text("activation")
    return y if _skips_activation(layer) else activate(graph, y, activation, OF_CONVOLUTIONS)


def _skips_activation(layer: Layer) -> bool:
    """Whether bin_output drops the activation, as the next layer sees only signs. A joining layer restores it."""
    if not (layer.flag("bin_output") and layer.flag("xnor")):
        return False
    result = layer.node.outputs[0]
    joins = (node for node in result.consumers if node.op in ("route", "shortcut", "sam", "scale_channels"))
    return not any(node.op == "route" or result in node.inputs[:2] for node in joins)


def connect(layer: Layer, graph: Builder, x: Slot, outputs: int, activation: str = "linear", part: str = "") -> Slot:
    """A connected layer with its normalisation and activation: the counterpart of `convolve` for a vector."""
    matrix = layer.weight(f"{part}weight", (outputs, channels_of(x)))
    bias = None if _normalizes(layer) else layer.weight(f"{part}bias", (outputs,))
    y = graph.named(graph.add(ops.Dense(), x, matrix, bias), "nc")
    return activate(graph, y if bias else normalize(layer, graph, y, outputs, part), activation)


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, filters, stride = as_image(graph, layer.input()), layer.count("filters"), layer.integer("stride")
    down, across = (step if step > 0 else stride for step in map(layer.integer, ("stride_y", "stride_x")))
    if antialiasing := layer.integer("antialiasing"):
        return blur(graph, convolve(layer, graph, x, filters, (1, 1)), antialiasing, (down, across))
    return convolve(layer, graph, x, filters, (down, across))


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    x, filters, size = as_image(graph, layer.input()), layer.count("filters"), layer.count("size")
    window = Window(size, layer.integer("stride"), 1, _padding(layer, size), _padding(layer, size))
    kernel = layer.weight("weight", (channels_of(x), filters, size, size))
    bias = None if _normalizes(layer) else layer.weight("bias", (filters,))
    y = graph.add(ops.ConvTranspose((window, window), 1, "nchw", "iohw"), x, kernel, bias)
    return activate(graph, y if bias else normalize(layer, graph, y, filters), layer.text("activation"))


@lowers("connected")
def connected(layer: Layer, graph: Builder) -> Slot:
    return connect(layer, graph, as_vector(graph, layer.input()), layer.count("output"), layer.text("activation"))


@lowers("local")
def local(layer: Layer, graph: Builder) -> Slot:
    x, filters, size = as_image(graph, layer.input()), layer.count("filters"), layer.count("size")
    (batch, channels, *sizes), pad = image_sizes(x), layer.integer("pad")
    window = Window(size, layer.integer("stride"), 1, *((size // 2, (size - 1) // 2) if pad else (0, 0)))
    grid: list[Dim] = [window.output_size(length) for length in sizes]
    places, taps = product(grid), product((channels, size, size))
    kernel, bias = (
        layer.weight("weight", (places, filters, channels, size, size)),
        layer.weight("bias", (filters, *grid)),
    )
    if pad and 2 * pad != size - 1:
        error = ShapeError("Darknet scrambles the result unless pad is 0 or (size - 1) / 2", "invalid-attribute")
        return nonsense(graph, x, (batch, filters, *grid), error, product((batch, places, filters, taps)))
    patches = graph.add(ops.Transpose((0, 2, 1)), unfold(graph, x, (window, window)))
    y = graph.add(ops.MatMul(), graph.add(ops.Flatten(2), kernel), graph.add(ops.Unsqueeze((3,)), patches))
    y = graph.add(ops.Reshape((0, filters, *grid), copies_zeros=True), graph.add(ops.Transpose((0, 2, 1, 3)), y))
    return activate(graph, graph.named(graph.binary("add", y, bias), "nchw"), layer.text("activation"))
