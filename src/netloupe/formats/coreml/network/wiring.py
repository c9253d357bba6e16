"""Connecting layers by the names of their values.

A branch or a loop has no ports in the file: its bodies read and write the names of the enclosing network. We give it
inputs for what the bodies read, and outputs for what they write if a later layer needs it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from netloupe import budget
from netloupe.formats.coreml.network.layers import Network, Record, may_write, must_write, reads_of
from netloupe.formats.coreml.reading import Reading
from netloupe.model import Finding, Graph, Node, Value

Values = dict[str, Value]


class Wiring:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.bodies: list[Graph] = []

    def wire(self, network: Network, values: Values, needed: Iterable[str]) -> list[Node]:
        """Connect a network's layers, adding what they write to `values`.

        `needed` are the names read after the last.
        """
        results = _results_of_control(network, needed)
        written: set[str] = set()
        for index, record in enumerate(network.records):
            node = record.node
            node.inputs = [_read(values, name) for name in record.inputs]
            if "if" in record.bodies:
                self._branch(record, values, results[index])
            elif "body" in record.bodies:
                self._loop(record, values, results[index])
            else:
                shapes = record.shapes if len(record.shapes) == len(record.outputs) else [None] * len(record.outputs)
                node.outputs = list(map(Value, record.outputs, shapes))
                self._check_names(node, written)
            values.update((value.name, value) for value in node.outputs)
        return [record.node for record in network.records]

    def _check_names(self, node: Node, written: set[str]) -> None:
        repeated = [value.name for value in node.outputs if value.name in written]
        written.update(value.name for value in node.outputs)
        if repeated and node.op != "Copy":
            message = f"writes {repeated[0]}, as an earlier layer does. Only a Copy may do that."
            self.reading.findings.append(Finding("warning", "repeated-value", message, node))

    def _branch(self, record: Record, values: Values, results: list[str]) -> None:
        """Connect a branch. Both bodies take the same operands, and each passes on what only the other writes."""
        node, surely = record.node, must_write(record)
        captured = [name for body in record.bodies.values() for name in body.reads]
        operands = list(dict.fromkeys([*captured, *(name for name in results if name not in surely)]))
        node.inputs = [*(node.inputs[:1] or [Value("", absent=True)]), *(_read(values, name) for name in operands)]
        graphs = {}
        for role in ("if", "else"):
            inner = {name: Value(name) for name in operands}
            inputs, nodes = list(inner.values()), self.wire(record.bodies[role], inner, results)
            graphs[role] = Graph(f"{node.name}/{role}", nodes, inputs, [_read(inner, name) for name in results])
        self._finish(node, graphs, results)

    def _loop(self, record: Record, values: Values, results: list[str]) -> None:
        """Connect a loop. Its inputs are the count, if any, then the states that change, and then the other states.

        A state that the body writes before anything reads it has no initial value, so its input is absent.
        """
        node, condition, body = record.node, record.bodies["condition"], record.bodies["body"]
        flag, read = node.attributes.get("conditionVar"), condition.reads | body.reads
        changing = list(dict.fromkeys([*results, *(name for name in read if name in body.may_write)]))
        states = list(dict.fromkeys([*changing, *read]))
        count = node.inputs[:1]
        node.attributes = {**node.attributes, **({"hasCount": True} if count else {})}
        # A value that the condition passes to the body is not a state. The lowering refuses such a loop.
        inside = set(condition.may_write) - set(condition.reads)
        firsts = (
            _read(values, name) if name in values or (name in read and name not in inside) else Value("", absent=True)
            for name in states
        )
        node.inputs = [*count, *firsts]
        inner = {name: Value(name) for name in states}
        inputs, nodes = list(inner.values()), self.wire(body, inner, changing)
        if not flag:
            next_condition = Value("goes on")
            outputs = [next_condition, *(inner[name] for name in changing)]
            graphs = {"body": Graph(f"{node.name}/body", nodes, [Value("round"), next_condition, *inputs], outputs)}
        else:
            is_counted, outputs = bool(count or node.attributes.get("maxLoopIterations")), [inner[n] for n in states]
            if is_counted:
                inputs.append(Value("rounds left"))
                nodes.append(self.implied("LoopCounter", f"{node.name}/count", inputs[-1:], ["rounds left"]))
                outputs += nodes[-1].outputs
            graphs = {
                "condition": self._condition(record, states, flag, is_counted),
                "body": Graph(f"{node.name}/body", nodes, inputs, outputs),
            }
            if shared := [name for name in states if name in condition.may_write]:
                node.attributes = {**node.attributes, "writtenByCondition": shared}
        self._finish(node, graphs, changing)

    def _condition(self, record: Record, states: Sequence[str], flag: str, is_counted: bool) -> Graph:
        name, inner = record.node.name, {name: Value(name) for name in states}
        left = [Value("rounds left")] if is_counted else []
        inputs, nodes = [*inner.values(), *left], self.wire(record.bodies["condition"], inner, [flag])
        test = self.implied("LoopCondition", f"{name}/test", [_read(inner, flag), *left], ["goes on"])
        return Graph(f"{name}/condition", [*nodes, test], inputs, test.outputs)

    def _finish(self, node: Node, graphs: dict[str, Graph], results: Sequence[str]) -> None:
        budget.spend(budget.VALUE * (3 * len(node.inputs) + len(results)))
        node.subgraphs, node.outputs = graphs, list(map(Value, results))
        held = (tensor for graph in graphs.values() for layer in graph.nodes for tensor in layer.stored_weights or ())
        node.stored_weights = [tensor for tensor in held if tensor.role != "constant"]
        self.bodies += graphs.values()

    def implied(
        self, op: str, name: str, inputs: Sequence[Value], outputs: Sequence[str], **attributes: object
    ) -> Node:
        """A layer for work that Core ML does although the file lists no layer for it."""
        return Node(name, op, self.reading.catalog.get(op), inputs, list(map(Value, outputs)), attributes)


def _read(values: Values, name: str) -> Value:
    """The value of a name. If nothing has written it, the value has no producer, which `check` reports."""
    return values.get(name) or Value(name)


def _results_of_control(network: Network, needed: Iterable[str]) -> dict[int, list[str]]:
    """For each branch and loop, by index, the names that it may write and that are read after it."""
    results, live = {}, set(needed)
    for index in reversed(range(len(network.records))):
        record = network.records[index]
        if record.bodies:
            results[index] = [name for name in may_write(record) if name in live]
        live -= must_write(record)
        live.update(reads_of(record))
    return results
