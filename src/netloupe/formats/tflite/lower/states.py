"""The variable tensors in which a recurrent layer keeps its state from one inference to the next."""

from __future__ import annotations

from netloupe.model import Dim, Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, ReadState, Slot, WriteState
from netloupe.ops.compose import reshape
from netloupe.ops.dims import differs, product


class State:
    """A layer's state input. The runtime checks only its number of elements, so it is reshaped as needed."""

    def __init__(self, layer: Layer, graph: Builder, index: int, batch: Dim, *sizes: Dim) -> None:
        self._graph, self._given = graph, layer.input(index)
        node = layer.node
        value = node.inputs[index]
        tensor = value.constant
        # A variable is the only kind of constant that has no values and is not a weight.
        is_variable = tensor is not None and tensor.data is None and tensor not in (node.stored_weights or ())
        self._name = tensor.name if tensor and is_variable else ""
        size, each = element_count(self._given.shape), element_count(sizes)
        if not self._name or size is None or not each or size % each or differs(size, product((batch, each))):
            self._name = ""
            why = f"its state {value.name} is no variable of the size that it needs"
            self.slot = graph.opaque(why, [self._given], Fact((batch, *sizes), self._given.dtype))[0]
            return
        is_fed = node.graph is not None and value in node.graph.inputs
        if is_fed and len(value.consumers) > 1:
            graph.inexact(f"it changes the input {value.name}, which other layers read too")
        current = self._given if is_fed else graph.add(ReadState(self._name, self._given.fact))
        self.slot = reshape(graph, current, (size // each, *sizes))

    def write(self, x: Slot) -> None:
        if self._name:
            self._graph.add_all(WriteState(self._name), reshape(self._graph, x, self._given.known_shape))
