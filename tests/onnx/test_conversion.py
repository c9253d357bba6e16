"""ONNX to ONNX through the operations, against ONNX Runtime on the original.

The target opset always differs from the model's, since that is when layers go through their lowerings.
"""

import random
import re

import numpy as np
import onnx
import pytest

import netloupe
from netloupe import ops
from netloupe.inference import lowering_of
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, op_types, run
from tests.onnx import builders
from tests.onnx.builders import function, graph, info, model, node, tensor, weight
from tests.onnx.random_layers import MAKERS, random_model

SEEDS = 25


def converted_from(proto, opset):
    """To another opset than the model's: this one, or a later one that the refusal asks for."""
    own = proto.opset_import[0].version
    try:
        return convert(netloupe.load(proto), opset=opset + (opset == own))
    except netloupe.ModelError as error:
        if not (needed := max(map(int, re.findall(r"needs opset (\d+)", str(error))), default=0)) > opset:
            raise
        return converted_from(proto, needed)


def assert_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if result.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-4)
        else:  # a runtime's integer kernels may round a near tie the other way
            np.testing.assert_allclose(
                result.astype(int), wanted.astype(int), rtol=0, atol=int("int8" in result.dtype.name)
            )


def check_random_layer(family, seed):
    proto, feed = random_model(family, seed)
    expected, opened = run(proto, *feed), netloupe.load(proto)
    symbols = {
        dim: size
        for x, a in zip(opened.graph.inputs, feed, strict=True)
        for dim, size in zip(x.shape, a.shape, strict=True)
        if isinstance(dim, str)
    }
    is_fixed = (
        not symbols and all(array.dtype != np.int64 and array.ndim for array in feed[1:]) and family != "resizing"
    )
    for value, array in zip(opened.graph.outputs, expected, strict=True):
        sizes = [max(eval(dim, {}, symbols), 0) if isinstance(dim, str) else dim for dim in value.shape]
        assert all(
            size == real or (size is None and not is_fixed) for size, real in zip(sizes, array.shape, strict=True)
        )
        assert value.dtype == array.dtype.name
    # ONNX Runtime lacks these from opset 22 on, and an old one lacks more.
    lacks_newer = proto.graph.node[0].op_type in ("GlobalLpPool", "RoiAlign")
    newest = 20 if lacks_newer or IS_OLD_RUNTIME else 23
    assert_same(run(converted_from(proto, random.Random(seed).randint(13, newest)), *feed), expected)


@pytest.mark.parametrize("family", MAKERS)
def test_random_layers_have_the_runtimes_shapes_and_results(family):
    if IS_OLD_RUNTIME and family in ("attention", "pooling"):
        pytest.skip(OLD_RUNTIME)
    for seed in range(SEEDS):
        try:
            check_random_layer(family, seed)
        except Exception as error:
            raise AssertionError(onnx.printer.to_text(random_model(family, seed)[0].graph)) from error


def check(proto, *feed, opset=17):
    converted = converted_from(proto, opset)
    assert_same(run(converted, *feed), run(proto, *feed))
    return converted


X = np.random.default_rng(0).normal(size=(2, 4)).astype(np.float32)


def test_a_classifier_keeps_its_free_batch_and_needs_no_shape_arithmetic():
    converted = check(builders.classifier(), np.random.default_rng(0).normal(size=(3, 3, 8, 8)).astype(np.float32))
    assert op_types(converted) == ["Conv", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax"]


def test_a_quantised_weight_keeps_its_codes():
    converted = check(builders.quantized(), np.linspace(-9, 9, 48, dtype=np.float32).reshape(1, 3, 4, 4))
    assert {item.name: item.data_type for item in converted.graph.initializer}["w"] == onnx.TensorProto.INT8


@pytest.mark.parametrize("condition", [True, False])
def test_branches_read_outer_values_and_weights(condition):
    product, copy = [node("MatMul", ["x", "w"], ["a"])], [node("Relu", ["x"], ["b"])]
    assert "If" in op_types(check(builders.branches(None, product, copy, [weight("w", 4, 4)]), X, np.array(condition)))
    assert "If" not in op_types(check(builders.branches(condition, product, copy, [weight("w", 4, 4)]), X))


def test_a_body_reads_a_weight_that_is_dequantised_outside():
    proto = builders.loop(
        [node("MatMul", ["state", "real"], ["next"])], 2, [weight("w", 4, 4, dtype=np.int8), tensor("s", 0.1)]
    )
    proto.graph.node.insert(0, node("DequantizeLinear", ["w", "s"], ["real"]))
    check(proto, X)


def test_a_loop_whose_state_grows():
    step = [node("Concat", ["state", "x"], ["next"], axis=0), node("ReduceSum", ["next"], ["sum"], keepdims=0)]
    proto = builders.loop(step)
    proto.graph.node[0].attribute[0].g.output[2].name = "sum"
    check(proto, X)


def test_a_scan_backward_along_another_axis():
    body = graph(
        [node("Add", ["sum", "column"], ["next"]), node("Neg", ["next"], ["each"])],
        [info("sum", [2]), info("column", [2])],
        outputs=["next", "each"],
    )
    settings = {"num_scan_inputs": 1, "scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    check(
        model(
            [node("Scan", ["zero", "x"], ["y", "z"], body=body, **settings)],
            {"x": [2, 4]},
            [tensor("zero", [0.0, 0.0])],
        ),
        X,
    )


def test_functions_are_written_out_with_their_attributes():
    assert op_types(check(builders.calls(), X[:, :3])) == ["Concat", "Concat"]
    clip = function("Low", [node("Clip", ["x", "low"], ["y"])], inputs=("x", "low"))
    check(model([node("Low", ["x"], ["y"], domain="local")], {"x": [2, 4]}, functions=[clip]), X)


@pytest.mark.parametrize("shape", [[4], [3, 2, 4]])
def test_a_filled_tensor(shape):
    nodes = [node("ConstantOfShape", ["s"], ["full"], value=tensor("", [1.5])), node("Add", ["x", "full"], ["y"])]
    check(model(nodes, {"x": [2, 4]}, [tensor("s", shape)]), X)


def test_a_sequence_between_layers():
    nodes = [
        node("SplitToSequence", ["x"], ["all"], axis=1),
        node("SequenceErase", ["all"], ["rest"]),
        node("ConcatFromSequence", ["rest"], ["y"], axis=0),
    ]
    check(model(nodes, {"x": [2, 4]}), X)


def test_broadcasting_before_opset_7_lines_up_with_any_axis():
    proto = model(
        [node("Sub", ["x", "w"], ["y"], broadcast=1, axis=0)], {"x": [2, 4]}, [tensor("w", [1.0, 2.0])], opset=6
    )
    assert_same(run(converted_from(proto, 17), X), [X - np.float32([[1], [2]])])


@pytest.mark.parametrize(
    ("family", "kind"), [("quantized_convolution", ops.Conv), ("quantized_product", ops.MatMul | ops.Dense)]
)
def test_analyses_see_the_products_in_quantised_layers(family, kind):
    for seed in range(12):
        (layer,) = netloupe.load(random_model(family, seed)[0]).graph.nodes
        assert any(lowering_of(layer).steps_of(kind))


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (node("RandomUniformLike", ["x"], ["y"]), "random numbers"),
        (node("Relu", ["x"], ["y"], slope=0.1), "attribute slope"),
        (node("Trilu", ["x"], ["y"]), "needs opset 14"),
        (node("Normalizer", ["x"], ["y"], domain="ai.onnx.ml"), "only its shapes"),
    ],
)
def test_what_can_not_be_converted_exactly_is_refused(layer, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(netloupe.load(model([layer], {"x": [2, 4]})), opset=13)
