"""What ggml's reader (gguf.cpp) and llama.cpp's loader refuse in one file, though netloupe can show it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from netloupe.formats.gguf.header import TYPE_NAMES, Description, Header, Items, as_text
from netloupe.formats.gguf.types import ELEMENT_TYPES, REMOVED_TYPES
from netloupe.model import Details, Finding
from netloupe.model.text import list_some, plural

_MAX_NAME_BYTES = 63
_MAX_RANK = 4
_MAX_ELEMENTS = 2**63 - 2
_MAX_ARRAY_LENGTH = 2**30
# The keys that are read from a model of any architecture. No other type is converted to these.
_KEY_TYPES = {
    "general.alignment": "uint32",
    "general.architecture": "string",
    "general.file_type": "uint32",
    "general.name": "string",
    "split.count": "uint16",
    "split.no": "uint16",
    "split.tensors.count": "int32",
}


def refusals(header: Header) -> Iterator[Finding]:
    """One finding for each cause, however many keys or tensors it affects."""
    file = header.source.name
    if header.is_big_endian:
        cause = "is big-endian, and ggml reads only files in its machine's byte order"
        yield Finding("warning", "runtime-rejects", f"{file}: {cause}. gguf-convert-endian converts it.")
    for cause in _metadata_faults(header):
        yield Finding("error", "runtime-rejects", f"{file}: {cause}. Convert the model again.")
    for cause, details in _description_faults(header.tensors):
        yield Finding("error", "runtime-rejects", f"{file}: {cause}. Convert the model again.", details=details)
    if empty := [tensor.stored_name for tensor in header.tensors if 0 in tensor.shape[:-1]]:
        cause = f"older versions of ggml crash on a tensor without rows: {_some(empty)}"
        yield Finding("warning", "outdated-format", f"{file}: {cause}. Use a recent one.")
    yield from _unsupported_types(header)
    yield from _layout_faults(header)


def _some(names: Sequence[bytes]) -> str:
    return list_some([as_text(name[:100]) + "…" * (len(name) > 100) for name in names])


def _metadata_faults(header: Header) -> Iterator[str]:
    keys = Counter(entry.key for entry in header.entries)
    if b"" in keys:
        yield "ggml refuses a metadata entry with an empty key"
    if repeated := [key for key, count in keys.items() if key and count > 1]:
        yield f"ggml refuses metadata keys that occur more than once: {_some(repeated)}"
    arrays = [(entry.key, entry.value) for entry in header.entries if isinstance(entry.value, Items)]
    if unknown := [key for key, items in arrays if items.type >= len(TYPE_NAMES)]:
        yield f"ggml refuses arrays of an unknown type: {_some(unknown)}"
    if nested := [key for key, items in arrays if items.type == TYPE_NAMES.index("array")]:
        yield f"ggml refuses arrays of arrays: {_some(nested)}"
    if long := [key for key, items in arrays if items.length > _MAX_ARRAY_LENGTH]:
        yield f"ggml refuses arrays of more than {_MAX_ARRAY_LENGTH:,} items: {_some(long)}"
    for key, needed in _KEY_TYPES.items():
        if (entry := header.metadata.get(key)) and TYPE_NAMES[entry.type] != needed:
            yield f"{key} has the type {TYPE_NAMES[entry.type]}, and llama.cpp refuses any but {needed}"
    alignment = header.integer("general.alignment")
    if alignment is not None and (alignment < 1 or alignment.bit_count() != 1):
        yield f"general.alignment is {alignment:,}, and ggml refuses any but a power of 2"


def _description_faults(tensors: Sequence[Description]) -> Iterator[tuple[str, Details]]:
    if long := [tensor.stored_name for tensor in tensors if len(tensor.stored_name) > _MAX_NAME_BYTES]:
        cause = f"ggml refuses tensor names of more than {_MAX_NAME_BYTES} bytes: {_some(long)}"
        yield cause, {"count": len(long), "limit": _MAX_NAME_BYTES, "unit": "bytes"}
    if deep := [tensor.stored_name for tensor in tensors if len(tensor.shape) > _MAX_RANK]:
        cause = f"ggml refuses tensors of more than {_MAX_RANK} dimensions: {_some(deep)}"
        yield cause, {"count": len(deep), "limit": _MAX_RANK, "unit": "axes"}
    if huge := [tensor.stored_name for tensor in tensors if math.prod(tensor.shape) > _MAX_ELEMENTS]:
        cause = f"ggml refuses tensors whose number of elements overflows 64 bits: {_some(huge)}"
        yield cause, {"count": len(huge), "limit": _MAX_ELEMENTS, "unit": "values"}


def _unsupported_types(header: Header) -> Iterator[Finding]:
    file = header.source.name
    removed = [tensor for tensor in header.tensors if tensor.type in REMOVED_TYPES]
    if removed:
        cause = f"ggml has dropped {_types_of(removed)}, so their values can't be read"
        remedy = "Quantise the model again, or use the fork or older version that wrote it."
        yield Finding("warning", "outdated-format", f"{file}: {cause}. {remedy}")
    known = ELEMENT_TYPES.keys() | REMOVED_TYPES
    if unknown := [tensor for tensor in header.tensors if tensor.type not in known]:
        cause = f"ggml refuses the unknown {_types_of(unknown)}, and their values can't be read"
        yield Finding("warning", "unknown-field", f"{file}: {cause}. Is it from a fork, or a newer version?")


def _types_of(tensors: Sequence[Description]) -> str:
    numbers = sorted({tensor.type for tensor in tensors})
    names = [ELEMENT_TYPES[number].name if number in ELEMENT_TYPES else str(number) for number in numbers]
    return f"type {list_some(names)} of {_some([tensor.stored_name for tensor in tensors])}"


def _layout_faults(header: Header) -> Iterator[Finding]:
    """Check what ggml requires: rows of whole blocks, and tensors that follow each other in order, each padded."""
    file = header.source.name
    if ragged := [tensor for tensor in header.tensors if tensor.type in ELEMENT_TYPES and tensor.nbytes is None]:
        first, type = ragged[0], ELEMENT_TYPES[ragged[0].type]
        rows = f"rows of {first.row_length:,} elements, which {type.name} blocks of {type.block_length} do not fill"
        others = f" (likewise {_some([tensor.stored_name for tensor in ragged[1:]])})" if ragged[1:] else ""
        details: Details = {"tensor": first.stored_name, "value": first.row_length, "size": type.block_length}
        yield Finding(
            "error", "damaged-file", f"{file}: tensor {_some([first.stored_name])} has {rows}{others}", details=details
        )
    if not header.alignment:
        return
    expected: int | None = 0
    for tensor in header.tensors:
        if tensor.offset % header.alignment or expected not in (None, tensor.offset):
            needed = f"a multiple of {header.alignment:,}" if expected is None else f"{expected:,}"
            cause = f"tensor {_some([tensor.stored_name])} has the offset {tensor.offset:,}, where ggml needs {needed}"
            details = {"tensor": tensor.stored_name, "value": tensor.offset, "expected": expected}
            yield Finding("error", "damaged-file", f"{file}: {cause}", details=details)
            return
        length = tensor.nbytes
        expected = None if length is None else tensor.offset + header.padded(length)
    end = header.data_end()
    if header.tensors and end is not None and end <= header.source.size < header.padded(end):
        cause = f"lacks {plural(header.padded(end) - header.source.size, 'byte')} of padding after its last tensor"
        remedy = "llama.cpp loads it, but programs that have ggml read all values at once refuse it."
        details = {"value": header.source.size, "expected": header.padded(end), "unit": "bytes"}
        yield Finding("warning", "runtime-rejects", f"{file}: {cause}. {remedy}", details=details)
