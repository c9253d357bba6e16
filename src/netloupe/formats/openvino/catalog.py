"""The OpenVINO catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog

NEWEST_OPSET = 17


class OperatorExtra(Extra, frozen=True):
    since: int = 1
    """The first opset that has the operator."""
    until: int | None = None
    """The last opset that has the operator, if later opsets dropped it."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))
