"""What inference makes of a lowering: exactness, reuse, and crashes."""

import numpy as np
import pytest

import netloupe
from netloupe import ops
from netloupe.inference import engine_for, lowering_of
from netloupe.model import Fact
from netloupe.ops.errors import InternalErrorWarning
from tests.ops.nets import applying, chain, weight


def softmax(layer, graph):
    return graph.add(ops.Softmax(layer.integer("axis")), layer.input())


def only_layer(model):
    return lowering_of(model.graph.nodes[0])


def test_a_layer_whose_attributes_were_all_read_is_exact():
    lowered = only_layer(chain((2, 3), softmax, attributes={"axis": 1}))
    assert (lowered.inexact, [step.op for step in lowered.steps]) == ("", [ops.Softmax(1)])


def test_an_attribute_that_nobody_read_makes_the_layer_inexact_and_keeps_its_shape(tmp_path):
    model = chain((2, 3), softmax, attributes={"axis": 1, "temperature": 2.0})
    assert "temperature" in only_layer(model).inexact
    assert model.graph.outputs[0].shape == (2, 3)
    with pytest.raises(netloupe.ModelError, match="temperature"):
        netloupe.export(model, tmp_path / "net.onnx")


def test_so_does_a_weight_that_nobody_read():
    model = chain((2, 3), softmax, attributes={"axis": 1}, weights=[weight("gain", np.ones(3, np.float32))])
    assert "gain" in only_layer(model).inexact


@pytest.mark.parametrize("axis", ["last", 1.5, [1], 2**70])
def test_an_attribute_of_the_wrong_type_is_a_finding(axis):
    model = chain((2, 3), softmax, attributes={"axis": axis})
    assert model.graph.outputs[0].shape is None
    assert [(each.code, "whole number" in each.message) for each in model.graph.findings] == [
        ("invalid-attribute", True)
    ]


def test_a_crash_is_an_internal_error_and_no_finding():
    model = chain((2, 3), lambda layer, graph: layer.input().shape[5])
    with pytest.warns(InternalErrorWarning, match="IndexError"):
        assert model.graph.outputs[0].shape is None
    assert "internal error" in model.graph.outputs[0].unknown.reason
    assert not model.graph.findings


def test_a_crash_fails_any_test_that_does_not_expect_it():
    with pytest.raises(InternalErrorWarning):
        chain((2, 3), lambda layer, graph: None + 1).graph.analyse()


def test_inferring_for_other_sizes_leaves_the_model_as_it_is():
    model = chain((2, 3), applying(ops.Flatten()))
    (x,), (y,) = model.graph.inputs, model.graph.outputs
    assert engine_for(model).infer(model.graph, {x: Fact(("N", 3), "float32")}).facts[y].shape == ("3*N",)
    assert (x.shape, y.shape) == ((2, 3), (6,))
