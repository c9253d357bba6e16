"""Reading a layer's settings, which are attributes in early opsets and inputs in later ones.

A setting that is computed at run time does not make an ONNX layer inexact: the layer is then kept as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard

from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.onnx.types import DTYPES
from netloupe.model import Dim, Fact, Shape
from netloupe.model.facts import MAX_CONTENTS
from netloupe.model.shape import element_count
from netloupe.ops import Layer, Slot
from netloupe.ops.reshaping import as_dim
from netloupe.ops.shapes import with_rank

DEPENDS_ON_DATA = "the size depends on the data"


def opset(layer: Layer) -> int:
    """The version of the operator's domain in this model."""
    return OperatorExtra.of(layer.operator).opset


def named_input(layer: Layer, *names: str) -> Slot | None:
    """The input at the port that has one of these names, for operators that order the same inputs differently."""
    index = next((index for index, port in enumerate(layer.operator.inputs) if port.name in names), None)
    return None if index is None else layer.optional_input(index)


def ranked(x: Slot, rank: int) -> Slot:
    """The same value, now known to have this rank."""
    return Slot(x.source, x.index, Fact(with_rank(x.shape, rank), x.dtype), x.output)


def has_output(layer: Layer, index: int) -> bool:
    """Whether the layer gives a name to this optional output."""
    return index < layer.output_count and not layer.node.outputs[index].absent


def shape_at(layer: Layer, index: int) -> Shape | None:
    slot = layer.optional_input(index)
    return slot.shape if slot else None


def dtype_at(layer: Layer, index: int) -> str | None:
    slot = layer.optional_input(index)
    return slot.dtype if slot else None


def stated_dtype(layer: Layer, attribute: str) -> str | None:
    return DTYPES.get(layer.integer(attribute, 0))


def dims_of(slot: Slot | None) -> tuple[Dim, ...] | None:
    """The sizes that an operand lists; `None` if even their number is unknown."""
    if slot is None or (count := element_count(slot.shape)) is None or count > MAX_CONTENTS:
        return None
    return tuple(map(as_dim, slot.fact.contents)) if slot.fact.contents else (None,) * count


def numbers_of(slot: Slot | None) -> tuple[float, ...] | None:
    """An operand's elements, if all are known numbers."""
    if slot is None or (count := element_count(slot.shape)) is None:
        return None
    numbers = tuple(item for item in slot.fact.contents or () if isinstance(item, int | float))
    return numbers if len(numbers) == count else None


def number_of(slot: Slot | None) -> float | None:
    numbers = numbers_of(slot)
    return numbers[0] if numbers and len(numbers) == 1 else None


def dim_of(slot: Slot | None) -> Dim:
    dims = dims_of(slot)
    return dims[0] if dims and len(dims) == 1 else None


def setting(layer: Layer, attribute: str, index: int) -> tuple[Dim, ...] | None:
    """A setting from the attribute, or else from the input at `index` (see `dims_of`). Empty if both are absent."""
    if layer.states(attribute):
        return layer.integers(attribute)
    slot = layer.optional_input(index)
    return dims_of(slot) if slot else ()


def is_known(dims: Sequence[Dim] | None) -> bool:
    """Whether every dimension is a number or a symbol."""
    return dims is not None and None not in dims


def are_integers(dims: tuple[Dim, ...] | None) -> TypeGuard[tuple[int, ...]]:
    return dims is not None and all(isinstance(dim, int) for dim in dims)
