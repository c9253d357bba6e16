"""The recurrent layers. As in Darknet's inference, a run is one time step, and the state lasts until the next."""

from __future__ import annotations

from netloupe import ops
from netloupe.formats.darknet.lower.activations import activate
from netloupe.formats.darknet.lower.operands import as_image, as_vector, image_sizes
from netloupe.formats.darknet.lower.products import connect, convolve
from netloupe.model import Fact
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Layer, ShapeError, Slot
from netloupe.ops.compose import lstm_step
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_ADD = ops.Binary("add")
_SIGMOID = ops.Activation("sigmoid")


def _read_state(layer: Layer, graph: Builder, name: str, like: Slot) -> Slot:
    return graph.add(ops.ReadState(f"{layer.node.name}:{name}", Fact(like.shape, like.dtype, like.fact.axes)))


def _write_state(layer: Layer, graph: Builder, name: str, x: Slot) -> Slot:
    graph.add_all(ops.WriteState(f"{layer.node.name}:{name}"), x)
    return x


def _next_state(layer: Layer, graph: Builder, state: Slot, *terms: Slot) -> Slot:
    return _write_state(layer, graph, "state", graph.add(_ADD, *terms, *[state] * layer.flag("shortcut")))


@lowers("rnn")
def rnn(layer: Layer, graph: Builder) -> Slot:
    x, hidden, activation = as_vector(graph, layer.input()), layer.count("hidden"), layer.text("activation")
    of_input = connect(layer, graph, x, hidden, activation, "input.")
    state = _read_state(layer, graph, "state", of_input)
    own_activation = {1: "logistic", 2: "loggy"}.get(layer.integer("logistic"), activation)
    state = _next_state(layer, graph, state, of_input, connect(layer, graph, state, hidden, own_activation, "self."))
    return connect(layer, graph, state, layer.count("output"), activation, "output.")


@lowers("gru")
def gru(layer: Layer, graph: Builder) -> Slot:
    x, width = as_vector(graph, layer.input()), layer.count("output")
    of_input = {gate: connect(layer, graph, x, width, part=f"input_{gate}.") for gate in "zrh"}
    state = _read_state(layer, graph, "state", of_input["z"])

    def gate(name: str, seen: Slot) -> Slot:
        return graph.add(
            _SIGMOID, graph.add(_ADD, of_input[name], connect(layer, graph, seen, width, part=f"state_{name}."))
        )

    keep, reset = gate("z", state), gate("r", state)
    candidate = gate("h", graph.binary("mul", state, reset))  # a sigmoid too, where other programs have tanh
    renewed = graph.binary("mul", graph.binary("sub", 1, keep), candidate)
    return _write_state(layer, graph, "state", graph.add(_ADD, graph.binary("mul", keep, state), renewed))


@lowers("lstm")
def lstm(layer: Layer, graph: Builder) -> Slot:
    x, width = as_vector(graph, layer.input()), layer.count("output")
    of_input = [connect(layer, graph, x, width, part=f"input_{gate}.") for gate in "figo"]
    state, cell = (_read_state(layer, graph, name, of_input[0]) for name in ("state", "cell"))
    of_state = [connect(layer, graph, state, width, part=f"state_{gate}.") for gate in "figo"]
    sums = [graph.add(_ADD, *pair) for pair in zip(of_input, of_state, strict=True)]
    state, cell = lstm_step(graph, cell, sums, "fico")
    _write_state(layer, graph, "cell", cell)
    return _write_state(layer, graph, "state", state)


def _convolve(layer: Layer, graph: Builder, x: Slot, filters: int, part: str) -> Slot:
    y = convolve(layer, graph, x, filters, (layer.integer("stride"),) * 2, f"{part}.")
    if conflicts(image_sizes(x)[2:], image_sizes(y)[2:]):
        raise ShapeError("its convolutions must keep the size of its state. Take stride=1, an odd size, and pad=1.")
    return y


@lowers("crnn")
def crnn(layer: Layer, graph: Builder) -> Slot:
    hidden = layer.count("hidden")
    of_input = _convolve(layer, graph, as_image(graph, layer.input()), hidden, "input")
    state = _read_state(layer, graph, "state", of_input)
    state = _next_state(layer, graph, state, of_input, _convolve(layer, graph, state, hidden, "self"))
    return _convolve(layer, graph, state, layer.count("output"), "output")


@lowers("conv_lstm")
def conv_lstm(layer: Layer, graph: Builder) -> Slot:
    x, filters, squash = as_image(graph, layer.input()), layer.count("output"), layer.text("lstm_activation")
    sums = {gate: [_convolve(layer, graph, x, filters, f"input_{gate}")] for gate in "figo"}
    state, cell = (_read_state(layer, graph, name, sums["f"][0]) for name in ("state", "cell"))
    if layer.flag("bottleneck"):
        graph.inexact("only Darknet's GPU code has its bottleneck")
        _convolve(layer, graph, graph.add(ops.Concat(1), state, state), filters, "state_f")
    else:
        layer.ignore("shortcut")
        for name, terms in sums.items():
            terms.append(_convolve(layer, graph, state, filters, f"state_{name}"))
    if squash != "tanh":
        graph.inexact("only Darknet's GPU code has its lstm_activation")

    def gate(name: str, cell: Slot) -> Slot:
        peeps = [_convolve(layer, graph, cell, filters, f"cell_{name}")] if layer.flag("peephole") else []
        return graph.add(_SIGMOID, graph.add(_ADD, *sums[name], *peeps))

    kept = graph.binary("mul", gate("f", cell), cell)
    added = graph.binary("mul", gate("i", cell), activate(graph, graph.add(_ADD, *sums["g"]), "tanh"))
    cell = graph.add(_ADD, kept, added)
    state = graph.binary("mul", gate("o", cell), activate(graph, cell, "tanh"))
    bound = layer.integer("state_constrain")
    _write_state(layer, graph, "cell", graph.add(ops.Clip(-bound, bound), cell) if bound else cell)
    return _write_state(layer, graph, "state", state)


@lowers("history")
def history(layer: Layer, graph: Builder) -> Slot:
    x = as_image(graph, layer.input())
    earlier = product((image_sizes(x)[1], layer.count("history_size") - 1))
    return graph.add(ops.Pad(((0, 0), (0, earlier), (0, 0), (0, 0))), x)
