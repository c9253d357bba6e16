"""A layer that is spoilt in a real model is named first."""

import shutil

import numpy as np
import pytest

import netloupe
from tests.accuracy.spoiling import convolutions, spoil_tflite_scale, spoil_weight

pytest.importorskip("onnxruntime")

PERSON_DETECT = "tflite/person-detect-int8/person_detect.tflite"


@pytest.fixture
def random():
    return np.random.default_rng(17)


def assert_only_suspect(left, right, layer):
    result = netloupe.diff(left, netloupe.load(right), run=True)
    assert result.run.has_failed
    assert layer.name in [node.name for node in result.run.ranking[0].right]
    assert [match for match in result.run.ranking if match.accuracy.is_suspect] == [result.run.ranking[0]]
    return result.run.ranking[0].accuracy


def test_spoilt_weights_in_an_onnx_model(corpus, tmp_path, random):
    path = corpus / "onnx/yunet-dynamic/yunet_s_dynamic.onnx"
    size = {"input": (1, 3, 64, 64)}
    model = netloupe.load(path, inputs=size)
    layer = random.choice(convolutions(model))
    spoil_weight(layer, path, tmp_path / "spoilt.onnx", random)
    assert "weight" in assert_only_suspect(model, tmp_path / "spoilt.onnx", layer).cause


def test_spoilt_weights_in_an_ncnn_model_against_its_original(corpus, tmp_path, random):
    pytest.importorskip("ncnn")
    folder = corpus / "pairs/resnet_tiny_onnx_pnnx"
    copy = shutil.copy(folder / "resnet_tiny.ncnn.param", tmp_path / "spoilt.param")
    layer = random.choice(convolutions(netloupe.load(folder / "resnet_tiny.ncnn.param")))
    spoil_weight(layer, folder / "resnet_tiny.ncnn.bin", tmp_path / "spoilt.bin", random)
    assert "weight" in assert_only_suspect(netloupe.load(folder / "resnet_tiny.onnx"), copy, layer).cause


@pytest.mark.parametrize(("factor", "words"), [(1 / 8, "clips"), (50, "crushes")])
def test_a_spoilt_scale_in_an_int8_tflite_model(corpus, tmp_path, factor, words):
    model = netloupe.load(corpus / PERSON_DETECT)
    layer = np.random.default_rng(len(words)).choice(convolutions(model)[:-1])
    spoil_tflite_scale(layer.outputs[0], corpus / PERSON_DETECT, tmp_path / "spoilt.tflite", factor)
    assert words in assert_only_suspect(model, tmp_path / "spoilt.tflite", layer).cause


@pytest.mark.parametrize(
    ("left", "right", "passes"),
    [
        ("per-channel-int8/m.onnx", "per-channel-int8/qop.onnx", True),
        ("dynamic-int8-product/mm.onnx", "dynamic-int8-product/mm_dyn.onnx", True),
        ("channel-shuffle/m.onnx", "channel-shuffle/group.param", False),
    ],
)
def test_conversions_pass_as_their_runtimes_judge(corpus, left, right, passes):
    result = netloupe.diff(*(netloupe.load(corpus / "conversions" / name) for name in (left, right)), run=True)
    assert (result.run.has_passed, result.run.has_failed) == (passes, not passes)
    assert not [match for match in result.matches if match.accuracy and match.accuracy.unmeasured]
