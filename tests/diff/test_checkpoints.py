"""The diff of two checkpoints of one network."""

import json
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner

import netloupe
from netloupe.cli import commands
from tests.pytorch.module_builders import conv, detector, module, relu, sequential
from tests.pytorch.pickling import filled, instance, saved, tensor

BEFORE = {
    "a.weight": np.array([3, 4], "float32"),
    "a.bias": np.array([0, 0], "float32"),
    "b.weight": np.array([600, 800], "float32"),
    "b.num_batches_tracked": np.array(1),
    "c.weight": np.array([6, 8], "float32"),
    "frozen.weight": np.array([1, 2], "float32"),
}
AFTER = BEFORE | {
    "a.weight": np.array([3, 4.5], "float32"),
    "a.bias": np.array([0, 1], "float32"),
    "b.weight": np.array([610, 800], "float32"),
    "b.num_batches_tracked": np.array(900),
    "c.weight": np.array([9, 12], "float32"),
}


def state(arrays, prefix=""):
    return {prefix + name: tensor(array) for name, array in arrays.items()}


def as_module(arrays):
    children = {}
    for name, array in arrays.items():
        children.setdefault(name.split(".")[0], {})[name.split(".")[1]] = tensor(array)
    return module("my.Net", {name: module("my.Layer", None, own) for name, own in children.items()})


FORMS = {
    "safetensors": safetensors.numpy.save,
    "state dict": lambda arrays: saved(state(arrays)),
    "parallel": lambda arrays: saved(state(arrays, "module.")),
    "compiled": lambda arrays: saved(state(arrays, "module._orig_mod.")),
    "lightning": lambda arrays: saved({"epoch": 1, "state_dict": state(arrays, "model.")}),
    "module": lambda arrays: saved(as_module(arrays)),
    "parallel module": lambda arrays: saved(module("torch.nn.DataParallel", {"module": as_module(arrays)}, dim=0)),
}


def diff(left, right, **options):
    return netloupe.diff(*(netloupe.load(x if isinstance(x, bytes) else saved(x), **options) for x in (left, right)))


@pytest.mark.parametrize("left", ["safetensors", "parallel", "module"])
@pytest.mark.parametrize("right", FORMS)
def test_tensors_are_ranked_by_their_relative_change(left, right):
    assert diff(FORMS[left](BEFORE), FORMS[right](BEFORE)).verdict == "same"
    result = diff(FORMS[left](BEFORE), FORMS[right](AFTER))
    assert (result.verdict, len(result.changed), result.removed, result.added) == ("different", 3, [], [])
    assert [(each.name.removeprefix("module."), each.relative) for each in result.moved] == [
        ("c.weight", pytest.approx(0.5)),
        ("a.weight", pytest.approx(0.1)),
        ("b.weight", pytest.approx(0.01)),
        ("a.bias", np.inf),
        ("b.num_batches_tracked", pytest.approx(899)),
    ]


def test_the_terminal_and_json_give_the_ranking(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.pt", "b.safetensors")]
    (tmp_path / "a.pt").write_bytes(FORMS["parallel"](BEFORE))
    (tmp_path / "b.safetensors").write_bytes(safetensors.numpy.save(AFTER | {"d.weight": np.ones(1)}))
    text, record = (CliRunner().invoke(commands, ["diff", *paths, *flags]) for flags in ([], ["--json"]))
    rows = [line.split()[:3] for line in text.stdout.splitlines() if line.startswith("  ")]
    assert rows[1:4] == [["c.weight", "50%", "4"], ["a.weight", "10%", "0.5"], ["b.weight", "1%", "10"]]
    assert (text.exit_code, "without 'module.'" in text.stdout, "+ d (Module)" in text.stdout) == (1, True, True)
    assert json.loads(record.stdout)["moved"][3] == {"name": "a.bias", "relative_change": None, "max_difference": 1}


def test_a_nan_leads_the_ranking():
    result = diff(state(BEFORE), state(AFTER | {"frozen.weight": np.array([1, np.nan], "float32")}))
    assert (result.moved[0].name, result.moved[0].amount) == ("frozen.weight", "not finite")


def test_a_copy_in_float16_is_the_same():
    values = np.linspace(0.1, 1, 40, dtype="float32")
    assert diff({"a.weight": tensor(values)}, {"a.weight": tensor(values, "float16")}).verdict == "same"


@pytest.mark.parametrize(
    "edit",
    [
        {"a.weight": BEFORE["c.weight"], "c.weight": BEFORE["a.weight"]},
        {"a.weight": BEFORE["a.weight"].reshape(2, 1)},
        {"a.bias": None},
        {"frozen.weight": None},
        {"frozen.weight": None, "renamed.weight": BEFORE["frozen.weight"]},
    ],
)
def test_what_would_not_load_or_loads_otherwise_is_different(edit):
    edited = {name: array for name, array in (BEFORE | edit).items() if array is not None}
    assert diff(state(BEFORE), state(edited)).verdict == diff(state(edited), state(BEFORE)).verdict == "different"


def test_two_parts_of_a_network_are_not_taken_for_each_other():
    assert diff(state(BEFORE, "encoder."), state(BEFORE, "decoder.")).verdict == "different"


def test_safetensors_need_not_store_a_tied_weight():
    shared, values = tensor([1, 2], "float32"), safetensors.numpy.save({"a.weight": np.array([1, 2], "float32")})
    assert diff({"a.weight": shared, "head.weight": shared}, values).verdict == "same"
    assert diff({"a.weight": shared, "head.weight": tensor([1, 2], "float32")}, values).verdict == "different"


def test_a_state_dict_need_not_have_what_a_module_computes():
    def net(unsaved):
        return module("my.Net", None, {"w": filled(2)}, {"table": filled(3)}, _non_persistent_buffers_set=unsaved)

    assert [diff(net(unsaved), {"w": filled(2)}).verdict for unsaved in (["table"], [])] == ["same", "different"]


@pytest.mark.parametrize(
    ("edited", "change"),
    [
        (detector(conv(stride=(2, 2))), "stride: 1, 1 → 2, 2"),
        (detector(block="nets.Other"), "class of the module 0: Block → Other"),
        (detector(module("my.Conv", None, {"weight": filled(2, 1, 3, 3)})), "class: Conv2d → Conv"),
    ],
)
def test_the_classes_and_settings_of_modules_are_compared(edited, change):
    assert [str(each) for match in diff(detector(), edited).changed for each in match.changes] == [change]


def test_an_object_among_the_settings_is_compared_as_far_as_it_is_read():
    def net(**settings):
        return detector(config=instance("my.Config", settings))

    assert diff(net(theta=1.0), net(theta=1.0)).verdict == "same"
    assert diff(net(theta=1.0), net(theta=2.0)).verdict == "different"
    assert diff(net(table=[0] * 6000), net(table=[0] * 5999 + [1])).verdict == "unchecked"


def test_a_graph_and_a_tree_are_never_the_same():
    assert diff(sequential(conv(), relu()), sequential(conv(), module("my.Act"))).verdict == "unchecked"


def test_two_sequentials_are_ranked_too():
    nets = (sequential(conv(tensor(np.full((2, 1, 3, 3), value), "float32")), relu()) for value in (2, 3))
    result = diff(*nets, inputs={"input": (1, 1, 3, 3)})
    assert [(each.name, each.relative) for each in result.moved] == [("0.weight", pytest.approx(0.5))]


def test_the_moving_average_counts_and_the_optimiser_does_not():
    def checkpoint(average, moments):
        optimizer = {"state": {0: {"exp_avg": tensor(moments["a.weight"])}}, "param_groups": []}
        return {"model": state(BEFORE), "ema": state(average), "optimizer": optimizer}

    same = diff(checkpoint(BEFORE, BEFORE), checkpoint(BEFORE, AFTER))
    assert (same.verdict, "not compared: optimizer" in same.notes[0]) == ("same", True)
    pair = checkpoint(BEFORE, BEFORE), checkpoint(AFTER, BEFORE)
    assert (diff(*pair).verdict, diff(*pair, graph="ema").moved[0].name) == ("different", "c.weight")


def test_files_without_tensors_are_not_the_same():
    assert diff({"epoch": 1}, {"epoch": 2}).verdict == "unchecked"


def test_a_large_tensor_is_never_whole_in_memory(tmp_path):
    values = np.ones(4_000_000, "float32")
    (tmp_path / "a.pt").write_bytes(saved({"w": tensor(values)}))
    safetensors.numpy.save_file({"w": values * 1.25}, tmp_path / "b.safetensors")
    models = netloupe.load(tmp_path / "a.pt"), netloupe.load(tmp_path / "b.safetensors")
    diff(state(BEFORE), state(AFTER))  # its imports are not measured
    tracemalloc.start()
    result = netloupe.diff(*models)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.moved[0].relative, peak < values.nbytes / 4) == (pytest.approx(0.25), True)
