"""A network in no format's terms. Values have no batch axis, and their channels come first."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np


class InvalidError(Exception):
    """A layer's settings don't fit its inputs."""


def require(condition):
    if not condition:
        raise InvalidError


class Layer(SimpleNamespace):
    """Its other attributes are its settings and, if they are arrays, its weights. Its output has its name."""

    fused = None
    """The activation layer that a converter has merged into it."""

    def __init__(self, kind, name, inputs, **fields):
        super().__init__(kind=kind, name=name, inputs=tuple(inputs), **fields)

    def but(self, **changes):
        return Layer(**vars(self) | changes)

    @property
    def outputs(self):
        return (self.name, f"{self.name}b") if self.kind == "split" else (self.name,)

    @property
    def weights(self):
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def settings(self):
        return {key: value for key, value in vars(self).items() if key not in ("kind", "name", "inputs", *self.weights)}

    def __str__(self):
        fields = [f"{key}={value}" for key, value in self.settings.items()]
        fields += [f"{key}{list(array.shape)}" for key, array in self.weights.items()]
        return f"{', '.join(self.outputs)} = {self.kind}({', '.join([*self.inputs, *fields])})"


@dataclass(frozen=True)
class Network:
    inputs: dict[str, tuple]
    layers: list[Layer]
    outputs: list[str]

    @cached_property
    def shapes(self):
        shapes = dict(self.inputs)
        for layer in self.layers:
            shapes.update(zip(layer.outputs, output_shapes(layer, *map(shapes.get, layer.inputs)), strict=True))
        return shapes

    def readers(self, value):
        return sum(layer.inputs.count(value) for layer in self.layers)

    def __str__(self):
        lines = [f"{name} = input {shape}" for name, shape in self.inputs.items()]
        lines += [f"{layer} → {' '.join(str(self.shapes[name]) for name in layer.outputs)}" for layer in self.layers]
        return "\n".join([*lines, f"outputs: {', '.join(self.outputs)}"])


def spans(layer):
    """How far a convolution's or a pooling's window reaches along each axis."""
    if layer.kind == "pool":
        return layer.window
    return [(size - 1) * step + 1 for size, step in zip(layer.kernel.shape[2:], layer.dilation, strict=True)]


def same_pads(layer, x):
    """TensorFlow's SAME padding, as (before, after) for each axis of the window."""
    axes = zip(x[1:], spans(layer), layer.stride, strict=True)
    totals = [max((math.ceil(size / stride) - 1) * stride + span - size, 0) for size, span, stride in axes]
    return tuple((total // 2, total - total // 2) for total in totals)


def pads_of(layer, x):
    return same_pads(layer, x) if layer.pads == "same" else layer.pads


def ceiled_pads(layer, x):
    """The padding with which a pooling that rounds down has the same windows."""
    axes = zip(x[1:], layer.window, layer.stride, pads_of(layer, x), strict=True)
    return tuple((a, b + layer.ceil * ((span - size - a - b) % stride)) for size, span, stride, (a, b) in axes)


def replaced(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def output_shapes(layer, x, y=None):
    if layer.kind == "split":
        require(0 < layer.at < x[layer.axis])
        return [replaced(x, layer.axis, size) for size in (layer.at, x[layer.axis] - layer.at)]
    shape = tuple(_output_shape(layer, x, y))
    require(shape and min(shape) > 0)
    return [shape]


def _positions(layer, x, pads):
    axes = zip(x[1:], spans(layer), layer.stride, pads, strict=True)
    return [(size + sum(pad) - span) // stride + 1 for size, span, stride, pad in axes]


def _output_shape(layer, x, y):
    match layer.kind:
        case "conv":
            require(x[0] == layer.kernel.shape[1] * layer.groups and len(x) == layer.kernel.ndim - 1)
            return len(layer.kernel), *_positions(layer, x, pads_of(layer, x))
        case "deconv":
            require(x[0] == layer.kernel.shape[1])
            axes = zip(x[1:], layer.kernel.shape[2:], layer.stride, layer.pads, strict=True)
            return len(layer.kernel), *((size - 1) * stride + span - sum(pad) for size, span, stride, pad in axes)
        case "pool":
            pads = ceiled_pads(layer, x)
            # Runtimes disagree on windows that hold only padding, and on how to count what rounding up adds.
            require(all(max(pad) < span <= size for pad, span, size in zip(pads, layer.window, x[1:], strict=True)))
            require(not (layer.ceil and (layer.counts_padding or layer.pads == "same")))
            return x[0], *_positions(layer, x, pads)
        case "global_pool":
            return x[0], 1, 1
        case "dense":
            require(math.prod(x) == layer.kernel.shape[1])
            return layer.kernel.shape[:1]
        case "linear":
            require(x[1] == layer.kernel.shape[1])
            return x[0], len(layer.kernel)
        case "lstm" | "gru":
            require(x[1] == layer.kernel.shape[-1] and len(layer.kernel) == 1 + (layer.direction == "both"))
            return x[0], len(layer.kernel) * layer.recurrence.shape[-1]
        case "matmul":
            require(len(x) == len(y) > 1 and x[:-2] == y[:-2] and x[-1] == y[-1 if layer.transposes else -2])
            return *x[:-1], y[-2 if layer.transposes else -1]
        case "binary" | "constant":
            y = y or layer.operand.shape
            require(len(x) == len(y))
            shape = tuple(map(max, x, y))
            require(shape in (x, y) and all(a == b or 1 in (a, b) for a, b in zip(x, y, strict=True)))
            return shape
        case "batch_norm" | "scale" | "instance_norm" | "layer_norm":
            require(len(layer.scale) == x[-1 if layer.kind == "layer_norm" else 0])
            normalised = {"layer_norm": x[-1], "instance_norm": math.prod(x[1:])}
            require(normalised.get(layer.kind) != 1)
        case "prelu":
            require(len(layer.slopes) == x[0])
        case "pad":
            if layer.mode != "constant":
                require(not any(layer.pads[0]) and all(max(p) < size for p, size in zip(layer.pads, x, strict=True)))
            return (size + sum(pad) for size, pad in zip(x, layer.pads, strict=True))
        case "slice":
            require(layer.range.stop <= x[layer.axis])
            return replaced(x, layer.axis, len(layer.range))
        case "concat":
            require(replaced(x, layer.axis, 0) == replaced(y, layer.axis, 0) and len(x) == len(y))
            return replaced(x, layer.axis, x[layer.axis] + y[layer.axis])
        case "transpose":
            return (x[axis] for axis in layer.order)
        case "reshape":
            require(math.prod(layer.shape) == math.prod(x))
            return layer.shape
        case "shuffle":
            require(x[0] % layer.groups == 0 and x[0] > layer.groups)
        case "depth_to_space":
            require(x[0] % 4 == 0)
            return x[0] // 4, 2 * x[1], 2 * x[2]
        case "resize":
            require(min(x[1:]) > 1)
            return x[0], *(size * factor for size, factor in zip(x[1:], layer.factors, strict=True))
        case "reduce":
            return (1 if a in layer.axes else size for a, size in enumerate(x) if layer.keeps or a not in layer.axes)
        case "softmax" | "l2_norm":
            require(x[layer.axis] > 1)
    return x
