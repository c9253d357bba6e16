"""The recorder: changes in place, views, branches and loops, names and roles. NumPy has the same views as PyTorch."""

import random

import numpy as np
import pytest

from netloupe.analysis.grouping import group_graph
from netloupe.dialects.aten.signatures import Computed
from netloupe.model import Tensor
from tests.aten.calling import Number, Program, Weight

X = np.arange(24, dtype="float32").reshape(2, 3, 4) - 10


def started(array=X):
    program = Program()
    return program, program.call("clone", array), array.copy()


def random_view(chance, program, tensor, array):
    axis = chance.randrange(array.ndim)
    other, length = chance.randrange(array.ndim), array.shape[axis]
    start = chance.randrange(length)
    before = (slice(None),) * axis
    match chance.choice(["slice", "narrow", "select", "transpose", "permute", "unsqueeze", "split", "unbind"]):
        case "slice":
            return program.call("slice", tensor, axis, start, 9, 2), array[(*before, slice(start, 9, 2))]
        case "narrow":
            return program.call("narrow", tensor, axis, start, 1), array[(*before, slice(start, start + 1))]
        case "select" if array.ndim > 1:
            return program.call("select", tensor, axis, start), array[(*before, start)]
        case "unbind" if array.ndim > 1:
            return program.call("unbind", tensor, axis, count=length)[start], array[(*before, start)]
        case "split":
            parts = program.call("split", tensor, 1, axis, count=length)
            return parts[start], array[(*before, slice(start, start + 1))]
        case "permute":
            order = chance.sample(range(array.ndim), array.ndim)
            return program.call("permute", tensor, order), array.transpose(order)
        case "transpose":
            return program.call("transpose", tensor, axis, other), array.swapaxes(axis, other)
    return program.call("unsqueeze", tensor, axis), np.expand_dims(array, axis)


@pytest.mark.parametrize("seed", range(25))
def test_a_change_in_place_shows_in_every_view(seed):
    chance = random.Random(seed)
    program, *first = started()
    pairs = [first]
    for step in range(10):
        tensor, array = chance.choice(pairs)
        if step % 2:
            array += step
            pairs.append((program.call("add_", tensor, step), array))
        else:
            pairs.append(random_view(chance, program, tensor, array))
    program.finish(*(tensor for tensor, _ in pairs)).check(*(array for _, array in pairs))


def test_a_copy_made_before_a_change_keeps_the_old_contents():
    program, x, _ = started()
    doubled = program.call("mul", x, 2)
    program.call("relu_", program.call("view", x, [6, 4]))
    program.finish(doubled, x).check(X * 2, np.maximum(X, 0))


def test_a_change_that_nothing_else_sees_adds_no_layers():
    program, x, _ = started()
    called = program.finish(program.call("relu_", program.call("reshape", x, [6, 4])))
    assert [node.op for node in called.check(np.maximum(X, 0).reshape(6, 4)).model.graph.nodes] == [
        "clone",
        "reshape",
        "relu",
    ]


@pytest.mark.parametrize("changes_result", [False, True])
def test_what_may_be_a_view_or_a_copy_is_not_guessed(changes_result):
    program, x, _ = started()
    flat = program.call("reshape", x, [24])
    program.call("relu_", flat if changes_result else x)
    called = program.finish(x, flat)
    assert "may share memory" in called.inexact
    assert called.shapes == [(2, 3, 4), (24,)]


def test_in_place_keeps_the_type_and_out_names_the_target():
    program, x, half = started(X.astype("float16"))
    program.call("add_", x, X)
    target = program.call("zeros", [2, 3, 4])
    program.call("neg", X, out=target)
    program.finish(x, target).check(half * 2, -X)


def test_unsqueeze_in_place_changes_the_tensor_itself():
    program, x, _ = started()
    program.call("unsqueeze_", x, 0)
    program.finish(x).check(X[None])


def test_a_buffer_that_is_changed_for_the_next_run_is_not_dropped():
    program = Program()
    program.call("add_", program.argument(Weight(np.zeros(1, "float32"))), 1)
    assert [each.tolist() for each in program.finish(program.call("relu", X)).values()][1:] == [[1.0]]


def inside(program, recorder, op, *arguments):
    return recorder.add(recorder.resolve(op, program.argument(arguments)))[0]


@pytest.mark.parametrize("holds", [False, True])
def test_a_branch_may_read_and_change_outer_tensors(holds):
    program, x, expected = started()
    condition, row = program.argument(Number(holds)), program.call("select", x, 0, 1)
    then, otherwise = program.recorder.body("then"), program.recorder.body("else")
    inside(program, then, "mul_", row, 3)
    shifted = inside(program, otherwise, "add", x, Weight(np.ones(4, "float32")))
    chosen, number = program.recorder.choose(
        condition, (then, [inside(program, then, "neg", x), 1]), (otherwise, [shifted, 2])
    )
    expected[1] *= 3 if holds else 1
    called = program.finish(chosen, x, number).check(
        -expected if holds else X + 1, expected, np.int64(1 if holds else 2)
    )
    assert isinstance(number, Computed)
    assert called.model.parameters == 4


def test_a_loop_carries_states_and_the_tensors_that_it_changes():
    program, x, _ = started()
    rows, body = program.call("zeros", [2, 3, 4]), program.recorder.body("step")
    counter, total = Computed(body.input("i"), "int"), body.input("total")
    following = inside(program, body, "add", total, inside(program, body, "select", x, 0, counter))
    inside(program, body, "copy_", inside(program, body, "select", rows, 0, counter), following)
    first = program.call("zeros", [3, 4])
    last, steps = program.recorder.loop(
        2, None, [first], body, next_condition=None, next_states=[following], collected=[total]
    )
    sums = X.cumsum(0)
    program.finish(last, rows, steps).check(sums[-1], sums, sums - X)


def test_layers_are_named_and_grouped_after_their_modules():
    program = Program()
    recorder, x = program.recorder, program.argument(X)
    for op, scope in [("relu", "layer1.0.act"), ("relu", "layer1.0.act"), ("neg", "layer1.0"), ("abs", "")]:
        x = recorder.add(recorder.resolve(op, [x]), scope=tuple(filter(None, scope.split("."))))[0]
    assert [(node.name, node.scope) for node in program.finish(x).model.graph.nodes] == [
        ("layer1.0.act", ("layer1.0",)),
        ("layer1.0.act_1", ("layer1.0",)),
        ("layer1.0.neg", ("layer1.0",)),
        ("abs", ()),
    ]


def test_a_network_of_modules_opens_as_those_with_their_classes():
    program = Program()
    recorder, x = program.recorder, program.argument(X)
    recorder.module(("stages",), "torch.nn.modules.container.Sequential")
    for stage in map(str, range(24)):
        recorder.module(("stages", stage), "nets.Mix")
        for op in ("neg", "contiguous", "abs"):
            x = recorder.add(recorder.resolve(op, [x]), scope=("stages", stage))[0]
    graph = program.finish(x).model.graph
    grouping = group_graph(graph)
    folded = [grouping.groups[index].name for index in sorted(grouping.default_folded)]
    assert folded == [f"stages.{stage} (Mix)" for stage in range(24)]
    assert {node.op for node in graph.nodes if node.auxiliary} == {"contiguous"}


def test_weights_get_their_roles_also_through_a_transpose():
    program = Program()

    def stored(name, shape, is_parameter):
        return program.recorder.weight(Tensor(name, shape, "float32"), is_parameter)

    product = program.call("addmm", stored("b", (5,), None), X[0], program.call("t", stored("w", (5, 4), None)))
    result = program.call("add", program.call("add", product, stored("token", (5,), True)), stored("mask", (5,), False))
    stored("unused", (2,), True)
    called = program.finish(result)
    graph = called.model.graph
    roles = {"b": "bias", "w": "weight", "token": "weight", "mask": "constant", "unused": "weight"}
    assert {tensor.name: tensor.role for tensor in graph.weights} == roles
    assert [(node.op, node.auxiliary, node.parameters) for node in graph.nodes[:2]] == [
        ("t", True, 0),
        ("addmm", False, 25),
    ]
    assert called.inexact == ""


def test_an_input_without_a_stated_type_is_int64_where_it_is_looked_up():
    program = Program()
    tokens, extra = program.recorder.input("tokens", (2,)), program.recorder.input("extra", (2, 4))
    vectors = program.call("embedding", Weight(X[0].astype("float16")), program.call("unsqueeze", tokens, 0))
    program.finish(program.call("add", vectors, extra))
    assert (tokens.dtype, extra.dtype) == ("int64", "float16")
