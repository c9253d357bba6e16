"""Element types, shapes and the values of a TensorProto."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count
from netloupe.formats.joined import JoinedSource
from netloupe.formats.tensorflow.schema import DATA_TYPES
from netloupe.model import DecodedData, RawData, Shape, Tensor, TensorData, format_shape
from netloupe.model.dtypes import bit_width, reading_dtype
from netloupe.storage import BytesSource, Source
from netloupe.wire.protobuf import Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_DTYPES = dict(enumerate(DATA_TYPES.values(), 1))
_REFERENCE_OFFSET = 100
_CONTENT, _STRINGS, _FLOAT8 = 4, 8, 18
_FIXED_LISTS = {"float32": (5, 4), "float64": (6, 8), "complex64": (9, 4), "complex128": (12, 8)}
"""For each element type, the field that lists the values, and the size of one number in bytes."""
_VARINT_LISTS = {"int64": 10, "bool": 11, "float16": 13, "bfloat16": 13, "uint32": 16, "uint64": 17}
_SMALL_INTEGERS = 7


def dtype_name(number: int) -> str | None:
    """The name of an element type. A reference to a variable gets the type of its elements."""
    return _DTYPES.get(number - _REFERENCE_OFFSET if number > _REFERENCE_OFFSET else number)


def read_shape(message: Message | None) -> Shape | None:
    """Read a TensorShapeProto. A missing one means a scalar."""
    if message is None:
        return ()
    if message.integer(3):
        return None
    if len(message.fields.get(2, ())) > limits.RANK.most:
        raise limits.RANK.refusal(f"{message.source.name}: byte {message.start:,}")
    return tuple([size if (size := dim.integer(1)) >= 0 else None for dim in message.messages(2)])


def known_sizes(shape: Shape | None, place: str) -> tuple[int, ...]:
    sizes = tuple([dim for dim in shape or () if isinstance(dim, int)])
    if sizes != shape:
        raise ModelError(f"{place} has values, but the open shape {format_shape(shape)}. The file is damaged.")
    return sizes


def read_tensor(message: Message) -> Tensor:
    """A TensorProto, without a name. Raises ModelError if its values do not fit its shape."""
    shape, dtype = read_shape(message.message(2)), dtype_name(message.integer(1))
    sizes = known_sizes(shape, _place(message))
    return Tensor("", shape, dtype, tensor_values(message, sizes, dtype), role="constant")


def _place(message: Message) -> str:
    return f"{message.source.name}: the tensor at byte {message.start:,}"


def tensor_values(message: Message, shape: tuple[int, ...], dtype: str | None) -> TensorData | None:
    if dtype == "string":
        return _strings(message, math.prod(shape))
    if dtype is None or bit_width(dtype) is None:
        return None
    content = message.slice(_CONTENT)
    if content is None or not content.size:
        return _listed(message, dtype, byte_count(shape, dtype))
    if content.size != byte_count(shape, dtype):
        cause = f"holds {content.size:,} bytes, which are not {format_shape(shape)} of {dtype}"
        raise ModelError(f"{_place(message)} {cause}. The file is damaged.")
    return RawData(content, dtype)


def _listed(message: Message, dtype: str, needed: int) -> TensorData:
    source = message.source
    if dtype in _FIXED_LISTS or dtype.startswith("float8"):
        ranges = message.fixed_ranges(*_FIXED_LISTS[dtype]) if dtype in _FIXED_LISTS else message.ranges(_FLOAT8)
        listed = JoinedSource([source.slice(start, end - start) for start, end in ranges or [(0, 0)]])
        return RawData(listed, dtype) if listed.size == needed else _PaddedList(lambda: listed, dtype, needed)
    width = (bit_width(dtype) or 8) // 8

    def unpack() -> Source:
        numbers = message.integers(_VARINT_LISTS.get(dtype, _SMALL_INTEGERS))
        codes = map(bool, numbers) if dtype == "bool" else (number % 256**width for number in numbers)
        return BytesSource(source.name, b"".join([code.to_bytes(width, "little") for code in codes]))

    return _PaddedList(unpack, dtype, needed)


class _PaddedList(TensorData):
    """Listed values, of which the last repeats until the tensor is full. An empty list stands for zeros."""

    def __init__(self, listed: Callable[[], Source], dtype: str, nbytes: int) -> None:
        self._listed, self._dtype, self._nbytes = listed, dtype, nbytes

    @property
    def nbytes(self) -> int:
        """The size once loaded, since the short list is only a way to write the values."""
        return self._nbytes

    @cached_property
    def _stored(self) -> tuple[RawData, int]:
        width, source = (bit_width(self._dtype) or 8) // 8, self._listed()
        source = source if source.size >= width else BytesSource(source.name, bytes(width))
        return RawData(source, self._dtype), source.size // width

    def numbers(self, count: int) -> tuple[float, ...]:
        data, length = self._stored
        listed = data.numbers(min(count, length))
        return listed + listed[-1:] * (count - len(listed))

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        data, length = self._stored
        values = np.empty(count, reading_dtype(self._dtype))
        listed = max(0, min(count, length - start))
        values[:listed] = data.read(min(start, length), listed)
        values[listed:] = data.read(length - 1, 1)
        return values


class Strings(DecodedData):
    """A tensor of strings, which can also be read without NumPy."""

    def __init__(self, texts: Callable[[], list[bytes]], count: int, nbytes: int, place: str) -> None:
        """`texts` may return fewer than `count` strings, in which case the last one repeats."""
        self.texts = texts

        def decode() -> Array:
            import numpy as np

            return np.array(self.strings(count), object)

        super().__init__(decode, nbytes, nbytes + 8 * count, place)

    def strings(self, count: int) -> list[str]:
        decoded = [text.decode(errors="backslashreplace") for text in self.texts()[:count]] or [""]
        return decoded[:count] + decoded[-1:] * (count - len(decoded))


def _strings(message: Message, count: int) -> Strings:
    ranges = message.ranges(_STRINGS)
    nbytes = sum(end - start for start, end in ranges)
    return Strings(lambda: [message.read(*span) for span in ranges], count, nbytes, _place(message))
