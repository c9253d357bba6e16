"""The part of a graph between some layers and others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from netloupe.analysis.check.structure import did_you_mean
from netloupe.errors import InputError
from netloupe.model import Graph, Node


def part_between(graph: Graph, starts: Sequence[str], ends: Sequence[str]) -> set[int] | None:
    """The indices of the layers on a path from any start to any end, with the constants that they read.

    Without starts the part begins at the inputs, and without ends it runs to the outputs. `None` means all layers.
    """
    if not starts and not ends:
        return None
    part = set(graph.nodes)
    if starts:
        part &= _reach(_named(graph, starts, readers=True), _readers)
    if ends:
        part &= _reach(_named(graph, ends, readers=False), _writers)
    if not part:
        raise InputError(f"no path leads from {', '.join(starts)} to {', '.join(ends)}. Are they the wrong way round?")
    constants = _constants(graph)
    part |= _reach(part, lambda node: constants.intersection(_writers(node)))
    return {node.index for node in part}


def _readers(node: Node) -> Iterable[Node]:
    return (reader for value in node.outputs for reader in value.consumers if reader.graph is node.graph)


def _writers(node: Node) -> Iterable[Node]:
    return (value.producer for value in node.inputs if value.producer and value.producer.graph is node.graph)


def _reach(roots: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found = set(roots)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


def _constants(graph: Graph) -> set[Node]:
    """The layers whose result does not depend on any input."""
    constants: set[Node] = set()
    for node in graph.nodes:
        fixed = [value.constant is not None or value.absent or value.producer in constants for value in node.inputs]
        if all(fixed) and (fixed or node.kind == "constant"):
            constants.add(node)
    return constants


def _named(graph: Graph, names: Sequence[str], *, readers: bool) -> list[Node]:
    """The layers with these names. A value's name means its readers if `readers` is true, and otherwise its writer."""
    nodes = []
    for name in names:
        found = [node for node in graph.nodes if node.name == name] or [
            node for node in graph.nodes for value in (node.inputs if readers else node.outputs) if value.name == name
        ]
        if not found:
            hint = did_you_mean(name, [node.name for node in graph.nodes])
            raise InputError(f"no layer or value is named {name}.{hint}")
        nodes += found
    return nodes
