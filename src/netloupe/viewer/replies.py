"""The possible results of a request: JSON, a file to save, or an error."""

from __future__ import annotations

import msgspec
from msgspec import Struct

from netloupe.errors import printable


class RequestError(Exception):
    """A request that can't be answered. The page shows the message."""


class Download(Struct, frozen=True):
    """An answer that the page saves as a file."""

    name: str
    data: bytes
    media_type: str = "application/octet-stream"


def fault_message(error: Exception) -> str:
    """What the page says about an exception that is a bug in netloupe."""
    return f"This is a bug in netloupe ({type(error).__name__}: {printable(str(error))})."


def to_json(answer: object) -> bytes:
    try:
        text = bytearray()
        msgspec.json.Encoder().encode_into(answer, text)  # unlike `encode`, safe when memory runs out
        return bytes(text)
    except UnicodeEncodeError:  # names from a file or a path may hold halves of surrogate pairs
        import json

        return json.dumps(msgspec.to_builtins(answer), default=str).encode()
