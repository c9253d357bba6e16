"""Models of one layer, whose inputs have the free sizes b (batch), s (new tokens), p (past) and t (total)."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from tests.convert.running import OLD_RUNTIME
from tests.onnx.builders import info, model, node, tensor

needs_recent_runtime = pytest.mark.skipif(
    tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32), reason=OLD_RUNTIME
)
QUERY, KEYS, PAST = ["b", "s", 64], ["b", "s", 32], ["b", 2, "p", 16]
BUFFER = ["b", 2, 12, 16]
TOTAL = "total"
"""As an input: t, which is read from the shape of a mask, as generative models do."""


class Stored:
    """A weight: these values, or random ones of this shape."""

    def __init__(self, *shape, values=None):
        random = np.random.default_rng(shape)
        self.values = random.normal(0, 0.5, shape).astype(np.float32) if values is None else values


def int32(*values):
    return np.array(values, np.int32)


def codes(*shape):
    return Stored(values=np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8))


def scales(*shape):
    return Stored(values=np.random.default_rng(shape).uniform(0.01, 0.05, shape).astype(np.float32))


class Case:
    """An input is a list of sizes for random floats, an array, `Stored`, `TOTAL`, or None if it is left out."""

    def __init__(self, op, inputs, outputs=1, sizes=(2, 1, 5), opset=21, domain="com.microsoft", **attributes):
        batch, new, past = sizes
        self.sizes = {"b": batch, "s": new, "p": past, "t": new + past}
        self.op, self.feed = op, []
        self._nodes, self._inputs, self._weights = [], [], []
        names = [self._operand(f"x{index}", each) for index, each in enumerate(inputs)]
        results = [f"y{index}" for index in range(outputs)]
        self._nodes.append(node(op, names, results, "layer", domain=domain, **attributes))
        typed = [*results[:3], *map(info, results[3:])] if "Attention" in op else results  # the runtime needs that
        self.proto = model(self._nodes, self._inputs, self._weights, typed, opset=opset)

    def bound(self, dim):
        return eval(dim, {}, self.sizes) if isinstance(dim, str) else dim

    @property
    def fixed_inputs(self):
        return {each.name: array.shape for each, array in zip(self._inputs, self.feed, strict=True) if array.ndim}

    def _operand(self, name, given):
        if given is None:
            return ""
        if isinstance(given, Stored):
            self._weights.append(tensor(name, given.values))
        elif given is TOTAL:
            self._nodes += [
                node("Shape", [self._operand("mask", ["t"])], ["length"]),
                node("Cast", ["length"], [name], to=TensorProto.INT32),
            ]
        elif isinstance(given, list):
            self._inputs.append(info(name, given))
            random = np.random.default_rng(len(self.feed))
            self.feed.append(random.normal(size=[self.bound(dim) for dim in given]).astype(np.float32))
        else:
            self._inputs.append(info(name, given.shape, helper.np_dtype_to_tensor_dtype(given.dtype)))
            self.feed.append(given)
        return name
