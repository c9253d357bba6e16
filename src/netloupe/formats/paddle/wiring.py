"""From a program's variables, which may be written many times, to graphs whose values are written once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from netloupe import budget
from netloupe.formats.paddle.catalog import Operators
from netloupe.formats.paddle.layers import LayerMaker, literal_of, without_unused
from netloupe.formats.paddle.program import Block, Operation, Program, Variable
from netloupe.formats.paddle.roles import assign_roles
from netloupe.model import Graph, Node, Tensor, Value
from netloupe.model.unique_names import UniqueNames

_NOTHING_STATED = Variable()
_MAY_GIVE_ONE_NUMBER = ("slice", "strided_slice", "reduce", "arg_reduce", "squeeze", "norm", "size", "array_length")


class _Scope:
    """One graph while it is being built."""

    def __init__(self, outer: _Scope | None) -> None:
        self.outer = outer
        self.values: dict[str, Value] = {}
        """The current value of each variable."""
        self.captured: dict[str, Value] = {}
        """The inputs that stand for outer variables."""
        self.nodes: list[Node] = []

    def peek(self, variable: str) -> Value | None:
        scope: _Scope | None = self
        while scope and variable not in scope.values:
            scope = scope.outer
        return scope.values[variable] if scope else None


class Wiring:
    def __init__(self, program: Program, tensors: Mapping[str, Tensor], operators: Operators) -> None:
        self._program, self._tensors = program, tensors
        self._value_names = UniqueNames("@")
        self._maker = LayerMaker(operators)
        self._literals: dict[Value, Any] = {}
        """The numbers that an operation without inputs gives."""
        self._readers: defaultdict[str, set[Block]] = defaultdict(set)
        self._parents: dict[Block, Block] = {}
        self.bodies: list[Graph] = []

    def main_graph(self, name: str) -> Graph:
        block, scope = self._program.block, _Scope(None)
        if any(operation.blocks for operation in block.operations):
            self._note_readers(block)
        inputs = [self._input(variable, scope) for variable in dict.fromkeys(block.arguments)]
        names = [
            self._value_names.take(preferred) for preferred in self._program.output_names
        ]  # before any other value's
        self._wire(block, scope)
        outputs: dict[Value, None] = {}
        for variable, own in zip(block.results, names, strict=True):
            value = self._read(variable, scope)
            if value in outputs or value in inputs or value.constant:
                value = self._maker.copy(value, own, scope.nodes)
            value.name = own
            outputs[value] = None
        graph = self._graph(name, scope, inputs, list(outputs) if block.results else None)
        used = {tensor for each in (graph, *self.bodies) for node in each.nodes for tensor in node.stored_weights or ()}
        graph.loose_weights = [tensor for tensor in self._tensors.values() if tensor not in used]
        return graph

    def _note_readers(self, block: Block) -> None:
        for variable in block.results:
            self._readers[variable].add(block)
        for operation in block.operations:
            listed = [operation.inputs.get("cond", [])] if operation.blocks else operation.inputs.values()
            for variable in (name for names in listed for name in names):
                self._readers[variable].add(block)
            for inner in operation.blocks.values():
                self._parents[inner] = block
                self._note_readers(inner)

    def _is_read_outside(self, variable: str, blocks: Iterable[Block]) -> bool:
        own = set(blocks)
        for reader in self._readers.get(variable, ()):
            budget.spend(1)
            while reader not in own and reader in self._parents:
                reader = self._parents[reader]
            if reader not in own:
                return True
        return False

    def _graph(self, name: str, scope: _Scope, inputs: list[Value], outputs: list[Value] | None) -> Graph:
        nodes = without_unused(scope.nodes, outputs, self._literals)
        assign_roles(nodes, outputs or ())
        graph = Graph(name, nodes, inputs, outputs)
        graph.effects = {node for node in nodes if node.kind == "assert"}
        return graph

    def _value(self, variable: str, preferred: str = "") -> Value:
        name = preferred or self._program.names.get(variable, variable)
        budget.spend_on_named(budget.VALUE, name)
        return Value(self._value_names.take(name))

    def _input(self, variable: str, scope: _Scope) -> Value:
        value = scope.values[variable] = self._value(variable)
        value.stored_shape, value.stored_dtype = self._program.variables.get(variable, _NOTHING_STATED)
        return value

    def _read(self, variable: str, scope: _Scope) -> Value:
        value = scope.values.get(variable)
        if value is None:
            outer = scope.peek(variable)
            if outer is not None and outer.constant is None:
                value = scope.captured[variable] = self._value(variable, outer.name)
                if outer in self._literals:
                    self._literals[value] = self._literals[outer]
            elif variable in self._program.weights:
                tensor = self._tensors[self._program.weights[variable]]
                value = Value(self._value_names.take(tensor.name), tensor.shape, tensor.dtype, constant=tensor)
            else:
                value = self._value(variable)
            scope.values[variable] = value
        return value

    def _is_defined(self, variable: str, scope: _Scope) -> bool:
        return variable in self._program.weights or scope.peek(variable) is not None

    def _wire(self, block: Block, scope: _Scope) -> None:
        for operation in block.operations:
            if operation.rule in ("if", "conditional_block") and operation.blocks:
                self._choice(operation, scope)
            elif operation.rule == "while" and "body" in operation.blocks:
                self._loop(operation, scope)
            else:
                self._layer(operation, scope)

    def _layer(self, operation: Operation, scope: _Scope) -> None:
        operator, attributes, inputs = operation.operator, operation.attributes, {}
        for port, variables in operation.inputs.items():
            if operator and port in operator.attribute_by_name:  # a setting, which an input overrides
                known = [self._literals.get(value) if value else None for value in map(scope.peek, variables)]
                attributes.pop(port, None)
                if self._maker.take_setting(operation, port, known):
                    continue
            inputs[port] = [self._read(variable, scope) for variable in variables]
        bodies = {name: self._body(operation, name, scope) for name in operation.blocks}
        outputs = {port: self._write(operation, port, scope) for port in operation.outputs}
        node = self._maker.layer(operation, inputs, outputs, scope.nodes)
        if bodies:
            self._finish_bodies(node, bodies, scope)
        if node.outputs:
            if not node.inputs and (literal := literal_of(node)) is not None:
                self._literals[node.outputs[0]] = literal
            if operation.overwrites:
                scope.values[operation.overwrites] = node.outputs[0]

    def _write(self, operation: Operation, port: str, scope: _Scope) -> list[Value]:
        values, rule = [], operation.rule
        is_side = self._maker.is_side(operation, port)
        for variable in operation.outputs[port]:
            value = self._value(variable, operation.name and f"{operation.name}.{port}" if is_side else operation.name)
            shape, dtype = self._program.variables.get(variable, _NOTHING_STATED)
            # Paddle ignores the shapes that it stores, and many are wrong. We use them only where we have no other, and
            # to recognise programs from before 2.5, which have a one-element vector for a single number.
            if rule in ("", "stored") or (shape == (1,) and rule in _MAY_GIVE_ONE_NUMBER):
                value.stored_shape, value.stored_dtype = shape or None, dtype  # no axes may also mean "not known"
            elif rule == "range":
                value.stored_dtype = dtype
            if not (is_side and variable in self._program.weights):  # statistics change only in training
                scope.values[variable] = value
            values.append(value)
        return values

    def _body(self, operation: Operation, name: str, outer: _Scope, states: Sequence[str] = ()) -> _Body:
        block, scope = operation.blocks[name], _Scope(outer)
        inputs = []
        for variable in (*block.arguments, *states):
            own = outer.peek(variable)
            scope.values[variable] = self._value(variable, own.name if own else "")
            inputs.append(scope.values[variable])
        self._wire(block, scope)
        return _Body(scope, inputs, [self._read(variable, scope) for variable in block.results])

    def _changed(self, operation: Operation, scope: _Scope) -> list[str]:
        """The outer variables that an operation's blocks write."""
        blocks = operation.blocks.values()
        written = dict.fromkeys(variable for block in blocks for variable in block.written)
        budget.spend(len(written))
        return [each for each in written if self._is_defined(each, scope) or self._is_read_outside(each, blocks)]

    def _choice(self, operation: Operation, scope: _Scope) -> None:
        """Wire an `if`. Its outputs are the results that it lists, and then the variables that a branch writes."""
        operation.blocks.setdefault("else", Block([], [], []))
        changed = self._changed(operation, scope)
        condition = [self._read(variable, scope) for variable in operation.inputs.get("cond", [])[:1]]
        bodies = {name: self._body(operation, name, scope) for name in operation.blocks}
        for body in bodies.values():
            body.outputs += [self._result(variable, body.scope) for variable in changed]
        listed = operation.outputs.get("out", []) if operation.rule == "if" else []
        self._add_control(operation, condition, bodies, [*listed, *changed], scope)

    def _loop(self, operation: Operation, scope: _Scope) -> None:
        """Wire a loop.

        A JSON program lists its states; in a binary one, they and the condition are what the body writes.
        """
        changed, conditions = self._changed(operation, scope), operation.inputs.get("cond", [])[:1]
        is_listed = bool(operation.blocks["body"].results)
        given, listed = (
            ports.get(port, []) if is_listed else []
            for ports, port in ((operation.inputs, "x"), (operation.outputs, "out"))
        )
        inputs = [self._read(variable, scope) for variable in (*conditions, *given)]
        inputs += [self._result(variable, scope) for variable in changed]
        body = self._body(operation, "body", scope, changed)
        body.inputs[:0] = [self._value("", name) for name in ("iteration", "condition")]
        body.outputs += [
            self._read(variable, body.scope) for variable in (*([] if is_listed else conditions), *changed)
        ]
        self._add_control(operation, inputs, {"body": body}, [*listed, *changed], scope)

    def _result(self, variable: str, scope: _Scope) -> Value:
        return self._read(variable, scope) if self._is_defined(variable, scope) else Value("", absent=True)

    def _add_control(
        self, operation: Operation, inputs: list[Value], bodies: Mapping[str, _Body], results: list[str], scope: _Scope
    ) -> None:
        outputs = [self._value(variable, operation.name) for variable in results]
        node = self._maker.node(operation, inputs, outputs)
        self._finish_bodies(node, bodies, scope)
        scope.nodes.append(node)
        scope.values.update(zip(results, outputs, strict=True))

    def _finish_bodies(self, node: Node, bodies: Mapping[str, _Body], scope: _Scope) -> None:
        """Add the outer values that any body reads as the last inputs of the layer, and of each body."""
        captured = list(dict.fromkeys(variable for body in bodies.values() for variable in body.scope.captured))
        budget.spend(len(captured) * len(bodies))
        outer = [self._read(variable, scope) for variable in captured]
        node.inputs, graphs = [*node.inputs, *outer], {}
        for name, body in bodies.items():
            own = [
                body.scope.captured.get(each) or self._value(each, value.name)
                for each, value in zip(captured, outer, strict=True)
            ]
            graphs[name] = self._graph(f"{node.name}/{name}", body.scope, [*body.inputs, *own], body.outputs)
        node.subgraphs = graphs
        self.bodies += graphs.values()


class _Body:
    def __init__(self, scope: _Scope, inputs: list[Value], outputs: list[Value]) -> None:
        self.scope, self.inputs, self.outputs = scope, inputs, outputs
