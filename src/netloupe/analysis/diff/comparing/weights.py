"""Comparing two weights, and saying how they differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.numbers.constants import NO_VALUES, Constant
from netloupe.analysis.diff.result import Change, IncomparableError, WeightComparison
from netloupe.model import Tensor, format_shape
from netloupe.model.shape import conflicts

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_LEAST_NORMAL_FLOAT16 = 2.0**-14
_NOTABLE_TOLERANCE = 1e-4
_LEAST_SNR = 6
"""The ratio in decibels below which no storage explains an error: the error is then half the size of the values."""
_FEW = 16


def compare_constants(
    found: Findings,
    name: str,
    left: Constant | None,
    right: Constant | None,
    *,
    broadcasts: bool = False,
    allowance: Array | None = None,
) -> None:
    """Compares two constants whose axes are in the same order. Without `broadcasts`, only axes of 1 may differ."""
    if left is None or right is None:
        if left or right:
            found.changes.append(Change("weights", name, _shape_text(left), _shape_text(right)))
        return
    if left.shape != right.shape:
        sizes = _long_axes(left), _long_axes(right)
        if broadcasts and left.shape is not None and right.shape is not None:
            pairs = zip(reversed(left.shape), reversed(right.shape), strict=False)
            differ = any(1 not in pair and conflicts(pair[:1], pair[1:]) for pair in pairs)
        else:
            differ = conflicts(*sizes) and None not in (left.size, right.size)
            right = right.reshaped(left.sizes) if left.size is not None and sizes[0] == sizes[1] else right
        if differ:
            found.changes.append(Change("weights", name, _shape_text(left), _shape_text(right)))
            return
    if not (left.has_values and right.has_values):
        found.unchecked.setdefault("weights", NO_VALUES)
    elif left.op is None or left.op != right.op or left.operands or right.operands:
        try:
            _measure(found, name, left, right, allowance)
        except IncomparableError as reason:
            found.unchecked.setdefault("weights", str(reason))


def compare_tensors(found: Findings, ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> None:
    """Compares weights of unknown meaning as they are stored. They pair by label, or in order if no label is shared."""
    if {tensor.label for tensor in ours} & {tensor.label for tensor in theirs}:
        by_label: dict[str, tuple[list[Tensor], list[Tensor]]] = {}
        for side, tensors in enumerate((ours, theirs)):
            for tensor in tensors:
                by_label.setdefault(tensor.label, ([], []))[side].append(tensor)
        pairs = [pair for sides in by_label.values() for pair in zip_longest(*sides)]
    else:
        pairs = list(zip_longest(ours, theirs))
    for a, b in pairs:
        compare_constants(found, (a or b).label, *(Constant(each.shape, each) if each else None for each in (a, b)))


def _long_axes(constant: Constant) -> tuple[int | str | None, ...] | None:
    return None if constant.shape is None else tuple(size for size in constant.shape if size != 1)


def _shape_text(constant: Constant | None) -> str:
    return format_shape(constant.shape) if constant else "none"


def _measure(found: Findings, name: str, left: Constant, right: Constant, allowance: Array | None) -> None:
    from netloupe.analysis.diff.numbers.distance import Distance

    is_known = left.compared and left.compared[0] is right and allowance is None
    distance = left.compared[1] if left.compared and is_known else Distance(left, right, allowance)
    if left.tensor and allowance is None:
        left.compared = right, distance
    tensors = left.main_tensor, right.main_tensor
    # Constants from settings have no stored type. Assume float32, except opposite a mask or positions.
    usual = next((t.dtype for t in tensors if t and t.dtype in ("bool", "int64")), None) or "float32"
    dtypes = [(tensor.dtype or "?") if tensor else usual for tensor in tensors]
    # A wide enough step explains any error, so check the ratio too. A bias may harmlessly be smaller than its step.
    is_crushed = (
        not distance.unexplained and distance.snr < _LEAST_SNR and "bias" not in name and distance.count >= _FEW
    )
    if is_crushed:
        detail = f"its scale is so coarse that little is left; signal to noise {distance.snr:.1f} dB"
        found.changes.append(Change("weights", name, dtypes[0], dtypes[1], detail))
    if any(tensors):
        comparison = WeightComparison(
            name, dtypes[0], dtypes[1], distance.largest, distance.snr, 0.0 if is_crushed else distance.tolerance
        )
        found.weights.append(comparison)
    if not distance.unexplained:
        return
    numbers = left.scalar(), right.scalar()
    if numbers[0] is not None and numbers[1] is not None:
        digits = 6 if f"{numbers[0]:.6g}" != f"{numbers[1]:.6g}" else 17
        found.changes.append(Change("weights", name, f"{numbers[0]:.{digits}g}", f"{numbers[1]:.{digits}g}"))
        return
    difference, tolerance = distance.worst
    verb = "differs" if distance.unexplained == 1 else "differ"
    is_rounded = tolerance > difference * _NOTABLE_TOLERANCE
    amount = f"{difference:.3g} where storage explains {tolerance:.2g}" if is_rounded else f"{distance.largest:.3g}"
    details = [f"{distance.unexplained:,} of {distance.count:,} values {verb}, by up to {amount}"]
    if math.isfinite(distance.snr):
        details.append(f"signal to noise {distance.snr:.1f} dB")
    if "float16" in dtypes and distance.largest <= _LEAST_NORMAL_FLOAT16 and dtypes[0] != dtypes[1]:
        details.append("its smallest values are below the range of float16")
    found.changes.append(Change("weights", name, dtypes[0], dtypes[1], "; ".join(details)))
