"""Convolutions: plain, quantised, locally connected, separable and transposed."""

from __future__ import annotations

import math

from netloupe.formats.bigdl.lower.settings import (
    image_input,
    is_channels_last,
    layout_of,
    number,
    require,
    spatial_letters,
    weight_as,
)
from netloupe.formats.bigdl.lower.windows import image_sizes, sliding_windows, stated_pads, stated_windows
from netloupe.model import Dim, Shape
from netloupe.ops import (
    Builder,
    Concat,
    Conv,
    ConvTranspose,
    Einsum,
    Layer,
    Reshape,
    Slot,
    Window,
)
from netloupe.ops.compose import picking_kernel, swap_axes
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import image_shape, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _planes(layer: Layer, x: Slot, layout: str) -> tuple[int, int]:
    """The input and output channels."""
    inputs = number(layer, "nInputPlane", "nInputChannel", "inputFrameSize")
    require(size_along(x.shape, layout.index("c")), inputs, "input channels")
    return inputs, number(layer, "nOutputPlane", "nOutputChannel", "outputFrameSize")


def _kernel_shape(kernel_layout: str, inputs: Dim, outputs: Dim, windows: tuple[Window, ...]) -> Shape:
    lengths = (window.kernel for window in windows)
    return tuple(inputs if axis == "i" else outputs if axis == "o" else next(lengths) for axis in kernel_layout)


def _spatial(layout: str) -> str:
    return layout.replace("n", "").replace("c", "")


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    if layer.kind == "locally_connected":
        return _locally_connected(layer, graph)
    x, groups = layer.input(), layer.integer("nGroup", 1)
    layout = layout_of(layer, x)
    windows, (inputs, outputs) = sliding_windows(layer, graph, x, layout), _planes(layer, x, layout)
    filters, each = per_group(outputs, groups, "output channels"), per_group(inputs, groups)
    is_last = is_channels_last(layer) and not layer.op.startswith("quantized.")
    kernel_layout = "owi" if len(windows) == 1 else f"{_spatial(layout)}io" if is_last else f"oi{_spatial(layout)}"
    if layer.has_weight(f"weight {groups}"):  # quantised: one for each group, and the library saves no bias
        shape = _kernel_shape(kernel_layout, each, filters, windows)
        parts = (layer.weight(index, shape) for index in range(min(groups, len(layer.weight_labels or ()))))
        kernel, bias = graph.add(Concat(0), *parts), layer.optional_weight("bias", (outputs,))
    else:
        kernel = weight_as(layer, graph, "weight", _kernel_shape(kernel_layout, each, outputs, windows))
        bias = layer.weight("bias", (outputs,)) if layer.flag("withBias", True) else None
    if is_channels_last(layer) and (groups > 1 or not is_last):
        graph.inexact("what it does to images with their channels last is not known, if it has groups or is quantised")
    return graph.add(Conv(windows, groups, layout, kernel_layout), x, kernel, bias)


def _locally_connected(layer: Layer, graph: Builder) -> Slot:
    """A convolution with different weights at each position. A one-hot convolution first extracts the windows."""
    x, layout = image_input(layer, graph)
    windows, (inputs, outputs) = sliding_windows(layer, graph, x, layout), _planes(layer, x, layout)
    layer.ignore("inputWidth", "inputHeight", "nInputFrame")
    lengths, spatial = [window.kernel for window in windows], _spatial(layout)
    area = math.prod(lengths)
    picker = picking_kernel(graph, inputs, lengths, x.dtype)
    patches = graph.add(Conv(windows, inputs, layout, f"oi{spatial}"), x, picker)
    sizes = image_sizes(patches, layout)
    macs = product((*patches.known_shape, outputs))
    if len(windows) == 1:
        graph.inexact("BigDL adds its last step to that of the run before, and not to the bias")
    if len(windows) != 2 or not all(isinstance(size, int) for size in sizes):
        y = graph.unknown(x, image_shape(layout, x.known_shape, outputs, sizes))
    else:
        y = _weigh_patches(layer, graph, patches, layout, (*sizes, outputs, inputs, area))
    graph.macs = macs
    return graph.named(y, layout)


def _weigh_patches(layer: Layer, graph: Builder, patches: Slot, layout: str, shape: Shape) -> Slot:
    """Multiply extracted windows by their weights. `shape` is height, width, outputs, inputs and kernel area."""
    *leading, inputs, area = shape
    if layout.endswith("c"):
        weight = swap_axes(graph, weight_as(layer, graph, "weight", (*leading, area, inputs)), -1, -2)
    else:
        weight = weight_as(layer, graph, "weight", shape)
    weight = graph.add(Reshape((*leading, product((inputs, area)))), weight)
    y = graph.add(Einsum(f"{layout},hwoc->{layout.replace('c', 'o')}"), patches, weight)
    if not layer.flag("withBias", True):
        return y
    # BigDL adds the bias in the result's order of elements, whatever its stored shape says.
    return graph.binary("add", y, weight_as(layer, graph, "bias", y.known_shape[-3:]))


@lowers("separable_convolution")
def separable_convolution(layer: Layer, graph: Builder) -> Slot:
    x, multiplier = layer.input(), layer.count("depthMultiplier")
    layout = layout_of(layer, x)
    windows, (inputs, outputs) = sliding_windows(layer, graph, x, layout), _planes(layer, x, layout)
    single = (Window(1),) * len(windows)
    kernel_layout = f"{_spatial(layout)}io" if layout.endswith("c") else f"oi{_spatial(layout)}"
    depth_shape = _kernel_shape(kernel_layout, 1, inputs * multiplier, windows)
    if layout.endswith("c") or multiplier == 1:
        depth = weight_as(layer, graph, "depthWeight", depth_shape)
    else:
        stored = weight_as(layer, graph, "depthWeight", (multiplier, inputs, *depth_shape[2:]))
        depth = graph.add(Reshape(depth_shape), swap_axes(graph, stored, 0, 1))
    point = weight_as(layer, graph, "pointWeight", _kernel_shape(kernel_layout, inputs * multiplier, outputs, single))
    layer.ignore_weights("bias")  # it is saved even if it is not used
    bias = layer.weight("bias", (outputs,)) if layer.flag("hasBias", True) else None
    y = graph.add(Conv(windows, inputs, layout, kernel_layout), x, depth)
    return graph.add(Conv(single, 1, layout, kernel_layout), y, point, bias)


@lowers("full_convolution")
def full_convolution(layer: Layer, graph: Builder) -> Slot:
    x, groups = layer.input(), layer.integer("nGroup")
    layout = layout_of(layer, x)
    windows, (inputs, outputs) = stated_windows(layer), _planes(layer, x, layout)
    shape = (inputs, per_group(outputs, groups, "output channels"), *(window.kernel for window in windows))
    kernel = weight_as(layer, graph, "weight", shape)
    bias = None if layer.flag("noBias") else layer.weight("bias", (outputs,))
    if min(stated_pads(layer), default=0) < 0:
        graph.inexact("what it does with negative padding is not known")
    extra = tuple(layer.integer(f"adj{axis}") for axis in spatial_letters(layer))
    if len(windows) == 3 and len(set(zip(windows[1:], extra[1:], image_sizes(x, layout)[1:], strict=True))) > 1:
        graph.inexact("BigDL mixes up its height and width")
    y = graph.add(ConvTranspose(windows, groups, layout, f"io{_spatial(layout)}", extra), x, kernel, bias)
    if layer.input_count == 1:
        return y
    graph.inexact("its second input gives the size of its output")
    return graph.named(graph.unknown(y, image_shape(layout, y.known_shape, outputs, [None] * len(windows))), layout)
