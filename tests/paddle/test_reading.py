"""Paddle's files: each form, the weights and their faults."""

import json
import os
import pickle

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import parameter_class
from netloupe.formats.paddle.catalog import Operators, load_catalog
from netloupe.formats.paddle.lower import SEMANTICS
from netloupe.inference.lowering import find_lowering
from tests.paddle import builders as paddle
from tests.paddle.builders import CNN, Binary, numbers, tensor, weight_file

PROGRAM, WEIGHTS = bytes(paddle.binary_cnn()), weight_file(CNN)
JSON_FILES = paddle.json_cnn().files("inference")
FORMS = {
    "pdmodel": (paddle.binary_cnn().files(), ["net.pdmodel", "net.pdiparams", ""]),
    "json": (JSON_FILES, ["inference.json", "inference.pdiparams", ""]),
    "named json": (paddle.json_cnn(version=1).files("model"), ["model.json", ""]),
    "a file each": (paddle.binary_cnn().folder(), ["__model__", "fc.w_0", ""]),
    "__params__": ({"__model__": PROGRAM, "__params__": WEIGHTS}, ["__model__", "__params__", ""]),
    "params": ({"model": PROGRAM, "params": WEIGHTS}, ["model", "params", ""]),
    "state dict": ({"net.pdmodel": PROGRAM, "net.pdparams": pickle.dumps(CNN, 2)}, ["net.pdmodel"]),
}


def problems(model):
    return [(each.severity, each.code, each.node and each.node.name) for each in netloupe.check(model)]


def classes(model):
    counts = {}
    for weight in model.graph.weights:
        counts[parameter_class(weight)] = counts.get(parameter_class(weight), 0) + weight.size
    return counts


@pytest.mark.parametrize(("form", "name"), [(form, name) for form, (_, names) in FORMS.items() for name in names])
def test_each_form_opens_by_any_of_its_files_or_its_folder(opened, form, name):
    model = opened(FORMS[form][0], name, inputs={"x": (2, 3, 8, 8)})
    assert (model.format, problems(model)) == ("paddle", [])
    assert [value.shape for value in model.graph.outputs] == [(2, 5)]
    assert model.macs == 2 * (4 * 4 * 4 * 27 + 16 * 5)
    assert classes(model) == {"learned": 108 + 3 * 4 + 80, "statistics": 8}
    assert {weight.name: weight.numpy().tolist() for weight in model.graph.weights} == {
        name: array.tolist() for name, array in CNN.items()
    }


def test_both_programs_have_the_same_settings_and_no_bookkeeping(opened):
    binary, text = (opened(net).graph.nodes for net in (paddle.binary_cnn(), paddle.json_cnn()))
    assert binary[0].attributes == text[0].attributes == {"strides": [2, 2], "paddings": [1, 1]}
    pools = [next(node for node in nodes if node.kind == "average_pool") for nodes in (binary, text)]
    assert [(pool.get("kernel_size"), len(pool.inputs)) for pool in pools] == [([2, 2], 1)] * 2
    assert [len(node.outputs) for node in (*binary, *text) if node.kind == "batch_norm"] == [1, 1]
    assert text[0].scope == ("Net", "Conv2D")


def test_a_reshaped_bias_sits_in_the_layer_that_adds_it(opened):
    nodes = opened(paddle.json_cnn()).graph.nodes
    assert [node.op for node in nodes if node.auxiliary] == ["reshape", "shape64", "slice", "full", "stack"]
    assert [(weight.name, weight.role) for weight in nodes[2].weights] == [("conv.b_0", "bias")]


def test_a_name_can_mean_another_operator_in_each_program():
    operators = Operators(load_catalog())
    pairs = [(operators.of_binary(name).name, operators.of_json(name).name) for name in ("sum", "mean", "matmul")]
    assert pairs == [("add_n", "sum"), ("mean_all", "mean"), ("legacy_matmul", "matmul")]


def test_every_operator_has_a_sentence_and_a_rule():
    catalog = load_catalog()
    assert [each.name for each in catalog if not each.summary.endswith(".")] == []
    assert [each.name for each in catalog if not find_lowering(each.rule, SEMANTICS)] == []
    assert sorted(set(SEMANTICS.lowerings) - {each.rule for each in catalog}) == []


def test_inputs_and_outputs_go_by_their_columns(opened):
    net = Binary()
    second, first = net.input("second", (1,), column=1), net.input("first", (1,), column=0)
    net.op("elementwise_sub", {"X": first, "Y": second}, "y")
    graph = opened(net.returns("y", "y", first)).graph
    assert [value.name for value in graph.inputs] == ["first", "second"]
    assert len({value.name for value in (*graph.inputs, *graph.outputs)}) == 5


def test_a_weight_that_is_not_persistable_is_not_in_the_file(opened):
    model = opened(paddle.json_lstm())
    assert problems(model) == []
    assert [weight.label for weight in model.graph.weights] == ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
    assert (model.graph.nodes[-1].kind, model.macs) == ("lstm", 4 * 8 * (3 + 2))


@pytest.mark.parametrize(
    ("data", "code", "layer", "with_values"),
    [
        (WEIGHTS[:-4], "weight-file-short", "norm", 6),
        (WEIGHTS[:300], "weight-file-short", "conv", 1),
        (WEIGHTS + tensor(numbers(2)), "weight-file-long", "norm", 7),
        (weight_file(CNN | {"fc.w_0": numbers(5, 16)}), "weight-file-mismatch", "fc", 0),
        (weight_file(CNN | {"fc.w_0": CNN["fc.w_0"].astype("float16")}), "weight-file-mismatch", "fc", 0),
        (b"\1" * 2000, "weight-file-mismatch", "biased", 0),
        (tensor(CNN["conv.b_0"]) + b"\1" * 2000, "weight-file-damaged", "conv", 1),
        (b"version https://git-lfs.github.com/spec/v1\n", "weight-file-damaged", None, 0),
        (b"", "weight-file-damaged", None, 0),
    ],
    ids=range(9),
)
def test_a_faulty_weight_file_is_named_with_the_layer(opened, data, code, layer, with_values):
    model = opened({"net.pdmodel": PROGRAM, "net.pdiparams": data})
    assert problems(model) == [("error", code, layer)]
    assert sum(weight.has_data for weight in model.graph.weights) == with_values
    assert model.graph.outputs[0].shape == (None, 5)


def test_missing_weights_leave_the_graph_and_its_totals(opened):
    model = opened({"net.pdmodel": PROGRAM})
    assert (problems(model), model.parameters) == ([("warning", "weights-missing", None)], 208)
    files = paddle.binary_cnn().folder()
    del files["fc.w_0"]
    assert problems(opened(files)) == [("error", "weights-missing", "fc")]


def test_a_tensor_may_list_where_its_sequences_begin(opened):
    files = paddle.binary_cnn().folder() | {"fc.w_0": tensor(CNN["fc.w_0"], [[0, 4, 16]])}
    assert np.array_equal(opened(files).graph.nodes[-2].weights[0].numpy(), CNN["fc.w_0"])


def test_a_weight_s_name_does_not_lead_out_of_the_folder(opened, tmp_path):
    (tmp_path / "secret").write_bytes(tensor(numbers(2)))
    net = Binary()
    net.op("elementwise_add", {"X": net.weight("w", numbers(2)), "Y": net.weight("../secret", numbers(2))}, "y")
    model = opened({"__model__": bytes(net.returns("y")), "w": tensor(numbers(2))})
    assert [weight.has_data for weight in model.graph.weights] == [True, False]


def test_a_training_program_has_declared_inputs_and_two_state_dicts(opened):
    net, weights, state = Binary(), {"w": numbers(3, 2)}, {"rate": numbers(1)}
    x, kernel = net.declare("x", (4, 3), is_fed=True), net.weight("w", weights["w"])
    net.op("mul", {"X": x, "Y": kernel}, "y")
    step = net.op("mul_grad", {"X": x, "Y": kernel, "Out@GRAD": "y"}, {"Y@GRAD": "w@GRAD"})
    net.op(
        "sgd", {"Param": kernel, "Grad": step, "LearningRate": net.weight("rate", state["rate"])}, {"ParamOut": kernel}
    )
    model = opened({"a.pdmodel": bytes(net), "a.pdparams": pickle.dumps(weights), "a.pdopt": pickle.dumps(state)})
    assert (problems(model), classes(model)) == ([], {"learned": 6, "constants": 1})
    assert [(value.name, value.shape) for value in model.graph.inputs] == [("x", (4, 3))]


def test_weights_alone_open_by_their_places(opened):
    model = opened({"net.pdiparams": WEIGHTS})
    assert [weight.shape for weight in model.graph.weights] == [CNN[name].shape for name in sorted(CNN)]
    assert problems(opened({"net.pdiparams": WEIGHTS[:-1]})) == [("error", "weight-file-short", None)]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_state_dict_tells_statistics_and_counts_a_shared_weight_once(opened, protocol):
    weights = paddle.STATE | {"again.weight": CNN["conv.w_0"].copy(), "half": np.array([0x3F80], "uint16")}
    model = opened({"net.pdparams": paddle.state_dict(weights, {"again.weight": "conv.w_0"}, protocol)})
    assert classes(model) == {"learned": 109, "statistics": 8}
    assert [weight.numpy().tolist() for weight in model.graph.weights if weight.name == "half"] == [[1.0]]


def test_an_optimiser_s_state_is_not_learned(opened):
    model = opened({"net.pdopt": pickle.dumps({"conv.w_0_moment1_0": numbers(3), "LR_Scheduler": {"last_lr": 0.1}})})
    assert classes(model) == {"constants": 3}


def test_a_state_dict_s_code_is_reported_and_not_run(opened, tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (finding,) = opened({"net.pdparams": pickle.dumps({"w": numbers(2), "x": Hostile()})}).findings
    assert (finding.code, "paddle.load" in finding.message, (tmp_path / "made").exists()) == (
        "unsafe-call",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("net.nb", b"\2\0v2.10" + bytes(40), "is a Paddle Lite model"),
        ("net.pdmodel", PROGRAM[:200], "cut short"),
        ("net.json", JSON_FILES["inference.json"][:200], "cut short"),
        ("net.json", b'{"base_code": {"magic": "pir"}, "program": {"regions": [{"blocks": [{}]}]}}', "ops"),
    ],
    ids=range(4),
)
def test_what_can_t_be_read_is_refused_with_the_cause(opened, name, data, words):
    with pytest.raises(netloupe.ModelError, match=f"{name}: .*{words}"):
        opened({name: data})


def test_a_block_can_t_run_itself(opened):
    net = Binary()
    net.op("while", {"Condition": net.input("x", (1,), "bool")}, {}, sub_block=0)
    with pytest.raises(netloupe.ModelError, match="block 0 does not exist, or is used twice"):
        opened(net)


@pytest.mark.parametrize(("encoding", "codes"), [("utf-8-sig", []), ("utf-16", ["runtime-rejects"])])
def test_json_may_be_saved_again_by_an_editor(opened, encoding, codes):
    text = json.dumps(json.loads(JSON_FILES["inference.json"]), indent=2).replace("\n", "\r\n")
    model = opened(JSON_FILES | {"inference.json": text.encode(encoding)})
    assert (model.parameters, [finding.code for finding in model.findings]) == (208, codes)


def test_a_newer_json_program_opens_with_a_warning(opened):
    assert problems(opened(paddle.json_cnn(version=5))) == [("warning", "outdated-format", None)]
