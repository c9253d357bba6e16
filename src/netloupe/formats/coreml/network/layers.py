"""A network's layers, before they are wired: their ports are still names."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.catalog import Operator, Weight
from netloupe.formats.coreml.catalog import members
from netloupe.formats.coreml.network.weights import read_weight, read_weights
from netloupe.formats.coreml.reading import Reading
from netloupe.formats.coreml.settings import read_parameters, read_settings
from netloupe.model import Node, Shape
from netloupe.wire.protobuf import Message

_FIRST_TYPE, _ACTIVATION, _CUSTOM = 100, 130, 500
FIRST_OF_ANY_RANK = 600
"""The layers from this number up came with version 4, and do not take the five axes of the older ones."""
_BODIES = {"Branch": {"else": 2, "if": 1}, "Loop": {"condition": 3, "body": 4}}


class Record(NamedTuple):
    node: Node
    type: int
    inputs: list[str]
    outputs: list[str]
    shapes: list[Shape | None]
    """The shapes that the file states for the layer's outputs."""
    bodies: dict[str, Network]


class Network:
    """A block of layers that shares its namespace with the enclosing layers, as the statements of a program do."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.records = list(records)
        self.reads: dict[str, None] = {}
        """The names that the block may read before it writes them, in order."""
        self.may_write: dict[str, None] = {}
        self.must_write: set[str] = set()
        for record in self.records:
            self.note_reads(reads_of(record))
            self.may_write |= may_write(record)
            self.must_write |= must_write(record)

    def note_reads(self, names: Iterable[str]) -> None:
        """Record names that are read after all the layers so far."""
        self.reads.update((name, None) for name in names if name not in self.must_write)


def reads_of(record: Record) -> list[str]:
    return [*record.inputs, *(name for body in record.bodies.values() for name in body.reads)]


def may_write(record: Record) -> dict[str, None]:
    return dict.fromkeys([*record.outputs, *(name for body in record.bodies.values() for name in body.may_write)])


def must_write(record: Record) -> set[str]:
    if "if" in record.bodies:
        return record.bodies["if"].must_write & record.bodies["else"].must_write
    return set(record.outputs)


def read_layers(message: Message | None, reading: Reading, depth: int = 0) -> Network:
    limits.GRAPH_NESTING.check(depth, reading.name)
    return Network(_read_layer(layer, reading, depth) for layer in (message.messages(1) if message else ()))


def _read_layer(message: Message, reading: Reading, depth: int) -> Record:
    inputs, outputs = message.strings(2), message.strings(3)
    name = message.string(1) or next(iter(outputs), "")
    for each in (name, *inputs, *outputs):
        budget.spend_on_named(budget.VALUE * (depth + 1), each)
    budget.spend(budget.LAYER)
    number = max(message.fields, default=0)
    settings = message.message(number) if number >= _FIRST_TYPE else None
    operator, op = members("layer").get(number), f"layer type {number}" if settings else "layer without a type"
    if settings and number == _ACTIVATION:
        function = max(settings.fields, default=0)
        operator, op = members("activation").get(function), f"activation type {function}"
        settings = settings.message(function)
    bodies = {}
    if settings and operator:
        node = new_node(name, operator, settings, reading)
        node.stored_weights = list(read_weights(settings, operator, node, reading.findings))
        for role, field in _BODIES.get(operator.name, {}).items():
            budget.spend(budget.GRAPH)
            bodies[role] = read_layers(settings.message(field), reading, depth + 1)
        if "condition" in bodies and (flag := node.attributes.get("conditionVar")):
            bodies["condition"].note_reads([flag])
    else:
        node = _custom(name, settings, reading) if settings and number == _CUSTOM else Node(name, op, None)
    return Record(node, number, inputs, outputs, list(map(_stated_shape, message.messages(5))), bodies)


def new_node(name: str, operator: Operator, settings: Message, reading: Reading) -> Node:
    return Node(name, operator.name, reading.catalog.get(operator.name), attributes=read_settings(settings, operator))


def _custom(name: str, settings: Message, reading: Reading) -> Node:
    """A custom layer, named by its class. Only a user's catalogue describes it, even if a built-in has that name."""
    op = settings.string(10) or "Custom"
    operator = reading.catalog.get(op) if op in reading.catalog.borrowers else None
    node = Node(name, op, operator, attributes=read_parameters(settings, 30))
    if description := settings.string(40):
        node.attributes = {"description": description, **node.attributes}
    known = operator.weights if operator else ()
    weights = (
        read_weight(each, known[i] if i < len(known) else Weight(f"weight{i}"), None, "", node, reading.findings, False)
        for i, each in enumerate(settings.messages(20))
    )
    node.stored_weights = list(filter(None, weights))
    return node


def _stated_shape(tensor: Message) -> Shape | None:
    rank, sizes = tensor.integer(1), tensor.integers(2)
    if not 0 < rank <= limits.RANK.most:
        return None
    return tuple(size if size > 0 else None for size in sizes) if len(sizes) == rank else (None,) * rank
