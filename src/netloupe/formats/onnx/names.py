"""Resolving the names of values, first within a graph and then in the enclosing graphs."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe import budget
from netloupe.formats.onnx.types import ValueType
from netloupe.model import Tensor, Value

_UNDECLARED = ValueType()


class Names:
    def __init__(self, types: Mapping[str, ValueType], outer: Names | None) -> None:
        self._types = types
        self._outer = outer
        self.defined: dict[str, Value] = {}
        self.captures: list[tuple[Value, Value]] = []
        self._undefined: dict[str, Value] = {}

    def new_value(self, name: str) -> Value:
        """Create the value with this name. The empty name marks an omitted optional port."""
        budget.spend_on_named(budget.VALUE, name)
        shape, dtype, _ = self._types.get(name, _UNDECLARED)
        return Value(name, shape, dtype) if name else Value("", absent=True)

    def resolve(self, name: str) -> Value:
        value = self.defined.get(name) or self._capture(name) or self._undefined.get(name)
        if value is None:
            value = self.new_value(name)
            if name:
                self._undefined[name] = value
        return value

    def _capture(self, name: str) -> Value | None:
        outer = (self._outer.defined.get(name) or self._outer._capture(name)) if self._outer else None
        if outer is None:
            return None
        budget.spend_on_named(budget.VALUE, name)
        inner = self.defined[name] = Value(name, outer.stored_shape, outer.stored_dtype, constant=outer.constant)
        self.captures.append((outer, inner))
        return inner


def constant_value(name: str, tensor: Tensor) -> Value:
    budget.spend_on_named(budget.VALUE, name)
    return Value(name, tensor.shape, tensor.dtype, constant=tensor)
