"""A graph's names, wiring and groups, which the page uses to trace paths, name parts and find them after a reload."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate

from netloupe.advice import without_options
from netloupe.collector import collector_paused
from netloupe.errors import printable
from netloupe.model import Value, format_shape
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.packing import integers
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.scene import GroupEntry, PackedStructure, PortColumns


@collector_paused()
def structure(call: Call[Address]) -> PackedStructure:
    opened = call.open_graph
    graph, value_ids, grouping = opened.analysed(), opened.value_ids, opened.groups
    loose = set(graph.loose_weights)
    return PackedStructure(
        names=[printable(node.name) for node in graph.nodes],
        ops=[printable(node.op) for node in graph.nodes],
        weights=[[printable(tensor.label) for tensor in node.weights] for node in graph.nodes],
        node_groups=grouping.node_groups,
        inputs=_ports([node.inputs for node in graph.nodes], value_ids),
        outputs=_ports([node.outputs for node in graph.nodes], value_ids),
        values=[printable(value.name) for value in value_ids],
        types=[printable(_type_text(value)) for value in value_ids],
        loose_weights={slot: printable(each.name) for slot, each in enumerate(graph.weights) if each in loose},
        groups=[
            GroupEntry(printable(group.id), group.name, group.parent, group.size, index in grouping.default_folded)
            for index, group in enumerate(grouping.groups)
        ],
    )


def _ports(by_node: list[Sequence[Value]], value_ids: Mapping[Value, int]) -> PortColumns:
    present = [[value_ids[value] for value in values if not value.absent] for values in by_node]
    return PortColumns(
        integers(accumulate(map(len, present), initial=0)), integers(id for ids in present for id in ids)
    )


def _type_text(value: Value) -> str:
    shape = "" if value.shape is None else format_shape(value.shape)
    unknown = f"(unknown size: {without_options(str(value.unknown))})" if value.unknown else ""
    return " ".join(filter(None, (value.dtype, shape, unknown)))
