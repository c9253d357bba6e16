"""A budget fails as unknown only if its own figure is, and never passes on a lower bound."""

import pytest

import netloupe
from netloupe.analysis.check.budgets import budget_findings
from tests.onnx import builders as onnx

PLENTY = 10**12


def details(model, **budget):
    return [finding.details for finding in budget_findings(netloupe.load(model), **budget)]


def failing(model):
    return [name for name in ("macs", "parameters", "memory") if details(model, **{name: PLENTY})]


def convolution(batch):
    layer = onnx.node("Conv", ["x", "w"], ["y"])
    return onnx.model([layer], {"x": [batch, 4, 8, 8]}, [onnx.weight("w", 2, 4, 1, 1)])


def test_a_free_batch_leaves_the_parameters_known():
    assert failing(convolution("batch")) == ["macs", "memory"]
    assert details(convolution("batch"), parameters=8) == []
    assert details(convolution("batch"), parameters=7) == [{"value": 8, "limit": 7, "unit": "parameters"}]


def test_each_budget_gives_its_figure_and_its_limit():
    assert details(convolution(1), macs=511, memory=1535) == [
        {"value": 2 * 4 * 64, "limit": 511, "unit": "macs"},
        {"value": (4 + 2) * 64 * 4, "limit": 1535, "unit": "bytes"},
    ]


def test_unknown_macs_leave_the_memory_known_and_the_reverse():
    product = onnx.node("Einsum", ["x", "x", "x"], ["y"], equation="ij,jk,kl->il")
    assert failing(onnx.model([product], {"x": [2, 2]})) == ["macs"]
    assert failing(onnx.model([onnx.node("Relu", ["x"], ["y"])], {"x": ["batch", 2]})) == ["memory"]


@pytest.mark.parametrize("is_in_function", [False, True])
def test_a_layer_of_unknown_type_fails_every_budget(is_in_function):
    custom = onnx.node("Mine", ["x"], ["y"], domain="local")
    call, functions = onnx.node("F", ["x"], ["y"], domain="local"), [onnx.function("F", [custom])]
    outputs = [onnx.info("y", [2])]
    model = onnx.model([call if is_in_function else custom], {"x": [2]}, outputs=outputs, functions=functions)
    assert failing(model) == ["macs", "parameters", "memory"]
    assert details(model, parameters=5) == [{"value": None, "limit": 5, "unit": "parameters", "at_least": 0}]


def test_the_values_inside_a_function_need_memory_too():
    body = [onnx.node("Concat", ["x"] * 100, ["wide"], axis=0), onnx.node("ReduceSum", ["wide"], ["y"])]
    call = onnx.node("F", ["x"], ["y"], domain="local")
    model = onnx.model([call], {"x": [10]}, functions=[onnx.function("F", body)])
    (found,) = details(model, memory=3999)  # `wide` alone has 4,000 bytes
    assert (found["value"], found["at_least"], found["at_most"] > 4000) == (None, 44, True)
    assert details(model, memory=4200) == []
