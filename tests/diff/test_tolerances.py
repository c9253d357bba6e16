"""What converters lose by rounding, against the smallest changes that must still be found."""

import numpy as np
import pytest

import netloupe
from tests.darknet import builders as darknet
from tests.diff.sources import Source, values
from tests.diff.test_decompositions import across_formats
from tests.diff.test_verdicts import IMAGE, lines, net, spelled_out_norm
from tests.ncnn.builders import param
from tests.onnx.builders import info
from tests.openvino import builders as openvino

KERNEL = values("kernel", 4, 4, 3, 3)


def from_float16(value):
    return "Cast", np.array(value, np.float16), {"to": 1}


@pytest.mark.parametrize(("slope", "verdict"), [(1 / 6, "same"), (0.168, "different")])
def test_a_slope_in_float16_moves_a_bend_a_little(slope, verdict):
    spelled_out = net(from_float16(slope), ("Mul", "x", 0), ("Add", 1, 0.5), ("Clip", 2, 0.0, 1.0))
    assert across_formats(net(("HardSigmoid", "x", {"alpha": 1 / 6})), spelled_out).verdict == verdict


@pytest.mark.parametrize(("epsilon", "verdict"), [(1e-6, "same"), (1.2e-6, "different"), (0, "different")])
def test_an_epsilon_in_float16_has_few_digits(epsilon, verdict):
    rounded = net(*spelled_out_norm(float(np.float16(epsilon))))
    assert across_formats(net(*spelled_out_norm(1e-6)), rounded).verdict == verdict


@pytest.mark.parametrize(("variance", "verdict"), [(0.5, "same"), (0.05, "different")])
def test_a_batch_norm_that_was_folded_without_its_epsilon_differs_if_that_matters(variance, verdict):
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    source = net(("Conv", "x", KERNEL), ("BatchNormalization", 0, ones, zeros, zeros, ones * variance))
    assert across_formats(source, net(("Conv", "x", KERNEL / np.float32(variance**0.5)))).verdict == verdict


@pytest.mark.parametrize(("size", "verdict"), [(1e-5, "same"), (1e-3, "different")])
def test_a_quantiser_may_drop_only_a_channel_that_is_next_to_nothing(size, verdict):
    kernel = KERNEL * np.float32([1, 1, 1, size]).reshape(4, 1, 1, 1)
    scales = np.abs(kernel).max((1, 2, 3)) / np.float32(127)
    codes = np.rint(kernel / scales.reshape(4, 1, 1, 1)).astype(np.int8)
    codes[3] = 0
    quantized = net(("DequantizeLinear", codes, scales, {"axis": 0}), ("Conv", "x", 0))
    assert across_formats(net(("Conv", "x", kernel)), quantized).verdict == verdict


def test_a_free_length_is_tried_within_a_table_of_positions():
    def embedding(changes):
        source = Source(changes)
        length = source("length", "Gather", source("shape", "Shape", "x"), np.array(1))
        positions = source("positions", "Range", np.array(0), length, np.array(1))
        y = source("y", "Add", "x", source("rows", "Gather", values("table", 20, 4), positions))
        return source.finished([info("x", [1, "length", 4])], y)

    assert across_formats(embedding({}), embedding({})).verdict == "same"
    turned = embedding({"rows": {"operands": lambda table, positions: (table[::-1], positions)}})
    assert across_formats(embedding({}), turned).verdict == "different"


@pytest.mark.parametrize(("second", "expected"), [("b", []), ("a", [["- convolutional"], ["- yolo"]])])
def test_one_detection_layer_stands_for_all_the_heads_whose_inputs_it_reads(second, expected):
    head = darknet.section("yolo", mask=0, anchors=[2, 3], classes=1, num=1)
    sections = [darknet.conv(6), head, darknet.section("route", layers=0), darknet.conv(6, 3, pad=1), head]
    source = netloupe.load((darknet.net(*IMAGE[1:]) + "".join(sections)).encode())
    layers = ["Input data 0 1 data 0=6 1=6 2=4", "Convolution a 1 1 data a 0=6 1=1 5=1 6=24"]
    layers += ["Convolution b 1 1 a b 0=6 1=3 4=1 5=1 6=324"] * (second == "b")
    layers += [f"Yolov3DetectionOutput out 2 1 a {second} out 0=1 1=1"]
    result = netloupe.diff(source, netloupe.load(param(*layers)))
    assert lines(result) == expected
    assert result.verdict == ("different" if expected else "unchecked")
    assert all(match.left for match in result.unchecked)


def test_a_quantiser_with_a_symmetric_range_only_rounds():
    ir = openvino.Net()
    bounds = np.float32([-1.27, 1.27] * 2)
    rounded = ir.op("FakeQuantize", ir.input("x", IMAGE), *bounds, levels=255)
    result = netloupe.diff(netloupe.load(net(("Tanh", "x"))), openvino.load(ir.files(ir.op("Tanh", rounded))))
    assert lines(result) == []
    assert [match.uncompared_part for match in result.unchecked] == ["ranges"]


def test_a_scale_that_is_no_number_is_the_same_as_itself_and_no_other():
    def rounded(scale):
        return net(("QuantizeLinear", "x", scale), ("DequantizeLinear", 0, scale))

    assert [across_formats(rounded(np.nan), rounded(scale)).verdict for scale in (np.nan, 0.1)] == ["same", "different"]
