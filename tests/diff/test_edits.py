"""One edit to a random network, and the diff reports that edit and no other."""

import copy
import random

import pytest

import netloupe
from tests.diff import nets

SEEDS = range(25)
LOOK_ALIKES = 123  # its rewiring gives one ReLU the ancestry of another


def insert(rng, layers):
    reader = rng.choice(layers[1:])
    port = rng.randrange(len(reader.inputs))
    new = nets.new_layer(rng, "new", rng.choice(["conv", "tanh", "norm"]), [reader.inputs[port]])
    reader.inputs[port] = "new"
    layers.insert(layers.index(reader), new)
    return {("added", "new")}


def delete(rng, layers):
    def is_told_apart(layer):
        """Of two equal layers in a row, either one may be called the deleted one."""
        neighbours = [other for other in layers if other.name in layer.inputs or layer.name in other.inputs]
        return layer.weights or all(other.op != layer.op for other in neighbours)

    layer = rng.choice([layer for layer in layers[1:-1] if len(layer.inputs) == 1 and is_told_apart(layer)])
    nets.remove(layers, layer)
    return {("removed", layer.name)}


def rewire(rng, layers):
    layer = rng.choice(layers[4:-1])
    choices = [other.name for other in layers[: layers.index(layer)] if other.name not in layer.inputs]
    layer.inputs[rng.randrange(len(layer.inputs))] = rng.choice(choices)
    return {("wiring", layer.name)}


def change_attribute(rng, layers):
    # A slope has no effect before or after a ReLU.
    muted = {name for layer in layers if layer.op == "relu" for name in layer.inputs}
    muted |= {
        layer.name
        for layer in layers
        for other in layers
        if other.op in ("relu", "sigmoid") and other.name in layer.inputs
    }
    layer = rng.choice([each for each in layers if each.kernel > 1 or (each.op == "relu" and each.name not in muted)])
    if layer.op == "conv":
        layer.dilation = 2
    elif layer.op == "pool":
        layer.kernel = 7
    else:
        layer.slope = 0.1
    return {("attribute", layer.name)}


def perturb_weight(rng, layers):
    layer = rng.choice([layer for layer in layers if layer.weights])
    weight = rng.choice(layer.weights).reshape(-1)
    weight[rng.randrange(weight.size)] += 0.1
    return {("weights", layer.name)}


def reported(result, old_names):
    """Caffe's two layers for one batch norm count as that one."""
    found = {("removed", node.name) for node in result.removed}
    found |= {("added", old_names[node.name.removesuffix("_scale")]) for node in result.added}
    found |= {(change.kind, match.left[0].name) for match in result.matches for change in match.changes}
    return {(what, name.removesuffix("_scale")) for what, name in found}


@pytest.mark.parametrize("rename", [False, True], ids=["same names", "renamed"])
@pytest.mark.parametrize("edit", [insert, delete, rewire, change_attribute, perturb_weight])
@pytest.mark.parametrize("write", [nets.as_ncnn, nets.as_caffe])
def test_one_edit_is_reported_and_nothing_else(write, edit, rename):
    for seed in (*SEEDS, LOOK_ALIKES):
        rng = random.Random(seed)
        before = nets.random_net(rng, rng.randint(12, 30))
        after = copy.deepcopy(before)
        expected = edit(rng, after)
        after, old_names = nets.renamed(after, seed) if rename else (after, {layer.name: layer.name for layer in after})
        assert reported(netloupe.diff(write(before), write(after)), old_names) == expected, f"seed {seed}"


@pytest.mark.parametrize("half", [False, True], ids=["float32", "float16"])
def test_a_faithful_conversion_shows_nothing(half):
    for seed in SEEDS:
        layers = nets.random_net(random.Random(seed), 25)
        converted, _ = nets.renamed(nets.optimised(layers), seed)
        result = netloupe.diff(nets.as_caffe(layers), nets.as_ncnn(converted, half))
        assert reported(result, {layer.name: layer.name for layer in converted}) == set(), f"seed {seed}"


def test_a_wrong_weight_is_found_behind_fusion_and_float16():
    for seed in SEEDS:
        rng = random.Random(seed)
        layers = nets.random_net(rng, 25)
        converted = nets.optimised(layers)
        victim = rng.choice([layer for layer in converted if layer.op == "conv"])
        victim.weights[0].reshape(-1)[3] += 0.1
        converted, old_names = nets.renamed(converted, seed)
        result = netloupe.diff(nets.as_caffe(layers), nets.as_ncnn(converted, half=True))
        assert reported(result, old_names) == {("weights", victim.name)}, f"seed {seed}"
        assert result.first.left[0].name == victim.name
        assert result.first.weights[0].max_difference == pytest.approx(0.1, abs=0.01)
