"""Layers with equal settings share their work, but nothing that tells them apart."""

import numpy as np
import pytest

import netloupe
from netloupe import limits
from netloupe.inference import lowering_of
from tests.ncnn.builders import FLOAT16, FLOAT32, flagged, input_line, open_files, param, raw

TWO_DENSE = param(input_line("x", (2,)), "InnerProduct a 1 1 x y 0=2 2=4", "InnerProduct b 1 1 x z 0=2 2=4")


def test_alike_layers_share_a_lowering_but_no_weight():
    model = netloupe.load(TWO_DENSE)
    _, first, second = model.graph.nodes
    assert lowering_of(first) is lowering_of(second)
    assert model.parameters == 8


def test_equal_settings_give_each_input_its_own_shape():
    model = netloupe.load(param(input_line("x", (2,)), input_line("y", (3, 4)), "ReLU a 1 1 x p", "ReLU b 1 1 y q"))
    assert [value.shape for value in model.graph.outputs] == [(2,), (3, 4)]


def test_weights_of_other_types_make_layers_unlike(tmp_path):
    weights = flagged(FLOAT32, raw(range(4))) + flagged(FLOAT16, np.arange(4, dtype="<f2").tobytes())
    _, first, second = open_files(tmp_path, {"a.param": TWO_DENSE, "a.bin": weights}).graph.nodes
    assert [node.weights[0].dtype for node in (first, second)] == ["float32", "float16"]
    assert lowering_of(first) is not lowering_of(second)


def test_a_split_that_writes_a_name_twice():
    model = netloupe.load(param(input_line("x", (2,)), "Split s 1 3 x a b a", "ReLU r 1 1 a y"))
    _, split, reader = model.graph.nodes
    assert reader.inputs[0] is split.outputs[0] is not split.outputs[2]
    assert [finding.code for finding in model.findings] == ["repeated-value"]


@pytest.mark.parametrize("line", ["ReLU {} 1 1 x y", "ReLU r 1 1 x {}", "ReLU r 1 1 {} y", "Split s 1 2 x y {}"])
def test_a_name_that_is_too_long(line):
    with pytest.raises(netloupe.ModelError, match=limits.NAME_LENGTH.name):
        netloupe.load(param(input_line("x", (2,)), line.format("n" * (limits.NAME_LENGTH.most + 1))))


@pytest.mark.parametrize(
    "lines",
    [
        [f"ReLU r{index} 1 1 x y{index}" for index in range(500)],
        ["Split s 1 2000 x " + " ".join(f"y{index}" for index in range(2000))],
        ["Concat c 6000 1 " + "x " * 6000 + "y"],
    ],
    ids=["layers", "outputs", "inputs"],
)
def test_layers_and_their_blobs_cost_items(monkeypatch, lines):
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=5000))
    netloupe.load(TWO_DENSE)
    with pytest.raises(netloupe.ModelError, match=limits.ITEMS.name):
        netloupe.load(param(input_line("x", (2,)), *lines))


def test_alike_layers_are_counted_together(tmp_path):
    def counted(model):
        return [(node.op, count) for node, count in model.graph.alike_layers().items()]

    assert counted(netloupe.load(TWO_DENSE)) == [("Input", 1), ("InnerProduct", 2)]
    with_values = open_files(tmp_path, {"a.param": TWO_DENSE, "a.bin": flagged(FLOAT32, raw(range(4))) * 2})
    assert counted(with_values) == [("Input", 1), ("InnerProduct", 1), ("InnerProduct", 1)]
