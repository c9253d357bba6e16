"""ONNX's element types, and the types that it declares for values."""

from __future__ import annotations

from typing import NamedTuple

from netloupe import limits
from netloupe.model import Dim, Shape
from netloupe.wire.protobuf import Message

DTYPES = dict(
    enumerate(
        (
            *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16"),
            *("float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn"),
            *("float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn"),
            *("float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"),
        ),
        start=1,
    )
)

_TENSOR, _SPARSE_TENSOR, _OPTIONAL = 1, 8, 9
_CONTAINERS = {4: "sequence", 5: "map", 7: "opaque"}
_INVENTED_SYMBOL = "unk__"


class ValueType(NamedTuple):
    shape: Shape | None = None
    dtype: str | None = None

    def without_invented_symbols(self) -> ValueType:
        """Shape inference names each size that it can't work out. Such a name would pass for knowledge."""
        if not self.shape:
            return self
        dims = (None if isinstance(dim, str) and dim.startswith(_INVENTED_SYMBOL) else dim for dim in self.shape)
        return ValueType(tuple(dims), self.dtype)


def read_type(message: Message | None) -> ValueType:
    """A TypeProto. An optional tensor counts as a tensor; sequences and maps have no shape."""
    if message is None:
        return ValueType()
    if tensor := message.message(_TENSOR) or message.message(_SPARSE_TENSOR):
        return ValueType(_read_shape(tensor.message(2)), DTYPES.get(tensor.integer(1)))
    if optional := message.message(_OPTIONAL):
        return read_type(optional.message(1))
    return ValueType(None, next((name for field, name in _CONTAINERS.items() if field in message), None))


def _read_shape(message: Message | None) -> Shape | None:
    if message is None:
        return None
    limits.RANK.check(len(message.ranges(1)), f"{message.source.name}: byte {message.start:,}")
    return tuple(map(_read_dim, message.messages(1)))


def _read_dim(message: Message) -> Dim:
    size = message.integer(1, -1)
    if size >= 0:
        return size
    symbol = message.string(2)
    return None if symbol in ("", "?", "-1", "None") or len(symbol) > limits.SYMBOL_LENGTH.most else symbol
