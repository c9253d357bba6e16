"""Tensors that a checkpoint stores in slices, as it does partitioned variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.model import DecodedData, Tensor, TensorData
from netloupe.model.dtypes import reading_dtype
from netloupe.wire.protobuf import Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_WHOLE_AXIS = -1


class Piece(NamedTuple):
    starts: tuple[int, ...]
    lengths: tuple[int, ...]
    data: TensorData | None


def _stated_extents(message: Message | None) -> list[tuple[int, int]]:
    return [(extent.integer(1), extent.integer(2, _WHOLE_AXIS)) for extent in (message.messages(1) if message else ())]


def read_extents(
    message: Message | None, shape: tuple[int, ...], place: str
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The starts and lengths of a TensorSliceProto."""
    extents = _stated_extents(message)
    starts = tuple(start for start, _ in extents)
    lengths = tuple(size if n == _WHOLE_AXIS else n for (_, n), size in zip(extents, shape, strict=False))
    fits = (0 <= start <= start + length <= size for start, length, size in zip(starts, lengths, shape, strict=False))
    if len(extents) != len(shape) or not all(fits):
        raise ModelError(f"{place} has a slice that lies outside it. The file is damaged.")
    return starts, lengths


def key_of_slice(name: bytes, message: Message) -> bytes:
    """The key of a slice's own entry, in an encoding that sorts in the same order as the numbers in it."""
    budget.spend(len(name) // budget.TEXT_BYTES)
    extents = _stated_extents(message)
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    rank = bytes([1, len(extents) % 256]) if extents else b"\0"
    return b"\0" + escaped + b"\0\x01" + rank + b"".join(_sortable(number) for extent in extents for number in extent)


def _sortable(number: int) -> bytes:
    """A number in the order-preserving encoding: a 1 bit for each byte, then the number, all flipped if negative."""
    magnitude = ~number if number < 0 else number
    length = magnitude.bit_length() // 7 + 1
    code: int = (2**length - 1) << 7 * length | magnitude
    return (code ^ (1 << 8 * length) - 1 if number < 0 else code).to_bytes(length, "big")


def joined_data(tensor: Tensor, pieces: Sequence[Piece], place: str) -> TensorData | None:
    """The slices as one tensor's data; `None` if a slice has no values, or if they do not add up to the tensor."""
    shape, dtype = cast("tuple[int, ...]", tensor.shape), tensor.dtype
    parts = [(piece, piece.data) for piece in sorted(pieces, key=lambda piece: piece.starts) if piece.data]
    if dtype is None or len(parts) < len(pieces) or sum(math.prod(piece.lengths) for piece in pieces) != tensor.size:
        return None
    if len(parts) == 1:
        return parts[0][1]
    if shape and all(piece.lengths[1:] == shape[1:] for piece in pieces):
        ends = [piece.starts[0] + piece.lengths[0] for piece, _ in parts]
        is_tiled = [piece.starts[0] for piece, _ in parts] == [0, *ends[:-1]]
        return _Rows([(data, math.prod(piece.lengths)) for piece, data in parts]) if is_tiled else None

    def assemble() -> Array:
        import numpy as np

        whole, is_written = np.zeros(shape, reading_dtype(dtype)), np.zeros(shape, bool)
        for (starts, lengths, _), data in parts:
            box = tuple(slice(start, start + length) for start, length in zip(starts, lengths, strict=True))
            whole[box], is_written[box] = data.read(0, math.prod(lengths)).reshape(lengths), True
        if not is_written.all():
            raise ModelError(f"{place} has slices that overlap. The file is damaged.")
        return whole

    return DecodedData(assemble, sum(data.nbytes for _, data in parts), byte_count(shape, dtype), place)


class _Rows(TensorData):
    """Slices along the first axis, so that a large embedding table is never held whole."""

    def __init__(self, parts: Sequence[tuple[TensorData, int]]) -> None:
        """Each part comes with its number of elements."""
        self._parts = parts

    @property
    def nbytes(self) -> int:
        return sum(data.nbytes for data, _ in self._parts)

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        runs = [self._parts[0][0].read(0, 0)]
        for data, size in self._parts:
            first, end = max(start, 0), min(start + count, size)
            if first < end:
                runs.append(data.read(first, end - first))
            start -= size
        return np.concatenate(runs)
