"""Acuity's shape rules, by the names that its catalogue gives them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from netloupe.catalog import kinds
from netloupe.formats.acuity.rules import axes, images, pointwise, products, structural, windows
from netloupe.formats.acuity.rules.layer import Layer, Rules, Setting, TraitRules
from netloupe.model import Node
from netloupe.rules import Outcome, Semantics, Traits
from netloupe.rules.common import COMMON_RULES

RULES: Rules = {
    "broadcast": lambda layer: COMMON_RULES["broadcast"](layer.node),
    **windows.RULES,
    **products.RULES,
    **pointwise.RULES,
    **axes.RULES,
    **images.RULES,
    **structural.RULES,
}
_TRAITS: TraitRules = {**windows.TRAITS, **pointwise.TRAITS, **axes.TRAITS, **images.TRAITS}
_KEEPS_CODES = kinds.RESHAPES | kinds.MOVES | kinds.PASS_THROUGH | {"output"}


def semantics_for(setting: Setting) -> Semantics:
    return Semantics(
        rules={name: partial(_apply, rule, setting) for name, rule in RULES.items()},
        traits={name: partial(_describe, traits, setting) for name, traits in _TRAITS.items()},
    )


def _apply(rule: Callable[[Layer], Outcome], setting: Setting, node: Node) -> Outcome:
    layer = Layer(node, setting)
    outcome = rule(layer)
    if outcome.weights is None and node.operator and node.operator.weights:
        outcome.weights = layer.weights({weight.name: None for weight in node.operator.weights if not weight.optional})
    if setting.encodings and not outcome.dtypes and node.inputs and node.kind not in _KEEPS_CODES:
        # A result that the .quantize file leaves out is computed in real numbers, whatever went in.
        outcome.dtypes = ["float32"] * len(node.outputs) if node.inputs[0].quantization else ()
    return outcome


def _describe(traits: Callable[[Layer], Traits], setting: Setting, node: Node) -> Traits:
    return traits(Layer(node, setting))
