"""Converts file names to and from text. Under an ASCII locale, Python gives non-ASCII bytes as lone surrogates."""

from __future__ import annotations

import os


def from_system(name: str) -> str:
    """Decode the surrogate-escaped bytes of a file name or an argument as UTF-8. Invalid bytes stay escaped."""
    try:
        return name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # Windows allows any surrogate
        return name


def to_system(name: str) -> str:
    """The reverse of `from_system`, for a name that the locale can't encode."""
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        return os.fsdecode(name.encode("utf-8", "surrogateescape"))
    return name
