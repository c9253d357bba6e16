"""PyTorch objects in memory. Most of these tests need torch."""

import sys
import threading

import numpy as np
import pytest

import netloupe
from netloupe.viewer import serving
from tests.convert.running import convert, run
from tests.pytorch import export_builders

MACS = 4 * 3 * 3 * 3 * 6 * 6 + 4 * 2


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def net(torch):
    nn = torch.nn
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
    return nn.Sequential(*layers)


@pytest.fixture
def image(torch):
    return torch.randn(1, 3, 8, 8)


def module_of(torch, forward):
    module = type("Own", (torch.nn.Module,), {"forward": forward})()
    module.fc = torch.nn.Linear(4, 4)
    module.register_buffer("calls", torch.zeros(1))
    return module


def test_nothing_imports_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # an import would now fail
    assert netloupe.load(export_builders.dense().archive()).macs == 3 * 4 * 2
    with pytest.raises(TypeError, match="not dict"):
        netloupe.load({"weight": np.zeros(2)})


def test_example_inputs_are_refused_for_a_file():
    with pytest.raises(netloupe.ModelError, match="only to a PyTorch module"):
        netloupe.load(export_builders.dense().archive(), example_inputs=np.zeros(2))


def test_a_module_is_shown_in_evaluation_mode_and_stays_as_it_is(torch, net, image):
    net[2].eval()
    before = {name: tensor.clone() for name, tensor in net.state_dict().items()}
    model = netloupe.load(net, example_inputs=image)
    assert [part.training for part in net.modules()] == [True, True, True, False, True, True, True]
    assert all(torch.equal(tensor, before[name]) for name, tensor in net.state_dict().items())
    assert not net._forward_hooks
    assert (model.name, model.macs) == ("Sequential", MACS)
    np.testing.assert_allclose(run(convert(model), image.numpy())[0], net.eval()(image).detach(), atol=1e-5)


def test_a_model_does_not_follow_later_changes(torch, net, image):
    model = netloupe.load(net, example_inputs=(image,))
    with torch.no_grad():
        net[0].weight.add_(1)
    assert netloupe.diff(model, model.reread()).verdict == "same"
    changed = netloupe.diff(model, netloupe.load(net, example_inputs=image)).changed
    assert [match.left[0].name for match in changed] == ["0"]


def test_what_can_not_be_exported_is_traced_without_side_effects(torch, capsys):
    def forward(self, x):
        self.calls += 1
        x += torch.rand(1) * 0
        return self.fc(x.mul_(2)) if x.sum() > 0 else x

    module, x, seed = module_of(torch, forward), torch.ones(3, 4), torch.get_rng_state()
    model = netloupe.load(module, example_inputs=x)
    assert model.macs == 3 * 4 * 4
    assert "only the path" in model.reread().metadata["note"]
    assert (module.calls.item(), x.sum().item()) == (0, 12)
    assert torch.equal(seed, torch.get_rng_state())
    assert capsys.readouterr() == ("", "")


def test_keywords_go_in_and_the_tensors_among_the_results_come_out(torch):
    module = module_of(torch, lambda self, x, shift=None: {"y": self.fc(x), "cache": object(), "more": [x[0] + shift]})
    module.lock = threading.Lock()
    model = netloupe.load(module, example_inputs={"x": torch.ones(3, 4), "shift": torch.ones(1)})
    assert [value.name for value in model.graph.inputs] == ["x", "shift"]
    assert [value.shape for value in model.graph.outputs] == [(3, 4), (4,)]


def test_inputs_that_do_not_fit_give_both_causes(torch, net):
    with pytest.raises(
        netloupe.ModelError, match=r"Sequential: can be neither exported \(.+\) nor traced \(.+channels"
    ):
        netloupe.load(net, example_inputs=torch.ones(1, 5, 8, 8))


def test_programs_and_scripts_are_read_as_their_files(torch, net, image):
    program, script = torch.export.export(net.eval(), (image,)), torch.jit.script(net)
    assert netloupe.load(program).macs == netloupe.load(torch.jit.trace(net, image)).macs == MACS
    assert netloupe.load(script).macs is None
    assert netloupe.load(script, example_inputs=image).macs == MACS
    with pytest.raises(netloupe.ModelError, match="applies only to"):
        netloupe.load(program, example_inputs=image)


def test_without_example_inputs_there_are_modules_or_weights(torch, net):
    model = netloupe.load(net)
    assert "example_inputs" in model.metadata["note"]
    assert "convolution" in [node.kind for node in model.graph.nodes]
    assert netloupe.load(net.state_dict()).parameters == sum(tensor.numel() for tensor in net.state_dict().values())
    unpicklable = netloupe.load(module_of(torch, lambda self, x: x))
    assert unpicklable.parameters == 21
    assert "Only its weights" in unpicklable.metadata["note"]


def test_view_and_serve_take_them(torch, net, image):
    with netloupe.view(net, example_inputs=image, port=0, browse=False, block=False) as server:
        assert server.session.models[0].latest().model.macs == MACS
    address = netloupe.serve("mine.pt", torch.jit.trace(net.eval(), image), address=0)
    try:
        model = serving._servers[address].session.models[0].latest().model
        assert (model.name, model.macs) == ("mine.pt", MACS)
    finally:
        netloupe.stop(address)
