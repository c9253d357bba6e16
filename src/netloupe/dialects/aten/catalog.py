"""The catalogue of PyTorch's operators, which has a file for each family in `operators/`."""

from __future__ import annotations

import functools

from netloupe.catalog import Catalog, Extra, ExtraTypes
from netloupe.catalog.catalog import glossary_beside, operators_in_folder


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
    operators = operators_in_folder(__file__, EXTRAS)
    return Catalog(operators, format, extras=EXTRAS, glossaries=[glossary_beside(__file__)])
