"""Serving a session over HTTP from a background thread."""

from __future__ import annotations

import socket
import threading

import uvicorn

from netloupe.viewer.address import Listener, listen
from netloupe.viewer.app import App
from netloupe.viewer.session import Session


class _PromptServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """From Python 3.12 on, asyncio would wait for every request that is under way."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


class Server:
    """Starts serving at once. Stopping it also closes its session."""

    def __init__(self, session: Session, listener: Listener | None = None) -> None:
        self.session = session
        self.listener = listener or listen()
        config = uvicorn.Config(
            App(session, self.listener),
            interface="asgi3",
            http="h11",
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        config.load()  # here, since its imports would be slow beside the reading of a model, and the page would wait
        self._server = _PromptServer(config)
        self._thread = threading.Thread(target=self._run, name="netloupe-server", daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        return self.listener.url

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        with self.listener.socket:
            self._server.run([self.listener.socket])

    def wait(self) -> None:
        """Return when the server has stopped. Ctrl+C gets through, on Windows too."""
        while self._thread.is_alive():
            self._thread.join(0.2)

    def stop(self) -> None:
        """Free the port without waiting for requests that are under way."""
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(2)
        self.session.close()

    def __repr__(self) -> str:
        return f"<netloupe server at {self.url}{'' if self.is_running else ', stopped'}>"

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
