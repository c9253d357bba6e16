"""Version 3: layers that state their output shapes, with weights by layer name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from netloupe import budget, limits
from netloupe.catalog import Operator
from netloupe.formats.dlc.catalog import WeightExtra
from netloupe.formats.dlc.params import read_params
from netloupe.formats.dlc.records import Record, Records
from netloupe.formats.operands import name_image_axes
from netloupe.model import Details, Finding, Graph, Node, Quantization, RawData, Shape, Tensor, Value, format_shape
from netloupe.model.ordering import execution_order
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

_SCALARS = {1: "?", 2: "i", 3: "I", 4: "f"}
_VECTORS = {7: "i", 8: "I", 9: "f"}
_STRING, _BYTES, _FLOATS, _STRINGS, _NESTED = 5, 6, 9, 10, 11

# For each layer's name, its tensors, still without data, and their bytes.
_Weights = dict[str, list[tuple[Tensor, Source | None]]]


def read_graphs(
    records: Records, find_operator: Callable[[str], Operator | None], findings: list[Finding]
) -> list[Graph]:
    root = records.graph.root(b"NETD")
    layers = root.tables(1, "layer")
    limits.LAYERS.check(len(layers), root.place)
    weights = read_params(records, _read_weights, findings)
    values: dict[str, Value] = {}
    nodes = [_read_layer(layer, find_operator, values) for layer in layers]
    if weights is not None:
        _attach_weights(nodes, weights, findings)
    nodes = execution_order(nodes)
    name_image_axes(nodes, _order)
    budget.spend(budget.GRAPH)
    return [Graph("", nodes, [value for node in nodes if node.kind == "input" for value in node.outputs])]


def _order(node: Node) -> Sequence[int] | None:
    order = node.attributes.get("order")
    return order if isinstance(order, list) else None


def _read_layer(layer: Table, find_operator: Callable[[str], Operator | None], values: dict[str, Value]) -> Node:
    name, op = layer.string(1), layer.string(2)
    layer.what = f"layer {name}"
    operator = find_operator(op)
    attributes = _attributes(layer.tables(5))
    shapes, encodings = _as_list(attributes.pop("OutputDims", None)), _take_encodings(attributes)
    # An input layer lists its own output as its input.
    input_names = [] if operator and operator.kind == "input" else layer.strings(3)
    inputs = [values.get(input) or _new_value(values, input) for input in input_names]
    outputs = []
    for index, output in enumerate(layer.strings(4)):
        shape = _shape(shapes[index], layer) if index < len(shapes) else None
        encoding = encodings[index] if index < len(encodings) else None
        outputs.append(_write(values, output, shape, encoding))
    weights = None if operator and operator.weights else ()
    budget.spend_on_named(budget.LAYER, name)
    return Node(name, op, operator, inputs, outputs, attributes, weights)


def _new_value(values: dict[str, Value], name: str) -> Value:
    budget.spend_on_named(budget.VALUE, name)
    value = values[name] = Value(name)
    return value


def _write(values: dict[str, Value], name: str, shape: Shape | None, encoding: Quantization | None) -> Value:
    """The value that a layer writes: a new one, unless an earlier layer has already read one of that name."""
    value = values.get(name)
    if value is None or value.stored_dtype:
        value = _new_value(values, name)
    value.stored_shape = shape
    value.stored_dtype = f"uint{encoding.bits}" if encoding else "float32"
    value.quantization = encoding
    return value


def _attributes(tables: list[Table], depth: int = 0) -> dict[str, Any]:
    return {table.string(0): _value(table, depth) for table in tables}


def _value(attribute: Table, depth: int) -> Any:
    kind = attribute.scalar(1, "B")
    slot = kind + 1
    if kind in _SCALARS:
        return attribute.scalar(slot, _SCALARS[kind], {1: False, 4: 0.0}.get(kind, 0))
    if kind in _VECTORS:
        numbers = attribute.numbers(slot, _VECTORS[kind])
        budget.spend(len(numbers))
        return list(numbers)
    if kind == _STRING:
        return attribute.string(slot)
    if kind == _STRINGS:
        return attribute.strings(slot)
    if kind == _BYTES:
        return f"{attribute.count(slot):,} bytes"
    if kind != _NESTED:
        return None
    limits.NESTING.check(depth, attribute.place)
    children = _attributes(attribute.tables(slot), depth + 1)
    indices = [str(index) for index in range(len(children))]
    return [children[index] for index in indices] if children.keys() == set(indices) else children


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _shape(dims: object, owner: Table) -> Shape | None:
    if not isinstance(dims, list):
        return None
    limits.RANK.check(len(dims), owner.place)
    return tuple(dim if type(dim) is int and dim >= 0 else None for dim in dims)


def _take_encodings(attributes: dict[str, Any]) -> list[Quantization | None]:
    """Remove the outputs' encodings from the attributes, and return them. SNPE 1.61 changed their form."""
    old = [_encoding([element], None) for element in _as_list(attributes.pop("FxpData", None))]
    new = [
        _encoding(_as_list(entry.get("DataEncodingElement")), entry.get("axis")) if isinstance(entry, dict) else None
        for entry in _as_list(attributes.pop("DataEncoding", None))
    ]
    return new or old


def _encoding(elements: list[Any], axis: object) -> Quantization | None:
    try:
        # If an offset is not finite, neither is any real value. A NaN scale expresses that; a zero point can't.
        scales = [float(each["delta"]) if math.isfinite(each["offset"]) else math.nan for each in elements]
        zero_points = [-round(each["offset"]) if math.isfinite(each["offset"]) else 0 for each in elements]
        steps = (elements[0]["max"] - elements[0]["min"]) / scales[0]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None
    bits = 32 if steps > 2**17 else 16 if steps > 2**9 else 8
    per_axis = axis if isinstance(axis, int) and len(scales) > 1 else None
    return Quantization(tuple(scales), tuple(zero_points), per_axis, bits=bits, signed=False)


def _read_weights(record: Record) -> _Weights:
    weights: _Weights = {}
    for layer in record.root(b"NETP").tables(0, "layer"):
        name = layer.string(0)
        layer.what = f"layer {name}"
        weights[name] = [_read_weight(table) for table in layer.tables(1)]
    return weights


def _read_weight(table: Table) -> tuple[Tensor, Source | None]:
    tensor = Tensor(table.string(0), _shape(list(table.numbers(1, "i")), table), role="constant")
    budget.spend_on_named(budget.TENSOR, tensor.name)
    data = table.table(2)
    if data and data.scalar(0, "B") == _FLOATS:
        tensor.dtype = "float32"
        return tensor, data.blob(2, 4)
    source = data.blob(1) if data else None
    width = source.size // tensor.size if source and tensor.size else 1
    bits = 8 * width if width in (2, 4) else 8
    encoding = next(iter(_take_encodings(_attributes(table.tables(3)))), None)
    tensor.dtype, tensor.quantization = f"uint{bits}", encoding and replace(encoding, bits=bits)
    return tensor, source


def _attach_weights(nodes: list[Node], weights: _Weights, findings: list[Finding]) -> None:
    strangers = weights.keys() - {node.name for node in nodes}
    lacking = []
    for node in nodes:
        if stored := weights.pop(node.name, None):
            for tensor, source in stored:
                _attach_data(node, tensor, source, findings)
            node.stored_weights = _described(node, [tensor for tensor, _ in stored])
        elif node.operator and not all(weight.optional for weight in node.operator.weights):
            lacking.append(node)
    if lacking:
        more = f", nor for {len(lacking) - 1:,} more layers" if len(lacking) > 1 else ""
        message = f"model.params has no weights for it{more}. Is that another model's?"
        findings.append(
            Finding(
                "error",
                "weight-file-mismatch" if strangers else "weights-missing",
                message,
                lacking[0],
                details={"count": len(lacking)},
            )
        )


def _attach_data(node: Node, tensor: Tensor, source: Source | None, findings: list[Finding]) -> None:
    size = source.size if source else 0
    if size != tensor.nbytes:
        message = f"its {tensor.name} holds {size:,} bytes, which is not {format_shape(tensor.shape)} of {tensor.dtype}"
        details: Details = {"tensor": tensor.name, "shape": tensor.shape, "value": size, "unit": "bytes"}
        findings.append(Finding("error", "weight-shape", message, node, details=details))
    elif source and tensor.dtype:
        tensor.data = RawData(source, tensor.dtype)


def _described(node: Node, tensors: list[Tensor]) -> list[Tensor]:
    """A layer's tensors in the catalogue's order, and with its labels."""
    entries = node.operator.weights if node.operator else ()
    places = {WeightExtra.of(entry).stored_as or entry.name: index for index, entry in enumerate(entries)}
    for tensor in tensors:
        if tensor.name in places:
            entry = entries[places[tensor.name]]
            tensor.label, tensor.role = entry.name, entry.role
            is_grouped_deconvolution = node.kind == "deconvolution" and node.get("groups") != 1
            if len(entry.axes) == len(tensor.shape or ()) and not (is_grouped_deconvolution and "i" in entry.axes):
                tensor.axes = entry.axes
    return sorted(tensors, key=lambda tensor: places.get(tensor.name, math.inf))
