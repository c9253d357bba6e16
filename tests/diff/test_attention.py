"""A traced transformer block against its conversions. ONNX Runtime says which of them agree."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import netloupe
from tests.convert.running import convert
from tests.diff.exports import LOWEST, STEPS, Block, Net
from tests.diff.test_verdicts import diff, lines
from tests.pytorch.script_builders import example, scripted

STYLES = "old", "dynamo", "core", "litert"
BLOCKS = {
    "masked": Block(),
    "causal": Block("causal"),
    "plain": Block("none"),
    "grouped": Block(key_heads=2),
    "one key head": Block("causal", key_heads=1),
}
ATTENTION = "scaled_dot_product_attention"


def agree(left, right, feeds):
    (ours,), (theirs,) = (onnxruntime.InferenceSession(each).run(None, feeds) for each in (left, right))
    return np.allclose(ours, theirs, atol=1e-4)


def converted(block):
    return convert(netloupe.load(block.traced())).SerializeToString()


@pytest.mark.parametrize("name", BLOCKS)
def test_every_converter_and_our_own_give_the_same(name):
    block = BLOCKS[name]
    ours = converted(block)
    for file in (ours, *map(block.exported, STYLES)):
        assert agree(ours, file, block.feeds())
        for result in (diff(block.traced(), file), diff(file, block.traced())):
            assert (lines(result), result.verdict) == ([], "same")


def nudged(block, name):
    weight = block.weights[name].copy()
    weight.flat[3] += 0.1
    return replace(block, weights={name: weight})


def only_change(block, wrong):
    """The traced model's operators or modules where they differ, and what is said of that."""
    assert not agree(block.exported("old"), wrong, block.feeds())
    result = diff(block.traced(), wrong)
    assert diff(wrong, block.traced()).verdict == "different"
    ((match,), (), ()) = result.changed, result.removed, result.added
    return {each for layer in match.left for each in (layer.op, layer.name)}, list(map(str, match.changes))


@pytest.mark.parametrize("style", STYLES)
def test_a_wrong_setting_is_one_difference_at_its_layer(style):
    block, causal = Block(), Block("causal")
    for right, wrong, layer, text in (
        (block, replace(block, scale=0.5).exported(style), ATTENTION, "scale: 0.4 → 0.5"),
        (block, replace(block, epsilon=0.1).exported(style), "layer_norm", "epsilon: 0.01 → 0.1"),
        (causal, Block("none").exported(style), ATTENTION, "operation: x + mask → none"),
        (causal, causal.exported(style, hidden=-2.0), ATTENTION, "mask: 15 of 36 values differ"),
        (causal, causal.exported(style, inverts=True), ATTENTION, "mask: 36 of 36 values differ"),
        (block, block.exported(style, inverts=True), ATTENTION, "added where true: 0 → -inf"),
        (block, block.exported(style, hidden=-2.0), ATTENTION, "added where false: -inf → -2"),
        (block, Block("none").exported(style), ATTENTION, "operation: mask → none"),
    ):
        layers, changes = only_change(right, wrong)
        assert layer in layers
        assert changes[0].startswith(text)


@pytest.mark.parametrize("style", ["old", "litert"])
@pytest.mark.parametrize("weight", ["query", "key", "value", "query_bias", "value_bias"])
def test_a_wrong_weight_is_one_difference_at_its_layer(style, weight):
    layers, changes = only_change(Block(), nudged(Block(), weight).exported(style))
    assert weight.removesuffix("_bias") in layers
    assert changes[0].startswith("bias: 1 of 16" if weight.endswith("bias") else "weight: 1 of 256")


@pytest.mark.parametrize("weight", ["gain", "shift"])
def test_a_wrong_weight_of_a_norm_that_is_folded_is_found_there_first(weight):
    result = diff(Block().traced(), nudged(Block(), weight).exported("litert"))
    assert result.first.left[0].op == "layer_norm"


def test_the_other_heads_of_keys_are_a_difference():
    block = Block(key_heads=2)
    swapped = {name: np.roll(block.weights[name], 4, axis=0) for name in ("key", "key_bias")}
    assert "key" in only_change(block, replace(block, weights=swapped).exported("old"))[0]


def test_a_query_that_sees_no_key_is_an_assumption_across_formats_and_a_change_in_one():
    block = Block()
    blind = block.feeds() | {"seen": np.zeros((1, 1, 1, STEPS), bool)}
    for style in STYLES:
        has_note = any("sees none" in note for note in diff(block.traced(), block.exported(style)).notes)
        assert has_note != agree(converted(block), block.exported(style), blind)
    expected = [["a query that sees no key: zeros → equal weights"]]
    assert lines(diff(block.exported("old"), block.exported("dynamo"))) == expected


@pytest.mark.parametrize(("diagonal", "verdict"), [(0, "same"), (-1, "different")])
def test_a_constant_mask_tells_whether_some_query_sees_no_key(diagonal, verdict):
    files = []
    for hidden in (-np.inf, LOWEST):
        net = Net()
        net("Softmax", net("Where", np.tri(4, k=diagonal, dtype=bool), "x", hidden))
        files.append(net.file({"x": [4, 4]}))
    assert agree(*files, {"x": np.eye(4, dtype=np.float32)}) == (verdict == "same")
    assert diff(*files).verdict == verdict


@pytest.mark.parametrize(("axis", "verdict"), [(-1, "same"), (0, "different")])
def test_the_guard_of_core_aten(axis, verdict):
    spelled_out = f"""
        is_seen = torch.any(torch.logical_not(torch.eq(x, -inf)), {axis}, True)
        return torch.where(torch.logical_not(is_seen), torch.zeros_like(x), torch.softmax(x, -1))
    """
    bodies = "return torch._safe_softmax(x, -1)", spelled_out
    safe, other, plain = (scripted(body, examples=[example(4, 4)]) for body in (*bodies, "return torch.softmax(x, -1)"))
    assert diff(safe, other).verdict == verdict
    assert lines(diff(safe, plain)) == [["a query that sees no key: zeros → undefined values"]]


def test_a_run_blames_no_layer_for_numbers_that_were_moved_into_kernels():
    block = Block("causal")
    result = netloupe.diff(netloupe.load(block.traced()), netloupe.load(block.exported("litert")), run=True)
    measured = [match.accuracy.accumulated.snr for match in result.run.ranking if match.accuracy.accumulated]
    assert result.verdict == "same"
    assert min(measured) > 100
