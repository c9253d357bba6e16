import random

import numpy as np
import pytest

import netloupe
from tests.tflite import builders
from tests.tflite.builders import File
from tests.tflite.oracle import run
from tests.tflite.random_layers import LAYERS, random_layer

ROUNDS = 8
# Their settings or stored shapes hold for one size only, and their kernels may not check that.
FIXED_SIZES = (
    "RANGE",
    "TRANSPOSE_CONV",
    "CONV_3D_TRANSPOSE",
    "SCATTER_ND",
    "SPARSE_TO_DENSE",
    "MATRIX_SET_DIAG",
    "LSTM basic",
    "STABLEHLO_GATHER",
)
SIZED_BY_DATA = ("WHERE", "UNIQUE")


def shapes(model):
    return [value.shape for value in model.graph.outputs]


def errors(model):
    return [str(finding) for finding in netloupe.check(model, values=False) if finding.severity == "error"]


def store(net, results):
    """Write the outputs' shapes into the file, as a converter does."""
    for index, result in zip(net.table.outputs, results, strict=True):
        net.table.tensors[index].shape, net.table.tensors[index].hasRank = list(result.shape), True


@pytest.mark.parametrize("op", [op for op in LAYERS if op not in SIZED_BY_DATA])
def test_shapes_that_the_file_does_not_state(op):
    for seed in range(ROUNDS):
        net, file = random_layer(op, seed)
        model = file.load()
        assert (shapes(model), errors(model)) == ([result.shape for result in run(file, feeds=net.fixed)], []), seed


@pytest.mark.parametrize("op", [op for op in LAYERS if op not in (*FIXED_SIZES, *SIZED_BY_DATA)])
def test_new_input_sizes_give_the_interpreters_shapes_and_never_the_stored_ones(op):
    compared = 0
    for seed in range(ROUNDS):
        (net, file), chance = random_layer(op, seed), random.Random(seed)
        store(net, run(file, feeds=net.fixed))
        inputs = [net.table.tensors[index] for index in net.table.inputs]
        factors = [chance.choice([1, 1, 2, 3]) for _ in range(5)]
        sizes = {x.name: [dim * factor for dim, factor in zip(x.shape, factors, strict=False)] for x in inputs}
        feeds = {name: np.resize(array, sizes[name]) for name, array in net.fixed.items()}
        try:
            expected = [result.shape for result in run(file, sizes, feeds)]
        except (RuntimeError, ValueError):
            continue
        model = file.load(inputs=sizes)
        assert (shapes(model), errors(model)) == (expected, []), (seed, sizes)
        compared += 1
    assert compared


@pytest.mark.parametrize("op", ["CUMSUM", "EMBEDDING_LOOKUP", "FILL", "GATHER", "ONE_HOT", "STRIDED_SLICE"])
def test_a_missing_input_is_one_error_and_the_interpreter_refuses_it(op):
    net, file = random_layer(op, 0)
    net.table.operators[-1].inputs.pop()
    with pytest.raises(RuntimeError):
        run(file)
    assert [f"lacks an input that {op} needs" in error for error in errors(file.load())] == [True]


def test_an_index_that_leads_nowhere_is_not_also_a_missing_input():
    net, file = random_layer("CUMSUM", 0)
    net.table.operators[-1].inputs[-1] = 999
    assert [finding.code for finding in netloupe.check(file.load())] == ["damaged-file"]


def test_the_basic_lstm_needs_only_five_inputs():
    net = File().main
    inputs = [net.input(f"x{n}", shape) for n, shape in enumerate([(1, 3), (1, 2), (8, 5), (8,), (1, 2)])]
    outputs = [net.tensor(f"y{n}", (1, width)) for n, width in enumerate([2, 2, 5, 8])]
    net.op("LSTM", inputs, outputs, "LSTM", kernel_type=1, fused_activation_function=4)
    file = net.returns(outputs[0])
    assert (shapes(file.load()), errors(file.load())) == ([result.shape for result in run(file)], [])


def test_the_placeholder_of_a_dynamic_axis_is_never_shown():
    model = builders.classifier(batch=-1).load()
    assert {node.outputs[0].shape[0] for node in model.graph.nodes if not node.auxiliary} == {None}
    assert (model.macs, model.graph.inputs[0].suggested_shape) == (None, (1, 8, 6, 2))
    assert model.graph.outputs[0].unknown.where == "image"


def test_macs_follow_a_new_size():
    model = builders.classifier().load(inputs={"image": (2, 16, 6, 2)})
    positions = 2 * 8 * 3
    assert model.macs == positions * (4 * 3 * 3 * 2) + positions * (3 * 3 * 4) + 2 * (3 * 4)


def test_a_computed_target_is_worked_out_and_its_arithmetic_set_aside():
    file, sizes = builders.flattening(), {"x": (5, 7, 3)}
    assert shapes(file.load()) == [(None, None)]
    model = file.load(inputs=sizes)
    assert shapes(model) == [run(file, sizes)[0].shape] == [(5, 21)]
    assert [node.op for node in model.graph.nodes if not node.auxiliary] == ["RESHAPE"]


def test_after_a_custom_operator_a_new_size_is_unknown():
    assert shapes(builders.custom().load()) == [(1, 9)]
    (output,) = builders.custom().load(inputs={"x": (1, 32)}).graph.outputs
    assert (output.shape, output.unknown.where) == (None, "spectrum")


@pytest.mark.parametrize("which", [True, False])
def test_a_new_size_goes_through_both_branches(which):
    file, sizes = builders.branches(), {"x": (6, 4)}
    model = file.load(inputs=sizes)
    assert shapes(model) == [run(file, sizes, {"which": np.array([which])})[0].shape]
    assert [body.outputs[0].shape for body in model.graph.nodes[0].subgraphs.values()] == [(6, 4), (6, 4)]


def test_branches_that_differ_leave_only_what_they_share():
    assert shapes(builders.branches("TRANSPOSE").load(inputs={"x": (6, 4)})) == [(None, None)]
    assert shapes(builders.branches("TRANSPOSE").load(inputs={"x": (4, 4)})) == [(4, 4)]


def test_a_new_size_goes_through_a_loop():
    file, sizes = builders.loop(), {"x": (5, 3)}
    assert shapes(file.load(inputs=sizes)) == [run(file, sizes)[0].shape]


@pytest.mark.parametrize("sizes", [None, {"x": (5, 4)}, {"x": (5, 3)}])
def test_a_loop_that_grows_its_state_gives_no_wrong_size(sizes):
    file = builders.loop(grows=True)
    model, (rows, columns) = file.load(inputs=sizes), run(file, sizes)[0].shape
    assert rows == 8 * model.graph.inputs[0].shape[0]
    assert shapes(model) == [(None, columns)]
    assert model.graph.nodes[0].subgraphs["body"].inputs[1].shape == (None, columns)
