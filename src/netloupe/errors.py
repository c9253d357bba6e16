"""The errors that users see, and the escaping of a model's text in their messages."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# CPython raises SystemError when it has too little memory even to propagate a MemoryError.
OUT_OF_MEMORY = (MemoryError, SystemError)


class ModelError(Exception):
    """A file that can't be opened. The message is one line: the file, the place and the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class LimitError(ModelError):
    """A file exceeds one of the limits in `netloupe.limits`."""


class InputError(ModelError):
    """An option, such as an input size or a graph's name, does not fit the model."""


class RunError(ModelError):
    """A model, or a part of it, can't be run."""


def within_memory(work: Callable[[], T], what: str) -> T:
    """Call `work`, and raise LimitError if memory runs out. `what` starts the message: "net.onnx: reading it"."""
    try:
        return work()
    except OUT_OF_MEMORY:
        pass  # raise below: the traceback keeps the memory in use until this block ends
    gc.collect()
    raise LimitError(f"{what} takes more memory than this process can get")


def printable(text: str) -> str:
    """Escape control characters, so that text from a file can't send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode("ascii") for c in text)
