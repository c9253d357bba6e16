"""The opset, the sizes of inputs, and cutting."""

import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import netloupe
from netloupe.cli import commands
from netloupe.convert.opsets import newest_opset
from tests.convert.nets import CONVOLVED, IMAGE, ports, two_inputs, write_ncnn
from tests.convert.running import convert, op_types, run
from tests.ncnn.builders import param
from tests.onnx.builders import info, model, node, tensor

BOTH_WAYS = pytest.mark.parametrize("opset", [None, 17], ids=["copied", "lowered"])


@pytest.fixture
def net(tmp_path):
    return netloupe.load(write_ncnn(tmp_path, "Sigmoid gate 1 1 b out"))


def test_the_opset_is_17_or_any_that_the_runtime_loads(net):
    for opset in (None, 13, newest_opset()):
        converted = convert(net, opset=opset, end="a")
        assert [entry.version for entry in converted.opset_import] == [opset or 17]
        np.testing.assert_allclose(run(converted, IMAGE)[0], CONVOLVED, atol=1e-5)


@pytest.mark.parametrize("opset", [12, 0, 1000, "17", 17.5])
def test_another_opset_is_refused(net, opset):
    with pytest.raises(netloupe.ModelError, match="opset is a"):
        convert(net, opset=opset)


def test_options_of_another_kind_of_file_are_refused(net, tmp_path):
    with pytest.raises(netloupe.ModelError, match=r"theme is not an option for an \.onnx file"):
        convert(net, theme="dark")
    with pytest.raises(netloupe.ModelError, match="opset is only for"):
        netloupe.export(net, tmp_path / "net.svg", opset=17)
    with pytest.raises(TypeError, match="no option 'upset'"):
        convert(net, upset=17)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["net.onnx", "--opset", "13", "--from", "a", "--to", "b"], 0, ""),
        (["net.onnx", "--no-weights"], 2, "--no-weights is not an option for an .onnx file"),
        (["net.svg", "--opset", "17"], 2, "--opset is only for"),
        (["net.onx"], 2, ".html, .onnx"),
    ],
)
def test_the_command(tmp_path, monkeypatch, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(commands, ["export", str(write_ncnn(tmp_path)), "-o", *arguments])
    assert (result.exit_code, (tmp_path / arguments[0]).exists()) == (status, not status)
    assert words in result.stderr


def test_a_picture_does_not_import_the_converter(tmp_path):
    export = f"netloupe.export(netloupe.load({str(write_ncnn(tmp_path))!r}), {str(tmp_path / 'net.dot')!r})"
    subprocess.run(
        [sys.executable, "-c", f"import netloupe, sys; {export}; assert 'onnx' not in sys.modules"], check=True
    )


def test_a_convolution_settles_rank_and_channels_and_the_rest_stays_free(tmp_path):
    converted = convert(netloupe.load(write_ncnn(tmp_path, size="")))
    assert ports(converted.graph.input) == {"data": [1, 3, "height", "width"]}
    assert ports(converted.graph.output) == {"b": [1, 256, "height", "width"]}
    np.testing.assert_allclose(run(converted, IMAGE)[0], CONVOLVED.clip(0), atol=1e-5)
    pinned = convert(netloupe.load(tmp_path / "net.param", inputs={"data": (3, 5, 7)}))
    assert ports(pinned.graph.output) == {"b": [1, 256, 5, 7]}


def test_a_guessed_size_is_not_used(tmp_path):
    (tmp_path / "fc.param").write_bytes(param("Input in 0 1 x", "InnerProduct fc 1 1 x y 0=2 2=24"))
    (tmp_path / "fc.bin").write_bytes(bytes(4 + 24 * 4))
    with pytest.raises(netloupe.ModelError, match=r"no size for the input x \(the first weights suggest 12\).*--input"):
        convert(netloupe.load(tmp_path / "fc.param"))


def test_free_sizes_share_no_name():
    join = [node("Concat", ["a:0", "b"], ["y"], axis=0)]
    converted = convert(netloupe.load(model(join, {"a:0": [None, 2], "b": [None, 2]})), opset=17)
    assert ports(converted.graph.input) == {"a:0": ["a_0_batch", 2], "b": ["b_batch", 2]}
    converted = convert(netloupe.load(model(join, {"a:0": [None, 2], "b": [3, 2]})), opset=17)
    assert ports(converted.graph.input) == {"a:0": ["batch", 2], "b": [3, 2]}


@BOTH_WAYS
@pytest.mark.parametrize(
    ("cut", "inputs", "outputs", "types"),
    [
        ({"end": "positive"}, ["x"], ["positive"], ["MatMul", "Relu"]),
        ({"end": ["add", "multiply"]}, ["x", "extra"], ["y", "product"], ["MatMul", "Relu", "Add"]),
        ({"start": "product"}, ["product", "extra"], ["y"], ["Relu", "Add"]),
        ({"start": "relu", "end": "relu"}, ["product"], ["positive"], ["Relu"]),
        ({"start": "multiply", "end": "product"}, ["x"], ["product"], ["MatMul"]),
    ],
)
def test_cutting(opset, cut, inputs, outputs, types):
    converted = convert(netloupe.load(two_inputs()), opset=opset, **cut)
    assert (list(ports(converted.graph.input)), list(ports(converted.graph.output))) == (inputs, outputs)
    assert op_types(converted) == types
    assert len(converted.graph.initializer) == types.count("MatMul")
    assert ports(converted.graph.input)[inputs[0]][0] == "N"


@BOTH_WAYS
def test_a_layer_that_is_still_needed_does_not_overwrite_the_new_input(opset):
    nodes = [node("Split", ["x"], ["left", "right"], num_outputs=2), node("Sub", ["left", "right"], ["y"])]
    converted = convert(netloupe.load(model(nodes, {"x": [2]})), opset=opset, start="left")
    assert run(converted, np.float32([10]), np.float32([1, 2]))[0] == [8]


@BOTH_WAYS
def test_a_new_input_is_read_even_if_its_contents_were_known(opset):
    nodes = [node("Shape", ["x"], ["dims"]), node("Add", ["dims", "one"], ["y"])]
    original = model(nodes, {"x": [2]}, [tensor("one", [1])], [info("y", [1], 7)])
    assert run(convert(netloupe.load(original), opset=opset, start="dims"), np.int64([5]))[0] == [6]


def test_a_new_input_names_its_own_free_sizes(tmp_path):
    later = ["Pooling pool 1 1 b c 1=2 2=2", "Reshape rows 1 1 c out 0=-1 1=256"]
    converted = convert(netloupe.load(write_ncnn(tmp_path, *later, size="")), start="c")
    assert ports(converted.graph.input) == {"c": [1, 256, "height", "width"]}
    np.testing.assert_array_equal(run(converted, CONVOLVED)[0], CONVOLVED.reshape(1, 256, -1))


def test_the_name_of_a_value_wins_over_that_of_a_layer():
    nodes = [node("Neg", ["x"], ["first"], "second"), node("Abs", ["first"], ["second"], "first")]
    assert op_types(convert(netloupe.load(model(nodes, {"x": [2]})), end="first")) == ["Neg"]


@pytest.mark.parametrize(
    ("cut", "words"),
    [
        ({"end": "positiv"}, r"no layer or value is named positiv\. Did you mean positive\?"),
        ({"start": "positive", "end": "product"}, "no path leads from positive to product"),
        ({"start": ["product", "positive"]}, "no path leads from product to y"),
        ({"start": "product", "end": "product"}, "has no layers"),
        ({"start": "w"}, "w is a weight"),
    ],
)
def test_a_cut_that_cannot_work(cut, words):
    with pytest.raises(netloupe.ModelError, match=words):
        convert(netloupe.load(two_inputs()), **cut)
