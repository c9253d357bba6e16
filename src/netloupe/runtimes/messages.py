"""Messages between the two processes: a line of JSON, then the bytes of each array. Nothing is pickled."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

READY = b"netloupe is ready\n"
"""The child's first line. Anything that Python's start-up hooks printed before it is skipped."""


def send(pipe: IO[bytes], fields: Mapping[str, Any], arrays: Arrays = ()) -> None:
    pipe.write(json.dumps({**fields, "arrays": list(map(_describe, arrays))}).encode() + b"\n")
    for array in arrays:
        if not _is_text(array):
            pipe.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Reads one message. Raises `EOFError` if the other process has ended."""
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    fields = json.loads(line)
    return fields, [_read_array(pipe, **described) for described in fields.pop("arrays")]


def _is_text(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "OSU"


def _describe(array: NDArray[Any]) -> dict[str, Any]:
    if not _is_text(array):
        return {"shape": array.shape, "dtype": array.dtype.str}
    texts = [item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in array.flat]
    return {"shape": array.shape, "texts": texts}


def _read_array(pipe: Any, shape: list[int], dtype: str = "", texts: list[str] | None = None) -> NDArray[Any]:
    if texts is not None:
        return np.array(texts, str).reshape(shape)
    array = np.empty(shape, dtype)
    if array.size and pipe.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
        raise EOFError
    return array
