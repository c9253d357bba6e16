"""Joining definitions into graphs. Each call of a function gets a body of its own, since its shapes are its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.catalog import Operator, Port
from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.onnx.definitions import Function, FunctionKey, GraphDefinition, NodeDefinition, Reference
from netloupe.formats.onnx.faults import Faults
from netloupe.formats.onnx.names import Names, constant_value
from netloupe.formats.onnx.opsets import Operators
from netloupe.formats.onnx.quantization import Quantizer, fold_round_trips
from netloupe.formats.onnx.roles import assign_roles
from netloupe.formats.onnx.tensors import literal_tensor
from netloupe.model import Node, Tensor, Value
from netloupe.model.ordering import execution_order


class _Place(NamedTuple):
    """Where a graph is being built."""

    operators: Operators
    bindings: Mapping[str, Any]
    """The attributes of the innermost call."""
    calls: tuple[FunctionKey, ...] = ()
    depth: int = 0


class GraphBuilder:
    def __init__(self, operators: Operators, functions: Mapping[FunctionKey, Function], faults: Faults) -> None:
        self._operators = operators
        self._functions = functions
        self._faults = faults
        self._quantizer = Quantizer()
        self._call_operators = {key: _call_operator(function) for key, function in functions.items()}
        self._expanded: set[FunctionKey] = set()
        self._work = 0
        """The layers, ports and attributes that calls have added so far."""

    def main_graph(self, definition: GraphDefinition) -> Body:
        return self._graph(definition, _Place(self._operators, {}), None)

    def remaining_functions(self) -> list[Body]:
        """The functions that no call has shown."""
        place = _Place(self._operators, {})
        return [self._instance(key, {}, place) for key in self._functions if key not in self._expanded]

    def _graph(self, definition: GraphDefinition, place: _Place, outer: Names | None) -> Body:
        names = Names(definition.types, outer)
        names.defined = {tensor.name: constant_value(tensor.name, tensor) for tensor in definition.initializers}
        # Old files list every initializer as an input too.
        parameters = [names.new_value(name) for name in definition.inputs if name not in names.defined]
        names.defined.update((value.name, value) for value in parameters)
        names.defined.pop("", None)
        nodes = self._nodes(definition, place, names)
        outputs = [names.resolve(name) for name in definition.outputs]
        self._quantizer.annotate(nodes)
        assign_roles(nodes, outputs, self._quantizer.codes)
        fold_round_trips(nodes, outputs)
        held = {tensor for node in nodes for tensor in node.stored_weights or ()}
        loose = [tensor for tensor in definition.initializers if tensor not in held]
        captured = [inner for _, inner in names.captures if inner.constant is None]
        budget.spend_on_named(budget.GRAPH, definition.name)
        graph = Body(definition.name, nodes, [*parameters, *captured], outputs, loose)
        graph.parameters, graph.captures = parameters, names.captures
        if place.calls:
            self._work += 1 + len(names.defined) + len(definition.initializers) + len(parameters) + len(outputs)
        return graph

    def _nodes(self, definition: GraphDefinition, place: _Place, names: Names) -> list[Node]:
        """All outputs are defined first, because files do not always list a writer before its readers."""
        nodes = [self._node(entry, place, names) for entry in definition.nodes]
        unwritten = {value for node in nodes for value in node.outputs}
        is_ordered = True
        for entry, node in zip(definition.nodes, nodes, strict=True):
            node.inputs = [names.defined.get(name) or names.resolve(name) for name in entry.inputs]
            self._faults.check_attributes(node)
            if entry.attributes or self._functions:
                self._add_bodies(node, entry, place, names)
            is_ordered = is_ordered and unwritten.isdisjoint(node.inputs)
            for value in node.outputs:
                unwritten.discard(value)
                if value.name and names.defined[value.name] is not value:
                    self._faults.repeated_value(node, value)
                    names.defined[value.name] = value
        return nodes if is_ordered else execution_order(nodes)

    def _node(self, entry: NodeDefinition, place: _Place, names: Names) -> Node:
        operator = self._call_operators.get((entry.domain, entry.op, entry.overload))
        operator = operator or place.operators.find(entry.domain, entry.op)
        outputs = [names.new_value(name) for name in entry.outputs]
        budget.spend_on_named(budget.LAYER, entry.name)
        node = Node(entry.name, entry.op, operator, (), outputs, scope=entry.scope)
        if entry.attributes:
            _set_attributes(node, _bound(entry.attributes, place.bindings))
        if operator and operator.kind == "constant" and outputs:
            _hold_constant(node, outputs)
        for value in outputs:
            if value.name:
                names.defined.setdefault(value.name, value)
        if place.calls:
            lengths = (len(value) for value in node.attributes.values() if isinstance(value, list | str))
            self._work += 1 + len(entry.inputs) + len(entry.outputs) + len(entry.attributes) + sum(lengths) // 16
        return node

    def _add_bodies(self, node: Node, entry: NodeDefinition, place: _Place, names: Names) -> None:
        bodies = {
            name: self._graph(value, place._replace(depth=place.depth + 1), names)
            for name, value in entry.attributes.items()
            if isinstance(value, GraphDefinition)
        }
        key = (entry.domain, entry.op, entry.overload)
        if key in self._functions:
            if key in place.calls:
                self._faults.recursion(node)
            elif place.depth >= limits.GRAPH_NESTING.most:
                self._faults.not_expanded(node, limits.GRAPH_NESTING)
            elif self._work > limits.FUNCTION_EXPANSION.most:
                self._faults.not_expanded(node, limits.FUNCTION_EXPANSION)
            else:
                bodies["body"] = self._instance(key, _bound(entry.attributes, place.bindings), place)
        if bodies:
            _attach(node, bodies)

    def _instance(self, key: FunctionKey, attributes: Mapping[str, Any], place: _Place) -> Body:
        function = self._functions[key]
        self._expanded.add(key)
        self._work += len(function.defaults) + len(function.opsets)
        operators = self._operators.with_opsets(function.opsets)
        inner = _Place(operators, {**function.defaults, **attributes}, (*place.calls, key), place.depth + 1)
        return self._graph(function.body, inner, None)


def _call_operator(function: Function) -> Operator:
    return Operator(
        function.body.name,
        kind="call",
        category="Control",
        summary=function.summary or "Calls a function that the model defines.",
        inputs=tuple(Port(name, optional=True) for name in function.body.inputs),
        outputs=tuple(Port(name, optional=True) for name in function.body.outputs),
        rule="call",
    )


def _bound(attributes: Mapping[str, Any], bindings: Mapping[str, Any]) -> dict[str, Any]:
    """With references resolved, and without graphs."""
    values = ((name, bindings.get(v.name) if isinstance(v, Reference) else v) for name, v in attributes.items())
    return {name: v for name, v in values if v is not None and not isinstance(v, GraphDefinition | Reference)}


def _set_attributes(node: Node, attributes: dict[str, Any]) -> None:
    """A tensor among them becomes a weight."""
    tensors = {name: value for name, value in attributes.items() if isinstance(value, Tensor)}
    for name, tensor in tensors.items():
        del attributes[name]
        if tensor.role == "constant":  # else an earlier copy of its function has described it
            tensor.name, tensor.label = tensor.name or f"{node.name}.{name}", name
    node.attributes, node.stored_weights = attributes, list(tensors.values())
    activation = attributes.get("activation")
    if isinstance(activation, str):
        node.activation = OperatorExtra.of(node.operator).activations.get(activation)


def _hold_constant(node: Node, outputs: list[Value]) -> None:
    name = outputs[0].name
    literals = (literal_tensor(name, literal) for literal in node.attributes.values())
    tensor = next(iter(node.stored_weights or ()), None) or next(literals, None)
    if tensor is not None and name:
        tensor.name = name
        node.stored_weights, outputs[0] = [tensor], constant_value(name, tensor)


def _attach(node: Node, bodies: dict[str, Body]) -> None:
    """What the bodies capture flows into their layer, and what they have learned counts among its weights."""
    for name, body in bodies.items():
        body.name, body.parent, body.argument_count = body.name or f"{node.name}.{name}", node, len(node.inputs)
    listed = set(node.inputs)
    captured = dict.fromkeys(outer for body in bodies.values() for outer, _ in body.captures if outer not in listed)
    node.inputs, node.subgraphs = [*node.inputs, *captured], bodies
    held = (tensor for body in bodies.values() for layer in body.nodes for tensor in layer.stored_weights or ())
    learned = (tensor for tensor in held if tensor.role not in ("shape", "constant"))
    node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *learned]))
