"""Each layer of a network against NumPy, written from the definitions in NeuralNetwork.proto."""

import itertools
import math

import numpy as np
import pytest

import netloupe
from netloupe.formats.coreml.catalog import members
from tests.coreml.builders import constant, layer, network, noise
from tests.coreml.running import assert_computes, assert_layer

X, Y, IMAGE = noise(2, 3, 4), noise(3, 1, seed=1), noise(2, 4, 5, 6)
Z, POSITIVE, FIVE = noise(2, 3, 4, seed=2), np.abs(X) + 0.5, noise(2, 3, 4, 2, 5)
WHOLE, OTHER = np.round(X * 2), np.round(Y * 2)
A, B, C, D = (noise(4, seed=seed) for seed in range(4))
erf = np.vectorize(math.erf)


def channels(vector):
    return np.reshape(vector, (-1, 1, 1))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standard(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def patches(x, kernel, stride, pads, dilation=None, fill=0.0):
    """… × the places of the window × its taps."""
    count, dilation = len(kernel), dilation or [1] * len(kernel)
    x = np.pad(x, [(0, 0)] * (x.ndim - count) + list(pads), constant_values=fill)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(-count, 0)))
    return view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolve(x, w, stride, pads, dilation=None, groups=1):
    formula = "...chwij,ocij->...ohw" if w.ndim == 4 else "...cdhwijk,ocijk->...odhw"
    parts = zip(np.split(x, groups, 1 - w.ndim), np.split(w, groups), strict=True)
    results = [np.einsum(formula, patches(part, w.shape[2:], stride, pads, dilation), own) for part, own in parts]
    return np.concatenate(results, 1 - w.ndim)


def deconvolve(x, w, stride, groups=1):
    """Without padding."""
    sizes = [(n - 1) * stride + k for n, k in zip(x.shape[2:], w.shape[2:], strict=True)]
    results = []
    for part, own in zip(np.split(x, groups, 1), np.split(w, groups), strict=True):
        results.append(np.zeros((len(x), w.shape[1], *sizes)))
        for tap in np.ndindex(w.shape[2:]):
            places = (slice(t, t + (n - 1) * stride + 1, stride) for t, n in zip(tap, x.shape[2:], strict=True))
            results[-1][(..., *places)] += np.einsum("nc...,co->no...", part, own[(..., *tap)])
    return np.concatenate(results, 1)


def interpolate(x, rows, columns):
    for axis, places in ((-2, rows), (-1, columns)):
        x = np.apply_along_axis(lambda line, at=places: np.interp(at, np.arange(len(line)), line), axis, x)
    return x


def scattered(x, index, updates, combine):
    x = x.copy()
    x[index] = combine(x[index], updates)
    return x


def case(op, inputs, expected, **stated):
    return op, inputs, expected, stated


def activations():
    yield case("LinearActivation", [X], 2 * X + 3, alpha=2, beta=3)
    yield case("LinearActivation", [X], X, alpha=1)
    yield case("ReLU", [X], np.maximum(X, 0))
    yield case("LeakyReLU", [X], np.where(X < 0, 0.3 * X, X), alpha=0.3)
    yield case("ThresholdedReLU", [X], np.where(X < 0.3, 0, X), alpha=0.3)
    yield case("PReLU", [IMAGE], np.where(IMAGE < 0, channels(A) * IMAGE, IMAGE), alpha=A)
    yield case("PReLU", [IMAGE], np.where(IMAGE < 0, 0.25 * IMAGE, IMAGE), alpha=[0.25])
    yield case("ScaledTanh", [X], 2 * np.tanh(3 * X), alpha=2, beta=3)
    yield case("Sigmoid", [X], sigmoid(X))
    yield case("SigmoidHard", [X], np.clip(2 * X + 0.25, 0, 1), alpha=2, beta=0.25)
    yield case("ELU", [X], np.where(X < 0, 0.5 * np.expm1(X), X), alpha=0.5)
    yield case("Softsign", [X], X / (1 + np.abs(X)))
    yield case("Softplus", [X], np.log1p(np.exp(X)))
    yield case("ParametricSoftplus", [IMAGE], channels(A) * np.log1p(np.exp(channels(B) * IMAGE)), alpha=A, beta=B)
    yield case("GELU", [X], X / 2 * (1 + erf(X / math.sqrt(2))))
    inner = math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)
    yield case("GELU", [X], X / 2 * (1 + np.tanh(inner)), mode="TANH_APPROXIMATION")
    yield case("GELU", [X], X * sigmoid(1.702 * X), mode="SIGMOID_APPROXIMATION")
    for alpha, beta in ((0, 0.5), (0.25, 0.5), (0, -0.5)):
        yield case("ClampedReLU", [X], np.minimum(beta, np.where(X < 0, alpha * X, X)), alpha=alpha, beta=beta)
    yield case("Clip", [X], np.clip(X, 0, 0.5), maxVal=0.5)


def arithmetic():
    for op in ("Ceil", "Floor", "Round", "Sign", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"):
        yield case(op, [X], getattr(np, op.lower())(X))
    for op in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"):
        x = POSITIVE + 1 if op == "Acosh" else X
        yield case(op, [x], getattr(np, f"arc{op[1:]}")(x))
    yield case("Erf", [X], erf(X))
    yield case("Exp2", [X], 2**X)
    u = 2 * POSITIVE + 1
    functions = {"SQRT": u**0.5, "RSQRT": (u + 0.5) ** -0.5, "INVERSE": 1 / (u + 0.5), "POWER": u**3, "EXP": np.exp(u)}
    for name, expected in (functions | {"ABS": u, "THRESHOLD": np.maximum(u, 3)}).items():
        yield case("Unary", [POSITIVE], expected, type=name, alpha=3, epsilon=0.5, shift=1, scale=2)
    yield case("Unary", [POSITIVE], np.log(POSITIVE), type="LOG", epsilon=1e-45)
    yield case("Add", [X], X + 2, alpha=2)
    yield case("Add", [X, Y, Z], X + Y + Z, alpha=2)
    yield case("Multiply", [X], X * 0)
    yield case("Multiply", [X, Y], X * Y)
    yield case("Average", [X, Y, Z], (X + Y + Z) / 3)
    yield case("Max", [X, Y, Z], np.maximum(np.maximum(X, Y), Z))
    yield case("Min", [X, Z], np.minimum(X, Z))
    pairs = {"Add": np.add, "Subtract": np.subtract, "Multiply": np.multiply, "Divide": np.divide, "Pow": np.power}
    for op, function in (
        pairs | {"FloorDiv": np.floor_divide, "Mod": np.mod, "Max": np.maximum, "Min": np.minimum}
    ).items():
        yield case(f"{op}Broadcastable", [POSITIVE, Y], function(POSITIVE, Y))
    orders = {
        "LessThan": np.less,
        "LessEqual": np.less_equal,
        "GreaterThan": np.greater,
        "GreaterEqual": np.greater_equal,
    }
    for op, function in (orders | {"Equal": np.equal, "NotEqual": np.not_equal}).items():
        yield case(op, [WHOLE, OTHER], function(WHOLE, OTHER))
        yield case(op, [WHOLE], function(WHOLE, 1), alpha=1)
    for op in ("And", "Or", "Xor"):
        yield case(f"Logical{op}", [WHOLE, np.round(Z)], getattr(np, f"logical_{op.lower()}")(WHOLE, np.round(Z)))
    yield case("LogicalNot", [WHOLE], WHOLE == 0)
    yield case("WhereBroadcastable", [WHOLE, Y, Z], np.where(WHOLE, Y, Z))


def norms():
    learned, axes = {"channels": 4, "gamma": A, "beta": B}, (-2, -1)
    by_stored = (IMAGE - channels(C)) / np.sqrt(channels(D**2) + 1e-5)
    yield case("BatchNorm", [IMAGE], by_stored * channels(A) + channels(B), mean=C, variance=D**2, **learned)
    for x, by_sample in itertools.product((IMAGE, FIVE), (False, True)):
        normal = standard(x, axes if by_sample else (*range(x.ndim - 3), *axes), 0.5)
        flags = {"computeMeanVar": True, "instanceNormalization": by_sample, "epsilon": 0.5}
        yield case("BatchNorm", [x], normal * channels(A) + channels(B), **flags, **learned)
    yield case("MVN", [IMAGE], IMAGE - IMAGE.mean(axes, keepdims=True))
    yield case("MVN", [IMAGE], standard(IMAGE, (1, 2, 3), 1e-6), acrossChannels=True, normalizeVariance=True)
    yield case(
        "LayerNormalization",
        [X],
        standard(X, axes, 0.5) * Z[0] + Z[1],
        normalizedShape=[3, 4],
        eps=0.5,
        gamma=Z[0],
        beta=Z[1],
    )
    yield case("L2Normalize", [IMAGE], IMAGE / np.sqrt((IMAGE**2).sum((1, 2, 3), keepdims=True) + 2), epsilon=2)
    sums = patches(FIVE**2, (3, 1, 1), (1, 1, 1), [(1, 1), (0, 0), (0, 0)]).sum((-3, -2, -1))
    yield case("LRN", [FIVE], FIVE / (1 + 2 / 3 * sums) ** 0.75, alpha=2, beta=0.75, localSize=3)
    yield case("Softmax", [FIVE], softmax(FIVE, -3))
    yield case("SoftmaxND", [X], softmax(X, 0))
    plane = noise(1, 5, 6)
    yield case(
        "Scale", [IMAGE], IMAGE * channels(A) + 2, shapeScale=[4], scale=A, hasBias=True, shapeBias=[1], bias=[2]
    )
    yield case(
        "Scale",
        [IMAGE],
        IMAGE * plane + channels(B),
        shapeScale=[1, 5, 6],
        scale=plane,
        hasBias=True,
        shapeBias=[4],
        bias=B,
    )
    yield case("Bias", [IMAGE], IMAGE + channels(A), shape=[4], bias=A)


def products():
    w, wide = noise(4, 4), noise(4, 40)
    square = {"weight": w, "hasBias": True, "bias": B}
    for x in (A, X):
        yield case("InnerProduct", [x], x @ w.T + B, inputChannels=4, outputChannels=4, **square)
    yield case(
        "InnerProduct",
        [FIVE],
        (FIVE.reshape(2, 3, 40) @ wide.T)[..., None, None],
        inputChannels=40,
        outputChannels=4,
        weight=wide,
        bias=B,
    )
    yield case(
        "BatchedMatMul",
        [X],
        X @ wide[:, :5],
        weightMatrixFirstDimension=4,
        weightMatrixSecondDimension=5,
        weight=wide[:, :5].T,
    )
    yield case("BatchedMatMul", [X, Z], X @ Z.swapaxes(1, 2), transposeB=True)
    yield case("BatchedMatMul", [X, Y], X.swapaxes(1, 2) @ Y, transposeA=True)
    yield case("BatchedMatMul", [A, B], [[A @ B]])
    words = np.array([[3, 0, 39]])
    yield case(
        "EmbeddingND",
        [words[..., None]],
        wide.T[words] + B,
        vocabSize=40,
        embeddingSize=4,
        weight=wide,
        hasBias=True,
        bias=B,
    )
    yield case(
        "Embedding",
        [words.reshape(3, 1, 1, 1)],
        wide.T[words[0]][..., None, None],
        inputDim=40,
        outputChannels=4,
        weight=wide,
    )
    yield case("DotProduct", [channels(A), channels(B)], [[[A @ B]]])
    yield case(
        "DotProduct",
        [channels(A), channels(B)],
        [[[A @ B / np.linalg.norm(A) / np.linalg.norm(B)]]],
        cosineSimilarity=True,
    )


def windows():
    w, none, one = noise(4, 2, 2, 3), [(0, 0)] * 2, (1, 1)
    grouped = {"outputChannels": 4, "kernelChannels": 2, "nGroups": 2, "kernelSize": [2, 3]}
    expected = convolve(IMAGE, w, (2, 1), [(1, 0), (2, 3)], (1, 2), 2) + channels(B)
    steps = {"stride": [2, 1], "dilationFactor": [1, 2], "paddingAmounts": [1, 0, 2, 3]}
    yield case("Convolution", [IMAGE], expected, weight=w, hasBias=True, bias=B, **steps, **grouped)
    yield case("Convolution", [FIVE, w], convolve(FIVE, w, one, none, None, 2), **grouped)
    for mode, pad in (("BOTTOM_RIGHT_HEAVY", (0, 1)), ("TOP_LEFT_HEAVY", (1, 0))):
        expected = convolve(IMAGE, w, (2, 2), [pad, pad], None, 2)
        yield case("Convolution", [IMAGE], expected, weight=w, stride=[2, 2], asymmetryMode=mode, **grouped)
    full = deconvolve(IMAGE, w, 2, 2)  # 10×13
    back = grouped | {"kernelChannels": 4, "isDeconvolution": True, "stride": [2, 2], "weight": w}
    yield case("Convolution", [IMAGE], full[..., 1:, 2:-1], paddingAmounts=[1, 0, 2, 1], **back)
    yield case("Convolution", [IMAGE], full[..., :-1], padding="same", **back)
    yield case("Convolution", [IMAGE], full[..., 1:], asymmetryMode="TOP_LEFT_HEAVY", **back)
    yield case("Convolution", [IMAGE], full[..., :-1, 1:-1], padding="same", outputShape=[9, 11], **back)
    yield case("Convolution", [IMAGE], np.pad(full, [*none, (0, 1), (0, 0)]), outputShape=[11, 13], **back)
    cube, kernel = noise(6, 1, 2, 1, 3), {"kernelDepth": 2, "kernelHeight": 1, "kernelWidth": 3}
    sizes = {"outputChannels": 6, "inputChannels": 3, "nGroups": 3, "weight": cube, **kernel}
    expected = convolve(FIVE, cube, (2, 1, 1), [(1, 0), (0, 0), (0, 2)], None, 3)
    yield case("Convolution3D", [FIVE], expected, strideDepth=2, customPaddingFront=1, customPaddingRight=2, **sizes)
    expected = deconvolve(FIVE, cube.reshape(3, 2, 2, 1, 3), 1, 3)
    yield case(
        "Convolution3D", [FIVE], expected, isDeconvolution=True, paddingType="VALID", customPaddingTop=5, **sizes
    )


def pools():
    taps, window = (-2, -1), {"kernelSize": [2, 3], "stride": [2, 2]}
    yield case("Pooling", [IMAGE], patches(IMAGE, (3, 3), (1, 1), [(0, 0)] * 2).max(taps))
    yield case(
        "Pooling", [IMAGE], np.sqrt((patches(IMAGE, (2, 3), (2, 2), [(0, 0)] * 2) ** 2).sum(taps)), type="L2", **window
    )
    same = patches(IMAGE, (2, 3), (2, 2), [(0, 1), (0, 1)], fill=np.nan)
    yield case(
        "Pooling", [IMAGE], np.nanmean(same, taps), type="AVERAGE", padding="same", avgPoolExcludePadding=True, **window
    )
    yield case("Pooling", [IMAGE], np.nan_to_num(same).mean(taps), type="AVERAGE", padding="same", **window)
    yield case("Pooling", [IMAGE], np.nanmax(same, taps), padding="includeLastPixel", **window)
    last = patches(IMAGE, (2, 3), (2, 2), [(1, 0), (1, 2)], fill=-9)
    yield case("Pooling", [IMAGE], last.max(taps), lastPixelPaddingAmounts=[1, 1], **window)
    yield case("Pooling", [FIVE], FIVE.mean(taps, keepdims=True), type="AVERAGE", globalPooling=True, kernelSize=[0, 0])
    box = {f"{what}{axis}": 2 for what in ("kernel", "stride") for axis in ("Depth", "Height", "Width")}
    boxes = patches(FIVE, (2, 2, 2), (2, 2, 2), [(0, 0), (0, 0), (0, 1)])
    yield case("Pooling3D", [FIVE], boxes.mean((-3, -2, -1)), type="AVERAGE", paddingType="SAME", **box)
    yield case("GlobalPooling3D", [FIVE], FIVE.max((2, 3, 4), keepdims=True))


def images():
    yield case("Upsample", [X], X.repeat(2, 1).repeat(3, 2), scalingFactor=[2, 3])
    grids = {
        "DEFAULT": lambda old, new: np.arange(new) * (old - old / new) / (new - 1),
        "ALIGN_CORNERS_TRUE": lambda old, new: np.linspace(0, old - 1, new),
        "ALIGN_CORNERS_FALSE": lambda old, new: (np.arange(new) + 0.5) * old / new - 0.5,
    }
    for mode, grid in grids.items():
        expected = interpolate(IMAGE, grid(5, 7), grid(6, 12))
        yield case(
            "Upsample", [IMAGE], expected, mode="BILINEAR", linearUpsampleMode=mode, fractionalScalingFactor=[1.5, 2]
        )
    methods = {
        "STRICT_ALIGN_ENDPOINTS_MODE": ([0], np.linspace(0, 5, 4)),
        "ALIGN_ENDPOINTS_MODE": ([2], np.linspace(0, 5, 4)),
        "UPSAMPLE_MODE": ([0], np.linspace(0, 6 - 6 / 4, 4)),
        "ROI_ALIGN_MODE": ([2], (np.arange(4) + 0.5) * 5 / 4),
    }
    for method, grid in methods.items():
        yield case("ResizeBilinear", [IMAGE], interpolate(IMAGE, *grid), targetSize=[1, 4], samplingMethod=method)
    deep = np.arange(1, 17).reshape(8, 1, 2)  # the example in the schema
    wide = np.array([[[1, 5, 2, 6], [9, 13, 10, 14]], [[3, 7, 4, 8], [11, 15, 12, 16]]])
    shuffled = [[[1, 3, 2, 4], [5, 7, 6, 8]], [[9, 11, 10, 12], [13, 15, 14, 16]]]
    yield case("ReorganizeData", [deep], wide, mode="DEPTH_TO_SPACE", blockSize=2)
    yield case("ReorganizeData", [wide], deep, blockSize=2)
    yield case("ReorganizeData", [deep], shuffled, mode="PIXEL_SHUFFLE", blockSize=2)


def reductions():
    x = POSITIVE
    functions = {
        "Sum": np.sum,
        "Mean": np.mean,
        "Max": np.max,
        "Min": np.min,
        "Prod": np.prod,
        "L1": lambda x, *axes, **keep: np.abs(x).sum(*axes, **keep),
        "L2": lambda x, *axes, **keep: np.sqrt((x**2).sum(*axes, **keep)),
        "SumSquare": lambda x, *axes, **keep: (x**2).sum(*axes, **keep),
    }
    logs = {
        "LogSum": lambda x, *axes, **keep: np.log(x.sum(*axes, **keep)),
        "LogSumExp": lambda x, *axes, **keep: np.log(np.exp(x).sum(*axes, **keep)),
    }
    for name, function in (functions | logs).items():
        yield case(f"Reduce{name}", [x], function(x, (0, -1), keepdims=True), axes=[0, -1], keepDims=True)
    yield case("ReduceSum", [x], [x.sum()], axes=[1], reduceAll=True)
    axes = itertools.cycle({"CHW": (0, 1, 2), "HW": (1, 2), "C": 0, "H": 1, "W": 2}.items())
    for (name, function), (letters, along) in zip(functions.items(), axes, strict=False):
        yield case(
            "Reduce", [x], function(x, along, keepdims=True), mode=name.upper().replace("MEAN", "AVG"), axis=letters
        )
    yield case("Reduce", [x], np.log(x + 0.5).sum(2, keepdims=True), mode="LOGSUM", axis="W", epsilon=0.5)
    yield case("Reduce", [x], x.argmax(1, keepdims=True), mode="ARGMAX", axis="H")
    yield case("ArgMax", [x], x.argmax(1, keepdims=True), axis=-2)
    yield case("ArgMin", [A], [A.argmin()], removeDim=True)
    yield case("ArgSort", [x], np.argsort(-x, 1), axis=1, descending=True)
    yield case("TopK", [x], (np.sort(x)[..., :2], np.argsort(x)[..., :2]), axis=-1, K=2, useBottomK=True)
    yield case("CumSum", [[4, 6, 7]], [13, 7, 0], excludeFinalSum=True, reverse=True)
    yield case("WhereNonZero", [WHOLE], np.argwhere(WHOLE))


def shapes():
    yield case("ReshapeStatic", [X], X.reshape(4, 6), targetShape=[4, -1])
    yield case("ReshapeDynamic", [X, [-1, 8]], X.reshape(3, 8))
    yield case("BroadcastToDynamic", [Y, [2, 3, 5]], np.broadcast_to(Y, (2, 3, 5)))
    yield case("FillDynamic", [[2, 3]], np.full((2, 3), 7), value=7)
    yield case("ReshapeLike", [X, noise(6, 4)], X.reshape(6, 4))
    yield case("RankPreservingReshape", [X], X.reshape(4, 3, 2), targetShape=[4, 0, -1])
    yield case("BroadcastToStatic", [Y], np.broadcast_to(Y, (2, 3, 2)), targetShape=[2, 3, 2])
    yield case("BroadcastToLike", [Y, X], np.broadcast_to(Y, X.shape))
    last = FIVE.transpose(0, 1, 3, 4, 2)
    yield case("Reshape", [FIVE], FIVE.reshape(2, 3, 10, 2, 2), targetShape=[10, 2, 2])
    yield case("Reshape", [FIVE[:, :1]], FIVE[:, :1].reshape(4, 1, 5, 2, 2), targetShape=[4, 5, 2, 2])
    yield case(
        "Reshape",
        [FIVE],
        last.reshape(2, 3, 2, 2, 10).transpose(0, 1, 4, 2, 3),
        targetShape=[10, 2, 2],
        mode="CHANNEL_LAST",
    )
    yield case("Flatten", [IMAGE], IMAGE.reshape(2, -1, 1, 1))
    yield case("Flatten", [FIVE], last.reshape(2, 3, -1, 1, 1), mode="CHANNEL_LAST")
    for axis, rows in ((0, 1), (-1, 6), (3, 24)):
        yield case("FlattenTo2D", [X], X.reshape(rows, -1), axis=axis)
    yield case("Squeeze", [Y], Y[:, 0], axes=[-1])
    yield case("Squeeze", [[[3]]], [3], squeezeAll=True)
    yield case("ExpandDims", [X], X[None, ..., None], axes=[0, -1])
    yield case("Transpose", [X], X.transpose(2, 0, 1), axes=[2, 0, 1])
    yield case("Permute", [FIVE], FIVE.transpose(4, 1, 2, 3, 0), axis=[3, 1, 2, 0])
    yield case("Permute", [FIVE], FIVE.transpose(0, 1, 4, 2, 3), axis=[0, 3, 1, 2])
    yield case("GetShape", [X], [2, 3, 4])
    yield case("Copy", [X], X)


def movement():
    yield case("Concat", [X, Z], np.concatenate([X, Z]))
    yield case("Concat", [FIVE, FIVE], np.concatenate([FIVE, FIVE]), sequenceConcat=True)
    yield case("ConcatND", [X, Z], np.concatenate([X, Z], 1), axis=1)
    yield case("ConcatND", [[[1, 2], [3, 4]], [[7, 8], [9, 10]]], [[1, 2], [7, 8], [3, 4], [9, 10]], interleave=True)
    yield case("Stack", [X, Z], np.stack([X, Z], -2), axis=-2)
    yield case("Split", [IMAGE], (IMAGE[:, :2], IMAGE[:, 2:]), nOutputs=2)
    yield case("SplitND", [X], (X[..., :1], X[..., 1:]), axis=-1, splitSizes=[1, 3], numSplits=5)
    yield case("SplitND", [X], (X[:1], X[1:]), numSplits=2)
    borders = [(0, 0), (2, 0), (1, 3)]
    yield case("Padding", [X], np.pad(X, borders, constant_values=7), value=7, paddingAmounts=[2, 0, 1, 3])
    for mode, name in (("reflection", "reflect"), ("replication", "edge")):
        yield case("Padding", [X], np.pad(X, borders, name), mode=mode, paddingAmounts=[2, 0, 1, 3])
    yield case("ConstantPad", [X], np.pad(X, borders, constant_values=7), value=7, padAmounts=[0, 0, 2, 0, 1, 3])
    yield case(
        "ConstantPad",
        [X],
        np.pad(X, [(0, 0), (2, 0), (0, 3)]),
        padAmounts=[1, 0, 5, 0, 0, 7],
        padToGivenOutputSizeMode=True,
    )
    yield case("Tile", [X], np.tile(X, (2, 3)), reps=[2, 3])
    yield case("SequenceRepeat", [FIVE], np.concatenate([FIVE] * 3), nRepetitions=3)
    yield case("Reverse", [X], X[::-1, :, ::-1], reverseDim=[1, 0, 1])
    expected = X.copy()
    expected[:, 0, :2], expected[:, 1] = X[:, 0, 1::-1], X[:, 1, ::-1]
    yield case("ReverseSeq", [X, [2, 4, 1]], expected, batchAxis=1, sequenceAxis=2)
    yield case("SlidingWindows", [IMAGE], np.stack([IMAGE[:, :, :3], IMAGE[:, :, 2:]], 2), axis=2, windowSize=3, step=2)


def slices():
    yield case("Slice", [IMAGE], IMAGE[:, :, 1:-1:2], startIndex=1, endIndex=-1, stride=2, axis="HEIGHT_AXIS")
    yield case("Crop", [IMAGE], IMAGE[..., 1:, :-2], cropAmounts=[1, 0, 0, 2])
    yield case("Crop", [IMAGE, noise(1, 1, 2, 3)], IMAGE[..., 3:5, 1:4], offset=[3, 1])
    cube = noise(5, 5, 5)
    bounds = {"endIds": [3, -3, 2], "beginMasks": [1, 0, 1], "endMasks": [0, 1, 1], "strides": [2, 2, -2]}
    yield case("SliceStatic", [cube], cube[:3:2, 2::2, ::-2], beginIds=[1, 2, 3], **bounds)
    yield case("SliceStatic", [cube], cube[:3:2, -1, ::-2], beginIds=[1, -1, 3], squeezeMasks=[0, 1, 0], **bounds)
    yield case("SliceStatic", [A], A[2:3], beginIds=[2], squeezeMasks=[1])
    yield case("SliceDynamic", [cube, [1, 2, 3]], cube[:3:2, 2::2, ::-2], **bounds)
    yield case("SliceDynamic", [cube, [1, 2, 3], [4, 0, -1]], cube[1:4, 2, 3:-1], squeezeMasks=[0, 1, 0])
    yield case("SliceBySize", [X, [1]], X[:, 1:3], size=2, axis=1)


def indexing():
    picks, along = np.array([[2, -1], [0, 1]]), np.array([[[3], [0], [1]], [[1], [1], [2]]])
    yield case("Gather", [X, picks], X[:, picks], axis=1)
    yield case("GatherND", [X, [[1, 2], [0, 1]]], X[[1, 0], [2, 1]])
    yield case("GatherND", [X, [1, 2, 3]], [X[1, 2, 3]])
    yield case("GatherAlongAxis", [X, along], np.take_along_axis(X, along, 2), axis=-1)
    modes = {
        "ADD": np.add,
        "SUB": np.subtract,
        "MUL": np.multiply,
        "DIV": np.divide,
        "MAX": np.maximum,
        "MIN": np.minimum,
    }
    updates = noise(2, 3, 1, 2)
    for mode, combine in (modes | {"UPDATE": lambda old, new: new}).items():
        expected = scattered(X, (..., [[3, 0]]), updates, combine)
        yield case("Scatter", [X, [[3, 0]], updates], expected, axis=2, mode=f"SCATTER_{mode}")
    yield case("ScatterND", [X, [[1, 2]], [A]], scattered(X, (1, 2), A, np.add), mode="SCATTER_ADD")
    expected = X.copy()
    np.put_along_axis(expected, along, Z[..., :1], 2)
    yield case("ScatterAlongAxis", [X, along, Z[..., :1]], expected, axis=2)
    yield case("OneHot", [[2, -1]], [[-1, -1, 5, -1], [-1] * 4], oneHotVectorSize=4, axis=-1, onValue=5, offValue=-1)
    yield case("MatrixBandPart", [IMAGE], np.triu(np.tril(IMAGE, 2), -1), numLower=1, numUpper=2)
    yield case("MatrixBandPart", [IMAGE], np.tril(IMAGE), numLower=-1)
    yield case("UpperTriangular", [IMAGE], np.triu(IMAGE, 1), k=1)
    yield case("LowerTriangular", [IMAGE], np.tril(IMAGE, -1), k=-1)


def sources():
    yield case("LoadConstant", [], X[None, None], shape=X.shape, data=X)
    yield case("LoadConstantND", [], Y, shape=Y.shape, data=Y)
    yield case("FillStatic", [], np.full((2, 3), 7), value=7, targetShape=[2, 3])
    yield case("FillLike", [X], np.zeros_like(X))
    yield case("RangeStatic", [], np.arange(1, 3, 0.5), startValue=1, endValue=3, stepSizeValue=0.5)
    yield case("RangeDynamic", [[7], [2]], np.arange(2, 7, 2), stepSizeValue=2)


FAMILIES = activations, arithmetic, norms, products, windows, pools, images, reductions, shapes, movement, slices
CASES = [each for family in (*FAMILIES, indexing, sources) for each in family()]
# The operator, the constant at its last input, the result and its settings.
WITH_SIZES = [
    ("ReshapeDynamic", [6, -1], X.reshape(6, 4), {}),
    ("BroadcastToDynamic", [2, 2, 3, 4], np.stack([X, X]), {}),
    ("Tile", [1, 2, 1], np.tile(X, (1, 2, 1)), {"reps": [5]}),
    ("ConstantPad", [0, 0, 1, 0, 0, 2], np.pad(X, [(0, 0), (1, 0), (0, 2)]), {}),
    ("CumSum", [1], X.cumsum(1), {}),
    ("TopK", [1], X.max(0, keepdims=True), {"K": 2}),
    ("SliceDynamic", [1, 0, 2], X[1:, :, 2:], {"endMasks": [1, 1, 1]}),
    ("FillDynamic", [2, 5], np.ones((2, 5)), {"value": 1}),
]
# The operator, the shapes of its inputs and of its outputs, and its settings.
SHAPES_ONLY = [
    *((f"Random{name}Static", [], [(2, 3)], {"outputShape": [2, 3]}) for name in ("Normal", "Uniform", "Bernoulli")),
    *((f"Random{name}Like", [(2, 3)], [(2, 3)], {"seed": 1}) for name in ("Normal", "Uniform", "Bernoulli")),
    *((f"Random{name}Dynamic", [(2,)], [(None, None)], {}) for name in ("Normal", "Uniform", "Bernoulli")),
    ("CategoricalDistribution", [(2, 9)], [(2, 4)], {"numSamples": 4}),
    ("CropResize", [(1, 2, 3, 9, 9), (7, 1, 4, 1, 1)], [(7, 2, 3, 4, 5)], {"targetSize": [4, 5]}),
    ("CropResize", [(1, 2, 3, 9, 9), (7, 1, 5, 1, 1)], [(7, 1, 3, 1, 1)], {}),
    ("NonMaximumSuppression", [(2, 9, 4), (2, 9, 3)], [(2, 5, 4), (2, 5, 3), (2, 5), (2,)], {"maxBoxes": 5}),
]


@pytest.mark.parametrize(("op", "inputs", "expected", "stated"), CASES, ids=[each[0] for each in CASES])
def test_a_layer_computes_what_the_schema_defines(op, inputs, expected, stated):
    assert_layer(op, inputs, expected, **stated)


@pytest.mark.parametrize(("op", "sizes", "expected", "stated"), WITH_SIZES, ids=[each[0] for each in WITH_SIZES])
def test_sizes_may_come_from_a_constant(op, sizes, expected, stated):
    inputs = ["sizes"] if op == "FillDynamic" else ["x", "sizes"]
    data = network([constant("sizes", sizes), layer(op, inputs, **stated)], {"x": X.shape})
    assert assert_computes(data, [X], [expected]).graph.outputs[0].shape == expected.shape


@pytest.mark.parametrize(("op", "inputs", "expected", "stated"), SHAPES_ONLY, ids=[each[0] for each in SHAPES_ONLY])
def test_a_layer_that_does_not_convert_has_shapes_and_says_so(op, inputs, expected, stated, tmp_path):
    shapes, outputs = {f"x{i}": shape for i, shape in enumerate(inputs)}, [f"y{i}" for i in range(len(expected))]
    model = netloupe.load(network([layer(op, list(shapes), outputs, **stated)], shapes, outputs))
    assert [value.shape for value in model.graph.outputs] == expected
    with pytest.raises(netloupe.ModelError, match=op):
        netloupe.export(model, tmp_path / "net.onnx")


def test_every_layer_is_tested():
    recurrent = {"SimpleRecurrent", "GRU", "UniDirectionalLSTM", "BiDirectionalLSTM"}
    elsewhere = {"Branch", "Loop", "LoopBreak", "LoopContinue", *recurrent}
    known = {operator.name for union in ("layer", "activation") for operator in members(union).values()}
    assert known - {each[0] for each in (*CASES, *WITH_SIZES, *SHAPES_ONLY)} == elsewhere
