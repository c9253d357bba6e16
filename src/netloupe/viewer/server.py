"""Serving a session over HTTP from background threads."""

from __future__ import annotations

import contextlib
import socket
import socketserver
import threading
from typing import Any

from netloupe.viewer.address import Listener, listen
from netloupe.viewer.app import App
from netloupe.viewer.connection import Connection
from netloupe.viewer.session import Session

_STOP_POLL_SECONDS = 0.1


class _Acceptor(socketserver.ThreadingTCPServer):
    """Starts a daemon thread for each connection. Slow requests could fill a pool, and Python joins pools at exit."""

    daemon_threads = True

    def __init__(self, bound: socket.socket, app: App) -> None:
        socketserver.BaseServer.__init__(self, bound.getsockname(), socketserver.BaseRequestHandler)
        self.socket = bound
        self._app = app
        self._clients: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._clients.add(request)
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        Connection(request).serve(self._app.respond)

    def close_request(self, request: Any) -> None:
        self._clients.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        super().server_close()
        for client in self._clients.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class Server:
    """An HTTP server for a session. It starts serving at once, and stopping it also closes the session."""

    def __init__(self, session: Session, listener: Listener | None = None, *, logs_requests: bool = False) -> None:
        self.session = session
        self.listener = listener or listen()
        self._acceptor = _Acceptor(self.listener.socket, App(session, self.listener, logs_requests))
        self._thread = threading.Thread(target=self._run, name="netloupe-server", daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        return self.listener.url

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        with self._acceptor:
            self._acceptor.serve_forever(_STOP_POLL_SECONDS)

    def wait(self) -> None:
        """Block until the server has stopped. Ctrl+C interrupts this, on Windows too."""
        while self._thread.is_alive():
            self._thread.join(0.2)

    def stop(self) -> None:
        """Free the port without waiting for requests that are under way."""
        if self.is_running:
            self._acceptor.shutdown()
            self._thread.join(2)
        self.session.close()

    def __repr__(self) -> str:
        return f"<netloupe server at {self.url}{'' if self.is_running else ', stopped'}>"

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
