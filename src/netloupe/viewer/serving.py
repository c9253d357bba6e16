"""The functions of Netron's Python package, so that `import netloupe as netron` keeps its callers working."""

from __future__ import annotations

import errno
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, cast

from netloupe.errors import printable
from netloupe.storage.public_names import is_address
from netloupe.viewer.address import listen
from netloupe.viewer.browser import forwarding_hint, open_browser
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session

if TYPE_CHECKING:
    from IPython.display import IFrame

    from netloupe.loading import Location, Serializable, TorchObject
    from netloupe.model import Model

    File = Model | Location | Serializable | TorchObject | None
    Data = bytes | bytearray | memoryview | Serializable | TorchObject

Address = int | tuple[str, int | None] | None

_HOST = "localhost"


class ServerAddress(tuple[str, int]):
    """A server's host and port. `url` is the whole address of its page, with the token."""

    url: str = ""


# `stop()` and `status()` take no handle, so this one list has to live in a module.
_servers: dict[tuple[str, int], Server] = {}
_lock = threading.RLock()


def start(file: File = None, address: Address = None, browse: bool = True, *, token: bool = True) -> ServerAddress:
    """Serve a model in the background and open a browser. Returns `(host, port)`, which also has the `url`.

    `address` is a port, or a host and a port. The default is localhost, at 8080, 8081 or any free port.
    Without the `token` in its URL, whoever can reach the port can read the model, other users of this machine too.
    """
    return serve(file, None, address, browse, token=token)


def serve(
    file: File,
    data: Data | None = None,
    address: Address = None,
    browse: bool = False,
    *,
    token: bool = True,
) -> ServerAddress:
    """Like `start`. With `data`, which is a file's bytes, an `onnx.ModelProto` or a PyTorch object, `file` is
    only its name.

    A server that these functions have started on the same address is replaced.
    """
    host, port = _split(address)
    host = _HOST if host is None else host
    session = _session_of(file, data)
    with _lock:
        if port:
            stop((host, port))
        server = Server(session, listen(host or "0.0.0.0", port, token=token))
        taken = ServerAddress((host, server.listener.port))
        taken.url = server.url
        _servers[taken] = server
    what = "".join(f" {opened.name}" for opened in session.models)
    print(f"Serving{what} at {server.url}", file=sys.stderr)
    if browse and not open_browser(server.url) and (hint := forwarding_hint(server.listener)):
        print(hint, file=sys.stderr)
    return taken


def stop(address: Address = None) -> None:
    """Stop the server at an address, or all that `start` and `serve` have started."""
    with _lock:
        for taken in _running(address):
            _servers.pop(taken).stop()


def status(address: Address = None) -> bool:
    """Whether `start` or `serve` has a server running at an address, or at any."""
    return bool(_running(address))


def wait() -> None:
    """Return when all servers have been stopped. Ctrl+C stops them."""
    try:
        while running := _running(None):
            next(iter(running.values())).wait()
    except KeyboardInterrupt:
        stop()


def widget(address: Address, height: int = 800) -> IFrame:
    """An IFrame that shows the server at an address in a notebook. `view` needs no server, and also works remotely."""
    from IPython.display import IFrame

    host, port = _split(address)
    server = next(iter(_running(address).values()), None)
    url = server.url.removesuffix("/") if server else f"http://{host or _HOST}:{port}"
    return IFrame(url, "100%", height)


def _split(address: Address) -> tuple[str | None, int | None]:
    match address:
        case None:
            return None, None
        case int(port):
            return _HOST, port
        case (str(host), int() | None as port):
            return host, port
    raise ValueError(f"an address is a port, or a host and a port, not {address!r}")


def _running(address: Address) -> dict[tuple[str, int], Server]:
    """The running servers at an address. No port, or port 0, matches all, and localhost matches 127.0.0.1."""
    host, port = _split(address)
    with _lock:
        return {
            (its_host, its_port): server
            for (its_host, its_port), server in _servers.items()
            if server.is_running
            and (not port or port == its_port)
            and (host in (None, its_host) or {host, its_host} == {_HOST, "127.0.0.1"})
        }


def _session_of(file: File, data: Data | None) -> Session:
    """A session for a file or its data. The model is loaded when the page asks for it, and the page shows errors."""
    from netloupe.model import Model

    session = Session()
    if data is not None:
        name = printable(Path(file).name) if isinstance(file, str | os.PathLike) else None
        session.open(_copy_of(data, name), name=name)
    elif isinstance(file, Model) or (isinstance(file, str) and is_address(file)):
        session.open(file)
    elif isinstance(file, str | os.PathLike):
        if not Path(file).exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
        if file != "":
            session.open(Path(file).absolute())
    elif file is not None:
        session.open(_copy_of(file))
    return session


def _copy_of(data: Data, name: str | None = None) -> bytes | Model:
    """A snapshot of a model in memory, since the caller may go on to change it."""
    from netloupe.loading import is_torch_object, load_torch_object

    if is_torch_object(data):
        return load_torch_object(data, name=name)
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if not hasattr(data, "SerializeToString"):
        raise TypeError(f"expected bytes, an onnx.ModelProto or a PyTorch module, not {type(data).__name__}")
    return cast("Serializable", data).SerializeToString()
