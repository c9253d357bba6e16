"""Qualcomm's Deep Learning Container, as SNPE and QAIRT write it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.formats import Context, Format
from netloupe.formats.dlc.catalog import load_catalog

if TYPE_CHECKING:
    from netloupe.model import Model
    from netloupe.storage import Source

MAGIC = b"\xd5\x0a"
_RECORDS = ("model.params", "dlc.metadata")


def _is_graph(head: bytes) -> bool:
    if not head.startswith(MAGIC):
        return head[4:8] == b"NETD"
    return head[2:4] in (b"\1\0", b"\2\0") or b"NETD".startswith(head[12:16])


def _detect(context: Context) -> bool:
    if not context.head.startswith(b"PK\3\4"):
        return _is_graph(context.head)
    from netloupe.formats.dlc.records import is_archive

    return is_archive(context)


def _find_structure(context: Context) -> Source | None:
    graph = context.companion("model") if context.name.lower().startswith(_RECORDS) else None
    return graph if graph and _is_graph(graph.head(16)) else None


def _read(context: Context) -> Model:
    from netloupe.formats.dlc.reader import read

    return read(context, context.catalog(load_catalog()))


FORMAT = Format("dlc", "Qualcomm DLC", (".dlc",), _detect, _read, load_catalog, _find_structure)
