"""Kernel calls, views, buffers, jumps and sizes."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.executorch import builders
from tests.executorch.builders import Program, noise


def computed(program, *arrays):
    model = program.load(inputs={f"input{index}": array.shape for index, array in enumerate(arrays)})
    assert netloupe.check(model) == []
    return run(convert(model), *arrays)


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
    assert got.shape == np.shape(expected)


@pytest.mark.parametrize("inline", [False, True])
def test_kernels_become_layers_with_their_weights(inline):
    program, x = builders.portable(inline), noise(1, 2, 4, 4)
    model = program.load()
    assert [node.op for node in model.graph.nodes] == ["convolution", "relu", "view", "addmm"]
    assert (model.format, model.macs, model.parameters) == ("executorch", 3 * 4 * 18 + 60, 54 + 3 + 60 + 5)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    hidden = np.einsum("nchwij,ocij->nohw", windows, noise(3, 2, 3, 3)) + noise(3)[:, None, None]
    close(computed(program, x)[0], np.maximum(hidden, 0).reshape(1, 12) @ noise(12, 5) + noise(5))


X = noise(2, 3) * 3
CALLS = {
    "add.out": ((X[::-1].copy(), 2), X + 2 * X[::-1]),
    "div.Scalar_mode_out": ((2, "floor"), X // 2),
    "gelu.out": (("tanh",), X / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3)))),
    "mean.dtype_out": ((7,), X.mean(dtype=np.float64)),
    "sum.IntList_out": (([1], True, 7), X.sum(1, np.float64, keepdims=True)),
    "var.correction_out": (([1], 0, False), X.var(1)),
    "full_like.out": ((2, 1), np.full((2, 3), 2, np.int64)),
    "_to_copy.out": ((False, None), X.astype(np.int32)),
    "dim_order_ops::_to_dim_order_copy.out": ((False, [0, 1]), X.astype(np.float64)),
    "dim_order_ops::_clone_dim_order.out": ((False, [0, 1]), X),
}


@pytest.mark.parametrize("op", CALLS)
def test_keywords_come_by_position_and_the_type_from_the_result(op):
    (arguments, expected), method = CALLS[op], Program().method()
    out = method.tensor(expected.shape, expected.dtype.name)
    (got,) = computed(method.returns(method.kernel(op, method.input((2, 3)), *arguments, out=out)), X)
    close(got, expected)
    assert got.dtype == expected.dtype


def test_several_results_and_a_list_of_them():
    method = Program().method()
    x, parts = method.input((2, 3)), [method.tensor((2, 1)), method.tensor((2, 2))]
    largest = method.kernel("max.dim_max", x, 1, False, out=[method.tensor((2,)), method.tensor((2,), "int64")])
    method.call("split_with_sizes_copy.out", x, [1, 2], 1, parts, parts)
    got = computed(method.returns(*largest, *parts), X)
    for one, expected in zip(got, (X.max(1), X.argmax(1), X[:, :1], X[:, 1:]), strict=True):
        close(one, expected)


def test_a_view_shows_the_latest_write_to_its_place():
    method = Program().method()
    first = method.kernel("sin.out", method.input((2, 3)), out=(2, 3))
    second = method.kernel("neg.out", first, out=(2, 3))
    method.kernel("exp.out", second, out=method.tensor((2, 3), at=first))
    close(computed(method.returns(method.tensor((6,), at=first)), X)[0], np.exp(-np.sin(X)).ravel())


def test_constants_follow_their_order_in_memory_and_count_once():
    method, array = Program().method(), noise(2, 3, 4)
    stored = method.constant(array, order=(1, 2, 0))
    again = method.constant(array, order=(1, 2, 0), index=1)
    model = method.returns(method.kernel("mul.out", stored, again, out=(2, 3, 4))).load()
    (tensor,) = model.graph.weights
    np.testing.assert_array_equal(tensor.numpy(), array)


def test_an_unknown_kernel_keeps_its_name_and_its_stored_shape():
    method = Program().method()
    model = method.returns(method.kernel("mine::blur.out", method.input((2, 3)), 5, out=(2, 7))).load()
    (node,) = model.graph.nodes
    assert (node.op, len(node.inputs), node.outputs[0].shape, model.uncounted) == ("mine::blur", 1, (2, 7), [node])


def dynamic():
    method = Program().method()
    x = method.input((8, 4), dynamic=True)
    rows = method.number("executorch_prim::mul.Scalar", method.number("sym_size.int", x, 0), 2)
    method.call("executorch_prim::et_view.default", x, [rows, 2], view := method.tensor((16, 2), dynamic=True))
    return method.returns(method.kernel("mm.out", view, noise(2, 5), out=method.tensor((16, 5), dynamic=True)))


@pytest.mark.parametrize(("given", "rows"), [(None, 16), ((3, 4), 6), ((8, 4), 16)])
def test_dynamic_sizes_are_worked_out_and_their_bound_is_stated(given, rows):
    model = dynamic().load(inputs=given and {"input0": given})
    assert (model.graph.outputs[0].shape, model.macs, netloupe.check(model)) == ((rows, 5), rows * 10, [])
    assert model.metadata["input0"] == "dynamic, at most 8×4"


def test_a_size_that_the_runtime_refuses_is_an_error():
    (finding,) = netloupe.check(dynamic().load(inputs={"input0": (9, 4)}))
    assert (finding.severity, finding.details["expected_shape"]) == ("error", (8, 4))
    method = Program().method()
    fixed = method.returns(method.kernel("relu.out", method.input((2, 3)), out=(2, 3)))
    assert "takes only 2×3" in netloupe.check(fixed.load(inputs={"input0": (1, 3)}))[0].message


def test_a_bound_does_not_pass_for_a_size_that_depends_on_the_data():
    method = Program().method()
    found = method.kernel("nonzero.out", method.input((2, 3)), out=method.tensor((6, 2), "int64", dynamic=True))
    rows, columns = method.returns(found).load().graph.outputs[0].shape
    assert (isinstance(rows, int), columns) == (False, 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_jumps_become_a_branch_and_a_buffer_keeps_its_state(sign):
    x = sign * abs(X)
    result, runs = computed(builders.branching(), x)
    close(result, np.sin(x) if sign > 0 else 3 * x)
    close(runs, [5])
    (branch,) = (node for node in builders.branching().load().graph.nodes if node.kind == "if")
    assert {name: [n.op for n in body.nodes] for name, body in branch.subgraphs.items()} == {
        "then": ["sin"],
        "else": ["mul"],
    }


def test_a_view_of_a_branch_that_the_runtime_does_not_follow_is_reported():
    method = builders.branching().methods[0]
    (finding,) = netloupe.check(method.returns(method.tensor((6,), at=method.outputs[0])).load())
    assert (finding.severity, finding.code) == ("warning", "undefined-value")


def test_a_jump_back_becomes_a_loop():
    rows, first = noise(3, 2), noise(2)
    last, collected = computed(builders.scanning(), rows, first)
    close(last, first + rows.sum(0))
    close(collected, first + rows.cumsum(0))


def test_a_change_in_place_through_a_view_reaches_the_buffer():
    method = Program().method()
    x, cache = method.input((6,)), method.buffer("cache", X)
    before = method.kernel("neg.out", cache, out=(2, 3))
    view = method.tensor((6,), at=cache)
    method.call("add_.Tensor", view, x, 1, method.tensor((6,)))
    got = computed(method.returns(before, method.kernel("neg.out", cache, out=(2, 3))), noise(6))
    for one, expected in zip(got, (-X, -X - noise(6).reshape(2, 3), X + noise(6).reshape(2, 3)), strict=True):
        close(one, expected)


@pytest.mark.parametrize("is_causal", [True, False])
def test_attention_with_a_cache(is_causal):
    query, key, value, start = noise(1, 2, 4, 2), noise(1, 2, 2, 2), noise(1, 2, 2, 2, seed=1), 3
    keys, values = noise(1, 6, 2, 2), noise(1, 6, 2, 2, seed=1)
    keys[:, 3:5], values[:, 3:5] = key, value
    scores = np.einsum("nqhd,nkhd->nhqk", query, keys.repeat(2, 2)) / 2**0.5
    weights = np.exp(scores) * (np.arange(6) <= start + (np.arange(2)[:, None] if is_causal else 1))
    expected = np.einsum("nhqk,nkhd->nqhd", weights / weights.sum(-1, keepdims=True), values.repeat(2, 2))
    got = computed(builders.attending(is_causal), query, key, value, np.int64([start]))
    for one, wanted in zip(got, (expected, keys, values), strict=True):
        close(one, wanted)
    assert builders.attending().load().macs == 4 * 3 * 6 * (2 + 2)


def test_methods_are_graphs_and_constant_ones_are_metadata():
    program = Program()
    for name, op in (("encode", "sin.out"), ("forward", "cos.out")):
        method = program.method(name)
        method.returns(method.kernel(op, method.input((2,)), out=(2,)))
    program.method("get_eos_ids").returns(1, 2)
    model = program.load()
    assert ([graph.name for graph in model.graphs], model.metadata) == (["forward", "encode"], {"get_eos_ids": "1, 2"})
    assert [node.op for node in program.load(graph="encode").graph.nodes] == ["sin"]


def test_another_back_end_is_one_layer_of_unknown_cost():
    model = builders.other_delegate().load()
    node = model.graph.nodes[-1]
    assert (node.op, node.attributes["compile_specs"]) == ("CoreMLBackend", ["precision=float16"])
    assert [[value.shape for value in side] for side in (node.inputs, node.outputs)] == [[(2, 3), (6,)], [(3, 2), (4,)]]
    assert (model.macs, model.parameters, model.uncounted, netloupe.check(model)) == (None, None, [node], [])
    with pytest.raises(netloupe.ModelError, match="only CoreMLBackend knows"):
        convert(model)
