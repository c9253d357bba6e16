"""Small DLC files of every version."""

import io
import json
import struct
import zipfile

import numpy as np

from tests.wire.flat import flat

FLOAT32, INT32, UINT32, FIXED8, FIXED32, UFIXED8, UFIXED16 = 0x232, 0x032, 0x132, 0x308, 0x332, 0x408, 0x416
INPUT, OUTPUT, INTERMEDIATE, STATIC, NULL = 0, 1, 3, 4, 5
KERNEL = np.arange(3 * 3 * 2 * 4, dtype=np.float32).reshape(3, 3, 2, 4)
CONVERTER = "converter-command=snpe-onnx-to-dlc batch=None\nconverter-version=1.68.0\nmodel-version=N/A\n"


def record(major, minor, body):
    return struct.pack("<2sHH2x", b"\xd5\x0a", major, minor) + body


def archive(records, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, data in records.items():
            file.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def _v3_attribute(name, value):
    if isinstance(value, list) and not all(isinstance(item, int) for item in value):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict):
        kind, stored = 11, _v3_attributes(value)
    else:
        kinds = {bool: (1, "?"), int: (2, "i"), float: (4, "f"), list: (7, "i"), str: (5, "")}
        kind, code = kinds[type(value)]
        stored = (code, value) if code else value
    return {0: name, 1: ("B", kind), kind + 1: stored}


def _v3_attributes(attributes):
    return [_v3_attribute(name, value) for name, value in attributes.items()]


def layer(name, op, inputs, shape, /, **attributes):
    """A version 3 layer whose output has its name."""
    return {1: name, 2: op, 3: inputs, 4: [name], 5: _v3_attributes({"OutputDims": [list(shape)], **attributes})}


def weight(name, array, **attributes):
    is_float = array.dtype == np.float32
    data = {0: ("B", 9), 2: ("f", array.ravel().tolist())} if is_float else {0: ("B", 6), 1: array.tobytes()}
    return {0: name, 1: ("i", list(array.shape)), 2: data, 3: _v3_attributes(attributes)}


def v3_records(layers, weights=None):
    params = {0: [{0: name, 1: tensors} for name, tensors in (weights or {}).items()]}
    return {
        "model": record(3, 0, flat({1: layers}, b"NETD")),
        "model.params": record(3, 0, flat(params, b"NETP")),
        "dlc.metadata": CONVERTER.encode(),
    }


def v3_network():
    encoding = {"delta": 0.5, "min": -5.0, "max": 122.5, "offset": -10.0, "precision": 520}
    layers = [
        layer("x", "Input", ["x"], (1, 2, 8, 6)),
        layer("x.nsc", "Permute", ["x"], (1, 8, 6, 2), order=[0, 2, 3, 1]),
        layer("conv", "Convolutional", ["x.nsc"], (1, 4, 3, 4), kernel_size=3, stride=2, padding_strategy=3),
        layer("relu", "Neuron", ["conv"], (1, 4, 3, 4), type=4, max_clamp=6.0, FxpData=[encoding]),
        layer("fc", "FullyConnected", ["relu"], (1, 2)),
    ]
    codes = np.arange(96, dtype=np.uint8).reshape(2, 48)
    weights = {
        "conv": [weight("bias", np.ones(4, np.float32)), weight("weights_0", KERNEL)],
        "fc": [weight("weights_0", codes, DataEncoding=[{"DataEncodingElement": [encoding], "axis": -1}])],
    }
    return v3_records(layers, weights)


def encoding(scales, offset=0, bits=8, axis=None):
    elements = [{0: ("i", bits), 3: ("f", scale), 4: ("i", offset)} for scale in scales]
    return {2: elements[0]} if axis is None else {0: ("i", 3), 3: {0: ("i", axis), 1: elements}}


def _v4_tensor(name, shape, role, dtype, quantization=None):
    return {1: name, 2: ("i", role), 3: ("I", list(shape)), 4: ("i", -1), 5: quantization, 6: ("i", dtype)}


class V4:
    """A version 4 graph, built up tensor by tensor."""

    def __init__(self):
        self.tensors, self.ops, self.blobs = [], [], {}

    def tensor(self, name, shape, role=INTERMEDIATE, dtype=FLOAT32, quantization=None):
        self.tensors.append(_v4_tensor(name, shape, role, dtype, quantization))
        return name

    def static(self, name, array, dtype=FLOAT32, quantization=None):
        self.blobs[name] = array.tobytes()
        return self.tensor(name, array.shape, STATIC, dtype, quantization)

    def op(self, name, op, inputs, /, *shapes, **attributes):
        outputs = [self.tensor(f"{name}:{index}", shape) for index, shape in enumerate(shapes)]
        tables = [self._attribute(f"{name}_{key}", key, value) for key, value in attributes.items()]
        self.ops.append({0: name, 1: op, 2: inputs, 3: outputs, 4: tables})
        return outputs[0]

    def _attribute(self, blob, name, value):
        if isinstance(value, list):
            array = np.array(value, np.int32 if np.min(value, initial=0) < 0 else np.uint32)
            self.blobs[blob] = array.tobytes()
            dtype = INT32 if array.dtype == np.int32 else UINT32
            return {0: name, 1: ("i", 1), 4: _v4_tensor(blob, array.shape, STATIC, dtype)}
        scalars = {
            bool: {0: ("i", 0x508), 1: ("q", value)},
            int: {0: ("i", UINT32), 1: ("q", value)},
            float: {0: ("i", FLOAT32), 2: ("d", value)},
            str: {0: ("i", 0x608), 3: value},
        }
        return {0: name, 3: scalars[type(value)]}

    def records(self, storage="bin"):
        """`storage` is "inline", "64-bit" or "bin"."""
        minor, data = int(storage == "bin"), list(self.blobs.values())
        starts = np.cumsum([0, *map(len, data)]).tolist()
        places = {
            "inline": [{1: blob} for blob in data],
            "64-bit": [{2: ("Q", len(data) - 1 - index)} for index in range(len(data))],
            "bin": [{3: {0: ("Q", start), 1: ("Q", len(blob))}} for start, blob in zip(starts, data, strict=False)],
        }[storage]
        blobs = [{0: name, **place} for name, place in zip(self.blobs, places, strict=True)]
        params = flat({0: [{0: "net", 1: blobs[:1], 2: [{0: blobs[1:]}]}]}, b"NETP")
        records = {
            "model": record(4, minor, flat({0: [{0: "net", 1: self.ops, 2: self.tensors}]}, b"NETD")),
            "model.params": record(4, minor, _wide(params, data[::-1]) if storage == "64-bit" else params),
        }
        if storage != "bin":
            return records | {"dlc.metadata": CONVERTER.encode()}
        command = {"tool": "qairt-converter", "converterVersion": "2.51.0", "args": {"input_network": "net.onnx"}}
        history = json.dumps({"dlcGenerationInfo": [{"converterCommand": command}]}).encode()
        return records | {"model.params.bin": b"".join(data), "dlc.metadata.history.2.3.0": history}


def _wide(params, buffers):
    """Each buffer's 64-bit reference is first written as a mark, and then pointed past the end."""
    marks = [0x1122334455660000 + index for index in range(len(buffers))]
    body = bytearray(flat({0: [{0: ("Q", mark)} for mark in marks], 1: params}, b"NR64"))
    for mark, data in zip(marks, buffers, strict=True):
        position = body.index(struct.pack("<Q", mark))
        struct.pack_into("<Q", body, position, len(body) - position)
        body += struct.pack("<Q", len(data)) + data
    return bytes(body)


def v4_network():
    net = V4()
    x = net.tensor("x", (1, 8, 6, 2), INPUT)
    inputs = [x, net.static("kernel", KERNEL), net.static("bias", np.ones(4, np.float32))]
    x = net.op("conv", "Conv2d", inputs, (1, 4, 3, 4), stride=[2, 2], pad_amount=[[0, 1], [0, 1]], group=1)
    x = net.op("relu", "Neuron", [x], (1, 4, 3, 4), operation=5, min_value=0.0, max_value=6.0)
    x = net.op("flat", "Reshape", [x], (1, 48))
    nibbles = np.arange(96, dtype=np.uint8).reshape(2, 48) % 16
    matrix = net.static("matrix", nibbles, FIXED8, encoding([0.5, 2.0], bits=4, axis=0))
    net.op("fc", "FullyConnected", [x, matrix, net.tensor("none", (0,), NULL)], (1, 2))
    return net


def samples():
    return {
        "v3": {"net.dlc": archive(v3_network() | {"aip.metadata0": b"12345"})},
        "v3_unpacked": v3_network(),
        "v4_inline": {"net.dlc": archive(v4_network().records("inline"), zipfile.ZIP_DEFLATED)},
        "v4_64_bit": {"net.dlc": archive(v4_network().records("64-bit"))},
        "v4_bin": {"net.dlc": archive(v4_network().records())},
        "v4_unpacked": v4_network().records(),
    }
