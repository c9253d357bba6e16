"""A file on a web server, read through the browser that runs the static site."""

from __future__ import annotations

from netloupe_worker import openUrl  # type: ignore[import-not-found]
from pyodide.ffi import JsException  # type: ignore[import-not-found]

from netloupe.storage.addresses import Address
from netloupe.storage.remote_errors import AbsentError, changed, status_error


class BrowserWebFile:
    """A remote file that the web worker fetches for Python: see web/src/worker/web-file.ts."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._file = openUrl(address.path)
        if self._file.status == 0:  # a browser does not tell a script why a request has failed
            cause = "You may be offline, or the server may not let other sites read its files (CORS)."
            raise AbsentError(f"{address}: can't be fetched. {cause} Download the file, and drop it here.")
        if self._file.status != 200:
            raise status_error(address, self._file.status)
        self.size = int(self._file.size)

    def read(self, offset: int, length: int) -> bytes:
        try:
            answer = self._file.read(offset, length)
        except JsException:
            raise AbsentError(f"{self._address}: the connection broke off") from None
        if isinstance(answer, int):
            raise status_error(self._address, answer)
        data: bytes = answer.to_bytes()
        if len(data) != length:
            raise changed(self._address)
        return data
