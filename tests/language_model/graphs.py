"""One small ONNX decoder in the many ways in which exporters keep its cache and mask its attention."""

import numpy as np
from onnx import TensorProto

from tests.onnx.builders import graph, info, model, node, tensor

LAYERS, HEADS, SIZE, VOCABULARY = 2, 2, 8, 40
WIDTH = HEADS * SIZE
WINDOW, ROOM = 4, 10
EACH_TOKEN = LAYERS * 4 * WIDTH * WIDTH + WIDTH * VOCABULARY
"""The MACs with weights: four projections in each layer, and the head."""
EACH_PAIR = LAYERS * 2 * WIDTH


class Decoder:
    """`cache` is "append", "stacked" (keys with values), "window", "scatter" (of fixed size), or "" for none.

    `mask` is "triangle", "positions", "stored", "band" (an encoder's), or "" for none.
    """

    def __init__(self, cache="", mask="", *, length="length", past="past", batch="batch", width=VOCABULARY, scope=""):
        self.nodes, self.weights, self.scope = [], [], scope
        self.cache, self.batch, self.past = cache, batch, past
        self.inputs, self.outputs = [info("ids", [batch, length], TensorProto.INT64)], [f"{scope}logits"]
        if cache == "scatter":
            self.inputs.append(info("places", [batch, HEADS, length, SIZE], TensorProto.INT64))
        x = self.add("Gather", np.ones((VOCABULARY, WIDTH)), "ids")
        added = self.mask(mask, length)
        for layer in range(LAYERS):
            query, key, value = (self.by_head(self.dense(x)) for _ in range(3))
            key, value = self.remember(layer, key, value)
            scores = self.add("MatMul", query, self.add("Transpose", key, perm=[0, 1, 3, 2]))
            shares = self.add("Softmax", self.add("Add", scores, added) if added else scores)
            y = self.add("Transpose", self.add("MatMul", shares, value), perm=[0, 2, 1, 3])
            x = self.add("Add", x, self.dense(self.add("Reshape", y, [0, 0, WIDTH])))
        self.add("MatMul", x, np.ones((WIDTH, width)), name=self.outputs[0])

    def add(self, op, *inputs, name=None, **attributes):
        name = name or f"{self.scope}{op}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{index}" for index, x in enumerate(inputs)]
        self.weights += [tensor(own, x) for own, x in zip(names, inputs, strict=True) if not isinstance(x, str)]
        self.nodes.append(node(op, names, [name], name, **attributes))
        return name

    def dense(self, x):
        return self.add("MatMul", x, np.eye(WIDTH))

    def by_head(self, x):
        return self.add("Transpose", self.add("Reshape", x, [0, 0, HEADS, SIZE]), perm=[0, 2, 1, 3])

    def mask(self, kind, length):
        if kind == "stored":
            return self.add("Identity", np.triu(np.full((length, length), -1e9), 1))
        size = self.add("Shape", "ids", start=1)
        if kind == "triangle":
            return self.add("Trilu", self.add("Expand", -1e9, self.add("Concat", size, size, axis=0)), 1)
        if not kind:
            return None
        keys = self.add("Range", 0, self.add("Squeeze", size), 1)
        distance = self.add("Sub", keys, self.add("Unsqueeze", keys, [1]))
        seen = ("LessOrEqual", self.add("Abs", distance), 2) if kind == "band" else ("LessOrEqual", distance, 0)
        return self.add("Where", self.add(*seen), 0.0, -1e9)

    def remember(self, layer, key, value):
        if self.cache == "stacked":
            past = self.take(f"past{layer}", [2, self.batch, HEADS, self.past, SIZE])
            both = [self.add("Concat", self.add("Gather", past, i), new, axis=2) for i, new in enumerate((key, value))]
            self.give(f"present{layer}", "Concat", *(self.add("Unsqueeze", each, [0]) for each in both), axis=0)
            return both
        return [self.keep(f"{layer}{name}", new) for name, new in (("k", key), ("v", value))]

    def keep(self, name, new):
        if not self.cache:
            self.outputs += [new] * bool(self.scope)
            return new
        past = self.take(f"past{name}", [self.batch, HEADS, ROOM if self.cache == "scatter" else self.past, SIZE])
        if self.cache == "scatter":
            return self.give(f"present{name}", "ScatterElements", past, "places", new, axis=2)
        if self.cache == "append":
            return self.give(f"present{name}", "Concat", past, new, axis=2)
        joined = self.add("Concat", past, new, axis=2)
        self.give(f"present{name}", "Slice", joined, [-WINDOW], [2**62], [2])
        return joined

    def take(self, name, shape):
        self.inputs.append(info(name, shape))
        return name

    def give(self, name, *operation, **attributes):
        self.outputs.append(self.scope + name)
        return self.add(*operation, name=self.scope + name, **attributes)

    def model(self):
        return model(self.nodes, self.inputs, self.weights, self.outputs)


def merged():
    """As Optimum writes it: an If chooses between the decoder with a cache and that without."""
    later, first = Decoder("append", scope="later/"), Decoder(mask="triangle", scope="first/")
    branches = {
        name: graph(each.nodes, [], each.weights, each.outputs, name)
        for name, each in (("then_branch", later), ("else_branch", first))
    }
    outputs = [name.removeprefix("later/") for name in later.outputs]
    switch = info("use_cache_branch", [1], TensorProto.BOOL)
    return model([node("If", [switch.name], outputs, **branches)], [*later.inputs, switch])


def feed(proto, new, past):
    """Arrays for one sequence."""

    def array(value):
        sizes = {"batch": 1, "length": new, "past": past}
        shape = [dim.dim_value or sizes[dim.dim_param] for dim in value.type.tensor_type.shape.dim]
        types = {TensorProto.INT64: np.int64, TensorProto.BOOL: bool}
        return np.ones(shape, types.get(value.type.tensor_type.elem_type, np.float32))

    return {value.name: array(value) for value in proto.graph.input}
