"""Finds which groups of layers are copies of each other. Names and the values of weights are ignored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.model import Fact, Graph, Node, Value
from netloupe.model.dtypes import is_integer
from netloupe.model.facts import Table

if TYPE_CHECKING:
    from netloupe.ops import Lowered

_UNKNOWN = Fact()


def signatures(graph: Graph, members: Sequence[Sequence[int]], table: Table[Lowered] | None = None) -> list[int]:
    """For each list of nodes, a number that it shares with those of the same operators, settings and wiring.

    With a table, the shapes and types of all values must be the same too. Without one, no shapes are worked out.
    """
    numbers = _Numbers()
    layers = _Layers(graph, table, numbers)
    works = [[index for index in nodes if layers.is_work[index]] for nodes in members]
    lengths = Counter(map(len, works))
    return [
        numbers.of(layers.describe(nodes) if nodes and lengths[len(nodes)] > 1 else ("alone", place))
        for place, nodes in enumerate(works)
    ]


def is_work(node: Node) -> bool:
    """Whether a layer computes. Forks and constants don't, and files add or share them arbitrarily."""
    kind = node.kind
    if kind == "fork":
        return len(node.inputs) != 1
    return kind != "constant" or not any(value.consumers for value in node.outputs)


class _Numbers:
    """Gives each distinct description a serial number. Unlike hashes, these can't collide."""

    def __init__(self) -> None:
        self._known: dict[Hashable, int] = {}
        self.bodies: dict[Hashable, int] = {}
        self.depth = 0
        """The nesting depth of the bodies that are being described."""

    def of(self, description: Hashable) -> int:
        return self._known.setdefault(description, len(self._known))


class _Layers:
    def __init__(self, graph: Graph, table: Table[Lowered] | None, numbers: _Numbers) -> None:
        self._nodes, self._table, self._numbers = graph.nodes, table, numbers
        self.is_work = [is_work(node) for node in graph.nodes]
        self._forked: dict[Value, Value] = {}
        """Maps each output of a fork to the value that it copies."""
        for node, works in zip(graph.nodes, self.is_work, strict=True):
            if not works and node.kind == "fork":
                self._forked.update(dict.fromkeys(node.outputs, self._forked.get(node.inputs[0], node.inputs[0])))
        self._layers: list[int | None] = [None] * len(graph.nodes)
        self._texts: dict[int, str] = {}
        """Caches the text of attributes and lowerings by `id`. The layers share those objects and keep them alive."""

    def describe(self, indices: Sequence[int], before: Sequence[Value] = (), after: Sequence[Value] = ()) -> Hashable:
        """A description of layers and their wiring. Values are numbered by first use, so copies are described alike."""
        places = {value: place for place, value in enumerate(before)}
        forked, description = self._forked, []
        for index in indices:
            node, layer = self._nodes[index], self._layers[index]
            if layer is None:
                layer = self._layers[index] = self._numbers.of(self._layer(node))
            description.append(layer)
            for value in node.inputs:
                is_fixed = value.constant is not None or value.absent
                description.append(-1 if is_fixed else places.setdefault(forked.get(value, value), len(places)))
            for value in node.outputs:
                description.append(places.setdefault(value, len(places)))
        return (*description, *(places.get(forked.get(value, value)) for value in after))

    def _layer(self, node: Node) -> Hashable:
        settings = self._texts.get(id(node.attributes))
        if settings is None:
            settings = self._texts[id(node.attributes)] = repr(sorted(node.attributes.items()))
        weights = tuple([(tensor.shape, tensor.dtype) for tensor in node.known_weights or ()])
        own = node.op, node.activation, len(node.inputs), len(node.outputs), settings, weights
        table = self._table
        if table is None or node.index >= len(table.layers):
            return own, tuple(self._body(body, None) for body in node.subgraphs.values())
        lowered = table.layers[node.index]
        tables = {name: body.table for name, body in lowered.bodies}
        bodies = tuple([self._body(body, tables.get(name)) for name, body in node.subgraphs.items()])
        values = tuple([_typed(value, table) for value in (*node.inputs, *node.outputs)])
        return own, bodies, values, "" if bodies else self._operations(lowered)

    def _operations(self, lowered: Lowered) -> str:
        """A lowering's operations as text. They include the settings that a file passes as inputs or weights."""
        if id(lowered) not in self._texts:
            self._texts[id(lowered)] = repr([step.op for step in lowered.steps])
        return self._texts[id(lowered)]

    def _body(self, body: Graph, table: Table[Lowered] | None) -> int:
        """The number of a body's description. A recursive or too deeply nested body is equal only to itself."""
        numbers, key = self._numbers, (body, table)
        if key not in numbers.bodies:
            numbers.bodies[key] = numbers.of(key)
            if numbers.depth < limits.GRAPH_NESTING.most:
                numbers.depth += 1
                layers = _Layers(body, table, numbers)
                works = [index for index, works in enumerate(layers.is_work) if works]
                numbers.bodies[key] = numbers.of(("body", layers.describe(works, body.inputs, body.outputs)))
                numbers.depth -= 1
        return numbers.bodies[key]


def _typed(value: Value, table: Table[Lowered]) -> Hashable:
    """A value's shape and type, and its elements if they are a setting, such as an exponent or a list of axes."""
    fact, tensor = table.facts.get(value, _UNKNOWN), value.constant
    is_setting = (
        tensor is not None and tensor.role in ("constant", "shape") and (tensor.size == 1 or is_integer(fact.dtype))
    )
    return fact.shape, fact.dtype, fact.contents if is_setting else None
