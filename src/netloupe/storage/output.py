"""Atomic writing of files: a failure leaves the old file untouched, and no partial file."""

from __future__ import annotations

import os
import shutil
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from netloupe.errors import InputError, ModelError
from netloupe.storage.public_names import is_address, public_name

_ENDING_SIGNALS = [
    member for member in signal.Signals if member.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
]


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse an output path that can't be written or is one of `inputs`. Call this before doing any slow work."""
    with _explaining(path), _partial_file(_target(path, inputs)):
        pass


@contextmanager
def replacing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """Open a new file that replaces `path`, with its permissions, once it is complete. `inputs` are never replaced.

    Run native code that may abort before entering this block, since an abort would leave the partial file behind.
    """
    with _explaining(path):
        target = _target(path, inputs)
        with _partial_file(target) as (partial, file):
            yield file
            file.close()
            partial.replace(target)


@contextmanager
def replacing_together(
    path: str | os.PathLike[str], companion: str | os.PathLike[str], inputs: Iterable[Path] = ()
) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Like `replacing`, for two files that are useless without each other. A failure leaves both old ones."""
    inputs = list(inputs)
    with _explaining(companion):
        companion_target = _target(companion, inputs)
    with _explaining(path):
        target = _target(path, inputs)
        with _partial_file(target) as (partial, file), _partial_file(companion_target) as (second, second_file):
            yield file, second_file
            file.close()
            second_file.close()
            old = second.with_suffix(".old")
            try:
                with suppress(FileNotFoundError):
                    companion_target.rename(old)
                second.replace(companion_target)
                partial.replace(target)
            finally:
                if not partial.exists():
                    old.unlink(missing_ok=True)
                elif old.exists():
                    old.replace(companion_target)
                elif not second.exists():
                    companion_target.unlink()


@contextmanager
def _explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{path}: can't be written: {error.strerror}") from None


def _target(path: str | os.PathLike[str], inputs: Iterable[Path]) -> Path:
    """Resolve the links in an output path, and check that the file may be replaced."""
    if is_address(name := os.fspath(path)):
        raise InputError(f"{public_name(name)}: can't be written: an output is a local file, not an address")
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"{path}: can't be written: there is no folder {target.parent}")
    try:
        status = target.stat()
    except FileNotFoundError:
        return target
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: can't be written: it is not a regular file")
    for other in inputs:
        with suppress(OSError):  # the input has been deleted since it was read
            if os.path.samestat(status, other.stat()):
                raise InputError(f"{path}: would replace {other.name}, which is an input. Choose another name.")
    return target


@contextmanager
def _partial_file(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Create a hidden file beside `target`, with no wider permissions. It is deleted on exit unless it was renamed."""
    partial = target.with_name(f".netloupe-{os.urandom(6).hex()}.part")
    inherits = os.name == "posix" and target.exists()
    mode = 0o600 if inherits else 0o666
    with unwinding_on_signals():
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if inherits:
                    _copy_permissions(target, partial)
                yield partial, file
        finally:
            partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the owner and permissions where possible: FAT has none, and only root may change a file's owner."""
    status = old.stat()
    for user, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, user, group)
    with suppress(OSError):
        if new.stat().st_gid == status.st_gid:
            shutil.copystat(old, new)  # also copies any access control list; writing resets the times
        else:
            new.chmod(status.st_mode & 0o707 | (status.st_mode & 0o007) << 3)  # this group counted as "others" before


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let the block clean up before a fatal signal ends the process. Handlers that the program has set are kept."""
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        if not received:  # a closing terminal sends SIGHUP twice
            received.append(number)
            raise SystemExit(128 + number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    fatal = [number for number in _ENDING_SIGNALS if is_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
