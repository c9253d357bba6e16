"""What ncnn's layers compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from collections.abc import Container, Sequence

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
from netloupe.model import Finding, Graph, Node
from netloupe.ops import UnknownShapeError
from netloupe.ops.attributes import AttributeType
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, attention, boxes, convolutions, images, int8, movement, norms, pointwise, pooling, products),
    *(recurrent, reductions, reshaping, signals, slices, windows),
)
_TUNING = ("featmask", "impl_type", "output_elempack", "constant_TILE_M", "constant_TILE_N", "constant_TILE_K")


def _leave_unknown(name: str, value: object, wanted: AttributeType) -> object:
    """ncnn's `Repair`. The reader has already reported a wrong type, so here it only leaves the shapes unknown."""
    raise UnknownShapeError(f"its {name} is {value!s:.60}")


def _refusals(graphs: Sequence[Graph], explained: Container[Node | None]) -> list[Finding]:
    from netloupe.formats.ncnn.refusals import refusals

    return refusals(graphs, explained)


SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=_TUNING,
    repair=_leave_unknown,
    refusals=_refusals,
    has_batch=False,
    spells_out_names=True,
)
