"""A model that is open in the viewer: its source, and the last revision that loaded successfully."""

from __future__ import annotations

import gc
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import netloupe
from netloupe.errors import InputError, ModelError, printable
from netloupe.storage.public_names import is_address, public_name
from netloupe.viewer.open_graph import OpenGraph, Revision

if TYPE_CHECKING:
    from netloupe.loading import Location, Serializable
    from netloupe.model import Dim, Finding, Model


class Failure(NamedTuple):
    message: str
    time: float


class OpenModel:
    """A model in the viewer. It is loaded on first use, and a failed reload keeps the last good revision."""

    def __init__(
        self, id: str, source: Model | Location | Serializable, loading: dict[str, Any], name: str | None = None
    ) -> None:
        self.id = id
        self.source = source
        *self.folders, own_name = _path_of(source)
        """`folders` are the components of the file's parent path, outermost first."""
        self.name = name or own_name
        self.revision: Revision | None = None
        """The last revision that loaded, or `None` before the first. Unlike `latest`, this never waits."""
        self.failure: Failure | None = None
        self.on_revision: Callable[[], None] = lambda: None
        self._loading = loading
        self._sizes: dict[str, Any] = {}
        """The options `inputs` and `dims`, if they were set in the page."""
        self._lock = threading.Lock()

    @property
    def model(self) -> Model | None:
        revision = self.revision
        return revision.model if revision else None

    @property
    def paths(self) -> list[Path]:
        """The local model file and weight file that the user has given."""
        return [each for each in (self.source, self._loading.get("weights")) if isinstance(each, Path)]

    def graph(self, id: int | None = None) -> OpenGraph:
        """A graph by its id, or the main one. Raises `ModelError` if the model does not open."""
        return self.latest().graph(id)

    def latest(self) -> Revision:
        """The current revision, after loading the first if necessary. Raises `ModelError` if the model won't open."""
        if revision := self.revision:
            return revision
        with self._lock:
            if not self.revision and not self.failure:
                self._read()
            if not self.revision:
                raise ModelError(self.failure and self.failure.message)
            return self.revision

    def reload(self) -> None:
        """Read the file again. If that fails, `failure` says why."""
        with self._lock:
            self._read()
        self._after_rereading()

    def resize(
        self, inputs: dict[str, list[Dim]], dims: dict[str, int] | None = None, *, force: bool = False
    ) -> list[Finding]:
        """Reload the model with these input sizes, and return any new errors. Errors cancel it unless `force`."""
        self.latest()
        with self._lock:
            errors = self._resize(inputs, dims, force)
        self._after_rereading()
        return errors

    def _resize(self, inputs: dict[str, list[Dim]], dims: dict[str, int] | None, force: bool) -> list[Finding]:
        last = self.latest().model
        given = (last.loader and last.loader.keywords.get("inputs")) or {}
        is_reset = not inputs and dims is None
        sizes = {
            "inputs": {} if is_reset else {**given, **inputs},
            "dims": last.dims if inputs and dims is None else dims,
        }
        model = self._load(**sizes)
        known = {(finding.code, finding.node and finding.node.name) for finding in _shape_errors(self.latest().model)}
        errors = [each for each in _shape_errors(model) if (each.code, each.node and each.node.name) not in known]
        if force or not errors:
            self._sizes = sizes
            self._replace(model)
        return errors

    def read_with_weights(self, path: Path) -> Model:
        """Load the model with this weight file, without changing the current revision."""
        return self._load(**self._sizes, weights=path)

    def attach_weights(self, path: Path, model: Model) -> None:
        """Make `model`, which `read_with_weights` has returned for `path`, the current revision."""
        with self._lock:
            self._loading = {**self._loading, "weights": path}
            self._replace(model)
        self._after_rereading()

    def _read(self) -> None:
        try:
            source = self.source
            model = source if isinstance(source, netloupe.Model) and not self.revision else self._load_with_sizes()
            if self.model:
                _refuse_if_cut_short(model, self.model)
            self._replace(model)
        except ModelError as error:
            self.failure = Failure(str(error), time.time())

    def _load_with_sizes(self) -> Model:
        try:
            return self._load(**self._sizes)
        except InputError:
            if not self._sizes:
                raise
        # An edit has renamed or removed an input. Drop the sizes, since the page has no other way to unset them.
        model = self._load()
        self._sizes = {}
        return model

    def _load(self, **options: Any) -> Model:
        if isinstance(self.source, netloupe.Model):
            return self.source.reread(**self._loading | options)
        return netloupe.load(self.source, **self._loading | options)

    def _replace(self, model: Model) -> None:
        self.revision = Revision(model, self.revision.number + 1 if self.revision else 0)
        self.failure = None

    def _after_rereading(self) -> None:
        self.on_revision()
        # The old graph is full of reference cycles, and the collector seldom visits such old objects by itself.
        gc.collect()


def _shape_errors(model: Model) -> list[Finding]:
    model.graph.analyse()
    return [each for graph in model.graph.with_bodies() for each in graph.findings if each.severity == "error"]


def _refuse_if_cut_short(model: Model, last: Model) -> None:
    """Raise `ModelError` if a reloaded file looks half-written: it has fewer layers than before, and a new error."""
    nodes, before = model.graph.nodes, last.graph.nodes
    if len(nodes) >= len(before):
        return
    # The complete file may have had an error with the same code, such as a wrong count in its header.
    is_its_start = all(node.name == old.name for node, old in zip(nodes[:-1], before, strict=False))
    known = {finding.message if is_its_start else finding.code for finding in last.findings}
    for finding in model.findings:
        if finding.severity == "error" and known.isdisjoint((finding.code, finding.message)):
            raise ModelError(f"{model.name}: {finding.message}")


def _path_of(source: Model | Location | Serializable) -> list[str]:
    """The folders and then the name of a model's file, without the password and query of an address."""
    if not isinstance(source, str | os.PathLike):
        return [printable(getattr(source, "name", None) or "model")]
    text = os.fspath(source)
    parts = public_name(text).split("/")[2:] if is_address(text) else Path(text).absolute().parts
    return [printable(part) for part in parts]
