"""Code that PyTorch itself has printed gives PyTorch's results."""

import io

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore")


def early_returns(x):
    if bool(x.sum() > 100):
        return x * 2
    for i in range(x.size(0)):
        if bool(x[i].sum() > 0.5):
            return x + i
    return x - 5


def breaks(x):
    for i in range(x.size(0)):
        if bool(x[i].sum() > 100):
            break
        if i == 1:
            continue
        x = x + x[i]
    return x


def stacked_cells(x):
    states, outputs = [x[0], x[1]], [x[0] * 5]
    for step in x.unbind(0):
        for k in range(2):
            states[k] = torch.tanh(states[k] + step)
        outputs.append(states[1])
    return torch.cat(outputs[::-1], -1)


def writes_in_a_loop(x):
    y = torch.zeros_like(x)
    for i in range(x.size(1) - 1, -1, -1):
        y[:, i] = x[:, i] * i
    return y


class Sizes(nn.Module):
    def forward(self, x):
        n, c, h, w = x.shape
        padded = nn.functional.pad(x, (0, (4 - w % 4) % 4, 0, 9 - h))
        return padded.view(n * 2, c // 2, -1) * c**-0.5 / w


def layers():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
        nn.InstanceNorm2d(4),
        nn.GroupNorm(2, 4),
        nn.Upsample(scale_factor=2),
        nn.ConvTranspose2d(4, 4, 2, 2),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(16, 2, 8, batch_first=True),
    ).eval()


def saved(module):
    torch.jit.save(module, file := io.BytesIO())
    return file.getvalue()


def assert_agrees(file, original, *shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    (got,) = run(convert(netloupe.load(file, inputs={"": shape})), x.numpy())
    np.testing.assert_allclose(got, original(x).detach().numpy(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("function", [early_returns, breaks, stacked_cells, writes_in_a_loop])
def test_control_flow(function):
    file = torch.jit.script(function).save_to_buffer()
    assert_agrees(file, function, 3, 5)
    assert_agrees(file, function, 6, 2)


def test_traced_sizes_hold_for_another_input():
    assert_agrees(saved(torch.jit.trace(Sizes(), torch.zeros(1, 4, 6, 6))), Sizes(), 2, 6, 3, 5)


@pytest.mark.parametrize("prepare", [lambda module: module, torch.jit.freeze])
def test_the_layers_of_torch_nn(prepare):
    torch.manual_seed(0)
    module = layers()
    assert_agrees(saved(prepare(torch.jit.script(module))), module, 2, 3, 6, 6)


def test_the_layers_of_torch_nn_need_no_sizes_to_look_plain():
    model = netloupe.load(saved(torch.jit.script(layers())))
    assert (len(model.graphs), model.findings) == (1, [])
    assert all(node.operator for node in model.graph.nodes)
