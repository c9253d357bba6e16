"""A layer's parameter table as attributes, by the slots in its catalogue entry."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from netloupe import budget
from netloupe.catalog import Attribute, Operator
from netloupe.formats.mnn import schema
from netloupe.formats.mnn.catalog import AttributeExtra
from netloupe.wire.flatbuffers import Table

_CODES = {"bool": "?", "int8": "b", "int32": "i", "uint32": "I", "int64": "q", "float32": "f"}
_Fields = dict[tuple[int, ...], list[Attribute]]
"""The attributes in each nested table, by the slots that lead to that table."""


class Parameters:
    def __init__(self) -> None:
        self._fields: dict[tuple[str, int], _Fields] = {}

    def read(self, operator: Operator, number: int, main: Table) -> dict[str, Any]:
        """Read a table whose type has the given `number`. Like the runtime, we ignore another operator's table."""
        attributes: dict[str, Any] = {}
        for within, fields in self._fields_of(operator, number).items():
            if table := schema.nested(main, within):
                for attribute in fields:
                    if table.has(attribute.id or 0):
                        attributes[attribute.name] = _field(table, attribute.id or 0, attribute.type)
                    elif isinstance(attribute.extra, AttributeExtra) and attribute.extra.zero_if_absent:
                        attributes[attribute.name] = 0
        if number in (schema.EXTRA, schema.PLUGIN):
            for entry in main.tables(3 if number == schema.EXTRA else 1):
                attributes.setdefault(entry.string(3), _free_attribute(entry))
        budget.spend(len(attributes))
        return attributes

    def _fields_of(self, operator: Operator, number: int) -> _Fields:
        fields = self._fields.get((operator.name, number))
        if fields is None:
            fields = self._fields[operator.name, number] = defaultdict(list)
            for attribute in operator.attributes:
                if (extra := AttributeExtra.of(attribute)).table == number:
                    fields[extra.within].append(attribute)
        return fields


def listed(table: Table, slot: int, code: str = "i") -> list[Any]:
    numbers = table.numbers(slot, code)
    budget.spend(len(numbers) // budget.NUMBERS)
    return list(numbers)


def _field(table: Table, slot: int, form: str) -> Any:
    if code := _CODES.get(form):
        return table.scalar(slot, code)
    if form == "string":
        return table.string(slot)
    if form == "string[]":
        return table.strings(slot)
    if form == "string[][]":
        return [names.strings(0) for names in table.tables(slot)]
    if form == "blob":
        return _blob_numbers(table.table(slot))
    return listed(table, slot, _CODES[form.removesuffix("[]")])


def _blob_numbers(blob: Table | None) -> list[Any]:
    return [] if blob is None else listed(blob, 5) or listed(blob, 7, "f")


def _free_attribute(entry: Table) -> Any:
    """A named value of an operator that the schema does not describe. Nothing marks its field, so each is tried."""
    if items := entry.table(7):
        return items.strings(0) or listed(items, 1) or listed(items, 2, "f") or listed(items, 3, "?")
    if entry.has(6):
        return _blob_numbers(entry.table(6))
    return entry.string(0) or entry.scalar(5, "f") or entry.scalar(2, "?") or entry.scalar(1, "i")


def describe_variant(op: str, attributes: dict[str, Any]) -> None:
    """Set `variant` for an operator with several uses, from its settings. The variant narrows its kind."""
    if op == "ReLU" and attributes.get("slope"):
        attributes["variant"] = "leaky"
    elif op == "ReLU6" and (attributes.get("minValue", 0), attributes.get("maxValue", 6)) != (0, 6):
        attributes["variant"] = "clip"
    elif op == "LayerNorm" and (attributes.get("useRMSNorm") or attributes.get("group", 1) != 1):
        attributes["variant"] = "RMS" if attributes.get("useRMSNorm") else "groups"


def fused_activation(op: str, attributes: dict[str, Any]) -> str | None:
    if attributes.get("relu6"):
        return "relu6"
    if attributes.get("bSwish"):
        return "swish"
    if op == "BinaryOp" or "activationType" not in attributes:
        return "relu" if attributes.get("relu") or attributes.get("activationType") == 1 else None
    return {1: "relu", 2: "clip", 3: "relu6", 4: "tanh", 6: "sigmoid"}.get(attributes["activationType"])
