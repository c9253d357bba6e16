"""Fields that a layer's operator does not have, and whether a shape that ignores them can be trusted."""

from __future__ import annotations

import re

from netloupe.formats.caffe.catalog import OperatorExtra
from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.schema import FIRST_CONTESTED_NUMBER, FieldSpec, message_spec
from netloupe.model import Node

_GEOMETRY = re.compile(
    r"kern|strid|pad|dila|hole|ceil|round|pool|shuffl|ax[ie]s|dim|shape|size|depth|num_o|factor|dens"
)
_NUMBERED = re.compile(r"field ([0-9]{1,10})$")
_FIRST_BLOCK_NUMBER = 100
"""A layer's blocks have numbers from here on, and the fields inside them have lower ones."""


def foreign_fields(node: Node) -> list[str]:
    """Caffe ignores another type's block, so one counts only where other fields point to a fork."""
    names = _unknown_names(node)
    return names if any(not name.endswith("_param") for name in names) else []


def named_like_a_size(node: Node) -> str | None:
    return next(filter(_GEOMETRY.search, foreign_fields(node)), None)


def numbered_integer(node: Node) -> str | None:
    """An integer among a layer's settings that a binary file gives only a number for."""
    for name in _unknown_names(node):
        numbered = _NUMBERED.search(name)
        is_setting = numbered and int(numbered[1]) < _FIRST_BLOCK_NUMBER
        if is_setting and any(type(item) is int for item in as_list(node.attributes[name])):
            return name
    return None


def unread_settings(node: Node) -> str | None:
    """The field that may hold a layer's settings, if the layer states none in a form that we know.

    Forks name and number the blocks of their own layers freely, and renumber stock Caffe's later ones.
    """
    operator, names = node.operator, _unknown_names(node)
    if operator is None or not names or not (blocks := OperatorExtra.of(operator).blocks):
        return None
    if any(name in operator.attribute_by_name and not _layer_field(name) for name in node.attributes):
        return None
    if operator.fork:
        return next((name for name in names if not _layer_field(name) or name.endswith("_param")), None)
    block = _layer_field(blocks[0])
    if block and block.number >= FIRST_CONTESTED_NUMBER:
        return next(filter(_NUMBERED.match, names), None)
    return None


def _unknown_names(node: Node) -> list[str]:
    known = node.operator.attribute_by_name if node.operator else {}
    return [name for name in node.attributes if name not in known]


def _layer_field(name: str) -> FieldSpec | None:
    spec = message_spec("Layer")
    return spec.by_name.get(name) if spec else None
