"""The HTTP carrier: serves the page, its requests and its uploads, after checking the host, origin and token."""

from __future__ import annotations

import hmac
import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from netloupe import limits
from netloupe.errors import ModelError, printable
from netloupe.viewer.connection import DisconnectedError, Request, Response
from netloupe.viewer.page import assemble
from netloupe.viewer.replies import Download, RequestError, fault_message

if TYPE_CHECKING:
    from netloupe.viewer.address import Listener
    from netloupe.viewer.session import Session

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class App:
    """Routes HTTP requests by the end of the path, so the page works under any prefix, stripped by a proxy or not."""

    def __init__(self, session: Session, listener: Listener, logs_requests: bool = False) -> None:
        self._session = session
        self._listener = listener
        self._logs_requests = logs_requests
        # Without a token, opening URLs is disabled: any local user could fetch files with this user's credentials.
        self._lacks = [] if listener.token else ["open"]
        self._page = assemble("diff" if session.comparison else "page", {"lacks": self._lacks})

    def respond(self, request: Request) -> Response:
        try:
            response = self._route(request)
        except DisconnectedError:
            raise
        except (RequestError, ModelError) as error:
            # A bad file gets status 200, because browsers log every status above 399 as an error of the page.
            response = _failure(200, str(error))._replace(headers={"X-Netloupe-Refused": "1"})
        except Exception as error:
            import logging

            logging.getLogger(__name__).exception("a request has failed")
            response = _failure(500, fault_message(error))
        if self._logs_requests:  # without the query, which holds the token
            sys.stderr.write(f"{request.method} {printable(request.path)} {response.status}\n")
        return response._replace(headers={**_HEADERS, **response.headers})

    def _route(self, request: Request) -> Response:
        if not self._listener.accepts(request.headers.get("host", ""), request.headers.get("origin")):
            return _failure(403, "This host or origin is not allowed. Behind a proxy, name it with --allow-host.")
        folder, _, name = request.path.rpartition("/")
        # A proxy's prefix may lack its trailing slash, so any path gets the page, except a file like favicon.ico.
        if request.method in ("GET", "HEAD") and not (name and ("." in name or folder.endswith("/api"))):
            headers = {"Content-Security-Policy": self._page.policy}
            return Response(self._page.html, "text/html; charset=utf-8", headers=headers)
        if not folder.endswith("/api") or name in self._lacks:
            return _failure(404, "There is nothing at this address.")
        token = request.headers.get("x-netloupe-token", "")
        if self._listener.token and not hmac.compare_digest(token.encode(), self._listener.token.encode()):
            return _failure(403, "This link has no valid token. Open the whole address that netloupe has printed.")
        if request.method != ("PUT" if name == "upload" else "POST"):
            return _failure(405, "This address does not take that method.")
        return self._upload(request) if name == "upload" else self._answer(name, request)

    def _answer(self, name: str, request: Request) -> Response:
        body = bytearray()
        for chunk in request.body:
            body += chunk
            if len(body) > limits.REQUEST_BYTES.most:
                return _failure(413, f"The request is beyond {limits.REQUEST_BYTES}.")
        try:
            params = msgspec.json.decode(body or b"{}", type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return _failure(400, "The request is not a JSON object.")
        reply = self._session.reply(name, params)
        if isinstance(reply, Download):
            disposition = f"attachment; filename*=UTF-8''{quote(reply.name, safe='', errors='replace')}"
            return Response(reply.data, reply.media_type, headers={"Content-Disposition": disposition})
        return Response(reply)

    def _upload(self, request: Request) -> Response:
        batch, name = request.query.get("batch", ""), request.query.get("name", "")
        try:
            self._store(request, batch, name)
        except BaseException:
            self._session.uploads.abandon(batch)
            raise
        return Response(b"null")

    def _store(self, request: Request, batch: str, name: str) -> None:
        limits.UPLOAD_BYTES.check(int(request.headers.get("content-length", 0)), name)
        path = self._session.uploads.place(batch, name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for chunk in request.body:
                    limits.UPLOAD_BYTES.check(file.tell() + len(chunk), name)
                    file.write(chunk)
        except (OSError, UnicodeError) as error:
            raise ModelError(f"{name}: can't be stored: {getattr(error, 'strerror', error)}") from None


def _failure(status: int, message: str) -> Response:
    return Response(msgspec.json.encode({"error": message.encode(errors="backslashreplace").decode()}), status=status)
