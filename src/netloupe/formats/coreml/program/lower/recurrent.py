"""Recurrent layers. Their input is steps × batch × features, and the states of two directions are concatenated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.formats.coreml.program.lower.operands import operand, optional, weight
from netloupe.ops import Activation, Builder, Concat, Flatten, Layer, Recurrent, Slot, Transpose, Unsqueeze
from netloupe.ops.compose import filled, flip, reorder_gates, split_evenly, stack
from netloupe.ops.dims import product
from netloupe.ops.products import GATES
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_SIGMOID, _TANH, _HARD_SIGMOID = Activation("sigmoid"), Activation("tanh"), Activation("hard_sigmoid", 0.2, 0.5)
_ACTIVATIONS = {
    "sigmoid": _SIGMOID,
    "tanh": _TANH,
    "scaled_tanh": _TANH,  # the operation can't state the factors, so they are 1
    "relu": Activation("relu"),
    "hard_sigmoid": _HARD_SIGMOID,
    "sigmoid_hard": _HARD_SIGMOID,
    "linear": Activation("leaky_relu", 1.0),
}
_FUNCTIONS = {
    "rnn": {"activation": _TANH},
    "gru": {"recurrent_activation": _SIGMOID, "activation": _TANH},
    "lstm": {"recurrent_activation": _SIGMOID, "cell_activation": _TANH, "activation": _TANH},
}
"""The attributes that name a cell's activations, in ONNX's order, with the usual ones."""
_CELLS: Mapping[str, Literal["rnn", "gru", "lstm"]] = {"rnn": "rnn", "gru": "gru", "lstm": "lstm"}
_GATE_ORDERS = {"gru": ("rhz", "zrh"), "lstm": ("ifoc", "iofc")}


@lowers(*_CELLS)
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A recurrent layer. One that runs in reverse returns its steps in the order in which it processes them."""
    cell = _CELLS[layer.operator.rule]
    directions = ("forward", "reverse", "bidirectional") if cell == "lstm" else ("forward", "reverse")
    x, direction = layer.input(), layer.choice("direction", {name: name for name in directions})
    suffixes = ("", "_back") if direction == "bidirectional" else ("",)
    size = with_rank(operand(layer, "weight_hh").shape, 2)[1]
    rows = product((GATES[cell], size))

    def gates(name: str, orders: tuple[str, str] | None = _GATE_ORDERS.get(cell)) -> Slot:
        each = weight(layer, graph, name, x)
        return reorder_gates(graph, each, 0, *orders) if orders else each

    def bias(suffix: str) -> Slot:
        """One direction's bias in ONNX's form. With an `input_bias`, a GRU adds `bias` to the recurrent product."""
        names = ("input_bias", "bias") if resets_after or optional(layer, "input_bias") else (f"bias{suffix}", "")
        parts = (gates(name) if optional(layer, name) else filled(graph, (rows,), 0, x.dtype) for name in names)
        return graph.add(Concat(0), *parts)

    def peepholes(suffix: str) -> Slot:
        if optional(layer, f"peephole{suffix}") is None:
            return filled(graph, (product((3, size)),), 0, x.dtype)
        return gates(f"peephole{suffix}", ("ifo", "iof"))

    def state(name: str) -> Slot:
        return stack(graph, split_evenly(graph, weight(layer, graph, name, x), 1, len(suffixes)), 0)

    def has_any(*names: str) -> bool:
        return any(optional(layer, name + suffix) for name in names for suffix in suffixes)

    resets_after = cell == "gru" and layer.flag("reset_after")
    functions = {name: layer.choice(name, _ACTIVATIONS, usual) for name, usual in _FUNCTIONS[cell].items()}
    op = Recurrent(
        cell,
        size,
        "bidirectional" if len(suffixes) == 2 else "forward",
        () if functions == _FUNCTIONS[cell] else tuple(functions.values()),
        linear_before_reset=resets_after,
        cell_clip=layer.optional_real("clip") if cell == "lstm" else None,
    )
    steps, *states = graph.add_all(
        op,
        flip(graph, x, [0]) if direction == "reverse" else x,
        *(stack(graph, [gates(name + suffix) for suffix in suffixes], 0) for name in ("weight_ih", "weight_hh")),
        stack(graph, list(map(bias, suffixes)), 0) if has_any("bias", "input_bias") else None,
        None,
        state("initial_h"),
        state("initial_c") if cell == "lstm" else None,
        stack(graph, list(map(peepholes, suffixes)), 0) if has_any("peephole") else None,
    )
    last = [graph.add(Flatten(1, 2), graph.add(Transpose((1, 0, 2)), each)) for each in states]
    if not layer.flag("output_sequence"):
        return [graph.add(Unsqueeze((0,)), last[0]), *last]
    return [graph.add(Flatten(2, 3), graph.add(Transpose((0, 2, 1, 3)), steps)), *last]
