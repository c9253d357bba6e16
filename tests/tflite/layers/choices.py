"""The table of makers, and the random choices that they share."""

import numpy as np

from tests.tflite.builders import SAME, VALID

LAYERS = {}


def layer(*ops):
    def register(build):
        LAYERS.update(dict.fromkeys(ops, build))
        return build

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


def fused(chance):
    return {"fused_activation_function": chance.randrange(4)}


def flags(chance, *names):
    return {name: chance.random() < 0.5 for name in names}


def integers(chance, shape, least, most):
    return np.array([chance.randint(least, most) for _ in range(int(np.prod(shape)))], np.int32).reshape(shape)


def several(net, count, dtype="float32"):
    return [net.tensor("", dtype=dtype) for _ in range(count)]
