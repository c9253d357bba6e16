"""The services behind each scheme: how a file is opened there, and how a folder is listed."""

from __future__ import annotations

from typing import Any, Protocol

from netloupe.errors import ModelError
from netloupe.storage import remote_errors
from netloupe.storage.addresses import Address
from netloupe.storage.remote_errors import changed, explaining

_EXTRA_PACKAGES = {"s3": " s3fs", "hf": " huggingface_hub"}


class RemoteFile(Protocol):
    size: int

    def read(self, offset: int, length: int) -> bytes:
        """Exactly these bytes of the file as it was when opened, or a `ModelError`."""


class Service(Protocol):
    def open(self, address: Address) -> RemoteFile: ...

    def names_beside(self, address: Address) -> list[str]:
        """The files in the address's folder, sorted."""


def connect(address: Address) -> Service:
    try:
        return _Web() if address.is_web else _S3() if address.scheme == "s3" else _Hub()
    except ImportError:
        cure = 'pip install "netloupe[remote]"' + _EXTRA_PACKAGES.get(address.scheme, "")
        raise ModelError(f"{address}: opening {address.scheme} addresses needs more packages: {cure}") from None


class _Web:
    def __init__(self) -> None:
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
        with explaining(address):
            entries = self._files.ls(address.folder, detail=True)
        return sorted(entry["name"].rpartition("/")[2] for entry in entries if entry["type"] == "file")


class _S3(_Store):
    """s3fs asks for each range only if the ETag still matches, and botocore repeats failed requests."""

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


class _Hub(_Store):
    """huggingface_hub finds the file. It is read as a web address, since that library does not compare ETags."""

    def __init__(self) -> None:
        super().__init__("hf")
        self._web = _Web()

    def open(self, address: Address) -> RemoteFile:
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined, import-not-found, unused-ignore]

        with explaining(address):
            if self._files.info(address.path)["type"] != "file":
                raise IsADirectoryError
            return self._web.open_url(address, self._files.url(address.path), build_hf_headers())
