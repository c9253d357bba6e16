"""Writing Keras's files with h5py and json, as each version lays them out."""

import io
import json
import zipfile

import h5py
import numpy as np

from tests.dlc.builders import archive


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def layer(class_name, name, *calls, module=None, **config):
    """A layer of any version. `calls` are its `inbound_nodes`."""
    entry = {"class_name": class_name, "name": name, "config": {"name": name, "trainable": True, **config}}
    return entry | {"inbound_nodes": list(calls)} | ({"module": module} if module else {})


def reads(*sources, **keywords):
    """A call of Keras 2. A source is a layer's name, or (name, call, output)."""
    return [[*((source, 0, 0) if isinstance(source, str) else source), keywords] for source in sources]


def tensor(name, call=0, output=0, shape=None):
    """An argument of a call of Keras 3."""
    config = {"shape": shape, "dtype": "float32", "keras_history": [name, call, output]}
    return {"class_name": "__keras_tensor__", "config": config}


def call(*arguments, **keywords):
    return {"args": list(arguments), "kwargs": keywords}


def operation(class_name, name, *arguments, **config):
    entry = layer(class_name, name, call(*arguments), module="keras.src.ops.numpy", **config)
    del entry["config"]["trainable"]
    return entry


def function(name, *calls):
    return layer("TFOpLambda", f"tf.{name}", *calls, function=name)


def input_3(name, *shape, dtype="float32"):
    return layer("InputLayer", name, batch_shape=[None, *shape], dtype=dtype)


def input_2(name, *shape, dtype="float32"):
    return layer("InputLayer", name, batch_input_shape=[None, *shape], dtype=dtype)


def sequential(*layers, name="net", calls=()):
    return layer("Sequential", name, *calls, layers=list(layers))


def functional(layers, inputs, outputs, name="net", calls=()):
    sides = ([[item, 0, 0] if isinstance(item, str) else list(item) for item in side] for side in (inputs, outputs))
    return layer("Functional", name, *calls, layers=layers, input_layers=next(sides), output_layers=next(sides))


def hdf5(write):
    """The bytes of a file that `write` fills."""
    data = io.BytesIO()
    with h5py.File(data, "w") as file:
        write(file)
    return data.getvalue()


def write_lists(group, weights, **storage):
    """`weights` has, by layer, arrays by name."""
    group.attrs["layer_names"] = np.array([name.encode() for name in weights])
    for name, arrays in weights.items():
        own = group.create_group(name)
        own.attrs["weight_names"] = np.array([path.encode() for path in arrays])
        for path, array in arrays.items():
            own.create_dataset(path, data=array, **storage)


def weights_2(weights, **storage):
    return hdf5(lambda file: write_lists(file, weights, **storage))


def whole_2(model, weights, version="2.15.0", change=None, **storage):
    def write(file):
        file.attrs.update(model_config=json.dumps(model), keras_version=version, backend="tensorflow")
        write_lists(file.create_group("model_weights"), weights, **storage)
        if change:
            change(file)

    return hdf5(write)


def weights_3(groups):
    """`groups` has a list of arrays for each path below `layers`."""

    def write(file):
        file.create_group("vars")
        for path, arrays in groups.items():
            own = file.create_group(f"layers/{path}/vars")
            for index, array in enumerate(arrays):
                own[str(index)] = array

    return hdf5(write)


def members_3(model, groups, version="3.10.0"):
    metadata = json.dumps({"keras_version": version}).encode()
    return {"metadata.json": metadata, "config.json": json.dumps(model).encode(), "model.weights.h5": weights_3(groups)}


def whole_3(model, groups, version="3.10.0", method=zipfile.ZIP_STORED):
    return archive(members_3(model, groups, version), method)


def tfjs(model, arrays):
    listed = [{"name": name, "shape": list(array.shape), "dtype": "float32"} for name, array in arrays.items()]
    document = {
        "format": "layers-model",
        "modelTopology": {"keras_version": "2.15.0", "model_config": model},
        "weightsManifest": [{"paths": ["group1-shard1of1.bin"], "weights": listed}],
    }
    return {"model.json": json.dumps(document), "group1-shard1of1.bin": b"".join(a.tobytes() for a in arrays.values())}


KERNEL, BIAS, MATRIX = noise(3, 3, 2, 4), noise(4), noise(4, 3)
NORM = [noise(4, seed=1), noise(4, seed=2), noise(4, seed=3), abs(noise(4, seed=4)) + 0.5]
NORM_LABELS = ("gamma", "beta", "moving_mean", "moving_variance")
CLASSIFIER_GROUPS = {"conv2d": [KERNEL, BIAS], "batch_normalization": NORM, "dense": [MATRIX]}
CLASSIFIER_LISTS = {
    "conv": {"conv/kernel:0": KERNEL, "conv/bias:0": BIAS},
    "norm": {f"norm/{label}:0": array for label, array in zip(NORM_LABELS, NORM, strict=True)},
    "head": {"head/kernel:0": MATRIX},
}


def classifier(first=input_3):
    return sequential(
        first("image", 5, 5, 2),
        layer("Conv2D", "conv", filters=4, kernel_size=[3, 3], activation="relu"),
        layer("BatchNormalization", "norm", axis=-1, epsilon=0.001),
        layer("GlobalAveragePooling2D", "pool"),
        layer("Dense", "head", units=3, use_bias=False, activation="softmax"),
    )


def classifier_1():
    window = {"nb_filter": 4, "nb_row": 3, "nb_col": 3, "border_mode": "valid", "dim_ordering": "tf", "bias": True}
    layers = [
        layer("Convolution2D", "conv", batch_input_shape=[None, 5, 5, 2], activation="relu", **window),
        layer("BatchNormalization", "norm", axis=-1, epsilon=0.001, mode=0),
        layer("GlobalAveragePooling2D", "pool", dim_ordering="tf"),
        layer("Dense", "head", output_dim=3, bias=False, activation="softmax"),
    ]
    return {"class_name": "Sequential", "config": layers, "keras_version": "1.2.2"}


def siamese():
    """Keras 2: a nested model that is called twice, and calls of TensorFlow."""
    layers = [
        input_2("inner", 4),
        layer("BatchNormalization", "norm"),
        layer("Dense", "project", units=3, use_bias=False),
    ]
    tower = sequential(*layers, name="tower", calls=[reads("left"), reads("right")])
    difference = function("math.subtract", ["tower", 1, 0, {"y": ["tower", 2, 0]}])
    ends = {"slice_spec": [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}]}
    flipped = function("__operators__.getitem", ["tf.math.subtract", 0, 0, ends])
    layers = [input_2("left", 4), input_2("right", 4), tower, difference, flipped]
    names = ["norm/gamma:0", "norm/beta:0", "project/kernel:0", "norm/moving_mean:0", "norm/moving_variance:0"]
    weights = {"tower": dict(zip(names, [*NORM[:2], MATRIX, *NORM[2:]], strict=True))}
    return functional(layers, ["left", "right"], ["tf.__operators__.getitem"]), weights


def sequences():
    """Keras 3, without weights: masks, wrappers, attention, operations, a Lambda and a custom layer."""
    lstm = layer("LSTM", "inner", units=2, return_sequences=True)
    heads = {"num_heads": 2, "key_dim": 3, "use_bias": True, "attention_axes": [1]}
    bytecode = {"class_name": "__lambda__", "config": {"code": "4wEAAAA=", "defaults": None, "closure": None}}
    part = [{"class_name": "__slice__", "config": {"start": None, "stop": None, "step": None}}, 0]
    layers = [
        input_3("words", 5, dtype="int32"),
        layer("Embedding", "embed", call(tensor("words")), input_dim=7, output_dim=4, mask_zero=True),
        layer("Bidirectional", "both", call(tensor("embed")), layer=lstm, merge_mode="concat"),
        layer("MultiHeadAttention", "attend", call(tensor("both"), tensor("both"), use_causal_mask=True), **heads),
        layer("TimeDistributed", "steps", call(tensor("attend")), layer=layer("RepeatVector", "repeat", n=2)),
        operation("Multiply", "half", tensor("steps"), 0.5),
        operation("GetItem", "first", tensor("half"), part),
        layer("Lambda", "code", call(tensor("first")), function=bytecode, output_shape=[8]),
        layer("Gate", "gate", call(tensor("code")), module="blocks", width=8),
        layer("Dense", "head", call(tensor("gate", shape=[None, 8])), units=2),
    ]
    return functional(layers, ["words"], ["head"]) | {"keras_version": "3.10.0"}


def sharded():
    names = ["net_00000.weights.h5", "net_00001.weights.h5"]
    index = {"weight_map": {"/layers/conv2d/vars": names[0], "/layers/dense/vars": names[1:]}}
    groups = list(CLASSIFIER_GROUPS.items())
    return {
        "net.weights.json": json.dumps(index),
        names[0]: weights_3(dict(groups[:2])),
        names[1]: weights_3(dict(groups[2:])),
    }


def samples():
    flat = {path[:-2]: array for arrays in CLASSIFIER_LISTS.values() for path, array in arrays.items()}
    return {
        "archive": {"net.keras": whole_3(classifier(), CLASSIFIER_GROUPS)},
        "whole": {"net.h5": whole_2(*siamese(), compression="gzip")},
        "keras-1": {"net.json": json.dumps(classifier_1()), "net.h5": weights_2(CLASSIFIER_LISTS)},
        "nested": {"net.json": json.dumps(siamese()[0])},
        "sequences": {"net.json": json.dumps(sequences())},
        "shards": sharded(),
        "tfjs": tfjs(classifier(input_2), flat),
    }
