"""The panel of a group, and the identical groups that the outline lists once."""

from __future__ import annotations

from netloupe.analysis.cost import sum_costs
from netloupe.analysis.grouping import NO_GROUP, Grouping
from netloupe.analysis.grouping.copies import Copies, common_name
from netloupe.analysis.shown_costs import shown_macs
from netloupe.collector import collector_paused
from netloupe.errors import printable
from netloupe.model.text import plural
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MAX_LINKS, node_name, value_link
from netloupe.viewer.handlers.summary import costliest, operator_counts
from netloupe.viewer.open_graph import OpenGraph, pick
from netloupe.viewer.protocol.blocks import Block, BlockCost
from netloupe.viewer.protocol.common import Address, GroupPart, Link
from netloupe.viewer.protocol.panels import GroupDetails, GroupId

_MAX_COPIES_LISTED = 100


def group(call: Call[GroupId]) -> GroupDetails:
    opened, index = call.open_graph, call.params.group
    graph, grouping = opened.analysed(), opened.groups
    own = pick(grouping.groups, index, "group")
    nodes = [graph.nodes[node] for node in grouping.members[index]]
    inside, results = set(nodes), opened.remember("results", lambda: set(graph.outputs))
    read = dict.fromkeys(value for node in nodes for value in node.inputs if not value.absent and not value.constant)
    entering = [value for value in read if value.producer not in inside]
    written = (value for node in nodes for value in node.outputs)
    leaving = [value for value in written if value in results or not inside.issuperset(value.consumers)]
    alike = opened.remember("alike groups", lambda: _alike(opened))[_copies(opened).signatures[index]]
    costs, parent = sum_costs(nodes), own.parent
    return GroupDetails(
        title=own.name,
        layers=len(nodes),
        parameters=costs.parameters,
        weight_bytes=costs.weight_bytes,
        macs=shown_macs(nodes),
        parent=[] if parent == NO_GROUP else [_link(grouping, parent, plural(grouping.groups[parent].size, "layer"))],
        copies=[link for link in alike if link.part != GroupPart(index)][:_MAX_COPIES_LISTED],
        inputs=[value_link(opened, value) for value in entering[:MAX_LINKS]],
        outputs=[value_link(opened, value) for value in leaving[:MAX_LINKS]],
        costliest=costliest(opened, nodes),
        operators=operator_counts(nodes),
    )


@collector_paused()
def blocks(call: Call[Address]) -> list[Block]:
    opened = call.open_graph
    return opened.remember("blocks", lambda: [_block(opened, *each) for each in _copies(opened).among_siblings()])


def _block(opened: OpenGraph, parent: int, indices: list[int]) -> Block:
    copies, groups = _copies(opened), opened.groups.groups
    each, together = (
        BlockCost(cost.parameters, cost.macs if opened.model.semantics else None)
        for cost in (copies.cost(indices[:1]), copies.cost(indices))
    )
    is_run = parent != NO_GROUP and groups[parent].kind == "run"
    return Block(
        title=printable(common_name([groups[index].name for index in indices])),
        copies=indices,
        parent=parent,
        fills_parent=is_run and groups[parent].repeats == len(indices),
        has_known_shapes=opened.model.semantics is None or copies.has_known_shapes(indices[0]),
        each=each,
        all=together,
    )


def _copies(opened: OpenGraph) -> Copies:
    return opened.remember("copies", lambda: Copies(opened.groups))


def _alike(opened: OpenGraph) -> dict[int, list[Link]]:
    """For each signature, links to the first groups that have it."""
    grouping = opened.groups
    alike: dict[int, list[Link]] = {}
    for index, signature in enumerate(_copies(opened).signatures):
        if len(links := alike.setdefault(signature, [])) <= _MAX_COPIES_LISTED:
            links.append(_link(grouping, index, node_name(opened.graph.nodes[grouping.members[index][-1]])))
    return alike


def _link(grouping: Grouping, index: int, detail: str) -> Link:
    return Link(part=GroupPart(index), name=grouping.groups[index].name, detail=detail, colour="group")
