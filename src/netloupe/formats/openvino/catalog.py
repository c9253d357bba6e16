"""The OpenVINO catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog

NEWEST_OPSET = 17


class OperatorExtra(Extra, frozen=True):
    since: int = 1
    """The first opset in which the runtime finds it."""
    until: int | None = None
    """The last one, if later ones have dropped it."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))
