"""Conversion to ONNX, against definitions in NumPy and the ONNX models that real files were made from."""

import json

import numpy as np
import onnx
import pytest

import netloupe
from tests.convert.running import convert, op_types, run
from tests.dlc.builders import (
    FIXED8,
    FIXED32,
    FLOAT32,
    INPUT,
    INT32,
    KERNEL,
    OUTPUT,
    UFIXED8,
    UFIXED16,
    V4,
    archive,
    encoding,
    layer,
    v3_records,
    v4_network,
    weight,
)

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


X, VECTOR, OTHER = normal(2, 4, 6, 4), normal(4), normal(4)
INDICES = np.array([[1, 0], [0, 3]], np.int32)


def v4_layer(op, x, statics, shapes, attributes):
    net = V4()
    inputs = [net.tensor("x", x.shape, INPUT)]
    for index, array in enumerate(statics):
        dtype = INT32 if array is not None and array.dtype == np.int32 else FLOAT32
        inputs.append("" if array is None else net.static(f"w{index}", array, dtype))
    net.op("op", op, inputs, *shapes, **attributes)
    return netloupe.load(archive(net.records()))


def v3_layer(op, shape, attributes, weights=(), inputs=1):
    layers = [layer("x", "Input", ["x"], X.shape), layer("op", op, ["x"] * inputs, shape, **attributes)]
    stored = [weight(name, array) for name, array in zip(("weights_0", "bias"), weights, strict=False)]
    return netloupe.load(archive(v3_records(layers, {"op": stored})))


def assert_computes(model, x, *expected):
    for found, wanted in zip(run(convert(model), x), expected, strict=True):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def windows(x, size, stride, pads=((0, 0), (0, 0)), fill=0.0):
    """Batch × height × width × channels × the window's two axes."""
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))[:, :: stride[0], :: stride[1]]


def convolved(x, kernel, stride=(1, 1), pads=((0, 0), (0, 0))):
    return np.einsum("nhwiyx,yxio->nhwo", windows(x, kernel.shape[:2], stride, pads), kernel)


def deconvolved(x, kernel):
    """With a stride as large as the kernel."""
    blocks = np.einsum("nhwi,yxio->nhywxo", x, kernel)
    return blocks.reshape(len(x), x.shape[1] * kernel.shape[0], x.shape[2] * kernel.shape[1], -1)


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def scattered():
    result = X.copy()
    result[tuple(INDICES.T)] += X[0, :2]
    return result


FILTERS, MATRIX, WIDE = normal(2, 3, 4, 4), normal(5, 4), normal(4, 96)
BORDER = [[1, 1], [1, 1]]
AVERAGE = {"pool_type": "PoolAvg2d", "filter_size": [3, 3], "pad_amount": BORDER}
SQUARES = np.lib.stride_tricks.sliding_window_view(np.pad(X**2, [(0, 0)] * 3 + [(1, 1)]), 3, 3).sum(-1)

V4_CASES = [
    (
        "Conv2d",
        [FILTERS, VECTOR],
        {"stride": [2, 1], "pad_amount": [[0, 1], [2, 0]]},
        convolved(X, FILTERS, (2, 1), [(0, 1), (2, 0)]) + VECTOR,
    ),
    ("DepthWiseConv2d", [FILTERS[:, :, :1]], {}, convolved(X, FILTERS[:, :, :1] * np.eye(4))),
    ("TransposeConv2d", [FILTERS], {"stride": [2, 3]}, deconvolved(X, FILTERS)),
    ("Pool", [], AVERAGE, np.nanmean(windows(X, (3, 3), (1, 1), BORDER, np.nan), (4, 5))),
    ("Pool", [], AVERAGE | {"count_pad_for_edges": True}, windows(X, (3, 3), (1, 1), BORDER).mean((4, 5))),
    (
        "PoolMax2d",
        [],
        {"filter_size": [3, 3], "stride": [2, 2], "rounding_mode": 1},
        windows(X, (3, 3), (2, 2), [(0, 1), (0, 1)], -np.inf).max((4, 5)),
    ),
    ("FullyConnected", [MATRIX], {}, X.reshape(-1, 4) @ MATRIX.T),
    ("FullyConnected", [WIDE[:, :8]], {}, X.reshape(-1, 8) @ WIDE[:, :8].T),
    ("MatMul", [MATRIX[:4], VECTOR], {"transpose_in1": True}, X @ MATRIX[:4].T + VECTOR),
    ("Neuron", [], {"neuron_type": "HardSwish"}, X * np.clip(X + 3, 0, 6) / 6),
    ("Neuron", [], {"operation": 2, "alpha": 0.25, "beta": 0.125}, np.clip(X / 4 + 0.125, 0, 1)),
    ("ElementWiseNeuron", [], {"operation": 7, "beta": 2.0, "threshold": 20.0}, np.log1p(np.exp(2 * X)) / 2),
    ("Prelu", [VECTOR], {}, np.where(X < 0, X * VECTOR, X)),
    ("Eltwise_Binary", [VECTOR], {"eltwise_type": "ElementWiseSubtract"}, X - VECTOR),
    ("Eltwise_Binary", [VECTOR], {"operation": 17}, (X - VECTOR) ** 2),
    ("Eltwise_Unary", [], {"operation": 3}, np.ceil(X)),
    ("Softmax", [], {"axis": 1, "beta": 0.5}, softmax(X / 2, 1)),
    ("CumulativeSum", [], {"axis": 2, "exclusive": True}, X.cumsum(2) - X),
    ("Batchnorm", [VECTOR, OTHER], {}, X * VECTOR + OTHER),
    ("InstanceNorm", [VECTOR, OTHER], {"epsilon": 0.5}, standardized(X, (1, 2), 0.5) * VECTOR + OTHER),
    ("LayerNorm", [VECTOR], {"epsilon": 0.5, "axes": [1]}, standardized(X, 1, 0.5) * VECTOR[:, None, None]),
    ("GroupNorm", [], {"epsilon": 0.5, "group": 2}, standardized(X.reshape(2, 24, 2, 2), (1, 3), 0.5).reshape(X.shape)),
    ("RmsNorm", [VECTOR], {"epsilon": 0.5, "axes": [3]}, X / np.sqrt((X**2).mean(3, keepdims=True) + 0.5) * VECTOR),
    ("L2Norm", [], {"axis": 2}, X / np.linalg.norm(X, axis=2, keepdims=True)),
    ("Lrn", [], {"radius": 1, "alpha": 0.5, "beta": 0.75, "bias": 2.0}, X / (2 + SQUARES / 2) ** 0.75),
    ("Reduce", [], {"reduce_type": "ReduceMax", "axes": [0, 1, 2, 3]}, X.max().reshape(1)),
    ("Moments", [], {"axes": [1, 2]}, (X.mean((1, 2)), X.var((1, 2)))),
    ("Split", [], {"axis": 2, "split_index": [1, 4]}, tuple(np.split(X, [1, 4], 2))),
    ("UnPack", [], {"axis": 0}, tuple(X)),
    (
        "StridedSlice",
        [],
        {"ranges": [[1, 2, 1], [0, 4, 3], [4, -1, -1], [1, 3, 1]], "shrink_axes": 1},
        X[1, ::3, 4::-1, 1:3],
    ),
    (
        "Pad",
        [],
        {"pad_amount": [[0, 0], *BORDER, [0, 0]], "scheme": 1},
        np.pad(X, [(0, 0), *BORDER, (0, 0)], "symmetric"),
    ),
    ("Gather", [INDICES], {"axis": 2}, X[:, :, INDICES]),
    ("GatherNd", [INDICES], {}, X[tuple(INDICES.T)]),
    ("ScatterNd", [INDICES, X[0, :2]], {"reduction": 1}, scattered()),
    ("ChannelShuffle", [], {"num_groups": 2, "axis": 3}, X[..., [0, 2, 1, 3]]),
    (
        "SpaceToDepth",
        [],
        {"block_size": [2, 3]},
        windows(X, (2, 3), (2, 3)).transpose(0, 1, 2, 4, 5, 3).reshape(2, 2, 2, 24),
    ),
    ("SpaceToBatch", [], {"block_size": [2, 1]}, np.concatenate([X[:, ::2], X[:, 1::2]])),
    # floor((i + 0.5) × scale), and round(i × scale) with halves going up
    ("ResizeNearestNeighbor", [], {"half_pixel_centers": True}, X[:, [1, 3]][:, :, [0, 2, 3, 5]]),
    ("ResizeNearestNeighbor", [], {"align_corners": True}, X[:, [0, 2, 3]][:, :, [0, 3, 5]]),
    ("Resize", [], {"interpolation_mode": 1, "transformation_mode": 0}, (X[:, ::2] + X[:, 1::2]) / 2),
]


@pytest.mark.parametrize(("op", "statics", "attributes", "expected"), V4_CASES, ids=[case[0] for case in V4_CASES])
def test_a_version_4_layer_computes_its_definition(op, statics, attributes, expected):
    outputs = expected if isinstance(expected, tuple) else (expected,)
    assert_computes(v4_layer(op, X, statics, [output.shape for output in outputs], attributes), X, *outputs)


KERNEL_V3 = {"kernel_size_y": 2, "kernel_size": 3}
V3_CASES = [
    (
        "Convolutional",
        KERNEL_V3 | {"stride": 2, "stride_y": 1, "padding_strategy": 3},
        [FILTERS, VECTOR],
        convolved(X, FILTERS, (1, 2), [(0, 1), (0, 1)]) + VECTOR,
    ),
    ("Deconvolution", KERNEL_V3 | {"stride": 3, "stride_y": 2}, [FILTERS], deconvolved(X, FILTERS)),
    ("FullyConnected", {}, [WIDE, VECTOR], X.reshape(2, 96) @ WIDE.T + VECTOR),
    ("Pooling", {"type": 1, "size_x": 2, "stride_x": 2}, [], windows(X, (2, 2), (2, 2)).mean((4, 5))),
    ("Neuron", {"type": 3, "a": 1.0}, [], sigmoid(X)),
    ("ElementwiseOp", {"op": 0, "coeffs": [1.0, -3.0]}, [], -2 * X),
    ("Crop", {"offsets": [0, 1, 2, 0], "counts": [0, 2, 3, 0]}, [], X[:, 1:3, 2:5]),
    ("Scaling", {"resize_mode": 0}, [], X[:, ::2, ::2]),
    ("ArgMax", {"axis": 3, "op": "ARGMAX"}, [], X.argmax(3)),
]


@pytest.mark.parametrize(("op", "attributes", "weights", "expected"), V3_CASES, ids=[case[0] for case in V3_CASES])
def test_a_version_3_layer_computes_its_definition(op, attributes, weights, expected):
    assert_computes(v3_layer(op, expected.shape, attributes, weights, 1 + op.startswith("Elementwise")), X, expected)


def test_an_lstm_over_a_sequence_backwards():
    x, h, c = normal(2, 3, 4), normal(2, 5), normal(2, 5)
    w, r, b, p = ({gate: normal(*shape) for gate in "ifco"} for shape in ((5, 4), (5, 5), (5,), (5,)))
    statics = [*(part[gate] for part in (w, r, b) for gate in "fco"), h, c, *[None] * 4]
    statics += [w["i"], r["i"], p["i"], p["f"], p["o"], b["i"]]
    model = v4_layer("Lstm", x, statics, [(2, 3, 5), (2, 5), (2, 5)], {"direction": 1})
    steps = []
    for step in (2, 1, 0):
        sums = {gate: x[:, step] @ w[gate].T + h @ r[gate].T + b[gate] for gate in "ifco"}
        c = sigmoid(sums["f"] + p["f"] * c) * c + sigmoid(sums["i"] + p["i"] * c) * np.tanh(sums["c"])
        h = sigmoid(sums["o"] + p["o"] * c) * np.tanh(c)
        steps.insert(0, h)
    assert_computes(model, x, np.stack(steps, 1), c, h)


@pytest.mark.parametrize(("dtype", "bits"), [(UFIXED8, 8), (UFIXED16, 16)])
def test_a_quantised_layer_takes_and_gives_codes(dtype, bits):
    nibbles, bias = RNG.integers(0, 16, (2, 6), np.uint8), np.array([700, -900], np.int32)
    net, step, zero = V4(), 16 / 2**bits, 2 ** (bits - 1)
    inputs = [
        net.tensor("x", (3, 6), INPUT, dtype, encoding([step / 4], -zero, bits)),
        net.static("w", nibbles, FIXED8, encoding([0.125, 0.25], bits=4, axis=0)),
        net.static("b", bias, FIXED32, encoding([2**-10], bits=32)),
    ]
    output = net.tensor("y", (3, 2), OUTPUT, dtype, encoding([step], -zero, bits))
    net.ops.append({0: "fc", 1: "FullyConnected", 2: inputs, 3: [output]})
    codes = RNG.integers(0, 2**bits, (3, 6)).astype(f"uint{bits}")
    matrix = np.where(nibbles > 7, nibbles - 16.0, nibbles) * [[0.125], [0.25]]
    real = (codes - float(zero)) * step / 4 @ matrix.T + bias / 1024
    converted = convert(netloupe.load(archive(net.records())))
    (found,) = run(converted, codes)
    assert found.dtype == codes.dtype
    np.testing.assert_array_equal(found, np.clip(np.round(real / step) + zero, 0, 2**bits - 1))
    assert op_types(converted).count("DequantizeLinear") == 3


def test_a_new_batch_passes_through_a_stored_reshape():
    x = normal(3, 8, 6, 2) / 100
    features = np.clip(convolved(x, KERNEL, (2, 2), [(0, 1), (0, 1)]) + 1, 0, 6).reshape(3, 48)
    matrix = np.tile([*range(8), *range(-8, 0)], (2, 3)) * [[0.5], [2]]
    model = netloupe.load(archive(v4_network().records()), inputs={"x": ("N", 8, 6, 2)})
    assert_computes(model, x, features @ matrix.T)


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "reason"),
    [
        ("Neuron", X.shape, {"operation": 99}, "function that it applies"),
        ("Neuron", X.shape, {"operation": 5, "min_value": 0.0}, "max_value is not stated"),
        ("InstanceNorm", X.shape, {"epsilon": 0.5, "mode": 1}, "attribute mode"),
        ("Relu", X.shape, {"packageName": "mine"}, "attribute packageName"),
        ("L2Pool2d", X.shape, {"filter_size": [1, 1]}, "sum or the mean"),
        (
            "Pool",
            (2, 3, 4, 4),
            AVERAGE | {"stride": [2, 2], "rounding_mode": 1, "count_pad_for_edges": True},
            "last window",
        ),
    ],
)
def test_what_is_not_known_is_refused(op, shape, attributes, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(v4_layer(op, X, [], [shape], attributes))


def open_case(corpus, case):
    folder = corpus / "dlc" / case
    return folder / json.loads((folder / "expected.json").read_text(encoding="utf-8"))["file"]


def random_inputs(model):
    rng = np.random.default_rng(1)
    return [(rng.random(v.shape) * (1 if "float" in v.dtype else 99)).astype(v.dtype) for v in model.graph.inputs]


@pytest.mark.parametrize("case", ["cnn_float", "cnn_w8a16_perchannel", "rnn", "transformer", "unet_ops"])
def test_a_real_file_agrees_with_the_onnx_model_that_it_was_made_from(corpus, case):
    path = open_case(corpus, f"v41_{case}")
    model, original = netloupe.load(path), onnx.load(path.with_suffix(".onnx"))
    converted, inputs = convert(model), random_inputs(model)
    expected = dict(zip((output.name for output in original.graph.output), run(original, *inputs), strict=True))
    for output, found in zip(converted.graph.output, run(converted, *inputs), strict=True):
        assert (found.shape, found.dtype) == (expected[output.name].shape, expected[output.name].dtype)
        np.testing.assert_allclose(found, expected[output.name], rtol=2e-3, atol=1e-5)
    assert case == "transformer" or "Transpose" not in op_types(converted)


@pytest.mark.parametrize("case", ["cnn_u8", "cnn_w4a8"])
def test_a_quantised_file_gives_the_codes_of_its_original(corpus, case):
    """Up to the batch normalisation, whose bias has overflowed in both files."""
    path = open_case(corpus, f"v41_{case}")
    model, original = netloupe.load(path), onnx.load(path.with_suffix(".onnx"))
    (end,) = (node.inputs[0].name for node in model.graph.nodes if node.kind == "batch_norm")
    (real,) = (node.input[0] for node in original.graph.node if node.op_type == "BatchNormalization")
    (codes,) = (node.input[0] for node in original.graph.node if real in node.output)
    original.graph.output.append(onnx.helper.make_empty_tensor_value_info(codes))
    inputs = random_inputs(model)
    (found,) = run(convert(model, end=[end]), *inputs)
    np.testing.assert_allclose(found.transpose(0, 3, 1, 2).astype(int), run(original, *inputs)[-1], atol=1)


@pytest.mark.parametrize(
    ("case", "transposes"),
    [("v3_add2_float", 0), ("v3_dmonitoring_tf", 0), ("v3_dmonitoring_crop", 0), ("v4_pose_landmark_lite", 2)],
)
def test_a_real_file_runs_with_its_own_types_and_shapes(corpus, case, transposes):
    model = netloupe.load(open_case(corpus, case))
    converted = convert(model)
    found = [(array.shape, array.dtype.name) for array in run(converted, *random_inputs(model))]
    assert found == [(value.shape, value.dtype) for value in model.graph.outputs]
    assert op_types(converted).count("Transpose") == transposes


def test_a_user_defined_layer_is_refused_but_what_precedes_it_converts(corpus):
    model = netloupe.load(open_case(corpus, "v3_selu_udo_float"))
    with pytest.raises(netloupe.ModelError, match="UDO"):
        convert(model)
    converted = convert(model, end=[model.graph.nodes[-1].inputs[0].name])
    assert run(converted, *random_inputs(model))[0].shape == (1, 10)
