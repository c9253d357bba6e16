"""A GGUF file, with the other parts of a split one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from netloupe.formats import Context
from netloupe.formats.gguf.blocks import BlockData
from netloupe.formats.gguf.header import Header, Items, as_text
from netloupe.formats.gguf.parts import open_parts
from netloupe.formats.gguf.refusals import refusals
from netloupe.formats.gguf.types import ELEMENT_TYPES, REMOVED_TYPES
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Finding, Model, RawData, Tensor
from netloupe.model.text import format_value, list_some


def read(context: Context) -> Model:
    parts = open_parts(context)
    findings = parts.findings
    tensors: list[Tensor] = []
    for header in parts.headers:
        findings += refusals(header)
        tensors += _tensors(header, findings)
    findings += _repeated_names(parts.headers)
    first = parts.headers[0]
    version = f"version {first.version}" + (", big-endian" if first.is_big_endian else "")
    if parts.total > 1:
        share = f"{len(parts.headers):,} of " if len(parts.headers) < parts.total else ""
        version += f", {share}{parts.total:,} parts"
    return weights_model(
        "gguf",
        context.name,
        tensors,
        version=version,
        metadata={key: _format_entry(entry.value) for key, entry in first.metadata.items()},
        findings=findings,
        uncounted="" if parts.is_complete else "missing parts",
    )


def _format_entry(value: object) -> str:
    if not isinstance(value, Items):
        return format_value(value)
    rest = f", … ({value.length:,} items)" if value.length > len(value.first) else ""
    return f"[{', '.join(map(_format_entry, value.first))}{rest}]"


def _repeated_names(headers: Sequence[Header]) -> Iterator[Finding]:
    """Report repeated tensor names. ggml compares names as C strings, which end at a zero byte."""
    names = Counter(tensor.stored_name.partition(b"\0")[0] for header in headers for tensor in header.tensors)
    if repeated := [as_text(name) for name, count in names.items() if count > 1]:
        yield Finding("error", "repeated-name", f"several tensors are named {list_some(repeated)}")


def _tensors(header: Header, findings: list[Finding]) -> list[Tensor]:
    """A file's tensors. One with a faulty description gets no values; `refusals` says why."""
    source = header.source
    tensors: list[Tensor] = []
    beyond_end: list[str] = []
    big_endian_blocks: list[str] = []
    for described in header.tensors:
        type = ELEMENT_TYPES.get(described.type)
        tensor = Tensor(described.name, described.shape, type.name if type else None)
        tensors.append(tensor)
        length = tensor.stated_bytes = described.nbytes
        if not header.alignment or described.offset % header.alignment:
            continue
        start = header.data_start + described.offset
        # Whatever its type, a tensor with elements takes at least a byte.
        if start + (bool(tensor.size) if length is None else length) > source.size:
            beyond_end.append(tensor.name)
        elif type is None or length is None or described.type in REMOVED_TYPES:
            continue
        elif type.block_length == 1:
            tensor.data = RawData(source.slice(start, length), type.name, header.is_big_endian)
        elif header.is_big_endian:  # writers disagree on whether a block's scales are swapped
            big_endian_blocks.append(tensor.name)
        else:
            tensor.data = BlockData(source.slice(start, length), type)
    if big_endian_blocks:
        message = f"{source.name}: the values of big-endian blocks can't be read: {list_some(big_endian_blocks)}"
        findings.append(Finding("warning", "unknown-field", message))
    findings += cut_short(source, beyond_end)
    return tensors
