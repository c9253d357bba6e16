"""The Darknet catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    reads: str = ""
    """The key that lists the earlier layers which the layer reads."""
    skips_previous: bool = False
    """Whether the layer does not read the layer just before it."""
    is_result: bool = False
    """Whether the layer is an output of the network at any position, unless a later layer reads it."""
    is_unsaved: bool = False
    """Whether weight files never store the layer's weights."""
    has_inner_activation: bool = False
    """Whether the activation belongs to the layer's inner parts, instead of being applied to its output."""
    needs_image: bool = False
    """Whether Darknet refuses the layer, or computes nothing for it, after a layer that `gives_no_image`."""
    gives_no_image: bool = False


class AttributeExtra(Extra, frozen=True):
    inert: bool = False
    """Whether the attribute changes no layer's result, because it is for training or for decoding boxes."""
    activation: bool = False
    """Whether the attribute's value names an activation function."""
    choices: tuple[str, ...] = ()
    """The values that Darknet accepts."""
    otherwise: str = ""
    """The value that Darknet uses in place of an unknown one. If this is empty, Darknet refuses the file."""
    original: bool = False
    """Whether only pjreddie's original Darknet reads the attribute."""
    computed: bool = False
    """Whether the reader computes the attribute, instead of finding it in the cfg file."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, attribute=AttributeExtra))
