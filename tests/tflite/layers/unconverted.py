"""Operators that only the tests of `check` need: their results are random, or no float model has them."""

import numpy as np

from tests.tflite.builders import affine, noise, schema
from tests.tflite.layers.choices import dims, several

MAKERS = {}


def maker(*ops):
    def register(build):
        MAKERS.update(dict.fromkeys(ops, build))
        return build

    return register


@maker("QUANTIZE")
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance))], net.tensor("y", dtype="int8", quantization=affine([0.125])))


@maker("DEQUANTIZE")
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance), "int8", quantization=affine([0.125]))])


@maker("REAL", "IMAG", "COMPLEX_ABS")
def _(op, net, chance):
    net.op(op, [net.input("x", dims(chance), "complex64")])


@maker("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def _(op, net, chance):
    net.op(op, [dims(chance)], None, "Random", seed=1)


@maker("MULTINOMIAL")
def _(op, net, chance):
    net.op(op, [net.input("logits", (2, 3)), np.int32(2)], several(net, 1, "int64"), "Random", seed=1)


@maker("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _(op, net, chance):
    is_soft = op.endswith("5")
    inputs = [net.input("boxes", (5, 4)), net.input("scores", (5,)), np.int32(3), *map(np.float32, [1] * (2 + is_soft))]
    net.op(op, inputs, several(net, 1, "int32") + several(net, is_soft) + several(net, 1, "int32"))


@maker("HASHTABLE_LOOKUP")
def _(op, net, chance):
    net.op(op, [net.given("x", [1, 5]), [1, 2, 3], noise(3)], several(net, 1) + several(net, 1, "uint8"))


@maker("RESHAPE by input")
def _(op, net, chance):
    net.op(op, [net.input("x", (2, 3)), [3, 2]])


@maker("UNIQUE int64")
def _(op, net, chance):
    outputs = several(net, 1) + several(net, 1, "int64")
    net.op(op, [net.input("x", (9,))], outputs, "Unique", idx_out_type=schema.TensorType.INT64)
