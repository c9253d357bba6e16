"""A file on a web server, read with range requests. Each response must be from the same version of the file."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import aiohttp
import fsspec  # type: ignore[import-untyped, unused-ignore]
import tenacity
from fsspec.asyn import sync  # type: ignore[import-untyped, unused-ignore]
from yarl import URL

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.storage import remote_errors
from netloupe.storage.addresses import Address
from netloupe.storage.progress import Progress
from netloupe.storage.remote_errors import TransientError, changed, explaining, status_error
from netloupe.storage.source import BytesSource, Source
from netloupe.storage.spool import SpooledSource

_HEAD_BYTES = 2**16
_PIECE_BYTES = 2**22
_ATTEMPTS = 4
_MAX_PAUSE_SECONDS = 10
_CONTENT_RANGE = re.compile(r"bytes[ =]([0-9]{1,20})-([0-9]{1,20})/([0-9]{1,20})?")
_NOT_ALLOWED_IN_URL = re.compile(r'[^!-~]|["<>]|%(?![0-9A-Fa-f]{2})')
_BROKEN_OFF = (
    aiohttp.ClientPayloadError,
    aiohttp.ServerDisconnectedError,
    aiohttp.ClientOSError,
    asyncio.IncompleteReadError,
)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, TransientError) else 0
    return min(max(asked, tenacity.wait_exponential(multiplier=0.5)(state)), _MAX_PAUSE_SECONDS)


_retried = tenacity.retry(
    retry=tenacity.retry_if_exception_type(TransientError),
    stop=tenacity.stop_after_attempt(_ATTEMPTS),
    wait=_pause,
    reraise=True,
)


class _Version(NamedTuple):
    """What a response's headers say about the version of the file. A server may omit any of them."""

    size: int | None
    etag: str | None
    modified: str | None

    @classmethod
    def of(cls, response: aiohttp.ClientResponse) -> _Version:
        size = response.content_length if response.status == 200 else None
        if (found := _content_range(response)) and found[3]:
            size = int(found[3])
        return cls(size, response.headers.get("ETag"), response.headers.get("Last-Modified"))

    def contradicts(self, other: _Version) -> bool:
        # A strong ETag identifies the bytes, so dates, which differ between mirrors, are then ignored.
        is_strong = all(etag and not etag.startswith("W/") for etag in (self.etag, other.etag))
        pairs = zip(self._marks(is_strong), other._marks(is_strong), strict=True)
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def _marks(self, is_strong: bool) -> tuple[object, ...]:
        return self.size, self.etag and self.etag.removeprefix("W/"), None if is_strong else self.modified


class WebFile:
    """A file on a web server. Without range support, it is downloaded once, when more than its start is needed."""

    def __init__(self, address: Address, url: str, headers: Mapping[str, str]) -> None:
        self._address = address
        self._headers = {**headers, "Accept-Encoding": "identity"}
        with explaining(address):
            self._url = _as_written(url)
            # fsspec keeps one session, and an event loop in a thread of its own.
            self._client = fsspec.filesystem("http", client_kwargs={"trust_env": True, "requote_redirect_url": False})
            self._session: aiohttp.ClientSession = self._run(self._client.set_session)
        self._fetched: Source = BytesSource(address.name, b"")  # the start of the file, or all of it
        self._version = _Version(None, None, None)
        self.size = self._open()

    @_retried
    def _open(self) -> int:
        """Fetch the start of the file and return its size. This uses GET, since a signed URL may not allow HEAD."""
        with self._request("GET", f"bytes=0-{_HEAD_BYTES - 1}") as response:
            if response.status == 416:
                return 0
            self._version = _Version.of(response)
            is_compressed = response.headers.get("Content-Encoding", "") not in ("", "identity")
            if response.status == 206 and self._version.size is None:
                self._version = self._version._replace(size=self._size_by_head())
            if self._version.size is not None and not is_compressed:
                start = self._body(response, 0, min(_HEAD_BYTES, self._version.size))
                self._fetched = BytesSource(self._address.name, start)
                return self._version.size
        with self._request("GET") as response:
            self._fetched = self._download(response, None)
        return self._fetched.size

    def _size_by_head(self) -> int | None:
        with contextlib.suppress(ModelError), self._request("HEAD") as response:
            return response.content_length
        return None

    def read(self, offset: int, length: int) -> bytes:
        parts = []
        while length:  # a server may send less than it is asked for
            parts.append(self._read_some(offset, length))
            offset, length = offset + len(parts[-1]), length - len(parts[-1])
        return b"".join(parts)

    @_retried
    def _read_some(self, offset: int, length: int) -> bytes:
        if offset + length > self._fetched.size:
            with self._request("GET", f"bytes={offset}-{offset + length - 1}") as response:
                if response.status == 416 or self._version.contradicts(_Version.of(response)):
                    raise changed(self._address)
                if response.status == 206 or _content_range(response):
                    return self._body(response, offset, length)
                whole = self._download(response, self.size)
            if whole.size != self.size or whole.head(self._fetched.size) != self._fetched.read():
                raise changed(self._address)
            self._fetched = whole
        return self._fetched.read(offset, length)

    def _body(self, response: aiohttp.ClientResponse, offset: int, length: int) -> bytes:
        if found := _content_range(response):
            first, last = int(found[1]), int(found[2])
            if first != offset or last < first:
                raise ModelError(f"{self._address}: the server sends other bytes than those from byte {offset:,}")
            length = min(length, last - first + 1)
        elif response.content_length is not None and response.content_length < length:
            raise changed(self._address)
        data: bytes = self._run(response.content.readexactly, length)
        return data

    def _download(self, response: aiohttp.ClientResponse, size: int | None) -> Source:
        def pieces() -> Iterator[bytes]:
            with self._explaining(), Progress(self._address.name, size) as progress:
                while piece := self._run(response.content.read, _PIECE_BYTES):
                    progress.advance(len(piece))
                    limits.UPLOAD_BYTES.check(progress.done, str(self._address))
                    yield piece

        return SpooledSource(self._address.name, pieces())

    @contextlib.contextmanager
    def _request(self, method: str, byte_range: str | None = None) -> Iterator[aiohttp.ClientResponse]:
        seconds = remote_errors.TIMEOUT_SECONDS  # of inactivity, so a long download does not time out
        timeout = aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)
        headers = self._headers | ({"Range": byte_range} if byte_range else {})

        async def send() -> aiohttp.ClientResponse:
            return await self._session.request(
                method, self._url, headers=headers, timeout=timeout, middlewares=[_encode_what_is_not_allowed]
            )

        with self._explaining():
            response = self._run(send)
            try:
                if response.status not in (200, 203, 206) and not (response.status == 416 and byte_range):
                    raise self._refusal(response)
                yield response
            finally:
                self._client.loop.call_soon_threadsafe(response.release)

    def _refusal(self, response: aiohttp.ClientResponse) -> ModelError:
        error = status_error(self._address, response.status)
        if isinstance(error, TransientError) and (seconds := response.headers.get("Retry-After", "")).isdecimal():
            error.retry_after = float(seconds)
        return error

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn aiohttp's errors into ours. Their own text may quote URLs and responses, so it is never shown."""
        with explaining(self._address):
            try:
                yield
            except aiohttp.ClientConnectorError:  # no connection was made: not worth another attempt
                raise
            except _BROKEN_OFF:
                raise TransientError(f"{self._address}: the connection broke off") from None
            except (aiohttp.TooManyRedirects, aiohttp.RedirectClientError):
                raise ModelError(f"{self._address}: the server redirects in a circle, or to no web address") from None
            except aiohttp.ClientHttpProxyError as error:
                raise ModelError(f"{self._address}: the proxy answers with status {error.status}") from None
            except aiohttp.ClientResponseError:
                raise ModelError(f"{self._address}: the server's answer is not valid HTTP") from None

    def _run(self, coroutine: Callable[..., Any], *arguments: object) -> Any:
        return sync(self._client.loop, coroutine, *arguments)


def _content_range(response: aiohttp.ClientResponse) -> re.Match[str] | None:
    return _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))


def _as_written(url: str) -> URL:
    """The URL with only its host and login normalised, since a signature covers the exact path and query."""
    parts = urlsplit(url)
    origin = URL(f"{parts.scheme}://{parts.netloc}")
    return URL(f"{origin}{parts.path}" + (f"?{parts.query}" if parts.query else ""), encoded=True)


async def _encode_what_is_not_allowed(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Percent-encode the spaces and non-ASCII characters that people and redirects put in URLs, and nothing else."""
    url = _NOT_ALLOWED_IN_URL.sub(lambda found: quote(found[0], errors="surrogateescape"), str(request.url))
    request.url = URL(url, encoded=True)
    return await send(request)
