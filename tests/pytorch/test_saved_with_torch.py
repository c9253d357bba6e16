"""Files that torch.save writes here and now, against the tensors that went into them."""

import argparse
import collections
import datetime
import enum
import functools
import io
import pathlib
import pickle
import random

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import totals_of

torch = pytest.importorskip("torch")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore")

FORMS = {
    "zip": torch.save,
    "zip-4": functools.partial(torch.save, pickle_protocol=4),
    "zip-5": functools.partial(torch.save, pickle_protocol=5),
    "zip-1": functools.partial(torch.save, pickle_protocol=1),
    "old": functools.partial(torch.save, _use_new_zipfile_serialization=False),
    "old-4": functools.partial(torch.save, _use_new_zipfile_serialization=False, pickle_protocol=4),
    "old-1": functools.partial(torch.save, _use_new_zipfile_serialization=False, pickle_protocol=1),
    "pickle-2": functools.partial(pickle.dump, protocol=2),
    "pickle-5": functools.partial(pickle.dump, protocol=5),
}


class Marked(torch.Tensor):
    pass


class Mode(enum.Enum):
    FAST = "fast"


class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, activation="gelu")
        self.steps = [torch.relu, nn.functional.silu, functools.partial(nn.LayerNorm, eps=0.1), self.forward]
        self.add = torch.add
        self.mode = Mode.FAST


def reopened(value, form="zip", **options):
    file = io.BytesIO()
    FORMS[form](value, file)
    return netloupe.load(file.getvalue(), **options)


def by_name(model):
    return {tensor.name: tensor for node in model.graph.nodes for tensor in node.weights}


def learned(model):
    return totals_of(model).parameters_by_class.get("learned", 0)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def assert_values(model, expected):
    found = by_name(model)
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert found[name].shape == tensor.shape, name
        plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        plain = plain.resolve_conj().resolve_neg().to(torch.complex128).numpy()
        np.testing.assert_allclose(found[name].dequantized().astype(np.complex128), plain, 1e-6, err_msg=name)


def network():
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(4, 3))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("form", FORMS)
def test_types_and_views(form):
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    names += " uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"
    tensors = {name: (torch.rand(3, 5) * 9).to(getattr(torch, name)).T[1:] for name in names.split()}
    whole, waves = torch.randn(4, 5, 6), torch.randn(3, dtype=torch.complex64)
    views = {
        "stepped": whole[1:, ::2, 1::3],
        "spread": whole[0, 0].expand(3, 6),
        "windows": whole.flatten().unfold(0, 7, 3),
        "scalar": whole[-1, -1, -1],
        "empty": whole[:0],
        "conjugated": waves.conj(),
        "negated": waves.conj().imag,
        "parameter": nn.Parameter(whole.permute(2, 0, 1)),
    }
    waves_apart = {"negated": torch._neg_view(whole[0])}  # one storage can't be saved with two types
    model = reopened(tensors | views | waves_apart, form)
    assert_values(model, tensors | views | waves_apart)
    assert [by_name(model)[name].dtype for name in tensors] == list(tensors)
    assert model.findings == []


@pytest.mark.parametrize("form", ["zip", "old", "pickle-5"])
def test_quantised_and_sparse_tensors(form):
    real = torch.randn(4, 6)
    thin, scales = real * (real > 0.3), torch.rand(6) / 9 + 0.01
    tensors = {
        "signed": torch.quantize_per_tensor(real, 0.05, 3, torch.qint8),
        "wide": torch.quantize_per_tensor(real, 0.001, 0, torch.qint32),
        "nibbles": torch.quantize_per_tensor(real, 0.3, 8, torch.quint4x2),
        "channels": torch.quantize_per_channel(real, scales, torch.arange(6) + 120, 1, torch.quint8),
        "floats": torch.quantize_per_channel(real, scales, torch.rand(6) + 99, 1, torch.quint8),
        "coo": thin.to_sparse(),
        "rows": thin.to_sparse(1),
        "repeats": torch.sparse_coo_tensor([[1, 1, 0]], [1.0, 2.0, 4.0], (3,)),
        "none": torch.zeros(2, 2).to_sparse(),
        "csr": thin.to_sparse_csr(),
        "csc": thin.to_sparse_csc(),
        "bsr": thin.to_sparse_bsr((2, 3)),
        "bsc": thin.to_sparse_bsc((2, 3)),
        "batches": torch.stack([thin, -thin]).to_sparse_csr(),
    }
    model = reopened(tensors, form)
    assert_values(model, tensors)
    assert model.findings == []


def test_a_subclass_has_its_values_and_a_meta_tensor_none():
    marked = torch.randn(2, 3).as_subclass(Marked)
    marked.note = "kept"
    model = reopened({"marked": marked})
    assert_values(model, {"marked": marked.as_subclass(torch.Tensor)})
    assert [finding.code for finding in model.findings] == ["needs-code"]
    (meta,) = reopened(torch.empty(3, 4, dtype=torch.float16, device="meta")).graph.weights
    assert (meta.shape, meta.dtype, meta.has_data) == ((3, 4), "float16", False)


@pytest.mark.parametrize("form", FORMS)
def test_a_training_checkpoint(form):
    module = network()
    optimizer = torch.optim.Adam(module.parameters())
    module(torch.randn(2, 2, 3, 3)).sum().backward()
    optimizer.step()
    checkpoint = {
        "epoch": np.int64(7),
        "model": module.state_dict(),
        "ema": torch.optim.swa_utils.AveragedModel(module).state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimizer, [3]).state_dict(),
        "rng": [torch.get_rng_state(), np.random.RandomState(0).get_state(), random.getstate()],
        "generators": [np.random.default_rng(0), np.random.RandomState(0), torch.Generator()],
        "args": argparse.Namespace(data=pathlib.Path("images"), lr=0.5, device=torch.device("cpu"), tags={"a"}),
        "history": collections.defaultdict(list, loss=[np.float32(1), 2j]),
        "date": datetime.datetime(2020, 1, 2),
        "version": torch.__version__,
        "loss": torch.tensor(0.25),
    }
    model = reopened(checkpoint, form)
    assert_values(model, module.state_dict())
    assert learned(model) == count(module)
    assert {"epoch": "7", "loss": "0.25", "args.lr": "0.5"}.items() <= model.metadata.items()
    assert model.findings == []
    moments = by_name(reopened(checkpoint, form, graph="optimizer"))
    np.testing.assert_array_equal(moments["state.0.exp_avg"].numpy(), optimizer.state_dict()["state"][0]["exp_avg"])


@pytest.mark.parametrize(
    "change",
    [
        nn.utils.spectral_norm,
        nn.utils.weight_norm,
        nn.utils.parametrizations.spectral_norm,
        nn.utils.parametrizations.weight_norm,
    ],
)
def test_buffers_of_reparametrised_layers_are_not_learned(change):
    module = change(nn.Linear(5, 3))
    assert learned(reopened(module.state_dict())) == count(module)


def test_dynamically_quantised_layers():
    module = nn.ModuleDict({"dense": nn.Linear(5, 3), "memory": nn.LSTM(4, 2)})
    model = reopened(torch.ao.quantization.quantize_dynamic(module).state_dict())
    assert learned(model) == count(module)
    assert by_name(model)["dense.weight"].dtype == "int8"
    assert model.findings == []


@pytest.mark.parametrize("form", ["zip", "zip-4", "zip-1", "old", "pickle-5"])
def test_an_authors_own_module_is_no_error(form):
    module = Own()
    model = reopened(module, form)
    assert [(finding.severity, finding.code) for finding in model.findings if finding.severity != "info"] == [
        ("warning", "needs-code")
    ]
    assert learned(model) == count(module)
