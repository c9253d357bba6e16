"""Comparing two models, and on request the values that they compute. docs/accuracy.md describes the method."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from netloupe.analysis import diff as static
from netloupe.errors import InputError
from netloupe.progress import Progress, no_progress

if TYPE_CHECKING:
    from netloupe.model import Model
    from netloupe.running import Data


def diff(
    left: Model,
    right: Model,
    *,
    run: bool = False,
    data: Data | None = None,
    min_snr: float | None = None,
    right_values: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> static.Diff:
    """Matches the layers of two models, and reports what has changed.

    With `run`, both models also run on `data`, or on seeded random inputs, and the values of matched layers are
    compared. An output fails if its signal-to-noise ratio is below `min_snr` decibels or, without `min_snr`, below what
    the storage types explain. `right_values` is the path of values dumped on a device; they replace running the right
    model, and imply `run`.
    """
    progress = progress or no_progress
    if not run and right_values is None:
        if data is not None or min_snr is not None or timeout is not None:
            raise InputError("data, min_snr and timeout apply only with run=True.")
        return static.diff(left, right, progress=progress)
    from netloupe.accuracy.comparison import diff_with_run

    return diff_with_run(left, right, data, min_snr, right_values, timeout, progress)
