"""A node as Acuity's rules see it: with typed parameters, and the conventions of its file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from netloupe import limits
from netloupe.formats.acuity.dialect import Dialect
from netloupe.formats.acuity.encodings import Encoding
from netloupe.formats.acuity.loose import as_flag, as_integer, as_integers, as_number
from netloupe.formats.acuity.weights import make_tensor
from netloupe.model import Dim, Node, Shape, Tensor, Value
from netloupe.model.text import format_value
from netloupe.rules import Outcome, ShapeError, Traits, UnknownShapeError
from netloupe.rules.dims import input_shape, with_rank

T = TypeVar("T")


class Setting(NamedTuple):
    dialect: Dialect
    encodings: Mapping[str, Encoding]
    outer_names: Mapping[Value, str]


class Image(NamedTuple):
    """A shape by the meaning of its axes, whatever their order."""

    batch: Dim
    channels: Dim
    sizes: Sequence[Dim]


class Layer:
    __slots__ = ("dialect", "node", "setting")

    def __init__(self, node: Node, setting: Setting) -> None:
        self.node = node
        self.setting = setting
        self.dialect = setting.dialect

    def _typed(self, name: str, convert: Callable[[Any], T], fallback: object) -> T:
        value = self.node.get(name, fallback)
        try:
            return convert(value)
        except (TypeError, ValueError):
            raise ShapeError(f"its {name} can't be {format_value(value)[:60]}", "invalid-attribute") from None

    def integer(self, name: str, fallback: int | None = None) -> int:
        return self._typed(name, as_integer, fallback)

    def count(self, name: str) -> int:
        """A number of channels or the like."""
        if self.node.attributes.get(name, 1) is None:
            raise UnknownShapeError(f"its {name} is null")
        if (count := self.integer(name)) < 1:
            raise ShapeError(f"its {name} must be at least 1, not {count}", "invalid-attribute")
        return count

    def integers(self, name: str) -> list[int]:
        return self._typed(name, as_integers, None)

    def dims(self, name: str) -> list[int]:
        """A list with an item for each axis. Some layers take it from a further input instead."""
        dims = self.integers(name)
        limits.RANK.check(len(dims), f"its {name}")
        if not dims and len(self.node.inputs) > 1:
            raise UnknownShapeError(f"its {name} comes from an input")
        return dims

    def number(self, name: str) -> float:
        return self._typed(name, as_number, None)

    def flag(self, name: str) -> bool:
        return self._typed(name, as_flag, False)

    def word(self, name: str) -> str:
        return str(self.node.get(name, "")).lower()

    def takes(self, name: str) -> bool:
        """Whether its operator has such a parameter."""
        return self.node.operator is not None and name in self.node.operator.attribute_by_name

    def shape(self, index: int = 0) -> Shape | None:
        return input_shape(self.node, index)

    def image(self, spatial_rank: int = 2) -> Image:
        shape = with_rank(self.shape(), spatial_rank + 2)
        if self.dialect.is_channels_first:
            return Image(shape[0], shape[1], shape[2:])
        return Image(shape[0], shape[-1], shape[1:-1])

    def gives(self, image: Image, macs: int | None = None, weights: Sequence[Tensor] | None = None) -> Outcome:
        """An outcome in which every output is this image."""
        batch, channels, sizes = image
        letters = "dhw"[-len(sizes) :]
        if self.dialect.is_channels_first:
            shape, axes = (batch, channels, *sizes), f"nc{letters}"
        else:
            shape, axes = (batch, *sizes, channels), f"n{letters}c"
        return Outcome([shape] * len(self.node.outputs), macs, weights, axes=axes)

    def weights(
        self, shapes: Mapping[str, Shape | None], *, is_firm: bool = True, dtype: str | None = "float32"
    ) -> list[Tensor]:
        """The weights that the structure implies. Stored ones are held to them only if their layout `is_firm`."""
        if not is_firm and self.node.stored_weights is not None:
            return []
        return [make_tensor(self.node, label, shape, dtype, self.setting.encodings) for label, shape in shapes.items()]

    def axis_setting(self, axis: int) -> dict[str, str | int]:
        """An axis as a trait: by its letter, where that is known."""
        value = self.node.inputs[0]
        rank = len(value.current_shape or ())
        if not -rank <= axis < rank:
            return {}
        return {"axis": value.current_axes[axis] if value.current_axes else axis % rank}


Rules = Mapping[str, Callable[[Layer], Outcome]]
TraitRules = Mapping[str, Callable[[Layer], Traits]]
