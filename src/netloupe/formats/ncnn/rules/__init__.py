"""ncnn's shape rules, by the names that its catalogue uses."""

from __future__ import annotations

from typing import Any

from netloupe.formats.ncnn.settings import fits_type
from netloupe.model import Node
from netloupe.rules import Outcome, Rule, Semantics, UnknownShapeError


def make_semantics() -> Semantics:
    """For one model, since its rules remember their answers."""
    from netloupe.formats.ncnn.rules import elementwise, layout, movement, products, special, traits, windows
    from netloupe.rules.common import COMMON_RULES

    rules = elementwise.RULES | layout.RULES | movement.RULES | products.RULES | special.RULES | windows.RULES
    return Semantics(
        {name: _remembering(rule) for name, rule in rules.items()},
        dict.fromkeys([*rules, *COMMON_RULES], traits.describe),
        has_batch=False,
    )


def _remembering(rule: Rule) -> Rule:
    """Layers with the same parameters share one dict of attributes, and most also see the same shapes."""
    outcomes: dict[tuple[Any, ...], Outcome] = {}

    def apply(node: Node) -> Outcome:
        inputs = node.inputs
        seen: tuple[Any, ...]
        if len(inputs) == 1:
            seen = inputs[0].current_axes, inputs[0].current_shape
        else:
            seen = tuple([value.current_shape for value in inputs])
        key = node.op, id(node.attributes) if node.attributes else 0, len(node.outputs), seen
        outcome = outcomes.get(key)
        if outcome is None:
            _require_usable_attributes(node)
            outcome = outcomes[key] = rule(node)
        return outcome

    return apply


def _require_usable_attributes(node: Node) -> None:
    """The reader has reported these faults, so here they only leave the shapes unknown."""
    known = node.operator.attribute_by_name if node.operator else {}
    for name, value in node.attributes.items():
        if name in known and not fits_type(value, known[name].type):
            raise UnknownShapeError(f"its {name} is {value!s:.60}")
    if any(tensor.shape is None for tensor in node.stored_weights or ()):
        raise UnknownShapeError("its weights have no size")
