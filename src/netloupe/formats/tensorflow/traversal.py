"""The names by which nodes refer to tensors, and the order in which the nodes run."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from netloupe import budget
from netloupe.formats.tensorflow.definitions import NodeDef

_ITEMS_PER_VISIT = 8
_MERGES = ("Merge", "RefMerge")
_NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")


class Reference(NamedTuple):
    """A reference to a tensor: `node`, `node:1` or, inside a function, `node:output:1`."""

    node: str
    port: str = ""
    position: int = 0


def parse_reference(text: str) -> Reference:
    if ":" not in text:
        return Reference(text)
    rest, _, position = text.rpartition(":")
    if not (position.isascii() and position.isdigit() and len(position) < 10):
        return Reference(rest, position)
    node, _, port = rest.partition(":")
    return Reference(node, port, int(position))


def reached(nodes: Mapping[str, NodeDef], targets: Iterable[str], fed: Container[Reference] = ()) -> list[NodeDef]:
    """The `targets` and all the nodes that they need, in execution order, stopping at the `fed` tensors.

    A loop is cut between its NextIteration and its Merge, and any other cycle at an arbitrary edge.
    """
    ordered: list[NodeDef] = []
    seen: set[str] = set()
    waiting = list(targets)[::-1]

    def sources(node: NodeDef) -> Iterator[NodeDef]:
        budget.spend(_ITEMS_PER_VISIT + node.size)
        for reference in map(parse_reference, (*node.inputs, *node.controls)):
            source = None if reference in fed else nodes.get(reference.node)
            if source and source.op in _NEXT_ITERATIONS and node.op in _MERGES:
                waiting.append(source.name)
            elif source:
                yield source

    while waiting:
        root = nodes.get(waiting.pop())
        if root is None or root.name in seen:
            continue
        seen.add(root.name)
        path = [(root, sources(root))]
        while path:
            source = next((source for source in path[-1][1] if source.name not in seen), None)
            if source is None:
                ordered.append(path.pop()[0])
            else:
                seen.add(source.name)
                path.append((source, sources(source)))
    return ordered


def unread(nodes: Mapping[str, NodeDef]) -> list[NodeDef]:
    """The nodes that no other reads or waits for, in file order."""
    read = {parse_reference(name).node for node in nodes.values() for name in (*node.inputs, *node.controls)}
    return [node for node in nodes.values() if node.name not in read]
