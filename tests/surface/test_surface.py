"""A program written against one release works in every later one. No line ever leaves released.txt."""

import pytest

import netloupe
from tests.surface.current import current, documented_attributes, released, write_models


@pytest.fixture(scope="module")
def surface():
    return current()


def test_nothing_released_is_gone(surface):
    assert sorted(released() - surface) == []


def test_nothing_becomes_public_by_accident(surface):
    assert sorted(surface - released()) == [], "if these are meant to stay for good: python -m tests.surface.current"


def test_documented_attributes_exist(tmp_path):
    example, edited, quantised = map(netloupe.load, write_models(tmp_path))
    node, difference = example.graph.nodes[1], netloupe.diff(example, edited)
    quantization = next(tensor.quantization for tensor in quantised.graph.weights if tensor.quantization)
    objects = [example, example.graph, node, node.outputs[0], node.weights[0], quantization, netloupe.check(edited)[0]]
    objects += [difference, difference.changed[0], difference.changed[0].changes[0]]
    documented = documented_attributes()
    assert [type(each) for each in objects] == [getattr(netloupe, kind) for kind in documented]
    for each, names in zip(objects, documented.values(), strict=True):
        assert [name for name in names if not hasattr(each, name)] == []
