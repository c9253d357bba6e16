"""The errors that users see, and the function that keeps a model's text harmless in them."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# CPython raises the second where it lacks the memory even to pass the first on.
OUT_OF_MEMORY = (MemoryError, SystemError)


class ModelError(Exception):
    """A file that can't be opened. The message is one line: the file, the place and the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class LimitError(ModelError):
    """A file goes beyond one of `netloupe.limits`."""


class InputError(ModelError):
    """An option, such as an input size or a graph's name, does not fit the model."""


class RunError(ModelError):
    """A model, or a part of it, can't be run."""


def within_memory(work: Callable[[], T], what: str) -> T:
    """`what` starts the message if memory runs out: "net.onnx: reading it"."""
    try:
        return work()
    except OUT_OF_MEMORY:
        pass  # there is no room to say so until the traceback has let go of what was made
    gc.collect()
    raise LimitError(f"{what} takes more memory than this process can get")


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file can't steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode("ascii") for c in text)
