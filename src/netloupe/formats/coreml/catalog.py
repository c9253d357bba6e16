"""The Core ML catalogue: neural network layers, classical models, and the operations of ML programs."""

from __future__ import annotations

import functools
from typing import Literal

from netloupe.catalog import Catalog, Extra, ExtraTypes, Operator, builtin_catalog

Union = Literal["layer", "activation", "preprocessor", "model"]


class OperatorExtra(Extra, frozen=True):
    """The number of the field that holds the operator's settings, in whichever of the schema's unions has it."""

    layer: int | None = None
    activation: int | None = None
    preprocessor: int | None = None
    model: int | None = None
    others: tuple[int, ...] = ()
    """The fields of its settings that are neither attributes nor weights: the bodies of a branch or a loop."""


class AttributeExtra(Extra, frozen=True):
    within: tuple[int, ...] = ()
    """The fields that lead from the settings to the message that has this attribute."""


class WeightExtra(Extra, frozen=True):
    path: tuple[int, ...] = ()
    """The fields that lead from the settings to this weight."""
    occurrence: int = 0
    """Which of the messages to take, where the first of those fields repeats."""
    shape: tuple[str, ...] = ()
    """The attributes that give its sizes. Without any, the weight is a vector."""
    when: str = ""
    """The flag that must be true for Core ML to use the weight."""


def own_catalog() -> Catalog:
    """The built-in entries, except ML program operations. Users' catalogues can't change how the schema is read."""
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra, AttributeExtra))


@functools.cache
def members(union: Union) -> dict[int, Operator]:
    numbered = ((getattr(OperatorExtra.of(operator), union), operator) for operator in own_catalog())
    return {number: operator for number, operator in numbered if number is not None}


@functools.cache
def load_catalog() -> Catalog:
    """All entries. Their names can't clash: ML program operations are in lower case, and the others capitalised."""
    from netloupe.formats.coreml.program.catalog import load_catalog as load_program_catalog

    return load_program_catalog().with_operators(own_catalog())
