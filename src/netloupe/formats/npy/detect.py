"""Recognising an array, or an archive of arrays, by its first bytes."""

from __future__ import annotations

from netloupe.formats import Context


def _is_archive(context: Context) -> bool:
    """Whether a file is a ZIP archive that starts with an array and holds only arrays."""
    head = context.head
    if not head.startswith(b"PK\x03\x04") or not head[30 : 30 + int.from_bytes(head[26:28], "little")].endswith(
        b".npy"
    ):
        return False
    from netloupe.formats.npy.reader import holds_only_arrays

    return holds_only_arrays(context.source)


def detect(context: Context) -> bool:
    if context.head.startswith(b"\x93NUMPY"):
        # Acuity's weights can take this form; they open through their graph.
        return not (context.name.lower().endswith(".data") and b"'|O'" in context.head[:128])
    return _is_archive(context)
