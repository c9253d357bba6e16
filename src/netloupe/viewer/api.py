"""The page's requests and uploads over HTTP, once they have passed the server's checks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.viewer.connection import Request, Response, failure
from netloupe.viewer.replies import Download, RequestError

if TYPE_CHECKING:
    from netloupe.viewer.session import Session


def respond(session: Session, name: str, request: Request) -> Response:
    try:
        return _upload(session, request) if name == "upload" else _answer(session, name, request)
    except (RequestError, ModelError) as error:
        # A bad file is an ordinary answer: browsers log every status above 399 as an error of the page.
        return failure(200, str(error))._replace(headers={"X-Netloupe-Refused": "1"})


def _answer(session: Session, name: str, request: Request) -> Response:
    body = bytearray()
    for chunk in request.body:
        body += chunk
        if len(body) > limits.REQUEST_BYTES.most:
            return failure(413, f"The request is beyond {limits.REQUEST_BYTES}.")
    try:
        params = msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return failure(400, "The request is not a JSON object.")
    reply = session.reply(name, params)
    if isinstance(reply, Download):
        disposition = f"attachment; filename*=UTF-8''{quote(reply.name, safe='', errors='replace')}"
        return Response(reply.data, reply.media_type, headers={"Content-Disposition": disposition})
    return Response(reply)


def _upload(session: Session, request: Request) -> Response:
    batch, name = request.query.get("batch", ""), request.query.get("name", "")
    try:
        _store(session, request, batch, name)
    except BaseException:
        session.uploads.abandon(batch)
        raise
    return Response(b"null")


def _store(session: Session, request: Request, batch: str, name: str) -> None:
    limits.UPLOAD_BYTES.check(int(request.headers.get("content-length", 0)), name)
    path = session.uploads.place(batch, name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for chunk in request.body:
                limits.UPLOAD_BYTES.check(file.tell() + len(chunk), name)
                file.write(chunk)
    except (OSError, UnicodeError) as error:
        raise ModelError(f"{name}: can't be stored: {getattr(error, 'strerror', error)}") from None
