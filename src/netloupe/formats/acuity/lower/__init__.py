"""What Acuity's layers compute. The reference is the toolkit's own inference, in acuitylite 6.57."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from netloupe.formats.acuity.dialect import Setting
from netloupe.formats.acuity.encodings import Encoding
from netloupe.formats.acuity.lower import (
    activations,
    arithmetic,
    convolutions,
    images,
    indexing,
    movement,
    norms,
    pooling,
    products,
    recurrent,
    reductions,
    structural,
)
from netloupe.formats.acuity.lower.common import SettingLowering
from netloupe.formats.acuity.lower.parameters import repair
from netloupe.formats.acuity.weights import describe_weights
from netloupe.ops import Builder, Layer, Lowering, Slot
from netloupe.rules import Semantics

_HALF_FLOATS = ("float16", "bfloat16")
_PLAIN = {**activations.lowers, **indexing.lowers, **recurrent.lowers, **reductions.lowers}
_BY_SETTING = {
    **arithmetic.lowers,
    **convolutions.lowers,
    **images.lowers,
    **movement.lowers,
    **norms.lowers,
    **pooling.lowers,
    **products.lowers,
    **structural.lowers,
}


def semantics_for(setting: Setting, encodings: Mapping[str, Encoding]) -> Semantics:
    lowerings = _PLAIN | {name: partial(_in_setting, lower, setting) for name, lower in _BY_SETTING.items()}
    if any(encoding.dtype in _HALF_FLOATS for encoding in encodings.values()):
        lowerings = {name: partial(_refusing_half_floats, lower) for name, lower in lowerings.items()}
    return Semantics(
        lowerings=lowerings,
        ignored_attributes={"regularize", "name"},
        repair=repair,
        has_channels_last=True,
        adopt_weights=partial(describe_weights, encodings),
        quantizes_implicitly=True,
    )


def _in_setting(
    lowering: SettingLowering, setting: Setting, layer: Layer, graph: Builder
) -> Slot | Sequence[Slot | None]:
    return lowering(layer, graph, setting)


def _refusing_half_floats(lowering: Lowering, layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
    first = layer.optional_input(0)
    if first and first.dtype in _HALF_FLOATS:
        graph.inexact("where it rounds to floats of 16 bits is not known")
    return lowering(layer, graph)
