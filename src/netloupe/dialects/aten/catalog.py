"""The catalogue of PyTorch's operators, which has a file for each family in `operators/`."""

from __future__ import annotations

import functools

from netloupe.catalog import Catalog, Extra, ExtraTypes
from netloupe.catalog.catalog import glossary_beside, operators_in_folder


class OperatorExtra(Extra, frozen=True):
    spatial: str = ""
    """One letter for each spatial axis."""
    activation: str = ""
    """The kind of the activation that is fused into the operator."""
    signatures: tuple[str, ...] = ()
    """The operator's overloads, in the syntax of `signatures.py`. The first one that matches a call is used."""


EXTRAS = ExtraTypes(OperatorExtra)


@functools.cache
def load_catalog(format: str) -> Catalog:
    operators = operators_in_folder(__file__, EXTRAS)
    return Catalog(operators, format, extras=EXTRAS, glossaries=[glossary_beside(__file__)])
