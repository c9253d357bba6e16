"""The links in Hugging Face's cache.

CACHE/models--OWNER--NAME/snapshots/COMMIT/PATH    links to
CACHE/models--OWNER--NAME/blobs/ETAG               which is the file, or links to
CACHE/blobs/XX/HASH                                in the store that all repositories share
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_REPOSITORY_NAME = re.compile(r"[a-z]+--.+")
_STORE_PATH = re.compile(r"([0-9a-f]{2})/\1[0-9a-f]{62}")
_MAX_LINKS = 40  # as on Linux


class Snapshot(NamedTuple):
    folder: Path
    """The snapshot's folder that holds the model under its file name in the repository."""
    blobs: Path
    """The repository's own folder of blobs."""

    def owns(self, path: Path, target: Path) -> bool:
        """Whether `path`, which resolves to `target`, links to a blob of this repository."""
        if target.parent == self.blobs:
            return True
        store = self.blobs.parent.parent / "blobs"
        if not target.is_relative_to(store) or not _STORE_PATH.fullmatch(target.relative_to(store).as_posix()):
            return False
        return any(link.parent == self.blobs for link, _ in _links(path))


def find_snapshot(model: Path) -> Snapshot | None:
    """The snapshot that a model's path lies in or links to."""
    for link, target in _links(model):
        repository = target.parent.parent
        is_blob = target.parent.name == "blobs" and _REPOSITORY_NAME.fullmatch(repository.name)
        if is_blob and link.is_relative_to(repository / "snapshots"):
            return Snapshot(link.parent, target.parent)
    return None


def _links(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each link on the way from a path to its file, with the link's direct target."""
    return itertools.pairwise(itertools.islice(_steps(path), _MAX_LINKS))


def _steps(path: Path) -> Iterator[Path]:
    while True:
        path = path.absolute().parent.resolve() / path.name
        yield path
        try:
            path = path.parent / path.readlink()
        except (OSError, ValueError):  # not a link
            return
