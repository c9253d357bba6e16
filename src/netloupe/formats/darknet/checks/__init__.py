"""What Darknet refuses or gets wrong, with the line of the cfg file. Only `check` imports this."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

from netloupe.formats.darknet.checks.heads import head_faults, with_remedy
from netloupe.formats.darknet.checks.sections import layer_faults, net_faults
from netloupe.formats.darknet.remarks import Remarks, at_line
from netloupe.model import Finding, Graph, Node

if TYPE_CHECKING:
    from netloupe.formats.darknet.reader import Places


def refusals(places: Places, graph: Graph, explained: Container[Node | None]) -> list[Finding]:
    def line_of(node: Node | None, key: object = None) -> int:
        line, settings = places[node]
        return line + settings.offsets.get(str(key), 0)

    graph.analyse()
    remarks = Remarks()
    for node, finding in _faults(places, graph):
        if node is None or node not in explained:
            remarks.add(finding, line_of(node, finding.details.get("attribute")), node)
    findings = remarks.findings()
    # Repeat each shape error with its line number. That replaces the same error without a line.
    for finding in graph.findings:
        if finding.severity == "error" and finding.node and finding.node not in explained:
            explained_finding = with_remedy(finding, finding.node, graph, line_of)
            findings.append(at_line(explained_finding, line_of(finding.node, finding.details.get("attribute"))))
    return findings


def _faults(places: Places, graph: Graph) -> Iterator[tuple[Node | None, Finding]]:
    yield from ((None, finding) for finding in net_faults(places[None][1]))
    yield from layer_faults(graph)
    yield from head_faults(graph)
