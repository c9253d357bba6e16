"""The XML: names, sizes, wiring, old versions, and what is refused."""

import numpy as np
import pytest

import netloupe
from netloupe import ModelError, limits
from netloupe.errors import LimitError
from netloupe.formats.openvino.catalog import load_catalog
from netloupe.formats.openvino.lower import SEMANTICS
from netloupe.inference.lowering import find_lowering
from tests.openvino import builders
from tests.openvino.builders import Net, load


def edited(files, old, new):
    assert old.encode() in files["net.xml"]
    return files | {"net.xml": files["net.xml"].replace(old.encode(), new.encode(), 1)}


def codes(files):
    return [(finding.severity, finding.code) for finding in netloupe.check(load(files))]


def test_a_model_has_its_layers_shapes_and_costs():
    model = load(builders.cnn())
    assert (model.format, model.version) == ("openvino", "IR 11")
    assert model.metadata == {"conversion_parameters.framework": "onnx"}
    assert [(value.name, value.shape, value.axes) for value in model.graph.inputs] == [("image", (1, 3, 8, 8), "nchw")]
    assert [(value.name, value.shape) for value in model.graph.outputs] == [("scores", (1, 5))]
    assert model.macs == 4 * 3 * 3 * 27 + 4 * 5
    assert netloupe.check(model) == []


def test_either_file_opens_the_model(tmp_path):
    for name, data in builders.cnn().items():
        (tmp_path / name).write_bytes(data)
    for name in ("net.xml", "net.bin"):
        assert all(tensor.has_data for tensor in netloupe.load(tmp_path / name).graph.weights)


def test_free_sizes_and_ranges_take_numbers():
    files = builders.cnn((None, 3, "4..64", "8..8"))
    assert load(files).graph.inputs[0].shape == (None, 3, None, 8)
    assert load(files, image=(2, 3, 12, 8)).macs == 2 * (4 * 5 * 3 * 27 + 4 * 5)


def test_a_port_without_dims_is_no_scalar():
    net = Net()
    assert load(net.files(net.op("ReLU", net.input("x", "...")))).graph.outputs[0].shape is None


def test_a_stored_shape_is_checked_until_the_input_changes():
    net = Net()
    files = net.files(net.op("ReLU", net.input("x", (1, 4)), stored=("FP32", (1, 5))))
    assert codes(files) == [("warning", "stored-shape")]
    assert load(files).graph.outputs[0].shape == (1, 4)
    assert netloupe.check(load(files, x=(2, 6))) == []


def test_a_stored_bound_is_not_taken_for_a_size():
    net = Net(version=10)
    found = net.op("NonZero", net.input("x", (2, 3)), opset=3, stored=("I64", (2, 6)))
    assert load(net.files(net.op("Abs", found, stored=("I64", (2, 6))))).graph.outputs[0].shape == (2, None)


def test_inputs_and_outputs_keep_their_order_and_get_the_telling_name():
    net = Net()
    late, x = net.op("Parameter", name="p", names="12,mask", shape=[2], element_type="f32"), net.input("x", [2])
    first = net.op("Exp", x, names=r"a\,b")
    graph = load(net.files(net.op("Add", first, late, name="sum"), first)).graph
    assert [value.name for value in (*graph.inputs, *graph.outputs)] == ["mask", "x", "sum", "a,b"]


@pytest.mark.parametrize(("other", "shared"), [("token_type_ids", True), ("decoder_input_ids", False)])
def test_the_inputs_for_the_same_tokens_share_their_length(other, shared):
    net = Net()
    inputs = [net.input(name, (None, None), "i64") for name in ("input_ids", "attention_mask", other)]
    lengths = {value.shape[1] for value in load(net.files(*inputs)).graph.inputs}
    assert lengths == {"sequence_length" if shared else None}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_and_line_ending_gives_the_same(encoding):
    files = builders.cnn()
    text = "\n" + files["net.xml"].decode().replace("relu", "rélu").replace("\n", "\r\n")
    model = load(files | {"net.xml": text.encode(encoding)})
    assert model.macs == load(files).macs
    assert "rélu" in [node.name for node in model.graph.nodes]


@pytest.mark.parametrize(
    "declaration",
    ["<!DOCTYPE net>", '<!DOCTYPE net [<!ENTITY a "b">]>', '<!DOCTYPE net SYSTEM "net.bin">'],
)
def test_a_document_type_is_refused(declaration):
    with pytest.raises(ModelError, match=r"net\.xml: line 2: has a DOCTYPE"):
        load(edited(builders.cnn(), "<net ", f"{declaration}<net "))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name="conv"', 'name="&conv;"', r"line \d+: is not well-formed XML: undefined entity"),
        ("<dim>4</dim>", "<dim>four</dim>", r"line \d+: a <dim> is 'four', which is no whole number"),
        ('<layer id="1"', '<layer id="0"', "both have the id 0"),
        (' from-layer="0"', "", "the from-layer of an edge is missing"),
        ('shape="1, 3, 8, 8"', 'shape="1x3"', "layer image: its shape '1x3' is no list of sizes"),
        (' version="11"', "", "states no version"),
    ],
)
def test_a_fault_is_named_with_its_place(old, new, message):
    with pytest.raises(ModelError, match=message):
        load(edited(builders.cnn(), old, new))


def test_a_cut_file_shows_its_graph_only_if_all_edges_are_there():
    files = builders.cnn()
    text = files["net.xml"]
    with pytest.raises(ModelError, match=r"ends inside <edges>\. Is the file cut short"):
        load(files | {"net.xml": text[: text.index(b"</edges>")]})
    assert codes(files | {"net.xml": text[:-20]}) == [("error", "damaged-file")]


def test_nesting_and_floods_are_bounded(monkeypatch):
    with pytest.raises(LimitError, match="levels of nesting"):
        load(edited(builders.cnn(), "<layers>", "<a>" * 200 + "</a>" * 200 + "<layers>"))
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=30_000))
    with pytest.raises(LimitError, match="items"):
        load(edited(builders.cnn(), "<layers>", "<layers>" + "<a/>" * 40_000))
    with pytest.raises(LimitError, match="items"):
        load(edited(builders.cnn(), "<layers>", f"<!--{' ' * 2_000_000}--><layers>"))


@pytest.mark.parametrize("text", ['<net id="n1"><place/></net>', '<net version="1.9"><edge/></net>', "<a><net/></a>"])
def test_other_xml_is_not_claimed(text):
    with pytest.raises(ModelError, match="in no known format"):
        netloupe.load(text.encode())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('type="ReLU" version="opset1"', 'type="HSwish" version="opset1"', ("error", "opset-mismatch")),
        ('type="ReLU" version="opset1"', 'type="ReLU" version="opset99"', ("warning", "opset-mismatch")),
        ('type="ReLU" version="opset1"', 'type="Gain" version="extension"', ("warning", "unknown-operator")),
        ('type="ReLU"', 'type="Pooling"', ("error", "outdated-format")),
        ('element_type="f32" shape="5', 'element_type="i32" shape="5', ("error", "type-mismatch")),
        ('<edge from-layer="0"', '<edge from-layer="77"', ("error", "undefined-value")),
        ("<edges>", '<edges><edge from-layer="0" from-port="0" to-layer="99" to-port="0"/>', ("error", "damaged-file")),
        ('strides="2, 2"', 'strides="2"', ("error", "invalid-attribute")),
        ('version="11"', 'version="12"', ("warning", "outdated-format")),
    ],
)
def test_check_reports_what_the_runtime_refuses(old, new, expected):
    assert codes(edited(builders.cnn(), old, new)) == [expected]


def test_a_file_before_version_10_is_shown_as_stored():
    model = load(builders.early())
    convolution = model.graph.nodes[1]
    assert [(tensor.role, tensor.shape) for tensor in convolution.weights] == [("weight", (54,)), ("bias", (2,))]
    np.testing.assert_array_equal(convolution.weights[1].numpy(), [54, 55])
    assert (model.graph.outputs[0].shape, model.macs) == ((1, 2, 4, 4), 54 * 16)
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.code) == ("error", "outdated-format")
    assert "IR 5" in finding.message


def test_every_operator_has_a_sentence_and_a_rule():
    for operator in load_catalog():
        assert operator.summary.endswith("."), operator.name
        assert find_lowering(operator.rule, SEMANTICS), operator.name
