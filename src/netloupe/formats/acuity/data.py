"""The weights in a .data file: a pickle of a NumPy object array that holds one dictionary."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe.errors import ModelError
from netloupe.formats.arrays import array_data, byte_count, checked_shape
from netloupe.model import DecodedData, TensorData
from netloupe.storage import BytesSource, Source
from netloupe.wire import npy
from netloupe.wire.pickle import Call, LongText, read_pickle

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_ARRAYS = {"numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"}
_SCALARS = {"numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"}
_DICTIONARY = "collections.OrderedDict"
_GLOBALS = frozenset({*_ARRAYS, *_SCALARS, _DICTIONARY, "numpy.ndarray", "numpy.dtype", "_codecs.encode"})


class StoredArray(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    data: TensorData


class WeightFile:
    """A parsed .data file. An array is examined only when a layer asks for it."""

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self._entries_left = source.size
        start = npy.read_header(source).data_start if source.head(len(npy.MAGIC)) == npy.MAGIC else 0
        if source.read(start, 1) != b"\x80":
            raise ModelError(f"{self.name}: is no Acuity weight file: byte {start} does not start a pickle")
        root = read_pickle(source, _GLOBALS, start)
        match root:
            case Call(name=name, state=(_, _, _, _, [item])) if name in _ARRAYS:
                self.layers = self.dictionary(item)
            case _:
                raise ModelError(f"{self.name}: is no Acuity weight file: its pickle is not an array of one dictionary")

    def dictionary(self, value: object) -> Mapping[str, Any]:
        """An unpickled value as a dictionary; empty if it is anything else."""
        if isinstance(value, Call) and value.name == _DICTIONARY:
            # Python 2 passes the items as a list of pairs.
            pairs = value.arguments[0] if value.arguments and isinstance(value.arguments[0], list) else []
            self._count(len(pairs))
            value = value.items or {p[0]: p[1] for p in pairs if type(p) is list and len(p) == 2 and type(p[0]) is str}
        entries = value if isinstance(value, dict) else {}
        self._count(len(entries))
        return entries

    def _count(self, entries: int) -> None:
        """Limit the entries read. A pickle can share one dictionary among all layers, and so have more than bytes."""
        self._entries_left -= entries
        if self._entries_left < 0:
            raise ModelError(f"{self.name}: its pickle repeats more entries than the file has bytes")

    def arrays(self, entry: object, layer: str) -> dict[str, StoredArray]:
        """One layer's weights by name. Newer tools wrap each in a dictionary of its own."""
        return {
            name: _array(self.dictionary(value).get("data", value), f"{self.name}: {name} of layer {layer}")
            for name, value in self.dictionary(entry).items()
            if value is not None
        }


def _array(value: object, place: str) -> StoredArray:
    match value:
        case Call(name=name, state=(_, dims, element_type, is_fortran, payload)) if name in _ARRAYS:
            shape = checked_shape(dims, place)
        case Call(name=name, arguments=(element_type, payload)) if name in _SCALARS:
            shape, is_fortran = (), False
        case _:
            raise ModelError(f"{place} is no array")
    match element_type:
        case Call(name="numpy.dtype", arguments=(str(code), *_), state=(_, order, *_)) if dtype := npy.dtype_name(code):
            pass
        case _:
            raise ModelError(f"{place} holds no plain numbers")
    size = byte_count(shape, dtype)

    def data_in(source: Source) -> TensorData:
        if source.size != size:
            raise ModelError(f"{place} has {source.size:,} bytes, but its shape needs {size:,}")
        return array_data(source, dtype, shape, place, big_endian=order == ">", is_fortran=is_fortran in (True, 1))

    if isinstance(payload, Call) and payload.name == "_codecs.encode" and payload.arguments:
        payload = payload.arguments[0]
    if isinstance(payload, LongText) and size <= payload.utf8.size <= 2 * size:
        text = payload.utf8

        def decode() -> Array:
            decoded = _bytes_of(text.read().decode("utf-8", "replace"), place)
            return data_in(decoded).read(0, math.prod(shape))

        return StoredArray(shape, dtype, DecodedData(decode, size, 2 * text.size, place))
    if not isinstance(payload, str | Source):
        raise ModelError(f"{place} does not hold the {size:,} bytes that its shape needs")
    return StoredArray(shape, dtype, data_in(_bytes_of(payload, place) if isinstance(payload, str) else payload))


def _bytes_of(text: str, place: str) -> Source:
    """Recover bytes from a string. Pickle's protocol 2 has no type for bytes, and writes each as a character."""
    try:
        return BytesSource(place, text.encode("latin-1"))
    except UnicodeEncodeError:
        raise ModelError(f"{place} is damaged: it holds text in place of bytes") from None
