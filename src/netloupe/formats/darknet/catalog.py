"""The Darknet catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    reads: str = ""
    """The key that lists the earlier layers which it reads."""
    skips_previous: bool = False
    """Whether it does without the layer just before it."""
    is_result: bool = False
    """Whether it is an output of the network wherever it stands, unless a later layer reads it."""
    is_unsaved: bool = False
    """Whether a weight file never has its weights."""
    has_inner_activation: bool = False
    """Whether its activation is that of its parts, and not the last thing that it does."""
    needs_image: bool = False
    """Whether Darknet refuses it, or gives it no result, after a layer that `gives_no_image`."""
    gives_no_image: bool = False


class AttributeExtra(Extra, frozen=True):
    inert: bool = False
    """It changes no layer's result: it is for training, or for turning a head's result into boxes."""
    activation: bool = False
    """It names an activation."""
    choices: tuple[str, ...] = ()
    """The words that Darknet knows for it."""
    otherwise: str = ""
    """What Darknet takes for any other word. Without one, it refuses the file."""
    original: bool = False
    """Only pjreddie's original Darknet reads it."""
    computed: bool = False
    """It is no key of a cfg file: the reader works it out."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, attribute=AttributeExtra))
