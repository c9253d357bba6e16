"""The values that a program states: in place, or as an offset into a weight file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from netloupe import budget
from netloupe.formats.arrays import byte_count
from netloupe.formats.coreml.program.constants import Constant
from netloupe.formats.coreml.program.encodings import ListedData, unpacked
from netloupe.formats.coreml.program.value_types import NARROW_CODES, ValueType, read_type
from netloupe.model import RawData, TensorData, format_shape
from netloupe.model.dtypes import bit_width, is_integer

if TYPE_CHECKING:
    from netloupe.formats.coreml.program.problems import Problems
    from netloupe.formats.coreml.program.weight_file import WeightFiles
    from netloupe.storage import Source
    from netloupe.wire.protobuf import Message

_MAX_CACHED_BYTES = 128
"""Longest message, in bytes, whose parsed value is cached. A program repeats the same types and settings."""
_FLOATS, _INTEGERS, _FLAGS, _STRINGS, _LONG_INTEGERS, _DOUBLES, _BYTES = range(1, 8)
_UNREADABLE = Constant((), None, None, 0)


class Literals:
    def __init__(self, files: WeightFiles, problems: Problems) -> None:
        self._files = files
        self._problems = problems
        self._types: dict[bytes, ValueType] = {}
        self._constants: dict[bytes, Constant] = {}

    def value_type(self, holder: Message) -> ValueType:
        """The type of a `NamedValueType` or a `Value`."""
        key = _short_field(holder, 2)
        if key not in self._types:
            self._types[key] = read_type(holder.message(2))
        return self._types[key] if key else self._types.pop(key)

    def constant(self, holder: Message, name: str) -> Constant:
        """The `Value` of an attribute or of an argument. `name` is for messages."""
        key = _short_field(holder, 2)
        if key not in self._constants:
            value = holder.message(2)
            self._constants[key] = self._read(value, name) if value else _UNREADABLE
        return self._constants[key] if key else self._constants.pop(key)

    def texts(self, holder: Message) -> dict[str, str]:
        """The entries of an attribute that is a dictionary of strings."""
        immediate = (value := holder.message(2)) and value.message(3)
        dictionary = immediate and immediate.message(4)
        pairs = (
            (_items(pair.message(1)), _items(pair.message(2)))
            for pair in (dictionary.messages(1) if dictionary else ())
        )
        return {str(key[0]): str(text[0]) for key, text in pairs if key and text}

    def _read(self, value: Message, name: str) -> Constant:
        stated, immediate = self.value_type(value), value.message(3)
        if immediate and (listed := immediate.message(3)):
            items = [item for each in listed.messages(1) for item in _items(each)]
            dtype = "string" if any(isinstance(item, str) for item in items) else "int64"
            nbytes = listed.end - listed.start
            return Constant((len(items),), dtype, ListedData(items, dtype, nbytes), nbytes)
        if stated.kind != "tensor" or stated.shape is None or None in stated.shape or stated.dtype is None:
            return _UNREADABLE
        shape, dtype = cast("tuple[int, ...]", stated.shape), stated.dtype
        constant = Constant(shape, dtype, None, byte_count(shape, dtype))
        if dtype != "string" and (blob := value.message(5)):
            file_name, offset = blob.string(1), blob.integer(2) % 2**64
            source = self._files.locate(file_name, offset, constant.nbytes, name)
            return constant._replace(
                data=_raw(source, dtype) if source else None, place=(file_name, offset, shape, dtype)
            )
        tensor = immediate and immediate.message(1)
        data = _immediate(tensor, constant, dtype) if tensor else None
        if data is None:
            cause = f"the values of {name} do not fit its type, {dtype} of {format_shape(shape)}"
            self._problems.add("values", "error", "damaged-file", f"{value.source.name}: byte {value.start:,}: {cause}")
        return constant._replace(data=data)


def _short_field(message: Message, number: int) -> bytes:
    """A field's bytes as a cache key; empty if the field is too long to cache."""
    ranges = message.ranges(number)
    return message.read(*ranges[-1]) if ranges and ranges[-1][1] - ranges[-1][0] <= _MAX_CACHED_BYTES else b""


def _raw(source: Source, dtype: str) -> TensorData:
    return (
        unpacked(RawData(source, "uint8"), bit_width(dtype) or 8) if dtype in NARROW_CODES else RawData(source, dtype)
    )


def _items(value: Message | None) -> list[Any]:
    """The strings or integers of an item in a list or a dictionary."""
    tensor = (immediate := value and value.message(3)) and immediate.message(1)
    if tensor and (strings := tensor.message(_STRINGS)):
        return strings.strings(1)
    numbers = tensor and (tensor.message(_LONG_INTEGERS) or tensor.message(_INTEGERS))
    return numbers.integers(1) if numbers else []


def _immediate(tensor: Message, constant: Constant, dtype: str) -> TensorData | None:
    """The values stored inline in a tensor; `None` if their type or their number is wrong."""
    form = max(tensor.fields, default=0)
    listed = tensor.message(form)
    if listed is None:
        return None
    items: list[Any]
    if (form == _BYTES and dtype != "string") or (form, dtype) in ((_FLOATS, "float32"), (_DOUBLES, "float64")):
        ranges = listed.ranges(1) if form == _BYTES else listed.fixed_ranges(1, 4 if form == _FLOATS else 8)
        start, end = ranges[-1] if ranges else (0, 0)
        if len(ranges) < 2 or form == _BYTES:
            return _raw(listed.source.slice(start, end - start), dtype) if end - start == constant.nbytes else None
        items = listed.floats(1) if form == _FLOATS else listed.doubles(1)
    elif (form, dtype) == (_STRINGS, "string"):
        items = listed.strings(1)
    elif (form, dtype) == (_FLAGS, "bool"):
        items = list(map(bool, listed.integers(1)))
    elif form in (_INTEGERS, _LONG_INTEGERS) and is_integer(dtype) and dtype not in NARROW_CODES:
        items = listed.integers(1)
    else:
        return None
    budget.spend(budget.RECORD)
    nbytes = listed.end - listed.start if dtype == "string" else constant.nbytes
    return ListedData(items, dtype, nbytes) if len(items) == constant.size else None
