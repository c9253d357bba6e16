"""Convolution and pooling, whose padding is SAME or VALID and whose groups follow from the shapes."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.model import Dim, Fact, Shape
from netloupe.ops import AdaptivePool, Builder, ConvTranspose, Pool, Slot, UnknownShapeError, Window
from netloupe.ops.compose import reshape
from netloupe.ops.dims import difference, differs, product
from netloupe.ops.shapes import replace_dim, size_along, spatial_sizes, with_rank
from netloupe.ops.windows import PoolFunction


def sliding(kernel: Dim, stride: int, dilation: int, is_same: bool) -> Window:
    if not isinstance(kernel, int):
        raise UnknownShapeError("the size of its kernel is not known")
    return Window(kernel, stride, dilation, same="upper" if is_same and kernel > 1 else None)


def implied_groups(graph: Builder, channels: Dim, each: Dim) -> int:
    """A convolution's groups, which no setting states: the input's channels divided by the kernel's input channels."""
    if not (isinstance(channels, int) and isinstance(each, int)):
        graph.inexact("its groups depend on a number of channels that is not known")
    elif channels and each and channels % each == 0:
        return channels // each
    return 1


def depthwise_kernel(graph: Builder, kernel: Slot) -> Slot:
    """Reshape a kernel of height × width × channels × multiplier to "hwio", for one group per channel."""
    height, width, *filters = with_rank(kernel.shape, 4)
    return reshape(graph, kernel, (height, width, 1, product(filters)))


def _fitted(window: Window, size: Dim, wanted: Dim) -> Window | None:
    """A transposed window that gives the size `wanted`: padded in front like the forward one, and behind to fit."""
    surplus = difference(wanted, product((size, window.stride)))
    if not isinstance(surplus, int):
        return None
    before = window.with_explicit_padding(surplus).pad_before
    return replace(window, same=None, pad_before=before, pad_after=window.reach - window.stride - surplus - before)


def deconvolve(
    graph: Builder, op: ConvTranspose, wanted: Shape, x: Slot, kernel: Slot, bias: Slot | None = None
) -> Slot:
    """A transposed convolution, given as the input gradient of a convolution with `op`'s windows and input `wanted`."""
    given = with_rank(x.shape, len(op.layout))
    fitted = tuple(
        filter(None, map(_fitted, op.windows, *(spatial_sizes(each, op.layout) for each in (given, wanted))))
    )
    if len(fitted) == len(op.windows) and not differs(given[0], wanted[0]) and (given[0] or not wanted[0]):
        return graph.add(replace(op, windows=fitted), x, kernel, bias)
    inferred = op.infer(x.fact, kernel.fact, bias.fact if bias else None)
    graph.report(inferred.problem)
    channels = op.layout.index("c")
    fact = Fact(replace_dim(wanted, channels, size_along(inferred.outputs[0].shape, channels)), x.dtype, op.layout)
    why = "the size of its output does not follow from its input's"
    return graph.opaque(why, (x, kernel, bias), fact, macs=inferred.macs)[0]


def _covers(window: Window, size: Dim) -> bool:
    return window.kernel == size and window.output_size(size) == 1 and not window.pad_before


def pool(graph: Builder, x: Slot, function: PoolFunction, windows: tuple[Window, ...], layout: str) -> Slot:
    """Pooling. One window that covers the image becomes global pooling, for which TensorFlow has no operator."""
    is_global = all(map(_covers, windows, spatial_sizes(with_rank(x.shape, len(layout)), layout)))
    return graph.add(
        AdaptivePool(function, (1,) * len(windows), layout) if is_global else Pool(function, windows, layout), x
    )
