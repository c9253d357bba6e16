"""Random settings and weights for each kind of layer, given the shape `x` of its first input."""

import itertools
import math

import numpy as np

MAKERS = {}
RANKS = {}
"""By kind, the ranks of the inputs that it takes."""
JOINS = ("binary", "concat", "matmul")
OPERATORS = ("add", "sub", "mul", "div", "max", "min")
FUNCTIONS = ("relu", "relu", "sigmoid", "tanh", "swish", "hard_swish", "hard_sigmoid", "gelu")


def maker(*ranks):
    def register(make):
        MAKERS[make.__name__], RANKS[make.__name__] = make, ranks or (1, 2, 3)
        return make

    return register


def normal(rng, *shape, inputs=4):
    return (np.random.default_rng(rng.getrandbits(32)).normal(size=shape) / math.sqrt(inputs)).astype(np.float32)


def positive(rng, *shape):
    return np.exp(normal(rng, *shape, inputs=8))


def each(rng, axes, *choices):
    """A choice for each of the axes; often the same for all."""
    picks = [rng.choice(choices) for _ in axes]
    return tuple(picks if rng.random() < 0.5 else picks[:1] * len(picks))


def flag(rng):
    return rng.random() < 0.5


def _pads(rng, axes):
    return each(rng, axes, (0, 0), (0, 0), (1, 1), (1, 1), (0, 1), (1, 0), (2, 0), (2, 2))


def _learned(rng, outputs, *inputs):
    kernel = normal(rng, outputs, *inputs, inputs=math.prod(inputs))
    return {"kernel": kernel, "bias": normal(rng, outputs) if rng.random() < 0.8 else None}


def _affine(rng, count):
    return {"scale": positive(rng, count), "bias": normal(rng, count)}


def _norm(rng, count):
    return _affine(rng, count) | {"epsilon": rng.choice([1e-5, 1e-5, 0.1, 0.5])}


def _recurrent(rng, x, gates):
    """Gates are in ncnn's order: input, forget, output, cell; or reset, update, new. A GRU's last has two biases."""
    direction, width = rng.choice(["forward", "reverse", "both"]), rng.choice([3, x[1]])
    count = 1 + (direction == "both")
    shapes = {"kernel": (gates, width, x[1]), "recurrence": (gates, width, width), "bias": (4, width)}
    return {name: normal(rng, count, *shape) for name, shape in shapes.items()} | {"direction": direction}


@maker(2, 3)
def conv(rng, x):
    groups = rng.choice([1, 1, x[0], 2 - x[0] % 2])
    outputs = rng.choice([x[0], x[0], groups * rng.randint(1, 2) if groups > 1 else rng.choice([3, 4, 6, 8])])
    if max(x[1:]) == 1:
        ones, pads = x[1:], ((0, 0),) * len(x[1:])
        return _learned(rng, outputs, x[0], *ones) | {"groups": 1, "stride": ones, "dilation": ones, "pads": pads}
    window = {"stride": each(rng, x[1:], 1, 1, 1, 2), "dilation": each(rng, x[1:], 1, 1, 1, 2)}
    window["pads"] = "same" if rng.random() < 0.4 else _pads(rng, x[1:])
    return _learned(rng, outputs, x[0] // groups, *each(rng, x[1:], 1, 2, 3, 3)) | window | {"groups": groups}


@maker(3)
def deconv(rng, x):
    window = {"stride": each(rng, "hw", 1, 2, 2), "pads": each(rng, "hw", (0, 0), (0, 1), (1, 0), (1, 1))}
    return _learned(rng, rng.choice([2, 4, x[0]]), x[0], *each(rng, "hw", 2, 3)) | window


@maker()
def dense(rng, x):
    return _learned(rng, rng.choice([4, 6, x[0]]), math.prod(x))


@maker(2)
def linear(rng, x):
    return _learned(rng, rng.choice([4, 5, x[1]]), x[1])


@maker(2, 3)
def matmul(rng, x):
    return {"transposes": flag(rng)}


@maker(2)
def lstm(rng, x):
    return _recurrent(rng, x, 4)


@maker(2)
def gru(rng, x):
    return _recurrent(rng, x, 3)


@maker()
def batch_norm(rng, x):
    return _norm(rng, x[0]) | {"mean": normal(rng, x[0]), "variance": positive(rng, x[0])}


@maker()
def scale(rng, x):
    return _affine(rng, x[0])


@maker()
def layer_norm(rng, x):
    return _norm(rng, x[-1])


@maker(3)
def instance_norm(rng, x):
    return _norm(rng, x[0])


@maker()
def l2_norm(rng, x):
    return {"axis": rng.choice([0, len(x) - 1])}


@maker(3)
def lrn(rng, x):
    choices = {"size": (3, 5), "alpha": (0.3, 1.5), "beta": (0.5, 0.75), "offset": (1.0, 2.0)}
    return {name: rng.choice(values) for name, values in choices.items()}


@maker(3)
def pool(rng, x):
    window = {"window": each(rng, "hw", 2, 3), "stride": each(rng, "hw", 1, 2)}
    window["pads"] = "same" if rng.random() < 0.3 else _pads(rng, "hw")
    return window | {"mode": rng.choice(["max", "mean"]), "counts_padding": flag(rng), "ceil": flag(rng)}


@maker(3)
def global_pool(rng, x):
    return {"mode": rng.choice(["max", "mean", "mean"])}


@maker(2, 3)
def reduce(rng, x):
    axes = tuple(sorted(rng.sample(range(len(x)), rng.randint(1, len(x) - 1))))
    return {"mode": rng.choice(["mean", "sum", "max", "min"]), "axes": axes, "keeps": flag(rng)}


@maker()
def softmax(rng, x):
    return {"axis": rng.randrange(len(x))}


@maker()
def activation(rng, x):
    return {"function": rng.choice(FUNCTIONS)}


@maker()
def leaky_relu(rng, x):
    return {"slope": rng.choice([0.01, 0.1, 0.2])}


@maker()
def elu(rng, x):
    return {"alpha": rng.choice([1.0, 1.0, 0.5])}


@maker()
def prelu(rng, x):
    return {"slopes": normal(rng, x[0])}


@maker()
def clip(rng, x):
    return {"low": rng.choice([0.0, 0.0, -1.0, -0.5]), "high": rng.choice([6.0, 1.0, 0.75])}


@maker()
def binary(rng, x):
    return {"operator": rng.choice(OPERATORS)}


@maker()
def scalar(rng, x):
    return binary(rng, x) | {"value": rng.choice([-1.5, -0.25, 0.5, 2.0]), "constant_first": flag(rng)}


@maker()
def constant(rng, x):
    operand = positive(rng, *(rng.choice([1, size, size]) for size in x))
    return binary(rng, x) | {"operand": operand, "constant_first": flag(rng)}


@maker(2, 3)
def pad(rng, x):
    pads = (rng.choice([(0, 0), (0, 0), (0, 0), (0, 2), (1, 1)]), *each(rng, x[1:], (1, 1), (0, 1), (1, 0), (2, 0)))
    mode = rng.choice(["constant", "constant", "reflect", "edge"])
    return {"pads": pads, "mode": mode, "value": rng.choice([0.0, 0.0, 0.5, -1.0])}


@maker()
def slice(rng, x):
    axis, start = rng.randrange(len(x)), rng.randint(0, 2)
    stop = x[axis] - rng.randint(start == 0, 2)
    return {"axis": axis, "range": range(start, stop, rng.choice([1, 1, 1, 2]))}


@maker()
def split(rng, x):
    axis = rng.choice([0, rng.randrange(len(x))])
    return {"axis": axis, "at": rng.choice([x[axis] // 2, x[axis] // 2, 1])}


@maker()
def concat(rng, x):
    return {"axis": rng.choice([0, rng.randrange(len(x))])}


@maker(2, 3)
def transpose(rng, x):
    return {"order": rng.choice(list(itertools.permutations(range(len(x))))[1:])}


@maker()
def reshape(rng, x):
    count = math.prod(x)
    shapes = [(count,), (x[0], count // x[0]), (count // x[-1], x[-1]), x[::-1], (x[0], 1, count // x[0])]
    return {"shape": rng.choice([shape for shape in shapes if shape != x])}


@maker(3)
def shuffle(rng, x):
    return {"groups": rng.randint(2, 4)}


@maker(3)
def depth_to_space(rng, x):
    return {"mode": rng.choice(["DCR", "CRD"])}


@maker(3)
def resize(rng, x):
    mode = rng.choice(["nearest", "half_pixel", "align_corners"])
    return {"mode": mode, "factors": rng.choice([(2, 2), (2, 2), (1, 2), (3, 2)])}
