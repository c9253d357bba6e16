"""From NodeDefs to the layers of one graph, with calls inlined and with constants and variables as weights."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.formats.tensorflow import bodies
from netloupe.formats.tensorflow.catalog import fused_activation, output_counts
from netloupe.formats.tensorflow.definitions import Function, NodeDef, as_shape
from netloupe.formats.tensorflow.outputs import Outputs
from netloupe.formats.tensorflow.reading import CONSTANTS, Reading, constant_value, dtype_of
from netloupe.formats.tensorflow.roles import assign_roles
from netloupe.formats.tensorflow.traversal import Reference, parse_reference, reached
from netloupe.model import Graph, Node, Value
from netloupe.model.unique_names import UniqueNames

_COPIES = frozenset(("Identity", "IdentityN", "ReadVariableOp"))
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_CALL_NAME = re.compile(r"(?:^|(?<=/))(?:Stateful)?PartitionedCall(?:_\d+)?(?:/|$)")
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22
"""Before this version of GraphDef, a Placeholder's empty shape meant that the shape is unknown."""


class Style(NamedTuple):
    inlines_calls: bool = True
    folds_copies: bool = True
    """Whether to drop Identity and ReadVariableOp. They are kept where users know the nodes by their stored names."""


class Wiring:
    """Builds one graph."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.nodes: list[Node] = []
        self.placeholders: list[Value] = []
        self._awaited: set[Value | Node] = set()
        """What must be kept for a control input or a function's effects, even if its result is not read."""
        self.names = UniqueNames()
        """Makes names unique, since inlined functions repeat each other's."""

    def add(
        self,
        definitions: Mapping[str, NodeDef],
        results: Sequence[str],
        effects: Sequence[str],
        fed: Mapping[Reference, Value],
        style: Style,
        prefix: str = "",
    ) -> Outputs:
        """Add the nodes that these tensors and effects need. `prefix` starts their names."""
        writers = [reference.node for reference in map(parse_reference, results) if reference not in fed]
        ordered = reached(definitions, [*writers, *effects], fed)
        outputs = Outputs(ordered, results, fed)
        awaited = {*effects, *(name for definition in ordered for name in definition.controls)}
        for definition in ordered:
            if definition.op != "NoOp":
                made = self._add_node(definition, outputs, style, prefix)
                if definition.name in awaited:
                    self._awaited.update(made)
        return outputs

    def expand(self, function: Function, operands: Sequence[Value], prefix: str = "") -> list[Value]:
        """Add a function's nodes, for as many operands as it has arguments. Returns its results."""
        fed = {Reference(argument.name): value for argument, value in zip(function.arguments, operands, strict=True)}
        self.reading.callers.append(function.name)
        outputs = self.add(function.nodes, function.results, function.effects, fed, Style(), prefix)
        self.reading.callers.pop()
        return [outputs.find(result) for result in function.results]

    def _add_node(self, definition: NodeDef, outputs: Outputs, style: Style, prefix: str) -> Sequence[Value | Node]:
        """Add one node, and return what must be kept if the node has to run."""
        op, is_read_early = definition.op, definition.name in outputs.early
        if op in CONSTANTS or op in _PLACEHOLDERS:
            outputs.record(definition.name, [self._source(definition, prefix)], {})
            return ()
        inputs = [outputs.find(name) for name in definition.inputs]
        if op in _COPIES and style.folds_copies and not is_read_early:
            outputs.record(definition.name, inputs, {})
            return inputs
        node, counts = self._node(definition, inputs, outputs, prefix)
        is_inlined = node.kind == "call" and style.inlines_calls and not is_read_early
        if is_inlined and (function := bodies.callee(self.reading, node, node.attributes.get("f"), len(inputs))):
            scope = _CALL_NAME.sub("", node.name).rstrip("/")
            outputs.record(definition.name, self.expand(function, inputs, scope and f"{scope}/"), counts)
            return ()
        node.name = self.names.take(node.name)
        node.outputs = values = self._results(node, definition, sum(counts.values()))
        if is_read_early:
            outputs.adopt_early(definition.name, values, counts)
        # A call that could not be inlined can't have a subgraph either.
        outputs.record(definition.name, values if is_inlined else bodies.attach(self.reading, node, Wiring), counts)
        self.reading.layer_count += 1
        limits.LAYERS.check(self.reading.layer_count, self.reading.file)
        self.nodes.append(node)
        return (node,)

    def _source(self, definition: NodeDef, prefix: str) -> Value:
        name = self.names.take(prefix + definition.name)
        budget.spend_on_named(budget.VALUE, name)
        if definition.op in CONSTANTS:
            tensor = self.reading.weight(definition, name)
            value = constant_value(tensor, name)
            if tensor.dtype != (dtype := dtype_of(definition)) == "float32":  # TensorFlow.js stores it in fewer bits
                value.stored_dtype = dtype
            return value
        shape = as_shape(definition.attributes.get("shape"))
        if shape == () and self.reading.graph_def.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS:
            shape = None
        if shape is None and isinstance(stated := definition.attributes.get("_output_shapes"), list) and stated:
            shape = as_shape(stated[0])
        self.placeholders.append(Value(name, shape, dtype_of(definition)))
        return self.placeholders[-1]

    def _node(
        self, definition: NodeDef, inputs: list[Value], outputs: Outputs, prefix: str
    ) -> tuple[Node, dict[str, int]]:
        """A layer without its outputs, and the number of those at each port."""
        name, reading = prefix + definition.name, self.reading
        attributes = {key: value for key, value in definition.attributes.items() if not key.startswith("_")}
        budget.spend_on_named(budget.LAYER + len(inputs) + len(definition.attributes), name)
        operator = reading.catalog.get(definition.op)
        if operator is None and (function := reading.graph_def.function(definition.op)):
            operator, attributes = reading.catalog.get("PartitionedCall"), {"f": function.name}
            counts = function.result_ports
        elif operator and (operator.outputs or operator.name not in reading.catalog.borrowers):
            counts = output_counts(operator, attributes)
        else:
            counts = outputs.counts_in_use(definition.name) or {"": 1}
        activation = fused_activation(attributes)
        return Node(name, definition.op, operator, inputs, (), attributes, activation=activation), counts

    def _results(self, node: Node, definition: NodeDef, count: int) -> list[Value]:
        limits.PORTS.check(count, f"{self.reading.file}: node {node.name}")
        budget.spend(count * (budget.VALUE + len(node.name) // budget.TEXT_BYTES))
        values = [Value(f"{node.name}:{index}" if index else node.name) for index in range(count)]
        stated = definition.attributes.get("_output_shapes")
        for value, shape in zip(values, stated if isinstance(stated, list) else (), strict=False):
            # TensorFlow treats handles and tensor lists as scalars, but we give them the shape of what they hold.
            value.stored_shape = as_shape(shape) if shape or node.operator is None else None
        return values

    def name_outputs(self, results: Mapping[str, Value], inputs: Sequence[Value]) -> list[Value]:
        """Give values a signature's keys as their names. An input, a weight or a repeated value is copied for that."""
        free, named = {value for node in self.nodes for value in node.outputs}, []
        for key, value in results.items():
            if value not in free:
                copy = Node(
                    self.names.take(f"{key}/Identity"), "Identity", self.reading.catalog.get("Identity"), [value]
                )
                value = Value(key)
                copy.outputs = [value]
                self.nodes.append(copy)
            free.discard(value)
            value.name = key
            named.append(value)
        # A key may also be the name of another tensor, which then takes its full name.
        taken = {*results, *(value.name for value in inputs)}
        for value in free:
            value.name += ":0" if value.name in taken else ""
        return named

    def graph(self, name: str, inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """The graph of the layers that an output or an effect needs."""
        budget.spend_on_named(budget.GRAPH, name)
        writers: dict[Value | Node, Node] = {value: node for node in self.nodes for value in node.outputs}
        needed: set[Node] = set()
        waiting = [*outputs, *self._awaited]
        while waiting:
            wanted = waiting.pop()
            node = wanted if isinstance(wanted, Node) else writers.get(wanted)
            if node and node not in needed:
                needed.add(node)
                waiting += node.inputs
        nodes = [node for node in self.nodes if node in needed]
        assign_roles(nodes, outputs)
        if any("PartitionedCall/" in node.name for node in nodes):
            for node in nodes:
                node.scope = tuple(
                    filter(None, _CALL_NAME.sub("", node.name).split("/", limits.GRAPH_NESTING.most)[:-1])
                )
        graph = Graph(name, nodes, inputs, outputs)
        graph.effects = {node for node in nodes if node in self._awaited or not self._awaited.isdisjoint(node.outputs)}
        return graph
