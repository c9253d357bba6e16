"""Layers in execution order, joined by the values that they share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from netloupe.model.facts import Table
from netloupe.model.tensor import Tensor, distinct

if TYPE_CHECKING:
    from netloupe.model.finding import Finding
    from netloupe.model.node import Node
    from netloupe.model.shape import Shape
    from netloupe.model.value import Value

_EMPTY_TABLE = Table[Any]()


class Graph:
    """A list of layers in execution order, with the graph's inputs and outputs.

    Building a graph sets each value's producer and consumers. A node belongs to one graph only.
    """

    def __init__(
        self,
        name: str,
        nodes: Sequence[Node],
        inputs: Sequence[Value] = (),
        outputs: Sequence[Value] | None = None,
        loose_weights: Sequence[Tensor] = (),
    ) -> None:
        """`outputs` defaults to the values that no layer reads. `loose_weights` are weights that belong to no layer."""
        self.name = name
        self.nodes = nodes
        self.inputs = inputs
        self.loose_weights = loose_weights
        self.lists_outputs = outputs is not None
        self.effects: Collection[Node] = ()
        """The layers that are kept for their side effects although no output needs them, such as assertions."""
        self.has_modules = False
        """Whether the layers' scopes are the author's modules, which show the architecture better than
        single layers.
        """
        self.parent: Node | None = None
        """For a subgraph, the layer that contains it."""
        self.table: Table[Any] = _EMPTY_TABLE
        """The results of shape inference so far. `analyse` completes them."""
        self.findings: Sequence[Finding] = ()
        """The findings of shape inference."""
        self.is_analysed = False
        self.analysis_is_slow = False
        """True if working out the shapes needs a heavy import, so that a viewer should draw first."""
        self.sample_costs: Callable[[], Any] = lambda: None
        """Returns the cached `analysis.sized_costs.SizedCosts` for one sample, or `None` if all sizes are fixed."""
        self._analysis: Callable[[Graph], None] | None = None
        self._lock: AbstractContextManager[object] = nullcontext()
        self._is_waiting = False
        unread = self._link()
        self.outputs = outputs = [value for value in unread if not value.absent] if outputs is None else outputs
        for value in outputs:
            value.graph = value.graph or self

    def _link(self) -> Iterable[Value]:
        """Set each value's graph, producer and consumers. Returns the values that are written but never read."""
        unread: dict[Value, None] = {}
        for value in self.inputs:
            value.graph = self
        for index, node in enumerate(self.nodes):
            node.graph, node.index = self, index
            for value in node.inputs:
                if value.graph is None:
                    value.graph = self
                if not value.consumers:
                    value.consumers.append(node)
                    unread.pop(value, None)
                elif value.consumers[-1] is not node:
                    value.consumers.append(node)
            port = 0
            for value in node.outputs:
                value.graph, value.producer, value.port = self, node, port
                port += 1  # noqa: SIM113 (`enumerate` for each layer takes longer)
                if not value.consumers:
                    unread[value] = None
            if node.subgraphs:
                for subgraph in node.subgraphs.values():
                    subgraph.parent = subgraph.parent or node
        return unread

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, {len(self.nodes)} nodes)"

    def defer_analysis(self, analysis: Callable[[Graph], None], lock: AbstractContextManager[object]) -> None:
        """Set the function that `analyse` runs. The lock must be re-entrant, and shared by all graphs of a model."""
        self._analysis, self._lock = analysis, lock

    def analyse(self) -> Table[Any]:
        """Infer shapes and costs, once. Other threads wait; a shape rule that calls this gets the partial results."""
        if self.is_analysed:
            return self.table
        with self._lock:
            if self._analysis and self.parent and self.parent.graph and not self._is_waiting:
                # A subgraph's input shapes come from its parent layer, so it is inferred with the outer graph.
                self._is_waiting = True
                self.parent.graph.analyse()
            analysis, self._analysis = self._analysis, None
            if analysis and not self.is_analysed:
                analysis(self)
        return self.table

    def with_bodies(self) -> list[Graph]:
        """This graph and all its subgraphs, at any depth."""
        graphs = [self]
        seen = {self}
        for graph in graphs:
            for body in (body for node in graph.nodes if node.subgraphs for body in node.subgraphs.values()):
                if body not in seen:
                    seen.add(body)
                    graphs.append(body)
        return graphs

    @property
    def given_shapes(self) -> dict[str, Shape]:
        """The sizes that the user has given, by input name."""
        return {value.name: value.given_shape for value in self.inputs if value.given_shape is not None}

    def alike_layers(self) -> dict[Node, int]:
        """One layer for each `Node.alike_key`, with the number of layers that have that key. Other layers count 1.

        Layers with the same key share no weights, so a total can multiply each layer's figure by its count.
        """
        keys = [node.alike_key or node for node in self.nodes]
        layers = dict(zip(keys, self.nodes, strict=True))
        return {layers[key]: count for key, count in Counter(keys).items()}

    def weight_owners(self) -> dict[Tensor, Node | None]:
        """Each weight of this graph and its subgraphs, with the first layer that uses it; `None` for a loose weight."""
        owners: dict[Tensor, Node | None] = {}
        for graph in self.with_bodies():
            for node in graph.nodes:
                for tensor in node.weights:
                    owners.setdefault(tensor, node)
            for tensor in graph.loose_weights:
                owners.setdefault(tensor, None)
        return owners

    @property
    def weights(self) -> list[Tensor]:
        """The graph's weights. A weight that several layers share is listed once."""
        tensors: list[Tensor] = []
        for node in self.nodes:
            tensors += node.weights if node.stored_weights is None else node.stored_weights
        tensors += self.loose_weights
        return distinct(tensors)

    @property
    def uncounted(self) -> list[Node]:
        """The layers whose MACs or parameters can't be worked out."""
        return [node for node in self.nodes if node.macs is None or node.parameters is None]

    @property
    def with_unknown_weights(self) -> list[Node]:
        """The layers whose parameters can't be worked out. In a file of weights alone, only these are uncounted."""
        return [node for node in self.nodes if node.parameters is None]
