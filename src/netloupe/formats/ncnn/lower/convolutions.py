"""Convolutions of all ranks: plain, grouped, deformable and transposed."""

from __future__ import annotations

import math

from msgspec.structs import replace

from netloupe import ops
from netloupe.formats.ncnn.catalog import OperatorExtra
from netloupe.formats.ncnn.lower.activations import fused_activation
from netloupe.formats.ncnn.lower.int8 import requantized, rounded_operands
from netloupe.formats.ncnn.lower.operands import (
    float_input,
    optional_weight,
    product_input,
    require_sized_weights,
    seen_as,
)
from netloupe.formats.ncnn.lower.windows import (
    SAME_LOWER,
    SAME_UPPER,
    SIDES,
    pads_of,
    refuse_negative_pads,
    sliding_windows,
    stated_windows,
    unpadded,
    window_axes,
)
from netloupe.model import Details, Fact, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, ShapeError, Slot, Window
from netloupe.ops.compose import onnx_window_attributes, reshape, swap_axes
from netloupe.ops.dims import difference, per_group, product, quotient
from netloupe.rules import Lowerings

lowers = Lowerings()


def _kernel_and_bias(layer: Layer, graph: Builder) -> tuple[Slot, Slot | None]:
    """The layer's kernel and bias. A stored kernel has the output channels first, then one group's input channels."""
    harmless = OperatorExtra.of(layer.operator).harmless
    layer.ignore(*(name for name in layer.stated_names if name in harmless))
    axes, outputs = window_axes(layer), layer.integer("num_output")
    if layer.flag("dynamic_weight"):
        if len(axes) > 2:
            raise ShapeError("can't take its weight as an input, since a blob has at most 4 axes")
        bias = (
            graph.add(ops.Flatten(), float_input(layer, graph, 2))
            if layer.flag("bias_term") and layer.input_count > 2
            else None
        )
        if layer.flag("bias_term") and bias is None:
            graph.inexact("it has no input for its bias")
        return seen_as(graph, float_input(layer, graph, 1), len(axes) + 2), bias
    size, sizes = layer.integer("weight_data_size"), [layer.integer(f"kernel_{axis}") for axis in axes]
    bias = optional_weight(layer, "bias", "bias_term")
    require_sized_weights(layer)
    each = outputs * math.prod(sizes)
    if each > 0 and size > 0 and size % each == 0:
        return layer.weight("weight", (outputs, size // each, *sizes)), bias
    message = f"its weight_data_size of {size} can't hold {outputs} kernels of {format_shape(tuple(sizes))}"
    details: Details = {"attribute": "weight_data_size", "value": size, "count": outputs, "shape": tuple(sizes)}
    graph.report(ShapeError(message, "weight-shape", details=details))
    return graph.opaque(message, [], Fact((outputs, None, *sizes), "float32"))[0], bias


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    axes = window_axes(layer)
    kernel, bias = _kernel_and_bias(layer, graph)
    windows, pad_value = stated_windows(layer, kernel.known_shape[2:]), layer.real("pad_value", 0)
    x, kernel = rounded_operands(layer, graph, kernel)
    if len(x.shape or ()) == 1 and kernel.known_shape[2:] == (1, 1) and not layer.defines("group"):
        y = graph.named(graph.add(ops.Dense(), x, graph.add(ops.Squeeze((2, 3)), kernel), bias), "c")
        if layer.flag("dynamic_weight") or layer.has_weight("output_scale"):
            graph.inexact("its input is a vector, which the runtime does not expect of such a convolution")
    else:
        x = seen_as(graph, x, len(axes) + 1)
        if pad_value and layer.flag("int8_scale_term"):
            graph.inexact("it pads its codes with a number other than 0")
        sliding = sliding_windows(graph, windows, x.known_shape[1:])
        op = ops.Conv(sliding, layer.integer("group", 1), "c" + axes, "oi" + axes, pad_value)
        if layer.kind == "deformable_convolution":
            refuse_negative_pads(graph, windows)
            y = _deformed(layer, graph, op, x, kernel, bias)
        else:
            y = graph.add(op, x, kernel, bias)
    return requantized(layer, graph, fused_activation(layer, graph, y))


def _deformed(layer: Layer, graph: Builder, conv: ops.Conv, x: Slot, kernel: Slot, bias: Slot | None) -> Slot:
    inferred = conv.infer(x.fact, kernel.fact, bias.fact if bias else None)
    graph.report(inferred.problem)
    shape, places = inferred.outputs[0].shape or (), math.prod(window.kernel for window in conv.windows)
    offset, mask = layer.optional_input(1), layer.optional_input(2)
    needs = (offset, 2 * places), (mask, places)
    if offset is None or any(given and conflicts(given.shape, (count, *shape[1:])) for given, count in needs):
        return graph.opaque(
            "its offsets or its mask do not fit its output", [x], *inferred.outputs, macs=inferred.macs
        )[0]
    op = ops.OnnxOp(
        "DeformConv", (Fact((1, *shape), x.dtype),), onnx_window_attributes(conv.windows), 19, inferred.macs
    )
    image, offsets, weights = (graph.add(ops.Unsqueeze((0,)), each) if each else None for each in (x, offset, mask))
    return graph.named(graph.add(ops.Squeeze((0,)), graph.add(op, image, kernel, offsets, bias, weights)), conv.layout)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    axes, groups = window_axes(layer), layer.integer("group", 1)
    x = seen_as(graph, product_input(layer, graph), len(axes) + 1)
    kernel, bias = _kernel_and_bias(layer, graph)
    windows, layout = stated_windows(layer, kernel.known_shape[2:]), "io" + axes
    if not layer.flag("dynamic_weight"):
        try:
            per_group(kernel.known_shape[0], groups, "output channels")
        except ShapeError as error:  # the shape of the output is still known
            graph.report(error)
            kernel, groups = graph.unknown(kernel, (kernel.known_shape[0], None, *kernel.known_shape[2:]), None), 1
        kernel, layout = (kernel, "oi" + axes) if groups == 1 else (_inputs_first(graph, kernel, groups), layout)
    extras = tuple(layer.integer(f"output_pad_{SIDES[axis][1]}") for axis in axes)
    wanted, pads = [layer.integer(f"output_{axis}") for axis in axes], pads_of(windows)
    if min(extras) < 0:
        graph.inexact("its output padding is negative, which makes the runtime write out of bounds")
    if max(pads) > 0:
        refuse_negative_pads(graph, windows)
    is_cut_to_size = max(pads) <= 0 and min(wanted) > 0
    op = ops.ConvTranspose(windows if max(pads) > 0 else unpadded(windows), groups, "c" + axes, layout, extras)
    if is_cut_to_size:
        return fused_activation(layer, graph, _cut_to_size(graph, op, wanted, pads, x, kernel, bias))
    return fused_activation(layer, graph, graph.add(op, x, kernel, bias))


def _inputs_first(graph: Builder, kernel: Slot, groups: int) -> Slot:
    """A grouped kernel with all input channels first, and then the output channels of one group."""
    outputs, each, *sizes = kernel.known_shape
    filters = quotient(outputs, groups)
    if each is None:
        return graph.unknown(kernel, (None, filters, *sizes))
    if each == filters == 1:
        return kernel
    swapped = swap_axes(graph, reshape(graph, kernel, (groups, filters, each, *sizes)), 1, 2)
    return reshape(graph, swapped, (product((groups, each)), filters, *sizes))


def _cut_to_size(
    graph: Builder, op: ops.ConvTranspose, wanted: list[int], pads: set[int], x: Slot, kernel: Slot, bias: Slot | None
) -> Slot:
    """Crop the full result evenly at both ends to `wanted`. A "same" pad says which end loses an odd element."""
    if pads.isdisjoint((SAME_UPPER, SAME_LOWER)):
        graph.inexact('it states its output size without a "same" pad, and then the runtime writes nothing')
    full = map(Window.transposed_size, op.windows, x.known_shape[1:], op.output_padding)
    windows, spans = [], []
    for axis, (window, cut, size) in enumerate(zip(op.windows, map(difference, full, wanted), wanted, strict=True), 1):
        before = quotient(cut, 2) if SAME_UPPER in pads else difference(cut, quotient(cut, 2))
        if isinstance(cut, int) and isinstance(before, int):
            window = replace(window, pad_before=before, pad_after=cut - before)
            if cut < 0:
                graph.inexact("it states an output that is larger than what it computes")
        else:
            spans.append((ops.Span(axis, before), ops.Span(axis, 0, size, is_inside=True)))
        windows.append(window)
    y = graph.add(replace(op, windows=tuple(windows)), x, kernel, bias)
    for part in zip(*spans, strict=True):
        y = graph.add(ops.Slice(part), y)
    return y
