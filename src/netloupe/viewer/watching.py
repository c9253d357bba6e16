"""Reading a model again when its files change."""

from __future__ import annotations

import contextlib
import os
import threading
from pathlib import Path

from netloupe.errors import ModelError
from netloupe.storage.public_names import is_address
from netloupe.viewer.open_model import OpenModel

_POLL_SECONDS = 0.2


class Watcher:
    """Polls the sizes and modification times of a model's files, and reloads the model when they change.

    There are only a few files. Unlike file system events, polling also works on network drives, through links, and when
    an editor saves by renaming.
    """

    def __init__(self, opened: OpenModel) -> None:
        self._opened = opened
        source = opened.source
        self._paths = {Path(source)} if isinstance(source, str | os.PathLike) and not is_address(str(source)) else set()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, args=(self._stamps(),), name="netloupe-watch", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _stamps(self) -> dict[Path, object]:
        """The time, size and inode of each of the model's files, and of files that may become its companions."""
        paths = set(self._paths)
        paths.update(self._opened.model.files if self._opened.model else ())
        for path in self._paths:
            with contextlib.suppress(OSError):
                paths.update(each for each in path.parent.iterdir() if each.stem == path.stem)
        return {path: _stamp(path) for path in paths}

    def _run(self, read: dict[Path, object]) -> None:
        with contextlib.suppress(ModelError):
            self._opened.graph()
        read = seen = self._stamps() | read
        while not self._stopped.wait(_POLL_SECONDS):
            seen, before = self._stamps(), seen
            # Reload only once two polls agree, since a file that keeps changing is still being written.
            if seen != read and seen == before:
                self._opened.reload()
                read = self._stamps()
                read |= {path: stamp for path, stamp in seen.items() if path in read}


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
