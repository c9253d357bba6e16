"""From one entry of a graph's list of operators to a layer."""

from __future__ import annotations

from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator
from netloupe.formats.mnn import schema
from netloupe.formats.mnn.external import WeightFiles
from netloupe.formats.mnn.layouts import Layouts
from netloupe.formats.mnn.parameters import Parameters, describe_variant, fused_activation
from netloupe.formats.mnn.regions import describe_commands, describe_raster
from netloupe.formats.mnn.stores import Store
from netloupe.formats.mnn.tensors import Tensors
from netloupe.formats.mnn.weights import read_weights
from netloupe.model import Finding, Node
from netloupe.wire.flatbuffers import Table

_STRIPPED_RULES = ("convolution", "deconvolution", "int8_convolution", "scale", "prelu", "inner_product")
"""The rules of the layers whose weights follow from their settings, if a benchmark file has had them stripped."""


class Layers:
    def __init__(self, builtin: Catalog, catalog: Catalog, files: WeightFiles) -> None:
        self._builtin = builtin
        self._catalog = catalog
        self._files = files
        self._parameters = Parameters()
        self.layouts = Layouts()
        self.findings: list[Finding] = []
        self.stripped: list[Node] = []
        """The layers that need weights and have none."""

    def read(self, table: Table, tensors: Tensors) -> Node:
        code, number = table.scalar(5, "i"), table.scalar(1, "B")
        main = table.table(2) if number else None
        entry = self._builtin.by_id(code)
        attributes = self._parameters.read(entry, number, main) if entry and main else {}
        inputs, outputs = tensors.ports(table, 0), tensors.ports(table, 4, writes=True)
        name = table.string(3) or (outputs[0].name if outputs else table.what)
        budget.spend_on_named(budget.LAYER, name)
        node = Node(name, *self._operator(entry, code, attributes), inputs, outputs)
        node.attributes = attributes
        node.in_place = len(inputs) == 1 == len(outputs) and tensors.numbers[inputs[0]] == tensors.numbers[outputs[0]]
        own_layout = table.scalar(6, "b", 1)
        if entry:
            if "defaultDimentionFormat" in entry.attribute_by_name:
                attributes["defaultDimentionFormat"] = own_layout
            describe_variant(entry.name, attributes)
            if entry.name == "Raster":
                describe_raster(node, attributes, tensors)
            elif main and (entry.name, number) == ("While", schema.LOOP):
                describe_commands(node, attributes, main, tensors)
            elif main and entry.name == "UnaryOp" and main.count(2):
                attributes["tableInt8"] = f"{main.count(2):,} codes"
            node.activation = fused_activation(entry.name, attributes)
            if main and entry.weights:
                self._add_weights(node, entry, number, main, table.string(7))
        if node.kind == "input":
            self._describe_input(node, table)
        elif node.kind == "constant" and main and node.stored_weights:
            self._describe_constant(node, main)
        else:
            self.layouts.visit(node, attributes, schema.format_name(own_layout))
        return node

    def _operator(self, entry: Operator | None, code: int, attributes: dict[str, Any]) -> tuple[str, Operator | None]:
        """A layer's operator. A Plugin or Extra is named by its own type, which only a user's catalogue can know."""
        if entry is None:
            return f"OpType_{code}", self._catalog.by_id(code)
        if entry.name in ("Plugin", "Extra") and isinstance(op := attributes.get("type"), str) and op:
            del attributes["type"]
            op = f"{entry.name}.{op}" if self._builtin.get(op) else op
            budget.spend_on_named(1, op)
            return op, self._catalog.get(op)
        return entry.name, self._catalog.get(entry.name)

    def _add_weights(self, node: Node, entry: Operator, number: int, main: Table, path: str) -> None:
        store = Store(node.name, self._files, path)
        tensors = node.stored_weights = read_weights(entry, number, main, node.attributes, store)
        if store.fault:
            code, message, details = store.fault
            self.findings.append(Finding("error", code, message, node, details))
        elif entry.rule in _STRIPPED_RULES and len(node.inputs) == 1 + bool(node.get("hasOutputShape")):
            if not tensors or tensors[0].label != entry.weights[0].name:
                node.stored_weights = None
                self.stripped.append(node)
        elif entry.kind == "constant" and tensors and tensors[0].size and not tensors[0].data and not main.count(9):
            self.stripped += [node] if tensors[0].dtype not in ("string", None) else []

    def _describe_input(self, node: Node, table: Table) -> None:
        sizes = node.get("dims", ())
        limits.RANK.check(len(sizes), table.place)
        for value in node.outputs:
            value.stored_shape = tuple(size if size >= 0 else None for size in sizes)
            value.stored_dtype = schema.runtime_type(node.get("dtype"))
            self.layouts.state(value, schema.format_name(node.get("dformat")))

    def _describe_constant(self, node: Node, blob: Table) -> None:
        (tensor,) = node.stored_weights or ()
        for value in node.outputs[:1]:
            tensor.name = value.name
            value.constant, value.stored_shape = tensor, tensor.shape
            value.stored_dtype = "float32" if tensor.dtype == "float16" else tensor.dtype
            self.layouts.state(value, schema.format_name(blob.scalar(1, "b")), is_data=False)
