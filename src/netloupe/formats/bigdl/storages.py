"""The flat arrays that tensors are views of. They lie in the model's own file, or in a separate one."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.bigdl.attributes import named_entries, tensors_in
from netloupe.formats.bigdl.detect import WEIGHT_FILE_MAGIC
from netloupe.formats.bigdl.module import Module
from netloupe.formats.detection import failed_download
from netloupe.model import DecodedData, Details, Finding, RawData, TensorData
from netloupe.model.dtypes import bit_width, numpy_dtype
from netloupe.storage import Source
from netloupe.wire.protobuf import Message

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

DTYPES = dict(enumerate(("int32", "int64", "float32", "float64", "string", "bool", "uint16", "int16", "string")))
_FILE_DTYPES = dict(
    enumerate(("float32", "float64", "uint16", "bool", "string", "int32", "int16", "int64", "string", "int8"))
)
_VALUE_FIELDS = {"float32": 2, "float64": 3, "bool": 4, "int64": 7}
_SUFFIXES = (".bin", ".weights", ".weight")
_MAX_CANDIDATES = 32
_LARGEST_VERIFIED = 16 * limits.MIB
"""The largest file whose checksum is verified. That reads the whole file, which opening must not do if large."""


class Storage(NamedTuple):
    dtype: str
    length: int
    run: Callable[[int, int], TensorData]
    """Gives the data for a start index and a number of elements."""


class WeightFile(NamedTuple):
    name: str
    storages: dict[int, Storage]
    """The storages by id. In a damaged file, only those before the damage."""
    problem: Finding | None = None


def inline_storages(root: Module) -> dict[int, Message]:
    """The storages in the model's file, by their own id. The file lists each under the id of one of its tensors."""
    tensors = (tensor for _, value in named_entries(root.values.get("global_storage")) for tensor in tensors_in(value))
    return {storage.integer(9): storage for tensor in tensors if (storage := tensor.message(8))}


def inline_storage(message: Message) -> Storage:
    dtype = DTYPES.get(message.integer(1), "string")
    if dtype == "string":
        return _listed(message.strings(5) or message.strings(8), dtype, message.source.name)
    number = _VALUE_FIELDS.get(dtype, 6)
    if "float" not in dtype:
        return _listed(message.integers(number), dtype, message.source.name)
    ranges = message.fixed_ranges(number, 4 if dtype == "float32" else 8)
    if len(ranges) == 1:
        return _raw(message.source.slice(ranges[0][0], ranges[0][1] - ranges[0][0]), dtype)
    return _listed(
        message.floats(number) if dtype == "float32" else message.doubles(number), dtype, message.source.name
    )


def _raw(source: Source, dtype: str, big_endian: bool = False) -> Storage:
    width = (bit_width(dtype) or 8) // 8

    def run(start: int, count: int) -> TensorData:
        return RawData(source.slice(start * width, count * width), dtype, big_endian)

    return Storage(dtype, source.size // width, run)


def _listed(values: list[Any], dtype: str, place: str) -> Storage:
    def run(start: int, count: int) -> TensorData:
        def convert() -> Array:
            import numpy as np

            return np.array(values[start : start + count]).astype(numpy_dtype(dtype))

        nbytes = count * (bit_width(dtype) or 8) // 8
        return DecodedData(convert, nbytes, nbytes, place)

    return Storage(dtype, len(values), run)


def find_weight_file(context: Context, wanted: Collection[int]) -> WeightFile | None:
    """The weight file that the user named, else the one with the same stem, else one that has the wanted storages."""
    named = context.weights or context.opened_through
    if source := named or context.companion(
        *(stem + suffix for stem in (context.stem(), context.name) for suffix in _SUFFIXES)
    ):
        return read_weight_file(source)
    for name in sorted(context.neighbours(), key=lambda name: not name.lower().endswith(_SUFFIXES))[:_MAX_CANDIDATES]:
        source = context.folder.open(name)
        if source and source.head(4) == WEIGHT_FILE_MAGIC:
            candidate = read_weight_file(source)
            if candidate.storages.keys() >= set(wanted):
                context.companions.append(source)
                return candidate
    return None


def read_weight_file(source: Source) -> WeightFile:
    storages: dict[int, Storage] = {}
    if source.head(4) != WEIGHT_FILE_MAGIC:
        cause = (
            failed_download(Context(source))
            or "does not begin as a BigDL weight file does. Is it another kind of file?"
        )
        return WeightFile(source.name, storages, Finding("error", "weight-file-damaged", f"{source.name}: {cause}"))
    try:
        problem = _Cursor(source).read_storages(storages)
    except LimitError as error:
        problem = Finding("error", "weight-file-damaged", str(error))
    except ModelError as error:
        problem = Finding("error", "weight-file-short", str(error), details={"value": source.size, "unit": "bytes"})
    return WeightFile(source.name, storages, problem)


class _Cursor:
    """Reads a weight file from front to back. Everything in it is big-endian."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.position = len(WEIGHT_FILE_MAGIC)

    def take(self, length: int, what: str) -> Source:
        part = self.source.slice(self.position, length, what)
        self.position += length
        return part

    def integer(self, what: str) -> int:
        return int(struct.unpack(">i", self.take(4, what).read())[0])

    def damaged(self, cause: str) -> Finding:
        details: Details = {"offset": self.position}
        return Finding(
            "error", "weight-file-damaged", f"{self.source.name}: byte {self.position:,}: {cause}", details=details
        )

    def read_storages(self, storages: dict[int, Storage]) -> Finding | None:
        count = self.integer("the header")
        limits.TENSORS.check(count, f"{self.source.name}: its storages")
        budget.spend(max(count, 0) * budget.ENTRY, self.source.name)
        for index in range(count):
            what = f"storage {index + 1} of {count:,}"
            identity, code, length = (self.integer(what) for _ in range(3))
            if code not in _FILE_DTYPES or length < 0:
                return self.damaged(f"{what} has type {code} and {length:,} elements, which can't be")
            dtype = _FILE_DTYPES[code]
            if width := bit_width(dtype):
                storages[identity] = _raw(self.take(length * width // 8, what), dtype, big_endian=True)
            else:
                budget.spend(length * budget.RECORD, f"{self.source.name}: {what}")
                strings = [self.take(self.integer(what), what).read().decode(errors="replace") for _ in range(length)]
                storages[identity] = _listed(strings, dtype, self.source.name)
        return self.check_end()

    def check_end(self) -> Finding | None:
        import hashlib

        covered = self.position
        stated = self.take(self.integer("the checksum"), "the checksum")
        if covered <= _LARGEST_VERIFIED:
            digest = hashlib.md5(self.source.read(0, covered), usedforsecurity=False).digest()
            if stated.head(len(digest) + 1) != digest:
                return self.damaged("its checksum does not match its content, so BigDL refuses it. Copy it again.")
        if spare := self.source.size - self.position:
            details: Details = {"count": spare, "unit": "bytes"}
            return Finding(
                "warning",
                "weight-file-long",
                f"{self.source.name}: {spare:,} bytes follow its checksum",
                details=details,
            )
        return None
