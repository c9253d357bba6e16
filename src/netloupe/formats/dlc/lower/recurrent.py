"""Version 4's LSTM and GRU, which take each gate's weights as an input of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from netloupe.formats.dlc.lower.common import operand, optional_operand
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Concat, Layer, Recurrent, Slot, Squeeze, Unsqueeze
from netloupe.ops.compose import filled, swap_axes
from netloupe.ops.dims import product, total
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_DIRECTIONS: dict[int | None, Literal["forward", "reverse"]] = {None: "forward", 0: "forward", 1: "reverse"}

# The numbers of the inputs, in ONNX's order of gates: input, output, forget, cell.
_LSTM_KERNELS, _LSTM_RECURRENCES, _LSTM_BIASES = (16, 3, 1, 2), (17, 6, 4, 5), (21, 9, 7, 8)
_LSTM_PEEPHOLES, _LSTM_STATES, _LSTM_PROJECTION = (18, 20, 19), (10, 11), 22
# Update, reset, new.
_GRU_KERNELS, _GRU_RECURRENCES, _GRU_BIASES, _GRU_STATE = (1, 2, 3), (4, 5, 6), range(7, 13), 13


def _for_one_direction(graph: Builder, x: Slot | None) -> Slot | None:
    return x and graph.add(Unsqueeze((0,)), x)


def _matrices(layer: Layer, graph: Builder, indices: Sequence[int]) -> Slot | None:
    return _for_one_direction(graph, graph.add(Concat(0), *(operand(layer, graph, index) for index in indices)))


def _vectors(layer: Layer, graph: Builder, indices: Sequence[int | None], size: Dim) -> Slot | None:
    """The gates' vectors, concatenated. A vector that is left out counts as zeros."""
    given = [None if index is None else optional_operand(layer, graph, index) for index in indices]
    if not any(given):
        return None
    zeros = filled(graph, (size,), 0, layer.input().dtype) if None in given else None
    return _for_one_direction(graph, graph.add(Concat(0), *(vector or zeros for vector in given)))


def _run(layer: Layer, graph: Builder, op: Recurrent, *operands: Slot | None) -> list[Slot]:
    """The results of all steps, in the input's order of axes, and then the last states as ONNX has them."""
    x, is_time_major = layer.input(), layer.flag("time_major")
    is_one_step = x.shape is not None and x.rank == 2
    if is_one_step:
        x = graph.add(Unsqueeze((0,)), x)
    elif not is_time_major and x.shape is not None:
        x = swap_axes(graph, x, 0, 1)
    steps, *states = graph.add_all(op, x, *operands)
    steps = graph.add(Squeeze((0, 1) if is_one_step else (1,)), steps)
    return [steps if is_one_step or is_time_major else swap_axes(graph, steps, 0, 1), *states]


def _coupled_lstm(layer: Layer, graph: Builder, cells: Dim, width: Dim) -> Sequence[Slot]:
    x = layer.input()
    shape = x.shape or (None, None)
    batch = shape[1] if len(shape) == 3 and layer.flag("time_major") else shape[0]
    matrices = filter(None, map(layer.optional_input, (*_LSTM_KERNELS, *_LSTM_RECURRENCES, _LSTM_PROJECTION)))
    macs = product((*shape[:-1], total(product(matrix.known_shape) for matrix in matrices)))
    facts = (Fact(each, x.dtype) for each in (x.shape and (*shape[:-1], width), (batch, cells), (batch, width)))
    return graph.opaque("it is not known how it works without an input gate", [x], *facts, macs=macs)


@lowers("lstm")
def lstm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    cells, width = with_rank(layer.input(_LSTM_RECURRENCES[2]).shape, 2)
    if layer.optional_input(_LSTM_KERNELS[0]) is None:
        return _coupled_lstm(layer, graph, cells, width)
    steps, hidden, cell = _run(
        layer,
        graph,
        Recurrent("lstm", cells, layer.choice("direction", _DIRECTIONS, "forward")),
        _matrices(layer, graph, _LSTM_KERNELS),
        _matrices(layer, graph, _LSTM_RECURRENCES),
        _vectors(layer, graph, [*_LSTM_BIASES, *[None] * 4], cells),  # ONNX has a second bias for each gate
        None,
        *(_for_one_direction(graph, optional_operand(layer, graph, index)) for index in _LSTM_STATES),
        _vectors(layer, graph, _LSTM_PEEPHOLES, cells),
        _for_one_direction(graph, optional_operand(layer, graph, _LSTM_PROJECTION)),
    )
    return steps, graph.add(Squeeze((0,)), cell), graph.add(Squeeze((0,)), hidden)


@lowers("gru")
def gru(layer: Layer, graph: Builder) -> Sequence[Slot]:
    with_rank(layer.input().shape, 3)
    width = with_rank(layer.input(_GRU_RECURRENCES[0]).shape, 2)[1]
    direction = layer.choice("direction", _DIRECTIONS, "forward")
    return _run(
        layer,
        graph,
        Recurrent("gru", width, direction, linear_before_reset=layer.flag("linear_before_reset")),
        _matrices(layer, graph, _GRU_KERNELS),
        _matrices(layer, graph, _GRU_RECURRENCES),
        _vectors(layer, graph, _GRU_BIASES, width),
        None,
        optional_operand(layer, graph, _GRU_STATE),
    )
