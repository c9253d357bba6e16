"""Quantised operators, against NumPy written from their definitions. `test_quantized_with_torch.py` asks PyTorch."""

import numpy as np
import pytest

import netloupe
from netloupe.model import Quantization
from tests.aten.calling import Free, Number, Program, Weight, call

QUINT8, QINT8 = 13, 12
DECOMPOSED = "quantized_decomposed::"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def random_codes(*shape, low=-127, high=127, dtype="int8"):
    return np.random.default_rng(1).integers(low, high + 1, shape).astype(dtype)


def scales_of(*shape):
    return np.random.default_rng(2).uniform(0.002, 0.01, shape).astype("float32")


def rounded(x, scale, zero, low=0, high=255):
    scale = np.float32(scale)
    return ((np.clip(np.rint(x / scale) + zero, low, high) - zero) * scale).astype("float32")


def quantized_matrix(rows, columns):
    """As a weight, and as real numbers."""
    codes, scales = random_codes(rows, columns), scales_of(rows)
    return Weight(codes, Quantization(scales.tolist(), (0,), 0)), codes * scales[:, None]


def on_quantized(op, x, *arguments, scale=0.02, zero=100, dtype=QUINT8):
    """The model that quantises `x`, calls an operator and dequantises; and that operator's layer."""
    program = Program()
    result = program.call(op, program.call("quantize_per_tensor", x, scale, zero, dtype), *arguments)
    called = program.finish(program.call("dequantize", result))
    return called, called.model.graph.nodes[1]


def test_dense_layer_rounds_its_result_after_its_activation():
    x, bias, (weight, real) = normal(3, 8), normal(5), quantized_matrix(5, 8)
    called, layer = on_quantized("quantized::linear_relu", x, weight, Weight(bias), 0.013, 7)
    called.check(rounded(np.maximum(rounded(x, 0.02, 100) @ real.T + bias, 0), 0.013, 7))
    assert (called.macs, layer.kind, layer.activation, layer.outputs[0].dtype) == (120, "dense", "relu", "uint8")
    assert [(tensor.role, tensor.dtype) for tensor in layer.weights] == [("weight", "int8"), ("bias", "float32")]


@pytest.mark.parametrize(
    ("op", "arguments", "dtype", "scale", "zero", "function"),
    [
        ("relu", (), QUINT8, 0.02, 100, lambda x: np.maximum(x, 0)),
        ("flatten", (), QINT8, 0.02, 100, np.ravel),
        ("mean", ([1],), QUINT8, 0.02, 100, lambda x: x.mean(1)),
        ("sigmoid", (), QUINT8, 1 / 256, 0, lambda x: 1 / (1 + np.exp(-x))),
        ("hardsigmoid", (), QINT8, 1 / 256, -128, lambda x: np.clip(x / 6 + 0.5, 0, 1)),
        ("tanh", (), QUINT8, 1 / 128, 128, np.tanh),
        ("tanh", (), QINT8, 1 / 128, 0, np.tanh),
        ("quantized::mul_scalar", (-0.5,), QUINT8, 0.01, 155, lambda x: x * -0.5),
        ("quantized::add_scalar", (0.205,), QUINT8, 0.02, 90, lambda x: x + 0.2),
        ("quantized::add", (3.0,), QUINT8, 0.02 * 305 / 255, 0, lambda x: x + 3),
        ("quantized::hardswish", (0.011, 30), QUINT8, 0.011, 30, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ],
)
def test_scale_of_a_result(op, arguments, dtype, scale, zero, function):
    x, codes = normal(2, 7), (0, 255) if dtype == QUINT8 else (-128, 127)
    called, layer = on_quantized(op, x, *arguments, dtype=dtype)
    quantization = layer.outputs[0].quantization
    assert (quantization.scale, quantization.zero_point) == (pytest.approx((scale,)), (zero,))
    assert quantization.code_range == codes
    called.check(rounded(function(rounded(x, 0.02, 100, *codes)), scale, zero, *codes))


def test_indices_of_a_quantized_tensor_are_not_quantized():
    program = Program()
    values, indices = program.call("topk", program.call("quantize_per_tensor", normal(9), 0.02, 100, QUINT8), 2)
    assert program.finish(values, indices).dtypes == ["uint8", "int64"]
    assert indices.quantization is None


def test_int_repr_gives_the_codes():
    x, program = normal(2, 3), Program()
    scales, zeros = scales_of(3) * 9, np.array([3, 0, -7])
    y = program.call("quantize_per_channel", x, Weight(scales.astype("float64")), Weight(zeros), 1, QINT8)
    program.finish(program.call("int_repr", y)).check(np.clip(np.rint(x / scales) + zeros, -128, 127).astype("int8"))


@pytest.mark.parametrize("scale", [Number(0.5), 0.0, -1.0, float("inf")])
def test_scale_that_is_not_a_fixed_positive_number_is_not_converted(scale):
    called = call("quantize_per_tensor", normal(4), scale, 0, QUINT8)
    assert (called.shapes, called.inexact) == ([(4,)], "its scale is not a fixed number above 0")


@pytest.mark.parametrize(("reduce_range", "high"), [(True, 127), (False, 255)])
def test_dynamic_layer_rounds_its_input_by_its_range(reduce_range, high):
    x, (weight, real) = normal(2, 3, 8), quantized_matrix(5, 8)
    scale = (x.max() - x.min()) / high
    expected = rounded(x, scale, np.rint(-x.min() / scale)) @ real.T
    called = call("quantized::linear_dynamic", Free(x, ("N", 3, 8)), weight, None, reduce_range).check(expected)
    assert called.shapes == [("N", 3, 5)]


@pytest.mark.parametrize(
    ("low", "high", "activation"), [(None, None, None), (0, None, "relu"), (0.0, 6.0, "relu6"), (-1, 1, "clip")]
)
def test_prepacked_layer_clips(low, high, activation):
    x, kernel = normal(1, 4, 3, 3) * 3, normal(2, 4, 1, 1, seed=1)
    called = call("prepacked::conv2d_clamp_run", x, Weight(kernel), None, [1, 1], [0, 0], [1, 1], 1, low, high)
    expected = np.einsum("nihw,oi->nohw", x, kernel[..., 0, 0])
    called.check(np.clip(expected, -np.inf if low is None else low, high))
    assert called.model.graph.nodes[0].activation == activation


@pytest.mark.parametrize(("low", "high"), [(0, 255), (-8, 7), (0, 1023), (-(2**20), 2**20)])
def test_fake_quantize(low, high):
    x = normal(40) * 9
    call("fake_quantize_per_tensor_affine", x, 0.03, 5, low, high).check(rounded(x, 0.03, 5, low, high))


@pytest.mark.parametrize(("observes", "rounds"), [(0, 1), (0, 0), (1, 1)])
def test_fake_quantize_heeds_its_switches(observes, rounds):
    x = normal(9)
    stored = [np.array([observes]), np.array([rounds]), *np.float32([[-1], [1], [0.1]]), np.int32([4])]
    called = call("fused_moving_avg_obs_fake_quant", x, *map(Weight, stored), 0.01, 0, 127, -1)
    if observes:
        assert "observer is on" in called.inexact
    else:
        called.check(rounded(x, 0.1, 4, 0, 127) if rounds else x)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("int8", -127, 127), ("uint8", 0, 255), ("int32", -(2**31), 2**31 - 1)]
)
def test_plain_codes(dtype, low, high):
    x = normal(3, 5) * 2
    codes = np.clip(np.rint(x / np.float32(0.02)) + 3, low, high).astype(dtype)
    call(DECOMPOSED + "quantize_per_tensor", x, 0.02, 3, low, high, dtype).check(codes)
    call(DECOMPOSED + "dequantize_per_tensor", codes, 0.02, 3, low, high, dtype).check(rounded(x, 0.02, 3, low, high))


def dequantized_linear(x, codes, op, *arguments):
    program = Program()
    return program.finish(program.call("linear", x, program.call(op, Weight(codes), *arguments)))


@pytest.mark.parametrize(
    ("op", "scale_shape", "arguments"),
    [
        (DECOMPOSED + "dequantize_per_channel", (6,), lambda *scales: (*scales, 0, -8, 7, "int8")),
        (DECOMPOSED + "dequantize_per_token", (6, 1), lambda *scales: (*scales, -8, 7, "int8", "float32")),
        (DECOMPOSED + "dequantize_per_channel_group", (6, 2), lambda *scales: (*scales, -8, 7, "int8", 4, "float32")),
        ("torchao::dequantize_affine", (6, 4), lambda *scales: ([1, 2], *scales, "int8", -8, 7)),
        ("torchao::dequantize_affine", (), lambda *scales: ([6, 8], *scales, "int8", -8, 7)),
    ],
)
def test_dequantized_weight_belongs_to_the_layer_that_uses_it(op, scale_shape, arguments):
    x, codes, scales = normal(2, 8), random_codes(6, 8, low=-8, high=7), scales_of(*scale_shape)
    zeros = random_codes(*scale_shape, low=-2, high=2, dtype="int64")
    real = ((codes.reshape(scales.size, -1) - zeros.reshape(-1, 1)) * scales.reshape(-1, 1)).reshape(6, 8)
    expected = (x @ real.T).astype("float32")
    called = dequantized_linear(x, codes, op, *arguments(Weight(scales), Weight(zeros))).check(expected)
    dequantize, linear = called.model.graph.nodes
    (weight,) = linear.weights
    assert (dequantize.auxiliary, weight.role, weight.axes, weight.quantization.bits) == (True, "weight", "oi", 4)
    assert [tensor.role for tensor in dequantize.weights] == ["weight", "quantization", "quantization"]
    np.testing.assert_allclose(weight.dequantized(), real, rtol=1e-6)
    # The same, where the scales are inputs.
    dequantized_linear(x, codes, op, *arguments(scales, zeros)).check(expected)


def test_codes_that_are_read_in_two_ways_keep_their_meaning():
    codes, program = random_codes(4), Program()
    weight = program.argument(Weight(codes))
    results = [program.call(DECOMPOSED + "dequantize_per_tensor", weight, s, 0, -127, 127, "int8") for s in (0.5, 2.0)]
    program.finish(*results).check(codes * np.float32(0.5), codes * np.float32(2))


def test_wrong_number_of_scales_is_a_finding():
    arguments = Weight(scales_of(5)), None, 0, -127, 127, "int8"
    called = dequantized_linear(normal(2, 8), random_codes(6, 8), DECOMPOSED + "dequantize_per_channel", *arguments)
    assert called.problems == ["its scale is 5, but its input needs 6"]


@pytest.mark.parametrize(("op", "bits", "shifts"), [("embedding_4bit", 4, [4, 0]), ("embedding_2bit", 2, [0, 2, 4, 6])])
def test_packed_table_counts_by_the_element(op, bits, shifts):
    half = 2 ** (bits - 1)
    codes, scales, indices = random_codes(5, 8, low=-half, high=half - 1), scales_of(5, 2), np.array([[4, 0, 2]])
    packed = ((codes + half).reshape(5, -1, len(shifts)) << np.array(shifts)).sum(-1).astype("uint8")
    called = call(DECOMPOSED + op, Weight(packed), Weight(scales), None, -half, half - 1, indices)
    called.check((codes * scales.repeat(4, 1))[indices])
    table = called.model.graph.nodes[0].weights[0]
    assert (table.shape, table.nbytes, table.quantization.bits) == ((5, 8), packed.size, bits)
    assert table.read(3, 6).tolist() == codes.ravel()[3:9].tolist()


def test_scales_for_each_token():
    x, program = normal(2, 3, 8), Program()
    real = program.argument(Free(x, ("N", 3, 8)))
    scales = program.call(DECOMPOSED + "choose_qparams_per_token_asymmetric", real, "int8")
    codes = program.call(DECOMPOSED + "quantize_per_token", real, *scales, -128, 127, "int8")
    y = program.call(DECOMPOSED + "dequantize_per_token", codes, *scales, -128, 127, "int8", "float32")
    low, high = x.min(-1, keepdims=True).clip(max=0), x.max(-1, keepdims=True).clip(min=0)
    scale = (high - low) / 255
    program.finish(y).check(rounded(x, scale, np.rint(-128 - low / scale), -128, 127))


def round_trip_then_relu(x, is_output=False):
    program, settings = Program(), (0.02, 3, -128, 127, "int8")
    codes = program.call(DECOMPOSED + "quantize_per_tensor", x, *settings)
    y = program.call("relu", program.call(DECOMPOSED + "dequantize_per_tensor", codes, *settings))
    return program.finish(y, *[codes] * is_output).model


def test_round_trip_is_auxiliary_unless_its_codes_are_needed():
    assert [node.auxiliary for node in round_trip_then_relu(normal(4)).graph.nodes] == [True, True, False]
    assert not any(node.auxiliary for node in round_trip_then_relu(normal(4), is_output=True).graph.nodes)


@pytest.mark.parametrize(("factor", "verdict"), [(1, "same"), (1.5, "different")])
def test_diff_of_a_dynamic_layer_and_its_float_original(factor, verdict):
    x, (weight, real) = normal(2, 8), quantized_matrix(5, 8)
    original = call("linear", x, Weight(real * np.float32(factor))).model
    assert netloupe.diff(original, call("quantized::linear_dynamic", x, weight, None, True).model).verdict == verdict
