"""Operator catalogues: the names, ports, weights, attributes and kinds of each format's operators."""

from netloupe.catalog.catalog import Catalog, builtin_catalog, parse_catalog
from netloupe.catalog.extras import Extra, ExtraTypes
from netloupe.catalog.schema import Attribute, Category, Operator, Port, Role, Weight

__all__ = [
    "Attribute",
    "Catalog",
    "Category",
    "Extra",
    "ExtraTypes",
    "Operator",
    "Port",
    "Role",
    "Weight",
    "builtin_catalog",
    "parse_catalog",
]
