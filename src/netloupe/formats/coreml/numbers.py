"""A repeated float or double field as a tensor's data, read from the file on demand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netloupe.model import DecodedData, RawData, TensorData
from netloupe.model.dtypes import numpy_dtype

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array
    from netloupe.storage import Source


def joined_data(source: Source, ranges: Sequence[tuple[int, int]], dtype: str) -> TensorData:
    """The data in these byte ranges. There are several if each row is a message, or if the numbers are not packed."""
    if len(ranges) == 1:
        return RawData(source.slice(ranges[0][0], ranges[0][1] - ranges[0][0]), dtype)

    def decode() -> Array:
        import numpy as np

        return np.frombuffer(b"".join(source.read(start, end - start) for start, end in ranges), numpy_dtype(dtype))

    size = sum(end - start for start, end in ranges)
    return DecodedData(decode, size, size, source.name)
