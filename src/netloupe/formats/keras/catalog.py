"""The Keras catalogue, which has a file for each family in `operators/`, and the types of its `extra` fields."""

from __future__ import annotations

import functools
from typing import Literal

from netloupe.catalog import Catalog, Extra, ExtraTypes
from netloupe.catalog.catalog import glossary_beside, operators_in_folder


class OperatorExtra(Extra, frozen=True):
    spatial: int = 0
    """The number of its spatial axes."""
    function: str = ""
    """The function that its rule computes for this operator, if the kind does not determine it."""
    arguments: str = ""
    """The names of a call's positional arguments, with spaces between them, if they are not just its ports."""
    mask: Literal["drops", "keeps", "makes", "merges", "first"] = "drops"
    """What the layer does with its input's mask of time steps. `first` keeps it on the first of several outputs."""
    trains_by_default: bool = False
    """Whether Keras 3 (up to 3.15) saves the call with `training=True`, which it overrides when it predicts."""
    marks: tuple[str, ...] = ()
    """Settings that Keras always saves. In old files, only these distinguish it from a custom layer of that name."""


class WeightExtra(Extra, frozen=True):
    when: tuple[str, ...] = ()
    """The settings that must be true for the layer to have the weight, or false if they start with `!`.

    `a|b` needs either, and `a=text` a setting that starts with that text.
    """
    is_trained: bool = True


EXTRAS = ExtraTypes(OperatorExtra, WeightExtra)


@functools.cache
def load_catalog() -> Catalog:
    operators = operators_in_folder(__file__, EXTRAS)
    return Catalog(operators, "keras", extras=EXTRAS, glossaries=[glossary_beside(__file__)])
