"""The models that a session has open, and their graphs with the ids by which the page knows their parts."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import netloupe
from netloupe.errors import ModelError, printable
from netloupe.viewer.calls import RequestError

if TYPE_CHECKING:
    from netloupe.analysis.grouping import Grouping
    from netloupe.loading import Location, Serializable
    from netloupe.model import Dim, Graph, Model, Node, Tensor, Value

T = TypeVar("T")

MOST_RECENT = 2_000


def _pick(items: Sequence[T], index: int, noun: str) -> T:
    if not 0 <= index < len(items):
        raise RequestError(f"there is no {noun} {index}")
    return items[index]


class _Once:
    __slots__ = ("_lock", "_results")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._results: list[object] = []

    def get(self, compute: Callable[[], T]) -> T:
        if not self._results:
            with self._lock:
                if not self._results:
                    self._results.append(compute())
        return cast("T", self._results[0])


class OpenGraph:
    """One graph of one reading of a model. A reload makes a new one, so nothing remembered here goes stale."""

    def __init__(self, model: Model, id: int, revision: int) -> None:
        self.model = model
        self.graph = model.graphs[id]
        self.id = id
        self.revision = revision
        self._remembered: dict[Hashable, _Once] = {}
        self._recent: OrderedDict[Hashable, _Once] = OrderedDict()

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute once. Those who ask for the same key meanwhile wait; nobody else does."""
        return (self._remembered.get(key) or self._remembered.setdefault(key, _Once())).get(compute)

    def remember_awhile(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For answers of which an export asks for so many that they would not fit in memory."""
        once = self._recent.setdefault(key, _Once())
        if len(self._recent) > MOST_RECENT:
            self._recent.popitem(last=False)
        return once.get(compute)

    def analysed(self) -> Graph:
        self.graph.analyse()
        return self.graph

    @property
    def groups(self) -> Grouping:
        from netloupe.analysis.grouping import group_graph

        return self.remember("groups", lambda: group_graph(self.graph))

    @property
    def value_ids(self) -> dict[Value, int]:
        from netloupe.render.cards import number_values

        return self.remember("value ids", lambda: number_values(self.graph))

    @property
    def graph_ids(self) -> dict[Graph, int]:
        return self.remember("graph ids", lambda: {graph: id for id, graph in enumerate(self.model.graphs)})

    @property
    def terminals(self) -> dict[Value, str]:
        """The graph's inputs and outputs, each as "Input" or "Output"."""
        graph = self.graph
        return self.remember(
            "terminals", lambda: dict.fromkeys(graph.outputs, "Output") | dict.fromkeys(graph.inputs, "Input")
        )

    def node(self, id: int) -> Node:
        return _pick(self.graph.nodes, id, "layer")

    def value(self, id: int) -> Value:
        return _pick(self.remember("values", lambda: list(self.value_ids)), id, "value")

    def value_id(self, value: Value) -> int:
        return self.value_ids[value]

    def tensor(self, node: int | None, slot: int) -> Tensor:
        """One of a layer's weights, or without a layer one of the graph's."""
        if node is None:
            return _pick(self.remember("weights", lambda: self.graph.weights), slot, "tensor")
        return _pick(self.node(node).weights, slot, "tensor")

    def graph_id(self, graph: Graph) -> int:
        return self.graph_ids[graph]


class OpenModel:
    """A model and where it came from. It is read on first use, and keeps its last good reading."""

    def __init__(
        self, id: str, source: Model | Location | Serializable, loading: dict[str, Any], name: str | None = None
    ) -> None:
        self.id = id
        self.name = name or _name_of(source)
        self.source = source
        self.error: str | None = None
        self._loading = loading
        self._graphs: list[OpenGraph] = []
        self._lock = threading.Lock()

    @property
    def model(self) -> Model | None:
        """The last good reading, without waiting for one."""
        return self._graphs[0].model if self._graphs else None

    def graph(self, id: int | None = None) -> OpenGraph:
        """A graph by its id, or the main one. Raises `ModelError` if the model does not open."""
        if not self._graphs:
            with self._lock:
                if not self._graphs and self.error is None:
                    self._read_or_note_why_not()
        graphs = self._graphs
        if not graphs:
            raise ModelError(self.error)
        model = graphs[0].model
        return _pick(graphs, model.graphs.index(model.graph) if id is None else id, "graph")

    def reload(self) -> None:
        """Read the file again. If that fails, `error` says why."""
        with self._lock:
            self._read_or_note_why_not()

    def resize(self, inputs: dict[str, list[Dim]]) -> None:
        """Read the model again with these input sizes. If that fails, it stays as it was."""
        with self._lock:
            given = self.model.graph.inputs if self.model else ()
            sizes = {value.name: value.given_shape for value in given if value.given_shape is not None}
            loading = {**self._loading, "inputs": {**sizes, **inputs} if inputs else {}}
            self._take(self._load(loading))
            self._loading = loading

    def _read_or_note_why_not(self) -> None:
        try:
            is_given = isinstance(self.source, netloupe.Model) and not self._graphs
            model = cast("Model", self.source) if is_given else self._load(self._loading)
            if self.model:
                _refuse_if_cut_short(model, self.model)
            self._take(model)
        except ModelError as error:
            self.error = str(error)

    def _load(self, loading: dict[str, Any]) -> Model:
        if isinstance(self.source, netloupe.Model):
            return self.source.reread(**loading)
        return netloupe.load(self.source, **loading)

    def _take(self, model: Model) -> None:
        revision = self._graphs[0].revision + 1 if self._graphs else 0
        self._graphs = [OpenGraph(model, id, revision) for id in range(len(model.graphs))]
        self.error = None

    def entry(self, reading: OpenGraph | None = None) -> dict[str, object]:
        """The page's `ModelEntry`, for the reading that a graph belongs to or else the latest."""
        reading = reading or next(iter(self._graphs), None)
        known: dict[str, object] = {"id": self.id, "name": self.name, "error": self.error}
        if reading is None:
            state = "loading" if self.error is None else "error"
            return known | {"state": state, "format": None, "graphs": [], "main": 0, "revision": 0}
        model, ids = reading.model, reading.graph_ids
        graphs = [
            {"name": graph.name, "nodes": len(graph.nodes), "parent": holder and ids.get(holder)}
            for graph in model.graphs
            for holder in [graph.parent and graph.parent.graph]
        ]
        main = ids[model.graph]
        return known | {
            "state": "ready",
            "format": model.format,
            "graphs": graphs,
            "main": main,
            "revision": reading.revision,
        }


def _refuse_if_cut_short(model: Model, last: Model) -> None:
    """Half a file may still open, but with fewer layers than before and with a new complaint."""
    nodes, before = model.graph.nodes, last.graph.nodes
    if len(nodes) >= len(before):
        return
    # The whole file may have had a fault of the same kind, such as a wrong count in its header.
    is_its_start = all(node.name == old.name for node, old in zip(nodes[:-1], before, strict=False))
    known = {finding.message if is_its_start else finding.code for finding in last.findings}
    for finding in model.findings:
        if finding.severity == "error" and known.isdisjoint((finding.code, finding.message)):
            raise ModelError(f"{model.name}: {finding.message}")


def _name_of(source: Model | Location | Serializable) -> str:
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        name = text.partition("?")[0].rstrip("/").rpartition("/")[2] if "://" in text else Path(text).name
        return printable(name or text)
    return printable(getattr(source, "name", None) or "model")
