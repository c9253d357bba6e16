"""The part of a graph that is converted: all of it, or what lies between `--from` and `--to`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.check.structure import did_you_mean
from netloupe.errors import InputError
from netloupe.inference import lowering_of
from netloupe.model import Graph, Node, Value
from netloupe.model.text import list_some


class Part(NamedTuple):
    graph: Graph
    starts: Sequence[Value]
    """The values that the user has made inputs."""
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    nodes: Sequence[Node]
    is_whole: bool


class ValueNames:
    """Maps the names that a user gives to values, and values back to names."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        values = [v for v in (*graph.inputs, *(v for node in graph.nodes for v in node.outputs)) if not v.absent]
        self._layers = {node.name: node for node in graph.nodes}
        # A name that several values share, as happens around in-place layers, refers to the last of them.
        self._values = {value.name: value for value in values}
        for value in values:
            if self._values[value.name] is not value:
                self._values.setdefault(overwritten_name(value), value)

    def name_of(self, value: Value) -> str:
        return value.name if self._values.get(value.name) is value else overwritten_name(value)

    def starts(self, names: Sequence[str]) -> list[Value]:
        """The values that `--from` names. A layer's name means its inputs, except those that depend only on weights."""
        varying = reached_from(self._graph.inputs, self._graph.nodes) if names else set()
        values = []
        for name in names:
            found = self._find(name)
            candidates = [found] if isinstance(found, Value) else found.inputs or found.outputs
            if varying.isdisjoint(candidates):
                raise InputError(f"{name} depends on no input of the model, so the part can't begin there.")
            values += [value for value in candidates if value in varying]
        return list(dict.fromkeys(values))

    def ends(self, names: Sequence[str]) -> list[Value]:
        """The values that `--to` names. A layer's name means its outputs."""
        values = []
        for name in names:
            found = self._find(name)
            present = [found] if isinstance(found, Value) else [value for value in found.outputs if not value.absent]
            if not present:
                raise InputError(f"{name} has no outputs, so the part can't end there.")
            values += present
        return list(dict.fromkeys(values))

    def _find(self, name: str) -> Value | Node:
        found = self._values.get(name) or self._layers.get(name)
        if found is not None:
            return found
        if any(value.name == name and value.constant for node in self._graph.nodes for value in node.inputs):
            raise InputError(f"{name} is a weight, so the model can't be cut there.")
        raise InputError(f"no layer or value is named {name}.{did_you_mean(name, [*self._values, *self._layers])}")


def overwritten_name(value: Value) -> str:
    """A distinct name for a value whose own name is reused by a later layer."""
    return f"{value.name}/{value.producer.name if value.producer else 'input'}"


def reached_from(sources: Iterable[Value], nodes: Sequence[Node]) -> set[Value]:
    """The sources, and all that these layers compute from them."""
    reached = set(sources)
    for node in nodes:
        if not reached.isdisjoint(node.inputs):
            reached.update(value for value in node.outputs if not value.absent)
    return reached


def select_part(graph: Graph, start: Sequence[str], end: Sequence[str]) -> Part:
    """The part of a graph between two lists of names. `end` defaults to the outputs that depend on `start`."""
    results = graph.outputs or _read_last(graph)
    if not start and not end:
        nodes = _needed_nodes(graph, set(graph.inputs), results, set(graph.nodes))
        if graph.outputs:
            return Part(graph, (), graph.inputs, results, nodes, is_whole=True)
        read = {value for node in nodes for value in node.inputs}
        return Part(graph, (), [value for value in graph.inputs if value in read], results, nodes, is_whole=False)
    names = ValueNames(graph)
    starts, outputs = names.starts(start), names.ends(end)
    after: set[Node] = set()
    if not end:
        reached = reached_from(starts, graph.nodes)
        outputs = [value for value in results if value in reached]
        after = {node for node in graph.nodes if not reached.isdisjoint(node.inputs)}
    nodes = _needed_nodes(graph, {*starts, *graph.inputs}, outputs, after)
    read = {*outputs, *(value for node in nodes for value in node.inputs)}
    goal = list_some([value.name for value in outputs]) or "an output"
    if unused := [value.name for value in starts if value not in read]:
        hint = "Are start and end the wrong way round, or does another start cut it off?"
        raise InputError(f"no path leads from {list_some(unused)} to {goal}. {hint}")
    if set(starts).issuperset(outputs):
        raise InputError(f"the part begins and ends at {goal}, so it has no layers.")
    inputs = list(dict.fromkeys([*starts, *(value for value in graph.inputs if value in read)]))
    return Part(graph, starts, inputs, outputs, nodes, is_whole=False)


def _read_last(graph: Graph) -> list[Value]:
    """The inputs of layers that have no outputs. They are the only results of a net that ends in an old loss layer."""
    read = dict.fromkeys(value for node in graph.nodes if not node.outputs for value in node.inputs)
    return [value for value in read if value.producer and value not in graph.inputs]


def _needed_nodes(graph: Graph, inputs: set[Value], outputs: Sequence[Value], may_write: set[Node]) -> list[Node]:
    """The layers that the outputs depend on, that initialise variables, or that write one and are in `may_write`."""
    wanted, nodes, dead = set(outputs), [], graph.analyse().dead
    for node in reversed(graph.nodes):
        is_needed = any(value in wanted and value not in inputs for value in node.outputs)
        if is_needed or sets_up(node) or (node in may_write and writes_variable(lowering_of(node))):
            nodes.append(node)
            skipped = dead if dead.isdisjoint(node.outputs) else ()
            wanted.update(value for value in node.inputs if not value.absent and value not in skipped)
    return nodes[::-1]


def sets_up(node: Node) -> bool:
    return any(call.is_setup for call, _ in lowering_of(node).steps_of(ops.Call))


def writes_variable(lowered: ops.Lowered) -> bool:
    waiting, seen = [lowered], set[Graph]()
    for layer in waiting:
        if any(layer.steps_of(ops.WriteState)):
            return True
        for _, body in layer.bodies:
            if body.graph not in seen:
                seen.add(body.graph)
                waiting += body.table.layers
    return False
