"""The HTTP carrier: the page, its requests and its uploads, behind the checks that keep strangers out."""

from __future__ import annotations

import asyncio
import concurrent.futures
import hmac
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from netloupe import limits
from netloupe.errors import ModelError, printable
from netloupe.viewer.page import assemble
from netloupe.viewer.replies import Download, RequestError

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

    from netloupe.viewer.address import Listener
    from netloupe.viewer.session import Session

T = TypeVar("T")

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class App:
    """Paths are matched by their ends, so the page works under any prefix, stripped by a proxy or not."""

    def __init__(self, session: Session, listener: Listener) -> None:
        self._session = session
        self._listener = listener
        # Without a token, any user of this machine could have files fetched with our user's credentials.
        self._lacks = [] if listener.token else ["open"]
        self._page = assemble("diff" if session.comparison else "page", {"lacks": self._lacks})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except ClientDisconnect:
            return
        except asyncio.CancelledError:
            response = _failure(503, "netloupe has been stopped.")
        except (RequestError, ModelError) as error:
            # A bad file is an ordinary answer: browsers log every status above 399 as an error of the page.
            response = _failure(200, str(error), {"X-Netloupe-Refused": "1"})
        except Exception as error:
            logging.getLogger(__name__).exception("a request has failed")
            response = _failure(500, f"netloupe has a fault ({type(error).__name__}: {printable(str(error))}).")
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if not self._listener.accepts(request.headers.get("host", ""), request.headers.get("origin")):
            return _failure(403, "This host or origin is not allowed. Behind a proxy, name it with --allow-host.")
        folder, _, name = request.scope["path"].rpartition("/")
        # A proxy's prefix may come without its last slash. The names of files, such as favicon.ico, get no page.
        if request.method in ("GET", "HEAD") and not (name and ("." in name or folder.endswith("/api"))):
            headers = {"Content-Security-Policy": self._page.policy}
            return Response(self._page.html, media_type="text/html", headers=headers)
        if not folder.endswith("/api") or name in self._lacks:
            return _failure(404, "There is nothing at this address.")
        token = request.headers.get("x-netloupe-token", "")
        if self._listener.token and not hmac.compare_digest(token.encode(), self._listener.token.encode()):
            return _failure(403, "This link has no valid token. Open the whole address that netloupe has printed.")
        if request.method != ("PUT" if name == "upload" else "POST"):
            return _failure(405, "This address does not take that method.")
        return await (self._upload(request) if name == "upload" else self._answer(name, request))

    async def _answer(self, name: str, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.REQUEST_BYTES.most:
                return _failure(413, f"The request is beyond {limits.REQUEST_BYTES}.")
        try:
            params = msgspec.json.decode(body or b"{}", type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return _failure(400, "The request is not a JSON object.")
        reply = await _in_thread(lambda: self._session.reply(name, params))
        if isinstance(reply, Download):
            disposition = f"attachment; filename*=UTF-8''{quote(reply.name, safe='', errors='replace')}"
            return Response(reply.data, media_type=reply.media_type, headers={"Content-Disposition": disposition})
        return Response(reply, media_type="application/json")

    async def _upload(self, request: Request) -> Response:
        batch, name = request.query_params.get("batch", ""), request.query_params.get("name", "")
        try:
            await self._store(request, batch, name)
        except BaseException:
            self._session.uploads.abandon(batch)
            raise
        return Response(b"null", media_type="application/json")

    async def _store(self, request: Request, batch: str, name: str) -> None:
        limits.UPLOAD_BYTES.check(int(request.headers.get("content-length", 0)), name)
        path = self._session.uploads.place(batch, name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                async for chunk in request.stream():
                    limits.UPLOAD_BYTES.check(file.tell() + len(chunk), name)
                    file.write(chunk)
        except (OSError, UnicodeError) as error:
            raise ModelError(f"{name}: can't be stored: {getattr(error, 'strerror', error)}") from None


def _failure(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    body = msgspec.json.encode({"error": message.encode(errors="backslashreplace").decode()})
    return Response(body, status, headers, "application/json")


def _in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Not a pool's thread: slow requests could fill a pool, and Python waits for one at exit."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="netloupe-request", daemon=True).start()
    return asyncio.wrap_future(future)
