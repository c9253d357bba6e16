"""Picking, placing, resizing and making values."""

import numpy as np

from tests.tflite.builders import noise, schema
from tests.tflite.layers.choices import dims, integers, layer, several


@layer("TILE")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), dims(chance, len(shape), len(shape))])


@layer("GATHER")
def _(op, net, chance):
    shape = dims(chance)
    axis = chance.randrange(len(shape))
    shared = chance.randint(0, axis)
    inputs = [
        net.input("x", shape),
        net.given("at", integers(chance, [*shape[:shared], *dims(chance, 0, 2)], 0, shape[axis] - 1)),
    ]
    net.op(op, inputs, None, "Gather", axis=axis - chance.choice([0, len(shape)]), batch_dims=shared)


@layer("GATHER_ND")
def _(op, net, chance):
    shape = dims(chance)
    at = integers(chance, [*dims(chance, 0, 2), chance.randint(1, len(shape))], 0, min(shape) - 1)
    net.op(op, [net.input("x", shape), net.given("at", at)])


@layer("EMBEDDING_LOOKUP")
def _(op, net, chance):
    net.op(op, [net.given("ids", integers(chance, dims(chance, 1, 1), 0, 3)), noise(4, *dims(chance, 1, 2))])


@layer("ONE_HOT")
def _(op, net, chance):
    shape = dims(chance, 0, 3)
    inputs = [net.given("x", integers(chance, shape, -2, 8)), np.int32(7), np.float32(3), np.float32(-1)]
    net.op(op, inputs, None, "OneHot", axis=chance.randint(-1, len(shape)))


@layer("TOPK_V2")
def _(op, net, chance):
    shape = dims(chance)
    net.op(
        op, [net.input("x", shape), np.int32(chance.randint(1, shape[-1]))], several(net, 1) + several(net, 1, "int32")
    )


@layer("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _(op, net, chance):
    given = [chance.randint(1, 14) for _ in "hw"]
    sizes = [chance.choice([chance.randint(1, 30), size * chance.randint(1, 7)]) for size in given]
    options = chance.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    net.op(op, [net.input("x", (2, *given, 2)), sizes], None, op.title().replace("_", ""), **options)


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


@layer("MATRIX_DIAG", "ZEROS_LIKE")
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
    places = sorted([chance.randrange(size) for size in bags] for _ in range(5))
    inputs = [integers(chance, [5], 0, 3), places, bags, noise(5), net.input("table", (4, *dims(chance, 1, 2)))]
    net.op(op, inputs, None, "EmbeddingLookupSparse", combiner=chance.randrange(3))


@layer("RFFT2D")
def _(op, net, chance):
    lengths = [2 ** chance.randint(1, 3) for _ in "hw"]
    net.op(op, [net.input("x", dims(chance, 2)), lengths], several(net, 1, "complex64"))


@layer("DILATE")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [net.input("x", shape), dims(chance, len(shape), len(shape)), np.float32(0.5)])


@layer("REVERSE_V2")
def _(op, net, chance):
    shape = dims(chance)
    first = chance.randrange(len(shape))
    net.op(op, [net.input("x", shape), list(range(first, chance.randint(first + 1, len(shape))))])


@layer("REVERSE_SEQUENCE")
def _(op, net, chance):
    shape = dims(chance, 2)
    batch, steps = chance.sample(range(len(shape)), 2)
    inputs = [net.input("x", shape), net.given("lengths", integers(chance, [shape[batch]], 1, shape[steps]))]
    net.op(op, inputs, None, "ReverseSequence", batch_dim=batch, seq_dim=steps)


@layer("DYNAMIC_UPDATE_SLICE")
def _(op, net, chance):
    shape = dims(chance)
    update = net.input("update", [chance.randint(1, dim) for dim in shape])
    net.op(op, [net.input("x", shape), update, integers(chance, [len(shape)], -1, 5)])


@layer("MATRIX_SET_DIAG")
def _(op, net, chance):
    shape = dims(chance, 2)
    net.op(op, [net.input("x", shape), net.input("diagonal", [*shape[:-2], min(shape[-2:])])])


@layer("SCATTER_ND")
def _(op, net, chance):
    shape, leading = dims(chance), dims(chance, 1, 2)
    depth = chance.randint(1, len(shape))
    at = net.given("at", integers(chance, [*leading, depth], 0, min(shape) - 1))
    net.op(op, [at, net.input("updates", [*leading, *shape[depth:]]), shape])


@layer("SPARSE_TO_DENSE")
def _(op, net, chance):
    shape = [dim + 1 for dim in dims(chance)]
    at = [[0] * len(shape), [chance.randint(1, dim - 1) for dim in shape]]
    inputs = [np.squeeze(np.int32(at)), shape, net.input("values", chance.choice([(), (2,)])), np.float32(7)]
    net.op(op, inputs, None, "SparseToDense")


@layer("SEGMENT_SUM", *(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")))
def _(op, net, chance):
    shape = dims(chance)
    if op == "SEGMENT_SUM":
        net.op(op, [net.input("x", shape), np.cumsum([0, *integers(chance, [shape[0] - 1], 0, 1)], dtype=np.int32)])
    else:
        ids = net.given("ids", integers(chance, shape[: chance.randint(1, len(shape))], -1, 2))
        net.op(op, [net.input("x", shape), ids, np.int32(4)])


@layer("WHERE")
def _(op, net, chance):
    net.op(
        op, [net.given("x", np.resize([True, False, chance.random() < 0.5], dims(chance)))], several(net, 1, "int64")
    )


@layer("UNIQUE")
def _(op, net, chance):
    x = net.given("x", integers(chance, [9], 0, 5).astype(np.float32))
    net.op(op, [x], several(net, 1) + several(net, 1, "int32"), "Unique")


@layer("RANK", "SHAPE")
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance))], several(net, 1, "int32"), "Shape", out_type=schema.TensorType.INT32)


@layer("BROADCAST_ARGS")
def _(op, net, chance):
    shape = dims(chance)
    net.op(op, [[chance.choice([1, dim]) for dim in shape], shape[-1:]], several(net, 1, "int32"))
