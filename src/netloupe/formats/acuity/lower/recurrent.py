"""LSTMs and GRUs, over a sequence or for one step. Each gate has weights of its own, with a column for each cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.formats.acuity.lower.common import of_rank
from netloupe.formats.acuity.lower.parameters import count
from netloupe.model import Details, Shape, format_shape
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Flatten,
    Layer,
    Pad,
    Recurrent,
    ShapeError,
    Slot,
    Squeeze,
    Transpose,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import swap_axes
from netloupe.ops.dims import difference, product, total
from netloupe.rules import Lowerings

lowers = Lowerings()

_SIGMOID, _TANH = Activation("sigmoid"), Activation("tanh")
_ACTIVATIONS = {"sigmoid": _SIGMOID, "tanh": _TANH, "relu": Activation("relu")}


def _is_cell(layer: Layer) -> bool:
    return layer.operator.rule.endswith("_cell")


def _sequence(layer: Layer, graph: Builder) -> Slot:
    """The input as steps × batch × features."""
    x, leading = layer.input(), 1 if _is_cell(layer) else 2
    x = of_rank(x, leading + 1) if x.shape is None else x
    if x.rank <= leading:
        details: Details = {"shape": x.shape, "value": x.rank, "minimum": leading + 1, "unit": "axes"}
        message = f"needs an input with at least {leading + 1} axes, but gets {format_shape(x.shape)}"
        raise ShapeError(message, details=details)
    if x.rank > leading + 1:
        x = graph.add(Flatten(leading), x)
    if _is_cell(layer):
        return graph.add(Unsqueeze((0,)), x)
    return x if layer.flag("time_major") else swap_axes(graph, x, 0, 1)


def _first_state(layer: Layer, graph: Builder, index: int, shape: Shape) -> Slot | None:
    state = layer.optional_input(index)
    if state is None:
        return None
    if state.shape != shape:
        graph.inexact(f"its input {index + 1} is not a state for each sample")
        return None
    return graph.add(Unsqueeze((0,)), state)


def _results(layer: Layer, graph: Builder, outputs: Sequence[Slot]) -> list[Slot]:
    states = [graph.add(Squeeze((0,)), state) for state in outputs[1:]]
    if _is_cell(layer) or not layer.flag("return_sequences"):
        return [states[0], *states]
    steps = graph.add(Squeeze((1,)), outputs[0])
    return [steps if layer.flag("time_major") else swap_axes(graph, steps, 0, 1), *states]


def _weights(layer: Layer, shapes: Mapping[str, Shape], gates: str) -> dict[str, Slot]:
    """The gates' weights by name. Each name is a key of `shapes` followed by a gate's letter."""
    return {start + gate: layer.weight(start + gate, shape) for start, shape in shapes.items() for gate in gates}


def _joined(graph: Builder, parts: Sequence[Slot]) -> Slot:
    """The gates' matrices or vectors as ONNX has them: one direction, and a row for each cell of each gate."""
    joined = graph.add(Concat(-1), *parts)
    return graph.add(Unsqueeze((0,)), graph.add(Transpose((1, 0)), joined) if joined.rank == 2 else joined)


def _activations(layer: Layer, cell: Literal["lstm", "gru"]) -> tuple[Activation, ...]:
    gates = _SIGMOID
    if layer.defines("recurrent_activation"):
        options = {"sigmoid": _SIGMOID, "hard_sigmoid": Activation("hard_sigmoid", 0.2, 0.5)}
        gates = layer.choice("recurrent_activation", options, _SIGMOID)
    state = layer.choice("activation", _ACTIVATIONS, _TANH)
    if (gates, state) == (_SIGMOID, _TANH):
        return ()
    return (gates, state, state) if cell == "lstm" else (gates, state)


@lowers("lstm", "lstm_cell")
def lstm(layer: Layer, graph: Builder) -> list[Slot]:
    x, cells, projected = _sequence(layer, graph), count(layer, "weights"), layer.integer("num_proj", 0)
    steps, batch, features = x.known_shape
    width, is_coupled = projected or cells, layer.flag("use_cifg")
    gates = "fco" if is_coupled else "ifco"
    weights = _weights(layer, {"w": (features, cells), "h": (width, cells), "b": (cells,)}, gates)
    projection = None
    if projected:
        projection = _joined(graph, [layer.weight("wp", (cells, projected))])
        layer.weight("bp", (projected,))
        graph.inexact("ONNX's LSTM has no projection with a bias")
    layer.ignore("peephole")  # the toolkit reads use_peepholes instead
    if layer.flag("use_peepholes"):
        weights |= _weights(layer, {"c": (cells,)}, gates.replace("c", ""))
    if layer.flag("use_layer_norm_lstm"):
        _weights(layer, {"ln_": (cells,)}, gates)
        graph.inexact("ONNX's LSTM does not normalise its gates")
    if layer.real("cell_clip", 0.0) > 0:
        graph.inexact("ONNX's LSTM does not clip its cell state")
    if layer.text("activation", "tanh") != "tanh":
        graph.inexact("the toolkit computes tanh, although its activation says otherwise")
    if batch != 1 and layer.flag("time_major"):
        graph.inexact("how the toolkit orders several sequences whose steps come first is not known")
    if forget_bias := layer.real("forget_bias", 0.0):
        weights["bf"] = graph.binary("add", weights["bf"], forget_bias)
    if is_coupled:  # the input gate is 1 - sigmoid(f), which is sigmoid(-f)
        weights |= {f"{s}i": graph.add(Unary("neg"), weights[f"{s}f"]) for s in "whbc" if f"{s}f" in weights}
    kernel, recurrence, bias = (_joined(graph, [weights[start + gate] for gate in "iofc"]) for start in "whb")
    bias = graph.add(Pad(((0, 0), (0, 4 * cells))), bias)
    peepholes = _joined(graph, [weights[f"c{gate}"] for gate in "iof"]) if "cf" in weights else None
    states = _first_state(layer, graph, 1, (batch, width)), _first_state(layer, graph, 2, (batch, cells))
    op = Recurrent("lstm", cells, activations=_activations(layer, "lstm"))
    outputs = graph.add_all(op, x, kernel, recurrence, bias, None, *states, peepholes, projection)
    if is_coupled:
        graph.macs = difference(graph.macs, product((steps, batch, cells, total((features, width)))))
    return _results(layer, graph, outputs)


@lowers("gru", "gru_cell")
def gru(layer: Layer, graph: Builder) -> list[Slot]:
    x, units = _sequence(layer, graph), count(layer, "num_units")
    _, batch, features = x.known_shape
    shapes = {"k_i": (features, units), "k_r": (units, units), "b_i": (units,), "b_r": (units,)}
    weights = _weights(layer, shapes, "zrh")
    kernel, recurrence, bias = (
        _joined(graph, [weights[start + gate] for start in starts for gate in "zrh"])
        for starts in (["k_i"], ["k_r"], ["b_i", "b_r"])
    )
    layer.ignore("implementation", "linear_before_reset")  # the toolkit reads reset_after instead
    op = Recurrent("gru", units, activations=_activations(layer, "gru"), linear_before_reset=layer.flag("reset_after"))
    state = _first_state(layer, graph, 1, (batch, units))
    return _results(layer, graph, graph.add_all(op, x, kernel, recurrence, bias, None, state))
