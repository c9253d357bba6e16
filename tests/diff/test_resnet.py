"""A traced ResNet against its ONNX export."""

import io

import numpy as np
import pytest

import netloupe
from tests.diff.exports import CONVOLUTIONS, exported_resnet, resnet_weights, traced_resnet


def changed_layers(result):
    assert (result.verdict, result.removed, result.added) == ("different", [], [])
    return [(m.left[0].name, m.right[0].name, [change.name for change in m.changes]) for m in result.changed]


def test_they_are_the_same_and_every_kernel_is_compared():
    traced, exported = netloupe.load(traced_resnet(resnet_weights())), netloupe.load(exported_resnet(resnet_weights()))
    for result in (netloupe.diff(traced, exported), netloupe.diff(exported, traced)):
        assert result.verdict == "same"
        assert sum(each.name == "weight" for match in result.matches for each in match.weights) == len(CONVOLUTIONS) + 1


@pytest.mark.parametrize("layer", [*CONVOLUTIONS, "fc"])
def test_one_changed_weight_is_found_at_its_layer(layer):
    weights = resnet_weights()
    traced = netloupe.load(traced_resnet(weights))
    weights[layer][0].flat[5] += 0.01
    result = netloupe.diff(traced, netloupe.load(exported_resnet(weights)))
    assert changed_layers(result) == [(layer, f"/{layer}/{'Gemm' if layer == 'fc' else 'Conv'}", ["weight"])]


def test_a_run_agrees_and_then_blames_the_changed_layer():
    weights = resnet_weights()
    traced = netloupe.load(traced_resnet(weights))
    result = netloupe.diff(traced, netloupe.load(exported_resnet(weights)), run=True)
    assert result.verdict == "same"
    assert result.run.outputs[0].closeness.snr > 100
    weights["layer2_conv1"][0].flat[4] += 0.5
    result = netloupe.diff(traced, netloupe.load(exported_resnet(weights)), run=True)
    assert result.run.ranking[0].left[0].name == "layer2_conv1"


@pytest.mark.filterwarnings("ignore")
def test_with_torchvision_and_its_own_export():
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    torch.manual_seed(0)
    resnet, image = torchvision.models.resnet18().eval(), torch.zeros(1, 3, 64, 64)
    for name, values in resnet.state_dict().items():
        if values.dim() == 1 and not name.startswith("fc"):
            values.uniform_(0.5, 1.5)

    def exported():
        torch.onnx.export(resnet, (image,), file := io.BytesIO(), dynamo=False)
        return netloupe.load(file.getvalue())

    traced = netloupe.load(torch.jit.trace(resnet, image, check_trace=False).save_to_buffer())
    assert netloupe.diff(traced, exported()).verdict == "same"
    np.asarray(resnet.layer3[1].conv1.weight.detach()).flat[5] += 0.01
    expected = "layer3.1.conv1", "/layer3/layer3.1/conv1/Conv", ["weight"]
    assert changed_layers(netloupe.diff(traced, exported())) == [expected]
