"""All lowerings of PyTorch's operators, by the rule names of the catalogue."""

from __future__ import annotations

from netloupe.dialects.aten.lower import (
    activations,
    arithmetic,
    control,
    images,
    indexing,
    movement,
    norms,
    numbers,
    products,
    quantized,
    recurrent,
    reductions,
    tensors,
    windows,
)
from netloupe.dialects.aten.lower.arguments import repair
from netloupe.rules import Semantics

_FAMILIES = (
    activations,
    arithmetic,
    control,
    images,
    indexing,
    movement,
    norms,
    numbers,
    products,
    quantized,
    recurrent,
    reductions,
    tensors,
    windows,
)

SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    repair=repair,
    dtype=None,
    quantizes_implicitly=True,
)
