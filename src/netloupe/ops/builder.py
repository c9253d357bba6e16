"""The builder to which a lowering adds its operations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from netloupe import limits
from netloupe.model import Details, Dim, Fact, Shape, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.facts import MAX_CONTENTS, Element
from netloupe.model.shape import element_count, fitting_axes
from netloupe.ops.dims import total
from netloupe.ops.errors import COMPUTED_SIZES, ShapeError, UnknownShapeError
from netloupe.ops.fold import with_contents
from netloupe.ops.lowered import Slot, Step
from netloupe.ops.op import Constant, Op, Opaque
from netloupe.ops.pointwise import Binary, BinaryFunction
from netloupe.ops.reshaping import as_dim

_MAX_STEPS = 4096
_STEPS_PER_PORT = 8


class Builder:
    """Collects one layer's operations. Each is inferred as it is added, so a lowering can use its result's shape."""

    def __init__(self, ports: int) -> None:
        self.steps: list[Step] = []
        self.macs: Dim = 0
        """The MACs of the steps so far. A lowering may overwrite this if its steps multiply more than
        the layer does.
        """
        self.problem: ShapeError | None = None
        self.inexact_reason = ""
        self.unknown_reason = ""
        self._max_steps = _MAX_STEPS + _STEPS_PER_PORT * ports

    def add(self, op: Op, *inputs: Slot | None) -> Slot:
        """Add an operation, and return its first output."""
        return self.add_all(op, *inputs)[0]

    def add_all(self, op: Op, *inputs: Slot | None) -> tuple[Slot, ...]:
        if len(self.steps) >= self._max_steps:
            raise UnknownShapeError(f"it would take more than {self._max_steps:,} operations")
        facts = [slot.fact if slot else None for slot in inputs]
        inferred = op.infer(*facts)
        for fact in inferred.outputs:
            check_shape(fact.shape)
        index, results = len(self.steps), with_contents(op, facts, inferred.outputs)
        outputs = tuple([Slot("step", index, fact, output) for output, fact in enumerate(results)])
        self.steps.append(Step(op, inputs, outputs))
        if inferred.macs != 0:
            self.macs = total((self.macs, inferred.macs))
        self.problem = self.problem or inferred.problem
        return outputs

    def constant(self, values: Iterable[Element], dtype: str | None, shape: Sequence[int] | None = None) -> Slot:
        """Add a constant: a vector, unless `shape` is given. An integer constant may hold symbolic sizes."""
        elements = (
            tuple(float(item) if isinstance(item, int) else item for item in values)
            if is_float(dtype)
            else tuple(values)
        )
        return self.add(Constant(elements, (len(elements),) if shape is None else tuple(shape), dtype))

    def scalar(self, value: Element, dtype: str | None) -> Slot:
        return self.constant([value], dtype, ())

    def binary(self, function: BinaryFunction, left: Slot | float, right: Slot | float) -> Slot:
        """Add an element-wise binary operation. Either operand may be a number, which takes the other's type."""
        dtype = next(operand.dtype for operand in (left, right) if isinstance(operand, Slot))
        operands = (operand if isinstance(operand, Slot) else self.scalar(operand, dtype) for operand in (left, right))
        return self.add(Binary(function), *operands)

    def opaque(self, why: str, inputs: Iterable[Slot | None], *outputs: Fact, macs: Dim = 0) -> tuple[Slot, ...]:
        """Add work of which only the output shapes are known. The layer becomes inexact, for the reason `why`."""
        self.inexact(why)
        return self.add_all(Opaque(outputs, macs), *inputs)

    def unknown(self, x: Slot, shape: Shape | None = None, macs: Dim = 0) -> Slot:
        """Add an opaque result of x's type, for when too little is known about the inputs to choose the operations."""
        return self.opaque("the shape of its input is not known", [x], Fact(shape, x.dtype), macs=macs)[0]

    @staticmethod
    def named(slot: Slot, axes: str) -> Slot:
        """The same value, with these letters for its axes."""
        return replace(slot, fact=replace(slot.fact, axes=fitting_axes(axes, slot.shape)))

    def inexact(self, why: str) -> None:
        """Mark the steps as incomplete. `why` is shown after the layer's name: "it draws random numbers"."""
        self.inexact_reason = self.inexact_reason or why

    def explain(self, reason: str) -> None:
        """Set the reason to show if an output size is unknown although the inputs are known: "it depends
        on the data".
        """
        self.unknown_reason = self.unknown_reason or reason

    def report(self, problem: ShapeError | None) -> None:
        """Record a problem as a finding, and continue. If the problem leaves the shapes unknown, raise it instead."""
        self.problem = self.problem or problem

    def dims(self, slot: Slot) -> tuple[Dim, ...] | None:
        """The sizes that an operand lists; `None` if their number is unknown. An unknown size makes the
        layer inexact.
        """
        count = element_count(slot.shape)
        elements = slot.fact.contents or ((None,) * count if count is not None and count <= MAX_CONTENTS else None)
        dims = None if elements is None else tuple(map(as_dim, elements))
        if dims is None or None in dims:
            self.inexact(COMPUTED_SIZES)
        return dims

    def numbers(self, slot: Slot) -> tuple[float, ...] | None:
        """An operand's elements, if all are known numbers. Otherwise this returns `None` and makes the
        layer inexact.
        """
        contents = () if element_count(slot.shape) == 0 else slot.fact.contents
        numbers = tuple(item for item in contents or () if isinstance(item, int | float))
        if contents is not None and len(numbers) == len(contents):
            return numbers
        self.inexact("it takes settings that are computed while it runs")
        return None

    def integers(self, slot: Slot) -> tuple[int, ...] | None:
        """Like `numbers`, for axes and counts."""
        numbers = self.numbers(slot)
        integers = tuple(dim for dim in map(as_dim, numbers or ()) if isinstance(dim, int))
        if numbers is not None and len(integers) < len(numbers):
            details: Details = {"value": numbers[:8]}
            raise ShapeError(f"needs whole numbers, but gets {list(numbers[:8])}", "invalid-attribute", details=details)
        return None if numbers is None else integers


def check_shape(shape: Shape | None) -> None:
    """Raise an error if no tensor can have this shape."""
    if shape:
        if len(shape) > limits.RANK.most:
            limits.RANK.check(len(shape), "its output")
        for dim in shape:
            if isinstance(dim, int):
                if dim < 0:
                    raise ShapeError(f"its output would be {format_shape(shape)}", details={"shape": shape})
                if dim > limits.DIMENSION.most:
                    limits.DIMENSION.check(dim, "its output")
            elif dim is not None and not isinstance(dim, str):
                raise TypeError(f"{dim!r} is no size")
