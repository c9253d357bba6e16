"""The part of a weight that one heat map shows: a page of kernels, or a block of a matrix."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from netloupe.errors import ModelError
from netloupe.model import Tensor
from netloupe.viewer.protocol.panels import Slice

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_SIDE = 64
"""The number of cells along each side of a heat map."""
_LARGEST_KERNEL = 16
_READ = 2**16


class _Cut(NamedTuple):
    indices: Array
    """Flat indices into the tensor, tile after tile."""
    columns: int
    tile: tuple[int, int]
    pages: int


def read_slice(tensor: Tensor, page: int, real: bool) -> Slice:
    if not tensor.has_data:  # its shape is then only declared, and may be any size
        raise ModelError(f"tensor {tensor.name}: has no values. Is the weight file missing?")
    shape = cast("tuple[int, ...]", tensor.shape)
    axes = tensor.axes if len(tensor.axes) == len(shape) else ""
    kernel = _kernel_axes(shape, axes)
    cut = _kernels(shape, axes, kernel, page) if kernel else _block(shape, page)
    return Slice(
        columns=cut.columns,
        tile=cut.tile,
        pages=cut.pages,
        indices=cut.indices.tolist(),
        values=[float(f"{number:.5g}") for number in _gather(tensor, cut.indices, real)],
    )


def _kernel_axes(shape: tuple[int, ...], axes: str) -> tuple[int, int] | None:
    if "h" in axes and "w" in axes:
        rows, columns = axes.index("h"), axes.index("w")
    elif not axes and len(shape) >= 4 and shape[-1] == shape[-2]:
        rows, columns = len(shape) - 2, len(shape) - 1
    else:
        return None
    return (rows, columns) if 1 < max(shape[rows], shape[columns]) <= _LARGEST_KERNEL else None


def _kernels(shape: tuple[int, ...], axes: str, kernel: tuple[int, int], page: int) -> _Cut:
    """One page of kernels, ordered by output channel whatever order the file has them in."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    others = [axis for axis in range(len(shape)) if axis not in kernel]
    others.sort(key=lambda axis: axes[axis : axis + 1] not in ("g", "o"))
    height, width = (shape[axis] for axis in kernel)
    count = math.prod(shape) // (height * width)
    columns = min(96 // (width + 1), 16, math.ceil(math.sqrt(3 * count)), count)
    run = shape[others[-1]] if others else 1
    # A filter's kernels stay in one row if they fit.
    columns = run if columns < run <= 96 // (width + 1) else columns - columns % run or columns
    per_page = columns * max(1, columns * (width + 1) // (height + 1))
    pages = -(-count // per_page)
    first = page % pages * per_page
    numbers = _indices(first, min(first + per_page, count))
    starts = np.zeros_like(numbers)
    for axis in reversed(others):
        numbers, place = np.divmod(numbers, shape[axis])
        starts += place * strides[axis]
    within = _indices(0, height)[:, None] * strides[kernel[0]] + _indices(0, width) * strides[kernel[1]]
    return _Cut((starts[:, None] + within.ravel()).ravel(), columns, (height, width), pages)


def _block(shape: tuple[int, ...], page: int) -> _Cut:
    """One page of a matrix, with the last axes running across and all others down. A vector is wrapped into rows."""
    size = math.prod(shape)
    lengths = [length for length in shape if length > 1]
    if len(lengths) < 2:
        pages = -(-size // (_SIDE * _SIDE))
        first = page % pages * _SIDE * _SIDE
        columns = min(size, _SIDE if size > 1024 else _SIDE // 2)
        return _Cut(_indices(first, min(first + _SIDE * _SIDE, size)), columns, (1, 1), pages)
    width = lengths.pop()
    while len(lengths) > 1 and width < _SIDE // 4:
        width *= lengths.pop()
    height, across = size // width, -(-width // _SIDE)
    pages = across * -(-height // _SIDE)
    top, left = (block * _SIDE for block in divmod(page % pages, across))
    rows, cells = _indices(top, min(top + _SIDE, height)), _indices(left, min(left + _SIDE, width))
    return _Cut((rows[:, None] * width + cells).ravel(), cells.size, (1, 1), pages)


def _indices(start: int, end: int) -> Array:
    """64 bits wide even in a browser, where NumPy's default of 32 would wrap in a tensor of billions of elements."""
    return np.arange(start, end, dtype=np.int64)


def _gather(tensor: Tensor, indices: Array, real: bool) -> Array:
    """The elements at these flat indices. Only the ranges that contain them are read."""
    is_seekable = tensor.data is not None and tensor.data.is_seekable
    stretches = indices // _READ if is_seekable else np.zeros_like(indices)
    values = np.empty(indices.size)
    for stretch in np.unique(stretches):
        wanted = indices[stretches == stretch]
        first = int(wanted.min())
        run = tensor.read(first, int(wanted.max()) - first + 1, real=real)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            values[stretches == stretch] = run[wanted - first].astype(np.float64)
    return values
