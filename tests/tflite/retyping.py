"""Models of one operator with other element types, whether or not a kernel takes them."""

import struct

import numpy as np

from tests.tflite.builders import affine, schema
from tests.tflite.oracle import run
from tests.tflite.random_layers import TYPE_NAMES, random_feeds, stored_array

TYPES = [name for name in TYPE_NAMES.values() if name not in ("resource", "variant")]
CODES = ("int8", "uint8", "int16", "int4", "int2", "uint4")
# NumPy lacks these.
BITS = {"int4": 4, "uint4": 4, "int2": 2, "bfloat16": 16, "float8_e4m3fn": 8, "float8_e5m2": 8}
FIXED_OUTPUTS = {
    "SOFTMAX": {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)},
    "LOGISTIC": {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)},
    "TANH": {"int8": (1 / 128, 0), "uint8": (1 / 128, 128), "int16": (1 / 32768, 0)},
    "L2_NORMALIZATION": {"int8": (1 / 128, 0), "uint8": (1 / 128, 128)},
    "LOG_SOFTMAX": {"int8": (1 / 16, 127), "uint8": (1 / 16, 255)},
}
BIASES = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
SCALE = 0.125


class Retyped:
    """The last operator of a subgraph. Its ports are its inputs and then its outputs."""

    def __init__(self, net):
        self.net, self.operator, self.op = net, net.table.operators[-1], net.file.ops[-1]
        self.ports = [*self.operator.inputs, *self.operator.outputs]
        feeds = random_feeds(net, 0)
        # XNNPACK passes over a layer whose outputs have no stored shape, and converters always store one.
        for index, result in zip(net.table.outputs, run(net.file, feeds=feeds), strict=True):
            net.table.tensors[index].shape, net.table.tensors[index].hasRank = list(result.shape), True
        self.arrays = {}
        for index in set(self.ports) - {-1}:
            array = feeds.get(net.table.tensors[index].name, stored_array(net, index))
            # Whole and positive in every type, so that no kernel fails for the sake of a value.
            is_real = array is not None and array.dtype.kind in "fc"
            self.arrays[index] = np.ceil(abs(array)) if is_real and self.op != "RANGE" else array

    def tensor(self, position):
        return self.net.table.tensors[self.ports[position]]

    def types(self):
        return [TYPE_NAMES[self.tensor(i).type] if index >= 0 else None for i, index in enumerate(self.ports)]

    def retype(self, position, dtype):
        """Narrow integers and a bias get the scale that a converter would give them."""
        tensor, array = self.tensor(position), self.arrays[self.ports[position]]
        tensor.type, tensor.quantization = getattr(schema.TensorType, dtype.upper()), None
        if tensor.buffer:
            self.net.file.table.buffers[tensor.buffer].data = np.frombuffer(encoded(array, dtype), np.uint8)
        fixed = FIXED_OUTPUTS.get(self.op, {}) if position >= len(self.operator.inputs) else {}
        if position == BIASES.get(self.op) and position < len(self.operator.inputs) and "int" in dtype:
            tensor.quantization = affine([SCALE**2])
        elif dtype in CODES:
            scale, zero_point = fixed.get(dtype, (SCALE, 0))
            tensor.quantization = affine([scale], [zero_point])

    def job(self):
        """The model's bytes and, by tensor index, its feeds."""
        types = {index: TYPE_NAMES[self.net.table.tensors[index].type] for index in self.net.table.inputs}
        feeds = {
            index: np.asarray(self.arrays[index]).astype("S" if dtype == "string" else dtype)
            for index, dtype in types.items()
            if dtype in TYPES and dtype not in BITS and index in self.arrays
        }
        return bytes(self.net.file), feeds


def encoded(array, dtype):
    if dtype == "string":
        start = 4 * (array.size + 2)
        return struct.pack(f"<{array.size + 2}I", array.size, *range(start, start + array.size + 1)) + b"a" * array.size
    if dtype in BITS:
        return b"\x11" * -(-array.size * BITS[dtype] // 8)
    return np.asarray(array).astype(dtype).tobytes()
