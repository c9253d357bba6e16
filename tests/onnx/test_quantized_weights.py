"""Quantised weights are read as the float weights that ONNX Runtime's quantisers have made them from."""

import json
from collections import Counter

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType

import netloupe
from netloupe.analysis.cost import parameter_class
from netloupe.cli import weights as weights_command
from netloupe.model import Quantization
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, op_types, run
from tests.onnx import quantizing
from tests.onnx.builders import branches, constant, info, model, node, tensor
from tests.onnx.quantizing import MS, dynamic, feed, ids, in_blocks, network, optimized, uneven

needs_new_runtime = pytest.mark.skipif(IS_OLD_RUNTIME, reason=OLD_RUNTIME)


def counts(opened):
    totals = Counter()
    for weight in opened.graph.weights:
        totals[parameter_class(weight)] += weight.size
    return totals


def is_within(real, original, steps):
    """A quantiser may transpose a weight."""
    forms = [original, *([np.swapaxes(original, -1, -2)] if original.ndim > 1 else [])]
    return any(form.shape == real.shape and (abs(real - form) <= steps * 1.001).all() for form in forms)


def step_sizes(weight):
    """The scale of each element."""
    quantization = weight.quantization
    unit = Quantization(quantization.scale, axis=quantization.axis, block_size=quantization.block_size)
    return abs(unit.dequantize(np.ones(weight.size), 0, weight.shape)).reshape(weight.shape)


def assert_stands_for(quantized, original, steps=0.5):
    opened, reference = netloupe.load(quantized), netloupe.load(original)
    assert (counts(opened)["learned"], opened.macs) == (counts(reference)["learned"], reference.macs)
    assert opened.uncounted == []
    assert netloupe.check(opened) == netloupe.check(reference) == []
    originals = {entry.name: numpy_helper.to_array(entry) for entry in original.graph.initializer}
    coded = 0
    for weight in opened.graph.weights:
        if "scale" in weight.name or "zero_point" in weight.name:
            assert weight.role == "quantization", weight
        elif "int" in weight.dtype and weight.role != "shape":
            source = originals[max((name for name in originals if weight.name.startswith(name)), key=len)]
            assert parameter_class(weight) == "learned"
            assert is_within(weight.dequantized(), source, steps * step_sizes(weight)), weight
            coded += 1
    assert coded


def assert_converts(proto, tolerance=1e-4):
    """Another opset than the model's makes export go through the lowerings."""
    converted = convert(netloupe.load(proto), opset=22)
    assert not any(layer.domain for layer in converted.graph.node)
    (result,), (expected,) = run(converted, *feed(proto)), run(proto, *feed(proto))
    assert result.dtype == expected.dtype
    np.testing.assert_allclose(result, expected, atol=tolerance * abs(expected).max())


@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("products", "MatMulIntegerToFloat"),
        ("convolution_and_gemm", "DynamicQuantizeMatMul"),
        ("lstm", "DynamicQuantizeLSTM"),
        ("bidirectional_lstm", "DynamicQuantizeLSTM"),
        ("attention", "QAttention"),
        ("bert_embedding", "QEmbedLayerNormalization"),
    ],
)
def test_dynamic_quantisation(name, operator, per_channel, weight_type, tmp_path):
    if IS_OLD_RUNTIME and (name, weight_type) == ("convolution_and_gemm", QuantType.QInt8):
        pytest.skip(OLD_RUNTIME)
    original = getattr(quantizing, name)()
    # With the full range, the runtime's sums saturate on some processors.
    quantized = dynamic(original, tmp_path, per_channel=per_channel, weight_type=weight_type, reduce_range=True)
    fused = optimized(quantized, tmp_path)
    assert operator in op_types(fused)
    for proto in (quantized, fused):
        assert_stands_for(proto, original)
    if name != "bert_embedding":  # an LSTM rounds its input and state as it runs
        assert_converts(fused, 0.02 if "lstm" in name else 1e-4)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("original", [quantizing.embedding(), quantizing.tied_embedding()], ids=["plain", "tied"])
def test_a_gathered_table_takes_the_scale_of_its_rows(original, per_channel, tmp_path):
    assert_stands_for(dynamic(original, tmp_path, per_channel=per_channel), original)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_bias_has_the_scale_of_the_integer_sums(per_channel, tmp_path):
    original = quantizing.convolution_and_gemm()
    quantized = quantizing.static(original, tmp_path, per_channel=per_channel, activation_type=QuantType.QUInt8)
    assert {"QLinearConv", "QGemm"} <= set(op_types(quantized))
    assert_stands_for(quantized, original, steps=0.51)  # float32 has fewer bits than a bias's codes


def test_the_product_of_two_scales_is_the_scale_of_neither_input(tmp_path):
    folded = optimized(dynamic(quantizing.embedding(), tmp_path, per_channel=True), tmp_path)
    opened = netloupe.load(folded)
    assert counts(opened)["learned"] == 10 * 48 + 48 * 5
    assert not any(weight.quantization for weight in opened.graph.weights)


@needs_new_runtime
@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("products", {"bits": bits}) for bits in (2, 4, 8)),
        ("products", {"block_size": 128}),
        ("products", {"quant_format": QuantFormat.QDQ}),
        ("embedding", {"op_types_to_quantize": ("MatMul", "Gather"), "block_size": 32}),
        ("embedding", {"op_types_to_quantize": ("Gather",), "quant_axes": (("Gather", 0),)}),
    ],
)
def test_blocks(name, options, is_symmetric, tmp_path):
    original = getattr(quantizing, name)()
    quantized = in_blocks(original, is_symmetric=is_symmetric, **options)
    for proto in (quantized, optimized(quantized, tmp_path)):
        # Symmetric codes reach one step further on one side, so the other side is clipped by up to a step.
        assert_stands_for(proto, original, steps=1 if is_symmetric else 0.5)
    assert_converts(quantized)


@needs_new_runtime
def test_blocks_of_a_float16_model():
    original = quantizing.embedding()
    original.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    for entry in original.graph.initializer:
        entry.CopyFrom(tensor(entry.name, numpy_helper.to_array(entry), np.float16))
    quantized = in_blocks(original, op_types_to_quantize=("MatMul", "Gather"))
    assert_stands_for(quantized, original, steps=0.52)  # the scales are rounded too
    assert_converts(quantized, 0.005)


@needs_new_runtime
def test_the_accuracy_level_only_rounds_activations():
    plain, rounding = (in_blocks(quantizing.products(), accuracy_level=level) for level in (None, 4))
    (result,) = run(convert(netloupe.load(rounding), opset=22), *feed(plain))
    np.testing.assert_allclose(result, run(plain, *feed(plain))[0], atol=1e-4)


@needs_new_runtime
@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", [[2], [2, 5], [2, 5, 5]])
def test_attention_with_a_mask(mask, unidirectional, tmp_path):
    original = quantizing.attention(mask, unidirectional=unidirectional)
    assert_converts(original)
    assert_converts(dynamic(original, tmp_path, weight_type=QuantType.QUInt8))


def test_a_mask_that_also_says_where_keys_begin_is_not_converted():
    with pytest.raises(netloupe.ModelError, match="its mask has a form"):
        convert(netloupe.load(quantizing.attention([4])), opset=22)


def random_bytes(name, *shape):
    return tensor(name, np.random.default_rng(len(name)).integers(0, 256, shape), np.uint8)


def n_bits(x, codes, scales, y, *more, **attributes):
    return node("MatMulNBits", [x, codes, scales, *more], [y], **{"K": 40, "N": 4, "block_size": 16} | attributes, **MS)


def padded_product(*more, weights=()):
    stored = [random_bytes("codes", 4, 3, 8), uneven("scales", 4, 3), *weights]
    return network([n_bits("x", "codes", "scales", "y", *more)], {"x": [40, 40]}, stored, 2)


def matrix_of(proto):
    return run(proto, np.eye(40, dtype=np.float32))[0].T


@pytest.mark.parametrize("storage", ["raw", "listed", "constant"])
def test_any_run_of_padded_codes_can_be_read(storage):
    proto = padded_product("zeros", weights=[random_bytes("zeros", 4, 2)])
    expected, codes = matrix_of(proto), numpy_helper.to_array(proto.graph.initializer[0])
    if storage == "listed":
        proto.graph.initializer[0].CopyFrom(helper.make_tensor("codes", TensorProto.UINT8, codes.shape, codes.ravel()))
    elif storage == "constant":
        del proto.graph.initializer[0]
        proto.graph.node.insert(0, constant("codes", codes))
    opened = netloupe.load(proto)
    weight = opened.graph.weights[0]
    assert counts(opened) == {"learned": 160, "quantization": 24}
    assert netloupe.check(opened) == []
    for length in (1, 7, 40, 41, 500):
        read = np.concatenate(list(weight.chunks(real=True, length=length)))
        np.testing.assert_allclose(read, expected.ravel(), atol=1e-5)
    assert_converts(proto)


@needs_new_runtime
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_tied_table_counts_once(bits, has_zero_points):
    zeros = [random_bytes("zeros", 10, -(-3 * bits // 8))] * has_zero_points
    more = [entry.name for entry in zeros]
    nodes = [
        node("Reshape", ["codes", "flat"], ["table"]),
        node("GatherBlockQuantized", ["table", "ids", "scales", *more], ["rows"], bits=bits, block_size=16, **MS),
        n_bits("rows", "codes", "scales", "y", *more, K=48, N=10, bits=bits),
    ]
    stored = [random_bytes("codes", 10, 3, 2 * bits), uneven("scales", 10, 3), tensor("flat", [0, -1]), *zeros]
    proto = network(nodes, [ids(2, 3)], stored, 3)
    opened = netloupe.load(proto)
    assert (counts(opened)["learned"], counts(opened)["quantization"]) == (480, 30 + 30 * has_zero_points)
    assert len(opened.graph.weight_owners()) == len(stored)
    assert netloupe.check(opened) == []
    assert_converts(proto)


def test_shared_codes_take_each_layers_own_scales():
    nodes = [n_bits("x", "codes", "scales", "a"), n_bits("x", "codes", "others!", "b"), node("Sub", ["a", "b"], ["y"])]
    stored = [random_bytes("codes", 4, 3, 8), uneven("scales", 4, 3), uneven("others!", 4, 3)]
    proto = network(nodes, {"x": [2, 40]}, stored, 2)
    assert counts(netloupe.load(proto))["learned"] == 160
    assert_converts(proto)


def test_both_branches_read_the_same_blocks():
    bodies = [[n_bits("x", "codes", "scales", name, K=4)] for name in "ab"]
    opened = netloupe.load(branches(None, *bodies, [random_bytes("codes", 4, 1, 8), uneven("scales", 4, 1)]))
    assert counts(opened)["learned"] == 16
    assert not opened.graph.analyse().layers[0].inexact


@pytest.mark.parametrize("order", ["input first", "weight first", "joined"])
def test_the_scales_may_follow_in_any_order(order):
    factors = ["x_scale", "w_scale"][:: 1 if order == "input first" else -1]
    rescaling = [node("Mul", ["real", factors[0]], ["half"]), node("Mul", [factors[1], "half"], ["y"])]
    if order == "joined":
        rescaling = [node("Mul", factors, ["both"]), node("Mul", ["both", "real"], ["y"])]
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["codes", "x_scale", "x_zero"]),
        node("ConvInteger", ["codes", "w", "x_zero"], ["sums"]),
        node("Cast", ["sums"], ["real"], to=TensorProto.FLOAT),
        *rescaling,
    ]
    stored = [tensor("w", [[[1], [2]], [[3], [4]]], np.uint8), tensor("w_scale", [[0.5], [10.0]])]
    weight, scale = netloupe.load(model(nodes, {"x": [1, 2, 2]}, stored)).graph.weights
    assert weight.dequantized().ravel().tolist() == [0.5, 1, 30, 40]
    assert scale.role == "quantization"
    # The same numbers along the image's axis are no scales of the kernel.
    stored[1] = tensor("w_scale", [0.5, 10.0])
    assert netloupe.load(model(nodes, {"x": [1, 2, 2]}, stored)).graph.weights[0].quantization is None


def test_a_gain_after_the_only_scale_stays_learned():
    nodes = [
        node("MatMulInteger", ["x", "w"], ["sums"]),
        node("Cast", ["sums"], ["real"], to=TensorProto.FLOAT),
        node("Mul", ["real", "both_scales"], ["product"]),
        node("Mul", ["product", "gain"], ["y"]),
    ]
    stored = [random_bytes("w", 2, 3), tensor("both_scales", 0.5), uneven("gain", 3)]
    kernel, scale, gain = netloupe.load(model(nodes, [info("x", [1, 2], TensorProto.UINT8)], stored)).graph.weights
    assert (kernel.quantization, scale.role, gain.role) == (None, "quantization", "scale")


@pytest.mark.parametrize(("axis", "expected"), [(-1, [[1, 20], [3, 40]]), (0, None)])
def test_scales_after_a_gather_belong_to_the_table_unless_they_follow_the_indices(axis, expected):
    nodes = [node("Gather", ["table", "ids"], ["rows"]), node("DequantizeLinear", ["rows", "s"], ["y"], axis=axis)]
    stored = [tensor("table", [[1, 2], [3, 4]], np.int8), tensor("s", [1.0, 10.0])]
    table = netloupe.load(model(nodes, [ids(2)], stored)).graph.weights[0]
    assert (table.quantization and table.dequantized().tolist()) == expected
    assert table.role == "weight"


def test_counts_need_no_external_data(tmp_path):
    for proto in (dynamic(quantizing.embedding(), tmp_path, per_channel=True), padded_product()):
        expected = counts(netloupe.load(proto))
        for entry in proto.graph.initializer:
            entry.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(entry), entry.name))
        onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True, location="gone", size_threshold=0)
        (tmp_path / "gone").unlink()
        assert counts(netloupe.load(tmp_path / "net.onnx")) == expected


def weights(proto, folder, *arguments):
    onnx.save(proto, folder / "net.onnx")
    result = CliRunner().invoke(weights_command.command, [str(folder / "net.onnx"), *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.output


def test_the_command_saves_real_numbers_and_shows_the_blocks(tmp_path):
    proto = padded_product()
    assert "warning" not in weights(proto, tmp_path, "--dequantize", "-o", tmp_path / "real.npz")
    np.testing.assert_allclose(np.load(tmp_path / "real.npz")["codes"], matrix_of(proto), atol=1e-5)
    assert "for blocks of 16 along axis 1" in " ".join(weights(proto, tmp_path, "codes").split())
    assert json.loads(weights(proto, tmp_path, "codes", "--json"))["weights"][0]["quantization"]["block_size"] == 16


def test_the_command_warns_of_codes_without_a_known_scale(tmp_path):
    shuffled = padded_product("", "groups", weights=[tensor("groups", np.arange(40) % 3, np.int32)])
    printed = weights(shuffled, tmp_path, "--dequantize", "-o", tmp_path / "real.npz")
    assert "no scale is known for them: codes" in " ".join(printed.split())


def test_the_range_of_one_scale_with_several_zero_points():
    assert Quantization((0.5,), (0, 255), axis=0, signed=False).real_range == (-127.5, 127.5)
