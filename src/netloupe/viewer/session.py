"""The open models and the requests that the page can make about them, whatever carries them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from netloupe.errors import ModelError, printable, within_memory
from netloupe.viewer.calls import Call, Download, Handler, RequestError
from netloupe.viewer.opened import OpenModel
from netloupe.viewer.uploads import Uploads

if TYPE_CHECKING:
    from netloupe.loading import Location, Serializable
    from netloupe.model import Model
    from netloupe.viewer.comparison import Comparison
    from netloupe.viewer.watching import Watcher

T = TypeVar("T")


class Session:
    """Safe to use from several threads. Two sessions share nothing."""

    def __init__(
        self,
        *,
        fold: bool = True,
        watch: bool = False,
        overlay: Path | None = None,
        catalogs: tuple[Location, ...] = (),
    ) -> None:
        """`catalogs` are for the models that the page opens."""
        self.fold = fold
        self.watch = watch
        self.overlay = overlay
        self.catalogs = catalogs
        self.comparison: Comparison | None = None
        """The diff of its two models, if that is what it shows."""
        self.uploads = Uploads()
        self._models: dict[str, OpenModel] = {}
        self._watchers: dict[str, Watcher] = {}
        self._ids = itertools.count()

    @property
    def models(self) -> list[OpenModel]:
        return list(self._models.values())

    def open(self, source: Model | Location | Serializable, *, name: str | None = None, **loading: Any) -> OpenModel:
        """Add a model, which is read when first needed. `loading` holds options of `netloupe.load`."""
        opened = OpenModel(str(next(self._ids)), source, loading, name)
        self._models[opened.id] = opened
        if self.watch:
            from netloupe.viewer.watching import Watcher

            self._watchers[opened.id] = Watcher(opened)
        return opened

    def find(self, id: str | None) -> OpenModel:
        """The model with this id, or without one the first."""
        opened = next(iter(self.models), None) if id is None else self._models.get(id)
        if opened is None:
            raise RequestError("That model is not open any more.")
        return opened

    def forget(self, opened: OpenModel) -> None:
        self._models.pop(opened.id, None)
        if watcher := self._watchers.pop(opened.id, None):
            watcher.stop()
        if isinstance(opened.source, Path):
            self.uploads.release(opened.source, [each.source for each in self.models if isinstance(each.source, Path)])

    def close(self) -> None:
        """Stop watching, and delete the files that were dropped on the page."""
        for watcher in list(self._watchers.values()):
            watcher.stop()
        self.uploads.close()

    def answer(self, name: str, params: dict[str, Any] | None = None) -> object:
        """Raises `RequestError`, with words for the user."""
        return self._answer(name, params, lambda answer: answer)

    def reply(self, name: str, params: dict[str, Any] | None = None) -> bytes | Download:
        """Like `answer`, but as JSON."""
        return self._answer(name, params, lambda answer: answer if isinstance(answer, Download) else to_json(answer))

    def _answer(self, name: str, params: dict[str, Any] | None, finish: Callable[[object], T]) -> T:
        try:
            return within_memory(lambda: finish(_handler(name)(Call(self, params or {}))), "This request")
        except ModelError as error:
            raise RequestError(self.uploads.without_folder(str(error))) from None


def to_json(answer: object) -> bytes:
    try:
        text = bytearray()
        msgspec.json.Encoder().encode_into(answer, text)  # its `encode` crashes when memory runs out
        return bytes(text)
    except UnicodeEncodeError:  # names from a file or a path may hold halves of surrogate pairs
        import json

        return json.dumps(msgspec.to_builtins(answer), default=str).encode()


def _handler(name: str) -> Handler:
    """Handlers are imported when first asked for, so that the first picture waits for none but its own."""
    if name in ("scene", "names"):
        from netloupe.viewer import picture

        return picture.scene if name == "scene" else picture.names
    if name == "export":
        from netloupe.viewer.exporting import download

        return download
    if name in ("comparison", "match"):
        from netloupe.viewer import comparison

        return comparison.REQUESTS[name]
    from netloupe.viewer import shelf

    if name in shelf.REQUESTS:
        return shelf.REQUESTS[name]
    from netloupe.viewer import details

    if name in details.REQUESTS:
        return details.REQUESTS[name]
    raise RequestError(f"there is no request named {printable(name)}")
