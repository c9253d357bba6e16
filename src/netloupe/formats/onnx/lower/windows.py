"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.onnx.lower.activations import fused_activation
from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import are_integers, dims_of, has_output, ranked
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    AdaptivePool,
    Builder,
    Conv,
    ConvTranspose,
    Layer,
    Pool,
    ShapeError,
    Slot,
    Unary,
    UnknownShapeError,
    Window,
)
from netloupe.ops.dims import product
from netloupe.ops.op import image, like
from netloupe.ops.shapes import image_layout, size_along, unknown_like, with_rank
from netloupe.ops.windows import PoolFunction, Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_PADDINGS: Mapping[str | None, Literal["stated", "none", "upper", "lower"]] = {
    None: "stated",
    "": "stated",
    "NOTSET": "stated",
    "VALID": "none",
    "SAME_UPPER": "upper",
    "SAME_LOWER": "lower",
}


def _by_axis(layer: Layer, name: str, count: int, fallback: int) -> tuple[int, ...]:
    values = layer.integers(name) or (fallback,) * count
    if len(values) != count:
        details: Details = {"attribute": name, "value": len(values), "expected": count, "unit": "values"}
        message = f"{name} has {len(values)} values where {count} are needed"
        raise ShapeError(message, "invalid-attribute", details=details)
    return values


def _windows(layer: Layer, kernel: Sequence[int], rounding: Rounding = "floor") -> tuple[Window, ...]:
    count, padding = len(kernel), layer.choice("auto_pad", _PADDINGS, "none")
    strides, dilations = _by_axis(layer, "strides", count, 1), _by_axis(layer, "dilations", count, 1)
    layer.ignore("pads")  # any other auto_pad overrides them
    pads = _by_axis(layer, "pads", 2 * count, 0) if padding == "stated" else (0,) * 2 * count
    same = None if padding == "stated" or padding == "none" else padding
    return tuple(
        Window(kernel[i], strides[i], dilations[i], pads[i], pads[count + i], rounding, same) for i in range(count)
    )


def _kernel_sizes(layer: Layer, x: Slot, kernel: Slot) -> tuple[int, ...] | None:
    shape = kernel.shape or x.shape
    if shape and len(shape) < 3:
        details: Details = {"shape": shape, "minimum": 3, "unit": "axes"}
        raise ShapeError(f"needs at least 3 axes, but gets {format_shape(shape)}", details=details)
    sizes = layer.integers("kernel_shape") or (kernel.shape and kernel.shape[2:])
    return sizes if sizes and are_integers(sizes) else None


def _without_windows(graph: Builder, x: Slot, kernel: Slot, filters: Dim) -> Slot:
    """The result of a convolution whose kernel has an unknown size."""
    rank = len(kernel.shape or x.shape or ())
    shape = (with_rank(x.shape, rank)[0], filters, *[None] * (rank - 2)) if rank else None
    y = graph.opaque("the size of its kernel is not known", [x, kernel], Fact(shape, x.dtype), macs=None)[0]
    return graph.named(y, image_layout(rank - 2)) if 3 <= rank <= 5 else y


def _conv(layer: Layer, sizes: Sequence[int]) -> Conv:
    layout = image_layout(len(sizes))
    return Conv(_windows(layer, sizes), layer.integer("group", 1), layout, "oi" + layout[2:])


def _checked_bias(graph: Builder, y: Slot, bias: Slot | None) -> Slot:
    """Check a bias's shape, and return `y`. ONNX needs one number for each channel, not a single number for all."""
    if bias and conflicts(bias.shape, (filters := size_along(y.shape, 1),)):
        cause = f"its bias is {format_shape(bias.shape)}, but it has {filters} output channels"
        details: Details = {"tensor": "bias", "shape": bias.shape, "expected_shape": (filters,)}
        graph.report(ShapeError(cause, "weight-shape", details=details))
    return y


def convolved(layer: Layer, graph: Builder, x: Slot, kernel: Slot, bias: Slot | None) -> Slot:
    sizes = _kernel_sizes(layer, x, kernel)
    if sizes is None:
        return _without_windows(graph, x, kernel, size_along(kernel.shape or None, 0))
    return _checked_bias(graph, graph.add(_conv(layer, sizes), x, kernel, bias), bias)


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    y = convolved(layer, graph, layer.input(0), layer.input(1), layer.optional_input(2))
    if not layer.defines("activation"):
        return y
    if addend := layer.optional_input(3):
        y = graph.binary("add", y, addend)
    return fused_activation(layer, graph, y, layer.reals("activation_params"))


@lowers("channels_last_convolution")
def channels_last_convolution(layer: Layer, graph: Builder) -> Slot:
    """A convolution with channels last, both in its input and in its kernel."""
    kernel = ranked(layer.input(1), 4)
    sizes = layer.integers("kernel_shape") or kernel.known_shape[1:3]
    if not are_integers(sizes) or len(sizes) != 2:
        raise UnknownShapeError("the size of its kernel is not known")
    op = Conv(_windows(layer, sizes), layer.integer("group", 1), "nhwc", "ohwi")
    return graph.add(op, layer.input(0), kernel, layer.optional_input(2))


@lowers("deformable_convolution")
def deformable_convolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel, bias = layer.input(0), layer.input(1), layer.optional_input(3)
    sizes = _kernel_sizes(layer, x, kernel)
    if sizes is None:
        return _without_windows(graph, x, kernel, size_along(kernel.shape or None, 0))
    inferred = _conv(layer, sizes).infer(x.fact, kernel.fact, bias.fact if bias else None)
    graph.report(inferred.problem)
    return keep(layer, graph, *inferred.outputs, macs=inferred.macs)[0]


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel, bias, groups = layer.input(0), layer.input(1), layer.optional_input(2), layer.integer("group", 1)
    sizes = _kernel_sizes(layer, x, kernel)
    if sizes is None:
        return _without_windows(graph, x, kernel, product((size_along(kernel.shape or None, 1), groups)))
    layout, extras = image_layout(len(sizes)), _by_axis(layer, "output_padding", len(sizes), 0)
    # Padding only shrinks the output, so "same" can't make up for a kernel that is narrower than the stride.
    windows = tuple(
        replace(window, same=None) if window.reach + extra < window.stride else window
        for window, extra in zip(_windows(layer, sizes), extras, strict=True)
    )
    op = ConvTranspose(windows, groups, layout, "io" + layout[2:], extras if any(extras) else ())
    if wanted := layer.integers("output_shape")[-len(sizes) :]:
        if len(wanted) < len(sizes):
            details: Details = {
                "attribute": "output_shape",
                "value": len(wanted),
                "expected": len(sizes),
                "unit": "values",
            }
            message = f"output_shape has {len(wanted)} values for {len(sizes)} axes"
            raise ShapeError(message, "invalid-attribute", details=details)
        lengths = with_rank(x.shape, len(layout))[2:]
        if not are_integers(lengths):
            inferred = op.infer(x.fact, kernel.fact)
            shape = (*with_rank(inferred.outputs[0].shape, len(layout))[:2], *wanted)
            return keep(layer, graph, image(x.fact, shape, layout), macs=inferred.macs)[0]
        op = replace(op, windows=tuple(map(_cut_to_length, windows, lengths, extras, wanted)))
    return _checked_bias(graph, graph.add(op, x, kernel, bias), bias)


def _cut_to_length(window: Window, length: int, extra: int, wanted: int) -> Window:
    cut = (length - 1) * window.stride + window.reach + extra - wanted
    before = max(cut // 2 if window.same == "upper" else cut - cut // 2, 0)
    return replace(window, pad_before=before, pad_after=cut - before, same=None)


def _pool_windows(layer: Layer, rounding: Rounding) -> tuple[Window, ...]:
    if not (kernel := layer.integers("kernel_shape")):
        raise ShapeError("needs the attribute kernel_shape", "invalid-attribute")
    return _windows(layer, kernel, rounding)


def _pool_by_kind(layer: Layer, graph: Builder, x: Slot, make: Callable[[PoolFunction], Pool | AdaptivePool]) -> Slot:
    if layer.kind != "lp_pool":
        return graph.add(make("max" if layer.kind == "max_pool" else "average"), x)
    power = layer.real("p", 2)
    if power in (1, 2):
        return graph.add(make("l1" if power == 1 else "l2"), x)
    if power <= 0:
        raise ShapeError(f"a norm needs a power above 0, not {power:g}", "invalid-attribute", details={"value": power})
    sums = graph.add(make("l1"), graph.binary("pow", graph.add(Unary("abs"), x), power))
    return graph.binary("pow", sums, 1 / power)


def pooled(layer: Layer, graph: Builder, x: Slot) -> Slot:
    # Without ceil_mode, runtimes divide as C does.
    windows = _pool_windows(layer, "ceil_inside" if layer.flag("ceil_mode") else "truncate")
    layout = image_layout(len(windows), channels_last=layer.flag("channels_last"))
    divisor: Literal["padded", "input"] = "padded" if layer.flag("count_include_pad") else "input"
    return _pool_by_kind(layer, graph, x, lambda function: Pool(function, windows, layout, divisor))


def pooled_globally(layer: Layer, graph: Builder, x: Slot) -> Slot:
    if x.shape is None:
        return graph.unknown(x)
    if x.rank < 2:
        raise ShapeError(f"needs a batch and channels, but gets {format_shape(x.shape)}", details={"shape": x.shape})
    layout = image_layout(x.rank - 2, channels_last=layer.flag("channels_last"))
    return _pool_by_kind(layer, graph, x, lambda function: AdaptivePool(function, (1,) * (x.rank - 2), layout))


@lowers("pool")
def pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    y = pooled(layer, graph, layer.input())
    layer.ignore("storage_order")  # affects only the indices
    if not has_output(layer, 1):
        return [y]
    # Until opset 22, the specification counted a last window that starts after the input.
    may_start_outside = any(w.pad_after + w.stride > w.reach for w in _pool_windows(layer, "ceil"))
    since = 22 if layer.flag("ceil_mode") and may_start_outside else 13
    return [y, keep(layer, graph, y.fact, like(y.fact, "int64"), since=since)[1]]


@lowers("global_pool")
def global_pool(layer: Layer, graph: Builder) -> Slot:
    return pooled_globally(layer, graph, layer.input())


@lowers("unpool")
def unpool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, windows = layer.input(), _pool_windows(layer, "floor")
    shape = with_rank(x.shape, len(windows) + 2)
    if target := layer.optional_input(2):
        return keep(layer, graph, Fact(dims_of(target) or unknown_like(shape), x.dtype))
    sizes = map(Window.transposed_size, windows, shape[2:])
    return keep(layer, graph, image(x.fact, (*shape[:2], *sizes), image_layout(len(windows))))
