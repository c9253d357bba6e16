"""The DLC catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    depthwise: bool = False
    """It has one group for each input channel."""
    mode: str = ""
    """How it resizes, where no attribute says so."""


class WeightExtra(Extra, frozen=True):
    stored_as: str = ""
    """Its name in files, if that is not the entry's."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
