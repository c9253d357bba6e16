"""Convolutions, matrix products and attention."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import single_number, sizes_at
from netloupe.formats.openvino.lower.settings import auto_pad, for_each_axis, gives, windows
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import (
    Attention,
    Builder,
    Conv,
    ConvTranspose,
    Einsum,
    Flatten,
    Layer,
    MatMul,
    OnnxOp,
    ShapeError,
    Slot,
    UnknownShapeError,
    Window,
)
from netloupe.ops.compose import onnx_window_attributes
from netloupe.ops.dims import difference, product
from netloupe.ops.op import resized
from netloupe.ops.shapes import image_layout, spatial_sizes, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _kernel(layer: Layer, graph: Builder, index: int = 1) -> tuple[Slot, int]:
    """A convolution's kernel and its number of groups, which a grouped kernel has as an extra first axis."""
    kernel, is_grouped = layer.input(index), layer.op.startswith("Group")
    if kernel.rank < 3 + is_grouped:
        details: Details = {"shape": kernel.shape, "minimum": 3 + is_grouped, "unit": "axes"}
        message = f"its filters are {format_shape(kernel.shape)}, but need at least {3 + is_grouped} axes"
        raise ShapeError(message, "weight-shape", details=details)
    if not is_grouped:
        return kernel, 1
    if not isinstance(groups := kernel.known_shape[0], int):
        raise UnknownShapeError("the number of its groups is not known")
    return graph.add(Flatten(0, 1), kernel), groups


def _convolution(layer: Layer, kernel: Slot, groups: int) -> Conv:
    layout = image_layout(kernel.rank - 2)
    layer.ignore("output_padding")  # early converters wrote it for every convolution
    return Conv(windows(layer, kernel.known_shape[2:]), groups, layout, "oi" + layout[2:])


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    kernel, groups = _kernel(layer, graph)
    return graph.add(_convolution(layer, kernel, groups), layer.input(0), kernel)


@lowers("binary_convolution")
def binary_convolution(layer: Layer, graph: Builder) -> Slot:
    kernel = _kernel(layer, graph)[0]
    inferred = _convolution(layer, kernel, 1).infer(layer.input(0).fact, kernel.fact)
    graph.report(inferred.problem)
    why = "OpenVINO's CPU kernel and its reference read the bits of its filters in opposite orders"
    return gives(layer, graph, *inferred.outputs, why=why, macs=inferred.macs)[0]


def _fitted(window: Window, size: Dim, wanted: Dim, extra: int, mode: str) -> Window | None:
    """A transposed convolution's window, with the padding that gives its result the `wanted` length."""
    cut = difference(replace(window, pad_before=0, pad_after=0).transposed_size(size, extra), wanted)
    if not isinstance(cut, int):
        return None
    spare = max(cut, 0)
    before = {"same_lower": spare // 2, "same_upper": spare - spare // 2}.get(mode, window.pad_before)
    return replace(window, pad_before=before, pad_after=cut - before)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    """A transposed convolution. "Same" adds padding only if an output size is given."""
    x, (kernel, groups) = layer.input(0), _kernel(layer, graph)
    count = kernel.rank - 2
    layout, extras = image_layout(count), for_each_axis(layer, "output_padding", count, 0)
    plain = windows(layer, kernel.known_shape[2:], pads_to_same=False)
    op = ConvTranspose(plain, groups, layout, "io" + layout[2:], extras if any(extras) else ())
    if layer.optional_input(2) is None:
        return graph.add(op, x, kernel)
    sizes, wanted = with_rank(x.shape, count + 2)[2:], sizes_at(layer, 2, count)
    fitted = tuple(filter(None, map(_fitted, plain, sizes, wanted, extras, [auto_pad(layer)] * count)))
    if len(fitted) == count:
        return graph.add(replace(op, windows=fitted), x, kernel)
    inferred = op.infer(x.fact, kernel.fact)
    fact = resized(inferred.outputs[0], (*(inferred.outputs[0].shape or ())[:2], *wanted))
    return gives(layer, graph, fact, why="its padding depends on sizes that are free", macs=inferred.macs)[0]


@lowers("deformable_convolution")
def deformable_convolution(layer: Layer, graph: Builder) -> Slot:
    x, offsets, kernel = layer.input(0), layer.input(1), _kernel(layer, graph, 2)[0]
    op = _convolution(layer, kernel, layer.count("group"))
    inferred = op.infer(x.fact, kernel.fact)
    graph.report(inferred.problem)
    sizes = spatial_sizes(with_rank(x.shape, kernel.rank), op.layout)
    explicit: Sequence[Window] = list(map(Window.with_explicit_padding, op.windows, sizes))
    if not layer.flag("bilinear_interpolation_pad") or any(window.same for window in explicit):
        why = "ONNX samples the border of an image in another way"
        return gives(layer, graph, *inferred.outputs, why=why, macs=inferred.macs)[0]
    groups = ("group", op.groups), ("offset_group", layer.count("deformable_group"))
    onnx = OnnxOp(
        "DeformConv", tuple(inferred.outputs), (*onnx_window_attributes(explicit), *groups), 19, inferred.macs
    )
    return graph.add(onnx, x, kernel, offsets, None, layer.optional_input(3))


@lowers("matrix_product")
def matrix_product(layer: Layer, graph: Builder) -> Slot:
    return graph.add(MatMul(layer.flag("transpose_a"), layer.flag("transpose_b")), layer.input(0), layer.input(1))


@lowers("grouped_matrix_product")
def grouped_matrix_product(layer: Layer, graph: Builder) -> Slot:
    x, matrices = layer.input(0), layer.input(1)
    if x.rank == 3:
        return graph.add(MatMul(transposes_right=True), x, matrices)
    rows, (_, outputs, features) = with_rank(x.shape, 2)[0], with_rank(matrices.shape, 3)
    return gives(layer, graph, Fact((rows, outputs), x.dtype), macs=product((rows, outputs, features)))[0]


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())


@lowers("attention")
def attention(layer: Layer, graph: Builder) -> Slot:
    """Scaled dot-product attention. A causal layer ignores its mask, and a scalar zero means no mask."""
    query, key, value = map(layer.input, range(3))
    mask, scale, sinks = map(layer.optional_input, range(3, 6))
    is_causal, factor = layer.flag("causal"), single_number(scale)
    if is_causal or (mask and mask.shape == () and (mask.dtype == "bool" or single_number(mask) == 0)):
        mask = None
    if scale and factor is None:
        query, factor = graph.binary("mul", query, scale), 1.0
    return graph.add(Attention(factor, is_causal), query, key, value, mask, None, sinks)
