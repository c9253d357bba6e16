"""Faults that only the weights' values show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from netloupe.analysis.cost import parameter_class
from netloupe.errors import ModelError
from netloupe.model import Finding, Graph, Node, Tensor
from netloupe.model.dtypes import is_float
from netloupe.model.text import plural

if TYPE_CHECKING:
    from netloupe.analysis.statistics import Summary

_FLOAT16_MAX = 65504.0
_INT8_MAX = 127
# A channel this far below the largest is dead already, and loses nothing.
_NEGLIGIBLE = 1e-4


def weight_findings(graph: Graph, progress: Callable[[Sequence[Tensor]], Iterable[Tensor]]) -> Iterator[Finding]:
    owners = graph.weight_owners()
    tensors = [tensor for tensor in owners if tensor.has_data and (is_float(tensor.dtype) or tensor.quantization)]
    if not tensors:
        return
    from netloupe.analysis.statistics import summary_of

    has_failed = False
    for tensor in progress(tensors):
        try:
            summary = summary_of(tensor)
        except ModelError as error:
            if not has_failed:
                yield Finding("warning", "weight-file-damaged", f"values can't be checked: {error}", owners[tensor])
            has_failed = True
        else:
            if summary and (finding := _worst_fault(tensor, summary, owners[tensor])):
                yield finding


def _worst_fault(tensor: Tensor, summary: Summary, node: Node | None) -> Finding | None:
    subject = f"its {tensor.label}" if node else tensor.name
    kind = parameter_class(tensor)
    # Masks hold infinities on purpose, and so does the scale of a channel that is all zeros.
    infinities = summary.infinities if kind in ("learned", "statistics") else 0
    if summary.nans or infinities:
        counts = [f"{count:,} {what}" for count, what in ((summary.nans, "NaN"), (infinities, "infinite")) if count]
        message = f"{subject} has {' and '.join(counts)} values in {summary.count:,}."
        cure = "Did training diverge, or a conversion overflow?"
        is_computed_with = kind in ("learned", "statistics") and tensor.quantization is None
        return Finding("error" if is_computed_with else "warning", "non-finite-weights", f"{message} {cure}", node)
    # A bound that is out of range becomes infinite, and clips nothing just as before.
    if tensor.quantization or kind == "quantization" or (node and node.kind == "clip"):
        return None
    if summary.peak > _FLOAT16_MAX and kind != "statistics":
        message = f"{subject} reaches {summary.peak:.4g}, beyond float16's 65,504. Keep this layer in float32."
        return Finding("warning", "float16-range", message, node)
    if tensor.role == "weight" and summary.channels:
        peaks = summary.channels.peaks
        crushed = int(((peaks < summary.peak / _INT8_MAX / 2) & (peaks > summary.peak * _NEGLIGIBLE)).sum())
        if crushed:
            message = (
                f"one int8 scale for {subject} would round {plural(crushed, 'channel')} of {peaks.size:,} to zero."
            )
            return Finding("warning", "int8-crushed", f"{message} Quantise it per channel.", node)
    return None
