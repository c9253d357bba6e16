"""PyTorch's RNN, GRU and LSTM: several layers, each in one or two directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from netloupe.ops import Activation, Builder, Concat, Flatten, Recurrent, Slot, Squeeze, Unsqueeze
from netloupe.ops.compose import reorder_gates, split_evenly, stack, swap_axes

Cell = Literal["rnn", "gru", "lstm"]
CELLS: Mapping[str, Cell] = {"rnn": "rnn", "gru": "gru", "lstm": "lstm"}
"""The cell of `Recurrent` for each layer kind."""
MAX_LAYERS = 64
_GATE_ORDERS = {"gru": ("rzh", "zrh"), "lstm": ("ifco", "iofc")}
"""For each cell, the order of the gates in PyTorch and in `Recurrent`."""


class CellWeights(NamedTuple):
    """The weights of one layer in one direction."""

    weight_ih: Slot
    weight_hh: Slot
    bias_ih: Slot | None = None
    bias_hh: Slot | None = None
    weight_hr: Slot | None = None


def recurrent(
    graph: Builder,
    cell: Cell,
    x: Slot,
    layers: Sequence[Sequence[CellWeights]],
    hidden_size: int,
    *,
    states: Sequence[Slot] = (),
    lengths: Slot | None = None,
    batch_first: bool = False,
    uses_relu: bool = False,
) -> list[Slot]:
    """Run the layers, and return the output and the final states. `states` are the initial hidden and cell states."""
    has_batch = x.shape is None or len(x.shape) != 2
    if not has_batch:
        x, *states = (graph.add(Unsqueeze((1,)), each) for each in (x, *states))
    elif batch_first and x.shape is not None:
        x = swap_axes(graph, x, 0, 1)
    firsts = [split_evenly(graph, state, 0, len(layers)) for state in states]
    lasts = []
    for number, directions in enumerate(layers):
        op = Recurrent(
            cell,
            hidden_size,
            "bidirectional" if len(directions) == 2 else "forward",
            (Activation("relu"),) if uses_relu else (),
            linear_before_reset=cell == "gru",
        )
        kernel, recurrence, bias, projection = _stacked(graph, cell, directions)
        first_hidden, first_cell = [*(parts[number] for parts in firsts), None, None][:2]
        operands = kernel, recurrence, bias, lengths, first_hidden, first_cell, None, projection
        steps, *last = graph.add_all(op, x, *operands)
        if len(directions) == 1:
            x = graph.add(Squeeze((1,)), steps)
        else:
            x = graph.add(Flatten(2, 3), swap_axes(graph, steps, 1, 2))
        lasts.append(last)
    final = [graph.add(Concat(0), *parts) for parts in zip(*lasts, strict=True)]
    if not has_batch:
        return [graph.add(Squeeze((1,)), each) for each in (x, *final)]
    return [swap_axes(graph, x, 0, 1) if batch_first else x, *final]


def _stacked(graph: Builder, cell: Cell, directions: Sequence[CellWeights]) -> list[Slot | None]:
    """The kernel, the recurrence, the bias and the projection, as `Recurrent` takes them."""
    *by_gate, projection = (
        stack(graph, list(filter(None, each)), 0) if all(each) else None for each in zip(*directions, strict=True)
    )
    if cell in _GATE_ORDERS:
        by_gate = [weight and reorder_gates(graph, weight, 1, *_GATE_ORDERS[cell]) for weight in by_gate]
    kernel, recurrence, input_bias, hidden_bias = by_gate
    bias = graph.add(Concat(1), input_bias, hidden_bias) if input_bias and hidden_bias else None
    return [kernel, recurrence, bias, projection]
