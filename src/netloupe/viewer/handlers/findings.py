"""What `netloupe check` says about the displayed graph."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterator

from netloupe.advice import without_options
from netloupe.analysis.check import check
from netloupe.limits import MIB
from netloupe.model import Finding, Graph, Node
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import node_link
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.lists import FindingEntry, Findings

_MAX_BYTES_CHECKED_BY_DEFAULT = 32 * MIB
MAX_LISTED = 10_000


class Report:
    """The findings for the page. All are counted, but beyond the first ones only each layer's worst is listed."""

    def __init__(self, found: list[Finding]) -> None:
        self.found = found
        self._counts = Counter(finding.severity for finding in found)
        self._later: dict[Graph | None, list[Finding]] = {}
        marked: set[Node] = set()
        for place, finding in enumerate(found):
            for holder in _holders(finding.node):
                if holder in marked:
                    break
                marked.add(holder)
                if place >= MAX_LISTED:
                    self._later.setdefault(holder.graph, []).append(finding)

    def answer(
        self, opened: OpenGraph, unread_bytes: int = 0, reword: Callable[[str], str] = without_options
    ) -> Findings:
        listed = self.found[:MAX_LISTED] + self._later.get(opened.graph, [])
        entries = [_entry(opened, finding, reword) for finding in listed]
        return Findings(entries, dict(self._counts), unread_bytes)


def findings(call: Call[Address]) -> Findings:
    """A graph's findings. Large weights' values are checked only by `weight_findings`, which the user must request."""
    opened = call.open_graph
    size = sum(tensor.nbytes or 0 for tensor in opened.analysed().weights if tensor.has_data)
    if size <= _MAX_BYTES_CHECKED_BY_DEFAULT:
        return weight_findings(call)
    return report(opened, values=False).answer(opened, size, call.workspace.in_users_words)


def weight_findings(call: Call[Address]) -> Findings:
    return report(call.open_graph, values=True).answer(call.open_graph, 0, call.workspace.in_users_words)


def report(opened: OpenGraph, *, values: bool) -> Report:
    """Check a graph. A subgraph is checked with its outermost graph, once for all subgraphs."""
    outermost = opened.outermost()
    model = copy.copy(opened.model)
    model.graph = outermost.graph
    return outermost.remember(("check", values), lambda: Report(check(model, values=values)))


def _entry(opened: OpenGraph, finding: Finding, reword: Callable[[str], str]) -> FindingEntry:
    holder = holder_in(opened.graph, finding.node)
    return FindingEntry(
        severity=finding.severity,
        code=finding.code,
        message=reword(finding.message),
        layer=node_link(opened, finding.node) if finding.node else None,
        node=holder.index if holder else None,
    )


def holder_in(graph: Graph, node: Node | None) -> Node | None:
    """The layer of `graph` that is `node`, or that contains it in a subgraph."""
    return next((holder for holder in _holders(node) if holder.graph is graph), None)


def _holders(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.graph.parent if node.graph else None
