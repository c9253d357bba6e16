"""Recognising PyTorch's containers by their first bytes."""

from __future__ import annotations

import re
from typing import Literal

from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.detection import index_of_shards

Container = Literal["zip", "pickles", "pickle", "tar", "flatbuffer"]

# The first pickle holds one number, in binary from protocol 2 on and else as text.
MAGIC_NUMBER = re.compile(
    rb"(\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19|L119547037146038801333356L?\n)", re.S
)
_BINARY_PICKLE = rb"\x80[\x02-\x05][\x95\x8c(\]}c]"
_OLD_PICKLE = rb"\(*([dl]p[01]\n|[\]}]q[\0\1]|[ci][\w.]+\n[\w.]+\n)"  # protocols 0 and 1 have no header
_PICKLED_TORCH = re.compile(rb"ctorch[\w.]*\n\w+\n|\x8c.torch[\w.]*\x94\x8c", re.S)
_FIRST_MEMBER = re.compile(
    r"([^/]*/)?(data\.pkl|constants\.pkl|archive_format|serialized_exported_program\.json)"
    r"|[^/]*/(data/(\d+|weights/.*|constants/.*|sample_inputs/.*|aotinductor/.*)|code/__torch__.*|\.data/.*)"
)
_IDENTIFYING_MEMBER = re.compile(
    r"[^/]*/(archive_format|\.data/extern_modules)|([^/]*/)?serialized_exported_program\.json"
)


def detect(context: Context) -> bool:
    return container(context) is not None or index_of_shards(context) == "pytorch"


def container(context: Context) -> Container | None:
    head = context.head
    if head.startswith(b"PK\3\4"):
        return "zip" if _is_torch_zip(context) else None
    if MAGIC_NUMBER.match(head):
        return "pickles"
    if head[4:8] == b"PTMF":
        return "flatbuffer"
    if head[257:262] == b"ustar" and b"sys_info\0" in (head[:9], head[1024:1033]):
        return "tar"
    if re.match(_BINARY_PICKLE, head) and _PICKLED_TORCH.search(head):
        return "pickle"
    # torch.load runs any pickle before it checks the magic number, so we should report what the pickle calls.
    is_named = re.search(r"\.(pt|pth|ckpt|pth\.tar)$|^pytorch_model.*\.bin$", context.name.lower())
    return "pickle" if is_named and re.match(_BINARY_PICKLE + b"|" + _OLD_PICKLE, head) else None


def _is_torch_zip(context: Context) -> bool:
    from netloupe.wire.zip import ZipArchive, first_entry_name

    first = first_entry_name(context.head) or ""
    if first.endswith(".npy"):
        return False
    try:
        names = ZipArchive(context.source).entries
    except LimitError:
        raise
    except ModelError:  # claim the file, so that the reader can report that it is cut short
        return _FIRST_MEMBER.fullmatch(first) is not None
    top = first.partition("/")[0]
    has_version = f"{top}/version" in names or f"{top}/.data/version" in names
    if has_version and (f"{top}/data.pkl" in names or f"{top}/model.json" in names):
        return True
    # A user's own archive may have a data.pkl beside a model, but not as its first file and without one.
    is_bare = first.lower() == f"{top}/data.pkl".lower() and not context.name.lower().endswith(".zip")
    return is_bare or any(map(_IDENTIFYING_MEMBER.fullmatch, names))
