"""Random layers that the runtime should accept. Each maker gives (type, parameters, input shapes[, outputs])."""

import math

MAKERS = {}


def maker(make):
    MAKERS[make.__name__] = make
    return make


def spell(parameters):
    return " ".join(
        f"{-23300 - key}={','.join(map(str, [len(value), *value]))}" if isinstance(value, list) else f"{key}={value}"
        for key, value in parameters.items()
    )


def blob(rng, rank=None, low=1, high=7):
    return [rng.randint(low, high) for _ in range(rank or rng.randint(1, 4))]


def any_axis(rng, shape):
    return rng.randrange(-len(shape), len(shape))


def some(rng, parameters):
    return {key: value for key, value in parameters.items() if rng.random() < 0.6}


def window(rng, count, modes=(-233, -234)):
    """The parameters of a convolution's window, and its kernel."""
    kernel = blob(rng, count, 1, 3)
    parameters = {1 + 10 * axis: size for axis, size in enumerate(kernel)}
    parameters |= some(rng, {key + 10 * axis: rng.randint(1, 2) for key in (2, 3) for axis in range(count)})
    pads = some(rng, {key: rng.randint(0, 2) for key in (4, 15, 14, 16, 24, 17)[: 2 * count]})
    return parameters | ({4: rng.choice(modes)} if modes and rng.random() < 0.3 else pads), kernel


def _convolution(rng, family):
    count, group = rng.randint(1, 3), rng.choice([0, 1, 2, 3])
    parameters, kernel = window(rng, count)
    inputs, outputs = rng.randint(1, 2), rng.randint(1, 2) * (group or 1)
    parameters |= {0: outputs, 5: rng.randint(0, 1), 6: outputs * inputs * math.prod(kernel)}
    op = family + ("DepthWise" if group else "") + ("1D", "", "3D")[count - 1]
    return op, parameters | ({7: group} if group else {}), [[inputs * (group or 1), *blob(rng, count, 5, 9)]]


@maker
def convolution(rng):
    return _convolution(rng, "Convolution")


@maker
def deconvolution(rng):
    op, parameters, shapes = _convolution(rng, "Deconvolution")
    parameters |= some(rng, {18: rng.randint(0, 1)})
    if parameters.get(4, 0) < 0 and rng.random() < 0.7:
        parameters[25 if op.endswith("3D") else 20] = rng.randint(2, 5)
    return op, parameters, shapes


@maker
def dynamic_convolution(rng):
    inputs, outputs = blob(rng, 2)
    if rng.random() < 0.5:
        return "Convolution", {19: 1, 3: rng.randint(1, 2)}, [[inputs, 7, 8], [outputs, inputs, *blob(rng, 2, 1, 3)]]
    return "Deconvolution", {28: 1, 3: rng.randint(1, 2)}, [[inputs, 4, 3], [inputs, outputs, *blob(rng, 2, 1, 3)]]


@maker
def convolution_of_few_axes(rng):
    size = rng.randint(2, 6)
    return rng.choice(
        [
            ("Convolution", {0: 3, 1: 1, 6: 3 * size}, [[size]]),
            ("Convolution", {0: 3, 1: 2, 6: 12}, [[size, 5]]),
            ("Convolution1D", {0: 3, 1: 2, 6: 6}, [[size]]),
        ]
    )


@maker
def pooling(rng):
    count = rng.randint(1, 3)
    parameters = {0: rng.randint(0, 1), 1: rng.randint(2, 4), 5: rng.randint(0, 3)}
    parameters |= some(rng, {key + 10 * axis: rng.randint(2, 3) for key in (1, 2) for axis in range(count)})
    parameters |= some(rng, {key: rng.randint(0, 1) for key in (3, 14, 13, 15, 23, 16)[: 2 * count]})
    parameters |= rng.choice([{}, {}, {}, {4: 1}, {7: 1, 8: rng.randint(1, 3)}])
    return "Pooling" + ("1D", "", "3D")[count - 1], parameters, [blob(rng, count + 1, 4, 9)]


@maker
def unfold(rng):
    return "Unfold", window(rng, 2)[0], [blob(rng, 3, 5, 9)]


@maker
def fold(rng):
    kernel, stride, steps = blob(rng, 3, 1, 3)
    return "Fold", {1: kernel, 3: stride, 20: kernel + stride * steps}, [[2 * kernel**2, (steps + 1) ** 2]]


@maker
def inner_product(rng):
    shape = blob(rng)
    features = shape[1] if len(shape) == 2 and rng.random() < 0.6 else math.prod(shape)
    return "InnerProduct", {0: 3, 2: 3 * features}, [shape]


@maker
def gemm(rng):
    m, n, k = blob(rng, 3)
    parameters = {key: rng.randint(0, 1) for key in (2, 3, 11, 14)} | rng.choice([{}, {4: 1}, {5: 1}])
    a, b = [k, m] if parameters[2] else [m, k], [n, k] if parameters[3] else [k, n]
    return "Gemm", parameters | {7: m, 8: n, 9: k}, [shape for key, shape in ((4, a), (5, b)) if key not in parameters]


@maker
def matmul(rng):
    m, n, k = blob(rng, 3)
    transposed, batch = rng.randint(0, 1), blob(rng, 2, 2, 3)
    a = rng.choice([[k], [m, k], [batch[1], m, k], [*batch, m, k]])
    matrix = [n, k] if transposed else [k, n]
    return "MatMul", {0: transposed}, [a, rng.choice([[k], matrix, [1, *matrix], [*batch, *matrix]])]


@maker
def einsum(rng):
    equation = rng.choice(["ik,kj->ij", "ijl,ilk->ijk", "ij->i", "i,j->ij", "ii"])
    sizes = dict(zip("ijkl", blob(rng, 4), strict=True))
    shapes = [[sizes[letter] for letter in term] for term in equation.split("->")[0].split(",")]
    return "Einsum", {0: list(equation.encode())}, shapes


@maker
def recurrent(rng):
    op, gates = rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    (steps, features, outputs), direction = blob(rng, 3), rng.randint(0, 2)
    hidden = outputs + rng.randint(0, 2) if op == "LSTM" else outputs
    parameters = {0: outputs, 1: max(direction, 1) * gates * hidden * features, 2: direction}
    states = rng.randint(0, 1) * (2 if op == "LSTM" else 1)
    return op, parameters | ({3: hidden} if op == "LSTM" else {}), [[steps, features]], 1 + states


@maker
def attention(rng):
    steps, length, q, k, v = blob(rng, 5)
    if rng.random() < 0.5:
        past = [[2, 3, k], [2, 3, v]] if rng.random() < 0.5 else []
        shapes = [[4, steps, k], [2, length, k], [2, length, v], *past]
        return "SDPA", {7: len(past) // 2}, shapes, 1 + len(past)
    return "MultiHeadAttention", {0: 8, 1: 2, 2: 8 * q, 3: k, 4: v}, [[steps, q], [length, k], [length, v]]


@maker
def binary(rng):
    a = blob(rng)
    b = rng.choice([a[: rng.randint(1, len(a))], a[-1:], [1], [rng.choice([1, size]) for size in a]])
    return "BinaryOp", {0: rng.randint(0, 2)}, rng.sample([a, b], 2)


@maker
def reshape(rng):
    shape = blob(rng)
    target = rng.sample(shape, len(shape))
    target = rng.choice([target, [-1], [-1, *target[1:]], [0, -1], [1, -1, target[0]], [0, 1, -1, 1]])
    if rng.random() < 0.3:
        return "Reshape", {6: rng.choice(['"-1,0w"', '"*(0w,0h),-1"', '"max(1,//(0w,9)),-1,floor(1.5)"'])}, [shape]
    if rng.random() < 0.3:
        return "Reshape", {12: 0, 13: 0, 6: '"0w,-1,1"'}, [shape]
    return "Reshape", dict(zip((0, 1, 11, 2) if len(target) == 4 else (0, 1, 2), target, strict=False)), [shape]


@maker
def permute(rng):
    shape = blob(rng)
    return "Permute", {0: rng.randrange(math.factorial(len(shape)))}, [shape]


@maker
def concat(rng):
    a = blob(rng)
    axis, b = any_axis(rng, a), list(a)
    b[axis] = rng.randint(1, 5)
    return "Concat", {0: axis}, [a, b]


@maker
def slices(rng):
    shape = blob(rng, low=6, high=11)
    parts = rng.choice([{0: [-233] * 3}, {0: [2, -233, -233]}, {0: [1, 2, 2]}, {2: [1, 4]}, {2: [2, -1]}])
    return "Slice", parts | {1: any_axis(rng, shape)}, [shape], 3


@maker
def crop(rng):
    shape, form = blob(rng, low=6, high=9), rng.randrange(4)
    if form == 0:
        offsets = some(rng, {key: rng.randint(0, 2) for key in (0, 1, 13, 2, 6, 7, 15, 8)})
        return "Crop", offsets | {key: rng.choice([-233, 2, 20]) for key in (3, 4, 14, 5)}, [shape]
    if form == 1:
        return "Crop", {}, [shape, blob(rng, len(shape), 1, 5)]
    if form == 2:
        return "Crop", {19: '"1"', 20: '"-(0w,2)"', 21: '"-1"'}, [shape]
    start, end = rng.choice([0, 2, -4, -233]), rng.choice([0, -1, -233, 2**31 - 1])
    return "Crop", {9: [start], 10: [end], 11: [any_axis(rng, shape)]}, [shape]


@maker
def interp(rng):
    shape = blob(rng, rng.randint(1, 3), 3, 10)
    scales = {1: rng.choice([0.7, 1.0, 1.5, 2.0]), 2: rng.choice([0.7, 1.1, 3.0])} if len(shape) > 1 else {1: 2.0}
    form = rng.choice([{}, {}, {3: 5}, {3: 4, 4: 6}, {5: 1}, {5: 1, 9: '"+(1w,1),/(*(1h,3),2)"'}])
    return "Interp", {0: rng.randint(1, 2)} | scales | form, [shape, blob(rng, 3)][: 1 + (5 in form)]


@maker
def padding(rng):
    return "Padding", some(rng, {key: rng.randint(0, 3) for key in (0, 1, 2, 3, 7, 8)}), [blob(rng)]


@maker
def squeeze(rng):
    shape = blob(rng, high=2)
    return "Squeeze", rng.choice([some(rng, dict.fromkeys((0, 1, 11, 2), 1)), {3: [any_axis(rng, shape)]}]), [shape]


@maker
def expand_dims(rng):
    rank = rng.randint(1, 3)
    count = rng.randint(1, 4 - rank)
    axes = [axis - rng.choice([0, rank + count]) for axis in rng.sample(range(rank + count), count)]
    return "ExpandDims", {3: axes}, [blob(rng, rank)]


@maker
def reduction(rng):
    shape = blob(rng)
    axes = rng.sample(range(len(shape)), rng.randint(1, len(shape)))
    return "Reduction", {0: rng.randint(0, 5), 1: int(rng.random() < 0.2), 3: axes, 4: rng.randint(0, 1), 5: 1}, [shape]


@maker
def tile(rng):
    shape = blob(rng, high=3)
    return "Tile", rng.choice([{0: rng.randrange(len(shape)), 1: 3}, {2: blob(rng, high=3)}]), [shape]


@maker
def prior_box(rng):
    sizes = [10.0] * rng.randint(1, 2)
    parameters = {0: sizes, 2: [2.0] * rng.randint(1, 3), 7: rng.randint(0, 1), 9: -233, 10: -233}
    if rng.random() < 0.3:
        return "PriorBox", parameters, [blob(rng, 3)]
    return "PriorBox", parameters | some(rng, {1: sizes}), [blob(rng, 3), [3, 30, 30]]


@maker
def spectrogram(rng):
    size, hop = rng.randint(8, 13), some(rng, {2: rng.randint(1, 4)})
    if rng.random() < 0.5:
        flags = {key: rng.randint(0, 1) for key in (1, 5, 8)}
        return "Spectrogram", {0: size} | hop | flags, [[rng.randint(20, 40)]]
    flags = {key: rng.randint(0, 1) for key in (1, 5)}
    return "InverseSpectrogram", {0: size} | hop | flags, [[size, rng.randint(3, 9), 2]]


@maker
def others(rng):
    c, h, w = shape = blob(rng, 3, 2, 7)
    return rng.choice(
        [
            ("Flatten", {}, [blob(rng)]),
            ("PixelShuffle", {0: 2}, [[4 * c, h, w]]),
            ("Reorg", {0: 2}, [shape]),
            ("GLU", {0: any_axis(rng, shape)}, [[2 * c, 2 * h, 2 * w]]),
            ("Diag", {0: rng.randint(-1, 1)}, [rng.choice([[w], [h, w]])]),
            ("GridSample", {}, [shape, [w, c, 2]]),
            ("GridSample", {3: 1}, [shape, [2, w, c]]),
            ("StatisticsPooling", {0: rng.randint(0, 1)}, [shape]),
            ("ROIAlign", {0: 2, 1: 3}, [shape, [4]]),
            ("Embed", {0: h, 1: c, 3: h * c}, [[w]]),
            ("Eltwise", {0: 1}, [shape, shape]),
            ("BatchNorm", {0: c}, [shape]),
            ("Scale", {0: -233}, [shape, [c]]),
            ("LayerNorm", {0: rng.choice([w, h * w])}, [shape]),
            ("GroupNorm", {0: 2, 1: 2 * c}, [[2 * c, h, w]]),
            ("ShuffleChannel", {0: 2}, [[2 * c, h, w]]),
            ("Softmax", {0: any_axis(rng, shape), 1: 1}, [shape]),
        ]
    )
