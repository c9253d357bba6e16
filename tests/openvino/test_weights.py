"""Constants: their roles, their decompression, and a weight file that does not fit."""

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from tests.convert.running import convert, op_types, run
from tests.openvino import builders
from tests.openvino.builders import Net, load, numbers

PLAIN = {"transpose_a": False, "transpose_b": True}


def node_named(model, name):
    return next(node for node in model.graph.nodes if node.name == name)


def test_weights_belong_to_the_layers_that_use_them_and_sizes_are_not_learned():
    model = load(builders.cnn())
    held = {node.name: [(t.role, t.dtype, t.axes) for t in node.weights] for node in model.graph.nodes}
    assert held["conv"] == [("weight", "float16", "oihw")]
    assert held["shift"] == [("bias", "float32", "")]
    assert held["dense"] == [("weight", "float32", "oi")]
    assert totals_of(model).parameters_by_class == {"learned": 108 + 4 + 20, "constants": 4}
    assert sum(node.parameters for node in model.graph.nodes) == model.parameters


def test_weights_in_the_same_bytes_count_apart_and_one_with_two_readers_once():
    net = Net()
    table = net.const(numbers(6, 4))
    x = net.op("Gather", table, net.input("ids", (3,), "i64"), 0, opset=8)
    x = net.op("Add", net.op("Add", x, np.ones(4, "f")), np.ones(4, "f"))
    files = net.files(net.op("MatMul", x, table, **PLAIN))
    assert len(files["net.bin"]) == 96 + 8 + 16
    assert totals_of(load(files)).parameters_by_class["learned"] == 24 + 4 + 4


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 1, 1), (1, 1, 4), (3, 2, 1), (3, 1, 4), (3, 2, 4)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_compressed_weights_stand_for_their_real_numbers(sizes, has_zeros):
    net, codes = Net(), np.arange(24, dtype="B").reshape(3, 2, 4) * 7
    scales = numbers(*sizes).astype("e")
    zeros = np.arange(scales.size, dtype="B").reshape(sizes) if has_zeros else None
    weight = builders.decompressed(net, (net.const(codes), codes.shape), scales, zeros, (3, 8))
    model = load(net.files(net.op("MatMul", net.input("x", (2, 8)), weight, name="dense", **PLAIN)))
    real = (codes.astype("f") - (zeros if has_zeros else 0)) * scales
    (tensor,) = node_named(model, "dense").weights
    np.testing.assert_array_equal(tensor.numpy(), codes)
    np.testing.assert_allclose(tensor.dequantized(), real, rtol=1e-6)
    assert totals_of(model).parameters_by_class["learned"] == 24
    converted = convert(model)
    assert "DequantizeLinear" in op_types(converted)
    np.testing.assert_allclose(run(converted, numbers(2, 8))[0], numbers(2, 8) @ real.reshape(3, 8).T, rtol=1e-4)


def test_a_fake_quantize_gives_codes_their_ranges():
    tensor = next(each for each in load(builders.quantized()).graph.weights if each.shape == (2, 3))
    np.testing.assert_allclose(tensor.dequantized(), numbers(2, 1) + tensor.numpy() / 127, atol=1e-6)


def test_the_indices_into_a_codebook_are_the_weight():
    net, table, codes = Net(), numbers(4), np.array([[0, 3, 1], [2, 2, 1]], "B")
    weight = net.op("Gather", table, codes, 0, opset=8, stored=("f32", (2, 3)))
    model = load(net.files(net.op("MatMul", net.input("x", (1, 3)), weight, **PLAIN)))
    assert totals_of(model).parameters_by_class == {"learned": 6, "quantization": 4, "constants": 1}


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("u1", [0, 0, 0, 1, 1, 0, 1, 1]),
        ("u2", [3, 2, 1, 0]),
        ("u3", [3, 3, 0, 2, 6, 7, 4, 4]),
        ("i4", [-5, 1, 4, -2]),
        ("u6", [27, 16, 62, 36]),
        ("nf4", [0.337915, -0.696193, -0.284441, 0.722957]),
    ],
)
def test_packed_types(dtype, expected):
    net = Net()
    (tensor,) = load(net.files(net.op("Abs", net.const(b"\x1b\xe4\x93", "c", dtype, [len(expected)])))).graph.weights
    np.testing.assert_allclose(tensor.numpy().astype("f"), expected, atol=1e-6)
    np.testing.assert_allclose(tensor.read(1, 2).astype("f"), expected[1:3], atol=1e-6)


def test_strings():
    net, data = Net(), np.array([2, 0, 2, 5], "i").tobytes() + "abçd".encode()
    (tensor,) = load(net.files(net.op("Identity", net.const(data, "c", "string", [2]), opset=16))).graph.weights
    assert tensor.numpy().tolist() == ["ab", "çd"]


FILES = builders.cnn()
WEIGHTS = FILES["net.bin"]


@pytest.mark.parametrize(
    ("data", "severity", "code", "words", "with_values"),
    [
        (None, "warning", "weights-missing", "net.bin is not beside the model", 0),
        (WEIGHTS[:-3], "error", "weight-file-short", "but layer dense needs 3 more", 4),
        (WEIGHTS[:100], "error", "weight-file-short", "but layer conv needs 116 more", 0),
        (WEIGHTS + bytes(7), "warning", "weight-file-long", "7 bytes left after the weights of layer dense", 5),
        (numbers(500).tobytes(), "error", "weight-file-mismatch", "where layer n8 reads them", 0),
        (numbers(86).tobytes(), "error", "weight-file-mismatch", "Is it the weight file of net.xml?", 0),
        (b"version https://git-lfs.github.com/spec/v1\n", "error", "weight-file-damaged", "Git LFS", 0),
    ],
    ids=["missing", "short", "very short", "long", "longer and foreign", "foreign", "pointer"],
)
def test_a_weight_file_that_does_not_fit_is_named(data, severity, code, words, with_values):
    model = load({"net.xml": FILES["net.xml"]} | ({} if data is None else {"net.bin": data}))
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.code) == (severity, code)
    assert words in finding.message
    assert sum(tensor.has_data for tensor in model.graph.weights) == with_values
    assert model.parameters == 136


def test_a_constant_with_too_few_bytes_is_named_with_its_layer():
    (finding,) = netloupe.check(load(FILES | {"net.xml": FILES["net.xml"].replace(b'size="80"', b'size="40"')}))
    assert (finding.code, finding.node.name) == ("weight-shape", "dense")
