"""Putting layers into execution order, for files that list them in any order."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model.node import Node


def execution_order(nodes: Sequence[Node]) -> list[Node]:
    """Sort the nodes topologically, keeping the given order where possible. A cycle is broken at an arbitrary edge."""
    producer = {value: node for node in nodes for value in node.outputs}
    ordered: list[Node] = []
    seen: set[Node] = set()
    for root in nodes:
        if root in seen:
            continue
        seen.add(root)
        path = [(root, iter(root.inputs))]
        while path:
            node, waiting = path[-1]
            for value in waiting:
                source = producer.get(value)
                if source is not None and source not in seen:
                    seen.add(source)
                    path.append((source, iter(source.inputs)))
                    break
            else:
                ordered.append(node)
                path.pop()
    return ordered
