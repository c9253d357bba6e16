"""Small Core ML networks and classical models. Field numbers come from the catalogue, which another test checks."""

import struct
from collections import defaultdict

import numpy as np

from netloupe.formats.coreml.catalog import AttributeExtra, OperatorExtra, WeightExtra, own_catalog
from tests.coreml.messages import array, dictionary, image, model, number, package, pipeline
from tests.wire.encoding import field, packed, varint

NETWORK, CLASSIFIER = 500, 403


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def floats(values):
    return field(1, np.asarray(values, "<f4").tobytes())


def halves(values):
    return field(2, np.asarray(values, "<f2").tobytes())


def codes(values, bits, scales=None, biases=(), table=None, signed=False):
    """A quantised weight. Codes are packed from the highest bit on."""
    digits = "".join(f"{int(code) % 256:0{bits}b}" for code in np.ravel(values))
    data = int(digits + "0" * (-len(digits) % 8), 2).to_bytes(-(-len(digits) // 8), "big")
    method = (
        field(101, packed(1, scales, "f") + packed(2, biases, "f")) if scales else field(102, packed(1, table, "f"))
    )
    return field(31 if signed else 30, data) + field(40, field(1, bits) + method)


def _activation(stated):
    name, *numbers = (stated,) if isinstance(stated, str) else stated
    settings = b"".join(field(index + 1, float(value)) for index, value in enumerate(numbers))
    return field(OperatorExtra.of(own_catalog().get(name)).activation, settings)


def _attribute(attribute, value):
    key, kind = attribute.id, attribute.type
    if attribute.enum and isinstance(value, str):
        value = next(int(each) for each, name in attribute.enum.items() if name == value)
    if kind == "labels":
        return field(key, field(1, *value)) if isinstance(value[0], str) else field(key + 1, packed(1, value))
    writers = {
        "oneof": lambda: field(value, b""),
        "float32": lambda: field(key, float(value)),
        "float64": lambda: varint(key << 3 | 1) + struct.pack("<d", value),
        "float32[]": lambda: packed(key, value, "f"),
        "float64[]": lambda: packed(key, value, "d"),
        "int64[]": lambda: packed(key, value),
        "bool[]": lambda: packed(key, value),
        "borders": lambda: field(key, field(10, *(field(1, a) + field(2, b) for a, b in (value[:2], value[2:])))),
        "activation[]": lambda: field(key, *map(_activation, value)),
        "columns": lambda: field(key, *(field(1, name) + field(2, size) for name, size in value)),
    }
    return writers.get(kind, lambda: field(key, value))()


def _nested(parts):
    """Fields, each with the path to its message. A step is a field's number, and which occurrence it is."""
    inner = defaultdict(list)
    for path, data in parts:
        if path:
            inner[path[0]].append((path[1:], data))
    own = b"".join(data for path, data in parts if not path)
    return own + b"".join(field(key, _nested(inner[key, index])) for key, index in sorted(inner))


def settings(op, **stated):
    """An operator's message. A weight is an array, or the bytes of a `WeightParams`."""
    operator, parts = own_catalog().get(op), []
    weights = {weight.name: WeightExtra.of(weight) for weight in operator.weights}
    for name, value in stated.items():
        if name in weights:
            path = [(key, weights[name].occurrence * (depth == 0)) for depth, key in enumerate(weights[name].path)]
            parts.append((path, value if isinstance(value, bytes) else floats(value)))
        else:
            attribute = operator.attribute_by_name[name]
            parts.append(([(key, 0) for key in AttributeExtra.of(attribute).within], _attribute(attribute, value)))
    return _nested(parts)


def raw_layer(kind, message, inputs=("x",), outputs=("y",), name=""):
    return (
        field(1, name or "_".join(outputs) or "control") + field(2, *inputs) + field(3, *outputs) + field(kind, message)
    )


def layer(op, inputs=("x",), outputs=("y",), name="", **stated):
    extra, message = OperatorExtra.of(own_catalog().get(op)), settings(op, **stated)
    if extra.layer is None:
        return raw_layer(130, field(extra.activation, message), inputs, outputs, name)
    return raw_layer(extra.layer, message, inputs, outputs, name)


def constant(name, values):
    values = np.atleast_1d(values)
    return layer("LoadConstantND", (), [name], shape=values.shape, data=values)


def branch(condition, then, otherwise=()):
    return raw_layer(605, field(1, field(1, *then)) + field(2, field(1, *otherwise)), [condition], (), "branch")


def loop(body, most=0, count=None, condition=(), flag=""):
    message = (
        field(1, most) + field(4, field(1, *body)) + (field(2, flag) + field(3, field(1, *condition)) if flag else b"")
    )
    return raw_layer(615, message, [count] if count else (), (), "loop")


def custom(class_name, weights=(), **parameters):
    def value(stated):
        return field({str: 20, int: 30, bool: 50}[type(stated)], stated)

    entries = (field(1, key) + field(2, value(stated)) for key, stated in parameters.items())
    return raw_layer(500, field(10, class_name) + field(20, *map(floats, weights)) + field(30, *entries))


def network(layers, inputs, outputs=("y",), five_axes=False, more=b"", kind=NETWORK, **described):
    """`inputs` is features, or shapes by name. An output is a feature or a name. `more` has further fields."""
    inputs = [array(name, shape) for name, shape in inputs.items()] if isinstance(inputs, dict) else inputs
    outputs = [array(each) if isinstance(each, str) else each for each in outputs]
    body = field(1, *layers) + (b"" if five_axes else field(5, 1) + field(6, 1)) + more
    return model(kind, body, inputs, outputs, version=3 if five_axes else 5, **described)


def predicts(label, probabilities=""):
    return field(11, label) + field(12, probabilities)


def rows(key, matrix, inner=1, code="d"):
    return field(key, *(packed(inner, row, code) for row in np.asarray(matrix, float).tolist()))


def classical(op, inputs, outputs, more=b"", described=b"", **stated):
    kind = OperatorExtra.of(own_catalog().get(op)).model
    return model(kind, settings(op, **stated) + more, inputs, outputs, version=1, described=described)


def lstm_weights(features, width, side="", peepholes=False):
    shapes = {"WeightMatrix": (width, features), "RecursionMatrix": (width, width), "BiasVector": (width,)}
    shapes |= {"PeepholeVector": (width,)} if peepholes else {}
    gates = ("inputGate", "forgetGate", "blockInput", "outputGate")
    names = [gate + what for gate in gates for what in shapes if gate + what != "blockInputPeepholeVector"]
    return {
        (side + name[0].upper() + name[1:] if side else name): noise(*shape, seed=seed + 20 * bool(side))
        for seed, name in enumerate(names)
        for what, shape in shapes.items()
        if name.endswith(what)
    }


def image_classifier(labels=("cat", "dog")):
    """Of version 3, with preprocessing and a 3-bit filter."""
    table = [-1, -0.5, -0.25, 0, 0.125, 0.25, 0.5, 1]
    filters = codes(np.arange(2 * 3 * 3 * 3) * 5 % 8, 3, table=table)
    layers = [
        layer("Convolution", ["image"], ["conv"], outputChannels=2, kernelChannels=3, padding="same", weight=filters),
        layer("ReLU", ["conv"], ["relu"]),
        layer("Pooling", ["relu"], ["pool"], type="AVERAGE", globalPooling=True),
        layer("Softmax", ["pool"], ["scores"]),
    ]
    scaler = settings("ImageScaler", channelScale=0.5, redBias=-1, greenBias=-2, blueBias=-3)
    more = field(2, field(1, "image") + field(10, scaler)) + settings_of_labels(labels)
    outputs = [dictionary("scores"), number("label", "string" if isinstance(labels[0], str) else "int64")]
    return network(
        layers, [image("image", 4, 5, "BGR")], outputs, True, more, CLASSIFIER, described=predicts("label", "scores")
    )


def settings_of_labels(labels):
    return field(100, field(1, *labels)) if isinstance(labels[0], str) else field(101, packed(1, labels))


def counting_loop(most=0):
    """Doubles x while its sum is below 20."""
    condition = [layer("ReduceSum", ["v"], ["sum"], reduceAll=True), layer("LessThan", ["sum"], ["go"], alpha=20)]
    body = [layer("MultiplyBroadcastable", ["v", "two"], ["w"]), layer("Copy", ["w"], ["v"], "again")]
    layers = [constant("two", 2), layer("Copy", ["x"], ["v"]), loop(body, most, None, condition, "go")]
    return [*layers, layer("Copy", ["v"], ["y"])]


def linear_pipeline():
    vectorizer = classical(
        "FeatureVectorizer",
        [number("a"), array("b", [2], "float64")],
        [array("v", [3], "float64")],
        inputList=[("a", 1), ("b", 2)],
    )
    scaler = classical(
        "Scaler", [array("v", [3])], [array("v", [3])], packed(1, [1, 2, 3], "d") + packed(2, [2, 2, 0.5], "d")
    )
    outputs = [number("label", "int64"), dictionary("p", "int64")]
    weights = rows(1, [[0.5, -1, 2]]) + packed(2, [0.25], "d")
    last = classical("GLMClassifier", [array("v", [3])], outputs, weights, predicts("label", "p"), classLabels=[7, 9])
    inputs = [number("a"), array("b", [2], "float64")]
    inner = pipeline([vectorizer, scaler], inputs, [array("v", [3])], names=["join", "scale"])
    return pipeline([inner, last], inputs, outputs, kind=200)


def samples():
    from tests.coreml.program.builders import samples as programs

    lstm = layer(
        "UniDirectionalLSTM",
        inputVectorSize=3,
        outputVectorSize=2,
        activations=["Sigmoid", "Tanh", "Tanh"],
        hasBiasVectors=True,
        **lstm_weights(3, 2),
    )
    dense = {"inputChannels": 3, "outputChannels": 2, "hasBias": True, "bias": halves([1, 2])}
    mixed = [
        layer("InnerProduct", ["x"], ["a"], weight=codes([1, 2, 3, 4, 5, 6], 4, [0.5, 2], [-1, 0]), **dense),
        layer("GetShape", ["a"], ["sizes"]),
        layer("ReshapeDynamic", ["a", "sizes"], ["b"]),
        layer("SliceStatic", ["b"], ["c"], beginIds=[0, 1], endIds=[1, 2], strides=[1, 1], squeezeMasks=[0, 1]),
        branch("c", [layer("Sigmoid", ["b"], ["d"])], [layer("SoftmaxND", ["b"], ["d"], axis=-1)]),
        layer("ConcatND", ["d", "x"], ["y"], axis=1),
    ]
    leaves = field(1, field(1, *(field(1, tree) + field(3, 6) for tree in (0, 1))))
    files = {
        "classifier": image_classifier(),
        "recurrent": network([lstm], {"x": [3]}, [array("y", [2])], five_axes=True),
        "mixed": network(mixed, [array("x", [1, 3], ranges=[(1, 4), (3, 3)])]),
        "loop": network(counting_loop(3), {"x": [2]}),
        "custom": network([custom("Swish", [[1.0, 2.0]], mode="fast", size=2)], {"x": [2]}),
        "pipeline": linear_pipeline(),
        "trees": classical("TreeEnsembleRegressor", [array("x", [2])], [number("y")], leaves),
    }
    cases = {name: {"net.mlmodel": data} for name, data in files.items()}
    return cases | {"package": package(files["recurrent"])} | programs()
