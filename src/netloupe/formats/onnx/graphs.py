"""Building graphs from definitions. Each call of a function gets its own body, because its shapes may differ."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.catalog import Operator, Port
from netloupe.formats.onnx.body import Body, Header, Origin
from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.onnx.definitions import (
    Function,
    FunctionKey,
    GraphDefinition,
    NodeDefinition,
    Reference,
    TypeAttribute,
)
from netloupe.formats.onnx.faults import Faults
from netloupe.formats.onnx.names import Names, constant_value
from netloupe.formats.onnx.opsets import Operators
from netloupe.formats.onnx.quantization import Quantizer, fold_round_trips
from netloupe.formats.onnx.roles import assign_roles
from netloupe.formats.onnx.tensors import literal_tensor
from netloupe.model import Node, Tensor, Value
from netloupe.model.ordering import execution_order


class _Place(NamedTuple):
    """The context in which a graph is being built."""

    operators: Operators
    bindings: Mapping[str, Any]
    """The attributes of the innermost call."""
    calls: tuple[FunctionKey, ...] = ()
    depth: int = 0
    function_opsets: Mapping[str, int] | None = None


class _PassedGraph(NamedTuple):
    """A graph that a call passes to its function as an attribute. It is built where the function refers to it."""

    definition: GraphDefinition
    caller: _Place


GRAPH_ATTRIBUTES = (GraphDefinition, _PassedGraph)
_NOT_PLAIN = (Tensor, TypeAttribute, *GRAPH_ATTRIBUTES)
_NO_FUNCTION = ("", "", "")


class GraphBuilder:
    def __init__(
        self, header: Header, operators: Operators, functions: Mapping[FunctionKey, Function], faults: Faults
    ) -> None:
        self._header = header
        self._operators = operators
        self._functions = functions
        self._faults = faults
        self._quantizer = Quantizer()
        self._call_operators = {key: _call_operator(function) for key, function in functions.items()}
        self._expanded: set[FunctionKey] = set()
        self._work = 0
        """The number of layers, ports and attributes that expanding calls has added so far."""

    def main_graph(self, definition: GraphDefinition) -> Body:
        return self._graph(definition, _Place(self._operators, {}), None)

    def remaining_functions(self) -> list[Body]:
        """Build the functions that no call has expanded."""
        place = _Place(self._operators, {})
        return [self._instance(key, {}, place, None) for key in self._functions if key not in self._expanded]

    def _graph(self, definition: GraphDefinition, place: _Place, outer: Names | None) -> Body:
        names = Names(definition.types, outer)
        names.defined = {tensor.name: constant_value(tensor.name, tensor) for tensor in definition.initializers}
        # Old files list every initializer as an input too.
        parameters = [names.new_value(name) for name in definition.inputs if name not in names.defined]
        names.defined.update((value.name, value) for value in parameters)
        names.defined.pop("", None)
        listed = [self._node(entry, place, names) for entry in definition.nodes]
        nodes = self._join(listed, definition, place, names)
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
        graph.origin = Origin(definition, listed, self._header, place.function_opsets, place.bindings)
        if place.calls:
            self._work += 1 + len(names.defined) + len(definition.initializers) + len(parameters) + len(outputs)
        return graph

    def _join(self, nodes: list[Node], definition: GraphDefinition, place: _Place, names: Names) -> list[Node]:
        """Connect the layers' inputs and sort the layers, since a file may list a consumer before its producer."""
        unwritten = {value for node in nodes for value in node.outputs}
        is_ordered = True
        for entry, node in zip(definition.nodes, nodes, strict=True):
            node.inputs = [names.defined.get(name) or names.resolve(name) for name in entry.inputs]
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
        name = entry.name or next(filter(None, entry.outputs), entry.op)
        budget.spend_on_named(budget.LAYER, name)
        node = Node(name, entry.op, operator, (), outputs, scope=entry.scope)
        if entry.attributes:
            _set_attributes(node, bound_attributes(entry, place.bindings))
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
        key, bodies = (entry.domain, entry.op, entry.overload), {}
        if key not in self._functions:
            for name, value in (bound_attributes(entry, place.bindings) if place.calls else entry.attributes).items():
                if isinstance(value, GraphDefinition):
                    bodies[name] = self._graph(value, place._replace(depth=place.depth + 1), names)
                elif isinstance(value, _PassedGraph) and self._may_expand(node, place):
                    # The graph is the caller's code, so calling the same function from it is not recursion.
                    inner = value.caller._replace(calls=(*value.caller.calls, _NO_FUNCTION), depth=place.depth + 1)
                    bodies[name] = self._graph(value.definition, inner, names)
        elif key in place.calls:
            self._faults.recursion(node)
        elif self._may_expand(node, place):
            bodies["body"] = self._instance(key, bound_attributes(entry, place.bindings), place, names)
        if bodies:
            _attach(node, bodies)

    def _may_expand(self, node: Node, place: _Place) -> bool:
        if place.depth >= limits.GRAPH_NESTING.most:
            self._faults.not_expanded(node, limits.GRAPH_NESTING)
        elif self._work > limits.FUNCTION_EXPANSION.most:
            self._faults.not_expanded(node, limits.FUNCTION_EXPANSION)
        else:
            return True
        return False

    def _instance(self, key: FunctionKey, attributes: Mapping[str, Any], place: _Place, names: Names | None) -> Body:
        function, calls = self._functions[key], (*place.calls, key)
        self._expanded.add(key)
        self._work += len(function.defaults) + len(function.opsets)
        inner = _Place(self._operators.with_opsets(function.opsets), {}, calls, place.depth + 1, function.opsets)
        bindings = {**_passing(function.defaults, inner), **_passing(attributes, place)}
        # A function can't see its caller's values, but a graph that the caller passes to it can.
        has_graphs = any(isinstance(value, _PassedGraph) for value in bindings.values())
        return self._graph(function.body, inner._replace(bindings=bindings), names if has_graphs else None)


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


def _passing(attributes: Mapping[str, Any], caller: _Place) -> dict[str, Any]:
    return {name: _PassedGraph(v, caller) if isinstance(v, GraphDefinition) else v for name, v in attributes.items()}


def bound_attributes(entry: NodeDefinition, bindings: Mapping[str, Any]) -> dict[str, Any]:
    """A node's attributes with references resolved. A reference that the call does not supply is dropped."""
    values = ((name, bindings.get(v.name) if isinstance(v, Reference) else v) for name, v in entry.attributes.items())
    return {name: v for name, v in values if v is not None and not isinstance(v, Reference)}


def _set_attributes(node: Node, attributes: dict[str, Any]) -> None:
    """Set a layer's attributes. Tensor attributes become weights; graph attributes become bodies later."""
    tensors = []
    for name in [name for name, value in attributes.items() if isinstance(value, _NOT_PLAIN)]:
        value = attributes.pop(name)
        if isinstance(value, TypeAttribute):
            attributes[name] = value.text
        elif isinstance(value, Tensor):
            tensors.append(value)
            if value.role == "constant":  # otherwise an earlier copy of the function has set its role
                value.name, value.label = value.name or f"{node.name}.{name}", name
    node.attributes, node.stored_weights = attributes, tensors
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
    """Attach subgraphs to a layer. Their captured values become its inputs, and their learned weights its weights."""
    for name, body in bodies.items():
        body.name, body.parent, body.argument_count = body.name or f"{node.name}.{name}", node, len(node.inputs)
    listed = set(node.inputs)
    captured = dict.fromkeys(outer for body in bodies.values() for outer, _ in body.captures if outer not in listed)
    node.inputs, node.subgraphs = [*node.inputs, *captured], bodies
    held = (tensor for body in bodies.values() for layer in body.nodes for tensor in layer.stored_weights or ())
    learned = (tensor for tensor in held if tensor.role not in ("shape", "constant"))
    node.stored_weights = list(dict.fromkeys([*(node.stored_weights or ()), *learned]))
