"""RNN, GRU and LSTM, on one sequence of steps × features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from netloupe import ops
from netloupe.formats.ncnn.lower.operands import float_input, optional_weight, product_input, seen_as, weight
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, Slot, UnknownShapeError
from netloupe.ops.compose import reorder_gates, swap_axes
from netloupe.ops.dims import exact_quotient
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_DIRECTIONS: dict[Any, Literal["forward", "reverse", "bidirectional"]] = {
    0: "forward",
    1: "reverse",
    2: "bidirectional",
}
_CELLS: dict[Any, Literal["rnn", "gru", "lstm"]] = {1: "rnn", 3: "gru", 4: "lstm"}
"""The cell for each number of gates."""
_GATE_ORDERS = {"gru": ("rzh", "zrh"), "lstm": ("ifoc", "iofc")}
"""For each cell, the order of the gates in ncnn and in ONNX."""


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = graph.add(ops.Unsqueeze((1,)), seen_as(graph, product_input(layer, graph), 2))
    kernel, recurrence = weight(layer, "weight_xc"), weight(layer, "weight_hc")
    width = layer.count("num_output")
    hidden = layer.count("hidden_size", width)
    cell = _CELLS.get(exact_quotient(with_rank(kernel.shape, 3)[1], hidden))
    if cell is None:
        raise UnknownShapeError("its weights are not those of a known cell")
    if layer.flag("int8_scale_term"):
        graph.inexact("it quantises its hidden state anew at each step")
    op = ops.Recurrent(
        cell, hidden, layer.choice("direction", _DIRECTIONS, "forward"), linear_before_reset=cell == "gru"
    )
    if cell in _GATE_ORDERS:
        kernel, recurrence = (reorder_gates(graph, matrix, 1, *_GATE_ORDERS[cell]) for matrix in (kernel, recurrence))
    states = _initial_states(layer, graph, op.directions, (width, hidden) if cell == "lstm" else (width,))
    bias, projection = _bias(graph, weight(layer, "bias_c"), cell), optional_weight(layer, "weight_hr")
    result, *last = graph.add_all(op, x, kernel, recurrence, bias, None, *states, None, projection)
    if layer.output_count not in (1, 1 + len(last)):
        graph.inexact("it has outputs for only some of its states, and then the runtime writes none")
    joined = graph.add(ops.Flatten(1), swap_axes(graph, result, 1, 2))
    return [joined, *(graph.add(ops.Squeeze((1,)), state) for state in last[: layer.output_count - 1])]


def _bias(graph: Builder, rows: Slot, cell: str) -> Slot | None:
    """The bias in ONNX's form, one for the input and one for the state. ncnn sums them, except in a GRU's last gate."""
    if len(rows.shape or ()) != 3:
        return None
    if cell == "gru":
        reset, update, new, state = graph.add_all(ops.Split(1, (1,) * 4), rows)
        rows = graph.add(ops.Concat(1), update, reset, new, graph.add(ops.Pad(((0, 0), (2, 0), (0, 0))), state))
    else:
        rows = reorder_gates(graph, rows, 1, *_GATE_ORDERS[cell]) if cell == "lstm" else rows
        rows = graph.add(ops.Pad(((0, 0), (0, rows.known_shape[1]), (0, 0))), rows)
    return graph.add(ops.Flatten(1), rows)


def _initial_states(layer: Layer, graph: Builder, directions: int, widths: Sequence[int]) -> list[Slot | None]:
    """The initial hidden and cell states. The runtime uses them only if all of the cell's states are given."""
    states: list[Slot | None] = [None, None]
    for index, width in enumerate(widths if layer.input_count == 1 + len(widths) else ()):
        state = float_input(layer, graph, 1 + index)
        state = seen_as(graph, state, 2) if len(state.shape or ()) < 2 else state
        if conflicts(state.shape, (directions, width)):
            graph.inexact("its initial state does not have the shape that it needs")
        else:
            states[index] = graph.add(ops.Unsqueeze((1,)), state)
    return states
