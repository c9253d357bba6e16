"""The contents of a folder that the user has opened in place of a file, on this machine or on Hugging Face's hub."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from netloupe.errors import ModelError
from netloupe.storage.folder import Folder, LocalFolder
from netloupe.storage.names import from_system, to_system
from netloupe.storage.public_names import is_address
from netloupe.storage.source import FileSource, Source

Entries = dict[str, bool]
"""For each name in a folder, whether it is a folder itself."""

_MAX_SUBFOLDERS = 32


class Listing:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._entries: Callable[[str], Entries]
        self._path: Path | None = None
        if isinstance(location, str) and is_address(location):
            from netloupe.storage.addresses import Address
            from netloupe.storage.services import Hub

            address, hub = Address.parse(location), Hub()
            self.name = str(address)
            self._entries = lambda below: hub.entries(address, below)
        else:
            path = self._path = Path(location)
            self.name = from_system(str(path))
            self._entries = lambda below: _local_entries(path / to_system(below))
        self.files, self._folders = self._list("")

    @property
    def own_name(self) -> str:
        """The folder's name: the last component of its path."""
        return self.name.rpartition("/")[2] if self._path is None else from_system(self._path.resolve().name)

    def open(self, file: str) -> tuple[Source, Folder]:
        """Open one of the listed files. Also returns the folder in which to look for its companion files."""
        if self._path is None:
            from netloupe.storage.remote import open_address

            return open_address(f"{self.name}/{file}")
        path = self._path / to_system(file)
        return FileSource(path), LocalFolder(path)

    def below(self, depth: int) -> dict[str, list[str]]:
        """The files of each subfolder down to `depth`, by its relative path. Lists at most `_MAX_SUBFOLDERS`."""
        found: dict[str, list[str]] = {}
        waiting = list(self._folders)
        while waiting and len(found) < _MAX_SUBFOLDERS:
            folder = waiting.pop(0)
            try:
                found[folder], inner = self._list(folder)
            except ModelError:
                found[folder], inner = [], []
            if folder.count("/") + 1 < depth:
                waiting += (f"{folder}/{name}" for name in inner)
        return found

    def _list(self, below: str) -> tuple[list[str], list[str]]:
        """The sorted names of a subfolder's files and of its folders, without the hidden ones."""
        entries = sorted(entry for entry in self._entries(below).items() if not entry[0].startswith("."))
        return [name for name, is_folder in entries if not is_folder], [
            name for name, is_folder in entries if is_folder
        ]


def _local_entries(folder: Path) -> Entries:
    try:
        with os.scandir(folder) as entries:
            return {from_system(entry.name): entry.is_dir() for entry in entries}
    except OSError as error:
        raise ModelError(f"{folder}: can't be read: {error.strerror}") from None
