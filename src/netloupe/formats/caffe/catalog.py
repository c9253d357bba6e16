"""The Caffe catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    blocks: tuple[str, ...] = ()
    """The `_param` blocks that hold the layer's settings, with its own block first."""
    tops: str = ""
    """How a data layer sizes its tops: by stated "shapes", as "images" and labels, or as "images only"."""


class WeightExtra(Extra, frozen=True, rename={"if_any": "if"}):
    if_any: list[str] | str | None = None
    """The weight exists only if one of these attributes is true."""
    unless: list[str] | str | None = None
    """The weight does not exist if the layer states one of these attributes."""
    bottoms: int | None = None
    """The weight exists only if the layer has this many bottoms, not counting hidden states."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
