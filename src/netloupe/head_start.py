"""Serving the viewer's page before the command line is imported, so that a browser loads it on another core.

This is only for plain calls such as `netloupe net.onnx --port 9000`, which click can't refuse afterwards.
Click still parses every call. Any that is not recognised here starts its server from there, a little later.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from netloupe.viewer.server import Server

_FLAGS = ("-b", "--browse", "--no-browser", "--no-fold", "--watch")
# These wait for the process that reads HDF5, which `view` starts first of all, and not for the browser.
_HDF5_ENDINGS = (".keras", ".h5", ".hdf5")


def start_server(arguments: Sequence[str]) -> Server | None:
    """If the arguments are a plain call of `view`: print the URL, and return a server without a session."""
    if (address := plain_view_address(arguments)) is None or sys.stdout is None:
        return None
    from netloupe.viewer.address import LOOPBACK, listen

    host, port = address
    end_on_signals()
    try:
        listener = listen(host or LOOPBACK, port)
    except OSError:  # the command meets the same fault, and reports it
        return None
    try:
        os.write(sys.stdout.fileno(), f"{listener.url}{os.linesep}".encode())
    except OSError:
        listener.socket.close()
        return None
    from netloupe.viewer.server import Server

    return Server(None, listener)


def plain_view_address(arguments: Sequence[str]) -> tuple[str | None, int | None] | None:
    """The host and the port that a call names, if it views files that exist and has only the commonest options."""
    host = port = None
    has_model = False
    words = iter(arguments[1:] if arguments and arguments[0] == "view" else arguments)
    for word in words:
        if word == "--host":
            if not (host := next(words, "")).replace(".", "").isalnum():
                return None
        elif word in ("-p", "--port"):
            if not (number := next(words, "")).isdecimal() or len(number) > 5:
                return None
            port = int(number)
        elif _is_model(word):
            has_model = True
        elif word not in _FLAGS:
            return None
    return (host, port) if has_model else None


def _is_model(word: str) -> bool:
    """A word of letters alone may be another command."""
    if word.startswith("-") or word.isalpha() or word.lower().endswith(_HDF5_ENDINGS):
        return False
    return os.path.exists(word)  # noqa: PTH110


def end_on_signals() -> None:
    """Clean up after kill and a closed terminal as after Ctrl+C, but leave nohup its way."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
