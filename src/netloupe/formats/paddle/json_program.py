"""The JSON program of Paddle 3. Its values have numbers, which serve here as the names of variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from netloupe import budget, limits
from netloupe.catalog import Operator, Port
from netloupe.errors import ModelError
from netloupe.formats.paddle import json_schema as schema
from netloupe.formats.paddle.catalog import OperatorExtra, Operators
from netloupe.formats.paddle.program import Block, Operation, Ports, Program, Variable, stated_shape
from netloupe.model.dtypes import as_float32
from netloupe.storage import Source, read_text
from netloupe.wire.floats import shortest_float32
from netloupe.wire.json_text import parse_json

# fmt: off
_DTYPES = {
    "bool": "bool", "i8": "int8", "ui8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64", "index": "int64",
    "bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128",
    "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
}
# fmt: on
_SPECIAL_NUMBERS = {"NaN": float("nan"), "INF": float("inf"), "-INF": float("-inf")}
_HINTS = ("place", "op_role", "op_dist_attr", "op_callstack", "chunk_id", "stop_gradient", "persistable")
_BODY_NAMES = {"if": ("then", "else"), "while": ("body",)}
_CHANGED_OPERAND = {"assign_out": 1}
"""Which operand an operation changes in place, if not the first."""


def read_json_program(source: Source, operators: Operators) -> tuple[Program, int]:
    """Read a JSON program, and return it with its format version."""
    try:
        document = msgspec.convert(parse_json(read_text(source), source.name), schema.Document)
    except msgspec.ValidationError as error:
        raise ModelError(f"{source.name}: is not a valid Paddle program: {error}") from None
    blocks = [block for region in document.program.regions for block in region.blocks]
    if not blocks:
        raise ModelError(f"{source.name}: is a Paddle program without a block. The file is damaged.")
    reader, version = _Reader(source.name, operators), document.base_code.version
    block = reader.block(blocks[0], 0)
    block.arguments = reader.inputs
    block.results, output_names = ([end[part] for end in reader.outputs] for part in (0, 1))
    names = reader.names
    return Program(
        f"JSON program, version {version}", block, reader.variables, reader.weights, names, output_names
    ), version


class _Reader:
    def __init__(self, name: str, operators: Operators) -> None:
        self._name, self._operators = name, operators
        self._counts = Counter[str]()
        self._lists: dict[int, list[str]] = {0: []}
        """The variables that a number stands for, where it is an absent value, a list, or an item of a list."""
        self.variables: dict[str, Variable] = {}
        self.weights: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.inputs: list[str] = []
        self.outputs: list[tuple[str, str]] = []

    def block(self, block: schema.Block, depth: int) -> Block:
        limits.GRAPH_NESTING.check(depth, self._name)
        limits.LAYERS.check(len(block.ops) // 4, self._name)  # weights and settings are operations too
        budget.spend(budget.GRAPH)
        arguments = [name for argument in block.args for name in self._declare(argument.number, argument.type)]
        self.names.update((name, f"argument_{index}") for index, name in enumerate(arguments))
        operations, results = [], []
        for op in block.ops:
            budget.spend_on_named(budget.LAYER, op.type)
            if op.type == "2.yield":
                results = [name for operand in op.operands for name in self._variables_of(operand)]
            elif not self._read_structure(op):
                operations.append(self._operation(op, depth))
        return Block(operations, arguments, results)

    def _variables_of(self, operand: schema.Value) -> list[str]:
        names = self._lists.get(operand.number)
        budget.spend(len(names or ()))
        return [f"%{operand.number}"] if names is None else names

    def _declare(self, number: int, stated: schema.Tagged | None) -> list[str]:
        if number == 0:
            return []
        if stated and stated.tag == "0.t_vec" and isinstance(stated.data, list):
            names = self._lists[number] = [f"%{number}.{index}" for index in range(len(stated.data))]
            for name, item in zip(names, stated.data, strict=True):
                self.variables[name] = self._variable(item.get("D") if isinstance(item, dict) else None)
            return names
        variable = self._variable(stated and stated.data)
        is_tensor = stated is not None and stated.tag == "0.t_dtensor"
        self.variables[f"%{number}"] = variable if is_tensor else Variable(None, variable.dtype)
        return [f"%{number}"]

    def _variable(self, data: Any) -> Variable:
        match data:
            case [{"#": str(dtype)}, list(dims), *_] if all(type(size) is int for size in dims):
                limits.RANK.check(len(dims), self._name)
                limits.DIMENSION.check(max(dims, default=0), self._name)
                return Variable(stated_shape(dims), _DTYPES.get(dtype.removeprefix("0.t_")))
        return Variable()

    def _results(self, op: schema.Op) -> list[list[str]]:
        results = op.results if isinstance(op.results, list) else [op.results]
        return [self._declare(result.number, result.type) for result in results]

    def _read_structure(self, op: schema.Op) -> bool:
        """Record a weight, an input, an output or a list. Returns False for any other operation."""
        if op.type == "p":
            name = str(op.attributes[-1]) if op.attributes else ""
            is_stored = op.result_attributes[:1] != [0] and not name.endswith("__non_persistable")
            for variable in _flat(self._results(op)):
                (self.weights if is_stored else self.names)[variable] = name
        elif op.type in ("1.data", "1.feed"):
            name = str(_attributes(op.attributes).get("name", ""))
            is_stored = any(
                type(each) is schema.Attribute and each.name == "persistable" and _plain(each.value) == [True]
                for each in op.result_attributes
            )
            for variable in _flat(self._results(op)):
                (self.weights if is_stored else self.names)[variable] = name
                self.inputs += [] if is_stored else [variable]
        elif op.type in ("1.fetch", "0.shadow_output"):
            attributes = _attributes(op.attributes)
            name = str(attributes.get("name", attributes.get("output_name", "")))
            self.outputs += [(variable, name) for variable in _flat(map(self._variables_of, op.operands))]
        elif op.type in ("0.combine", "0.split", "0.slice") and isinstance(op.results, list):
            items, index = _flat(map(self._variables_of, op.operands)), _attributes(op.attributes).get("index")
            parts = [items] if op.type == "0.combine" else [[item] for item in items]
            parts = parts[index : index + 1] if type(index) is int else parts
            self._lists.update((result.number, part) for result, part in zip(op.results, parts, strict=False))
            self._lists[0] = []
        else:
            return False
        return True

    def _operation(self, op: schema.Op, depth: int) -> Operation:
        name = op.type.partition(".")[2] or op.type
        operator, plain = self._operators.of_json(name), name.removesuffix("_")
        extra, attributes = OperatorExtra.of(operator), _attributes(op.attributes)
        if extra.renamed:
            own = operator.attribute_by_name if operator else {}
            attributes = {key if key in own else extra.renamed.get(key, key): item for key, item in attributes.items()}
        operands = list(map(self._variables_of, op.operands))
        inputs = _by_port(operands, extra.operands, operator.inputs if operator else ())
        outputs = _by_port(self._results(op), extra.results, operator.outputs if operator else ())
        operation = Operation(name, operator, inputs, outputs, attributes, f"{plain}_{self._counts[plain]}")
        self._counts[plain] += 1
        if isinstance(path := attributes.pop("struct_name", None), str):
            operation.scope = tuple(filter(None, path.split("/", limits.GRAPH_NESTING.most)))
        if _works_in_place(name, operator):
            operation.overwrites = next(iter(_flat(operands[_CHANGED_OPERAND.get(plain, 0) :][:1])), "")
        if bodies := [block for region in op.regions for block in region.blocks[:1]]:
            labels = _BODY_NAMES.get(operation.rule, ())
            operation.blocks = {
                labels[index] if index < len(labels) else f"region_{index}": self.block(body, depth + 1)
                for index, body in enumerate(bodies)
            }
        return operation


def _works_in_place(name: str, operator: Operator | None) -> bool:
    """Whether an operation overwrites an operand. A normalisation or a quantiser changes only its statistics."""
    return name.endswith("_") and operator is not None and operator.category not in ("Normalization", "Quantization")


def _flat(lists: Iterable[list[str]]) -> list[str]:
    return [name for names in lists for name in names]


def _by_port(lists: Sequence[list[str]], order: Sequence[str] | None, ports: Sequence[Port]) -> Ports:
    """Assign operands to ports. Extra ones go to a variadic last port, or else to a port named "more"."""
    labels = [port.name for port in ports] if order is None else order
    rest = ports[-1].name if ports and ports[-1].variadic and order is None else "more"
    found: Ports = {}
    for index, names in enumerate(lists):
        if names and (label := labels[index] if index < len(labels) else rest):
            found.setdefault(label, []).extend(names)
    return found


def _attributes(listed: Sequence[schema.Attribute | int | str]) -> dict[str, Any]:
    found = {
        each.name: _plain(each.value) for each in listed if type(each) is schema.Attribute and each.name not in _HINTS
    }
    if str(found.get("dtype")).startswith("Undefined"):
        del found["dtype"]
    return found


def _plain(value: schema.Tagged) -> Any:
    if value.tag == "0.a_array" and isinstance(value.data, list):
        items = (item if isinstance(item, dict) else {} for item in value.data)
        return [_single(item.get("#"), item.get("D"), item.get("VD")) for item in items]
    return _single(value.tag, value.data, value.special)


def _single(tag: Any, data: Any, special: Any) -> Any:
    """One attribute value. Paddle often stores a float32 in a wider type, so that is shortened again."""
    if tag == "1.a_scalar" and isinstance(data, list) and len(data) == 2:
        data = data[1]
    if type(data) is float and as_float32(data) == data:
        return shortest_float32(data) if tag != "0.a_f64" or not data.is_integer() else data
    return _SPECIAL_NUMBERS.get(special) if data is None and isinstance(special, str) else data
