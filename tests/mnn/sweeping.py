"""Registering small models that sweep an operator's settings. Each is a function that adds layers to a net."""

from itertools import product

import numpy as np

from tests.mnn.writing import CATALOG, Net, noise

CASES = {}


def sweep(**choices):
    """Registers the function once for each combination."""

    def register(function):
        for values in product(*choices.values()):
            settings = dict(zip(choices, values, strict=True))
            name = "-".join([function.__name__, *map(str, values)]).replace(" ", "")
            CASES[name] = lambda settings=settings: _built(function, settings)

    return register


def _built(function, settings):
    net = Net(settings.pop("layout", "NCHW"))
    outputs = function(net, **settings)
    return net.returns(*(outputs if isinstance(outputs, list) else [outputs]))


def enum_names(op, attribute):
    return list(CATALOG.get(op).attribute_by_name[attribute].enum.values())


def image(net, *shape):
    return net.given(noise(*(shape or (2, 5, 11, 8))), "NC4HW4")


def whole(*shape, low=-9, high=9, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(np.int32)
