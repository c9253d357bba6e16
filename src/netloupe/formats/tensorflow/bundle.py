"""The tensors of a checkpoint: an index with data shards, or the single file of TensorFlow before 0.12."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.arrays import byte_count
from netloupe.formats.tensorflow.detect import checkpoint_prefix
from netloupe.formats.tensorflow.slices import Piece, joined_data, key_of_slice, read_extents
from netloupe.formats.tensorflow.tensors import Strings, dtype_name, known_sizes, read_shape, tensor_values
from netloupe.formats.weights_only import cut_short
from netloupe.model import Details, Finding, RawData, Severity, Tensor, TensorData, format_shape
from netloupe.model.dtypes import bit_width
from netloupe.model.text import list_some
from netloupe.storage import BytesSource, Source
from netloupe.wire import leveldb_table
from netloupe.wire.cursor import Cursor
from netloupe.wire.protobuf import Message
from netloupe.wire.snappy import read_varint

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_CHECKSUM_BYTES = 4


class TrackedObject(NamedTuple):
    children: dict[str, int]
    key: str
    """For a variable, the checkpoint key of its tensor."""
    full_name: str
    """For a variable: its name in the program."""


class Checkpoint:
    """The tensors of a checkpoint. Without an index, it stands for a missing checkpoint and has no tensors."""

    def __init__(self, context: Context, index: Source | None = None, prefix: str = "") -> None:
        """`prefix` is the common start of the checkpoint's file paths, relative to the model's folder."""
        self.tensors: dict[str, Tensor] = {}
        self.pieces: dict[str, list[Piece]] = {}
        """The slices of the tensors that are stored in slices."""
        self.findings: list[Finding] = []
        self.is_missing = index is None
        self.is_single_file = False
        self.shard_count = 0
        self._context, self._prefix = context, prefix
        self._shards: dict[int, Source | None] = {}
        self._beyond_the_end: dict[Source, list[str]] = {}
        self._is_big_endian = False
        if index:
            self._read(index)
        self.objects = self._read_objects()
        """The objects of an object-based checkpoint, by their numbers."""

    def _read(self, index: Source) -> None:
        entries = leveldb_table.entries(index)
        key, value = next(entries, (None, index))
        if key != b"":
            raise ModelError(f"{index.name}: its table does not start with a checkpoint's header. It is damaged.")
        header = Message(value)
        if listing := header.message(1):
            self._read_single_file(index.name, listing, entries)
        else:
            self.shard_count, self._is_big_endian = header.integer(1), bool(header.integer(2))
            self._read_bundle(index.name, dict(entries))
        limits.TENSORS.check(len(self.tensors), index.name)

    def _add(self, name: str, shape: Message | None, dtype: int, file: str) -> tuple[Tensor, tuple[int, ...]]:
        budget.spend_on_named(budget.TENSOR, name)
        sizes = known_sizes(read_shape(shape), f"{file}: tensor {name}")
        self.tensors[name] = Tensor(name, sizes, dtype_name(dtype))
        return self.tensors[name], sizes

    def _read_bundle(self, file: str, entries: dict[bytes, Source]) -> None:
        for key, value in entries.items():
            if key.startswith(b"\0"):  # a slice
                continue
            entry = Message(value)
            tensor, sizes = self._add(key.decode(errors="backslashreplace"), entry.message(2), entry.integer(1), file)
            if 7 not in entry:
                tensor.data = self._data(entry, tensor, sizes, file)
                continue
            pieces = []
            for message in entry.messages(7):
                stored = entries.get(key_of_slice(key, message))
                starts, lengths = read_extents(message, sizes, f"{file}: tensor {tensor.name}")
                data = self._data(Message(stored), tensor, lengths, file) if stored else None
                pieces.append(Piece(starts, lengths, data))
            self._join(tensor, pieces, file)
        self._report_shards()

    def _join(self, tensor: Tensor, pieces: list[Piece], file: str) -> None:
        self.pieces[tensor.name] = pieces
        tensor.data = joined_data(tensor, pieces, f"{file}: tensor {tensor.name}")
        is_explained = self._beyond_the_end or None in self._shards.values()
        if tensor.data is None and not is_explained:
            message = f"{file}: the slices of {tensor.name} do not make up the whole tensor"
            self.findings.append(Finding("error", "weight-file-damaged", message, details={"tensor": tensor.name}))

    def _data(self, entry: Message, tensor: Tensor, shape: tuple[int, ...], file: str) -> TensorData | None:
        shard, offset, size, dtype = self._shard(entry.integer(3)), entry.integer(4), entry.integer(5), tensor.dtype
        if dtype and bit_width(dtype) and size != byte_count(shape, dtype):
            cause = f"has {size:,} bytes, which are not {format_shape(shape)} of {dtype}"
            raise ModelError(f"{file}: tensor {tensor.name} {cause}. The file is damaged.")
        if shard is None:
            return None
        if offset + size > shard.size:
            self._beyond_the_end.setdefault(shard, []).append(tensor.name)
            return None
        source = shard.slice(offset, size, f"tensor {tensor.name}")
        if dtype == "string":
            count = math.prod(shape)
            return Strings(lambda: _texts(source, count), count, size, f"{shard.name}: tensor {tensor.name}")
        return RawData(source, dtype, self._is_big_endian) if dtype and bit_width(dtype) else None

    def _shard_suffix(self, number: int) -> str:
        return f".data-{number:05}-of-{self.shard_count:05}"

    def _shard(self, number: int) -> Source | None:
        if number not in self._shards:
            named = self._context.weights
            is_named = named and named.name.lower().endswith(self._shard_suffix(number))
            self._shards[number] = named if is_named else _open(self._context, self._prefix, self._shard_suffix(number))
        return self._shards[number]

    def _report_shards(self) -> None:
        if missing := [
            self._prefix + self._shard_suffix(number) for number in sorted(self._shards) if not self._shards[number]
        ]:
            message = f"{list_some(missing)} {'is' if len(missing) == 1 else 'are'} missing, so weights have no values"
            severity: Severity = "error" if any(self._shards.values()) else "warning"
            details: Details = {"count": len(missing), "total": self.shard_count}
            self.findings.append(Finding(severity, "weights-missing", message, details=details))
        self.findings += chain.from_iterable(cut_short(*short) for short in self._beyond_the_end.items())

    def _read_single_file(self, file: str, listing: Message, entries: Iterator[tuple[bytes, Source]]) -> None:
        """Read the single-file form. Its header lists the tensors, and each further entry holds one slice's values."""
        self.is_single_file = True
        added = [self._add(entry.string(1), entry.message(2), entry.integer(3), file) for entry in listing.messages(1)]
        sizes = {tensor.name: shape for tensor, shape in added}
        pieces: dict[str, list[Piece]] = {name: [] for name in sizes}
        for saved in filter(None, (Message(value).message(2) for _, value in entries)):
            name, extents, values = saved.string(1), saved.message(2), saved.message(3)
            if name in sizes and values:
                starts, lengths = read_extents(extents, sizes[name], f"{file}: tensor {name}")
                pieces[name].append(Piece(starts, lengths, tensor_values(values, lengths, self.tensors[name].dtype)))
        for name, tensor in self.tensors.items():
            self._join(tensor, pieces[name], file)

    def _read_objects(self) -> list[TrackedObject]:
        tensor = self.tensors.get(_OBJECT_GRAPH)
        if tensor is None or not isinstance(tensor.data, Strings):
            return []
        try:
            source = BytesSource(f"the object graph in {self._prefix}", b"".join(tensor.data.texts()[:1]))
            return [_tracked_object(message) for message in Message(source).messages(1)]
        except LimitError:
            raise
        except ModelError as error:
            self.findings.append(Finding("error", "weight-file-damaged", str(error)))
            return []


def open_checkpoint(context: Context, prefix: str) -> Checkpoint:
    """The checkpoint of a graph. If it can't be read, the graph can still be shown, so that is only a finding."""
    index, prefix = _find_index(context, prefix)
    try:
        if index:
            return Checkpoint(context, index, prefix)
        problem = Finding("warning", "weights-missing", f"{prefix}.index is missing, so the variables have no values")
    except LimitError:
        raise
    except ModelError as error:
        problem = Finding("error", "weight-file-damaged", f"{error} The variables have no values.")
    checkpoint = Checkpoint(context)
    checkpoint.findings.append(problem)
    return checkpoint


def _find_index(context: Context, prefix: str) -> tuple[Source | None, str]:
    """The index, and the prefix of its shards. The user may name an index or a shard."""
    if named := context.weights:
        of_shard = checkpoint_prefix(Context(named))
        stem = of_shard or named.name.removesuffix(".index")
        prefix = prefix if stem == prefix.rpartition("/")[2] else stem
        if of_shard is None:
            return named, prefix
    if index := _open(context, prefix, ".index") or context.companion(prefix):
        return index, prefix
    # A Saver may write its .meta file once, but the variables many times.
    state = None if "/" in prefix else context.companion("checkpoint")
    if state and (latest := checkpoint_prefix(Context(state))) and (index := _open(context, latest, ".index")):
        return index, latest
    return None, prefix


def _open(context: Context, prefix: str, suffix: str) -> Source | None:
    return context.companion(prefix + suffix, prefix + suffix.upper())


def _tracked_object(message: Message) -> TrackedObject:
    value = next((each for each in message.messages(2) if each.string(1) == "VARIABLE_VALUE"), None)
    children = {child.string(2): child.integer(1) for child in message.messages(1)}
    return TrackedObject(children, value.string(3) if value else "", value.string(2) if value else "")


def _texts(source: Source, count: int) -> list[bytes]:
    """Read a tensor of strings, stored as the lengths, then their checksum, then the bytes."""
    budget.spend(count + source.size // budget.TEXT_BYTES, source.name)
    cursor = Cursor(source)
    cursor.what = "a tensor of strings"
    lengths = [read_varint(cursor) for _ in range(count)]
    cursor.take(_CHECKSUM_BYTES)
    return [cursor.take(length) for length in lengths]
