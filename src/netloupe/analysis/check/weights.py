"""Faults that only the weights' values show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from netloupe.analysis.cost import parameter_class
from netloupe.errors import ModelError
from netloupe.model import Details, Finding, Graph, Node, Tensor
from netloupe.model.dtypes import bit_width, is_float, is_integer
from netloupe.model.text import plural

if TYPE_CHECKING:
    from netloupe.analysis.statistics import Summary

_FLOAT16_MAX = 65504.0
_INT8_MAX = 127
# A channel this far below the largest is dead already, and loses nothing.
_NEGLIGIBLE = 1e-4


def weight_findings(graph: Graph, progress: Callable[[Sequence[Tensor]], Iterable[Tensor]]) -> Iterator[Finding]:
    owners = graph.weight_owners()
    tensors = [tensor for tensor in owners if tensor.has_data and _can_be_non_finite(tensor)]
    if not tensors:
        return
    has_failed = False
    # A bad scale and the weight that it corrupts are one fault, which is reported for the weight.
    about_scales: list[Finding] = []
    spoiled: set[Node | None] = set()
    with_bare_codes = {node for tensor, node in owners.items() if _is_bare_codes(tensor)}
    for tensor in progress(tensors):
        node = owners[tensor]
        try:
            summary = _summary(tensor)
        except ModelError as error:
            if not has_failed:
                yield Finding("warning", "weight-file-damaged", f"values can't be checked: {error}", node)
            has_failed = True
            continue
        if summary is None:
            continue
        finding = _non_finite(tensor, summary, node, node in with_bare_codes)
        if finding and tensor.role == "quantization":
            about_scales.append(finding)
        elif finding:
            if tensor.quantization:
                spoiled.add(node)
            yield finding
        elif finding := _conversion_risk(tensor, summary, node):
            yield finding
    yield from (finding for finding in about_scales if spoiled.isdisjoint(_scaled_by(finding.node)))


def _scaled_by(node: Node | None) -> list[Node | None]:
    """The layers whose weights a layer's scales may be for: itself, and the products after a dynamic quantiser."""
    sources = [value.producer for value in node.inputs] if node and _combines_scales(node) else []
    return [node, *(reader for source in sources if source for reader in source.outputs[0].consumers)]


def _can_be_non_finite(tensor: Tensor) -> bool:
    """Whether a tensor can hold NaN or infinity. Block types such as Q8_0 can, since they decode to floats."""
    return tensor.quantization is not None or not (is_integer(tensor.dtype) or tensor.dtype == "string")


def _is_bare_codes(tensor: Tensor) -> bool:
    """Whether a weight holds quantised codes whose scales are a separate tensor, as in safetensors."""
    is_narrow = is_integer(tensor.dtype) or (is_float(tensor.dtype) and (bit_width(tensor.dtype) or 0) <= 8)
    return is_narrow and tensor.quantization is None and parameter_class(tensor) == "learned"


def _summary(tensor: Tensor) -> Summary | None:
    """A tensor's statistics. Complex numbers have no range, so their summary has only counts."""
    import numpy as np

    from netloupe.analysis.statistics import Summary, summary_of

    if tensor.size is None or not str(tensor.dtype).startswith("complex"):
        return summary_of(tensor)
    zeros = nans = finite = 0
    for chunk in tensor.chunks():
        zeros += int((chunk == 0).sum())
        nans += int(np.isnan(chunk).sum())
        finite += int(np.isfinite(chunk).sum())
    return Summary(tensor.size, zeros, nans, tensor.size - finite - nans)


def _subject(tensor: Tensor, node: Node | None) -> str:
    return f"its {tensor.label}" if node else tensor.name


def _combines_scales(node: Node | None) -> bool:
    """Whether a layer multiplies a dynamically chosen scale by a weight's scale, which is a plain constant."""
    if node is None or node.kind != "mul":
        return False
    return any(value.producer and value.producer.kind == "quantize" for value in node.inputs)


def _non_finite(tensor: Tensor, summary: Summary, node: Node | None, has_bare_codes: bool) -> Finding | None:
    kind = parameter_class(tensor)
    # Masks hold infinities on purpose, but no quantised constant does.
    may_be_mask = kind == "constants" and tensor.quantization is None and not _combines_scales(node)
    # ncnn divides by its scales, so an infinite one is harmless. Applied scales show in the real values.
    may_be_infinite = may_be_mask or (kind == "quantization" and not has_bare_codes)
    infinities = 0 if may_be_infinite else summary.infinities
    if not summary.nans and not infinities:
        return None
    counts = [f"{count:,} {what}" for count, what in ((summary.nans, "NaN"), (infinities, "infinite")) if count]
    cause = f"{_subject(tensor, node)} has {' and '.join(counts)} values in {summary.count:,}"
    message = f"{cause}. Did training diverge, or a conversion overflow?"
    details: Details = {"tensor": tensor.name, "nans": summary.nans, "infinities": infinities, "total": summary.count}
    return Finding("warning" if may_be_mask else "error", "non-finite-weights", message, node, details)


def _conversion_risk(tensor: Tensor, summary: Summary, node: Node | None) -> Finding | None:
    """Warns of what a conversion to float16 or int8 would damage, in a weight that is not quantised yet."""
    subject, kind = _subject(tensor, node), parameter_class(tensor)
    if tensor.quantization or not is_float(tensor.dtype) or kind == "quantization":
        return None
    # A clip's bound that overflows becomes infinite, and still clips nothing.
    if node and node.kind == "clip":
        return None
    if summary.peak > _FLOAT16_MAX and kind != "statistics":
        message = f"{subject} reaches {summary.peak:.4g}, beyond float16's 65,504. Keep this layer in float32."
        details: Details = {"tensor": tensor.name, "value": summary.peak, "limit": _FLOAT16_MAX}
        return Finding("warning", "float16-range", message, node, details)
    if tensor.role == "weight" and summary.channels:
        peaks = summary.channels.peaks
        crushed = int(((peaks < summary.peak / _INT8_MAX / 2) & (peaks > summary.peak * _NEGLIGIBLE)).sum())
        if crushed:
            message = (
                f"one int8 scale for {subject} would round {plural(crushed, 'channel')} of {peaks.size:,} to zero."
            )
            details = {"tensor": tensor.name, "count": crushed, "total": peaks.size, "unit": "channels"}
            return Finding("warning", "int8-crushed", f"{message} Quantise it per channel.", node, details)
    return None
