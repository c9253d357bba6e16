"""What MIL's operations compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.coreml.program.lower import (
    activations,
    control,
    images,
    indexing,
    lists,
    movement,
    norms,
    pointwise,
    products,
    recurrent,
    reductions,
    reshaping,
    sampling,
    shapes_only,
    slices,
    windows,
)
from netloupe.formats.coreml.program.lower.operands import repair
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, control, images, indexing, lists, movement, norms, pointwise, products, recurrent),
    *(reductions, reshaping, sampling, shapes_only, slices, windows),
)

SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=("validate_indices",),
    repair=repair,
    quantizes_implicitly=True,  # for compressed weights. Other values are quantised by operations of their own
    fuses_quantizers=True,
)
