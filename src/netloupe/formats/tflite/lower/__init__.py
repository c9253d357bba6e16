"""What TFLite's operators compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.dialects.tensorflow.lower import SHARED_LOWERINGS
from netloupe.formats.tflite.lower import (
    activations,
    casts,
    control,
    folds,
    indexing,
    movement,
    padding,
    pointwise,
    products,
    recurrent,
    shapes_only,
    stablehlo,
    svdf,
    windows,
)
from netloupe.formats.tflite.lower.codes import checking_codes
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, casts, control, folds, indexing, movement, padding, pointwise, products),
    *(recurrent, shapes_only, stablehlo, svdf, windows),
)
_LOWERINGS = SHARED_LOWERINGS | {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()}

SEMANTICS = Semantics(lowerings=_LOWERINGS, has_channels_last=True, quantizes_implicitly=True, requires_inputs=True)
QUANTIZED_SEMANTICS = replace(SEMANTICS, lowerings={name: checking_codes(each) for name, each in _LOWERINGS.items()})
"""The semantics for a file that has scales.

They check each layer's scales, so similar layers can't share a lowering.
"""
