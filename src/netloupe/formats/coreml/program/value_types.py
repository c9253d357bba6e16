"""The types of a program's values."""

from __future__ import annotations

from typing import Literal, NamedTuple

from netloupe import limits
from netloupe.model import Dim, Shape, Value
from netloupe.wire.protobuf import Message

# fmt: off
_DTYPES = {
    1: "bool", 2: "string", 10: "float16", 11: "float32", 12: "float64", 13: "bfloat16",
    21: "int8", 22: "int16", 23: "int32", 24: "int64", 25: "int4",
    31: "uint8", 32: "uint16", 33: "uint32", 34: "uint64", 35: "uint4", 36: "uint2", 37: "uint1", 38: "uint6",
    39: "uint3", 40: "float8_e4m3fn", 41: "float8_e5m2",
}
# fmt: on
NARROW_CODES = ("uint1", "uint2", "uint3", "uint4", "uint6")
"""The types of masks and of indices into tables. NumPy lacks them, so they are unpacked to uint8."""


class ValueType(NamedTuple):
    """A value's type. A list has the shape of its stacked elements, and a state that of the tensor in it."""

    kind: Literal["tensor", "list", "state", "dictionary", "unknown"] = "unknown"
    shape: Shape | None = None
    dtype: str | None = None

    def value(self, name: str) -> Value:
        return Value(name, self.shape, unpacked_type(self.dtype))


def unpacked_type(dtype: str | None) -> str | None:
    return "uint8" if dtype in NARROW_CODES else dtype


def read_type(message: Message | None) -> ValueType:
    if message is None:
        return ValueType()
    if 1 in message:
        return _tensor(message)
    if listed := message.message(2):
        # The stored length is only the initial one: a list grows when it is written beyond its end.
        item = _tensor(listed.message(1))
        return ValueType("list", None if item.shape is None else (None, *item.shape), item.dtype)
    if state := message.message(5):
        return _tensor(state.message(1))._replace(kind="state")
    return ValueType("dictionary" if 4 in message else "unknown")


def _tensor(message: Message | None) -> ValueType:
    tensor = message and message.message(1)
    if tensor is None:
        return ValueType()
    count, place = len(tensor.ranges(3)), f"{tensor.source.name}: byte {tensor.start:,}"
    limits.RANK.check(count + 1, place)  # a list adds an axis
    shape = tuple(_size(dimension, place) for dimension in tensor.messages(3))
    return ValueType("tensor", shape if tensor.integer(2) == count else None, _DTYPES.get(tensor.integer(1)))


def _size(dimension: Message, place: str) -> Dim:
    constant = dimension.message(1)
    if constant is None:
        return None
    size = constant.integer(1) % 2**64
    limits.DIMENSION.check(size, place)
    return size
