"""The passes over a weight, put together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.arithmetic import CHUNK, Scratch
from netloupe.analysis.statistics.channels import channels_of
from netloupe.analysis.statistics.codes import CodeUse, code_use
from netloupe.analysis.statistics.distribution import Binning, Histogram, Int8Noise, Int8Trial, safe_factor
from netloupe.analysis.statistics.summary import Summary, summarize
from netloupe.model import Tensor
from netloupe.model.dtypes import is_float, is_integer

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Statistics(Struct, frozen=True):
    summary: Summary
    histogram: Histogram | None = None
    int8: Int8Noise | None = None
    """The effect of int8 quantisation. Only for float weights that are not all zero."""
    codes: CodeUse | None = None
    """How the codes are used. Only for quantised weights."""


def summary_of(tensor: Tensor) -> Summary | None:
    """Counts, moments and ranges of the real values, in one pass; `None` without data, or if it is not real numbers.

    Raises:
        ModelError: The values can't be read.
    """
    if not _has_numbers(tensor):
        return None
    with np.errstate(all="ignore"):
        return summarize(tensor.chunks(real=True, length=CHUNK), channels_of(tensor), Scratch())


def statistics_of(tensor: Tensor, *, stored: bool = False) -> Statistics | None:
    """A weight's summary, histogram and int8 noise, in two passes. With `stored`, they describe the raw codes."""
    if not _has_numbers(tensor):
        return None
    with np.errstate(all="ignore"):
        return _statistics(tensor, stored)


def _statistics(tensor: Tensor, stored: bool) -> Statistics:
    first_pass, second_pass = _two_passes(tensor, real=not stored)
    channels, scratch = channels_of(tensor), Scratch()
    summary = summarize(first_pass, channels, scratch)
    if summary.min is None or summary.max is None:
        return Statistics(summary)
    factor = safe_factor(summary.peak)
    binning = Binning(summary.min, summary.max, _step(tensor, stored), factor)
    trial = Int8Trial(summary, channels, factor) if is_float(tensor.dtype) and summary.peak else None
    for index, chunk in enumerate(second_pass):
        values = finite = scratch.as_float64(chunk)
        if factor != 1:
            values *= factor
        if (summary.nans or summary.infinities) and not (is_finite := np.isfinite(values)).all():
            finite = values[is_finite]
            values[~is_finite] = 0
        binning.add(finite, scratch)
        if trial:
            trial.add(values, index * CHUNK, scratch)
    quantization = tensor.quantization if is_integer(tensor.dtype) else None
    codes = code_use(tensor.chunks(length=CHUNK), quantization) if quantization else None
    return Statistics(summary, binning.result(), trial.result() if trial else None, codes)


def _two_passes(tensor: Tensor, real: bool) -> tuple[Iterable[Array], Iterable[Array]]:
    """A tensor's chunks, twice. One that fits a chunk is read once."""
    chunks = tensor.chunks(real=real, length=CHUNK)
    if (tensor.size or 0) <= CHUNK:
        kept = list(chunks)
        return kept, kept
    return chunks, tensor.chunks(real=real, length=CHUNK)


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
