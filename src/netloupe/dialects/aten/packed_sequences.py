"""PyTorch's packed sequences: all first steps, then all second steps, and so on, without padding.

`batch_sizes` says how many sequences have each step. The longest sequence comes first.
"""

from __future__ import annotations

from netloupe.dialects.aten.indexing import marked_places
from netloupe.dialects.aten.movement import flatten
from netloupe.dialects.aten.sizes import Size, count_up_to, length_of
from netloupe.dialects.aten.tensors import full
from netloupe.ops import Builder, Concat, CumSum, Gather, Reduce, Slot, Unsqueeze, Where
from netloupe.ops.compose import cast, select


def pack(graph: Builder, x: Slot, lengths: Slot) -> list[Slot]:
    """Pack padded sequences of the shape steps × batch × …. Returns the data and the batch sizes."""
    steps = graph.add(Unsqueeze((1,)), count_up_to(graph, length_of(graph, x, 0)))
    present = graph.binary("less", steps, cast(graph, lengths, "int64"))
    counts = _count(graph, present, 1)
    return [without_padding(graph, x, present), graph.add(Gather(0), counts, _marked(graph, counts))]


def presence(graph: Builder, batch_sizes: Slot, batch: Size) -> Slot:
    """A boolean matrix of steps × batch that says whether each sequence has each step."""
    return graph.binary("less", count_up_to(graph, batch), graph.add(Unsqueeze((1,)), batch_sizes))


def lengths_of(graph: Builder, present: Slot) -> Slot:
    return _count(graph, present, 0)


def without_padding(graph: Builder, x: Slot, present: Slot) -> Slot:
    return graph.add(Gather(0), flatten(graph, x, 0, 1), _marked(graph, flatten(graph, present, 0, 1)))


def spread_out(graph: Builder, data: Slot, present: Slot) -> Slot:
    """Unpack to steps × batch × …. The padding holds copies of other rows, not a fill value."""
    counts = graph.add(Unsqueeze((1,)), _count(graph, present, 1))
    starts = graph.binary("sub", graph.add(CumSum(0), counts), counts)
    ends = graph.binary("add", starts, graph.add(CumSum(1), cast(graph, present, "int64")))
    return graph.add(Gather(0), data, graph.binary("sub", ends, 1))


def pad(graph: Builder, data: Slot, batch_sizes: Slot, steps: Size, value: Slot) -> list[Slot]:
    """Unpack to steps × batch × …, and also return the lengths. `steps` defaults to the longest sequence's length."""
    batch = select(graph, batch_sizes, 0, 0)
    if steps is not None:
        batch_sizes = graph.add(Concat(0), batch_sizes, full(graph, [steps], 0, "int64"))
        batch_sizes = graph.add(Gather(0), batch_sizes, count_up_to(graph, steps))
    present = presence(graph, batch_sizes, batch)
    mask = graph.add(Unsqueeze(tuple(range(2, data.rank + 1))), present) if data.rank > 1 else present
    return [graph.add(Where(), mask, spread_out(graph, data, present), value), lengths_of(graph, present)]


def _count(graph: Builder, present: Slot, axis: int) -> Slot:
    return graph.add(Reduce("sum", (axis,)), cast(graph, present, "int64"))


def _marked(graph: Builder, vector: Slot) -> Slot:
    return select(graph, marked_places(graph, vector), 0, 0)
