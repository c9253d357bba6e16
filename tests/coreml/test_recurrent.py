"""The recurrent layers against NumPy, written from the equations in NeuralNetwork.proto."""

import numpy as np
import pytest

import netloupe
from netloupe.inference import lowering_of
from netloupe.ops import Recurrent
from tests.coreml.builders import constant, layer, lstm_weights, network, noise
from tests.coreml.running import assert_layer

STEPS, BATCH, FEATURES, WIDTH = 4, 2, 3, 5
X, H, C = noise(STEPS, BATCH, FEATURES), noise(BATCH, WIDTH), noise(BATCH, WIDTH, seed=1)
SIZES = {"inputVectorSize": FEATURES, "outputVectorSize": WIDTH}
USUAL = ["Sigmoid", "Tanh", "Tanh"]


def five(x):
    return np.reshape(x, (-1, BATCH, np.shape(x)[-1], 1, 1))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, h, c, w, forget=0, coupled=False, clip=50):
    def total(gate, state):
        linear = step @ w[f"{gate}WeightMatrix"].T + h @ w[f"{gate}RecursionMatrix"].T + w[f"{gate}BiasVector"]
        return linear + w.get(f"{gate}PeepholeVector", 0) * state

    results = []
    for step in x:  # noqa: B007
        i = sigmoid(total("inputGate", c))
        f = 1 - i if coupled else sigmoid(total("forgetGate", c) + forget)
        c = np.clip(c * f + i * np.tanh(total("blockInput", 0)), -clip, clip)
        results.append(h := np.tanh(c) * sigmoid(total("outputGate", c)))
    return np.array(results), h, c


@pytest.mark.parametrize("activation", ["Tanh", "ReLU", ("LinearActivation", 1, 0)])
def test_a_plain_cell_clips_its_sums_at_50(activation):
    w, r, b = noise(WIDTH, FEATURES) * 60, noise(WIDTH, WIDTH), noise(WIDTH)
    function = {"Tanh": np.tanh, "ReLU": lambda x: np.maximum(x, 0)}.get(activation, lambda x: x)
    results = [H]
    for step in X:
        results.append(function(np.clip(step @ w.T + results[-1] @ r.T + b, -50, 50)))
    stated = {"weightMatrix": w, "recursionMatrix": r, "biasVector": b, "hasBiasVector": True, "sequenceOutput": True}
    expected = five(results[1:]), five(results[-1])
    assert_layer("SimpleRecurrent", [five(X), five(H)], expected, activation=[activation], **stated, **SIZES)


def test_a_gru_resets_its_state_before_the_product():
    gates, shapes = ("updateGate", "resetGate", "outputGate"), {"WeightMatrix": FEATURES, "RecursionMatrix": WIDTH}
    w = {gate + what: noise(WIDTH, size, seed=i) for i, gate in enumerate(gates) for what, size in shapes.items()}
    h = np.zeros_like(H)
    for step in X:
        z, r = (
            np.clip(0.2 * (step @ w[f"{g}WeightMatrix"].T + h @ w[f"{g}RecursionMatrix"].T) + 0.5, 0, 1)
            for g in gates[:2]
        )
        h = (1 - z) * np.tanh(step @ w["outputGateWeightMatrix"].T + (h * r) @ w["outputGateRecursionMatrix"].T) + z * h
    node = assert_layer("GRU", [five(X)], five(h), activations=[("SigmoidHard", 0.2, 0.5), "Tanh"], **w, **SIZES)
    assert node.macs == STEPS * BATCH * 3 * WIDTH * (FEATURES + WIDTH)


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("clip", [0.25, 50])
def test_an_lstm_with_states_peepholes_and_a_clip(is_reversed, clip):
    """coremltools' own tests show that a reversed layer gives its results in the order of computing."""
    w = lstm_weights(FEATURES, WIDTH, peepholes=True)
    expected = tuple(map(five, lstm(X[::-1] if is_reversed else X, H, C, w, forget=1, clip=clip)))
    flags = dict.fromkeys(("sequenceOutput", "hasBiasVectors", "hasPeepholeVectors", "forgetBias"), True)
    stated = {"activations": USUAL, "reverseInput": is_reversed, "cellClipThreshold": clip}
    assert_layer("UniDirectionalLSTM", list(map(five, (X, H, C))), expected, **flags, **stated, **w, **SIZES)


def test_an_lstm_may_couple_its_gates():
    w = lstm_weights(FEATURES, WIDTH)
    stated = {"activations": USUAL, "hasBiasVectors": True, "coupledInputAndForgetGate": True}
    assert_layer(
        "UniDirectionalLSTM", [five(X)], five(lstm(X, 0 * H, 0 * C, w, coupled=True)[1]), **stated, **w, **SIZES
    )


@pytest.mark.parametrize("gives_sequence", [False, True])
def test_a_bidirectional_lstm(gives_sequence):
    own, other = lstm_weights(FEATURES, WIDTH), lstm_weights(FEATURES, WIDTH, "backward")
    forward, backward = lstm(X, H, C, own), lstm(X[::-1], C, H, dict(zip(own, other.values(), strict=True)))
    joined = np.concatenate([forward[0], backward[0][::-1]] if gives_sequence else [forward[1], backward[1]], -1)
    expected = tuple(map(five, (joined, *forward[1:], *backward[1:])))
    stated = {"activationsForwardLSTM": USUAL, "activationsBackwardLSTM": USUAL, "sequenceOutput": gives_sequence}
    inputs = list(map(five, (X, H, C, C, H)))
    assert_layer("BiDirectionalLSTM", inputs, expected, hasBiasVectors=True, **stated, **own, **other, **SIZES)


@pytest.mark.parametrize(("steps", "start", "clip"), [(50, 0, None), (51, 0, 50), (4, 47, 50)])
def test_a_cell_clip_that_cannot_be_reached_is_left_out(steps, start, clip):
    """Otherwise no LSTM would be the same as the one that it was converted from."""
    stated = {"activations": USUAL, "hasBiasVectors": True, **lstm_weights(FEATURES, WIDTH), **SIZES}
    layers = [
        constant("flat", np.full(WIDTH, start)),
        layer("ExpandDims", ["flat"], ["state"], axes=[0, 1, 3, 4]),
        layer("UniDirectionalLSTM", ["x", "state", "state"], **stated),
    ]
    node = netloupe.load(network(layers, {"x": [steps, 1, FEATURES, 1, 1]})).graph.nodes[-1]
    assert [op.cell_clip for op, _ in lowering_of(node).steps_of(Recurrent)] == [clip]
