import json
from pathlib import Path

import pytest

from netloupe import inference, ops
from netloupe.analysis.query import QueryError, parse
from netloupe.catalog import Attribute, Operator
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.rules import Semantics
from tests.analysis.searching import search, select
from tests.ops.nets import applying, chain

VECTORS = json.loads(Path(__file__).with_name("query_vectors.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("query", "expected"), VECTORS["matches"])
def test_matches(query, expected):
    assert select(parse(query), VECTORS["layers"]) == expected


@pytest.mark.parametrize(("query", "message"), VECTORS["errors"])
def test_errors(query, message):
    with pytest.raises(QueryError) as raised:
        select(parse(query), VECTORS["layers"])
    assert str(raised.value) == message


def slide(layer, graph):
    step = layer.integer("step")
    x = graph.add(ops.Expand((1, 1, 8)), graph.add(ops.Reduce("sum", None), layer.input()))
    x = graph.add(ops.Conv((ops.Window(3, step),), 1, "ncw", "oiw"), x, graph.constant([1] * 3, "float32", (1, 1, 3)))
    graph.macs = 1000 * step
    return graph.add(ops.Slice((ops.Span(1, 0, 4),)), graph.add(ops.Flatten(1), graph.add(ops.Tile((1, 1, 2)), x)))


@pytest.fixture
def model():
    attributes = (Attribute("step", default=1), Attribute("mode", default=0, enum={"0": "FAST", "1": "EXACT"}))
    operator = Operator("Slide", kind="convolution", rule="slide", attributes=attributes)
    x, y, z = Value("x", (1, 8), "float32"), Value("y"), Value("z")
    stated = {"step": 2, "mode": 1, "filler": {"type": "xavier"}}
    nodes = [
        Node("first", "Slide", operator, [x], [y], stated, [Tensor("w", (4, 3), "int8")]),
        Node("second", "Slide", operator, [y], [z]),
    ]
    semantics = Semantics(lowerings={"slide": slide})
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


@pytest.mark.parametrize(
    ("op", "matching", "others"),
    [
        (ops.Pool("max", (ops.Window(3, 2, same="upper"),) * 2, "nchw"), "kernel=3 stride=2 pad=0,0,1,1", "pad=1"),
        (ops.AdaptivePool("average", (1, 1), "nchw"), "kernel=global", "kernel=1"),
        (ops.Resize("linear", (2, 3), scales=(2, 2)), "mode=linear mode=bilinear", "mode=nearest mode!=bilinear"),
        (ops.Resize("cubic", (2, 3), scales=(2, 2)), "mode=cubic mode=bicubic", "mode=linear"),
        (ops.Pad(((0, 0), (0, 0), (1, 1), (1, 1)), "edge"), "mode=edge mode=replicate", "mode=constant"),
        (ops.LRN((2, 3), 3, 1.0, 0.75), "mode=within", "mode=across"),
        (ops.Activation("leaky_relu", 0.1), "slope=0.1", "slope=0"),
        (ops.Clip(0, 6), "min=0 max=6", "max=0"),
        (ops.Transpose((0, -1, 1, 2)), "order=0,3,1,2", "order=0,1,2,3"),
        (ops.Softmax(-1), "axis=3", "axis=1"),
        (ops.LayerNorm((3,), 1e-3), "epsilon=0.001", "epsilon=0.00001"),
        (ops.ChannelShuffle(2, 1), "groups=2 group=2", "groups=1"),
    ],
)
def test_neutral_settings_come_from_the_operations(op, matching, others):
    model = chain((1, 4, 8, 8), applying(op))
    assert [term for term in f"{matching} {others}".split() if search(term, model)] == matching.split()


def test_what_only_prepares_a_constant_is_no_setting():
    def lowering(layer, graph):
        return graph.binary(
            "pow", layer.input(), graph.add(ops.Transpose((1, 0)), graph.constant([3], "int32", (1, 1)))
        )

    model = chain((2, 2), lowering)
    assert search("scalar=3", model)
    with pytest.raises(QueryError, match="No layer has a field named order"):
        search("order=1,0", model)
