"""The nodes and functions of a GraphDef. Attributes, and whole functions, are decoded only when they are reached."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from netloupe import budget, limits
from netloupe.formats.tensorflow.tensors import dtype_name, read_shape, read_tensor
from netloupe.model import Shape
from netloupe.wire.protobuf import BYTES, Message, scan

_LIST, _TEXT, _INTEGER, _FLOAT, _BOOLEAN, _TYPE, _SHAPE, _TENSOR, _PLACEHOLDER, _FUNCTION = range(1, 11)
_LISTED_FUNCTION = 9
_MAX_SHARED_ATTRIBUTE_BYTES = 256

Attribute = tuple[str, Any]


def map_entries(message: Message | None, number: int) -> Iterator[tuple[str, Message]]:
    """The keys and values of a map from strings to messages."""
    for entry in message.messages(number) if message else ():
        yield entry.string(1), entry.message(2) or Message(entry.source, entry.end, entry.end)


class NodeDef:
    """One node of a GraphDef. `inputs` carry values, and `controls` name the nodes that only have to run before it."""

    __slots__ = ("_attributes", "_message", "_shared", "controls", "inputs", "name", "op", "size")

    def __init__(self, message: Message, shared: dict[bytes, Attribute]) -> None:
        """`shared` caches decoded attributes by their bytes, since most of them repeat."""
        self.name, self.op, self.inputs = message.string(1), message.string(2), message.strings(3)
        self.controls = [name[1:] for name in self.inputs if name.startswith("^")]
        if self.controls:
            self.inputs = [name for name in self.inputs if not name.startswith("^")]
        # Each use of a node copies everything in it except a Const's values.
        uncopied = sum(end - start for start, end in message.ranges(5)) if self.op in ("Const", "HostConst") else 0
        copied = message.end - message.start - uncopied
        self.size = 1 + len(self.inputs) + len(self.controls) + copied // budget.TEXT_BYTES
        """The `budget` cost of each use of the node."""
        self._message, self._shared = message, shared
        self._attributes: dict[str, Any] | None = None

    @property
    def attributes(self) -> dict[str, Any]:
        """The decoded attributes.

        A function is given by name, and a tensor as a `Tensor` that other nodes may share.
        """
        if self._attributes is None:
            self._attributes = dict([self._attribute(*span) for span in self._message.ranges(5)])
        return self._attributes

    def _attribute(self, start: int, end: int) -> Attribute:
        message = self._message
        key = message.read(start, end) if end - start <= _MAX_SHARED_ATTRIBUTE_BYTES else b""
        attribute = self._shared.get(key)
        if attribute is None:
            entry = Message(message.source, start, end, message)
            attribute = entry.string(1), _attribute_value(entry.message(2))
            if key:
                self._shared[key] = attribute
        return attribute


def _attribute_value(value: Message | None) -> Any:
    if value is None:
        return None
    if listed := value.message(_LIST):
        return _values(listed, _LISTED_FUNCTION)
    values = _values(value, _FUNCTION)
    return values[-1] if values else value.string(_PLACEHOLDER) or None


def _values(message: Message, function: int) -> list[Any]:
    """The values in an AttrValue or its list, which share all field numbers except the one for functions."""
    if _TYPE in message:
        return [dtype_name(number) for number in message.integers(_TYPE)]
    if _SHAPE in message:
        shapes = map(read_shape, message.messages(_SHAPE))
        return [None if shape is None else list(shape) for shape in shapes]
    if _TENSOR in message:
        return [read_tensor(tensor) for tensor in message.messages(_TENSOR)]
    if _BOOLEAN in message:
        return [bool(number) for number in message.integers(_BOOLEAN)]
    names = [named.string(1) for named in message.messages(function)]
    return [*message.strings(_TEXT), *message.integers(_INTEGER), *message.floats(_FLOAT), *names]


def as_shape(value: Any) -> Shape | None:
    """An attribute's value, if that is a shape."""
    if not isinstance(value, list) or len(value) > limits.RANK.most:
        return None
    return tuple(value) if all(dim is None or (type(dim) is int and dim >= 0) for dim in value) else None


class Argument(NamedTuple):
    name: str
    dtype: str | None
    shape: Shape | None


class Function(NamedTuple):
    name: str
    arguments: list[Argument]
    nodes: dict[str, NodeDef]
    results: list[str]
    """The tensors that the function returns, as its nodes would name them."""
    result_ports: dict[str, int]
    effects: list[str]
    """The nodes that the function runs even if no result needs them."""


class GraphDef:
    def __init__(self, message: Message) -> None:
        self.message = message
        self.repeated_names: list[str] = []
        self._shared: dict[bytes, Attribute] = {}
        self._functions: dict[str, Function] = {}
        self.nodes = self._nodes(message, 1)
        versions = message.message(4)
        self.producer = versions.integer(1) if versions else 0
        """The version of the GraphDef format that the file was written with."""

    def _nodes(self, owner: Message, number: int) -> dict[str, NodeDef]:
        nodes: dict[str, NodeDef] = {}
        for message in owner.messages(number):
            node = NodeDef(message, self._shared)
            budget.spend_on_named(budget.RECORD, node.name)
            if nodes.setdefault(node.name, node) is not node:
                self.repeated_names.append(node.name)
        return nodes

    @cached_property
    def library(self) -> dict[str, tuple[int, int]]:
        """The byte range of each function, by name."""
        spans = (span for library in self.message.messages(2) for span in library.ranges(1))
        return {self._function_name(*span): span for span in spans}

    def _function_name(self, start: int, end: int) -> str:
        for _ in ("signature", "name"):  # each is field 1, and normally comes first
            fields = scan(self.message.source, start, end)
            start, end = next(((a, b) for number, (kind, a, b) in fields if (number, kind) == (1, BYTES)), (0, 0))
        name = self.message.source.read(start, min(end - start, limits.NAME_LENGTH.most + 1))
        budget.spend_on_named(budget.ENTRY, text := name.decode(errors="backslashreplace"))
        return text

    def function(self, name: Any) -> Function | None:
        if not isinstance(name, str) or name not in self.library:
            return None
        if name not in self._functions:
            self._functions[name] = self._read_function(name, Message(self.message.source, *self.library[name]))
        return self._functions[name]

    def _read_function(self, name: str, message: Message) -> Function:
        signature = message.message(1)
        inputs, outputs = (list(signature.messages(number)) if signature else [] for number in (2, 3))
        stated = next((value for key, value in map_entries(message, 5) if key == "_input_shapes"), None)
        shapes = _attribute_value(stated)
        shapes = shapes if isinstance(shapes, list) and len(shapes) == len(inputs) else [None] * len(inputs)
        arguments = [
            Argument(argument.string(1), dtype_name(argument.integer(3)), as_shape(shape))
            for argument, shape in zip(inputs, shapes, strict=True)
        ]
        returned = dict(_pairs(message.messages(4)))
        results = [returned.get(output.string(1), output.string(1)) for output in outputs]
        ports = {output.string(1): 1 for output in outputs}
        effects = [node for _, node in _pairs(message.messages(6))]
        return Function(name, arguments, self._nodes(message, 3), results, ports, effects)


def _pairs(entries: Iterable[Message]) -> list[tuple[str, str]]:
    """The entries of a map of strings, sorted because a map has no order."""
    return sorted((entry.string(1), entry.string(2)) for entry in entries)
