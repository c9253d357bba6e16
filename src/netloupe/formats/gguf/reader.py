"""A GGUF file, with the other parts of a split one."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator

from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.gguf.header import Description, Header, Items
from netloupe.formats.gguf.types import ELEMENT_TYPES, BlockData
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Finding, Model, RawData, Tensor
from netloupe.model.text import format_value, list_some
from netloupe.storage import Source


def read(context: Context) -> Model:
    header = Header(context.source)
    findings: list[Finding] = []
    tensors = _tensors(context.source, header, findings)
    for name in _later_parts(context.name, header):
        try:
            part = context.companion(name)
            if part is None:
                message = f"{name}: not found, so its tensors and those of later parts are not counted"
                findings.append(Finding("warning", "weights-missing", message))
                break
            tensors += _tensors(part, Header(part), findings)
        except ModelError as error:
            findings.append(Finding("error", "weight-file-damaged", str(error)))
    if repeated := [name for name, count in Counter(tensor.name for tensor in tensors).items() if count > 1]:
        findings.append(Finding("error", "repeated-name", f"several tensors are named {list_some(repeated)}"))
    metadata = {key: _as_text(value) for key, value in header.metadata.items()}
    version = f"version {header.version}" + (", big-endian" if header.is_big_endian else "")
    return weights_model("gguf", context.name, tensors, version=version, metadata=metadata, findings=findings)


def _later_parts(name: str, header: Header) -> Iterator[str]:
    first = re.fullmatch(r"(?is)(.*)-00001(-of-([0-9]{5})\.gguf)", name)
    if first and "split.count" in header.metadata:
        yield from (f"{first[1]}-{number:05}{first[2]}" for number in range(2, int(first[3]) + 1))


def _as_text(value: object) -> str:
    if not isinstance(value, Items):
        return format_value(value)
    rest = f", … ({value.length:,} items)" if value.length > len(value.first) else ""
    return f"[{', '.join(map(_as_text, value.first))}{rest}]"


def _tensors(source: Source, header: Header, findings: list[Finding]) -> list[Tensor]:
    tensors: list[Tensor] = []
    beyond_end: list[str] = []
    unreadable: dict[str, str] = {}
    for described in header.tensors:
        type = ELEMENT_TYPES.get(described.type)
        tensor = Tensor(described.name, described.shape, type.name if type else None)
        tensors.append(tensor)
        if type is None or not type.is_decodable or (header.is_big_endian and type.block_length > 1):
            unreadable.setdefault(type.name if type else str(described.type), tensor.name)
        elif fault := _fault(described, type.block_length, header.alignment):
            findings.append(Finding("error", "damaged-file", f"{source.name}: tensor {tensor.name} {fault}"))
        else:
            start = header.data_start + described.offset
            length = math.prod(described.shape) // type.block_length * type.block_bytes
            if start + length > source.size:
                beyond_end.append(tensor.name)
            elif type.block_length == 1:
                tensor.data = RawData(source.slice(start, length), type.name, header.is_big_endian)
            else:
                tensor.data = BlockData(source.slice(start, length), type)
    for code, name in unreadable.items():
        message = f"{source.name}: values of type {code}, such as those of {name}, can't be read"
        findings.append(Finding("warning", "unknown-field", message))
    findings += cut_short(source, beyond_end)
    return tensors


def _fault(described: Description, block_length: int, alignment: int) -> str | None:
    row = described.shape[-1] if described.shape else 1
    if row % block_length:
        return f"has rows of {row:,} elements, which blocks of {block_length} do not fill"
    if described.offset % alignment:
        return f"has the offset {described.offset:,}, which is no multiple of the alignment, {alignment:,}"
    return None
