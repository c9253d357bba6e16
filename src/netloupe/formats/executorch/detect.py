"""Recognising ExecuTorch's files by their first bytes."""

from __future__ import annotations

from netloupe.formats import Context

PROGRAM = b"ET12"
TENSOR_FILE = b"FT01"


def detect(context: Context) -> bool:
    """Whether a file is a program or a .ptd file. Other versions match too, so that the reader can name the version."""
    mark = context.head[4:8]
    is_other_version = mark[:2] == b"ET" and mark[2:].isdigit() and context.name.lower().endswith(".pte")
    return mark in (PROGRAM, TENSOR_FILE) or is_other_version
