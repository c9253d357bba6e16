"""Recurrent layers. They take sequence × batch × features × 1 × 1, and store each gate's weights separately."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any, Literal

from netloupe.errors import ModelError
from netloupe.formats.coreml.network.lower.activations import FUNCTIONS
from netloupe.formats.coreml.network.lower.operands import REAL, data, real, weight
from netloupe.model import Dim, Node
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Expand,
    Flatten,
    Layer,
    Recurrent,
    ShapeError,
    Slot,
    Split,
    Unsqueeze,
)
from netloupe.ops.compose import filled, flip, reshape, stack, swap_axes
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

Cell = Literal["rnn", "gru", "lstm"]
_CELLS: dict[str, Cell] = {
    "SimpleRecurrent": "rnn",
    "GRU": "gru",
    "UniDirectionalLSTM": "lstm",
    "BiDirectionalLSTM": "lstm",
}
_GATES = {  # in ONNX's order
    "rnn": ("",),
    "gru": ("updateGate", "resetGate", "outputGate"),
    "lstm": ("inputGate", "outputGate", "forgetGate", "blockInput"),
}
_SIGMOID, _TANH = Activation("sigmoid"), Activation("tanh")
_USUAL = {"rnn": (_TANH,), "gru": (_SIGMOID, _TANH), "lstm": (_SIGMOID, _TANH, _TANH)}
_SUM_BOUND = 50.0
"""Core ML clips an activation's input to this bound. That has no effect on an activation that saturates earlier."""
_MAX_LAYERS_TRACED, _MAX_ELEMENTS_READ = 8, 2**16


@lowers(*_CELLS)
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    cell, width = _CELLS[layer.operator.rule], layer.count("outputVectorSize")
    sides = ("", "backward") if layer.operator.rule == "BiDirectionalLSTM" else ("",)
    x = data(layer, graph)
    steps, batch, *_ = with_rank(x.shape, 5)
    activations, is_reversed = _activations(layer, graph, cell), layer.flag("reverseInput")
    saturates = all(each.function in ("sigmoid", "tanh") or _is_hard_sigmoid(each) for each in activations)
    op = Recurrent(
        cell,
        width,
        "bidirectional" if len(sides) == 2 else "reverse" if is_reversed else "forward",
        () if activations == _USUAL[cell] else activations,
        None if saturates else _SUM_BOUND,
        couples_input_and_forget=layer.flag("coupledInputAndForgetGate"),
        cell_clip=_cell_clip(layer, steps, saturates) if cell == "lstm" else None,
    )
    count = 2 if cell == "lstm" else 1
    states = [_state(layer, graph, op, batch, range(1 + i, 1 + count * len(sides), count)) for i in range(count)]
    kernel, recurrence = (
        _gates(layer, graph, sides, _GATES[cell], f"{each}Matrix") for each in ("Weight", "Recursion")
    )
    operands = [kernel, recurrence, _bias(layer, graph, sides, cell, width), None, *states]
    if layer.flag("hasPeepholeVectors"):
        operands.append(_gates(layer, graph, sides, _GATES[cell][:3], "PeepholeVector"))
    every_step, *last = graph.add_all(op, graph.add(Flatten(2, 4), x), *operands)
    result = every_step if layer.flag("sequenceOutput") else graph.add(Unsqueeze((0,)), last[0])
    if is_reversed and layer.flag("sequenceOutput"):  # the results stay in the order in which they were computed
        result = flip(graph, result, [0])
    result = graph.add(Flatten(2, 3), swap_axes(graph, result, 1, 2))
    halves = [graph.add_all(Split(0, (1, 1)), each) if len(sides) == 2 else (each,) for each in last]
    outputs = [result, *(state for side in zip(*halves, strict=True) for state in side)]
    return [graph.add(Unsqueeze((3, 4)), each) for each in outputs[: layer.output_count]]


def _is_hard_sigmoid(each: Activation) -> bool:
    return each.function == "hard_sigmoid" and abs(each.alpha) * _SUM_BOUND >= 1 + abs(each.beta)


def _activations(layer: Layer, graph: Builder, cell: Cell) -> tuple[Activation, ...]:
    stated = layer.raw("activation") or layer.raw("activations") or layer.raw("activationsForwardLSTM") or []
    if (layer.raw("activationsBackwardLSTM") or stated) != stated:
        graph.inexact("its two directions have different activations")
    if len(stated) != len(_USUAL[cell]):
        raise ShapeError(f"needs {len(_USUAL[cell])} activations, but has {len(stated)}", "invalid-attribute")
    return tuple(_activation(graph, each) for each in stated)


def _activation(graph: Builder, stated: Any) -> Activation:
    name, numbers = next(iter(stated.items())) if isinstance(stated, dict) else (stated, [])
    if name in FUNCTIONS:
        return Activation(FUNCTIONS[name], *numbers)
    # Builders leave both numbers out where they mean no activation at all.
    if name != "LinearActivation" or numbers not in ([1, 0], [0, 0]):
        graph.inexact(f"no other format's recurrent layer has its activation, {name}")
    return Activation("leaky_relu", 1.0)


def _gates(layer: Layer, graph: Builder, sides: Sequence[str], gates: Sequence[str], what: str) -> Slot:
    """The weights of all gates, as directions × rows."""

    def label(side: str, gate: str) -> str:
        name = gate + what
        return side + name[0].upper() + name[1:] if side else name[0].lower() + name[1:]

    return stack(graph, [graph.add(Concat(0), *(weight(layer, label(s, g)) for g in gates)) for s in sides], 0)


def _bias(layer: Layer, graph: Builder, sides: Sequence[str], cell: Cell, width: int) -> Slot | None:
    """The bias in ONNX's form, as two halves that are added. The second holds the 1 that `forgetBias` adds."""
    is_stored = layer.flag("hasBiasVector") or layer.flag("hasBiasVectors")
    if not is_stored and not layer.flag("forgetBias"):
        return None
    gates, adds_one = _GATES[cell], layer.flag("forgetBias")
    zeros = filled(graph, (len(sides), product((len(gates), width))), 0, REAL)
    second = [filled(graph, (len(sides), width), gate == "forgetGate", REAL) for gate in gates] if adds_one else [zeros]
    return graph.add(Concat(1), _gates(layer, graph, sides, gates, "BiasVector") if is_stored else zeros, *second)


def _state(layer: Layer, graph: Builder, op: Recurrent, batch: Dim, ports: range) -> Slot | None:
    """The first hidden or cell state: directions × batch × width. `ports` has its input for each direction."""
    given = list(map(layer.optional_input, ports))
    if not any(given) and not op.cell_clip:
        return None
    shape = (1, batch, op.hidden_size)

    def one(x: Slot | None) -> Slot:
        if x is None:
            return filled(graph, shape, 0, REAL)
        if (
            batch != 1 and product(x.shape or (None,)) == op.hidden_size
        ):  # an optional input that is made for one sample
            return graph.add(Expand(shape), reshape(graph, real(graph, x), (1, 1, op.hidden_size)))
        return reshape(graph, real(graph, x), shape)

    parts = list(map(one, given))
    return graph.add(Concat(0), *parts) if len(parts) > 1 else parts[0]


def _cell_clip(layer: Layer, steps: Dim, saturates: bool) -> float | None:
    """An LSTM's cell clip; `None` if it can't be reached, since with saturating activations a step adds at most 1."""
    bound = layer.real("cellClipThreshold")
    starts = [_largest_constant(value.producer) for value in layer.node.inputs[2::2]]
    return None if saturates and isinstance(steps, int) and max(starts, default=0) + steps <= bound else bound


def _largest_constant(node: Node | None) -> float:
    """The largest magnitude in a layer's result, if that is a constant that has only been rearranged."""
    for _ in range(_MAX_LAYERS_TRACED):
        if node is None or node.kind not in ("unsqueeze", "reshape", "split", "tile", "expand", "permute", "slice"):
            break
        node = node.inputs[0].producer if node.inputs else None
    if node and node.kind == "fill":
        return abs(float(node.get("value", 0)))
    tensor = node.stored_weights[0] if node and node.kind == "constant" and node.stored_weights else None
    if tensor and tensor.data and tensor.size and tensor.size <= _MAX_ELEMENTS_READ and not tensor.quantization:
        with contextlib.suppress(ModelError):
            return max(map(abs, tensor.data.numbers(tensor.size)))
    return math.inf
