"""Operations beside the other forms that converters give them, as steps for `test_verdicts.net`."""

import numpy as np

from tests.diff.test_verdicts import GAIN, MATRIX
from tests.tflite.builders import noise

KERNEL, BIAS, SLOPES = noise(4, 2, 3, 3), noise(4), noise(4, 1, 1)
FILTERS, TABLE = noise(8, 1, 3, 3), noise(5, 3)
PADS, ROWS, DROP = {"pads": [1] * 4}, [3], {"keepdims": 0}
INT64, FLOAT, BOOL = {"to": 7}, {"to": 1}, {"to": 9}
TRIANGLE = np.tri(6, dtype=bool)


def in_groups(parts=(0, "0.1"), order=(2, 4), second="Relu", pads=PADS):
    return [
        ("Split", "x", {"axis": 1, "num_outputs": 2}),
        *(("Conv", parts[0], KERNEL[:2], BIAS[:2], PADS), ("Relu", 1)),
        *(("Conv", parts[1], KERNEL[2:], BIAS[2:], pads), (second, 3)),
        ("Concat", *order, {"axis": 1}),
    ]


def each_multiple(order):
    halves = [("Conv", "x", FILTERS[start::2], {"group": 4, **PADS}) for start in (0, 1)]
    stack = [("Unsqueeze", 0, [0]), ("Unsqueeze", 1, [0]), ("Concat", 2, 3, {"axis": 0})]
    return [*halves, *stack, ("Transpose", 4, {"perm": order}), ("Reshape", 5, [1, 8, 6, 6])]


def each_channel(second=0):
    parts = [("Reshape", "x", [1, 2, 2, 6, 6]), *(("Gather", 0, np.array(at), {"axis": 2}) for at in (1, second))]
    halves = [("Conv", 1 + at, KERNEL[:2, 1 - at :][:, :1], BIAS[:2] / 2, {"group": 2}) for at in (0, 1)]
    return [*parts, *halves, ("Add", 3, 4)]


def rms_of_centred(axis):
    return [("ReduceMean", "x", [axis]), ("Sub", "x", 0), ("SimplifiedLayerNormalization", 1, GAIN, {"epsilon": 1e-5})]


def two_norms(*epsilons):
    """Two branches, each with its own gain, after one normalisation or after one each."""
    steps = []
    for epsilon in epsilons:
        at = len(steps)
        steps += [("ReduceMean", "x", ROWS), ("Sub", "x", at), ("Pow", at + 1, 2.0), ("ReduceMean", at + 2, ROWS)]
        steps += [("Add", at + 3, epsilon), ("Sqrt", at + 4), ("Div", at + 1, at + 5)]
    at = len(steps)
    return [*steps, ("Mul", 6, GAIN), ("Mul", at - 1, GAIN[::-1]), ("Tanh", at), ("Sub", at + 2, at + 1)]


def negation(one):
    flags = [("Greater", "x", 0.0), ("Cast", 0, INT64), ("Sub", 1, np.array(one)), ("Neg", 2), ("Cast", 3, BOOL)]
    return [*flags, ("Where", 4, "x", 1.0)]


def counted_negation(*steps):
    """As RoBERTa numbers the tokens that are no padding."""
    last = len(steps) + 1
    counts = [("CumSum", last - 1, np.array(3)), ("Cast", last, FLOAT), ("Add", last + 1, "x")]
    return [("Greater", "x", 0.0), *steps, *counts]


def conjunction(operator):
    flags = [("Greater", "x", 0.0), ("Cast", 0, INT64), (operator, 1, TRIANGLE.astype(int)), ("Cast", 2, BOOL)]
    return [*flags, ("Where", 3, "x", 1.0)]


def as_image(*moves):
    rows = [*moves, ("Reshape", len(moves) - 1, [-1, 6, 1, 1]), ("Conv", len(moves), MATRIX.T.reshape(12, 6, 1, 1))]
    return [*rows, ("Reshape", len(moves) + 1, [1, 4, 6, 12]), *halves_apart(len(moves) + 2)]


def halves_apart(place):
    return [("Split", place, {"axis": -1, "num_outputs": 2}), ("Sub", place + 1, f"{place + 1}.1")]


def attention(*queries):
    keys = ("Transpose", "x", {"perm": [0, 1, 3, 2]})
    return [*queries, keys, ("MatMul", 1, 2), ("Softmax", 3)]


def masked(hiding):
    mask = np.where(TRIANGLE, 0, hiding).astype(np.float32)
    return [("Add", "x", mask), ("Softmax", 0)]


def mask_times(factor):
    hidden = [("Less", "x", -1.0), ("Cast", 0, FLOAT), ("Mul", 1, factor)]
    return [*hidden, ("MatMul", "x", "x"), ("Add", 3, 2), ("Softmax", 4)]


def compared(comparison, *negation):
    flags = [("Round", "x"), ("Cast", 0, INT64), (comparison, 1, np.array(0)), *negation]
    return [*flags, ("Where", len(flags) - 1, "x", 1.0)]


def stacked(reduction, axis=0):
    terms = [("Tanh", "x"), ("Sin", "x"), *(("Unsqueeze", each, [0]) for each in ("x", 0, 1))]
    return [*terms, ("Concat", 2, 3, 4, {"axis": 0}), (reduction, 5, [axis], DROP)]


def log_softmax(largest=ROWS, summed=ROWS, terms="Exp"):
    shifted = [("ReduceMax", "x", largest), ("Sub", "x", 0), (terms, 1)]
    return [*shifted, ("ReduceSum", 2, summed), ("Log", 3), ("Sub", 1, 4)]


def log_sum_exp(added):
    terms = [("ReduceMax", "x", ROWS), ("Sub", "x", 0), ("Exp", 1), ("ReduceSum", 2, ROWS, DROP), ("Log", 3)]
    return [*terms, ("Squeeze", 0, ROWS), ("ReduceMin", "x", ROWS, DROP), ("Add", 4, added)]


def top(**settings):
    return [("TopK", "x", [1], {"axis": 2, **settings}), ("Cast", "0.1", FLOAT)]


def reversed_arg_max(last):
    index = [("Round", "x"), ("Slice", 0, [-1], [-99], [2], [-1]), ("ArgMax", 1, {"axis": 2})]
    return [*index, ("Sub", np.array(last), 2), ("Cast", 3, FLOAT)]


def wrapped(added, size):
    indices = [("Clip", "x", -2.0, 2.0), ("Cast", 0, INT64), ("Add", 1, np.array(added)), ("Mod", 2, np.array(size))]
    return [*indices, ("Gather", TABLE, 3)]


def chosen_slope(test="Less", bound=0.0, otherwise=1.0):
    return [(test, "x", bound), ("Where", 0, SLOPES, otherwise), ("Mul", "x", 1)]


def celu(alpha):
    negative = [("Div", "x", alpha), ("Exp", 0), ("Sub", 1, 1.0), ("Mul", 2, alpha), ("Min", 3, 0.0)]
    return [*negative, ("Relu", "x"), ("Add", 4, 5)]


def threshold(bound):
    return [("Greater", "x", bound), ("Where", 0, "x", 0.0)]


def softplus(one):
    return [("Exp", "x"), ("Add", 0, one), ("Log", 1)]


# The operation, its other form, and the near misses of that.
FORMS = {
    "groups": (
        [("Conv", "x", KERNEL, BIAS, {"group": 2, **PADS}), ("Relu", 0)],
        in_groups(),
        in_groups(parts=("0.1", 0)),
        in_groups(parts=(0, 0)),
        in_groups(order=(4, 2)),
        in_groups(second="Tanh"),
        in_groups(pads={"pads": [0, 1, 2, 1]}),
    ),
    "depth multiplier": (
        [("Conv", "x", FILTERS, {"group": 4, **PADS})],
        each_multiple([1, 2, 0, 3, 4]),
        each_multiple([1, 0, 2, 3, 4]),
    ),
    "summed channels": ([("Conv", "x", KERNEL[:2], BIAS[:2], {"group": 2})], each_channel(), each_channel(second=1)),
    "scale before groups": (
        [("Mul", "x", SLOPES), ("Conv", 0, KERNEL, {"group": 2})],
        *(
            [("Conv", "x", KERNEL * SLOPES.reshape(2, 2, 1, 1)[groups], {"group": 2})]
            for groups in ([0, 0, 1, 1], [0, 1, 0, 1])
        ),
    ),
    "dense as a convolution": (
        [("MatMul", "x", MATRIX[:, :6]), ("MatMul", "x", MATRIX[:, 6:]), ("Sub", 0, 1)],
        as_image(("Identity", "x")),
        as_image(("Transpose", "x", {"perm": [0, 1, 3, 2]})),
    ),
    "factor and its inverse": (
        [("Conv", "x", KERNEL, {"group": 2})],
        *([("Conv", "x", KERNEL * np.float32(1 / 6) * np.float32(factor), {"group": 2})] for factor in (6, 6.01)),
    ),
    "slices put together": (
        [("Tanh", "x")],
        *(
            [("Split", "x", {"axis": 1, "num_outputs": 2}), ("Concat", *order, {"axis": 1}), ("Tanh", 1)]
            for order in ((0, "0.1"), ("0.1", 0))
        ),
    ),
    "negated term": (
        [("Conv", "x", KERNEL, {"group": 2, **PADS}), ("Tanh", 0), ("Neg", 1), ("Add", 2, "x")],
        *([("Conv", "x", KERNEL, {"group": 2, **PADS}), ("Tanh", 0), ("Sub", *each)] for each in (("x", 1), (1, "x"))),
    ),
    "inverse factor": (
        [("Softmax", "x"), ("Pow", 0, -1.0), ("Mul", "x", 1)],
        *([("Softmax", "x"), ("Div", *each)] for each in (("x", 0), (0, "x"))),
    ),
    "repeated arithmetic": (
        [("Mul", "x", 2.0), ("Mul", "x", 2.0), ("Softmax", 0), ("Hardmax", 1), ("Add", 2, 3)],
        *([("Mul", "x", factor), ("Softmax", 0), ("Hardmax", 0), ("Add", 1, 2)] for factor in (2.0, 3.0)),
    ),
    "repeated convolution": (
        [("Conv", "x", KERNEL, {"group": 2}), ("Softmax", 0), ("Add", 0, 1)],
        *(
            [("Conv", "x", KERNEL, {"group": 2}), ("Conv", "x", each, {"group": 2}), ("Softmax", 1), ("Add", 0, 2)]
            for each in (KERNEL, -KERNEL)
        ),
    ),
    "bias in an encoding of positions": (
        [("Conv", "x", KERNEL, BIAS, {"group": 2, **PADS}), ("Add", 0, noise(4, 6, 6))],
        *(
            [("Conv", "x", KERNEL, {"group": 2, **PADS}), ("Add", 0, noise(4, 6, 6) + bias.reshape(4, 1, 1))]
            for bias in (BIAS, BIAS[::-1])
        ),
    ),
    "no upper bound": (
        [("LpNormalization", "x")],
        *(
            [("ReduceL2", "x", ROWS), ("Max", 0, 1e-12), ("Min", 1, bound), ("Div", "x", 2)]
            for bound in (np.finfo(np.float32).max, 1.0)
        ),
    ),
    "opposite comparison": (
        compared("LessOrEqual"),
        compared("Greater", ("Not", 2)),
        compared("GreaterOrEqual", ("Not", 2)),
    ),
    "layer norm": ([("LayerNormalization", "x", GAIN)], rms_of_centred(3), rms_of_centred(2)),
    "one layer norm for two": (two_norms(1e-5), two_norms(1e-5, 1e-5), two_norms(1e-5, 0.5)),
    "not, as a number": (
        counted_negation(("Not", 0), ("Cast", 1, INT64)),
        counted_negation(("Cast", 0, INT64), ("Sub", 1, np.array(1)), ("Neg", 2)),
        counted_negation(("Cast", 0, INT64), ("Sub", np.array(1), 1), ("Neg", 2)),
        counted_negation(("Cast", 0, INT64), ("Sub", 1, np.array(2)), ("Neg", 2)),
        counted_negation(("Cast", 0, INT64), ("Sub", 1, np.array(1))),
    ),
    "not": ([("Greater", "x", 0.0), ("Not", 0), ("Where", 1, "x", 1.0)], negation(1), negation(2)),
    "and": (
        [("Greater", "x", 0.0), ("And", 0, TRIANGLE), ("Where", 1, "x", 1.0)],
        conjunction("Mul"),
        conjunction("Add"),
    ),
    "triangle": ([("Trilu", "x", {"upper": 0})], *([("Where", each, "x", 0.0)] for each in (TRIANGLE, TRIANGLE.T))),
    "default attribute": ([("Hardmax", "x")], *([("Hardmax", "x", {"axis": axis})] for axis in (-1, 2))),
    "scale before a bias": (
        attention(("Add", "x", MATRIX[0, :6]), ("Mul", 0, 0.5)),
        *(attention(("Mul", "x", 0.5), ("Add", 0, MATRIX[0, :6] * np.float32(factor))) for factor in (0.5, 1)),
    ),
    "factor of a mask": (mask_times(-3e38), mask_times(-65504.0), mask_times(-3.0)),
    "lowest float16": (masked(-np.inf), masked(-65504), masked(-3)),
    "sum": ([("Tanh", "x"), ("Sin", "x"), ("Sum", "x", 0, 1)], stacked("ReduceSum"), stacked("ReduceMean")),
    "mean": ([("Tanh", "x"), ("Sin", "x"), ("Mean", "x", 0, 1)], stacked("ReduceMean"), stacked("ReduceMean", 1)),
    "l1": ([("ReduceL1", "x", ROWS)], *([(each, "x"), ("ReduceSum", 0, ROWS)] for each in ("Abs", "Relu"))),
    "l2": (
        [("ReduceL2", "x", ROWS)],
        *([("Mul", "x", "x"), (each, 0, ROWS), ("Sqrt", 1)] for each in ("ReduceSum", "ReduceMean")),
    ),
    "log-sum-exp": ([("ReduceLogSumExp", "x", ROWS, DROP)], log_sum_exp(5), log_sum_exp(6)),
    "log-softmax": (
        [("LogSoftmax", "x")],
        log_softmax(),
        log_softmax(largest=[2]),
        log_softmax(summed=[2]),
        log_softmax(terms="Sigmoid"),
    ),
    "softmax": (
        [("Softmax", "x")],
        *([("Exp", "x"), ("ReduceSum", 0, ROWS), ("Div", terms, 1)] for terms in (0, "x")),
    ),
    "arg max": ([("ArgMax", "x", {"axis": 2}), ("Cast", 0, FLOAT)], top(), top(largest=0), top(axis=3)),
    "last arg max": (
        [("Round", "x"), ("ArgMax", 0, {"axis": 2, "select_last_index": 1}), ("Cast", 1, FLOAT)],
        reversed_arg_max(5),
        reversed_arg_max(6),
    ),
    "negative indices": (
        [("Clip", "x", -2.0, 2.0), ("Cast", 0, INT64), ("Gather", TABLE, 1)],
        wrapped(5, 5),
        wrapped(4, 5),
        wrapped(4, 4),
    ),
    "prelu": (
        [("PRelu", "x", SLOPES)],
        chosen_slope(),
        chosen_slope(test="Greater"),
        chosen_slope(bound=0.5),
        chosen_slope(otherwise=2.0),
    ),
    "celu": ([("Celu", "x", {"alpha": 0.7})], celu(0.7), celu(0.8)),
    "threshold": ([("ThresholdedRelu", "x", {"alpha": 0.5})], threshold(0.5), threshold(0.2)),
    "softplus": ([("Softplus", "x")], softplus(1.0), softplus(1.01)),
}
