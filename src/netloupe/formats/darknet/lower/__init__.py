"""What Darknet's layers compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.darknet.catalog import AttributeExtra
from netloupe.formats.darknet.lower import activations, heads, images, joins, norms, pooling, products, recurrent
from netloupe.ops import Builder, Layer, Lowering, Slot
from netloupe.rules import Semantics

_FAMILIES = (activations, heads, images, joins, norms, pooling, products, recurrent)
_FOR_THE_READER = ("layers", "from", "share_index", "flipped", "dontload", "dontloadscales")


def _passing_over_inert(lowering: Lowering) -> Lowering:
    """It goes by the section: a key such as `reverse` is for training in one, and changes the result of another."""

    def lower(layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
        known = layer.operator.attribute_by_name
        layer.ignore(*(name for name in layer.stated_names if AttributeExtra.of(known.get(name)).inert))
        return lowering(layer, graph)

    return lower


SEMANTICS = Semantics(
    lowerings={name: _passing_over_inert(each) for family in _FAMILIES for name, each in family.lowers.items()},
    ignored_attributes=_FOR_THE_READER,
)
