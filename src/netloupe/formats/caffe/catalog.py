"""The Caffe catalogue, and the typed extras of its entries."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    blocks: tuple[str, ...] = ()
    """The `_param` blocks that hold its settings, with its own first."""
    tops: str = ""
    """How a data layer sizes its tops: by stated "shapes", as "images" and labels, or as "images only"."""


class WeightExtra(Extra, frozen=True, rename={"if_any": "if"}):
    if_any: list[str] | str | None = None
    """It is there only if one of these attributes is on."""
    unless: list[str] | str | None = None
    """It is not there if the layer states one of these attributes."""
    bottoms: int | None = None
    """It is there only if the layer has this many bottoms, apart from hidden states."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
