"""Addresses, and the fsspec file systems that serve them."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from netloupe.errors import ModelError

TIMEOUT_SECONDS = 20

_EXTRA = '"netloupe[remote]"'
_PACKAGES = {"http": _EXTRA, "https": _EXTRA, "s3": f"{_EXTRA} s3fs", "hf": f"{_EXTRA} huggingface_hub"}


class AbsentError(ModelError):
    """The server has no such file, or none for us."""


class Address(NamedTuple):
    scheme: str
    folder: str
    leaf: str
    query: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        scheme, _, path = text.strip().partition("://")
        scheme, query = scheme.lower(), ""
        if scheme not in _PACKAGES:
            raise ModelError(f"{scheme}:// addresses can't be opened, only http, https, s3 and hf ones")
        if scheme.startswith("http"):
            path, _, query = path.partition("#")[0].partition("?")
        folder, _, leaf = path.rpartition("/")
        if not folder or not leaf:
            raise ModelError(f"{scheme}://{_without_password(path)}: names no file")
        return cls(scheme, folder, leaf, query)

    @property
    def is_web(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def name(self) -> str:
        return unquote(self.leaf) if self.is_web else self.leaf

    @property
    def path(self) -> str:
        """As its file system wants it."""
        if self.is_web:
            return f"{self.scheme}://{self.folder}/{self.leaf}" + (f"?{self.query}" if self.query else "")
        return f"{self.folder}/{self.leaf}"

    def __str__(self) -> str:
        """Without the password and the query, which may be secret."""
        return f"{self.scheme}://{_without_password(self.folder)}/{self.leaf}"

    def beside(self, parts: Sequence[str]) -> Address:
        """The parts are quoted, so that a name in a model can't lead anywhere else."""
        steps = [quote(part, safe="", errors="replace") for part in parts] if self.is_web else list(parts)
        return self._replace(folder="/".join([self.folder, *steps[:-1]]), leaf=steps[-1])


def _without_password(path: str) -> str:
    return re.sub(r"^[^/]*@", "", path)


def file_system(address: Address) -> Any:
    try:
        import fsspec  # type: ignore[import-untyped, unused-ignore]

        return fsspec.filesystem(address.scheme, **_options(address))
    except ImportError:
        cure = f"pip install {_PACKAGES[address.scheme]}"
        raise ModelError(f"{address}: opening {address.scheme} addresses needs more packages: {cure}") from None


def _options(address: Address) -> dict[str, Any]:
    """The time-out is for silence: a long download may take as long as it needs."""
    if address.is_web:
        import aiohttp

        timeout = aiohttp.ClientTimeout(sock_connect=TIMEOUT_SECONDS, sock_read=TIMEOUT_SECONDS)
        return {"client_kwargs": {"timeout": timeout, "trust_env": True}, "headers": {"Accept-Encoding": "identity"}}
    if address.scheme == "s3":
        return {"config_kwargs": {"connect_timeout": TIMEOUT_SECONDS, "read_timeout": TIMEOUT_SECONDS}}
    return {}


@contextlib.contextmanager
def explaining(address: Address) -> Iterator[None]:
    """Turn whatever a file system raises into one line."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # each protocol's package has errors of its own
        raise _explain(address, error) from None


def _explain(address: Address, error: BaseException) -> ModelError:
    if address.is_web and isinstance(error, FileNotFoundError):
        error = error.__cause__ or error  # fsspec calls every failure "not found"
    status = getattr(error, "status", None)
    if status in (404, 410) or isinstance(error, FileNotFoundError | IsADirectoryError):
        return AbsentError(f"{address}: no such file on the server")
    if status in (401, 403) or isinstance(error, PermissionError):
        return AbsentError(f"{address}: the server refuses access. Is it private, or has the link expired?")
    if isinstance(error, TimeoutError | asyncio.TimeoutError):
        return ModelError(f"{address}: the server did not answer within {TIMEOUT_SECONDS} seconds")
    if status:
        return ModelError(f"{address}: the server answers with status {status}")
    cause = os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else str(error)
    cause = re.sub(r"\S+://\S+", "the address", cause.partition("\n")[0]) or type(error).__name__
    return ModelError(f"{address}: can't be fetched: {cause}")
