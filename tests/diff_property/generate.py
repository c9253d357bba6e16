"""Random networks, and copies of them with one edit."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tests.diff_property.network import InvalidError, Layer, Network, output_shapes, require
from tests.diff_property.random_layers import JOINS, MAKERS, RANKS

KINDS = list(MAKERS)
EDITS = ("setting", "weight", "operand order", "connection")
COMMON_KINDS = ["conv"] * 6 + ["activation", "binary"] * 3 + ["concat", "pool", "global_pool"]
FOLLOWERS = ("batch_norm", "batch_norm", "scale", "activation", "activation", "clip", "leaky_relu")
"""What converters fold or fuse into the convolution or dense layer before it."""
MAX_ELEMENTS = 800


def _input_shape(rng):
    channels, height, width = rng.choice([3, 4, 6, 8]), rng.randint(4, 7), rng.randint(4, 7)
    maps = [(channels, height, width), (channels, height, height)]
    return rng.choice([*maps * 3, (4, 4, 4), (6, 6, 6), (channels, width), (5, 5)])


def _divides_by_a_value(layer):
    """Near zero, such a quotient would magnify the runtimes' rounding without bound."""
    return layer.settings.get("operator") == "div" and layer.settings.get("constant_first", True)


def _random_layer(rng, kind, name, shapes, unread):
    """It mostly continues a branch, and otherwise starts a new one."""
    source = rng.choice(unread if rng.random() < 0.8 else list(shapes))
    require(len(shapes[source]) in RANKS[kind])
    inputs = [source]
    if kind in JOINS:
        inputs.insert(rng.randint(0, 1), rng.choice([*shapes, *unread * 3]))
        require(inputs[0] != inputs[1] and len(shapes[inputs[0]]) == len(shapes[inputs[1]]))
    layer = Layer(kind, name, inputs, **MAKERS[kind](rng, shapes[inputs[0]]))
    require(not _divides_by_a_value(layer))
    return layer


def random_network(rng, wanted, can_write):
    """3 to 12 layers, one of them of the wanted kind, that `can_write(layer, *shapes)`. May raise InvalidError."""
    inputs = {"x": _input_shape(rng)}
    if rng.random() < 0.15:
        inputs["y"] = rng.choice([inputs["x"], _input_shape(rng)])
    shapes, unread, layers, count = dict(inputs), list(inputs), [], rng.randint(3, 12)
    for _ in range(40 * count):
        kinds = KINDS + COMMON_KINDS + [*JOINS] * 12 * (len(unread) - 1)
        if layers and layers[-1].kind in ("conv", "deconv", "dense", "batch_norm"):
            kinds += FOLLOWERS * 8
        kinds += [wanted] * 20 * all(layer.kind != wanted for layer in layers)
        with suppress(InvalidError):
            layer = _random_layer(rng, rng.choice(kinds), f"v{len(layers)}", shapes, unread)
            given = [shapes[name] for name in layer.inputs]
            made = output_shapes(layer, *given)
            require(math.prod(made[0]) <= MAX_ELEMENTS and can_write(layer, *given))
            shapes.update(zip(layer.outputs, made, strict=True))
            unread = [name for name in unread if name not in layer.inputs] + list(layer.outputs)
            layers.append(layer)
        if len(layers) == count:
            break
    require(len(layers) == count and any(layer.kind == wanted for layer in layers))
    require(len(unread) <= rng.choice([1, 1, 2]) and not inputs.keys() & unread)
    return Network(inputs, layers, unread)


@dataclass(frozen=True)
class Mutation:
    network: Network
    kind: str
    """Of the layer that was edited."""
    edit: str
    text: str
    keeps_shapes: bool


def _edited(rng, network, layer, edit):
    """The one attribute of the layer that changes, its new value, and the change in words."""
    if edit == "setting":
        other = MAKERS[layer.kind](rng, network.shapes[layer.inputs[0]])
        keys = [key for key, value in layer.settings.items() if key != "bias" and other[key] != value]
        require(keys)
        key = rng.choice(keys)
        return key, other[key], f"{key} {layer.settings[key]} → {other[key]}"
    if edit == "weight":
        require(layer.weights)
        key = rng.choice(list(layer.weights))
        array = layer.weights[key].copy()
        index = tuple(map(rng.randrange, array.shape))
        array[index] += rng.uniform(0.3, 1) * np.abs(array).max()
        return key, array, f"{key}{list(index)} {layer.weights[key][index]:.3g} → {array[index]:.3g}"
    inputs = layer.inputs[::-1]
    if edit == "connection":
        old, names = rng.choice(layer.inputs), list(network.shapes)
        new = rng.choice(names[: names.index(layer.name)])
        # No layer loses its last reader, and no output gains one: either would be a second change.
        require(network.shapes[new] == network.shapes[old] and network.readers(old) > 1 and network.readers(new))
        inputs = tuple(new if name == old else name for name in layer.inputs)
    require(inputs != layer.inputs)
    return "inputs", inputs, f"inputs {', '.join(layer.inputs)} → {', '.join(inputs)}"


def mutate(rng, network, wanted, can_write):
    """One edit to a layer of the wanted kind (None for any). It mostly keeps all shapes. May raise InvalidError."""
    may_resize = rng.random() < 0.1 or wanted in ("reshape", "split")
    for _ in range(60):
        layer = rng.choice([layer for layer in network.layers if wanted in (None, layer.kind)])
        (edit,) = rng.choices(EDITS, [6, 1, 2, 2])
        with suppress(InvalidError):
            key, value, text = _edited(rng, network, layer, edit)
            edited = layer.but(**{key: value})
            shape, *_ = output_shapes(edited, *map(network.shapes.get, edited.inputs))
            require(len(shape) == len(network.shapes[layer.name]))
            layers = [edited if other is layer else other for other in network.layers]
            mutant = replace(network, layers=layers)
            require(may_resize or mutant.shapes == network.shapes)
            require(all(can_write(other, *map(mutant.shapes.get, other.inputs)) for other in layers))
            return Mutation(mutant, layer.kind, edit, f"{layer.name}: {text}", mutant.shapes == network.shapes)
    raise InvalidError
