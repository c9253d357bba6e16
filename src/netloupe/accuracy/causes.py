"""Explains in words why a layer loses more accuracy than its storage types predict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from netloupe.accuracy.measurement import Measurement
from netloupe.accuracy.storage import max_weight_noise, weight_noise
from netloupe.analysis.diff import Diff, Match
from netloupe.catalog import kinds
from netloupe.model import Node
from netloupe.model.text import list_some, plural

_FLOAT16 = np.finfo(np.float16)
_MAX_CAUSES = 2


def edits_of(result: Diff) -> dict[Node, Match | str]:
    """For each layer that the static diff lists: its changed match, or "removed" or "added"."""
    edits: dict[Node, Match | str] = {node: match for match in result.changed for node in (*match.left, *match.right)}
    return edits | dict.fromkeys(result.removed, "removed") | dict.fromkeys(result.added, "added")


def cause_of(measured: Measurement, edits: Mapping[Node, Match | str]) -> str:
    """The likeliest causes of a measured loss, as text. Empty if none was found."""
    causes = [*_non_finite(measured), *_ranges(measured), *_changes(measured, edits), *_coarse_types(measured)]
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


def _changes(measured: Measurement, edits: Mapping[Node, Match | str]) -> Iterator[str]:
    point = measured.point
    own = [point.match] if point.match and point.match.changes else []
    nodes = [node for node in (*point.left_part.nodes, *point.right_part.nodes) if node in edits]
    for edit in dict.fromkeys([*own, *(edits[node] for node in nodes)]):
        names = list(dict.fromkeys(node.name for node in nodes if edits[node] == edit))
        if isinstance(edit, str):
            yield f"{list_some(names)} {'was' if len(names) == 1 else 'were'} {edit}"
        else:
            subject = "it" if edit is point.match else f"{names[0]}, which is measured with it,"
            yield f"{subject} was changed: {list_some([str(change) for change in edit.changes], 2)}"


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
