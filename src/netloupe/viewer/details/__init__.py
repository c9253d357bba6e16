"""The requests behind the page's panels. web/src/ui/answers.ts describes each answer."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.viewer.calls import Handler
from netloupe.viewer.details import findings, groups, lists, operators, overlays, parts, summary, tensors

REQUESTS: Mapping[str, Handler] = {
    # About the whole graph, without parameters
    "summary": summary.summary,
    "layers": lists.layers,
    "weights": lists.weights,
    "receptive-fields": lists.receptive,
    "index": lists.index,
    "outline": groups.outline,
    "findings": findings.findings,
    # About one part
    "node": parts.node,
    "value": parts.value,
    "operator": operators.operator,
    "group": groups.group,
    "tensor": tensors.tensor,
    "statistics": tensors.statistics,
    "overlay": overlays.overlay,
    # Those that an HTML file holds only if it is asked to
    "tensor-values": tensors.values,
    "tensor-slice": tensors.heat_map,
    # Those that it never offers
    "tensor-file": tensors.file,
    "weight-findings": findings.weight_findings,
    "overlay-file": overlays.overlay_file,
}
