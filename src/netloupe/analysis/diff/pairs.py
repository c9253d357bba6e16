"""Two values, one of each model, that should hold the same numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from netloupe.model import Value

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Rearrangement(NamedTuple):
    """How one array becomes another: it is reshaped to `parts`, and those axes are put in `order`."""

    parts: tuple[int, ...]
    order: tuple[int, ...]

    def apply(self, array: Array, shape: tuple[int, ...]) -> Array:
        return array.reshape(self.parts).transpose(self.order).reshape(shape)

    def inverse(self) -> Rearrangement:
        places = sorted(range(len(self.order)), key=self.order.__getitem__)
        return Rearrangement(tuple(self.parts[axis] for axis in self.order), tuple(places))


class ValuePair(NamedTuple):
    """The formats may differ in the order of axes, and in having a batch axis."""

    left: Value
    right: Value
    rearrangement: Rearrangement | None = None
    """From the left's order of elements to the right's, for the sizes compared. `None` if the order is the same."""

    def to_right(self, array: Array, shape: tuple[int, ...]) -> Array:
        """The left's elements as the right holds them, in an array of this shape. ValueError if they don't fit."""
        return self.rearrangement.apply(array, shape) if self.rearrangement else array.reshape(shape)

    def to_left(self, array: Array, shape: tuple[int, ...]) -> Array:
        """The reverse of `to_right`."""
        return self.rearrangement.inverse().apply(array, shape) if self.rearrangement else array.reshape(shape)
