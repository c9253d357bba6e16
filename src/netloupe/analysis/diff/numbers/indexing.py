"""Gather and scatter operations in NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from netloupe import ops

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


def gathered(op: ops.Gather | ops.GatherElements | ops.GatherND, array: Array, indices: Array) -> Array:
    """Evaluates a gather that has no batch axes."""
    if isinstance(op, ops.Gather):
        return np.take(array, indices, op.axis)
    if isinstance(op, ops.GatherND):
        return np.asarray(array[tuple(np.moveaxis(indices, -1, 0))])
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[op.axis] = indices
    return np.asarray(array[tuple(places)])


def scattered(array: Array, indices: Array, updates: Array) -> Array:
    """Evaluates ONNX's ScatterND."""
    result = array.astype(np.result_type(array, updates))
    result[tuple(np.moveaxis(indices, -1, 0))] = updates
    return result
