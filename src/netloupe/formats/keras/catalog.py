"""The Keras catalogue, which has a file for each family in `operators/`, and what its entries hold in `extra`."""

from __future__ import annotations

import functools
from typing import Literal

from netloupe.catalog import Catalog, Extra, ExtraTypes
from netloupe.catalog.catalog import glossary_beside, operators_in_folder


class OperatorExtra(Extra, frozen=True):
    spatial: int = 0
    """The number of its spatial axes."""
    function: str = ""
    """Which of the functions that its rule knows it is, where its kind does not tell."""
    arguments: str = ""
    """The names of a call's positional arguments, with spaces between them, if they are not just its ports."""
    mask: Literal["drops", "keeps", "makes", "merges", "first"] = "drops"
    """What becomes of the mask on its input's time steps. `first` keeps it on the first of several outputs."""
    trains_by_default: bool = False
    """Keras 3 saves its call with `training=True` up to 3.15, and overrides that when it predicts."""
    marks: tuple[str, ...] = ()
    """Settings that Keras always writes for it. An old file tells a custom layer of the same name only by these."""


class WeightExtra(Extra, frozen=True):
    when: tuple[str, ...] = ()
    """The settings that must be true for the layer to have it, or false if they start with `!`.

    `a|b` needs either, and `a=text` a setting that starts with that text.
    """
    is_trained: bool = True


EXTRAS = ExtraTypes(OperatorExtra, WeightExtra)


@functools.cache
def load_catalog() -> Catalog:
    operators = operators_in_folder(__file__, EXTRAS)
    return Catalog(operators, "keras", extras=EXTRAS, glossaries=[glossary_beside(__file__)])
