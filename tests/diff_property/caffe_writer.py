"""A network as Caffe's text, with its weights. Caffe has few kinds of layer."""

import numpy as np

from tests import caffe_text
from tests.diff_property.network import pads_of
from tests.diff_property.spelling import LEARNED, operation
from tests.diff_property.writer import Writer

FUNCTIONS = {"relu": "ReLU", "sigmoid": "Sigmoid", "tanh": "TanH", "swish": "Swish"}
ELTWISE = {"add": "SUM", "sub": "SUM coeff: 1 coeff: -1", "mul": "PROD", "max": "MAX"}


class CaffeWriter(Writer):
    ODDS = {
        **{f"{kind} in parts": 0 for kind in ("batch_norm", "scale")},
        **dict.fromkeys(("padding as a layer", "global pooling as a reduction", "split as slices"), 0),
    }

    def __init__(self, network, spelling):
        self.text = ""
        super().__init__(network, spelling)

    @classmethod
    def can_write(cls, layer, x, y=None):
        match layer.kind:
            case "conv" | "deconv" | "pool" if len(x) != 3 or any(a != b for a, b in pads_of(layer, x)):
                return False
            case "pool" if layer.mode == "mean":
                return layer.counts_padding or not np.any(pads_of(layer, x))
            case "activation":
                return layer.function in FUNCTIONS
            case "binary":
                return x == y and layer.operator in ELTWISE
            case "scalar":
                return layer.operator in ("add", "sub", "mul")
        return hasattr(cls, layer.kind)

    def can_fuse(self, host, layer):
        """Caffe's nearest thing is a layer that works in place."""
        return host.kind in LEARNED and operation(layer) == "relu"

    def input(self, name, shape):
        self.text += caffe_text.data(1, *shape, name=name)
        return name

    def finish(self, outputs):
        for top, name in zip(outputs, self.output_names, strict=True):
            self.text = self.text.replace(f'"{top}"', f'"{name}"')
        return {"net.prototxt": self.text.encode()}

    def node(self, op, x, settings="", *weights, top=None):
        name = self.new_name(op)
        top = top or f"{name}:0"
        self.text += caffe_text.layer(name, op, x, settings, top, [w for w in weights if w is not None])
        return top

    def learned(self, op, block, layer, x, kernel, settings=""):
        settings += f" num_output: {len(layer.kernel)} bias_term: {str(layer.bias is not None).lower()}"
        y = self.node(op, x, f"{block} {{ {settings} }}", kernel, layer.bias)
        return self.node("ReLU", y, top=y) if layer.fused else y

    def window(self, layer, sizes):
        pairs = {"kernel": sizes, "stride": layer.stride, "pad": [pad[0] for pad in pads_of(layer, self.x)]}
        return " ".join(f"{key}_h: {height} {key}_w: {width}" for key, (height, width) in pairs.items())

    def conv(self, layer, x):
        settings = (
            f"{self.window(layer, layer.kernel.shape[2:])} dilation: {list(layer.dilation)} group: {layer.groups}"
        )
        return self.learned("Convolution", "convolution_param", layer, x, layer.kernel, settings)

    def deconv(self, layer, x):
        settings = self.window(layer, layer.kernel.shape[2:])
        return self.learned("Deconvolution", "convolution_param", layer, x, layer.kernel.swapaxes(0, 1), settings)

    def dense(self, layer, x):
        return self.learned("InnerProduct", "inner_product_param", layer, x, layer.kernel)

    def batch_norm(self, layer, x):
        y = self.node(
            "BatchNorm", x, f"batch_norm_param {{ eps: {layer.epsilon} }}", layer.mean * 4, layer.variance * 4, [4.0]
        )
        return self.scale(layer, y, top=y)

    def scale(self, layer, x, top=None):
        return self.node("Scale", x, "scale_param { bias_term: true }", layer.scale, layer.bias, top=top)

    def lrn(self, layer, x):
        settings = f"local_size: {layer.size} alpha: {layer.alpha} beta: {layer.beta} k: {layer.offset}"
        return self.node("LRN", x, f"lrn_param {{ {settings} }}")

    def pool(self, layer, x):
        settings = "global_pooling: true"
        if layer.kind == "pool":
            settings = self.window(layer, layer.window) + " round_mode: FLOOR" * (not layer.ceil)
        return self.node(
            "Pooling", x, f"pooling_param {{ pool: {'MAX' if layer.mode == 'max' else 'AVE'} {settings} }}"
        )

    global_pool = pool

    def softmax(self, layer, x):
        return self.node("Softmax", x, f"softmax_param {{ axis: {layer.axis + 1} }}")

    def activation(self, layer, x):
        return self.node(FUNCTIONS[layer.function], x)

    def leaky_relu(self, layer, x):
        return self.node("ReLU", x, f"relu_param {{ negative_slope: {layer.slope} }}")

    def elu(self, layer, x):
        return self.node("ELU", x, f"elu_param {{ alpha: {layer.alpha} }}")

    def prelu(self, layer, x):
        return self.node("PReLU", x, "", layer.slopes)

    def clip(self, layer, x):
        return self.node("Clip", x, f"clip_param {{ min: {layer.low} max: {layer.high} }}")

    def binary(self, layer, x, y):
        return self.node("Eltwise", f"{x} {y}", f"eltwise_param {{ operation: {ELTWISE[layer.operator]} }}")

    def scalar(self, layer, x):
        difference = (-1, layer.value) if layer.constant_first else (1, -layer.value)
        scale, shift = {"add": (1, layer.value), "mul": (layer.value, 0), "sub": difference}[layer.operator]
        return self.node("Power", x, f"power_param {{ scale: {scale} shift: {shift} }}")

    def split(self, layer, x):
        first = f"{layer.name}:first"
        settings = f'top: "{layer.name}:second" slice_param {{ axis: {layer.axis + 1} slice_point: {layer.at} }}'
        return self.node("Slice", x, settings, top=first), f"{layer.name}:second"

    def concat(self, layer, x, y):
        return self.node("Concat", f"{x} {y}", f"concat_param {{ axis: {layer.axis + 1} }}")

    def reshape(self, layer, x):
        return self.node("Reshape", x, f"reshape_param {{ shape {{ dim: {[0, *layer.shape]} }} }}")
