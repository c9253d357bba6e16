"""The BigDL catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    body: str = ""
    """The attribute that holds the wrapped module."""
    spatial: str = "HW"
    """One letter for each spatial axis, as used in attribute names such as `kW`."""
    table: str = ""
    """What the layer does to a table of tensors: "select", "narrow" or "flatten"."""
    depthwise: bool = False
    """Whether the filter's last axis is a multiplier of the input channels."""


class WeightExtra(Extra, frozen=True):
    attribute: str = ""
    """The attribute that holds the weight, if it is not among the module's parameters."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
