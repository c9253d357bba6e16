"""The passes over a weight, put together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.channels import channels_of
from netloupe.analysis.statistics.codes import CodeUse, code_use
from netloupe.analysis.statistics.distribution import Binning, Histogram, Int8Noise, Int8Trial
from netloupe.analysis.statistics.summary import Summary, summarize
from netloupe.model import Tensor
from netloupe.model.dtypes import is_float, is_integer

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

CHUNK = 2**16


class Statistics(Struct, frozen=True):
    summary: Summary
    histogram: Histogram | None = None
    int8: Int8Noise | None = None
    """For float weights that are not all zero."""
    codes: CodeUse | None = None
    """For quantised weights."""


class _Values:
    """A tensor as float64 chunks, any number of times. One that fits a chunk is read once."""

    def __init__(self, tensor: Tensor, real: bool) -> None:
        self._tensor, self._real = tensor, real
        self._kept = list(self._read()) if (tensor.size or 0) <= CHUNK else None

    def __iter__(self) -> Iterator[Array]:
        return self._read() if self._kept is None else iter(self._kept)

    def _read(self) -> Iterator[Array]:
        return (chunk.astype(np.float64) for chunk in self._tensor.chunks(real=self._real, length=CHUNK))


def summary_of(tensor: Tensor) -> Summary | None:
    """Counts, moments and ranges of the real values, in one pass; `None` without data, or if it is not real numbers.

    Raises:
        ModelError: The values can't be read.
    """
    if not _has_numbers(tensor):
        return None
    with np.errstate(all="ignore"):
        return summarize(_Values(tensor, real=True), channels_of(tensor))


def statistics_of(tensor: Tensor, *, stored: bool = False) -> Statistics | None:
    """All that `summary_of` gives and more, in two passes. `stored` describes the codes, not what they stand for."""
    if not _has_numbers(tensor):
        return None
    with np.errstate(all="ignore"):
        return _statistics(tensor, stored)


def _statistics(tensor: Tensor, stored: bool) -> Statistics:
    values, channels = _Values(tensor, real=not stored), channels_of(tensor)
    summary = summarize(values, channels)
    if summary.min is None or summary.max is None:
        return Statistics(summary)
    binning = Binning(summary.min, summary.max, _step(tensor, stored))
    trial = Int8Trial(summary, channels) if is_float(tensor.dtype) and summary.peak else None
    is_clean = not summary.nans and not summary.infinities
    for index, chunk in enumerate(values):
        binning.add(chunk if is_clean else chunk[np.isfinite(chunk)])
        if trial:
            trial.add(chunk if is_clean else np.nan_to_num(chunk, posinf=0, neginf=0), index * CHUNK)
    quantization = tensor.quantization if is_integer(tensor.dtype) else None
    codes = code_use(tensor.chunks(length=CHUNK), quantization) if quantization else None
    return Statistics(summary, binning.result(), trial.result() if trial else None, codes)


def _has_numbers(tensor: Tensor) -> bool:
    return tensor.has_data and tensor.size is not None and not str(tensor.dtype).startswith(("string", "complex"))


def _step(tensor: Tensor, stored: bool) -> float | None:
    """The distance between the values that can occur, if it is always the same."""
    quantization = tensor.quantization
    if not is_integer(tensor.dtype):
        return None
    if stored or quantization is None:
        return 1.0
    return abs(float(quantization.scale[0])) if quantization.table is None and len(quantization.scale) == 1 else None
