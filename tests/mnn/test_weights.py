"""Each encoding of weights gives the numbers that its definition does, and each fault of them is named."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.mnn import builders
from tests.mnn.builders import coded, codes
from tests.mnn.writing import BLOB, Net, blob, coding, floats, noise, packed, sparse

SHAPE = 4, 6, 3, 1


def filter_of(table, shape=SHAPE):
    model = coded(shape, table).load()
    assert [finding for finding in netloupe.check(model) if finding.severity == "error"] == []
    return model.graph.nodes[-1].weights[0]


def findings(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


@pytest.mark.parametrize("bits", range(1, 9))
@pytest.mark.parametrize("is_wide", [False, True])
def test_packed_codes_can_be_read_from_any_position(bits, is_wide):
    stored, scales = codes(SHAPE, bits), abs(noise(4))
    weight = filter_of(coding(1, packed(stored, bits, is_wide), scales) | {11: ("?", is_wide)})
    assert (weight.shape, weight.quantization.bits, weight.quantization.axis) == (SHAPE, bits, 0)
    np.testing.assert_array_equal(weight.numpy().astype(np.int8), stored)
    real = (stored * scales[:, None, None, None]).ravel()
    for start, count in ((0, 72), (3, 1), (7, 30), (65, 100)):
        np.testing.assert_allclose(weight.read(start, count, real=True), real[start : start + count], rtol=1e-6)


def test_an_old_table_holds_only_the_codes_that_occur():
    stored = np.int8([-100, 3, 127, 0, 3])[np.arange(72) % 5].reshape(SHAPE)
    weight = filter_of(coding(1, packed(stored), [1.0] * 4) | {4: ("f", 0.5)})
    np.testing.assert_array_equal(weight.dequantized(), stored / 2)
    assert weight.nbytes == 5 + 1 + 4 + 72 * 2 // 8 + 16


@pytest.mark.parametrize(("blocks", "lowest"), [(1, -8), (2, -8), (3, 0), (9, -8)])
def test_each_block_has_a_minimum_and_a_scale(blocks, lowest):
    stored, alpha = codes(SHAPE, 4), abs(noise(4 * blocks, 2))
    weight = filter_of(coding(1, packed(stored, 4), alpha, lowest))
    real = ((stored.reshape(4 * blocks, -1) - float(lowest or -128)) * alpha[:, 1:] + alpha[:, :1]).reshape(SHAPE)
    np.testing.assert_allclose(weight.dequantized(), real, rtol=1e-5)
    described = weight.quantization.dequantize(stored.ravel(), 0, SHAPE)
    np.testing.assert_allclose(described, real.ravel(), rtol=1e-4)


def test_a_filter_of_one_repeated_number_has_a_scale_of_zero():
    net = coded((2, 1, 1, 1), coding(1, packed(np.zeros((2, 1), np.int8), 8), [1.5, 0, -2, 0], -128))
    wanted = net.arrays[0] * np.float32([1.5, -2])[:, None, None] + noise(2)[:, None, None]
    np.testing.assert_allclose(run(convert(net.load()), *net.arrays)[0], wanted, atol=1e-6)


def test_scales_may_be_float16():
    stored, scales = codes(SHAPE), abs(noise(4)).astype(np.float16)
    halves = {14: ("H", scales.view(np.uint16).tolist()), 15: ("b", 1)}
    weight = filter_of(coding(1, packed(stored, 8)) | halves)
    np.testing.assert_allclose(weight.dequantized(), stored * scales.astype(np.float32)[:, None, None, None])


def test_plain_codes_of_old_files_have_minima():
    stored, alpha = codes(SHAPE), abs(noise(4, 2))
    weight = filter_of(coding(4, stored.tobytes(), alpha) | {4: None})
    real = (stored.reshape(4, -1) + 128.0) * alpha[:, 1:] + alpha[:, :1]
    np.testing.assert_allclose(weight.dequantized().reshape(4, -1), real, rtol=1e-5, atol=1e-5)


def test_float16_filters():
    values = noise(*SHAPE).astype(np.float16)
    weight = filter_of(coding(3, values.tobytes()))
    assert weight.dtype == "float16"
    np.testing.assert_array_equal(weight.numpy(), values)


def test_sparse_codes_and_sparse_floats():
    stored = codes(SHAPE) * (noise(*SHAPE) > 0.8)
    np.testing.assert_array_equal(filter_of(coding(2, sparse(stored), [2.0] * 4)).dequantized(), stored * 2.0)
    places = np.flatnonzero(stored)
    table = coding(0, b"", stored.ravel()[places]) | {12: ("I", 72), 13: ("I", places.tolist())}
    np.testing.assert_array_equal(filter_of(table).numpy(), stored)


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (coding(1, packed(codes(SHAPE), 8)[:-9], [1.0] * 4), "damaged-file"),
        (coding(1, b"\x09" + bytes(40), [1.0] * 4), "damaged-file"),
        (coding(1, packed(codes(SHAPE), 8)), "damaged-file"),
        (coding(1, packed(codes(SHAPE), 8), [1.0] * 5), "quantization-mismatch"),
        (coding(1, packed(codes((5, 7)), 8), [1.0] * 5), "weight-shape"),
        (coding(3, bytes(14)), "weight-shape"),
        (coding(7, bytes(72), [1.0] * 4), "unknown-field"),
    ],
)
def test_a_damaged_filter_is_named_with_its_layer(table, code):
    found = netloupe.check(coded(SHAPE, table).load())
    assert [(f.severity, f.code, f.node.name) for f in found] == [("error", code, "conv")]


def test_a_constant_with_too_few_values():
    net = Net()
    short = net.raw("Const", [], BLOB, blob(noise(2, 3)) | {7: floats([1, 2])})
    assert findings(net.returns(net.op("BinaryOp", net.input((2, 3)), short)).load()) == [("error", "weight-shape")]


def test_a_file_for_benchmarks_has_the_weights_that_its_layers_imply():
    net = Net()
    x = net.conv(net.input((1, 3, 8, 8), "NC4HW4"), np.zeros((4, 3, 3, 3)), fields={1: None, 2: None}, inputCount=0)
    model = net.returns(net.op("Scale", x, channels=4)).load()
    assert findings(model) == [("warning", "weights-missing")]
    assert (model.parameters, model.macs) == (4 * 27 + 4 + 8, 4 * 27 * 36)


def external(folder, change=lambda data: data):
    net, data = builders.external()
    (folder / "net.mnn").write_bytes(bytes(net))
    if (changed := change(data)) is not None:
        (folder / "net.mnn.weight").write_bytes(changed)
    return net, netloupe.load(folder / "net.mnn")


def test_external_weights_convert(tmp_path):
    net, model = external(tmp_path)
    x = np.einsum("oi,nihw->nhwo", noise(3, 2, 1, 1)[..., 0, 0], net.arrays[0]) + noise(3)
    x = x @ (codes((4, 3, 1, 1), 4)[..., 0, 0] * abs(noise(4))[:, None]).T + noise(4)
    wanted = (x * noise(4, seed=1) + noise(4, seed=2)).transpose(0, 3, 1, 2) + noise(4, 1, 1)
    assert findings(model) == []
    np.testing.assert_allclose(run(convert(model), *net.arrays)[0], wanted, atol=1e-4)


def test_the_weight_file_opens_its_model_and_may_be_named(tmp_path):
    external(tmp_path)
    assert netloupe.load(tmp_path / "net.mnn.weight").name == "net.mnn"
    moved = (tmp_path / "net.mnn.weight").rename(tmp_path / "other.bin")
    assert findings(netloupe.load(tmp_path / "net.mnn", weights=moved)) == []


@pytest.mark.parametrize(
    ("change", "severity", "code", "words"),
    [
        (lambda data: None, "warning", "weights-missing", "net.mnn.weight"),
        (lambda data: data[:-20], "error", "weight-file-short", "layer t3 needs 4 more"),
        (lambda data: data + bytes(8), "warning", "weight-file-long", "net.mnn.weight"),
        (lambda data: data[::-1], "error", "weight-file-mismatch", "layer packed"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "error", "weight-file-damaged", "Git LFS"),
    ],
)
def test_a_wrong_weight_file_is_named_and_the_graph_still_shows(tmp_path, change, severity, code, words):
    _, model = external(tmp_path, change)
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.code) == (severity, code)
    assert words in finding.message
    assert (model.graph.outputs[0].shape, model.parameters, model.macs) == ((1, 4, 4, 4), 37, 18 * 16)


def test_a_layer_reads_no_file_outside_the_folder(tmp_path):
    net, data = builders.external()
    (tmp_path / "outside.weight").write_bytes(data)
    for op in net.ops:
        op[7] = "../outside.weight"
    (tmp_path / "model").mkdir()
    (tmp_path / "model/net.mnn").write_bytes(bytes(net))
    assert findings(netloupe.load(tmp_path / "model/net.mnn")) == [("warning", "weights-missing")]


@pytest.mark.parametrize(
    ("shape", "stored", "order"),
    [
        ((2, 6), 16, [0, 1, 2, 3, 8, 9, 4, 5, 6, 7, 12, 13]),
        ((1, 5, 2), 16, [0, 4, 1, 5, 2, 6, 3, 7, 8, 12]),
        ((1, 3, 1, 1), 4, [0, 1, 2]),
        ((6,), 8, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_a_constant_in_nc4hw4_is_unpacked(shape, stored, order):
    """The orders are those that MNN's ConvertTensor gives."""
    net = Net()
    packed_constant = net.raw("Const", [], BLOB, blob(np.arange(stored, dtype="f"), "NC4HW4") | {0: ("i", list(shape))})
    plain = net.op("ConvertTensor", packed_constant, source="NC4HW4", dest="NCHW")
    model = net.returns(net.op("BinaryOp", plain, net.input((1,)))).load()
    (result,) = run(convert(model), np.zeros(1, "f"))
    assert (result.shape, result.ravel().tolist()) == (shape, order)
