"""The ZIP file that `torch.save`, TorchScript and `torch.export` write."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.zip import ZipArchive


class Archive:
    """A PyTorch ZIP file.

    Member names omit the top folder, whatever its name. As in PyTorch, letter case is ignored.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._zip = ZipArchive(source)
        top, slash, _ = next(iter(self._zip.entries), "").partition("/")
        self._top = top + slash if slash else ""
        self.names = [name.removeprefix(self._top) for name in self._zip.entries if name.startswith(self._top)]
        self._by_lower_case = {name.lower(): entry for name, entry in self._zip.entries.items()}
        self._refuse_duplicate_names()

    def _refuse_duplicate_names(self) -> None:
        """Refuse duplicate member names. PyTorch may load either member, so one could hide the other's calls."""
        paths = (entry.name.lower() for entry in self._zip.listed)
        names = (path.partition("/")[2] if self._top else path for path in paths)
        counts = Counter(name for name in names if not name.startswith(("code/", "extra/")))
        if duplicate := next((name for name, count in counts.items() if count > 1), None):
            raise ModelError(
                f"{self.source.name}: holds {duplicate[:200]} more than once, so PyTorch might load either one. "
                "PyTorch writes no such file. If it is an archive of several models, unpack it."
            )

    def __contains__(self, name: str) -> bool:
        return (self._top + name).lower() in self._by_lower_case

    def open(self, name: str) -> Source:
        """A member's content, opened lazily, because reading each member's header could cost a request to a server."""
        entry = self._zip.entries.get(self._top + name) or self._by_lower_case.get((self._top + name).lower())
        if entry is None:
            raise ModelError(f"{self.source.name}: has no member {name[:200]}. The file is damaged.")
        return _Member(self._zip, entry.name, f"{self.source.name}/{name}", entry.size)

    def text(self, name: str) -> str:
        """The text of a one-word member, such as `version`; empty if the member is missing."""
        return self.open(name).head(64).decode("utf-8", "replace").strip() if name in self else ""

    @cached_property
    def big_endian(self) -> bool:
        return self.text("byteorder") == "big"


class _Member(Source):
    __slots__ = ("_content", "_path", "_zip")

    def __init__(self, archive: ZipArchive, path: str, name: str, size: int) -> None:
        super().__init__(name, size)
        self._zip = archive
        self._path = path
        self._content: Source | None = None

    def fetch(self, offset: int, length: int) -> bytes:
        if self._content is None:
            self._content = self._zip.open(self._path, self.name)
        return self._content.fetch(offset, length)
