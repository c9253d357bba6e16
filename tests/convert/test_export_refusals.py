"""What can't be converted exactly, and what the user is told."""

import shlex

import numpy as np
import pytest
from onnx import TensorProto

import netloupe
from netloupe.catalog import Operator
from netloupe.inference import prepare
from netloupe.model import Graph, Model, Node, Value
from netloupe.rules import Outcome, Semantics
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session
from tests import caffe_text
from tests.convert.nets import CONVOLVED, IMAGE, write_ncnn
from tests.convert.running import convert, op_types, run
from tests.onnx.builders import info, model, node
from tests.viewer.panel_nets import quantised


def refusal(source, **options):
    with pytest.raises(netloupe.ModelError) as caught:
        convert(source, **options)
    return str(caught.value)


def suggested_ends(message):
    return shlex.split(message[message.index("--to ") :])[1::2]


def test_every_cause_is_named_once_and_the_suggested_end_works(tmp_path):
    later = [f"Mine mine{i} 1 1 {f'v{i - 1}' if i else 'b'} v{i}" for i in range(300)]
    net = netloupe.load(write_ncnn(tmp_path, *later, "Flatten flat 1 1 v299 c", "Yours yours 1 1 c out"))
    message = refusal(net)
    assert message.startswith("net.param: 301 layers can't be converted exactly. mine0, mine1, ")
    assert all(f"mine{i}," in message for i in range(299))
    assert "mine299 (Mine): its operator is not known. yours (Yours): its operator is not known." in message
    assert "flat" not in message
    assert suggested_ends(message) == ["b"]
    np.testing.assert_allclose(run(convert(net, end="b"), IMAGE)[0], CONVOLVED.clip(0), atol=1e-5)


def test_a_value_that_the_refused_layer_overwrites_can_be_the_end():
    layers = [caffe_text.layer("a b", "ReLU", "data"), 'layer { name: "mine" type: "Mine" bottom: "a b" top: "a b" }']
    net = caffe_text.load(caffe_text.data(1, 2), *layers)
    converted = convert(net, end=suggested_ends(refusal(net)))
    assert (op_types(converted), converted.graph.output[0].name) == (["Relu"], "a b")


def test_nothing_is_suggested_if_the_first_layer_is_refused():
    assert "--to" not in refusal(caffe_text.load(caffe_text.data(1, 2), caffe_text.layer("mine", "Mine", "data")))


def test_a_net_that_ends_without_an_output_gives_what_its_last_layer_reads():
    loss = 'layer { name: "quiet" type: "Silence" bottom: "relu" }'
    net = caffe_text.load(caffe_text.data(1, 2), caffe_text.layer("relu", "ReLU", "data"), loss)
    assert [value.name for value in convert(net).graph.output] == ["relu"]


def test_a_weight_file_that_is_short_or_missing_is_named_once(tmp_path):
    path = write_ncnn(tmp_path, "Convolution second 1 1 b c 0=1 1=1 6=256", "Convolution third 1 1 c d 0=1 1=1 6=1")
    assert "without its weights: net.bin ends at byte 3,076" in refusal(netloupe.load(path))
    assert op_types(convert(netloupe.load(path), end="b")) == ["Conv", "Relu"]
    path.with_suffix(".bin").unlink()
    message = refusal(netloupe.load(path))
    assert (message.count("net.bin"), "second" in message) == (1, False)


def test_a_layer_with_an_error_is_refused_only_inside_the_part(tmp_path):
    net = netloupe.load(write_ncnn(tmp_path, "Sigmoid gate 1 1 nowhere out"))
    assert "gate (Sigmoid)" in refusal(net)
    assert op_types(convert(net, end="b")) == ["Conv", "Relu"]


def test_a_free_size_as_the_cause_asks_for_the_input(tmp_path):
    path = write_ncnn(tmp_path, "Pooling pool 1 1 b out 0=1 7=1 8=4", size="")
    assert "--input" in refusal(netloupe.load(path))
    convert(netloupe.load(path, inputs={"data": (3, 8, 8)}))
    assert "--input" not in refusal(netloupe.load(write_ncnn(tmp_path, "Mine mine 1 1 b out", size="")))


def test_an_opset_that_is_too_old_names_the_one_that_is_needed():
    original = model([node("Add", ["x", "x"], ["y"])], [info("x", [2], TensorProto.INT8)])
    assert "Give --opset 14" in refusal(netloupe.load(original), opset=13)


def test_what_has_no_form_as_an_output():
    original = model([node("SequenceConstruct", ["x"], ["y"])], {"x": [2]})
    assert "y" in refusal(netloupe.load(original), opset=17)
    assert "holds" in refusal(netloupe.load(original))
    inputs = [info("x", [2]), info("dims", [None], TensorProto.INT64)]
    original = model([node("Reshape", ["x", "dims"], ["y"])], inputs)
    assert all("rank" in refusal(netloupe.load(original), opset=opset) for opset in (None, 17))


def test_a_format_with_only_shape_rules_is_refused():
    x, y = Value("x", (1, 2)), Value("y")
    layer = Node("it", "Mine", Operator("Mine", kind="relu", rule="mine"), [x], [y])
    semantics = Semantics(rules={"mine": lambda node: Outcome([node.inputs[0].current_shape])})
    plugged_in = Model("mine", Graph("main", [layer], [x]), semantics=semantics)
    prepare(plugged_in)
    assert "it (Mine): only its shapes are known" in refusal(plugged_in)


def test_weights_alone_are_refused():
    assert "holds weights but no graph" in refusal(quantised())


def test_the_page_gets_a_line_for_each_cause(tmp_path):
    session = Session()
    session.open(write_ncnn(tmp_path, "Mine mine 1 1 b c", "Yours yours 1 1 c out"))
    with pytest.raises(RequestError) as caught:
        session.answer("export", {"format": "onnx"})
    session.close()
    assert str(caught.value).splitlines() == [
        "net.param: 2 layers can't be converted exactly.",
        "• mine (Mine): its operator is not known.",
        "• yours (Yours): its operator is not known.",
        "The command netloupe export converts the part before that, with --to b",
    ]
