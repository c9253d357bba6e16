"""A prototxt with syntax errors shows the layers that can be read."""

import pytest

import netloupe
from netloupe.analysis.check.budgets import budget_findings
from netloupe.analysis.cost import totals_of
from tests.caffe import builders
from tests.caffe.builders import NET, STAGED, caffemodel, layer, named, open_files, problems, source
from tests.robustness.exercise import OUTPUTS, exercise

DAMAGED = [("error", "damaged-file")]
NAMES = ["data", "conv", "relu", "pool", "fc", "prob"]
BAD_POOL = NET.replace("stride: 2", "stride 2")


def load(text, **options):
    return netloupe.load(text.encode(), **options)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def wires(model):
    return [[value.producer.name for value in node.inputs] for node in model.graph.nodes]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("stride: 2", "stride 2"),
        ("stride: 2", "stride = 2"),
        ("stride: 2", "stride:"),
        ("stride: 2 }", "stride: 2"),
        ("stride: 2 }", "} stride: 2 }"),
        ("pooling_param {", "pooling_param"),
        ("pooling_param {", ""),
        ('"Pooling"', '"Pooling'),
        ('"Pooling"', '"Pooling" }'),
        ('top: "pool"', 'top: "pool'),
        ('top: "pool"', 'top "pool"'),
        ('top: "pool"', "@#!"),
        ('layer {\n  name: "pool"', 'layer\n  name: "pool"'),
    ],
)
def test_the_layers_before_and_after_are_shown(right, wrong):
    model = load(NET.replace(right, wrong))
    assert [node.name for node in model.graph.nodes] == NAMES
    assert wires(model) == [[], ["data"], ["conv"], ["relu"], ["pool"], ["fc"]]
    assert problems(model) == DAMAGED
    assert (model.findings[0].node.name, named(model, "pool").op) == ("pool", "Unreadable")
    assert named(model, "relu").outputs[0].shape == (1, 4, 6, 6)
    assert "can't be read" in named(model, "pool").outputs[0].unknown.reason
    assert named(model, "fc").attributes == {"num_output": 2}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_finding_names_the_line_and_the_column(newline):
    message = load(BAD_POOL.replace("\n", newline)).findings[0].message
    assert f"line {line_of(BAD_POOL, 'stride 2')}, column 51: expected ':' or '{{' after stride" in message


def test_a_block_that_is_not_closed_is_named_and_not_the_end_of_the_file():
    message = load(NET.replace("stride: 2 }", "stride: 2")).findings[0].message
    start = line_of(NET, 'name: "pool"') - 1
    assert f"block at line {start}, column 7, but the next layer begins" in message


def test_columns_in_a_net_on_one_line():
    text = BAD_POOL.replace("\n", " ")
    assert f"line 1, column {text.index('stride 2') + len('stride 2')}:" in load(text).findings[0].message


@pytest.mark.parametrize("text", [NET[:-20], NET + "lay", NET.replace('"Softmax"', '"Softmax')])
def test_no_total_is_complete(text):
    model = load(text)
    totals = totals_of(model)
    assert problems(model) == DAMAGED
    assert (model.parameters, model.macs, model.uncounted) == (None, None, [model.graph.nodes[-1]])
    assert totals.parameters == (4 * 27 + 4 + 2 * 36 + 2, False)
    assert not any(total.is_complete for total in (totals.macs, totals.weight_bytes, totals.peak_memory))
    assert [finding.code for finding in budget_findings(model, parameters=10**9)] == ["over-budget"]


@pytest.mark.parametrize(
    "text",
    [NET + "}", NET.replace("stride: 2 }", "stride: 2 } }"), NET.replace('"small"', '"small'), "}\n" + NET],
)
def test_an_error_outside_all_layers_loses_none(tmp_path, text):
    model = open_files(tmp_path, {"net.prototxt": text})
    assert (problems(model), model.parameters, model.macs) == (DAMAGED, 186, 4 * 27 * 36 + 72)


def test_a_layer_whose_first_line_is_lost_is_not_merged_into_another():
    model = load(NET.replace('layer {\n  name: "pool"', 'name: "pool"'))
    assert [node.op for node in model.graph.nodes] == ["Input", "Convolution", "Unreadable", "InnerProduct", "Softmax"]
    assert (problems(model), wires(model)[3]) == (DAMAGED, [model.graph.nodes[2].name])


def test_comments_and_strings_start_no_layer():
    extra = '# layer { name: "old" }\n' + layer("py", "Python", "prob", body='python_param { param_str: "layer {" }')
    assert [node.name for node in load(BAD_POOL + extra).graph.nodes] == [*NAMES, "py"]


@pytest.mark.parametrize("text", [builders.V0_TEXT, builders.V1_TEXT])
def test_old_generations(text):
    model = load(text + '\nlayers { bottom: "conv" top "end" }')
    assert (problems(model), model.version[:2]) == (DAMAGED, load(text).version[:2])
    assert [node.outputs[0].shape for node in model.graph.nodes] == [(1, 2, 2, 2), None]


@pytest.mark.parametrize(
    "head",
    ['input: "data" input_dim: 1 input_dim 3\n', 'input: [data"]\n', source("data", 1, 3).replace("dim:", "dim: :")],
)
def test_an_input_that_lost_its_size_can_be_given_one(head):
    text = head + layer("fc", "InnerProduct", "data", body="inner_product_param { num_output: 2 }")
    assert (problems(load(text)), load(text).graph.inputs[0].shape) == (DAMAGED, None)
    model = load(text, inputs={"data": (1, 3)})
    assert (named(model, "fc").macs, model.graph.inputs[0].unknown) == (6, None)


@pytest.mark.parametrize("graph", ["TRAIN", "TEST"])
@pytest.mark.parametrize("wrong", [("[8, 4]", "[8 4]"), ("phase: TRAIN", "phase ?")])
def test_the_error_is_reported_once_in_either_phase(graph, wrong):
    assert problems(load(STAGED.replace(*wrong), graph=graph, stages=["val"])) == DAMAGED


def test_a_v0_layer_without_its_opening_brace_is_one_error():
    model = load(builders.V0_TEXT + '\nlayers\n layer { name: "relu" type: "relu" } bottom: "conv" top: "conv" }')
    assert (problems(model), [node.name for node in model.graph.nodes]) == (DAMAGED, ["conv", "relu"])


def test_every_command_takes_an_unreadable_layer():
    assert exercise({"net.prototxt": BAD_POOL.encode(), "net.caffemodel": caffemodel()}, outputs=OUTPUTS)


def test_a_stage_may_have_been_lost():
    assert problems(load(STAGED.replace("stage:", "stage") + source("x", 1), stages=["val"])) == DAMAGED


def test_each_kind_of_error_is_one_finding():
    text = BAD_POOL.replace("num_output:", "num_output")
    first, second = [finding for finding in load(text).findings if finding.severity == "error"]
    assert (first.node.name, second.node.name) == ("conv", "pool")
    assert f"also at line {line_of(text, 'num_output 2')}" in first.message


def test_the_other_layers_get_their_weights(tmp_path):
    text = NET.replace("num_output: 4", "num_output 4")
    model = open_files(tmp_path, {"net.prototxt": text, "net.caffemodel": caffemodel()})
    assert (problems(model), model.parameters) == (DAMAGED, None)
    assert [tensor.has_data for tensor in named(model, "fc").weights] == [True, True]


def test_a_caffemodel_does_without_a_damaged_prototxt(tmp_path):
    model = open_files(tmp_path, {"net.caffemodel": caffemodel(), "net.prototxt": BAD_POOL})
    assert (model.version, model.parameters) == ("V2, binary", 186)


def test_a_solver_opens_its_damaged_net(tmp_path):
    model = open_files(tmp_path, {"solver.prototxt": 'net: "net.prototxt"', "net.prototxt": BAD_POOL})
    assert (problems(model), len(model.graph.nodes)) == (DAMAGED, 6)


def test_a_file_without_one_readable_layer_is_refused():
    with pytest.raises(netloupe.ModelError, match="line 1, column 14: expected ':'"):
        load('layer { name "a" }')


def test_a_flood_of_errors_is_refused_with_the_first():
    assert problems(load(NET + "layer { x }\n" * 1000)) == DAMAGED
    with pytest.raises(netloupe.ModelError, match=f"line {NET.count(chr(10)) + 1}, column 11"):
        load(NET + "layer { x }\n" * 1001)
