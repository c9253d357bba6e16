"""Blocks are identical only if their operators, settings, wiring and shapes are."""

import json

import numpy as np
import pytest

import netloupe
from netloupe.analysis.grouping import group_graph
from netloupe.analysis.grouping.copies import Copies, common_name
from netloupe.cli import blocks
from tests.analysis.test_memory import info
from tests.onnx.builders import graph, model, node, tensor

MACS = 4 * 4 * 8 * 8


def stack(count, changed=None, size=8, **change):
    """Residual blocks, each with weights of its own values. That of the number `changed` differs."""
    nodes, weights, x = [], [tensor("flag", True)], "x"
    for index in range(count):
        own, at = change if index == changed else {}, f"/layers.{index}/"
        if own.get("pools"):
            nodes.append(node("MaxPool", [x], [x := "pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]))
        kernel = np.random.default_rng(index).normal(size=(4, 4, 1, 1))
        weights += [tensor(at + "w", kernel), tensor(at + "power", own.get("power", 2.0))]
        inner = graph([node(own.get("inner", "Neg"), [at + "b"], [at + "inner"])])
        nodes += [
            node("Conv", [x, at + "w"], [at + "a"], at + "conv"),
            node(own.get("op", "LeakyRelu"), [at + "a"], [at + "b"], at + "act", alpha=own.get("alpha", 0.1)),
            node("If", ["flag"], [at + "c"], at + "if", then_branch=inner, else_branch=inner),
            node("Pow", [at + "c", at + "power"], [at + "d"], at + "pow"),
            node("Add", [at + "d", own.get("skip", x).replace("@", at)], [x := at + "y"], at + "add"),
        ]
    return model(nodes, {"x": [1, 4, size, size]}, weights)


def numbers(proto):
    copies = Copies(group_graph(netloupe.load(proto).graph))
    return [[int(copies.grouping.groups[each].name.split(".")[1]) for each in found] for found in copies.outermost()]


def test_the_values_of_weights_do_not_matter():
    assert numbers(stack(4)) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    "change", [{"op": "Elu"}, {"alpha": 0.2}, {"power": 3.0}, {"skip": "@a"}, {"skip": "x"}, {"inner": "Abs"}]
)
def test_one_difference_sets_a_block_apart(change):
    assert numbers(stack(4, 2, **change)) == [[0, 1, 3]]


@pytest.mark.parametrize("size", [8, "side"])
def test_equal_layers_on_smaller_images_are_other_blocks(size):
    assert numbers(stack(4, 2, size, pools=True)) == [[0, 1], [2, 3]]


def test_a_fork_after_a_block_is_no_difference(tmp_path):
    """The last block has none, since only one layer reads it."""
    lines = ["Input in 0 1 y0 0=8"]
    for i in range(5):
        lines += [
            f"Split fork{'s' * i} 1 2 y{i} a{i} b{i}",
            f"InnerProduct dense{'s' * i} 1 1 a{i} c{i} 0=8 2=64",
            f"ReLU relu{'s' * i} 1 1 c{i} d{i}",
            f"BinaryOp add{'s' * i} 2 1 d{i} b{i} y{i + 1}",
        ]
    (tmp_path / "net.param").write_text("\n".join(["7767517", "21 26", *lines, ""]))
    copies = Copies(group_graph(netloupe.load(tmp_path / "net.param").graph))
    assert [len(found) for found in copies.outermost()] == [5]


def test_copies_are_gathered_across_the_parts_of_a_long_run():
    copies = Copies(group_graph(netloupe.load(stack(120, 0, alpha=0.2)).graph))
    assert [len(found) for _, found in copies.among_siblings()] == [119]


def test_info_lists_a_block_once_with_the_cost_of_each_and_of_all(tmp_path):
    (record,) = json.loads(info(stack(3), tmp_path, "--json"))["blocks"]
    assert (record["name"], record["count"], record["shapes_known"]) == ("layers.0–2", 3, True)
    assert (record["each"]["macs"], record["all"]["macs"], record["all"]["layers"]) == (MACS, 3 * MACS, 15)
    assert "×3    layers.0–2\n" in info(stack(3), tmp_path)


def test_info_says_when_it_has_not_looked(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_LAYERS", 14)
    assert json.loads(info(stack(3), tmp_path, "--json"))["blocks"] is None
    assert "Not looked for above 14 layers" in info(stack(3), tmp_path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["h.9 (Block)", "h.10 (Block)", "h.11 (Block)"], "h.9–11 (Block)"),
        ([f"layers.{i}" for i in range(0, 12, 2)], "layers.0, 2, …, 10"),
        (["block 999", "block 1,000"], "block 999–1,000"),
        (["res3b", "res3c", "res3d"], "res3b … res3d"),
        (["tower", "tower"], "tower"),
    ],
)
def test_one_name_for_several(names, expected):
    assert common_name(names) == expected
