"""A transformer's block and a ResNet as TorchScript, and in the forms that PyTorch's converters give them."""

from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto

from tests.onnx.builders import info, model, node, tensor
from tests.pytorch import pickling
from tests.pytorch.script_builders import example, scripted
from tests.tflite.builders import noise

STEPS, HEADS, WIDTH = 6, 4, 16
LOWEST = float(np.finfo(np.float32).min)


class Net:
    """Collects ONNX nodes. An operand is the name of a value, or else a constant."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, op, *operands, name=None, **attributes):
        inputs = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(tensor(f"c{len(self.constants)}", operand))
            inputs.append(operand if isinstance(operand, str) else self.constants[-1].name)
        name = name or f"{op}_{len(self.nodes)}"
        self.nodes.append(node(op, inputs, [name], name, **attributes))
        return name

    def file(self, inputs):
        return model(self.nodes, inputs, self.constants, opset=18).SerializeToString()


@dataclass
class Block:
    """Layer norm and attention, to whose result the norm's is added, as in BERT."""

    mask: str = "given"
    """"given" by a boolean input, "causal", or "none"."""
    key_heads: int = HEADS
    scale: float = 0.4
    epsilon: float = 0.01
    weights: dict = field(default_factory=dict)

    def __post_init__(self):
        shared = self.key_heads * WIDTH // HEADS
        usual = {"gain": noise(WIDTH) / 4 + 1, "shift": noise(WIDTH, seed=1)}
        for seed, (name, rows) in enumerate({"query": WIDTH, "key": shared, "value": shared}.items(), 2):
            usual |= {name: noise(rows, WIDTH, seed=seed) / 3, f"{name}_bias": noise(rows, seed=seed + 3)}
        self.weights = usual | self.weights

    def feeds(self):
        return {"x": noise(1, STEPS, WIDTH), "seen": np.array([[[[1, 1, 0, 1, 0, 0]]]], bool)}

    def traced(self):
        body = f"y = torch.layer_norm(x, [{WIDTH}], self.gain, self.shift, {self.epsilon})\n"
        for name in ("query", "key", "value"):
            split = f"torch.view((self.{name}).forward(y, ), [1, {STEPS}, -1, {WIDTH // HEADS}])"
            body += f"{name} = torch.transpose({split}, 1, 2)\n"
        settings = f"{'seen' if self.mask == 'given' else None}, 0., {self.mask == 'causal'}, scale={self.scale}"
        body += f"z = torch.scaled_dot_product_attention(query, key, value, {settings}, enable_gqa=True)\n"
        body += f"return torch.add(torch.reshape(torch.transpose(z, 1, 2), [1, {STEPS}, {WIDTH}]), y)"
        stored = {name: pickling.tensor(values, "float32") for name, values in self.weights.items()}
        state = {"gain": stored["gain"], "shift": stored["shift"]}
        for name in ("query", "key", "value"):
            state[name] = pickling.instance(
                "__torch__.Linear", {"weight": stored[name], "bias": stored[f"{name}_bias"]}
            )
        examples = [example(1, STEPS, WIDTH), example(1, 1, 1, STEPS, dtype="bool")]
        return scripted(body, "x: Tensor,\n    seen: Tensor", state=state, examples=examples)

    def exported(self, style, hidden=None, inverts=False):
        """The styles "old", "dynamo", "core" and "litert" are those converters' forms, all in ONNX's operators."""
        net, root = Net(), self.scale**0.5
        gain, shift = self.weights["gain"], self.weights["shift"]
        if style == "litert":
            plain = distributed_norm(net, "x", self.epsilon)
            y = net("Add", net("Mul", plain, gain), shift)
        else:
            y = net("LayerNormalization", "x", gain, shift, epsilon=self.epsilon)
        heads = []
        for name, factor in {"query": root, "key": root, "value": 1}.items():
            kernel, bias = self.weights[name], self.weights[f"{name}_bias"]
            if style == "litert":
                z = net("Add", net("MatMul", plain, (kernel * gain * factor).T), (bias + kernel @ shift) * factor)
            else:
                z = net("Add", net("MatMul", y, kernel.T), bias)
            z = net("Transpose", net("Reshape", z, [1, STEPS, -1, WIDTH // HEADS]), perm=[0, 2, 1, 3])
            if name != "query" and self.key_heads < HEADS:
                z = net("Expand", net("Unsqueeze", z, [2]), [1, 1, HEADS // self.key_heads, 1, 1])
                z = net("Reshape", z, [1, HEADS, STEPS, -1])
            z = net("Transpose", z, perm=[0, 1, 3, 2]) if name == "key" else z
            heads.append(z if style == "litert" or name == "value" else net("Mul", z, root))
        scores = net("MatMul", *heads[:2])
        if self.mask != "none":
            seen = "seen" if self.mask == "given" else net("Trilu", np.ones((STEPS, STEPS), bool), upper=0)
            hidden = hidden or (LOWEST if style == "dynamo" else -np.inf)
            scores = net("Add", scores, net("Where", seen, *(0.0, hidden)[:: -1 if inverts else 1]))
        z = net("MatMul", _softmax(net, scores, style), heads[2])
        net("Add", net("Reshape", net("Transpose", z, perm=[0, 2, 1, 3]), [1, STEPS, WIDTH]), y)
        return net.file([info("x", [1, STEPS, WIDTH]), info("seen", [1, 1, 1, STEPS], TensorProto.BOOL)])


def _softmax(net, scores, style):
    shares = net("Softmax", scores)
    if style == "core":
        is_empty = net("Equal", net("ReduceMax", scores, [-1]), -np.inf)
        return net("Where", is_empty, np.zeros((1, HEADS, STEPS, STEPS)), shares)
    return shares if style == "litert" else net("Where", net("IsNaN", shares), 0.0, shares)


def distributed_norm(net, x, epsilon):
    """x × r − mean × r, with statistics that lack the axis which they were taken along."""

    def lined_up(statistic):
        return net("Reshape", statistic, [1, STEPS, 1])

    mean = net("ReduceMean", x, [0, 2], keepdims=0)
    variance = net("ReduceMean", net("Pow", net("Sub", x, lined_up(mean)), 2.0), [0, 2], keepdims=0)
    factor = net("Reciprocal", net("Sqrt", net("Add", variance, epsilon)))
    return net("Add", net("Mul", x, lined_up(factor)), lined_up(net("Sub", 0.0, net("Mul", factor, mean))))


IMAGE = (1, 3, 16, 16)
CONVOLUTIONS = {
    "conv1": (4, 3, 7, 2),
    **{f"layer1_conv{place}": (4, 4, 3, 1) for place in (1, 2)},
    "layer2_conv1": (8, 4, 3, 2),
    "layer2_conv2": (8, 8, 3, 1),
    "layer2_downsample": (8, 4, 1, 2),
}
"""Outputs, inputs, kernel and stride. A batch norm follows each."""
_STATISTICS = "weight", "bias", "running_mean", "running_var"
_CONVOLUTION = """
class Conv{kernel}x{stride}(Module):
  __parameters__ = ["weight", ]
  weight : Tensor
  def forward(self: __torch__.Conv{kernel}x{stride},
    input: Tensor) -> Tensor:
    return torch._convolution(input, self.weight, None, [{stride}, {stride}], [{pad}, {pad}], [1, 1], False, [0, 0], 1, False, False, True, True)
"""  # noqa: E501
_BATCH_NORM = """
class BatchNorm2d(Module):
  __parameters__ = ["weight", "bias", ]
  __buffers__ = ["running_mean", "running_var", ]
  def forward(self: __torch__.BatchNorm2d,
    input: Tensor) -> Tensor:
    return torch.batch_norm(input, self.weight, self.bias, self.running_mean, self.running_var, False, 0.1, 1e-05, True)
"""


def resnet_weights():
    """For each convolution its kernel and then its batch norm's, and for `fc` its matrix and bias."""
    rng = np.random.default_rng(0)
    weights = {"fc": [rng.normal(size=(5, 8)), rng.normal(size=5)]}
    for name, (outputs, inputs, kernel, _) in CONVOLUTIONS.items():
        weights[name] = [rng.normal(0, 0.2, (outputs, inputs, kernel, kernel)), *rng.uniform(0.5, 1.5, (4, outputs))]
    return {name: [array.astype(np.float32) for array in arrays] for name, arrays in weights.items()}


def traced_resnet(weights):
    def unit(name, x):
        return f"(self.{name}_bn).forward((self.{name}).forward({x}, ), )"

    body = f"x0 = torch.max_pool2d(torch.relu_({unit('conv1', 'x')}), [3, 3], [2, 2], [1, 1], [1, 1])\n"
    for stage, shortcut in ((1, "x0"), (2, unit("layer2_downsample", "x1"))):
        body += f"y{stage} = torch.relu_({unit(f'layer{stage}_conv1', f'x{stage - 1}')})\n"
        body += f"x{stage} = torch.relu_(torch.add_({unit(f'layer{stage}_conv2', f'y{stage}')}, {shortcut}))\n"
    body += "return (self.fc).forward(torch.flatten(torch.adaptive_avg_pool2d(x2, [1, 1]), 1), )"
    stored = {name: list(map(pickling.tensor, arrays)) for name, arrays in weights.items()}
    state = {"fc": pickling.instance("__torch__.Linear", dict(zip(_STATISTICS, stored["fc"], strict=False)))}
    classes = {}
    for name, (_, _, kernel, stride) in CONVOLUTIONS.items():
        classes[kernel, stride] = _CONVOLUTION.format(kernel=kernel, stride=stride, pad=kernel // 2)
        state[name] = pickling.instance(f"__torch__.Conv{kernel}x{stride}", {"weight": stored[name][0]})
        statistics = dict(zip(_STATISTICS, stored[name][1:], strict=True))
        state[f"{name}_bn"] = pickling.instance("__torch__.BatchNorm2d", statistics)
    code = "".join(text.lstrip("\n") for text in (*classes.values(), _BATCH_NORM))
    return scripted(body, state=state, code=code, examples=[example(*IMAGE)])


def exported_resnet(weights):
    """As torch.onnx.export writes it, with each batch norm folded."""
    net = Net()

    def unit(name, x):
        (kernel, gain, shift, mean, variance), (_, _, size, stride) = weights[name], CONVOLUTIONS[name]
        scale = gain / np.sqrt(variance + np.float32(1e-5))
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return net("Conv", x, kernel * scale[:, None, None, None], shift - mean * scale, name=f"/{name}/Conv", **window)

    x = net("MaxPool", net("Relu", unit("conv1", "input")), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2):
        y = unit(f"layer{stage}_conv2", net("Relu", unit(f"layer{stage}_conv1", x)))
        x = net("Relu", net("Add", y, x if stage == 1 else unit("layer2_downsample", x)))
    net("Gemm", net("Flatten", net("GlobalAveragePool", x)), *weights["fc"], name="/fc/Gemm", transB=1)
    return net.file({"input": IMAGE})
