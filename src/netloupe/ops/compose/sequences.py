"""Building blocks of recurrent layers and attention."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.ops.builder import Builder
from netloupe.ops.compose.movement import split_evenly, swap_axes
from netloupe.ops.dims import per_group
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Concat
from netloupe.ops.pointwise import Activation
from netloupe.ops.products import Attention
from netloupe.ops.reshaping import Flatten, Reshape
from netloupe.ops.shapes import size_along


def reorder_gates(graph: Builder, weight: Slot, axis: int, stored: str, wanted: str) -> Slot:
    """Reorder the gates along `axis` of a recurrent layer's weight: `reorder_gates(…, "ifoc", "iofc")`."""
    gates = split_evenly(graph, weight, axis, len(stored))
    return graph.add(Concat(axis), *(gates[stored.index(letter)] for letter in wanted))


def lstm_step(graph: Builder, cell: Slot, sums: Sequence[Slot], order: str) -> tuple[Slot, Slot]:
    """The next hidden and cell states, from the gates' pre-activation sums. `order` names the gates, as in "ifoc"."""
    gates = {
        letter: graph.add(Activation("tanh" if letter == "c" else "sigmoid"), each)
        for letter, each in zip(order, sums, strict=True)
    }
    cell = graph.binary("add", graph.binary("mul", gates["f"], cell), graph.binary("mul", gates["i"], gates["c"]))
    return graph.binary("mul", gates["o"], graph.add(Activation("tanh"), cell)), cell


def split_heads(graph: Builder, x: Slot, heads: int) -> Slot:
    """Reshape … × steps × features, with the heads' features side by side, to … × heads × steps × features."""
    width = per_group(size_along(x.known_shape, -1), heads, "features")
    return swap_axes(graph, graph.add(Reshape((*[0] * (x.rank - 1), heads, width), copies_zeros=True), x), -3, -2)


def join_heads(graph: Builder, x: Slot) -> Slot:
    """The reverse of `split_heads`."""
    return graph.add(Flatten(-2, -1), swap_axes(graph, x, -3, -2))


def attend(graph: Builder, op: Attention, heads: int, query: Slot, key: Slot, value: Slot, mask: Slot | None) -> Slot:
    """Multi-head attention on inputs of the shape … × steps × features, with the heads' features side by side."""
    return join_heads(graph, graph.add(op, *(split_heads(graph, x, heads) for x in (query, key, value)), mask))
