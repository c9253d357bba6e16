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

_NOTHING_YET = Table[Any]()


class Graph:
    """Building one sets each value's producer and consumers. A node belongs to one graph only."""

    def __init__(
        self,
        name: str,
        nodes: Sequence[Node],
        inputs: Sequence[Value] = (),
        outputs: Sequence[Value] | None = None,
        loose_weights: Sequence[Tensor] = (),
    ) -> None:
        """Without `outputs`, they are the values that nothing reads. `loose_weights` belong to no layer."""
        self.name = name
        self.nodes = nodes
        self.inputs = inputs
        self.loose_weights = loose_weights
        self.lists_outputs = outputs is not None
        self.effects: Collection[Node] = ()
        """The layers that are meant to be there although no output needs them, such as assertions and updates."""
        self.has_modules = False
        """Whether its layers' scopes are the author's modules, which show the architecture better than they do."""
        self.parent: Node | None = None
        """The layer whose body this is."""
        self.table: Table[Any] = _NOTHING_YET
        """What has been worked out so far. `analyse` completes it."""
        self.findings: Sequence[Finding] = ()
        """What working out the shapes has found."""
        self.is_analysed = False
        self.analysis_is_slow = False
        """True if working out the shapes needs a heavy import, so that a viewer should draw first."""
        self.sample_costs: Callable[[], Any] = lambda: None
        """Its `analysis.sized_costs.SizedCosts` for one sample, worked out once; `None` if its sizes are all fixed."""
        self._analysis: Callable[[Graph], None] | None = None
        self._lock: AbstractContextManager[object] = nullcontext()
        self._is_waiting = False
        unread = self._link()
        self.outputs = outputs = [value for value in unread if not value.absent] if outputs is None else outputs
        for value in outputs:
            value.graph = value.graph or self

    def _link(self) -> Iterable[Value]:
        """Returns the values that layers write and none reads."""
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
        """Set what `analyse` does. The lock is re-entrant, and the same for all graphs of a model."""
        self._analysis, self._lock = analysis, lock

    def analyse(self) -> Table[Any]:
        """Work out shapes and costs, once. Other threads wait; a rule that asks meanwhile sees what is known so far."""
        if self.is_analysed:
            return self.table
        with self._lock:
            if self._analysis and self.parent and self.parent.graph and not self._is_waiting:
                # A body's shapes are those that its layer gives it, so they come with the outer graph's.
                self._is_waiting = True
                self.parent.graph.analyse()
            analysis, self._analysis = self._analysis, None
            if analysis and not self.is_analysed:
                analysis(self)
        return self.table

    def with_bodies(self) -> list[Graph]:
        """This graph, and all that its layers call."""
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
        """One of each set of layers that their reader knows to be alike, with the size of the set; all others with 1.

        Layers that are alike share no weights, so totals can go by these and multiply.
        """
        keys = [node.alike_key or node for node in self.nodes]
        layers = dict(zip(keys, self.nodes, strict=True))
        return {layers[key]: count for key, count in Counter(keys).items()}

    def weight_owners(self) -> dict[Tensor, Node | None]:
        """Each weight here and in the bodies, with the first layer that has it."""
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
        """Each tensor once."""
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
        """The layers whose parameters can't be worked out. In a file without wiring, no others are uncounted."""
        return [node for node in self.nodes if node.parameters is None]
