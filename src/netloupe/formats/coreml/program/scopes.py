"""The names that a block of operations can see: its own, and those of the blocks around it."""

from __future__ import annotations

from collections.abc import Callable

from netloupe import budget
from netloupe.formats.coreml.program.arguments import Argument, Named, State
from netloupe.model import Node, Tensor, Value


class Scope:
    """The names in one block. A subgraph reads only its inputs, so each outer value that is used becomes one."""

    def __init__(self, tensor_of: Callable[[Named], Tensor], outer: Scope | None = None) -> None:
        self.outer = outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.names: dict[str, Argument] = {}
        self.nodes: list[Node] = []
        self.results: set[Value] = set()
        """The outputs of `nodes`."""
        self.captured: dict[Value, Value] = {}
        """For each outer value, the input that stands for it here."""
        self.written: dict[str, Value] = {}
        """For each state, the value that this block last wrote to it."""
        self._tensor_of = tensor_of
        self._constants: dict[Tensor, Value] = {}

    def find(self, name: str) -> Argument:
        """Look up a name. An undefined one gives a value without a producer, which `check` reports."""
        found = self.names.get(name)
        if found is None:
            budget.spend_on_named(budget.VALUE, name)
            found = self.outer.find(name) if self.outer else Value(name)
            found = self.names[name] = self.capture(found) if self.outer and isinstance(found, Value) else found
        return found

    def capture(self, outer: Value) -> Value:
        if outer not in self.captured:
            budget.spend(budget.VALUE)
            self.captured[outer] = Value(outer.name, outer.stored_shape, outer.stored_dtype)
        return self.captured[outer]

    def value(self, argument: Argument) -> Value:
        if isinstance(argument, Value):
            return argument
        if isinstance(argument, State):
            return Value(argument.name)
        tensor = self._tensor_of(argument)
        if tensor not in self._constants:
            dtype = tensor.dtype if argument.constant.codes is None else argument.constant.dtype
            self._constants[tensor] = Value(argument.name, tensor.shape, dtype, constant=tensor)
        return self._constants[tensor]

    def note_write(self, state: str, value: Value) -> None:
        """Record a write to a state.

        After one in a branch or a loop, enclosing blocks no longer know the state's value.
        """
        self.written[state] = value
        outer = self.outer
        while outer:
            outer.written.pop(state, None)
            outer = outer.outer
