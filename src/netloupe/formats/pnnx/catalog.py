"""The pnnx catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    spatial: str = ""
    """One letter for each spatial axis."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))
