"""A layer that no rule can make sense of is reported in the file's terms, never in Python's."""

import pytest

import netloupe
from tests.onnx.builders import graph, info, model, node
from tests.robustness.samples import GAIN_NET


def onnx_findings(layer):
    found = netloupe.load(model([layer], [info("x", [2, 3]), info("c", [], 9)]))
    assert found.graph.nodes[-1].outputs[0].shape is None
    return [f"{finding.code}: {finding.message}" for finding in netloupe.check(found)]


def body(inputs, outputs):
    return graph([node("Identity", ["x"], [name]) for name in outputs], list(map(info, inputs)), outputs=outputs)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (
            node("Concat", ["x", "x"], ["y"], axis=[1]),
            "invalid-attribute: its axis is [1], but should be of type int64",
        ),
        (
            node("If", ["c"], ["y"], then_branch=body("", "ab"), else_branch=body("", "d")),
            "port-count: its branches need equally many outputs, but have 1 and 2",
        ),
        (
            node("Loop", ["", "c", "x"], ["y"], body=body("i", "ab")),
            "port-count: its body has 1 inputs and 2 outputs, but needs a counter, a condition and each state",
        ),
        (
            node("Loop", ["", "c"], ["y"], body=body("ijk", "ab")),
            "port-count: gives 0 states to a body that takes 1 and returns 1",
        ),
    ],
)
def test_check_names_the_cause(layer, expected):
    assert expected in onnx_findings(layer)


def test_a_failure_without_a_known_cause_lists_what_the_rule_was_given(monkeypatch):
    monkeypatch.setattr("netloupe.analysis.inference.find_rule", lambda *_: lambda node: [][0])
    messages = [finding.message for finding in netloupe.check(netloupe.load(GAIN_NET))]
    assert "its inputs (? from gain) and attributes (the defaults) make no sense together" in messages


def test_text_that_is_no_model_is_quoted_as_text():
    with pytest.raises(netloupe.ModelError, match=r"""its text, from line 1 \('\{ "size": 3 \}'\), is in no known"""):
        netloupe.load(b'{\n\t"size": 3\n}\n')
