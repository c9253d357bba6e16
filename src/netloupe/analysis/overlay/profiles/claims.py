"""Assigns layers to kernels. A profile names few of a fused kernel's layers, so the rest come from the graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

from netloupe.analysis.overlay.profiles.profile import Kernel
from netloupe.catalog import kinds
from netloupe.model import Graph, Node

EPILOGUE = kinds.ACTIVATIONS | kinds.CHANNEL_AFFINE | {"add", "mul"}
"""What runtimes apply to the result of a convolution or a matrix product in the same kernel."""

_MAX_INNER_READERS = 16


class Claims:
    """Which kernel computes each layer. `kernels` are in execution order. A layer is "free" until one claims it."""

    def __init__(self, graph: Graph, kernels: Sequence[Kernel]) -> None:
        self.graph, self.kernels = graph, kernels
        self.places = {kernel: place for place, kernel in enumerate(kernels)}
        self.owners = {node: kernel for kernel in reversed(kernels) for node in kernel.layers}
        self.producers = _data_producers(graph)
        """The producers of each layer that depends on the input data. Other layers are folded before the model runs."""
        self.consumers: dict[Node, list[Node]] = {node: [] for node in self.producers}
        for node, producers in self.producers.items():
            for producer in producers:
                self.consumers[producer].append(node)
        self.update_order()

    def claim(self, kernel: Kernel, node: Node) -> None:
        kernel.layers.append(node)
        self.owners.setdefault(node, kernel)

    def is_free(self, node: Node) -> bool:
        return node in self.producers and node not in self.owners

    def update_order(self) -> None:
        """Work out between which kernels each layer must have run."""
        self._after = self._bounds(self.producers, self.producers, max, -1)
        self._before = self._bounds(reversed(self.producers), self.consumers, min, len(self.kernels))

    def _bounds(
        self, nodes: Iterable[Node], links: Mapping[Node, list[Node]], pick: Callable[[list[int]], int], start: int
    ) -> dict[Node, int]:
        bounds: dict[Node, int] = {}
        for node in nodes:
            places = [self.places[self.owners[n]] if n in self.owners else bounds[n] for n in links[node]]
            bounds[node] = pick([start, *places])
        return bounds

    def is_in_order(self, kernel: Kernel, node: Node) -> bool:
        """Whether the kernel ran after the layer's ancestors and before its descendants."""
        return self._after[node] <= self.places[kernel] <= self._before[node]

    def extend_forwards(self, allowed: Mapping[Kernel, Container[str]], *, joins: bool = True) -> None:
        """Give free layers of the allowed kinds to the last kernel before them. `joins` admits residual sums."""
        for node, producers in self.producers.items():
            if node in self.owners or not producers or (len(producers) > 1 and not joins):
                continue
            owned = [producer for producer in producers if producer in self.owners]
            last = max(owned, key=lambda producer: self.places[self.owners[producer]], default=None)
            if last is None or (kernel := self.owners[last]) not in allowed or node.kind not in allowed[kernel]:
                continue
            is_inner = self._is_inner(last, kernel, allowed[kernel]) if joins else len(self.consumers[last]) == 1
            if is_inner and self.is_in_order(kernel, node):
                self.claim(kernel, node)

    def extend_backwards(self, allowed: Mapping[Kernel, Container[str]]) -> None:
        """Give free layers of the allowed kinds to the kernel that alone reads them, as a padding to a convolution."""
        for node in reversed(self.producers):
            readers = {self.owners.get(consumer) for consumer in self.consumers[node]}
            kernel = readers.pop() if len(readers) == 1 else None
            if kernel and node not in self.owners and node.kind in allowed.get(kernel, ()):
                self.claim(kernel, node)

    def spread(self, allowed: Mapping[Kernel, Container[str] | None]) -> None:
        """Grows all these kernels at once, both ways, so each free layer joins the nearest. `None` allows any kind."""
        waiting = [(kernel, node) for kernel in allowed for node in kernel.layers if node in self.producers]
        for kernel, node in waiting:
            own = allowed[kernel]
            before = [each for each in self.producers[node] if self._is_inner(each, kernel, own)]
            after = self.consumers[node] if self._is_inner(node, kernel, own) else []
            for other in (*before, *after):
                if self.is_free(other) and (own is None or other.kind in own) and self.is_in_order(kernel, other):
                    self.claim(kernel, other)
                    waiting.append((kernel, other))

    def _is_inner(self, node: Node, kernel: Kernel, allowed: Container[str] | None) -> bool:
        """Whether a layer's result can stay inside the kernel, because nothing outside the kernel reads it."""
        consumers = self.consumers[node]
        return allowed is None or (
            len(consumers) <= _MAX_INNER_READERS
            and all(self.owners[each] is kernel if each in self.owners else each.kind in allowed for each in consumers)
        )

    def claim_quantizers(self) -> None:
        """Gives each kernel the free Dequantize layers before its layers, and the free Quantize layers after them."""
        for node, kernel in list(self.owners.items()):
            if node.kind in kinds.CONVERSIONS:
                continue
            before = [value.producer for value in node.inputs if value.producer and value.producer.kind == "dequantize"]
            after = [consumer for consumer in self.consumers.get(node, ()) if consumer.kind == "quantize"]
            for other in (*before, *after):
                if other not in self.owners and other.graph is self.graph:
                    self.claim(kernel, other)

    def free_ancestors(self, nodes: Collection[Node]) -> list[Node]:
        """The free ones of these layers, and their ancestors that can be reached through free layers."""
        found = dict.fromkeys(node for node in nodes if self.is_free(node))
        waiting = list(found)
        for node in waiting:
            fresh = [each for each in self.producers[node] if self.is_free(each) and each not in found]
            found.update(dict.fromkeys(fresh))
            waiting += fresh
        return waiting


def _data_producers(graph: Graph) -> dict[Node, list[Node]]:
    varying = {value for value in graph.inputs if value.constant is None}
    producers: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        read = [value for value in node.inputs if value in varying]
        if (read and node.kind != "shape") or node.kind == "read_variable":
            producers[node] = list(dict.fromkeys(v.producer for v in read if v.producer and v.producer in producers))
            varying.update(node.outputs)
    return producers
