"""From the FlatBuffer's subgraphs and operators to a model."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator, kinds
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.operands import repeated_values
from netloupe.formats.tflite.buffers import Buffers
from netloupe.formats.tflite.catalog import CUSTOM, OperatorExtra, builtin_code
from netloupe.formats.tflite.lower import QUANTIZED_SEMANTICS, SEMANTICS
from netloupe.formats.tflite.metadata import read_metadata
from netloupe.formats.tflite.options import Options
from netloupe.formats.tflite.order import read_too_early
from netloupe.formats.tflite.problems import Problems
from netloupe.formats.tflite.roles import assign_roles
from netloupe.formats.tflite.tensors import Tensors
from netloupe.formats.tflite.tying import Place, link_tied_weights
from netloupe.model import Details, Finding, Graph, Model, Node, Tensor, Value
from netloupe.wire.flatbuffers import FlatBuffer, Table

if TYPE_CHECKING:
    from netloupe.formats.tflite.checks import Subgraphs
    from netloupe.storage import Source

_SCHEMA_VERSION = 3
_ACTIVATIONS = {1: "relu", 2: "clip", 3: "relu6", 4: "tanh", 5: "sign"}


class _Opcode(NamedTuple):
    op: str
    operator: Operator | None
    builtin: Operator | None
    """The built-in catalogue entry, which gives the slots of the options even if a user's catalogue overrides it."""


def read(context: Context, builtin: Catalog) -> Model:
    root = FlatBuffer(context.source).root()
    catalog = context.catalog(builtin)
    reader = _Reader(root, context, [_opcode(table, builtin, catalog) for table in root.tables(1, "operator code")])
    graphs = [reader.graph(index) for index in range(len(reader.subgraphs))]
    if not graphs:
        raise ModelError(f"{context.name}: its root table holds no subgraph")
    version = root.scalar(0, "I")
    if version != _SCHEMA_VERSION:
        message = f"its schema version is {version}, but the runtime takes only {_SCHEMA_VERSION}"
        details: Details = {"value": version, "expected": _SCHEMA_VERSION}
        reader.findings.append(Finding("warning", "outdated-format", message, details=details))
    metadata = read_metadata(root, reader.buffers, reader.problems) | reader.name_signatures(root)
    is_quantized = any(value.quantization for values in reader.values.values() for value in values)
    parts = {index: (graph, reader.nodes[index], reader.values[index]) for index, graph in enumerate(graphs)}
    refusals = partial(_refusals, context.source, parts)
    return Model(
        "tflite",
        graphs[0],
        graphs=graphs,
        version=f"v{version}",
        metadata=metadata,
        findings=[*reader.problems.findings(), *reader.findings],
        catalog=catalog,
        semantics=replace(QUANTIZED_SEMANTICS if is_quantized else SEMANTICS, refusals=refusals),
    )


def _refusals(
    source: Source, parts: Subgraphs, graphs: Sequence[Graph], explained: Container[Node | None]
) -> list[Finding]:
    from netloupe.formats.tflite.checks import refusals

    return refusals(source, parts, graphs, explained)


def _opcode(table: Table, builtin: Catalog, catalog: Catalog) -> _Opcode:
    code = builtin_code(table)
    if code == CUSTOM:
        name = table.string(1) or "CUSTOM"
        same_name = builtin.get(name)
        return _Opcode(name, None if same_name and same_name.id is not None else catalog.get(name), None)
    entry = builtin.by_id(code)
    return _Opcode(entry.name, catalog.get(entry.name), entry) if entry else _Opcode(f"BUILTIN_{code}", None, None)


class _Reader:
    def __init__(self, root: Table, context: Context, opcodes: Sequence[_Opcode]) -> None:
        self.subgraphs = root.tables(2, "subgraph")
        limits.LAYERS.check(sum(table.count(3) for table in self.subgraphs), context.name)
        self.opcodes = opcodes
        self.problems = Problems()
        self.findings: list[Finding] = []
        self.buffers = Buffers(root, context, self.problems)
        self.options = Options(self.problems)
        self.values: dict[int, Sequence[Value]] = {}
        self.nodes: dict[int, Sequence[Node]] = {}
        self.graphs: dict[int, Graph] = {}
        self.heights: dict[Graph, int] = {}
        """How many levels of subgraphs each graph has below it."""
        self.places: dict[Tensor, Place] = {}
        self.callers: list[int] = []
        self.variable_names: set[str] = set()

    def graph(self, index: int) -> Graph:
        """The subgraph with this index, built on first use, after the subgraphs that it calls."""
        if index not in self.graphs:
            place = self.subgraphs[index].place
            limits.GRAPH_NESTING.check(len(self.callers), place)
            self.callers.append(index)
            graph = self.graphs[index] = self.build(index)
            self.callers.pop()
            bodies = [body for node in graph.nodes for body in node.subgraphs.values()]
            self.heights[graph] = max((self.heights[body] + 1 for body in bodies), default=0)
            limits.GRAPH_NESTING.check(self.heights[graph], place)
        return self.graphs[index]

    def build(self, index: int) -> Graph:
        table = self.subgraphs[index]
        tensors = Tensors(table, self.buffers, self.problems, self.variable_names)
        values = self.values[index] = tensors.values
        nodes = self.nodes[index] = [self.node(op, values) for op in table.tables(3, "operator")]
        inputs, outputs = ([v for v in self.ports(table, slot, values) if not v.absent] for slot in (1, 2))
        _mark_empty_constants(nodes, inputs)
        assign_roles(nodes, outputs, tensors.weights)
        self.places |= tensors.places
        link_tied_weights(nodes, self.places)
        self.findings += [*repeated_values(nodes), *read_too_early(nodes, inputs)]
        held = {tensor for node in nodes for tensor in node.stored_weights or ()}
        loose = [tensor for tensor in tensors.weights if tensor not in held]
        name = table.string(4) or (table.what if index else "main")
        budget.spend_on_named(budget.GRAPH, name)
        return Graph(name, nodes, inputs, outputs, loose)

    def ports(self, table: Table, slot: int, values: Sequence[Value]) -> list[Value]:
        indices = table.numbers(slot, "i")
        budget.spend(len(indices))
        return [values[i] if 0 <= i < len(values) else self.missing(table, i) for i in indices]

    def missing(self, table: Table, index: int) -> Value:
        """An absent value for an index that names no tensor. Only -1, an omitted optional port, is not an error."""
        if index != -1:
            message = f"{table.what} names tensor {index}, which its subgraph does not have"
            self.problems.add("tensor index", "error", "damaged-file", message)
        budget.spend(budget.VALUE)
        return Value("", absent=True)

    def node(self, table: Table, values: Sequence[Value]) -> Node:
        number = table.scalar(0, "I")
        if number >= len(self.opcodes):
            raise table.buffer.damaged(table.what, f"has operator code {number:,} of {len(self.opcodes):,}")
        op, operator, builtin = self.opcodes[number]
        attributes = self.options.builtin(table, builtin) if builtin else self.options.custom(table)
        outputs = self.ports(table, 2, values)
        # Operators have no names, so each takes the name of its first output.
        name = outputs[0].name if outputs and outputs[0].name else table.what
        budget.spend_on_named(budget.LAYER, name)
        node = Node(name, op, operator, self.ports(table, 1, values), outputs, attributes)
        if builtin and builtin.kind not in kinds.RECURRENT:
            node.activation = _ACTIVATIONS.get(attributes.get("fused_activation_function", 0))
        if subgraphs := OperatorExtra.of(builtin).subgraphs:
            node.subgraphs = self.bodies(node, subgraphs, attributes)
        return node

    def bodies(self, node: Node, options: dict[str, str], attributes: dict[str, Any]) -> dict[str, Graph]:
        """A layer's subgraphs.

        `options` maps each body's name to the option that holds its index, or a list of indices.
        """
        bodies = {}
        for name, option in options.items():
            stated = attributes.get(option, 0)
            named = (
                {f"{name} {i}": item for i, item in enumerate(stated)} if isinstance(stated, list) else {name: stated}
            )
            for label, index in named.items():
                if not 0 <= index < len(self.subgraphs):
                    message = f"its {label} is subgraph {index}, but the file has only {len(self.subgraphs):,}"
                    details: Details = {"value": index, "total": len(self.subgraphs)}
                    self.findings.append(Finding("error", "invalid-attribute", message, node, details=details))
                elif index in self.callers:
                    message = f"its {label} is subgraph {index}, which it is itself a part of"
                    self.findings.append(Finding("warning", "cycle", message, node, details={"value": index}))
                else:
                    bodies[label] = self.graph(index)
        return bodies

    def name_signatures(self, root: Table) -> dict[str, str]:
        """Name each entry graph by its signature, where there are several. Returns their ports, as metadata."""
        signatures, described = root.tables(7, "signature"), {}
        for table in signatures:
            key, index = table.string(2), table.scalar(4, "I")
            if index not in self.graphs:
                self.problems.add(
                    "signature", "error", "damaged-file", f"signature {key} names no subgraph of the file"
                )
                continue
            if key and len(signatures) > 1:
                self.graphs[index].name = key
            sides = [", ".join(_port(port, self.values[index]) for port in table.tables(slot)) for slot in (0, 1)]
            described[f"signature {key}"] = " → ".join(side or "nothing" for side in sides)
        return described


def _port(table: Table, values: Sequence[Value]) -> str:
    name, index = table.string(0), table.scalar(1, "I")
    tensor = values[index].name if index < len(values) else name
    table.buffer.spend(len(tensor), table.what)
    return name if tensor == name else f"{name} ({tensor})"


def _mark_empty_constants(nodes: Sequence[Node], inputs: Sequence[Value]) -> None:
    """Turn empty inputs without a producer into constants. An empty constant has no bytes that would identify it."""
    written = {*inputs, *(value for node in nodes for value in node.outputs)}
    for value in (value for node in nodes for value in node.inputs):
        if value.constant is None and 0 in (value.stored_shape or ()) and value not in written:
            budget.spend_on_named(budget.TENSOR, value.name)
            value.constant = Tensor(value.name, value.stored_shape, value.stored_dtype, role="constant")
