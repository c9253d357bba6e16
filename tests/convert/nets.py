"""A small ncnn model and a small ONNX model, to be cut and refused."""

import numpy as np

from tests.ncnn.builders import param
from tests.onnx.builders import info, model, node, weight

KERNEL = np.random.default_rng(0).normal(size=(256, 3, 1, 1)).astype(np.float32)
IMAGE = np.random.default_rng(1).normal(size=(1, 3, 6, 8)).astype(np.float32)
CONVOLVED = np.einsum("oi,nihw->nohw", KERNEL[:, :, 0, 0], IMAGE)


def write_ncnn(folder, *later, size="0=8 1=6 2=3"):
    """data → conv → a → relu → b, and then the `later` lines."""
    lines = [f"Input in 0 1 data {size}", "Convolution conv 1 1 data a 0=256 1=1 6=768", "ReLU relu 1 1 a b", *later]
    (folder / "net.param").write_bytes(param(*lines))
    (folder / "net.bin").write_bytes(bytes(4) + KERNEL.tobytes())
    return folder / "net.param"


def two_inputs(**options):
    """y = relu(x · w) + extra, for any batch."""
    nodes = [
        node("MatMul", ["x", "w"], ["product"], "multiply"),
        node("Relu", ["product"], ["positive"], "relu"),
        node("Add", ["positive", "extra"], ["y"], "add"),
    ]
    inputs = {"x": ["N", 4], "extra": [1, 128]}
    return model(nodes, inputs, [weight("w", 4, 128)], [info("y", ["N", 128])], **options)


def ports(infos):
    """Shapes by name."""
    dims = {each.name: each.type.tensor_type.shape.dim for each in infos}
    return {
        name: [d.dim_param or (d.dim_value if d.HasField("dim_value") else None) for d in dims[name]] for name in dims
    }
