"""URLs of remote files, and their public form, which omits the password and the query because they may be secret."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from netloupe.errors import ModelError

_SCHEMES = ("http", "https", "s3", "hf")
_HOST_AND_PORT = re.compile(r"(\[[^]/]*\]|[^:/]*)(:[0-9]*)?(/|$)")
_STORE_QUERY = re.compile(r"\?(?=[^/]*=)")  # a key in a bucket may hold a plain question mark


class Address(NamedTuple):
    scheme: str
    folder: str
    leaf: str
    query: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        scheme, _, path = text.strip().partition("://")
        scheme = scheme.lower()
        if scheme not in _SCHEMES:
            kind = f"{scheme}://" if re.fullmatch(r"[a-z0-9+.-]+", scheme) else "such"
            raise ModelError(f"{kind} addresses can't be opened, only http, https, s3 and hf ones")
        # If a password can't be separated from the rest of the address, the message quotes none of it.
        if scheme.startswith("http"):
            path, _, query = path.partition("#")[0].partition("?")
            if not _HOST_AND_PORT.match(_without_password(path)):
                remedy = "In a password, write / ? and # as %2F, %3F and %23."
                raise ModelError(f"the {scheme}:// address has a port that is not a number. {remedy}")
        else:
            if re.match(r"[^/]*:.*@", path):
                raise ModelError(f"{scheme}:// addresses can't hold a password. Set it in the environment instead.")
            path, query, *_ = *_STORE_QUERY.split(path, maxsplit=1), ""
            path = path.rstrip("/") if scheme == "hf" else path  # a repository opens as a whole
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
        """The URL or path to request from the server, including any password and query."""
        path = f"{self.folder}/{self.leaf}" + (f"?{self.query}" if self.query else "")
        return f"{self.scheme}://{path}" if self.is_web else path

    def __str__(self) -> str:
        """The address without its password and query, which may be secret."""
        return f"{self.scheme}://{_without_password(self.folder)}/{self.leaf}"

    def __repr__(self) -> str:
        return f"<Address {self}>"

    def beside(self, parts: Sequence[str]) -> Address:
        """The address of a companion file. The parts are escaped, so a name in a model can't lead anywhere else."""
        steps = [quote(part, safe="", errors="replace") for part in parts] if self.is_web else list(parts)
        query = self.query if self.is_web else ""  # an S3 query selects a version of one file, so it is dropped
        return Address(self.scheme, "/".join([self.folder, *steps[:-1]]), steps[-1], query)


def _without_password(path: str) -> str:
    return re.sub(r"^[^/]*@", "", path)
