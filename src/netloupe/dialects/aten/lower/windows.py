"""Convolutions, poolings, and the other operators that slide a window."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import limits
from netloupe.dialects.aten import windows
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.lower.arguments import (
    for_each,
    integer,
    integers,
    named_input,
    optional_sizes,
    parameter,
    required_parameter,
    sizes,
)
from netloupe.dialects.aten.movement import PAD_MODES
from netloupe.model import Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError, Window, compose
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _axis_count(layer: Layer) -> int:
    count = len(OperatorExtra.of(layer.operator).spatial)
    if not count and (weight := named_input(layer, "weight")):  # `convolution` takes any number of axes
        count = max(weight.rank - 2, 1)
    limits.RANK.check(count, "its input")
    if not count:
        raise UnknownShapeError("its catalogue entry names no spatial axes")
    return count


def _by_axis(layer: Layer, graph: Builder, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
    return for_each(name, integers(layer, graph, name, default), _axis_count(layer))


def _windows(layer: Layer, graph: Builder, kernel: Sequence[int], stride: tuple[int, ...] = (1,)) -> tuple[Window, ...]:
    """The layer's windows. `stride` is the default for a layer that states none."""
    stated = layer.raw("padding")
    padding: windows.Padding = "same"
    is_by_side = isinstance(stated, list) and len(stated) == 2 * len(kernel)
    if stated != "same" and not is_by_side:
        padding = [0] * len(kernel) if stated == "valid" else _by_axis(layer, graph, "padding", (0,))
    strides, dilations = _by_axis(layer, graph, "stride", stride), _by_axis(layer, graph, "dilation", (1,))
    sliding = windows.make_windows(kernel, strides, padding, dilations, layer.flag("ceil_mode"))
    # If the padding mode is not zeros, pnnx writes an uneven "same" as amounts in the order of `F.pad`.
    if is_by_side and stated != windows.pad_amounts(sliding):
        raise UnknownShapeError("its padding is in a form that is not known")
    return sliding


def _kernel_size(layer: Layer, weight: Slot) -> list[int]:
    layer.ignore("kernel_size")
    kernel = with_rank(weight.shape, _axis_count(layer) + 2)[2:]
    known = [size for size in kernel if isinstance(size, int)]
    if len(known) < len(kernel):
        raise UnknownShapeError("the size of its kernel is not known")
    return known


def kernel_windows(layer: Layer, graph: Builder, weight: Slot) -> tuple[Window, ...]:
    return _windows(layer, graph, _kernel_size(layer, weight))


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    if layer.flag("transposed"):
        return deconvolution(layer, graph)
    if layer.defines("output_padding"):  # only a transposed convolution uses it
        optional_sizes(layer, graph, "output_padding")
    x, weight, groups = layer.input(), required_parameter(layer, "weight", 1), integer(layer, graph, "groups", 1)
    sliding = kernel_windows(layer, graph, weight)
    if layer.kind == "deformable_convolution" and (offset := layer.optional_input(1)):
        bias, mask = parameter(layer, "bias"), named_input(layer, "mask", 2)
        if len(sliding) == 2:
            return windows.deform_conv2d(graph, x, offset, weight, bias, mask, sliding, groups)
    if layer.kind == "deformable_convolution":
        graph.inexact("it has no offsets")
    mode = layer.choice("padding_mode", {None: "constant", **PAD_MODES}, PAD_MODES["zeros"])
    return windows.convolution(graph, x, weight, parameter(layer, "bias", 2), sliding, groups, mode)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    x, weight, bias = layer.input(), required_parameter(layer, "weight", 1), parameter(layer, "bias", 2)
    sliding, groups = kernel_windows(layer, graph, weight), integer(layer, graph, "groups", 1)
    return windows.conv_transpose(
        graph, x, weight, bias, sliding, groups, _by_axis(layer, graph, "output_padding", (0,))
    )


@lowers("deformable_convolution")
def deformable_convolution(layer: Layer, graph: Builder) -> Slot:
    x, weight, offset, mask, bias = map(layer.input, range(5))
    stride, padding, dilation = (
        [integer(layer, graph, f"{name}_{axis}") for axis in "hw"] for name in ("stride", "pad", "dilation")
    )
    sliding = windows.make_windows(_kernel_size(layer, weight), stride, padding, dilation)
    used_mask = mask if layer.flag("use_mask") else None
    return windows.deform_conv2d(graph, x, offset, weight, bias, used_mask, sliding, integer(layer, graph, "groups"))


def _gives_indices(layer: Layer, graph: Builder) -> bool:
    if layer.flag("return_indices") and layer.output_count == 1:
        graph.inexact("it gives its values and their indices as one tuple")
    return layer.output_count > 1


def _covers_free_sizes(layer: Layer, graph: Builder) -> bool:
    """Whether the kernel is the input's symbolic size, as in `avg_pool2d(x, x.shape[2:])`, an old global pooling."""
    if not named_input(layer, "kernel_size") or layer.output_count > 1 or layer.raw("divisor_override") is not None:
        return False
    kernel, own = sizes(layer, graph, "kernel_size"), (layer.input().shape or ())[-_axis_count(layer) :]
    if kernel != own or None in own or element_count(own) is not None:
        return False
    optional_sizes(layer, graph, "stride")  # there is only one window
    layer.ignore("ceil_mode", "count_include_pad")
    return not any(_by_axis(layer, graph, "padding", (0,))) and set(_by_axis(layer, graph, "dilation", (1,))) == {1}


@lowers("pooling")
def pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    if _covers_free_sizes(layer, graph):
        return [
            windows.adaptive_pool(graph, x, "max" if layer.kind == "max_pool" else "average", [1] * _axis_count(layer))
        ]
    kernel = _by_axis(layer, graph, "kernel_size")
    sliding = _windows(layer, graph, kernel, stride=kernel)
    if layer.kind != "max_pool":
        counting = layer.flag("count_include_pad", True), layer.optional_integer("divisor_override")
        return [windows.avg_pool(graph, x, sliding, *counting)] * layer.output_count
    if _gives_indices(layer, graph):
        return windows.max_pool_with_indices(graph, x, sliding)
    return [windows.max_pool(graph, x, sliding)]


@lowers("adaptive_pooling")
def adaptive_pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Adaptive pooling. An output size of None, which pnnx mostly writes as 0, keeps that axis's size."""
    x, count, stated = layer.input(), _axis_count(layer), layer.raw("output_size")
    has_gaps = isinstance(stated, list) and all(isinstance(size, int | None) for size in stated)
    wanted = tuple(size or 0 for size in stated) if has_gaps else sizes(layer, graph, "output_size", 1)
    own = with_rank(x.shape, len(windows.layout_of(x, count)))[-count:]
    output_size = [
        old if new == 0 else new for new, old in zip(for_each("output_size", wanted, count), own, strict=True)
    ]
    pooled = windows.adaptive_pool(graph, x, "max" if layer.kind == "max_pool" else "average", output_size)
    if not _gives_indices(layer, graph):
        return [pooled]
    indices = Fact(pooled.shape, "int64", pooled.fact.axes)
    return [pooled, *graph.opaque("ONNX can't give the indices of these windows", [x], indices)]


@lowers("fractional_pooling")
def fractional_pooling(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, count = layer.input(), _axis_count(layer)
    shape = (*x.known_shape[:-count], *for_each("output_size", sizes(layer, graph, "output_size"), count))
    return graph.opaque("its windows lie at random places", layer.inputs(), Fact(shape, x.dtype), Fact(shape, "int64"))


@lowers("unpooling")
def unpooling(layer: Layer, graph: Builder) -> Slot:
    output_size = for_each("output_size", sizes(layer, graph, "output_size"), _axis_count(layer))
    return windows.max_unpool(graph, layer.input(), layer.input(1), output_size)


def _patch_windows(layer: Layer, graph: Builder) -> tuple[Window, ...]:
    if _axis_count(layer) != 2:
        raise UnknownShapeError("it needs two spatial axes")
    return _windows(layer, graph, _by_axis(layer, graph, "kernel_size"))


@lowers("unfold")
def unfold(layer: Layer, graph: Builder) -> Slot:
    x, sliding = layer.input(), _patch_windows(layer, graph)
    with_rank(x.known_shape, len(windows.layout_of(x, 2)))
    return compose.unfold(graph, x, sliding)


@lowers("fold")
def fold(layer: Layer, graph: Builder) -> Slot:
    output_size = for_each("output_size", sizes(layer, graph, "output_size", 1), 2)
    return compose.fold(graph, layer.input(), output_size, _patch_windows(layer, graph))
