"""The graph of an MNN file: its ports, layouts, bodies and faults."""

import subprocess
import sys

import numpy as np
import pytest

import netloupe
from tests.mnn import builders
from tests.mnn.writing import CATALOG, EXTRA, Net, noise


def findings(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


@pytest.mark.parametrize("case", builders.samples())
def test_the_samples_are_sound(case, tmp_path):
    for name, data in builders.samples()[case].items():
        (tmp_path / name).write_bytes(data)
    assert findings(netloupe.load(tmp_path / "net.mnn")) == []


def test_a_classifier():
    model = builders.classifier().load()
    nodes = {node.name: node for node in model.graph.nodes}
    assert (model.format, model.metadata["converted from"], model.graph.inputs[0].axes) == ("mnn", "ONNX", "nchw")
    assert (nodes["conv"].activation, nodes["conv"].outputs[0].shape) == ("relu", (1, 4, 4, 3))
    assert [(t.shape, t.role) for t in nodes["conv"].weights] == [((4, 3, 3, 3), "weight"), ((4,), "bias")]
    assert [(t.shape, t.role) for t in nodes["dense"].weights] == [((4, 5), "weight")]
    assert (nodes["pool"].kind, model.macs) == ("average_pool", 4 * 27 * 12 + 20)


def test_a_free_size_can_be_given():
    net = builders.classifier(height=-1)
    assert (net.load().graph.inputs[0].shape, net.load().macs) == ((1, 3, None, 6), None)
    assert net.load(inputs={"image": (1, 3, 16, 6)}).macs == 4 * 27 * 24 + 20


def test_shapes_need_no_numpy(tmp_path):
    (path := tmp_path / "net.mnn").write_bytes(builders.samples()["packed"]["net.mnn"])
    code = "import netloupe, sys; assert netloupe.load(sys.argv[1]).macs; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_an_old_file_works_in_place_and_lists_no_outputs():
    net = Net(source=0)
    x = net.input((1, 2, 3, 3), "NC4HW4")
    y = net.conv(x, noise(4, 2, 1, 1), name="conv", inputCount=0)
    net.op("ReLU", y, outputs=[y], name="relu")
    net.constant([1.0])
    graph = net.load().graph
    assert [(value.producer.name, value.shape) for value in graph.outputs] == [("relu", (1, 4, 3, 3))]
    assert graph.nodes[2].in_place


def test_the_layout_flows_on_from_the_input():
    net = Net("NHWC", source=1)
    x = net.op("BinaryOp", net.op("Cast", net.constant(np.int32(2)), dstT="DT_FLOAT"), net.input((1, 6, 8, 3)))
    packed = net.op("ConvertTensor", x, dest="NC4HW4", name="packed")
    graph = net.returns(packed, net.op("Shape", packed)).load().graph
    assert (graph.outputs[0].shape, graph.outputs[0].producer.kind) == ((1, 3, 6, 8), "permute")
    assert graph.outputs[1].fact.contents == (1, 6, 8, 3)


def test_arithmetic_on_sizes_is_bookkeeping():
    net = Net()
    x = net.input((2, 3, 4))
    rows = net.op("SliceTf", net.op("Shape", x), [0], [1])
    graph = net.returns(net.op("Reshape", x, net.op("Concat", rows, [-1], axis=0))).load().graph
    assert [node.op for node in graph.nodes if node.auxiliary] == ["Shape", "SliceTf", "Concat"]
    assert graph.outputs[0].shape == (2, 12)


def test_bounds_that_an_old_converter_scatters_into_a_list():
    net = Net()
    x = net.input((2, 9, 4))
    rank = net.op("Unsqueeze", net.op("Rank", x), squeezeDims=[0])
    begin, end = net.op("ScatterNd", [[1]], [3], rank, opType="NONE"), net.op("Shape", x)
    assert net.returns(net.op("StridedSlice", x, begin, end, [1, 2, 1])).load().graph.outputs[0].shape == (2, 3, 4)


@pytest.mark.parametrize(
    ("op", "settings", "kind"),
    [
        ("ReLU", {"slope": 0.1}, "leaky_relu"),
        ("ReLU6", {}, "relu6"),
        ("ReLU6", {"maxValue": 1.0}, "clip"),
        ("LayerNorm", {"useRMSNorm": True}, "rms_norm"),
        ("UnaryOp", {"opType": "SILU"}, "swish"),
    ],
)
def test_settings_narrow_the_kind(op, settings, kind):
    net = Net()
    net.op(op, net.input((2, 4)), **settings)
    assert net.load().graph.nodes[1].kind == kind


def test_a_loop_counts_its_steps_and_its_weights():
    model = builders.counted_loop().load()
    assert [value.shape for value in model.graph.outputs] == [(2, 3), (3, 2, 3)]
    assert (model.macs, [graph.name for graph in model.graphs]) == (3 * 2 * 9, ["main", "step"])


def test_a_missing_or_circular_subgraph():
    net = builders.counted_loop()
    net.subgraphs[0][0] = "other"
    assert ("error", "invalid-attribute") in findings(net.load())
    net = builders.counted_loop()
    net.subgraphs[0][4].append(net.ops[-1] | {0: ("i", [0, 1]), 4: ("i", [2])})
    assert any("itself a part of" in finding.message for finding in net.load().findings)


def test_values_are_quantised_only_where_the_runtime_rounds_them():
    net = builders.scaled_values()
    net.scale_of(smooth := net.op("Sigmoid", len(net.names) - 1), 0.01)
    values = [node.outputs[0] for node in net.returns(smooth).load().graph.nodes]
    assert [value.dtype for value in values] == ["float32", "int8", "int8", "float32"]
    assert (values[1].quantization.zero_point, values[1].quantization.code_range) == ((5,), (-127, 127))
    assert values[3].quantization is None


def test_an_untranslated_operator_goes_by_its_own_type():
    net = Net()
    net.raw("Extra", [net.input((2,))], EXTRA, {0: "IsNaN", 1: "ONNX", 3: [{3: "axis", 1: ("i", 2)}]})
    net.ops.append(net.ops[-1] | {3: "new", 5: ("i", 999)})
    model = net.load()
    assert [(node.op, node.operator) for node in model.graph.nodes[1:]] == [("IsNaN", None), ("OpType_999", None)]
    assert model.graph.nodes[1].attributes == {"engine": "ONNX", "axis": 2}
    assert findings(model) == [("warning", "unknown-operator")] * 2


@pytest.mark.parametrize(
    ("op", "count", "settings", "wanted"),
    [
        ("Dropout", 1, {}, ("error", "runtime-rejects")),
        ("QuantizedLogistic", 1, {}, ("warning", "outdated-format")),
        ("SplitGeLU", 1, {}, ("warning", "runtime-rejects")),
        ("Reduction", 1, {"operation": "SUMSQ"}, ("error", "invalid-attribute")),
        ("BinaryOp", 2, {"opType": "LOGICALOR"}, ("error", "type-mismatch")),
        ("Eltwise", 2, {"coeff": (1, -1)}, ("error", "invalid-attribute")),
        ("Pooling", 1, {"kernelX": 2, "kernelY": 2}, ("error", "invalid-attribute")),
        ("Scale", 1, {"scaleData": [1, 2, 3]}, ("error", "weight-shape")),
    ],
)
def test_what_the_runtime_refuses(op, count, settings, wanted):
    net = Net()
    net.op(op, *[net.input((1, 2, 4, 4), "NC4HW4")] * count, **settings)
    assert findings(net.load()) == [wanted]


def test_two_inputs_of_one_name():
    net = Net()
    model = net.returns(net.op("BinaryOp", net.input((2,), name="x"), net.input((2,), name="x"))).load()
    assert [value.name for value in model.graph.inputs] == ["x", "x_1"]
    assert ("warning", "repeated-value") in findings(model)


def test_a_cut_file_and_a_wrong_index_are_refused_with_the_place(tmp_path):
    net = builders.classifier()
    (path := tmp_path / "net.mnn").write_bytes(bytes(net)[:300])
    with pytest.raises(netloupe.ModelError, match=r"net\.mnn: ends at byte 300"):
        netloupe.load(path)
    net.ops[2][0] = "i", [99]
    with pytest.raises(netloupe.ModelError, match="layer 2 names tensor 99"):
        net.load()


def test_every_operator_has_a_sentence_and_its_rule():
    semantics = builders.classifier().load().semantics
    common = {"", "same", "broadcast", "scalar", "stored", "data_dependent"}
    assert {operator.rule for operator in CATALOG} - common == set(semantics.lowerings)
    assert all(operator.summary.endswith(".") for operator in CATALOG)
    assert len({operator.id for operator in CATALOG}) == len(CATALOG) == 186
