"""How well a quantised weight uses its codes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from netloupe.analysis.statistics.arithmetic import count_bytes
from netloupe.model import Quantization

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_MAX_BITS = 16


class CodeUse(Struct, frozen=True):
    used: int
    available: int
    saturated: float | None
    """The share of elements at either end of the range; `None` for codes that index a table."""

    @property
    def used_share(self) -> float:
        return self.used / self.available


def code_use(chunks: Iterable[Array], quantization: Quantization) -> CodeUse | None:
    """Counts a weight's codes. `None` for codes so wide that no weight could use them all, such as a bias's."""
    table = quantization.table
    if not 0 < quantization.bits <= _MAX_BITS or (table is not None and not len(table)):
        return None
    # If each group of channels has its own table, the tables are concatenated.
    low, high = quantization.code_range if table is None else (0, min(len(table), 2**quantization.bits) - 1)
    counts = np.zeros(high - low + 1, np.int64)
    for codes in chunks:
        if codes.itemsize == 1:  # count the 256 bit patterns, and only then look at what they mean
            patterns = np.arange(256, dtype=np.uint8).view(codes.dtype).astype(np.int64)
            np.add.at(counts, patterns.clip(low, high) - low, count_bytes(codes.ravel().view(np.uint8), 256))
        else:
            counts += np.bincount(
                (codes.astype(np.int64).clip(low, high) - low).astype(np.intp, copy=False), minlength=counts.size
            )
    # Symmetric schemes leave the lowest code out: their range ends at -127, not -128.
    is_symmetric = quantization.signed and not any(quantization.zero_point) and counts.size > 2 and not counts[0]
    at_ends = int(counts[1 if is_symmetric else 0] + counts[-1])
    saturated = at_ends / int(counts.sum()) if table is None else None
    return CodeUse(int(np.count_nonzero(counts)), counts.size, saturated)
