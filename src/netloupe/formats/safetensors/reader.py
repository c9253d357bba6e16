"""A safetensors file is the length of a JSON header, the header, and the tensors' bytes."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.arrays import byte_count, checked_shape
from netloupe.formats.hugging_face.shards import Contents, metadata_texts, read_shards
from netloupe.formats.safetensors.packing import unpack_weights
from netloupe.formats.weights_only import cut_short, weights_model
from netloupe.model import Details, Finding, Model, RawData, Tensor
from netloupe.model.text import list_some, plural
from netloupe.storage import Source, read_text
from netloupe.wire.json_text import parse_json

_LENGTH_BYTES = 8
_DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}


def read_file(context: Context) -> Model:
    file = _File(context.source)
    return _model(context, file.contents(), file.values)


def read_index(context: Context) -> Model:
    values: dict[Tensor, Source] = {}

    def read_shard(source: Source) -> Contents:
        file = _File(source)
        values.update(file.values)
        return file.contents()

    contents, count = read_shards(context, read_shard)
    return _model(context, contents, values, count)


def _model(context: Context, contents: Contents, values: dict[Tensor, Source], version: str = "") -> Model:
    tensors, metadata, findings = contents
    if packed := unpack_weights(context, tensors, values, findings):
        cause = f"it is not known how many weights are packed into {list_some(packed)}, so the total is a lower bound"
        remedy = (
            "Are their scales in another shard, or does an MLX model lack a config.json with its bits and group_size?"
        )
        findings.append(Finding("info", "unknown-field", f"{context.name}: {cause}. {remedy}"))
    return weights_model(
        "safetensors",
        context.name,
        tensors.values(),
        version=version,
        metadata=metadata,
        findings=findings,
        uncounted="packed weights" if packed else "",
    )


class _File:
    def __init__(self, source: Source) -> None:
        self.source = source
        length = int.from_bytes(source.read(0, _LENGTH_BYTES, "its header"), "little")
        text = source.slice(_LENGTH_BYTES, length, "its header", f"{source.name}: its header")
        header = parse_json(read_text(text), text.name)
        if not isinstance(header, dict):
            raise ModelError(f"{source.name}: its header, from byte {_LENGTH_BYTES}, is no JSON object")
        self.metadata = metadata_texts(header.pop("__metadata__", None))
        limits.TENSORS.check(len(header), source.name)
        self.findings: list[Finding] = []
        self.values: dict[Tensor, Source] = {}
        """The bytes of each tensor that the file holds in full."""
        self._start = _LENGTH_BYTES + length
        self._spans: list[tuple[int, int, str]] = []
        self._unknown_types: dict[str, str] = {}
        self.tensors = [self._tensor(name, entry) for name, entry in header.items()]
        self._check_spans()
        for code, name in self._unknown_types.items():
            message = f"{source.name}: values of type {code}, such as those of {name}, can't be read"
            self.findings.append(Finding("warning", "unknown-field", message))

    def contents(self) -> Contents:
        return Contents({tensor.name: tensor for tensor in self.tensors}, self.metadata, self.findings)

    def _tensor(self, name: str, entry: Any) -> Tensor:
        """Read one header entry. For a damaged entry, the tensor has only the parts that can be trusted."""
        place, tensor = f"{self.source.name}: tensor {name}", Tensor(name, None)
        try:
            fields = entry if isinstance(entry, dict) else {}
            shape = tensor.shape = checked_shape(fields.get("shape"), place)
            begin, end = _offsets(fields.get("data_offsets"), place)
            self._spans.append((self._start + begin, self._start + end, name))
            code = str(fields.get("dtype"))[:32]
            dtype = tensor.dtype = _DTYPES.get(code)
            if dtype is None:
                self._unknown_types.setdefault(code, name)
                tensor.stated_bytes = end - begin
            elif end - begin != byte_count(shape, dtype):
                raise ModelError(f"{place} has {end - begin:,} bytes, but its shape needs {byte_count(shape, dtype):,}")
            elif self._start + end <= self.source.size:
                self.values[tensor] = self.source.slice(self._start + begin, end - begin)
                tensor.data = RawData(self.values[tensor], dtype)
        except ModelError as error:
            self.findings.append(Finding("error", "damaged-file", str(error)))
        return tensor

    def _check_spans(self) -> None:
        """Check that the tensors fill the file with no gap and no overlap, as the format requires."""
        source, spans = self.source, [(self._start, self._start, "the header"), *sorted(self._spans)]
        self.findings += cut_short(source, [name for _, end, name in spans if end > source.size])
        if self.findings:
            return
        for (_, end, before), (begin, _, name) in pairwise(spans):
            if begin != end:
                message = f"{source.name}: tensor {name} starts at byte {begin:,}, but {before} ends at byte {end:,}"
                details: Details = {"tensor": name, "value": begin, "expected": end, "unit": "bytes"}
                self.findings.append(Finding("error", "runtime-rejects", message, details=details))
                return
        if spare := source.size - spans[-1][1]:
            message = f"{source.name}: has {plural(spare, 'byte')} after its last tensor"
            details = {"count": spare, "unit": "bytes"}
            self.findings.append(Finding("error", "weight-file-long", message, details=details))


def _offsets(offsets: object, place: str) -> tuple[int, int]:
    match offsets:
        case [int(begin), int(end)] if 0 <= begin <= end:
            return begin, end
    raise ModelError(f"{place} has no valid data_offsets")
