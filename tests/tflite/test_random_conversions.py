"""Random models of one layer: each conversion computes what the interpreter does, or is refused for a known reason."""

import os

import pytest

import netloupe
from tests.convert.running import op_types
from tests.tflite.comparing import assert_agrees
from tests.tflite.quantizing import FIXED_RANGES, PRODUCTS, SHARE_ONE_SCALE, codes_of, quantize, recode, recode_weight
from tests.tflite.random_layers import LAYERS, feed_the_constants, free_some_sizes, random_feeds, random_layer

SCALE = int(os.environ.get("NETLOUPE_SEEDS", "1"))
"""A factor on the number of seeds, for a longer search."""

NEVER = {"BITCAST": "as another type", "LSH_PROJECTION": "hashes", "RFFT2D": "complex numbers"}
WITH_FREE_SIZES = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "MAX_POOL_2D"), "depends on a size that is free"),
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D"), "depends on a size that is free"),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), "does not follow from its input's"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": "reads memory",
    "SQUEEZE": "is not known",
}
TAKE_COMPUTED_OPERANDS = [
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "EMBEDDING_LOOKUP",
    "PRELU",
    "RESHAPE",
    "SLICE",
    "PAD",
    "PADV2",
    "TILE",
    "RANGE",
    "FILL",
    "BROADCAST_TO",
    "BROADCAST_ARGS",
    "DYNAMIC_UPDATE_SLICE",
    "SCATTER_ND",
    "SPARSE_TO_DENSE",
    "STABLEHLO_PAD",
    "SVDF",
    "RNN",
    "LSTM",
]

QUANTIZED = [*PRODUCTS, *SHARE_ONE_SCALE, *FIXED_RANGES]
QUANTIZED += [
    "ADD",
    "SUB",
    "MUL",
    "MEAN",
    "SUM",
    "RELU",
    "RELU6",
    "LEAKY_RELU",
    "PRELU",
    "HARD_SWISH",
    "BATCH_MATMUL",
    "ABS",
    "GELU",
    "ARG_MAX",
]
NO_KERNEL = {
    "int8": (),
    "uint8": ("BATCH_MATMUL", "ABS"),
    "int16": ("DEPTH_TO_SPACE", "L2_NORMALIZATION", "LOG_SOFTMAX", "HARD_SWISH", "ARG_MAX"),
}
# These kernels interpolate in tables, or with coordinates of ten bits. The limits are in codes.
COARSE = {("RESIZE_BILINEAR", "int8"): 6, ("RESIZE_BILINEAR", "int16"): 6 * 256}
COARSE |= {(op, "int16"): 256 for op in ("SOFTMAX", "GELU", "TANH", "LOGISTIC")}


def refusal(net, seed):
    """`None` if it converts and agrees, also in later inferences."""
    try:
        assert_agrees(net.file, [random_feeds(net, seed + turn) for turn in range(2)])
    except netloupe.ModelError as error:
        return str(error)
    return None


@pytest.mark.parametrize("case", LAYERS)
def test_a_float_layer(case):
    for seed in range(3 * SCALE):
        why = refusal(random_layer(case, seed)[0], seed)
        assert why is None if case not in NEVER else why is None or NEVER[case] in why, (seed, why)


@pytest.mark.parametrize("case", [case for case in LAYERS if case not in NEVER])
def test_a_layer_with_free_sizes(case):
    for seed in range(100, 100 + SCALE):
        net, _ = random_layer(case, seed)
        free_some_sizes(net, seed)
        why = refusal(net, seed)
        assert why is None or (case in WITH_FREE_SIZES and WITH_FREE_SIZES[case] in why), (seed, why)


@pytest.mark.parametrize("case", TAKE_COMPUTED_OPERANDS)
def test_a_layer_whose_weights_and_sizes_are_computed(case):
    for seed in range(2 * SCALE):
        net, _ = random_layer(case, seed)
        feed_the_constants(net)
        assert refusal(net, seed) is None, seed


@pytest.mark.parametrize("case", ["MEAN", "TRANSPOSE", "SPLIT", "TOPK_V2", "RESIZE_BILINEAR", "MIRROR_PAD", "CUMSUM"])
def test_a_layer_whose_axes_or_counts_are_computed_is_refused(case):
    net, _ = random_layer(case, 0)
    feed_the_constants(net)
    assert any(words in refusal(net, 0) for words in ("computed while it runs", "which are not known"))


@pytest.mark.parametrize(("op", "dtype"), [(op, t) for op in QUANTIZED for t in NO_KERNEL if op not in NO_KERNEL[t]])
def test_a_quantized_layer(op, dtype):
    first = 10 * list(NO_KERNEL).index(dtype)
    for seed in range(first, first + SCALE * (3 if op in PRODUCTS else 1)):
        net, file = random_layer(op, seed)
        converted = assert_agrees(file, [quantize(net, op, dtype, random_feeds(net, seed))], COARSE.get((op, dtype), 2))
        if op in PRODUCTS:
            assert op_types(converted).count("DequantizeLinear") >= 2, "the weight keeps its codes"


@pytest.mark.parametrize("op", PRODUCTS)
def test_a_layer_with_quantized_weights_and_float_values(op):
    """The interpreter also rounds the input to 8 bits, which the conversion leaves out."""
    for seed in range(2 * SCALE):
        net, file = random_layer(op, seed)
        operator = net.table.operators[-1]
        operator.builtinOptions.fusedActivationFunction = 0  # so that the largest result tells the range of the sums
        recode_weight(net, operator.inputs[1], PRODUCTS[op][3])
        assert_agrees(file, [random_feeds(net, seed)], tolerance=0.03)


def test_a_quantized_svdf():
    dtype, scale = "int16", 1e-3
    for seed in range(2 * SCALE):
        net, file = random_layer("SVDF", seed)
        operator = net.table.operators[-1]
        x, by_feature, by_age, bias, state = operator.inputs
        operator.builtinOptions.fusedActivationFunction = 1
        rounds = [{"x": codes_of(random_feeds(net, turn)["x"], 0.05, 0, "int8")} for turn in range(6)]
        recode_weight(net, by_feature, None)
        scales = {x: ("int8", 0.05), by_age: (dtype, scale), state: (dtype, scale), operator.outputs[0]: ("int8", 0.3)}
        for index, codes in (scales | ({bias: ("int32", scale**2)} if bias >= 0 else {})).items():
            recode(net, index, *codes, 0)
        assert_agrees(file, rounds, codes=2)
