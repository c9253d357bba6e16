"""Answers by their requests, packed for a file. web/src/carriers/recording.ts reads them."""

from __future__ import annotations

import base64
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.viewer.handlers import dispatch
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.replies import RequestError, to_json
from netloupe.viewer.workspace import Workspace

VERSION = 3
_CHUNK_BYTES = 512 * 1024
_KEPT_IN_MEMORY = 64 * limits.MIB


class Recording:
    """A file's answers, sorted by key and compressed in chunks so that the page unpacks only what it needs.

    Before compression they take many times the model's memory, so they are kept in a temporary file.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._entries: dict[str, tuple[int, int]] = {}
        """For each key, the offset and length of its answer in the temporary file."""
        self._requests: set[str] = set()
        self._reserved = 0
        self.size = 0

    def reserve(self, size: int) -> None:
        """Count `size` bytes that are still to come against the limit, replacing any earlier reservation."""
        self._reserved = size
        limits.HTML_BYTES.check(self.size + size, self._name)

    def add(self, request: str, answer: object, *, key: str | None = None, is_refusal: bool = False) -> None:
        self._requests.add(request)
        entry = to_json({"error" if is_refusal else "answer": answer})
        limits.HTML_BYTES.check(self.size + self._reserved + len(entry), self._name)
        self._entries[key or request] = self.size, self._file.write(entry)
        self.size += len(entry)

    def packed(self) -> dict[str, object]:
        chunks = [(keys[0], self._compressed(keys)) for keys in self._runs()]
        return {"version": VERSION, "requests": sorted(self._requests), "chunks": chunks}

    def _runs(self) -> Iterator[list[str]]:
        run: list[str] = []
        size = 0
        # JavaScript orders strings by their UTF-16 units.
        for key in sorted(self._entries, key=lambda key: key.encode("utf-16-be", "surrogatepass")):
            _, length = self._entries[key]
            size += length
            if run and size > _CHUNK_BYTES:
                yield run
                run, size = [], length
            run.append(key)
        if run:
            yield run

    def _entry(self, key: str) -> bytes:
        offset, length = self._entries[key]
        self._file.seek(offset)
        return self._file.read(length)

    def _compressed(self, keys: list[str]) -> str:
        members = b",".join(b"%b:%b" % (to_json(key), self._entry(key)) for key in keys)
        return base64.b64encode(zlib.compress(b"{%b}" % members)).decode()


class Recorder:
    """Sends requests about one graph to the handlers, and records their answers."""

    def __init__(
        self,
        recording: Recording,
        workspace: Workspace,
        shown: OpenGraph,
        model: str,
        given: Mapping[str, object] | None = None,
    ) -> None:
        """`given` holds answers, by request, that replace those of the handlers."""
        self.shown = shown
        self._recording = recording
        self._workspace = workspace
        self._model = model
        self._given = given or {}

    def ask(self, request: str, **params: object) -> Any:
        """Return an answer that the file can't do without. A refusal fails the export."""
        try:
            return self._answer(request, params)
        except RequestError as error:
            raise ModelError(f"{self.shown.model.name}: can't be exported: {error}") from None

    def _answer(self, request: str, params: Mapping[str, object]) -> Any:
        if request in self._given:
            return self._given[request]
        return dispatch.answer(self._workspace, request, {"model": self._model, "graph": self.shown.id, **params})

    def record(self, request: str, **params: object) -> Any:
        """Record and return an answer. A refusal is recorded too, for the page to show, and returns `None`."""
        try:
            answer = self._answer(request, params)
        except RequestError as error:
            self.refuse(request, error, **params)
            return None
        self.keep(request, answer, **params)
        return answer

    def keep(self, request: str, answer: object, **params: object) -> None:
        self._recording.add(request, answer, key=self._key(request, params))

    def refuse(self, request: str, error: Exception, **params: object) -> None:
        words = str(error)
        for path in self.shown.model.files:
            words = words.replace(str(path), path.name)
        self._recording.add(request, words, key=self._key(request, params), is_refusal=True)

    def _key(self, request: str, params: Mapping[str, object]) -> str:
        texts = [_text(params[name]) for name in sorted(params)]
        return "/".join([self._model, str(self.shown.id), request, *texts])


def _text(value: object) -> str:
    """A value as JavaScript's `join` writes it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
