"""Recognising a DLC: the archive, or the records that were unpacked from it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from netloupe.formats import Context
    from netloupe.storage import Source

MAGIC = b"\xd5\x0a"
_COMPANIONS = ("model.params", "dlc.metadata")


def _is_graph(head: bytes) -> bool:
    if not head.startswith(MAGIC):
        return head[4:8] == b"NETD"
    return head[2:4] in (b"\1\0", b"\2\0") or b"NETD".startswith(head[12:16])


def detect(context: Context) -> bool:
    if not context.head.startswith(b"PK\3\4"):
        return _is_graph(context.head)
    from netloupe.formats.dlc.records import is_archive

    return is_archive(context)


def find_structure(context: Context) -> Source | None:
    graph = context.companion("model") if context.name.lower().startswith(_COMPANIONS) else None
    return graph if graph and _is_graph(graph.head(16)) else None
