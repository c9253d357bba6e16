"""Numbers that releases of the runtime read differently."""

import struct

import pytest

import netloupe
from tests.ncnn.builders import MAGIC, codes_of, input_line, one_layer, param, words
from tests.ncnn.oracle import run_in_child

NEEDS_A_RELEASE = [("warning", "outdated-format")]
NO_RELEASE_READS = [("error", "runtime-rejects")]


def times(spelled):
    return one_layer("BinaryOp", f"0=2 1=1 2={spelled}", [(1,)])


def weighted_sum(spelled):
    return one_layer("Eltwise", f"0=1 {spelled}", [(1,), (1,)])


def crop_until(spelled):
    return one_layer("Crop", f"-23309=1,1 -23310=1,{spelled} -23311=1,0", [(3,)])


def computed_from_ones(text):
    pytest.importorskip("ncnn")
    [outputs] = run_in_child([{"param": text.decode(), "values": [[1]] * text.count(b"Input")}])
    return outputs and outputs[0][0]


# The releases 20230223, 20241226, 20250503 and 20260526 all read the last column.
@pytest.mark.parametrize(
    ("spelled", "value", "older"),
    [
        ("2", 2, "as 2.8e-45"),
        ("-233", -233, "as nan"),
        ("0.1234567891", 0.1234567891, "as 0.8755394"),
        ("0.0000000001", 1e-10, "as 7.09187e-10"),
        ("4294967296.0", 2**32, "as 0"),
        ("10000000000.0", 1e10, "as 1.410065e+09"),
        ("1.00000000000000", 1, "only 15 characters"),
        ("-3.402823466e+38", -3.402823466e38, "only 15 characters"),
    ],
)
def test_a_number_that_only_newer_releases_read(spelled, value, older):
    model = netloupe.load(times(spelled))
    assert (model.graph.nodes[-1].get("b"), codes_of(model)) == (value, NEEDS_A_RELEASE)
    assert older in model.findings[0].message
    assert computed_from_ones(times(spelled)) == pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.parametrize("spelled", ["1e39", "2.0f"])
def test_a_number_that_only_older_releases_read(spelled):
    assert codes_of(netloupe.load(times(spelled))) == NEEDS_A_RELEASE
    assert computed_from_ones(times(spelled)) is None


@pytest.mark.parametrize(
    "spelled", ["0", "2.0", "2.", ".5", "+2.0", "1e3", "0.123456789", "0.5000000000", "-3.402823e+38", "4294967295.0"]
)
def test_a_number_that_all_releases_read(spelled):
    assert codes_of(netloupe.load(times(spelled))) == []
    assert computed_from_ones(times(spelled)) == pytest.approx(float(spelled), rel=1e-6)


@pytest.mark.parametrize(
    ("spelled", "found", "newest"),
    [
        ("-23301=2,2.0,3.0", [], 5),
        ("-23301=2,0,3.5", [], 3.5),
        ("-23301=2,2,3", NEEDS_A_RELEASE, 5),
        ("1=2.0,3", NEEDS_A_RELEASE, 5),
        ("-23301=2,3.5,0", NEEDS_A_RELEASE, 0x40600000),
        ("-23301=2,1073741824,1073741824", NEEDS_A_RELEASE, 2**31),
        ("-23301=2,2,3.0", NO_RELEASE_READS, 3),
        ("-23301=2,2.0,3", NO_RELEASE_READS, 2**30),
        ("1=2,3.5", NO_RELEASE_READS, None),
    ],
)
def test_arrays_of_floats(spelled, found, newest):
    assert codes_of(netloupe.load(weighted_sum(spelled))) == found
    assert computed_from_ones(weighted_sum(spelled)) == pytest.approx(newest)


@pytest.mark.parametrize(
    ("spelled", "found"),
    [("2147483647", []), ("2147483648", NO_RELEASE_READS), ("9223372036854775807", NO_RELEASE_READS)],
)
def test_integers_have_32_bits(spelled, found):
    assert codes_of(netloupe.load(crop_until(spelled))) == found
    pytest.importorskip("ncnn")
    assert run_in_child([{"param": crop_until(spelled).decode(), "inputs": [[3]]}]) == [None if found else [[2]]]


def test_a_float_zero_for_an_integer():
    text = one_layer("Reshape", "0=0.0", [(1,)])
    assert codes_of(netloupe.load(text)) == NEEDS_A_RELEASE
    assert computed_from_ones(text) is None


def test_one_habit_in_many_layers_is_one_finding():
    lines = [f"BinaryOp mul{n} 1 1 v{n} v{n + 1} 0=2 1=1 2={n + 2}" for n in range(5)]
    model = netloupe.load(param(input_line("v0", (1,)), *lines, "Clip clip 1 1 v5 v6 0=1 1=6"))
    assert codes_of(model) == NEEDS_A_RELEASE
    assert (model.findings[0].node.name, "likewise 5 more" in model.findings[0].message) == ("mul0", True)


def test_a_file_without_magic_number_has_no_integer_spelling():
    model = netloupe.load(b"2 2\nInput in 0 1 a 1 1 1\nReLU relu 1 1 a b 2\n")
    assert [finding.node for finding in model.findings if finding.code == "outdated-format"] == [None]


@pytest.mark.parametrize(("word", "found"), [(2.0, []), (0, []), (2, [("warning", "runtime-rejects")])])
def test_a_binary_file_holds_bits(word, found):
    layers = (16, 0, 1, 0, 0, 1, -233), (40, 1, 1, 0, 1, 0, 2, 1, 1, 2, word, -233)
    model = netloupe.load(words(MAGIC, 2, 2, *layers[0], *layers[1]))
    assert codes_of(model) == found
    if found:
        assert f"{struct.unpack('<f', words(word))[0]:.2g}" in model.findings[0].message


def test_every_release_takes_the_bits_of_a_yolo_mask():
    assert codes_of(netloupe.load(one_layer("Yolov3DetectionOutput", "-23305=2,0,1077936128", [(6, 1, 1)]))) == []
