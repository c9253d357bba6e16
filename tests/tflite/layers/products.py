"""Convolution, pooling and matrix products."""

import numpy as np

from tests.tflite.builders import VALID, noise
from tests.tflite.layers.choices import dims, fused, image, kernel, layer, windows


@layer("CONV_2D")
def _(op, net, chance):
    groups, taken = chance.randint(1, 2), chance.randint(1, 3)
    inputs = [image(net, chance, groups * taken), noise(4, *kernel(chance), taken), noise(4)]
    net.op(op, inputs, None, "Conv2D", **windows(chance), **fused(chance))


@layer("DEPTHWISE_CONV_2D")
def _(op, net, chance):
    times = chance.randint(1, 3)
    inputs = [image(net, chance, 3), noise(1, *kernel(chance), 3 * times), noise(3 * times)]
    net.op(op, inputs, None, "DepthwiseConv2D", depth_multiplier=times, **windows(chance), **fused(chance))


@layer("CONV_3D")
def _(op, net, chance):
    inputs = [image(net, chance, 2, 3), noise(*kernel(chance, 3), 2, 3), noise(3)][: chance.randint(2, 3)]
    net.op(op, inputs, None, "Conv3D", **windows(chance, "dhw"), **fused(chance))


@layer("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")
def _(op, net, chance):
    axes = "hw" if op == "TRANSPOSE_CONV" else "dhw"
    options, sizes, wanted = windows(chance, axes, dilated=axes == "dhw"), kernel(chance, len(axes)), []
    given = dims(chance, len(axes), len(axes))
    for axis, size, length in zip(axes, sizes, given, strict=True):
        stride, reach = options[f"stride_{axis}"], (size - 1) * options.get(f"dilation_{axis}_factor", 1) + 1
        wanted.append((length - 1) * stride + (reach if options["padding"] == VALID else 1) + chance.randrange(stride))
    weight = noise(5, *sizes, 2) if axes == "hw" else noise(*sizes, 5, 2)
    inputs = [[2, *wanted, 5], weight, net.input("x", (2, *given, 2)), noise(5)][: chance.randint(3, 4)]
    net.op(op, inputs, None, "TransposeConv" if axes == "hw" else "Conv3D", **options, **fused(chance))


@layer("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _(op, net, chance):
    options = dict(zip(("filter_height", "filter_width"), kernel(chance), strict=True)) | windows(chance, dilated=False)
    x = net.input("x", (1, options["filter_height"], options["filter_width"], 3)) if chance.random() < 0.3 else None
    net.op(op, [image(net, chance, 3) if x is None else x], None, "Pool2D", **options, **fused(chance))


@layer("FULLY_CONNECTED")
def _(op, net, chance):
    shape, keeps = dims(chance, 2), chance.random() < 0.5
    taken = int(np.prod(shape[-1 if keeps else chance.randrange(len(shape)) :]))
    inputs = [net.input("x", shape), noise(3, taken), chance.choice([None, noise(3)])]
    net.op(op, inputs, None, "FullyConnected", keep_num_dims=keeps, **fused(chance))


@layer("BATCH_MATMUL")
def _(op, net, chance):
    flips, batch = [chance.random() < 0.5 for _ in "xy"], dims(chance, 0, 2)
    a = net.input("a", (*batch, *[2, 3][:: -1 if flips[0] else 1]))
    b = net.input("b", (*batch[chance.randint(0, 2) :], *[3, 4][:: -1 if flips[1] else 1]))
    net.op(op, [a, b], None, "BatchMatMul", adj_x=flips[0], adj_y=flips[1])
