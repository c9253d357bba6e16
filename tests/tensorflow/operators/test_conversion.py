"""The common operators, converted and run, against NumPy written from TensorFlow's definitions."""

from itertools import product

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, op_types, run
from tests.tensorflow.builders import (
    const,
    dtype,
    dtypes,
    func,
    function,
    graph,
    node,
    numbers,
    placeholder,
    shape,
    shapes,
)

IMAGE, KERNEL, BIAS = numbers(2, 6, 5, 4), numbers(3, 2, 4, 2, seed=1), numbers(2, seed=2)
STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def one_layer(op, x, *constants, **attributes):
    """Its first input is fed, with a free batch. Lists stand for constants of int32."""
    arrays = [np.int32(each) if isinstance(each, list | int) else each for each in constants]
    names = [f"c{index}" for index in range(len(arrays))]
    fed = placeholder("x", (None, *x.shape[1:]), x.dtype.name)
    return netloupe.load(graph(fed, *map(const, names, arrays), node("y", op, "x", *names, **attributes)))


def assert_gives(model, x, expected):
    result = run(convert(model, end=["y"]), x)[0]
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)


def windows(x, size, stride, padding, fill=0.0):
    """Batch × rows × columns × channels × the window's rows × its columns."""
    padded = np.pad(x, [(0, 0), *padding, (0, 0)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))[:, ::stride, ::stride]


SAME = windows(IMAGE, (3, 2), 2, [(0, 1), (0, 1)])
CONVOLVED = np.einsum("nyxihw,hwio->nyxo", SAME, KERNEL)
DEPTHWISE = np.einsum("nyxchw,hwcm->nyxcm", SAME, KERNEL).reshape(2, 3, 3, 8)
VECTORS = [numbers(4, seed=seed) ** 2 for seed in range(4)]
MATRIX = numbers(2, 4, seed=3)
LAYERS = {
    "Conv2D": (IMAGE, [KERNEL], STRIDED, CONVOLVED),
    "Conv2D NCHW": (
        IMAGE.transpose(0, 3, 1, 2),
        [KERNEL],
        {"strides": [1, 1, 2, 2], "padding": "SAME", "data_format": "NCHW"},
        CONVOLVED.transpose(0, 3, 1, 2),
    ),
    "Conv2D explicit": (
        IMAGE,
        [KERNEL],
        {"strides": [1] * 4, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]},
        np.einsum("nyxihw,hwio->nyxo", windows(IMAGE, (3, 2), 1, [(2, 0), (1, 1)]), KERNEL),
    ),
    "DepthwiseConv2dNative": (IMAGE, [KERNEL], STRIDED, DEPTHWISE),
    "_FusedConv2D": (
        IMAGE,
        [KERNEL, BIAS],
        {**STRIDED, "fused_ops": ["BiasAdd", "Relu6"]},
        (CONVOLVED + BIAS).clip(0, 6),
    ),
    "_FusedConv2D slopes": (
        IMAGE,
        [KERNEL, BIAS, -BIAS],
        {**STRIDED, "fused_ops": ["BiasAdd", "Prelu"]},
        np.where(CONVOLVED + BIAS < 0, -BIAS, 1) * (CONVOLVED + BIAS),
    ),
    "FusedDepthwiseConv2dNative": (IMAGE, [KERNEL], {**STRIDED, "fused_ops": ["NoOp", "Relu"]}, DEPTHWISE.clip(0)),
    "_FusedMatMul": (
        IMAGE[0, 0],
        [MATRIX, BIAS],
        {"transpose_b": True, "fused_ops": ["BiasAdd", "Tanh"]},
        np.tanh(IMAGE[0, 0] @ MATRIX.T + BIAS),
    ),
    "Prelu": (IMAGE, [VECTORS[0].reshape(1, 1, 4)], {}, np.where(IMAGE < 0, IMAGE * VECTORS[0], IMAGE)),
    "MaxPool": (
        IMAGE,
        [],
        {**STRIDED, "ksize": [1, 3, 2, 1]},
        windows(IMAGE, (3, 2), 2, [(0, 1), (0, 1)], -np.inf).max((4, 5)),
    ),
    "AvgPool": (
        IMAGE,
        [],
        {**STRIDED, "ksize": [1, 3, 2, 1]},
        np.nanmean(windows(IMAGE, (3, 2), 2, [(0, 1), (0, 1)], np.nan), (4, 5)),
    ),
    "FusedBatchNormV3": (
        IMAGE,
        VECTORS,
        {"is_training": False},
        (IMAGE - VECTORS[2]) / np.sqrt(VECTORS[3] + 1e-4) * VECTORS[0] + VECTORS[1],
    ),
    "FusedBatchNormV3 in training by default": (
        IMAGE,
        VECTORS,
        {},
        (IMAGE - IMAGE.mean((0, 1, 2))) / np.sqrt(IMAGE.var((0, 1, 2)) + 1e-4) * VECTORS[0] + VECTORS[1],
    ),
    "BatchNormWithGlobalNormalization": (
        IMAGE,
        VECTORS,
        {"variance_epsilon": 0.5, "scale_after_normalization": False},
        (IMAGE - VECTORS[0]) / np.sqrt(VECTORS[1] + 0.5) + VECTORS[2],
    ),
    "TopK": (IMAGE, [], {"k": 2}, np.sort(IMAGE)[..., :-3:-1]),
    "BiasAdd NCHW": (IMAGE, [numbers(6)], {"data_format": "NCHW"}, IMAGE + numbers(6)[:, None, None]),
    "LeakyRelu": (IMAGE, [], {}, np.maximum(IMAGE, IMAGE * np.float32(0.2))),
    "DivNoNan": (IMAGE, [np.float32([2, 0, 1, 0])], {}, IMAGE * np.float32([0.5, 0, 1, 0])),
    "FloorMod": (np.int32([7, -7]), [3], {}, np.int32([1, 2])),
    "TruncateMod": (np.int32([7, -7]), [3], {}, np.int32([1, -1])),
    "Mean": (IMAGE, [[1, 2]], {"keep_dims": True}, IMAGE.mean((1, 2), keepdims=True)),
    "ArgMax": (IMAGE, [-1], {"output_type": dtype("int32")}, IMAGE.argmax(-1).astype("int32")),
    "StridedSlice": (
        IMAGE,
        [[0, 0, -1], [0, 0, 0], [1, 1, -2]],
        {"ellipsis_mask": 1, "new_axis_mask": 2, "end_mask": 4},
        IMAGE[..., None, ::-2],
    ),
    "StridedSlice of one index": (IMAGE, [[1], [2], [1]], {"begin_mask": 1, "shrink_axis_mask": 1}, IMAGE[1]),
    "GatherV2": (IMAGE, [[3, 0], 2], {}, IMAGE[:, :, [3, 0]]),
    "MatrixBandPart": (IMAGE, [-1, 0], {}, np.tril(IMAGE)),
    "ExtractImagePatches": (
        IMAGE,
        [],
        {**STRIDED, "ksizes": [1, 3, 2, 1], "rates": [1] * 4},
        SAME.transpose(0, 1, 2, 4, 5, 3).reshape(2, 3, 3, 24),
    ),
    "CropAndResize": (IMAGE, [np.float32([[0, 0.25, 0.4, 0.75]]), [1], [3, 3]], {}, IMAGE[1:, :3, 1:4]),
    "NonMaxSuppressionV3": (
        np.float32([[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]),
        [np.float32([0.5, 0.9, 0.6]), 3, np.float32(0.5), np.float32(0)],
        {},
        np.int32([1, 2]),
    ),
    "FakeQuantWithMinMaxArgs": (
        IMAGE,
        [],
        {"min": -1.0, "max": 0.75, "num_bits": 3},
        np.round(IMAGE.clip(-1, 0.75) * 4) / 4,
    ),
    "Dequantize": (np.uint8([0, 51, 255]), [np.float32(-1), np.float32(4)], {}, np.float32([-1, 0, 4])),
}


@pytest.mark.parametrize("name", LAYERS)
def test_one_layer(name):
    x, constants, attributes, expected = LAYERS[name]
    assert_gives(one_layer(name.split()[0], x, *constants, **attributes), x, expected)


def test_a_transposed_convolution_is_the_gradient_of_a_convolution():
    expected = np.zeros((2, 7, 6, 4), "float32")
    for row, column in product(range(3), repeat=2):
        expected[:, 2 * row : 2 * row + 3, 2 * column : 2 * column + 2] += np.einsum(
            "no,hwio->nhwi", CONVOLVED[:, row, column], KERNEL
        )
    layer = node("y", "Conv2DBackpropInput", "sizes", "w", "x", **STRIDED)
    model = netloupe.load(
        graph(placeholder("x", CONVOLVED.shape), const("sizes", np.int32(IMAGE.shape)), const("w", KERNEL), layer)
    )
    assert model.macs == 2 * 3 * 3 * KERNEL.size
    assert_gives(model, CONVOLVED, expected[:, :6, :5])


def test_a_fused_step_that_is_not_known_is_refused():
    with pytest.raises(netloupe.ModelError, match="fused step Mystery"):
        convert(one_layer("_FusedConv2D", IMAGE, KERNEL, BIAS, **STRIDED, fused_ops=["BiasAdd", "Mystery"]))


def test_an_embedded_program_has_its_stated_shape_but_no_cost():
    program = node("y", "XlaCallModule", "x", Tout=dtypes("int32"), Sout=shapes((2, 7)))
    model = netloupe.load(graph(placeholder("x", (2, 3)), program))
    assert (model.graph.outputs[0].shape, model.graph.outputs[0].dtype) == ((2, 7), "int32")
    assert [layer.name for layer in model.uncounted] == ["y"]


def recurrence(dims, comparison="Less"):
    """h = tanh(x[t] + h·w) for each step t, kept in a list whose items have no stated shape."""
    carried = {"t": "int32", "limit": "int32", "inputs": "variant", "results": "variant", "h": "float32"}
    real = {"element_dtype": dtype("float32")}
    functions = [
        function("test", carried, ["test:z:0"], node("test", comparison, "t", "limit")),
        function("step", carried, ["next:z:0", "limit", "inputs", "write:output_handle:0", "state:y:0"],
            const("one", np.int32(1)), const("any", np.int32(-1)), const("w", KERNEL[:2, :, :, 0].reshape(4, 4)),
            node("next", "AddV2", "t", "one:output:0"),
            node("read", "TensorListGetItem", "inputs", "t", "any:output:0", **real),
            node("product", "MatMul", "h", "w:output:0"),
            node("sum", "AddV2", "read:item:0", "product:product:0"),
            node("state", "Tanh", "sum:z:0"),
            node("write", "TensorListSetItem", "results", "t", "state:y:0", **real)),
    ]  # fmt: skip
    return netloupe.load(graph(
        placeholder("x", dims), const("zero", np.int32(0)), const("any", np.int32(-1)),
        node("sizes", "Shape", "x"),
        node("size", "Unpack", "sizes", num=3),
        node("state_sizes", "Pack", "size:1", "size:2", N=2),
        const("nothing", np.float32(0)),
        node("first", "Fill", "state_sizes", "nothing"),
        node("inputs", "TensorListFromTensor", "x", "any", **real),
        node("results", "TensorListReserve", "any", "size", **real),
        node("loop", "While", "zero", "size", "inputs", "results", "first",
            cond=func("test"), body=func("step"), T=dtypes(*carried.values())),
        node("y", "TensorListStack", "loop:3", "any", **real),
        functions=functions,
    ))  # fmt: skip


def test_a_loop_over_a_list_converts_with_free_sizes():
    states = [np.zeros((5, 4), "float32")]
    for step in IMAGE[0]:
        states.append(np.tanh(step + states[-1] @ KERNEL[:2, :, :, 0].reshape(4, 4)))
    assert_gives(recurrence((None, None, 4)), IMAGE[0], np.stack(states[1:]))


@pytest.mark.parametrize(("comparison", "steps"), [("Less", 6), ("LessEqual", 7), ("NotEqual", None)])
def test_the_steps_of_a_counting_loop_are_counted(comparison, steps):
    model = recurrence((6, 5, 4), comparison)
    assert model.graph.nodes[-1].outputs[0].shape == (6, 5, 4)
    assert model.macs == (steps and steps * 5 * 16)


def branched(condition, *sides):
    """Merges the first and the last of `sides`, which may read the two outputs of a Switch."""
    switch = node("switch", "Switch", "x", "condition")
    nodes = [node(name, op, *inputs, **attributes) for name, op, inputs, attributes in sides]
    merge = node("y", "Merge", sides[0][0], sides[-1][0], N=2)
    return netloupe.load(
        graph(placeholder("x", (2, 4)), const("w", MATRIX.T.copy()), *condition, switch, *nodes, merge)
    )


def defaulting_to(value):
    return const("default", np.bool_(value)), node(
        "condition", "PlaceholderWithDefault", "default", dtype=dtype("bool"), shape=shape(())
    )


SHUFFLED, PRODUCT = ("shuffled", "RandomShuffle", ["switch:1"], {}), ("product", "MatMul", ["switch", "w"], {})


def test_the_side_of_a_switch_that_is_not_taken_is_not_converted():
    model = branched(defaulting_to(False), PRODUCT, SHUFFLED)
    assert (model.macs, op_types(convert(model, end=["y"]))[0]) == (16, "MatMul")
    assert_gives(model, MATRIX, MATRIX @ MATRIX.T)


def test_the_side_of_a_switch_that_is_not_taken_has_shapes_but_no_cost():
    model = branched(defaulting_to(True), PRODUCT, SHUFFLED)
    sizes = {layer.name: layer.outputs[0].shape for layer in model.graph.nodes}
    assert (model.macs, sizes["product"], sizes["y"]) == (0, (2, 2), (2, 4))
    with pytest.raises(netloupe.ModelError, match=r"shuffled .* random numbers"):
        convert(model, end=["y"])


@pytest.mark.parametrize("value", [False, True])
def test_a_side_that_gives_a_constant(value):
    model = branched(defaulting_to(value), ("fixed", "Neg", ["w"], {}), ("computed", "Neg", ["switch:1"], {}))
    converted = convert(model, end=["y"])
    np.testing.assert_array_equal(
        run(converted, *[MATRIX][: len(converted.graph.input)])[0], -MATRIX if value else -MATRIX.T
    )


def test_a_switch_whose_condition_is_fed_is_refused():
    model = branched([placeholder("condition", (), "bool")], PRODUCT, ("other", "Neg", ["switch:1"], {}))
    assert model.graph.nodes[-1].outputs[0].shape == (2, None)
    with pytest.raises(netloupe.ModelError, match="condition is not known"):
        convert(model, end=["y"])
