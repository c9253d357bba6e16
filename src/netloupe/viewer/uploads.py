"""Temporary storage for files that are dropped on the page. They are kept while their model is open."""

from __future__ import annotations

import os
import re
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path

from netloupe.errors import printable
from netloupe.viewer.replies import RequestError

_FORBIDDEN = re.compile(r'[\x00-\x1f\\:*?"<>|]' if os.name == "nt" else r"[\x00-\x1f\\]")


class Uploads:
    """Stores each batch of uploads in its own folder, so that a model finds its companions and no other files."""

    def __init__(self) -> None:
        self._root: Path | None = None
        self._arriving: dict[str, Path] = {}
        self._is_closed = False
        self._lock = threading.RLock()

    def new_folder(self) -> Path:
        import tempfile

        with self._lock:
            if self._is_closed:
                raise RequestError("The viewer is closing.")
            if self._root is None:
                self._root = Path(tempfile.mkdtemp(prefix="netloupe-"))
                weakref.finalize(self, _delete, self._root)  # for a script that ends with its server running
            return Path(tempfile.mkdtemp(dir=self._root))

    def place(self, batch: str, name: str) -> Path:
        """The path for a file of a batch. Its name may have folders, with forward slashes."""
        parts = name.split("/")
        if _FORBIDDEN.search(name) or any(not part.strip(". ") for part in parts):
            raise RequestError(f"{printable(name)}: is not a name that a file can have here")
        with self._lock:
            if batch not in self._arriving:
                self._arriving[batch] = self.new_folder()
            return self._arriving[batch].joinpath(*parts)

    def take(self, batch: str) -> list[Path]:
        """End a batch and return its files, smallest first, since a graph's file is smaller than its weight file."""
        with self._lock:
            folder = self._arriving.pop(batch, None)
        files = [] if folder is None else [path for path in folder.rglob("*") if path.is_file()]
        return sorted(files, key=lambda path: (path.stat().st_size, path))

    def is_batch(self, folder: Path) -> bool:
        """Whether a folder is the temporary folder of a batch, rather than a folder that the user has dropped."""
        return folder.parent == self._root

    def abandon(self, batch: str) -> None:
        with self._lock:
            if folder := self._arriving.pop(batch, None):
                _delete(folder)

    def release(self, path: Path, in_use: Iterable[Path]) -> None:
        """Delete the batch that holds `path`, if there is one and none of its files is in use."""
        if self._root is not None and self._root in path.parents:
            folder = self._root / path.relative_to(self._root).parts[0]
            if not any(folder in each.parents for each in in_use):
                _delete(folder)

    def without_folder(self, message: str) -> str:
        """Remove the temporary folders from the paths in a message."""
        if self._root is None:
            return message
        return re.sub(re.escape(f"{self._root}{os.sep}") + r"\w+[/\\]", "", message)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._root is not None:
                _delete(self._root)


def _delete(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
