"""Attributes of tree ensembles, against what the onnx package reads."""

import numpy as np
import pytest
from onnx import helper

import netloupe
from netloupe import limits
from tests.onnx.builders import model, node

RANDOM = np.random.default_rng(0)
LISTS = {
    "small integers": [64] * 50_000,
    "integers of every length": (
        RANDOM.integers(-(2**63), 2**63 - 1, 30_000) >> RANDOM.integers(0, 64, 30_000)
    ).tolist(),
    "floats": [*RANDOM.normal(size=30_000).tolist(), -0.0, float("inf")],
    "strings": ["BRANCH_LEQ", "LEAF", "", "J\x04J\n", "层"] * 9000,
    "a long string among them": ["LEAF"] * 9000 + ["x" * 200] + ["LEAF"] * 9000,
    "a long string at the end": ["LEAF"] * 9000 + ["x" * 40],
}


@pytest.mark.parametrize("values", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("note", ["", "a note"])
def test_a_long_list_has_every_value(values, note):
    layer = node("Custom", ["x"], ["y"])
    layer.attribute.append(helper.make_attribute("list", values, note))
    expected = [v.decode() if isinstance(v, bytes) else v for v in helper.get_attribute_value(layer.attribute[0])]
    assert netloupe.load(model([layer], {"x": [1]})).graph.nodes[0].attributes == {"list": expected}


def test_a_forest_may_have_more_numbers_than_a_file_may_have_items(monkeypatch):
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=100_000))
    lists = {"nodes_nodeids": list(range(1000)) * 100, "nodes_modes": ["BRANCH_LEQ", "LEAF"] * 50_000}
    forest = node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=3, **lists)
    assert netloupe.load(model([forest], {"x": [5, 2]})).graph.outputs[0].shape == (5, 3)
