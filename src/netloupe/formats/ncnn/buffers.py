"""Which buffers a layer reads from the weight file, by the formulas in its catalogue entry."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from netloupe import budget, limits
from netloupe.catalog import Operator, Weight
from netloupe.formats.ncnn.catalog import Formula, OperatorExtra, WeightExtra
from netloupe.formats.ncnn.formulas import FormulaError, NoValueError, evaluate
from netloupe.model import Node, Tensor

_PACKED_BITS = {4: "int4", 6: "int8", 8: "int8"}


class Buffer(Struct, frozen=True):
    weight: Weight
    shape: tuple[int, ...] | None
    """The buffer's shape; `None` if the layer's parameters give it no size."""
    axes: str = ""
    flagged: bool = False
    """Whether the buffer starts with a four-byte flag that gives its encoding."""
    bits: int = 0
    """The bits of each element, for a matrix with packed rows."""
    block: int = 0
    """How many elements of a packed row share a scale."""
    dtype: str | None = None
    """The element type, if it is known without the weight file."""

    def without_data(self) -> Tensor:
        """The buffer as a tensor without values. The caller must have charged the budget for it."""
        return Tensor(self.weight.name, self.shape, self.dtype, None, self.weight.role, "", self.axes)


class Scope:
    """The names that a layer's formulas may use: its attributes, and its entry's `derived` values."""

    def __init__(self, operator: Operator, attributes: Mapping[str, Any]) -> None:
        self._operator = operator
        self._derived = OperatorExtra.of(operator).derived
        budget.spend(budget.LAYER)
        self._layer = Node("", operator.name, operator, attributes=attributes)
        self._known: dict[str, float | None] = {}

    def evaluate(self, formula: Formula) -> Any:
        return evaluate(formula, self._lookup)

    def _lookup(self, name: str) -> float:
        if name not in self._known:
            self._known[name] = None  # marks it as in progress, which ends a cycle of derived values
            self._known[name] = self._work_out(name)
        value = self._known[name]
        if value is None:
            raise NoValueError(f"{name} is not a number")
        return value

    def _work_out(self, name: str) -> float | None:
        if name in self._operator.attribute_by_name:
            value = self._layer.get(name)
            if self._operator.attribute_by_name[name].type == "string" and isinstance(value, str):
                return len(value)
        elif name in self._derived:
            value = self.evaluate(self._derived[name])
        else:
            raise FormulaError(f"a formula uses {name}, which is not one of its attributes")
        return len(value) if isinstance(value, list) else value if isinstance(value, int | float) else None


def plan_buffers(operator: Operator, scope: Scope) -> tuple[tuple[Buffer, ...], str]:
    """The buffers in file order, and the reason if the last one has no size."""
    buffers = []
    for weight in operator.weights:
        try:
            if scope.evaluate(WeightExtra.of(weight).when):
                buffers.append(_plan(weight, scope))
        except NoValueError as error:
            return (*buffers, Buffer(weight, None)), f"its {weight.name} has no size: {error}"
    return tuple(buffers), ""


def _plan(weight: Weight, scope: Scope) -> Buffer:
    extra = WeightExtra.of(weight)
    if extra.shape is None or len(extra.shape) > limits.RANK.most:
        raise FormulaError(f'its weight {weight.name} needs "extra": {{"shape": [...]}}')
    shape, axes = tuple(_count(formula, scope) for formula in extra.shape), weight.axes
    if extra.size is not None and (size := _count(extra.size, scope)) != math.prod(shape):
        shape = (size,)  # the runtime reads that many anyway; the lowering reports it
    axes = axes if len(axes) == len(shape) else ""
    if extra.bits is None:
        flagged = bool(scope.evaluate(extra.flagged))
        return Buffer(weight, shape, axes, flagged, dtype=None if flagged else "float32")
    bits, block = _count(extra.bits, scope), _count(extra.block, scope)
    if bits not in _PACKED_BITS or len(shape) != 2:
        raise NoValueError(f"only a matrix of 4, 6 or 8 bits can be packed, not one of {bits}")
    return Buffer(weight, shape, axes, bits=bits, block=block, dtype=_PACKED_BITS[bits])


def _count(formula: Formula, scope: Scope) -> int:
    count = scope.evaluate(formula)
    if not isinstance(count, int) or not 0 <= count <= limits.DIMENSION.most:
        raise NoValueError(f"{formula} is {count}")
    return int(count)
