"""One graph from a network: a node for each call of a layer, and nested models as groups of their layers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.formats.keras import nodes
from netloupe.formats.keras.arguments import bind
from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.masks import Masks
from netloupe.formats.keras.structure import Network, SavedLayer
from netloupe.formats.keras.values import Call, Reference, Version, references
from netloupe.model import Graph, Node, Value

_Key = tuple[str, int]
"""A layer's name, and the index of one of its calls."""


class _Place(NamedTuple):
    scope: tuple[str, ...] = ()
    is_training: bool = False


class Wiring:
    def __init__(self, name: str, catalog: Catalog, version: Version) -> None:
        self.name = name
        self.catalog = catalog
        self.major = version.major
        self.nodes: list[Node] = []
        self.layers: dict[Node, SavedLayer] = {}
        self.masks = Masks(version)
        self._saves_defaults = version.major == 3 and not version.is_at_least(3, 16)
        self._uses: Counter[str] = Counter()

    def graph(self, network: Network) -> Graph:
        if network.inputs is None:
            inputs = [nodes.sequential_input(network)] if network.layers else []
        else:
            layers = {layer.name: layer for layer in network.layers}
            inputs = [nodes.input_value(item.layer, layers.get(item.layer)) for item in network.inputs]
        budget.spend(budget.VALUE * len(inputs))
        self._uses.update(value.name for value in inputs)
        outputs = self._run(network, inputs, _Place())
        graph = Graph(network.name, nodes.without_unused_masks(self.nodes, outputs), inputs, outputs)
        nodes.finish(graph)
        return graph

    def _run(self, network: Network, inputs: Sequence[Value], place: _Place) -> list[Value]:
        budget.spend(budget.RECORD + len(network.layers))
        if network.inputs is not None:
            return self._run_functional(network, inputs, place)
        values = list(inputs)
        for layer in network.layers:
            if not layer.is_input:
                if len(values) == 1:
                    nodes.state(values[0], layer.input_shape if self.major >= 3 else None, None)
                given = [Reference("", 0, index) for index in range(len(values))]
                call = Call([given[0] if len(given) == 1 else given], {})
                values = self._call(layer, call, partial(_picked, values), 1, place)
        return values

    def _run_functional(self, network: Network, inputs: Sequence[Value], place: _Place) -> list[Value]:
        calls = {(layer.name, i): (layer, call) for layer in network.layers for i, call in enumerate(layer.calls)}
        budget.spend(network.cost)
        needs = {key: references([call.arguments, list(call.keywords.values())]) for key, (_, call) in calls.items()}
        read = [item for items in needs.values() for item in items]
        budget.spend(len(read) + len(network.outputs) + len(network.inputs or ()))
        first_call, first_output_call = self._first_calls(network, read)
        counts: Counter[_Key] = Counter()
        for items, firsts in ((read, first_call), (network.outputs, first_output_call)):
            for item in items:
                counts[_key(item, firsts)] = max(counts[_key(item, firsts)], item.output + 1)
        results = {(item.layer, 0): [value] for item, value in zip(network.inputs or (), inputs, strict=False)}

        def value_of(item: Reference, firsts: dict[str, int] = first_call) -> Value:
            values = results.get(_key(item, firsts), ())
            if not 0 <= item.output < len(values):
                return _undefined(item)
            nodes.state(values[item.output], item.shape, item.dtype)
            return values[item.output]

        for key in _ordered({key: [_key(item, first_call) for item in items] for key, items in needs.items()}):
            if not calls[key][0].is_input:
                results[key] = self._call(*calls[key], value_of, counts[key], place)
        return [value_of(item, first_output_call) for item in network.outputs]

    def _first_calls(self, network: Network, read: list[Reference]) -> tuple[dict[str, int], dict[str, int]]:
        """The number of each nested model's first call, as used in other calls and as used in the list of outputs.

        Some versions count building a model as a call of it, in some places. So we decide by which numbers are out of
        range.
        """
        models = {
            layer.name: layer for layer in network.layers if layer.network and layer.class_name != "TimeDistributed"
        }
        if not models:
            return {}, {}
        from_zero = [{item.layer for item in items if item.call == 0} for items in (read, network.outputs)]
        if self.major < 3:
            firsts = {name: 1 for name in models if name not in from_zero[0] and name not in from_zero[1]}
            return firsts, firsts
        beyond = {item.layer for item in read if item.layer in models and item.call >= len(models[item.layer].calls)}
        functional = (name for name, layer in models.items() if layer.network and layer.network.inputs is not None)
        return dict.fromkeys(beyond, 1), {name: 1 for name in functional if name not in from_zero[1]}

    def _call(
        self, layer: SavedLayer, call: Call, value_of: Callable[[Reference], Value], count: int, place: _Place
    ) -> list[Value]:
        name = self._unique("/".join((*place.scope[-1:], layer.name)))
        if layer.network is None:
            inputs, added = bind(layer.description, call, value_of)
            if self._saves_defaults and OperatorExtra.of(layer.description.operator).trains_by_default:
                added.pop("training", None)
            budget.spend(layer.cost)
            node = nodes.layer_node(name, layer, inputs, added, count, place.is_training)
            self.layers[node] = layer
            return self._add(node, place.scope)
        keywords = {key: item for key, item in call.keywords.items() if key not in ("mask", "training")}
        inputs = [value_of(item) for item in references([call.arguments, keywords])]
        if len(masks := references(call.keywords.get("mask"))) == len(inputs):
            self.masks.of.update(zip(inputs, map(value_of, masks), strict=True))
        inside = _Place((*place.scope, name), place.is_training or call.keywords.get("training") is True)
        if layer.class_name != "TimeDistributed":
            return self._run(layer.network, inputs, inside)
        return self._run_on_steps(layer.network, inputs, inside)

    def _run_on_steps(self, network: Network, inputs: list[Value], place: _Place) -> list[Value]:
        """Wire a TimeDistributed model: merge the steps into the batch before it, and split them off again after it."""
        name, operator = place.scope[-1], self.catalog.get("MergeSteps")
        merged = []
        for value in inputs:
            part = self._unique(f"{name}/merge_steps")
            merged += self._add(Node(part, "MergeSteps", operator, [value], [Value(part)]), place.scope)
            if value in self.masks.of:
                self.masks.of[merged[-1]] = "unknown"
        results = self._run(network, merged, place)
        node = Node(name, "TimeDistributed", self.catalog.get("TimeDistributed"), [*inputs[:1], *results])
        node.outputs = nodes.output_values(name, len(results))
        return self._add(node, place.scope)

    def _add(self, node: Node, scope: tuple[str, ...]) -> list[Value]:
        limits.LAYERS.check(len(self.nodes) + 1, self.name)
        budget.spend(2 * budget.LAYER + len(node.inputs) + len(node.stored_weights or ()))
        node.scope = tuple(step.removeprefix(f"{outer}/") for outer, step in zip(("", *scope), scope, strict=False))
        self.masks.visit(node)
        self.nodes.append(node)
        return list(node.outputs)

    def _unique(self, name: str) -> str:
        """A unique name for a call. The second call of a shared layer is NAME#2."""
        budget.spend_on_named(budget.VALUE, name)
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"


def _undefined(item: Reference) -> Value:
    """A value without a producer, for a reference that can't be resolved. `check` reports it."""
    name = item.layer if (item.call, item.output) == (0, 0) else f"{item.layer}[{item.call}][{item.output}]"
    budget.spend_on_named(budget.VALUE, name)
    return Value(name)


def _picked(values: Sequence[Value], item: Reference) -> Value:
    return values[item.output]


def _key(item: Reference, first_calls: dict[str, int]) -> _Key:
    return item.layer, item.call - first_calls.get(item.layer, 0)


def _ordered(needs: dict[_Key, list[_Key]]) -> list[_Key]:
    """Sort calls after those that they read, and otherwise in the file's order. A cycle is cut at an arbitrary edge."""
    ordered, seen = [], set[_Key]()
    for root in needs:
        path = [] if root in seen else [(root, iter(needs[root]))]
        seen.add(root)
        while path:
            source = next((key for key in path[-1][1] if key in needs and key not in seen), None)
            if source is None:
                ordered.append(path.pop()[0])
            else:
                seen.add(source)
                path.append((source, iter(needs[source])))
    return ordered
