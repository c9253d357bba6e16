"""Reading what a layer does to its data from the operations that it is lowered to."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

from netloupe.inference import lowering_of
from netloupe.model import Fact, Node, Value
from netloupe.ops import (
    AdaptivePool,
    Binary,
    ChannelShuffle,
    Conv,
    ConvTranspose,
    Op,
    Pool,
    Reduce,
    Slot,
    Step,
    Window,
)
from netloupe.ops.shapes import spatial_sizes

O = TypeVar("O", bound=Op)  # noqa: E741
SPATIAL = frozenset("dhw")


class Operations:
    """The steps of a layer that work on its data, without those that only prepare weights and constants."""

    __slots__ = ("_data_inputs", "_data_steps", "inexact", "steps")

    def __init__(self, node: Node | None = None, data: Container[Value] | None = None) -> None:
        """`data` holds the values that are not constants. By default, any input without a stored constant is data."""
        self.steps: list[Step] = []
        self.inexact = ""
        self._data_inputs: set[int] = set()
        self._data_steps: set[int] = set()
        if node is None:
            return
        lowered = lowering_of(node)
        self.inexact = lowered.inexact
        inputs = enumerate(node.inputs)
        self._data_inputs = {i for i, v in inputs if (v.constant is None if data is None else v in data)} or {0}
        for index, step in enumerate(lowered.steps):
            if any(map(self.is_data, step.inputs)):
                self._data_steps.add(index)
                self.steps.append(step)

    def is_data(self, slot: Slot | None) -> bool:
        if slot is None or slot.source == "weight":
            return False
        return slot.index in (self._data_inputs if slot.source == "input" else self._data_steps)

    def first(self, kind: type[O]) -> O | None:
        """The first operation of this class."""
        return next((step.op for step in self.steps if isinstance(step.op, kind)), None)

    @property
    def windows(self) -> Sequence[Window]:
        return next(filter(None, map(windows_of, self.steps)), ())

    @property
    def groups(self) -> int | None:
        grouped = (step.op for step in self.steps)
        return next((op.groups for op in grouped if isinstance(op, Conv | ConvTranspose | ChannelShuffle)), None)

    @property
    def is_global(self) -> bool:
        return any(map(pools_globally, self.steps))

    @property
    def with_constant(self) -> Step | None:
        """The step that combines the layer's data with a constant, if that is the layer's only arithmetic."""
        steps = [step for step in self.steps if isinstance(step.op, Binary)]
        is_one = len(steps) == 1 and sorted(map(self.is_data, steps[0].inputs)) == [False, True]
        return steps[0] if is_one else None

    @property
    def scalar(self) -> float | None:
        """The constant of `with_constant`, if it is a single known number."""
        step = self.with_constant
        return number_in(next(slot for slot in step.inputs if not self.is_data(slot))) if step else None


def number_in(slot: Slot | None) -> float | None:
    """The value of a slot that is known to hold a single number."""
    contents = slot.fact.contents if slot else None
    number = contents[0] if contents and len(contents) == 1 else None
    return number if isinstance(number, int | float) and number == number else None


def input_of(step: Step) -> Fact:
    """What is known of a step's first input."""
    return step.inputs[0].fact if step.inputs and step.inputs[0] else Fact()


def windows_of(step: Step) -> Sequence[Window]:
    """A step's window for each spatial axis, if it has any. "Same" padding is resolved where sizes are known."""
    op = step.op
    if not isinstance(op, Conv | ConvTranspose | Pool):
        return ()
    if not any(window.same for window in op.windows):
        return op.windows
    # A transposed convolution's padding is that of the convolution which it undoes.
    shape = (step.outputs[0].fact if isinstance(op, ConvTranspose) else input_of(step)).shape
    sizes = spatial_sizes(shape or (None,) * len(op.layout), op.layout)
    return tuple(map(Window.with_explicit_padding, op.windows, sizes))


def pools_globally(step: Step) -> bool:
    """Whether a step pools or reduces over all positions of an image, whatever its size."""
    op, image = step.op, input_of(step)
    if isinstance(op, Reduce):
        return bool(op.axes and image.axes) and letters_of(image, op.axes or ()) == set(image.axes) - {"n", "c"}
    return isinstance(op, AdaptivePool) and op.is_global


def axis_name(fact: Fact, axis: int) -> str | int:
    """An axis's letter if it is known, or else its index, counted from the front if the rank is known."""
    if not fact.shape:
        return axis
    return fact.axes[axis % len(fact.axes)] if fact.axes else axis % len(fact.shape)


def letters_of(fact: Fact, axes: Iterable[int]) -> set[str | int]:
    return {axis_name(fact, axis) for axis in axes}
