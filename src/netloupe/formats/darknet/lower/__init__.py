"""What Darknet's layers compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from netloupe.formats.darknet.catalog import AttributeExtra, load_catalog
from netloupe.formats.darknet.lower import activations, heads, images, joins, norms, pooling, products, recurrent
from netloupe.rules import Semantics

_FAMILIES = (activations, heads, images, joins, norms, pooling, products, recurrent)
_FOR_THE_READER = ("layers", "from", "share_index", "flipped", "dontload", "dontloadscales")
_FOR_DECODING = ("mask", "num", "new_coords")
"""Keys that decide which boxes a head's result stands for. The diff reports them, like all the other keys here."""


def _inert_keys() -> set[str]:
    layers = (operator for operator in load_catalog() if operator.kind != "input")
    return {each.name for operator in layers for each in operator.attributes if AttributeExtra.of(each).inert}


SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=frozenset((*_inert_keys(), *_FOR_THE_READER, *_FOR_DECODING)),
)
