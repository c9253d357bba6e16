"""A network as TFLite. Like its converters, it puts channels last, and transposes where a layer needs them first."""

from typing import NamedTuple

import numpy as np

from tests.diff_property.network import ceiled_pads, pads_of, same_pads
from tests.diff_property.spelling import along, int8_codes, keeps_layout, operation
from tests.diff_property.writer import Writer
from tests.tflite import builders

FUNCTIONS = {"sigmoid": "LOGISTIC"}
REDUCTIONS = {"max": "REDUCE_MAX", "min": "REDUCE_MIN"}
CLIPS = {(0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1", (0, 1): "RELU_0_TO_1"}
TANH = 4


class Value(NamedTuple):
    tensor: int
    shape: tuple
    """In the network's terms."""
    is_last: bool
    """Whether the tensor has its channels last."""

    @property
    def order(self):
        """The network's axes, as the tensor has them after its batch."""
        return [*range(1, len(self.shape)), 0] if self.is_last else list(range(len(self.shape)))

    def axis(self, axis):
        return self.order.index(axis) + 1

    def arranged(self, by_axis, batch):
        return [batch, *(by_axis[axis] for axis in self.order)]


def _activation_code(layer):
    """0 if there is none, or it can't be fused."""
    if layer and layer.kind == "clip":
        return {(-1, 1): 2, (0, 6): builders.RELU6}.get((layer.low, layer.high), 0)
    return builders.RELU if layer and operation(layer) == "relu" else 0


class TfliteWriter(Writer):
    STORAGES = ("float32", "float16", "int8")
    ODDS = {
        **{f"{kind} in parts": 1 for kind in ("batch_norm", "scale", "layer_norm", "instance_norm")},
        "swish in parts": 1,
        "hard_sigmoid in parts": 1,
        "global pooling as a reduction": 0.7,
        "gelu in parts": 0,
        "shuffle in parts": 0,
        "hard_swish by hard_sigmoid": 0,
    }

    def __init__(self, network, spelling):
        self.net, self.transposed = builders.File().main, {}
        self.is_channels_last = not keeps_layout(spelling)
        super().__init__(network, spelling)

    @staticmethod
    def can_write(layer, x, y=None):
        match layer.kind:
            case "pool" if layer.mode == "mean" and not layer.counts_padding:
                return ceiled_pads(layer, x) in (same_pads(layer, x), ((0, 0), (0, 0)))
            case "pad" if layer.mode == "edge":
                return np.max(layer.pads) == 1
            case "elu":
                return layer.alpha == 1
            case "depth_to_space":
                return layer.mode == "DCR"
            case "lstm":
                return layer.direction != "both"
        return layer.kind != "gru"

    def can_fuse(self, host, layer):
        is_arithmetic = host.settings.get("operator") in ("add", "sub", "mul", "div")
        return (host.kind in ("conv", "dense", "linear", "pool") or is_arithmetic) and _activation_code(layer)

    def input(self, name, shape):
        value = Value(0, shape, self.is_channels_last)
        return value._replace(tensor=self.net.input(name, value.arranged(shape, 1)))

    def finish(self, outputs):
        tensors = [self.laid_out(value, self.is_channels_last).tensor for value in outputs]
        for tensor, name in zip(tensors, self.output_names, strict=True):
            self.net.table.tensors[tensor].name = name
        return {"net.tflite": bytes(self.net.returns(*tensors))}

    def tensor(self, op, shape, is_last):
        value = Value(0, tuple(shape), is_last)
        return value._replace(tensor=self.net.tensor(self.new_name(op), value.arranged(shape, 1)))

    def node(self, op, inputs, options=None, /, shape=None, is_last=None, **fields):
        """By default, its output has the shape of the layer's, and the layout of the first input that is computed."""
        if is_last is None:
            is_last = next(value.is_last for value in inputs if isinstance(value, Value))
        output = self.tensor(op, shape or self.shape, is_last)
        self.net.op(op, [x.tensor if isinstance(x, Value) else x for x in inputs], output.tensor, options, **fields)
        return output

    def laid_out(self, x, is_last):
        wanted = x._replace(is_last=is_last)
        if wanted.order == x.order:
            return wanted
        if x not in self.transposed:
            order = [0, *map(x.axis, wanted.order)]
            self.transposed[x] = self.node("TRANSPOSE", [x, order], shape=x.shape, is_last=is_last)
        return self.transposed[x]

    def reshaped(self, x, shape, is_last):
        sizes = Value(0, shape, is_last).arranged(shape, 1)
        return self.node("RESHAPE", [x, sizes], shape=shape, is_last=is_last)

    def stored(self, kernel, axis=0):
        kernel = np.ascontiguousarray(kernel)
        if self.spelling.storage == "float32":
            return kernel
        if self.spelling.storage == "float16":
            narrow = kernel.astype(np.float16)
        else:
            codes, scales = int8_codes(kernel, axis)
            narrow = self.net.constant("", codes, quantization=builders.affine(scales.tolist(), axis=axis))
        return self.net.op("DEQUANTIZE", [narrow], self.net.tensor("", kernel.shape))

    def fused(self, layer):
        return {"fused_activation_function": _activation_code(layer.fused)}

    def padded(self, x, pads, value=0.0):
        shape = [size + sum(pad) for size, pad in zip(x.shape, pads, strict=True)]
        inputs = [x, x.arranged(pads, (0, 0))]
        return self.node("PADV2" if value else "PAD", inputs + [np.float32(value)] * bool(value), shape=shape)

    def window(self, layer, x, pads, value=0.0, can_be_same=True):
        """The input, padded if need be, and the options."""
        x, is_same = self.laid_out(x, True), can_be_same and pads == same_pads(layer, self.x)
        options = dict(zip(("stride_h", "stride_w"), (1, *layer.stride)[-2:], strict=True)) | self.fused(layer)
        options["padding"] = builders.SAME if is_same else builders.VALID
        return self.padded(x, [(0, 0), *pads], value) if np.any(pads) and not is_same else x, options

    def conv(self, layer, x):
        x, options = self.window(layer, x, pads_of(layer, self.x))
        options |= dict(zip(("dilation_h_factor", "dilation_w_factor"), (1, *layer.dilation)[-2:], strict=True))
        kernel, shape = layer.kernel, self.shape
        if len(shape) == 2:
            kernel, shape = kernel[:, :, None], (shape[0], 1, shape[1])
            x = self.reshaped(x, (x.shape[0], 1, x.shape[1]), True)
        bias = np.zeros(len(kernel), np.float32) if layer.bias is None else layer.bias
        if layer.groups == self.x[0] > 1:
            inputs, times = [x, self.stored(kernel.transpose(1, 2, 3, 0), 3), bias], len(kernel) // layer.groups
            y = self.node("DEPTHWISE_CONV_2D", inputs, "DepthwiseConv2D", shape, depth_multiplier=times, **options)
        else:
            y = self.node("CONV_2D", [x, self.stored(kernel.transpose(0, 2, 3, 1)), bias], "Conv2D", shape, **options)
        return y if shape == self.shape else self.reshaped(y, self.shape, True)

    def deconv(self, layer, x):
        totals = [size - stride for size, stride in zip(layer.kernel.shape[2:], layer.stride, strict=True)]
        is_same = layer.pads == tuple((total // 2, total - total // 2) for total in totals)
        crops = [(0, 0)] * 3 if is_same else [(0, 0), *layer.pads]
        shape = [size + sum(crop) for size, crop in zip(self.shape, crops, strict=True)]
        inputs = [[1, *shape[1:], shape[0]], self.stored(layer.kernel.transpose(0, 2, 3, 1)), self.laid_out(x, True)]
        inputs += [] if layer.bias is None else [layer.bias]
        options = {"stride_h": layer.stride[0], "stride_w": layer.stride[1]}
        options["padding"] = builders.SAME if is_same else builders.VALID
        y = self.node("TRANSPOSE_CONV", inputs, "TransposeConv", shape, **options)
        if not np.any(crops):
            return y
        return self.node("SLICE", [y, y.arranged([crop[0] for crop in crops], 0), y.arranged(self.shape, 1)])

    def dense(self, layer, x):
        x = self.laid_out(x, x.is_last and self.chooses("columns reordered for channels last", 0.7))
        kernel = layer.kernel.reshape(-1, *x.shape).transpose(0, *(axis + 1 for axis in x.order))
        if len(x.shape) > 1 and self.chooses("Flatten", 0.7):
            x = self.reshaped(x, layer.kernel.shape[1:], False)
        inputs = [x, self.stored(kernel.reshape(layer.kernel.shape)), layer.bias]
        return self.node("FULLY_CONNECTED", inputs, "FullyConnected", **self.fused(layer))

    def linear(self, layer, x):
        inputs = [self.laid_out(x, False), self.stored(layer.kernel), layer.bias]
        return self.node("FULLY_CONNECTED", inputs, "FullyConnected", keep_num_dims=True, **self.fused(layer))

    def matmul(self, layer, *inputs):
        return self.node(
            "BATCH_MATMUL", [self.laid_out(x, False) for x in inputs], "BatchMatMul", adj_y=layer.transposes
        )

    def lstm(self, layer, x):
        def in_direction(value):
            return self.node("REVERSE_V2", [value, [1]], shape=value.shape) if layer.direction == "reverse" else value

        kernels, recurrences, biases = (list(w[0, [0, 1, 3, 2]]) for w in (layer.kernel, layer.recurrence, layer.bias))
        states = [self.net.tensor("", (1, self.shape[1]), is_variable=True) for _ in range(2)]
        inputs = [in_direction(self.laid_out(x, False)), *kernels, *recurrences, *[None] * 3, *biases, None, None]
        inputs += [*states, *[None] * 4]
        op, options = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
        return in_direction(self.node(op, inputs, options, fused_activation_function=TANH))

    def along_last_axis(self, op, x, axis, options, **fields):
        if axis in (0, len(x.shape) - 1):
            return self.node(op, [self.laid_out(x, axis == 0)], options, **fields)
        swap = [0, 1, 3, 2] if not x.is_last else [0, 3, 2, 1]
        shape = [x.arranged(x.shape, 1)[other] for other in swap[1:]]
        y = self.node(op, [self.node("TRANSPOSE", [x, swap], shape=shape, is_last=False)], options, shape, **fields)
        return self.node("TRANSPOSE", [y, swap], is_last=x.is_last)

    def softmax(self, layer, x):
        return self.along_last_axis("SOFTMAX", x, layer.axis, "Softmax", beta=1.0)

    def l2_norm(self, layer, x):
        return self.along_last_axis("L2_NORMALIZATION", x, layer.axis, "L2Norm")

    def lrn(self, layer, x):
        fields = {
            "radius": layer.size // 2,
            "alpha": layer.alpha / layer.size,
            "beta": layer.beta,
            "bias": layer.offset,
        }
        return self.along_last_axis("LOCAL_RESPONSE_NORMALIZATION", x, 0, "LocalResponseNormalization", **fields)

    def pooling(self, mode, x, window, **options):
        op = "MAX_POOL_2D" if mode == "max" else "AVERAGE_POOL_2D"
        return self.node(op, [x], "Pool2D", filter_height=window[0], filter_width=window[1], **options)

    def pool(self, layer, x):
        value, can_be_same = (-np.inf, True) if layer.mode == "max" else (0.0, not layer.counts_padding)
        x, options = self.window(layer, x, ceiled_pads(layer, self.x), value, can_be_same)
        return self.pooling(layer.mode, x, layer.window, **options)

    def global_pool(self, layer, x):
        options = {"stride_h": 1, "stride_w": 1, "padding": builders.VALID}
        return self.pooling(layer.mode, self.laid_out(x, True), self.x[1:], **options)

    def reduce(self, layer, x):
        op, inputs = REDUCTIONS.get(layer.mode, layer.mode.upper()), [x, sorted(map(x.axis, layer.axes))]
        is_last = x.is_last and (layer.keeps or 0 not in layer.axes)
        return self.node(op, inputs, "Reducer", is_last=is_last, keep_dims=layer.keeps)

    def activation(self, layer, x):
        return self.node(FUNCTIONS.get(layer.function, layer.function.upper()), [x])

    def leaky_relu(self, layer, x):
        return self.node("LEAKY_RELU", [x], "LeakyRelu", alpha=layer.slope)

    def elu(self, layer, x):
        return self.node("ELU", [x])

    def prelu(self, layer, x):
        return self.node("PRELU", [x, along(layer.slopes, x.axis(0) - 1, len(x.shape))])

    def clip(self, layer, x):
        if op := CLIPS.get((layer.low, layer.high)):
            return self.node(op, [x])
        return self.node("MAXIMUM", [self.node("MINIMUM", [x, np.float32(layer.high)]), np.float32(layer.low)])

    def arithmetic(self, layer, inputs):
        if layer.operator in ("max", "min"):
            return self.node(f"{layer.operator.upper()}IMUM", inputs)
        return self.node(layer.operator.upper(), inputs, layer.operator.title(), **self.fused(layer))

    def binary(self, layer, x, y):
        return self.arithmetic(layer, [x, self.laid_out(y, x.is_last)])

    def scalar(self, layer, x):
        return self.arithmetic(layer, self.ordered(x, np.float32(layer.value)))

    def constant(self, layer, x):
        operand = layer.operand.transpose(x.order)[None]
        while operand.ndim > 1 and len(operand) == 1 and not self.chooses("full rank"):
            operand = operand[0]
        return self.arithmetic(layer, self.ordered(x, operand))

    def pad(self, layer, x):
        if layer.mode == "constant":
            return self.padded(x, layer.pads, layer.value)
        return self.node("MIRROR_PAD", [x, x.arranged(layer.pads, (0, 0))], "MirrorPad", mode=int(layer.mode == "edge"))

    def slice(self, layer, x):
        ranges = x.arranged([layer.range if a == layer.axis else range(n) for a, n in enumerate(x.shape)], range(1))
        starts, stops, steps = ([getattr(part, key) for part in ranges] for key in ("start", "stop", "step"))
        if layer.range.step == 1 and self.chooses("SLICE"):
            return self.node("SLICE", [x, starts, list(map(len, ranges))])
        return self.node("STRIDED_SLICE", [x, starts, stops, steps], "StridedSlice")

    def split(self, layer, x):
        parts = [self.tensor("SPLIT", self.network.shapes[name], x.is_last) for name in layer.outputs]
        sizes, axis = [part.shape[layer.axis] for part in parts], np.int32(x.axis(layer.axis))
        op, inputs = ("SPLIT", [axis, x.tensor]) if sizes[0] == sizes[1] else ("SPLIT_V", [x.tensor, sizes, axis])
        self.net.op(op, inputs, [part.tensor for part in parts], op.title().replace("_", ""), num_splits=2)
        return parts

    def concat(self, layer, x, y):
        return self.node("CONCATENATION", [x, self.laid_out(y, x.is_last)], "Concatenation", axis=x.axis(layer.axis))

    def transpose(self, layer, x):
        if list(layer.order) == x.order and layer.name not in self.network.outputs:
            return Value(x.tensor, self.shape, False)  # the tensor is in that order already
        return self.node("TRANSPOSE", [x, x.arranged([x.axis(axis) for axis in layer.order], 0)])

    def reshape(self, layer, x):
        if x.is_last and layer.shape[0] == x.shape[0]:
            return self.reshaped(x, layer.shape, True)
        return self.reshaped(self.laid_out(x, False), layer.shape, False)

    def shuffle(self, layer, x):
        groups, rest = layer.groups, self.x[0] // layer.groups
        grouped = self.reshaped(self.laid_out(x, True), (*self.x[1:], groups, rest), False)
        swapped = self.node("TRANSPOSE", [grouped, [0, 1, 2, 4, 3]], shape=(*self.x[1:], rest, groups))
        return self.reshaped(swapped, self.x, True)

    def depth_to_space(self, layer, x):
        return self.node("DEPTH_TO_SPACE", [self.laid_out(x, True)], "DepthToSpace", block_size=2)

    def resize(self, layer, x):
        op = "RESIZE_NEAREST_NEIGHBOR" if layer.mode == "nearest" else "RESIZE_BILINEAR"
        options = {"half_pixel_centers": layer.mode == "half_pixel", "align_corners": layer.mode == "align_corners"}
        return self.node(op, [self.laid_out(x, True), self.shape[1:]], op.title().replace("_", ""), **options)
