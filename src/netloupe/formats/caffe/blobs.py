"""Stored tensors. Their values stay in the file until they are asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe import limits
from netloupe.model import DecodedData, RawData, Shape, TensorData, format_shape
from netloupe.model.shape import element_count
from netloupe.wire.protobuf import Message
from netloupe.wire.protobuf_text import TextMessage, integer, real

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_LEGACY_SIZES = ("num", "channels", "height", "width")
_WIDTHS = {"float64": 8, "float32": 4, "float16": 2, "int32": 4, "uint32": 4}
_RAW_TYPES = dict(enumerate(_WIDTHS))


class Blob(NamedTuple):
    shape: Shape
    dtype: str
    data: TensorData | None
    is_legacy: bool
    """Whether the shape is padded with ones, on the left, to four axes."""
    problem: str = ""
    """Why the blob has no data."""


def binary_blob(message: Message) -> Blob:
    is_legacy = any(number in message for number in (1, 2, 3, 4))
    if is_legacy:
        dims = [message.integer(number) for number in (1, 2, 3, 4)]
    else:
        dims = [dim for shape in message.messages(7) for dim in shape.integers(1)]
    place = f"{message.source.name}: byte {message.start:,}"
    dtype, ranges = _value_ranges(message)
    nbytes = sum(end - start for start, end in ranges)
    source = message.source

    def join() -> Array:
        import numpy as np

        return np.frombuffer(b"".join(source.read(start, end - start) for start, end in ranges), dtype)

    if len(ranges) == 1:
        data: TensorData = RawData(source.slice(ranges[0][0], nbytes), dtype)
    else:
        data = DecodedData(join, nbytes, nbytes, place)
    return _checked(dims, dtype, data, is_legacy, place)


def _value_ranges(message: Message) -> tuple[str, list[tuple[int, int]]]:
    for number, dtype in ((8, "float64"), (5, "float32")):
        if ranges := [(start, end) for start, end in message.fixed_ranges(number, _WIDTHS[dtype]) if end > start]:
            return dtype, ranges
    raw_type = _RAW_TYPES.get(message.integer(10, -1))
    return (raw_type, message.ranges(12)[-1:]) if raw_type else ("float32", [])


def text_blob(message: TextMessage, place: str) -> Blob:
    is_legacy = any(name in message for name in _LEGACY_SIZES)
    if is_legacy:
        sizes = [(message.get(name) or ["0"])[-1] for name in _LEGACY_SIZES]
    else:
        shapes = [shape for shape in message.get("shape", ()) if isinstance(shape, TextMessage)]
        sizes = [dim for shape in shapes for dim in shape.get("dim", ())]
    dtype, words = (
        ("float64", message["double_data"]) if message.get("double_data") else ("float32", message.get("data"))
    )
    parsed = (real(word) if isinstance(word, str) else None for word in words or ())
    values = [value for value in parsed if value is not None]

    def convert() -> Array:
        import numpy as np

        with np.errstate(over="ignore"):
            return np.array(values, dtype)

    nbytes = len(values) * _WIDTHS[dtype]
    dims = [integer(size) if isinstance(size, str) else None for size in sizes]
    return _checked(dims, dtype, DecodedData(convert, nbytes, nbytes, place), is_legacy, place)


def _checked(dims: Sequence[int | None], dtype: str, data: TensorData, is_legacy: bool, place: str) -> Blob:
    limits.RANK.check(len(dims), place)
    shape = tuple(dim if dim is not None and 0 <= dim <= limits.DIMENSION.most else None for dim in dims)
    count, width = element_count(shape), _WIDTHS[dtype]
    if count is not None and count * width == data.nbytes:
        return Blob(shape, dtype, data, is_legacy)
    problem = f"holds {math.ceil(data.nbytes / width):,} values, which do not make its shape {format_shape(shape)}"
    return Blob(shape, dtype, None, is_legacy, problem)
