"""XNNPACK's convolutions, poolings and matrix products. Its images have their channels last."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.lower.arguments import for_each, named_input
from netloupe.formats.executorch.lower.xnnpack_elements import clamped
from netloupe.ops import (
    AdaptivePool,
    Attention,
    Builder,
    Conv,
    ConvTranspose,
    Dense,
    Layer,
    MatMul,
    Pool,
    Reduce,
    Reshape,
    Resize,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
    Window,
)
from netloupe.ops.compose import cast
from netloupe.ops.dims import per_group, product
from netloupe.ops.images import Coordinates
from netloupe.ops.op import like
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

# The bits of `flags`. Their meaning depends on the node.
_TRANSPOSES_RIGHT, _TRANSPOSES_LEFT = 1, 2
_PADS_SAME = _FLATTENS = _LEGACY_COORDINATES = 4
_ALIGNS_CORNERS, _KEEPS_AXES = 8, 64


def _flags(layer: Layer, graph: Builder, known: int) -> int:
    flags = layer.integer("flags", 0)
    if flags & ~known:
        graph.inexact(f"the effect of its flags {flags} is not known")
    return flags


def _pair(layer: Layer, name: str) -> tuple[int, ...]:
    return for_each(name, layer.integers(name), 2)


def _windows(layer: Layer, strides: Sequence[int], dilations: Sequence[int], flags: int) -> tuple[Window, ...]:
    top, right, bottom, left = for_each("padding", layer.integers("padding"), 4)
    settings = zip(_pair(layer, "kernel"), strides, dilations, (top, left), (bottom, right), strict=True)
    return tuple(Window(*each, same="upper" if flags & _PADS_SAME else None) for each in settings)


def _operands(layer: Layer, graph: Builder) -> tuple[Slot, Slot, Slot | None]:
    """The input, weight and bias, all in the input's type. The weight and bias may be stored at higher precision."""
    x, bias = layer.input(), layer.optional_input(2)
    return x, cast(graph, layer.input(1), x.dtype), bias and cast(graph, bias, x.dtype)


@lowers("xnn_convolution", "xnn_depthwise")
def convolution(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("adjustment")
    windows = _windows(layer, _pair(layer, "stride"), _pair(layer, "dilation"), _flags(layer, graph, _PADS_SAME))
    op = Conv(windows, layer.count("groups"), "nhwc", "ihwo" if layer.operator.rule == "xnn_depthwise" else "ohwi")
    return clamped(layer, graph, graph.add(op, *_operands(layer, graph)))


@lowers("xnn_deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    windows = _windows(layer, _pair(layer, "stride"), _pair(layer, "dilation"), flags=0)
    (x, kernel, bias), groups = _operands(layer, graph), layer.count("groups")
    if groups > 1:  # the file has the groups along the outputs, but the operation needs them along the inputs
        filters, height, width, each = with_rank(kernel.shape, 4)
        filters = per_group(filters, groups, "output channels")
        kernel = graph.add(Reshape((groups, filters, height, width, each)), kernel)
        kernel = graph.add(Transpose((1, 2, 3, 0, 4)), kernel)
        kernel = graph.add(Reshape((filters, height, width, product((groups, each)))), kernel)
    op = ConvTranspose(windows, groups, "nhwc", "ohwi", _pair(layer, "adjustment"))
    return clamped(layer, graph, graph.add(op, x, kernel, bias))


@lowers("xnn_dense")
def dense(layer: Layer, graph: Builder) -> Slot:
    flags, (x, kernel, bias) = _flags(layer, graph, _TRANSPOSES_RIGHT | _FLATTENS), _operands(layer, graph)
    op = Dense("io" if flags & _TRANSPOSES_RIGHT else "oi")
    if flags & _FLATTENS:
        x = graph.add(Reshape((-1, with_rank(kernel.shape, 2)[op.kernel_layout.index("i")])), x)
    return clamped(layer, graph, graph.add(op, x, kernel, bias))


@lowers("xnn_matmul")
def matmul(layer: Layer, graph: Builder) -> Slot:
    flags = _flags(layer, graph, _TRANSPOSES_LEFT | _TRANSPOSES_RIGHT)
    op = MatMul(bool(flags & _TRANSPOSES_LEFT), bool(flags & _TRANSPOSES_RIGHT))
    return graph.add(op, *_operands(layer, graph)[:2])


@lowers("xnn_attention")
def attention(layer: Layer, graph: Builder) -> Slot:
    """Attention with a scale for each channel of the queries. Keys without a head axis are shared by all heads."""
    query, key, value = (layer.input(index) for index in range(3))
    if scale := named_input(layer, "scale"):
        query = graph.binary("mul", query, cast(graph, scale, query.dtype))
    key, value = (graph.add(Unsqueeze((-3,)), x) if x.rank < query.rank else x for x in (key, value))
    return graph.add(Attention(1.0), query, key, value, named_input(layer, "mask"))


@lowers("xnn_pool")
def pool(layer: Layer, graph: Builder) -> Slot:
    """Max or average pooling. An average excludes the padding, and has no dilation."""
    is_max, dilations = layer.kind == "max_pool", _pair(layer, "dilation")
    flags = _flags(layer, graph, _PADS_SAME | _KEEPS_AXES)  # the exporter sets the second flag, which has no effect
    windows = _windows(layer, _pair(layer, "stride"), dilations if is_max else (1, 1), flags)
    return clamped(layer, graph, graph.add(Pool("max" if is_max else "average", windows, "nhwc"), layer.input()))


@lowers("xnn_argmax_pool")
def argmax_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    windows = _windows(layer, _pair(layer, "kernel"), (1, 1), _flags(layer, graph, _PADS_SAME))
    pooled = graph.add(Pool("max", windows, "nhwc"), layer.input())
    why = "the order in which it numbers a window's elements is not known"
    return pooled, graph.opaque(why, [layer.input()], like(pooled.fact, "int32"))[0]


@lowers("xnn_global_pool")
def global_pool(layer: Layer, graph: Builder) -> Slot:
    x, keeps_axes = layer.input(), bool(_flags(layer, graph, _KEEPS_AXES) & _KEEPS_AXES)
    if x.rank != 4:
        return clamped(layer, graph, graph.add(Reduce("mean", (-3, -2), keeps_axes), x))
    pooled = graph.add(AdaptivePool("average", (1, 1), "nhwc"), x)
    return clamped(layer, graph, pooled if keeps_axes else graph.add(Squeeze((1, 2)), pooled))


@lowers("xnn_resize")
def resize(layer: Layer, graph: Builder) -> Slot:
    flags = _flags(layer, graph, _ALIGNS_CORNERS | _LEGACY_COORDINATES)
    coordinates: Coordinates = "asymmetric" if flags & _LEGACY_COORDINATES else "half_pixel"
    coordinates = "align_corners" if flags & _ALIGNS_CORNERS else coordinates
    return graph.add(Resize("linear", (1, 2), _pair(layer, "size"), coordinates=coordinates), layer.input())
