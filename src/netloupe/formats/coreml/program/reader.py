"""From a function of an `mlProgram` message to layers. Constants become their readers' weights and attributes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.coreml.program import constexpr
from netloupe.formats.coreml.program.arguments import NOT_STATED, Argument, Named, State, bind, setting
from netloupe.formats.coreml.program.catalog import OperatorExtra
from netloupe.formats.coreml.program.constants import Constant
from netloupe.formats.coreml.program.decompression import MisfitError
from netloupe.formats.coreml.program.literals import Literals
from netloupe.formats.coreml.program.problems import Problems
from netloupe.formats.coreml.program.roles import assign_roles
from netloupe.formats.coreml.program.scopes import Scope
from netloupe.formats.coreml.program.weight_file import WeightFiles
from netloupe.formats.coreml.reading import Part
from netloupe.model import Graph, Node, Tensor, Value
from netloupe.model.text import list_some

if TYPE_CHECKING:
    from netloupe.formats.coreml.program.value_types import ValueType
    from netloupe.formats.coreml.reading import Reading, Stage
    from netloupe.wire.protobuf import Message

_CAST_NAMES = {"float16": "fp16", "float32": "fp32"}


def _entries(message: Message, number: int) -> dict[str, Message]:
    """A map's entries by their keys. The value of each is its field 2."""
    return {entry.string(1): entry for entry in message.messages(number)}


class _Shared:
    """What the functions of one file have in common."""

    def __init__(self, reading: Reading) -> None:
        self.problems = Problems(reading.findings)
        self.literals = Literals(WeightFiles(reading, self.problems), self.problems)
        self.tensors: dict[Hashable, Tensor] = {}
        self.functions: dict[int, dict[str, Message]] = {}
        """Each program's functions, by the offset in the file at which the program starts."""


def read_function(program: Message, name: str, stage: Stage, reading: Reading) -> Part:
    shared: _Shared = reading.shared.get(_Shared) or reading.shared.setdefault(_Shared, _Shared(reading))
    if program.start not in shared.functions:
        shared.functions[program.start] = _entries(program, 2)
        if built := _entries(program, 4).get("buildInfo"):
            reading.metadata |= shared.literals.texts(built)
    functions, place = shared.functions[program.start], f"{reading.name}: byte {program.start:,}"
    function = functions[name].message(2) if name in functions else None
    if function is None:
        others = f", only {list_some([each[:200] for each in functions])}" if functions else ""
        raise ModelError(f"{place}: its program has no function {name:.200}{others}")
    opset = function.string(2)
    entry = _entries(function, 3).get(opset)
    block = entry and entry.message(2)
    if block is None:
        raise ModelError(f"{place}: its function {name:.200} has no operations for its opset, {opset or 'none':.200}")
    reading.metadata["opset"] = opset
    return _Function(reading, shared, opset).read(function, block, stage)


class _Function:
    def __init__(self, reading: Reading, shared: _Shared, opset: str) -> None:
        self._reading, self._shared, self._literals = reading, shared, shared.literals
        number = opset.removeprefix("CoreML")
        self._opset = int(number) if number.isascii() and number.isdigit() and len(number) < 4 else None
        self._bodies: list[Graph] = []
        self._tensors: dict[int, tuple[Named, Tensor]] = {}
        """The tensor of each constant, by the `id` of its definition, which is kept alive here."""

    def read(self, function: Message, block: Message, stage: Stage) -> Part:
        scope, further = Scope(self._tensor), list[Value]()
        for name, stated in self._named_types(function, 1):
            if stated.kind == "state":
                scope.names[name] = State(name)
            elif name in stage.inputs:
                scope.names[name] = self._as_stated(stage.inputs[name], stated, scope)
            else:
                further.append(stated.value(name))
                scope.names[name] = further[-1]
        outputs = self._block(block, scope)
        for node in scope.nodes:
            node.scope = stage.scope
        return Part(scope.nodes, dict(zip(block.strings(2), outputs, strict=True)), further, self._bodies)

    def _as_stated(self, given: Value, stated: ValueType, scope: Scope) -> Value:
        """Cast an input to the element type that the function takes, as Core ML does."""
        value = stated.value(f"{given.name} as {stated.dtype}")
        if None in (given.stored_dtype, value.stored_dtype) or given.stored_dtype == value.stored_dtype:
            return given
        attributes = {"dtype": _CAST_NAMES.get(value.stored_dtype or "", value.stored_dtype)}
        scope.nodes.append(Node(value.name, "cast", self._reading.catalog.get("cast"), [given], [value], attributes))
        return value

    def _named_types(self, message: Message, number: int) -> list[tuple[str, ValueType]]:
        pairs = [(each.string(1), self._literals.value_type(each)) for each in message.messages(number)]
        for name, _ in pairs:
            budget.spend_on_named(budget.VALUE, name)
        return pairs

    def _tensor(self, named: Named) -> Tensor:
        if id(named) not in self._tensors:
            budget.spend_on_named(budget.TENSOR, named.name)
            tensor, place = named.constant.tensor(named.name), named.constant.place
            self._tensors[id(named)] = named, self._shared.tensors.setdefault(place, tensor) if place else tensor
        return self._tensors[id(named)][1]

    def _block(self, block: Message, scope: Scope) -> list[Value]:
        """Add a block's layers to the scope, and return its outputs."""
        for operation in block.messages(3):
            op, results = operation.string(1), self._named_types(operation, 3)
            if op == "const" or op in constexpr.OPERATIONS:
                constants = self._constants(op, operation, results, scope)
                self._define(scope, [Named(name, each) for (name, _), each in zip(results, constants, strict=False)])
            else:
                self._layer(op, operation, results, scope)
        outputs = [self._output(scope.find(name), scope) for name in block.strings(2)]
        assign_roles(scope.nodes, outputs)
        return outputs

    def _define(self, scope: Scope, results: Sequence[Value | Named]) -> None:
        for result in results:
            earlier = scope.names.get(result.name)
            if isinstance(earlier, Named) or (isinstance(earlier, Value) and earlier in scope.results):
                message = f"two operations of one block write {result.name}"
                self._shared.problems.add("name", "error", "repeated-value", message)
            scope.names[result.name] = result

    def _output(self, found: Argument, scope: Scope) -> Value:
        """The value for a block's output.

        A constant output has no consumer to hold it, so it gets a layer of its own.
        """
        if not isinstance(found, Named):
            return scope.value(found)
        budget.spend(budget.LAYER)
        held = scope.value(found)
        value = scope.names[found.name] = Value(found.name, held.stored_shape, held.stored_dtype)
        operator = self._reading.catalog.get("const")
        scope.nodes.append(Node(found.name, "const", operator, (), [value], weights=[self._tensor(found)]))
        return value

    def _arguments(self, operation: Message, name: str, scope: Scope) -> dict[str, list[Argument]]:
        arguments: dict[str, list[Argument]] = {}
        for parameter, entry in _entries(operation, 2).items():
            listed, in_place = entry.message(2), f"{name:.200}/{parameter:.200}"
            arguments[parameter] = [
                Named(in_place, self._literals.constant(each, in_place)) if 2 in each else scope.find(each.string(1))
                for each in (listed.messages(1) if listed else ())
            ]
        return arguments

    def _constants(
        self, op: str, operation: Message, results: Sequence[tuple[str, ValueType]], scope: Scope
    ) -> list[Constant]:
        name = results[0][0] if results else op
        stated = {key: entry for key, entry in _entries(operation, 5).items() if key != "name"}
        parts = {key: self._literals.constant(entry, name) for key, entry in stated.items()}
        types = [each for _, each in results]
        try:
            if op == "const":
                if "val" not in parts or parts["val"].dtype is None:
                    raise MisfitError("has no value that can be read")
                return [parts["val"]]
            for key, given in self._arguments(operation, name, scope).items():
                if len(given) != 1 or not isinstance(given[0], Named):
                    raise MisfitError(f"has no constant as its {key:.200}")
                parts[key] = given[0].constant
            return constexpr.evaluate(op, parts, types, f"{self._reading.name}: tensor {name}")
        except MisfitError as error:
            message = f"{self._reading.name}: byte {operation.start:,}: the constant {name} {error}"
            self._shared.problems.add("constant", "error", "damaged-file", message, details={"tensor": name})
            shapes = (tuple(size if isinstance(size, int) else 0 for size in each.shape or ()) for each in types)
            return [Constant(shape, each.dtype, None, 0) for shape, each in zip(shapes, types, strict=True)]

    def _layer(self, op: str, operation: Message, results: Sequence[tuple[str, ValueType]], scope: Scope) -> None:
        attributes = self._attributes(operation, op)
        name = attributes.pop("name", None)
        name = name if name and isinstance(name, str) and name != NOT_STATED else results[0][0] if results else op
        budget.spend_on_named(budget.LAYER, name)
        operator = self._reading.catalog.get(op)
        inputs, settings = bind(operator, self._arguments(operation, name, scope), scope.value)
        outputs = [stated.value(each) for each, stated in results]
        node = Node(name, op, operator, inputs, outputs, attributes | settings)
        if 4 in operation:
            node.subgraphs, captured = self._subgraphs(operation, node, scope)
            inputs += captured
        if isinstance(state := settings.get("state"), str):
            if node.kind == "assign_variable" and inputs:
                scope.note_write(state, inputs[0])
            elif node.kind == "read_variable" and state in scope.written and not inputs:
                inputs.append(scope.written[state])  # the file does not link the read to the write by any name
        since = OperatorExtra.of(operator).opset
        if self._opset is not None and since > self._opset:
            message = f"{op} came with CoreML{since}, but its function has the opset CoreML{self._opset}"
            details = {"value": self._opset, "minimum": since}
            self._shared.problems.add(("opset", op), "error", "opset-mismatch", message, node, details)
        scope.nodes.append(node)
        self._define(scope, outputs)
        scope.results.update(outputs)

    def _attributes(self, operation: Message, op: str) -> dict[str, Any]:
        """An operation's attributes. Usually there is only its name."""
        constants = {key: self._literals.constant(entry, op) for key, entry in _entries(operation, 5).items()}
        values = {key: setting([Named(key, constant)]) for key, constant in constants.items()}
        return {key: NOT_STATED if value is None else value for key, value in values.items()}

    def _subgraphs(self, operation: Message, node: Node, outer: Scope) -> tuple[Mapping[str, Graph], list[Value]]:
        """The graphs of an operation's blocks, and the outer values that they read, which each graph takes last."""
        limits.GRAPH_NESTING.check(outer.depth + 1, f"{self._reading.name}: byte {operation.start:,}")
        blocks = []
        for block in operation.messages(4):
            budget.spend_on_named(budget.GRAPH, node.name)
            scope = Scope(self._tensor, outer)
            inputs = [stated.value(name) for name, stated in self._named_types(block, 1)]
            scope.names |= {value.name: value for value in inputs}
            blocks.append((scope, inputs, self._block(block, scope)))
        captured = list(dict.fromkeys(value for scope, _, _ in blocks for value in scope.captured))
        labels, graphs = OperatorExtra.of(node.operator).blocks, {}
        for index, (scope, inputs, outputs) in enumerate(blocks):
            label = labels[index] if index < len(labels) else f"block {index}"
            further = list(map(scope.capture, captured))
            carried = further if node.kind == "loop" and label == "body" else []  # a loop passes all of its inputs on
            graphs[label] = Graph(f"{node.name}/{label}", scope.nodes, [*inputs, *further], [*outputs, *carried])
        self._bodies += graphs.values()
        return graphs, captured
