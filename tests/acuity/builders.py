"""Small Acuity files, written with the same libraries as Acuity's own: json, pickle, NumPy and PyYAML."""

import json
import pickle
from collections import OrderedDict

import numpy as np
import yaml


def layer(op, *inputs, outputs=1, **parameters):
    names = [f"@{name}" if ":" in name else f"@{name}:out0" for name in inputs]
    return {"op": op, "parameters": parameters, "inputs": names, "outputs": [f"out{i}" for i in range(outputs)]}


def net(layers, platform="tensorflow", **more):
    layers = {key: {"name": key, **entry} for key, entry in layers.items()}
    return {"MetaData": {"Name": "net", "AcuityVersion": "6", "Platform": platform}, "Layers": layers, **more}


def graph_file(layers, platform="tensorflow", **more):
    return json.dumps(net(layers, platform, **more), indent=1).encode()


def object_array(item):
    root = np.empty((), object)
    root[()] = item
    return root


def data_file(weights, protocol=4, wrapped=True):
    layers = OrderedDict(
        (key, {name: {"data": array} if wrapped else array for name, array in arrays.items()})
        for key, arrays in weights.items()
    )
    return pickle.dumps(object_array(layers), protocol)


def cnn_layers():
    """Outputs first, as real files have them."""
    return {
        "out": layer("output", "fc"),
        "fc": layer("fullconnect", "pool", weights=5),
        "pool": layer("pooling", "act", ksize_h=2, ksize_w=2, stride_h=2, stride_w=2),
        "act": layer("relun", "conv", relu_clamp_top="6"),
        "conv": layer("convolution", "image", weights=4, ksize_h=3, ksize_w=3, padding="SAME"),
        "image": layer("input", shape=[0, 8, 6, 3]),
    }


def cnn_weights():
    random = np.random.default_rng(1)
    shapes = {"conv": {"weight": (3, 3, 3, 4), "bias": (4,)}, "fc": {"weight": (48, 5), "bias": (5,)}}
    weights = {
        key: {name: random.standard_normal(shape, np.float32) for name, shape in named.items()}
        for key, named in shapes.items()
    }
    weights["fc"]["weight"] = np.asfortranarray(weights["fc"]["weight"])
    return weights


def quantize_file():
    by_channel = {"quantizer": "perchannel_symmetric_affine", "scale": [0.1, 0.2, 0.3, 0.4], "channel_dim": -1}
    entries = {
        "@conv:out0": {"qtype": "u8", "quantizer": "asymmetric_affine", "scale": 0.5, "zero_point": 3},
        "@conv:weight": {"qtype": "i8", **by_channel},
        "@fc:out0": {"qtype": "i16", "dtype": "dynamic_fixed_point", "fl": [10]},
        "@fc:bias": {"qtype": "i32", "dtype": "asymmetric_affine", "scale": None},
    }
    return ("%YAML 1.2\n---\n# encodings\n" + yaml.safe_dump({"quantize_parameters": entries})).encode()


def inputmeta_file():
    port = {"lid": "image", "shape": [2, 8, 6, 3], "layout": "nhwc", "preprocess": {"mean": [1, 2, 3], "scale": 0.5}}
    return yaml.safe_dump({"input_meta": {"databases": [{"path": "dataset.txt", "ports": [port]}]}}).encode()


def loop_file(body="body"):
    inner = net(
        {"h": layer("input", shape=[1, 8]), "step": layer("tanh", "h"), "end": layer("output", "step")},
        InputArgs={"@x:out0": "h"},
        OutputArgs={"@loop:out0": "end"},
    )
    layers = {
        "x": layer("input", shape=[1, 8]),
        "trips": layer("variable", shape=[1], type="int64"),
        "go": layer("variable", shape=[1], type="bool"),
        "loop": layer("loop", "trips", "go", "x", body=body),
        "out": layer("output", "loop"),
    }
    return graph_file(layers, SubNets={"body": inner})


def samples():
    graph = graph_file(cnn_layers())
    return {
        "cnn": {
            "net.json": graph,
            "net.data": data_file(cnn_weights()),
            "net.quantize": quantize_file(),
            "net_inputmeta.yml": inputmeta_file(),
        },
        "protocol_2": {"net.json": graph, "net.data": data_file(cnn_weights(), 2, wrapped=False)},
        "loop": {"net.json": loop_file()},
    }
