"""One-layer models of every family of operators, with random settings, sizes and opsets.

Each maker takes a `Draw`, adds the layer's inputs to it, and returns the operator and its attributes.
"""

import random

import numpy as np
from onnx import helper

from tests.onnx import builders

MAKERS = {}
MS = {"domain": "com.microsoft"}


def maker(function):
    MAKERS[function.__name__] = function
    return function


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.opset = self.choice([7, 9, 10, 11, 12, 13, 15, 17, 18, 19, 20, 21])
        self.is_symbolic = self.random() < 0.4
        self.outputs = 1
        self.names, self.declared, self.stored, self.feed = [], [], [], []
        self._numbers = np.random.default_rng(self.getrandbits(32))

    def since(self, opset):
        self.opset = max(self.opset, opset)

    def flag(self):
        return self.randint(0, 1)

    def sizes(self, count, low=1, high=5):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least_rank=1):
        return self.sizes(self.randint(least_rank, 4))

    def axis(self, rank):
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank):
        chosen = self.sample(range(rank), self.randint(1, rank))
        return [axis - rank * (self.opset >= 11 and self.flag()) for axis in chosen]

    def array(self, shape, dtype=np.float32):
        if np.dtype(dtype).kind == "f":
            return self._numbers.normal(0, 1.5, shape).astype(dtype)
        return self._numbers.integers(-20 if np.dtype(dtype).kind == "i" else 0, 21, shape).astype(dtype)

    def input(self, array, free=()):
        """In a symbolic model, the `free` axes have names instead of sizes."""
        name = f"x{len(self.names)}"
        dims = [f"{name}_{i}" if self.is_symbolic and i in free else size for i, size in enumerate(array.shape)]
        self.declared.append(builders.info(name, dims, helper.np_dtype_to_tensor_dtype(array.dtype)))
        self.names.append(name)
        self.feed.append(array)

    def data(self, shape, free=(0,), dtype=np.float32):
        self.input(self.array(shape, dtype), free)

    def constant(self, values, dtype=None):
        """`None` leaves the input out."""
        self.names.append("" if values is None else f"w{len(self.names)}")
        if values is not None:
            self.stored.append(builders.tensor(self.names[-1], values, dtype))

    def weight(self, *shape, dtype=np.float32):
        self.constant(self.array(shape, dtype))

    def operand(self, values, dtype=np.int64):
        """A constant or, now and then, a value that is known only at run time."""
        return self.input(np.asarray(values, dtype)) if self.random() < 0.2 else self.constant(values, dtype)

    def setting(self, name, values, input_since):
        return self.operand(values) or {} if self.opset >= input_since else {name: values}

    def scale(self, dtype, *shape):
        self.constant(abs(self.array(shape)) / 8 + 0.1, np.float32)
        self.constant(self.array(shape, dtype) // 4, dtype)


def random_model(family, seed):
    """The model, and arrays for its inputs."""
    draw = Draw(f"{family} {seed}")
    op, attributes = MAKERS[family](draw)
    layer = builders.node(op, draw.names, [f"y{index}" for index in range(draw.outputs)], **attributes)
    return builders.model([layer], draw.declared, draw.stored, opset=draw.opset), draw.feed


def window(draw, rank, may_dilate=True):
    kernel = draw.sizes(rank, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": draw.sizes(rank, 1, 3)}
    if draw.random() < 0.3:
        # Where the stride is the larger, ONNX Runtime's "same" padding is negative and the specification's is 0.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
        return attributes | {"auto_pad": draw.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}
    dilations = {"dilations": draw.sizes(rank, 1, 2)} if may_dilate else {}
    return attributes | dilations | {"pads": [draw.randrange(size) for size in kernel * 2]}


def image(draw, channels, rank, dtype=np.float32):
    draw.data([draw.randint(1, 2), channels, *draw.sizes(rank, 5, 9)], (0, 2, 3, 4), dtype)


@maker
def convolution(draw):
    op, rank, (groups, inputs, outputs) = draw.choice(["Conv", "FusedConv"]), draw.randint(1, 3), draw.sizes(3, 1, 3)
    attributes = window(draw, rank) | {"group": groups}
    image(draw, groups * inputs, rank)
    draw.weight(groups * outputs, inputs, *attributes["kernel_shape"])
    if draw.flag():
        draw.weight(groups * outputs)
    if op == "FusedConv":
        name, parameters = draw.choice(
            [("Tanh", []), ("LeakyRelu", [0.3]), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.3, 0.4])]
        )
        attributes |= MS | {"activation": name} | ({"activation_params": parameters} if parameters else {})
    return op, attributes


@maker
def deconvolution(draw):
    draw.since(11)
    rank, (groups, inputs, outputs) = draw.randint(1, 2), draw.sizes(3, 1, 3)
    attributes = window(draw, rank) | {"group": groups}
    image(draw, groups * inputs, rank)
    draw.weight(groups * inputs, outputs, *attributes["kernel_shape"])
    draw.weight(groups * outputs)
    if draw.random() < 0.3:
        pairs = zip(draw.feed[0].shape[2:], attributes["strides"], strict=True)
        return "ConvTranspose", attributes | {"output_shape": [size * step - draw.randrange(3) for size, step in pairs]}
    return "ConvTranspose", attributes | {"output_padding": [draw.randrange(step) for step in attributes["strides"]]}


@maker
def pooling(draw):
    op, rank = draw.choice(["MaxPool", "AveragePool", "LpPool"]), draw.randint(1, 3)
    image(draw, 2, rank)
    attributes = {"p": draw.randint(1, 3)} if op == "LpPool" else {}
    if draw.random() < 0.2:
        return f"Global{op}", attributes
    attributes |= window(draw, rank, draw.opset >= {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[op])
    if draw.opset >= (18 if op == "LpPool" else 10):
        attributes["ceil_mode"] = draw.flag()
    draw.outputs += op == "MaxPool" and draw.opset >= 8 and draw.random() < 0.3
    return op, attributes | ({"count_include_pad": draw.flag()} if op == "AveragePool" else {})


@maker
def product(draw):
    op, (rows, inner, columns) = draw.choice(["Gemm", "FusedGemm", "MatMul", "FusedMatMul", "Einsum"]), draw.sizes(3)
    left, right = (draw.flag(), draw.flag()) if op not in ("MatMul", "Einsum") else (0, 0)
    batch = [] if "Gemm" in op else [2] if op == "Einsum" else draw.sizes(draw.randint(0, 2))
    draw.data(batch + [rows, inner][:: 1 - 2 * left], () if left else (0,))
    draw.weight(*[inner, columns][:: 1 - 2 * right])
    attributes = {"transA": left, "transB": right, "alpha": draw.choice([1.0, 0.5])}
    if "Gemm" in op:
        draw.weight(*draw.choice([(), (columns,), (1, columns), (rows, 1)]))
        attributes |= {"beta": draw.choice([1.0, 1.0, -2.0])}
    if op == "Einsum":
        draw.since(12)
        return op, {"equation": draw.choice(["bij,jk->bik", "...j,jk", "bij,jk->kb"])}
    extra = {"FusedGemm": MS | {"activation": "LeakyRelu", "activation_alpha": 0.2}, "FusedMatMul": MS}
    return op, {} if op == "MatMul" else attributes | extra.get(op, {})


@maker
def recurrent(draw):
    op, gates = draw.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, (steps, batch, features, hidden) = draw.choice(["forward", "reverse", "bidirectional"]), draw.sizes(4)
    count = 1 + (direction == "bidirectional")
    draw.data([steps, batch, features])
    draw.weight(count, gates * hidden, features)
    draw.weight(count, gates * hidden, hidden)
    draw.weight(count, 2 * gates * hidden)
    draw.constant(draw.sizes(batch, 1, steps) if draw.flag() else None, np.int32)
    for shape in [(count, batch, hidden), (count, batch, hidden), (count, 3 * hidden)][: 3 if op == "LSTM" else 1]:
        draw.constant(draw.array(shape) if draw.flag() else None)
    draw.outputs = 2 + (op == "LSTM")
    attributes = {"hidden_size": hidden, "direction": direction} | ({"clip": 1.5} if draw.flag() else {})
    if draw.flag():
        attributes["activations"] = draw.choices(["Sigmoid", "Tanh", "Softsign"], k=count * max(1, gates - 1))
    return op, attributes | {"GRU": {"linear_before_reset": draw.flag()}, "LSTM": {"input_forget": draw.flag()}}.get(
        op, {}
    )


@maker
def attention(draw):
    kind, (heads, size, steps) = draw.randrange(3), draw.sizes(3, 1, 3)
    draw.data([2, steps, 2 * heads * size], ())
    scale = {"scale": 0.3} if draw.flag() else {}
    if kind == 0:
        draw.weight(2 * heads * size, 3 * heads * size)
        draw.weight(3 * heads * size)
        return "Attention", MS | scale | {"num_heads": heads, "unidirectional": draw.flag()}
    for _ in range(2):
        draw.data([2, steps, kind * heads * size], ())
    if kind == 1:
        draw.since(23)
        return "Attention", scale | {"q_num_heads": 2 * heads, "kv_num_heads": heads, "is_causal": draw.flag()}
    draw.weight(6 * heads * size)
    return "MultiHeadAttention", MS | scale | {"num_heads": heads, "unidirectional": draw.flag()}


@maker
def normalization(draw):
    op = draw.choice(["Batch", "Instance", "Group", "Layer", "RMS", "Lp", "SkipLayer", "SkipSimplifiedLayer", "LRN"])
    draw.since({"Group": 21, "Layer": 17, "RMS": 23}.get(op, 0))
    shape, axis = [2, 4, *draw.sizes(1 if "Skip" in op else 2, 2)], draw.randint(-3, 2)
    draw.data(shape, () if "Skip" in op else (0,))
    if op == "LRN":
        return op, {"size": draw.choice([1, 3, 5]), "alpha": 0.3, "beta": 0.6, "bias": 2.0}
    if op == "Lp":
        return "LpNormalization", {"axis": axis, "p": draw.randint(1, 2)}
    if "Skip" in op:
        draw.data(shape, ())
    sizes = shape[-1:] if "Skip" in op else shape[axis:] if op in ("Layer", "RMS") else [4]
    for _ in range({"Batch": 4, "RMS": 1, "SkipLayer": 3}.get(op, 2)):
        draw.constant(abs(draw.array(sizes)))
    attributes = MS if "Skip" in op else {"axis": axis} if op in ("Layer", "RMS") else {}
    return f"{op}Normalization", attributes | {"epsilon": 0.01} | ({"num_groups": 2} if op == "Group" else {})


@maker
def softmax(draw):
    draw.data(shape := draw.shape(), (0, 1))
    return draw.choice(["Softmax", "LogSoftmax", "Hardmax"]), {"axis": draw.axis(len(shape))}


ACTIVATIONS = {
    **dict.fromkeys(["Abs", "Ceil", "Erf", "Exp", "Neg", "Relu", "Round", "Sigmoid", "Sign", "Softplus", "Tanh"], ()),
    **dict.fromkeys(["Celu", "Elu", "LeakyRelu", "QuickGelu", "ThresholdedRelu"], ("alpha",)),
    **dict.fromkeys(["BiasGelu", "Dropout", "FastGelu", "Gelu", "HardSwish", "Mish", "PRelu", "Softsign"], ()),
    "Clip": (),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
    "Shrink": ("bias", "lambd"),
}


@maker
def activation(draw):
    op = draw.choice(list(ACTIVATIONS))
    draw.since({"Gelu": 20, "HardSwish": 14, "Mish": 18, "Clip": 7}.get(op, 12))
    draw.data(shape := draw.shape())
    if op in ("BiasGelu", "FastGelu", "PRelu"):
        draw.weight(shape[-1])
    if op == "Clip" and draw.opset < 11:
        return op, {"min": -0.5, "max": 1.0}
    for bound in (-0.5, 1.0) if op == "Clip" else ():
        draw.operand(bound, np.float32) if draw.flag() else draw.constant(None)
    attributes = {name: draw.uniform(0.1, 2) for name in ACTIVATIONS[op] if draw.flag()}
    return op, {"approximate": draw.choice(["none", "tanh"])} if op == "Gelu" else attributes | (
        MS if "Gelu" in op else {}
    )


@maker
def arithmetic(draw):
    draw.since(13)
    op = draw.choice(
        ["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Mean", "Sum", "Less", "GreaterOrEqual", "Where"]
    )
    dtype, shape = np.float32 if op in ("Mean", "Sum") or draw.flag() else np.int32, draw.shape()
    if op == "Where":
        draw.input(draw.array(shape) > 0)
    draw.data(shape, dtype=dtype)
    for _ in range(draw.randint(1, 3) if op in ("Max", "Min", "Mean", "Sum") else 1):
        other = draw.array([draw.choice([1, size]) for size in shape[draw.randrange(len(shape)) :]], dtype)
        draw.constant(np.where(other == 0, 3, other), dtype)
    return op, {"fmod": int(dtype == np.float32 or draw.flag())} if op == "Mod" else {}


@maker
def reduction(draw):
    op = draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp", "ArgMax", "ArgMin"])
    draw.data(shape := draw.shape(), (0, 2))
    if op.startswith("Arg"):
        return op, {"axis": draw.axis(len(shape)), "keepdims": draw.flag()}
    axes = draw.setting("axes", draw.axes(len(shape)), 13 if op == "Sum" else 18) if draw.random() < 0.8 else {}
    return f"Reduce{op}", axes | {"keepdims": 1 if len(draw.feed) > 1 else draw.flag()}


@maker
def ranking(draw):
    draw.since(11)
    draw.data(shape := draw.shape())
    axis = draw.axis(len(shape))
    if draw.flag():
        draw.operand(axis)
        return "CumSum", {"exclusive": draw.flag(), "reverse": draw.flag()}
    draw.operand([draw.randint(1, shape[axis])])
    draw.outputs = 2
    return "TopK", {"axis": axis, "largest": draw.flag()}


@maker
def reshaping(draw):
    op, shape = (
        draw.choice(["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Shape"]),
        draw.shape(2),
    )
    rank, axes = len(shape), draw.axes(len(shape))
    draw.since(9)
    if op in ("Squeeze", "Expand"):
        draw.data([1 if i in axes or i - rank in axes else size for i, size in enumerate(shape)], ())
    else:
        draw.data(shape, (0, 1))
    if op in ("Reshape", "Expand"):
        draw.operand([2, *shape] if op == "Expand" else draw.choice([[0, -1], [-1, shape[-1], 1], [0, 0, -1]]))
        return op, {}
    if op == "Shape":
        return op, {"start": draw.randint(-5, 2), "end": draw.randint(-2, 5)} if draw.opset >= 15 else {}
    if op == "Flatten":
        return op, {"axis": draw.choice([rank, draw.axis(rank)])}
    return op, {"perm": draw.sample(range(rank), rank)} if op == "Transpose" else draw.setting("axes", axes, 13)


@maker
def slicing(draw):
    draw.data(shape := draw.shape(), (0, 2))
    axes = draw.axes(len(shape))
    starts, ends = ([draw.choice([draw.randint(-6, 6), extreme]) for _ in axes] for extreme in (0, 2**31 - 1))
    attributes = draw.setting("starts", starts, 10) | draw.setting("ends", ends, 10) | draw.setting("axes", axes, 10)
    if draw.opset >= 10:  # ONNX Runtime reads the largest end as "to the very start" when it goes backward
        draw.operand([draw.choice([1, 2] if end > 6 else [1, 2, -1, -2]) for end in ends])
    return "Slice", attributes


@maker
def padding(draw):
    draw.data(shape := draw.sizes(draw.randint(1, 4), 4, 6), (0, 2))
    mode = draw.choice(["constant", "reflect", "edge", "wrap"][: 3 + (draw.opset >= 19)])
    axes = draw.axes(len(shape)) if draw.opset >= 18 and draw.flag() else None
    attributes = draw.setting("pads", draw.sizes(2 * len(axes or shape), -(mode == "constant"), 3), 11)
    if draw.opset < 11:
        return "Pad", attributes | {"mode": mode, "value": 1.5}
    draw.operand(1.5, np.float32)
    if axes:
        draw.operand(axes)
    return "Pad", {"mode": mode}


@maker
def movement(draw):
    op, shape = draw.choice(["Concat", "Split", "Tile", "Gather", "GatherElements", "OneHot", "Trilu"]), draw.shape(2)
    draw.since({"GatherElements": 11, "OneHot": 11, "Trilu": 14}.get(op, 0))
    axis = draw.axis(len(shape))
    shape[axis] = 6 + (op == "Split" and draw.opset >= 18)
    draw.data(shape, (axis % len(shape),), np.int64 if op == "OneHot" else np.float32)
    if op == "Split":
        draw.outputs = 3
        if draw.flag():
            return op, {"axis": axis} | draw.setting("split", [1, shape[axis] - 3, 2], 13)
        return op, {"axis": axis} | ({"num_outputs": 3} if draw.opset >= 18 else {})
    if op == "Concat":
        draw.data(shape, (axis % len(shape),))
    elif op == "OneHot":
        draw.operand(9)
        draw.constant([-1.0, 2.0])
    elif op in ("Tile", "Trilu"):
        draw.operand(draw.sizes(len(shape), 1, 2) if op == "Tile" else draw.randint(-1, 1))
        return op, {"upper": draw.flag()} if op == "Trilu" else {}
    else:
        draw.operand(draw.array(shape if op == "GatherElements" else draw.sizes(draw.randint(0, 2)), np.int64) % 12 - 6)
    return op, {"axis": axis}


@maker
def resizing(draw):
    image(draw, 2, 2)
    mode = draw.choice(["nearest", "linear", "cubic"][: 2 + (draw.opset >= 11)])
    scales = [1.0, 1.0, *draw.choices([1.0, 1.5, 2.0, 2.7] + [0.5, 0.7] * (draw.opset >= 10), k=2)]
    if draw.opset < 9:
        return "Upsample", {"mode": mode, "scales": scales}
    if draw.opset < 11:
        draw.constant(scales)
        return "Upsample" if draw.opset == 9 else "Resize", {"mode": mode}
    draw.constant([], np.float32)
    if draw.flag():
        draw.operand(scales, np.float32)
    else:
        draw.constant([], np.float32)
        draw.operand([*draw.feed[0].shape[:2], *draw.sizes(2, 1, 12)])
    return "Resize", {
        "mode": mode,
        "coordinate_transformation_mode": draw.choice(
            ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        ),
        "nearest_mode": draw.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        "cubic_coeff_a": -0.5,
    }


@maker
def regions(draw):
    op = draw.choice(["DepthToSpace", "SpaceToDepth", "GridSample", "RoiAlign"])
    draw.since({"GridSample": 16}.get(op, 11))
    draw.data([1, 8, 4, 6], (2, 3))
    if op == "GridSample":
        draw.weight(1, 3, 2, 2)
        prefix = "bi" if draw.opset < 20 else ""
        return op, {"mode": draw.choice(["nearest", f"{prefix}linear", f"{prefix}cubic"]), "align_corners": draw.flag()}
    if op == "RoiAlign":
        draw.constant([[0.5, 0.0, 4.0, 3.0]])
        draw.constant([0])
        return op, {"output_height": 2, "output_width": 3}
    return op, {"blocksize": 2} | ({"mode": draw.choice(["DCR", "CRD"])} if op == "DepthToSpace" else {})


@maker
def quantization(draw):
    draw.since(13)
    op, dtype, shape = (
        draw.choice(["QuantizeLinear", "DequantizeLinear"]),
        draw.choice([np.int8, np.uint8]),
        draw.shape(2),
    )
    axis = draw.randint(1, len(shape) - 1)
    draw.data(shape, dtype=np.float32 if op == "QuantizeLinear" else dtype)
    draw.scale(dtype, *shape[axis : axis + draw.flag()])
    return op, {"axis": axis}


@maker
def quantized_convolution(draw):
    draw.since(10)
    attributes, dtype = window(draw, 2), draw.choice([np.int8, np.uint8])
    image(draw, 2, 2, np.uint8)
    if draw.flag():
        draw.weight(3, 2, *attributes["kernel_shape"], dtype=np.uint8)
        draw.constant(7, np.uint8)
        draw.constant(9, np.uint8)
        return "ConvInteger", attributes
    draw.scale(np.uint8)
    draw.weight(3, 2, *attributes["kernel_shape"], dtype=dtype)
    draw.constant([0.05, 0.1, 0.02] if draw.flag() else 0.04)
    draw.constant(2, dtype)
    draw.scale(np.uint8)
    draw.weight(3, dtype=np.int32)
    return "QLinearConv", attributes


@maker
def quantized_product(draw):
    draw.since(10)
    op = draw.choice(
        ["MatMulInteger", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "MatMulNBits"]
    )
    (rows, inner, columns), is_real = draw.sizes(3), op in ("DynamicQuantizeMatMul", "MatMulNBits")
    each = [columns] * draw.flag()
    if op == "MatMulNBits":
        draw.data([rows, inner := draw.choice([16, 24, 32])])
        draw.constant(draw.array([columns, -(-inner // 16), 8], np.uint8) * 12)
        draw.weight(columns, -(-inner // 16))
        return op, MS | {"K": inner, "N": columns, "bits": 4, "block_size": 16}
    draw.data([rows, inner], dtype=np.float32 if is_real else np.uint8)
    if op in ("QLinearMatMul", "QGemm"):
        draw.scale(np.uint8)
    draw.weight(inner, columns, dtype=np.int8)
    if op == "MatMulIntegerToFloat":
        draw.constant(0.3)
        draw.weight(*each)
    if "Integer" in op:
        draw.constant(5, np.uint8)
        draw.weight(*each, dtype=np.int8)
    else:
        draw.scale(np.int8, *each)
    if "MatMulInteger" != op != "QLinearMatMul":
        draw.weight(columns, dtype=np.int32 if op == "QGemm" else np.float32)
    if op == "QLinearMatMul" or (op == "QGemm" and draw.flag()):
        draw.scale(np.uint8)
    return op, {} if op in ("MatMulInteger", "QLinearMatMul") else MS | ({"alpha": 0.5} if op == "QGemm" else {})


@maker
def quantized_pointwise(draw):
    op = draw.choice(["Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"])
    dtype, shape = draw.choice([np.int8, np.uint8]), [1, *draw.sizes(3, 3)]
    if op == "Concat":
        draw.scale(dtype)
    for _ in range(1 + (op in ("Add", "Mul", "Concat"))):
        draw.data(shape, (), dtype)
        draw.scale(dtype)
    if op == "Softmax":
        draw.constant(1 / 256)
        draw.constant(np.iinfo(dtype).min, dtype)
    elif op != "Concat":
        draw.scale(dtype)
    attributes = {
        "Concat": {"axis": 1},
        "LeakyRelu": {"alpha": 0.3},
        "Softmax": {"axis": draw.choice([1, -1]), "opset": draw.choice([12, 13])},
        "AveragePool": {"kernel_shape": [2, 2], "channels_last": draw.flag(), "pads": [1, 0, 0, 1]},
        "GlobalAveragePool": {"channels_last": draw.flag()},
    }
    return f"QLinear{op}", MS | attributes.get(op, {})
