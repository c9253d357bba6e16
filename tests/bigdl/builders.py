"""Small BigDL files."""

import hashlib
import math
import struct

from tests.wire.encoding import field, packed

PACKAGE = "com.intel.analytics.bigdl.nn."
_FLOAT = 2


class Encoded(bytes):
    """An attribute's value, ready for the file."""


def tensor(storage, *sizes, offset=1, strides=None, datatype=_FLOAT, values=b"", quantized=False):
    strides = strides or [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    view = field(1, datatype) + packed(2, sizes) + packed(3, strides) + field(4, offset)
    return view + field(8, field(1, datatype) + values + field(9, storage)) + field(10, int(quantized))


def named_list(entries):
    return Encoded(field(14, b"".join(field(2, _entry(name, value)) for name, value in entries.items())))


def tensor_value(data):
    return Encoded(field(10, data))


def inner(data):
    return Encoded(field(13, data))


def _entry(name, value):
    if isinstance(value, list):
        items = field(7, *value) if value and isinstance(value[0], str) else packed(3, value)
        value = field(15, field(1, len(value)) + items)
    elif value in ("NCHW", "NHWC"):
        value = field(16, int(value == "NHWC"))
    elif not isinstance(value, Encoded):
        value = field({bool: 8, int: 3, float: 5, str: 7}[type(value)], value)
    return field(1, name) + field(2, value)


def module(op, name="", *children, reads=(), parameters=(), extra=b"", **attributes):
    attributes = {"module_tags": ["Float"], **attributes}
    head = (
        field(1, name)
        + field(2, *children)
        + field(5, *reads)
        + field(7, op if op.startswith("com.") else PACKAGE + op)
    )
    settings = field(8, *(_entry(key, value) for key, value in attributes.items()))
    return head + settings + field(9, "0.13.0") + field(11, "1a") + field(16, *parameters) + extra


def with_storages(root, storages, datatype=_FLOAT):
    """`storages` holds floats, or an encoded storage's fields, by id. Entries go under unrelated tensor ids."""
    encoded = {key: data if isinstance(data, bytes) else packed(2, data, "f") for key, data in storages.items()}
    entries = {
        str(key + 900): tensor_value(tensor(key, 1, values=data, datatype=datatype)) for key, data in encoded.items()
    }
    return root + field(8, _entry("global_storage", named_list(entries)))


def weight_file(storages):
    data = struct.pack(">ii", 3721, len(storages))
    for key, values in storages.items():
        data += struct.pack(f">iii{len(values)}f", key, 0, len(values), *values)
    return data + struct.pack(">i", 16) + hashlib.md5(data).digest()


def linear(name, inputs, outputs, storage=7, offset=1, **options):
    weights = [
        tensor(storage, outputs, inputs, offset=offset),
        tensor(storage, outputs, offset=offset + inputs * outputs),
    ]
    return module("Linear", name, parameters=weights, inputSize=inputs, outputSize=outputs, **options)


NET = module(
    "Sequential",
    "net",
    module(
        "SpatialConvolution",
        "conv",
        parameters=[tensor(7, 1, 2, 1, 3, 3), tensor(7, 2, offset=19)],
        nInputPlane=1,
        nOutputPlane=2,
        kernelW=3,
        kernelH=3,
    ),
    module("Concat", "mixed", module("Sequential", "left", module("ReLU", "relu")), module("Tanh"), dimension=2),
    module("Reshape", "flat", size=[16], batchMode=0),
    linear("fc", 16, 2, offset=21),
)
STORAGES = {7: range(54)}
GRAPH = module(
    "StaticGraph",
    "graph",
    module("CSubTable", "difference", reads=["b", "split"]),
    module("SplitTable", "split", reads=["a"], dimension=2),
    module("Input", "b"),
    module("Input", "a"),
    inputNames=["a", "b"],
    outputNames=["difference"],
    difference_edges=named_list({"split": 3, "b": -1}),
)
DEFINITION = f"""name: "net"
subModules {{
  name: "fc"
  moduleType: "{PACKAGE}Linear"
  attr {{ key: "inputSize" value {{ int32Value: 3 }} }}
  attr {{ key: "outputSize" value {{ int32Value: 2 }} }}
  attr {{ key: "withBias" value {{ dataType: BOOL boolValue: false }} }}
  parameters {{ datatype: FLOAT size: 2 size: 3 stride: 3 stride: 1 offset: 1 storage {{ datatype: FLOAT id: -5 }} }}
}}
moduleType: "{PACKAGE}Sequential"
attr {{ key: "module_tags" value {{ arrayValue {{ size: 1 str: "Float" }} }} }}
version: "0.13.0"
"""
_CELL = module("GRU", parameters=[tensor(2, 4, 2), tensor(3, 2, 2)], inputSize=3, outputSize=2)
_PROJECTION = module("TimeDistributed", layer=inner(linear("", 3, 6, storage=1)))
RECURRENT = module(
    "Sequential",
    "text",
    module("Recurrent", "gru", topology=inner(_CELL), preTopology=inner(_PROJECTION)),
    module("TimeDistributed", "each", layer=inner(linear("fc", 2, 5, storage=4))),
)


def samples():
    return {
        "inline": {"net.model": with_storages(NET, STORAGES)},
        "weight-file": {"net.bigdl": NET, "net.bin": weight_file(STORAGES)},
        "graph": {"graph.model": GRAPH},
        "recurrent": {"text.model": with_storages(RECURRENT, {1: range(24), 2: range(8), 3: range(4), 4: range(15)})},
        "definition": {"net.prototxt": DEFINITION.encode()},
    }
