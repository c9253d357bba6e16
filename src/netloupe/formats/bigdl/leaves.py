"""Making a layer of each leaf module, with as many inputs and outputs as flow through it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from netloupe import limits
from netloupe.catalog import Catalog, Operator
from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.flows import LONGEST_TABLE, Flow, Open, Table, elements, is_table, mirrored, tensors
from netloupe.formats.bigdl.module import Module
from netloupe.formats.bigdl.shapes import Evaluator, Run
from netloupe.formats.bigdl.shapes.axes import table_length
from netloupe.formats.bigdl.shapes.windows import unpacked_settings
from netloupe.formats.bigdl.tensors import Tensors
from netloupe.formats.bigdl.weights import leaf_weights
from netloupe.model import Finding, Graph, Node, Shape, Value


class Place(NamedTuple):
    scope: tuple[str, ...] = ()
    repeats: dict[int, Node] | None = None
    """Inside a MapTable: the layers so far, by their place in the file."""


@dataclass
class Shared:
    """What all graphs of one model have in common."""

    file_name: str
    file_size: int
    catalog: Catalog
    sizes: Mapping[str, Shape]
    evaluator: Evaluator
    tensors: Tensors = field(default_factory=Tensors)
    findings: list[Finding] = field(default_factory=list)
    bodies: list[Graph] = field(default_factory=list)
    spent: int = 0

    def spend(self, amount: int) -> None:
        """Tables multiply edges beyond the size of the file. A plain layer costs three: itself and its ports."""
        self.spent += amount
        limits.LAYERS.check(self.spent // 3, self.file_name)
        limits.TABLE_EXPANSION.check(self.spent - self.file_size // 4, self.file_name)


class Leaves:
    """The layers of one graph."""

    def __init__(self, shared: Shared, build_body: Callable[[Module, Flow], Graph]) -> None:
        self.shared = shared
        self.file_name = shared.file_name
        self.nodes: list[Node] = []
        self._build_body = build_body
        self._sized = 0
        self._probed: dict[Value, Shape | None] = {}

    def least_inputs(self, flow: Flow) -> int:
        """Where the model's input must be a table, it has two elements, or as many as the user gives sizes for."""
        if not isinstance(flow, Open) or not flow.is_input:
            return 0
        return next(number for number in count(2) if f"{flow.name}{number + 1}" not in self.shared.sizes)

    def add(self, module: Module, flow: Flow, place: Place) -> Flow:
        operator = module.operator(self.shared.catalog)
        if operator and operator.kind == "input":
            if isinstance(flow, Open) and flow.is_declared and not flow.is_read:
                flow.ports = []
                self.nodes.append(Node(module.name, module.op, operator, (), flow.ports, scope=place.scope))
                return flow
            operator = replace(operator, kind="identity", category="Tensor", rule="route")
        if operator and (len(operator.inputs) > 1 or any(port.variadic for port in operator.inputs)):
            elements(flow, self.least_inputs(flow))
        node = self._node(module, operator, flow, place)
        if operator and operator.rule == "route":
            return self._route(node, flow)
        inputs = list(tensors(flow))
        length = self._output_count(node, inputs)
        outputs = [Value(name) for name in _names(node, length or 0)]
        if length is None:
            return self._open_output(node, inputs)
        self._connect(node, Run(inputs, outputs))
        return outputs[0] if length == 1 and not _gives_table(operator) else Table(outputs, self.file_name)

    def add_bottle_end(self, module: Module, flow: Flow, place: Place, original: Value | None) -> Value:
        """A Bottle merges leading axes before its child, and afterwards restores those of `original`."""
        operator = module.operator(self.shared.catalog)
        name = f"{module.name}/{'restore' if original else 'merge'}"
        node = Node(name, module.op, operator, [], [], module.attributes(operator), scope=place.scope)
        self.nodes.append(node)
        output = Value(name)
        self._connect(node, Run(list(tensors(flow)), [output], like=[original] if original else []))
        return output

    def _node(self, module: Module, operator: Operator | None, flow: Flow, place: Place) -> Node:
        if place.repeats and module.message.start in place.repeats:
            return place.repeats[module.message.start]
        attributes = unpacked_settings(module.attributes(operator)) | _cell_settings(module)
        bodies = {name: self._build_body(inner, flow) for name, inner in _inner_modules(module, operator)}
        if bodies:
            weights = list(
                dict.fromkeys(t for body in bodies.values() for n in body.nodes for t in n.stored_weights or ())
            )
        else:
            weights = leaf_weights(module, operator, attributes, self.shared.tensors) if module.is_leaf else []
        node = Node(module.name, module.op, operator, [], [], attributes, weights, scope=place.scope, subgraphs=bodies)
        self.nodes.append(node)
        if place.repeats is not None:
            place.repeats[module.message.start] = node
        return node

    def _connect(self, node: Node, run: Run) -> None:
        self.shared.spend(len(run.inputs) + len(run.outputs))
        self.shared.evaluator.add_run(node, run)
        _growing(node.inputs).extend(run.inputs)
        _growing(node.outputs).extend(run.outputs)

    def _route(self, node: Node, flow: Flow) -> Flow:
        """A layer that passes on all, or some, of what it gets."""
        chosen = self._chosen(node, flow)
        inputs = list(tensors(flow))
        if chosen is None:
            return self._open_output(node, inputs)
        like = list(tensors(chosen))
        outputs = [Value(name) for name in _names(node, len(like))]
        self._connect(node, Run(inputs, outputs, like))
        unused = iter(outputs)
        return mirrored(chosen, lambda _: next(unused), self.file_name)

    def _chosen(self, node: Node, flow: Flow) -> Flow | None:
        """`None` if the layer asks for elements that are not known to be there."""
        how = OperatorExtra.of(node.operator).table
        if how not in ("select", "narrow"):
            return Table(tensors(flow), self.file_name) if how == "flatten" else flow
        first, length = node.get("index" if how == "select" else "offset"), node.get("length", 1)
        if not isinstance(first, int) or not isinstance(length, int):
            return None
        items = elements(flow, first + max(length, 1) - 1)
        if min(first, length) < 0 and not isinstance(flow, Table):
            return None
        first += len(items) if first < 0 else 0  # the library's own rule: -1 is the last but one
        last = first + length - 1 if length >= 0 else len(items) + length + 1
        if not is_table(flow) or not 1 <= first <= last <= len(items):
            return None
        return items[first - 1] if how == "select" else Table(items[first - 1 : last], self.file_name)

    def _open_output(self, node: Node, inputs: list[Value]) -> Open:
        self._connect(node, Run(inputs, [], is_open=True))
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
        length = table_length(node, self._shape_so_far(inputs[0])) if inputs else None
        return length if length is not None and 0 < length <= LONGEST_TABLE else None

    def _shape_so_far(self, value: Value) -> Shape | None:
        """How many outputs a SplitTable has depends on its input's shape, so wiring must work that out early."""
        for node in self.nodes[self._sized : -1]:
            self.shared.evaluator.probe(node, self._probed, self.shared.sizes)
        self._sized = len(self.nodes) - 1
        return self.shared.evaluator.probed_shape(value, self._probed, self.shared.sizes)


def _growing(ports: Sequence[Value]) -> list[Value]:
    """Layers start with empty lists here, which are filled until the graph is built."""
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
    """A recurrent layer shows those of its cell."""
    for cell in module.inner("topology")[:1]:
        activations = {name: inner.op for name in ("activation", "innerActivation") for inner in cell.inner(name)}
        return {"cell": cell.op, **cell.attributes(None), **activations}
    return {}
