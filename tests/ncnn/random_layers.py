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


def real(rng, low=-2, high=2):
    return round(rng.uniform(low, high), 2) or 0.5


def fused(rng, key=9):
    code = rng.choice([0, 0, *range(7)])
    settings = {2: [real(rng)], 3: [real(rng, -2, 0), real(rng, 0, 2)], 6: [real(rng, 0.1, 1), real(rng, 0, 1)]}
    return {key: code} | ({key + 1: settings[code]} if code in settings else {})


def _convolution(rng, family, count=None):
    count, group = count or rng.randint(1, 3), rng.choice([0, 1, 2, 3])
    parameters, kernel = window(rng, count)
    inputs, outputs = rng.randint(1, 2), rng.randint(1, 2) * (group or 1)
    parameters |= {0: outputs, 5: rng.randint(0, 1), 6: outputs * inputs * math.prod(kernel)} | fused(rng)
    op = family + ("DepthWise" if group else "") + ("1D", "", "3D")[count - 1]
    return op, parameters | ({7: group} if group else {}), [[inputs * (group or 1), *blob(rng, count, 5, 9)]]


@maker
def convolution(rng):
    op, parameters, shapes = _convolution(rng, "Convolution")
    return op, parameters | rng.choice([{}, {}, {18: real(rng)}]), shapes


@maker
def int8_layer(rng):
    if rng.random() < 0.3:
        op, parameters, shapes = inner_product(rng)
        return op, parameters | {8: 2}, shapes
    op, parameters, shapes = _convolution(rng, "Convolution", 2)
    return op, parameters | {8: rng.choice([1, 2, 101, 102])}, shapes


@maker
def quantization(rng):
    shape = blob(rng, high=4)
    first, second, third = (rng.choice([1, shape[0] if len(shape) > 1 else 1]) for _ in range(3))
    return rng.choice(
        [
            ("Quantize", {0: first}, [shape]),
            ("Dequantize", {0: first} | some(rng, {1: second}), [shape]),
            ("Requantize", {0: first, 1: second} | some(rng, {2: third}) | fused(rng, 3), [shape]),
        ]
    )


@maker
def deformable_convolution(rng):
    kernel, stride, pad = rng.randint(1, 3), rng.randint(1, 2), rng.randint(0, 1)
    sizes = blob(rng, 2, 4, 7)
    outputs = [(size + 2 * pad - kernel) // stride + 1 for size in sizes]
    parameters = {0: 3, 1: kernel, 3: stride, 4: pad, 5: rng.randint(0, 1), 6: 6 * kernel**2} | fused(rng)
    shapes = [[2, *sizes], [2 * kernel**2, *outputs], [kernel**2, *outputs]]
    return "DeformableConv2D", parameters, shapes[: rng.randint(2, 3)]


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
    group, kernel, has_bias = rng.randint(1, 2), blob(rng, rng.randint(1, 2), 1, 3), rng.randint(0, 1)
    suffix = "DepthWise" * (group > 1) + "1D" * (len(kernel) == 1)
    parameters = {3: rng.randint(1, 2), 5: has_bias} | ({7: group} if group > 1 else {})
    image, bias = [inputs * group, *blob(rng, len(kernel), 4, 7)], [[outputs * group]] * has_bias
    if rng.random() < 0.5:
        return f"Convolution{suffix}", parameters | {19: 1}, [image, [outputs * group, inputs, *kernel], *bias]
    return f"Deconvolution{suffix}", parameters | {28: 1}, [image, [inputs * group, outputs, *kernel], *bias]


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
    parameters = {0: rng.randint(0, 1), 1: rng.randint(2, 4), 5: rng.randint(0, 3), 6: rng.randint(0, 1)}
    parameters |= some(rng, {key + 10 * axis: rng.randint(2, 3) for key in (1, 2) for axis in range(count)})
    parameters |= some(rng, {key: rng.randint(0, 1) for key in (3, 14, 13, 15, 23, 16)[: 2 * count]})
    parameters |= rng.choice([{}, {}, {}, {4: 1}, {7: 1, 8: rng.randint(1, 3)}])
    return "Pooling" + ("1D", "", "3D")[count - 1], parameters, [blob(rng, count + 1, 4, 9)]


@maker
def same_padding_in_3d(rng):
    """Along the depth, the runtime puts an odd rest after the input in both modes."""
    shapes, mode = [[2, *blob(rng, 3, 3, 5)]], rng.randint(0, 1)
    return rng.choice(
        [
            ("Convolution3D", {0: 1, 1: 2, 4: -233 - mode, 6: 16}, shapes),
            ("ConvolutionDepthWise3D", {0: 2, 1: 2, 4: -233 - mode, 6: 16, 7: 2}, shapes),
            ("Pooling3D", {0: rng.randint(0, 1), 1: 2, 5: 2 + mode}, shapes),
        ]
    )


@maker
def unfold(rng):
    return "Unfold", window(rng, 2)[0], [blob(rng, 3, 5, 9)]


@maker
def fold(rng):
    kernel, stride, steps = blob(rng, 3, 1, 3)
    pad = rng.randint(0, 1) if kernel > 1 else 0
    parameters = {1: kernel, 3: stride, 4: pad, 20: kernel + stride * steps - 2 * pad}
    return "Fold", parameters, [[2 * kernel**2, (steps + 1) ** 2]]


@maker
def inner_product(rng):
    shape = blob(rng)
    features = shape[1] if len(shape) == 2 and rng.random() < 0.6 else math.prod(shape)
    return "InnerProduct", {0: 3, 1: rng.randint(0, 1), 2: 3 * features} | fused(rng), [shape]


@maker
def gemm(rng):
    m, n, k = blob(rng, 3)
    parameters = {key: rng.randint(0, 1) for key in (2, 3, 11, 14)} | rng.choice([{}, {4: 1}, {5: 1}])
    a, b = [k, m] if parameters[2] else [m, k], [n, k] if parameters[3] else [k, n]
    shapes = [shape for key, shape in ((4, a), (5, b)) if key not in parameters]
    parameters |= some(rng, {0: real(rng), 1: real(rng)}) | rng.choice([{}, {}, {}, {18: 2}])
    if rng.random() < 0.5:
        parameters |= {6: 1, 10: rng.randint(-1, 4)}
    elif rng.random() < 0.7:
        shapes.append(rng.choice([[1], [m], [n], [m, 1], [1, n], [m, n]]))
    return "Gemm", parameters | {7: m, 8: n, 9: k}, shapes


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
    initial = [[max(direction, 1), outputs], [max(direction, 1), hidden]][: states * rng.randint(0, 1)]
    return op, parameters | ({3: hidden} if op == "LSTM" else {}), [[steps, features], *initial], 1 + states


@maker
def attention(rng):
    steps, length, q, k, v = blob(rng, 5)
    has_mask, by_head = rng.randint(0, 1), rng.randint(0, 1)
    parameters = {5: has_mask} | some(rng, {6: real(rng, 0.1, 1)})
    if rng.random() < 0.5:
        past = [[2, 3, k], [2, 3, v]] if rng.random() < 0.5 else []
        mask = [[4] * by_head + [steps, length + 3 * bool(past)]] * has_mask
        shapes = [[4, steps, k], [2, length, k], [2, length, v], *mask, *past]
        return "SDPA", parameters | {7: len(past) // 2}, shapes, 1 + len(past)
    shapes = [[steps, q], [length, k], [length, v]][: rng.randint(1, 3)]
    parameters |= {0: 8, 1: 2, 2: 8 * q, 3: shapes[:2][-1][1], 4: shapes[-1][1]}
    return "MultiHeadAttention", parameters, shapes + [[2] * by_head + [steps, shapes[-1][0]]] * has_mask


@maker
def rotary_embedding(rng):
    heads, steps, pairs = blob(rng, 3, 1, 4)
    table = [steps + rng.choice([0, 0, 2]), rng.choice([pairs, 2 * pairs, pairs + 1, 2 * pairs + 1])]
    return "RotaryEmbed", {0: rng.randint(0, 1)}, [[heads, steps, 2 * pairs], table, table]


@maker
def binary(rng):
    a = blob(rng)
    b = rng.choice([a[: rng.randint(1, len(a))], a[-1:], [1], [rng.choice([1, size]) for size in a]])
    if rng.random() < 0.25:
        return "BinaryOp", {0: rng.randint(0, 18), 1: 1, 2: real(rng, 0.2, 2)}, [a]
    return "BinaryOp", {0: rng.randint(0, 18)}, rng.sample([a, b], 2)


@maker
def eltwise(rng):
    count = rng.randint(2, 4)
    return "Eltwise", {0: rng.randint(0, 2)} | some(rng, {1: [real(rng) for _ in range(count)]}), [blob(rng)] * count


@maker
def unary(rng):
    return "UnaryOp", {0: rng.randint(0, 27)}, [blob(rng)]


@maker
def activation(rng):
    a, b, positive = real(rng), real(rng), real(rng, 0.1, 0.9)
    plain = ("AbsVal", "BNLL", "Sigmoid", "TanH", "Mish", "Swish", "Softplus", "Erf", "DeepCopy", "Noop", "Split")
    settings = {
        **{op: {} for op in plain},
        **{op: {0: a} for op in ("ReLU", "ELU", "Threshold", "Dropout")},
        **{op: {0: positive, 1: b} for op in ("SELU", "HardSigmoid", "HardSwish")},
        **{op: {0: 2 + positive, 1: positive, 2: b + 2} for op in ("Exp", "Log")},
        "CELU": {0: positive},
        "Power": {0: rng.choice([0.5, 2.0, 3.0]), 1: positive, 2: b + 2},
        "Shrink": {0: a, 1: positive},
        "Clip": {0: min(a, b), 1: max(a, b)},
        "GELU": {0: 1},
    }
    op = rng.choice(list(settings))
    return op, some(rng, settings[op]), [blob(rng)]


@maker
def by_channel(rng):
    channels, *_ = shape = blob(rng, high=4)
    return rng.choice(
        [
            ("BatchNorm", {0: channels} | some(rng, {1: 0.1}), [shape]),
            ("Scale", {0: channels, 1: rng.randint(0, 1)}, [shape]),
            ("Scale", {0: -233}, [shape, [channels]]),
            ("Bias", {0: channels}, [shape]),
            ("PReLU", {0: rng.choice([1, channels])}, [shape]),
        ]
    )


@maker
def normalization(rng):
    channels, *sizes = shape = blob(rng, low=2, high=5)
    image, flags = blob(rng, rng.randint(3, 4), 2, 5), [rng.randint(0, 1) for _ in range(3)]
    affine = {0: math.prod(shape[-rng.randint(1, max(len(sizes), 1)) :]), 1: 0.01, 2: flags[0]}
    scales = 1 if flags[2] or len(shape) < 3 else channels
    return rng.choice(
        [
            ("LayerNorm", affine, [shape]),
            ("RMSNorm", affine, [shape]),
            ("GroupNorm", {0: 2, 1: 2 * channels, 2: 0.01, 3: flags[0]}, [[2 * channels, *sizes]]),
            ("InstanceNorm", {0: image[0], 1: 0.01, 2: flags[0]}, [image]),
            ("MVN", {0: flags[0], 1: flags[1], 2: 0.1}, [image]),
            ("LRN", {0: flags[0], 1: rng.randint(1, 5), 2: 0.5} | some(rng, {3: 0.6, 4: 2.0}), [image[:3]]),
            ("Normalize", {0: flags[0], 4: flags[1], 1: flags[2], 2: 2.0, 3: scales, 9: rng.randint(0, 2)}, [shape]),
        ]
    )


@maker
def along_axis(rng):
    shape = blob(rng)
    axis = any_axis(rng, shape)
    return rng.choice(
        [
            ("Softmax", {0: axis, 1: 1}, [shape]),
            ("CumulativeSum", {0: axis}, [shape]),
            ("GLU", {0: axis}, [[2 * size for size in shape]]),
            ("Flip", {0: rng.sample(range(len(shape)), rng.randint(1, len(shape)))}, [shape]),
        ]
    )


@maker
def copy_to(rng):
    shape = blob(rng, low=4, high=6)
    offsets = some(rng, {key: rng.randint(0, 1) for key in (0, 1, 13, 2)})
    starts = {9: [rng.choice([1, -3, -233])], 11: [any_axis(rng, shape)]}
    return "CopyTo", rng.choice([offsets, starts]), [shape, blob(rng, len(shape), 1, 3)]


@maker
def grid_sample(rng):
    count, is_fused = rng.randint(2, 3), rng.randint(0, 1)
    parameters = {0: rng.choice([1, 1, 2, 3][: 6 - count]), 1: rng.choice([1, 1, 2, 2, 3]), 2: rng.randint(0, 1)}
    grid = [count] * is_fused + blob(rng, count, 2, 4) + [count] * (1 - is_fused)
    return "GridSample", parameters | {3: is_fused}, [blob(rng, count + 1, 2, 5), grid]


@maker
def roi_pool(rng):
    parameters = {0: rng.randint(1, 3), 1: rng.randint(1, 3), 2: rng.choice([0.5, 1.0])}
    aligned = {3: rng.randint(0, 2), 4: rng.randint(0, 1), 5: rng.choice([0, 1, 1])}
    return *rng.choice([("ROIPooling", parameters), ("ROIAlign", parameters | aligned)]), [blob(rng, 3, 4, 8), [4]]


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
        return "Crop", some(rng, {0: 1, 1: 1, 2: 1} if len(shape) > 2 else {0: 1}), [shape, blob(rng, len(shape), 1, 5)]
    if form == 2:
        return "Crop", {19: '"1"', 20: '"-(0w,2)"', 21: '"-1"'}, [shape]
    start, end = rng.choice([0, 2, -4, -233]), rng.choice([0, -1, -233, 2**31 - 1])
    return "Crop", {9: [start], 10: [end], 11: [any_axis(rng, shape)]}, [shape]


@maker
def interp(rng):
    shape = blob(rng, rng.randint(1, 3), 3, 10)
    scales = {1: rng.choice([0.7, 1.0, 1.5, 2.0]), 2: rng.choice([0.7, 1.1, 3.0])} if len(shape) > 1 else {1: 2.0}
    form = rng.choice([{}, {}, {}, {3: 5}, {3: 4, 4: 6}, {5: 1}, {5: 1, 9: '"+(1w,1),/(*(1h,3),2)"'}])
    return (
        "Interp",
        {0: rng.randint(1, 3), 6: rng.randint(0, 1)} | scales | form,
        [shape, blob(rng, 3)][: 1 + (5 in form)],
    )


@maker
def padding(rng):
    shape, amounts = blob(rng, low=4, high=6), some(rng, {key: rng.randint(0, 3) for key in (0, 1, 2, 3, 7, 8)})
    channels = shape[0] + (amounts.get(7, 0) + amounts.get(8, 0)) * (len(shape) == 3)
    return "Padding", amounts | rng.choice([{}, {5: real(rng)}, {6: channels}, {4: 1}, {4: 2}]), [shape]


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
    parameters = {0: rng.randint(0, 10), 1: int(rng.random() < 0.2), 3: axes, 4: rng.randint(0, 1), 5: 1}
    return "Reduction", parameters | some(rng, {2: real(rng)}), [shape]


@maker
def tile(rng):
    shape = blob(rng, high=3)
    return "Tile", rng.choice([{0: rng.randrange(len(shape)), 1: 3}, {2: blob(rng, high=3)}]), [shape]


@maker
def prior_box(rng):
    sizes = [real(rng, 1, 9) for _ in range(rng.randint(1, 2))]
    parameters = {0: sizes, 2: [real(rng, 1, 3) for _ in range(rng.randint(1, 3))], 9: -233, 10: -233}
    parameters |= {key: rng.randint(0, 1) for key in (7, 8, 14, 15)} | some(rng, {3: 0.3, 11: 4.0, 12: 5.0, 13: 0.5})
    if rng.random() < 0.3:
        return "PriorBox", parameters, [blob(rng, 3)]
    return "PriorBox", parameters | some(rng, {1: [size + 2 for size in sizes], 9: 40}), [blob(rng, 3), [1, 30, 20]]


@maker
def spectrogram(rng):
    size, hop = rng.randint(8, 13), some(rng, {2: rng.randint(1, 4)})
    hop |= some(rng, {3: rng.randint(6, size), 4: rng.randint(0, 2), 7: rng.randint(0, 2)}) | {1: rng.randint(0, 2)}
    if rng.random() < 0.5:
        flags = {5: rng.randint(0, 1), 6: rng.randint(0, 2), 8: rng.randint(0, 1)}
        return "Spectrogram", {0: size} | hop | flags, [[rng.randint(20, 40)]]
    shape = [rng.choice([size, size // 2 + 1]), rng.randint(3, 9), 2]
    return "InverseSpectrogram", {0: size, 5: rng.randint(0, 1)} | hop, [shape]


@maker
def others(rng):
    c, h, w = shape = blob(rng, 3, 2, 7)
    flag = rng.randint(0, 1)
    return rng.choice(
        [
            ("Flatten", {}, [blob(rng)]),
            ("PixelShuffle", {0: 2, 1: flag}, [[4 * c, h, w]]),
            ("Reorg", {0: 2, 1: flag}, [shape]),
            ("Diag", {0: rng.randint(-1, 1)}, [rng.choice([[w], [h, w]])]),
            ("StatisticsPooling", {0: flag}, [shape]),
            ("Embed", {0: h, 1: c, 2: flag, 3: h * c} | some(rng, {18: 2}), [[w]]),
            ("ShuffleChannel", {0: 2, 1: flag}, [[2 * c, h, w]]),
        ]
    )
