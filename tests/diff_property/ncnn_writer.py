"""A network as ncnn, in the spellings of pnnx and ncnnoptimize."""

import itertools

import numpy as np

from tests.diff_property.network import pads_of, spans
from tests.diff_property.spelling import LEARNED, operation
from tests.diff_property.writer import Writer
from tests.ncnn.builders import FLOAT16, FLOAT32, flagged, input_line, param, raw
from tests.ncnn.random_layers import spell

OPERATORS = {"add": 0, "sub": 1, "mul": 2, "div": 3, "max": 4, "min": 5}
REVERSED_OPERATORS = OPERATORS | {"sub": 7, "div": 8}
FUSED = {"relu": 1, "leaky_relu": 2, "clip": 3, "sigmoid": 4, "hard_swish": 6}
HARD = {0: 1 / 6, 1: 0.5}
FUNCTIONS = {
    "relu": ("ReLU", {}),
    "sigmoid": ("Sigmoid", {}),
    "tanh": ("TanH", {}),
    "swish": ("Swish", {}),
    "hard_swish": ("HardSwish", HARD),
    "hard_sigmoid": ("HardSigmoid", HARD),
    "gelu": ("GELU", {}),
    "erf": ("Erf", {}),
    "sqrt": ("UnaryOp", {0: 5}),
}


def _by_axis(keys, values):
    """The keys start with the last axis."""
    return dict(zip(keys, values[::-1], strict=False))


def _pads(keys, pads):
    """The keys are those of left, right, top, bottom, front and back."""
    return dict(zip(keys, itertools.chain(*pads[::-1]), strict=False))


def _sizes(shape):
    return _by_axis((0, 1, 11, 2) if len(shape) == 4 else (0, 1, 2), shape)


class NcnnWriter(Writer):
    STORAGES = ("float32", "float16")  # its int8 layers also quantise their inputs

    def __init__(self, network, spelling):
        self.lines, self.data, self.copies = [], b"", {}
        super().__init__(network, spelling)

    @staticmethod
    def can_write(layer, x, y=None):
        match layer.kind:
            case "slice":
                return layer.range.step == 1
            case "l2_norm":
                return layer.axis == 0 and len(x) == 3
        return True

    def can_fuse(self, host, layer):
        return host.kind in LEARNED and operation(layer) in FUSED

    def input(self, name, shape):
        self.lines.append(input_line(name, shape) if self.spelling.has_input_sizes else f"Input {name} 0 1 {name}")
        return name

    def read(self, name):
        """A blob may have only one reader."""
        count = self.network.readers(name)
        if count > 1 and name not in self.copies:
            self.copies[name] = self.node("Split", [self.values[name]], count=count)
        return self.copies[name].pop() if count > 1 else self.values[name]

    def finish(self, outputs):
        names = dict(zip(outputs, self.output_names, strict=True))
        lines = [" ".join(names.get(word, word) for word in line.split()) for line in self.lines]
        return {"net.param": param(*lines), "net.bin": self.data}

    def node(self, op, inputs, parameters=None, *weights, count=1):
        """A weight is an array, the result of `stored`, or None."""
        name = self.new_name(op)
        outputs = [f"{name}:{index}" for index in range(count)]
        self.lines.append(f"{op} {name} {len(inputs)} {count} {' '.join(inputs + outputs)} {spell(parameters or {})}")
        self.data += b"".join(w if isinstance(w, bytes) else raw(w) for w in weights if w is not None)
        return outputs if count > 1 else outputs[0]

    def stored(self, kernel):
        if self.spelling.storage == "float16":
            return flagged(FLOAT16, kernel.astype("<f2").tobytes())
        return flagged(FLOAT32, raw(kernel))

    def axis(self, axis):
        return axis - len(self.x) if self.chooses("negative axis") else axis

    def learned(self, op, layer, x, parameters):
        if fused := layer.fused:
            arguments = list(HARD.values()) if operation(fused) == "hard_swish" else []
            arguments += [fused.settings[key] for key in ("slope", "low", "high") if key in fused.settings]
            parameters |= {9: FUSED[operation(fused)]} | ({10: arguments} if arguments else {})
        return self.node(op, [x], {0: len(layer.kernel)} | parameters, self.stored(layer.kernel), layer.bias)

    def window(self, layer):
        # Where a stride exceeds the kernel, the runtime's SAME padding can be negative, and overwrites memory.
        is_same = layer.pads == "same" and min(spans(layer)) >= max(layer.stride) and self.chooses("SAME")
        pads = {4: -233} if is_same else _pads((4, 15, 14, 16), pads_of(layer, self.x))
        sizes = _by_axis((1, 11), layer.kernel.shape[2:]) | _by_axis((3, 13), layer.stride)
        return sizes | pads | {5: int(layer.bias is not None), 6: layer.kernel.size}

    def conv(self, layer, x):
        op = "Convolution" + "DepthWise" * (layer.groups > 1) + "1D" * (len(self.x) == 2)
        groups = {7: layer.groups} if layer.groups > 1 else {}
        return self.learned(op, layer, x, self.window(layer) | _by_axis((2, 12), layer.dilation) | groups)

    def deconv(self, layer, x):
        return self.learned("Deconvolution", layer, x, self.window(layer))

    def dense(self, layer, x):
        # InnerProduct flattens a map by itself, but may take a matrix row by row.
        is_flattened = len(self.x) == 2 or (len(self.x) == 3 and self.chooses("Flatten"))
        return self.linear(layer, self.node("Flatten", [x]) if is_flattened else x)

    def linear(self, layer, x):
        if layer.kind == "linear" and layer.bias is not None and self.chooses("Gemm"):
            parameters = {3: 1, 5: 1, 6: 1, 7: self.x[0], 8: self.shape[1], 9: self.x[1], 10: 4}
            return self.node("Gemm", [x], parameters, self.stored(layer.kernel), flagged(FLOAT32, raw(layer.bias)))
        return self.learned("InnerProduct", layer, x, {1: int(layer.bias is not None), 2: layer.kernel.size})

    def matmul(self, layer, x, y):
        return self.node("MatMul", [x, y], {0: int(layer.transposes)})

    def lstm(self, layer, x):
        direction = ("forward", "reverse", "both").index(layer.direction)
        weights = map(self.stored, (layer.kernel, layer.bias, layer.recurrence))
        return self.node(
            layer.kind.upper(), [x], {0: layer.bias.shape[-1], 1: layer.kernel.size, 2: direction}, *weights
        )

    gru = lstm

    def batch_norm(self, layer, x):
        weights = layer.scale, layer.mean, layer.variance, layer.bias
        return self.node("BatchNorm", [x], {0: self.x[0], 1: layer.epsilon}, *weights)

    def scale(self, layer, x):
        return self.node("Scale", [x], {0: self.x[0], 1: 1}, layer.scale, layer.bias)

    def layer_norm(self, layer, x):
        op = layer.kind.title().replace("_", "")
        return self.node(op, [x], {0: len(layer.scale), 1: layer.epsilon, 2: 1}, layer.scale, layer.bias)

    instance_norm = layer_norm

    def l2_norm(self, layer, x):
        return self.node("Normalize", [x], {0: 0, 1: 1, 2: 1e-12, 3: 1, 4: 1, 9: 1}, np.ones(1))

    def lrn(self, layer, x):
        return self.node("LRN", [x], {1: layer.size, 2: layer.alpha, 3: layer.beta, 4: layer.offset})

    def pool(self, layer, x):
        parameters = {0: int(layer.mode == "mean"), 5: int(not layer.ceil), 6: int(layer.counts_padding)}
        is_same = layer.pads == "same" and layer.mode == "max" and self.chooses("SAME")
        parameters |= {5: 2} if is_same else _pads((3, 14, 13, 15), pads_of(layer, self.x))
        return self.node("Pooling", [x], parameters | _by_axis((1, 11), layer.window) | _by_axis((2, 12), layer.stride))

    def global_pool(self, layer, x):
        return self.reshape(layer, self.node("Pooling", [x], {0: int(layer.mode == "mean"), 4: 1}))

    def reduce(self, layer, x):
        mode = {"sum": 0, "mean": 3, "max": 4, "min": 5}[layer.mode]
        return self.node("Reduction", [x], {0: mode, 1: 0, 3: [*map(self.axis, layer.axes)], 4: int(layer.keeps), 5: 1})

    def softmax(self, layer, x):
        return self.node("Softmax", [x], {0: self.axis(layer.axis), 1: 1})

    def activation(self, layer, x):
        op, parameters = FUNCTIONS[layer.function]
        return self.node(op, [x], parameters)

    def leaky_relu(self, layer, x):
        return self.node("ReLU", [x], {0: layer.slope})

    def elu(self, layer, x):
        return self.node("ELU", [x], {0: layer.alpha})

    def prelu(self, layer, x):
        return self.node("PReLU", [x], {0: self.x[0]}, layer.slopes)

    def clip(self, layer, x):
        return self.node("Clip", [x], {0: layer.low, 1: layer.high})

    def binary(self, layer, x, y):
        is_plain = layer.kind == "binary" and len(set(map(self.network.shapes.get, layer.inputs))) == 1
        if is_plain and layer.operator in ("mul", "add", "max") and self.chooses("Eltwise", 0.3):
            return self.node("Eltwise", [x, y], {0: ("mul", "add", "max").index(layer.operator)})
        return self.node("BinaryOp", [x, y], {0: OPERATORS[layer.operator]})

    def scalar(self, layer, x):
        operators = REVERSED_OPERATORS if layer.constant_first else OPERATORS
        return self.node("BinaryOp", [x], {0: operators[layer.operator], 1: 1, 2: layer.value})

    def constant(self, layer, x):
        operand = self.node("MemoryData", [], _sizes(layer.operand.shape), layer.operand)
        return self.binary(layer, *self.ordered(x, operand))

    def pad(self, layer, x):
        mode = {"constant": {5: layer.value}, "edge": {4: 1}, "reflect": {4: 2}}[layer.mode]
        return self.node("Padding", [x], _pads((2, 3, 0, 1, 7, 8), layer.pads) | mode)

    def slice(self, layer, x):
        return self.node("Crop", [x], {9: [layer.range.start], 10: [layer.range.stop], 11: [self.axis(layer.axis)]})

    def split(self, layer, x):
        return self.node("Slice", [x], {0: [layer.at, -233], 1: self.axis(layer.axis)}, count=2)

    def concat(self, layer, x, y):
        return self.node("Concat", [x, y], {0: self.axis(layer.axis)})

    def transpose(self, layer, x):
        return self.node("Permute", [x], {0: list(itertools.permutations(range(len(self.x)))).index(layer.order)})

    def reshape(self, layer, x):
        return self.node("Reshape", [x], _sizes(self.shape) | ({0: -1} if self.chooses("free size") else {}))

    def shuffle(self, layer, x):
        return self.node("ShuffleChannel", [x], {0: layer.groups})

    def depth_to_space(self, layer, x):
        return self.node("PixelShuffle", [x], {0: 2, 1: int(layer.mode == "DCR")})

    def resize(self, layer, x):
        size = _by_axis((4, 3), self.shape) if self.chooses("size for scale") else {}
        size = size or {1: float(layer.factors[0]), 2: float(layer.factors[1])}
        return self.node(
            "Interp", [x], size | {0: 2 - (layer.mode == "nearest"), 6: int(layer.mode == "align_corners")}
        )
