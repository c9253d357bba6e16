"""Measures how far apart two constants are, and whether rounding to their storage types explains the difference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from netloupe.analysis.diff.numbers.constants import MAX_LOADED_ELEMENTS, Constant
from netloupe.analysis.diff.numbers.storage import Numbers, read_chunks
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model.tensor import CHUNK

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_LEAST_NORMAL_FLOAT32 = 2.0**-126
_CHUNK_LENGTH = 2**16
"""The number of elements compared at a time, small enough to stay in the processor's cache."""
_SLACK = 1.125
"""Widens the tolerance: a weight that was rounded before it was quantised may be a little over half a step away."""


class Distance:
    """The differences between two constants that broadcast against each other."""

    def __init__(self, left: Constant, right: Constant, allowance: Array | None = None) -> None:
        """`allowance` is an extra absolute tolerance for each element of the left constant."""
        self.largest = 0.0
        self.count = 0
        self.unexplained = 0
        """How many elements are further apart than their storage explains."""
        self.worst = 0.0, 0.0
        """The difference and the tolerance of the element that exceeds its tolerance the most."""
        self._tolerance = self._signal = self._noise = 0.0
        with np.errstate(all="ignore"):
            for ours, theirs in _pieces(left, right, allowance):
                self._add(ours, theirs)

    @property
    def tolerance(self) -> float:
        return self.worst[1] if self.unexplained else self._tolerance

    @property
    def snr(self) -> float:
        with np.errstate(all="ignore"):
            return float(10 * np.log10(np.divide(self._signal, self._noise))) if self.largest else math.inf

    def _add(self, left: Numbers, right: Numbers) -> None:
        a, b = left.array, right.array
        self.count += a.size
        if a.dtype.kind in "OSU" or b.dtype.kind in "OSU":
            if unequal := sum(ours != theirs for ours, theirs in zip(a.flat, b.flat, strict=True)):
                self.unexplained, self.largest, self.worst = self.unexplained + unequal, math.inf, (math.inf, 0.0)
            return
        self._signal += _power(a)
        alike = a == b
        if alike.all():
            return
        # The difference of two close float32 numbers is exact.
        difference = np.abs(np.subtract(a, b, dtype=np.result_type(a, b, np.float32)))
        if a.dtype.kind in "iu" and b.dtype.kind in "iu":  # large integers may be equal as floats
            difference = np.where(alike, 0.0, np.maximum(difference, 1))
        elif not math.isfinite(difference.max()):
            alike |= np.isnan(a) & np.isnan(b)
            difference = np.where(alike, 0.0, np.where(np.isnan(difference), np.inf, difference))
        tolerance = _tolerance(left, right)
        if not math.isfinite(widest := float(tolerance.max())):
            widest = float((tolerance := np.nan_to_num(tolerance, posinf=0)).max())
        self.largest, self._tolerance = max(self.largest, float(difference.max())), max(self._tolerance, widest)
        self._noise += _power(difference) if math.isfinite(self.largest) else math.inf
        if count := int(np.count_nonzero(difference > tolerance)):
            self.unexplained += count
            tolerance = np.broadcast_to(tolerance, difference.shape)
            place = int((difference - tolerance).argmax())
            found = float(difference.flat[place]), float(tolerance.flat[place])
            self.worst = max(self.worst, found, key=lambda each: each[0] - each[1])


def _power(array: Array) -> float:
    """The sum of the squares of the finite elements."""
    flat = array.ravel()
    power = float(np.einsum("i,i", flat, flat)) if flat.dtype == np.float32 else math.nan
    if not _LEAST_NORMAL_FLOAT32 < power < math.inf:
        power = float(np.square(np.abs(flat[np.isfinite(flat)].astype(np.result_type(flat, np.float64)))).sum())
    return power


def _tolerance(left: Numbers, right: Numbers) -> Array:
    """The allowed difference of each element. Two sides that are stored alike were rounded alike, and must agree."""
    if left.dtype and left.dtype == right.dtype and not (left.are_codes or right.are_codes):
        return np.zeros(())
    relative: Array = (left.relative + right.relative) * np.abs(left.array)
    rounded: Array = relative + ((left.absolute + right.absolute) * _SLACK + _LEAST_NORMAL_FLOAT32)
    if not (left.are_codes and right.are_codes):
        return rounded
    is_one_scale = np.isclose(left.absolute, right.absolute, rtol=1e-5, atol=0)
    return np.where(is_one_scale, np.clip(left.absolute, relative, relative * 4), rounded)


def _pieces(left: Constant, right: Constant, allowance: Array | None) -> Iterator[tuple[Numbers, Numbers]]:
    """Yields both constants in corresponding chunks, so that comparing them needs little memory."""
    are_stored = left.tensor and right.tensor and left.tensor.size == right.tensor.size == left.size
    if left.tensor and right.tensor and are_stored and left.shape == right.shape and allowance is None:
        length = (
            CHUNK if left.tensor.quantization or right.tensor.quantization else _CHUNK_LENGTH
        )  # each read decodes the scales
        runs = read_chunks(left.tensor, left.is_real, length), read_chunks(right.tensor, right.is_real, length)
        yield from zip(*runs, strict=True)
        return
    sides = [left.load(), right.load()]
    if allowance is not None:
        sides[0] = sides[0]._replace(absolute=sides[0].absolute + allowance, dtype="")
    try:
        shape = np.broadcast_shapes(left.sizes, right.sizes, sides[0].absolute.shape) or (1,)
    except ValueError:
        raise IncomparableError("their sizes do not fit together") from None
    # A tensor that is filled with one number is compared as that number.
    arrays = [np.broadcast_to(array, shape) for x in sides for array in (x.array, x.absolute)]
    once = tuple(slice(None if any(array.strides[axis] for array in arrays) else 1) for axis in range(len(shape)))
    arrays = [array[once] for array in arrays]
    shape = arrays[0].shape
    if math.prod(shape) > MAX_LOADED_ELEMENTS:
        raise IncomparableError("they are too large to compare in memory")
    axis = int(np.argmax(shape))
    length = max(1, _CHUNK_LENGTH * shape[axis] // max(1, math.prod(shape)))
    for start in range(0, shape[axis], length):
        cut = (*[slice(None)] * axis, slice(start, start + length))
        ours, theirs = (
            x._replace(array=arrays[at][cut], absolute=arrays[at + 1][cut]) for at, x in zip((0, 2), sides, strict=True)
        )
        yield ours, theirs


def bias_allowance(kernel: Constant, bias: Constant, precision: float) -> Array:
    """An extra tolerance for each bias: the error that the kernel's rounding gives its channel for inputs near 1."""
    rows = kernel.load().array.reshape(kernel.sizes[0], -1)
    sizes = np.abs(bias.load().array)
    allowance: Array = precision * (np.linalg.norm(rows, axis=1) + (sizes if sizes.size == len(rows) else 0))
    return allowance
