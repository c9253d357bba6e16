"""A network as ONNX, in the spellings of PyTorch's exporter and of ONNX Runtime's optimiser."""

import numpy as np
from onnx import TensorProto

from tests.convert.running import IS_OLD_RUNTIME
from tests.diff_property.network import pads_of
from tests.diff_property.spelling import along, int8_codes, operation
from tests.diff_property.writer import Writer
from tests.onnx import builders


def _sides(pads):
    return [pad[side] for side in (0, 1) for pad in pads]


class OnnxWriter(Writer):
    STORAGES = ("float32", "float16", "int8")
    ODDS = {"scale in parts": 1, "swish in parts": 1}

    def __init__(self, network, spelling):
        self.nodes, self.tensors, self.inputs = [], [], {}
        super().__init__(network, spelling)

    @staticmethod
    def can_write(layer, x, y=None):
        """Anything; but an old runtime gets an average wrong that counts uneven padding."""
        is_counted = layer.kind == "pool" and layer.mode == "mean" and layer.counts_padding
        return not (IS_OLD_RUNTIME and is_counted and any(before != after for before, after in pads_of(layer, x)))

    def can_fuse(self, host, layer):
        return host.kind == "conv" and operation(layer) == "relu" and self.spelling.chooses("optimised", odds=0.3)

    def input(self, name, shape):
        self.inputs[name] = (1, *shape)
        return name

    def finish(self, outputs):
        names = dict(zip(outputs, self.output_names, strict=True))
        for node in self.nodes:
            node.output[:] = [names.get(name, name) for name in node.output]
        infos = [
            builders.info(names[self.values[name]], (1, *self.network.shapes[name])) for name in self.network.outputs
        ]
        return {"net.onnx": builders.model(self.nodes, self.inputs, self.tensors, infos).SerializeToString()}

    def node(self, op, *inputs, count=1, **attributes):
        """An input is a value's name or a constant. None is left out."""
        name, names = self.new_name(op), []
        for index, value in enumerate(value for value in inputs if value is not None):
            names.append(value if isinstance(value, str) else f"{name}.{index}")
            if not isinstance(value, str):
                self.tensors.append(builders.tensor(names[-1], value))
        outputs = [f"{name}:{index}" for index in range(count)]
        self.nodes.append(builders.node(op, names, outputs, name, **attributes))
        return outputs if count > 1 else outputs[0]

    def stored(self, kernel, axis=0):
        if self.spelling.storage == "int8":
            return self.node("DequantizeLinear", *int8_codes(kernel, axis), axis=axis)
        if self.spelling.storage == "float16":
            return self.node("Cast", kernel.astype(np.float16), to=TensorProto.FLOAT)
        return kernel

    def axis(self, axis):
        return axis - len(self.x) if self.chooses("negative axis") else axis + 1

    def window(self, layer):
        # The runtime refuses SAME with a dilation.
        if layer.pads == "same" and max(layer.settings.get("dilation", [1])) == 1 and self.chooses("SAME"):
            return {"strides": layer.stride, "auto_pad": "SAME_UPPER"}
        return {"strides": layer.stride, "pads": _sides(pads_of(layer, self.x))}

    def conv(self, layer, x):
        settings = self.window(layer) | {"dilations": layer.dilation, "group": layer.groups}
        settings |= {"domain": "com.microsoft", "activation": "Relu"} if layer.fused else {}
        return self.node("FusedConv" if layer.fused else "Conv", x, self.stored(layer.kernel), layer.bias, **settings)

    def deconv(self, layer, x):
        kernel = self.stored(layer.kernel.swapaxes(0, 1), 1)
        return self.node("ConvTranspose", x, kernel, layer.bias, **self.window(layer))

    def dense(self, layer, x):
        if len(self.x) > 1:
            x = self.node("Flatten", x) if self.chooses("Flatten") else self.node("Reshape", x, [1, -1])
        if self.chooses("dense as a product and a sum", 0.3):
            return self.linear(layer, x)
        return self.node("Gemm", x, self.stored(layer.kernel), layer.bias, transB=1)

    def linear(self, layer, x):
        product = self.node("MatMul", x, self.stored(layer.kernel.T, 1))
        return product if layer.bias is None else self.node("Add", layer.bias, product)

    def matmul(self, layer, x, y):
        order = [*range(len(self.x) - 1), len(self.x), len(self.x) - 1]
        return self.node("MatMul", x, self.node("Transpose", y, perm=order) if layer.transposes else y)

    def recurrent(self, layer, x, gates, biases, **settings):
        count, _, width, _ = layer.recurrence.shape
        matrices = [
            array[:, gates].reshape(count, len(gates) * width, -1) for array in (layer.kernel, layer.recurrence)
        ]
        settings |= {"hidden_size": width, "direction": layer.direction.replace("both", "bidirectional")}
        steps = self.node("Transpose", x, perm=[1, 0, 2])
        y = self.node(layer.kind.upper(), steps, *matrices, np.hstack(biases).reshape(count, -1), **settings)
        if count == 1:
            y = self.node("Squeeze", y, [1])
        else:
            y = self.node("Reshape", self.node("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])
        return self.node("Transpose", y, perm=[1, 0, 2])

    def lstm(self, layer, x):
        return self.recurrent(layer, x, [0, 2, 1, 3], [layer.bias[:, [0, 2, 1, 3]] / 2] * 2)

    def gru(self, layer, x):
        biases = [layer.bias[:, [1, 0, 2]], np.zeros_like(layer.bias[:, :2]), layer.bias[:, 3:]]
        return self.recurrent(layer, x, [1, 0, 2], biases, linear_before_reset=1)

    def batch_norm(self, layer, x):
        weights = layer.scale, layer.bias, layer.mean, layer.variance
        return self.node("BatchNormalization", x, *weights, epsilon=layer.epsilon)

    def layer_norm(self, layer, x):
        return self.node("LayerNormalization", x, layer.scale, layer.bias, epsilon=layer.epsilon)

    def instance_norm(self, layer, x):
        return self.node("InstanceNormalization", x, layer.scale, layer.bias, epsilon=layer.epsilon)

    def l2_norm(self, layer, x):
        return self.node("LpNormalization", x, axis=self.axis(layer.axis))

    def lrn(self, layer, x):
        return self.node("LRN", x, size=layer.size, alpha=layer.alpha, beta=layer.beta, bias=layer.offset)

    def pool(self, layer, x):
        settings = self.window(layer) | {"kernel_shape": layer.window, "ceil_mode": int(layer.ceil)}
        if layer.mode == "max":
            return self.node("MaxPool", x, **settings)
        return self.node("AveragePool", x, count_include_pad=int(layer.counts_padding), **settings)

    def global_pool(self, layer, x):
        return self.node("GlobalMaxPool" if layer.mode == "max" else "GlobalAveragePool", x)

    def reduce(self, layer, x):
        return self.node(f"Reduce{layer.mode.title()}", x, list(map(self.axis, layer.axes)), keepdims=int(layer.keeps))

    def softmax(self, layer, x):
        return self.node("Softmax", x, axis=self.axis(layer.axis))

    def activation(self, layer, x):
        settings = {"alpha": 1 / 6} if layer.function == "hard_sigmoid" else {}
        return self.node(layer.function.title().replace("_", ""), x, **settings)

    def leaky_relu(self, layer, x):
        return self.node("LeakyRelu", x, alpha=layer.slope)

    def elu(self, layer, x):
        return self.node("Elu", x, alpha=layer.alpha)

    def prelu(self, layer, x):
        return self.node("PRelu", x, along(layer.slopes, 0, len(self.x)))

    def clip(self, layer, x):
        return self.node("Clip", x, layer.low, layer.high)

    def binary(self, layer, x, y):
        return self.node(layer.operator.title(), x, y)

    def scalar(self, layer, x):
        return self.binary(layer, *self.ordered(x, layer.value))

    def constant(self, layer, x):
        return self.binary(layer, *self.ordered(x, layer.operand[None] if self.chooses("full rank") else layer.operand))

    def pad(self, layer, x):
        value = layer.value if layer.mode == "constant" else None
        return self.node("Pad", x, _sides([(0, 0), *layer.pads]), value, mode=layer.mode)

    def slice(self, layer, x):
        stop = 2**63 - 1 if layer.range.stop == self.x[layer.axis] and self.chooses("open end") else layer.range.stop
        return self.node("Slice", x, [layer.range.start], [stop], [self.axis(layer.axis)], [layer.range.step])

    def split(self, layer, x):
        return self.node("Split", x, [layer.at, self.x[layer.axis] - layer.at], count=2, axis=self.axis(layer.axis))

    def concat(self, layer, x, y):
        return self.node("Concat", x, y, axis=self.axis(layer.axis))

    def transpose(self, layer, x):
        return self.node("Transpose", x, perm=[0, *(axis + 1 for axis in layer.order)])

    def reshape(self, layer, x):
        return self.node("Reshape", x, [-1 if self.chooses("free size") else 1, *layer.shape])

    def shuffle(self, layer, x):
        grouped = self.node("Reshape", x, [1, layer.groups, -1, self.x[1] * self.x[2]])
        return self.node("Reshape", self.node("Transpose", grouped, perm=[0, 2, 1, 3]), [1, *self.x])

    def depth_to_space(self, layer, x):
        return self.node("DepthToSpace", x, blocksize=2, mode=layer.mode)

    def resize(self, layer, x):
        size = ["", [1, *self.shape]] if self.chooses("size for scale") else [np.float32([1, 1, *layer.factors])]
        settings = {"mode": "linear", "coordinate_transformation_mode": layer.mode}
        if layer.mode == "nearest":
            settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", x, "", *size, **settings)
