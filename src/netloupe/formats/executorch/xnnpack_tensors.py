"""The values of an XNNPACK graph: their types, their scales, and the bytes of the constant ones."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.formats.executorch.segments import Region, inline_region
from netloupe.formats.executorch.stores import Stores
from netloupe.formats.executorch.xnnpack_schema import UnknownNodeError
from netloupe.formats.tflite.encodings import BlockData, TensorNumbers
from netloupe.model import Quantization, RawData, Tensor, TensorData
from netloupe.model.dtypes import bit_width
from netloupe.model.tensor_data import DecodedData
from netloupe.wire.flatbuffers import FlatBuffer, Table

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_HEADER = struct.Struct("<10xIIIQ")
"""The header: the offset and size of the FlatBuffer, and then of the constants."""
_DTYPES = {
    **dict(enumerate(("float32", "float16", "int8", "uint8", "int32", "int8", "int32", "uint4", "int8", "uint4"), 1)),
    **dict(enumerate(("int8", "int32", "float32", "bfloat16"), 11)),
}
_QUANTIZED = 2
_PER_CHANNEL, _PER_TENSOR, _DYNAMIC, _PER_GROUP = range(1, 5)
_IS_INPUT, _IS_OUTPUT = 1, 2
_NIBBLE_ZERO = 8


class XnnValue(NamedTuple):
    dtype: str | None
    shape: tuple[int, ...]
    constant: int
    """The index of the value's constant data; 0 if the value is computed."""
    argument: int
    """For an input or an output, its place among the delegate's arguments."""
    flags: int
    method: int
    """The quantisation method; 0 if the value is not quantised."""
    parameters: Table | None
    is_quantized_on_entry: bool
    """True for a dynamically quantised input in an early file, which has no node for that step."""

    @property
    def is_input(self) -> bool:
        return bool(self.flags & _IS_INPUT)

    @property
    def is_output(self) -> bool:
        return bool(self.flags & _IS_OUTPUT)

    @property
    def dynamic_axes(self) -> int | None:
        """For a dynamically quantised value, how many of its last axes share one scale."""
        return self.parameters.scalar(0, "i") if self.parameters and self.method == _DYNAMIC else None

    @property
    def quantization(self) -> Quantization | None:
        """The value's quantisation, if it has one scale for all elements."""
        if self.parameters is None or self.method != _PER_TENSOR:
            return None
        return _quantization(self.dtype, (self.parameters.scalar(0, "f", 0.0),), self.parameters.scalar(1, "i"))


def _quantization(
    dtype: str | None, scales: Sequence[float], zero: int, axis: int | None = None, block: int | None = None
) -> Quantization:
    return Quantization(scales, (zero,), axis, block, bit_width(dtype) or 8, not (dtype or "").startswith("u"))


class XnnFile:
    def __init__(self, region: Region, name: str, stores: Stores) -> None:
        self._stores = stores
        self._constants: Region | None = None
        what = f"delegate {name}"
        if region.size >= _HEADER.size and region.part(4, 4, what).source(what).read() == b"XH00":
            start, size, data_start, data_size = _HEADER.unpack(region.part(0, _HEADER.size, what).source(what).read())
            region, self._constants = region.part(start, size, what), region.part(data_start, data_size, what)
        source = region.file.slice(region.start, region.size, what, f"{region.file.name}, {what}")
        if source.head(8)[4:] not in (b"XN00", b"XN01"):
            raise ModelError(f"{region.file.name}: {what} holds no XNNPACK graph. The file is damaged.")
        self.root = FlatBuffer(source).root()
        self._blocks = self.root.tables(8 if self._constants else 6, "constant")
        self.values = dict(map(_read_value, self.root.tables(2, "value")))

    def tensor(self, name: str, value: XnnValue) -> Tensor:
        budget.spend_on_named(budget.TENSOR, name)
        tensor = self._stored(name, value.shape, value.dtype, value.constant)
        tensor.quantization = value.quantization
        if value.parameters and value.method in (_PER_CHANNEL, _PER_GROUP):
            self._add_scales(tensor, value, value.parameters)
        return tensor

    def _stored(self, name: str, shape: tuple[int, ...], dtype: str | None, index: int) -> Tensor:
        tensor, region = Tensor(name, shape, dtype), self._block(index, f"tensor {name}")
        if region and dtype:
            has_odd_rows = dtype == "uint4" and bool(shape) and shape[-1] % 2 == 1
            stored = (*shape[:-1], shape[-1] + 1) if has_odd_rows else shape
            region = region.part(0, byte_count(stored, dtype), f"tensor {name}")
            self._stores.claim(tensor, region)
            if not region.is_cut_off:
                data = RawData(region.source(f"tensor {name}"), dtype)
                tensor.data = _without_padding(data, stored, f"{region.file.name}: {name}") if has_odd_rows else data
        return tensor

    def _block(self, index: int, what: str) -> Region | None:
        """The bytes of a constant; `None` if they are in a .ptd file that is missing."""
        if index >= len(self._blocks):
            raise self.root.buffer.damaged(what, f"is constant {index:,} of {len(self._blocks):,}")
        block = self._blocks[index]
        if self._constants is None:
            return inline_region(block, 0) or Region(self.root.buffer.source, 0, 0)
        if key := block.string(2):
            return self._stores.named(key)
        return self._constants.part(block.scalar(0, "Q"), block.scalar(1, "Q"), what)

    def _add_scales(self, tensor: Tensor, value: XnnValue, table: Table) -> None:
        shape, is_grouped = value.shape, value.method == _PER_GROUP
        axis, block = (len(shape) - 1, table.scalar(2, "i")) if is_grouped else (table.scalar(1, "i"), None)
        if not 0 <= axis < len(shape) or (block is not None and (block < 1 or shape[axis] % block)):
            raise table.buffer.damaged(f"tensor {tensor.name}", "has scales that do not fit its axes")
        count = math.prod(shape) // block if block else shape[axis]
        scales = self._scales(f"{tensor.name}.scales", table, count, is_grouped)
        if block:
            scales.role, scales.label = "quantization", "scales"
            self._stores.group_scales[tensor] = scales
        if scales.data is None:
            tensor.data = None  # codes without their scales would be mistaken for the real numbers
            return
        zero = _NIBBLE_ZERO if value.dtype == "uint4" else 0
        tensor.quantization = _quantization(value.dtype, TensorNumbers(scales), zero, axis, block)
        if block and tensor.data and tensor.data.is_seekable:
            tensor.data = BlockData(tensor.data, scales, zero, block)

    def _scales(self, name: str, table: Table, count: int, is_grouped: bool) -> Tensor:
        if index := table.scalar(4 if is_grouped else 2, "I"):
            return self._stored(name, (count,), "bfloat16" if is_grouped else "float32", index)
        slot, dtype, width = (3, "bfloat16", 2) if is_grouped and table.count(3) else (0, "float32", 4)
        source = table.blob(slot, width)
        if source is None or source.size != count * width:
            raise table.buffer.damaged(f"tensor {name}", f"has {table.count(slot):,} values, but needs {count:,}")
        return Tensor(name, (count,), dtype, RawData(source, dtype))


def _read_value(union: Table) -> tuple[int, XnnValue]:
    table, method, parameters = union.table(1), 0, None
    if table and union.scalar(0, "B") == _QUANTIZED:
        method, parameters = table.scalar(1, "B"), table.table(2)
        table = table.table(0)
    if table is None:
        raise union.buffer.damaged(union.what, "is empty")
    if method > _PER_GROUP:
        raise UnknownNodeError(f"{union.place} is quantised by method {method}, which is newer than netloupe")
    limits.RANK.check(table.count(2), table.place)
    constant, argument, flags, number = (table.scalar(slot, "I") for slot in (3, 4, 5, 6))
    dtype, shape = _DTYPES.get(table.scalar(0, "h")), table.numbers(2, "I")
    return number, XnnValue(dtype, shape, constant, argument, flags, method, parameters, bool(table.scalar(7, "h")))


def _without_padding(data: TensorData, stored: tuple[int, ...], place: str) -> TensorData:
    """Drop the padding from rows of 4-bit codes, each of which starts at a whole byte."""
    count = math.prod(stored)

    def decode() -> Array:
        return data.read(0, count).reshape(-1, stored[-1])[:, :-1]

    return DecodedData(decode, data.nbytes, count, place)
