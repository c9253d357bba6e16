"""The nodes inside an XNNPACK delegate, against NumPy written from their definitions."""

import itertools
import math

import numpy as np
import onnx
import onnxruntime
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.executorch import builders
from tests.executorch.builders import ABSENT, CODES, GROUP_SCALES, XNN_NODES, Xnn, nibbles, noise, per_tensor

IMAGE = noise(2, 5, 6, 4)
POSITIVE = abs(IMAGE) + 0.5


def assert_computes(xnn, arrays, expected, **options):
    model = xnn.program(**options).load()
    assert netloupe.check(model) == []
    (got,) = run(convert(model), *arrays)
    assert got.shape == expected.shape == model.graph.outputs[0].shape
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
    return model


def windows(x, kernel, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), fill=0.0):
    """Batch × rows × columns × channels × the kernel."""
    top, right, bottom, left = padding
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=fill)
    reach = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
    return view[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def grouped_convolution():
    taps = windows(IMAGE, (3, 2), (2, 1), (1, 0, 2, 1), (1, 2))
    parts = (np.einsum("nhwcij,oijc->nhwo", taps[:, :, :, 2 * g :][:, :, :, :2], KERNEL[3 * g :][:3]) for g in (0, 1))
    return np.concatenate(list(parts), -1) + noise(6)


def grouped_deconvolution():
    full = np.zeros((2, 12, 7, 6), np.float32)
    for group, row, column, i, j in itertools.product(*map(range, (2, 5, 6, 3, 2))):
        inputs, outputs = slice(2 * group, 2 * group + 2), slice(3 * group, 3 * group + 3)
        full[:, 2 * row + i, column + j, outputs] += IMAGE[:, row, column, inputs] @ KERNEL[outputs, i, j].T
    return full[:, 1:, :-1]


def resized(position):
    x = IMAGE
    for axis, size in ((1, 7), (2, 4)):
        old = np.arange(x.shape[axis])
        x = np.apply_along_axis(
            lambda row, n=size, o=old: np.interp(position(np.arange(n), n, len(o)), o, row), axis, x
        )
    return x


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


KERNEL = noise(6, 3, 2, 2)
IN, OUT = object(), object()
MEANS = np.nanmean(windows(IMAGE, (3, 3), (2, 2), (1, 1, 1, 1), fill=np.nan), (-1, -2))
DEPTHWISE = np.einsum("nhwcij,ijc->nhwc", windows(IMAGE.repeat(2, -1), (2, 2)), noise(1, 2, 2, 8)[0])
DECONVOLVED = grouped_deconvolution()
SAME_MAXIMA = windows(IMAGE, (2, 2), (2, 2), (0, 0, 1, 0), fill=-9).max((-1, -2))
PADDED = np.pad(IMAGE, [(0, 0), (1, 0), (0, 2), (0, 0)], constant_values=0.5)
KEYS, VALUES = noise(2, 3, 4), noise(2, 3, 2)
ATTENDED = softmax(IMAGE * noise(4) @ KEYS[:, None].swapaxes(-1, -2) + noise(6, 3)) @ VALUES[:, None]
UNARY = {
    "Abs": abs(IMAGE),
    "Ceiling": np.ceil(IMAGE),
    "Copy": IMAGE,
    "Cos": np.cos(IMAGE),
    "Exp": np.exp(IMAGE),
    "Floor": np.floor(IMAGE),
    "Gelu": IMAGE * (1 + np.vectorize(math.erf)(IMAGE / 2**0.5)) / 2,
    "Hardswish": IMAGE * np.clip(IMAGE + 3, 0, 6) / 6,
    "Negate": -IMAGE,
    "Sigmoid": 1 / (1 + np.exp(-IMAGE)),
    "Sin": np.sin(IMAGE),
    "Softmax": softmax(IMAGE),
    "Square": IMAGE**2,
    "Tanh": np.tanh(IMAGE),
}
OF_POSITIVES = {"Log": np.log(POSITIVE), "SquareRoot": POSITIVE**0.5, "ReciprocalSquareRoot": POSITIVE**-0.5}
BINARY = {"Add": np.add, "Subtract": np.subtract, "Multiply": np.multiply, "Div": np.divide}
BINARY |= {"Minimum": np.minimum, "Maximum": np.maximum, "PReLU": lambda x, slope: np.where(x < 0, x * slope, x)}
CASES = [
    *((name, (IN, OUT), expected) for name, expected in (UNARY | OF_POSITIVES).items()),
    *((name, (IN, noise(4), OUT), function(IMAGE, noise(4))) for name, function in BINARY.items()),
    ("LeakyReLU", (0.25, IN, OUT), np.where(IMAGE < 0, IMAGE / 4, IMAGE)),
    ("ELU", (0.5, IN, OUT), np.where(IMAGE < 0, np.expm1(IMAGE) / 2, IMAGE)),
    ("Conv2d", (1, 0, 2, 1, 3, 2, 2, 1, 1, 2, 2, 3, 2, 0, 0, IN, KERNEL, noise(6), OUT), grouped_convolution()),
    ("ConvTranspose2d", (1, 1, 0, 0, 3, 2, 2, 1, 1, 1, 2, 3, 2, 1, 0, IN, KERNEL, ABSENT, OUT), DECONVOLVED),
    ("DepthwiseConv2d", (0, 0, 0, 0, 2, 2, 1, 1, 1, 1, 1, 2, 4, 0, 0, IN, noise(1, 2, 2, 8), ABSENT, OUT), DEPTHWISE),
    ("AvgPooling2d", (1, 1, 1, 1, 3, 3, 2, 2, 0, 0, IN, OUT), MEANS),
    ("MaxPooling2d", (0, 0, 0, 0, 2, 2, 1, 1, 2, 1, IN, OUT), windows(IMAGE, (2, 2), dilation=(2, 1)).max((-1, -2))),
    ("MaxPooling2d", (0, 0, 0, 0, 2, 2, 2, 2, 1, 1, IN, OUT, 4), SAME_MAXIMA),
    ("GlobalAvgPooling2d", (IN, OUT, 64), IMAGE.mean((1, 2), keepdims=True)),
    ("GlobalAvgPooling2d", (IN, OUT), IMAGE.mean((1, 2))),
    ("StaticResizeBilinear2D", (7, 4, IN, OUT), resized(lambda i, new, old: (i + 0.5) * old / new - 0.5)),
    ("StaticResizeBilinear2D", (7, 4, IN, OUT, 8), resized(lambda i, new, old: i * (old - 1) / (new - 1))),
    ("StaticResizeBilinear2D", (7, 4, IN, OUT, 4), resized(lambda i, new, old: i * old / new)),
    ("FullyConnected", (IN, noise(3, 4), noise(3), OUT), IMAGE @ noise(3, 4).T + noise(3)),
    ("FullyConnected", (IN, noise(24, 3), ABSENT, OUT, 5), IMAGE.reshape(-1, 24) @ noise(24, 3)),
    ("BatchMatrixMultiply", (IN, noise(2, 5, 4, 3), OUT), IMAGE @ noise(2, 5, 4, 3)),
    ("BatchMatrixMultiply", (IN, IN, OUT, 1), IMAGE @ IMAGE.swapaxes(-1, -2)),
    ("ScaledDotProductAttention", (IN, KEYS, VALUES, noise(4), noise(6, 3), OUT), ATTENDED),
    ("StaticTranspose", (4, [0, 3, 1, 2], IN, OUT), IMAGE.transpose(0, 3, 1, 2)),
    ("StaticReshape", (2, [0, 8], IN, OUT), IMAGE.reshape(-1, 8)),
    ("StaticSlice", (4, [0, 1, 2, 0], [2, 3, 0, 4], IN, OUT), IMAGE[:, 1:4, 2:]),
    ("StaticConstantPad", ([0, 1, 0, 0], [0, 0, 2, 0], 0.5, IN, OUT), PADDED),
    ("Concatenate2", (1, IN, POSITIVE, ABSENT, ABSENT, OUT), np.concatenate([IMAGE, POSITIVE], 1)),
    ("Concatenate3", (0, IN, POSITIVE, IN, 0, OUT), np.concatenate([IMAGE, POSITIVE, IMAGE])),
    ("Concatenate4", (2, IN, IN, IN, POSITIVE, OUT), np.concatenate([IMAGE] * 3 + [POSITIVE], 2)),
    ("Concatenate5", (3, IN, IN, IN, IN, OUT, 0, POSITIVE), np.concatenate([IMAGE] * 4 + [POSITIVE], 3)),
]  # fmt: skip


def one_node(name, fields, shape, **options):
    xnn = Xnn()
    x, y = xnn.input(IMAGE.shape), xnn.output(shape)
    xnn.node(name, *(x if each is IN else y if each is OUT else each for each in fields), **options)
    return xnn


@pytest.mark.parametrize(("name", "fields", "expected"), CASES, ids=[case[0] for case in CASES])
def test_what_a_node_computes(name, fields, expected):
    assert_computes(one_node(name, fields, expected.shape), [POSITIVE if name in OF_POSITIVES else IMAGE], expected)


def test_every_node_of_the_schema_is_tried():
    assert set(XNN_NODES) - {case[0] for case in CASES} == {"ArgMaxPooling2d", "Clamp", "Convert"}  # see below


@pytest.mark.parametrize(
    ("clamp", "activation"), [((0.0, math.inf), "relu"), ((0.0, 6.0), "relu6"), ((-1.0, 1.0), "clip")]
)
def test_a_clamp_is_fused_or_a_layer(clamp, activation):
    fused = assert_computes(
        one_node("Add", (IN, IN, OUT), IMAGE.shape, clamp=clamp), [IMAGE * 3], np.clip(IMAGE * 6, *clamp)
    )
    alone = assert_computes(
        one_node("Clamp", (IN, OUT), IMAGE.shape, clamp=clamp), [IMAGE * 3], np.clip(IMAGE * 3, *clamp)
    )
    assert [model.graph.nodes[0].activation for model in (fused, alone)] == [activation, None]


def test_a_clamp_that_the_runtime_passes_over_has_no_effect():
    assert_computes(one_node("Negate", (IN, OUT), IMAGE.shape, clamp=(0.0, 1.0)), [IMAGE], -IMAGE)


def test_a_pooling_with_indices_has_shapes_but_is_not_converted():
    xnn = Xnn()
    x, outputs = xnn.input(IMAGE.shape), (xnn.output((2, 1, 6, 4)), xnn.output((2, 1, 6, 4), "int32"))
    xnn.node("ArgMaxPooling2d", 0, 0, 0, 0, 5, 1, x, *outputs)
    model = xnn.program(dynamic=True).load(inputs={"input0": (1, 5, 3, 4)})
    assert [(value.shape, value.dtype) for value in model.graph.outputs] == [
        ((1, 1, 3, 4), "float32"),
        ((1, 1, 3, 4), "int32"),
    ]
    with pytest.raises(netloupe.ModelError, match="numbers a window's elements"):
        convert(model)


def test_unknown_flags_stop_a_conversion():
    with pytest.raises(netloupe.ModelError, match="flags"):
        convert(one_node("FullyConnected", (IN, noise(3, 4), ABSENT, OUT, 256), (2, 5, 6, 3)).program().load())


@pytest.mark.parametrize("storage", ["named", "appended", "inline"])
def test_the_layers_are_in_the_main_graph_and_in_a_group(storage):
    x = noise(1, 2, 4, 4)
    taps = windows(x.transpose(0, 2, 3, 1), (3, 3), padding=(1, 1, 1, 1))
    hidden = np.maximum(np.einsum("nhwcij,oijc->nhwo", taps, noise(3, 3, 3, 2)) + noise(3), 0)
    expected = windows(hidden, (2, 2), (2, 2)).max((-1, -2)).reshape(1, 12) @ noise(5, 12).T
    model = assert_computes(builders.xnn_network(storage), [x], expected)
    assert [node.kind for node in model.graph.nodes] == ["permute", "convolution", "max_pool", "reshape", "dense"]
    assert {node.scope for node in model.graph.nodes} == {("xnnpack_0",)}
    assert (model.macs, [tensor.role for tensor in model.graph.weights]) == (16 * 54 + 60, ["weight", "bias", "weight"])


def test_shapes_follow_a_dynamic_input():
    model = builders.xnn_network().program(dynamic=True).load(inputs={"input0": (3, 2, 4, 4)})
    assert (model.graph.outputs[0].shape, model.macs) == ((3, 5), 3 * (16 * 54 + 60))


def test_a_tensor_with_its_channels_last_in_memory_is_seen_so():
    xnn, x = Xnn(), noise(1, 2, 3, 4)
    xnn.node("Add", xnn.input(x.shape), noise(2), xnn.output(x.shape))
    assert_computes(xnn, [x], x + noise(2)[:, None, None], order=(0, 2, 3, 1))


def test_codes_with_scales_for_the_tensor_and_for_each_channel():
    xnn, scales, bias = Xnn(), np.float32([0.5, 0.25, 0.125]), np.int32([40, -7, 3])
    x, y = xnn.input((2, 8), "qint8", per_tensor(0.1, 3)), xnn.value((2, 3), "qint8", per_tensor(0.3, -2))
    weight = xnn.value((3, 8), "qcint8", (1, {1: ("i", 0), 2: ("I", xnn.block(scales)), 3: ("I", 3)}), CODES)
    xnn.node("FullyConnected", x, weight, xnn.value((3,), "qcint32", (1, {0: ("f", (scales * 0.1).tolist())}), bias), y)
    xnn.node("Convert", y, xnn.output((2, 3), "qint8", per_tensor(0.7, 5)))
    codes = (noise(2, 8) * 9).astype(np.int8)
    real = np.rint(((codes - 3.0) @ CODES.T + bias) * 0.1 * scales / 0.3) * 0.3
    model = assert_computes(xnn, [codes], np.rint(real / 0.7) + 5)
    assert [node.kind for node in model.graph.nodes] == ["dequantize", "dense", "requantize", "quantize"]
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), CODES)


def rounded_by_row(x):
    low, high = np.minimum(x.min(-1, keepdims=True), 0), np.maximum(x.max(-1, keepdims=True), 0)
    step = np.where(high > low, (high - low) / 255, 1)
    zero = np.rint(-128 - low / step)
    return (np.clip(np.rint(x / step) + zero, -128, 127) - zero) * step


def test_groups_of_four_bits_and_an_input_that_is_quantised_at_run_time():
    x, real = noise(2, 8) * np.float32([[1], [0]]), CODES * GROUP_SCALES.repeat(4, 1)
    model = assert_computes(builders.xnn_grouped(), [x], rounded_by_row(x) @ real.T)
    weight, scales = model.graph.weights
    assert (scales.role, scales.dtype, scales.size) == ("quantization", "bfloat16", 6)
    assert (weight.dtype, weight.size, weight.nbytes, weight.quantization.block_size) == ("uint4", 24, 12, 4)
    np.testing.assert_array_equal(weight.dequantized(), real)


def test_rows_of_an_odd_number_of_nibbles():
    xnn, codes, x = Xnn(), CODES[:, :5], noise(2, 5)
    weight = xnn.value((3, 5), "qcint4", (1, {0: ("f", [0.5, 1.0, 2.0])}), nibbles(codes))
    xnn.node("FullyConnected", xnn.input((2, 5)), weight, ABSENT, xnn.output((2, 3)))
    assert_computes(xnn, [x], x @ (codes * np.float32([[0.5], [1], [2]])).T)


def test_int8_weights_convert_to_codes_whose_sums_onnx_runtime_does_not_clip():
    xnn, weights = Xnn(), np.full((2, 64), 127, np.int8)
    x, y = xnn.input((1, 64), "qint8", per_tensor(1.0)), xnn.output((1, 2), "qint8", per_tensor(16384.0))
    xnn.node("FullyConnected", x, xnn.value((2, 64), "qint8", per_tensor(1.0), weights), ABSENT, y)
    converted = convert(xnn.program().load())
    (stored,) = (each for each in converted.graph.initializer if len(each.dims) == 2)
    assert stored.data_type == onnx.TensorProto.UINT8
    (got,) = onnxruntime.InferenceSession(converted.SerializeToString()).run(None, {"input0": weights[:1]})
    assert got.tolist() == [[round(64 * 127 * 127 / 16384)] * 2]
