import math

from netloupe.catalog import Operator
from netloupe.model import Graph, Model, Node, Quantization, Tensor, Value
from tests.export.outputs import exported, valid_json


def names(document, ports):
    return [document["values"][value]["name"] for value in ports]


def test_layers_have_attributes_wiring_shapes_and_costs(model):
    document = valid_json(exported(model, "json"))
    graph = document["graphs"][0]
    stem, relu, *_ = graph["nodes"]
    assert (document["version"], document["format"]) == (1, "caffe")
    assert stem["attributes"] == model.graph.nodes[0].attributes
    assert (stem["parameters"], stem["macs"]) == (4 * 3 * 3 * 3 + 4, 4 * 3 * 3 * 3 * 6 * 6)
    assert stem["outputs"] == relu["inputs"] != relu["outputs"]
    assert document["values"][stem["outputs"][0]]["shape"] == [1, 4, 6, 6]
    assert [document["weights"][weight]["shape"] for weight in stem["weights"]] == [[4, 3, 3, 3], [4]]
    assert graph["macs"] == {"value": 3888 + 4 * 4 * 36 + 144 * 10, "complete": True}


def test_a_part_has_its_own_borders_totals_and_overlay(model):
    document = valid_json(exported(model, "json", start="unit/conv", end="unit/sum", overlay="macs"))
    graph = document["graphs"][0]
    assert [node["index"] for node in graph["nodes"]] == [2, 3]
    assert (names(document, graph["inputs"]), names(document, graph["outputs"])) == (["stem"], ["b"])
    assert graph["parameters"]["value"] == 4 * 4 + 4
    assert graph["overlay"]["numbers"] == [576, None]


def test_a_part_keeps_the_constants_that_it_reads():
    data, constant, middle = Value("data"), Value("constant"), Value("middle")
    nodes = [
        Node("first", "A", None, [data], [middle]),
        Node("constant", "Constant", Operator(name="Constant", kind="constant"), [], [constant]),
        Node("second", "B", None, [middle, constant], [Value("result")]),
    ]
    document = valid_json(exported(Model("test", Graph("net", nodes, [data])), "json", start="second"))
    assert [node["name"] for node in document["graphs"][0]["nodes"]] == ["constant", "second"]


def test_bodies_shared_weights_absent_ports_and_infinities():
    weight = Tensor("w", (2,), "int8", quantization=Quantization(scale=[0.5, math.nan], axis=0))
    body = Graph("body", [Node("inner", "A", None, weights=[weight])])
    node = Node(
        "outer", "Loop", None, [Value("", absent=True)], [], {"min": -math.inf}, [weight], subgraphs={"do": body}
    )
    document = valid_json(exported(Model("test", Graph("main", [node])), "json"))
    (outer,), (inner,) = (graph["nodes"] for graph in document["graphs"])
    assert (outer["subgraphs"], outer["inputs"], outer["attributes"]) == ({"do": 1}, [None], {"min": "-Infinity"})
    assert outer["weights"] == inner["weights"] == [0]
    assert document["weights"][0]["quantization"]["scale"] == [0.5, "NaN"]
    assert outer["macs"] is None
