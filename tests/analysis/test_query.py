import json
from pathlib import Path

import pytest

from netloupe.analysis import inference
from netloupe.analysis.query import QueryError, parse, search, select
from netloupe.catalog import Attribute, Operator
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.rules import Outcome, Semantics, Traits
from netloupe.rules.window import Window

VECTORS = json.loads(Path(__file__).with_name("query_vectors.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("query", "expected"), VECTORS["matches"])
def test_matches(query, expected):
    assert select(parse(query), VECTORS["layers"]) == expected


@pytest.mark.parametrize(("query", "message"), VECTORS["errors"])
def test_errors(query, message):
    with pytest.raises(QueryError) as raised:
        select(parse(query), VECTORS["layers"])
    assert str(raised.value) == message


@pytest.fixture
def model():
    attributes = (Attribute("step", default=1), Attribute("mode", default=0, enum={"0": "FAST", "1": "EXACT"}))
    operator = Operator("Slide", kind="convolution", rule="slide", attributes=attributes)
    x, y, z = Value("x", (1, 8)), Value("y"), Value("z")
    stated = {"step": 2, "mode": 1, "filler": {"type": "xavier"}}
    nodes = [
        Node("first", "Slide", operator, [x], [y], stated, [Tensor("w", (4, 3), "int8")]),
        Node("second", "Slide", operator, [y], [z]),
    ]
    semantics = Semantics(
        rules={"slide": lambda node: Outcome([(1, 4)], macs=1000 * node.get("step"))},
        traits={"slide": lambda node: Traits([Window(3, node.get("step"))], groups=1)},
    )
    model = Model("toy", Graph("g", nodes, [x]), semantics=semantics)
    inference.prepare(model)
    return model


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("stride=2", ["first"]),
        ("step=1", ["second"]),
        ("kernel=3 pad=0 group=1 bytes=16", ["first", "second"]),
        ("mode=fast", ["second"]),
        ("mode=1", ["first"]),
        ("/mode=exact/", ["first"]),
        ("filler.type=xavier", ["first"]),
        ("macs>1.5k params=12 int8 4x3", ["first"]),
        ("reads=y", ["second"]),
    ],
)
def test_a_layers_fields_include_defaults_enums_and_neutral_settings(model, query, names):
    assert [node.name for node in search(query, model)] == names
