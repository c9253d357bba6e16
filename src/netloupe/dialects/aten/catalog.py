"""The catalogue of PyTorch's operators, which has a file for each family in `operators/`."""

from __future__ import annotations

import functools
from pathlib import Path

from netloupe.catalog import Catalog, Extra, ExtraTypes, parse_catalog
from netloupe.catalog.extras import with_typed_extras


class OperatorExtra(Extra, frozen=True):
    spatial: str = ""
    """One letter for each spatial axis."""
    activation: str = ""
    """The kind of an activation that is fused into it."""
    signatures: tuple[str, ...] = ()
    """The forms in which it is called, as `signatures.py` reads them. The first that fits a call is taken."""


EXTRAS = ExtraTypes(OperatorExtra)


@functools.cache
def load_catalog(format: str) -> Catalog:
    operators = [
        with_typed_extras(operator, EXTRAS, str(path))
        for path in sorted(Path(__file__).with_name("operators").glob("*.json"))
        for operator in parse_catalog(path.read_bytes(), str(path))
    ]
    return Catalog(operators, format, extras=EXTRAS)
