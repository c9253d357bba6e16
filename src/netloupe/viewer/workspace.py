"""The models that a viewer has open."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netloupe.advice import without_options
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.replies import RequestError
from netloupe.viewer.uploads import Uploads

if TYPE_CHECKING:
    from netloupe.loading import Location, Serializable
    from netloupe.model import Model
    from netloupe.viewer.comparison import Comparison
    from netloupe.viewer.watching import Watcher


class Workspace:
    """The open models and the viewer's settings. It is thread-safe, and can share only its `comparison`."""

    def __init__(
        self,
        *,
        fold: bool = True,
        watch: bool = False,
        overlay: Path | None = None,
        overlay_column: str | None = None,
        target: Path | None = None,
        catalogs: tuple[Location, ...] = (),
        comparison: Comparison | None = None,
    ) -> None:
        """`catalogs` apply to models that the page opens. With a `comparison`, the page shows that diff."""
        self.fold = fold
        self.watch = watch
        self.overlay = overlay
        self.overlay_column = overlay_column
        self.target = target
        """The target profile whose fallback layers the page highlights at first."""
        self.catalogs = catalogs
        self.comparison = comparison
        self.uploads = Uploads()
        self._models = {side.id: side for side in comparison.sides} if comparison else {}
        self._watchers: dict[str, Watcher] = {}
        self._ids = itertools.count(len(self._models))

    @property
    def models(self) -> list[OpenModel]:
        return list(self._models.values())

    def open(self, source: Model | Location | Serializable, *, name: str | None = None, **loading: Any) -> OpenModel:
        """Add a model, which is read when first needed. `loading` holds options of `netloupe.load`."""
        return self.add(self.new_model(source, name=name, **loading))

    def new_model(
        self, source: Model | Location | Serializable, *, name: str | None = None, **loading: Any
    ) -> OpenModel:
        """Like `open`, but the page does not see it until it is added."""
        return OpenModel(str(next(self._ids)), source, loading, name)

    def add(self, opened: OpenModel) -> OpenModel:
        self._models[opened.id] = opened
        if self.watch:
            from netloupe.viewer.watching import Watcher

            self._watchers[opened.id] = Watcher(opened)
        return opened

    def find(self, id: str | None) -> OpenModel:
        """The model with this id, or the first model if `id` is `None`."""
        opened = next(iter(self.models), None) if id is None else self._models.get(id)
        if opened is None:
            raise RequestError("That model is not open any more.")
        return opened

    def remove(self, opened: OpenModel) -> None:
        self._models.pop(opened.id, None)
        if watcher := self._watchers.pop(opened.id, None):
            watcher.stop()
        self.release_uploads(opened.paths)

    def release_uploads(self, paths: list[Path]) -> None:
        """Delete the batches of uploads that contain these paths, unless an open model still uses them."""
        in_use = [path for each in self.models for path in each.paths]
        for path in paths:
            self.uploads.release(path, in_use)

    def in_users_words(self, message: str) -> str:
        """A message for the page: without temporary folders, and without options of the command line."""
        return without_options(self.uploads.without_folder(message))

    def close(self) -> None:
        """Stop watching, and delete the files that were dropped on the page."""
        for watcher in list(self._watchers.values()):
            watcher.stop()
        self.uploads.close()
