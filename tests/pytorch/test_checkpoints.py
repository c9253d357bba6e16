"""Which of a training checkpoint's tensors are the model."""

import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from tests.pytorch.builders import checkpoint, optimizer, state_dict
from tests.pytorch.pickling import filled, saved, tensor

LEARNED = 42
GENERATOR = tensor([1, 2, 3], "uint8")


def learned(model):
    return totals_of(model).parameters_by_class.get("learned", 0)


def graphs(model):
    return [graph.name for graph in model.graphs]


CHECKPOINTS = {
    "timm": (
        {"arch": "a", "state_dict": state_dict(), "state_dict_ema": state_dict(), "optimizer": optimizer()},
        ["state_dict", "state_dict_ema", "optimizer"],
    ),
    "lightning": (
        {"state_dict": state_dict(), "callbacks": {"Best": {"score": filled(1)}}, "optimizer_states": [optimizer()]},
        ["state_dict", "callbacks", "optimizer_states"],
    ),
    "deepspeed": (
        {"module": state_dict(), "optimizer": {"fp32_flat_groups": [filled(42)]}, "frozen_fragments": state_dict()},
        ["module", "optimizer", "frozen_fragments"],
    ),
    "composer": (
        {"state": {"model": state_dict(), "optimizers": {"Adam": optimizer()}}, "rng": [{"torch": GENERATOR}]},
        ["state.model", "state.optimizers", "rng"],
    ),
    "stable diffusion": ({"state_dict": state_dict("model.") | state_dict("model_ema.")}, ["state_dict", "model_ema"]),
    "mmengine": ({"meta": {"epoch": 1}, "state_dict": state_dict() | state_dict("ema_")}, ["state_dict", "ema"]),
    "basicsr": ({"params_ema": state_dict(), "params": state_dict()}, ["params", "params_ema"]),
    "only an average": ({"model": None, "ema": state_dict(), "optimizer": optimizer()}, ["ema", "optimizer"]),
    "teacher": ({"student": state_dict(), "teacher": state_dict()}, ["student", "teacher"]),
    "own words": ({"netz": state_dict(), "lerner": optimizer(), "seed": GENERATOR}, ["netz", "lerner", "seed"]),
    "a loss beside it": ({"cnn": state_dict(), "loss": tensor(0.5), "acc": tensor([0.5])}, ["cnn", "loss", "acc"]),
    "a pair": ((state_dict(), optimizer(), 7), ["0", "1"]),
    "an optimiser among the weights": (state_dict() | {"adam": optimizer()}, ["model", "adam"]),
    "a model called OPT": ({"opt": state_dict(), "rng": GENERATOR}, ["opt", "rng"]),
}


@pytest.mark.parametrize(("value", "names"), CHECKPOINTS.values(), ids=CHECKPOINTS)
def test_only_the_model_is_counted(value, names):
    model = netloupe.load(saved(value))
    assert (learned(model), graphs(model)) == (LEARNED, names)
    assert all(name in model.metadata["not counted"] for name in names[1:])


def test_several_networks_are_one_model():
    model = netloupe.load(saved({"G": state_dict(), "D": state_dict(), "G_ema": state_dict(), "optG": optimizer()}))
    assert learned(model) == 2 * LEARNED
    assert {"G.conv", "D.conv"} <= {node.name for node in model.graph.nodes}


@pytest.mark.parametrize(
    "extra",
    [
        {"ema.conv.weight": filled(5)},
        {"opt.weight": filled(5)},
        {"target": filled(5)},
        {"head._extra_state": {"gain": filled(5)}},
    ],
)
def test_layers_of_a_state_dict_may_have_any_name(extra):
    assert learned(netloupe.load(saved(state_dict() | extra))) == LEARNED + 5


def test_a_flat_dict_of_tensors_with_settings_is_all_model():
    model = netloupe.load(saved({"W": filled(2, 3), "b": filled(2), "avg": filled(3), "sizes": [3, 2]}))
    assert (learned(model), len(model.graphs), model.metadata["sizes"]) == (11, 1, "3, 2")


def test_masks_and_indices_are_not_learned():
    buffers = {"attn.bias": tensor([True, False]), "attn.relative_position_index": tensor([1, 0], "int64")}
    assert learned(netloupe.load(saved(state_dict() | buffers))) == LEARNED


def test_an_optimiser_alone_has_nothing_learned():
    model = netloupe.load(saved(optimizer()))
    assert (learned(model), model.parameters) == (0, 73)


def test_the_other_parts_open_by_name():
    data = saved(checkpoint())
    assert learned(netloupe.load(data, graph="ema")) == LEARNED
    moments = netloupe.load(data, graph="optimizer")
    assert learned(moments) == 0
    assert "state.0.exp_avg" in [tensor.name for tensor in moments.graph.weights]


def test_the_summary_has_the_settings_and_says_that_there_is_no_wiring():
    metadata = netloupe.load(saved(checkpoint())).metadata
    assert metadata["wiring"].startswith("none")
    assert {"epoch": "3", "best": "0.5", "args.lr": "0.1", "args.sizes": "8, 8"}.items() <= metadata.items()


def test_a_checkpoint_is_the_same_as_its_state_dict():
    assert netloupe.diff(netloupe.load(saved(checkpoint())), netloupe.load(saved(state_dict()))).verdict == "same"
