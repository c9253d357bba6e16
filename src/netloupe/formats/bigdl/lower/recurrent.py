"""Recurrent layers. Their weights have no names in the file, so each cell's are told apart by their order."""

from __future__ import annotations

from typing import Literal, NamedTuple

from netloupe.formats.bigdl.lower.settings import number, require, with_assumed_rank
from netloupe.model import Fact
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Layer,
    Recurrent,
    Slot,
    Squeeze,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import filled, reorder_gates, swap_axes
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_TANH, _SIGMOID = Activation("tanh"), Activation("sigmoid")
_ACTIVATIONS = {
    "Tanh": _TANH,
    "Sigmoid": _SIGMOID,
    "ReLU": Activation("relu"),
    "HardSigmoid": Activation("hard_sigmoid", 0.2, 0.5),
    "SoftSign": Activation("softsign"),
}


class _Cell(NamedTuple):
    kind: Literal["rnn", "gru", "lstm"]
    gates: str
    """The cell's gates, in ONNX's order and with ONNX's letters."""
    weights: str
    """The weights, in the order of the modules that hold them. Each is a letter for its role, and then its gates.

    W multiplies the input and R the hidden state, B and D are their biases, and P is a peephole.
    """


_CELLS = {
    "RnnCell": _Cell("rnn", "h", "Wh Bh Rh Dh"),
    "GRU": _Cell("gru", "zrh", "Wrzh Brzh Rrz Rh"),
    "LSTM": _Cell("lstm", "iofc", "Wicfo Bicfo Ricfo"),
    "LSTMPeephole": _Cell("lstm", "iofc", "Wifco Bifco Rc Pi Ri Pf Rf Po Ro"),
}


def _cell(layer: Layer) -> _Cell:
    name = layer.raw("cell")
    if not isinstance(name, str) or name not in _CELLS:
        raise UnknownShapeError(f"there is no shape rule for its cell, {name!s:.60}")
    return _CELLS[name]


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Slot:
    cell, is_decoder = _cell(layer), layer.states("seqLength")
    features, width = layer.integer("inputSize"), number(layer, "hiddenSize", "outputSize")
    x = with_assumed_rank(graph, layer.input(), 2 if is_decoder else 3)
    shape = with_rank(x.shape, 2 if is_decoder else 3)
    require(shape[-1], features, "input features")
    if why := _why_not_standard(layer):
        output = shape[0], layer.integer("seqLength") if is_decoder else shape[1], width
        macs = product((*output, len(cell.gates), features + width))
        return graph.opaque(why, [x], Fact(output, x.dtype), macs=macs)[0]
    layer.ignore("featDim")
    kernel, recurrence, bias, peepholes = _weights(layer, graph, cell, features, width)
    op = Recurrent(cell.kind, width, activations=_activations(layer, cell))
    y = graph.add(op, swap_axes(graph, x, 0, 1), kernel, recurrence, bias, None, None, None, peepholes)
    return swap_axes(graph, graph.add(Squeeze((1,)), y), 0, 1)


def _why_not_standard(layer: Layer) -> str:
    if layer.states("seqLength"):
        return "it feeds each output back as the next input"
    if layer.real("p", 0.0):
        return "its cell has dropout, which BigDL keeps on in evaluation mode"
    return "it has batch normalisation inside" if layer.flag("bnorm") else ""


@lowers("masked_recurrent")
def masked_recurrent(layer: Layer, graph: Builder) -> Slot:
    graph.inexact("it was made to skip steps that are all zeros, which BigDL saves only in part")
    return recurrent(layer, graph)


def _activations(layer: Layer, cell: _Cell) -> tuple[Activation, ...]:
    main = layer.choice("activation", {**_ACTIVATIONS, None: _TANH}, _TANH)
    gate = layer.choice("innerActivation", {**_ACTIVATIONS, None: _SIGMOID}, _SIGMOID)
    if (main, gate) == (_TANH, _SIGMOID):
        return ()
    return {"rnn": (main,), "gru": (gate, main), "lstm": (gate, main, main)}[cell.kind]


def _weights(layer: Layer, graph: Builder, cell: _Cell, features: int, width: int) -> list[Slot | None]:
    """ONNX's W, R, B and P."""
    left_out = {"B": not layer.flag("isInputWithBias", True), "D": not layer.flag("isHiddenWithBias", True)}
    order = [name for name in cell.weights.split() if not left_out.get(name[0])]
    columns = {"W": (features,), "R": (width,)}
    stored = [
        (name[0], name[1:], layer.weight(index, (len(name[1:]) * width, *columns.get(name[0], ()))))
        for index, name in enumerate(order)
    ]

    def joined(role: str, wanted: str) -> Slot | None:
        parts = [slot for letter, _, slot in stored if letter == role]
        if not parts:
            return None
        gates = "".join(gates for letter, gates, _ in stored if letter == role)
        whole = graph.add(Concat(0), *parts) if len(parts) > 1 else parts[0]
        return whole if gates == wanted else reorder_gates(graph, whole, 0, gates, wanted)

    kernel, recurrence, *biases = (joined(role, cell.gates) for role in "WRBD")
    zeros = filled(graph, (len(cell.gates) * width,), 0.0, stored[0][2].dtype)
    bias = graph.add(Concat(0), *(part or zeros for part in biases))
    return [part and graph.add(Unsqueeze((0,)), part) for part in (kernel, recurrence, bias, joined("P", "iof"))]
