"""What the converted layers compute, against NumPy written from Darknet's definitions."""

from itertools import product

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.darknet.builders import conv, conv_weights, floats, header, load, net, random, section

X = 3 * random(1, 4, 4, 6)


def result(tmp_path, layers, *weights, x=X):
    return run(convert(load(tmp_path, net(*x.shape[1:]) + layers, header() + floats(*weights))), x)[0]


def assert_close(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def test_a_normalised_convolution(tmp_path):
    bias, scale, mean, variance, kernel = weights = conv_weights(3, 4, normalizes=True)
    y = np.einsum("oi,nihw->nhwo", kernel[..., 0, 0], X)
    y = np.moveaxis((y - mean) / np.sqrt(variance + 1e-5) * scale + bias, -1, 1)
    assert_close(result(tmp_path, conv(3, 1, "leaky", batch_normalize=1), *weights), np.where(y > 0, y, y / 10))


FORMULAS = {
    "loggy": lambda x: 2 * sigmoid(x) - 1,
    "ramp": lambda x: x * (x > 0) + 0.1 * x,
    "plse": lambda x: np.select([x < -4, x > 4], [0.01 * (x + 4), 0.01 * (x - 4) + 1], x / 8 + 0.5),
    "lhtan": lambda x: np.select([x < 0, x > 1], [0.001 * x, 0.001 * (x - 1) + 1], x),
    "stair": lambda x: np.floor(x / 2) + np.where(np.floor(x) % 2, x % 1, 0),
    "hard_mish": lambda x: np.select([x > 0, x > -2], [x, x * x / 2 + x], 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "normalize_channels": lambda x: x * (x > 0) / ((x * (x > 0)).sum(1) + 0.0001),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_an_activation(tmp_path, name):
    assert_close(result(tmp_path, conv(4, 1, name), np.zeros(4), np.eye(4)), FORMULAS[name](X))


def test_a_pooling_is_padded_at_its_end(tmp_path):
    padded = np.pad(X, ((0, 0), (0, 0), (0, 1), (0, 1)), constant_values=-np.inf)
    expected = np.max([padded[..., i : i + 4, j : j + 6] for i, j in product((0, 1), (0, 1))], axis=0)
    assert_close(result(tmp_path, section("maxpool", size=2, stride=1)), expected)


def test_the_order_of_reorg(tmp_path):
    expected = [X.ravel()[2 * i + k % 2 + 12 * (2 * j + k // 2)] for k, j, i in product(range(4), range(4), range(6))]
    assert_close(result(tmp_path, section("reorg", stride=2)), np.reshape(expected, (1, 16, 2, 3)))


def test_a_route_takes_its_group_of_each_input(tmp_path):
    layers = section("activation") + section("activation", activation="relu")
    got = result(tmp_path, layers + section("route", layers=[-1, 0], groups=2, group_id=1))
    assert_close(got, np.concatenate([np.maximum(X[:, 2:], 0), X[:, 2:]], 1))


def test_a_shortcut_from_a_larger_image_with_fewer_channels(tmp_path):
    got = result(tmp_path, section("activation") + conv(5, stride=2) + section("shortcut", from_=0), np.zeros(25))
    assert_close(got, np.concatenate([X[..., ::2, ::2], np.zeros((1, 1, 2, 3))], 1))


def test_a_weighted_shortcut(tmp_path):
    weights = random(2, 4)
    join = section("shortcut", from_=0, weights_type="per_channel", weights_normalization="relu")
    shares = (np.maximum(weights, 0.001) / (np.maximum(weights, 0.001).sum(0) + 0.0001))[..., None, None]
    got = result(tmp_path, section("activation") + section("activation", activation="tanh") + join, weights)
    assert_close(got, shares[0] * np.tanh(X) + shares[1] * X)


@pytest.mark.parametrize("new_coords", [0, 1])
def test_a_yolo_head(tmp_path, new_coords):
    x = random(1, 12, 2, 3)
    boxes = x.reshape(2, 6, 2, 3).copy()
    if not new_coords:
        boxes[:, [0, 1, 4, 5]] = sigmoid(boxes[:, [0, 1, 4, 5]])
    boxes[:, :2] = boxes[:, :2] * 1.2 - 0.1
    head = section("yolo", classes=1, num=3, mask=[0, 2], scale_x_y=1.2, new_coords=new_coords)
    assert_close(result(tmp_path, head, x=x), boxes.reshape(x.shape))


def test_a_region_with_a_tree(tmp_path):
    (tmp_path / "a.tree").write_bytes(b"a -1\r\nb -1\r\nc 0\r\nd 0\r\ne 0\r\n")
    x = random(1, 10, 2, 3)
    expected = np.concatenate([x[:, :4], sigmoid(x[:, 4:5]), softmax(x[:, 5:7], 1), softmax(x[:, 7:], 1)], 1)
    assert_close(result(tmp_path, section("region", classes=5, tree="data/a.tree"), x=x), expected)


def test_the_first_step_of_a_gru(tmp_path):
    x, gates = random(1, 3, 1, 1), [(random(2, seed=i), random(2, 3 if i < 3 else 2, seed=i)) for i in range(6)]
    keep, _, candidate = (sigmoid(gates[i][1] @ x.ravel() + gates[i][0] + gates[i + 3][0]) for i in range(3))
    got = result(tmp_path, section("gru", output=2), *(array for gate in gates for array in gate), x=x)
    assert_close(got, ((1 - keep) * candidate)[None])


def test_a_deconvolution(tmp_path):
    kernel = random(4, 3, 2, 2)
    expected = np.einsum("nihw,ioyx->nohywx", X, kernel).reshape(1, 3, 8, 12) + 1
    layer = section("deconvolutional", filters=3, size=2, stride=2, activation="linear")
    assert_close(result(tmp_path, layer, np.ones(3), kernel), expected)


@pytest.mark.parametrize("key", ["binary", "coordconv", "numload", "xnor"])
def test_a_setting_that_is_not_followed_is_refused(tmp_path, key):
    with pytest.raises(netloupe.ModelError, match=key):
        result(tmp_path, conv(1, **{key: 1}), np.ones(5))
