"""Paddle's programs and weight files, written from their definitions."""

import json
import pickle
import struct

import numpy as np

from tests.wire.encoding import field, varint

TYPES = {"bool": 0, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6, "uint8": 20, "int8": 21}
JSON_TYPES = {"bool": "bool", "int32": "i32", "int64": "i64", "float32": "f32", "uint8": "ui8", "int8": "i8"}
ARRAY = object()
"""As a variable's shape: it is an array of tensors."""


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("float32")


def _description(dtype, shape):
    return field(1, TYPES[str(dtype)]) + field(2, *shape)


def tensor(array, offsets=()):
    """`offsets` are where its sequences begin, at each level."""
    description = _description(array.dtype, array.shape)
    levels = b"".join(struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level) for level in offsets)
    return (
        struct.pack("<IQ", 0, len(offsets))
        + levels
        + struct.pack("<Ii", 0, len(description))
        + description
        + array.tobytes()
    )


def weight_file(weights):
    return b"".join(tensor(weights[name]) for name in sorted(weights))


def state_dict(weights, names=None, protocol=4):
    table = {key: key.replace("weight", "w_0") for key in weights} | (names or {})
    return pickle.dumps(weights | {"StructuredToParameterName@@": table}, protocol)


def _attribute(name, value):
    """By the type of the value, or of its items: the attribute's type and its field."""
    is_list = isinstance(value, list)
    single, listed = {bool: ((6, 10), (7, 11)), int: ((0, 3), (3, 6)), float: ((1, 4), (4, 7)), str: ((2, 5), (5, 8))}[
        type((value or [0])[0] if is_list else value)
    ]
    kind, number = (8, 12) if name == "sub_block" else listed if is_list else single
    return field(1, name) + field(2, kind) + field(number, *(value if is_list else [value]))


def _slots(number, slots):
    listed = {slot: [names] if isinstance(names, str) else names for slot, names in slots.items()}
    return field(number, *(field(1, slot) + field(2, *names) for slot, names in listed.items()))


class Binary:
    """A binary program. `block` starts an inner block, to which the following operations go until `end`."""

    def __init__(self, version=2006002):
        self.version, self.weights = version, {}
        self.blocks, self._open, self._parents = [([], [])], [0], [-1]
        self._fed = self._fetched = 0
        for name, kind in (("feed", 9), ("fetch", 10)):
            self.blocks[0][0].append(field(1, name) + field(2, field(1, kind)) + field(3, True))

    def declare(self, name, shape, dtype="float32", persistable=False, is_fed=False):
        holder = field(1, _description(dtype, [] if shape is ARRAY else shape))
        form = field(1, 13) + field(4, holder) if shape is ARRAY else field(1, 7) + field(3, holder)
        self.blocks[self._open[-1]][0].append(
            field(1, name) + field(2, form) + field(3, persistable) + field(4, is_fed)
        )
        return name

    def input(self, name, shape, dtype="float32", column=None):
        self.op(
            "feed",
            {"X": "feed"},
            {"Out": self.declare(name, shape, dtype)},
            col=self._fed if column is None else column,
        )
        self._fed += 1
        return name

    def weight(self, name, array):
        self.weights[name] = array
        return self.declare(name, array.shape, array.dtype, persistable=True)

    def op(self, op, inputs, outputs, /, **attributes):
        """`outputs` may be just the name of `Out`. Gives the first output's name."""
        outputs = {"Out": outputs} if isinstance(outputs, str) else outputs
        stated = field(4, *(_attribute(name, value) for name, value in attributes.items()))
        self.blocks[self._open[-1]][1].append(_slots(1, inputs) + _slots(2, outputs) + field(3, op) + stated)
        return next(iter(outputs.values()), None)

    def constant(self, name, value, dtype="int64", shape=(1,)):
        return self.op(
            "fill_constant", {}, name, shape=list(shape), dtype=TYPES[dtype], value=float(value), str_value=str(value)
        )

    def block(self):
        self._parents.append(self._open[-1])
        self._open.append(len(self.blocks))
        self.blocks.append(([], []))

    def end(self):
        """The index of the block that ends."""
        return self._open.pop()

    def returns(self, *names):
        for name in names:
            self.op("fetch", {"X": name}, "fetch", col=self._fetched)
            self._fetched += 1
        return self

    def __bytes__(self):
        blocks = (
            field(1, index) + field(2, self._parents[index]) + field(3, *variables) + field(4, *operations)
            for index, (variables, operations) in enumerate(self.blocks)
        )
        return field(1, *blocks) + field(4, varint(8) + varint(self.version))

    def files(self, stem="net"):
        return {f"{stem}.pdmodel": bytes(self), f"{stem}.pdiparams": weight_file(self.weights)}

    def folder(self):
        return {"__model__": bytes(self), **{name: tensor(array) for name, array in self.weights.items()}}


def _json_value(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": list(map(_json_value, value))}
    if isinstance(value, float) and np.isinf(value):
        return {"#": "0.a_f64", "VD": "INF" if value > 0 else "-INF"}
    return {"#": {bool: "0.a_bool", int: "0.a_i64", float: "0.a_f64", str: "0.a_str"}[type(value)], "D": value}


def _json_type(shape=(), dtype="float32"):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{JSON_TYPES[str(dtype)]}"}, list(shape), "NCHW", [], 0]}


class Json:
    """A JSON program. Values are their numbers, and a list of them goes through a `combine`."""

    def __init__(self, version=4):
        self.version, self.weights = version, {}
        self._open, self._count, self._arguments = [{"#": "block_0", "args": [], "ops": []}], 0, 0

    def _result(self, form):
        self._count += 1
        return {"%": self._count, "TT": form}

    def weight(self, name, array, is_stored=True):
        self.weights |= {name: array} if is_stored else {}
        result = self._result(_json_type(array.shape, array.dtype))
        self._open[0]["ops"].append({"#": "p", "A": [0, 1, 1, name], "O": result, "OA": [int(is_stored), 0, 1]})
        return result["%"]

    def op(self, op, /, *operands, results=1, form=None, blocks=(), **attributes):
        operands = [self.op("0.combine", *each) if isinstance(each, list) else each or 0 for each in operands]
        made = [self._result(form or _json_type()) for _ in range(results)]
        stated = [{"N": name, "AT": _json_value(value)} for name, value in attributes.items()]
        entry = {"#": op if "." in op else f"1.{op}", "A": stated, "I": [{"%": each} for each in operands], "O": made}
        self._open[-1]["ops"].append(entry | ({"regions": [{"blocks": [block]} for block in blocks]} if blocks else {}))
        return made[0]["%"] if results == 1 else [result["%"] for result in made]

    def parts(self, op, /, *operands, count, **attributes):
        """For an operation that gives a list."""
        listed = self.op(op, *operands, form={"#": "0.t_vec", "D": [_json_type()] * count}, **attributes)
        return self.op("0.split", listed, results=count)

    def input(self, name, shape, dtype="float32"):
        return self.op("data", form=_json_type(shape, dtype), name=name)

    def integers(self, *values):
        return self.op("full_int_array", value=list(values), dtype="int64")

    def constant(self, value, dtype="float32", shape=(1,)):
        return self.op("full", shape=list(shape), value=float(value), dtype=dtype)

    def block(self, count=0):
        """Starts an inner block, and gives its arguments."""
        arguments = [self._arguments - 1 - index for index in range(count)]
        self._arguments -= count
        self._open.append({"args": [{"#": each, "TT": _json_type()} for each in arguments], "ops": []})
        return arguments

    def end(self, *results):
        self.op("2.yield", *results, results=0)
        return self._open.pop()

    def returns(self, *values):
        for column, value in enumerate(values):
            self.op("fetch", value, name=f"fetch_name_{column}", col=column)
        return self

    def __bytes__(self):
        header = {"magic": "pir", "trainable": True, "version": self.version}
        return json.dumps({"base_code": header, "program": {"regions": [{"blocks": self._open[:1]}]}}).encode()

    def files(self, stem="net"):
        return {f"{stem}.json": bytes(self), f"{stem}.pdiparams": weight_file(self.weights)}


CNN = {
    "conv.w_0": numbers(4, 3, 3, 3),
    "conv.b_0": numbers(4),
    "norm.w_0": numbers(4, seed=1),
    "norm.b_0": numbers(4, seed=2),
    "norm.w_1": numbers(4, seed=3),
    "norm.w_2": np.abs(numbers(4, seed=4)),
    "fc.w_0": numbers(16, 5),
}


def binary_cnn(stride=2, weights=CNN):
    net = Binary()
    x = net.input("x", (-1, 3, 8, 8))
    kernel, bias, scale, shift, mean, variance, dense = (net.weight(*item) for item in weights.items())
    hints = {"use_cudnn": True, "fuse_relu": False, "op_callstack": ["train.py, line 3"], "op_namescope": "/"}
    x = net.op(
        "conv2d",
        {"Input": x, "Filter": kernel, "Bias": []},
        {"Output": "conv"},
        strides=[stride] * 2,
        paddings=[1, 1],
        **hints,
    )
    x = net.op("elementwise_add", {"X": x, "Y": bias}, "biased", axis=1)
    operands = {"X": x, "Scale": scale, "Bias": shift, "Mean": mean, "Variance": variance}
    x = net.op(
        "batch_norm",
        operands,
        {"Y": "norm", "MeanOut": mean, "VarianceOut": variance, "SavedMean": "saved"},
        is_test=True,
    )
    x = net.op("hard_swish", {"X": x}, "swish")
    x = net.op("pool2d", {"X": x}, "pool", ksize=[2, 2], adaptive=True, pooling_type="avg")
    x = net.op("mul", {"X": x, "Y": dense}, "fc")
    return net.returns(net.op("softmax", {"X": x}, "scores", axis=-1))


def json_cnn(stride=2, version=4):
    """The same network."""
    net = Json(version)
    kernel, bias, scale, shift, mean, variance, dense = (net.weight(*item) for item in CNN.items())
    x = net.op(
        "conv2d",
        net.input("x", (-1, 3, 8, 8)),
        kernel,
        strides=[stride] * 2,
        paddings=[1, 1],
        struct_name="/Net/Conv2D/",
    )
    x = net.op("add", x, net.op("reshape", bias, net.integers(1, -1, 1, 1)))
    x = net.op("batch_norm_", x, mean, variance, scale, shift, results=6, is_test=True, epsilon=9.999999747378752e-06)[
        0
    ]
    x = net.op("pool2d", net.op("hardswish", x), net.integers(2, 2), adaptive=True, pooling_type="avg")
    batch = net.op("slice", net.op("shape64", x), net.integers(0), net.integers(1), axes=[0], decrease_axis=[0])
    x = net.op("reshape", x, net.op("stack", [batch, net.constant(16, "int64", ())], axis=0))
    return net.returns(net.op("softmax", net.op("matmul", x, dense), axis=-1))


def binary_branches():
    """relu(x) where its mean is above 0, and else x × w."""
    net = Binary()
    x, kernel = net.input("x", (2, 3)), net.weight("w", numbers(3, 3))
    mean = net.op("reduce_mean", {"X": x}, "mean", reduce_all=True)
    test = net.op("greater_than", {"X": mean, "Y": net.constant("zero", 0, "float32")}, "test")
    for condition, op, inputs in ((test, "relu", {"X": x}), ("negated", "matmul_v2", {"X": x, "Y": kernel})):
        if condition != test:
            net.op("logical_not", {"X": test}, condition)
        net.block()
        net.op(op, inputs, op)
        net.op(
            "conditional_block",
            {"Cond": condition, "Input": x},
            {"Out": op, "Scope": "scope"},
            sub_block=net.end(),
            is_scalar_condition=True,
        )
    mask = net.op("cast", {"X": test}, "mask", in_dtype=0, out_dtype=2)
    return net.returns(net.op("select_input", {"X": ["matmul_v2", "relu"], "Mask": mask}, "y"))


def json_branches():
    net = Json()
    x, kernel = net.input("x", (2, 3)), net.weight("w", numbers(3, 3))
    test = net.op("greater_than", net.op("mean", x, net.integers()), net.constant(0))
    net.block()
    taken = net.end(net.op("relu", x))
    net.block()
    return net.returns(net.op("if", test, blocks=[taken, net.end(net.op("matmul", x, kernel))]))


def binary_loop(steps=3):
    """Multiplies x by w in each step, and gives the last result and all of them."""
    net = Binary()
    x, kernel, kept = net.input("x", (2, 3)), net.weight("w", numbers(3, 3)), net.declare("kept", ARRAY)
    state, count, limit = net.op("assign", {"X": x}, "state"), net.constant("i", 0), net.constant("limit", steps)
    test = net.op("less_than", {"X": count, "Y": limit}, "test")
    net.block()
    net.op("assign", {"X": net.op("matmul_v2", {"X": state, "Y": kernel}, "product")}, state)
    net.op("write_to_array", {"X": state, "I": count}, kept)
    net.op("less_than", {"X": net.op("increment", {"X": count}, count, step=1.0), "Y": limit}, test)
    net.op(
        "while",
        {"Condition": test, "X": [state, count]},
        {"Out": [state, count], "StepScopes": "scopes"},
        sub_block=net.end(),
    )
    return net.returns(
        state, net.op("tensor_array_to_tensor", {"X": kept}, {"Out": "all", "OutIndex": "sizes"}, use_stack=True)
    )


def json_loop(steps=3):
    net = Json()
    x, kernel = net.input("x", (2, 3)), net.weight("w", numbers(3, 3))
    start, limit, kept = net.constant(0, "int64"), net.constant(steps, "int64"), net.op("create_array", dtype="float32")
    test = net.op("less_than", start, limit)
    count, state = net.block(2)
    state = net.op("matmul", state, kernel)
    net.op("array_write_", kept, state, count)
    count = net.op("scale", count, net.constant(1), bias=1.0)
    body = net.end(net.op("less_than", count, limit), count, state)
    _, state = net.op("while", test, start, x, results=2, blocks=[body])
    return net.returns(state, net.op("array_to_tensor", kept, results=2, use_stack=True)[0])


def json_lstm():
    net = Json()
    seed = net.weight("lstm.dropout_state", np.zeros((), "uint8"), is_stored=False)
    shapes = {"w_0": (8, 3), "w_1": (8, 2), "b_0": (8,), "b_1": (8,)}
    weights = [
        net.weight(f"lstm_cell.{name}", numbers(*shape, seed=index))
        for index, (name, shape) in enumerate(shapes.items())
    ]
    x, first = net.input("x", (4, 1, 3)), net.constant(0, shape=(1, 1, 2))
    settings = {"mode": "LSTM", "input_size": 3, "hidden_size": 2, "num_layers": 1, "is_test": True}
    return net.returns(net.op("rnn", x, [first, first], weights, None, seed, results=4, **settings)[0])


CODES = np.arange(-120, 120, 40, dtype="int8").reshape(3, 2)
SCALES = np.array([0.5, 2.0], "float32")


def quantized(dtype="int8"):
    """PaddleSlim's newer form: x is rounded, and w is dequantised before the product."""
    net = Binary()
    x, codes = net.input("x", (2, 3)), net.weight("w", CODES.astype(dtype))
    zero, scale = net.weight("zero", np.zeros(1, "int32")), net.weight("x@scale", np.array([2], "float32"))
    for op in ("quantize_linear", "dequantize_linear"):
        x = net.op(op, {"X": x, "Scale": scale, "ZeroPoint": zero}, {"Y": op}, quant_axis=-1)
    operands = {"X": codes, "Scale": net.weight("w@scale", SCALES), "ZeroPoint": zero}
    kernel = net.op("dequantize_linear", operands, {"Y": "real"}, quant_axis=1)
    return net.returns(net.op("matmul_v2", {"X": x, "Y": kernel}, "y", out_threshold=3.0, Out0_threshold=3.0))


def detector():
    net = Binary()
    inputs = {"X": net.input("x", (1, 14, 2, 2)), "ImgSize": net.input("size", (1, 2), "int32")}
    net.op("yolo_box", inputs, {"Boxes": "boxes", "Scores": "by_box"}, anchors=[10, 13, 30, 61], class_num=2)
    scores = net.op("transpose2", {"X": "by_box"}, {"Out": "scores", "XShape": "kept_shape"}, axis=[0, 2, 1])
    limits = {"score_threshold": 0.1, "nms_top_k": 6, "keep_top_k": 4, "background_label": -1}
    outputs = {"Out": "found", "Index": "index", "NmsRoisNum": "count"}
    net.op("multiclass_nms3", {"BBoxes": "boxes", "Scores": scores}, outputs, **limits)
    return net.returns("found", "count")


STATE = {"conv.weight": CNN["conv.w_0"], "norm._mean": CNN["norm.w_1"], "norm._variance": CNN["norm.w_2"]}


def samples():
    binary = binary_cnn()
    return {
        "binary-cnn": binary.files(),
        "binary-folder": binary.folder(),
        "binary-combined": {"__model__": bytes(binary), "__params__": weight_file(binary.weights)},
        "binary-branches": binary_branches().files(),
        "binary-loop": binary_loop().files(),
        "binary-quantized": quantized().files(),
        "binary-detector": {"net.pdmodel": bytes(detector())},
        "json-cnn": json_cnn().files(),
        "json-branches": json_branches().files(),
        "json-loop": json_loop().files(),
        "json-lstm": json_lstm().files(),
        "weights-alone": {"net.pdiparams": weight_file(CNN)},
        "weights-state": {"net.pdparams": state_dict(STATE)},
    }
