"""Starting the child process that reads HDF5, and serving it the bytes of a source."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from netloupe import budget
from netloupe.environment import IN_BROWSER
from netloupe.errors import ModelError
from netloupe.formats.keras.hdf5 import child
from netloupe.storage import Source

_BOOTSTRAP = (
    "import runpy, sys; sys.path[:] = sys.argv[2:]; runpy.run_path(sys.argv[1])['serve']()"  # no netloupe is imported
)
_ENVIRONMENT = {"HDF5_PLUGIN_PRELOAD": "::", "OPENBLAS_NUM_THREADS": "1"}  # no filter plug-ins; no idle threads
_FETCH_ITEMS = 40


class LibraryError(ModelError):
    """The HDF5 library has refused a file. The message gives only the cause, not the place."""


class CrashError(LibraryError):
    def __init__(self) -> None:
        super().__init__("can't be read: the HDF5 library crashes or hangs on it")


class _Child:
    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, child.__file__, *_import_folders()]
        pipe, environment = subprocess.PIPE, os.environ | _ENVIRONMENT
        try:
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        except OSError as error:
            raise LibraryError(f"can't be read, since no process for the HDF5 library starts: {error}") from None
        self.owner = os.getpid()

    def send(self, kind: bytes, data: bytes) -> None:
        pipe = cast("IO[bytes]", self.process.stdin)
        with contextlib.suppress(OSError):  # the child has ended, which `receive` will report
            pipe.write(child.FRAME.pack(kind, len(data)))
            pipe.write(data)
            pipe.flush()

    def receive(self) -> tuple[bytes, bytes]:
        pipe = cast("IO[bytes]", self.process.stdout)
        if len(header := pipe.read(child.FRAME.size)) == child.FRAME.size:
            kind, length = child.FRAME.unpack(header)
            if len(data := pipe.read(length)) == length:
                return kind, data
        raise CrashError

    def stop(self) -> None:
        if self.owner == os.getpid():  # after a fork, the child belongs to the original process
            self.process.kill()
            with contextlib.suppress(OSError), self.process:  # closes the pipes, and waits
                pass


_idle: list[_Child] = []
"""An idle child, kept because starting one takes longer than reading most files. It holds no data of any file."""


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


def _import_folders() -> list[str]:
    """The child's `sys.path`. It omits the current folder, where an untrusted archive may have put a module."""
    here = ""
    with contextlib.suppress(OSError):  # it may have been deleted
        here = os.path.realpath(os.curdir)
    return [folder for folder in map(str, sys.path) if Path(folder).is_absolute() and os.path.realpath(folder) != here]


def start_early() -> None:
    """Let the child import h5py while this process does other work."""
    if not _idle and not IN_BROWSER:
        with contextlib.suppress(LibraryError):
            _idle.append(_Child())


def _take() -> _Child:
    with contextlib.suppress(IndexError):
        while True:
            kept = _idle.pop()
            if kept.owner == os.getpid() and kept.process.poll() is None:
                return kept
            kept.stop()
    return _Child()


def ask(source: Source, task: dict[str, Any], take_objects: Callable[[bytes], None] | None = None) -> bytes:
    """The child's result for a task on this source."""
    worker = _take()
    try:
        worker.send(child.TASK, json.dumps({**task, "size": source.size}).encode())
        kind, data = worker.receive()
        while kind in (child.FETCH, child.OBJECTS):
            if kind == child.FETCH:
                start, length = child.RANGE.unpack(data)
                budget.spend(_FETCH_ITEMS + length // budget.UNPACKED_BYTES if take_objects else 0, source.name)
                worker.send(child.BYTES, source.read(start, length))
            elif take_objects:
                take_objects(data)
            kind, data = worker.receive()
    except BaseException:
        worker.stop()
        raise
    if _idle:
        worker.stop()
    else:
        _idle.append(worker)
    if kind != child.DONE:
        raise LibraryError(data.decode(errors="replace"))
    return data
