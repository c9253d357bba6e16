"""Branches and loops, whose bodies share their names with the network around them."""

import numpy as np
import pytest

import netloupe
from tests.coreml.builders import branch, constant, counting_loop, layer, loop, network, noise
from tests.coreml.running import assert_computes

X, W = np.array([1, 2], np.float32), noise(2, 2)


def dense(source, result):
    return layer("InnerProduct", [source], [result], inputChannels=2, outputChannels=2, weight=W)


def one(number):
    return np.array([number], np.float32)


@pytest.mark.parametrize(("condition", "expected"), [(-3, X + 1), (0, X * 5), (1e-7, X * 5)])
def test_a_branch_gives_what_its_bodies_write(condition, expected):
    layers = [branch("c", [layer("Add", alpha=1)], [layer("Multiply", alpha=5)])]
    assert_computes(network(layers, {"x": [2], "c": [1]}), [X, one(condition)], [expected])


@pytest.mark.parametrize(("condition", "expected"), [(1, -X), (0, X)])
def test_a_branch_without_an_else_leaves_a_name_as_it_was(condition, expected):
    then = [layer("Multiply", ["y"], ["negative"], alpha=-1), layer("Copy", ["negative"], ["y"])]
    assert_computes(network([layer("Copy"), branch("c", then)], {"x": [2], "c": [1]}), [X, one(condition)], [expected])


def test_a_name_that_only_one_branch_writes_is_undefined():
    model = netloupe.load(network([branch("c", [layer("ReLU")])], {"x": [2], "c": [1]}))
    assert [finding.code for finding in netloupe.check(model)] == ["undefined-value"]


@pytest.mark.parametrize(("most", "factor"), [(0, 8), (2, 4), (5, 8)])
def test_a_loop_ends_with_its_condition_or_its_count(most, factor):
    assert_computes(network(counting_loop(most), {"x": [2]}), [X], [X * factor])


def test_a_counted_loop_has_the_cost_and_the_weights_of_its_body():
    layers = [layer("Copy"), loop([dense("y", "next"), layer("Copy", ["next"], ["y"])], 3)]
    model = assert_computes(network(layers, {"x": [2]}), [X], [W @ W @ W @ X])
    assert (model.macs, model.parameters) == (3 * 4, 4)


@pytest.mark.parametrize(("step", "rounds", "macs"), [(1, 3, 3 * 4), (2, 2, None)])
def test_a_loop_that_counts_by_ones_up_to_a_limit_has_a_cost(step, rounds, macs):
    count = [layer("Add", ["i"], ["j"], alpha=step), layer("Copy", ["j"], ["i"])]
    body, test = [dense("y", "next"), layer("Copy", ["next"], ["y"]), *count], layer("LessThan", ["i"], ["go"], alpha=5)
    data = network([constant("i", 2), layer("Copy"), loop(body, condition=[test], flag="go")], {"x": [2]})
    assert assert_computes(data, [X], [np.linalg.matrix_power(W, rounds) @ X]).macs == macs


def test_the_count_may_be_an_input_and_a_result_may_be_new():
    body = [layer("Add", ["v"], ["y"], alpha=1), layer("Copy", ["y"], ["v"])]
    layers = [layer("Copy", ["x"], ["v"]), loop(body, 9, "n")]
    assert_computes(network(layers, {"x": [2], "n": [1]}), [X, one(4)], [X + 4])


def test_a_branch_inside_a_loop_reads_and_writes_the_outermost_names():
    then = [layer("AddBroadcastable", ["y", "step"], ["more"]), layer("Copy", ["more"], ["y"])]
    body = [layer("ReduceMax", ["y"], ["top"], reduceAll=True), layer("LessThan", ["top"], ["c"], alpha=7)]
    layers = [constant("step", 3), layer("Copy"), loop([*body, branch("c", then)], 4)]
    assert_computes(network(layers, {"x": [2]}), [X], [X + 6])


@pytest.mark.parametrize("op", ["LoopBreak", "LoopContinue"])
def test_a_loop_that_is_left_early_has_shapes_but_no_cost_and_no_conversion(op, tmp_path):
    body = [branch("c", [layer(op, (), ())]), dense("y", "next"), layer("Copy", ["next"], ["y"])]
    model = netloupe.load(network([layer("Copy"), loop(body, 3)], {"x": [2], "c": [1]}))
    assert (model.graph.outputs[0].shape, model.macs) == ((2,), None)
    with pytest.raises(netloupe.ModelError, match="early"):
        netloupe.export(model, tmp_path / "net.onnx")


def test_bodies_that_nest_too_deeply_are_refused():
    layers = [layer("ReLU")]
    for _ in range(40):
        layers = [branch("x", layers)]
    with pytest.raises(netloupe.ModelError, match="32 levels of subgraphs"):
        netloupe.load(network(layers, {"x": [1]}))
