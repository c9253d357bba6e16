"""The BigDL catalogue, and what its entries hold in `extra`."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    body: str = ""
    """The attribute that holds the module which it wraps."""
    spatial: str = "HW"
    """One letter for each spatial axis, as its attributes' names spell them."""
    table: str = ""
    """What it does to a table of tensors: "select", "narrow" or "flatten"."""
    depthwise: bool = False
    """Its filter's last axis multiplies the input channels."""


class WeightExtra(Extra, frozen=True):
    attribute: str = ""
    """The attribute that holds it, if it is not among the module's parameters."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
