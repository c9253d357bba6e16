"""Convolutions and pooling from TensorFlow. A filter is an input, with its height and width first."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.lower.settings import by_axis, is_channels_last, layout_of
from netloupe.formats.bigdl.lower.tf_movement import constant_integers
from netloupe.model import Fact, Shape
from netloupe.ops import Builder, Conv, ConvTranspose, Layer, Pool, Reshape, ShapeError, Slot, UnknownShapeError, Window
from netloupe.ops.dims import difference, product
from netloupe.ops.shapes import spatial_indices, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _windows(layer: Layer, filter_shape: Shape) -> tuple[Window, ...]:
    windows = []
    for axis, length in zip("HW", filter_shape, strict=False):
        if not isinstance(length, int):
            raise UnknownShapeError("the size of its filter is not known")
        pad, stride = layer.integer(f"pad{axis}"), layer.integer(f"stride{axis}")
        windows.append(Window(length, stride, same="upper") if pad == -1 else Window(length, stride, 1, pad, pad))
    return tuple(windows)


@lowers("tf_convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel = layer.input(0), layer.input(1)
    layout, shape = layout_of(layer, x), with_rank(kernel.shape, 4)
    if not layout.endswith("hwc"):
        raise UnknownShapeError("the order of its filter's axes is known only for NHWC")
    windows, groups = _windows(layer, shape), 1
    if OperatorExtra.of(layer.operator).depthwise:
        if not isinstance(shape[2], int):
            raise UnknownShapeError("the size of its filter is not known")
        kernel, groups = graph.add(Reshape((*shape[:2], 1, product(shape[2:]))), kernel), shape[2]
    return graph.add(Conv(windows, groups, layout, "hwio"), x, kernel)


@lowers("tf_deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    """The gradient of a convolution whose input has the sizes in the first operand."""
    target = with_rank(constant_integers(layer, graph, 0), 4)
    kernel, x = layer.input(1), layer.input(2)
    shape, is_last = with_rank(x.shape, 4), is_channels_last(layer)
    positions = shape[1:3] if is_last else shape[2:]
    if not is_last or kernel.shape is None or not all(isinstance(size, int) for size in (*positions, *kernel.shape)):
        macs = product((*(kernel.shape or (None,)), shape[0], *positions))
        why = "the sizes of its inputs are not known" if is_last else "its filter's axes are known only for NHWC"
        return graph.opaque(why, [kernel, x], Fact(target, x.dtype), macs=macs)[0]
    windows = []
    for window, size, wanted in zip(_windows(layer, with_rank(kernel.shape, 4)), positions, target[1:], strict=False):
        window = replace(window.with_explicit_padding(wanted), pad_after=0)
        surplus = difference(window.transposed_size(size), wanted)
        windows.append(replace(window, pad_after=surplus if isinstance(surplus, int) else 0))
    return graph.add(ConvTranspose(tuple(windows), 1, "nhwc", "hwoi"), x, kernel)


@lowers("tf_pool")
def max_pool(layer: Layer, graph: Builder) -> Slot:
    """Max pooling, whose kernel and strides have a number for each of the four axes."""
    x, kernels, strides = layer.input(), by_axis(layer, "ksize"), by_axis(layer, "strides")
    layout = layout_of(layer, x)
    if len(kernels) != 4 or len(strides) != 4 or len(spatial_indices(layout)) != 2:
        raise ShapeError("needs four numbers each for its ksize and its strides", "invalid-attribute")
    is_same = layer.choice("padding", {"SAME": True, "VALID": False}, False)
    axes = (1, 2) if is_channels_last(layer) else (2, 3)
    windows = tuple(Window(kernels[axis], strides[axis], same="upper" if is_same else None) for axis in axes)
    return graph.add(Pool("max", windows, layout), x)
