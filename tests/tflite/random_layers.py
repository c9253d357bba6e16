"""Single operators with random settings. Each function takes a subgraph and a `Random`, and adds one."""

import numpy as np

from tests.tflite.builders import SAME, VALID, noise, schema

LAYERS = {}


def layer(*ops):
    def register(build):
        LAYERS.update(dict.fromkeys(ops, build))

    return register


def dims(chance, least=1, most=4):
    return [chance.randint(1, 5) for _ in range(chance.randint(least, most))]


def image(net, chance, channels, axes=2):
    return net.input("x", (chance.randint(1, 2), *(chance.randint(7, 12) for _ in range(axes)), channels))


def windows(chance, axes="hw", dilated=True):
    options = {f"stride_{axis}": chance.randint(1, 3) for axis in axes} | {"padding": chance.choice([SAME, VALID])}
    return options | {f"dilation_{axis}_factor": chance.randint(1, 2) for axis in axes if dilated}


def kernel(chance, axes=2):
    return [chance.randint(1, 4) for _ in range(axes)]


def any_axis(chance, shape):
    return chance.randrange(-len(shape), len(shape))


def state(net, *shape):
    return net.tensor("", shape, is_variable=True)


def several(net, count, dtype="float32"):
    return [net.tensor("", dtype=dtype) for _ in range(count)]


@layer("CONV_2D")
def _(op, net, chance):
    groups, taken = chance.randint(1, 2), chance.randint(1, 3)
    inputs = [image(net, chance, groups * taken), noise(4, *kernel(chance), taken), noise(4)]
    net.op(op, inputs, None, "Conv2D", **windows(chance))


@layer("DEPTHWISE_CONV_2D")
def _(op, net, chance):
    times = chance.randint(1, 3)
    inputs = [image(net, chance, 3), noise(1, *kernel(chance), 3 * times), noise(3 * times)]
    net.op(op, inputs, None, "DepthwiseConv2D", depth_multiplier=times, **windows(chance))


@layer("CONV_3D")
def _(op, net, chance):
    net.op(op, [image(net, chance, 2, 3), noise(*kernel(chance, 3), 2, 3)], None, "Conv3D", **windows(chance, "dhw"))


@layer("TRANSPOSE_CONV")
def _(op, net, chance):
    stride, size = chance.randint(1, 3), chance.randint(2, 5)
    inputs = [[1, size * stride, 4 * stride, 5], noise(5, 3, 3, 2), net.input("x", (1, size, 4, 2))]
    net.op(op, inputs, None, "TransposeConv", stride_h=stride, stride_w=stride)


@layer("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _(op, net, chance):
    options = dict(zip(("filter_height", "filter_width"), kernel(chance), strict=True)) | windows(chance, dilated=False)
    net.op(op, [image(net, chance, 3)], None, "Pool2D", **options)


@layer("FULLY_CONNECTED")
def _(op, net, chance):
    shape, keeps = dims(chance, 2), chance.random() < 0.5
    taken = int(np.prod(shape[-1 if keeps else chance.randrange(len(shape)) :]))
    net.op(op, [net.input("x", shape), noise(3, taken), None], None, "FullyConnected", keep_num_dims=keeps)


@layer("BATCH_MATMUL")
def _(op, net, chance):
    flips, batch = [chance.random() < 0.5 for _ in "xy"], dims(chance, 0, 2)
    a = net.input("a", (*batch, *[2, 3][:: -1 if flips[0] else 1]))
    b = net.input("b", (*batch[chance.randint(0, 2) :], *[3, 4][:: -1 if flips[1] else 1]))
    net.op(op, [a, b], None, "BatchMatMul", adj_x=flips[0], adj_y=flips[1])


@layer("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def _(op, net, chance):
    is_time_major, shape = chance.random() < 0.5, dims(chance, *[1 if op == "RNN" else 2] * 2)
    batch = shape[-1 if is_time_major else 0]
    inputs = [net.input("x", (*shape, 3)), noise(4, 3), noise(4, 4), noise(4), state(net, batch, 4)]
    net.op(
        op,
        inputs,
        None,
        *(["RNN"] if op == "RNN" else ["SequenceRNN"]),
        **{"time_major": is_time_major} if op != "RNN" else {},
    )


@layer("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _(op, net, chance):
    (batch, steps), width = dims(chance, 2, 2), chance.choice([2, 4])
    matrices = [noise(4, 3)] * 4 + [noise(4, width)] * 4
    projection = noise(width, 4) if width != 4 else None
    inputs = [net.input("x", (batch, steps, 3)), *matrices, *[None] * 3, *[noise(4)] * 4, projection, None]
    net.op(op, [*inputs, state(net, batch, width), state(net, batch, 4)], None, "UnidirectionalSequenceLSTM")


@layer("SVDF")
def _(op, net, chance):
    batch, rank, memory = dims(chance, 3, 3)
    inputs = [net.input("x", (batch, 3)), noise(2 * rank, 3), noise(2 * rank, memory), noise(2)]
    net.op(op, [*inputs, state(net, batch, 2 * rank * memory)], None, "SVDF", rank=rank)


@layer("ADD", "SUB", "MUL", "MAXIMUM", "SQUARED_DIFFERENCE", "LESS")
def _(op, net, chance):
    shape = dims(chance)
    a, b = ([chance.choice([dim, 1]) for dim in shape[chance.randrange(len(shape)) :]] for _ in "ab")
    net.op(op, [net.input("a", a), net.input("b", b)], net.tensor("", dtype="bool" if op == "LESS" else "float32"))


@layer("SUM", "MEAN", "REDUCE_MAX", "REDUCE_PROD")
def _(op, net, chance):
    shape = dims(chance)
    axes = [any_axis(chance, shape) for _ in range(chance.randint(0, 3))]
    axes = net.constant("axes", axes) if axes else net.tensor("axes", (0,), "int32")
    net.op(op, [net.input("x", shape), axes], None, "Reducer", keep_dims=chance.random() < 0.5)


@layer("ARG_MAX")
def _(op, net, chance):
    shape = dims(chance)
    inputs = [net.input("x", shape), np.int32(any_axis(chance, shape))]
    net.op(op, inputs, several(net, 1, "int32"), "ArgMax", output_type=schema.TensorType.INT32)


@layer("RESHAPE")
def _(op, net, chance):
    shape = dims(chance)
    target = chance.sample(shape, len(shape))
    target[: chance.randint(0, 2)] = [-1]
    if chance.random() < 0.5:
        net.op(op, [net.input("x", shape), target])
    else:
        net.op(op, [net.input("x", shape)], None, "Reshape", new_shape=target)


@layer("SQUEEZE")
def _(op, net, chance):
    shape = [chance.choice([1, dim]) for dim in dims(chance)]
    axes = [axis - chance.choice([0, len(shape)]) for axis, dim in enumerate(shape) if dim == 1][: chance.randint(0, 2)]
    net.op(op, [net.input("x", shape)], None, "Squeeze", squeeze_dims=axes)


@layer("EXPAND_DIMS", "CUMSUM")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), np.int32(any_axis(chance, shape))])


@layer("TRANSPOSE")
def _(op, net, chance):
    shape = dims(chance)
    order = [axis - chance.choice([0, len(shape)]) for axis in chance.sample(range(len(shape)), len(shape))]
    net.op(op, [net.input("x", shape), order])


@layer("CONCATENATION")
def _(op, net, chance):
    shape, other = [dims(chance)] * 2
    axis, other = any_axis(chance, shape), list(other)
    other[axis] += 2
    net.op(op, [net.input("a", shape), net.input("b", other)], None, "Concatenation", axis=axis)


@layer("PACK")
def _(op, net, chance):
    shape = dims(chance, 0, 3)
    net.op(op, [net.input("x", shape)] * 3, None, "Pack", values_count=3, axis=any_axis(chance, [1, *shape]))


@layer("UNPACK")
def _(op, net, chance):
    shape = dims(chance)
    axis = any_axis(chance, shape)
    net.op(op, [net.input("x", shape)], several(net, shape[axis]), "Unpack", num=shape[axis], axis=axis)


@layer("SPLIT")
def _(op, net, chance):
    shape = [2 * dim for dim in dims(chance)]
    net.op(op, [np.int32(any_axis(chance, shape)), net.input("x", shape)], several(net, 2), "Split", num_splits=2)


@layer("SPLIT_V")
def _(op, net, chance):
    shape = [dim + 1 for dim in dims(chance)]
    axis = any_axis(chance, shape)
    inputs = [net.input("x", shape), [1, chance.choice([-1, shape[axis] - 1])], np.int32(axis)]
    net.op(op, inputs, several(net, 2), "SplitV", num_splits=2)


@layer("SLICE")
def _(op, net, chance):
    shape = dims(chance)
    begins = [chance.randrange(dim) for dim in shape]
    net.op(op, [net.input("x", shape), begins, [chance.choice([-1, 1]) for _ in shape]])


@layer("STRIDED_SLICE")
def _(op, net, chance):
    shape = [dim + 2 for dim in dims(chance, 1, 3)]
    count = chance.randint(1, len(shape))
    begins, ends = ([chance.randint(-reach, reach) for _ in range(count)] for reach in (2, 8))
    masks = {"begin_mask": chance.getrandbits(count), "end_mask": chance.getrandbits(count)}
    special = chance.choice(["shrink_axis_mask", "new_axis_mask", "ellipsis_mask", None])
    steps = [chance.choice([1, 2, -1, -3]) for _ in range(count)]
    if special:
        axis = chance.randrange(count)
        masks[special], steps[axis] = 1 << axis, 1
    net.op(op, [net.input("x", shape), begins, ends, steps], None, "StridedSlice", **masks)


@layer("PAD", "MIRROR_PAD")
def _(op, net, chance):
    shape = [dim + 2 for dim in dims(chance)]
    margins = [[chance.randint(0, 2), chance.randint(0, 2)] for _ in shape]
    net.op(op, [net.input("x", shape), margins], None, "Pad" if op == "PAD" else "MirrorPad")


@layer("TILE")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), dims(chance, len(shape), len(shape))])


@layer("GATHER")
def _(op, net, chance):
    shape = dims(chance)
    axis = chance.randrange(len(shape))
    shared = chance.randint(0, axis)
    inputs = [net.input("x", shape), net.input("indices", [*shape[:shared], *dims(chance, 0, 2)], "int32")]
    net.op(op, inputs, None, "Gather", axis=axis - chance.choice([0, len(shape)]), batch_dims=shared)


@layer("GATHER_ND")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), net.input("at", [*dims(chance, 0, 2), chance.randint(1, len(shape))], "int32")])


@layer("EMBEDDING_LOOKUP")
def _(op, net, chance):
    net.op(op, [net.input("ids", dims(chance, 1, 1), "int32"), noise(*dims(chance, 2, 3))])


@layer("ONE_HOT")
def _(op, net, chance):
    shape = dims(chance, 0, 3)
    inputs = [net.input("x", shape, "int32"), np.int32(7), np.float32(1), np.float32(0)]
    net.op(op, inputs, None, "OneHot", axis=chance.randint(-1, len(shape)))


@layer("TOPK_V2")
def _(op, net, chance):
    shape = dims(chance)
    net.op(
        op, [net.input("x", shape), np.int32(chance.randint(1, shape[-1]))], several(net, 1) + several(net, 1, "int32")
    )


@layer("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _(op, net, chance):
    net.op(op, [image(net, chance, 2), dims(chance, 2, 2)], None, op.title().replace("_", ""))


@layer("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _(op, net, chance):
    x = net.input("x", (1, *(6 * dim for dim in dims(chance, 2, 2)), 36))
    net.op(op, [x], None, op.title().replace("_", ""), block_size=chance.randint(2, 3))


@layer("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND")
def _(op, net, chance):
    count = chance.randint(1, 2)
    x = net.input("x", (4, *(2 * dim + 2 for dim in dims(chance, count, count)), 3))
    net.op(op, [x, [2] * count, [chance.choice([[0, 0], [1, 1], [0, 2]]) for _ in range(count)]])


@layer("RANGE")
def _(op, net, chance):
    sign, dtype = chance.choice([1, -1]), chance.choice(["int32", "float32"])
    bounds = np.array([chance.uniform(-3, 0), chance.uniform(1, 9), chance.uniform(1, 3)], dtype) * sign
    net.op(op, list(bounds), several(net, 1, dtype))


@layer("BROADCAST_TO")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape[-1:]), shape])
    net.file.table.operatorCodes[0].version = 2


@layer("FILL")
def _(op, net, chance):
    size = net.op("SHAPE", [net.input("x", dims(chance))], net.tensor("", dtype="int32"), "Shape", out_type=2)
    inputs = [size, np.int32(chance.randint(1, 3))]
    size = net.op(chance.choice(["ADD", "MUL", "MINIMUM", "MAXIMUM"]), inputs, net.tensor("", dtype="int32"))
    net.op(op, [size, np.float32(1)])


@layer("MATRIX_DIAG", "SOFTMAX", "L2_NORMALIZATION", "ZEROS_LIKE")
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance))])


@layer("BITCAST")
def _(op, net, chance):
    source, target = chance.choice([("int32", "uint8"), ("int16", "int32"), ("float32", "int32")])
    net.op(op, [net.input("x", (*dims(chance, 0, 2), 2), source)], several(net, 1, target))


@layer("LSH_PROJECTION")
def _(op, net, chance):
    inputs = [noise(*dims(chance, 2, 2)), net.input("x", dims(chance, 1, 2), "int32")]
    net.op(op, inputs, several(net, 1, "int32"), "LSHProjection", type=chance.randint(1, 2))


@layer("EMBEDDING_LOOKUP_SPARSE")
def _(op, net, chance):
    bags = dims(chance, 2, 3)
    inputs = [[0, 1], [[0] * len(bags)] * 2, bags, noise(2), net.input("table", (4, *dims(chance, 1, 2)))]
    net.op(op, inputs, None, "EmbeddingLookupSparse")


@layer("RFFT2D")
def _(op, net, chance):
    lengths = [2 ** chance.randint(1, 3) for _ in "hw"]
    net.op(op, [net.input("x", dims(chance, 2)), lengths], several(net, 1, "complex64"))


@layer("DILATE")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), dims(chance, len(shape), len(shape)), np.float32(0)])


@layer("STABLEHLO_PAD")
def _(op, net, chance):
    shape = dims(chance)
    options = {
        key: [chance.randint(0, 2) for _ in shape]
        for key in ("edge_padding_low", "edge_padding_high", "interior_padding")
    }
    net.op(op, [net.input("x", shape), np.float32(0)], None, "StablehloPad", **options)
