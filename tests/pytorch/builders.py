"""Small files in each of PyTorch's forms."""

import importlib
from pathlib import Path

import numpy as np

from tests.pytorch.pickling import (
    Called,
    Name,
    Stored,
    filled,
    instance,
    pickled,
    quantized,
    saved,
    saved_old,
    saved_tar,
    sparse,
    tensor,
    view,
)


def state_dict(prefix=""):
    """It has 42 learned values, and 5 that are not."""
    tensors = {
        "conv.weight": filled(2, 2, 3, 3),
        "conv.bias": filled(2),
        "norm.weight": filled(2),
        "norm.bias": filled(2),
        "norm.running_mean": filled(2),
        "norm.running_var": filled(2),
        "norm.num_batches_tracked": tensor(3, "int64"),
    }
    return {prefix + name: value for name, value in tensors.items()}


def optimizer():
    moments = {"step": tensor(3, "float32"), "exp_avg": filled(2, 2, 3, 3), "exp_avg_sq": filled(2, 2, 3, 3)}
    return {"state": {0: moments}, "param_groups": [{"lr": 0.1, "params": [0]}]}


def checkpoint():
    return {
        "epoch": 3,
        "state_dict": state_dict(),
        "ema": state_dict(),
        "optimizer": optimizer(),
        "args": instance("argparse.Namespace", {"lr": 0.1, "sizes": [8, 8]}),
        "best": np.float32(0.5),
    }


def rare_tensors():
    whole = Stored(np.arange(24, dtype="float32"))
    nested = Called("torch.storage._load_from_bytes", (saved_old(Stored(np.ones(4, "float32"))),))
    plain = filled(2)
    return {
        "turned": view(whole, 1, (3, 4), (1, 5)),
        "spread": view(whole, 2, (3, 2), (0, 1)),
        "codes": quantized([[1, 2], [3, 4]], tensor([0.5, 2.0]), tensor([0, 1], "int64"), 0),
        "coo": sparse("coo", tensor([[0, 1], [2, 0]], "int64"), filled(2), (2, 3)),
        "csr": sparse("csr", tensor([0, 1, 2], "int64"), tensor([2, 0], "int64"), filled(2), (2, 3)),
        "meta": Called("torch._utils._rebuild_meta_tensor_no_storage", (Name("torch.float16"), (2, 2), (2, 1), False)),
        "subclass": Called(
            "torch._tensor._rebuild_from_type_v2", (Name(plain.target), Name("my.Tensor"), plain.arguments, {})
        ),
        "array": np.asfortranarray(np.eye(2, 3)),
        "nested": view(nested, 0, (2, 2), (2, 1)),
    }


def samples():
    """With those of the other `*_builders.py` here."""
    found = {
        "checkpoint": {"net.pt": saved(checkpoint())},
        "old": {"net.pth": saved_old(state_dict())},
        "rare-tensors": {"net.pt": saved(rare_tensors(), 4)},
        "old-rare-tensors": {"net.pth": saved_old(rare_tensors())},
        "tar": {"net.pth": saved_tar({"dense.weight": np.ones((2, 3), "float32")})},
        "calls": {"net.pt": pickled([Called(Called("builtins.getattr", (Name("my.Net"), "run"))), {1: {2}}], 0)},
    }
    for path in sorted(Path(__file__).parent.glob("*_builders.py")):
        found |= getattr(importlib.import_module(f"tests.pytorch.{path.stem}"), "samples", dict)()
    return found
