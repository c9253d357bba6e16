"""LSTM and RNN. Time comes first, and the bottom `cont` multiplies the state before each step: 0 starts a sequence.

ONNX's recurrent layers can't do that, so a short layer is lowered step by step.
"""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.caffe.lower.settings import width, with_shape
from netloupe.formats.caffe.lower.weights import Blobs, blobs
from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import conflicts
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Dense,
    Expand,
    Layer,
    Pad,
    ReadState,
    Recurrent,
    Reshape,
    ShapeError,
    Slot,
    Squeeze,
    Unsqueeze,
    WriteState,
)
from netloupe.ops.compose import lstm_step, reorder_gates, reshape, split_evenly
from netloupe.ops.dims import product, total
from netloupe.ops.op import like
from netloupe.ops.products import GATES
from netloupe.rules import Lowerings

lowers = Lowerings()

_MAX_UNROLLED = 256


@lowers("lstm", "rnn")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, flags, hidden = layer.input(0), layer.input(1), width(layer, graph)
    if x.shape is not None and (x.rank < 2 or conflicts(x.shape[:2], flags.shape)):
        shapes = f"{format_shape(x.shape)} and {format_shape(flags.shape)}"
        details: Details = {"shape": x.shape, "other_shape": flags.shape}
        raise ShapeError(f"needs steps × streams first in both bottoms, but gets {shapes}", details=details)
    op = Recurrent("lstm" if layer.operator.rule == "lstm" else "rnn", hidden)
    steps, streams = (None, None) if x.shape is None else x.shape[:2]
    features = None if x.shape is None else product(x.shape[2:])
    static = layer.optional_input(2)
    static_features = None if static is None or static.shape is None else product(static.shape[1:])
    rows = product((GATES[op.cell], hidden))
    weights = blobs(
        layer,
        input_weight=(rows, features),
        bias=(rows,),
        static_weight=(rows, static_features),
        hidden_weight=(rows, hidden),
        output_weight=(hidden, hidden),
        output_bias=(hidden,),
    )
    x = reshape(graph, x, (steps, streams, features))
    try:
        outputs = _lower(layer, graph, op, x, flags, weights)
    except ShapeError as error:  # the sizes of the tops don't depend on the other bottoms
        facts = Fact((steps, streams, hidden), x.dtype), Fact((1, streams, hidden), x.dtype)
        outputs = list(graph.opaque(str(error), layer.inputs(), *facts))
    # The static input is multiplied once, not in each step.
    graph.macs = total(
        product((1 if label == "static_weight" else steps, streams, *(weight.shape or (None,))))
        for label, weight in weights.items()
        if label.endswith("weight")
    )
    return [outputs[min(top, len(outputs) - 1)] for top in range(layer.output_count)]


def _lower(layer: Layer, graph: Builder, op: Recurrent, x: Slot, flags: Slot, weights: Blobs) -> list[Slot]:
    steps, streams, _ = x.known_shape
    kernel, has_static = weights["input_weight"], "static_weight" in weights
    if has_static:
        static = graph.add(Reshape((0, -1), copies_zeros=True), layer.input(2))
        x = graph.add(Concat(2), x, graph.add(Expand((steps, streams, 1)), static))
        kernel = graph.add(Concat(1), kernel, weights["static_weight"])
    kernel, recurrence, bias = (_for_onnx(graph, op, w) for w in (kernel, weights["hidden_weight"], weights["bias"]))
    bias = graph.add(Pad(((0, 0), (0, product((GATES[op.cell], op.hidden_size))))), bias)
    # Unrolling takes many operations, so do it only for a layer that has weights and so can be converted.
    if isinstance(steps, int) and 0 < steps <= _MAX_UNROLLED and layer.has_weight("hidden_weight"):
        variables = [] if layer.flag("expose_hidden") else _variable_names(layer, op)
        states = _first_states(layer, graph, op, streams, variables, 2 + has_static)
        y, *states = _step_by_step(graph, op, steps, x, flags, (kernel, recurrence, bias), states)
        for name, state in zip(variables, states, strict=False):
            graph.add_all(WriteState(name), state)
    else:
        graph.inexact(f"its cont can be followed only with its weights, and for at most {_MAX_UNROLLED} steps")
        y, *states = graph.add_all(op, x, kernel, recurrence, bias)
        y = graph.add(Squeeze((1,)), y)
    if op.cell == "rnn":
        y = graph.add(Activation("tanh"), graph.add(Dense(), y, weights["output_weight"], weights["output_bias"]))
    return [y, *states]


def _for_onnx(graph: Builder, op: Recurrent, weight: Slot) -> Slot:
    return graph.add(Unsqueeze((0,)), reorder_gates(graph, weight, 0, "ifoc", "iofc") if op.cell == "lstm" else weight)


def _variable_names(layer: Layer, op: Recurrent) -> list[str]:
    """The names of the variables in which a layer keeps its states between inferences, unless it exposes them."""
    node = layer.node
    owner = node.outputs[0].name if node.outputs and not node.in_place else f"{node.name}#{node.index}"
    return [f"{owner}/{state}" for state in ("hidden", "cell")[: 1 + (op.cell == "lstm")]]


def _first_states(
    layer: Layer, graph: Builder, op: Recurrent, streams: Dim, variables: Sequence[str], first_bottom: int
) -> list[Slot]:
    shape = 1, streams, op.hidden_size
    if variables:
        return [graph.add(ReadState(name, Fact(shape, layer.input().dtype))) for name in variables]
    return [reshape(graph, layer.input(first_bottom + index), shape) for index in range(1 + (op.cell == "lstm"))]


def _step_by_step(
    graph: Builder, op: Recurrent, steps: int, x: Slot, flags: Slot, weights: Sequence[Slot], states: Sequence[Slot]
) -> list[Slot]:
    """Unroll the layer. Returns the hidden states of all steps, and then the final states."""
    flags, outputs = graph.add(Unsqueeze((2,)), with_shape(flags, x.known_shape[:2])), []
    for step, flag in zip(split_evenly(graph, x, 0, steps), split_evenly(graph, flags, 0, steps), strict=True):
        states = graph.add_all(op, step, *weights, None, *(graph.binary("mul", state, flag) for state in states))[1:]
        outputs.append(states[0])
    return [graph.add(Concat(0), *outputs), *states]


@lowers("lstm_unit")
def lstm_unit(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """One LSTM step, from the cell state and the pre-activation sums of the four gates."""
    before = layer.input(0)
    try:
        continued = graph.binary("mul", before, graph.add(Reshape((1, -1, 1)), layer.input(2)))
        hidden, cell = lstm_step(graph, continued, split_evenly(graph, layer.input(1), 2, 4), "ifoc")
        if conflicts(cell.shape, before.shape):
            raise ShapeError("its gates do not fit its cell state")
    except ShapeError as error:
        return graph.opaque(str(error), layer.inputs(), *[like(before.fact)] * layer.output_count)
    return [with_shape(y, before.shape) for y in (cell, hidden)]
