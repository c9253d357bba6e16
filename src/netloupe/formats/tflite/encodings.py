"""Tensors that are not stored as a plain array: sparse, block-quantised and string tensors."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.model import DecodedData, RawData, Tensor, TensorData
from netloupe.model.dtypes import bit_width
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_INDEX_TYPES = {1: ("int32", 4), 2: ("uint16", 2), 3: ("uint8", 1)}


def string_data(source: Source, place: str) -> TensorData:
    """A string tensor's data, stored as a count, the offsets of each string and of the end, and then the text."""

    def decode() -> Array:
        import numpy as np

        (count,) = struct.unpack("<I", source.read(0, 4, place))
        limits.ITEMS.check(count, place)
        offsets = struct.unpack(f"<{count + 1}I", source.read(4, 4 * count + 4, place))
        if any(start > end for start, end in pairwise(offsets)) or offsets[-1] > source.size:
            raise ModelError(f"{place}: the offsets of its strings are damaged")
        data = source.read()
        return np.array([data[a:b].decode("utf-8", "backslashreplace") for a, b in pairwise(offsets)], object)

    return DecodedData(decode, source.size, source.size, place)


class _Level(NamedTuple):
    """One axis in the order of storage: dense, or compressed into runs of indices."""

    dense_size: int
    segments: RawData | None
    indices: RawData | None
    counts: tuple[int, int]


def _read_level(table: Table) -> _Level:
    if table.scalar(0, "b") == 0:
        return _Level(table.scalar(1, "i"), None, None, (0, 0))
    (segments, segment_count), (indices, index_count) = _index_vector(table, 2), _index_vector(table, 4)
    return _Level(0, segments, indices, (segment_count, index_count))


def _index_vector(level: Table, slot: int) -> tuple[RawData, int]:
    dtype, width = _INDEX_TYPES.get(level.scalar(slot, "B"), ("", 0))
    vector = level.table(slot + 1)
    source = vector.blob(0, width) if vector and width else None
    if source is None:
        raise level.buffer.damaged(level.what, "has a sparse axis without indices")
    return RawData(source, dtype), source.size // width


def sparse_data(sparsity: Table, source: Source, shape: tuple[int, ...], dtype: str) -> TensorData:
    place = sparsity.place
    limits.RANK.check(sparsity.count(2), place)
    levels = [_read_level(table) for table in sparsity.tables(2)]
    steps = _level_steps(shape, sparsity.numbers(0, "i"), sparsity.numbers(1, "i"), levels)
    if steps is None:
        raise sparsity.buffer.damaged(sparsity.what, "has a sparse layout that does not fit its shape")
    bits, size = bit_width(dtype) or 8, math.prod(shape)
    stored_bytes = source.size + sum(
        data.nbytes for level in levels for data in (level.segments, level.indices) if data
    )
    dense_bytes, count = size * max(bits // 8, 1), source.size * 8 // bits

    def decode() -> Array:
        import numpy as np

        limits.check_sparsity(dense_bytes, stored_bytes, place)
        try:
            positions = _positions(levels, steps, most=max(count, stored_bytes))
            if positions.size > count or not ((positions >= 0) & (positions < size)).all():
                raise ValueError
        except ValueError:
            raise ModelError(f"{place}: its sparse indices do not fit its shape and values") from None
        values = RawData(source, dtype).read(0, positions.size)
        dense = np.zeros(size, values.dtype)
        dense[positions] = values
        return dense

    return DecodedData(decode, stored_bytes, dense_bytes, place)


def _level_steps(
    shape: tuple[int, ...], order: Sequence[int], block_map: Sequence[int], levels: Sequence[_Level]
) -> list[int] | None:
    """The stride of each level in the dense array. Axes beyond the rank are the axes within a block."""
    rank = len(shape)
    if len(levels) != rank + len(block_map) or sorted(order) != list(range(len(levels))):
        return None
    if not all(0 <= axis < rank for axis in block_map):
        return None
    steps = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    steps += [steps[axis] for axis in block_map]
    for within, axis in enumerate(block_map, rank):
        steps[axis] *= levels[order.index(within)].dense_size
    return [steps[axis] for axis in order] if all(0 <= step < 2**62 for step in steps) else None


def _positions(levels: Sequence[_Level], steps: Sequence[int], most: int) -> Array:
    """The place of each stored value in the dense array."""
    import numpy as np

    positions: Array = np.zeros(1, np.int64)
    for level, step in zip(levels, steps, strict=True):
        if level.segments and level.indices:
            segments = level.segments.read(0, level.counts[0]).astype(np.int64)
            if segments.size <= positions.size or segments[0] != 0 or segments.max() > level.counts[1]:
                raise ValueError
            positions = np.repeat(positions, np.diff(segments[: positions.size + 1]).astype(np.intp))
            positions += level.indices.read(0, positions.size).astype(np.int64) * step
        elif 0 <= level.dense_size * max(positions.size, 1) <= most:
            positions = (positions[:, None] + np.arange(level.dense_size) * step).ravel()
        else:
            raise ValueError
    return positions


class TensorNumbers(Sequence[float]):
    """A tensor's elements as a flat sequence that is read on demand, since there may be millions of block scales."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __len__(self) -> int:
        return self._tensor.size or 0

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self._tensor.read(chosen, 1).tolist()[0]
        first = min(chosen[0], chosen[-1]) if chosen else 0
        return self._tensor.read(first, max(0, (len(chosen) - 1) * abs(chosen.step) + 1))[:: chosen.step].tolist()

    def __iter__(self) -> Iterator[float]:
        for chunk in self._tensor.chunks():
            yield from chunk.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._tensor.read(0, len(self)).astype(dtype or "float64")


class BlockData(TensorData):
    """Codes in blocks that each share a scale. Reading a range of codes reads only that range's scales."""

    def __init__(self, codes: TensorData, scales: Tensor, zero_points: Tensor | int, block_size: int) -> None:
        self._codes = codes
        self._scales = scales
        self._zero_points = zero_points
        self._block_size = block_size

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes

    @property
    def follows_quantization(self) -> bool:
        """`read_real` is only a quicker way to the same numbers."""
        return True

    def read(self, start: int, count: int) -> Array:
        return self._codes.read(start, count)

    def read_real(self, start: int, count: int) -> Array:
        import numpy as np

        first = start // self._block_size
        blocks = np.arange(start, start + count) // self._block_size - first

        def spread(tensor: Tensor) -> Array:
            return tensor.read(first, count // self._block_size + 2).astype(np.float32)[blocks]

        codes = self.read(start, count).astype(np.float32)
        zeros = self._zero_points if isinstance(self._zero_points, int) else spread(self._zero_points)
        with np.errstate(all="ignore"):
            real: Array = (codes - zeros) * spread(self._scales)
        return real
