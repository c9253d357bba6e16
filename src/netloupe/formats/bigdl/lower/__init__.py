"""What BigDL's layers compute, in evaluation mode."""

from __future__ import annotations

from netloupe.formats.bigdl.lower import (
    containers,
    convolutions,
    detection,
    images,
    movement,
    norms,
    pointwise,
    products,
    recurrent,
    reductions,
    reshaping,
    tables,
    tf_movement,
    tf_windows,
    windows,
)
from netloupe.formats.bigdl.lower.containers import for_each_run
from netloupe.rules import Semantics

_FAMILIES = (
    containers, convolutions, detection, images, movement, norms, pointwise, products, recurrent, reductions,
    reshaping, tables, tf_movement, tf_windows, windows,
)  # fmt: skip
LOWERINGS = {name: for_each_run(lowering) for family in _FAMILIES for name, lowering in family.lowers.items()}

# fmt: off
_IGNORED_ATTRIBUTES = frozenset({
    # For training.
    "wRegularizer", "bRegularizer", "uRegularizer", "pRegularizer", "propagateBack", "momentum", "fastBackward",
    "shouldScaleGradByFreq", "backwardStart", "backwardLength", "initMethod", "trainable",
    # How memory is used.
    "inplace", "ip", "isInplace", "contiguousOutput",
})
# fmt: on


def semantics(dtype: str) -> Semantics:
    return Semantics(lowerings=LOWERINGS, ignored_attributes=_IGNORED_ATTRIBUTES, dtype=dtype)
