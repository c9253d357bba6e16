"""Whole modules as torch.save pickles them, without torch."""

import json

from tests.pytorch.pickling import Called, filled, instance, saved, tensor


def parameter(value):
    return Called("torch._utils._rebuild_parameter", (value, True, {}))


def module(path, children=None, parameters=None, buffers=None, **attributes):
    """A path such as "conv.Conv2d" is of torch.nn. A list of children is numbered."""
    is_standard = path.partition(".")[0] in ("activation", "batchnorm", "container", "conv", "dropout", "linear")
    members = children if isinstance(children, dict) else {str(n): child for n, child in enumerate(children or ())}
    state = {
        "training": False,
        "_parameters": {name: value and parameter(value) for name, value in (parameters or {}).items()},
        "_buffers": buffers or {},
        "_forward_pre_hooks": {},
        "_forward_hooks": {},
        "_modules": members,
    }
    return instance(f"torch.nn.modules.{path}" if is_standard else path, state | attributes)


def sequential(*children, **attributes):
    return module("container.Sequential", children, **attributes)


def conv(weight=None, **attributes):
    settings = {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1), "groups": 1, "padding_mode": "zeros"}
    return module("conv.Conv2d", None, {"weight": weight or filled(2, 1, 3, 3), "bias": None}, **settings | attributes)


def norm(**attributes):
    buffers = {
        "running_mean": tensor([1, -1], "float32"),
        "running_var": tensor([3, 15], "float32"),
        "num_batches_tracked": tensor(7, "int64"),
    }
    parameters = {"weight": tensor([2, 4], "float32"), "bias": tensor([0, 1], "float32")}
    return module("batchnorm.BatchNorm2d", None, parameters, buffers, eps=1.0, **attributes)


def relu(**attributes):
    return module("activation.ReLU", inplace=True, **attributes)


def detector(first=None, block="nets.Block", **attributes):
    """It has 22 learned values, 4 statistics and 8 constants."""
    stem = module(block, {"conv": first or conv(), "bn": norm(), "act": relu()})
    head = module(
        "nets.Head", None, None, {"anchors": filled(2, 2)}, classes=80, stride=filled(3), grid=[], names={0: "cat"}
    )
    return module("nets.Detector", {"body": sequential(stem), "head": head}, **attributes)


def samples():
    shards = {"a.weight": "a.bin", "b.weight": "b.bin"}
    return {
        "folder": {
            "pytorch_model.bin.index.json": json.dumps({"weight_map": shards}).encode(),
            "config.json": json.dumps({"architectures": ["Net"], "text": {"id2label": {"0": "cat"}}}).encode(),
            **{shard: saved({name: filled(2, 2)}) for name, shard in shards.items()},
        },
        "sequential": {"net.pt": saved(sequential(conv(), sequential(norm(), relu())))},
        "modules": {"best.pt": saved({"epoch": 1, "model": detector(), "ema": detector()})},
    }
