"""The catalogue of Paddle's operators, which has a file for each family in `operators/`.

Entries use the names of JSON programs. Their extras say how binary programs name the same operator.
"""

from __future__ import annotations

import functools

from netloupe.catalog import Catalog, Extra, ExtraTypes, Operator
from netloupe.catalog.catalog import glossary_beside, operators_in_folder


class OperatorExtra(Extra, frozen=True):
    binary_names: tuple[str, ...] = ()
    """The operator's names in binary programs that mean another operator in JSON. Its other names are aliases."""
    slots: dict[str, str] = {}
    """The port for each slot of a binary program that is not named like a port. An empty name leaves the slot out."""
    renamed: dict[str, str] = {}
    """The catalogue's names for attributes that a program names differently."""
    operands: tuple[str, ...] | None = None
    """The port for each operand of a JSON program, if they are in another order. An empty name leaves it out."""
    results: tuple[str, ...] | None = None
    """The port for each result of a JSON program, in the same way as `operands`."""


_EXTRAS = ExtraTypes(OperatorExtra)
_GRADIENT = Operator(
    "gradient", "gradient", "Math", "Computes the gradients of an operator's inputs, in training.", rule="stored"
)


@functools.cache
def load_catalog() -> Catalog:
    operators = operators_in_folder(__file__, _EXTRAS)
    return Catalog([*operators, _GRADIENT], "paddle", extras=_EXTRAS, glossaries=[glossary_beside(__file__)])


class Operators:
    """Looks up an operator by its name in a JSON program or in a binary program."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._binary = {name: entry for entry in catalog for name in OperatorExtra.of(entry).binary_names}

    def of_json(self, name: str) -> Operator | None:
        """The entry for a name in a JSON program, where a trailing underscore marks the in-place variant."""
        found = self.catalog.get(name) or self.catalog.get(name.removesuffix("_"))
        return found or (_GRADIENT if name.removesuffix("_").endswith("_grad") else None)

    def of_binary(self, name: str) -> Operator | None:
        return self._binary.get(name) or self.of_json(name)
