"""One operation as a layer, with its values in the order of the catalogue's ports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import Any

from netloupe.catalog import Port
from netloupe.formats.paddle.catalog import Operators
from netloupe.formats.paddle.program import Operation
from netloupe.model import Node, Value
from netloupe.model.unique_names import UniqueNames

Values = Mapping[str, list[Value]]

_MAX_LITERAL = 64


def literal_of(node: Node) -> list[Any] | None:
    """The elements of a short constant, which its consumers may take as a setting."""
    rule, attributes = node.operator.rule if node.operator else "", node.attributes
    if rule == "fill" and attributes.get("shape") in ([], [1]):
        value, dtype = attributes.get("value"), str(attributes.get("dtype"))
        is_whole = "int" in dtype and isinstance(value, float) and abs(value) < 2**64
        numbers = [int(value) if is_whole and isinstance(value, float) else value]
    elif rule == "listed_values" and not (isinstance(shape := attributes.get("shape"), list) and len(shape) > 1):
        numbers = attributes.get("values", attributes.get("value"))
    else:
        return None
    is_short = isinstance(numbers, list) and len(numbers) <= _MAX_LITERAL
    return numbers if is_short and all(isinstance(number, int | float) for number in numbers) else None


class LayerMaker:
    def __init__(self, operators: Operators) -> None:
        self._operators = operators
        self._names = UniqueNames("@")

    @staticmethod
    def take_setting(operation: Operation, port: str, literals: Sequence[list[Any] | None]) -> bool:
        """Turn a port's inputs into an attribute if they are all constants. Returns whether they were."""
        if operation.operator is None or None in literals:
            return False
        numbers = [number for literal in literals for number in literal or ()]
        form = operation.operator.attribute_by_name[port].type
        if form.startswith("int"):
            numbers = [int(each) if isinstance(each, float) and each.is_integer() else each for each in numbers]
        operation.attributes[port] = numbers if form.endswith("[]") or len(numbers) != 1 else numbers[0]
        return True

    @staticmethod
    def is_side(operation: Operation, port: str) -> bool:
        """Whether an output port holds something other than the operation's main result."""
        ports = operation.operator.outputs if operation.operator else ()
        return port != (ports[0].name if ports else next(iter(operation.outputs)))

    def node(self, operation: Operation, inputs: list[Value], outputs: list[Value]) -> Node:
        name = operation.name or next((value.name for value in outputs if not value.absent), operation.type)
        op, operator, attributes = operation.type, operation.operator, operation.attributes
        return Node(self._names.take(name), op, operator, inputs, outputs, attributes, scope=operation.scope)

    def layer(self, operation: Operation, inputs: Values, outputs: Values, nodes: list[Node]) -> Node:
        """Add an operation's layer to `nodes`, after any layers that join a list of sizes for it."""
        operator = operation.operator
        taken, given = (operator.inputs, operator.outputs) if operator else ((), ())
        counts = Counter(port.name for port in taken) if any(len(each) > 1 for each in inputs.values()) else {}
        for port in taken if counts else ():
            if len(inputs.get(port.name, ())) > counts[port.name] == 1 and port.role == "shape" and not port.variadic:
                inputs = {**inputs, port.name: [self._helper("combine", inputs[port.name], operation, nodes)]}
        listed, others = _in_order(taken, inputs)
        if others and taken:
            operation.attributes["other_inputs"] = others
        node = self.node(operation, listed, _in_order(given, outputs)[0])
        nodes.append(node)
        return node

    def copy(self, value: Value, name: str, nodes: list[Node]) -> Value:
        """Add a copying layer, for an output that is also an input, a weight or another output."""
        return self._helper("fetch", [value], Operation("", None, {}, {}, {}, name), nodes)

    def _helper(self, op: str, inputs: list[Value], owner: Operation, nodes: list[Node]) -> Value:
        name = self._names.take(f"{owner.name or next(iter(owner.writes()), owner.type)}/{op}")
        result = Value(name)
        nodes.append(Node(name, op, self._operators.of_json(op), inputs, [result], scope=owner.scope))
        return result


def _in_order(ports: Sequence[Port], values: Values) -> tuple[list[Value], list[str]]:
    """The values in port order, and the names of those that no port takes, which come last."""
    listed: list[Value | None] = []
    counts = dict.fromkeys(values, 0)
    for port in ports:
        if port.name in counts:
            part = values[port.name][counts[port.name] : None if port.variadic else counts[port.name] + 1]
            counts[port.name] += len(part)
            listed += part or [None]
        else:
            listed.append(None)
    others = [name for name, count in counts.items() if count < len(values[name])]
    listed += [value for name in others for value in values[name][counts[name] :]]
    while listed and listed[-1] is None:
        listed.pop()
    return [value or Value("", absent=True) for value in listed], others


def without_unused(nodes: Sequence[Node], outputs: Sequence[Value] | None, literals: Container[Value]) -> list[Node]:
    """Leave out the constants that nothing reads, and the side results, such as those that are kept for training."""
    read = {value for node in nodes for value in node.inputs}.union(outputs or ())
    kept = []
    for node in nodes:
        results = list(node.outputs)
        if len(results) > 1 and node.operator:
            while len(results) > 1 and results[-1] not in read and _is_optional(node, len(results) - 1):
                results.pop()
            node.outputs = results
        if not results or results[0] in read or results[0] not in literals:
            kept.append(node)
    return kept


def _is_optional(node: Node, index: int) -> bool:
    port = node.operator.output_port(index) if node.operator else None
    return port.optional if port else bool(node.operator and node.operator.outputs)
