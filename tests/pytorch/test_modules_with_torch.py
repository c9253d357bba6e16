"""Whole modules that PyTorch itself has saved, against what PyTorch computes with them."""

import importlib
import warnings

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from netloupe.formats.pytorch.modules import classes, layers

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
onnxruntime = pytest.importorskip("onnxruntime")
nn, misc = torch.nn, torchvision.ops.misc

LINE, IMAGE, VOLUME = (2, 4, 9), (2, 4, 6, 8), (2, 4, 4, 5, 6)
PLAIN = "ReLU ReLU6 SELU SiLU Mish Tanh Sigmoid LogSigmoid Hardsigmoid Hardswish Softsign Tanhshrink RReLU Softmax2d"


def by_rank(rank):
    def layer(name, *arguments, **keywords):
        return getattr(nn, f"{name}{rank}d")(*arguments, **keywords)

    return [
        layer("Conv", 4, 6, 3, 2, 1, groups=2),
        layer("Conv", 4, 4, 2, padding="same", dilation=2, bias=False),
        layer("Conv", 4, 4, 3, padding=1, padding_mode="reflect"),
        layer("Conv", 4, 4, 2, padding="same", padding_mode="circular"),
        layer("ConvTranspose", 4, 6, 3, 2, 1, 1, groups=2),
        layer("BatchNorm", 4, eps=0.1),
        layer("BatchNorm", 4, affine=False, track_running_stats=False),
        layer("InstanceNorm", 4),
        layer("InstanceNorm", 4, affine=True, track_running_stats=True),
        layer("MaxPool", 3, 2, 1, ceil_mode=True),
        layer("AvgPool", 3, 2, 1, count_include_pad=False),
        layer("AvgPool", 2),
        layer("LPPool", 2, 2),
        layer("AdaptiveAvgPool", 1),
        layer("AdaptiveMaxPool", 1),
        layer("Dropout"),
        layer("ZeroPad", 1),
        layer("ConstantPad", (1, 2), 0.5),
        layer("ReflectionPad", 2),
        layer("ReplicationPad", 1),
        layer("CircularPad", 1),
        nn.LocalResponseNorm(2, alpha=0.5, k=2),
        nn.Upsample(scale_factor=2),
        nn.Upsample(7, mode=("linear", "bilinear", "trilinear")[rank - 1], align_corners=True),
    ]


def on_images():
    return [
        *(getattr(nn, name)() for name in PLAIN.split()),
        *(nn.LeakyReLU(0.3, inplace=True), nn.PReLU(4), nn.ELU(0.5), nn.CELU(0.5), nn.GELU("tanh"), nn.GELU()),
        *(nn.GLU(1), nn.Hardtanh(-0.2, 0.4), nn.Hardshrink(0.3), nn.Softshrink(0.2), nn.Softplus(2, 1)),
        *(nn.Threshold(0.1, -2), nn.Softmax(1), nn.LogSoftmax(-1), nn.Softmin(2), nn.AlphaDropout()),
        *(nn.Dropout(), nn.FeatureAlphaDropout(), nn.Linear(8, 3), nn.GroupNorm(2, 4), nn.SyncBatchNorm(4)),
        *(nn.LayerNorm([6, 8]), nn.LayerNorm(8, bias=False), nn.RMSNorm(8), nn.AdaptiveAvgPool2d((None, 2))),
        *(nn.AvgPool2d(2, divisor_override=3), nn.UpsamplingNearest2d((9, 11)), nn.UpsamplingBilinear2d(None, 2)),
        *(nn.Upsample(scale_factor=(1.5, 0.7), mode="bicubic"), nn.PixelShuffle(2), nn.PixelUnshuffle(2)),
        *(nn.ChannelShuffle(2), nn.Unfold(3, 1, 1, 2), nn.Flatten(), nn.Flatten(0, 2), nn.Unflatten(-1, (2, 4))),
        nn.Sequential(nn.Unfold(2), nn.Identity(), nn.Fold((6, 8), 2)),
        *(misc.Conv2dNormActivation(4, 6), misc.MLP(8, [5, 3], nn.LayerNorm), misc.FrozenBatchNorm2d(4)),
        *(misc.Permute([0, 2, 3, 1]), torchvision.models.convnext.LayerNorm2d(4)),
    ]


CASES = [
    *((layer, shape) for rank, shape in enumerate((LINE, IMAGE, VOLUME), 1) for layer in by_rank(rank)),
    *((layer, IMAGE) for layer in on_images()),
]


def saved(module, tmp_path, **options):
    torch.save(module, tmp_path / "module.pt")
    return netloupe.load(tmp_path / "module.pt", **options)


@pytest.mark.parametrize(("layer", "shape"), CASES, ids=[f"{type(layer).__name__}-{len(s)}" for layer, s in CASES])
def test_a_standard_layer_computes_what_pytorch_does(tmp_path, layer, shape):
    torch.manual_seed(0)
    module = nn.Sequential(layer).eval()
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.2, 1)
    x = torch.randn(shape)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = module(x.clone()).numpy()
    model = saved(module, tmp_path, inputs={"input": shape})
    assert [finding for finding in netloupe.check(model) if finding.severity != "info"] == []
    assert model.graph.outputs[0].shape == expected.shape
    assert totals_of(model).parameters_by_class.get("learned", 0) == sum(p.numel() for p in module.parameters())
    netloupe.export(model, tmp_path / "module.onnx")
    (actual,) = onnxruntime.InferenceSession(tmp_path / "module.onnx").run(None, {"input": x.numpy()})
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_every_wired_class_is_tried():
    tried = {classes.family(type(module).__name__) for layer, _ in CASES for module in layer.modules()}
    assert set(layers.FORWARDS) - tried == {"Embedding", "NonDynamicallyQuantizableLinear"}


def test_the_sequentials_keep_their_forward():
    for path in classes.SEQUENTIALS:
        module, _, name = path.rpartition(".")
        found = getattr(importlib.import_module(module), name)
        assert (found.__module__, found.forward) == (module, nn.Sequential.forward)


def test_an_embedding_takes_indices(tmp_path):
    module = nn.Sequential(nn.Embedding(7, 4), nn.Linear(4, 7, bias=False))
    module[1].weight = module[0].weight
    model, x = saved(module, tmp_path, inputs={"input": (2, 3)}), torch.tensor([[0, 6, 2], [3, 3, 1]])
    assert (model.parameters, model.macs) == (28, 6 * 28)
    np.testing.assert_allclose(netloupe.run(model, {"input": x.numpy()})["output"], module(x).detach(), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("change", ["weight_norm", "spectral_norm", "prune"])
def test_a_layer_whose_weight_a_hook_computes_is_not_wired(tmp_path, change):
    from torch.nn.utils import prune

    layer = nn.Linear(3, 2)
    with torch.no_grad():
        prune.l1_unstructured(layer, "weight", 0.5) if change == "prune" else getattr(nn.utils, change)(layer)
    model = saved(nn.Sequential(layer), tmp_path)
    assert (model.macs, model.graph.inputs) == (None, ())
    assert "forward hook" in next(finding.message for finding in model.findings if finding.code == "no-wiring")
    assert totals_of(model).parameters_by_class["learned"] == sum(p.numel() for p in layer.parameters())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [lambda module: module, nn.DataParallel, lambda m: torch.compile(m, backend="eager")])
def test_a_tree_has_the_tensors_of_its_state_dict(tmp_path, wrap):
    module = nn.ModuleDict({"rnn": nn.LSTM(3, 4, 2), "block": nn.TransformerEncoderLayer(4, 2, 8)})
    module.register_buffer("table", torch.ones(3), persistent=False)
    torch.save(module.state_dict(), tmp_path / "state.pt")
    model = saved(wrap(module), tmp_path)
    assert totals_of(model).parameters_by_class == {
        "learned": sum(p.numel() for p in module.parameters()),
        "constants": 3,
    }
    assert netloupe.diff(model, netloupe.load(tmp_path / "state.pt")).verdict == "same"
    torch.save(module, tmp_path / "plain.pt")
    assert netloupe.diff(model, netloupe.load(tmp_path / "plain.pt")).verdict == "same"
