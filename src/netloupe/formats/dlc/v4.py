"""Version 4: operators on named tensors, some of which are static."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Operator
from netloupe.formats.dlc import v4_tensors
from netloupe.formats.dlc.params import Blobs, index_blobs, read_params
from netloupe.formats.dlc.records import Records
from netloupe.formats.operands import describe_weights, name_image_axes, repeated_values
from netloupe.model import Details, Finding, Graph, Node, Tensor, Value, format_shape
from netloupe.model.ordering import execution_order
from netloupe.wire.flatbuffers import Table

_INPUT_ROLES, _OUTPUT_ROLES, _STATIC_ROLES, _NULL_ROLE = (0, 2), (1, 2), (4, 0x70000000), 5
_AXES = {0: "ncdhw", 1: "ndhwc", 2: "nchw", 3: "nhwc"}


def read_graphs(
    records: Records, find_operator: Callable[[str], Operator | None], findings: list[Finding]
) -> list[Graph]:
    root = records.graph.root(b"NETD")
    tables = root.tables(0, "graph")
    limits.LAYERS.check(sum(table.count(1) for table in tables), root.place)
    blobs = read_params(records, lambda record: index_blobs(record, records, findings), findings)
    return [_GraphReader(table, blobs, find_operator, findings).read() for table in tables]


class _GraphReader:
    def __init__(
        self,
        table: Table,
        blobs: dict[str, Blobs] | None,
        find_operator: Callable[[str], Operator | None],
        findings: list[Finding],
    ) -> None:
        self.table = table
        self.name = table.string(0)
        self.find_operator = find_operator
        self.findings = findings
        self.blobs = None
        if blobs is not None:
            self.blobs = next(iter(blobs.values())) if len(blobs) == 1 else blobs.get(self.name, {})
        self.values: dict[str, Value] = {}
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        self.lacking: list[str] = []
        """The tensors that `model.params` does not list."""
        self.undecoded: list[str] = []

    def read(self) -> Graph:
        for table in self.table.tables(2, "tensor"):
            self.add_value(table)
        nodes = execution_order([self.read_op(table) for table in self.table.tables(1, "operator")])
        describe_weights(nodes, lambda value: value.constant)
        for node in nodes:
            _correct_axes(node)
        name_image_axes(nodes, _order)
        self.findings += repeated_values(nodes)
        self.report()
        used = {value for node in nodes for value in node.inputs}
        loose = [value.constant for value in self.values.values() if value.constant and value not in used]
        budget.spend_on_named(budget.GRAPH, self.name)
        return Graph(self.name, nodes, self.inputs, self.outputs or None, loose)

    def add_value(self, table: Table) -> None:
        tensor, role = v4_tensors.read_tensor(table), table.scalar(2, "i")
        budget.spend(budget.VALUE)
        if role == _NULL_ROLE:
            self.values[tensor.name] = Value(tensor.name, absent=True)
            return
        axes = _AXES.get(table.scalar(4, "i"), "")
        value = self.values[tensor.name] = Value(
            tensor.name,
            tensor.shape,
            tensor.dtype,
            axes=axes if len(axes) == len(tensor.shape or ()) else "",
            quantization=tensor.quantization,
            constant=tensor if role in _STATIC_ROLES else None,
        )
        if value.constant:
            self.attach_data(tensor)
        if (encoding := v4_tensors.unknown_encoding(table)) is not None:
            self.undecoded.append(f"{tensor.name} (encoding {encoding})")
        if role in _INPUT_ROLES:
            self.inputs.append(value)
        if role in _OUTPUT_ROLES:
            self.outputs.append(value)

    def attach_data(self, tensor: Tensor) -> None:
        source = self.blobs.get(tensor.name) if self.blobs else None
        if self.blobs is not None and tensor.name not in self.blobs:
            self.lacking.append(tensor.name)
        elif source and tensor.nbytes is None:
            self.undecoded.append(f"{tensor.name} (its element type)")
        elif source:
            tensor.data = v4_tensors.data_of(tensor, source)
            if tensor.data is None:
                needed = f"{format_shape(tensor.shape)} of {tensor.dtype}"
                message = f"tensor {tensor.name} holds {source.size:,} bytes, which is not {needed}"
                details: Details = {"tensor": tensor.name, "shape": tensor.shape, "value": source.size, "unit": "bytes"}
                self.findings.append(Finding("error", "weight-shape", message, details=details))

    def read_op(self, table: Table) -> Node:
        name, op = table.string(0), table.string(1)
        table.what = f"operator {name}"
        inputs, outputs = [self.value(n) for n in table.strings(2)], [self.value(n) for n in table.strings(3)]
        attributes = {attribute.string(0): self.attribute(attribute) for attribute in table.tables(4)}
        weights = list(dict.fromkeys(value.constant for value in inputs if value.constant))
        budget.spend_on_named(budget.LAYER, name)
        return Node(name, op, self.find_operator(op), inputs, outputs, attributes, weights)

    def value(self, name: str) -> Value:
        if name not in self.values:
            budget.spend_on_named(budget.VALUE, name)
            self.values[name] = Value(name, absent=not name)
        return self.values[name]

    def attribute(self, table: Table) -> Any:
        if table.scalar(1, "i") == 0:
            scalar = table.table(3)
            return scalar and v4_tensors.scalar_attribute(scalar)
        tensor = table.table(4)
        return tensor and v4_tensors.tensor_attribute(tensor, self.blobs.get(tensor.string(1)) if self.blobs else None)

    def report(self) -> None:
        if self.lacking:
            message = f"model.params has no values for {_some(self.lacking)}. Is it another model's?"
            details: Details = {"count": len(self.lacking)}
            self.findings.append(Finding("error", "weight-file-mismatch", message, details=details))
        if self.undecoded:
            message = f"can't decode {_some(self.undecoded)}, so real values are not shown"
            self.findings.append(Finding("warning", "unknown-field", message))


def _some(tensors: list[str]) -> str:
    return f"tensor {tensors[0]}" + (f" and {len(tensors) - 1:,} more" if len(tensors) > 1 else "")


def _order(node: Node) -> Sequence[int] | None:
    order = node.attributes.get("perm")
    return order if isinstance(order, list) else None


def _correct_axes(node: Node) -> None:
    """Correct the axis letters of a weight whose layout depends on an attribute."""
    weight = node.inputs[1].constant if len(node.inputs) > 1 else None
    if weight and weight.axes and node.kind == "matmul":
        weight.axes = "oi" if node.get("transpose_in1") else "io"
    elif weight and node.kind == "deconvolution" and node.get("group", 1) != 1:
        weight.axes = ""  # the groups lie along the input channels, which no letter expresses
