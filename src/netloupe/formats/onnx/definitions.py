"""Graphs, nodes and functions as the file defines them, with values still known by name only."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from netloupe import limits
from netloupe.formats.onnx.tensors import TensorReader
from netloupe.formats.onnx.types import ValueType, read_type
from netloupe.model import Tensor, format_shape
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import BYTES, FIXED32, VARINT, Message

FunctionKey = tuple[str, str, str]
"""Domain, name and overload."""

# For each attribute type, the field of an AttributeProto that holds the value.
_VALUE_FIELDS = {1: 2, 2: 3, 3: 4, 4: 5, 5: 6, 6: 7, 7: 8, 8: 9, 9: 10, 10: 11, 11: 22, 12: 23, 13: 14, 14: 15}
_SHORT_MESSAGE = 512
_LONG_MESSAGE = 2**14
_SHORT_LIST = 64
_LIST_TAGS = (7 << 3 | FIXED32, 8 << 3 | VARINT, 9 << 3 | BYTES)


class Reference(Struct):
    """An attribute inside a function that takes its value from an attribute of the call."""

    name: str


class TypeAttribute(Struct):
    """An attribute that holds a type, or several."""

    text: str
    full: str | None


class NodeDefinition(Struct):
    name: str
    """The node's name; empty if the file gives it none."""
    op: str
    domain: str
    overload: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    """Plain values, tensors, graph definitions and references."""
    scope: tuple[str, ...]
    repeated_attribute: str
    """The name of an attribute that the node has twice; empty if there is none."""


class GraphDefinition(Struct):
    name: str
    nodes: list[NodeDefinition]
    inputs: list[str]
    outputs: list[str]
    types: dict[str, ValueType]
    initializers: list[Tensor] = []


class Function(Struct):
    body: GraphDefinition
    defaults: dict[str, Any]
    opsets: dict[str, int]
    summary: str


def read_opsets(message: Message, field: int) -> dict[str, int]:
    return {_domain(entry.string(1)): entry.integer(2) for entry in message.messages(field)}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class DefinitionReader:
    """Reads graph and function definitions. Most attributes and types recur, so identical bytes are decoded once."""

    def __init__(self, tensors: TensorReader) -> None:
        self._tensors = tensors
        self._attributes: dict[bytes, list[tuple[str, Any]]] = {}
        self._types: dict[tuple[bytes, bool], ValueType] = {}
        self._node_count = 0

    def graph(self, message: Message, depth: int = 0) -> GraphDefinition:
        limits.GRAPH_NESTING.check(depth, f"{message.source.name}: byte {message.start:,}")
        nodes = self._nodes(message, 1, depth)
        initializers = [
            *map(self._tensors.dense, message.messages(5)),
            *map(self._tensors.sparse, message.messages(15)),
        ]
        inputs, outputs = list(self._declared(message, 11, is_input=True)), list(self._declared(message, 12))
        types = dict(self._declared(message, 13))
        for name, declared in (*outputs, *inputs):
            if declared.shape is not None or name not in types:
                types[name] = declared
            elif declared.full:
                types[name] = declared._replace(shape=types[name].shape)
        input_names, output_names = [name for name, _ in inputs], [name for name, _ in outputs]
        return GraphDefinition(message.string(2), nodes, input_names, output_names, types, initializers)

    def function(self, message: Message) -> tuple[FunctionKey, Function]:
        name = message.string(1)
        nodes, types = self._nodes(message, 7, 0), dict(self._declared(message, 12))
        body = GraphDefinition(name, nodes, message.strings(4), message.strings(5), types)
        defaults = self._read_attributes(message, 11, 0)
        function = Function(body, defaults, read_opsets(message, 9), message.string(8).strip().partition("\n")[0])
        return (_domain(message.string(10)), name, message.string(13)), function

    def _declared(self, graph: Message, field: int, is_input: bool = False) -> Iterator[tuple[str, ValueType]]:
        for start, end in graph.ranges(field):
            name, rest = _split_name(graph.read(start, end)) if end - start <= _SHORT_MESSAGE else ("", b"")
            declared = self._types.get((rest, is_input))
            if declared is None:
                info = Message(graph.source, start, end, graph)
                name, declared = info.string(1), read_type(info.message(2))
                declared = declared if is_input else declared.without_invented_symbols()
                if rest and len(info.fields[1]) == 1:
                    self._types[rest, is_input] = declared
            yield name, declared

    def _nodes(self, graph: Message, field: int, depth: int) -> list[NodeDefinition]:
        self._node_count += len(graph.fields.get(field, ()))
        limits.LAYERS.check(self._node_count, graph.source.name)
        return [self._node(message, depth) for message in graph.messages(field)]

    def _node(self, message: Message, depth: int) -> NodeDefinition:
        fields = message.fields
        attributes = self._read_attributes(message, 5, depth) if 5 in fields else {}
        return NodeDefinition(
            name=message.string(3),
            op=message.string(4),
            domain=_domain(message.string(7)) if 7 in fields else "",
            overload=message.string(8) if 8 in fields else "",
            inputs=message.strings(1),
            outputs=message.strings(2),
            attributes=attributes,
            scope=_module_path(message) if 9 in fields else (),
            repeated_attribute=_repeated_attribute(message) if attributes and len(attributes) < len(fields[5]) else "",
        )

    def _read_attributes(self, owner: Message, field: int, depth: int) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for start, end in owner.ranges(field):
            key = owner.read(start, end) if end - start <= _SHORT_MESSAGE else b""
            entries = self._attributes.get(key)
            if entries is None:
                entries = _long_list(owner, start, end) if end - start > _LONG_MESSAGE else None
                entries = entries or self._attribute(Message(owner.source, start, end, owner), depth)
                if key and not any(isinstance(value, Tensor | GraphDefinition) for _, value in entries):
                    self._attributes[key] = entries
            attributes.update(entries)
        return attributes

    def _attribute(self, message: Message, depth: int) -> list[tuple[str, Any]]:
        """An attribute as name-value pairs: one pair, or one for each item in a list of tensors or graphs."""
        name = message.string(1)
        if reference := message.string(21):
            return [(name, Reference(reference))]
        # The earliest files state no type.
        field = _VALUE_FIELDS.get(message.integer(20)) or next((f for f in _VALUE_FIELDS.values() if f in message), 0)
        parts: list[Any]
        if field in (5, 10):
            parts = [self._tensors.dense(part) for part in message.messages(field)]
        elif field in (22, 23):
            parts = [self._tensors.sparse(part) for part in message.messages(field)]
        elif field in (6, 11):
            parts = [self.graph(part, depth + 1) for part in message.messages(field)]
        else:
            return [(name, _plain_value(message, field))]
        if field in (5, 6, 22):
            return [(name, part) for part in parts[-1:]]
        return [(f"{name}[{index}]", part) for index, part in enumerate(parts)]


def _repeated_attribute(node: Message) -> str:
    counts = Counter(attribute.string(1) for attribute in node.messages(5))
    return next((name for name, count in counts.items() if count > 1), "")


def _split_name(info: bytes) -> tuple[str, bytes]:
    """Split a message into its leading name field and the rest. Both are empty if it starts with another field."""
    if len(info) < 2 or info[0] != 1 << 3 | BYTES or info[1] > 127:
        return "", b""
    return info[2 : 2 + info[1]].decode("utf-8", errors="backslashreplace"), info[2 + info[1] :]


def _long_list(owner: Message, start: int, end: int) -> list[tuple[str, Any]] | None:
    """Quickly read a long list attribute in the usual field order (name, list, type); `None` for any other form."""
    from netloupe.wire.protobuf_runs import read_run

    head = owner.read(start, start + _SHORT_MESSAGE)
    name, rest = _split_name(head)
    if not rest or rest[0] not in _LIST_TAGS:
        return None
    values, position = read_run(owner.source, start + len(head) - len(rest), end, rest[0])
    tail = Message(owner.source, position, end, owner) if end - position <= _SHORT_MESSAGE else None
    is_whole = tail and tail.fields.keys() == {20} and _VALUE_FIELDS.get(tail.integer(20)) == rest[0] >> 3
    return [(name, values)] if is_whole else None


def _plain_value(message: Message, field: int) -> Any:
    match field:
        case 2:
            return shortest_float32((message.floats(field) or [0.0])[-1])
        case 3:
            return message.integer(field)
        case 4:
            return message.string(field)
        case 7:
            numbers = message.floats(field)
            return list(map(shortest_float32, numbers)) if len(numbers) <= _SHORT_LIST else numbers
        case 8:
            return message.integers(field)
        case 9:
            return message.strings(field)
        case 14 | 15:
            types = list(map(read_type, message.messages(field)))
            text = ", ".join(f"{declared.dtype} {format_shape(declared.shape)}" for declared in types)
            return TypeAttribute(text, types[0].full if types else None)
    return None


def _module_path(node: Message) -> tuple[str, ...]:
    """A node's module path, from the scopes that PyTorch's exporter records: ['', 'layer1', 'layer1.0', 'conv2d']."""
    for entry in node.messages(9):
        if entry.string(1) == "pkg.torch.onnx.name_scopes":
            modules = re.findall(r"'([^']*)'", entry.string(2))[: limits.NESTING.most]
            return tuple(inner.removeprefix(f"{outer}.") for outer, inner in pairwise(modules[:-1]))
    return ()
