"""Making a layer of each leaf module, with as many inputs and outputs as flow through it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator
from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.early_shapes import EarlyShapes, InputShapes
from netloupe.formats.bigdl.flows import Flow, Open, Table, elements, is_table, mirrored, new_value, tensors
from netloupe.formats.bigdl.module import Module
from netloupe.formats.bigdl.runs import Run, note_repetition, note_run
from netloupe.formats.bigdl.tensors import Tensors
from netloupe.formats.bigdl.weights import leaf_weights
from netloupe.model import Finding, Graph, Node, Shape, Value
from netloupe.ops.dims import product
from netloupe.rules import Semantics

BuildBody = Callable[[Module, Flow, Callable[[Value], Shape | None]], Graph]
"""Builds an inner module's graph, from the layer's input flow and a function that gives each tensor's shape."""


class Place(NamedTuple):
    """Where in the tree of containers a module is."""

    scope: tuple[str, ...] = ()
    repeats: dict[int, Node] | None = None
    """Inside a MapTable: the layers made so far, keyed by their module's offset in the file."""


@dataclass
class Shared:
    """What all graphs of one model have in common."""

    file_name: str
    file_size: int
    catalog: Catalog
    sizes: Mapping[str, Shape]
    semantics: Semantics
    tensors: Tensors = field(default_factory=Tensors)
    findings: list[Finding] = field(default_factory=list)
    bodies: list[Graph] = field(default_factory=list)
    spent: int = 0
    variants: dict[tuple[str, str], Operator] = field(default_factory=dict)

    def with_rule(self, operator: Operator, rule: str) -> Operator:
        """A copy of a catalogue entry with another rule. It is cached, so that its layers share lowerings."""
        if (operator.name, rule) not in self.variants:
            is_identity = operator.kind == "input" and rule == "route"
            base = replace(operator, kind="identity", category="Tensor") if is_identity else operator
            self.variants[operator.name, rule] = replace(base, rule=rule)
        return self.variants[operator.name, rule]

    def spend(self, amount: int) -> None:
        """Charge for layers and ports, which tables can multiply beyond the file's size. A plain layer costs three."""
        self.spent += amount
        limits.LAYERS.check(self.spent // 3, self.file_name)
        limits.TABLE_EXPANSION.check(self.spent - self.file_size // 4, self.file_name)


class Leaves:
    """The layers of one graph."""

    def __init__(self, shared: Shared, inputs: InputShapes, build_body: BuildBody) -> None:
        self.shared = shared
        self.file_name = shared.file_name
        self.nodes: list[Node] = []
        self._build_body = build_body
        self._shapes = EarlyShapes(shared.semantics, self.nodes, inputs)

    def least_inputs(self, flow: Flow) -> int:
        """The least length of a model input that must be a table: two, or as many as the user gives sizes for."""
        if not isinstance(flow, Open) or not flow.is_input:
            return 0
        return next(number for number in count(2) if f"{flow.name}{number + 1}" not in self.shared.sizes)

    def add(self, module: Module, flow: Flow, place: Place) -> Flow:
        operator = module.operator(self.shared.catalog)
        if operator and operator.kind == "input":
            if isinstance(flow, Open) and flow.is_declared and not flow.is_read:
                flow.ports = []
                self._append(Node(module.name, module.op, operator, (), flow.ports, scope=place.scope))
                return flow
            operator = self.shared.with_rule(operator, "route")
        elif operator and (rule := module.other_rule(operator.rule)):
            operator = self.shared.with_rule(operator, rule)
        if operator and (len(operator.inputs) > 1 or any(port.variadic for port in operator.inputs)):
            elements(flow, self.least_inputs(flow))
        node = self._earlier_run(module.message.start, place) or self._node(module, operator, flow, place)
        if operator and operator.rule == "route":
            return self._route(node, flow)
        inputs = list(tensors(flow))
        length = self._output_count(node, inputs)
        if length is None:
            return self._open_output(node, inputs)
        outputs = self._connect(node, inputs, length)
        if operator and operator.rule == "tf_cast" and outputs:
            outputs[0].stored_dtype = module.result_dtype()
        return outputs[0] if length == 1 and not _gives_table(operator) else Table(outputs, self.file_name)

    def add_bottle_part(self, module: Module, flow: Flow, place: Place, original: Value | None) -> Value:
        """Add half of a Bottle, which merges leading axes before its child, and restores those of `original` after."""
        key = -module.message.start - 1 if original else module.message.start
        node = self._earlier_run(key, place)
        if node is None:
            operator = module.operator(self.shared.catalog)
            name, attributes = f"{module.name}/{'restore' if original else 'merge'}", module.attributes(operator)
            operator = operator and (self.shared.with_rule(operator, "bottle_end") if original else operator)
            node = self._append(Node(name, module.op, operator, [], [], attributes, scope=place.scope), place, key)
        return self._connect(node, [*tensors(flow), *filter(None, [original])], 1)[0]

    def _earlier_run(self, key: int, place: Place) -> Node | None:
        """The layer that a MapTable has made for the same module before."""
        node = place.repeats.get(key) if place.repeats else None
        if node:
            self._shapes.forget(node)
            note_repetition(node, self.shared.semantics)
        return node

    def _append(self, node: Node, place: Place | None = None, key: int = 0) -> Node:
        budget.spend_on_named(budget.LAYER, node.name)
        node.index = len(self.nodes)
        self.nodes.append(node)
        if place and place.repeats is not None:
            place.repeats[key] = node
        return node

    def _node(self, module: Module, operator: Operator | None, flow: Flow, place: Place) -> Node:
        attributes = module.attributes(operator) | _cell_settings(module)
        bodies = {
            name: self._build_body(inner, flow, functools.partial(self._body_input_shape, operator, len(self.nodes)))
            for name, inner in _inner_modules(module, operator)
        }
        if bodies:
            weights = list(
                dict.fromkeys(t for body in bodies.values() for n in body.nodes for t in n.stored_weights or ())
            )
        else:
            weights = leaf_weights(module, operator, attributes, self.shared.tensors) if module.is_leaf else []
        node = Node(module.name, module.op, operator, [], [], attributes, weights, scope=place.scope, subgraphs=bodies)
        return self._append(node, place, module.message.start)

    def _body_input_shape(self, operator: Operator | None, index: int, value: Value) -> Shape | None:
        shape = self._shapes.shape(value, index)
        merges_steps = operator is not None and operator.rule == "time_distributed"
        return (product(shape[:2]), *shape[2:]) if shape and merges_steps else shape

    def _connect(self, node: Node, inputs: list[Value], length: int | None, passed: range | None = None) -> list[Value]:
        """Give a layer the ports of one run, and return its new outputs. See `Run` for `length` and `passed`."""
        outputs = [new_value(name) for name in _names(node, length or 0)]
        self.shared.spend(len(inputs) + len(outputs))
        note_run(node, Run(len(inputs), length, passed))
        _growing(node.inputs).extend(inputs)
        _growing(node.outputs).extend(outputs)
        return outputs

    def _route(self, node: Node, flow: Flow) -> Flow:
        """Connect a layer that passes on all or some of its inputs."""
        chosen, skipped = self._chosen(node, flow) or (None, 0)
        inputs = list(tensors(flow))
        if chosen is None:
            return self._open_output(node, inputs)
        length = sum(1 for _ in tensors(chosen))
        passed = None if length == len(inputs) else range(skipped, skipped + length)
        unused = iter(self._connect(node, inputs, length, passed))
        return mirrored(chosen, lambda _: next(unused), self.file_name)

    def _chosen(self, node: Node, flow: Flow) -> tuple[Flow, int] | None:
        """The flow that a layer passes on, and how many tensors precede it; `None` if these are not known to exist."""
        how = OperatorExtra.of(node.operator).table
        if how not in ("select", "narrow"):
            return Table(tensors(flow), self.file_name) if how == "flatten" else flow, 0
        first, length = node.get("index" if how == "select" else "offset"), node.get("length", 1)
        if not isinstance(first, int) or not isinstance(length, int):
            return None
        items = elements(flow, first + max(length, 1) - 1)
        if min(first, length) < 0 and not isinstance(flow, Table):
            return None
        first += len(items) if first < 0 else 0  # BigDL's own rule: -1 is the last but one
        last = first + length - 1 if length >= 0 else len(items) + length + 1
        if not is_table(flow) or not 1 <= first <= last <= len(items):
            return None
        skipped = sum(1 for item in items[: first - 1] for _ in tensors(item))
        return items[first - 1] if how == "select" else Table(items[first - 1 : last], self.file_name), skipped

    def _open_output(self, node: Node, inputs: list[Value]) -> Open:
        self._connect(node, inputs, None)
        output = Open(node.name, self.shared.spend)
        output.ports = _growing(node.outputs)
        return output

    def _output_count(self, node: Node, inputs: list[Value]) -> int | None:
        operator = node.operator
        if operator is None or not operator.rule:
            return None
        if node.subgraphs:
            return len(next(iter(node.subgraphs.values())).outputs)
        if not _gives_table(operator):
            return max(len(operator.outputs), 1)
        return self._shapes.table_length(node, inputs[0]) if inputs else None


def _growing(ports: Sequence[Value]) -> list[Value]:
    """A layer's ports as a mutable list. They start empty, and are filled until the graph is built."""
    return cast("list[Value]", ports)


def _gives_table(operator: Operator | None) -> bool:
    return operator is not None and any(port.variadic for port in operator.outputs)


def _names(node: Node, length: int) -> list[str]:
    start = len(node.outputs)
    return [node.name if start + length == 1 else f"{node.name}:{start + index + 1}" for index in range(length)]


def _inner_modules(module: Module, operator: Operator | None) -> Iterator[tuple[str, Module]]:
    if body := OperatorExtra.of(operator).body:
        yield from ((body, inner) for inner in module.inner(body)[:1])


def _cell_settings(module: Module) -> dict[str, Any]:
    """The settings of a recurrent layer's cell, which are shown as the layer's own attributes."""
    for cell in module.inner("topology")[:1]:
        activations = {name: inner.op for name in ("activation", "innerActivation") for inner in cell.inner(name)}
        return {"cell": cell.op, **cell.attributes(None), **activations}
    return {}
