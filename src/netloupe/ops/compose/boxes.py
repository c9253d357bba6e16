"""The boxes of object detectors."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Shape
from netloupe.ops.dims import product
from netloupe.ops.errors import ShapeError, UnknownShapeError

_MAX_ASPECT_RATIOS = 100


def distinct_ratios(ratios: Sequence[float], flip: bool) -> list[float]:
    """The aspect ratios of SSD's default boxes, in their order. The first is 1."""
    if len(ratios) > _MAX_ASPECT_RATIOS:
        raise UnknownShapeError(f"it has {len(ratios):,} aspect ratios")
    if 0 in ratios:
        raise ShapeError("has an aspect ratio of 0", "invalid-attribute")
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    return distinct


def prior_box_shape(sizes: Sequence[Dim], min_sizes: int, max_sizes: int, ratios: Sequence[float], flip: bool) -> Shape:
    """Of SSD's default boxes and their variances, for a feature map of these sizes."""
    if not min_sizes:
        raise ShapeError("needs a minimum size for its boxes", "invalid-attribute")
    return 1, 2, product((*sizes, len(distinct_ratios(ratios, flip)) * min_sizes + max_sizes, 4))
