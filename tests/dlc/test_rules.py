import json

import numpy as np
import pytest

import netloupe
from netloupe.formats.dlc import FORMAT
from netloupe.formats.dlc.lower import SEMANTICS
from netloupe.inference.lowering import find_lowering
from netloupe.ops import Clip, Conv, Window
from tests.dlc.builders import INPUT, V4, archive, layer, v3_network, v3_records, v4_network

IMAGE = (2, 8, 6, 4)


def lowered(node):
    return node.graph.analyse().layers[node.index]


def inferred_shapes(node):
    """`Value.shape` would hide a wrong one behind the stored shape."""
    return [slot.shape for slot in lowered(node).outputs]


def single(op, shapes, outputs, attributes, **options):
    net = V4()
    first, *others = shapes
    inputs = [net.tensor("x", first, INPUT), *(net.static(f"w{i}", np.ones(s, "f4")) for i, s in enumerate(others))]
    net.op("op", op, inputs, *outputs, **attributes)
    return netloupe.load(archive(net.records()), **options)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "outputs", "macs"),
    [
        ("Conv1d", [(2, 9, 4), (3, 2, 6)], {"stride": 2, "group": 2, "pad_amount": [1, 1]}, [(2, 5, 6)], 36 * 10),
        ("Conv3d", [(1, 4, 4, 4, 2), (2, 2, 2, 2, 3)], {"dilation": [1, 1, 3]}, [(1, 3, 3, 1, 3)], 48 * 9),
        ("DepthWiseConv2d", [IMAGE, (3, 3, 1, 8)], {}, [(2, 6, 4, 8)], 72 * 48),
        ("TransposeConv2d", [IMAGE, (2, 2, 4, 3)], {"stride": [2, 2], "group": 2}, [(2, 16, 12, 6)], 48 * 96),
        ("Pool", [IMAGE], {"filter_size": [3, 3], "stride": [2, 2], "rounding_mode": 1}, [(2, 4, 3, 4)], 0),
        ("FullyConnected", [(2, 3, 4), (5, 4)], {"keep_dims": True}, [(2, 3, 5)], 120),
        ("MatMul", [(2, 3, 4), (5, 4)], {"transpose_in1": True}, [(2, 3, 5)], 120),
        ("UnPack", [(2, 3)], {"axis": 0}, [(3,), (3,)], 0),
        ("Tile", [(2, 3)], {"multiples": [2, 3]}, [(4, 9)], 0),
        ("TopK", [(2, 9)], {"k": 3}, [(2, 3), (2, 3)], 0),
        ("OneHot", [(2, 3)], {"depth": 7, "axis": 1}, [(2, 7, 3)], 0),
        ("ReduceSum", [(2, 3)], {"axes": [0, 1]}, [(1,)], 0),
        ("GatherNd", [IMAGE, (5, 2)], {}, [(5, 6, 4)], 0),
        ("GridSample", [IMAGE, (2, 3, 3, 2)], {}, [(2, 3, 3, 4)], 0),
        ("SpaceToBatch", [IMAGE], {"block_size": [2, 4], "pad_amount": [[0, 0], [1, 1]]}, [(16, 4, 2, 4)], 0),
        ("BatchToSpace", [IMAGE], {"block_size": [2, 1], "crops": [[1, 2], [0, 0]]}, [(1, 13, 6, 4)], 0),
    ],
)
def test_rules_that_no_real_file_covers(op, inputs, attributes, outputs, macs):
    (node,) = single(op, inputs, outputs, attributes).graph.nodes
    assert (inferred_shapes(node), node.macs) == (outputs, macs)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "code"),
    [
        ("Conv2d", [IMAGE, (1, 1, 3, 4)], {}, "weight-shape"),
        ("Conv2d", [IMAGE, (1, 1, 1, 4)], {"group": 3}, "group-mismatch"),
        ("Conv2d", [IMAGE, (9, 9, 4, 4)], {}, "window-too-large"),
        ("Conv2d", [IMAGE, (3, 3, 4, 4)], {}, "stored-shape"),
        ("Eltwise_Binary", [IMAGE, (3,)], {}, "shape-mismatch"),
        ("Reshape", [(2, 8)], {}, "shape-mismatch"),
    ],
)
def test_a_layer_that_cannot_work_is_reported(op, inputs, attributes, code):
    assert [finding.code for finding in netloupe.check(single(op, inputs, [IMAGE], attributes))] == [code]


@pytest.mark.parametrize(
    ("op", "attributes", "stored", "given", "expected"),
    [
        ("Reshape", {}, (2, 192), (5, 8, 6, 4), (5, 192)),
        ("Reshape", {}, (2, 192), (2, 16, 6, 4), (None, None)),
        ("Reshape", {}, (16, 24), (5, 8, 6, 4), (None, None)),
        ("ResizeBilinear", {}, (2, 16, 12, 4), (5, 8, 6, 4), (5, 16, 12, 4)),
        ("ResizeBilinear", {}, (2, 16, 12, 4), (2, 9, 9, 4), (2, None, None, 4)),
        ("Resize", {"scale_height": 2.0, "scale_width": 1.0}, (2, 16, 12, 4), (2, 9, 9, 4), (2, 18, None, 4)),
        ("DetectionOutput", {}, (2, 10), (2, 9, 9, 4), None),
    ],
)
def test_a_new_input_size_never_leaves_a_stale_shape(op, attributes, stored, given, expected):
    (node,) = single(op, [IMAGE], [stored], attributes, inputs={"x": given}).graph.nodes
    assert node.outputs[0].shape == expected


@pytest.mark.parametrize("records", [v3_network(), v4_network().records()])
def test_both_versions_give_the_same_operations(records):
    model = netloupe.load(archive(records))
    conv, clip = (lowered(node).steps[-1].op for node in model.graph.nodes if node.name in ("conv", "relu"))
    assert (type(conv), conv.groups, clip) == (Conv, 1, Clip(0, 6))
    assert list(map(Window.with_explicit_padding, conv.windows, (8, 6))) == [Window(3, 2, 1, 0, 1)] * 2


@pytest.mark.parametrize(("size", "stored", "expected"), [(8, 3, 4), (8, 4, 5), (7, 3, None)])
def test_v3_pooling_rounds_as_its_stored_shape_shows(size, stored, expected):
    pool = layer("pool", "Pooling", ["x"], (1, stored, stored, 1), size_x=3, stride_x=2, padding_size_strategy=4)
    data = archive(v3_records([layer("x", "Input", ["x"], (1, size, size, 1)), pool]))
    assert netloupe.load(data, inputs={"x": (1, 10, 10, 1)}).graph.outputs[0].shape == (1, expected, expected, 1)


def real_models(corpus):
    for path in sorted(corpus.glob("dlc/v[34]*/expected.json")):
        expected = json.loads(path.read_text(encoding="utf-8"))
        yield netloupe.load(path.with_name(expected["file"])), expected


def test_rules_give_the_shapes_that_the_converter_stored(corpus):
    checked = 0
    for model, _ in real_models(corpus):
        assert [str(finding) for finding in netloupe.check(model, values=False) if finding.severity != "info"] == []
        assert {node.op for node in model.uncounted} <= {"UDO"}
        for node in model.graph.nodes:
            if node.kind not in ("input", "custom"):
                assert inferred_shapes(node) == [value.stored_shape for value in node.outputs], (model.name, node)
                checked += 1
    assert checked > 1000


def test_encodings_agree_with_the_converters_reader(corpus):
    checked = 0
    for model, expected in real_models(corpus):
        values = {value.name: value for node in model.graph.nodes for value in (*node.inputs, *node.outputs)}
        for name, wanted in expected.get("encodings", {}).items():
            found = values[name].quantization
            assert (found.bits, found.axis) == (wanted["bits"], wanted.get("axis"))
            np.testing.assert_allclose(found.scale, wanted["scale"], rtol=1e-6)
            assert (np.negative(found.zero_point) == wanted["offset"]).all()
            checked += 1
    assert checked > 300


def test_every_operator_is_described():
    for operator in FORMAT.catalog():
        assert operator.summary.endswith(".")
        assert (operator.kind == "custom") == (operator.category == "Custom") == (operator.name == "UDO:v3")
        assert not operator.rule or find_lowering(operator.rule, SEMANTICS)


def test_the_reference_catalogue_is_covered(shared):
    corrected_inputs = {"Batchnorm:v4": ["input", "scale", "bias"]}
    entries = json.loads((shared / "catalogs" / "dlc.json").read_text(encoding="utf-8"))
    assert len(entries) == 28
    for entry in entries:
        operator = FORMAT.catalog().get(entry["name"])
        assert operator.category == entry["category"]
        if "inputs" in entry:
            names = corrected_inputs.get(entry["name"], [port["name"] for port in entry["inputs"]])
            assert [port.name for port in operator.inputs] == names
        for attribute in entry.get("attributes", ()):
            assert operator.attribute_by_name[attribute["name"]].enum
