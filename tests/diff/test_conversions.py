"""What converters do is no difference, and what they get wrong is found behind it."""

import functools
import itertools

import numpy as np
import onnxruntime
import pytest

import netloupe
from tests.diff import conversions
from tests.ncnn.builders import param
from tests.onnx.builders import branches, model, node, tensor
from tests.tflite.builders import RELU6, File, noise

pytest.importorskip("ai_edge_litert")

WRITERS = {
    "onnx": conversions.as_onnx,
    "caffe": conversions.as_caffe,
    "ncnn": conversions.as_ncnn,
    "tflite": conversions.as_tflite,
    "tflite float16": functools.partial(conversions.as_tflite, storage="float16"),
    "tflite int8": functools.partial(conversions.as_tflite, storage="int8"),
}
PAIRS = list(itertools.permutations(WRITERS, 2))


def written(format, weights=None):
    return netloupe.load(**WRITERS[format](weights or conversions.weights()))


def report(left, right):
    result = netloupe.diff(left, right)
    changes = [(change.kind, change.name) for match in result.matches for change in match.changes]
    return (
        changes + [("removed", layer.op) for layer in result.removed] + [("added", layer.op) for layer in result.added]
    )


def test_the_two_runtimes_agree_that_it_is_one_network():
    from tests.tflite.oracle import run

    weights, image = conversions.weights(), noise(*conversions.IMAGE)
    expected = onnxruntime.InferenceSession(conversions.as_onnx(weights)["path"]).run(None, {"x": image})
    feeds = {"image": np.ascontiguousarray(image.transpose(0, 2, 3, 1))}
    assert np.allclose(run(conversions.as_tflite(weights)["path"], feeds=feeds), expected, atol=1e-4)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_a_faithful_conversion_shows_nothing_and_compares_every_kernel(left, right):
    assert report(written(left), written(right)) == []
    matches = netloupe.diff(written(left), written(right)).matches
    assert sum(entry.name == "weight" for match in matches for entry in match.weights) == len(conversions.SHAPES)


@pytest.mark.parametrize("layer", conversions.SHAPES)
@pytest.mark.parametrize("right", ["caffe", "ncnn", "tflite int8"])
def test_one_wrong_number_is_found(right, layer):
    for index, name in enumerate(("weight", "bias")):
        weights = conversions.weights()
        weights[layer][index].flat[2] += 0.1
        left, changed = written("onnx"), written(right, weights)
        assert report(left, changed) == [("weights", name)]
        assert netloupe.diff(left, changed).first.left[0].name == layer


@pytest.mark.parametrize("layer", conversions.SHAPES)
def test_a_kernel_that_is_wholly_wrong_is_still_matched(layer):
    weights = conversions.weights()
    weights[layer][0] = weights[layer][0][::-1].copy()
    assert report(written("onnx"), written("ncnn", weights)) == [("weights", "weight")]


def test_a_dense_layer_whose_columns_were_not_reordered_for_nhwc():
    weights = conversions.weights()
    weights["fc"][0] = weights["fc"][0].reshape(5, -1, 6).swapaxes(1, 2).reshape(5, -1)
    assert report(written("onnx"), written("tflite", weights)) == [("weights", "weight")]


def onnx_steps(*steps, shape=(1, 4, 5, 5)):
    """Each step is an operator, then its operands: numbers, arrays, "x", or the place of an earlier step."""
    nodes, constants = [], []
    for place, (op, *operands) in enumerate(steps):
        attributes = operands.pop() if isinstance(operands[-1], dict) else {}
        names = []
        for operand in operands:
            if isinstance(operand, float | np.ndarray):
                constants.append(tensor(f"c{len(constants)}", operand))
            names.append(str(operand) if isinstance(operand, int | str) else constants[-1].name)
        nodes.append(node(op, names, [str(place)], **attributes))
    return netloupe.load(model(nodes, {"x": shape}, constants))


def ncnn_chain(*layers):
    lines = [
        f"{op} l{i} 1 1 {i} {i + 1} {rest}" for i, (op, _, rest) in enumerate(text.partition(" ") for text in layers)
    ]
    return netloupe.load(param("Input in 0 1 0 0=5 1=5 2=4", *lines))


HARD_SWISH = "HardSwish 0=0.16666667 1=0.5"


@pytest.mark.parametrize(
    ("steps", "layers"),
    [
        ([("Sigmoid", "x"), ("Mul", "x", 0)], ["Swish"]),
        ([("Softplus", "x"), ("Tanh", 0), ("Mul", 1, "x")], ["Mish"]),
        ([("Div", "x", 2**0.5), ("Erf", 0), ("Add", 1, 1.0), ("Mul", "x", 2), ("Mul", 3, 0.5)], ["GELU"]),
        ([("Add", "x", 3.0), ("Clip", 0, 0.0, 6.0), ("Mul", "x", 1), ("Div", 2, 6.0)], [HARD_SWISH]),
        ([("HardSigmoid", "x", {"alpha": 1 / 6}), ("Mul", "x", 0)], [HARD_SWISH]),
        (
            [("Add", "x", 3.0), ("Clip", 0, 0.0, 6.0), ("Mul", "x", 1), ("Mul", 2, 0.5)],
            [HARD_SWISH, "BinaryOp 0=2 1=1 2=3.0"],
        ),
        ([("HardSigmoid", "x")], ["BinaryOp 0=2 1=1 2=1.2", "HardSigmoid 0=0.16666667 1=0.5"]),
        ([("Min", "x", 6.0), ("Max", 0, 0.0)], ["Clip 0=0.0 1=6.0"]),
        ([("Sub", "x", 128.0), ("Div", 0, 64.0)], ["BinaryOp 0=2 1=1 2=0.015625", "BinaryOp 0=0 1=1 2=-2.0"]),
        ([("Sub", 1.0, "x")], ["BinaryOp 0=7 1=1 2=1.0"]),
    ],
)
def test_other_ways_to_write_one_function(steps, layers):
    assert report(onnx_steps(*steps), ncnn_chain(*layers)) == []
    assert report(ncnn_chain(*layers), onnx_steps(*steps)) == []


@pytest.mark.parametrize(
    ("steps", "layers", "expected"),
    [
        ([("Sigmoid", "x"), ("Mul", "x", 0)], [HARD_SWISH], [("op", "function")]),
        (
            [("Add", "x", 2.0), ("Clip", 0, 0.0, 6.0), ("Mul", "x", 1), ("Div", 2, 6.0)],
            [HARD_SWISH],
            [("op", "function")],
        ),
        ([("HardSigmoid", "x")], ["HardSigmoid 0=0.16666667 1=0.5"], [("attribute", "slope")]),
        ([("Mul", "x", 2.0)], ["BinaryOp 0=2 1=1 2=3.0"], [("weights", "scale")]),
        ([("Sub", 1.0, "x")], ["BinaryOp 0=1 1=1 2=1.0"], [("op", "function")]),
        ([("GlobalMaxPool", "x")], ["Pooling 0=1 4=1"], [("op", "function")]),
    ],
)
def test_other_functions(steps, layers, expected):
    assert report(onnx_steps(*steps), ncnn_chain(*layers)) == expected


def test_a_hard_swish_around_a_fused_relu6():
    net = File().main
    x = net.input("x", (1, 5, 5, 4))
    gate = net.op("ADD", [x, np.float32(3)], None, "Add", fused_activation_function=RELU6)
    file = net.returns(net.op("MUL", [net.op("MUL", [x, gate]), np.float32(1 / 6)]))
    assert report(onnx_steps(("HardSwish", "x")), file.load()) == []


def test_a_convolution_over_one_axis_as_one_over_two():
    net, kernel = File().main, noise(2, 4, 3)
    x = net.op("TRANSPOSE", [net.op("EXPAND_DIMS", [net.input("x", (1, 4, 9)), np.int32(2)]), [0, 2, 3, 1]])
    inputs = [x, np.ascontiguousarray(kernel.swapaxes(1, 2)[:, None]), None]
    x = net.op("CONV_2D", inputs, None, "Conv2D", stride_h=1, stride_w=2, padding=1)
    file = net.returns(net.op("TRANSPOSE", [net.op("SQUEEZE", [x], None, "Squeeze", squeeze_dims=[1]), [0, 2, 1]]))
    assert report(onnx_steps(("Conv", "x", kernel, {"strides": [2]}), shape=(1, 4, 9)), file.load()) == []


def test_a_transposed_matrix_is_no_mere_layout():
    plain = onnx_steps(("Transpose", "x", {"perm": [0, 2, 1]}), ("Softmax", 0), shape=(1, 4, 4))
    net = File().main
    softmax = net.op("SOFTMAX", [net.input("x", (1, 4, 4))], None, "Softmax", beta=1.0)
    assert netloupe.diff(plain, net.returns(softmax).load()).verdict == "different"


def test_a_constant_that_is_reshaped_on_its_way():
    kernel, bias = noise(2, 4, 1, 1), noise(2)
    apart = onnx_steps(("Conv", "x", kernel), ("Reshape", bias, np.array([1, 2, 1, 1])), ("Add", 0, 1))
    assert report(apart, onnx_steps(("Conv", "x", kernel, bias))) == []
    assert report(apart, onnx_steps(("Conv", "x", kernel, bias + 1))) == [("weights", "bias")]


@pytest.mark.parametrize(("code", "expected"), [(80, []), (90, [("weights", "bias")])])
def test_the_integer_bias_of_a_quantised_operator_has_the_scale_of_its_products(code, expected):
    codes, zero = np.arange(8, dtype="int8").reshape(2, 4, 1, 1), np.array(0, "int8")
    quantized = onnx_steps(
        ("QuantizeLinear", "x", 0.5, zero),
        ("QLinearConv", 0, 0.5, zero, codes, 0.25, zero, 1.0, zero, np.array([8, code], "int32")),
        ("DequantizeLinear", 1, 1.0, zero),
    )
    assert report(onnx_steps(("Conv", "x", codes * np.float32(0.25), np.float32([1, 10]))), quantized) == expected


def test_a_weight_in_a_body_is_reported_once():
    def with_rows(rows):
        own = [node("Constant", [], ["w"], value=tensor("", np.full((4, 4), rows))), node("MatMul", ["x", "w"], ["a"])]
        return netloupe.load(branches(None, own, [node("Identity", ["x"], ["b"])]))

    assert [kind for kind, _ in report(with_rows(1.0), with_rows(2.0))] == ["weights"]
