"""What ncnn's layers compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.ncnn.lower import (
    activations,
    attention,
    boxes,
    convolutions,
    images,
    int8,
    movement,
    norms,
    pointwise,
    pooling,
    products,
    recurrent,
    reductions,
    reshaping,
    signals,
    slices,
    windows,
)
from netloupe.ops import UnknownShapeError
from netloupe.ops.attributes import AttributeType
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, attention, boxes, convolutions, images, int8, movement, norms, pointwise, pooling, products),
    *(recurrent, reductions, reshaping, signals, slices, windows),
)
_TUNING = ("featmask", "impl_type", "output_elempack", "constant_TILE_M", "constant_TILE_N", "constant_TILE_K")


def _leave_unknown(name: str, value: object, wanted: AttributeType) -> object:
    """The reader has reported an attribute of the wrong type, so here it only leaves the shapes unknown."""
    raise UnknownShapeError(f"its {name} is {value!s:.60}")


SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=_TUNING,
    repair=_leave_unknown,
    has_batch=False,
)
