"""The TensorFlow Lite catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    options: int | None = None
    """The number of its options' table in the schema's union `BuiltinOptions`."""
    options2: int | None = None
    """The number of its options' table in `BuiltinOptions2`, which newer operators use."""
    subgraphs: dict[str, str] = {}
    """By the name of each body, the option that has its index or a list of them."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra))
