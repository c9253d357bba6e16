import pytest

import netloupe
from netloupe import limits
from netloupe.errors import LimitError
from tests.bigdl.builders import DEFINITION, GRAPH, NET, RECURRENT, STORAGES, linear, module, with_storages
from tests.caffe.builders import named, problems
from tests.wire.encoding import field, packed


def sources(model):
    return {n.name: [v.producer.name if v.producer else v.name for v in n.inputs] for n in model.graph.nodes}


def sequence(*children):
    return module("Sequential", "net", *children)


def test_containers_become_scopes_and_imply_edges():
    model = netloupe.load(with_storages(NET, STORAGES), inputs={"input": (3, 1, 4, 4)})
    assert [node.scope for node in model.graph.nodes] == [(), ("mixed", "left"), ("mixed",), ("mixed",), (), ()]
    assert sources(model) == {
        "conv": ["input"],
        "relu": ["conv"],
        "Tanh1a": ["conv"],
        "mixed": ["relu", "Tanh1a"],
        "flat": ["mixed"],
        "fc": ["flat"],
    }
    assert (model.parameters, model.macs, problems(model)) == (54, 3 * (18 * 4 + 32), [])


def test_without_a_size_channels_flow_on_and_the_first_layer_suggests_one():
    model = netloupe.load(NET)
    assert model.graph.inputs[0].suggested_shape == (1, 1, None, None)
    assert (named(model, "mixed").outputs[0].shape, model.macs) == ((None, 4, None, None), None)


def test_a_graph_is_sorted_and_an_edge_picks_one_element():
    model = netloupe.load(GRAPH, inputs={"a": (2, 4, 5), "b": (2, 5)})
    *_, split, difference = model.graph.nodes
    assert [value.name for value in model.graph.inputs] == ["a", "b"]
    assert [value.shape for value in split.outputs] == [(2, 5)] * 4
    assert difference.inputs == [named(model, "b").outputs[0], split.outputs[2]]


def test_a_table_of_unknown_length_gives_no_wrong_size():
    data = sequence(module("SplitTable", "split", dimension=1), module("JoinTable", "join", dimension=1))
    assert netloupe.load(data, inputs={"": (None, 4)}).graph.outputs[0].shape is None
    assert netloupe.load(data, inputs={"": (3, 4)}).graph.outputs[0].shape == (12,)


def test_the_first_reader_of_the_input_decides_how_many_there_are():
    data = sequence(module("JoinTable", "join", dimension=1))
    assert [value.name for value in netloupe.load(data).graph.inputs] == ["input1", "input2"]
    assert netloupe.load(data, inputs={f"input{n}": (n,) for n in (1, 2, 3)}).graph.outputs[0].shape == (6,)


def test_a_mapped_layer_is_one_node_that_costs_for_each_element():
    data = module("MapTable", "map", sequence(linear("fc", 3, 2), module("Tanh", "tanh")))
    model = netloupe.load(data, inputs={"input1": (1, 3), "input2": (4, 3)})
    assert sources(model) == {"fc": ["input1", "input2"], "tanh": ["fc", "fc"]}
    assert ([value.shape for value in model.graph.outputs], model.macs) == ([(1, 2), (4, 2)], 30)


@pytest.mark.parametrize(
    ("picker", "sizes"),
    [
        (module("SelectTable", index=2), [2]),
        (module("SelectTable", index=-1), [2]),
        (module("NarrowTable", offset=2, length=2), [2, 3]),
        (module("Identity"), [1, 2, 3]),
    ],
)
def test_layers_that_pass_on_elements(picker, sizes):
    branches = module("ConcatTable", "all", *(linear(f"fc{n}", 4, n, storage=n) for n in (1, 2, 3)))
    model = netloupe.load(sequence(branches, picker), inputs={"": (4,)})
    assert [value.shape for value in model.graph.outputs] == [(size,) for size in sizes]


def test_a_bottle_merges_and_restores_leading_axes():
    model = netloupe.load(module("Bottle", "neck", linear("fc", 3, 2), nInputDim=2), inputs={"": (4, 5, 3)})
    assert [node.outputs[0].shape for node in model.graph.nodes] == [(20, 3), (20, 2), (4, 5, 2)]


def test_inner_modules_give_weights_shapes_and_cost():
    model = netloupe.load(RECURRENT, inputs={"": (2, 7, 3)})
    gru, each = model.graph.nodes
    assert (gru.kind, [tensor.shape for tensor in gru.weights]) == ("gru", [(6, 3), (6,), (4, 2), (2, 2)])
    assert (gru.macs, each.macs, each.outputs[0].shape, model.parameters) == (14 * 30, 14 * 10, (2, 7, 5), 51)
    assert each.subgraphs["layer"].outputs[0].shape == (14, 5)


def test_a_keras_layer_is_one_group_and_states_its_sizes():
    def shape(number, *dims):
        return field(number, field(2, len(dims)) + packed(3, dims))

    wrapper = module("keras.KerasLayerWrapper", "", module("com.example.Mine", "mine"), is_keras_module=True)
    dense = "com.intel.analytics.bigdl.dllib.keras.layers.Dense"
    layer = module(dense, "dense", sequence(wrapper, module("ReLU")), extra=shape(13, -1, 3) + shape(14, -1, 9))
    model = netloupe.load(sequence(layer, module("com.intel.analytics.bigdl.dllib.nn.Tanh")))
    assert [node.scope for node in model.graph.nodes] == [("dense",), ("dense",), ()]
    assert (model.graph.inputs[0].shape, model.graph.outputs[0].shape) == (("N", 3), (None, 9))
    assert problems(model) == [("warning", "unknown-operator")]


@pytest.mark.parametrize(("reads", "code"), [("gone", "undefined-value"), ("last", "cycle")])
def test_broken_graphs_open(reads, code):
    nodes = (
        module("Input", "in"),
        module("CAddTable", "sum", reads=["in", reads]),
        module("ReLU", "last", reads=["sum"]),
    )
    data = module("StaticGraph", "graph", *nodes, inputNames=["in"], outputNames=["last"])
    assert problems(netloupe.load(data)) == [("error", code)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_definition_has_shapes_but_no_values(encoding):
    model = netloupe.load(DEFINITION.replace("\n", "\r\n").encode(encoding), inputs={"": (4, 3)})
    [node] = model.graph.nodes
    assert node.attributes == {"inputSize": 3, "outputSize": 2, "withBias": False}
    assert (model.format, model.parameters, model.macs, node.weights[0].has_data) == ("bigdl", 6, 24, False)


def test_a_real_definition_is_the_same_as_its_model(corpus):
    models = [netloupe.load(corpus / "bigdl/lenet-sequential" / name) for name in ("lenet5.model", "lenet5.prototxt")]
    binary, text = ([(n.name, n.attributes, [t.shape for t in n.weights]) for n in m.graph.nodes] for m in models)
    assert text == binary


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\xac\xed\0\x05sr\0\x27com.intel.analytics.bigdl.nn.Sequential", "Java.*saveModule"),
        (NET[:150], "ends at byte 150"),
        (field(1, "net") + field(2, module("ReLU")), "before the model's class"),
        (DEFINITION.replace("int32Value: 3", "int32Value: x").encode(), "line 5: .*int32Value"),
    ],
)
def test_files_that_are_refused(data, message):
    with pytest.raises(netloupe.ModelError, match=message):
        netloupe.load(data)


def test_tables_that_double_at_each_step_meet_a_limit():
    doubling = module("ConcatTable", "", module("Identity"), module("Identity"))
    with pytest.raises(LimitError, match=f"beyond {limits.TABLE_EXPANSION}"):
        netloupe.load(sequence(*[doubling] * 60))
