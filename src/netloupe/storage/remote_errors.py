"""The failures of remote requests as one-line errors, none of which quotes a password or a query string."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator

from netloupe.errors import ModelError
from netloupe.storage.addresses import Address

TIMEOUT_SECONDS = 20

_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class AbsentError(ModelError):
    """The server has no such file, or refuses access to it."""


class TransientError(ModelError):
    """A failure after which the same request may succeed."""

    retry_after = 0.0
    """The seconds that the server asks us to wait."""


def changed(address: Address) -> ModelError:
    return ModelError(f"{address}: has changed since it was opened. Open it again.")


def status_error(address: Address, status: int) -> ModelError:
    if status in (404, 410):
        return AbsentError(f"{address}: no such file on the server")
    if status in (401, 403):
        return AbsentError(f"{address}: the server refuses access. Is it private, or has the link expired?")
    if status == 412:
        return changed(address)
    # Servers answer an unexpected file name with all sorts of 4xx statuses.
    kind = TransientError if status in _TRANSIENT_STATUSES else AbsentError if 400 <= status < 500 else ModelError
    return kind(f"{address}: the server answers with status {status}")


@contextlib.contextmanager
def explaining(address: Address) -> Iterator[None]:
    """Turn whatever a client library raises into a `ModelError`."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # each protocol's package has errors of its own
        raise _explain(address, error) from None


def _explain(address: Address, error: BaseException) -> ModelError:
    if isinstance(error, FileNotFoundError | IsADirectoryError):
        return status_error(address, 404)
    if isinstance(error, PermissionError):
        return status_error(address, 403)
    if isinstance(error, TimeoutError | asyncio.TimeoutError):
        return ModelError(f"{address}: the server did not answer within {TIMEOUT_SECONDS} seconds")
    if type(error).__name__ == "FileExpired":  # from s3fs, which may not be installed
        return changed(address)
    if status := _status(error) or _status(error.__cause__):
        return status_error(address, status)
    cause = os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else str(error)
    cause = re.sub(r"\S*(://|[?@]\S)\S*", "the address", cause.partition("\n")[0]) or type(error).__name__
    return ModelError(f"{address}: can't be fetched: {cause}")


def _status(error: BaseException | None) -> int | None:
    """The HTTP status in an error of botocore or huggingface_hub."""
    response = getattr(error, "response", None)
    status: int | None = getattr(response, "status_code", None)
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else status
