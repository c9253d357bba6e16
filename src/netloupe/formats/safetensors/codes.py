"""Reading codes of a few bits out of the integers that a quantiser has packed them into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe.model import TensorData
from netloupe.model.dtypes import from_bits

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source

# Finding a code takes several 64-bit indices, so a long run is read in pieces.
_PIECE = 2**18


class Packing(NamedTuple):
    """How codes are packed into words: without gaps, low bits first, and possibly straddling two words."""

    shape: tuple[int, ...]
    """The shape of the unpacked codes."""
    bits: int
    dtype: str = ""
    """The type of the codes, unless they are unsigned integers."""
    down_columns: bool = False
    """Whether a word holds codes of one column of a matrix, and not of one row."""
    order: Sequence[int] = (0,)
    """The stored position of each code within a group of consecutive codes in a row."""

    @property
    def code_dtype(self) -> str:
        return self.dtype or (f"uint{self.bits}" if self.bits in (2, 4) else "uint8")


class PackedCodes(TensorData):
    __slots__ = ("_packing", "_row_words", "_source", "_word_bits")

    def __init__(self, source: Source, word_bits: int, row_words: int, packing: Packing) -> None:
        self._source = source
        self._word_bits = word_bits
        self._row_words = row_words
        self._packing = packing

    @property
    def nbytes(self) -> int:
        return self._source.size

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        codes = np.empty(count, np.uint8)
        for done in range(0, count, _PIECE):
            elements = np.arange(start + done, start + min(done + _PIECE, count), dtype=np.int64)
            codes[done : done + _PIECE] = self._codes(elements)
        return from_bits(codes, self._packing.code_dtype)

    def _codes(self, elements: Array) -> Array:
        import numpy as np

        packing, width, word_bytes = self._packing, self._word_bits, self._word_bits // 8
        rows, columns = np.divmod(elements, packing.shape[-1])
        if packing.down_columns:
            rows, shifts = np.divmod(rows * packing.bits, width)
        else:
            places = columns % len(packing.order)
            columns, shifts = np.divmod((columns - places + np.take(packing.order, places)) * packing.bits, width)
        low = rows * self._row_words + columns
        high = low + (shifts + packing.bits > width) * (self._row_words if packing.down_columns else 1)
        first, last = int(low.min()), int(high.max())
        data = self._source.read(first * word_bytes, (last + 1 - first) * word_bytes, "a tensor")
        words = np.frombuffer(data, f"<u{word_bytes}").astype(np.int64)
        codes: Array = (words[low - first] | words[high - first] << width) >> shifts & 2**packing.bits - 1
        return codes
