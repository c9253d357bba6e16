"""A loaded revision of a model, and its graphs with the ids by which the page refers to their parts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import cachetools

from netloupe.viewer.replies import RequestError

if TYPE_CHECKING:
    from netloupe.analysis.grouping import Grouping
    from netloupe.model import Graph, Model, Node, Tensor, Value
    from netloupe.render.numbering import Numbering

T = TypeVar("T")

STATISTICS_KEPT = 2_000
SCENES_KEPT = 3


def pick(items: Sequence[T], index: int, noun: str) -> T:
    if not 0 <= index < len(items):
        raise RequestError(f"there is no {noun} {index}")
    return items[index]


class Results:
    """A thread-safe cache that computes each key's result once. Only threads that ask for the same key wait."""

    def __init__(self, cache: MutableMapping[Any, Any]) -> None:
        once = cachetools.cached(cache, key=lambda key, compute: key, condition=threading.Condition())
        self._get = once(lambda key, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cast("T", self._get(key, compute))


class Revision:
    """A model as loaded once, with its caches. A reload makes a new revision, so cached results never go stale."""

    def __init__(self, model: Model, number: int) -> None:
        self.model = model
        self.number = number
        self.graph_ids = {graph: id for id, graph in enumerate(model.graphs)}
        self.results = Results({})
        # These caches are bounded, since an HTML export asks for more results than fit in memory.
        self.statistics = Results(cachetools.LRUCache(STATISTICS_KEPT))
        self.scenes = Results(cachetools.LRUCache(SCENES_KEPT))
        self.layout_lock = threading.Lock()
        """Layouts take much memory, so one is made at a time."""
        self.has_scene_request = False

    def graph(self, id: int | None = None) -> OpenGraph:
        """A graph by its id, or the main one."""
        return OpenGraph(self, self.graph_ids[self.model.graph] if id is None else id)


class OpenGraph:
    def __init__(self, revision: Revision, id: int) -> None:
        self.revision = revision
        self.model = revision.model
        self.graph = pick(revision.model.graphs, id, "graph")
        self.id = id

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache a result about this graph for the life of the revision."""
        return self.revision.results.get((self.id, key), compute)

    def analysed(self) -> Graph:
        self.graph.analyse()
        return self.graph

    def other(self, graph: Graph) -> OpenGraph:
        """Another graph of the same revision."""
        return self.revision.graph(self.graph_id(graph))

    def outermost(self) -> OpenGraph:
        """The top-level graph that contains this subgraph, or this graph if it is top-level."""
        graph = self.graph
        while graph.parent and graph.parent.graph:
            graph = graph.parent.graph
        return self.other(graph)

    @property
    def groups(self) -> Grouping:
        from netloupe.analysis.grouping import group_graph

        return self.remember("groups", lambda: group_graph(self.graph))

    @property
    def numbering(self) -> Numbering:
        from netloupe.render.numbering import Numbering

        return self.remember("numbering", lambda: Numbering(self.graph))

    @property
    def value_ids(self) -> dict[Value, int]:
        return self.remember("value ids", lambda: {value: id for id, value in enumerate(self.numbering.values)})

    @property
    def terminals(self) -> dict[Value, str]:
        """The graph's inputs and outputs, each as "Input" or "Output"."""
        graph = self.graph
        return self.remember(
            "terminals", lambda: dict.fromkeys(graph.outputs, "Output") | dict.fromkeys(graph.inputs, "Input")
        )

    def node(self, id: int) -> Node:
        return pick(self.graph.nodes, id, "layer")

    def value(self, id: int) -> Value:
        return pick(self.numbering.values, id, "value")

    def tensor(self, node: int | None, slot: int) -> Tensor:
        """One of a layer's weights or, if `node` is `None`, one of the whole graph's."""
        if node is None:
            return pick(self.remember("weights", lambda: self.graph.weights), slot, "tensor")
        return pick(self.node(node).weights, slot, "tensor")

    def graph_id(self, graph: Graph) -> int:
        return self.revision.graph_ids[graph]
