"""The encodings of quantised filters: codes packed into a few bits each, and the two sparse forms."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.model import RawData
from netloupe.model.dtypes import reading_dtype
from netloupe.model.tensor_data import TensorData
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.formats.mnn.scales import Scales
    from netloupe.model.dtypes import Array

_MAX_AXES = 4


class Packing(NamedTuple):
    """Positions in a sorted table of int8 codes, each in as few bits as the table needs, the high bits first."""

    table: tuple[int, ...]
    indices: Source

    @property
    def width(self) -> int:
        return _width(len(self.table))

    @property
    def bits(self) -> int:
        """The width of the narrowest signed type that holds the codes."""
        return max(self.table[-1], ~self.table[0], 0).bit_length() + 1

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        indices = _unpack(self.indices, self.width, start, count)
        if count and int(indices.max()) >= len(self.table):
            raise ModelError(f"{self.indices.name}: a filter has codes that its table lacks. The file is damaged.")
        codes: Array = np.asarray(self.table, np.int8)[indices]
        return codes


def _width(entries: int) -> int:
    return max((entries - 1).bit_length(), 1)


def _unpack(source: Source, width: int, start: int, count: int) -> Array:
    import numpy as np

    if width == 8:
        return np.frombuffer(source.read(start, count, "a filter"), np.uint8)
    # Eight numbers fill `width` bytes, which fit one 64-bit word.
    first, groups = start // 8, -(-(start % 8 + count) // 8)
    data = source.read(first * width, min(groups * width, source.size - first * width), "a filter")
    padded = np.zeros((groups, 8), np.uint8)
    padded[:, 8 - width :] = np.frombuffer(data.ljust(groups * width, b"\0"), np.uint8).reshape(groups, width)
    words = padded.view(">u8").reshape(-1).astype(np.uint64)
    numbers = np.stack([(words >> np.uint64(width * i)).astype(np.uint8) for i in range(7, -1, -1)], axis=1)
    unpacked: Array = numbers.reshape(-1)[start % 8 : start % 8 + count] & 2**width - 1
    return unpacked


def _read_sizes(buffer: Source, is_wide: bool) -> tuple[tuple[int, ...], int]:
    """The sizes at the start of a buffer, and the offset after them. They are not the filter's four axes."""
    rank = buffer.read(0, 1, "a filter")[0]
    if not 0 < rank <= _MAX_AXES:
        raise ModelError(f"its packed filter claims {rank} axes")
    form = struct.Struct(f"<{rank}{'I' if is_wide else 'H'}")
    return form.unpack(buffer.read(1, form.size, "a filter")), 1 + form.size


def _read_packing(buffer: Source, start: int, count: int) -> Packing:
    entries = buffer.read(start, 1, "a filter")[0] or 256
    budget.spend(entries // budget.TEXT_BYTES)
    table = tuple(sorted(struct.unpack(f"{entries}b", buffer.read(start + 1, entries, "a filter"))))
    return Packing(table, buffer.slice(start + 1 + entries, -(-count * _width(entries) // 8), "a filter"))


class Codes(TensorData):
    """The int8 codes of a filter, as stored in `buffer`."""

    __slots__ = ("bits", "buffer", "count", "scales")

    def __init__(self, buffer: Source, scales: Scales) -> None:
        self.buffer = buffer
        self.scales = scales
        self.count = buffer.size
        self.bits = 8

    @property
    def nbytes(self) -> int:
        return self.buffer.size + self.scales.nbytes

    @property
    def dtype(self) -> str:
        """The codes' element type. Widths other than 2 and 4 bits are shown as int8."""
        return f"int{self.bits}" if self.bits in (2, 4) else "int8"

    def _decode(self, start: int, count: int) -> Array:
        return RawData(self.buffer, "int8").read(start, count)

    def read(self, start: int, count: int) -> Array:
        return self._decode(start, count).astype(reading_dtype(self.dtype), copy=False)

    def read_real(self, start: int, count: int) -> Array:
        return self.scales.dequantize(self._decode(start, count), start, self.count)

    @property
    def follows_quantization(self) -> bool:
        return self.scales.have_zero_points()


class PackedCodes(Codes):
    __slots__ = ("_packing",)

    def __init__(self, buffer: Source, scales: Scales, is_wide: bool) -> None:
        super().__init__(buffer, scales)
        sizes, end = _read_sizes(buffer, is_wide)
        self.count = math.prod(sizes)
        self._packing = _read_packing(buffer, end, self.count)
        self.bits = self._packing.bits

    def _decode(self, start: int, count: int) -> Array:
        return self._packing.read(start, count)


class SparseCodes(Codes):
    """Sparse codes, stored as the distances between nonzero codes, followed by those codes."""

    __slots__ = ("_gap_width", "_gaps", "_packing", "_rows", "_stored")

    def __init__(self, buffer: Source, scales: Scales, is_wide: bool) -> None:
        super().__init__(buffer, scales)
        sizes, end = _read_sizes(buffer, is_wide)
        self.count, self._rows = math.prod(sizes), sizes[0]
        self._stored, self._gap_width = struct.unpack("<IB", buffer.read(end, 5, "a filter"))
        if not 0 < self._gap_width <= 8:
            raise ModelError(f"its sparse filter has gaps of {self._gap_width} bits")
        self._gaps = buffer.slice(end + 5, -(-self._stored * self._gap_width // 8), "a filter")
        self._packing = _read_packing(buffer, end + 5 + self._gaps.size, self._stored)

    @property
    def is_seekable(self) -> bool:
        return False

    def _decode(self, start: int, count: int) -> Array:
        import numpy as np

        place = f"{self.buffer.name}: a sparse filter"
        limits.DECODED_BYTES.check(4 * self.count + 8 * self._stored, place)
        limits.check_sparsity(self.count, self.buffer.size, place)
        codes = np.zeros(self.count, np.int8)
        if self.count and self.scales.has_minima and len(self.scales) == self._rows:
            codes.reshape(self._rows, -1)[:] = self.scales.codes_of_zero(self._packing.width)[:, None]
        positions = np.cumsum(_unpack(self._gaps, self._gap_width, 0, self._stored), dtype=np.int64)
        if positions.size and positions[-1] >= self.count:
            raise ModelError(f"{place} has codes beyond its end. The file is damaged.")
        codes[positions] = self._packing.read(0, self._stored)
        return codes[start : start + count]


class SparseFloats(TensorData):
    """The values that are not zero, and the position of each."""

    __slots__ = ("_count", "_positions", "_values")

    def __init__(self, values: Source, positions: Source, count: int) -> None:
        if values.size != positions.size:
            raise ModelError(f"its sparse filter has {values.size // 4:,} values for {positions.size // 4:,} positions")
        self._values = values
        self._positions = positions
        self._count = count

    @property
    def nbytes(self) -> int:
        return self._values.size + self._positions.size

    @property
    def is_seekable(self) -> bool:
        return False

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        place, stored = f"{self._values.name}: a sparse filter", self._values.size // 4
        limits.DECODED_BYTES.check(4 * self._count + self.nbytes, place)
        limits.check_sparsity(4 * self._count, self.nbytes, place)
        dense, positions = np.zeros(self._count, np.float32), RawData(self._positions, "uint32").read(0, stored)
        if stored and positions.max() >= self._count:
            raise ModelError(f"{place} has values beyond its end. The file is damaged.")
        dense[positions] = RawData(self._values, "float32").read(0, stored)
        return dense[start : start + count]
