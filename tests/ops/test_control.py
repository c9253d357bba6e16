"""Subgraphs: each caller gets its own shapes, and no graph can make inference take for ever."""

from netloupe import inference, limits, ops
from netloupe.catalog import Operator
from netloupe.model import Graph, Model, Node, Value
from netloupe.ops import control
from netloupe.rules import Semantics

LOWERINGS = {
    "call": lambda layer, graph: control.call(layer, graph, "body", layer.inputs()),
    "double": lambda layer, graph: graph.add(ops.Concat(0), layer.input(), layer.input()),
    "grow": lambda layer, graph: graph.add(ops.Pad(((0, 1), (0, 0))), layer.input()),
    "test": lambda layer, graph: graph.add(ops.Reduce("max", None), graph.binary("less", layer.input(), 0)),
    "while": lambda layer, graph: control.while_loop(layer, graph, "condition", "body", layer.inputs()),
}


def graph_of(*layers, shape=None):
    """A chain. Each layer is a rule's name, and its subgraphs."""
    first, nodes = Value("x", shape), []
    for rule, bodies in layers:
        operator = Operator(name=rule, kind="pad", rule=rule)
        nodes.append(
            Node(rule, rule, operator, nodes[-1].outputs if nodes else [first], [Value("y")], subgraphs=bodies)
        )
    return Graph("", nodes, [first])


def opened(graph):
    inference.prepare(Model("test", graph, graphs=graph.with_bodies(), semantics=Semantics(lowerings=LOWERINGS)))
    return graph


def test_a_shared_body_gives_each_caller_its_own_shape_and_shows_the_first():
    body = graph_of(("double", {}))
    main = opened(graph_of(("call", {"body": body}), ("call", {"body": body}), shape=("N", 3)))
    assert body.outputs[0].shape == ("2*N", 3)
    assert main.outputs[0].shape == ("4*N", 3)


def test_a_state_that_grows_in_a_loop_keeps_only_its_steady_sizes():
    bodies = {"condition": graph_of(("test", {})), "body": graph_of(("grow", {}))}
    main = opened(graph_of(("while", bodies), shape=(2, 3)))
    assert main.outputs[0].shape == bodies["body"].inputs[0].shape == (None, 3)
    assert "step of the loop" in main.outputs[0].unknown.reason


def test_a_body_that_calls_itself_is_unknown():
    bodies = {}
    bodies["body"] = graph_of(("call", bodies))
    assert "calls itself" in opened(graph_of(("call", bodies), shape=(2, 3))).outputs[0].unknown.reason


def test_calls_that_double_at_each_level_end_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "REPEATED_INFERENCE", limits.REPEATED_INFERENCE._replace(most=1000))
    body = graph_of(("grow", {}))
    for _ in range(30):
        body = graph_of(*[("call", {"body": body})] * 2)
    main = opened(graph_of(("call", {"body": body}), shape=(2, 3)))
    assert "the limit of 1,000" in main.outputs[0].unknown.reason
