"""One operation with its arguments, and what MIL's definition says that it gives, written in NumPy."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from tests.coreml.program.builders import as_array, codes, noise


class Fed(NamedTuple):
    """An argument that is an input of the model."""

    array: np.ndarray


class Case(NamedTuple):
    op: str
    arguments: dict
    expected: list
    opset: int

    @property
    def fed(self):
        given = (each for value in self.arguments.values() for each in (value if type(value) is tuple else (value,)))
        return [each.array for each in given if isinstance(each, Fed)]


CASES = []


def case(op, expected, opset=5, **arguments):
    results = [np.asarray(each) for each in (expected if isinstance(expected, list) else [expected])]
    narrow = {"float64": "float32", "int64": "int32"}
    CASES.append(Case(op, arguments, [each.astype(narrow.get(each.dtype.name, each.dtype)) for each in results], opset))


def fed(value):
    return Fed(as_array(value))


def as_fed(array):
    """A model's inputs are real numbers or int32."""
    return array if array.dtype.kind == "f" else array.astype("int32")


X, Y, IMAGE = noise(2, 3, 4), noise(3, 1, seed=1), noise(2, 4, 5, 6)
POSITIVE, WHOLE = np.abs(X) + 0.1, codes((2, 3, 4), -9, 9, "int32")
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def elementwise():
    for name in ("abs", "ceil", "cos", "cosh", "exp", "exp2", "floor", "sign", "sin", "sinh", "square", "tan", "tanh"):
        case(name, getattr(np, name)(X), x=fed(X))
    for name in ("acos", "asin", "atan", "atanh"):
        case(name, getattr(np, f"arc{name[1:]}")(X / 4), x=fed(X / 4))
    case("round", [[0.0, 2.0, 2.0, -1.0]], x=fed([0.5, 1.5, 2.5, -0.7]))
    case("erf", erf(X), x=fed(X))
    case("sqrt", POSITIVE**0.5, x=fed(POSITIVE))
    case("inverse", 1 / (POSITIVE + 1e-4), x=fed(POSITIVE))
    case("log", np.log(POSITIVE + 0.5), x=fed(POSITIVE), epsilon=0.5)
    case("rsqrt", (POSITIVE + 0.5) ** -0.5, x=fed(POSITIVE), epsilon=0.5)
    case("cast", np.trunc(3 * X).astype("int32"), x=fed(3 * X), dtype="int32")
    case("identity", X, x=fed(X))
    case("logical_not", X < 0, x=fed(X > 0))
    for name, function in {
        **{name: getattr(np, name) for name in ("add", "maximum", "minimum", "mod")},
        "sub": np.subtract,
        "mul": np.multiply,
        "real_div": np.divide,
        "floor_div": np.floor_divide,
    }.items():
        case(name, function(X, Y), x=fed(X), y=Y)
    case("pow", POSITIVE**Y, x=fed(POSITIVE), y=fed(Y))
    case("floor_div", WHOLE // 4, x=fed(WHOLE), y=4)
    case("mod", WHOLE % 4, x=fed(WHOLE), y=4)
    for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"):
        case(name, getattr(np, name)(WHOLE, 2), x=fed(WHOLE), y=2)
    for name in ("logical_and", "logical_or", "logical_xor"):
        case(name, getattr(np, name)(X > 0, Y > 0), x=fed(X > 0), y=fed(Y > 0))
    case("select", np.where(WHOLE > 0, X, Y), cond=fed(WHOLE > 0), a=fed(X), b=Y)
    scale, zero = np.float32([0.02, 0.01, 0.005]), np.uint8([100, 128, 3])
    rounded = np.clip(np.rint(X / scale[:, None]) + zero[:, None], 0, 255).astype("uint8")
    case("quantize", rounded, 7, input=fed(X), scale=scale, zero_point=zero, axis=1, output_dtype="uint8")
    case("quantize", np.rint(X * 8).astype("int8"), 7, input=fed(X), scale=0.125, output_dtype="int8")
    real = (rounded - zero[:, None].astype("float32")) * scale[:, None]
    case("dequantize", real, 7, input=fed(rounded), scale=scale, zero_point=zero, axis=1)


def activations():
    x, each = fed(4 * X), 4 * X
    case("relu", np.maximum(each, 0), x=x)
    case("relu6", np.clip(each, 0, 6), x=x)
    case("sigmoid", sigmoid(each), x=x)
    case("silu", each * sigmoid(each), x=x)
    case("softplus", np.log1p(np.exp(each)), x=x)
    case("softsign", each / (1 + abs(each)), x=x)
    case("clip", np.clip(each, -1, 2), x=x, alpha=-1.0, beta=2.0)
    case("threshold", np.maximum(each, 0.5), x=x, alpha=0.5)
    case("leaky_relu", np.maximum(each, 0.1 * each), x=x, alpha=0.1)
    case("elu", np.where(each > 0, each, 2 * np.expm1(each)), x=x, alpha=2.0)
    for slope, bound in ((0.0, 3.0), (0.5, 3.0)):
        case("clamped_relu", np.minimum(np.maximum(each, slope * each), bound), x=x, alpha=slope, beta=bound)
    for alpha in (-3.0, 1.0, 0.75):
        near = np.float32([alpha, np.nextafter(np.float32(alpha), np.float32(-9)), -5, 5])
        case("thresholded_relu", np.where(near >= alpha, near, 0), x=fed(near), alpha=alpha)
    case("gelu", each * (1 + erf(each / 2**0.5)) / 2, x=x)
    inner = (2 / np.pi) ** 0.5 * (each + 0.044715 * each**3)
    case("gelu", each * (1 + np.tanh(inner)) / 2, x=x, mode="TANH_APPROXIMATION")
    case("gelu", each * sigmoid(1.702 * each), x=x, mode="SIGMOID_APPROXIMATION")
    case("sigmoid_hard", np.clip(0.25 * each + 0.4, 0, 1), x=x, alpha=0.25, beta=0.4)
    case("linear_activation", 2 * each + 3, x=x, alpha=2.0, beta=3.0)
    case("scaled_tanh", 2 * np.tanh(0.3 * each), x=x, alpha=2.0, beta=0.3)
    a, b = noise(4), noise(4, seed=1)
    case("prelu", np.where(IMAGE > 0, IMAGE, IMAGE * a[:, None, None]), x=fed(IMAGE), alpha=a)
    smooth = a[:, None, None] * np.log1p(np.exp(b[:, None, None] * IMAGE))
    case("softplus_parametric", smooth, x=fed(IMAGE), alpha=a, beta=b)
    case("softmax", softmax(X, -1), x=fed(X))
    case("softmax", softmax(X, 1), x=fed(X), axis=1)


def norms():
    def normalised(axes):
        return (IMAGE - IMAGE.mean(axes, keepdims=True)) / np.sqrt(IMAGE.var(axes, keepdims=True) + 0.1)

    x, (gamma, beta, mean, variance) = fed(IMAGE), np.abs(noise(4, 4, 1, 1))
    weights = {"gamma": gamma.ravel(), "beta": beta.ravel(), "epsilon": 0.1}
    statistics = {"mean": mean.ravel(), "variance": variance.ravel()}
    case("batch_norm", (IMAGE - mean) / np.sqrt(variance + 0.1) * gamma + beta, x=x, **weights, **statistics)
    case("batch_norm", (IMAGE - mean) / np.sqrt(variance + 1e-5), x=x, **statistics)
    case("instance_norm", normalised((2, 3)) * gamma + beta, x=x, **weights)
    case("layer_norm", normalised(1) * gamma + beta, x=x, axes=[1], **weights)
    case("layer_norm", normalised((1, 3)) * noise(4, 6)[:, None], x=x, axes=[-1, 1], gamma=noise(4, 6), epsilon=0.1)
    case("layer_norm", normalised((0, 1, 2, 3)), x=x, epsilon=0.1)
    case("l2_norm", IMAGE / np.sqrt((IMAGE**2).sum((1, 2, 3), keepdims=True) + 0.5), x=x, epsilon=0.5)
    squares = np.stack([(IMAGE[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(4)], 1)
    case("local_response_norm", IMAGE / (2 + 0.6 / 3 * squares) ** 0.5, x=x, size=3, alpha=0.6, beta=0.5, k=2.0)


def taps(x, kernel, strides, amounts, dilations=None, value=0.0):
    """Batch × channels × the windows' places × the elements of a window."""
    x, dilations = np.pad(x, [(0, 0), (0, 0), *amounts], constant_values=value), dilations or [1] * len(kernel)
    reach = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(2, x.ndim)))
    views = views[(slice(None), slice(None), *(slice(None, None, step) for step in (*strides, *dilations)))]
    return views.reshape(*views.shape[: x.ndim], -1)


def convolved(x, kernel, strides, amounts, dilations=None, groups=1):
    windows = np.split(taps(x, kernel.shape[2:], strides, amounts, dilations), groups, 1)
    filters = np.split(kernel.reshape(*kernel.shape[:2], -1), groups)
    return np.concatenate([np.einsum("nc...k,ock->no...", *pair) for pair in zip(windows, filters, strict=True)], 1)


def spread(x, kernel, stride):
    """A transposed convolution in full, with the same stride on both axes."""
    sizes = [(size - 1) * stride + reach for size, reach in zip(x.shape[2:], kernel.shape[2:], strict=True)]
    full = np.zeros((len(x), kernel.shape[1], *sizes))
    for row, column in np.ndindex(*x.shape[2:]):
        window = full[:, :, row * stride :, column * stride :][:, :, : kernel.shape[2], : kernel.shape[3]]
        window += np.einsum("nc,cohw->nohw", x[:, :, row, column], kernel)
    return full


def windows():
    x, kernel, bias, none = fed(IMAGE), noise(6, 4, 2, 3), noise(6), [(0, 0)] * 2
    case("conv", convolved(IMAGE, kernel, (1, 1), none) + bias[:, None, None], x=x, weight=kernel, bias=bias)
    case("conv", convolved(IMAGE, kernel, (1, 1), none), x=x, weight=fed(kernel))
    settings = {"x": x, "weight": kernel, "strides": [2, 2]}
    case("conv", convolved(IMAGE, kernel, (2, 2), [(0, 1), (0, 1)]), pad_type="same", **settings)
    case("conv", convolved(IMAGE, kernel, (2, 2), [(1, 0), (1, 0)]), 6, pad_type="same_lower", **settings)
    case("conv", convolved(IMAGE, kernel, (2, 2), [(1, 2), (3, 0)]), pad_type="custom", pad=[1, 2, 3, 0], **settings)
    grouped = convolved(IMAGE, kernel[:, :2], (1, 1), none, (3, 2), 2)
    case("conv", grouped, x=x, weight=kernel[:, :2], groups=2, dilations=[3, 2])
    case("conv", convolved(X, noise(2, 3, 2), (1,), [(0, 1)]), x=fed(X), weight=noise(2, 3, 2), pad_type="same")
    cube, solid = IMAGE[None], noise(3, 2, 2, 2, 2)
    case("conv", convolved(cube, solid, (1, 2, 3), [(0, 0)] * 3), x=fed(cube), weight=solid, strides=[1, 2, 3])
    settings = {"x": x, "weight": noise(4, 3, 3, 4), "strides": [2, 2]}
    full = spread(IMAGE, settings["weight"], 2)
    case("conv_transpose", full + bias[:3, None, None], bias=bias[:3], **settings)
    case("conv_transpose", full[:, :, 1:-2, 3:], pad_type="custom", pad=[1, 2, 3, 0], **settings)
    case("conv_transpose", full[:, :, :-1, 1:-1], pad_type="same", **settings)
    case("conv_transpose", full[:, :, 1:-1, 1:-2], pad_type="same", output_shape=[2, 3, 9, 11], **settings)
    case("conv_transpose", np.pad(full, [*none, (0, 1), (0, 0)]), output_shape=[2, 3, 12, 14], **settings)
    settings = {"x": x, "kernel_sizes": [2, 3], "strides": [2, 2]}
    for more, amounts, beyond in (
        ({"pad_type": "valid"}, none, none),
        ({"pad_type": "same"}, [(0, 1), (0, 1)], none),
        ({"pad_type": "custom", "pad": [1, 0, 2, 1]}, [(1, 0), (2, 1)], none),
        ({"pad_type": "valid", "ceil_mode": True}, none, [(0, 1), (0, 1)]),
        ({"pad_type": "custom", "pad": [1, 1, 1, 1], "ceil_mode": True}, [(1, 1), (1, 1)], [(0, 0), (0, 1)]),
    ):
        inside = taps(IMAGE, (2, 3), (2, 2), np.add(amounts, beyond), value=np.nan)
        padded = taps(np.pad(IMAGE, [*none, *amounts]), (2, 3), (2, 2), beyond, value=np.nan)
        case("max_pool", np.nanmax(inside, -1), **settings, **more)
        case("avg_pool", np.nanmean(padded, -1), **settings, **more)
        case("avg_pool", np.nanmean(inside, -1), exclude_padding_from_average=True, **settings, **more)
        case("l2_pool", np.nansum(inside**2, -1) ** 0.5, **settings, **more)


def products():
    matrix, other = noise(5, 4), noise(2, 4, 3)
    case("linear", X @ matrix.T + noise(5), x=fed(X), weight=matrix, bias=noise(5))
    case("linear", X[0, 0] @ matrix.T, x=fed(X[0, 0]), weight=matrix)
    case("linear", X @ matrix.astype("float16").T, 7, x=fed(X), weight=matrix.astype("float16"))
    case("matmul", X @ matrix.T, x=fed(X), y=matrix, transpose_y=True)
    case("matmul", X.swapaxes(1, 2) @ other.swapaxes(1, 2), x=fed(X), y=fed(other), transpose_x=True, transpose_y=True)
    case("matmul", X @ matrix[0], x=fed(X), y=matrix[0])
    right = noise(4, 3, 5)
    case("einsum", np.einsum("chw,whr->chr", X, right), values=(fed(X), right), equation="chw,whr->chr")
    keys, values = noise(2, 5, 4), noise(2, 5, 6)
    scores, mask = X @ keys.swapaxes(1, 2) / 2, noise(3, 5)
    operands = {"query": fed(X), "key": fed(keys), "value": fed(values)}
    case("scaled_dot_product_attention", softmax(scores, -1) @ values, 8, **operands)
    case("scaled_dot_product_attention", softmax(scores + mask, -1) @ values, 8, attn_mask=fed(mask), **operands)
    seen = np.tri(3, 5, dtype=bool)
    case(
        "scaled_dot_product_attention", softmax(np.where(seen, scores, -99), -1) @ values, 8, attn_mask=seen, **operands
    )


def recurrent():
    def unrolled(step, steps, *state):
        states = list(itertools.accumulate(steps, lambda state, x: step(x, *state), initial=state))[1:]
        return [np.stack([each[0] for each in states]), *states[-1]]

    def weights(gates, suffix="", seed=0):
        shapes = {"weight_ih": (2 * gates, 4), "weight_hh": (2 * gates, 2), "bias": (2 * gates,)}
        return {name + suffix: noise(*shape, seed=seed) for name, shape in shapes.items()}

    def lstm(w, u, b, peepholes=(0, 0, 0), gate=sigmoid, cell=np.tanh, last=np.tanh, clip=np.inf):
        def step(x, h, c):
            i, f, o, z = np.split(x @ w.T + h @ u.T + b, 4, 1)
            c = np.clip(gate(f + peepholes[1] * c) * c + gate(i + peepholes[0] * c) * cell(z), -clip, clip)
            return gate(o + peepholes[2] * c) * last(c), c

        return step

    def gru(w, u, b, input_bias=None):
        def step(x, h):
            (xr, xo, xz), (ur, uo, uz), (br, bo, bz) = np.split(x @ w.T, 3, 1), np.split(u, 3), np.split(b, 3)
            ar, ao, az = (0, 0, 0) if input_bias is None else np.split(input_bias, 3)
            r, z = sigmoid(xr + h @ ur.T + br + ar), sigmoid(xz + h @ uz.T + bz + az)
            o = np.tanh(xo + ((r * h) @ uo.T + bo if input_bias is None else ao + r * (h @ uo.T + bo)))
            return ((1 - z) * o + z * h,)

        return step

    h, c = noise(3, 2), noise(3, 2, seed=1)
    start, (w, u, b) = {"x": fed(X), "initial_h": fed(h), "output_sequence": True}, weights(1).values()
    plain = unrolled(lambda x, h: (np.maximum(x @ w.T + h @ u.T + b, 0),), X[::-1], h)
    case("rnn", plain, direction="reverse", activation="relu", **start, **weights(1))
    plain = unrolled(lambda x, h: (x @ w.T + h @ u.T,), X, h)
    case("rnn", [plain[1][None], plain[1]], x=fed(X), initial_h=h, weight_ih=w, weight_hh=u, activation="linear")
    case("gru", unrolled(gru(*weights(3).values()), X, h), **start, **weights(3))
    after = {"reset_after": True, "input_bias": noise(6, seed=2)}
    case("gru", unrolled(gru(*weights(3).values(), after["input_bias"]), X, h), 8, **start, **weights(3), **after)
    start, forward = start | {"initial_c": fed(c)}, weights(4)
    case("lstm", unrolled(lstm(*forward.values()), X[::-1], h, c), direction="reverse", **start, **forward)
    holes, functions = (
        noise(3, 2, seed=3),
        (lambda x: np.clip(0.2 * x + 0.5, 0, 1), lambda x: np.maximum(x, 0), sigmoid),
    )
    names = {"recurrent_activation": "hard_sigmoid", "cell_activation": "relu", "activation": "sigmoid"}
    for clip in ({}, {"clip": 0.5}):
        steps = unrolled(lstm(*forward.values(), holes, *functions, **clip), X, h, c)
        case("lstm", steps, peephole=holes.ravel(), **start, **forward, **names, **clip)
    backward = weights(4, "_back", 1)
    there, back = unrolled(lstm(*forward.values()), X, h, c), unrolled(lstm(*backward.values()), X[::-1], c, h)
    both = [np.concatenate(pair, -1) for pair in zip(there, [back[0][::-1], *back[1:]], strict=True)]
    start = {"x": fed(X), "initial_h": np.hstack([h, c]), "initial_c": np.hstack([c, h]), "direction": "bidirectional"}
    case("lstm", both, output_sequence=True, **start, **forward, **backward)
    case("lstm", [both[1][None], *both[1:]], **start, **forward, **backward)


def reductions():
    for name, function in {
        **{name: getattr(np, name) for name in ("max", "min", "mean", "prod", "sum")},
        "l1_norm": lambda x, **axes: abs(x).sum(**axes),
        "l2_norm": lambda x, **axes: (x * x).sum(**axes) ** 0.5,
        "log_sum": lambda x, **axes: np.log(x.sum(**axes)),
        "log_sum_exp": lambda x, **axes: np.log(np.exp(x).sum(**axes)),
        "sum_square": lambda x, **axes: (x * x).sum(**axes),
    }.items():
        x = POSITIVE if name == "log_sum" else X
        case(f"reduce_{name}", function(x, axis=(0, 2), keepdims=True), x=fed(x), axes=[0, -1], keep_dims=True)
    case("reduce_sum", X.sum(), x=fed(X))
    case("reduce_argmax", X.argmax(-1), x=fed(X))
    case(
        "reduce_argmin",
        X.argmin(1)[:, None].astype("uint16"),
        7,
        x=fed(X),
        axis=1,
        keep_dims=True,
        output_dtype="uint16",
    )
    case("topk", [-np.sort(-X)[..., :2], np.argsort(-X)[..., :2]], x=fed(X), k=2)
    case("topk", np.sort(X, 1)[:, :2], 6, x=fed(X), k=2, axis=1, ascending=True, return_indices=False)
    case("argsort", np.argsort(-X), x=fed(X))
    case("argsort", np.argsort(X, 1), x=fed(X), axis=1, ascending=True)
    case("cumsum", X.cumsum(0), x=fed(X))
    case("cumsum", (X[..., ::-1].cumsum(2) - X[..., ::-1])[..., ::-1], x=fed(X), axis=2, exclusive=True, reverse=True)


def moves():
    x = fed(X)
    case("reshape", X.reshape(2, 6, 2), x=x, shape=[0, -1, 2])
    case("reshape", X.reshape(1, 2, 3, 4), 7, x=x, shape=[0, -1, 0, 0])
    case("reshape", X.reshape(6, 4), x=x, shape=fed([-1, 4]))
    case("reshape", X.reshape(6, 4), 7, x=x, shape=fed([6, 0]))
    bounds = {"begins": (1, 1), "ends": (2, 0), "end_masks": (False, True)}
    case("reshape_like", X.reshape(4, 6), 6, x=x, ref_tensors=(fed(IMAGE), fed(IMAGE[0, 0])), **bounds)
    case("flatten2d", X.reshape(6, 4), x=x, axis=-1)
    case("flatten2d", X.reshape(24, 1), x=x, axis=3)
    case("squeeze", Y[:, 0], x=fed(Y[None]))
    case("squeeze", Y, x=fed(Y[None]), axes=[0, 1])
    case("expand_dims", X[:, None, :, :, None], x=x, axes=[-1, 1])
    case("transpose", X.transpose(2, 0, 1), x=x, perm=[-1, 0, 1])
    case("shape", [[2, 3, 4]], x=x)
    case("fill", np.full((2, 3), 7), shape=fed([2, 3]), value=7)
    case("fill_like", np.full(X.shape, 0.5), 6, ref_tensor=x, value=0.5)
    case("concat", np.concatenate([X, -X[:, :2]], 1), values=(x, -X[:, :2]), axis=1)
    case("concat", np.stack([X, -X], 2).reshape(2, 6, 4), values=(x, fed(-X)), axis=-2, interleave=True)
    case("stack", np.stack([X, -X], -1), values=(x, fed(-X)), axis=-1)
    case("split", np.split(X, 2, -1), x=x, num_splits=2, axis=-1)
    case("split", np.split(X, [1], 1), x=x, split_sizes=[1, 2], axis=1)
    case("split", np.split(X, [1], 1), x=x, split_sizes=fed([1, 2]), num_splits=2, axis=1)
    case("pad", np.pad(X, [(0, 0), (1, 2), (0, 3)], constant_values=2), x=x, pad=[1, 2, 0, 3], constant_val=2.0)
    case("pad", np.pad(X, [(0, 0), (0, 0), (2, 1)], "reflect"), x=x, pad=[2, 1], mode="reflect")
    case("pad", np.pad(X, [(0, 0), (1, 2), (0, 3)], "edge"), x=x, pad=fed([0, 0, 1, 2, 0, 3]), mode="replicate")
    case("pad", np.pad(IMAGE[None], [(0, 0)] * 4 + [(1, 2)]), 8, x=fed(IMAGE[None]), pad=[0] * 8 + [1, 2])
    for form in (list, fed):
        case("tile", np.tile(X, (1, 2, 3)), x=x, reps=form([1, 2, 3]))
    case("reverse", X[::-1, ::-1, ::-1], x=x)
    case("reverse", X[..., ::-1], x=x, axes=[-1])
    turned = np.stack([X[0][:, [2, 1, 0, 3]], X[1]])
    case("reverse_sequence", turned, x=x, lengths=fed([3, 1]), seq_axis=2, batch_axis=0)
    case("sliding_windows", np.stack([IMAGE[:, :, :3], IMAGE[:, :, 2:]], 2), x=fed(IMAGE), axis=2, size=3, stride=2)
    case("band_part", np.triu(np.tril(X, 1), 0), x=x, lower=0, upper=1)
    case("band_part", np.triu(X, -1), x=x, lower=1)


def slices():
    x = fed(IMAGE)
    masks = {"begin_mask": [True, False, False, True], "end_mask": [False, False, True, True]}
    for form in (list, fed):
        for begin, end, more, index in (
            ([0, 1, -4, 2], [2, 9, -1, 2], {}, np.s_[:, 1:, 1:4, 2:2]),
            ([1, 3, 1, 1], [1, 0, 2, 2], {"stride": [1, -2, 2, -1], **masks}, np.s_[:1, 3:0:-2, 1::2, ::-1]),
            ([1, 1, -1, 0], [0, 3, 0, 6], {"squeeze_mask": [True, False, True, False]}, np.s_[1, 1:3, -1]),
            ([0, 0, 2, 0], [2, 4, 4, 6], {}, np.s_[:, :, 2:4]),
        ):
            case("slice_by_index", IMAGE[index], x=x, begin=form(begin), end=form(end), **more)
            if (update := noise(*IMAGE[index].shape, seed=5)).size:
                changed = IMAGE.copy()
                changed[index] = update
                case("slice_update", changed, 8, x=x, update=fed(update), begin=form(begin), end=form(end), **more)
        case("slice_by_size", IMAGE[:1, 1:, 3:, 2:5], x=x, begin=form([0, 1, -2, 2]), size=form([1, -1, 2, 3]))
    case("crop", IMAGE[:, :, 1:, 2:-1], x=x, crop_height=[1, 0], crop_width=[2, 1])


def indexing():
    x, indices = fed(X), np.int32([[2, -1], [0, 1]])
    case("gather", X[:, indices], x=x, indices=fed(indices), axis=1)
    case("gather", X[[1, 0, 1]], 7, x=X, indices=fed(np.uint16([1, 0, 1])))
    case("gather", np.stack([X[0][:, [2, 3]], X[1][:, [0, 1]]]), 6, x=x, indices=fed(indices), axis=2, batch_dims=1)
    along = np.argsort(X, 1)[:, :2].astype("int32")
    case("gather_along_axis", np.take_along_axis(X, along, 1), x=x, indices=fed(along), axis=1)
    places = np.int32([[1, 2], [0, 0]])
    case("gather_nd", X[[1, 0], [2, 0]], x=x, indices=fed(places))
    case("gather_nd", X[[0, 1], [1, 0], [2, 0]], 6, x=x, indices=fed(places), batch_dims=1)
    functions = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.maximum}
    for mode, function in (functions | {"min": np.minimum, "update": lambda old, new: new}).items():
        changed, updates = X.copy(), noise(2, 3, 2)
        changed[..., [3, 1]] = function(X[..., [3, 1]], updates)
        case("scatter", changed, data=x, indices=fed([3, 1]), updates=fed(updates), axis=-1, mode=mode)
    changed = X.copy()
    np.put_along_axis(changed, along, noise(2, 2, 4), 1)
    case("scatter_along_axis", changed, data=x, indices=along, updates=fed(noise(2, 2, 4)), axis=1, mode="update")
    changed = X.copy()
    np.add.at(changed, ([1, 1], [2, 2]), noise(2, 4))
    case("scatter_nd", changed, data=x, indices=fed([[1, 2], [1, 2]]), updates=noise(2, 4))
    case("one_hot", np.eye(4, dtype=int)[[3, 0]], indices=fed([3, 0]), one_hot_vector_size=4)
    hot = np.eye(4)[[3, 0]].T * 3 - 1
    case("one_hot", hot, indices=fed([3, 0]), one_hot_vector_size=4, axis=0, on_value=2.0, off_value=-1.0)
    case("non_zero", np.argwhere(WHOLE // 8), x=fed(WHOLE // 8))


def interpolated(x, rows, columns):
    for axis, places in ((2, rows), (3, columns)):
        x = np.apply_along_axis(lambda line, at=places: np.interp(at, np.arange(len(line)), line), axis, x)
    return x


def images():
    x, points = fed(IMAGE), {
        "DEFAULT": lambda old, new: np.arange(new) * old / new,
        "STRICT_ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new),
        "ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new) if new > 1 else [(old - 1) / 2],
        "OFFSET_CORNERS": lambda old, new: (np.arange(new) + 0.5) * max(old - 1, 1) / new,
        "UNALIGN_CORNERS": lambda old, new: (np.arange(new) + 0.5) * old / new - 0.5,
    }  # fmt: skip

    def resized(mode, height, width):
        return interpolated(IMAGE, points[mode](5, height), points[mode](6, width))

    for mode, (height, width) in itertools.product(points, ((8, 4), (1, 9))):
        target = {"target_size_height": height, "target_size_width": width}
        case("resize_bilinear", resized(mode, height, width), x=x, sampling_mode=mode, **target)
    factors = {"x": x, "scale_factor_height": 1.5, "scale_factor_width": 2.0}
    case("upsample_bilinear", resized("STRICT_ALIGN_CORNERS", 7, 12), **factors)
    case("upsample_bilinear", resized("UNALIGN_CORNERS", 7, 12), align_corners=False, **factors)
    case("upsample_bilinear", resized("DEFAULT", 7, 12), 6, align_corners=False, half_pixel_centers=False, **factors)
    case("upsample_nearest_neighbor", IMAGE[:, :, np.arange(7) * 5 // 7].repeat(2, 3), **factors)
    case("upsample_nearest_neighbor", IMAGE.repeat(3, 2), x=x, scale_factor_height=3)
    nearest = IMAGE[:, :, (2 * np.arange(7) + 1) * 5 // 14].repeat(2, 3)
    case("resize_nearest_neighbor", nearest, x=x, target_size_height=7, target_size_width=12)
    two = {"x": x, "resized_dims": np.uint32(2)}
    case("resize", resized("UNALIGN_CORNERS", 5, 9), 7, shape=[7, 0, 9], sampling_mode="UNALIGN_CORNERS", **two)
    case("resize", IMAGE.repeat(2, 2), 7, shape=[10, 6], interpolation_mode="NEAREST_NEIGHBOR", **two)
    wide = IMAGE.reshape(2, 2, 2, 1, 5, 6).transpose(0, 3, 4, 1, 5, 2).reshape(2, 1, 10, 12)
    deep = np.concatenate([IMAGE, -IMAGE], 1)
    by_channel, by_place = np.concatenate([wide, -wide], 1), np.stack([IMAGE, -IMAGE], 2).reshape(deep.shape)
    case("pixel_shuffle", by_channel, x=fed(deep), upscale_factor=2)
    case("pixel_unshuffle", deep, 6, x=fed(by_channel), downscale_factor=np.uint32(2))
    case("depth_to_space", by_channel, x=fed(by_place), block_size=2)
    case("space_to_depth", by_place, x=fed(by_channel), block_size=2)
    padded, block = np.pad(IMAGE, [(0, 0), (0, 0), (1, 0), (2, 1)]), {"block_shape": [2, 3]}
    samples = np.concatenate([padded[:, :, row::2, column::3] for row in range(2) for column in range(3)])
    case("space_to_batch", samples, x=x, paddings=[[1, 0], [2, 1]], **block)
    case("batch_to_space", IMAGE, x=fed(samples), crops=[[1, 0], [2, 1]], **block)


def sampling():
    x, rows, columns = fed(IMAGE), np.float32([-1.3, 0.2, 3.6, 4.4]), np.float32([-0.6, 2.3, 6.2])
    grid = np.stack([np.stack(np.meshgrid(columns, rows), -1)] * 2)
    for padding, mode, form, aligns, points in (
        ("constant", "constant", "unnormalized", False, grid),
        ("border", "edge", "normalized_zero_to_one", True, grid / [5, 4]),
        ("reflection", "reflect", "normalized_minus_one_to_one", True, grid / [2.5, 2] - 1),
        ("symmetric", "symmetric", "normalized_minus_one_to_one", False, (grid + 0.5) / [3, 2.5] - 1),
    ):
        padded = np.pad(IMAGE - 2, [(0, 0), (0, 0), (3, 3), (3, 3)], mode) + 2
        settings = {"x": x, "coordinates": fed(points.astype("float32")), "padding_mode": padding, "padding_value": 2.0}
        settings |= {"coordinates_mode": form, "align_corners": aligns}
        case("resample", interpolated(padded, rows + 3, columns + 3), sampling_mode="bilinear", **settings)
        case(
            "resample", interpolated(padded, rows.round() + 3, columns.round() + 3), sampling_mode="nearest", **settings
        )
    settings = {"sampling_mode": "bilinear", "padding_mode": "constant", "padding_value": 0.0, "align_corners": True}
    settings |= {"coordinates_mode": "normalized_minus_one_to_one", "output_height": 3, "output_width": 2}
    case(
        "affine", interpolated(IMAGE, [4, 2, 0], [2.5, 5]), x=x, transform_matrix=[[0.5, 0, 0.5, 0, -1, 0]], **settings
    )
    settings = {"x": x, "target_height": 3, "target_width": 2, "sampling_mode": "ALIGN_CORNERS"}
    crop = interpolated(IMAGE, [1, 2, 3], [0.5, 4])
    case("crop_resize", crop[None], roi=fed(np.float32([1, 0.5, 3, 4]).reshape(1, 1, 4, 1, 1)), **settings)
    centred = np.float32([1, 4.5, 4, 7, 4]).reshape(1, 1, 5, 1, 1)
    more = {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST", "spatial_scale": 0.5}
    case("crop_resize", crop[None, 1:], roi=fed(centred), **settings, **more)
    crop[..., 1] = 9
    more = {"normalized_coordinates": True, "pad_value": 9.0}
    case("crop_resize", crop[1:], 7, boxes=fed([[0.25, 0.1, 0.75, 1.1]]), box_indices=fed([1]), **settings, **more)


for family in (elementwise, activations, norms, windows, products, recurrent, reductions, moves, slices, indexing):
    family()
images()
sampling()
