"""The ncnn catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from msgspec import Struct

from netloupe.catalog import Attribute, Catalog, Extra, ExtraTypes, Weight, builtin_catalog

Formula = str | int | bool
"""The text of a formula, or a plain value in its place."""


class WeightExtra(Extra, frozen=True):
    shape: tuple[Formula, ...] | None = None
    """Its sizes, outermost first. The weight file can't be read without them."""
    size: Formula | None = None
    """How many elements the runtime reads, even if the shape has another number."""
    when: Formula = True
    """The weight exists only if this formula is true."""
    flagged: Formula = False
    """Whether the weight starts with four bytes that give its encoding."""
    bits: Formula | None = None
    """The number of bits of each element, if the rows are packed."""
    block: Formula = 0
    """The number of elements of a packed row that share a scale."""
    scales: str = ""
    """The weight that holds the scales of its integers."""
    input_scales: str = ""
    """The weight that holds a factor for each column of its packed rows."""
    former_shape: tuple[int, ...] | None = None
    """Its shape before March 2019, when a layer had one int8 scale."""


# The catalogue's loader does not look inside an extra, so this subclass declares the nested extra's type.
class _FormerWeight(Weight, frozen=True):
    extra: WeightExtra | None = None


class Former(Struct, frozen=True):
    attributes: tuple[Attribute, ...]
    """The attributes that replace the entry's in the old form."""
    weights: tuple[_FormerWeight, ...]
    """The weights that replace the entry's in the old form."""


class OperatorExtra(Extra, frozen=True):
    derived: dict[str, Formula] = {}
    """Intermediate values that its formulas may use, by name."""
    outdated: dict[str, str] = {}
    """Warning messages, keyed by the formula that detects a layer in an outdated form."""
    refused: dict[str, str] = {}
    """Error messages for `check`, keyed by the formula that detects a layer which the runtime won't load."""
    open_enums: tuple[str, ...] = ()
    """The attributes for which the runtime loads a value that their enum lacks."""
    one_input: Formula | None = None
    """Whether it takes only one input, where that depends on its settings."""
    former: Former | None = None
    """Its form before March 2021, when parameter 0 was a scale."""
    positional: str = ""
    """The order of its parameters before October 2017: `#name` is the length of an array and `*name` its elements."""
    positional_alias: str = ""
    """The same order, for a file that calls the layer by an alias."""
    harmless: dict[str, float] = {}
    """The id and value of a parameter that converters write although the layer does not define it."""
    takes_bits: tuple[str, ...] = ()
    """The float attributes in which an integer may stand for the float with the same bits."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra))
