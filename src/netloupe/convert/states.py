"""Variables that persist between inferences. ONNX has none, so each becomes an extra input and an extra output."""

from __future__ import annotations

import dataclasses

from netloupe.convert.emitter import Emitter
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Computed, Const, Operand
from netloupe.model import Fact
from netloupe.model.shape import element_count


class States:
    def __init__(self) -> None:
        self.inputs: dict[str, Computed] = {}
        """The variables' inputs. Each is also an initializer with the initial value, so a caller need not feed it."""
        self.written: dict[str, Operand] = {}
        self._first_values: dict[str, Const] = {}

    def read(self, out: Emitter, name: str, fact: Fact) -> Operand:
        if name in self.written:
            return self.written[name]
        if name not in self.inputs:
            first = self._first_values.get(name)
            if first is None and (element_count(fact.shape) is None or fact.dtype is None):
                raise NotConvertibleError(f"the shape of its variable {name} is not known")
            first = dataclasses.replace(first or Const.zeros(fact), name=name, derived={})
            state = self.inputs[name] = Computed(first.fact, out.stored(first), codes=first.codes)
            if fact.shape is not None and element_count(fact.shape) is None:  # a cache, which grows
                state.fact = Fact(fact.shape, first.fact.dtype)
                out.describe(state.value, state.fact)
        return self.inputs[name]

    def write(self, out: Emitter, name: str, x: Operand, is_setup: bool) -> None:
        if is_setup and isinstance(x, Const):
            self._first_values[name] = x
        elif is_setup or not out.is_outermost:
            raise NotConvertibleError(f"it sets the variable {name} by computing, in a branch, a loop or the setup")
        else:
            self.written[name] = x
