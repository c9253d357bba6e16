import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import netloupe
from tests.acuity.builders import data_file, graph_file, layer
from tests.acuity.cases import CASES, HALVING, IMAGE, KERNEL, PADDED, QUANTISED, ROWS, affine, build, case, summary
from tests.convert.running import convert, op_types, run

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_bytes())


def load(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return netloupe.load(folder / "net.json")


def as_taken(value, array):
    """A quantised input takes codes."""
    if value.quantization is None:
        return array
    codes = np.rint(array / np.float32(value.quantization.scale[0])) + value.quantization.zero_point[0]
    return codes.clip(*value.quantization.code_range).astype(value.dtype)


@pytest.mark.parametrize("name", CASES)
def test_a_layer_computes_what_the_toolkit_does(tmp_path, name):
    files, inputs = build(name, CASES[name])
    model = load(tmp_path, files)
    outputs = run(convert(model), *map(as_taken, model.graph.inputs, inputs.values()))
    for value, output, (shape, sums) in zip(model.graph.outputs, outputs, RECORDED[name], strict=True):
        assert value.shape == output.shape == tuple(shape)
        np.testing.assert_allclose(summary(output)[1], sums, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(
    ("unclear", "words"),
    [
        (case("pooling", IMAGE, **HALVING, origin="tensorflow"), "the edge"),
        (case("pooling", IMAGE, **HALVING, **PADDED, type="AVG", origin="tflite"), "the edge"),
        (case("pooling", IMAGE, **HALVING, pad_h=1), "the edge"),
        (case("pooling", IMAGE, **KERNEL, type="AVG", padding="SAME"), "the edge"),
        (case("pooling", IMAGE, ksize_h=1, ksize_w=1, **PADDED), "nothing but padding"),
        (case("pooling", IMAGE, **KERNEL, type="AVG", dilation=2), "dilation"),
        (case("deconvolution", IMAGE, **HALVING, padding="SAME"), "where it cuts"),
        (case("deconvolution", IMAGE, **HALVING, **PADDED, origin="tensorflow"), "where it cuts"),
        (case("deconvolution", IMAGE, **HALVING, output_shape=[2, 20, 20, 1]), "does not follow"),
        (case("lstm", (2, 4, 5), cell_clip=3.0), "clip"),
        (case("lstm", (2, 4, 5), num_proj=2), "projection"),
        (case("lstm", (2, 4, 5), activation="relu"), "tanh"),
        (case("lstm", (2, 4, 5), time_major=True), "several sequences"),
        (case("gru", (2, 4, 5), direction="reverse"), "direction"),
        (case("image_resize", IMAGE, type="bicubic", new_size=[9, 9]), "bicubic"),
        (case("localresponsenormalization", IMAGE, local_size=3, type="NORM_SAME_CHANNEL"), "across channels"),
        (case("reducesum", ROWS), "no axis"),
        (case("multiply", ROWS, ROWS, ROWS), "more than two"),
        (case("reshape", ROWS, [2, 6], shape=[6, 2]), "disagree"),
        (case("relu", ROWS, slope=0.1), "slope"),
        (case("relu", ROWS, encodings={"@x_0:out0": {"qtype": "float16"}}), "16 bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.op,
)
def test_what_the_toolkit_leaves_unclear_is_refused(tmp_path, unclear, words):
    model = load(tmp_path, build("", unclear)[0])
    assert None not in model.graph.outputs[0].shape
    with pytest.raises(netloupe.ModelError, match=f"(?s)y_9.*{words}"):
        convert(model)


def test_weights_get_their_codes(tmp_path):
    model = load(tmp_path, build("", QUANTISED[1])[0])
    converted, (weight, _) = convert(model), model.graph.weights
    (codes,) = (onnx.numpy_helper.to_array(each) for each in converted.graph.initializer if len(each.dims) == 4)
    expected = np.rint(weight.numpy() / [0.5, 0.25, 0.125]).astype(np.int8)
    np.testing.assert_array_equal(codes, expected.transpose(3, 2, 0, 1), strict=True)


def test_a_variable_is_rounded_too(tmp_path):
    layers = {"x": layer("input", shape=[2]), "v": layer("variable", shape=[2]), "y": layer("add", "x", "v")}
    files = {"net.json": graph_file(layers), "net.data": data_file({"v": {"data": np.float32([0.3, -9])}})}
    files["net.quantize"] = json.dumps({"quantize_parameters": {"@v:out0": affine("u8", 0.25, 4)}}).encode()
    np.testing.assert_array_equal(run(convert(load(tmp_path, files)), np.float32([1, 1]))[0], [1.25, 0])


def test_the_caffe_platform_has_its_channels_first(tmp_path):
    random = np.random.default_rng(0)
    x, weight = random.standard_normal((1, 2, 3, 3), np.float32), random.standard_normal((3, 3, 2, 4), np.float32)
    layers = {
        "x": layer("input", size="3 3", channels=2),
        "y": layer("convolution", "x", weights=4, ksize_h=3, ksize_w=3, bias=False),
    }
    files = {"net.json": graph_file(layers, "caffe"), "net.data": data_file({"y": {"weight": weight}})}
    converted = convert(load(tmp_path, files))
    assert op_types(converted) == ["Conv"]
    np.testing.assert_allclose(run(converted, x)[0][..., 0, 0], np.einsum("nchw,hwco->no", x, weight), atol=1e-5)


@pytest.mark.parametrize(
    ("folder", "stem", "original"),
    [
        ("gen_cnn_u8", "mobile_cnn", "mobile_cnn"),
        ("gen_cnn_old_data", "mobile_cnn_v612", "mobile_cnn"),
        ("gen_unet_perchannel", "unet_ops", "unet_ops"),
        ("gen_loop", "loop", "loop"),
    ],
)
def test_an_imported_net_computes_what_its_original_does(corpus, tmp_path, folder, stem, original):
    folder = corpus / "acuity" / folder
    model = load(tmp_path, {f"net{ending}": (folder / f"{stem}{ending}").read_bytes() for ending in (".json", ".data")})
    converted, reference = convert(model), onnx.load(folder / f"{original}.onnx")
    x = np.random.default_rng(0).standard_normal(model.graph.inputs[0].shape, np.float32)
    # ONNX Runtime refuses the original loop, for the rank of its condition.
    expected = ReferenceEvaluator(reference).run(None, {"x": x}) if stem == "loop" else run(reference, x)
    assert "Transpose" not in op_types(converted)
    for output, wanted in zip(run(converted, x), expected, strict=True):
        np.testing.assert_allclose(output, wanted, atol=1e-5)


@pytest.mark.parametrize("path", ["gen_cnn_u8/mobile_cnn", "gen_lenet_dfp16/lenet", "gen_unet_perchannel/unet_ops"])
def test_a_quantised_net_stays_near_its_real_numbers(corpus, tmp_path, path):
    path = corpus / "acuity" / path
    real = load(tmp_path, {f"net{ending}": path.with_suffix(ending).read_bytes() for ending in (".json", ".data")})
    coded = netloupe.load(path.with_suffix(".json"))
    converted, x = convert(coded), np.random.default_rng(0).random(real.graph.inputs[0].shape, np.float32)
    assert "QuantizeLinear" in op_types(converted)
    assert "Transpose" not in op_types(converted)
    output, wanted = run(converted, as_taken(coded.graph.inputs[0], x))[0], run(convert(real), x)[0]
    assert abs(output - wanted).mean() < 0.05 * abs(wanted).max()
