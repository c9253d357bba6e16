"""The MNN catalogue, and the types of its entries' `extra` fields."""

from __future__ import annotations

from typing import Literal

from netloupe.catalog import Catalog, Extra, ExtraTypes, builtin_catalog


class OperatorExtra(Extra, frozen=True):
    runs_on: Literal["cpu", "gpu", "old_builds", "nothing"] = "cpu"
    """Where MNN can run the operator. Some operators exist only inside the converter."""

    @property
    def is_runnable(self) -> bool:
        return self.runs_on == "cpu"


class AttributeExtra(Extra, frozen=True):
    """Locates the table in which the attribute's `id` is a slot. An operator may have one of several tables."""

    table: int = 0
    """The number of the parameter table in the schema's union `OpParameter`."""
    within: tuple[int, ...] = ()
    """The slots that lead from that table to a nested one."""
    zero_if_absent: bool = False
    """True if the attribute's default holds only for a layer without the table."""


class WeightExtra(Extra, frozen=True):
    """Locates a weight in the parameter table. Filters have several encodings, so `filters.py` reads them instead."""

    table: int = 0
    within: tuple[int, ...] = ()
    slot: int = 0
    stored: Literal["float32", "int32", "uint8", "blob"] = "float32"
    """The element type of the weight's vector, or "blob" for a `Blob` table."""
    external: tuple[int, int] | None = None
    """The slot of the list that places it in the weight file, and the position of its size in that list."""


def load_catalog() -> Catalog:
    return builtin_catalog(__file__, ExtraTypes(OperatorExtra, WeightExtra, AttributeExtra))
