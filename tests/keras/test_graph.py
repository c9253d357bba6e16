"""How calls, nested models, wrappers and custom layers become a graph."""

import json

import numpy as np
import pytest

import netloupe
from netloupe.catalog import kinds
from netloupe.formats.keras.catalog import load_catalog
from netloupe.formats.keras.lower import SEMANTICS
from netloupe.inference.lowering import find_lowering
from tests.convert.running import convert, run
from tests.keras import builders as b


def opened(model, **options):
    return netloupe.load(json.dumps(model).encode(), **options)


@pytest.mark.parametrize("has_names", [True, False])
def test_a_nested_model_is_a_group_for_each_call(has_names):
    structure, weights = b.siamese()
    if not has_names:  # only the order tells whose weights they are
        weights = {"tower": {f"w{index}": array for index, array in enumerate(weights["tower"].values())}}
    model = netloupe.load(b.whole_2(structure, weights))
    assert [(node.name, node.scope) for node in model.graph.nodes[:4]] == [
        ("tower/norm", ("tower",)),
        ("tower/project", ("tower",)),
        ("tower#2/norm", ("tower#2",)),
        ("tower#2/project", ("tower#2",)),
    ]
    assert model.graph.nodes[1].weights[0] is model.graph.nodes[3].weights[0]
    assert model.graph.nodes[-1].attributes == {"slice_spec": ["...", "::-1"]}
    left, right = b.noise(2, 4), b.noise(2, 4, seed=1)
    expected = (left - right) / np.sqrt(b.NORM[3] + 0.001) * b.NORM[0] @ b.MATRIX
    np.testing.assert_allclose(run(convert(model), left, right)[0], expected[:, ::-1], rtol=1e-4)


def test_wrappers_operations_and_code():
    model = opened(b.sequences(), inputs={"words": (3, 5)})
    assert [(node.op, node.outputs[0].shape) for node in model.graph.nodes] == [
        ("Embedding", (3, 5, 4)),
        ("Bidirectional(LSTM)", (3, 5, 4)),
        ("MultiHeadAttention", (3, 5, 4)),
        ("TimeDistributed(RepeatVector)", (3, 5, 2, 4)),
        ("ops.Multiply", (3, 5, 2, 4)),
        ("ops.GetItem", (3, 2, 4)),
        ("Lambda", (3, 8)),
        ("Gate", (None, 8)),
        ("Dense", (None, 2)),
    ]
    nodes = {node.name: node for node in model.graph.nodes}
    assert [value.name for value in nodes["both"].inputs] == ["embed", "embed:mask"]
    assert nodes["both"].macs == 3 * 5 * 2 * (4 + 2) * 8
    assert nodes["code"].attributes["function"] == "Python bytecode, not decoded"
    assert (nodes["gate"].kind, nodes["gate"].attributes) == ("custom", {"width": 8})
    assert {finding.code for finding in netloupe.check(model)} == {"weights-missing", "needs-code", "unknown-operator"}


@pytest.mark.parametrize(
    "custom", [b.layer("Attention", "own", step_dim=5), b.layer("Dense", "own", module="mine", units=3)]
)
def test_a_custom_layer_is_not_taken_for_its_namesake(custom):
    weights = {"own": {"own/own_W:0": b.BIAS}}
    (node,) = netloupe.load(b.whole_2(b.sequential(b.input_2("x", 5, 4), custom), weights)).graph.nodes
    assert (node.operator, node.outputs[0].shape, node.parameters) == (None, None, 4)


def test_a_setting_that_is_not_known_prevents_conversion():
    model = opened(b.sequential(b.input_3("x", 4), b.layer("ReLU", "relu", smoothing=2)))
    with pytest.raises(netloupe.ModelError, match="smoothing"):
        convert(model)


def test_a_call_of_a_missing_layer_is_an_error():
    layers = [b.input_2("x", 4), b.layer("Add", "sum", b.reads("x", "gone"))]
    findings = netloupe.check(opened(b.functional(layers, ["x"], ["sum"])))
    assert any(finding.code == "undefined-value" and "gone" in finding.message for finding in findings)


def test_models_that_double_at_each_level_are_refused(monkeypatch):
    monkeypatch.setattr(netloupe.limits, "LAYERS", netloupe.limits.LAYERS._replace(most=500))
    inner = b.layer("ReLU", "inner")
    for _ in range(25):
        inner["inbound_nodes"] = [b.reads("x"), b.reads(("inner", 0, 0))]
        inner = b.functional([b.input_2("x", 4), inner], ["x"], [("inner", 1, 0)], name="inner")
    with pytest.raises(netloupe.ModelError, match="limit of 500 layers"):
        opened(inner)


def test_branches_of_keras_1_are_wired():
    def branch(name, width):
        first = b.layer("Dense", name, output_dim=3, bias=True, batch_input_shape=[None, width])
        return {"class_name": "Sequential", "config": [first]}

    merge = b.layer("Merge", "join", mode="concat", concat_axis=-1, layers=[branch("a", 2), branch("b", 5)])
    model = opened({"class_name": "Sequential", "config": [merge], "keras_version": "1.2.2"})
    assert [value.shape for value in (*model.graph.inputs, *model.graph.outputs)] == [("batch", n) for n in (2, 5, 6)]
    assert model.parameters == 9 + 18


def test_each_entry_has_a_sentence_a_kind_and_a_rule():
    known = {kind for family in kinds.FAMILIES.values() for kind in family}
    for operator in load_catalog():
        assert operator.summary.endswith("."), operator.name
        assert {operator.kind, *(operator.kind_from.kinds.values() if operator.kind_from else ())} <= known
        assert find_lowering(operator.rule, SEMANTICS), operator.name


def test_large_settings_count_at_each_call():
    calls = [b.reads("x", training=True)] * 2000
    layers = [b.input_2("x", 4), b.layer("Custom", "big", *calls, table="a" * 50_000)]
    with pytest.raises(netloupe.ModelError, match="items in a model's files"):
        opened(b.functional(layers, ["x"], ["big"]))


def test_preprocessing_that_keras_3_saves_as_in_training_is_not():
    layers = [b.input_3("x", 4, 4, 3), b.layer("RandomFlip", "flip", b.call(b.tensor("x"), training=True))]
    model, x = opened(b.functional(layers, ["x"], ["flip"]) | {"keras_version": "3.10.0"}), b.noise(2, 4, 4, 3)
    np.testing.assert_array_equal(run(convert(model), x)[0], x)
