"""Version 4's convolutions and pooling."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.formats.dlc.catalog import OperatorExtra
from netloupe.formats.dlc.lower.common import integers, operand, optional_operand, sized, stored_shapes
from netloupe.model import Details, Dim, Fact, Shape, format_shape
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
from netloupe.ops.dims import product
from netloupe.ops.shapes import image_layout, with_rank
from netloupe.ops.windows import PoolFunction, Rounding
from netloupe.rules import Lowerings

lowers = Lowerings()

_POOL_FUNCTIONS: dict[str, PoolFunction] = {"max_pool": "max", "average_pool": "average", "lp_pool": "l2"}
_ROUNDINGS: dict[int | None, Rounding] = {None: "floor", 0: "floor", 1: "ceil"}


def _windows(layer: Layer, kernel: tuple[int, ...]) -> tuple[Window, ...]:
    layer.ignore("padding_size_strategy")  # the converter has already turned it into pad_amount
    count = len(kernel)
    strides, dilations = sized(layer, "stride", count, 1), sized(layer, "dilation", count, 1)
    pads, rounding = sized(layer, "pad_amount", 2 * count, 0), layer.choice("rounding_mode", _ROUNDINGS, "floor")
    return tuple(map(Window, kernel, strides, dilations, pads[::2], pads[1::2], [rounding] * count))


def _groups(layer: Layer, x: Slot) -> int:
    if not OperatorExtra.of(layer.operator).depthwise:
        return layer.integer("group", 1)
    channels = x.shape[-1] if x.shape else None
    if not isinstance(channels, int):
        channels = (stored_shapes(layer)[0] or (None,))[-1]
    if not isinstance(channels, int):
        raise UnknownShapeError
    if layer.states("group") and layer.integer("group") not in (1, channels):
        layer.inexact_reason = "it is depthwise, but states another number of groups"
    return channels


def convolution_of_stored_size(layer: Layer, graph: Builder, why: str, kernel: Slot, channels: Dim) -> Slot:
    """A convolution whose windows are not known. The size of its result is the stored one, unless that is stale."""
    x, layout = layer.input(), image_layout(kernel.rank - 2, channels_last=True)
    batch, *before, _ = with_rank(x.shape, kernel.rank)
    after = with_rank(layer.stored_output().shape, kernel.rank)[1:-1]
    macs = product((*kernel.known_shape, batch, *(before if layer.kind == "deconvolution" else after)))
    graph.explain(why)
    return graph.opaque(why, [x, kernel], Fact((batch, *after, channels), x.dtype, layout), macs=macs)[0]


@lowers("convolution")
def convolution(layer: Layer, graph: Builder) -> Slot:
    x, kernel, bias = layer.input(), operand(layer, graph, 1), optional_operand(layer, graph, 2)
    if kernel.shape is None or not all(isinstance(size, int) for size in kernel.shape[:-2]):
        raise UnknownShapeError("the shape of its weight is not known")
    if kernel.rank < 3:
        details: Details = {"shape": kernel.shape, "minimum": 3, "unit": "axes"}
        message = f"its weight is {format_shape(kernel.shape)}, but needs at least 3 axes"
        raise ShapeError(message, "weight-shape", details=details)
    if layer.flag("reuse_sparse_indicies"):  # Conv3d's own spelling
        graph.inexact("it works on sparse tensors")
    groups, is_transposed = _groups(layer, x), layer.kind == "deconvolution"
    if groups < 1:
        details = {"value": groups, "minimum": 1}
        raise ShapeError(f"needs at least 1 group, not {groups}", "group-mismatch", details=details)
    try:
        windows = _windows(layer, tuple(size for size in kernel.shape[:-2] if isinstance(size, int)))
        extra = sized(layer, "output_padding", len(windows), 0) if is_transposed else ()
    except UnknownShapeError as unknown:
        channels = product((kernel.shape[-1], groups if is_transposed else 1))
        return convolution_of_stored_size(layer, graph, str(unknown), kernel, channels)
    layout = image_layout(len(windows), channels_last=True)
    settings = windows, groups, layout, layout[1:-1] + "io"
    return graph.add(ConvTranspose(*settings, extra) if is_transposed else Conv(*settings), x, kernel, bias)


def _last_window_differs(shape: Shape, windows: tuple[Window, ...], rounding: Rounding) -> bool:
    """Whether rounding up adds a window that this other rounding does not have."""
    try:
        return any(
            window.rounding == "ceil"
            and window.output_size(size) != replace(window, rounding=rounding).output_size(size)
            for size, window in zip(shape[1:-1], windows, strict=True)
        )
    except ShapeError:
        return True


def _covers(window: Window, size: Dim) -> bool:
    return window.kernel == window.reach == size and not (window.pad_before or window.pad_after or window.same)


def add_pool(layer: Layer, graph: Builder, windows: tuple[Window, ...], counts_padding: bool) -> Slot:
    x, function = layer.input(), _POOL_FUNCTIONS.get(layer.kind)
    if function is None:
        graph.inexact("its type of pooling is not known")
    elif function == "l2":
        graph.inexact("it is not known whether it takes the sum or the mean of the squares")
    counts_padding = counts_padding and function == "average"
    layout = image_layout(len(windows), channels_last=True)
    shape = with_rank(x.shape, len(layout))
    # A DLC has no global pooling: its converters write a window as large as the image.
    if all(map(_covers, windows, shape[1:-1])):
        return graph.add(AdaptivePool(function or "max", (1,) * len(windows), layout), x)
    pooled = graph.add(Pool(function or "max", windows, layout, "padded" if counts_padding else "input"), x)
    if _last_window_differs(shape, windows, "floor" if counts_padding else "ceil_inside"):
        graph.inexact("it is not known what its last window, which reaches beyond the padding, counts")
    return pooled


@lowers("pool")
def pool(layer: Layer, graph: Builder) -> Slot:
    windows = _windows(layer, integers(layer, "filter_size"))
    return add_pool(layer, graph, windows, layer.flag("count_pad_for_edges"))
