"""Recurrent layers against loops over their cells, and against their two directions."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.diff.sources import Source, values
from tests.diff.test_decompositions import across_formats
from tests.diff.test_verdicts import agree, lines
from tests.onnx.builders import graph, info

STEPS, BATCH, INPUTS, WIDTH = 3, 2, 5, 4
SHAPE = STEPS, BATCH, INPUTS
GATES = {"LSTM": 4, "GRU": 3}


def weights(cell, directions=1):
    rows = GATES[cell] * WIDTH
    shapes = (rows, INPUTS), (rows, WIDTH), (2 * rows,)
    return [values(f"weight {at}", directions, *shape) * 8 for at, shape in enumerate(shapes)]


def layer(cell, direction="forward"):
    net, settings = Source({}), {"linear_before_reset": 1} if cell == "GRU" else {}
    given = weights(cell, 1 + (direction == "bidirectional"))
    y = net("layer", cell, "x", *given, hidden_size=WIDTH, direction=direction, **settings)
    return net.finished({"x": SHAPE}, y)


def lstm_cell(net, given, fed_back):
    net("gates", "Split", net("sum", "Add", given, fed_back), axis=1, outputs=4)
    admit, output, forget = (net(f"gate{at}", "Sigmoid", f"gates.{at}" if at else "gates") for at in range(3))
    new = net("new", "Mul", admit, net("candidate", "Tanh", "gates.3"))
    memory = net("memory", "Add", new, net("kept", "Mul", forget, "c"))
    return [net("hidden", "Mul", net("squashed", "Tanh", memory), output), memory]


def gru_cell(net, given, fed_back):
    net("a", "Split", given, axis=1, outputs=3)
    net("b", "Split", fed_back, axis=1, outputs=3)
    update = net("update", "Sigmoid", net("sum", "Add", "a", "b"))
    reset = net("reset", "Sigmoid", net("sum1", "Add", "a.1", "b.1"))
    candidate = net("candidate", "Tanh", net("sum2", "Add", "a.2", net("kept", "Mul", reset, "b.2")))
    return [net("hidden", "Sub", candidate, net("change", "Mul", update, net("step", "Sub", candidate, "h")))]


def loop(cell, changes, is_reversed=False):
    (kernel,), (recurrence,), (bias,) = weights(cell)
    biases, states = np.split(bias, 2), ["h", "c"][: 1 + (cell == "LSTM")]
    body, net = Source(changes), Source(changes)
    position = body("position", "Sub", np.array(STEPS - 1), "i") if is_reversed else "i"
    start = body("start", "Mul", body("listed", "Reshape", position, [1]), [BATCH])
    given = body("rows", "Slice", "projected", start, body("end", "Add", start, [BATCH]), [0])
    given = body("given", "Reshape", given, [BATCH, len(kernel)])
    fed_back = body("fed back", "Gemm", "h", recurrence, biases[1], transB=1)
    following = (lstm_cell if cell == "LSTM" else gru_cell)(body, given, fed_back)
    results = [body("on", "Identity", "go"), *following, body("each", "Identity", following[0])]
    inputs = [info("i", [], TensorProto.INT64), info("go", [], TensorProto.BOOL), *map(info, states)]

    net("projected", "Gemm", net("flat", "Reshape", "x", [-1, INPUTS]), kernel, biases[0], transB=1)
    starts = [np.zeros((BATCH, WIDTH), np.float32)] * len(states)
    step = graph(body.nodes, inputs, body.weights, results)
    net("loop", "Loop", np.array(STEPS), np.array(True), *starts, body=step, outputs=len(states) + 1)
    y = net("stacked", "Unsqueeze", f"loop.{len(states)}", [1])
    y = net("turned", "Slice", y, [-1], [-99], [0], [-1]) if is_reversed else y
    return net.finished({"x": SHAPE}, y)


@pytest.mark.parametrize("direction", ["forward", "reverse"])
@pytest.mark.parametrize("cell", GATES)
def test_a_loop_over_a_cell_is_the_layer_in_its_direction(cell, direction):
    looped = loop(cell, {}, is_reversed=direction == "reverse")
    assert agree(layer(cell, direction), looped, SHAPE)
    result = across_formats(layer(cell, direction), looped)
    assert (result.verdict, lines(result)) == ("same", [])
    other = "forward" if direction == "reverse" else "reverse"
    assert lines(across_formats(layer(cell, other), looped)) == [[f"direction: {other} → {direction}"]]


def reads(*operands):
    return {"operands": lambda *_: operands}


@pytest.mark.parametrize(
    ("cell", "changes"),
    [
        ("LSTM", {"kept": reads("gate0", "c"), "new": reads("gate2", "candidate")}),
        ("LSTM", {"kept": reads("gate2", "h")}),
        ("LSTM", {"squashed": reads("c")}),
        ("LSTM", {"candidate": {"op": "Relu"}}),
        ("LSTM", {"each": reads("memory")}),
        ("LSTM", {"fed back": {"operands": lambda _, *rest: ("c", *rest)}}),
        ("LSTM", {"start": reads("listed", [1])}),
        ("LSTM", {"loop": {"operands": lambda count, go, h, c: (count, go, h, c + 1)}}),
        ("GRU", {"step": reads("h", "candidate")}),
        ("GRU", {"sum2": reads("b.2", "kept"), "kept": reads("reset", "a.2")}),
        ("GRU", {"change": reads("reset", "step")}),
        ("GRU", {"sum": reads("a.1", "b")}),
    ],
)
def test_a_loop_with_a_mistake_is_different(cell, changes):
    assert not agree(layer(cell), loop(cell, changes), SHAPE)
    assert across_formats(layer(cell), loop(cell, changes)).verdict == "different"


@pytest.mark.parametrize(("second", "verdict"), [("reverse", "same"), ("forward", "different")])
def test_a_bidirectional_layer_is_its_two_directions(second, verdict):
    net, both = Source({}), weights("LSTM", 2)
    halves = [
        net(f"half{at}", "LSTM", "x", *(each[at : at + 1] for each in both), hidden_size=WIDTH, direction=direction)
        for at, direction in enumerate(("forward", second))
    ]
    pair = layer("LSTM", "bidirectional"), net.finished({"x": SHAPE}, net("y", "Concat", *halves, axis=1))
    assert agree(*pair, SHAPE) == (verdict == "same")
    assert across_formats(*pair).verdict == verdict


@pytest.mark.parametrize("cell", GATES)
@pytest.mark.parametrize(("changes", "verdict"), [({}, "same"), ({"candidate": {"op": "Sigmoid"}}, "different")])
def test_a_layer_of_one_step_is_its_cell(cell, changes, verdict):
    whole, spelled, shape = Source({}), Source(changes), (1, BATCH, INPUTS)
    for net in (whole, spelled):
        net("h", "Sin", net("part", "Slice", net("rows", "Squeeze", "x", [0]), [0], [WIDTH], [1]))
        net("c", "Cos", "part")
    states = [whole(f"first {state}", "Unsqueeze", state, [0]) for state in "hc"[: 1 + (cell == "LSTM")]]
    settings = {"linear_before_reset": 1} if cell == "GRU" else {}
    whole("y", "Squeeze", whole("layer", cell, "x", *weights(cell), "", *states, hidden_size=WIDTH, **settings), [0, 1])
    (kernel,), (recurrence,), (bias,) = weights(cell)
    first, second = np.split(bias, 2)
    first, second = (first + second, second * 0) if cell == "LSTM" else (first, second)
    given = spelled("given", "Gemm", "rows", kernel, first, transB=1)
    fed_back = spelled("fed back", "Gemm", "h", recurrence, second, transB=1)
    hidden = (lstm_cell if cell == "LSTM" else gru_cell)(spelled, given, fed_back)[0]
    pair = whole.finished({"x": shape}, "y"), spelled.finished({"x": shape}, hidden)
    assert agree(*pair, shape) == (verdict == "same")
    assert across_formats(*pair).verdict == verdict
