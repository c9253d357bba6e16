"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import windows as aten
from netloupe.dialects.aten.sizes import as_dims
from netloupe.formats.paddle.lower.settings import data_layout, integers, is_given, sizes, with_length
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.ops import (
    AdaptivePool,
    Builder,
    Conv,
    ConvTranspose,
    Layer,
    Pool,
    ShapeError,
    Slot,
    UnknownShapeError,
    Window,
)
from netloupe.ops.compose import cast, unfold
from netloupe.ops.dims import difference
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import spatial_sizes, with_rank
from netloupe.ops.windows import PoolFunction, Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_PADDINGS = {None: "EXPLICIT", "EXPLICIT": "EXPLICIT", "SAME": "SAME", "VALID": "VALID"}
_POOLS: Mapping[str, PoolFunction] = {"max": "max", "avg": "average"}


def _axis_count(layer: Layer) -> int:
    return 3 if "3d" in layer.op else 2


def _by_axis(layer: Layer, name: str, count: int) -> tuple[int, ...]:
    listed = layer.integers(name) or (1,) * count
    with_length(name, listed, count)
    return listed


def _windows(layer: Layer, kernel: Sequence[int], rounding: Rounding = "truncate") -> tuple[Window, ...]:
    """A layer's sliding windows. The padding has one or two amounts for each axis. "SAME" also disables dilation."""
    count, algorithm, amounts = len(kernel), layer.choice("padding_algorithm", _PADDINGS), layer.integers("paddings")
    strides, dilations = _by_axis(layer, "strides", count), _by_axis(layer, "dilations", count)
    if algorithm == "SAME":
        return tuple(Window(size, stride, same="upper") for size, stride in zip(kernel, strides, strict=True))
    if algorithm == "VALID":
        amounts = (0,) * count
    with_length("paddings", amounts, count, 2 * count)
    before, after = (amounts, amounts) if len(amounts) == count else (amounts[::2], amounts[1::2])
    return tuple(Window(*each, rounding) for each in zip(kernel, strides, dilations, before, after, strict=True))


def _kernel_size(kernel: Slot, count: int) -> list[int]:
    if kernel.rank != count + 2:
        details: Details = {"shape": kernel.shape, "value": kernel.rank, "expected": count + 2, "unit": "axes"}
        message = f"its filter is {format_shape(kernel.shape)}, but needs {count + 2} axes"
        raise ShapeError(message, "weight-shape", details=details)
    known = [size for size in kernel.known_shape[2:] if isinstance(size, int)]
    if len(known) < count:
        raise UnknownShapeError("the size of its filter is not known")
    return known


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel, count = layer.input(0), layer.input(1), _axis_count(layer)
    windows = _windows(layer, _kernel_size(kernel, count), "floor")
    op = Conv(windows, layer.count("groups"), data_layout(layer, count), "oi" + "dhw"[-count:])
    return graph.add(op, x, kernel)


@lowers("deconvolution")
def deconvolution(layer: Layer, graph: Builder) -> Slot:
    """A transposed convolution. Its "SAME" is the padding that a convolution of its input would have."""
    x, kernel, count = layer.input(0), layer.input(1), _axis_count(layer)
    layout = data_layout(layer, count)
    given = spatial_sizes(with_rank(x.shape, count + 2), layout)
    windows = tuple(map(Window.with_explicit_padding, _windows(layer, _kernel_size(kernel, count), "floor"), given))
    if any(window.same for window in windows):
        raise UnknownShapeError("its padding depends on a size that is free")
    extras: Sequence[Dim] = layer.integers("output_padding") or (0,) * count
    if is_given(layer, "output_size"):
        with_length("output_size", wanted := as_dims(sizes(layer, graph, "output_size")), count)
        extras = list(map(difference, wanted, map(Window.transposed_size, windows, given)))
    with_length("output_padding", extras, count)
    known = tuple(extra for extra in extras if isinstance(extra, int))
    if len(known) < count:
        raise UnknownShapeError("its output padding depends on a size that is free")
    if min(known) < 0:
        raise ShapeError("its output would be smaller than its windows reach", "invalid-attribute")
    op = ConvTranspose(windows, layer.count("groups"), layout, "io" + "dhw"[-count:], known if any(known) else ())
    return graph.add(op, x, kernel)


@lowers("deformable_convolution")
def deformable_convolution(layer: Layer, graph: Builder) -> Slot:
    x, offset, kernel = map(layer.input, range(3))
    layer.ignore("im2col_step", "deformable_groups")  # the number of offset channels implies the groups
    windows = _windows(layer, _kernel_size(kernel, 2), "floor")
    return aten.deform_conv2d(graph, x, offset, kernel, None, layer.optional_input(3), windows, layer.count("groups"))


def _within(window: Window, size: Dim) -> Window:
    """Shrink a window that is longer than an unpadded axis, so that it covers just that axis."""
    is_unpadded = not (window.same or window.pad_before or window.pad_after)
    if is_unpadded and isinstance(size, int) and 0 < size < window.kernel < size + window.stride:
        return Window(size, window.stride)
    return window


def _pool(layer: Layer, graph: Builder, function: PoolFunction) -> tuple[Slot, tuple[Window, ...]]:
    """The result of a pooling, and its windows if it has any."""
    x, count = layer.input(0), _axis_count(layer)
    layout, is_global, is_adaptive = data_layout(layer, count), layer.flag("global_pooling"), layer.flag("adaptive")
    if is_global or is_adaptive:
        layer.ignore("strides", "paddings", "ceil_mode", "exclusive", "padding_algorithm")
        wanted = as_dims(sizes(layer, graph, "kernel_size"))
        with_length("kernel_size", wanted := (1,) * count if is_global else wanted, count)
        if None in wanted:
            graph.inexact(COMPUTED_SIZES)
        return graph.add(AdaptivePool(function, wanted, layout), x), ()
    with_length("kernel_size", kernel := integers(layer, graph, "kernel_size"), count)
    windows = _windows(layer, kernel, "ceil" if layer.flag("ceil_mode") else "truncate")
    given = spatial_sizes(with_rank(x.shape, count + 2), layout)
    windows = tuple(map(_within, windows, given))
    if layer.flag("exclusive", True) or function != "average":
        return graph.add(Pool(function, windows, layout), x), windows
    explicit = map(Window.with_explicit_padding, windows, given)
    if any(window.same or window.pad_before != window.pad_after for window in explicit):
        graph.inexact("Paddle's kernels count uneven padding in different ways")
    return graph.add(Pool(function, windows, layout, "padded"), x), windows


@lowers("pooling")
def pooling(layer: Layer, graph: Builder) -> Slot:
    return _pool(layer, graph, layer.choice("pooling_type", _POOLS))[0]


@lowers("norm_pooling")
def norm_pooling(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("pooling_type")
    if layer.real("norm_type") != 2:  # it takes no absolute values
        graph.inexact("its power is not 2")
    return _pool(layer, graph, "l2")[0]


@lowers("pooling_with_indices")
def pooling_with_indices(layer: Layer, graph: Builder) -> Sequence[Slot]:
    pooled, windows = _pool(layer, graph, "max")
    if layer.output_count < 2:
        return [pooled]
    if not windows:
        return [
            pooled,
            *graph.opaque("it gives the indices of adaptive windows", [pooled], Fact(pooled.shape, "int32")),
        ]
    return [pooled, cast(graph, aten.max_pool_with_indices(graph, layer.input(0), windows)[1], "int32")]


@lowers("unfold")
def unfold_(layer: Layer, graph: Builder) -> Slot:
    """Unfold windows into columns. The padding is top, left, bottom and right."""
    x, amounts = layer.input(0), layer.integers("paddings")
    with_length("paddings", amounts, 4)
    with_rank(x.known_shape, 4)
    settings = (_by_axis(layer, name, 2) for name in ("kernel_sizes", "strides", "dilations"))
    return unfold(graph, x, [Window(*each) for each in zip(*settings, amounts[:2], amounts[2:], strict=True)])
