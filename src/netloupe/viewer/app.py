"""The HTTP carrier: the page, and the checks that keep strangers from its requests.

It imports little, so that the page can go out before there is a session to answer it.
"""

from __future__ import annotations

import hmac
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from netloupe.errors import printable
from netloupe.viewer.connection import DisconnectedError, Request, Response, failure
from netloupe.viewer.page import assemble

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
    """Paths are matched by their ends, so the page works under any prefix, stripped by a proxy or not."""

    def __init__(
        self, wait_for_session: Callable[[], Session], listener: Listener, carrier: str, logs_requests: bool
    ) -> None:
        self._wait_for_session = wait_for_session
        self._listener = listener
        self._logs_requests = logs_requests
        # Without a token, any user of this machine could have files fetched with our user's credentials.
        self._lacks = [] if listener.token else ["open"]
        self._page = assemble(carrier, b'{"lacks":["open"]}' if self._lacks else b'{"lacks":[]}')

    def respond(self, request: Request) -> Response:
        try:
            response = self._route(request)
        except DisconnectedError:
            raise
        except Exception as error:
            import logging

            logging.getLogger(__name__).exception("a request has failed")
            response = failure(500, f"netloupe has a fault ({type(error).__name__}: {printable(str(error))}).")
        if self._logs_requests:  # without the query, which holds the token
            sys.stderr.write(f"{request.method} {printable(request.path)} {response.status}\n")
        return response._replace(headers={**_HEADERS, **response.headers})

    def _route(self, request: Request) -> Response:
        if not self._listener.accepts(request.headers.get("host", ""), request.headers.get("origin")):
            return failure(403, "This host or origin is not allowed. Behind a proxy, name it with --allow-host.")
        folder, _, name = request.path.rpartition("/")
        # A proxy's prefix may come without its last slash. The names of files, such as favicon.ico, get no page.
        if request.method in ("GET", "HEAD") and not (name and ("." in name or folder.endswith("/api"))):
            headers = {"Content-Security-Policy": self._page.policy}
            return Response(self._page.html, "text/html; charset=utf-8", headers=headers)
        if not folder.endswith("/api") or name in self._lacks:
            return failure(404, "There is nothing at this address.")
        token = request.headers.get("x-netloupe-token", "")
        if self._listener.token and not hmac.compare_digest(token.encode(), self._listener.token.encode()):
            return failure(403, "This link has no valid token. Open the whole address that netloupe has printed.")
        if request.method != ("PUT" if name == "upload" else "POST"):
            return failure(405, "This address does not take that method.")
        session = self._wait_for_session()
        from netloupe.viewer import api

        return api.respond(session, name, request)
