"""The choices that a converter makes, none of which changes what a network computes."""

import math
import random
from dataclasses import dataclass, field, replace

import numpy as np

from tests.diff_property.network import Layer, pads_of

LEARNED = ("conv", "deconv", "dense")


@dataclass(frozen=True)
class Spelling:
    """Each choice depends only on the seed and its subject, so an edit to one layer respells no other."""

    seed: int | None
    """None takes no optional choice."""
    storage: str = "float32"
    has_input_sizes: bool = True
    used: set = field(default_factory=set, compare=False)
    """The choices taken so far, as (choice, layer name)."""

    def draw(self, *subject):
        return 0.99 if self.seed is None else random.Random(repr((self.seed, subject))).random()

    def chooses(self, choice, name="", odds=0.5):
        is_chosen = self.draw(choice, name) < odds
        if is_chosen:
            self.used.add((choice, name))
        return is_chosen

    def name(self, layer, operator, index):
        """The network's own name for a layer, or a numbered one such as converters make up."""
        return f"{operator.lower()}_{index}" if self.chooses("other names") else f"{layer.name}/{operator}"


def keeps_layout(spelling):
    return spelling.chooses("inputs and outputs keep their layout", odds=0.15)


def int8_codes(kernel, axis):
    """The codes, and a scale for each channel."""
    scales = np.abs(kernel).max(tuple(a for a in range(kernel.ndim) if a != axis), keepdims=True) / np.float32(127)
    return np.round(kernel / scales).astype(np.int8), scales.ravel()


def scale_and_bias(layer):
    """Of a batch norm or a scale layer."""
    if layer.kind == "scale":
        return layer.scale, layer.bias
    factor = layer.scale / np.sqrt(layer.variance + np.float32(layer.epsilon))
    return factor, layer.bias - layer.mean * factor


def along(vector, axis, rank):
    return vector.reshape([-1 if other == axis else 1 for other in range(rank)])


def operation(layer):
    """An activation's function, or any other layer's kind."""
    return layer.settings.get("function", layer.kind)


def _merged(network, merge):
    """Replace a layer and its only reader by `merge(layer, reader)`, where that is not None."""
    layers = {}
    for layer in network.layers:
        host = layers.get(layer.inputs[0])
        if host and not host.fused and network.readers(host.name) == 1 and (both := merge(host, layer)):
            del layers[host.name]
            layer = both.but(name=layer.name)
        layers[layer.name] = layer
    return replace(network, layers=list(layers.values()))


def _folded(host, layer):
    scale, bias = scale_and_bias(layer)
    kernel = host.kernel * along(scale, 0, host.kernel.ndim)
    return host.but(kernel=kernel, bias=bias if host.bias is None else host.bias * scale + bias)


def _parts(layer, x, wants):
    """Other layers that compute the same, or none. `wants(choice)` tells whether to use a way to spell it."""
    parts, (source, *_) = [], layer.inputs

    def add(kind, *inputs, **fields):
        parts.append(Layer(kind, f"{layer.name}.{len(parts)}", inputs, **fields))
        return parts[-1].name

    def scalar(value, operator, number):
        return add("scalar", value, operator=operator, value=number, constant_first=False)

    def times_source(value):
        return add("binary", source, value, operator="mul")

    def affine(value, axis, *vectors):
        for operator, vector in zip(("mul", "add"), vectors, strict=True):
            value = add("constant", value, operator=operator, operand=along(vector, axis, len(x)), constant_first=False)

    match operation(layer):
        case "conv" if x[1:] == (1, 1) == layer.kernel.shape[2:] and not np.any(pads_of(layer, x)):
            if layer.groups == 1 and wants("convolution as dense"):
                vector = add("dense", source, kernel=layer.kernel[..., 0, 0], bias=layer.bias)
                add("reshape", vector, shape=(len(layer.kernel), 1, 1))
        case "conv" if np.any(pads := pads_of(layer, x)) and wants("padding as a layer"):
            padded = add("pad", source, pads=((0, 0), *pads), mode="constant", value=0.0)
            parts.append(layer.but(inputs=[padded], pads=((0, 0),) * len(pads)))
        case "batch_norm" | "scale" if wants(f"{layer.kind} in parts"):
            affine(source, 0, *scale_and_bias(layer))
        case "swish" if wants("swish in parts"):
            times_source(add("activation", source, function="sigmoid"))
        case "hard_sigmoid" if wants("hard_sigmoid in parts"):
            scalar(add("clip", scalar(source, "add", 3.0), low=0.0, high=6.0), "mul", 1 / 6)
        case "hard_swish" if wants("hard_swish in parts"):
            scalar(times_source(add("clip", scalar(source, "add", 3.0), low=0.0, high=6.0)), "div", 6.0)
        case "hard_swish" if wants("hard_swish by hard_sigmoid"):
            times_source(add("activation", source, function="hard_sigmoid"))
        case "gelu" if wants("gelu in parts"):
            erf = add("activation", scalar(source, "div", math.sqrt(2)), function="erf")
            scalar(times_source(scalar(erf, "add", 1.0)), "mul", 0.5)
        case "shuffle" if wants("shuffle in parts"):
            grouped = add("reshape", source, shape=(layer.groups, x[0] // layer.groups, *x[1:]))
            add("reshape", add("transpose", grouped, order=(1, 0, 2, 3)), shape=x)
        case "global_pool" if wants("global pooling as a reduction"):
            add("reduce", source, mode=layer.mode, axes=(1, 2), keeps=True)
        case "split" if wants("split as slices"):
            ranges = zip(layer.outputs, (range(layer.at), range(layer.at, x[layer.axis])), strict=True)
            return [Layer("slice", name, [source], axis=layer.axis, range=part) for name, part in ranges]
        case "layer_norm" | "instance_norm" if wants(f"{layer.kind} in parts"):
            axis, axes = (0, (1, 2)) if layer.kind == "instance_norm" else (len(x) - 1, (len(x) - 1,))
            mean = {"mode": "mean", "axes": axes, "keeps": True}
            centred = add("binary", source, add("reduce", source, **mean), operator="sub")
            variance = add("reduce", add("binary", centred, centred, operator="mul"), **mean)
            deviation = add("activation", scalar(variance, "add", layer.epsilon), function="sqrt")
            affine(add("binary", centred, deviation, operator="div"), axis, layer.scale, layer.bias)
    return parts and [*parts[:-1], parts[-1].but(name=layer.name)]


def _shuffled(network, spelling):
    waiting = sorted(network.layers, key=lambda layer: spelling.draw("order", layer.name))
    known, layers = set(network.inputs), []
    while waiting:
        layers.append(waiting.pop(next(i for i, layer in enumerate(waiting) if known.issuperset(layer.inputs))))
        known.update(layers[-1].outputs)
    return replace(network, layers=layers)


def respelled(network, spelling, writer):
    """The network as a converter to the writer's format might leave it."""

    def fold(host, layer):
        can_fold = host.kind in LEARNED and layer.kind in ("batch_norm", "scale")
        return can_fold and spelling.chooses("folded", layer.name, 0.6) and _folded(host, layer)

    def fuse(host, layer):
        return writer.can_fuse(host, layer) and spelling.chooses("fused", layer.name, 0.6) and host.but(fused=layer)

    def expand(layer, x):
        return _parts(layer, x, lambda way: spelling.chooses(way, layer.name, writer.ODDS.get(way, 0.35))) or [layer]

    network = _merged(network, fold)
    layers = [part for layer in network.layers for part in expand(layer, network.shapes[layer.inputs[0]])]
    network = _merged(replace(network, layers=layers), fuse)
    return _shuffled(network, spelling) if spelling.chooses("another order") else network
