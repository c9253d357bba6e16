"""The pnnx catalogue. Its entries' `extra` fields have the same type as those of PyTorch's operators."""

from __future__ import annotations

from netloupe.catalog import Catalog, builtin_catalog
from netloupe.dialects.aten.catalog import EXTRAS


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, EXTRAS)
