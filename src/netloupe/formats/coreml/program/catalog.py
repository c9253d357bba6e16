"""The catalogue of MIL's operations, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    opset: int = 5
    """The first opset that has the operation: 5 is CoreML5, of iOS 15."""
    blocks: tuple[str, ...] = ()
    """The names of its nested blocks, in the file's order."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))
