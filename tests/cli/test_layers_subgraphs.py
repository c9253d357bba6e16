"""`layers --match` lists one graph, and tells of the matches in its subgraphs."""

import shlex

import pytest
from onnx import TensorProto

from tests.onnx.builders import function, graph, info, model, node


def branch(name, *slopes):
    return graph([node("LeakyRelu", ["x"], [f"y{i}"], f"leaky{i}", alpha=a) for i, a in enumerate(slopes)], name=name)


@pytest.fixture
def path(tmp_path):
    nodes = [
        node("Relu", ["x"], ["a"], "relu"),
        node("If", ["c"], ["b"], "if", then_branch=branch("if true", 0.5, 0.25), else_branch=branch("no", 0.5)),
        node("Block", ["b"], ["d"], "call1", domain="local"),
        node("Block", ["d"], ["e"], "call2", domain="local"),
    ]
    functions = [function("Block", [node("Tanh", ["x"], ["y"])]), function("Unused", [node("Relu", ["x"], ["y"])])]
    inputs = [info("x", [1, 4]), info("c", [], TensorProto.BOOL)]
    (tmp_path / "net.onnx").write_bytes(model(nodes, inputs, functions=functions).SerializeToString())
    return tmp_path / "net.onnx"


def names(result):
    return [row["name"] for row in result.json()["layers"]]


def test_matches_in_bodies_are_counted_on_stderr(run, path):
    result = run("layers", path, "--match", "op:relu", "--json")
    assert names(result) == ["relu"]
    assert result.err.splitlines() == [
        "Not listed: 3 matching layers in 2 subgraphs. To list them, add:",
        "  --graph 'if true'  (2 layers)",
        "  --graph no  (1 layer)",
    ]
    option = shlex.split(result.err.splitlines()[1])[:2]
    assert names(run("layers", path, "--match", "op:relu", "--json", *option)) == ["leaky0", "leaky1"]


def test_a_field_that_only_a_body_has_is_known(run, path):
    result = run("layers", path, "--match", "alpha=0.25", "--csv")
    assert (result.status, len(result.out.splitlines())) == (0, 1)
    assert "1 matching layer in 1 subgraph" in result.err
    assert "Did you mean alpha?" in run("layers", path, "--match", "alpa=0.25").err


def test_graphs_that_share_a_name_are_not_promised_by_it(run, path):
    note = " ".join(run("layers", path, "--match", "op=Tanh").err.split())
    assert "2 matching layers in 2 subgraphs" in note
    assert "--graph Block (1 layer)" in note
    assert "1 layer in Block: --graph takes only the first graph of a name" in note


def test_nothing_is_said_when_no_subgraph_matches(run, path):
    assert run("layers", path, "--match", "op=Relu").err == ""
