"""Small ONNX models of the usual kinds, for converters to convert. Each has settings of which a test changes one."""

import numpy as np
from onnx import TensorProto

from tests.onnx.builders import info, model, node, tensor


class Source:
    """Layers are named by the caller, and give their name to their output. Weights depend only on that name."""

    def __init__(self, changes):
        self.changes, self.nodes, self.weights = changes, [], []

    def __call__(self, name, op, *operands, outputs=1, **attributes):
        """An operand is a name or a constant. `changes` may give a layer another "op", "operands" or attributes."""
        attributes |= self.changes.get(name, {})
        op, operands = attributes.pop("op", op), attributes.pop("operands", lambda *same: same)(*operands)
        names = [each if isinstance(each, str) else f"{name}.input{at}" for at, each in enumerate(operands)]
        self.weights += [tensor(*each) for each in zip(names, operands, strict=True) if not isinstance(each[1], str)]
        self.nodes.append(node(op, names, [name, *(f"{name}.{at}" for at in range(1, outputs))], name, **attributes))
        return name

    def conv(self, name, x, channels, kernel=3, group=1, stride=1):
        weight = values(name, channels[1], channels[0] // group, kernel, kernel)
        return self(name, "Conv", x, weight, group=group, pads=[kernel // 2] * 4, strides=[stride] * 2)

    def batch_norm(self, name, x, count, **epsilon):
        scale, shift, mean, variance = values(name, 4, count) * count**0.5 / 4
        return self(name, "BatchNormalization", x, np.exp(scale), shift, mean, np.exp(variance), **epsilon)

    def dense(self, name, x, inputs, outputs):
        product = self(name, "MatMul", x, values(name, inputs, outputs))
        return self(f"{name}.bias", "Add", product, values(f"{name}.bias", outputs))

    def layer_norm(self, name, x, count):
        scale, shift = values(name, 2, count)
        return self(name, "LayerNormalization", x, 1 + scale, shift, epsilon=1e-5)

    def finished(self, inputs, *outputs):
        result = model(self.nodes, inputs, self.weights, outputs, opset=17)
        del result.opset_import[1:]
        return result.SerializeToString()


def values(name, *shape):
    random = np.random.default_rng(list(name.encode()))
    return (random.normal(size=shape) / np.sqrt(np.prod(shape[1:] or shape))).astype(np.float32)


def classifier(net):
    """With a free batch, groups, a squeeze-and-excite block and a channel shuffle."""
    x = net("stem.relu", "Relu", net.batch_norm("stem.norm", net.conv("stem", "x", (3, 8), stride=2), 8, epsilon=1e-3))
    x = net("pool", "MaxPool", x, kernel_shape=[3, 3], strides=[1, 1], pads=[1] * 4)
    y = net("relu", "Relu", net.batch_norm("norm", net.conv("grouped", x, (8, 8), group=2), 8, epsilon=1e-5))
    y = net("halves", "Reshape", y, [0, 2, 2, 2, -1])
    y = net("shuffled", "Reshape", net("shuffle", "Transpose", y, perm=[0, 3, 1, 2, 4]), [0, 8, 6, 6])
    y = net("clip", "Clip", net.conv("depthwise", y, (8, 16), group=8), 0.0, 6.0)
    gate = net("gate", "HardSigmoid", net.conv("excite", net("squeeze", "GlobalAveragePool", y), (16, 16), 1))
    x = net("sum", "Sum", x, net.conv("project", net("gated", "Mul", y, gate), (16, 8), 1))
    x = net("flat", "Flatten", net("mean", "GlobalAveragePool", net("swish", "HardSwish", x)))
    x = net("fc", "Gemm", x, values("fc", 5, 8), values("fc.bias", 5), transB=1)
    return net.finished({"x": ["batch", 3, 12, 12]}, net("y", "LogSoftmax", x, axis=1))


def segmenter(net):
    x = net("pad", "Pad", "x", [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect")
    x = net("conv", "Conv", x, values("conv", 4, 3, 3, 3))
    x = net("norm", "InstanceNormalization", x, *values("norm", 2, 4), epsilon=1e-5)
    skip = net("leaky", "LeakyRelu", x, alpha=0.1)
    x = net("pool", "AveragePool", skip, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net("prelu", "PRelu", net.conv("middle", x, (4, 8)), values("prelu", 8, 1, 1))
    up = net("up", "ConvTranspose", x, values("up", 8, 4, 2, 2), values("up.bias", 4), strides=[2, 2])
    wide = net("resize", "Resize", net("crop", "Slice", x, [1], [5], [1]), "", np.float32([1, 1, 2, 2]), mode="linear")
    x = net("join", "Concat", net("less", "Sub", up, skip), wide, axis=1)
    x = net("blocks", "DepthToSpace", x, blocksize=2, mode="CRD")
    shares, classes = net("shares", "Softmax", x, axis=1), net("classes", "ArgMax", x, axis=1, keepdims=0)
    return net.finished({"x": [1, 3, 8, 8]}, shares, classes)


def encoder(net):
    """With joined projections and a causal mask."""
    x = net.layer_norm("norm", net("embed", "Gather", values("embed", 11, 8), "ids"), 8)
    net("split", "Split", net.dense("qkv", x, 8, 24), axis=2, outputs=3)
    heads = (net(f"{part}.heads", "Reshape", part, [1, 5, 2, 4]) for part in ("split", "split.1", "split.2"))
    orders = {"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}
    q, k, v = (
        net(name, "Transpose", part, perm=order) for (name, order), part in zip(orders.items(), heads, strict=True)
    )
    seen = net("seen", "And", net("given", "Cast", "ids", to=TensorProto.BOOL), np.tri(5, dtype=bool))
    mask = net("mask", "Where", seen, 0.0, np.finfo(np.float32).min)
    scores = net("masked", "Add", net("scale", "Mul", net("scores", "MatMul", q, k), 0.5), mask)
    y = net("mixed", "MatMul", net("softmax", "Softmax", scores, axis=3), v)
    y = net("merged", "Reshape", net("steps", "Transpose", y, perm=[0, 2, 1, 3]), [1, 5, 8])
    x = net.layer_norm("norm2", net("residual", "Add", x, net.dense("out", y, 8, 8)), 8)
    y = net.dense("up", x, 8, 12)
    y = net.dense("down", net("silu", "Mul", y, net("sigmoid", "Sigmoid", y)), 12, 8)
    return net.finished([info("ids", [1, 5], TensorProto.INT64)], y)


def recurrent(net):
    def weights(name, directions, rows, inputs):
        return (values(f"{name}.{at}", directions, *shape) * 4 for at, shape in enumerate(shapes(rows, inputs)))

    def shapes(rows, inputs):
        return (rows, inputs), (rows, 4), (2 * rows,)

    x = net("lstm", "LSTM", "x", *weights("lstm", 2, 16, 3), hidden_size=4, direction="bidirectional", outputs=3)
    x = net("both", "Reshape", net("steps", "Transpose", x, perm=[0, 2, 1, 3]), [5, 2, 8])
    net("gru", "GRU", x, *weights("gru", 1, 12, 8), hidden_size=4, linear_before_reset=1, outputs=2)
    return net.finished({"x": [5, 2, 3]}, "gru", "gru.1")


def with_one_value_changed(position):
    def operands(*given):
        weight = np.array(given[position])
        weight.flat[np.abs(weight).argmax()] *= 1.5
        return *given[:position], weight, *given[position + 1 :]

    return {"operands": operands}


SWAPPED = {"operands": lambda a, b: (b, a)}
CHANGES = {
    classifier: {
        "stem": {"pads": [0, 1, 2, 1]},
        "stem.norm": {"epsilon": 0.1},
        "pool": {"op": "AveragePool"},
        "grouped": with_one_value_changed(1),
        "relu": {"op": "Tanh"},
        "shuffle": {"perm": [0, 2, 3, 1, 4]},
        "depthwise": {"dilations": [2, 2], "pads": [2] * 4},
        "clip": {"operands": lambda x, low, high: (x, low, 1.0)},
        "gate": {"alpha": 0.25},
        "mean": {"op": "GlobalMaxPool"},
        "fc": with_one_value_changed(2),
    },
    segmenter: {
        "pad": {"mode": "edge"},
        "norm": {"epsilon": 0.1},
        "leaky": {"alpha": 0.2},
        "pool": {"count_include_pad": 1},
        "prelu": with_one_value_changed(1),
        "crop": {"operands": lambda x, *_: (x, [2], [6], [1])},
        "resize": {"coordinate_transformation_mode": "align_corners"},
        "less": SWAPPED,
        "blocks": {"mode": "DCR"},
        "shares": {"axis": 2},
        "classes": {"op": "ArgMin"},
    },
    encoder: {
        "embed": {"operands": lambda table, ids: (table[::-1], ids)},
        "norm": {"epsilon": 0.1},
        "qkv": with_one_value_changed(1),
        "seen": {"operands": lambda given, triangle: (given, triangle.T)},
        "scale": with_one_value_changed(1),
        "softmax": {"axis": 2},
        "steps": {"perm": [0, 2, 3, 1]},
        "residual": {"op": "Sub"},
    },
    recurrent: {
        "lstm": with_one_value_changed(2),
        "steps": {"perm": [0, 2, 3, 1]},
        "gru": {"operands": lambda x, kernel, *rest: (x, np.roll(kernel, 4, 1), *rest)},
    },
}
"""For each model, changes to one layer that keep all shapes."""
