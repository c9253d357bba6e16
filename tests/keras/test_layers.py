"""Layers whose meaning depends on the version, a mask or a layout, against NumPy written from their definitions."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.keras import builders as b

X = b.noise(2, 5, 4)
KERNEL, RECURRENCE, BIAS = b.noise(4, 12), b.noise(3, 12), b.noise(12)


def result(x, *layers, weights=None, version="2.15.0"):
    structure = b.sequential(b.input_2("x", *x.shape[1:], dtype=x.dtype.name), *layers)
    lists = {name: {f"w{i}:0": array for i, array in enumerate(arrays)} for name, arrays in (weights or {}).items()}
    return run(convert(netloupe.load(b.whole_2(structure, lists, version))), x)[0]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, mask=None):
    hidden, memory, outputs = np.zeros((len(x), 3)), np.zeros((len(x), 3)), []
    for step in range(x.shape[1]):
        i, f, c, o = np.split(x[:, step] @ KERNEL + hidden @ RECURRENCE + BIAS, 4, -1)
        counts = True if mask is None else mask[:, step, None]
        memory = np.where(counts, sigmoid(f) * memory + sigmoid(i) * np.tanh(c), memory)
        hidden = np.where(counts, sigmoid(o) * np.tanh(memory), hidden)
        outputs.append(hidden)
    return np.stack(outputs, 1)


@pytest.mark.parametrize(("version", "slope"), [("2.15.0", 0.2), ("3.10.0", 1 / 6)])
def test_hard_sigmoid_has_the_slope_of_its_version(version, slope):
    y = result(X, b.layer("Activation", "a", activation="hard_sigmoid"), version=version)
    np.testing.assert_allclose(y, np.clip(slope * X + 0.5, 0, 1), atol=1e-6)


def test_masked_steps_keep_the_state():
    mask = np.array([[0, 0, 1, 1, 1], [1, 0, 1, 1, 0]], bool)
    layers = b.layer("Masking", "mask"), b.layer("LSTM", "lstm", units=3, return_sequences=True)
    y = result(X * mask[..., None], *layers, weights={"lstm": [KERNEL, RECURRENCE, BIAS]})
    np.testing.assert_allclose(y, lstm(X, mask), atol=1e-5)


def test_a_mask_that_passes_code_is_not_guessed():
    layers = [
        b.layer("Masking", "mask"),
        b.layer("Lambda", "code", output_shape=[5, 4]),
        b.layer("GRU", "gru", units=3),
    ]
    model = netloupe.load(b.whole_2(b.sequential(b.input_2("x", 5, 4), *layers), {}))
    assert model.graph.nodes[-1].attributes["mask"] == "unknown"


def test_the_backward_direction_is_turned_round_again():
    both = b.layer("Bidirectional", "both", layer=b.layer("LSTM", "lstm", units=3, return_sequences=True))
    y = result(X, both, weights={"both": [KERNEL, RECURRENCE, BIAS] * 2})
    np.testing.assert_allclose(y, np.concatenate([lstm(X), lstm(X[:, ::-1])[:, ::-1]], -1), atol=1e-5)


def test_keras_1_stores_each_gate_apart():
    gates = [np.split(array, 4, -1)[gate] for gate in (0, 2, 1, 3) for array in (KERNEL, RECURRENCE, BIAS)]
    old = b.layer("LSTM", "lstm", output_dim=3, inner_activation="sigmoid", consume_less="cpu", dropout_W=0.0)
    np.testing.assert_allclose(result(X, old, weights={"lstm": gates}, version="1.2.2"), lstm(X)[:, -1], atol=1e-5)


def test_keras_1_has_its_filters_first_where_the_channels_are():
    x, kernel = b.noise(1, 2, 3, 3), b.noise(4, 2, 3, 3)
    old = b.layer("Convolution2D", "conv", nb_filter=4, nb_row=3, nb_col=3, dim_ordering="th", bias=False)
    y = result(x, old, weights={"conv": [kernel]}, version="1.2.2")
    np.testing.assert_allclose(y.ravel(), np.einsum("nchw,ochw->o", x, kernel), atol=1e-5)


def test_keras_1_convolves_a_sequence_with_an_image_kernel():
    kernel = b.noise(5, 1, 4, 3)
    old = b.layer("Convolution1D", "conv", nb_filter=3, filter_length=5, subsample_length=1, bias=False)
    y = result(X, old, weights={"conv": [kernel]}, version="1.2.2")
    np.testing.assert_allclose(y[:, 0], np.einsum("nwc,wco->no", X, kernel[:, 0]), atol=1e-5)


def test_the_dense_layers_of_keras_1():
    x, (w, carry), (bias, carry_bias) = X[:, 0], b.noise(2, 4, 4), b.noise(2, 4)
    highway = b.layer("Highway", "a", bias=True, activation="tanh", W_regularizer=None)
    gate = sigmoid(x @ carry + carry_bias)
    y = result(x, highway, weights={"a": [w, carry, bias, carry_bias]}, version="1.2.2")
    np.testing.assert_allclose(y, gate * np.tanh(x @ w + bias) + (1 - gate) * x, atol=1e-5)
    maxout = b.layer("MaxoutDense", "a", bias=True, output_dim=4, nb_feature=2)
    y = result(x, maxout, weights={"a": [b.noise(2, 4, 4), b.noise(2, 4)]}, version="1.2.2")
    np.testing.assert_allclose(y, np.maximum(x @ w + bias, x @ carry + carry_bias), atol=1e-5)


def test_the_activations_of_keras_1():
    left, left_slope, span, right_slope = parts = b.noise(4, 5, 4)
    right = left + abs(span)
    expected = np.select([left > X, right < X], [left + left_slope * (X - left), right + right_slope * (X - right)], X)
    np.testing.assert_allclose(
        result(X, b.layer("SReLU", "a"), weights={"a": parts}, version="1.2.2"), expected, atol=1e-5
    )
    y = result(X, b.layer("ParametricSoftplus", "a"), weights={"a": parts[:2]}, version="1.2.2")
    np.testing.assert_allclose(y, parts[0] * np.log1p(np.exp(parts[1] * X)), atol=1e-5)


def test_convolutions_of_theano_are_not_converted():
    def change(file):
        file.attrs["backend"] = "theano"

    model = netloupe.load(b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS, change=change))
    with pytest.raises(netloupe.ModelError, match="Theano"):
        convert(model)


def test_an_int8_layer_rounds_its_input():
    codes, scales = np.arange(-6, 6, dtype="int8").reshape(4, 3), np.array([2, 4, 8], "float32")
    dense = b.layer("Dense", "a", units=3, use_bias=False, dtype="int8_from_float32")
    steps = 127 / (abs(X).max(-1, keepdims=True) + 1e-7)
    y = result(X, dense, weights={"a": [codes, scales]}, version="3.10.0")
    np.testing.assert_allclose(y, np.round(X * steps) / steps @ (codes / scales), atol=1e-5)
