"""Models of one operator, in float or quantised, with a random change to a type, a scale or a version."""

import random

from tests.tflite.builders import File, affine
from tests.tflite.layers.unconverted import MAKERS
from tests.tflite.random_layers import LAYERS
from tests.tflite.retyping import BIASES, SCALE, TYPES, Retyped

CASES = LAYERS | MAKERS
USUAL_TYPES = ["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"]
CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0, "EMBEDDING_LOOKUP": 0}


def converted(case, chance):
    """The layer with its float tensors in another type, as a converter would write it if there were a kernel."""
    net = File().main
    CASES[case](case.split()[0], net, chance)
    net.returns(*net.table.operators[-1].outputs)
    model = Retyped(net)
    dtype = chance.choice(["float32", "int8", "int8", "uint8", "int16", chance.choice(TYPES)])
    for position, old in enumerate(model.types()):
        if old:
            model.retype(position, dtype if old == "float32" else old)
    if model.op in CHANNEL_AXES and dtype in ("float32", "int8", "uint8", "int16"):
        quantize_weights(model, dtype, chance)
    return model


def quantize_weights(model, dtype, chance):
    if dtype == "uint8":
        model.tensor(1).quantization.zeroPoint = [128]
    elif dtype != "float32" or chance.random() < 0.6:
        model.retype(1, chance.choice(["int8", "int8", "int8", "int4"]))
        if chance.random() < 0.6:
            axis = CHANNEL_AXES[model.op]
            scales = [SCALE * (1 + i / 1000) for i in range(model.tensor(1).shape[axis])]
            model.tensor(1).quantization = affine(scales, axis=axis)
    bias = BIASES.get(model.op, 99)
    if dtype != "float32" and bias < len(model.operator.inputs) and model.ports[bias] >= 0:
        model.retype(bias, "int64" if dtype == "int16" else "int32")
        model.tensor(bias).quantization = affine([SCALE * scale for scale in model.tensor(1).quantization.scale])


def mutant(case, seed):
    """The model, and the change in words."""
    chance = random.Random(f"{case} {seed}")
    model = converted(case, chance)
    ports = [position for position, index in enumerate(model.ports) if index >= 0]
    scaled = [position for position in ports if model.tensor(position).quantization]
    kind = chance.choice(
        ["nothing", "type", "type", "version"][: 3 + (chance.random() < 0.3)] + ["scales"] * 6 * bool(scaled)
    )
    if kind == "type":
        model.retype(position := chance.choice(ports), chance.choice(chance.choice([TYPES, USUAL_TYPES, USUAL_TYPES])))
        kind += f" of port {position}"
    elif kind == "version":
        model.net.file.table.operatorCodes[-1].version = chance.randrange(16)
    elif kind == "scales":
        position = chance.choice(scaled)
        kind = f"{change_scales(model.tensor(position), chance)} of port {position}"
    return model, kind


def change_scales(tensor, chance):
    old = tensor.quantization
    kind = chance.choice(["scale", "scale", "zero point", "zero point", "no scale", "channels", "count", "axis"])
    if kind == "scale":
        factor = chance.choice([1.0001, 1.3, 0.7, 2, 0.5, 5000, 1e-4, 1e-8, 0, -1])
        old.scale, kind = [scale * factor for scale in old.scale], f"scale × {factor}"
    elif kind == "zero point":
        shift = chance.choice([1, 3, -5, 100, 300])
        old.zeroPoint, kind = [zero + shift for zero in old.zeroPoint], f"zero point + {shift}"
    elif kind == "no scale":
        tensor.quantization = None
    elif kind == "channels" and tensor.shape:
        axis = chance.randrange(len(tensor.shape))
        tensor.quantization = affine(old.scale[:1] * tensor.shape[axis], old.zeroPoint[:1] * tensor.shape[axis], axis)
    elif kind == "count":
        old.scale, old.zeroPoint = chance.choice(
            [
                (old.scale, old.zeroPoint * 2),
                (old.scale, None),
                *[(old.scale * 7, old.zeroPoint * 7)] * bool(tensor.shape),
            ]
        )
    elif kind == "axis":
        old.quantizedDimension = chance.choice([-1, 1, 2, 6])
    return kind
