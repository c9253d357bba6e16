"""The rules and traits of TFLite's operators, under the names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.tflite.shapes import control, indexing, layers, movement, stablehlo
from netloupe.formats.tflite.shapes.contents import evaluating
from netloupe.formats.tflite.shapes.traits import TRAITS
from netloupe.rules import Semantics
from netloupe.rules.common import COMMON_RULES

_RULES = {
    "same": COMMON_RULES["same"],
    "broadcast": COMMON_RULES["broadcast"],
    "along_axis": COMMON_RULES["same"],
    **layers.RULES,
    **movement.RULES,
    **indexing.RULES,
    **stablehlo.RULES,
    **control.RULES,
}

SEMANTICS = Semantics(
    rules={name: evaluating(rule) for name, rule in _RULES.items()}, traits=TRAITS, requires_inputs=True
)
