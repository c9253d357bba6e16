"""What the layers of both versions compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.dlc.lower import (
    images,
    indexing,
    movement,
    norms,
    pointwise,
    products,
    recurrent,
    reductions,
    windows,
    windows_v3,
)
from netloupe.rules import Semantics

_FAMILIES = (images, indexing, movement, norms, pointwise, products, recurrent, reductions, windows, windows_v3)

SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    # These say which processor runs the layer, and where the converter took the bias from.
    ignored_attributes=frozenset(("layer_affinity", "bias_op_name")),
    has_channels_last=True,
    trusts_stored_shapes=True,
    quantizes_implicitly=True,
)
