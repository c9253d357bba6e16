"""The static site's carrier: it answers the page's requests inside a web worker. See web/src/worker/."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

import netloupe
from netloupe.errors import ModelError, within_memory
from netloupe.viewer.replies import Download, RequestError, fault_message
from netloupe.viewer.session import Session

_REPORT_SECONDS = 0.1
# What every first picture needs, whatever the format.
_FIRST_REQUESTS = ("open-batch", "models", "scene")


class _PartUnavailable(BaseException):
    """Not an `Exception`, so that no handler takes it for a fault of the model and keeps a wrong result."""


class _PartFinder:
    """An import hook that finds nothing itself. It has the worker unpack a large package before its first import."""

    def __init__(self, provide: Callable[[str], str | None]) -> None:
        self._provide = provide

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if failure := self._provide(fullname):
            raise _PartUnavailable(failure)


class BrowserCarrier:
    def __init__(self, provide: Callable[[str], str | None], report: Callable[[str, float], None]) -> None:
        """`provide` fetches a module if need be, or says why it can't. `report` shows a stage and its progress."""
        sys.meta_path.insert(0, _PartFinder(provide))
        self._report = report
        self._session = Session()
        self._diff_session = Session()

    def warm_up(self) -> None:
        """Import the common modules while the user is still choosing a file."""
        from netloupe.formats.registry import installed_formats
        from netloupe.viewer.handlers.dispatch import handler_of

        installed_formats()
        for name in _FIRST_REQUESTS:
            handler_of(name)

    def reply(self, name: str, params: str, is_for_diff: bool) -> dict[str, str | bytes]:
        """The `json` of an answer, the `name`, `type` and `data` of a file to save, or an `error` in words."""
        try:
            return self._reply(name, msgspec.json.decode(params), self._diff_session if is_for_diff else self._session)
        except (RequestError, ModelError, _PartUnavailable) as error:
            return {"error": self._session.in_users_words(str(error))}
        except Exception as error:
            import logging

            logging.getLogger(__name__).exception("a request has failed")
            return {"error": fault_message(error)}

    def _reply(self, name: str, params: dict[str, Any], session: Session) -> dict[str, str | bytes]:
        own: dict[str, Callable[..., object]] = {"place": self._place, "compare": self._compare}
        reply = msgspec.json.encode(own[name](**params)) if name in own else session.reply(name, params)
        if isinstance(reply, Download):
            return {"name": reply.name, "type": reply.media_type, "data": reply.data}
        return {"json": reply.decode()}

    def _place(self, batch: str, names: list[str]) -> list[str]:
        """The paths at which the worker is to make the dropped files appear."""
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._session.uploads.abandon, batch)
            paths = [self._session.uploads.place(batch, name) for name in names]
            for path in paths:
                path.parent.mkdir(parents=True, exist_ok=True)
            on_failure.pop_all()
        return [str(path) for path in paths]

    def _compare(self, left: str, right: str) -> None:
        """Diff two open models. Later requests for the diff are about this pair."""
        from netloupe.viewer.comparison import Comparison

        first, second = (self._session.find(id).latest().model for id in (left, right))
        self._diff_session = Session()  # frees the last diff first
        result = within_memory(lambda: netloupe.diff(first, second, progress=self._with_progress), "This diff")
        self._diff_session = Session(comparison=Comparison(first, second, result))

    def _with_progress(self, steps: Iterable[Any], count: int, stage: str) -> Iterator[Any]:
        due = 0.0
        for done, step in enumerate(steps):
            if time.monotonic() >= due:
                due = time.monotonic() + _REPORT_SECONDS
                self._report(stage, done / max(count, 1))
            yield step
