"""An index that names the file of each tensor. The shards are safetensors files or PyTorch's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.formats import Context, detection
from netloupe.formats.hugging_face import names
from netloupe.model import Details, Finding, Tensor
from netloupe.model.text import format_value, list_some, plural
from netloupe.storage import Source, read_text
from netloupe.storage.text import wide_or_marked_encoding
from netloupe.wire.json_text import parse_json


class Contents(NamedTuple):
    """What one shard, or all shards together, contain."""

    tensors: dict[str, Tensor]
    metadata: dict[str, str]
    findings: list[Finding]


def read_shards(context: Context, read_shard: Callable[[Source], Contents]) -> tuple[Contents, str]:
    """The contents of all shards, and their number in words. The tensors of an unreadable shard have no shapes."""
    index = parse_json(read_text(context.source), context.name)
    shards = _names_by_shard(index.get("weight_map"), context.name)
    whole = Contents({}, {}, [])
    if encoding := wide_or_marked_encoding(context.head):
        message = f"{context.name} is saved as {encoding}, which JSON readers refuse. Save it as UTF-8 without a BOM."
        whole.findings.append(Finding("error", "runtime-rejects", message))
    absent = []
    for shard, expected in shards.items():
        try:
            if source := context.companion(shard):
                _add_shard(whole, source, read_shard, expected)
            else:
                absent.append(shard)
        except ModelError as error:
            whole.findings.append(Finding("error", "weight-file-damaged", str(error)))
    if absent:
        whole.findings.append(_missing(context, absent, len(shards)))
    whole.tensors.update({name: Tensor(name, None) for name in index["weight_map"] if name not in whole.tensors})
    whole.metadata.update(metadata_texts(index.get("metadata")))
    return whole, plural(len(shards), "shard")


def metadata_texts(metadata: object) -> dict[str, str]:
    return {key: format_value(value) for key, value in metadata.items()} if isinstance(metadata, dict) else {}


def _names_by_shard(weight_map: object, index: str) -> Mapping[str, list[str]]:
    if not isinstance(weight_map, dict) or not all(isinstance(shard, str) for shard in weight_map.values()):
        raise ModelError(f"{index}: its weight_map does not give a file's name for each tensor")
    limits.TENSORS.check(len(weight_map), index)
    shards: dict[str, list[str]] = {}
    for name, shard in weight_map.items():
        shards.setdefault(shard, []).append(name)
    return shards


def _add_shard(
    whole: Contents, source: Source, read_shard: Callable[[Source], Contents], expected: Sequence[str]
) -> None:
    if cause := detection.failed_download(Context(source)):
        raise ModelError(f"{source.name}: {cause}")
    shard = read_shard(source)
    whole.tensors.update(shard.tensors)
    whole.metadata.update(shard.metadata)
    whole.findings.extend(shard.findings)
    if lacking := [name for name in expected if name not in shard.tensors]:
        message = f"{source.name}: lacks {list_some(lacking)}, which the index puts there. Is it another model's?"
        whole.findings.append(Finding("error", "weight-file-mismatch", message))


def _missing(context: Context, absent: Sequence[str], total: int) -> Finding:
    """The finding for missing shards: a warning for an index on its own, but an error for an incomplete folder."""
    is_alone = len(absent) == total and context.folder.open(names.CONFIG) is None
    cause = f"{len(absent):,} of its {plural(total, 'shard')} can't be found in its folder: {list_some(absent)}"
    details: Details = {"count": len(absent), "total": total}
    message = f"{context.name}: {cause}. Is its download complete?"
    return Finding("warning" if is_alone else "error", "weights-missing", message, details=details)
