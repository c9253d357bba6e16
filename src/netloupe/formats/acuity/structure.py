"""From the JSON's layers and subnets to graphs."""

from __future__ import annotations

import difflib
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Catalog
from netloupe.formats.acuity.companions import Companions
from netloupe.formats.acuity.dialect import Dialect
from netloupe.formats.acuity.inputs import axes_from_readers, known_dtype, stated_input
from netloupe.formats.acuity.loose import as_list, as_mapping, tidied
from netloupe.model import Finding, Graph, Node, Value
from netloupe.model.ordering import execution_order

Net = Mapping[str, Any]

_MAX_UNKNOWN_FIELDS = 100


class GraphBuilder:
    def __init__(
        self, file_name: str, catalog: Catalog, dialect: Dialect, companions: Companions, findings: list[Finding]
    ) -> None:
        self._file_name = file_name
        self._catalog = catalog
        self._dialect = dialect
        self._companions = companions
        self._findings = findings
        self._layer_count = 0
        self._unknown_fields: set[tuple[str, str]] = set()
        self._built: dict[int, Graph | None] = {}
        """The subnets' graphs, keyed by the `id` of their JSON; `None` for one that is being built."""
        self.subnets: list[Graph] = []
        self.outer_names: dict[Value, str] = {}
        """For the inputs and outputs of subnets: the tensor outside that each stands for."""

    def build(self, name: str, net: Net, enclosing: ChainMap[str, Any], depth: int = 0) -> Graph:
        """Build the graph of a net. `enclosing` holds the subnets of the nets around it."""
        limits.GRAPH_NESTING.check(depth, self._file_name)
        layers, own_subnets = as_mapping(net.get("Layers")), as_mapping(net.get("SubNets"))
        self._layer_count += len(layers) + 1
        limits.LAYERS.check(self._layer_count - 1, self._file_name)
        budget.spend_on_named(budget.GRAPH, name)
        visible = enclosing.new_child(dict(own_subnets))
        values: dict[str, Value] = {}
        nodes = [self._node(key, as_mapping(layer), values) for key, layer in layers.items()]
        for node in nodes:
            self._attach_subnets(node, visible, depth)
        for unused in own_subnets:
            self._subnet(unused, visible, depth)
        inputs = [value for node in nodes if node.kind == "input" for value in node.outputs]
        outputs = [value for node in nodes if node.kind == "output" for value in node.outputs or node.inputs]
        if depth:
            inputs = self._linked(inputs, as_mapping(net.get("InputArgs")))
            outputs = self._linked(outputs, as_mapping(net.get("OutputArgs")))
        graph = Graph(name, execution_order(nodes), inputs, outputs or None)
        for value in inputs:
            self._describe_input(value)
        return graph

    def _node(self, key: str, layer: Net, values: dict[str, Value]) -> Node:
        budget.spend_on_named(budget.LAYER, key)
        op = layer.get("op")
        operator = self._catalog.get(op) if isinstance(op, str) else None
        inputs = [self._value(str(name), values) for name in as_list(layer.get("inputs"))]
        ports = dict.fromkeys(map(str, as_list(layer.get("outputs", "out0"))))
        outputs = [self._value(f"@{key}:{port}", values) for port in ports]
        weights = () if operator and not operator.weights else None
        node = Node(key, op if isinstance(op, str) else "?", operator, inputs, outputs, weights=weights)
        node.attributes = self._attributes(node, as_mapping(layer.get("parameters")))
        return node

    def _value(self, name: str, values: dict[str, Value]) -> Value:
        name = name.removeprefix("@")
        if name not in values:
            budget.spend_on_named(budget.VALUE, name)
            dtype, quantization = self._companions.encodings.get(name, (None, None))
            values[name] = Value(name, dtype=dtype, quantization=quantization)
        return values[name]

    def _attributes(self, node: Node, parameters: Net) -> Net:
        if node.operator is None:
            return parameters
        known = node.operator.attribute_by_name
        for name in parameters:
            field = node.operator.name, name
            is_new = name not in known and field not in self._unknown_fields
            if is_new and len(self._unknown_fields) < _MAX_UNKNOWN_FIELDS:
                self._unknown_fields.add(field)
                guess = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name[:64], known, 1))
                message = f"{node.op} has no parameter {name}.{guess}"
                self._findings.append(Finding("warning", "unknown-field", message, node))
        return {name: tidied(value, known[name].type) if name in known else value for name, value in parameters.items()}

    def _attach_subnets(self, node: Node, visible: ChainMap[str, Any], depth: int) -> None:
        for attribute in ("cond", "body"):
            name = node.attributes.get(attribute)
            if not isinstance(name, str):
                continue
            if graph := self._subnet(name, visible, depth):
                node.subgraphs = {**node.subgraphs, attribute: graph}
            else:
                message = f"its {attribute} {name} is not among the SubNets, or holds the layer itself"
                self._findings.append(Finding("error", "invalid-attribute", message, node))

    def _subnet(self, name: str, visible: ChainMap[str, Any], depth: int) -> Graph | None:
        net = visible.get(name)
        if not isinstance(net, dict):
            return None
        if id(net) not in self._built:
            self._built[id(net)] = None
            graph = self._built[id(net)] = self.build(name, net, visible, depth + 1)
            self.subnets.append(graph)
        return self._built[id(net)]

    def _describe_input(self, value: Value) -> None:
        node = value.producer
        assert node is not None
        port = self._companions.ports.get(node.name, {})
        try:
            shape, axes = stated_input(node, self._dialect, port)
        except (TypeError, ValueError):
            shape, axes = None, ""
            self._findings.append(Finding("error", "invalid-attribute", "its shape or size can't be read", node))
        limits.RANK.check(len(shape or ()), f"{self._file_name}: layer {node.name}")
        value.stored_shape = shape
        value.stored_dtype = value.stored_dtype or known_dtype(node.get("type"))
        value.stored_axes = axes or axes_from_readers(value, self._dialect, port)

    def _linked(self, ports: list[Value], table: Net) -> list[Value]:
        """A subnet's inputs or outputs, in the order of the table that ties them to tensors outside."""
        by_name = {value.name: value for value in ports}
        linked = {by_name[name]: outer for outer, key in table.items() if (name := f"{key}:out0") in by_name}
        self.outer_names.update((value, outer.removeprefix("@")) for value, outer in linked.items())
        return [*linked, *(value for value in ports if value not in linked)]
