"""Writes MNN files. The slots of settings come from the catalogue, which test_with_mnn.py holds to MNN itself."""

import struct

import numpy as np

import netloupe
from netloupe.formats.mnn.catalog import AttributeExtra, WeightExtra, load_catalog
from tests.wire.flat import flat

CATALOG = load_catalog()
FORMATS = {"NCHW": 0, "NHWC": 1, "NC4HW4": 2}
BLOB, CONVOLUTION, EXTRA = 7, 9, 78
_CODES = {"bool": "?", "int8": "b", "int32": "i", "uint32": "I", "int64": "q", "float32": "f"}
_TYPES = {"float32": (1, 7), "int32": (3, 5), "uint8": (4, 3), "int8": (6, 4), "float16": (19, 3)}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def floats(array):
    return "f", np.asarray(array, np.float64).ravel().tolist()


def ints(array):
    return "i", [int(number) for number in np.ravel(array)]


def blob(array, layout="NCHW"):
    number, slot = _TYPES[array.dtype.name]
    data = floats(array) if slot == 7 else ints(array) if slot == 5 else array.tobytes()
    return {0: ints(array.shape) if array.ndim else None, 1: ("b", FORMATS[layout]), 2: ("i", number), slot: data}


def _field(attribute, value):
    if isinstance(value, str) and attribute.enum:
        value = int(next(number for number, name in attribute.enum.items() if name == value))
    if attribute.type == "string[][]":
        return [{0: names} for names in value]
    if attribute.type == "blob":
        return blob(np.asarray(value, np.int32))
    if attribute.type.startswith("string"):
        return value
    return _CODES[attribute.type.removesuffix("[]")], list(value) if attribute.type.endswith("[]") else value


def parameters(op, settings):
    """The number of the operator's table, and that table. Two underscores in a name stand for a dot."""
    operator = CATALOG.get(op)
    weights = {weight.name: WeightExtra.of(weight) for weight in operator.weights}
    numbers = [extra.table for extra in map(AttributeExtra.of, operator.attributes) if extra.table]
    number, main = numbers[0] if numbers else 0, {}
    for key, value in settings.items():
        name = key.replace("__", ".")
        if name in weights:
            extra, slot, field = weights[name], weights[name].slot, floats(value)
        else:
            attribute = operator.attribute_by_name[name]
            extra, slot, field = AttributeExtra.of(attribute), attribute.id, _field(attribute, value)
        number, table = extra.table, main
        for step in extra.within:
            table = table.setdefault(step, {})
        table[slot] = field
    return number, main


def pack_bits(numbers, width):
    text = "".join(format(int(number), f"0{width}b") for number in numbers)
    return bytes(int(text[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(text), 8))


def _table_and_indices(codes, table):
    indices = [table.index(code) for code in codes]
    return (
        bytes([len(table) % 256]) + np.int8(table).tobytes() + pack_bits(indices, max((len(table) - 1).bit_length(), 1))
    )


def _sizes(codes, is_wide):
    return struct.pack("<B2I" if is_wide else "<B2H", 2, len(codes), codes[0].size)


def packed(codes, bits=None, is_wide=False):
    """The buffer of encoding 1. Without `bits`, its table has only the codes that occur, as in old files."""
    table = list(range(-(2 ** (bits - 1)), 2 ** (bits - 1))) if bits else sorted(set(codes.ravel().tolist()))
    return _sizes(codes, is_wide) + _table_and_indices(codes.ravel().tolist(), table)


def sparse(codes):
    """The buffer of encoding 2."""
    places = np.flatnonzero(codes)
    gaps, kept = np.diff(places, prepend=0), codes.ravel()[places].tolist()
    width = int(gaps.max()).bit_length()
    head = _sizes(codes, False) + struct.pack("<IB", len(places), width)
    return head + pack_bits(gaps, width) + _table_and_indices(kept, sorted(set(kept)))


def coding(form, buffer, alpha=(), lowest=None):
    """An IDSTQuan table. With `lowest`, `alpha` has pairs of a minimum and a scale."""
    table = {0: buffer or None, 1: floats(alpha) if len(alpha) else None, 2: ("i", form), 4: ("f", 1.0)}
    return table if lowest is None else table | {8: ("i", lowest), 9: ("i", np.size(alpha) // 2)}


class Net:
    """A main graph or a subgraph. Its methods return the numbers of tensors."""

    def __init__(self, layout="NCHW", source=3):
        self.layout = layout
        self.names, self.ops, self.descriptions, self.subgraphs, self.arrays = [], [], [], [], []
        self.table = {0: "test", 3: self.ops, 6: ("b", source), 7: self.names}

    def tensor(self, name=None):
        self.names.append(name or f"t{len(self.names)}")
        return len(self.names) - 1

    def raw(self, op, inputs, number, main, outputs=1, name=None):
        """`outputs` is a count, or the numbers of tensors that are written again."""
        if isinstance(outputs, int):
            outputs = [self.tensor(name if index == 0 else None) for index in range(outputs)]
        table = {0: ints(inputs) if inputs else None, 3: name or self.names[outputs[0]], 4: ints(outputs)}
        table |= {5: ("i", CATALOG.get(op).id), 6: ("b", FORMATS[self.layout])}
        self.ops.append(table | ({1: ("B", number), 2: main} if number else {}))
        return outputs[0] if len(outputs) == 1 else outputs

    def op(self, op, *inputs, outputs=1, name=None, **settings):
        """An input is a tensor's number, or else the elements of a constant."""
        numbers = [each if type(each) is int else self.constant(each) for each in inputs]
        return self.raw(op, numbers, *parameters(op, settings), outputs, name)

    def input(self, shape, layout=None, dtype="float32", name=None):
        return self.op("Input", name=name, dims=shape, dformat=layout or self.layout, dtype=_TYPES[dtype][0])

    def given(self, array, layout=None, name=None):
        """An input, and what to feed it."""
        self.arrays.append(array)
        return self.input(array.shape, layout, array.dtype.name, name)

    def constant(self, values, name=None):
        array = np.asarray(values)
        array = array.astype({"int64": np.int32, "float64": np.float32}.get(array.dtype.name, array.dtype))
        return self.raw("Const", [], BLOB, blob(array, self.layout), name=name)

    def conv(self, x, weight, bias=None, *more, op="Convolution", fields=None, name=None, **settings):
        """`fields` replace those of the Convolution2D table."""
        inputs, outputs = weight.shape[:2] if op == "Deconvolution" else weight.shape[1::-1]
        inputs = outputs if "Depthwise" in op else inputs
        sizes = {"outputCount": outputs, "inputCount": inputs, "kernelY": weight.shape[2], "kernelX": weight.shape[3]}
        _, main = parameters(op, sizes | ({"group": outputs} if "Depthwise" in op else {}) | settings)
        main |= {1: floats(weight), 2: floats(np.zeros(outputs) if bias is None else bias)} | (fields or {})
        return self.raw(op, [x, *more], CONVOLUTION, main, name=name)

    def scale_of(self, tensor, scale, zero=0, low=-127, high=127):
        info = {0: ("f", scale), 1: ("f", zero), 2: ("f", low), 3: ("f", high), 4: ("i", 6)}
        self.descriptions.append({1: ("i", tensor), 4: info})
        self.table[1] = self.descriptions

    def subgraph(self, name, body, inputs, outputs):
        self.subgraphs.append({0: name, 1: ints(inputs), 2: ints(outputs), 3: body.names, 4: body.ops})
        self.table[10] = self.subgraphs

    def returns(self, *outputs):
        self.table[4] = [self.names[number] for number in outputs]
        return self

    def __bytes__(self):
        return flat(self.table)

    def load(self, **options):
        return netloupe.load(bytes(self), **options)


def classifier(height=8):
    net = Net()
    x = net.op("ConvertTensor", net.input((1, 3, height, 6), name="image"), dest="NC4HW4")
    x = net.conv(x, noise(4, 3, 3, 3), noise(4), name="conv", pads=(1, 1, 1, 1), strideX=2, strideY=2, relu=True)
    x = net.op("Scale", x, name="scale", channels=4, scaleData=noise(4), biasData=noise(4, seed=1))
    x = net.op("ConvertTensor", net.op("Pooling", x, name="pool", isGlobal=True, type="AVEPOOL"), dest="NCHW")
    x = net.op("MatMul", net.op("Reshape", x, [1, -1], name="rows"), noise(4, 5), name="dense")
    return net.returns(net.op("Softmax", x, name="scores", axis=1))


def coded(shape, table):
    """A convolution whose filter of this shape is in an IDSTQuan table."""
    net = Net()
    x = net.given(noise(1, shape[1], 4, 4), "NC4HW4")
    return net.returns(net.conv(x, np.zeros(shape), noise(shape[0]), fields={1: None, 3: table}, name="conv"))


def codes(shape, bits=8, seed=0):
    return np.random.default_rng(seed).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape).astype(np.int8)


def external():
    """A model with a float filter, a packed one, a Scale and a constant in its weight file; and that file."""
    net, parts = Net(), []

    def place(*data):
        start = sum(map(len, parts))
        parts.extend(data)
        return "q", [start, *map(len, data)]

    x = net.given(noise(1, 2, 4, 4), "NC4HW4")
    where = place(noise(3, 2, 1, 1).tobytes(), noise(3).tobytes())
    x = net.conv(x, np.zeros((3, 2, 1, 1)), fields={1: None, 2: None, 6: where}, name="plain")
    where = place(packed(codes((4, 3, 1, 1), 4), 4), abs(noise(4)).tobytes(), noise(4).tobytes(), b"")
    x = net.conv(x, np.zeros((4, 3, 1, 1)), fields={1: None, 2: None, 3: coding(1, b""), 6: where}, name="packed")
    number, main = parameters("Scale", {"channels": 4})
    x = net.raw("Scale", [x], number, main | {3: place(noise(4, seed=1).tobytes(), noise(4, seed=2).tobytes())})
    table = blob(noise(4, 1, 1)) | {7: None, 9: place(noise(4, 1, 1).tobytes())}
    x = net.op("ConvertTensor", x, dest="NCHW")
    net.returns(net.op("BinaryOp", x, net.raw("Const", [], BLOB, table, name="shift"), name="sum"))
    return net, b"".join(parts)


def old_int8():
    """FloatToInt8, ConvInt8 and Int8ToFloat, as the quantiser of 2019 wrote them."""
    net, weight = Net(), codes((4, 3, 3, 3))
    x = net.op("FloatToInt8", net.given(noise(1, 3, 6, 6), "NC4HW4"), tensorScale=[30, 20, 25])
    symmetric = {0: weight.tobytes(), 1: ints([100, -2000, 0, 500]), 2: floats([0.002, 0.001, 0.003, 0.002])}
    x = net.conv(x, weight, op="ConvInt8", fields={1: None, 2: None, 4: symmetric}, name="conv", relu=True, padX=1)
    return net.returns(net.op("Int8ToFloat", x, tensorScale=[0.1, 0.2, 0.1, 0.3]))


def scaled_values():
    """Two convolutions whose inputs and outputs have scales, as today's quantiser writes them."""
    net = Net()
    values = [net.given(noise(1, 4, 6, 6), "NC4HW4")]
    for seed in (0, 1):
        weight = codes((4, 4, 3, 3), seed=seed)
        table = coding(1, packed(weight, 8), [0.002, 0.001, 0.003, 0.002])
        values.append(net.conv(values[-1], weight, noise(4), fields={1: None, 3: table}, pads=(1, 1, 1, 1)))
    for value, scale, zero in zip(values, (0.03, 0.02, 0.04), (0, 5, -3), strict=True):
        net.scale_of(value, scale, zero)
    return net.returns(values[-1])


def branches(sign=1):
    net = Net()
    x = net.given(sign * abs(noise(2, 3)))
    for name, function in (("then", "NEG"), ("else", "SQUARE")):
        body = Net()
        inner = body.input((), dtype="int32", name=f"{name}/x")  # converters state any shape and type here
        net.subgraph(name, body, [inner], [body.op("UnaryOp", inner, opType=function, name=f"{name}/y")])
    condition = net.op("BinaryOp", net.op("Reduction", x, operation="SUM"), np.float32(0), opType="GREATER")
    aliases = {"aliases_inputs": [["none"], ["then/x", "else/x"]], "aliases_outputs": [["then/y", "else/y"]]}
    return net.returns(net.op("If", condition, x, name="if", then_graph="then", else_graph="else", **aliases))


def counted_loop():
    """Three times y = tanh(y @ weight) + x, as from ONNX. It gives the last y, x, and each y."""
    net, body = Net(), Net()
    counter, condition = (body.input((), dtype="int32") for _ in range(2))
    x, y = body.input(()), body.input(())
    following = body.op("BinaryOp", body.op("TanH", body.op("MatMul", y, noise(3, 3))), x)
    outputs = [body.constant(np.int32(1)), x, following, body.op("Identity", following)]
    net.subgraph("step", body, [counter, condition, x, y], outputs)
    start = net.given(noise(2, 3))
    _, last, each = net.op("While", np.int32(3), np.int32(1), start, start, outputs=3, name="loop", body_graph="step")
    return net.returns(last, each)


def conditional_loop():
    """y doubles for as long as i < 3, as from TensorFlow."""
    net, test, body = Net(), Net(), Net()
    counter = test.input((), dtype="int32", name="test/i")
    net.subgraph("test", test, [counter], [test.op("BinaryOp", counter, np.int32(3), opType="LESS")])
    inputs = [body.input((), name="y"), body.input((), dtype="int32", name="i")]
    doubled = body.op("BinaryOp", inputs[0], inputs[0], name="doubled")
    net.subgraph("step", body, inputs, [body.op("BinaryOp", inputs[1], np.int32(1), name="next"), doubled])
    settings = {"cond_graph": "test", "body_graph": "step", "aliases_inputs": [["test/i", "i"], ["y"]]}
    settings |= {
        "aliases_updates": [["next", "i"], ["next", "test/i"], ["doubled", "y"]],
        "aliases_outputs": ["doubled"],
    }
    return net.returns(net.op("While", np.int32(0), net.given(noise(2, 3)), name="loop", **settings))


def static():
    """A Raster that transposes, and a loop of one command that multiplies two stacks of matrices."""
    net = Net()
    x, other = net.given(noise(2, 4, 3)), net.given(noise(2, 4, 5))
    turned = net.raw("Raster", [x], 0, None, name="turned")
    views = [{1: ints(strides)} for strides in ((5, 0, 1), (4, 1, 0), (0, 5, 1))]
    command = {0: {1: ("B", 25), 2: {}, 5: ("i", 39)}, 1: ints((15, 12, 20)), 2: ints((3, 4, 5)), 3: ints((2, 0, 1))}
    loop = {0: ("i", 3), 1: ints([2]), 2: ints([0, 1]), 5: ("i", 2), 6: [command | {4: views, 6: ints([-1] * 3)}]}
    product = net.raw("While", [turned, other], 92, loop, name="product")
    shapes = {x: (2, 4, 3), other: (2, 4, 5), turned: (2, 3, 4), product: (2, 3, 5)}
    net.table |= {1: [{0: {0: ints(shape)}, 1: ("i", number)} for number, shape in shapes.items()], 9: ("b", 2)}
    net.table[1][2][3] = [{0: {1: ints((12, 1, 3))}, 1: {1: ints((12, 4, 1))}, 2: ints((2, 3, 4))}]
    return net.returns(product)


def sample_nets():
    shape, thin = (4, 2, 3, 3), codes((4, 2, 3, 3)) * (noise(4, 2, 3, 3) > 0.5)
    return {
        "classifier": classifier(),
        "packed": coded(shape, coding(1, packed(codes(shape, 3), 3), abs(noise(8, 2)), lowest=-4)),
        "sparse": coded(shape, coding(2, sparse(thin), abs(noise(4)))),
        "external": external()[0],
        "old_int8": old_int8(),
        "scaled_values": scaled_values(),
        "branches": branches(),
        "counted_loop": counted_loop(),
        "conditional_loop": conditional_loop(),
        "static": static(),
    }


def sample_files(case, table):
    return {"net.mnn": flat(table)} | ({"net.mnn.weight": external()[1]} if case == "external" else {})


def samples():
    return {case: sample_files(case, net.table) for case, net in sample_nets().items()}
