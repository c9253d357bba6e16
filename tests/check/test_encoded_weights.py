"""A quantised or encoded weight whose real values are NaN or infinite is one error, in every format."""

import numpy as np
import pytest

import netloupe
from tests.bigdl import builders as bigdl
from tests.dlc import builders as dlc
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx
from tests.tflite import builders as tflite
from tests.weights_only.builders import saved
from tests.wire.encoding import field, packed

CODES = np.ones((2, 4), np.int8)


def onnx_dequantized(scale, op="MatMul"):
    nodes = [onnx.node("DequantizeLinear", ["w", "s"], ["real"], axis=0), onnx.node(op, ["x", "real"], ["y"])]
    codes, scales = (CODES, [1, scale]) if op == "MatMul" else (CODES[0, 0], scale)
    weights = [onnx.tensor("w", codes, np.int8), onnx.tensor("s", scales, np.float32)]
    return netloupe.load(onnx.model(nodes, {"x": [1, 2]}, weights))


def onnx_constant(scale):
    return onnx_dequantized(scale, "Add")


def onnx_blocks(scale):
    node = onnx.node("MatMulNBits", ["x", "w", "s"], ["y"], domain="com.microsoft", K=16, N=2, bits=4, block_size=16)
    weights = [onnx.tensor("w", np.ones((2, 1, 8), np.uint8)), onnx.tensor("s", [1, scale], np.float32)]
    return netloupe.load(onnx.model([node], {"x": [1, 16]}, weights))


def onnx_dynamic(scale):
    """As onnxruntime's quantize_dynamic writes it."""
    nodes = [
        onnx.node("DynamicQuantizeLinear", ["x"], ["codes", "x_scale", "x_zero"]),
        onnx.node("MatMulInteger", ["codes", "w", "x_zero"], ["sums"]),
        onnx.node("Cast", ["sums"], ["floats"], to=1),
        onnx.node("Mul", ["x_scale", "w_scale"], ["scale"]),
        onnx.node("Mul", ["floats", "scale"], ["y"]),
    ]
    weights = [onnx.tensor("w", CODES), onnx.tensor("w_scale", scale, np.float32)]
    return netloupe.load(onnx.model(nodes, {"x": [1, 2]}, weights))


def tflite_channels(scale):
    if tflite.schema is None:
        pytest.skip("needs ai-edge-litert")
    return tflite.dense_with(lambda net: net.constant("w", CODES, quantization=tflite.affine([1, scale])), 4).load()


def ncnn_dense(settings, weights):
    text = ncnn.param("Input x 0 1 x 0=4", f"InnerProduct fc 1 1 x fc 0=2 2=8 {settings}")
    return netloupe.load(text, weights=weights)


def ncnn_table(value):
    return ncnn_dense("", ncnn.flagged(ncnn.TABLE, ncnn.raw([0, value, *[0] * 254]) + CODES.tobytes()))


def ncnn_int8(scale):
    return ncnn_dense("8=2", ncnn.flagged(ncnn.INT8, CODES.tobytes()) + ncnn.raw([1, scale]) + ncnn.raw([1]))


def dlc_channels(scale):
    net = dlc.V4()
    matrix = net.static("w", CODES.view(np.uint8), dlc.FIXED8, dlc.encoding([1, scale], axis=0))
    net.op("fc", "FullyConnected", [net.tensor("x", (1, 4), dlc.INPUT), matrix], (1, 2))
    return netloupe.load(dlc.archive(net.records()))


def dlc_v3_offset(offset):
    encoding = {"delta": 0.5, "min": -5.0, "max": 122.5, "offset": float(offset)}
    matrix = dlc.weight("weights_0", CODES.view(np.uint8), DataEncoding=[{"DataEncodingElement": [encoding]}])
    layers = [dlc.layer("x", "Input", ["x"], (1, 4)), dlc.layer("fc", "FullyConnected", ["x"], (1, 2))]
    return netloupe.load(dlc.archive(dlc.v3_records(layers, {"fc": [matrix]})))


def bigdl_rows(peak, trough=0):
    weight = bigdl.tensor_value(bigdl.tensor(1, 2, 4, offset=0, quantized=True))
    layer = bigdl.module("quantized.Linear", "fc", weight=weight, inputSize=4, outputSize=2)
    return netloupe.load(
        bigdl.with_storages(layer, {1: packed(2, [1, peak, 0, trough, 0, 0], "f") + field(8, b"\1" * 8)})
    )


def bigdl_row_minimum(trough):
    return bigdl_rows(1, trough)


def complex_array(value):
    return netloupe.load(saved(np.save, np.array([1, complex(0, value)])))


WRITERS = [
    *(onnx_dequantized, onnx_constant, onnx_blocks, onnx_dynamic, tflite_channels),
    *(ncnn_table, ncnn_int8, dlc_channels, dlc_v3_offset, bigdl_rows, bigdl_row_minimum, complex_array),
]


@pytest.mark.parametrize("number", [2.0, np.nan, np.inf])
@pytest.mark.parametrize("write", WRITERS)
def test_real_values_that_are_not_finite(write, number):
    # ncnn divides by its scales: an infinite one is that of a channel of zeros.
    is_sound = number == 2 or (write is ncnn_int8 and number == np.inf)
    findings = [finding for finding in netloupe.check(write(number)) if finding.code == "non-finite-weights"]
    assert [finding.severity for finding in findings] == ([] if is_sound else ["error"])


def test_a_mask_may_hold_infinities():
    model = onnx.model([onnx.node("Mul", ["x", "m"], ["y"])], {"x": [2]}, [onnx.tensor("m", -np.inf, np.float32)])
    assert netloupe.check(netloupe.load(model)) == []
