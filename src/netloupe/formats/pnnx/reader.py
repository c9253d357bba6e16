"""x.pnnx.param: ncnn's layout of lines, with PyTorch's operators, named parameters and stored shapes."""

from __future__ import annotations

import re
from typing import Any

from netloupe import budget, limits
from netloupe.catalog import Catalog, Operator, Weight
from netloupe.formats import Context
from netloupe.formats.ncnn.lines import Line, Text, count_findings, layer_lines, read_header, spend_on_settings
from netloupe.formats.ncnn.wiring import Wiring
from netloupe.formats.pnnx.lower import SEMANTICS
from netloupe.formats.pnnx.ports import Ports
from netloupe.formats.pnnx.values import is_size_arithmetic, read_parameter
from netloupe.formats.pnnx.weights import attach_data
from netloupe.model import Dim, Graph, Model, Node, Shape, Tensor, Value

_DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    "bf16": "bfloat16",
    "u8": "uint8",
    "bool": "bool",
}
_TUPLES = ("prim::TupleConstruct", "prim::ListConstruct")
_TOKEN = re.compile(r"\S+", re.ASCII)
_TYPED_SHAPE = re.compile(r"\(([^()]*)\)(\w*)")


def read(context: Context, catalog: Catalog) -> Model:
    text = read_header(context)
    wiring, ports = Wiring(), Ports()
    nodes = [_node(line, text, catalog, wiring, ports) for line in layer_lines(text)]
    inputs = [value for node in nodes if node.kind == "input" for value in node.outputs]
    budget.spend(budget.GRAPH)
    graph = Graph("main", wiring.in_order(nodes), inputs, _results(nodes) or None)
    findings = [
        *text.findings,
        *count_findings(text.layer_count, text.blob_count, len(nodes), wiring.blob_count(text.blob_count)),
        *wiring.findings(needs_order=True),
        *attach_data(context, nodes),
    ]
    return Model("pnnx", graph, findings=findings, catalog=catalog, semantics=SEMANTICS)


def _results(nodes: list[Node]) -> list[Value]:
    """The model's outputs. A tuple of several results, which may be nested, is replaced by its members."""
    members = {node.outputs[0]: node.inputs for node in nodes if node.op in _TUPLES and len(node.outputs) == 1}
    waiting = [value for node in nodes if node.kind == "output" for value in node.inputs][::-1]
    results, seen = [], set()
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            if value in members:
                waiting += members[value][::-1]
            else:
                results.append(value)
    return results


def _node(line: Line, text: Text, catalog: Catalog, wiring: Wiring, ports: Ports) -> Node:
    number, op, name, input_names, output_names, spelled = line
    operator, (inputs, outputs) = catalog.get(op), wiring.join(input_names, output_names)
    spend_on_settings(spelled, text)
    attributes: dict[str, Any] = {}
    weights, arguments = [], []
    for token in _TOKEN.findall(spelled):
        key, equals, value = token.partition("=")
        if not key or not equals:
            raise text.error(number, f"layer {name:.80} has {token[:60]!r} where name=value belongs")
        if key[0] == "@":
            shape, dtype = _typed_shape(value, text, number)
            known = _weight(operator, key[1:], len(shape))
            budget.spend_on_named(budget.TENSOR, f"{name}.{known.name}")
            weights.append(
                Tensor(f"{name}.{known.name}", shape, dtype, role=known.role, label=known.name, axes=known.axes)
            )
        elif key[0] == "#":
            blob = wiring.values.get(key[1:])
            if blob and blob.stored_shape is None:
                blob.stored_shape, blob.stored_dtype = _typed_shape(value, text, number)
        elif key[0] == "$":
            arguments.append((key[1:], value))
        else:
            attributes[key] = read_parameter(value)
    if operator and arguments and len(inputs) > (arguments[0][0] == "input"):
        operator = ports.named(operator, input_names, arguments)
    node = Node(name, op, operator, inputs, outputs, attributes, sorted(weights, key=lambda w: w.role != "weight"))
    node.auxiliary = node.kind == "shape" or is_size_arithmetic(attributes.get("expr"))
    return node


def _weight(operator: Operator | None, name: str, rank: int) -> Weight:
    """The catalogue's entry for a weight. Recurrent layers number theirs, so an unlisted one is judged by its name."""
    listed = next((weight for weight in operator.weights if weight.name == name), None) if operator else None
    if listed and len(listed.axes) in (0, rank):
        return listed
    if "bias" in name:
        return Weight(name, "bias")
    if "weight" in name and "." not in name:
        return Weight(name, "weight", "oi" if rank == 2 else "")
    return Weight(name, "quantization" if "scale" in name or "zero_point" in name else "constant")


def _typed_shape(spelled: str, text: Text, line: int) -> tuple[Shape, str | None]:
    match = _TYPED_SHAPE.fullmatch(spelled)
    if match is None:
        raise text.error(line, f"{spelled[:60]!r} is not a shape and a type, such as (1,3,224,224)f32")
    limits.RANK.check(match[1].count(",") + 1, f"{text.name}: line {line:,}")
    return tuple(_dim(size) for size in match[1].split(",") if size), _DTYPES.get(match[2])


def _dim(spelled: str) -> Dim:
    if spelled.startswith("%"):
        return spelled[1:] if 0 < len(spelled) - 1 <= limits.SYMBOL_LENGTH.most else None
    return int(spelled) if re.fullmatch(r"[0-9]{1,18}", spelled) else None
