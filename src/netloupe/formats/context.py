"""The input of a reader: the model's file, its companion files, and the user's options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from netloupe import budget
from netloupe.storage import Folder, MemoryFolder, Source, peek_text

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.model import Shape

HEAD_BYTES = 2**16


class Context:
    def __init__(
        self,
        source: Source,
        folder: Folder | None = None,
        *,
        weights: Source | None = None,
        graph: str | None = None,
        stages: Sequence[str] = (),
        catalogs: Sequence[Source] = (),
    ) -> None:
        self.source = source
        self.name = source.name
        self.folder = folder or MemoryFolder()
        self.weights = weights
        """The weight file that the user named."""
        self.graph = graph
        """The main graph that the user asked for. The loader picks it by name, if the reader does not."""
        self.stages = stages
        self.catalogs = catalogs
        self.inputs: Mapping[str, Shape] = {}
        """The sizes that the user gave, for a format whose wiring depends on them. The loader applies them."""
        self.opened_through: Source | None = None
        """The companion file that the user opened, if `find_structure` led from there to `source`."""
        self.companions: list[Source] = []

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB of the file."""
        return self.source.head(HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        """The first 64 KiB of the file, decoded as text in whatever encoding it has."""
        return peek_text(self.source, HEAD_BYTES)

    def stem(self, *suffixes: str) -> str:
        """The file's name without the first of these endings that it has, else without its last extension."""
        for suffix in suffixes:
            if self.name.lower().endswith(suffix):
                return self.name[: -len(suffix)]
        return self.name.rpartition(".")[0] or self.name

    def neighbours(self, *suffixes: str) -> list[str]:
        """The names of the other files in the folder. With `suffixes`, only those that have one of these endings."""
        names = self.folder.names()
        budget.spend(len(names) // 4)
        return [name for name in names if name != self.name and name.lower().endswith(suffixes or "")]

    def companion(self, *names: str) -> Source | None:
        """The first of these files that exists in or below the model's folder."""
        for name in names:
            if name.lower() != self.name.lower() and (source := self.folder.open(name)):
                self.companions.append(source)
                return source
        return None

    def catalog(self, builtin: Catalog) -> Catalog:
        """The format's catalogue, extended or overridden by the user's catalogues."""
        if not self.catalogs:
            return builtin
        from netloupe.catalog.user import with_user_catalogs

        return with_user_catalogs(builtin, self.catalogs)
