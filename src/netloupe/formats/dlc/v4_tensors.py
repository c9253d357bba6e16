"""Version 4's tensors: element types, encodings and values."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

from netloupe import budget, limits
from netloupe.model import Quantization, RawData, Tensor, TensorData, format_shape
from netloupe.model.dtypes import bit_width, is_float
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

# The high byte is the family. The low byte's hexadecimal digits, read as decimal ones, are the width.
DTYPES = {
    family << 8 | int(str(bits), 16): f"{name}{bits}"
    for family, name, widths in (
        (0, "int", (8, 16, 32, 64)),
        (1, "uint", (8, 16, 32, 64)),
        (2, "float", (16, 32, 64)),
        (3, "int", (2, 4, 8, 16, 32)),
        (4, "uint", (2, 4, 8, 16, 32)),
    )
    for bits in widths
} | {0x226: "bfloat16", 0x508: "bool", 0x608: "string"}

_STRUCT_CODES = {
    **{f"int{8 << power}": code for power, code in enumerate("bhiq")},
    **{f"uint{8 << power}": code for power, code in enumerate("BHIQ")},
    "float16": "e",
    "float32": "f",
    "float64": "d",
    "bool": "?",
}
_PER_TENSOR, _PER_AXIS, _NO_ENCODING = (0, 2), (1, 3), 0x7FFFFFFF
_MAX_ATTRIBUTE_ELEMENTS = 1024


def read_tensor(table: Table) -> Tensor:
    """Read a tensor's description, without its values."""
    name, shape = table.string(1), table.numbers(3, "I")
    table.what = f"tensor {name}"
    limits.RANK.check(len(shape), table.place)
    dtype = DTYPES.get(table.scalar(6, "i"))
    quantization = _read_encoding(table.table(5), dtype) if dtype and "int" in dtype else None
    budget.spend_on_named(budget.TENSOR, name)
    return Tensor(name, shape, dtype, role="constant", quantization=quantization)


def unknown_encoding(table: Table) -> int | None:
    """The number of a tensor's encoding, if its layout is not known; otherwise `None`."""
    encoding = table.table(5)
    kind: int = encoding.scalar(0, "i") if encoding else _NO_ENCODING
    return None if kind in (*_PER_TENSOR, *_PER_AXIS, _NO_ENCODING) else kind


def _read_encoding(encoding: Table | None, dtype: str) -> Quantization | None:
    kind = encoding.scalar(0, "i") if encoding else _NO_ENCODING
    if encoding and kind in _PER_TENSOR and (element := encoding.table(2)):
        axis, elements = None, [element]
    elif encoding and kind in _PER_AXIS and (by_axis := encoding.table(3)):
        axis, elements = by_axis.scalar(0, "i"), by_axis.tables(1)
    else:
        return None
    scales = tuple(element.scalar(3, "f", 0.0) for element in elements)
    if not any(scales):
        return None
    zero_points = tuple(-element.scalar(4, "i") for element in elements)
    bits, width = elements[0].scalar(0, "i"), bit_width(dtype) or 8
    return Quantization(
        scales,
        zero_points if len(set(zero_points)) > 1 else zero_points[:1],
        axis,
        bits=bits if 0 < bits < width else width,
        signed=dtype.startswith("int"),
    )


def data_of(tensor: Tensor, source: Source) -> TensorData | None:
    """A tensor's data; `None` if the bytes do not fit its shape and type."""
    if tensor.dtype is None or source.size != tensor.nbytes:
        return None
    if tensor.quantization and tensor.dtype == "int8" and tensor.quantization.bits < 8:
        return _LowBits(source, tensor.quantization.bits)
    return RawData(source, tensor.dtype)


class _LowBits(RawData):
    """Signed codes narrower than 8 bits, stored one per byte without sign extension."""

    __slots__ = ("_spare_bits",)

    def __init__(self, source: Source, bits: int) -> None:
        super().__init__(source, "int8")
        self._spare_bits = 8 - bits

    def read(self, start: int, count: int) -> Array:
        return super().read(start, count) << self._spare_bits >> self._spare_bits


def scalar_attribute(scalar: Table) -> Any:
    dtype = DTYPES.get(scalar.scalar(0, "i"), "string")
    if dtype == "string":
        return scalar.string(3)
    if is_float(dtype):
        return scalar.scalar(2, "d", 0.0)
    number = scalar.scalar(1, "q")
    return bool(number) if dtype == "bool" else number


def tensor_attribute(table: Table, source: Source | None) -> Any:
    """A tensor attribute's values as a list, or a list of rows; `None` if they can't be read."""
    tensor = read_tensor(table)
    code, size, shape = _STRUCT_CODES.get(tensor.dtype or ""), tensor.size or 0, tensor.shape or ()
    if code is None or size > _MAX_ATTRIBUTE_ELEMENTS:
        return f"a tensor of {format_shape(shape)}"
    if source is None or source.size != tensor.nbytes:
        return None
    table.buffer.spend(size, table.what)
    budget.spend(size)
    values = list(struct.unpack(f"<{size}{code}", source.read()))
    if len(shape) == 2 and isinstance(row := shape[1], int) and row:
        return [values[start : start + row] for start in range(0, size, row)]
    return values
