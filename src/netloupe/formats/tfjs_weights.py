"""The weights of a TensorFlow.js model, which its `weightsManifest` spreads over shard files."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats.arrays import byte_count, checked_shape
from netloupe.formats.context import Context
from netloupe.formats.joined import JoinedSource
from netloupe.formats.weights_only import cut_short
from netloupe.model import DecodedData, Details, Finding, Quantization, RawData, Tensor, TensorData
from netloupe.model.text import list_some
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_DTYPES = ("float32", "int32", "bool", "complex64", "string")
_CODE_BITS = {"uint8": 8, "uint16": 16}


class _Encoding(msgspec.Struct):
    dtype: str
    scale: float = 1.0
    min: float = 0.0


class _Entry(msgspec.Struct):
    name: str
    shape: list[int]
    dtype: str = "float32"
    quantization: _Encoding | None = None


class _Group(msgspec.Struct):
    """A group of shards. Its tensors are stored without padding, and may continue from one file into the next."""

    paths: list[str]
    weights: list[_Entry]


def read_weights(context: Context, manifest: Any, findings: list[Finding]) -> dict[str, Tensor]:
    """The tensors by name. Those in a missing or short shard have no values, and `findings` gets the reason."""
    try:
        groups = msgspec.convert(manifest or [], list[_Group])
    except msgspec.ValidationError as error:
        raise ModelError(f"{context.name}: its weightsManifest is not valid: {error}") from None
    limits.TENSORS.check(sum(len(group.weights) for group in groups), context.name)
    tensors: dict[str, Tensor] = {}
    missing: list[str] = []
    for group in groups:
        described = [_describe(entry, context.name) for entry in group.weights]
        tensors.update((tensor.name, tensor) for tensor in described)
        shards, absent = _open_shards(context, group.paths, is_only_group=len(groups) == 1)
        missing += absent
        if shards:
            findings += _attach(group.weights, described, shards, is_complete=not absent)
    if missing:
        message = f"{list_some(missing)} {'is' if len(missing) == 1 else 'are'} not beside {context.name}"
        details: Details = {"count": len(missing)}
        findings.append(Finding("warning", "weights-missing", f"{message}, so weights have no values", details=details))
    return tensors


def _open_shards(context: Context, paths: list[str], is_only_group: bool) -> tuple[list[Source], list[str]]:
    """The shards before the first missing one, since later offsets are unknown, and the names of all missing shards."""
    if context.weights and is_only_group:
        return [context.weights], []
    found = [context.companion(path, path.rpartition("/")[2]) for path in paths]
    usable = found[: found.index(None)] if None in found else found
    return list(filter(None, usable)), [path for path, shard in zip(paths, found, strict=True) if shard is None]


def _describe(entry: _Entry, file: str) -> Tensor:
    budget.spend_on_named(budget.TENSOR, entry.name)
    place, encoding = f"{file}: weight {entry.name}", entry.quantization
    if entry.dtype not in _DTYPES:
        raise ModelError(f"{place} has the unknown element type {entry.dtype:.40}")
    tensor = Tensor(entry.name, checked_shape(entry.shape, place), entry.dtype)
    if encoding is None:
        return tensor
    if encoding.dtype not in ("float16", *_CODE_BITS) or entry.dtype not in ("float32", "int32"):
        raise ModelError(f"{place} has an unknown quantisation, of {entry.dtype} as {encoding.dtype:.40}")
    tensor.stated_bytes = byte_count(tuple(entry.shape), encoding.dtype)
    # Integer tensors are sizes and axes, which must be exact, so they are decoded instead of given a Quantization.
    if entry.dtype == "float32":
        tensor.dtype = encoding.dtype
        if bits := _CODE_BITS.get(encoding.dtype):
            tensor.quantization = _quantization(encoding, bits)
    return tensor


def _quantization(encoding: _Encoding, bits: int) -> Quantization:
    """Convert TensorFlow.js's form, code × scale + min, to a scale and a zero point."""
    if encoding.scale == 0:
        return Quantization(bits=bits, signed=False, table=[encoding.min] * 2**bits)
    return Quantization((encoding.scale,), (-encoding.min / encoding.scale,), bits=bits, signed=False)


def _attach(entries: list[_Entry], tensors: list[Tensor], shards: list[Source], is_complete: bool) -> Iterator[Finding]:
    joined, position = JoinedSource(shards), 0
    for index, (entry, tensor) in enumerate(zip(entries, tensors, strict=True)):
        length = _text_length(joined, position, tensor.size or 0) if entry.dtype == "string" else tensor.nbytes or 0
        if position + length > joined.size:
            if is_complete:
                short = _short_shard(shards)
                # The tensors after a gap in the middle would be read from the wrong bytes.
                yield from cut_short(short, _drop_beyond(tensors, index, shards, short))
            return
        tensor.data = _data(entry, tensor, joined.slice(position, length))
        position += length
    if is_complete and position < joined.size:
        cause = f"{joined.size - position:,} bytes are left after the last weight. Are the shards this model's?"
        details: Details = {"value": joined.size - position, "unit": "bytes"}
        yield Finding("warning", "weight-file-long", f"{shards[-1].name}: {cause}", details=details)


def _short_shard(shards: list[Source]) -> Source:
    """The shard that was probably truncated. Writers give the same size to all shards but the last."""
    usual = max(shard.size for shard in shards)
    return next((shard for shard in shards if shard.size < usual), shards[-1])


def _drop_beyond(tensors: list[Tensor], attached: int, shards: list[Source], short: Source) -> list[str]:
    """Drop the data of tensors that reach past the end of the short shard. Returns the names of all without data."""
    left = sum(shard.size for shard in shards[: shards.index(short) + 1])
    for tensor in tensors[:attached]:
        left -= tensor.nbytes or 0
        if left < 0:
            tensor.data = None
    return [tensor.name for tensor in tensors if tensor.data is None]


def _text_length(source: Source, start: int, count: int) -> int:
    """The byte length of `count` length-prefixed strings. If they are truncated, it reaches past the source's end."""
    position = start
    for _ in range(count):
        budget.spend(2, source.name)
        if position + 4 > source.size:
            return position + 4 - start
        position += 4 + int.from_bytes(source.read(position, 4), "little")
    return position - start


def _data(entry: _Entry, tensor: Tensor, source: Source) -> TensorData:
    if entry.dtype == "string":
        return DecodedData(lambda: _texts(source), source.size, source.size, f"{source.name}: weight {entry.name}")
    if entry.quantization and entry.dtype == "int32":
        return _RoundedCodes(source, entry.quantization)
    return RawData(source, tensor.dtype or "")


def _texts(source: Source) -> Array:
    import numpy as np

    data, position, texts = source.read(), 0, []
    while position < len(data):
        end = position + 4 + struct.unpack_from("<I", data, position)[0]
        texts.append(data[position + 4 : end].decode(errors="backslashreplace"))
        position = end
    return np.array(texts, object)


class _RoundedCodes(TensorData):
    """An integer tensor that was quantised along with the weights, decoded back to integers."""

    def __init__(self, source: Source, encoding: _Encoding) -> None:
        self._codes, self._encoding = RawData(source, encoding.dtype), encoding

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes

    def numbers(self, count: int) -> tuple[float, ...]:
        reals = (code * self._encoding.scale + self._encoding.min for code in self._codes.numbers(count))
        return tuple(math.floor(real + 0.5) if abs(real) < 2**31 else 0 for real in reals)

    def read(self, start: int, count: int) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            reals = self._codes.read(start, count).astype(np.float64) * self._encoding.scale + self._encoding.min
            rounded: Array = np.floor(reals + 0.5).astype(np.int32)
        return rounded
