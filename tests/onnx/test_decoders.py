"""Whole decoders with a cache: their shapes and MACs in free sizes, against ONNX Runtime and the definition."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import netloupe
from netloupe import ops
from netloupe.inference import lowering_of
from netloupe.ops.caches import implied_sizes
from tests.convert.running import convert, op_types, run
from tests.onnx import decoders
from tests.onnx.builders import graph, info, model, node, tensor, weight
from tests.onnx.decoders import BATCH, LENGTH, PAST, TINY, TOTAL, Sizes
from tests.onnx.single_layers import needs_recent_runtime

MIXTURE = Sizes(experts=4, window=3)
CALLS = [(2, 5, 0), (3, 1, 9), (1, 4, 6)]


def with_names(proto, names):
    """The same model, with other names for sizes of its inputs."""
    for each in proto.graph.input:
        for axis, dim in enumerate(each.type.tensor_type.shape.dim):
            if name := names.get((each.name.partition(".")[0], axis)):
                dim.dim_param = name
    return proto


MODELS = {
    "fused": (decoders.fused, TINY),
    "named head size": (lambda: with_names(decoders.fused(), {("past_key_values", 3): "kv_cache_dim"}), TINY),
    "mixture": (lambda: decoders.fused(MIXTURE), MIXTURE),
    "unfused": (decoders.unfused, TINY),
    "mask of a total": (lambda: with_names(decoders.unfused(), {("attention_mask", 1): TOTAL}), TINY),
}


def at(dim, batch, length, past):
    sizes = {BATCH: batch, LENGTH: length, PAST: past, TOTAL: past + length}
    return eval(dim, {}, sizes) if isinstance(dim, str) else dim


@needs_recent_runtime
@pytest.mark.parametrize("name", MODELS)
def test_every_layer_has_the_runtimes_shapes_and_the_macs_of_the_definition(name):
    build, sizes = MODELS[name]
    proto = build()
    layers = netloupe.load(proto).graph.nodes
    values = [value for layer in layers for value in layer.outputs if not value.absent]
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.helper.make_empty_tensor_value_info(value.name) for value in values)
    for call in CALLS:
        arrays = run(proto, *decoders.feed(proto, *call).values())
        assert [tuple(at(dim, *call) for dim in value.shape) for value in values] == [each.shape for each in arrays]
        assert sum(at(lowering_of(layer).macs, *call) for layer in layers) == sizes.macs(*call)
    assert [finding for finding in netloupe.check(netloupe.load(build())) if finding.severity == "error"] == []


def test_heads_window_and_cache_can_be_read_from_the_operations():
    opened = netloupe.load(with_names(decoders.fused(MIXTURE), {("past_key_values", 3): "kv_cache_dim"}))
    lowered = lowering_of(next(layer for layer in opened.graph.nodes if layer.kind == "attention"))
    ((op, step),) = lowered.steps_of(ops.Attention)
    assert (op.window, step.inputs[0].shape[1], step.inputs[1].shape[1:]) == (3, 4, (2, TOTAL, 16))
    assert [step.inputs[0].index for _, step in lowered.steps_of(ops.WriteCache)] == [3, 4]
    assert implied_sizes(lowered) == {"kv_cache_dim": 16}


@needs_recent_runtime
def test_a_fused_decoder_converts_to_standard_operators():
    proto = decoders.fused(MIXTURE)
    converted = convert(netloupe.load(proto), opset=22)
    assert {each.domain for each in converted.graph.node} == {""}
    for call in CALLS:
        arrays = decoders.feed(proto, *call).values()
        for result, wanted in zip(run(converted, *arrays), run(proto, *arrays), strict=True):
            np.testing.assert_allclose(result, wanted, atol=1e-4)


def test_a_total_that_is_only_known_while_it_runs_is_the_past_and_the_new_tokens(shared):
    opened = netloupe.load(shared / "samples/grouped-query-attention/m.onnx")
    assert [value.shape for value in opened.graph.outputs] == [(1, 4, 64), (1, 2, 4, 16), (1, 2, 4, 16)]
    assert (opened.macs, list(opened.uncounted)) == (2 * 4 * 4 * 64, [])


def test_a_diff_looks_inside_attention_at_the_head_size_that_it_needs():
    def opened(**changes):
        sizes = Sizes(layers=1, heads=2, kv_heads=1, head_size=80, **changes)
        return netloupe.load(with_names(decoders.fused(sizes), {("past_key_values", 3): "kv_cache_dim"}))

    assert netloupe.diff(opened(), opened()).verdict == "same"
    assert netloupe.diff(opened(), opened(window=4)).verdict == "different"


def sliced(shape, start, end, is_table=False):
    """The length of x[start:end] along its last axis. A bound is a number, or the length of an input of that name."""
    sizes = {"length": ["length"], "past": ["past"], "keys": ["past + length"]}
    nodes = [node("Shape", [name], [f"{name} size"]) for name in sizes]
    nodes += [node("Neg", ["length size"], ["-length size"]), node("Slice", ["x", "zero", "four", "zero"], ["rows"])]
    bounds = [f"{bound} size" if isinstance(bound, str) else f"bound {i}" for i, bound in enumerate((start, end))]
    stored = [tensor(f"bound {i}", [bound]) for i, bound in enumerate((start, end)) if isinstance(bound, int)]
    stored += [tensor("zero", [0]), tensor("one", [1]), tensor("four", [4])]
    nodes.append(node("Slice", ["rows", *bounds, "one"], ["y"]))
    proto = model(nodes, sizes if is_table else {**sizes, "x": shape}, stored + [weight("x", 8, 64)] * is_table)
    return netloupe.load(proto).graph.outputs[0].shape[1]


@pytest.mark.parametrize(
    ("arguments", "length"),
    [
        (([8, "past + length"], "-length", ops.END), "length"),
        (([8, "other"], "-length", ops.END), None),
        ((None, "past", "keys", True), "length"),
        (([8, 64], "past", "keys"), None),
        (([8, "total"], 0, "keys"), "past + length"),
        (([8, "total"], 0, "length"), None),
    ],
)
def test_slices_by_free_bounds(arguments, length):
    assert sliced(*arguments) == length


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("past + 1", "past + length", "past + length"),
        ("past + length", "total", "past + length"),
        ("length", "total", None),
        ("length + 1", "total", None),
        ("past + length", "a + b", None),
        ("past - length", "total", None),
    ],
)
def test_a_sum_of_free_sizes_is_not_stretched(first, second, result):
    proto = model([node("Add", ["a", "b"], ["y"])], {"a": [first], "b": [second]})
    assert netloupe.load(proto).graph.outputs[0].shape == (result,)


def merged():
    """As Optimum joins the first call of a decoder and the later ones."""

    def branch(*parts):
        name = f"keys of {len(parts)}"
        nodes = [node("Concat", parts, [name], axis=0), node("MatMul", [name, "w"], [f"{name} projected"])]
        return graph(nodes, outputs=[info(f"{name} projected")], name=name)

    choice = node(
        "If", ["use_cache_branch"], ["y"], then_branch=branch("past_key_values.0", "x"), else_branch=branch("x")
    )
    inputs = [
        info("x", [LENGTH, 4]),
        info("past_key_values.0", [PAST, 4]),
        info("use_cache_branch", [1], TensorProto.BOOL),
    ]
    return model([choice], inputs, [weight("w", 4, 3)])


@pytest.mark.parametrize("past", [0, 5])
def test_a_merged_decoder_has_the_figures_of_the_branch_for_its_past(past):
    opened = netloupe.load(merged(), inputs={"x": (2, 4), "past_key_values.0": (past, 4)})
    assert (opened.graph.outputs[0].shape, opened.macs) == ((past + 2, 3), (past + 2) * 12)
    assert at(lowering_of(netloupe.load(merged()).graph.nodes[0]).macs, 1, 2, past) == (past + 2) * 12
    converted = convert(opened, opset=20)
    assert "If" in op_types(converted)
    assert not converted.graph.output[0].type.tensor_type.shape.dim[0].HasField("dim_value")
    assert run(converted, np.ones((2, 4), "f"), np.ones((past, 4), "f"), np.array([False]))[0].shape == (2, 3)
