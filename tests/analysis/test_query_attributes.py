"""A search term matches what a layer's panel shows."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import netloupe
from netloupe import inference, ops
from netloupe.analysis.query import fields_of, parse
from netloupe.catalog import Attribute, Operator
from netloupe.model import Graph, Model, Node, Value
from netloupe.model.text import attribute_text
from netloupe.rules import Semantics
from tests.analysis.searching import search, select

FORMATS = ["acuity", "bigdl", "caffe", "dlc", "ncnn", "onnx", "tflite"]


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def panel(node):
    known = node.operator.attribute_by_name if node.operator else {}
    names = [*node.attributes, *(name for name in known if node.default(name) is not None)]
    return {name: attribute_text(node, name, 1000)[:20_000] for name in names}


def assert_found_by(fields, name, text):
    """Always in quotes, and also as it stands unless it has a character that means something in a query."""
    field = name if re.fullmatch(r"\w[\w.]*", name, re.ASCII) else quoted(name)
    is_plain = re.fullmatch(r'[^\s"/]+(, [^\s"/]+)*', text)
    for value in [quoted(text), text] if is_plain else [quoted(text)]:
        assert select(parse(f"{field}={value}"), [fields]) == [0], (name, value)
        assert select(parse(f"{field}!={value}"), [fields]) == [], (name, value)


def load(folder):
    return netloupe.load(folder / json.loads((folder / "expected.json").read_bytes())["file"])


@pytest.mark.parametrize("format", FORMATS)
def test_each_attribute_in_the_corpus_finds_its_layer(corpus, format):
    seen = set()
    for expected in sorted(corpus.glob(f"{format}/*/expected.json")):
        if "error" in json.loads(expected.read_bytes()):
            continue
        model = load(expected.parent)
        nodes = [node for graph in model.graphs for node in graph.nodes]
        for node, fields in zip(nodes, fields_of(nodes), strict=True):
            for name, text in panel(node).items():
                if (case := (name, text, repr(fields.get(name.lower())))) in seen:
                    continue
                seen.add(case)
                assert_found_by(fields, name, text)
                if name == "axis" and re.fullmatch(r"-?\d", text):
                    assert [axis for axis in range(-9, 10) if select(parse(f"axis={axis}"), [fields])] == [int(text)]
    assert len(seen) > 100


def test_densenets_concatenations_are_found_by_their_axis(corpus):
    model = load(corpus / "onnx/densenet121-light")
    counts = [len(search(f"op:Concat {term}", model)) for term in ("axis=1", "axis!=1", "axis=0", "axis=c")]
    assert counts == [58, 0, 0, 58]


def padded(layer, graph):
    """Its settings are axis=2, mode=linear, kernel=3, stride=2, pad=1 and groups=24."""
    x = graph.add(ops.Resize("linear", (2, 3), scales=(2, 2)), graph.add(ops.CumSum(2), layer.input()))
    convolution = ops.Conv((ops.Window(3, 2, pad_before=1, pad_after=1),) * 2, 24, "nchw", "oihw")
    return graph.add(convolution, x, graph.constant([1] * 216, "float32", (24, 1, 3, 3)))


def layer(attributes, known=()):
    operator, x = Operator("Slide", rule="slide", attributes=known), Value("x", (1, 24, 4, 4))
    graph = Graph("g", [Node("first", "Slide", operator, [x], attributes=attributes)], [x])
    model = Model("toy", graph, semantics=Semantics(lowerings={"slide": padded}))
    inference.prepare(model)
    return model


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)
NAMES = ["type", "op", "name", "shape", "params", "pad", "padding", "group", "groups", "stride", "axis", "K", "k"]


@given(st.dictionaries(st.sampled_from(NAMES) | st.text(min_size=1), VALUES, min_size=1, max_size=4))
def test_any_attribute_finds_its_layer(attributes):
    model = layer(attributes)
    (fields,) = fields_of(model.graph.nodes)
    for name, text in panel(model.graph.nodes[0]).items():
        assert_found_by(fields, name, text)


@pytest.mark.parametrize("value", [list(range(1000)), list(range(1001)), "ab" * 10_001, [3.4028234e38, 0.1]])
def test_long_and_rounded_values_are_found_as_shown(value):
    model = layer({"table": value})
    assert_found_by(next(fields_of(model.graph.nodes)), "table", panel(model.graph.nodes[0])["table"])


@pytest.mark.parametrize(
    ("attributes", "known", "matching", "others"),
    [
        ({"axis": -1}, (), "axis=-1 axis<0 axis!=2", "axis=2 axis>0 axis!=-1"),
        ({}, (Attribute("axis", default=-1),), "axis=-1", "axis=2"),
        ({"dim": -1}, (), "axis=2 dim=-1", "axis=-1"),
        ({"mode": "linear"}, (), "mode=linear", "mode=bilinear"),
        ({"padding": "SAME"}, (), "padding=SAME pad=same pad=1 padding=1", "padding=VALID pad=0 pad!=same"),
        ({"padding": 0}, (Attribute("padding", enum={"0": "SAME"}),), "padding=same padding=1", "padding=0 pad=0"),
        ({"padding": 0}, (), "padding=0 pad=1", "padding=1 pad=0"),
        ({"padding": "SAME", "pad": [0, 0]}, (), "padding=SAME pad=0 pad=1", "padding=0"),
        ({"group": 1}, (), "group=1 groups=24", "group=24 groups=1"),
        ({"stride": [1, 2, 2, 1]}, (), "stride=1,2,2,1 stride=2 stride=2x2", "stride=1"),
        ({"step": 2}, (Attribute("stride", default=1),), "stride=1 stride=2", "stride=3"),
        ({"type": "MAX"}, (), "type=MAX type=Slide op=Slide op!=MAX max", "op=MAX type!=MAX"),
        ({"params": 7}, (), "params=7 params=0", "parameters=7"),
    ],
)
def test_attributes_and_neutral_fields_of_one_name(attributes, known, matching, others):
    model = layer(attributes, known)
    assert [term for term in f"{matching} {others}".split() if search(term, model)] == matching.split()
