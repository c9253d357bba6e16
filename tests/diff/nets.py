"""Random small networks that can be edited, renamed, and written as ncnn or Caffe files."""

import copy
import random
import struct
from dataclasses import dataclass, field

import numpy as np

import netloupe
from tests import caffe_text

CHANNELS = 4
SIZE = 8


@dataclass
class Layer:
    name: str
    op: str
    inputs: list[str]
    kernel: int = 0
    dilation: int = 1
    slope: float = 0.0
    weights: list[np.ndarray] = field(default_factory=list)
    fused_relu: bool = False


def new_layer(rng, name, op, inputs):
    """Every layer keeps the shape, so that any wiring is valid."""
    values = np.random.default_rng(rng.getrandbits(32))
    layer = Layer(name, op, inputs)
    if op == "conv":
        layer.kernel = rng.choice([1, 3, 5])
        shapes = [(CHANNELS, CHANNELS, layer.kernel, layer.kernel), (CHANNELS,)]
        layer.weights = [values.normal(size=shape).astype("float32") for shape in shapes]
    elif op == "pool":
        layer.kernel = rng.choice([3, 5])
    elif op == "norm":  # gamma, mean, variance, beta
        layer.weights = [values.uniform(0.5, 2, CHANNELS).astype("float32") for _ in range(4)]
    return layer


def random_net(rng, size):
    layers = [Layer("data", "input", [])]
    for index in range(size):
        op = rng.choice(["conv"] * 4 + ["relu", "relu", "sigmoid", "pool", "norm", "add", "add"])
        inputs = [layers[-1].name if rng.random() < 0.8 else rng.choice(layers[-4:]).name]
        others = [layer.name for layer in layers[-6:] if layer.name != inputs[0]]
        if op == "add":
            op, inputs = ("add", [*inputs, rng.choice(others)]) if others else ("conv", inputs)
        layers.append(new_layer(rng, f"{op}{index}", op, inputs))
    read = {name for layer in layers for name in layer.inputs}
    layers.append(Layer("join", "concat", [layer.name for layer in layers if layer.name not in read]))
    return layers


def renamed(layers, seed=0):
    """The same network under other names, and the old name of each."""
    numbers = random.Random(seed).sample(range(10 * len(layers)), len(layers))
    names = {layer.name: f"n{number}" for layer, number in zip(layers, numbers, strict=True)}
    layers = copy.deepcopy(layers)
    for layer in layers:
        layer.name, layer.inputs = names[layer.name], [names[name] for name in layer.inputs]
    return layers, {new: old for old, new in names.items()}


def _ncnn_settings(layer):
    pad = layer.kernel // 2 * layer.dilation
    return {
        "input": f"Input|0={SIZE} 1={SIZE} 2={CHANNELS}",
        "conv": f"Convolution|0={CHANNELS} 1={layer.kernel} 2={layer.dilation} 4={pad} 5=1 "
        f"6={CHANNELS**2 * layer.kernel**2} 9={int(layer.fused_relu)}",
        "pool": f"Pooling|0=0 1={layer.kernel} 3={pad}",
        "norm": f"BatchNorm|0={CHANNELS} 1=0.00001",
        "relu": f"ReLU|0={layer.slope:f}",
        "sigmoid": "Sigmoid|",
        "tanh": "TanH|",
        "add": "Eltwise|0=1",
        "concat": "Concat|",
    }[layer.op].split("|")


def ncnn_files(layers, half=False):
    readers = {layer.name: 0 for layer in layers}
    for name in (name for layer in layers for name in layer.inputs):
        readers[name] += 1
    copies = {name: [f"{name}_{i}" for i in range(count)] if count > 1 else [name] for name, count in readers.items()}
    blobs = len(layers) + sum(len(names) for names in copies.values() if len(names) > 1)
    lines, data = [], bytearray()
    for layer in layers:
        op, settings = _ncnn_settings(layer)
        inputs = [copies[name].pop() for name in layer.inputs]
        lines.append(f"{op} {layer.name} {len(inputs)} 1 {' '.join(inputs)} {layer.name} {settings}")
        if readers[layer.name] > 1:
            lines.append(f"Split {layer.name}_s 1 {readers[layer.name]} {layer.name} {' '.join(copies[layer.name])}")
        for index, weight in enumerate(layer.weights):
            is_kernel = layer.op == "conv" and index == 0
            data += struct.pack("<I", 0x01306B47 if half else 0) if is_kernel else b""
            data += weight.astype("float16" if half and is_kernel else "float32").tobytes()
    return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]).encode(), bytes(data)


def as_ncnn(layers, half=False):
    param, data = ncnn_files(layers, half)
    return netloupe.load(param, weights=data or None)


def as_caffe(layers):
    text = ""
    for layer in layers:
        name, inputs, pad = layer.name, " ".join(layer.inputs), layer.kernel // 2 * layer.dilation
        if layer.op == "norm":
            gamma, mean, variance, beta = layer.weights
            text += caffe_text.layer(name, "BatchNorm", inputs, blobs=[mean * 4, variance * 4, np.full(1, 4.0)])
            text += caffe_text.layer(
                f"{name}_scale", "Scale", name, "scale_param { bias_term: true }", name, [gamma, beta]
            )
            continue
        op, settings = {
            "input": ("Input", f"input_param {{ shape {{ dim: [1, {CHANNELS}, {SIZE}, {SIZE}] }} }}"),
            "conv": (
                "Convolution",
                f"convolution_param {{ num_output: {CHANNELS} kernel_size: {layer.kernel} pad: {pad} "
                f"dilation: {layer.dilation} }}",
            ),
            "pool": ("Pooling", f"pooling_param {{ kernel_size: {layer.kernel} pad: {pad} }}"),
            "relu": ("ReLU", f"relu_param {{ negative_slope: {layer.slope} }}"),
            "sigmoid": ("Sigmoid", ""),
            "tanh": ("TanH", ""),
            "add": ("Eltwise", ""),
            "concat": ("Concat", ""),
        }[layer.op]
        text += caffe_text.layer(name, op, inputs, settings, blobs=layer.weights)
    return netloupe.load(text.encode())


def optimised(layers):
    """As a converter would leave it: batch norms folded and ReLUs fused into the convolutions before them."""
    layers = copy.deepcopy(layers)
    for layer in list(layers):
        source = next((other for other in layers if layer.inputs == [other.name]), None)
        is_only_reader = source and sum(other.inputs.count(source.name) for other in layers) == 1
        if not is_only_reader or source.op != "conv" or source.fused_relu or layer.op not in ("norm", "relu"):
            continue
        if layer.op == "relu":
            source.fused_relu = True
        else:
            gamma, mean, variance, beta = layer.weights
            scale = gamma / np.sqrt(variance + 1e-5)
            source.weights = [source.weights[0] * scale[:, None, None, None], (source.weights[1] - mean) * scale + beta]
        remove(layers, layer)
    return layers


def remove(layers, layer):
    layers.remove(layer)
    for other in layers:
        other.inputs = [layer.inputs[0] if name == layer.name else name for name in other.inputs]
