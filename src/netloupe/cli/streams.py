"""Sets up stdout and stderr so that a failed write is never mistaken for a command's verdict."""

from __future__ import annotations

import codecs
import errno
import io
import sys
from typing import Any, TextIO

_PLAIN = str.maketrans("×…→≥·─█▏▎▍▌▋▊▉", "x~>>--#   ####")
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class StdoutError(Exception):
    """Standard output can't be written, as on a full disk. The message is the cause."""


def set_up_streams() -> None:
    """Wrap both streams, so that a command finishes with its true exit status even if `head` closes the pipe."""
    codecs.register_error("netloupe-plain", _plain_spelling)
    sys.stdout = _guarded(sys.stdout, is_essential=True)
    sys.stderr = _guarded(sys.stderr, is_essential=False)


def _guarded(stream: TextIO, *, is_essential: bool) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.flush()
    buffer = io.BufferedWriter(_GuardedFile(stream, is_essential))
    return io.TextIOWrapper(buffer, stream.encoding, "netloupe-plain", line_buffering=True)


class _GuardedFile(io.RawIOBase):
    """A file that discards all output after a failed write. Only stdout raises, and not for a closed pipe."""

    def __init__(self, stream: io.TextIOWrapper, is_essential: bool) -> None:
        self._stream = stream
        self._file: Any = getattr(stream.buffer, "raw", stream.buffer)  # `python -u` has no buffer in between
        self._is_essential = is_essential
        self._has_failed = False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, data: Any) -> int:
        if not self._has_failed:
            try:
                written: int | None = self._file.write(data)
                if written is None:
                    raise BlockingIOError(errno.EAGAIN, "it is full, and set not to wait")
                return written
            except OSError as error:
                self._has_failed = True
                if self._is_essential and error.errno not in _CLOSED_PIPE:
                    raise StdoutError(error.strerror) from None
        return len(data)


def _plain_spelling(error: UnicodeError) -> tuple[str, int]:
    """A codec error handler that gives ASCII replacements for characters that the terminal's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace").decode("ascii"), error.end
