"""Fields that a layer's operator does not have, and whether a shape that ignores them can be trusted."""

from __future__ import annotations

import re

from netloupe.formats.caffe.catalog import OperatorExtra
from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.schema import FIRST_CONTESTED_NUMBER, FieldSpec, message_spec
from netloupe.ops import Layer

_GEOMETRY = re.compile(
    r"kern|strid|pad|dila|hole|ceil|round|pool|shuffl|ax[ie]s|dim|shape|size|depth|num_o|factor|dens"
)
_NUMBERED = re.compile(r"field ([0-9]{1,10})$")
_FIRST_BLOCK_NUMBER = 100
"""A layer's blocks have field numbers from here up, and the fields inside them have lower ones."""


def unknown_names(layer: Layer) -> list[str]:
    return [name for name in layer.stated_names if not layer.defines(name)]


def foreign_fields(layer: Layer) -> list[str]:
    """A layer's unknown fields. Caffe ignores another type's block, so blocks count only beside other
    unknown fields.
    """
    names = unknown_names(layer)
    return names if any(not name.endswith("_param") for name in names) else []


def unused_blocks(layer: Layer) -> set[str]:
    """The blocks of other types in a layer that stock Caffe would load, ignoring them."""
    if layer.operator.fork or foreign_fields(layer):
        return set()
    names = set(unknown_names(layer)).difference(OperatorExtra.of(layer.operator).blocks)
    return {name for name in names if (field := _layer_field(name)) and not field.fork}


def named_like_a_size(layer: Layer) -> str | None:
    return next(filter(_GEOMETRY.search, foreign_fields(layer)), None)


def numbered_integer(layer: Layer) -> str | None:
    """The name of an integer setting that is known only by its field number in a binary file, if there is one."""
    for name in unknown_names(layer):
        numbered = _NUMBERED.search(name)
        is_setting = numbered and int(numbered[1]) < _FIRST_BLOCK_NUMBER
        if is_setting and any(type(item) is int for item in as_list(layer.raw(name))):
            return name
    return None


def unread_settings(layer: Layer) -> str | None:
    """The unknown field that may hold a layer's settings, if the layer states none in a known form.

    Forks name and number the blocks of their own layers freely, and renumber stock Caffe's later ones.
    """
    names = unknown_names(layer)
    if not names or not (blocks := OperatorExtra.of(layer.operator).blocks):
        return None
    if any(layer.defines(name) and not _layer_field(name) for name in layer.stated_names):
        return None
    if layer.operator.fork:
        return next((name for name in names if not _layer_field(name) or name.endswith("_param")), None)
    block = _layer_field(blocks[0])
    if block and block.number >= FIRST_CONTESTED_NUMBER:
        return next(filter(_NUMBERED.match, names), None)
    return None


def _layer_field(name: str) -> FieldSpec | None:
    spec = message_spec("Layer")
    return spec.by_name.get(name) if spec else None
