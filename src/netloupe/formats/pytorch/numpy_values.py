"""NumPy's arrays and scalars, and byte strings, as pickles store them."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import checked_shape
from netloupe.formats.pytorch.strides import row_major
from netloupe.formats.pytorch.tensors import StoredTensor, raw_tensor
from netloupe.storage import BytesSource, Source
from netloupe.wire import npy
from netloupe.wire.pickle import Call, LongText

_CORES = ("numpy.core", "numpy._core")
ARRAYS = tuple(f"{core}.multiarray._reconstruct" for core in _CORES)
BUFFERS = tuple(f"{core}.numeric._frombuffer" for core in _CORES)
SCALARS = tuple(f"{core}.multiarray.scalar" for core in _CORES)

_BLOCK = limits.MIB
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def bytes_of(value: Any) -> Source | None:
    """The bytes that a pickled value stands for. Protocol 2 has no bytes type, so it writes them as Latin-1 text."""
    if type(value) is Call and value.name == "builtins.bytearray" and value.arguments:
        value = value.arguments[0]
    if type(value) is Call and value.name == "_codecs.encode" and value.arguments[1:2] in (("latin1",), ("latin-1",)):
        value = value.arguments[0]
    if type(value) is Call and value.name == "builtins.bytes" and not value.arguments:
        value = ""
    if type(value) is str:
        budget.spend(len(value) // budget.TEXT_BYTES)
        return BytesSource("", value.encode("latin-1", "replace"))
    if type(value) is LongText:
        return _Latin1(value.utf8)
    return value if isinstance(value, Source) else None


def array_tensor(value: Any) -> StoredTensor | None:
    """A pickled NumPy array of numbers as a tensor; `None` for any other value."""
    match value:
        case Call(name=name, state=(_, shape, element_type, is_fortran, payload)) if name in ARRAYS:
            return _tensor(element_type, payload, shape, is_fortran in (True, 1))
        case Call(name=name, arguments=(payload, element_type, shape, order)) if name in BUFFERS:
            return _tensor(element_type, payload, shape, order == "F")
    return None


def scalar(arguments: tuple[Any, ...]) -> float | None:
    tensor = _tensor(arguments[0], arguments[1], (), False) if len(arguments) == 2 else None
    if tensor is None or (data := tensor.data) is None or str(tensor.dtype).startswith("complex"):
        return None
    return data.numbers(1)[0]


def _tensor(element_type: Any, payload: Any, dims: Any, is_fortran: bool) -> StoredTensor | None:
    match element_type:
        case Call(name="numpy.dtype", arguments=(str(code), *_), state=(_, order, *_)) if dtype := npy.dtype_name(code):
            if (source := bytes_of(payload)) is None:
                return None
            shape = checked_shape(dims, f"{source.name or 'the pickle'}: an array")
            strides = row_major(shape[::-1])[::-1] if is_fortran else None
            return raw_tensor(source, dtype, shape, strides, big_endian=order == ">")
    return None


class _Latin1(Source):
    """Bytes that are stored as UTF-8 text, one character per byte. The constructor counts each block's characters."""

    __slots__ = ("_starts", "_utf8")

    def __init__(self, utf8: Source) -> None:
        budget.spend(budget.RECORD + utf8.size // budget.UNPACKED_BYTES, utf8.name)
        self._utf8 = utf8
        self._starts = [0]
        for offset in range(0, utf8.size, _BLOCK):
            block = utf8.read(offset, min(_BLOCK, utf8.size - offset))
            self._starts.append(self._starts[-1] + len(block.translate(None, _CONTINUATION_BYTES)))
        super().__init__(utf8.name, self._starts[-1])

    def fetch(self, offset: int, length: int) -> bytes:
        if not length:
            return b""
        first, last = (bisect_right(self._starts, index) - 1 for index in (offset, offset + length - 1))
        end = min((last + 1) * _BLOCK + 1, self._utf8.size)  # the last character may end in the next block
        text = self._utf8.read(first * _BLOCK, end - first * _BLOCK).decode("utf-8", "ignore")
        skipped = offset - self._starts[first]
        data = text[skipped : skipped + length].encode("latin-1", "ignore")
        if len(data) != length:
            raise ModelError(f"{self.name}: is damaged: it holds text in place of bytes")
        return data
