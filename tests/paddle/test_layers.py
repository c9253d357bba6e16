"""What Paddle's layers compute, compared with NumPy written from their definitions."""

import numpy as np
import pytest

import netloupe
from netloupe.inference import lowering_of
from tests.convert.running import convert, op_types, run
from tests.paddle import builders as paddle
from tests.paddle.builders import CNN, CODES, SCALES, Binary, Json, numbers

X, W = numbers(2, 4, 5, 6), numbers(3, 3)


def one_layer(op, inputs, output="Out", **attributes):
    net = Binary()
    slots = {slot: net.input(slot, array.shape, array.dtype.name) for slot, array in inputs.items()}
    return net.returns(net.op(op, slots, {output: "y"}, **attributes))


def assert_computes(model, inputs, *expected):
    assert [str(finding) for finding in netloupe.check(model) if finding.severity == "error"] == []
    for result, wanted in zip(run(convert(model), *inputs), expected, strict=True):
        assert result.shape == np.shape(wanted)
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("net", [paddle.binary_cnn, paddle.json_cnn])
def test_a_network_with_a_free_batch(opened, net):
    x = numbers(3, 3, 8, 8)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    y = np.einsum("nchwij,ocij->nhwo", windows[:, :, ::2, ::2], CNN["conv.w_0"]) + CNN["conv.b_0"]
    y = (y - CNN["norm.w_1"]) / np.sqrt(CNN["norm.w_2"] + 1e-5) * CNN["norm.w_0"] + CNN["norm.b_0"]
    y = (y * np.clip(y + 3, 0, 6) / 6).reshape(3, 2, 2, 2, 2, 4).mean((2, 4)).transpose(0, 3, 1, 2)
    y = np.exp(y.reshape(3, 16) @ CNN["fc.w_0"])
    assert_computes(opened(net()), [x], y / y.sum(1, keepdims=True))


ROW = numbers(1, 1, 1, 4)
LAYERS = [
    ("elementwise_sub", {"X": numbers(4, 1, 1, 1)[:, :, 0, 0], "Y": X}, {"axis": 1}, lambda x, y: x[..., None] - y),
    ("elementwise_add", {"X": X, "Y": numbers(6, 1)}, {"axis": 3}, lambda x, y: x + y[:, 0]),
    ("sum", {"X": X}, {}, lambda x: x),
    ("mean", {"X": X}, {}, np.mean),
    ("reduce_sum", {"X": X}, {"dim": [1], "keep_dim": True}, lambda x: x.sum(1, keepdims=True)),
    ("matmul", {"X": W, "Y": W}, {"transpose_Y": True, "alpha": 0.5}, lambda x, y: x @ y.T / 2),
    ("flatten", {"X": X}, {"axis": 2}, lambda x: x.reshape(8, 30)),
    ("expand", {"X": W}, {"expand_times": [2, 1]}, lambda x: np.tile(x, (2, 1))),
    ("one_hot", {"X": np.array([[2], [0]])}, {"depth": 3}, lambda x: np.eye(3)[x[:, 0]]),
    ("scale", {"X": W}, {"scale": 2.0, "bias": 1.0, "bias_after_scale": False}, lambda x: 2 * (x + 1)),
    ("dropout", {"X": W}, {"dropout_prob": 0.25, "is_test": True}, lambda x: x * 0.75),
    ("round", {"X": np.array([-2.5, 0.5], "float32")}, {}, lambda x: [-3, 1]),
    (
        "pad2d",
        {"X": X},
        {"paddings": [1, 0, 2, 3], "mode": "edge"},
        lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 3)], "edge"),
    ),
    (
        "pool2d",
        {"X": ROW},
        {"ksize": [2, 2], "strides": [2, 2], "pooling_type": "avg"},
        lambda x: x.reshape(1, 1, 1, 2, 2).mean(-1),
    ),
    (
        "slice",
        {"Input": X},
        {"axes": [0, 3], "starts": [-1, 2], "ends": [0, 10**7], "decrease_axis": [0]},
        lambda x: x[-1, ..., 2:],
    ),
    ("strided_slice", {"Input": W}, {"axes": [1], "starts": [2], "ends": [-1], "strides": [-1]}, lambda x: x[:, ::-1]),
    ("unsqueeze2", {"X": W}, {"axes": [2, 0]}, lambda x: x[None, ..., None]),
    ("fake_channel_wise_quantize_abs_max", {"X": W}, {}, lambda x: np.round(127 * x / np.abs(x).max(1, keepdims=True))),
    (
        "nearest_interp",
        {"X": ROW},
        {"out_h": 1, "out_w": 6, "align_corners": False},
        lambda x: x[..., [0, 0, 1, 2, 2, 3]],
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "definition"), LAYERS, ids=[layer[0] for layer in LAYERS])
def test_a_layer_of_the_binary_program(opened, op, inputs, attributes, definition):
    assert_computes(opened(one_layer(op, inputs, **attributes)), inputs.values(), definition(*inputs.values()))


@pytest.mark.parametrize(
    ("op", "attributes", "words"),
    [
        ("relu6", {"threshold": 4.0}, "threshold"),
        ("relu", {"fuse_activation": "tanh"}, "fuse_activation"),
        ("dropout", {"is_test": False}, "training"),
        ("pool2d", {"ksize": [3, 3], "paddings": [0, 1, 0, 1], "exclusive": False, "pooling_type": "avg"}, "uneven"),
    ],
)
def test_a_setting_that_is_not_implemented_makes_a_layer_inexact(opened, op, attributes, words):
    (node,) = opened(one_layer(op, {"X": X}, **attributes)).graph.nodes
    assert words in lowering_of(node).inexact


def test_an_input_that_is_not_implemented_makes_a_layer_inexact(opened):
    inputs = {"Input": X, "Filter": numbers(4, 4, 1, 1), "ResidualData": X}
    (node,) = opened(one_layer("conv2d", inputs, "Output")).graph.nodes
    assert lowering_of(node).inexact
    assert node.outputs[0].shape == X.shape


def test_a_float16_model_keeps_its_statistics_as_float32(opened):
    net = Binary()
    half = net.op("cast", {"X": net.input("x", X.shape)}, "half", in_dtype=5, out_dtype=4)
    statistics = {
        "Mean": net.weight("mean", np.ones(4, "float32")),
        "Variance": net.weight("var", np.full(4, 4, "float32")),
    }
    model = opened(net.returns(net.op("batch_norm", {"X": half, **statistics}, {"Y": "y"}, is_test=True)))
    (result,) = run(convert(model), X)
    assert result.dtype == model.graph.outputs[0].dtype == "float16"
    np.testing.assert_allclose(result, (X - 1) / 2, atol=3e-3)


def test_sizes_may_come_as_a_list_of_computed_numbers(opened):
    net = Binary()
    sizes = net.op("shape", {"Input": net.input("x", (-1, 4, 5, 6))}, "sizes")
    batch = net.op(
        "slice",
        {"Input": sizes},
        net.declare("batch", (1,), "int32"),
        axes=[0],
        starts=[0],
        ends=[1],
        decrease_axis=[0],
    )
    listed = [net.constant("rest", -1, "int32"), batch]
    model = opened(net.returns(net.op("reshape2", {"X": "x", "ShapeTensor": listed}, "y", shape=[-1, -1])))
    assert model.graph.nodes[1].outputs[0].shape == (1,)  # as before Paddle 2.5
    assert_computes(model, [X], X.reshape(-1, 2))


def test_a_list_of_results_and_an_infinite_bound(opened):
    net = Json()
    first, second = net.parts("split", net.input("x", X.shape), net.integers(1, -1), net.constant(1, "int32"), count=2)
    joined = net.op("concat", [second, first], net.constant(1, "int32"))
    model = opened(net.returns(net.op("clip", joined, net.constant(0), net.constant(np.inf))))
    assert_computes(model, [X], np.roll(X, -1, 1).clip(0))


def test_a_later_reader_sees_what_was_changed_in_place(opened):
    net = Json()
    x = net.op("exp", net.input("x", W.shape))
    net.op("set_value_", x, net.integers(1), net.integers(2), net.integers(1), axes=[0], shape=[1], values=[7.0])
    assert_computes(opened(net.returns(net.op("sqrt", x))), [W], np.sqrt(np.where([[0], [1], [0]], 7, np.exp(W))))


@pytest.mark.parametrize("net", [paddle.binary_branches, paddle.json_branches])
@pytest.mark.parametrize("shift", [1, -1])
def test_if_and_else_are_one_layer_with_two_subgraphs(opened, net, shift):
    model, x = opened(net()), numbers(2, 3) + shift
    choice = model.graph.nodes[-1]
    assert {name: [node.kind for node in body.nodes] for name, body in choice.subgraphs.items()} == {
        "then": ["relu"],
        "else": ["matmul"],
    }
    assert (model.parameters, netloupe.check(model)) == (9, [])
    assert_computes(model, [x], x.clip(0) if x.mean() > 0 else x @ W)


@pytest.mark.parametrize("net", [paddle.binary_loop, paddle.json_loop])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_counted_loop_has_macs_and_fills_an_array(opened, net, steps):
    model, x = opened(net(steps)), numbers(2, 3)
    assert model.macs == steps * 2 * 3 * 3
    products = [x @ np.linalg.matrix_power(W, step + 1) for step in range(steps)]
    assert_computes(model, [x], products[-1], np.stack(products))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_quantised_weights_have_their_real_values_and_convert_to_codes(opened, dtype):
    model, x, kernel = opened(paddle.quantized(dtype)), 2 * numbers(2, 3), CODES * SCALES / 127
    (codes,) = model.graph.nodes[-1].weights
    np.testing.assert_allclose(codes.dequantized(), kernel, rtol=1e-6)
    assert op_types(convert(model)).count("DequantizeLinear") == 2
    assert_computes(model, [x], np.round(x * 127 / 2).clip(-128, 127) * 2 / 127 @ kernel)


def test_the_older_quantisers_rescale_a_layer_s_result(opened):
    net, x = Binary(), numbers(2, 3)
    scale = net.weight("x.scale", np.array([2], "float32"))
    inputs = {"X": net.input("x", x.shape), "InScale": scale}
    codes = net.op("fake_quantize_range_abs_max", inputs, {"Out": "codes", "OutScale": scale}, is_test=True)
    sums = net.op("mul", {"X": codes, "Y": net.weight("w", CODES.astype("float32"))}, "sums")
    model = opened(
        net.returns(net.op("fake_dequantize_max_abs", {"X": sums, "Scale": scale}, "y", max_range=127 * 127 / 0.5))
    )
    np.testing.assert_allclose(model.graph.nodes[1].weights[0].dequantized(), CODES * 0.5 / 127, rtol=1e-6)
    assert_computes(model, [x], np.round(x.clip(-2, 2) * 127 / 2) * 2 / 127 @ (CODES * 0.5 / 127))


def test_a_stored_attention_mask_may_hold_infinities(opened):
    net = Binary()
    mask = net.weight("mask", np.where(np.eye(3), 0, -np.inf).astype("float32"))
    scores = net.op("elementwise_add", {"X": net.input("x", (3, 3)), "Y": mask}, "scores")
    assert_computes(opened(net.returns(net.op("softmax", {"X": scores}, "y"))), [W], np.eye(3))


def test_a_detector_keeps_the_best_of_overlapping_boxes(opened):
    x = np.full((1, 2, 7, 2, 2), -20, "float32")
    x[:, :, :4] = 0
    x[0, 1, 4:6, 0, 0], x[0, 1, 4:6, 1, 1] = (20, 1), (20, 2)  # the second anchor is sure of class 0 in two cells
    x[0, 0, 2:6, 1, 1] = np.log(3), np.log(61 / 13), 20, 0  # the first one is stretched to the same box
    model = opened({"net.pdmodel": bytes(paddle.detector())})
    found = [[0, 1 / (1 + np.exp(-2)), 33, 17.5, 63, 63], [0, 1 / (1 + np.exp(-1)), 1, 0, 31, 46.5]]
    assert_computes(model, [x.reshape(1, 14, 2, 2), np.array([[64, 64]], "int32")], found, [2])


def test_the_two_programs_diff_as_the_same_and_a_stride_as_different(opened):
    binary = opened(paddle.binary_cnn())
    assert netloupe.diff(binary, opened(paddle.json_cnn())).verdict == netloupe.diff(binary, binary).verdict == "same"
    first = netloupe.diff(binary, opened(paddle.json_cnn(stride=1))).first
    assert [node.name for node in first.left][:1] == ["conv"]
    assert "stride" in [change.name for change in first.changes]


def test_a_fake_quantiser_is_a_rounding_to_the_diff_and_no_added_layer(opened):
    def dense(is_quantized):
        net = Binary()
        x = net.input("x", (2, 3))
        if is_quantized:
            inputs = {"X": x, "InScale": net.weight("x.scale", np.array([2], "float32"))}
            x = net.op("fake_quantize_dequantize_moving_average_abs_max", inputs, "rounded", is_test=True)
        return opened(net.returns(net.op("matmul_v2", {"X": x, "Y": net.weight("w", W)}, "y")))

    result, x = netloupe.diff(dense(False), dense(True)), 3 * numbers(2, 3)
    assert (result.verdict, list(result.added), result.changed) == ("unchecked", [], [])
    assert_computes(dense(True), [x], np.round(x.clip(-2, 2) * 127 / 2) * 2 / 127 @ W)
