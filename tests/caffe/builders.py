"""Small Caffe files."""

import math

import netloupe
from tests.wire.encoding import field, packed


def layer(name, op, bottoms="", tops=None, body=""):
    """`bottoms` and `tops` are names with spaces between. The top has the layer's name unless given."""
    ports = [f'bottom: "{bottom}"' for bottom in bottoms.split()]
    ports += [f'top: "{top}"' for top in (name if tops is None else tops).split()]
    return f'layer {{\n  name: "{name}"\n  type: "{op}"\n  {" ".join(ports)}\n  {body}\n}}\n'


def source(name, *dims):
    return layer(name, "Input", body=f"input_param {{ shape {{ dim: {list(dims)} }} }}")


def blob(*dims, start=0):
    """Its values count up from `start`."""
    return packed(5, range(start, start + math.prod(dims)), "f") + field(7, packed(1, dims))


def legacy_blob(*dims):
    return b"".join(field(axis, dim) for axis, dim in enumerate(dims, 1)) + packed(5, range(math.prod(dims)), "f")


def stored_layer(name, op, bottoms="", tops="", blobs=(), extra=b""):
    ports = field(3, *bottoms.split()) + field(4, *(tops or name).split())
    return field(100, field(1, name) + field(2, op) + ports + field(7, *blobs) + extra)


NET = (
    'name: "small"\n'
    + source("data", 1, 3, 8, 8)
    + layer("conv", "Convolution", "data", body="convolution_param { num_output: 4 kernel_size: 3 }")
    + layer("relu", "ReLU", "conv", "conv")
    + layer("pool", "Pooling", "conv", body="pooling_param { pool: AVE kernel_size: 2 stride: 2 }")
    + layer("fc", "InnerProduct", "pool", body="inner_product_param { num_output: 2 }")
    + layer("prob", "Softmax", "fc")
)


def caffemodel(filters=4, start=0, fc="fc"):
    """The weights of `NET`, as a snapshot of training."""
    train = field(10, 0)
    window = field(106, field(1, filters) + field(4, 3))
    kernel = [blob(filters, 3, 3, 3, start=start), blob(filters)]
    return (
        field(1, "small")
        + stored_layer("data", "Data", tops="data label", extra=train + field(107, field(4, 16)))
        + stored_layer("conv", "Convolution", "data", blobs=kernel, extra=train + window)
        + stored_layer("pool", "Pooling", "conv", extra=train + field(121, field(2, 2) + field(3, 2)))
        + stored_layer(fc, "InnerProduct", "pool", "", [blob(2, filters * 9), blob(2)], train + field(117, field(1, 2)))
        + stored_layer("loss", "SoftmaxWithLoss", f"{fc} label", extra=train)
    )


_OLD_INPUT = field(3, "data") + field(4, 1, 1, 4, 4)
_OLD_BLOBS = (legacy_blob(2, 1, 3, 3), legacy_blob(1, 1, 1, 2))
_OLD_PORTS = field(2, "data") + field(3, "conv")
V1_BINARY = _OLD_INPUT + field(
    2,
    _OLD_PORTS + field(4, "conv") + field(5, 4) + field(6, *_OLD_BLOBS) + field(7, 1.0, 2.0)
    + field(10, field(1, 2) + field(4, 3)),
)  # fmt: skip
_V0_SETTINGS = field(1, "conv") + field(2, "conv") + field(3, 2) + field(8, 3)
V0_BINARY = _OLD_INPUT + field(
    2,
    field(1, _V0_SETTINGS + field(50, *_OLD_BLOBS) + field(51, 1.0, 2.0)) + _OLD_PORTS,
)  # fmt: skip
_OLD_HEAD = 'input: "data" input_dim: 1 input_dim: 1 input_dim: 4 input_dim: 4\nlayers { bottom: "data" top: "conv" '
V1_TEXT = (
    _OLD_HEAD + 'name: "conv" type: CONVOLUTION blobs_lr: [1, 2] convolution_param { num_output: 2 kernel_size: 3 } }'
)
V0_TEXT = _OLD_HEAD + 'layer { name: "conv" type: "conv" num_output: 2 kernelsize: 3 blobs_lr: [1, 2] } }'

STAGED = (
    layer("train", "Input", tops="data", body="include { phase: TRAIN } input_param { shape { dim: [8, 4] } }")
    + layer(
        "val", "Input", tops="data", body='include { phase: TEST stage: "val" } input_param { shape { dim: [2, 4] } }'
    )
    + layer("drop", "Dropout", "data", "data", "exclude { phase: TEST }")
    + layer("fc", "InnerProduct", "data", body='param { name: "w" } inner_product_param { num_output: 4 }')
    + layer("twin", "InnerProduct", "fc", body='param { name: "w" } inner_product_param { num_output: 4 }')
)
SOLVER = 'net: "examples/small/staged.prototxt"\nbase_lr: 0.01\ntest_state { stage: "val" }\nsolver_mode: CPU\n'


def samples():
    return {
        "pair": {"net.prototxt": NET.encode(), "net.caffemodel": caffemodel()},
        "caffemodel": {"net.caffemodel": caffemodel()},
        "v1-binary": {"old.caffemodel": V1_BINARY},
        "v0-binary": {"older.caffemodel": V0_BINARY},
        "v1-text": {"old.prototxt": V1_TEXT.encode()},
        "v0-text": {"older.prototxt": V0_TEXT.encode()},
        "solver": {"solver.prototxt": SOLVER.encode(), "staged.prototxt": STAGED.encode()},
        "solver-state": {"a.solverstate": field(1, 500) + field(2, "a.caffemodel") + field(3, blob(2, 3), blob(2))},
        "mean": {"mean.binaryproto": legacy_blob(1, 3, 2, 2)},
    }


def open_files(folder, files, **options):
    """Write the files, and load the first."""
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return netloupe.load(folder / next(iter(files)), **options)


def named(model, name):
    return next(node for node in model.graph.nodes if node.name == name)


def problems(model):
    """The warnings and errors about its structure, as (severity, code)."""
    return [(f.severity, f.code) for f in netloupe.check(model, values=False) if f.severity != "info"]
