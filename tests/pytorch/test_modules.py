"""Whole pickled modules: their tree, and when their order is taken as their wiring."""

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from tests.convert.running import convert, run
from tests.pytorch.module_builders import conv, detector, module, norm, relu, sequential
from tests.pytorch.pickling import Called, Name, filled, instance, quantized, saved, saved_old, tensor


def load(value, **options):
    return netloupe.load(saved(value), **options)


def message(model, code):
    return next(finding.message for finding in model.findings if finding.code == code)


@pytest.mark.parametrize("save", [saved, saved_old])
def test_a_module_of_unknown_classes_is_a_tree(save):
    model = netloupe.load(save(detector(depth=0.33)))
    assert [(node.name, node.op, node.kind, node.scope) for node in model.graph.nodes] == [
        ("Detector", "Detector", "custom", ()),
        ("body.0.conv", "Conv2d", "convolution", ("body", "0 (Block)")),
        ("body.0.bn", "BatchNorm2d", "batch_norm", ("body", "0 (Block)")),
        ("body.0.act", "ReLU", "relu", ("body", "0 (Block)")),
        ("head", "Head", "custom", ()),
    ]
    assert model.graph.nodes[1].attributes["stride"] == [1, 1]
    assert model.graph.nodes[4].attributes == {"classes": 80, "grid": [], "names": {"0": "cat"}}
    assert totals_of(model).parameters_by_class == {"learned": 22, "constants": 8, "statistics": 4}
    assert (model.macs, model.graph.nodes[1].macs, model.uncounted) == (None, None, [])
    assert "has no wiring" in message(model, "no-wiring")
    assert not [finding for finding in netloupe.check(model) if finding.severity == "error"]


def test_the_file_and_not_the_name_tells_a_parameter_from_a_buffer():
    model = load(module("my.Net", None, {"running_mean": filled(2)}, {"weight": filled(3)}))
    assert totals_of(model).parameters_by_class == {"learned": 2, "constants": 3}


def test_a_moving_average_is_a_graph_of_its_own():
    checkpoint = {"epoch": 4, "model": detector(), "ema": detector(conv(filled(2, 1, 1, 1)))}
    model, average = load(checkpoint), load(checkpoint, graph="ema")
    assert ([graph.name for graph in model.graphs], model.metadata["epoch"]) == (["model", "ema"], "4")
    assert (model.parameters, average.parameters) == (34, 18)
    assert load(checkpoint | {"model": None}).parameters == 18


def test_the_part_that_is_shown_decides_whether_there_is_wiring():
    checkpoint = {"model": sequential(conv()), "ema": detector()}
    sizes = {"input": (1, 1, 3, 3)}
    assert (load(checkpoint, inputs=sizes).macs, load(checkpoint, graph="ema").macs) == (18, None)


def test_several_networks_make_one_tree():
    model = load({"generator": sequential(conv()), "critic": sequential(norm())})
    assert ([node.name for node in model.graph.nodes], model.macs) == (["generator.0", "critic.0"], None)


def test_a_shared_layer_shows_at_each_place_and_counts_once():
    shared = conv()
    model = load(module("my.Twins", [shared, shared]))
    assert ([node.parameters for node in model.graph.nodes], model.parameters) == ([18, 18], 18)


def test_a_module_that_holds_itself():
    net = sequential(conv())
    net.state["_modules"]["1"] = net
    model = load(net)
    assert ([node.name for node in model.graph.nodes], model.macs) == (["0"], None)


def test_a_tree_that_doubles_at_each_level_is_refused(monkeypatch):
    monkeypatch.setattr(netloupe.limits, "LAYERS", netloupe.limits.LAYERS._replace(most=500))
    net = conv()
    for _ in range(40):
        net = sequential(net, net)
    with pytest.raises(netloupe.ModelError, match="beyond the limit"):
        load(net)


def test_a_quantised_convolution_has_its_settings_and_weights():
    weight = quantized(np.ones((2, 1, 1, 1)), 0.5, 0)
    state = (1, 2, (1, 1), (2, 2), (0, 0), (1, 1), False, (0, 0), 1, "zeros", weight, filled(2), 0.25, 3, False)
    (node,) = load(
        sequential(instance("torch.ao.nn.intrinsic.quantized.modules.conv_relu.ConvReLU2d", state))
    ).graph.nodes
    assert (node.kind, node.attributes["stride"]) == ("convolution", [2, 2])
    assert [(tensor.label, tensor.role, tensor.dequantized().flat[0]) for tensor in node.weights] == [
        ("weight", "weight", 0.5),
        ("bias", "bias", -1),
        ("scale", "quantization", 0.25),
        ("zero_point", "quantization", 3),
    ]


@pytest.mark.parametrize("training", [False, True])
def test_a_sequential_computes_as_after_eval(training):
    first = conv(tensor([[[[1, 2]]], [[[0, -1]]]], "float32"), stride=(1, 2))
    drop = module("dropout.Dropout", p=0.5, training=training)
    block = module("torchvision.ops.misc.Conv2dNormActivation", [first, norm(training=training), relu()])
    model = load(sequential(block, drop), inputs={"input": (1, 1, 1, 4)})
    assert [node.name for node in model.graph.nodes] == ["0.0", "0.1", "0.2", "1"]
    assert (model.macs, totals_of(model).parameters_by_class["learned"]) == (8, 8)
    # The convolution gives 5, 11 and -2, -4. Then come (x - 1) / 2 × 2 and (x + 1) / 4 × 4 + 1.
    (result,) = run(convert(model), np.array([[[[1, 2, 3, 4]]]], "float32"))
    np.testing.assert_allclose(result.ravel(), [4, 10, 0, 0], atol=1e-6)
    assert ("training-mode" in [finding.code for finding in model.findings]) == training


@pytest.mark.parametrize(
    ("net", "words"),
    [
        (module("my.Sequential", [conv()]), "Sequential has a forward method of its own"),
        (module("container.ModuleList", [conv()]), "ModuleList"),
        (sequential(conv(), module("my.ReLU")), "1 (ReLU) has a forward method of its own"),
        (sequential(conv(_forward_pre_hooks={0: instance("torch.nn.utils.weight_norm.WeightNorm", {})})), "WeightNorm"),
        (sequential(conv(), _forward_hooks={0: Name("my.hook")}), "forward hook (hook)"),
        (sequential(conv(), relu(forward=Name("torch.tanh"))), "attribute, forward,"),
        (sequential(conv(), None), "a member that it can't call"),
        (sequential(module("activation.ReLU", [conv()])), "a member that it can't call"),
        (sequential(conv(), module("activation.Softmax", dim=None)), "has no dim"),
        (sequential(conv(stride="wide")), "settings that PyTorch does not accept"),
        (sequential(conv(groups=[[1]])), "no usable groups"),
        (sequential(conv(_parameters={"weight": Called("my.pack", (filled(2),))})), "no plain tensor as its weight"),
    ],
)
def test_a_forward_is_never_guessed(net, words):
    model = load(net)
    assert (model.macs, list(model.graph.inputs)) == (None, [])
    assert words in message(model, "no-wiring")
