"""What TFLite's and Core ML's converters make of a whole TensorFlow graph, and the mistakes that look alike."""

import numpy as np
import pytest

import netloupe
from tests.onnx import builders as onnx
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


def in_blocks(before, crop):
    """A 3×3 convolution of the 5×5 image, padded to whole blocks."""
    after = 4 - before + crop
    amounts = {"block": [2, 2], "paddings": [[before, after]] * 2, "crops": [[0, crop]] * 2}
    return [
        *(const(name, np.int32(value)) for name, value in amounts.items()),
        const("w", KERNEL),
        node("blocks", "SpaceToBatchND", "x", "block", "paddings"),
        node("conv", "Conv2D", "blocks", "w", strides=[1, 1, 1, 1], padding="VALID"),
        node("y", "BatchToSpaceND", "conv", "block", "crops"),
    ]


@pytest.mark.parametrize(
    ("before", "crop", "dilation", "verdict"),
    [(2, 1, 2, "same"), (2, 3, 2, "same"), (1, 1, 2, "different"), (2, 1, 1, "different")],
)
def test_a_convolution_of_blocks_is_a_dilated_one(before, crop, dilation, verdict):
    net, x = started()
    settings = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": dilation, "dilation_w_factor": dilation}
    y = net.op("CONV_2D", [x, KERNEL.transpose(3, 0, 1, 2).copy(), np.zeros(4, "f")], None, "Conv2D", **settings)
    assert verdicts(in_blocks(before, crop), net, y) == {verdict}


@pytest.mark.parametrize(("factor", "verdict"), [(-SCALE, "same"), (SCALE, "different")])
def test_a_prelu_in_two_relus(factor, verdict):
    nodes = [node("above", "Relu", "x"), node("negated", "Neg", "x"), node("below", "Relu", "negated")]
    nodes += [const("factor", factor), node("scaled", "Mul", "factor", "below"), node("y", "AddV2", "above", "scaled")]
    net, x = started()
    assert verdicts(nodes, net, net.op("PRELU", [x, SCALE])) == {verdict}


@pytest.mark.parametrize(
    ("split", "copies", "align_corners", "verdict"),
    [
        ([1, 5, 1, 5, 1, 3], [1, 1, 3, 1, 3, 1], False, "same"),
        ([1, 5, 1, 5, 1, 3], [1, 1, 3, 1, 3, 1], True, "different"),
        ([1, 1, 5, 1, 5, 3], [1, 3, 1, 3, 1, 1], False, "different"),
    ],
)
def test_an_upsampling_as_tiles(split, copies, align_corners, verdict):
    shapes = {"split": split, "copies": copies, "joined": [1, 15, 15, 3]}
    nodes = [const(name, np.int32(value)) for name, value in shapes.items()]
    nodes += [node("a", "Reshape", "x", "split"), node("b", "Tile", "a", "copies"), node("y", "Reshape", "b", "joined")]
    net, x = started()
    y = net.op("RESIZE_NEAREST_NEIGHBOR", [x, [15, 15]], None, "ResizeNearestNeighbor", align_corners=align_corners)
    assert verdicts(nodes, net, y) == {verdict}


@pytest.mark.parametrize(
    ("equation", "verdict"),
    [
        ("abcd,def->abcef", "same"),
        ("...d,def->...ef", "same"),
        ("abcd,def->abcfe", "different"),
        ("abcd,edf->abcef", "different"),
    ],
)
def test_an_einsum_with_a_kernel_is_a_dense_layer(equation, verdict):
    kernel = noise(3, 3, 3)
    nodes = [const("w", kernel), node("y", "Einsum", "x", "w", equation=equation, N=2)]
    net, x = started()
    rows = net.op("FULLY_CONNECTED", [x, kernel.reshape(3, 9).T.copy(), np.zeros(9, "f")], None, "FullyConnected")
    assert verdicts(nodes, net, net.op("RESHAPE", [rows, [1, 5, 5, 3, 3]])) == {verdict}


@pytest.mark.parametrize(("equation", "verdict"), [("ahkd,ahqd->ahqk", "same"), ("ahqd,ahkd->ahqk", "different")])
def test_attention_scores_may_be_computed_transposed(equation, verdict):
    nodes = [node("keys", "Tanh", "x"), node("queries", "Relu", "x")]
    nodes += [node("scores", "Einsum", "keys", "queries", equation=equation, N=2), node("y", "Softmax", "scores")]
    net, x = started()
    scores = net.op("BATCH_MATMUL", [net.op("TANH", [x]), net.op("RELU", [x])], None, "BatchMatMul", adj_y=True)
    y = net.op("SOFTMAX", [net.op("TRANSPOSE", [scores, [0, 1, 3, 2]])], None, "Softmax", beta=1.0)
    assert verdicts(nodes, net, y) == {verdict}


MOMENTS = [
    *(const(name, value) for name, value in {"axes": np.int32([3]), "gamma": SCALE, "beta": MEAN}.items()),
    const("epsilon", np.float32(1e-3)),
    node("mean", "Mean", "x", "axes", keep_dims=True),
    node("squares", "SquaredDifference", "x", "mean"),
    node("variance", "Mean", "squares", "axes", keep_dims=True),
    node("guarded", "AddV2", "variance", "epsilon"),
    node("root", "Rsqrt", "guarded"),
    node("factor", "Mul", "root", "gamma"),
]
SCALED, OFFSET = node("scaled", "Mul", "x", "factor"), node("offset", "Mul", "mean", "factor")
SUM = node("y", "AddV2", "scaled", "shift")
LAYER_NORMS = {
    "centred first": [node("a", "Sub", "x", "mean"), node("b", "Mul", "a", "factor"), node("y", "AddV2", "b", "beta")],
    "as batch_normalization": [*(SCALED, OFFSET), node("shift", "Sub", "beta", "offset"), SUM],
    "negated mean": [
        *(SCALED, node("minus", "Neg", "mean"), node("offset", "Mul", "minus", "factor")),
        *(node("shift", "AddV2", "offset", "beta"), SUM),
    ],
    "wrong sign": [*(SCALED, OFFSET), node("shift", "AddV2", "beta", "offset"), SUM],
    "wrong order": [*(SCALED, OFFSET), node("shift", "Sub", "offset", "beta"), SUM],
}


def layer_norm_verdict(nodes, gamma=SCALE):
    weights = [onnx.tensor("gamma", gamma), onnx.tensor("beta", MEAN)]
    whole = onnx.model(
        [onnx.node("LayerNormalization", ["x", "gamma", "beta"], ["y"], epsilon=1e-3)], {"x": IMAGE}, weights
    )
    return netloupe.diff(netloupe.load(graph(placeholder("x", IMAGE), *nodes)), netloupe.load(whole)).verdict


@pytest.mark.parametrize("spelling", LAYER_NORMS)
def test_a_layer_norm_whose_scale_is_in_its_divisor(spelling):
    nodes = MOMENTS + LAYER_NORMS[spelling]
    assert layer_norm_verdict(nodes) == ("different" if spelling.startswith("wrong") else "same")
    assert layer_norm_verdict(nodes, SCALE[::-1].copy()) == "different"


@pytest.mark.parametrize(("rows", "verdict"), [([1, 25, 3, 1], "same"), ([1, 5, 15, 1], "different")])
def test_a_layer_norm_as_a_batch_norm_in_training(rows, verdict):
    values = {"rows": np.int32(rows), "image": np.int32(IMAGE), "gamma": SCALE, "beta": MEAN, "none": np.zeros(0, "f")}
    values |= {"ones": np.ones(rows[1], "f"), "zeros": np.zeros(rows[1], "f")}
    nodes = [*(const(name, value) for name, value in values.items()), node("a", "Reshape", "x", "rows")]
    nodes += [node("b", "FusedBatchNormV3", "a", "ones", "zeros", "none", "none", data_format="NCHW", epsilon=1e-3)]
    nodes += [node("c", "Reshape", "b", "image"), node("d", "Mul", "c", "gamma"), node("y", "AddV2", "d", "beta")]
    assert layer_norm_verdict(nodes) == verdict
