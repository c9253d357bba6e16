"""TorchScript's code becomes the graph that it means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netloupe
from tests.convert.running import convert, run
from tests.pytorch import script_builders as build
from tests.pytorch.pickling import filled, instance, tensor
from tests.pytorch.script_builders import archive, example, method, scripted


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def dense(x, outputs):
    weight = np.linspace(-1, 1, outputs * x.shape[-1]).reshape(outputs, -1)
    return x @ weight.T + np.linspace(-1, 1, outputs)


def results(file, *arrays):
    names = [value.name for value in netloupe.load(file).graph.inputs]
    model = netloupe.load(file, inputs={name: array.shape for name, array in zip(names, arrays, strict=True)})
    return run(convert(model), *arrays)


def assert_gives(file, arrays, *expected):
    for got, wanted in zip(results(file, *arrays), expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
        assert got.shape == np.shape(wanted)


def ops(model):
    return [node.op for node in model.graph.nodes if not node.auxiliary]


def test_traced_code_has_the_example_as_input_and_modules_as_names():
    model = netloupe.load(build.traced())
    assert [(value.name, value.shape, value.dtype) for value in model.graph.inputs] == [("x", (5, 4), "float32")]
    assert [node.name for node in model.graph.nodes if node.op == "linear"] == ["0", "in"]
    assert {weight.name for weight in model.graph.weights} == {"0.weight", "0.bias", "in.weight", "in.bias"}
    assert (model.parameters, model.macs) == (30 + 8, 5 * 24 + 5 * 6)
    assert [node.op for node in model.graph.nodes if node.auxiliary] == ["size", "size", "floordiv"]
    assert next(node for node in model.graph.nodes if node.op == "mul").attributes == {"other": 0.5}


@pytest.mark.parametrize("batch", [5, 2])
def test_traced_sizes_follow_the_input(batch):
    x = numbers(batch, 4)
    a, b = np.split(dense(x, 6).reshape(batch, 2, 3), 2, 1)
    assert_gives(build.traced(), [x], dense((a + b) * 0.5, 2), b / 6)


def test_constants_decide_without_a_trace():
    model = netloupe.load(build.settings())
    assert ops(model) == ["add", "mul", "add", "add", "mul", "mul"]
    assert [graph.name for graph in model.graphs] == ["forward", "encode"]
    assert model.metadata == {"class": "Net", "config.txt": "{}"}
    assert model.findings == []
    x = numbers(3, 2)
    assert_gives(build.settings(), [x], 3 * np.add(x, [2, 4]) - 1 + 7, x * 1.5, x * 4)


def test_another_method_can_be_the_main_graph():
    assert ops(netloupe.load(build.settings(), graph="encode")) == ["relu"]


def test_a_check_that_fails_for_the_given_size_is_an_error():
    model = netloupe.load(build.settings(), inputs={"x": (4, 3, 2)})
    assert [(finding.severity, finding.code) for finding in model.findings] == [("error", "runtime-rejects")]
    assert "expected 2 axes, got 3" in model.findings[0].message
    assert len(model.graph.outputs) == 3


@pytest.mark.parametrize(("steps", "sign"), [(3, 1), (5, -1)])
def test_loops_and_branches_that_depend_on_the_input_are_subgraphs(steps, sign):
    assert ops(netloupe.load(build.recurrent())).count("prim::Loop") == 2
    x = np.abs(numbers(2, steps, 4)) * sign
    h, states = np.zeros((2, 4)), []
    for step in range(steps):
        states.append(h := np.tanh(dense(h, 4) + x[:, step]))
    while np.abs(h).max() > 0.25:
        h = h * 0.5
    assert_gives(build.recurrent(), [x], -sign * h, np.stack(states, 1))
    sized = netloupe.load(build.recurrent(), inputs={"x": x.shape})
    assert next(node for node in sized.graph.nodes if node.op == "prim::Loop").macs == steps * 2 * 16


@pytest.mark.parametrize("count", [2, 9])
def test_containers_as_inputs_and_states_and_an_early_return(count):
    model = netloupe.load(build.lists())
    assert [value.name for value in model.graph.inputs] == ["xs.0", "table.a", "count"]
    assert ops(model).count("prim::If") == 1
    x, a = numbers(3, 4), numbers(3, 4, seed=1)
    expected = x.reshape(3, 2, 2).sum(2).T if count > 3 else (a + 40 * x)[::2]
    assert_gives(build.lists(), [x, a, np.array(count)], expected)


def test_a_branch_on_a_size_is_decided_anew_for_each_size():
    body = """
        if torch.gt(torch.size(x, 0), 2):
          y = torch.relu(x)
        else:
          y = torch.tanh(x)
        return y
    """
    model = netloupe.load(scripted(body, examples=[example(3)]))
    assert ops(model) == ["relu"]
    assert ops(model.reread(inputs={"": (2,)})) == ["tanh"]
    assert ops(model.reread(inputs={"x": (None,)})) == ["prim::If"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_branch_changes_tensors_lists_and_numbers_only_if_it_is_taken(sign):
    body = """
        y = torch.clone(x)
        factors = [2, 3]
        if bool(torch.gt(torch.sum(x), 0)):
          _0 = torch.add_(torch.select(y, 0, 1), 10)
          _1 = torch._set_item(factors, 0, 7)
        else:
          pass
        return torch.mul(y, torch.sum(factors))
    """
    x = np.array([1, 2], "float32") * sign
    assert_gives(scripted(body), [x], np.add(x, [0, 10]) * 10 if sign > 0 else x * 5)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_what_a_loop_collects_follows_what_the_list_had(dim):
    body = f"""
        items = [torch.select(x, 0, 0)]
        steps = torch.unbind(x)
        for t in range(torch.len(steps)):
          _0 = torch.append(items, torch.mul(steps[t], t))
        return (torch.stack(items, {dim}), torch.cat(items, {dim}), items[-2])
    """
    x = numbers(3, 2, 4)
    items = [x[0], *(step * t for t, step in enumerate(x))]
    assert_gives(scripted(body), [x], np.stack(items, dim), np.concatenate(items, dim), items[-2])


def test_a_loop_that_no_subgraph_can_express_is_unrolled_once_its_length_is_known():
    body = """
        items = [x]
        for t in range(torch.size(x, 0)):
          _0 = torch.append(items, torch.mul(items[-1], 2))
        return torch.stack(items)
    """
    model = netloupe.load(scripted(body))
    assert "a loop reads a list that it appends to" in model.findings[0].message
    assert [node.op for node in model.uncounted] == ["Net.forward"]
    x = numbers(2)
    assert_gives(scripted(body), [x], np.stack([x, 2 * x, 4 * x]))


def test_pieces_of_different_sizes_are_not_stacked():
    body = """
        items = annotate(List[Tensor], [])
        for _0 in range(torch.__range_length(0, torch.size(x, 0), 2)):
          i = torch.__derive_index(_0, 0, 2)
          _1 = torch.append(items, torch.mul(torch.slice(x, 0, i, torch.add(i, 2)), i))
        return torch.cat(items)
    """
    x = numbers(5)
    assert_gives(scripted(body), [x], x * [0, 0, 2, 2, 4])


def test_a_function_that_is_not_followed_is_one_layer_between_the_others():
    code = """def pick(x: Tensor) -> Tensor:
  y = torch.relu(x)
  items = [y]
  if bool(torch.sum(y)):
    _0 = torch.append(items, y)
  else:
    pass
  return torch.cat(items)
"""
    model = netloupe.load(scripted("return torch.tanh(__torch__.pick(x, ))", code=code), inputs={"x": (3,)})
    relu, pick, tanh = model.graph.nodes
    assert (relu.op, pick.op, pick.operator, tanh.op) == ("relu", "pick", None, "tanh")
    assert (pick.inputs, tanh.inputs) == (relu.outputs, pick.outputs)
    assert "depends on a branch" in pick.attributes["reason"]
    with pytest.raises(netloupe.ModelError, match="can't be converted"):
        convert(model)


def test_an_unknown_operator_keeps_its_place():
    model = netloupe.load(scripted("a, b = ops.mine.both(x, 3)\nreturn torch.add(a, b)"))
    both, add = model.graph.nodes
    assert (both.op, both.operator, add.inputs) == ("mine::both", None, both.outputs)


def test_a_line_that_is_not_understood_matters_only_if_it_is_reached():
    body = "if self.training:\n  y = x @ x\nelse:\n  y = torch.relu(x)\nreturn y"
    assert netloupe.load(scripted(body, state={"training": False})).findings == []
    assert (
        "`y = x @ x` is not understood" in netloupe.load(scripted(body, state={"training": True})).findings[0].message
    )


def test_without_sizes_a_convolution_is_taken_to_get_a_batch():
    body = """
        y = torch.conv1d(x, self.kernel)
        if torch.eq(torch.dim(y), 3):
          z = torch.relu(y)
        else:
          z = torch.tanh(y)
        return z
    """
    assert ops(netloupe.load(scripted(body, state={"kernel": filled(2, 2, 1)}))) == ["conv1d", "relu"]


def test_an_input_gets_the_type_that_the_code_asks_for():
    body = """
        if torch.ne(ops.prim.dtype(x), 4):
          ops.prim.RaiseException("not long")
        else:
          pass
        return torch.neg(x)
    """
    model = netloupe.load(scripted(body))
    assert (model.graph.inputs[0].dtype, model.findings) == ("int64", [])


def test_a_list_of_inputs_has_as_many_items_as_have_sizes():
    file = scripted("return torch.cat(xs)", "xs: List[Tensor]")
    assert "give the size of xs.1" in netloupe.load(file).findings[0].message
    assert netloupe.load(file, inputs={"xs.1": (3,), "xs.0": (2,)}).graph.outputs[0].shape == (5,)


def test_an_optional_input_is_left_out_unless_it_has_a_size():
    body = "if torch.__is__(y, None):\n  z = torch.neg(x)\nelse:\n  z = torch.add(x, y)\nreturn z"
    file = scripted(body, "x: Tensor,\n    y: Optional[Tensor]=None")
    assert ops(netloupe.load(file)) == ["neg"]
    assert "without the optional y" in netloupe.load(file).findings[0].message
    assert ops(netloupe.load(file, inputs={"y": (2,)})) == ["add"]


@pytest.mark.parametrize(("version", "expected"), [(3, [2, -2]), (4, [2.5, -2.5])])
def test_old_files_divide_whole_numbers_without_a_remainder(version, expected):
    file = scripted("return torch.div(x, 2)", examples=[example(2, dtype="int64")], version=version)
    assert_gives(file, [np.array([5, -5])], expected)


def test_parameters_count_once_even_if_unused_or_listed_again():
    weight = filled(3, 2)
    child = instance("__torch__.Linear", {"flat": [weight], "weight": weight, "bias": filled(3), "mean": filled(4)})
    model = netloupe.load(scripted("return torch.relu(x)", state={"child": child}))
    roles = {each.name: each.role for each in model.graph.weights}
    assert roles == {"child.weight": "weight", "child.bias": "weight", "child.mean": "constant"}


def test_a_tensor_that_is_kept_for_the_next_run_is_shown():
    body = "y = torch.add(x, self.h)\nself.h = y\nreturn y"
    assert ops(netloupe.load(scripted(body, state={"h": tensor([0.0], "float32")}))) == [
        "prim::GetAttr",
        "add",
        "prim::SetAttr",
    ]


def test_the_hooks_of_the_outermost_module_run():
    methods = (
        '  __forward_pre_hooks__ = ["before", ]\n  __forward_hooks__ = ["after", ]\n'
        + method("return torch.relu(x)")
        + method("return torch.neg((i)[0])", "i: Tuple[Tensor]", name="before")
        + method("return torch.tanh(o)", "i: Tuple[Tensor],\n    o: Tensor", name="after")
    )
    model = netloupe.load(archive(methods))
    assert (ops(model), len(model.graphs)) == (["neg", "relu", "tanh"], 1)


@pytest.mark.parametrize("first", [0, 1, 2])
def test_a_return_inside_a_loop(first):
    body = """
        _0 = uninitialized(Tensor)
        found, y, i, more = False, _0, 0, True
        while more:
          if bool(torch.gt(torch.select(x, 0, i), 0)):
            _1, _2, _3 = False, True, torch.add(x, i)
          else:
            _1, _2, _3 = True, False, _0
          _4 = torch.add(i, 1)
          more, found, y, i = torch.__and__(torch.lt(_4, torch.size(x, 0)), _1), _2, _3, _4
        if found:
          z = y
        else:
          z = torch.neg(x)
        return z
    """
    x = np.where(np.arange(2) >= first, 0.5, -0.5).astype("float32")
    assert_gives(scripted(body), [x], x + first if first < 2 else -x)


def test_an_input_that_a_loop_uses_as_indices_holds_whole_numbers():
    body = """
        h = torch.zeros([4])
        for t in range(torch.size(x, 0)):
          h = torch.add(h, torch.embedding(self.table, torch.select(x, 0, t)))
        return h
    """
    table = np.linspace(-1, 1, 20).reshape(5, 4)
    assert_gives(scripted(body, state={"table": filled(5, 4)}), [np.array([3, 0])], table[3] + table[0])


@pytest.mark.parametrize(("training", "codes"), [(True, ["training-mode"]), (False, [])])
def test_training_mode_is_pointed_out(training, codes):
    model = netloupe.load(scripted("return torch.dropout(x, 0.5, self.training)", state={"training": training}))
    assert [finding.code for finding in model.findings] == codes
