"""Quantising a model of one float operator, by the rules that TFLite's converter follows."""

import numpy as np

from tests.tflite.builders import affine, schema
from tests.tflite.oracle import run
from tests.tflite.random_layers import TYPE_NAMES, stored_array

# The positions of the input, the weight and the bias, and the weight's axis of output channels.
PRODUCTS = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "FULLY_CONNECTED": (0, 1, 2, 0),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
}
SHARE_ONE_SCALE = [
    "AVERAGE_POOL_2D",
    "MAX_POOL_2D",
    "CONCATENATION",
    "RESHAPE",
    "TRANSPOSE",
    "PAD",
    "PADV2",
    "MIRROR_PAD",
    "SLICE",
    "STRIDED_SLICE",
    "SPLIT",
    "PACK",
    "GATHER",
    "MAXIMUM",
    "MINIMUM",
    "REDUCE_MAX",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "DEPTH_TO_SPACE",
    "SPACE_TO_BATCH_ND",
    "SQUEEZE",
]
FIXED_RANGES = {
    "SOFTMAX": (0, 1),
    "LOGISTIC": (0, 1),
    "TANH": (-1, 1),
    "L2_NORMALIZATION": (-1, 1),
    "LOG_SOFTMAX": (-255 / 16, 1 / 16),
}


def scale_for(low, high, dtype, levels=255):
    """The scale and the zero point. int16 is symmetric."""
    if dtype == "int16":
        return max(-low, high) / (32768 if levels == 256 else 32767), 0
    return (high - low) / levels, int(np.iinfo(dtype).min + round(-low * levels / (high - low)))


def scale_of(arrays, dtype):
    numbers = np.concatenate([[0, 0.1], *map(np.ravel, arrays)])
    return scale_for(numbers.min(), numbers.max(), dtype)


def codes_of(array, scale, zero, dtype):
    return np.asarray(np.clip(np.round(array / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def recode(net, index, dtype, scale, zero, axis=0):
    tensor, array = net.table.tensors[index], stored_array(net, index)
    if array is not None:
        along = np.reshape(scale, [-1] + [1] * (array.ndim - 1 - axis)) if np.ndim(scale) else scale
        tensor.buffer = net.file.buffer(codes_of(array, along, zero, dtype).tobytes())
    scales = np.ravel(scale).tolist()
    tensor.type, tensor.quantization = (
        getattr(schema.TensorType, dtype.upper()),
        affine(scales, [zero] * len(scales), axis),
    )


def recode_weight(net, index, axis):
    """To int8, with a scale for each index along `axis`, or with one if that is `None`. Returns the scales."""
    array = stored_array(net, index)
    scales = np.abs(array).max(axis=tuple(each for each in range(array.ndim) if each != axis)) / 127
    recode(net, index, "int8", scales, 0, axis or 0)
    return scales


def quantize(net, op, dtype, feeds):
    """Edits the model, with ranges that fit these feeds. Returns the feeds in codes."""
    tensors, operator = net.table.tensors, net.table.operators[-1]
    arrays = dict(zip(net.table.outputs, run(net.file, feeds=feeds), strict=True))
    arrays |= {i: feeds.get(tensors[i].name, stored_array(net, i)) for i in operator.inputs if i >= 0}
    arrays = {index: array for index, array in arrays.items() if TYPE_NAMES[tensors[index].type] == "float32"}
    scales = {i: scale_of(arrays.values() if op in SHARE_ONE_SCALE else [array], dtype) for i, array in arrays.items()}
    if op in FIXED_RANGES:
        scales[operator.outputs[0]] = scale_for(*FIXED_RANGES[op], dtype, levels=256)
    if op == "PRELU" and dtype == "int16":
        recode_weight(net, operator.inputs[1], None)
    if op in PRODUCTS:
        x, weight, bias = ([*operator.inputs, -1][position] for position in PRODUCTS[op][:3])
        own = scales[weight][0] if dtype == "uint8" else recode_weight(net, weight, PRODUCTS[op][3])
        if bias >= 0:
            recode(net, bias, "int64" if dtype == "int16" else "int32", own * scales[x][0], 0)
    for index, (scale, zero) in scales.items():
        if tensors[index].quantization is None:
            recode(net, index, dtype, scale, zero)
    coded = {tensors[i].name: codes_of(arrays[i], *scales[i], dtype) for i in net.table.inputs if i in scales}
    return feeds | coded
