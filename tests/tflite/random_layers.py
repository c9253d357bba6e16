"""Models of one operator with random settings and sizes. Their makers are in layers/, one file a family."""

import random

import numpy as np

from tests.tflite.builders import File, schema
from tests.tflite.layers import indexing, pointwise, products, sequences, shaping, stablehlo  # noqa: F401
from tests.tflite.layers.choices import LAYERS

TYPE_NAMES = {number: name.lower() for name, number in vars(schema.TensorType).items() if type(number) is int}


def random_layer(case, seed):
    """A case is an operator's name, perhaps with a word for the variant."""
    net = File().main
    LAYERS[case](case.split()[0], net, random.Random(f"{case} {seed}"))
    return net, net.returns(*net.table.operators[-1].outputs)


def random_feeds(net, seed):
    chance, feeds = np.random.default_rng(seed), {}
    for tensor in (net.table.tensors[index] for index in net.table.inputs):
        numbers, dtype = chance.normal(0, 2, tensor.shape), TYPE_NAMES[tensor.type]
        feeds[tensor.name] = np.asarray(net.fixed.get(tensor.name, numbers > 0 if dtype == "bool" else numbers), dtype)
    return feeds


def stored_array(net, index):
    """`None` unless the tensor is a constant."""
    tensor = net.table.tensors[index]
    if index < 0 or not tensor.buffer:
        return None
    return net.file.table.buffers[tensor.buffer].data.view(TYPE_NAMES[tensor.type]).reshape(tensor.shape)


def free_some_sizes(net, seed):
    """Make axes of the float inputs dynamic."""
    chance = random.Random(seed)
    for tensor in (net.table.tensors[index] for index in net.table.inputs):
        if tensor.name not in net.fixed:
            tensor.shapeSignature = [chance.choice([-1, dim]) for dim in tensor.shape[:-1]] + tensor.shape[-1:]


def feed_the_constants(net):
    """Make each constant an input, as if the model computed it. Returns whether there was one."""
    arrays = {
        index: array for index in range(len(net.table.tensors)) if (array := stored_array(net, index)) is not None
    }
    for index, array in arrays.items():
        tensor = net.table.tensors[index]
        tensor.buffer, net.fixed[tensor.name] = 0, array
        net.table.inputs.append(index)
    return bool(arrays)
