"""Folders in which a model's companion files are looked up. A lookup never leaves its folder."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from netloupe import budget
from netloupe.errors import ModelError
from netloupe.storage.hub_cache import find_snapshot
from netloupe.storage.names import from_system, to_system
from netloupe.storage.source import FileSource, Source


class Folder(ABC):
    @abstractmethod
    def names(self) -> list[str]:
        """The sorted names of the files directly inside the folder. Empty if the folder can't be listed."""

    @abstractmethod
    def find(self, parts: tuple[str, ...]) -> Source | None:
        """The file at this path. `open` has already checked that the path stays inside the folder."""

    def open(self, relative: str) -> Source | None:
        """The file at a path that a model names, if it lies in or below this folder. Case may differ."""
        parts = confined_parts(relative)
        if not parts:
            return None
        budget.spend(budget.FILE + budget.ENTRY * len(parts))
        found = self.find(parts)
        if found is None and len(parts) == 1:
            spelled = self._spellings.get(parts[0].lower())
            return self.find((spelled,)) if spelled else None
        return found

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.lower(): name for name in reversed(self.names())}


def confined_parts(relative: str) -> tuple[str, ...]:
    """The components of a relative path. Empty if the path is absolute, names a drive or leaves its folder."""
    relative = relative.replace("\\", "/")
    if relative.startswith("/") or relative[1:2] == ":" or "\0" in relative:
        return ()
    parts: list[str] = []
    for part in relative.split("/"):
        if part == "..":
            if not parts:
                return ()
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return tuple(parts)


class LocalFolder(Folder):
    """The folder of a model on disk, and of its target if it is a symbolic link.

    For a model in Hugging Face's cache, the snapshot's folder takes the place of the target's.
    """

    def __init__(self, model: Path) -> None:
        self._snapshot = find_snapshot(model)
        linked = self._snapshot.folder if self._snapshot else model.resolve().parent
        self._roots = list(dict.fromkeys([model.absolute().parent.resolve(), linked]))
        self._names: list[str] | None = None

    def names(self) -> list[str]:
        if self._names is None:
            self._names = sorted({name for root in self._roots for name in _file_names(root)})
        return self._names

    def find(self, parts: tuple[str, ...]) -> Source | None:
        for root in self._roots:
            try:
                path = root.joinpath(*map(to_system, parts))
                if self._is_confined(path):
                    return FileSource(path)
            except (OSError, RuntimeError, ValueError, ModelError):  # missing, a link loop, or not a regular file
                continue
        return None

    def _is_confined(self, path: Path) -> bool:
        target = path.resolve(strict=True)
        if any(target.is_relative_to(root) for root in self._roots):
            return True
        return self._snapshot is not None and self._snapshot.owns(path, target)


def _file_names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [from_system(entry.name) for entry in entries if not entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


class MemoryFolder(Folder):
    """A folder held in memory: a mapping from paths, with forward slashes, to sources."""

    def __init__(self, files: Mapping[str, Source] | None = None) -> None:
        self._files = files or {}

    def names(self) -> list[str]:
        return sorted(name for name in self._files if "/" not in name)

    def find(self, parts: tuple[str, ...]) -> Source | None:
        return self._files.get("/".join(parts))
