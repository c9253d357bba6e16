"""One HTTP connection, served by one thread. h11 parses and writes the protocol.

An asyncio server would take longer to import than a small model takes to read and lay out.
"""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import h11

_IDLE_SECONDS = 30
_RECEIVE_BYTES = 2**18


class DisconnectedError(Exception):
    """The client has gone, or has broken the protocol, in the middle of a request's body."""


class Request(NamedTuple):
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """The headers by their lower-case names."""
    body: Iterator[bytes]
    """The body's chunks, received as they are iterated over. Iterating may raise `DisconnectedError`."""


class Response(NamedTuple):
    body: bytes
    media_type: str = "application/json"
    status: int = 200
    headers: Mapping[str, str] = {}


class Connection:
    def __init__(self, client: socket.socket) -> None:
        self._client = client
        self._protocol = h11.Connection(h11.SERVER)

    def serve(self, respond: Callable[[Request], Response]) -> None:
        """Answer requests until the client closes the connection or leaves it idle."""
        with contextlib.suppress(OSError, DisconnectedError):
            while request := self._next_request():
                self._send(respond(request), has_body=request.method != "HEAD")
                # Drain the body: a browser does not read an error response until it has sent the whole request.
                for _ in request.body:
                    pass
                if self._protocol.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    return
                self._protocol.start_next_cycle()

    def _next_request(self) -> Request | None:
        self._client.settimeout(_IDLE_SECONDS)
        try:
            head = self._next_event()
        except h11.RemoteProtocolError:
            self._send(Response(b"This is not an HTTP request.", "text/plain", 400, {"Connection": "close"}))
            return None
        self._client.settimeout(None)
        if not isinstance(head, h11.Request):
            return None
        path, _, query = head.target.decode("latin-1").partition("?")
        headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        return Request(head.method.decode(), unquote(path), dict(parse_qsl(query)), headers, self._body())

    def _body(self) -> Iterator[bytes]:
        try:
            if self._protocol.they_are_waiting_for_100_continue:
                self._client.sendall(self._protocol.send(h11.InformationalResponse(status_code=100, headers=[])))
            while isinstance(event := self._next_event(), h11.Data):
                yield event.data
        except (OSError, h11.RemoteProtocolError) as error:
            raise DisconnectedError from error

    def _next_event(self) -> object:
        while (event := self._protocol.next_event()) is h11.NEED_DATA:
            self._protocol.receive_data(self._client.recv(_RECEIVE_BYTES))
        return event

    def _send(self, response: Response, has_body: bool = True) -> None:
        headers = {"Content-Type": response.media_type, "Content-Length": str(len(response.body)), **response.headers}
        head = self._protocol.send(h11.Response(status_code=response.status, headers=list(headers.items())))
        body = self._protocol.send(h11.Data(response.body)) if has_body else b""
        # Send all in one write, since after each write this thread waits for the GIL while a model is being read.
        self._client.sendall(head + body + self._protocol.send(h11.EndOfMessage()))
