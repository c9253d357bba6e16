"""Each fault gives one finding, which names the layer."""

import numpy as np
import pytest

import netloupe
from netloupe import Graph, Model, Node, Value
from netloupe.catalog import Operator
from netloupe.ops.errors import InternalErrorWarning
from netloupe.rules import Semantics
from tests.caffe_text import conv, data, layer, load, pool
from tests.ops.nets import chain

IMAGE = data(1, 2, 8, 8)
TAIL = [layer("t1", "ReLU", "bad"), conv("t2", "t1", 2, 3)]


def found(model):
    return [(f.severity, f.code, f.node and f.node.name) for f in netloupe.check(model) if f.severity != "info"]


def kernel(*rows):
    return [np.array(rows, "float32").reshape(len(rows), -1, 1, 1)]


@pytest.mark.parametrize(
    ("layers", "severity", "code"),
    [
        (
            [pool("p", "data", "kernel_size: 2 stride: 2"), layer("bad", "Eltwise", "data p"), *TAIL],
            "error",
            "shape-mismatch",
        ),
        ([conv("bad", "data", 2, 11), *TAIL], "error", "window-too-large"),
        ([conv("bad", "data", 3, 1, "group: 3"), *TAIL], "error", "group-mismatch"),
        ([conv("bad", "data", 1, 1, blobs=kernel([1, 1, 1]))], "error", "weight-shape"),
        ([layer("bad", "ReLU", "dta"), *TAIL], "error", "undefined-value"),
        ([layer("bad", "Rellu", "data"), *TAIL], "warning", "unknown-operator"),
        ([layer("bad", "ReLU", "data", top="x"), layer("bad", "ReLU", "x")], "warning", "repeated-name"),
        ([conv("bad", "data", 1, 1, blobs=kernel([1, np.nan]))], "error", "non-finite-weights"),
        ([conv("bad", "data", 1, 1, blobs=kernel([1, 7e4]))], "warning", "float16-range"),
        ([conv("bad", "data", 2, 1, blobs=kernel([1, 1], [0.003, 0.001]))], "warning", "int8-crushed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_cause_gives_one_finding(layers, severity, code):
    assert found(load(IMAGE, *layers)) == [(severity, code, "bad")]


def test_a_sound_model_gives_none():
    assert found(load(IMAGE, conv("a", "data", 3, 1, blobs=kernel([1, 1], [0.01, 0], [1e-9, 0])))) == []


def test_messages_name_both_sides_and_suggest_spellings():
    mismatch = load(IMAGE, pool("p", "data", "kernel_size: 2 stride: 2"), layer("sum", "Eltwise", "data p"))
    assert "1×2×8×8 from data, 1×2×4×4 from p" in str(netloupe.check(mismatch)[0])
    assert "Did you mean ReLU?" in str(netloupe.check(load(IMAGE, layer("a", "Rellu", "data")))[0])
    assert "Did you mean data?" in str(netloupe.check(load(IMAGE, layer("a", "ReLU", "dta")))[0])


def wired(edges, output):
    values = {name: Value(name) for name in ("x", *edges)}
    relu = Operator("Relu", kind="relu")
    nodes = [Node(name, "Relu", relu, [values[v] for v in reads], [values[name]]) for name, reads in edges.items()]
    return Model("test", Graph("main", nodes, [values["x"]], [values[output]]), semantics=Semantics())


def test_a_cycle_is_one_error_however_many_edges_close_it():
    assert found(wired({"a": "xcb", "b": "a", "c": "b", "d": "c"}, "d")) == [("error", "cycle", "a")]


def test_a_dead_branch_is_one_warning_at_its_end():
    model = wired({"a": "x", "b": "a", "c": "b", "d": "a"}, "d")
    assert found(model) == [("warning", "dead-layer", "c")]
    assert "1 layer before it" in netloupe.check(model)[0].message


def test_an_internal_error_is_neither_a_finding_nor_a_pass():
    model = chain((2, 3), lambda layer, graph: layer.input().shape[5])
    with pytest.warns(InternalErrorWarning), pytest.raises(RuntimeError, match="'layer1' can't be checked"):
        netloupe.check(model)
    assert not model.graph.findings
