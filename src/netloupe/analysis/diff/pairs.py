"""Two values, one of each model, that should hold the same numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from netloupe.model import Value

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Rearrangement(NamedTuple):
    """How to reorder an array's elements: reshape it to `parts`, then transpose it by `order`."""

    parts: tuple[int, ...]
    order: tuple[int, ...]

    def apply(self, array: Array, shape: tuple[int, ...]) -> Array:
        return array.reshape(self.parts).transpose(self.order).reshape(shape)

    def inverse(self) -> Rearrangement:
        places = sorted(range(len(self.order)), key=self.order.__getitem__)
        return Rearrangement(tuple(self.parts[axis] for axis in self.order), tuple(places))


class ValuePair(NamedTuple):
    """A value of each model that should hold the same numbers, possibly with other axis orders or no batch axis."""

    left: Value
    right: Value
    rearrangement: Rearrangement | None = None
    """Maps the left's order of elements to the right's, at the compared sizes. `None` if the order is the same."""

    def to_right(self, array: Array, shape: tuple[int, ...]) -> Array:
        """Rearranges a left array into the right's layout and `shape`. Raises ValueError if the sizes don't fit."""
        return self.rearrangement.apply(array, shape) if self.rearrangement else array.reshape(shape)

    def to_left(self, array: Array, shape: tuple[int, ...]) -> Array:
        """The reverse of `to_right`."""
        return self.rearrangement.inverse().apply(array, shape) if self.rearrangement else array.reshape(shape)
