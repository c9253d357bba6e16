"""Writing small IR files. The runtime passes over the shapes and types of most ports, so they are optional here."""

from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np

from netloupe.formats import Context
from netloupe.loading import read_model
from netloupe.storage import BytesSource, MemoryFolder


class Port(NamedTuple):
    layer: int
    id: int


def element_type(array):
    return "boolean" if array.dtype == bool else f"{array.dtype.kind}{array.dtype.itemsize * 8}"


def _text(value):
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else "?" if value is None else str(value)


def tag(name, /, content="", **attributes):
    listed = "".join(f" {key}={quoteattr(_text(value))}" for key, value in attributes.items())
    return f"<{name}{listed}>{content}</{name}>\n" if content else f"<{name}{listed}/>\n"


class Net:
    """A model, or with `outer` a body, which shares its weight file."""

    def __init__(self, outer=None, version=11):
        self.version, self.layers, self.edges = version, [], []
        self.weights = outer.weights if outer else bytearray()

    def op(
        self, type, *inputs, opset=1, name=None, outputs=1, stored=(), names=None, parts="", data=None, **attributes
    ):
        """Arrays, lists and numbers become constants. `stored` is what the ports state: a type and a shape."""
        sources = [each if isinstance(each, Port) else self.const(each) for each in inputs]
        layer, attributes = len(self.layers), attributes | (data or {})
        for index, source in enumerate(sources):
            ends = {"from-layer": source.layer, "from-port": source.id, "to-layer": layer, "to-port": index}
            self.edges.append(tag("edge", **ends))
        ports = [Port(layer, len(sources) + index) for index in range(outputs)]
        precision, shape = stored or ("UNSPECIFIED", ())
        dims = "".join(tag("dim", str(-1 if size is None else size)) for size in shape)
        named = {"names": names} if names else {}
        content = tag("data", **attributes) if attributes else ""
        content += tag("input", "".join(tag("port", id=index) for index in range(len(sources))))
        content += tag("output", "".join(tag("port", dims, id=port.id, precision=precision, **named) for port in ports))
        version = f"opset{opset}" if isinstance(opset, int) else opset
        self.layers.append(
            tag("layer", content + parts, id=layer, name=name or f"n{layer}", type=type, version=version)
        )
        return ports[0] if outputs == 1 else ports

    def input(self, name, shape, dtype="f32"):
        return self.op("Parameter", name=name, names=name, shape=shape, element_type=dtype)

    def const(self, values, name=None, dtype=None, shape=None):
        """Equal bytes are stored once. With a `dtype`, `values` are the bytes."""
        if dtype is None:
            array = np.asarray(values)
            array = array.astype("f") if array.dtype == "d" and not isinstance(values, np.ndarray) else array
            array = array.astype("q") if isinstance(values, list) and not values else array
            values, dtype, shape = array.tobytes(), element_type(array), array.shape
        offset = self.weights.find(values) if len(values) > 8 else -1
        if offset < 0:
            offset = len(self.weights)
            self.weights += values
        return self.op("Const", name=name, element_type=dtype, shape=shape, offset=offset, size=len(values))

    def convert(self, x, dtype, shape, **options):
        return self.op("Convert", x, destination_type=dtype, stored=(dtype, shape), **options)

    def result(self, x):
        """Returns the layer's id."""
        self.op("Result", x, outputs=0)
        return len(self.layers) - 1

    def content(self):
        return tag("layers", "".join(self.layers)) + tag("edges", "".join(self.edges))

    def files(self, *results):
        for x in results:
            self.result(x)
        notes = tag("rt_info", tag("conversion_parameters", tag("framework", value="onnx")))
        text = '<?xml version="1.0"?>\n' + tag("net", self.content() + notes, name="net", version=self.version)
        return {"net.xml": text.encode(), "net.bin": bytes(self.weights)}


def load(files, **inputs):
    sources = {name: BytesSource(name, data) for name, data in files.items()}
    return read_model(Context(sources["net.xml"], MemoryFolder(sources)), inputs)


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("f")


def window(count=2, **changes):
    plain = {"strides": [1] * count, "dilations": [1] * count, "pads_begin": [0] * count, "pads_end": [0] * count}
    return plain | changes


def port_map(inputs, outputs, name="port_map"):
    """Each entry is the outer port, the inner layer's id, and perhaps a dict of further attributes."""
    entries = [
        tag(side, external_port_id=outer, internal_layer_id=inner, **dict(*more))
        for side, listed in (("input", inputs), ("output", outputs))
        for outer, inner, *more in listed
    ]
    return tag(name, "".join(entries))


def back_edges(*pairs):
    return tag("back_edges", "".join(tag("edge", **{"from-layer": a, "to-layer": b}) for a, b in pairs))


def cnn(shape=(1, 3, 8, 8)):
    """With a float16 filter, a bias, a Reshape and a dense layer."""
    net = Net()
    kernel = net.convert(net.const(numbers(4, 3, 3, 3).astype("e"), "kernel"), "f32", (4, 3, 3, 3))
    x = net.op("Convolution", net.input("image", shape), kernel, name="conv", **window(strides=[2, 2]))
    x = net.op("ReLU", net.op("Add", x, net.const(numbers(1, 4, 1, 1), "bias"), name="shift"), name="relu")
    x = net.op("Reshape", net.op("ReduceMean", x, [2, 3], keep_dims=True), [0, -1], name="flat", special_zero=True)
    x = net.op("MatMul", x, net.const(numbers(5, 4), "matrix"), name="dense", transpose_a=False, transpose_b=True)
    return net.files(net.op("SoftMax", x, opset=8, names="scores", axis=-1))


def decompressed(net, codes, scales, zeros=None, new_shape=None):
    """As NNCF writes it. `codes` is a constant's port and its shape."""
    x, shape = codes
    x = net.convert(x, "f16", shape)
    if zeros is not None:
        x = net.op("Subtract", x, net.convert(net.const(zeros), "f16", zeros.shape), stored=("f16", shape))
    x = net.op("Multiply", x, scales.astype("e"), stored=("f16", shape))
    if new_shape:
        x = net.op("Reshape", x, list(new_shape), special_zero=False, stored=("f16", new_shape))
    return net.convert(x, "f32", new_shape or shape)


def quantized():
    net = Net(version=10)
    x = net.op("FakeQuantize", net.input("x", (2, 8)), -1.0, 1.0, -1.0, 1.0, levels=256)
    codes = net.const(bytes(range(0, 240, 20)), "nibbles", "u4", (3, 2, 4)), (3, 2, 4)
    weight = decompressed(net, codes, numbers(3, 2, 1), np.full((3, 2, 1), 8, "B"), (3, 8))
    x = net.op("MatMul", x, weight, transpose_a=False, transpose_b=True)
    real, low = net.convert(net.const(np.arange(6, dtype="B").reshape(2, 3) * 50), "f32", (2, 3)), numbers(2, 1)
    weight = net.op("FakeQuantize", real, 0.0, 254.0, low, low + 2, levels=255, stored=("f32", (2, 3)))
    return net.files(net.op("MatMul", x, weight, transpose_a=False, transpose_b=True))


def recurrence(type="TensorIterator", count=-1, bound=None, **slicing):
    """h = tanh(h × W + x[t]) along axis 1 of 2×4×3. It gives all states and the last. A Loop may stop at `bound`."""
    net = Net()
    x, first = net.input("x", (2, 4, 3)), net.input("h", (2, 1, 3))
    body = Net(net)
    part, state = body.input("part", (2, 1, 3)), body.input("state", (2, 1, 3))
    product = body.op("MatMul", state, body.const(numbers(3, 3), "W"), transpose_a=False, transpose_b=False)
    result = body.result(body.op("Tanh", body.op("Add", product, part)))
    cut = {"axis": 1, "start": 0, "end": -1, "stride": 1, "part_size": 1} | slicing
    given, at = ([], 0) if type == "TensorIterator" else ([count, True], 2)
    inputs = [(at, part.layer, cut), (at + 1, state.layer)]
    outputs = [(at + 2, result, cut), (at + 3, result)]
    if given:
        step = body.input("step", (), "i32")
        goes_on = body.const(True) if bound is None else body.op("Less", step, np.int32(bound))
        inputs.append((-1, step.layer, {"purpose": "current_iteration"}))
        outputs.append((-1, body.result(goes_on), {"purpose": "execution_condition"}))
    parts = port_map(inputs, outputs) + back_edges((result, state.layer)) + tag("body", body.content())
    return net.files(*net.op(type, *given, x, first, opset=5, name="steps", outputs=2, parts=parts))


def branches():
    net, parts = Net(), ""
    x = net.input("x", (2, 3))
    for name, type in (("then", "Exp"), ("else", "Negative")):
        body = Net(net)
        own = body.input("own", (2, 3))
        results = [body.result(y) for y in (own, body.op(type, own))]
        parts += port_map([(1, own.layer)], [(0, results[1]), (1, results[0])], f"{name}_port_map")
        parts += tag(f"{name}_body", body.content())
    is_positive = net.op("Greater", net.op("ReduceSum", x, [0, 1], keep_dims=False), 0.0)
    return net.files(*net.op("If", is_positive, x, opset=8, outputs=2, parts=parts))


def stateful():
    """A cache that starts empty and grows by the input."""
    net = Net()
    variable = {"variable_id": "cache", "variable_type": "f32", "variable_shape": (1, None, 2)}
    past = net.op("ReadValue", np.zeros((1, 0, 2), "f"), opset=6, stored=("f32", (1, None, 2)), **variable)
    joined = net.op("Concat", past, net.input("x", (1, 3, 2)), axis=1)
    net.op("Assign", joined, opset=6, variable_id="cache")
    return net.files(net.op("ReduceSum", joined, [1], keep_dims=False))


def early():
    """IR 5, whose layers hold their weights."""

    def ports(side, id, shape):
        return tag(side, tag("port", "".join(tag("dim", str(size)) for size in shape), id=id))

    blobs = tag("blobs", tag("weights", offset=0, size=216) + tag("biases", offset=216, size=8))
    convolution = (
        tag("data", kernel="3,3", output=2) + ports("input", 0, (1, 3, 6, 6)) + ports("output", 3, (1, 2, 4, 4))
    )
    layers = tag("layer", ports("output", 0, (1, 3, 6, 6)), id=0, name="data", precision="FP32", type="Input")
    layers += tag("layer", convolution + blobs, id=1, name="conv", precision="FP32", type="Convolution")
    edge = tag("edge", **{"from-layer": 0, "from-port": 0, "to-layer": 1, "to-port": 0})
    text = tag("net", tag("layers", layers) + tag("edges", edge), batch=1, name="old", version=5)
    return {"net.xml": text.encode(), "net.bin": np.arange(56, dtype="f").tobytes()}


def samples():
    return {
        "cnn": cnn((None, 3, "4..64", 8)),
        "quantized": quantized(),
        "iterator": recurrence(),
        "loop": recurrence("Loop", 4),
        "branches": branches(),
        "stateful": stateful(),
        "early": early(),
    }
