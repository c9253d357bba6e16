"""The services behind each scheme: how a file is opened there, and how a folder is listed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from netloupe.environment import IN_BROWSER, NeedsInstallationError
from netloupe.errors import ModelError
from netloupe.storage import remote_errors
from netloupe.storage.addresses import Address
from netloupe.storage.remote_errors import AbsentError, changed, explaining
from netloupe.storage.source import IsFolderError

_EXTRA_PACKAGES = {"s3": " s3fs", "hf": " huggingface_hub"}


class RemoteFile(Protocol):
    size: int

    def read(self, offset: int, length: int) -> bytes:
        """Read exactly these bytes. Raises `ModelError` if that fails or the file has changed since it was opened."""


class Service(Protocol):
    def open(self, address: Address) -> RemoteFile: ...

    def names_beside(self, address: Address) -> list[str]:
        """The files in the address's folder, sorted."""


def connect(address: Address) -> Service:
    if IN_BROWSER and not address.is_web:
        raise NeedsInstallationError(f"Opening {address.scheme}:// addresses", str(address))
    try:
        return _Web() if address.is_web else _S3() if address.scheme == "s3" else Hub()
    except ImportError:
        remedy = 'pip install "netloupe[remote]"' + _EXTRA_PACKAGES.get(address.scheme, "")
        raise ModelError(f"{address}: opening {address.scheme} addresses needs more packages: {remedy}") from None


class _Web:
    open_url: Callable[[Address, str, Mapping[str, str]], RemoteFile]

    def __init__(self) -> None:
        if IN_BROWSER:
            from netloupe.storage.browser_web import BrowserWebFile

            self.open_url = lambda address, url, headers: BrowserWebFile(address)
        else:
            from netloupe.storage.web import WebFile

            self.open_url = WebFile

    def open(self, address: Address) -> RemoteFile:
        return self.open_url(address, address.path, {})

    def names_beside(self, address: Address) -> list[str]:
        return []  # a web server's folders can't be listed


class _Store:
    """A service with folders, reached through fsspec."""

    def __init__(self, scheme: str, **options: Any) -> None:
        import fsspec  # type: ignore[import-untyped, unused-ignore]

        # A shared instance would remember the sizes and ETags of files that have been replaced since.
        self._files = fsspec.filesystem(scheme, skip_instance_cache=True, **options)

    def names_beside(self, address: Address) -> list[str]:
        return sorted(name for name, is_folder in self._list(address, address.folder).items() if not is_folder)

    def entries(self, folder: Address, below: str) -> dict[str, bool]:
        """For each name in the subfolder `below`, or in `folder` if that is empty, whether it is a folder."""
        return self._list(folder, f"{folder.path}/{below}".rstrip("/"))

    def _list(self, address: Address, path: str) -> dict[str, bool]:
        with explaining(address):
            entries = self._files.ls(path, detail=True)
        return {entry["name"].rpartition("/")[2]: entry["type"] != "file" for entry in entries}


class _S3(_Store):
    """Amazon S3. s3fs requests each range only if the ETag still matches, and botocore retries failed requests."""

    def __init__(self) -> None:
        seconds = remote_errors.TIMEOUT_SECONDS
        super().__init__("s3", config_kwargs={"connect_timeout": seconds, "read_timeout": seconds})

    def open(self, address: Address) -> RemoteFile:
        with explaining(address):
            return _S3File(address, self._files.open(address.path, "rb", cache_type="none"))


class _S3File:
    def __init__(self, address: Address, file: Any) -> None:
        self.size: int = file.size
        self._address = address
        self._file = file

    def read(self, offset: int, length: int) -> bytes:
        with explaining(self._address):
            self._file.seek(offset)
            data = bytes(self._file.read(length))
        if len(data) != length:
            raise changed(self._address)
        return data


class Hub(_Store):
    """Hugging Face's hub. huggingface_hub finds a file's URL, but does not compare ETags, so `WebFile` reads it."""

    def __init__(self) -> None:
        super().__init__("hf")
        self._web = _Web()

    def open(self, address: Address) -> RemoteFile:
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined, import-not-found, unused-ignore]

        with explaining(address):
            try:
                is_file = self._files.info(address.path)["type"] == "file"
            except FileNotFoundError:
                if "/" in address.folder:
                    raise
                cause = "no such repository or revision. If it is private or gated, set HF_TOKEN."
                raise AbsentError(f"{address}: {cause}") from None
            if not is_file:
                raise IsFolderError(f"{address}: is a folder. Name a file inside it.")
            return self._web.open_url(address, self._files.url(address.path), build_hf_headers())
