"""Reducing, reshaping, joining, cutting and padding."""

import numpy as np

from tests.tflite.builders import schema
from tests.tflite.layers.choices import any_axis, dims, flags, layer, several


@layer("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
def _(op, net, chance):
    shape = dims(chance)
    axes = [any_axis(chance, shape) for _ in range(chance.randint(0, 3))]
    axes = net.constant("axes", axes) if axes else net.tensor("axes", (0,), "int32")
    dtype = "bool" if op in ("REDUCE_ANY", "REDUCE_ALL") else "float32"
    net.op(op, [net.input("x", shape, dtype), axes], several(net, 1, dtype), "Reducer", **flags(chance, "keep_dims"))


@layer("ARG_MAX", "ARG_MIN")
def _(op, net, chance):
    shape = dims(chance)
    inputs = [net.input("x", shape), np.int32(any_axis(chance, shape))]
    dtype, table = chance.choice(["int32", "int64"]), op.title().replace("_", "")
    net.op(op, inputs, several(net, 1, dtype), table, output_type=getattr(schema.TensorType, dtype.upper()))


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


@layer("CUMSUM")
def _(op, net, chance):
    shape = dims(chance)
    inputs = [net.input("x", shape), np.int32(any_axis(chance, shape))]
    net.op(op, inputs, None, "Cumsum", **flags(chance, "exclusive", "reverse"))


@layer("EXPAND_DIMS")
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
    net.op(
        op, [net.input("x", shape), begins, [chance.choice([-1, 1, d - b]) for d, b in zip(shape, begins, strict=True)]]
    )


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


@layer("STRIDED_SLICE offset")
def _(op, net, chance):
    shape = dims(chance)
    begins = [chance.randrange(-dim, dim) for dim in shape]
    lengths = [chance.randint(1, dim - begin % dim) for dim, begin in zip(shape, begins, strict=True)]
    net.op(
        op,
        [net.input("x", shape), begins, lengths, [chance.randint(1, 2) for _ in shape]],
        None,
        "StridedSlice",
        offset=True,
    )


@layer("PAD", "PADV2", "MIRROR_PAD")
def _(op, net, chance):
    shape = [dim + 2 for dim in dims(chance)]
    margins = [[chance.randint(0, 2), chance.randint(0, 2)] for _ in shape]
    inputs = [net.input("x", shape), margins, *[np.float32(0.5)] * (op == "PADV2")]
    net.op(op, inputs, None, "MirrorPad", mode=chance.randrange(2)) if op == "MIRROR_PAD" else net.op(op, inputs)
