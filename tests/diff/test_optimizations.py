"""What TFLite's and Core ML's converters make of a whole TensorFlow graph, and the mistakes that look alike."""

import numpy as np
import pytest

import netloupe
from tests.tensorflow.builders import const, graph, node, placeholder
from tests.tflite.builders import VALID, File, noise

pytest.importorskip("ai_edge_litert")

IMAGE = (1, 5, 5, 3)
KERNEL = noise(3, 3, 3, 4)
MEAN, SCALE = np.float32([0.4, 0.5, 0.6]), np.float32([2, 3, 4])
BORDER = np.int32([[0, 0], [0, 1], [0, 1], [0, 0]])


def verdicts(nodes, net, result):
    source, converted = netloupe.load(graph(placeholder("x", IMAGE), *nodes)), netloupe.load(bytes(net.returns(result)))
    return {netloupe.diff(source, converted).verdict, netloupe.diff(converted, source).verdict}


def started():
    net = File().main
    return net, net.input("x", IMAGE)


def normalized_stem(fill):
    """As EfficientNet begins."""
    return [
        *(const(name, value) for name, value in {"mean": MEAN, "scale": SCALE, "w": KERNEL, "border": BORDER}.items()),
        const("fill", np.float32(fill)),
        node("centred", "Sub", "x", "mean"),
        node("scaled", "Mul", "centred", "scale"),
        node("padded", "PadV2", "scaled", "border", "fill"),
        node("y", "Conv2D", "padded", "w", strides=[1, 1, 1, 1], padding="VALID"),
    ]


@pytest.mark.parametrize(
    ("fill", "folds_mean", "verdict"), [(0, False, "same"), (1, False, "different"), (0, True, "different")]
)
def test_only_a_scale_folds_through_padding_and_only_through_zeros(fill, folds_mean, verdict):
    net, x = started()
    kernel = KERNEL * SCALE[:, None]
    bias = -np.einsum("hwio,i->o", kernel, MEAN) * np.float32(folds_mean)
    x = x if folds_mean else net.op("SUB", [x, MEAN], None, "Sub")
    inputs = [net.op("PADV2", [x, BORDER, np.float32(fill)]), kernel.transpose(3, 0, 1, 2).copy(), bias]
    y = net.op("CONV_2D", inputs, None, "Conv2D", stride_h=1, stride_w=1, padding=VALID)
    assert verdicts(normalized_stem(fill), net, y) == {verdict}


@pytest.mark.parametrize(("second", "verdict"), [("Relu", "same"), ("Relu6", "different")])
def test_a_layer_that_is_repeated_may_be_computed_once(second, verdict):
    nodes = [node("a", "Relu", "x"), node("b", second, "x"), node("c", "Tanh", "a"), node("d", "Sigmoid", "b")]
    net, x = started()
    once = net.op("RELU", [x])
    y = net.op("SUB", [net.op("TANH", [once]), net.op("LOGISTIC", [once])], None, "Sub")
    assert verdicts([*nodes, node("y", "Sub", "c", "d")], net, y) == {verdict}


@pytest.mark.parametrize(("order", "verdict"), [("abc", "same"), ("acb", "different"), ("bca", "different")])
def test_nested_concatenations_may_be_one(order, verdict):
    nodes = [node("a", "Relu", "x"), node("b", "Tanh", "x"), node("c", "Sigmoid", "x"), const("axis", np.int32(3))]
    nodes += [node("inner", "ConcatV2", "b", "c", "axis", N=2), node("y", "ConcatV2", "a", "inner", "axis", N=2)]
    net, x = started()
    parts = {name: net.op(op, [x]) for name, op in zip("abc", ("RELU", "TANH", "LOGISTIC"), strict=True)}
    y = net.op("CONCATENATION", [parts[name] for name in order], None, "Concatenation", axis=-1)
    assert verdicts(nodes, net, y) == {verdict}
