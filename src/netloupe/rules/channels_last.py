"""Layers on a batch of images whose channels come last, as in NHWC."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Shape, format_shape
from netloupe.model.shape import conflicts
from netloupe.rules.dims import product, quotient, total, with_rank
from netloupe.rules.protocol import ShapeError, Traits
from netloupe.rules.window import Window, window_outputs


def image_axes(rank: int) -> str:
    return {3: "nwc", 4: "nhwc", 5: "ndhwc"}.get(rank, "")


def slide(shape: Shape | None, windows: Sequence[Window]) -> Shape:
    """The channels stay."""
    batch, *sizes, channels = with_rank(shape, len(windows) + 2)
    return (batch, *window_outputs(sizes, windows), channels)


def explicit_windows(shape: Shape | None, windows: Sequence[Window]) -> list[Window]:
    sizes = with_rank(shape, len(windows) + 2)[1:-1]
    return [window.with_explicit_padding(size) for window, size in zip(windows, sizes, strict=True)]


def pool_traits(shape: Shape | None, windows: Sequence[Window]) -> Traits:
    """Formats without a global pooling write it as one window that covers the image."""
    explicit = explicit_windows(shape, windows)
    covers = all(
        window.kernel == size and not (window.pad_before or window.pad_after)
        for window, size in zip(explicit, with_rank(shape, len(windows) + 2)[1:-1], strict=True)
    )
    return Traits(explicit, is_global=covers)


def channel_problem(channels: Dim, taken: Dim, weight: Shape) -> ShapeError | None:
    """What is wrong, if a weight that takes `taken` input channels gets others."""
    if not conflicts((channels,), (taken,)):
        return None
    message = f"its weight of {format_shape(weight)} takes {taken} input channels, but it gets {channels}"
    return ShapeError(message, "weight-shape")


def _exactly(dim: Dim, divisor: int, what: str) -> Dim:
    result = quotient(dim, divisor)
    if isinstance(dim, int) and dim % divisor:
        raise ShapeError(f"its block of {divisor} does not divide {what} of {dim}")
    return result


def depth_to_space(shape: Shape | None, height: int, width: int) -> Shape:
    n, h, w, c = with_rank(shape, 4)
    return n, product((h, height)), product((w, width)), _exactly(c, height * width, "a depth")


def space_to_depth(shape: Shape | None, height: int, width: int) -> Shape:
    n, h, w, c = with_rank(shape, 4)
    return n, _exactly(h, height, "a height"), _exactly(w, width, "a width"), product((c, height, width))


def space_to_batch(shape: Shape | None, block: Sequence[int], padding: Sequence[Dim]) -> Shape | None:
    """`padding` holds the sum of both ends for each axis of the block."""
    if shape is None:
        return None
    axes = zip(shape[1:], padding, block, strict=False)
    sizes = [_exactly(total((size, extra)), step, "a padded axis") for size, extra, step in axes]
    return (product((shape[0], *block)), *sizes, *shape[len(sizes) + 1 :])


def batch_to_space(shape: Shape | None, block: Sequence[int], crops: Sequence[Dim]) -> Shape | None:
    """`crops` holds the sum of both ends for each axis of the block."""
    if shape is None:
        return None
    batch, sizes = shape[0], []
    for size, cut, step in zip(shape[1:], crops, block, strict=False):
        batch = _exactly(batch, step, "a batch")
        sizes.append(total((product((size, step)), -cut if isinstance(cut, int) else None)))
    return (batch, *sizes, *shape[len(sizes) + 1 :])
