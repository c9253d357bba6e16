"""Options as attributes: a builtin operator's by the slots in its catalogue entry, a custom one's from a FlexBuffer."""

from __future__ import annotations

from typing import Any

from netloupe import budget
from netloupe.catalog import Attribute, Operator
from netloupe.errors import ModelError
from netloupe.formats.tflite.buffers import inline_or_appended
from netloupe.formats.tflite.catalog import OperatorExtra
from netloupe.formats.tflite.problems import Problems
from netloupe.storage import Source
from netloupe.wire import flexbuffers
from netloupe.wire.flatbuffers import Table

_CODES = {"bool": "?", "int8": "b", "int32": "i", "uint32": "I", "int64": "q", "float32": "f"}
# Larger custom options hold a compiled network, not settings.
_MAX_DECODED_BYTES = 2**20
_MAX_DECODED_BYTES_IN_ALL = 4 * 2**20
_MAX_TEXT_LENGTH = 4096
_MAX_SLOTS = 64


class Options:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._allowance = _MAX_DECODED_BYTES_IN_ALL

    def builtin(self, op: Table, operator: Operator) -> dict[str, Any]:
        """A builtin operator's options, from either of the schema's two unions.

        Like the runtime, we ignore options of another operator's type.
        """
        extra = OperatorExtra.of(operator)
        member, type_slot = (extra.options, 3) if extra.options2 is None else (extra.options2, 11)
        options = op.table(type_slot + 1) if op.scalar(type_slot, "B") == member else None
        if options is None:
            return {}
        attributes = {}
        for slot in filter(options.has, range(min(options.slot_count, _MAX_SLOTS))):
            if attribute := operator.attribute_by_id.get(slot):
                attributes[attribute.name] = self._option(options, slot, attribute)
            else:
                message = f"{operator.name} has an unknown option in slot {slot}. Is netloupe up to date?"
                self._problems.add(operator.name, "warning", "unknown-field", message)
        return attributes

    def _option(self, options: Table, slot: int, attribute: Attribute) -> Any:
        if code := _CODES.get(attribute.type):
            return options.scalar(slot, code)
        if attribute.type == "string":
            return options.string(slot)
        if attribute.type == "bytes":
            return self._decoded(options.blob(slot))
        numbers = options.numbers(slot, _CODES[attribute.type.removesuffix("[]")])
        budget.spend(len(numbers))
        return list(numbers)

    def custom(self, op: Table) -> dict[str, Any]:
        try:
            options = self._decoded(inline_or_appended(op, 5, 9))
        except ModelError as error:
            self._problems.add("options", "error", "damaged-file", str(error))
            return {}
        return {} if options is None else options if isinstance(options, dict) else {"custom_options": options}

    def _decoded(self, source: Source | None) -> Any:
        """Decode custom options. Bytes that are not a FlexBuffer are described by their size."""
        if source is None or not source.size:
            return None
        if source.size <= min(_MAX_DECODED_BYTES, self._allowance):
            self._allowance -= source.size
            try:
                value = flexbuffers.decode(source)
            except ModelError:
                value = None
            if isinstance(value, dict | list):
                return _plain(value)
        return f"{source.size:,} bytes"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes) or (isinstance(value, str) and (len(value) > _MAX_TEXT_LENGTH or "\0" in value)):
        return f"{len(value if isinstance(value, bytes) else value.encode()):,} bytes"
    return value
