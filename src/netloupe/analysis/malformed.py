"""Why a rule has failed on a layer. Rules trust the types in the catalogue, and a file can hold any."""

from __future__ import annotations

import math

from netloupe.model import Node
from netloupe.model.text import format_value, list_some, notable_attributes
from netloupe.rules import ShapeError
from netloupe.rules.elementwise import describe_inputs


def malformation(node: Node) -> ShapeError:
    """A warning, since the cause is the likeliest one and no more."""
    declared = node.operator.attribute_by_name if node.operator else {}
    for name, value in node.attributes.items():
        if name in declared and not _is_of_type(value, declared[name].type):
            shown = f"[{format_value(value)}]" if isinstance(value, list) and value else format_value(value)
            message = f"its {name} is {shown:.60}, but should be of type {declared[name].type}"
            return ShapeError(message, "invalid-attribute", "warning")
    attributes = list_some([f"{name}={text:.40}" for name, text in notable_attributes(node)], 6) or "the defaults"
    message = f"its inputs ({describe_inputs(node) or 'none'}) and attributes ({attributes}) make no sense together"
    return ShapeError(message, "invalid-attribute", "warning")


def _is_of_type(value: object, type: str) -> bool:
    if type.endswith("[]"):
        return isinstance(value, list | tuple) and all(_is_of_type(item, type[:-2]) for item in value)
    if type.startswith(("int", "uint", "bool")):
        return isinstance(value, int)
    if type.startswith("float"):
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return isinstance(value, str) or type != "string"
