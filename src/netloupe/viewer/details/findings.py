"""What `netloupe check` says about the graph on show."""

from __future__ import annotations

import copy

from netloupe.analysis.check import check
from netloupe.limits import MIB
from netloupe.model import Finding, Graph, Node
from netloupe.viewer.calls import Call
from netloupe.viewer.details.links import Answer, node_link
from netloupe.viewer.opened import OpenGraph

_READ_UNASKED = 32 * MIB


def findings(call: Call) -> Answer:
    """The values of large weights are left for `weight_findings`, which the user has to ask for."""
    opened = call.open_graph
    size = sum(tensor.nbytes or 0 for tensor in opened.analysed().weights if tensor.has_data)
    if size <= _READ_UNASKED:
        return weight_findings(call)
    return {"findings": opened.remember("quick findings", lambda: _findings(call, False)), "unreadBytes": size}


def weight_findings(call: Call) -> Answer:
    opened = call.open_graph
    return {"findings": opened.remember("all findings", lambda: _findings(call, True)), "unreadBytes": 0}


def _findings(call: Call, values: bool) -> list[Answer]:
    """A body is checked with its outermost graph, once for all bodies."""
    opened = call.open_graph
    model = copy.copy(opened.model)
    model.graph = opened.graph
    while model.graph.parent and model.graph.parent.graph:
        model.graph = model.graph.parent.graph
    outermost = call.open_model.graph(opened.graph_id(model.graph))
    outermost = outermost if outermost.model is opened.model else opened  # it may have been read again meanwhile
    found = outermost.remember(("check", values), lambda: check(model, values=values))
    return [_entry(opened, finding) for finding in found]


def _entry(opened: OpenGraph, finding: Finding) -> Answer:
    holder = _holder(finding.node, opened.graph)
    return {
        "severity": finding.severity,
        "code": finding.code,
        "message": finding.message,
        "layer": finding.node and node_link(opened, finding.node),
        "node": holder and holder.index,
    }


def _holder(node: Node | None, graph: Graph) -> Node | None:
    """The layer of `graph` that is this one, or has it in a body."""
    while node and node.graph is not graph:
        node = node.graph.parent if node.graph else None
    return node
