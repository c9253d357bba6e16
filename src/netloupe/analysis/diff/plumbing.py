"""Pairing the layers that only hold, copy or convert data, once those that compute are matched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from netloupe.analysis.diff.skeleton import Skeleton
from netloupe.analysis.diff.wiring import Owners
from netloupe.model import Node


def pair_plumbing(left: Skeleton, right: Skeleton, owners: Owners) -> Iterator[tuple[Node, Node]]:
    """By name; else by the matched layer that feeds them, or for a constant the one that it feeds."""
    node_owners = {vertex.node: number for vertex, number in owners.items() if vertex.node}

    def by_name(skeleton: Skeleton, node: Node) -> Hashable:
        return (node.kind, node.name, by_place(skeleton, node)) if node.name else None

    def by_place(skeleton: Skeleton, node: Node) -> Hashable:
        value = next(iter(node.outputs or node.inputs), None)
        if value in skeleton.origins:
            vertex, port = skeleton.origins[value]
            return (node.kind, owners[vertex], port) if vertex in owners else None
        reader = node
        for _ in range(4):
            if reader in node_owners or not reader.outputs or not reader.outputs[0].consumers:
                break
            reader = reader.outputs[0].consumers[0]
        return node.kind, node_owners.get(reader)

    free = [dict.fromkeys(left.plumbing), dict.fromkeys(right.plumbing)]
    keys: tuple[Callable[[Skeleton, Node], Hashable], ...] = (by_name, by_place)
    for key in keys:
        groups: defaultdict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for side, skeleton in enumerate((left, right)):
            for node in free[side]:
                groups[key(skeleton, node)][side].append(node)
        groups.pop(None, None)
        for ours, theirs in groups.values():
            for first, second in zip(ours, theirs, strict=False):
                del free[0][first], free[1][second]
                yield first, second
