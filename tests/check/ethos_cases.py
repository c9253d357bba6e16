"""Quantised TFLite models of one or a few layers, on both sides of each limit that Arm publishes for the Ethos-U55.

Each case is (whether the published limits allow it, a function that builds it).
"""

from functools import partial

from tests.check.int8_layers import (
    LINEAR,
    NEAREST,
    arg_max,
    concat,
    dense,
    dilated_by_batches,
    matmul,
    pad,
    pad_with_value,
    pointwise,
    prelu,
    reduction,
    resize,
    sized_by_shape,
    strided,
    transpose,
    transposed,
    window,
    with_sizes,
)
from tests.tflite.builders import SAME, VALID

CONV, DEPTHWISE, AVERAGE, MAX = "CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"
CASES = {}


def case(is_allowed, make, *arguments, **settings):
    words = [make.__name__, *map(str, arguments), *(f"{key}={value}" for key, value in settings.items())]
    CASES[" ".join(words)] = is_allowed, partial(make, *arguments, **settings)


for op in (CONV, DEPTHWISE, AVERAGE, MAX):
    for dtype in ("int8", "uint8", "int16"):
        case(True, window, op, dtype=dtype, stride=(3, 3))
    case(False, window, op, stride=(4, 4), kernel=(5, 5))
    case(False, window, op, stride=(1, 4), kernel=(5, 5))
    case(op != DEPTHWISE, window, op, stride=(4, 4), kernel=(4, 4))
    case(op != DEPTHWISE, window, op, stride=(4, 4), padding=VALID)
    case(op != DEPTHWISE, window, op, size=(4, 16), stride=(4, 1), kernel=(5, 5))
    case(True, window, op, batch=2)
    case(True, window, op, batch=-1)
    case(False, window, op, size=(-1, 16))
    case(True, window, op, activation=3)
for op in (CONV, DEPTHWISE):
    case(True, window, op, dilation=(3, 2))
    case(True, window, op, size=(80, 4), kernel=(65, 1))
    case(False, window, op, computed="bias")
    case(False, window, op, dtype="int16", weight_type="int16")
    case(True, window, op, dtype="int16", bias=2**39 - 1)
    case(False, window, op, dtype="int16", bias=2**40)
case(False, window, CONV, stride=(4, 4), dilation=(2, 2), padding=VALID)
case(True, window, CONV, groups=2)
for op in (AVERAGE, MAX):
    case(True, window, op, kernel=(8, 8))
    case(op == MAX, window, op, kernel=(9, 8))
    case(op == MAX, window, op, kernel=(2, 9))
    case(True, window, op, kernel=(16, 16), padding=VALID)
    case(True, window, op, size=(256, 2), kernel=(256, 2), padding=VALID)
    case(False, window, op, size=(257, 2), kernel=(257, 2), padding=VALID)
    case(True, window, op, size=(256, 256), kernel=(256, 256), padding=VALID)
    case(False, window, op, size=(256, 257), kernel=(256, 257), padding=VALID)
for padding in (SAME, VALID):
    case(True, transposed, padding=padding)
    case(True, transposed, stride=(1, 1), padding=padding)
    case(False, transposed, stride=(3, 3), padding=padding)
case(False, transposed, extra=-1)
case(False, transposed, padding=VALID, extra=1)
case(False, transposed, stride=(1, 2))
case(False, transposed, stride=(2, 1))
case(True, transposed, size=(1, 4), kernel=(1, 3), stride=(1, 2))
case(True, transposed, size=(4, 1), kernel=(3, 1), stride=(2, 1))
case(True, dense, rows=5)
case(True, dense, width=65536, fill=127)
case(False, dense, width=65536, fill=-128)
case(False, dense, width=65537, fill=127)
case(True, dense, computed="weight")
case(False, dense, computed="weight", dtype="int16")
case(False, dense, computed="weight", width=65537)
case(False, dense, computed="bias")
case(False, dense, dtype="float32", bias_type="float32")
case(True, matmul)
case(True, matmul, constant=True)
case(False, matmul, dtype="int16")
case(False, matmul, inner=65537, columns=1)
case(False, matmul, inner=1, columns=65537)

for dtype in ("int8", "uint8", "int16", "int32", "float32"):
    is_narrow = dtype not in ("int32", "float32")
    for op, options in (("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul")):
        case(dtype != "float32", pointwise, op, dtype, options, 2)
    for op in ("ABS", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "TANH", "LOGISTIC"):
        case(is_narrow, pointwise, op, dtype)
    case(is_narrow, pointwise, "LEAKY_RELU", dtype, "LeakyRelu", alpha=0.1)
    case(is_narrow, pointwise, "MAXIMUM", dtype, None, 2)
    case(is_narrow, concat, dtype)
    case(dtype != "float32", pointwise, "NEG", dtype)
    case(dtype == "int8", pointwise, "ELU", dtype)
    case(dtype in ("int8", "uint8"), pointwise, "GELU", dtype, "Gelu")
    case(dtype in ("int8", "int16"), pointwise, "LOG", dtype)
    case(dtype in ("int8", "int16"), pointwise, "RSQRT", dtype)
    case(is_narrow, pointwise, "QUANTIZE", dtype, result="int8")
    case(dtype != "float32", with_sizes, "RESHAPE", (1, 4, 4, 4), [[1, 64]], (1, 64), dtype=dtype)
    case(dtype != "float32", reduction, "SUM", (1, 4, 4, 4), (3,), dtype=dtype)
    case(is_narrow, reduction, "REDUCE_MAX", (1, 4, 4, 4), (1,), dtype=dtype)
    case(is_narrow, with_sizes, "TILE", (1, 4), [[2, 2]], (2, 8), dtype=dtype)
    case(is_narrow, pad, "PAD", dtype=dtype)
    case(dtype != "float32", pad, "MIRROR_PAD", options="MirrorPad", dtype=dtype)
for op in ("EXP", "HARD_SWISH"):
    case(True, pointwise, op)
for op in ("SQRT", "SIN", "FLOOR", "SQUARE", "LOG_SOFTMAX"):
    case(False, pointwise, op)
case(False, pointwise, "DEQUANTIZE", result="float32")
case(False, pointwise, "ADD", "int64", "Add", 2)
case(False, pointwise, "DIV", "int8", "Div", 2)
case(True, pointwise, "SQUARED_DIFFERENCE", arity=2)
case(False, pointwise, "ADD", "int8", "Add", 2, scales=(None, None))
case(False, pointwise, "MINIMUM", arity=2, scales=(0.5, 0.25))
case(True, pointwise, "ADD", "int8", "Add", 2, shape=(2, 2, 2, 2, 2))
case(False, pointwise, "ADD", "int8", "Add", 2, shape=())
for shape, is_allowed in (((1, 10), True), ((1, 256, 256, 2), True), ((1, 256, 257, 2), False), ((65537, 2), False)):
    case(is_allowed, pointwise, "SOFTMAX", "int8", "Softmax", shape=shape, scales=(0.5, 1 / 256), beta=1.0)

case(True, reduction, "MEAN", (1, 7, 7, 8), (1, 2))
case(True, reduction, "MEAN", (-1, 7, 7, 8), (1, 2))
case(False, reduction, "MEAN", (2, 7, 7, 8), (1, 2))
case(False, reduction, "MEAN", (1, 7, 7, 8), (3,))
case(True, reduction, "MEAN", (1, 1, 7, 8), (3,))
case(True, reduction, "MEAN", (1, 7, 8), (2,))
case(False, reduction, "MEAN", (2, 7, 8), (2,))
case(True, reduction, "MEAN", (7, 8), (1,))
case(True, reduction, "MEAN", (1, 4096, 1, 2), (1,))
case(False, reduction, "MEAN", (1, 4097, 1, 2), (1,))
case(True, reduction, "MEAN", (1, 256, 256, 2), (1, 2), dtype="int16")
case(False, reduction, "MEAN", (1, 257, 256, 2), (1, 2), dtype="int16")
case(False, reduction, "REDUCE_PROD", (1, 7, 7, 8), (1,))
case(True, arg_max, (1, 4, 4, 127), -1)
case(False, arg_max, (1, 4, 4, 128), 3)
case(False, arg_max, (1, 4, 4, 8), 1)

case(True, transpose, (1, 300, 300, 300), (0, 3, 1, 2))
case(False, transpose, (1, 65537, 2, 2), (0, 2, 1, 3))
case(True, transpose, (2, 256, 256, 2), (0, 2, 1, 3))
case(False, transpose, (2, 257, 256, 2), (0, 2, 1, 3))
case(False, transpose, (1, 257, 256, 2), (1, 0, 2, 3))
case(True, transpose, (2, 3, 4, 5, 6), (4, 3, 2, 1, 0))
case(False, transpose, (1, 4, 4, 4), (0, 2, 1, 3), computed=True)
case(True, transpose, (1, 4, 4, 4), (0, 2, 1, 3), dtype="int32")
case(False, transpose, (2, 4, 4, 4), (0, 2, 1, 3), dtype="int32")
case(False, transpose, (1, 2, 2, 16385), (0, 2, 1, 3), dtype="int32")
case(True, transpose, (2, 4, 4, 4), (0, 1, 3, 2), dtype="int32")
case(True, transpose, (4, 5), (1, 0), dtype="int32")
case(False, transpose, (1, 4, 4, 4), (0, 3, 1, 2), dtype="int32")
case(True, strided, (1, 2, 3, 1))
case(False, strided, (1, 1, 1, 2))
case(False, strided, (2, 1, 1, 1))
case(True, strided, (2, 1), (8, 4))
case(True, with_sizes, "SLICE", (4, 4), [[1, 1], [2, 2]], (2, 2))
case(False, with_sizes, "SLICE", (4, 4), [[1, 1], [2, 2]], (2, 2), computed=True)
case(False, with_sizes, "REVERSE_V2", (1, 4, 4, 4), [[1]], (1, 4, 4, 4))
case(False, with_sizes, "GATHER", (4, 4), [[1, 2]], (2, 4), "Gather")
case(True, pad, "PAD", ((1, 1), (0, 0), (0, 0), (2, 0)))
case(True, pad_with_value, False)
case(False, pad_with_value, True)

for op in (LINEAR, NEAREST):
    for factor in (1, 2, 3, 4, 8, 16):
        case(factor not in (3, 16), resize, op, (3, 3), (3 * factor,) * 2)
        case(factor not in (3, 16), resize, op, (3, 3), (2 * factor + 1,) * 2, align_corners=True)
        is_allowed = factor == 2 if op == LINEAR else factor not in (3, 16)
        case(is_allowed, resize, op, (3, 3), (3 * factor,) * 2, half_pixel_centers=True)
    case(True, resize, op, (1, 1), (7, 5), half_pixel_centers=True)
    case(False, resize, op, (4, 4), (2, 2))
    case(False, resize, op, (4, 4), (8, 16))
    case(False, resize, op, (4, 4), (8, 8), align_corners=True)
    case(True, resize, op, (1, 4), (1, 8))
    case(True, resize, op, (1, 4), (1, 7), align_corners=True)
    case(False, resize, op, (1, 4), (2, 7), align_corners=True)
    case(op == NEAREST, resize, op, (1, 4), (1, 8), half_pixel_centers=True)

case(True, sized_by_shape, "RESHAPE")
case(True, sized_by_shape, NEAREST)
case(True, sized_by_shape, LINEAR)
case(False, sized_by_shape, "RESHAPE", is_also_output=True)
case(True, dilated_by_batches)
case(False, dilated_by_batches, is_shared=True)
case(False, dilated_by_batches, stride=4)

case(True, prelu, "int8", "int8", 30)
case(True, prelu, "uint8", "uint8")
case(True, prelu, "int16", "int16")
case(False, pointwise, "ADD", "int32", "Add", 2, fused_activation_function=1)
case(True, with_sizes, "STRIDED_SLICE", (4, 4), [[0, 0], [4, 4], [1, 1]], (4, 4), "StridedSlice")

_COMPILED = set(CASES)
case(False, prelu, "int16", "int8")
case(False, window, CONV, computed="weight")
case(False, dense, width=65537)
case(False, arg_max, (2, 4, 4, 4), 3)
case(False, with_sizes, NEAREST, (2, 4, 4, 4), [[8, 8]], (2, 8, 8, 4), "ResizeNearestNeighbor")
case(False, with_sizes, "TILE", (1, 4), [[2, 2]], (2, 8), computed=True)
case(False, reduction, "MEAN", (1, 7, 7, 8), (1, 2), computed=True)
case(False, pad, "PAD", computed=True)
NOT_COMPILED = CASES.keys() - _COMPILED
"""The cases on which Vela stops with an error."""

# The target has no SIN. With each graph are its pieces on the target and on the CPU, counted from its drawing.
WIRINGS = {
    "in the middle": ([("ABS", 0), ("SIN", 1), ("ABS", 2)], (2, 1)),
    "at both ends": ([("SIN", 0), ("ABS", 1), ("SIN", 2)], (1, 2)),
    "beside a skip": ([("ABS", 0), ("SIN", 1), ("ADD", 1, 2)], (2, 1)),
    "on a side branch": ([("ABS", 0), ("SIN", 1), ("ABS", 1), ("ABS", 3)], (1, 1)),
    "on both branches": ([("ABS", 0), ("SIN", 1), ("SIN", 1), ("ADD", 2, 3)], (2, 1)),
    "from the input": ([("ABS", 0), ("SIN", 0), ("ADD", 1, 2)], (1, 1)),
    "unconnected": ([("SIN", 0), ("ABS", 0), ("SIN", 2)], (1, 1)),
    "twice": ([("ABS", 0), ("SIN", 1), ("ABS", 2), ("SIN", 3), ("ABS", 4)], (3, 2)),
}
