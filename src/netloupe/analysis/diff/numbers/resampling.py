"""Resizing a constant in NumPy, as converters do beforehand with a vision transformer's position embeddings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from netloupe.analysis.diff.elements.sampling import Stretch, nearest_index, position, stretches
from netloupe.analysis.diff.numbers.storage import Numbers

if TYPE_CHECKING:
    from netloupe.analysis.diff.elements.moves import Sizes
    from netloupe.model.dtypes import Array
    from netloupe.ops import Resize

_WEIGHT_ERROR = 2e-5
"""The error of an interpolation weight, since converters compute positions in float32."""


def resized(op: Resize, x: Numbers, shape: Sizes) -> Numbers:
    """Evaluates a resize without antialiasing, and propagates the rounding errors."""
    array, error = x.array, np.broadcast_to(x.error(), x.array.shape)
    for axis, stretch in stretches(op, array.shape, shape).items():
        indices, weights = _taps(op, stretch)
        error = _blend(error, axis, indices, np.abs(weights))
        if op.mode != "nearest":
            error = error + _blend(np.abs(array), axis, indices, np.full_like(weights, _WEIGHT_ERROR))
        array = _blend(array, axis, indices, weights)
    return Numbers(array, 0.0, error)


def _blend(array: Array, axis: int, indices: Array, weights: Array) -> Array:
    last = np.moveaxis(array, axis, -1)
    terms = (last[..., index] * weight for index, weight in zip(indices, weights, strict=True))
    return np.moveaxis(np.asarray(sum(terms)), -1, axis)


def _taps(op: Resize, stretch: Stretch) -> tuple[Array, Array]:
    """The input indices and interpolation weights of each output, with one row for each neighbour."""
    if op.mode == "nearest":
        nearest = np.array([[nearest_index(op, stretch, index) for index in range(stretch.after)]])
        return nearest, np.ones(nearest.shape)
    positions = np.array([position(op, stretch, index) for index in range(stretch.after)])
    reach = 2 if op.mode == "cubic" else 1
    neighbours = np.floor(positions).astype(int) + np.arange(1 - reach, 1 + reach)[:, None]
    distance, a = np.abs(neighbours - positions), op.cubic_coefficient
    weights = 1 - distance
    if op.mode == "cubic":
        near, far = ((a + 2) * distance - a - 3) * distance**2 + 1, (((distance - 5) * distance + 8) * distance - 4) * a
        weights = np.where(distance <= 1, near, far)
    indices = neighbours.clip(0, stretch.before - 1)
    if op.excludes_outside:
        weights = np.where(indices == neighbours, weights, 0)
        weights /= weights.sum(0)
    return indices, weights
