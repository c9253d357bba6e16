"""The DLC catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    depthwise: bool = False
    """Whether the convolution has one group for each input channel."""
    mode: str = ""
    """The interpolation method, for a resize operator that has no attribute for it."""


class WeightExtra(Extra, frozen=True):
    stored_as: str = ""
    """The weight's name in files, if it differs from the catalogue's."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
