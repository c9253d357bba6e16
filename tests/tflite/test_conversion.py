"""Whole models as ONNX: their form, control flow, variables and encoded weights."""

import numpy as np
import onnx
import pytest

import netloupe
from tests.convert.running import convert, op_types
from tests.tflite import builders
from tests.tflite.builders import File, affine, noise, schema
from tests.tflite.comparing import assert_agrees
from tests.tflite.quantizing import quantize
from tests.tflite.random_layers import random_feeds, random_layer


def initializer_types(converted):
    return {tensor.name: onnx.TensorProto.DataType.Name(tensor.data_type) for tensor in converted.graph.initializer}


def test_a_classifier_has_one_transpose_and_keeps_its_batch_free():
    converted = assert_agrees(builders.classifier(batch=-1), [{"image": noise(3, 8, 6, 2)}])
    assert op_types(converted) == ["Transpose", "Conv", "Clip", "Conv", "ReduceMean", "Gemm", "Softmax"]
    assert {"conv", "depthwise", "mean", "dense", "scores"} <= {node.name for node in converted.graph.node}
    assert not converted.graph.input[0].type.tensor_type.shape.dim[0].HasField("dim_value")


def test_a_computed_target_follows_the_inputs_size():
    assert_agrees(builders.flattening(), [{"x": noise(5, 7, 3)}])


@pytest.mark.parametrize("op", ["TRANSPOSE_CONV", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_an_image_of_any_size_is_doubled(op):
    net = File().main
    x = net.input("x", (-1, -1, -1, 2))
    size = net.op("SHAPE", [x], net.tensor("size", (4,), "int32"), "Shape", out_type=schema.TensorType.INT32)
    size = net.op("MUL", [size, [1, 2, 2, 1]], net.tensor("doubled", (4,), "int32"), "Mul")
    if op == "TRANSPOSE_CONV":
        y = net.op(op, [size, noise(2, 3, 4, 2), x], None, "TransposeConv", stride_h=2, stride_w=2)
    else:
        size = net.op("SLICE", [size, [1], [2]], net.tensor("sides", (2,), "int32"))
        y = net.op(op, [x, size], None, op.title().replace("_", ""), half_pixel_centers=True)
    converted = assert_agrees(net.returns(y), [{"x": noise(2, 5, 3, 2)}])
    assert {"ConvTranspose", "Resize"} & set(op_types(converted))


@pytest.mark.parametrize("options", [{}, {"shrink_axis_mask": 1}, {"offset": True}, {"end_mask": 3}])
def test_a_strided_slice_from_a_computed_begin(options):
    net = File().main
    inputs = [net.input("x", (5, 6)), net.input("begin", (2,), "int32"), [3, 4], [1, 2]]
    file = net.returns(net.op("STRIDED_SLICE", inputs, None, "StridedSlice", **options))
    assert_agrees(file, [{"x": noise(5, 6), "begin": np.int32(begin)} for begin in ([1, 2], [-4, -5])])


def test_both_branches():
    rounds = [{"which": np.array([which]), "x": noise(2, 4)} for which in (True, False)]
    assert "If" in op_types(assert_agrees(builders.branches(), rounds))


def test_a_case_takes_its_last_branch_for_any_other_index():
    file = File()
    for op in ("TANH", "NEG", "ABS"):
        branch = file.subgraph(op)
        branch.returns(branch.op(op, [branch.input("a", (3,))], branch.tensor("b", (3,))))
    net = file.main
    inputs = [net.input("index", (), "int32"), net.input("x", (3,))]
    net.returns(
        net.op("STABLEHLO_CASE", inputs, net.tensor("y", (3,)), "StablehloCase", branch_subgraph_indices=[1, 2, 3])
    )
    assert_agrees(file, [{"index": np.array(index, np.int32), "x": noise(3)} for index in (0, 1, 2, -1, 7)])


@pytest.mark.parametrize("grows", [False, True])
def test_a_loop(grows):
    assert "Loop" in op_types(assert_agrees(builders.loop(grows), [{"x": noise(2, 4)}]))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_variable_starts_as_the_setup_leaves_it_and_is_handed_on(dtype):
    """The output is the last three inputs."""
    file, codes = File(), {"quantization": affine([0.5], [3])} if dtype == "int8" else {}
    setup, net = file.subgraph("setup"), file.main

    def handle(graph):
        return graph.op("VAR_HANDLE", [], graph.tensor("handle", (), "resource"), "VarHandle", shared_name="past")

    setup.op("ASSIGN_VARIABLE", [handle(setup), setup.constant("first", np.array([7, 8], dtype), **codes)], [])
    net.op("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=1)
    past = net.op("READ_VARIABLE", [variable := handle(net)], net.tensor("read", (2,), dtype, **codes))
    inputs = [past, net.input("x", (1,), dtype, **codes)]
    joined = net.op("CONCATENATION", inputs, net.tensor("y", (3,), dtype, **codes), "Concatenation")
    net.op("ASSIGN_VARIABLE", [variable, net.op("SLICE", [joined, [1], [2]], net.tensor("", (2,), dtype, **codes))], [])
    converted = assert_agrees(net.returns(joined), [{"x": np.array([number], dtype)} for number in range(4)])
    assert [[port.name for port in side] for side in (converted.graph.input, converted.graph.output)] == [
        ["x", "past"],
        ["y", "past/next"],
    ]


def test_a_plain_lstm_is_one_lstm_and_its_states_are_ports():
    net = File().main
    matrices = [noise(4, width, seed=seed) for width in (3, 4) for seed in range(4)]
    states = [net.tensor(name, (2, 4), is_variable=True) for name in ("hidden", "cell")]
    inputs = [net.input("x", (2, 5, 3)), *matrices, *[None] * 3, *[noise(4)] * 4, None, None, *states]
    file = net.returns(
        net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, None, "UnidirectionalSequenceLSTM", fused_activation_function=4)
    )
    converted = assert_agrees(file, [{"x": noise(2, 5, 3, seed=seed)} for seed in range(3)])
    assert op_types(converted).count("LSTM") == 1
    assert [port.name for port in converted.graph.output][1:] == ["hidden/next", "cell/next"]


@pytest.mark.parametrize(
    ("file", "dtype"),
    [(builders.per_channel("int8"), "INT8"), (builders.per_channel("int4"), "INT4"), (builders.blockwise(), "INT4")],
)
def test_quantized_weights_keep_their_codes(file, dtype):
    """The identity is rounded without loss."""
    identity = np.eye(file.main.table.tensors[0].shape[0], dtype=np.float32)
    assert initializer_types(assert_agrees(file, [{"x": identity}]))["weight"] == dtype


def test_a_sparse_weight_becomes_dense():
    file = builders.sparse(np.kron(np.eye(2), noise(2, 4)).astype(np.float32), (2, 2))
    assert op_types(assert_agrees(file, [{"x": noise(4, 8)}])) == ["Add"]


def test_quantizing_requantizing_and_dequantizing():
    net = File().main
    x = net.op("QUANTIZE", [net.input("x", (50,))], net.tensor("a", (50,), "int8", quantization=affine([0.011], [-5])))
    x = net.op("QUANTIZE", [x], net.tensor("b", (50,), "uint8", quantization=affine([0.011], [123])))
    converted = assert_agrees(net.returns(net.op("DEQUANTIZE", [x])), [{"x": noise(50)}])
    assert op_types(converted) == ["QuantizeLinear", "DequantizeLinear"] * 2


def rescaled(op, position):
    """A quantised layer, one of whose tensors has another scale than the converter would give it."""
    net, file = random_layer(op, 0)
    quantize(net, op, "int8", random_feeds(net, 0))
    operator = net.table.operators[-1]
    codes = net.table.tensors[[*operator.inputs, *operator.outputs][position]].quantization
    codes.scale = [2 * scale for scale in codes.scale]
    return file


def with_options(op, **options):
    net, file = random_layer(op, 0)
    vars(net.table.operators[-1].builtinOptions).update({builders.camel(name): item for name, item in options.items()})
    return file


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (builders.custom, "spectrum"),
        (lambda: rescaled("MAX_POOL_2D", -1), "passes codes on unchanged"),
        (lambda: rescaled("CONV_2D", 2), "the scale of its bias"),
        (lambda: with_options("CONV_2D", fused_activation_function=4), "fused activation"),
        (lambda: with_options("FULLY_CONNECTED", weights_format=1), "shuffled"),
        (lambda: with_options("LSTM", fused_activation_function=0), "reads memory"),
    ],
)
def test_what_the_runtime_computes_otherwise_is_refused(make, reason):
    with pytest.raises(netloupe.ModelError, match=reason):
        convert(make().load())
