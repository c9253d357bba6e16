"""Models that PyTorch's own tools have quantised, against its results."""

import copy
import io

import numpy as np
import pytest

import netloupe
from tests.convert import running

torch = pytest.importorskip("torch")
quantization = pytest.importorskip("torch.ao.quantization")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")

FORMS = {
    "traced": lambda model, x: torch.jit.trace(model, x),
    "scripted": lambda model, _: torch.jit.script(model),
    "frozen": lambda model, _: torch.jit.freeze(torch.jit.script(model).eval()),
}


def opened(model, x, form="traced"):
    file = io.BytesIO()
    torch.jit.save(FORMS[form](model, x), file)
    name = netloupe.load(file.getvalue()).graph.inputs[0].name
    return netloupe.load(file.getvalue(), inputs={name: tuple(x.shape)})


def converted_result(model, x):
    assert not netloupe.check(model)
    return running.run(running.convert(model), x.numpy())[0]


@pytest.fixture(scope="module")
def static():
    """A float model, its quantised copy, and an input."""
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, groups=4), nn.MaxPool2d(2)
    stubs = quantization.QuantStub(), quantization.DeQuantStub()
    original, x = (
        nn.Sequential(stubs[0], *layers, nn.Flatten(), nn.Linear(72, 4), stubs[1]).eval(),
        torch.randn(2, 3, 16, 16),
    )
    model = quantization.fuse_modules(copy.deepcopy(original), ["1", "2", "3"])
    model.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    quantization.prepare(model, inplace=True)(x)
    return original, quantization.convert(model), x


@pytest.mark.parametrize("form", FORMS)
def test_static(static, form):
    original, quantized, x = static
    model = opened(quantized, x, form)
    assert model.macs == 2 * (8 * 8 * 8 * 27 + 6 * 6 * 8 * 18 + 72 * 4)
    np.testing.assert_allclose(converted_result(model, x), quantized(x), atol=1.01 * quantized[7].scale)
    result = netloupe.diff(opened(original, x), model)
    assert (result.verdict, result.changed) == ("unchecked", [])  # only a run checks the ranges


def test_onnx_export_is_the_same(static, tmp_path):
    _, quantized, x = static
    torch.onnx.export(quantized, (x,), tmp_path / "net.onnx", dynamo=False, opset_version=17)
    assert netloupe.diff(opened(quantized, x), netloupe.load(tmp_path / "net.onnx")).verdict == "same"


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru, self.dense = nn.LSTM(6, 5, 2, bidirectional=True), nn.GRU(10, 4), nn.Linear(4, 3)

    def forward(self, x):
        return self.dense(self.gru(self.lstm(x)[0])[0])


@pytest.mark.parametrize(("dtype", "tolerance"), [("qint8", 0.01), ("float16", 1e-6)])
def test_dynamic(dtype, tolerance):
    torch.manual_seed(0)
    original, x = Recurrent().eval(), torch.randn(4, 2, 6)
    quantized = quantization.quantize_dynamic(original, dtype=getattr(torch, dtype))
    model = opened(quantized, x, "scripted")
    np.testing.assert_allclose(converted_result(model, x), quantized(x), atol=tolerance)
    assert netloupe.diff(opened(original, x), model).verdict == "same"


@pytest.mark.parametrize("dtype", ["quint8", "quint4x2"])
def test_embedding(dtype):
    torch.manual_seed(0)
    table = torch.ao.nn.quantized.Embedding(10, 16, dtype=getattr(torch, dtype))
    scales, zeros, indices = torch.rand(10) + 0.1, torch.rand(10) * 9, torch.tensor([[1, 9, 4]])
    table.set_weight(torch.quantize_per_channel(torch.randn(10, 16), scales, zeros, 0, getattr(torch, dtype)))
    np.testing.assert_allclose(converted_result(opened(table, indices), indices), table(indices), atol=0.01)
