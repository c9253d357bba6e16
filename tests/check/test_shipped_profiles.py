"""The shipped profiles keep to their makers' limits. test_with_vela.py holds the same cases to Arm's compiler."""

import functools

import pytest

import netloupe
from netloupe.analysis.check.profile import shipped_profiles
from netloupe.analysis.check.profile.placement import place_layers
from netloupe.analysis.check.targets import profile_at
from netloupe.example import write_example
from netloupe.formats.ncnn import FORMAT

pytest.importorskip("ai_edge_litert")

from tests.check import int8_layers as layers
from tests.check.ethos_cases import CASES, WIRINGS
from tests.check.int8_layers import wired


@functools.cache
def profile(name):
    return profile_at(shipped_profiles()[name])


def places(model, name):
    return [verdict.place if verdict else "target" for verdict in place_layers(model, profile(name)).layers.values()]


@pytest.mark.parametrize("name", shipped_profiles())
def test_each_has_its_source_and_only_known_operators(name):
    shipped = profile(name)
    assert shipped.name == name
    assert "https://" in shipped.source
    assert shipped.version
    assert place_layers(wired(("ABS", 0)).load(), shipped).unknown_names == {}


def test_ethos_limits():
    found = {name: set(places(make().load(), "ethos-u55")) for name, (_, make) in CASES.items()}
    assert [name for name, (is_allowed, _) in CASES.items() if ("cpu" in found[name]) == is_allowed] == []
    assert [name for name in CASES if "unknown" in found[name]] == []


@pytest.mark.parametrize("name", WIRINGS)
def test_pieces(name):
    wiring, pieces = WIRINGS[name]
    assert place_layers(wired(*wiring).load(), profile("ethos-u55")).pieces == pieces


def test_the_share_of_macs():
    net = layers.Net()
    x = net.op("FULLY_CONNECTED", [net.input((-1, 8)), net.constant((6, 8)), None], (-1, 6), "FullyConnected")
    net.op("FULLY_CONNECTED", [x, net.constant((2, 6), "int16"), None], (-1, 2), "FullyConnected")
    summary = netloupe.check(net.file().load(), target="ethos-u55")[-1]
    assert (summary.details["target_macs"], summary.details["macs"]) == (48, 60)
    assert "2 pieces: 1 on the target and 1 on the CPU. 80% of the MACs" in summary.message


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (lambda: layers.window("CONV_2D", dilation=(2, 2), stride=(5, 5)), ["target"]),
        (lambda: layers.window("CONV_2D", dilation=(2, 1)), ["cpu"]),
        (lambda: layers.window("CONV_2D", batch=2), ["cpu"]),
        (lambda: layers.window("CONV_2D", dtype="int16"), ["cpu"]),
        (lambda: layers.window("MAX_POOL_2D", activation=1), ["cpu"]),
        (lambda: layers.pointwise("SOFTMAX", options="Softmax", shape=(1, 16000)), ["target"]),
        (lambda: layers.pointwise("SOFTMAX", options="Softmax", shape=(1, 16001)), ["cpu"]),
        (lambda: layers.reduction("MEAN", (1, 4, 4, 8), (3,)), ["target"]),
        (lambda: layers.reduction("MEAN", (1, 4, 4, 6), (3,)), ["cpu"]),
        (lambda: layers.with_sizes("SQUEEZE", (1, 5, 10), [], (5, 10), "Squeeze"), ["target"]),
        (lambda: layers.with_sizes("SQUEEZE", (5, 1, 10), [], (5, 10), "Squeeze"), ["cpu"]),
        (lambda: layers.strided((1, 2, 1, 1), (1, 8, 8, 4)), ["cpu"]),
        (lambda: layers.resize("RESIZE_BILINEAR", (4, 4), (8, 8)), ["unknown"]),
        (lambda: wired(("RELU", 0), ("SIN", 1), ("RELU", 2), ("RELU", 1)), ["target", "cpu", "cpu", "target"]),
        (lambda: wired(("SIN", 0), ("RELU", 1)), ["cpu", "target"]),
    ],
)
def test_edge_tpu_limits(file, expected):
    assert places(file().load(), "edge-tpu") == expected


def test_a_compiled_layer_is_on_its_target(corpus):
    (path,) = (corpus / "tflite" / "edgetpu-compiled").glob("*.tflite")
    assert places(netloupe.load(path), "edge-tpu") == ["target"]


def test_ncnn_has_a_vulkan_layer_for_each_listed_operator():
    ncnn = pytest.importorskip("ncnn")
    computing = [operator.name for operator in FORMAT.catalog() if operator.kind not in ("input", "fork", "constant")]
    made = {name: ncnn.create_layer(name) for name in computing}
    theirs = {name for name, layer in made.items() if layer and layer.support_vulkan}
    if not theirs:
        pytest.skip("this build of ncnn has no Vulkan")
    # A later release may have more.
    assert set(profile("ncnn-vulkan").operators) <= theirs


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Convolution y 1 1 x y 0=4 1=1 6=16", "target"),
        ("Convolution y 2 1 x w y 0=4 1=1 19=1", "cpu"),
        ("Convolution1D y 2 1 x w y 0=4 1=1 19=1", "cpu"),
        ("ReLU y 1 1 x y 31=16", "cpu"),
        ("Exp y 1 1 x y", "cpu"),
    ],
)
def test_ncnn_settings_that_turn_vulkan_off(line, expected):
    text = f"7767517\n3 3\nInput x 0 1 x 0=4 1=4 2=4\nInput w 0 1 w 0=1 1=1 11=4 2=4\n{line}\n"
    assert places(netloupe.load(text.encode()), "ncnn-vulkan") == [expected]


def test_another_format_gets_an_estimate_and_never_passes(tmp_path):
    def model(stride):
        lines = ["Input x 0 1 x 0=16 1=16 2=4", f"ConvolutionDepthWise y 1 1 x y 0=4 1=3 3={stride} 4=1 6=36 7=4"]
        return netloupe.load("\n".join(["7767517", "2 2", *lines]).encode())

    assert places(model(3), "ethos-u55") == ["target"]
    assert places(model(4), "ethos-u55") == ["cpu"]
    (error,) = (each for each in netloupe.check(model(3), target="ethos-u55") if each.severity == "error")
    assert (error.code, error.details) == ("fallback-unknown", {"value": "ncnn", "expected": "tflite"})
    assert places(netloupe.load(write_example(tmp_path)), "edge-tpu").count("target") > 0
