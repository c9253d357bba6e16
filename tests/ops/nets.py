"""Models of no format, whose layers are lowered by functions that a test gives."""

import numpy as np

from netloupe import inference
from netloupe.catalog import Operator
from netloupe.model import Graph, Model, Node, RawData, Tensor, Value
from netloupe.rules import Semantics
from netloupe.storage import BytesSource


def weight(label, array, **options):
    dtype = str(array.dtype)
    return Tensor(
        label, array.shape, dtype, RawData(BytesSource(label, np.ascontiguousarray(array).tobytes()), dtype), **options
    )


def chain(shape, *lowerings, weights=(), attributes=None, outputs=1, dtype="float32", **conventions):
    """Each lowering is one layer, and reads the one before it. All have the same weights and attributes."""
    first, nodes, rules = Value("x", shape, dtype), [], {}
    for number, lowering in enumerate(lowerings, 1):
        name = f"layer{number}"
        rules[name] = lowering
        count = outputs if number == len(lowerings) else 1
        results = [Value(f"y{number}" + "'" * index) for index in range(count)]
        operator = Operator(name=name, kind="activation", rule=name)
        nodes.append(Node(name, name, operator, nodes[-1].outputs if nodes else [first], results, attributes, weights))
    model = Model("test", Graph("main", nodes, [first]), semantics=Semantics(lowerings=rules, **conventions))
    model.name = "test"
    inference.prepare(model)
    return model


def applying(op, *labels):
    """The lowering of a layer that is one operation, on its input and these weights."""

    def lowering(layer, graph):
        layer.ignore_weights(*layer.weight_labels)
        return graph.add_all(op, layer.input(), *(layer.weight(label) if label else None for label in labels))

    return lowering
