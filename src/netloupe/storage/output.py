"""Writing a file so that a failure leaves the old one untouched."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from netloupe.errors import InputError, ModelError


@contextmanager
def replacing(path: Path, protected: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is complete. `protected` files are never replaced."""
    target = path.resolve()
    if any(target == other.resolve() for other in protected):
        raise InputError(f"{path}: is one of the model's own files. Choose another name.")
    draft = target.with_name(f".netloupe-{os.urandom(6).hex()}.part")
    try:
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ModelError(f"{path}: can't be written: {error.strerror}") from None
