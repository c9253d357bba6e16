"""Shapes and converted results against the MNN package, on its processor backend at high precision."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import netloupe
from tests.convert.running import convert, run
from tests.mnn import builders, oracle
from tests.mnn.layers import CASES
from tests.mnn.writing import noise

pytest.importorskip("MNN")

_SAMPLES = {name: net for name, net in builders.sample_nets().items() if net.arrays and name != "external"}
_INEXACT = ("cubic-HalfPixels-17", *(name for name in CASES if "INCLUDE" in name and "(0,1,1,0)" in name))
_CRASH_MNN = tuple(f"convolution-ConvolutionDepthwise-1-4-{step}-{{'padMode':'SAME'}}" for step in (1, 2))


def assert_agrees(path, arrays, tolerance=1e-3):
    """In the shape of every value, and in the elements of the outputs."""
    names = [value.name for value in netloupe.load(path).graph.inputs]
    model = netloupe.load(path, inputs={name: array.shape for name, array in zip(names, arrays, strict=True)})
    assert [finding for finding in netloupe.check(model) if finding.severity == "error"] == []
    values = [value for node in model.graph.nodes if node.inputs for value in node.outputs]
    values = [value for value in values if value.fact.items is None]  # MNN hands out no list
    for value, array in zip(values, oracle.run(path, model, arrays, [v.name for v in values]), strict=True):
        assert all(size in (own, None) for size, own in zip(value.shape, array.shape, strict=True)), value.name
    converted = convert(model)
    given = (arrays[names.index(value.name)] for value in converted.graph.input)
    for got, wanted in zip(run(converted, *given), oracle.run(path, model, arrays), strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, atol=tolerance * np.abs(wanted).max())
    return model


@pytest.mark.parametrize("name", [name for name in CASES if name not in (*_INEXACT, *_CRASH_MNN)])
def test_layers(name, tmp_path):
    net = CASES[name]()
    (path := tmp_path / "net.mnn").write_bytes(bytes(net))
    assert_agrees(path, net.arrays)


@pytest.mark.parametrize("name", _SAMPLES)
def test_samples(name, tmp_path):
    (path := tmp_path / "net.mnn").write_bytes(bytes(_SAMPLES[name]))
    if name == "old_int8":  # on x86, MNN hands out inner codes with 128 added
        model = netloupe.load(path)
        np.testing.assert_allclose(
            run(convert(model), *_SAMPLES[name].arrays), oracle.run(path, model, _SAMPLES[name].arrays), atol=1e-5
        )
    else:
        assert_agrees(path, _SAMPLES[name].arrays, 0.02 if name == "scaled_values" else 1e-3)


def saved(path, nodes, shape, weights):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in (("x", shape), ("y", None)))
    constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "net", [x], [y], constants)
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    )
    return path


def small_cnn(folder, thin=False):
    weights = {"w": noise(32, 3, 3, 3), "v": noise(16, 32, 3, 3) / 9, "u": noise(16, 4, 2, 2), "m": noise(400, 6) / 20}
    weights["v"] *= noise(16, 32, 3, 3, seed=1) > (1.3 if thin else -9)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], pads=[1, 1, 1, 1], strides=[2, 2]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "v"], ["c"], pads=[1, 1, 1, 1]),
        helper.make_node("ConvTranspose", ["c", "u"], ["d"], strides=[2, 2]),
        helper.make_node("Flatten", ["d"], ["e"]),
        helper.make_node("MatMul", ["e", "m"], ["y"]),
    ]
    return saved(folder / "net.onnx", nodes, (1, 3, 10, 10), weights)


@pytest.mark.parametrize("is_thin", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--fp16",
        *(f"--weightQuantBits {bits} --weightQuantAsymmetric={flag}" for bits in range(2, 9) for flag in (0, 1)),
        "--weightQuantBits 4 --weightQuantBlock 16",
        "--weightQuantBits 4 --saveExternalData",
        "--saveExternalData",
        "--saveStaticModel",
        "--convertMatmulToConv 0",
    ],
)
def test_options_of_the_converter(options, is_thin, tmp_path):
    path = oracle.convert(small_cnn(tmp_path, is_thin), tmp_path / "net.mnn", *options.split())
    model = assert_agrees(path, [noise(1, 3, 10, 10)])
    assert model.macs == 25 * (32 * 27 + 16 * 32 * 9 + 16 * 4 * 4) + 400 * 6


def test_the_quantiser(tmp_path):
    (images := tmp_path / "images").mkdir()
    for seed in range(3):
        pixels = (noise(10, 10, 3, seed=seed) * 40 + 128).clip(0, 255).astype(np.uint8)
        (images / f"{seed}.ppm").write_bytes(b"P6\n10 10\n255\n" + pixels.tobytes())
    settings = {
        "format": "RGB",
        "mean": [128] * 3,
        "normal": [0.025] * 3,
        "width": 10,
        "height": 10,
        "path": str(images),
    }
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    plain = oracle.convert(small_cnn(tmp_path), tmp_path / "plain.mnn")
    path = oracle.quantize(plain, tmp_path / "net.mnn", tmp_path / "settings.json")
    model = assert_agrees(path, [noise(1, 3, 10, 10)], tolerance=0.03)
    assert any(value.dtype == "int8" for node in model.graph.nodes for value in node.outputs)


@pytest.mark.parametrize("options", ["", "--useOriginRNNImpl"])
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_recurrent_layers(cell, gates, direction, options, tmp_path):
    sides, rows = 1 + (direction != "forward"), gates * 6
    weights = {"w": noise(sides, rows, 4), "r": noise(sides, rows, 6) / 3, "b": noise(sides, 2 * rows)}
    settings = {"linear_before_reset": 1} if cell == "GRU" else {}  # the converter spoils the other bidirectional GRU
    outputs = ["y", "h", "c"][: 2 + (cell == "LSTM")]  # and crashes without these
    node = helper.make_node(cell, ["x", *weights], outputs, hidden_size=6, direction=direction, **settings)
    path = oracle.convert(
        saved(tmp_path / "net.onnx", [node], (5, 2, 4), weights), tmp_path / "net.mnn", *options.split()
    )
    assert assert_agrees(path, [noise(5, 2, 4)]).macs == sides * 5 * 2 * rows * (4 + 6)
