"""The binary program: a protobuf `ProgramDesc`, as in `.pdmodel` and `__model__`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from netloupe import budget, limits
from netloupe.catalog import Operator, Port
from netloupe.errors import ModelError
from netloupe.formats.paddle.binary_attributes import AttributeReader, Variables
from netloupe.formats.paddle.branches import join_branches
from netloupe.formats.paddle.catalog import OperatorExtra, Operators
from netloupe.formats.paddle.program import DTYPES, Block, Operation, Ports, Program, Variable, stated_shape
from netloupe.storage import Source
from netloupe.wire.protobuf import Message

_DENSE_TENSOR, _TENSOR_ARRAY = 7, 13
_INPUTS, _OUTPUTS = ("feed", "data"), ("fetch", "fetch_v2")
_BODY_NAMES = {"conditional_block": "then", "while": "body"}


def read_binary_program(source: Source, operators: Operators) -> Program:
    return _Reader(source, operators).read()


class _Reader:
    def __init__(self, source: Source, operators: Operators) -> None:
        self._name, self._operators = source.name, operators
        self._root = Message(source)
        limits.GRAPHS.check(len(self._root.ranges(1)), source.name)
        self._unread = dict(enumerate(self._root.messages(1)))
        self._attributes = AttributeReader()
        self._variables: dict[str, Variable] = {}
        self._types: dict[bytes, tuple[Variable, int | None]] = {}
        self._weights: dict[str, str] = {}
        self._arrays: defaultdict[int, list[str]] = defaultdict(list)
        self._declared_inputs: list[str] = []
        self._filled_arrays: set[str] = set()
        self._port_names: dict[tuple[str, str, bool], str] = {}

    def read(self) -> Program:
        if not self._unread:
            raise ModelError(f"{self._name}: is a Paddle program without a block. The file is damaged.")
        for index, block in self._unread.items():
            for variable in block.messages(3):
                self._declare(variable, index)
        operations = self._operations(0, 0)
        inputs, outputs = _ends(operations, _INPUTS, is_input=True), _ends(operations, _OUTPUTS, is_input=False)
        layers = [operation for operation in operations if operation.type not in (*_INPUTS, *_OUTPUTS)]
        main = Block(layers, inputs or self._declared_inputs, outputs)  # a training program has no feeds
        return Program(self._version(), main, self._variables, self._weights, output_names=outputs)

    def _version(self) -> str:
        stated = self._root.message(4)
        number = stated.integer(1) if stated else 0
        release = f", Paddle {number // 10**6}.{number // 1000 % 1000}.{number % 1000}" if number >= 10**6 else ""
        return f"binary program{release}"

    def _declare(self, message: Message, block: int) -> None:
        name = message.string(1)
        budget.spend_on_named(budget.VALUE, name)
        key = b"".join(message.read(*span) for span in message.ranges(2)[-1:])
        if key not in self._types:
            self._types[key] = self._variable_type(message.message(2), name)
        variable, kind = self._types[key]
        if kind == _TENSOR_ARRAY and name not in self._variables:
            self._arrays[block].append(name)
        self._variables.setdefault(name, variable)
        if kind == _DENSE_TENSOR and message.integer(3):
            self._weights[name] = name
        elif message.integer(4):
            self._declared_inputs.append(name)

    def _variable_type(self, stated: Message | None, name: str) -> tuple[Variable, int | None]:
        kind = stated.integer(1) if stated else None
        holder = stated and stated.message(4 if kind == _TENSOR_ARRAY else 3)
        tensor = holder and holder.message(1)
        if tensor is None:
            return Variable(), kind
        dims = tensor.integers(2)
        limits.RANK.check(len(dims), f"{self._name}: variable {name}")
        return Variable(stated_shape(dims) if kind == _DENSE_TENSOR else None, DTYPES.get(tensor.integer(1))), kind

    def _operations(self, index: int, depth: int) -> list[Operation]:
        limits.GRAPH_NESTING.check(depth, self._name)
        if (block := self._unread.pop(index, None)) is None:
            raise ModelError(f"{self._name}: block {index} does not exist, or is used twice. The file is damaged.")
        limits.LAYERS.check(len(block.ranges(4)), self._name)
        budget.spend(budget.GRAPH)
        operations = [self._operation(message, depth) for message in block.messages(4)]
        # An array exists once it is declared.
        dtypes = {name: self._variables[name].dtype for name in self._arrays[index] if name in self._filled_arrays}
        create = self._operators.of_json("create_array")
        arrays = [Operation("create_array", create, {}, {"out": [name]}, {"dtype": dtypes[name]}) for name in dtypes]
        return join_branches([*arrays, *operations], self._operators)

    def _operation(self, message: Message, depth: int) -> Operation:
        op = message.string(3)
        budget.spend_on_named(budget.LAYER, op)
        operator = self._operators.of_binary(op)
        attributes = self._attributes.read(message, operator)
        inputs = self._ports(message.messages(1), operator, is_input=True)
        outputs = self._ports(message.messages(2), operator, is_input=False)
        for name in [name for name, value in attributes.items() if type(value) is Variables]:
            inputs[name] = list(attributes.pop(name))
        if op == "write_to_array":
            inputs["array"] = outputs.get("out", [])
            self._filled_arrays.update(inputs["array"])
        scope = attributes.pop("op_namescope", "")
        operation = Operation(op, operator, inputs, outputs, attributes)
        if scope != "/" and isinstance(scope, str):
            operation.scope = tuple(filter(None, scope.split("/", limits.GRAPH_NESTING.most)))
        if type(index := attributes.get("sub_block")) is int and not op.endswith("_grad"):
            del attributes["sub_block"]
            body = Block(self._operations(index, depth + 1), [], [])
            operation.blocks = {_BODY_NAMES.get(operation.rule, "body"): body}
        return operation

    def _ports(self, slots: Iterable[Message], operator: Operator | None, is_input: bool) -> Ports:
        ports: Ports = {}
        for slot in slots:
            if names := slot.strings(2):
                key = operator.name if operator else "", slot.string(1), is_input
                if key not in self._port_names:
                    self._port_names[key] = _port_name(operator, key[1], is_input)
                if port := self._port_names[key]:
                    # Where sizes come both in one tensor and in a list, the list wins.
                    ports[port] = max(ports.get(port, []), names, key=len)
        return ports


def _port_name(operator: Operator | None, slot: str, is_input: bool) -> str:
    if operator is None:
        return slot
    ports: Sequence[Port] = operator.inputs if is_input else operator.outputs
    spelled = next((port.name for port in ports if port.name.replace("_", "") == slot.replace("_", "").lower()), slot)
    return OperatorExtra.of(operator).slots.get(slot, spelled)


def _ends(operations: Sequence[Operation], types: Sequence[str], is_input: bool) -> list[str]:
    """The variables that are fed or fetched, in the order of their columns."""
    ends = [operation for operation in operations if operation.type in types]
    ends.sort(key=lambda end: column if type(column := end.attributes.get("col")) is int else 0)
    return [names[0] for end in ends for names in (end.outputs if is_input else end.inputs).values()]
