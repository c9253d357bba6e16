"""Why a layer loses more accuracy than its storage types explain, in words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from netloupe.accuracy.measurement import Measurement
from netloupe.accuracy.storage import max_weight_noise, weight_noise
from netloupe.analysis.diff import Diff
from netloupe.catalog import kinds
from netloupe.model.text import list_some, plural

_FLOAT16 = np.finfo(np.float16)
_MAX_CAUSES = 2


def cause_of(measured: Measurement, result: Diff) -> str:
    """Empty if it can't be told."""
    causes = [*_non_finite(measured), *_changes(measured, result), *_ranges(measured), *_coarse_types(measured)]
    return "; ".join(list(filter(None, (measured.misfit, *causes)))[:_MAX_CAUSES])


def _has_float16(measured: Measurement) -> bool:
    point = measured.point
    values = (*point.right.values, *(value for node in point.right_part.nodes for value in node.outputs))
    return any(value.dtype == "float16" for value in values)


def _non_finite(measured: Measurement) -> Iterator[str]:
    tally = measured.alone
    if not tally.is_finite and (_has_float16(measured) or measured.largest > float(_FLOAT16.max)):
        reach = f"the values reach {measured.largest:.3g}, and " if measured.largest > float(_FLOAT16.max) else ""
        yield f"float16 overflows: {reach}it holds at most 65,504"
    elif tally.nans:
        yield f"it gives {plural(tally.nans, 'NaN')} on one side only"
    elif tally.infinities:
        yield f"{plural(tally.infinities, 'value')} overflow to infinity on one side only"


def _changes(measured: Measurement, result: Diff) -> Iterator[str]:
    point = measured.point
    if point.match and point.match.changes:
        yield "it was changed: " + list_some([str(change) for change in point.match.changes], 2)
    for part, changed, verb in (
        (point.left_part, result.removed, "removed"),
        (point.right_part, result.added, "added"),
    ):
        if names := [node.name for node in part.nodes if node in changed]:
            yield f"{list_some(names)} {'was' if len(names) == 1 else 'were'} {verb}"


def _ranges(measured: Measurement) -> Iterator[str]:
    point = measured.point
    for each in sorted(measured.expectation.ranges, key=lambda each: each.side == "left"):
        if fault := each.fault():
            readers = [node.name for node in point.right.value.consumers if node.kind not in kinds.CONVERSIONS]
            yield fault + (f", before {readers[0]} reads them" if point.is_input and readers else "")
            return


def _coarse_types(measured: Measurement) -> Iterator[str]:
    for tensor in dict.fromkeys(each for node in measured.point.right_part.nodes for each in node.weights):
        if tensor.role == "weight" and weight_noise(tensor) > max_weight_noise(tensor):
            yield f"the scale of its weight {tensor.name} crushes it to a few codes"
    if _has_float16(measured) and 0 < measured.largest < float(_FLOAT16.smallest_normal):
        yield f"float16 underflows: the values reach only {measured.largest:.3g}"
