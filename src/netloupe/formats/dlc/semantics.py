"""The rules and traits of both versions, under the names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.dlc import rules_movement, rules_v3, rules_v4, stored
from netloupe.formats.dlc.catalog import OperatorExtra
from netloupe.model import Node
from netloupe.rules import Semantics, Traits
from netloupe.rules.common import COMMON_RULES

_RESIZE_MODES = {"NEAREST": "nearest", "LINEAR": "linear", "BILINEAR": "linear", "CUBIC": "cubic"}
_REGIONS = {"ACROSS_CHANNEL": "across", "WITHIN_CHANNEL": "within"}


def _axis_traits(node: Node) -> Traits:
    axis, names = node.get("axis", -1), node.inputs[0].current_axes
    return Traits(settings={"axis": names[axis] if names else axis % len(node.inputs[0].current_shape or ())})


def _activation_traits(node: Node) -> Traits:
    if node.kind != "clip":
        return Traits()
    low, high = node.get("min_value", node.get("min_clamp")), node.get("max_value", node.get("max_clamp"))
    return Traits(settings={"min": low, "max": high})


def _normalization_traits(node: Node) -> Traits:
    settings = {
        "epsilon": node.get("epsilon"),
        "mode": _REGIONS.get(node.label("region")) if node.kind == "lrn" else None,
    }
    return Traits(settings={key: value for key, value in settings.items() if value is not None})


def _resize_traits(node: Node) -> Traits:
    stated = node.label("interpolation_mode") or node.label("resize_mode")
    mode = _RESIZE_MODES.get(stated) or OperatorExtra.of(node.operator).mode
    return Traits(settings={"mode": mode} if mode else {})


SEMANTICS = Semantics(
    rules={
        **rules_v3.RULES,
        **rules_v4.RULES,
        **rules_movement.RULES,
        **dict.fromkeys(("activation", "normalization", "along_axis"), COMMON_RULES["same"]),
        "reshape": stored.reshape_rule,
        "resize": stored.resize_rule,
    },
    traits={
        **rules_v3.TRAITS,
        **rules_v4.TRAITS,
        **dict.fromkeys(("concat", "split", "slice_v3", "along_axis"), _axis_traits),
        "activation": _activation_traits,
        "normalization": _normalization_traits,
        "permute": lambda node: Traits(settings={"order": tuple(rules_movement.order_of(node))}),
        "resize": _resize_traits,
    },
    trusts_stored_shapes=True,
)
