"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.formats.onnx.lower.activations import FUNCTIONS
from netloupe.formats.onnx.lower.kept import keep
from netloupe.ops import Activation, Builder, Layer, Recurrent, Slot, Transpose
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_CELLS: Mapping[str, Literal["rnn", "gru", "lstm"]] = {"gru": "gru", "lstm": "lstm"}
_DIRECTIONS: Mapping[str | None, Literal["forward", "reverse", "bidirectional"]] = {
    None: "forward",
    "forward": "forward",
    "reverse": "reverse",
    "bidirectional": "bidirectional",
}
_USUAL_ACTIVATIONS = {"rnn": ("Tanh",), "gru": ("Sigmoid", "Tanh"), "lstm": ("Sigmoid", "Tanh", "Tanh")}


def _activations(layer: Layer, cell: str, directions: int) -> tuple[Activation, ...] | None:
    """A cell's activations; `None` if the directions use different ones, or if they have parameters."""
    usual = _USUAL_ACTIVATIONS[cell]
    names = (layer.states("activations") and layer.texts("activations")) or usual * directions
    first = names[: len(usual)]
    if names[: len(usual) * directions] != first * directions or len(first) < len(usual):
        return None
    if not all(name in FUNCTIONS and not FUNCTIONS[name][1] for name in first):
        return None
    layer.ignore("activation_alpha", "activation_beta")
    return () if first == usual else tuple(Activation(FUNCTIONS[name][0]) for name in first)


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return run_cell(layer, graph, layer.input(0), layer.input(1), layer.input(2))


def run_cell(layer: Layer, graph: Builder, x: Slot, kernel: Slot, recurrence: Slot) -> Sequence[Slot]:
    """Run the recurrent layer with `x`, `kernel` and `recurrence` as its first three inputs."""

    def turned(slot: Slot, *order: int) -> Slot:
        return graph.add(Transpose(order), slot)

    bias, lengths, hidden, last_cell, peepholes = (layer.optional_input(index) for index in range(3, 8))
    cell = _CELLS.get(layer.kind, "rnn")
    if batch_first := layer.flag("layout"):
        x = turned(x, 1, 0, 2)
        hidden, last_cell = (state and turned(state, 1, 0, 2) for state in (hidden, last_cell))
    layer.ignore("output_sequence")  # only says whether the first output is needed
    direction = layer.choice("direction", _DIRECTIONS, "forward")
    activations = _activations(layer, cell, 2 if direction == "bidirectional" else 1)
    op = Recurrent(
        cell,
        layer.integer("hidden_size", 0) or with_rank(recurrence.shape, 3)[2],
        direction,
        activations or (),
        layer.optional_real("clip"),
        layer.flag("linear_before_reset"),
        layer.flag("input_forget"),
    )
    operands = x, kernel, recurrence, bias, lengths, hidden, last_cell, peepholes
    if activations is None:
        inferred = op.infer(x.fact, kernel.fact, recurrence.fact)
        graph.report(inferred.problem)
        dropped = {"layout": None, "output_sequence": None}
        steps, *states = keep(layer, graph, *inferred.outputs, macs=inferred.macs, inputs=operands, changes=dropped)
    else:
        steps, *states = graph.add_all(op, *operands)
    return [turned(steps, 2, 0, 1, 3), *(turned(s, 1, 0, 2) for s in states)] if batch_first else [steps, *states]
