"""What the ONNX graphs of ncnn models look like, and what is refused. test_against_runtime.py checks the numbers."""

import json

import numpy as np
import onnx
import pytest

import netloupe
from tests.convert.running import convert, op_types, run
from tests.ncnn.builders import (
    CLASSIFIER,
    CLASSIFIER_WEIGHTS,
    FLOAT32,
    INT8,
    KERNEL,
    MATRIX,
    flagged,
    one_layer,
    open_files,
    param,
    raw,
)


def sizes_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_a_classifier_of_any_size(tmp_path):
    files = {"net.param": CLASSIFIER, "net.bin": CLASSIFIER_WEIGHTS}
    converted = convert(open_files(tmp_path, files, inputs={"data": (3, "h", "w")}))
    assert op_types(converted) == ["Conv", "LeakyRelu", "GlobalAveragePool", "Flatten", "Gemm"]
    assert sizes_of(converted.graph.input[0]) == [1, 3, "h", "w"]
    for size in ((6, 8), (5, 3)):
        x = np.random.default_rng(0).normal(size=(3, *size)).astype(np.float32)
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
        y = np.einsum("chwij,ocij->ohw", patches, KERNEL) + np.reshape([1, 2], (2, 1, 1))
        expected = MATRIX @ np.where(y > 0, y, y / 10).mean((1, 2))
        np.testing.assert_allclose(run(converted, x[None])[0][0], expected, rtol=1e-4, atol=1e-5)


def test_int8_layers_keep_their_codes_and_hand_codes_on(tmp_path):
    text = param(
        "Input x 0 1 x 0=3 1=1 2=1",
        "Convolution first 1 1 x codes 0=1 1=1 6=1 8=102",
        "Convolution second 1 1 codes y 0=1 1=1 6=1 8=2",
    )
    weights = flagged(INT8, bytes([6])) + raw([12, 10, 10]) + flagged(INT8, bytes([8])) + raw([4, 10])
    converted = convert(open_files(tmp_path, {"net.param": text, "net.bin": weights}))
    stored = [onnx.numpy_helper.to_array(tensor) for tensor in converted.graph.initializer]
    assert sorted(array.item() for array in stored if array.dtype == np.int8 and array.ndim == 4) == [6, 8]
    # The input's codes are -127, not -128, then 4 and 127. The first layer halves them, and the second doubles them.
    (y,) = run(converted, np.float32([[[[-50, 0.42, 50]]]]))
    np.testing.assert_allclose(y.ravel(), [-12.8, 0.4, 12.8], rtol=1e-5)


def test_a_variance_of_zero_is_replaced_as_in_the_runtime(tmp_path):
    files = {"net.param": one_layer("BatchNorm", "0=2", [(2, 1, 1)]), "net.bin": raw([1, 1, 0, 0, 0, 4, 0, 0])}
    converted = convert(open_files(tmp_path, files))
    assert op_types(converted) == ["BatchNormalization"]
    np.testing.assert_allclose(run(converted, np.ones((1, 2, 1, 1), np.float32))[0].ravel(), [1e4, 0.5], rtol=1e-5)


def test_nearest_picks_the_pixels_that_float32_does():
    x = np.arange(6, dtype=np.float32).reshape(1, 1, 1, 6)
    for width in (4, 9, 12, 74, 246):
        converted = convert(netloupe.load(one_layer("Interp", f"0=1 3=1 4={width}", [(1, 1, 6)])))
        picks = np.arange(width, dtype=np.float32) * (np.float32(6) / np.float32(width))
        np.testing.assert_array_equal(run(converted, x)[0].ravel(), np.floor(picks))
        assert width != 12 or op_types(converted) == ["Resize"]


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        ("*(0w,2)", lambda w: 2 * w),
        ("//(+(0w,3),2)", lambda w: (w + 3) // 2),
        ("floor(*(0w,1.5))", lambda w: w * 3 // 2),
        ("ceil(/(0w,3))", lambda w: -(-w // 3)),
        ("max(-(0w,1),0w)", lambda w: w),
    ],
)
def test_size_expressions_follow_a_free_size(expression, size):
    text = one_layer("Interp", f'0=2 9="{expression}"', [(1, 2, 5)])
    converted = convert(netloupe.load(text, inputs={"in0": (1, 2, "w")}))
    for width in (7, 12):
        assert run(converted, np.ones((1, 1, 2, width), np.float32))[0].shape == (1, 1, 2, size(width))


@pytest.mark.parametrize(
    ("op", "spelled", "reason"),
    [
        ("Softmax", "0=1", "before March 2019"),
        ("Reduction", "1=0 -23303=1,2", "before December 2021"),
        ("Reshape", "0=-1 3=1", "attribute permute"),
        ("ReLU", "7=1", "attribute 7"),
        ("ReLU", "0=${slope}", "its slope is"),
        ("UnaryOp", "0=99", "op_type 99 is not known"),
        ("Padding", "0=-1", "reaches outside its input"),
        ("Yolov3DetectionOutput", "", "detection post-processing"),
    ],
)
def test_refusals(op, spelled, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(netloupe.load(one_layer(op, spelled, [(2, 3, 4)])))


def test_a_vector_that_a_free_size_may_turn_is_refused(tmp_path):
    text = param("Input x 0 1 x 0=4 1=3", "MemoryData b 0 1 b 0=4 21=0", "BinaryOp y 2 1 x b y")
    files = {"net.param": text, "net.bin": flagged(FLOAT32, raw(range(4)))}
    assert op_types(convert(open_files(tmp_path, files))) == ["Add"]
    with pytest.raises(netloupe.ModelError, match="a size that is free decides along which axis"):
        convert(open_files(tmp_path, files, inputs={"x": ("steps", 4)}))


def test_a_layer_that_keeps_its_shape_does_so_with_senseless_settings():
    model = netloupe.load(one_layer("Clip", "0=word", [(2, 3)]))
    assert model.graph.outputs[0].shape == (2, 3)


def test_an_entry_that_names_the_rule_of_interp_without_its_scales():
    catalogue = json.dumps({"version": 1, "operators": [{"name": "Mine", "rule": "interp"}]}).encode()
    model = netloupe.load(one_layer("Mine", "", [(2, 3, 4)]), catalogs=[catalogue])
    assert "needs the attribute height_scale" in str(model.graph.outputs[0].unknown)


def test_fold_converts_at_an_opset_without_col2im(tmp_path):
    text = one_layer("Fold", "1=2 20=4 21=3", [[4, 6]])
    converted = convert(open_files(tmp_path, {"net.param": text, "net.bin": b""}), opset=13)
    x, expected = np.arange(24, dtype=np.float32).reshape(2, 2, 2, 3), np.zeros((3, 4))
    for row, column in np.ndindex(2, 2):
        expected[row : row + 2, column : column + 3] += x[row, column]
    result = run(converted, x.reshape(sizes_of(converted.graph.input[0])))[0]
    np.testing.assert_allclose(result.squeeze(), expected)
