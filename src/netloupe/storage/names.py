"""Names between the system and us. Under an ASCII locale, Python hands over other bytes as lone surrogates."""

from __future__ import annotations

import os


def from_system(name: str) -> str:
    """A file's name or an argument as text, taking such bytes for UTF-8. Those that are not stay as they are."""
    try:
        return name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # Windows allows any surrogate
        return name


def to_system(name: str) -> str:
    """The reverse, for a name that the locale can't spell."""
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        return os.fsdecode(name.encode("utf-8", "surrogateescape"))
    return name
