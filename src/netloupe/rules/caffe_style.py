"""Arithmetic that began in Caffe and Torch, and that the formats which import their models have kept."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Shape
from netloupe.rules.dims import product
from netloupe.rules.protocol import ShapeError, UnknownShapeError
from netloupe.rules.window import Window, window_output

_MOST_RATIOS = 100


def pooled_sizes(sizes: Sequence[Dim], windows: Sequence[Window]) -> Shape:
    """With padding on any axis, no window on any axis may start beyond the image."""
    is_padded = any(window.pad_before for window in windows)
    pooled = []
    for size, window in zip(sizes, windows, strict=True):
        length = window_output(size, window)
        if is_padded and isinstance(length, int) and isinstance(size, int):
            length -= (length - 1) * window.stride >= size + window.pad_before
        pooled.append(length)
    return tuple(pooled)


def prior_boxes(sizes: Sequence[Dim], min_sizes: int, max_sizes: int, ratios: Sequence[float], flip: bool) -> Shape:
    """The shape of SSD's default boxes and their variances, for a feature map of these sizes."""
    if not min_sizes:
        raise ShapeError("needs a minimum size for its boxes", "invalid-attribute")
    if len(ratios) > _MOST_RATIOS:
        raise UnknownShapeError(f"it has {len(ratios):,} aspect ratios")
    if 0 in ratios:
        raise ShapeError("has an aspect ratio of 0", "invalid-attribute")
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    return 1, 2, product((*sizes, len(distinct) * min_sizes + max_sizes, 4))
