"""From the records of layers and edges to graphs. A Const becomes a weight of the layers that read it."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator
from netloupe.errors import ModelError
from netloupe.formats.openvino import bodies, early
from netloupe.formats.openvino.attributes import read_attributes, read_shape
from netloupe.formats.openvino.document import LayerRecord, Net, PortRecord
from netloupe.formats.openvino.element_types import DTYPES, PACKED_BITS, UNTYPED
from netloupe.formats.openvino.weight_file import WeightFile
from netloupe.model import Finding, Graph, Node, Shape, Tensor, Value
from netloupe.model.ordering import execution_order
from netloupe.model.shape import fitting_axes, fixed_shape
from netloupe.model.unique_names import UniqueNames

_RESULT_SUFFIX = "/sink_port_0"
_FOR_EACH_TOKEN = ("input_ids", "token_type_ids", "position_ids")


class GraphReader:
    def __init__(self, file: str, catalog: Catalog, weights: WeightFile, is_early: bool) -> None:
        self._file = file
        self._catalog = catalog
        self._weights = weights
        self._early = early.EarlyLayers(catalog, weights) if is_early else None
        self._attributes: dict[Hashable, dict[str, Any]] = {}
        self._shapes: dict[tuple[int, ...] | str, Shape | None] = {}
        self.bodies: list[Graph] = []
        """The subgraphs so far, each before the graph that contains it."""
        self.findings: list[Finding] = []

    def main_graph(self, name: str, net: Net) -> Graph:
        listed = self._nodes(net, 0)[0]
        nodes = execution_order(listed)
        inputs = [value for node in nodes if node.kind == "input" for value in node.outputs]
        results = [node.inputs[0] for node in listed if node.kind == "output" and node.inputs]
        _forget_bounds(nodes)
        _name_token_axes(inputs, has_states=any(node.kind == "read_variable" for node in nodes))
        graph = Graph(name, nodes, inputs, None if self._early else results)
        graph.effects = {node for node in nodes if node.kind == "assign_variable"}
        return graph

    def _nodes(self, net: Net, depth: int) -> tuple[list[Node], dict[int, Node]]:
        """The layers as a list, with the Parameters first and otherwise in the file's order, and as a dict by id."""
        limits.GRAPH_NESTING.check(depth, self._file)
        records: dict[int, LayerRecord] = {}
        for record in net.layers:
            if (first := records.setdefault(record.id, record)) is not record:
                raise ModelError(f"{self._file}: the layers {first.name} and {record.name} both have the id {first.id}")
        sources = {(edge.to_layer, edge.to_port): (edge.from_layer, edge.from_port) for edge in net.edges}
        names = _value_names(net.layers, sources)
        values: dict[tuple[int, int], Value] = {}
        nodes: dict[int, Node] = {}
        for record in net.layers:
            operator = self._early.operator(record.type) if self._early else self._catalog.get(record.type)
            if operator and operator.kind == "output":
                record.inputs, record.outputs = record.inputs[:1] or [0], []  # whatever ports it lists
            outputs = [self._value(record, port, names[record.id, port.id], operator) for port in record.outputs]
            values.update(zip([(record.id, port.id) for port in record.outputs], outputs, strict=True))
            if not (outputs and outputs[0].constant):
                attributes = self._shared_attributes(record, operator)
                nodes[record.id] = Node(record.name, record.type, operator, (), outputs, attributes)
        for number, node in nodes.items():
            record = records[number]
            node.inputs = [self._input(node, sources.pop((number, port), None), values) for port in record.inputs]
            if self._early:
                node.stored_weights = self._early.weights(record, node)
            if record.bodies:
                self._add_bodies(record, node, depth)
        if sources:
            layer, port = next(iter(sources))
            message = f"an edge leads to port {port} of the layer with the id {layer}, which has no such input"
            self.findings.append(Finding("error", "damaged-file", message, nodes.get(layer), {"places": len(sources)}))
        return sorted(nodes.values(), key=lambda node: node.kind != "input"), nodes

    def _input(self, node: Node, source: tuple[int, int] | None, values: dict[tuple[int, int], Value]) -> Value:
        """The value at an input port. Without a valid edge it has no producer, which `check` reports."""
        budget.spend(1)
        if source is None:
            return Value(f"an input of {node.name} without an edge")
        return values.get(source) or Value(f"port {source[1]} of the layer with the id {source[0]}")

    def _shared_attributes(self, record: LayerRecord, operator: Operator | None) -> dict[str, Any]:
        """A layer's attributes. Equal layers share one dict, so inference and drawing need not compare them."""
        key = record.type, record.version, *record.data.items()
        if key not in self._attributes:
            # A Result has no settings, and a layer with bodies has only its port maps.
            data = {} if operator and operator.kind in ("if", "loop", "output") else record.data
            self._attributes[key] = read_attributes(data, operator, record.version)
        return self._attributes[key]

    def _value(self, record: LayerRecord, port: PortRecord, name: str, operator: Operator | None) -> Value:
        budget.spend_on_named(budget.VALUE, name)
        place, kind = f"{self._file}: layer {record.name}", operator.kind if operator else ""
        shape, dtype = self._port_shape(port, place), DTYPES.get((port.precision or record.precision).lower())
        if kind not in ("input", "constant"):
            return Value(name, shape, dtype)
        # For a Parameter or a Const, the runtime uses the attributes and ignores what the ports say.
        if "shape" in record.data:
            if (text := record.data["shape"]) not in self._shapes:
                self._shapes[text] = read_shape(text, place)
            shape = self._shapes[text]
        if (stated := record.data.get("element_type", "").strip().lower()) not in UNTYPED:
            dtype = DTYPES.get(stated)
            if dtype is None:
                message = f"{record.name} has the element type {stated:.40}, which is not known"
                self.findings.append(Finding("warning", "invalid-attribute", message))
        if kind == "input":
            return Value(name, shape, dtype, axes=fitting_axes(_axes(port.layout), shape))
        if fixed_shape(shape) is None and not self._early:
            raise ModelError(f"{place}: a constant needs a shape without free sizes")
        tensor = Tensor(record.name, shape or (), dtype, role="constant")
        self._weights.place(tensor, early.constant_block(record) if self._early else record.data)
        return Value(name, tensor.shape, "float32" if dtype in PACKED_BITS else dtype, constant=tensor)

    def _port_shape(self, port: PortRecord, place: str) -> Shape | None:
        """A port's shape. Without dims it is `None`, since the port may be a scalar or have any rank."""
        dims = tuple(port.dims)
        if dims and dims not in self._shapes:
            limits.DIMENSION.check(max(dims), place)
            self._shapes[dims] = tuple(None if dim < 0 else dim for dim in dims)
        return self._shapes.get(dims)

    def _add_bodies(self, record: LayerRecord, node: Node, depth: int) -> None:
        subgraphs: dict[str, Graph] = {}
        for name, net in record.bodies.items():
            budget.spend(budget.GRAPH)
            nodes, by_id = self._nodes(net, depth + 1)
            try:
                if self._early:
                    body = Graph(f"{node.name}/{name}", execution_order(nodes))
                else:
                    body = bodies.connect(node, record, name, nodes, by_id)
            except bodies.PortMapError as error:
                body = bodies.unconnected(node, name, nodes)
                self.findings.append(Finding("error", "damaged-file", str(error), node))
            self.bodies.append(subgraphs.setdefault(name, body))
        node.subgraphs = subgraphs


def _forget_bounds(nodes: Sequence[Node]) -> None:
    """Clear stored sizes from a data-dependent layer onwards, since IR 10 stores only their upper bounds."""
    bounded: set[Value] = set()
    for node in nodes:
        opset = node.attributes.get("opset")
        varies = node.kind == "non_zero" or (node.kind == "nms" and isinstance(opset, int) and opset >= 5)
        if (varies and node.outputs and fixed_shape(node.outputs[0].stored_shape)) or not bounded.isdisjoint(
            node.inputs
        ):
            bounded.update(node.outputs)
            for value in node.outputs if node.kind != "shape" else ():
                value.stored_shape = value.stored_shape and (None,) * len(value.stored_shape)


def _name_token_axes(inputs: Sequence[Value], has_states: bool) -> None:
    """Give Hugging Face's token inputs one symbolic length, since IR can't say that two free sizes are equal."""
    tokens = [value for value in inputs if value.name in _FOR_EACH_TOKEN]
    masks = [value for value in inputs if value.name == "attention_mask"]
    if len(tokens) + len(masks) == len(inputs) and not has_states:  # else the mask may span other tokens too
        tokens += masks
    if len(tokens) > 1 and all((value.stored_shape or ())[1:] == (None,) for value in tokens):
        for value in tokens:
            value.stored_shape = (*(value.stored_shape or ())[:1], "sequence_length")


def _axes(layout: str) -> str:
    """The letters of a layout such as [N,C,H,W], if it names every axis of an image."""
    letters = re.sub(r"[\[\], ]", "", layout[:200]).lower()
    return letters if set(letters) <= set("ncdhw") and len(set(letters)) == len(letters) else ""


def _names(text: str) -> list[str]:
    """Split a list of names at its commas. A comma inside a name is escaped with a backslash."""
    if "," not in text:
        return [text] if text else []
    budget.spend(text.count(","))
    return [name.strip().replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name.strip()]


def _best(names: Sequence[str], layer: str) -> str:
    """Choose one of a value's names. Converters keep every name it has had, including the numbers from tracing."""
    return layer if layer in names and not layer.isdigit() else min(names, key=lambda name: (name.isdigit(), name))


def _value_names(
    layers: Sequence[LayerRecord], sources: dict[tuple[int, int], tuple[int, int]]
) -> dict[tuple[int, int], str]:
    """A unique name for each output port. The model's inputs and outputs choose first."""
    results = {sources.get((each.id, port)): each for each in layers if each.type == "Result" for port in each.inputs}
    preferred_names: list[tuple[int, tuple[int, int], str]] = []
    for layer in layers:
        for index, port in enumerate(layer.outputs):
            key = layer.id, port.id
            result = results.get(key) if layer.type != "Parameter" else None
            stated = (result and _names(result.output_names)) or _names(port.names)
            name = layer.name if len(layer.outputs) == 1 else f"{layer.name}.{index}"
            if stated:
                name = _best(stated, result.name.removesuffix(_RESULT_SUFFIX) if result else layer.name)
            preferred_names.append((0 if result or layer.type == "Parameter" else 1 if stated else 2, key, name))
    unique = UniqueNames()
    return {key: unique.take(name) for _, key, name in sorted(preferred_names, key=lambda preferred: preferred[0])}
