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

_TENSOR, _SEQUENCE, _MAP, _OPAQUE, _SPARSE_TENSOR, _OPTIONAL = 1, 4, 5, 7, 8, 9
_INVENTED_SYMBOL = "unk__"
UNKNOWN_TYPE = "?"


class ValueType(NamedTuple):
    shape: Shape | None = None
    dtype: str | None = None
    container: str | None = None
    """The full type of a value that is not a plain tensor, such as "seq(float32)". Missing parts are `UNKNOWN_TYPE`."""

    @property
    def full(self) -> str | None:
        """The whole type, if all of it is stated."""
        full = self.container or self.dtype
        return None if full is None or UNKNOWN_TYPE in full else full

    def without_invented_symbols(self) -> ValueType:
        """The type without the symbols that shape inference invents for unknown sizes, which would look known."""
        if not self.shape:
            return self
        dims = (None if isinstance(dim, str) and dim.startswith(_INVENTED_SYMBOL) else dim for dim in self.shape)
        return self._replace(shape=tuple(dims))


def read_type(message: Message | None) -> ValueType:
    """Read a TypeProto. An optional tensor counts as a tensor; sequences and maps have no shape."""
    if message is None:
        return ValueType()
    if tensor := message.message(_TENSOR) or message.message(_SPARSE_TENSOR):
        dtype = DTYPES.get(tensor.integer(1))
        return ValueType(_read_shape(tensor.message(2)), dtype, None if dtype else UNKNOWN_TYPE)
    if optional := message.message(_OPTIONAL):
        content = read_type(optional.message(1))
        return content._replace(container=f"optional({content.full or UNKNOWN_TYPE})")
    if sequence := message.message(_SEQUENCE):
        return ValueType(None, "sequence", f"seq({read_type(sequence.message(1)).full or UNKNOWN_TYPE})")
    if mapping := message.message(_MAP):
        keys, values = DTYPES.get(mapping.integer(1), UNKNOWN_TYPE), read_type(mapping.message(2)).full or UNKNOWN_TYPE
        return ValueType(None, "map", f"map({keys}, {values})")
    return ValueType(None, "opaque" if _OPAQUE in message else None)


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
