"""The outline, and the panel of a group."""

from __future__ import annotations

from msgspec import Struct

from netloupe.analysis.cost import sum_costs
from netloupe.analysis.grouping import NO_GROUP, Grouping
from netloupe.model.text import plural
from netloupe.viewer.calls import Call, RequestError
from netloupe.viewer.details.links import MOST_LINKS, Answer, node_name, value_link
from netloupe.viewer.details.summary import costliest, operator_counts
from netloupe.viewer.opened import OpenGraph

_MOST_TWINS = 100


class _GroupId(Struct):
    group: int


def outline(call: Call) -> Answer:
    grouping = call.open_graph.groups
    groups = [{"title": each.name, "parent": each.parent, "layers": each.size} for each in grouping.groups]
    return {"groups": groups, "nodeGroups": grouping.node_groups}


def group(call: Call) -> Answer:
    opened, index = call.open_graph, call.params(_GroupId).group
    graph, grouping = opened.analysed(), opened.groups
    if not 0 <= index < len(grouping.groups):
        raise RequestError(f"there is no group {index}")
    nodes = [graph.nodes[node] for node in grouping.members[index]]
    inside, results = set(nodes), opened.remember("results", lambda: set(graph.outputs))
    read = dict.fromkeys(value for node in nodes for value in node.inputs if not value.absent and not value.constant)
    entering = [value for value in read if value.producer not in inside]
    written = (value for node in nodes for value in node.outputs)
    leaving = [value for value in written if value in results or not inside.issuperset(value.consumers)]
    alike = opened.remember("alike groups", lambda: _alike(opened))[grouping.signatures[index]]
    costs, parent = sum_costs(nodes), grouping.groups[index].parent
    return {
        "title": grouping.groups[index].name,
        "layers": len(nodes),
        "parameters": costs.parameters,
        "weightBytes": costs.weight_bytes,
        "macs": costs.macs,
        "parent": []
        if parent == NO_GROUP
        else [_link(grouping, parent, plural(grouping.groups[parent].size, "layer"))],
        "twins": [link for link in alike if link["part"]["group"] != index][:_MOST_TWINS],
        "inputs": [value_link(opened, value) for value in entering[:MOST_LINKS]],
        "outputs": [value_link(opened, value) for value in leaving[:MOST_LINKS]],
        "costliest": costliest(opened, nodes),
        "operators": operator_counts(nodes),
    }


def _alike(opened: OpenGraph) -> dict[str, list[Answer]]:
    """By signature: links to the first groups that have it."""
    grouping = opened.groups
    alike: dict[str, list[Answer]] = {}
    for index, signature in enumerate(grouping.signatures):
        if len(links := alike.setdefault(signature, [])) <= _MOST_TWINS:
            links.append(_link(grouping, index, node_name(opened.graph.nodes[grouping.members[index][-1]])))
    return alike


def _link(grouping: Grouping, index: int, detail: str) -> Answer:
    part = {"kind": "group", "group": index}
    return {"part": part, "name": grouping.groups[index].name, "detail": detail, "colour": "group"}
