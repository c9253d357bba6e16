"""Small MNN models, one for each form of the file."""

import numpy as np

from tests.mnn.writing import BLOB, Net, blob, coding, floats, ints, noise, packed, parameters, sparse
from tests.wire.flat import flat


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
