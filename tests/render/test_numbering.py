"""The ids of a graph's values."""

from netloupe.model import Graph, Node, Value
from netloupe.render.numbering import NOWHERE, Numbering


def test_outputs_come_first_and_then_what_no_layer_writes():
    x, weight, a, b, y = map(Value, ["x", "weight", "a", "b", "y"])
    nodes = [Node("split", "Split", None, [x], [a, b]), Node("join", "Join", None, [b, weight, a, b], [y])]
    numbering = Numbering(Graph("main", nodes, [x]))
    assert numbering.values == [a, b, y, x, weight]
    assert numbering.writers == [0, 0, 1, NOWHERE, NOWHERE]
    assert (numbering.reads, numbering.read_starts) == ([3, 1, 4, 0, 1], [0, 1, 5])
    assert numbering.write_starts == [0, 2, 3]


def test_a_value_of_the_outer_graph_is_an_input_of_a_body():
    outer, inner = Value("outer"), Value("inner")
    body = Graph("body", [Node("use", "Use", None, [outer], [inner])])
    Graph("main", [Node("make", "Make", None, [], [outer]), Node("if", "If", None, [outer], subgraphs={"then": body})])
    numbering = Numbering(body)
    assert (numbering.values, numbering.writers, numbering.reads) == ([inner, outer], [0, NOWHERE], [1])
