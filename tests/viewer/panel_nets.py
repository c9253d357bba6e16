"""Small models whose figures can be worked out on paper."""

import numpy as np

from netloupe.catalog import Operator
from netloupe.model import DecodedData, Graph, Model, Node, Quantization, Tensor

STEM = np.linspace(-1, 1, 108, dtype=np.float32).reshape(4, 3, 3, 3)
# At 3×8×8, the stem has 108 × 4 × 4 MACs and the mixer 16 × 4 × 4.
LAYERS = """Input data 0 1 data {size}
Convolution stem 1 1 data a 0=4 1=3 3=2 4=1 5=1 6=108
ReLU block/relu 1 1 a b
Convolution block/mixer 1 1 b c 0=4 1=1 6=16
Sigmoid block/gate 1 1 c d
{last} head 1 1 d out 0=1 4=1
"""


def write_net(folder, size="0=8 1=8 2=3", last="Pooling", name="net"):
    path = folder / f"{name}.param"
    path.write_text("7767517\n6 6\n" + LAYERS.format(size=size, last=last))
    bias, mixer = np.zeros(4, np.float32), np.linspace(0.1, 1, 16, dtype=np.float32)
    path.with_suffix(".bin").write_bytes(bytes(4) + STEM.tobytes() + bias.tobytes() + bytes(4) + mixer.tobytes())
    return path


def holding(array, name="w", **options):
    """A model of one weight."""
    data = DecodedData(lambda: array, array.nbytes, array.nbytes, name)
    tensor = Tensor(name, array.shape, str(array.dtype), data, **options)
    return Model("npy", Graph("main", [Node(name, "Tensor", Operator("Tensor", kind="constant"), weights=[tensor])]))


def quantised():
    codes = np.arange(100, dtype=np.uint8).reshape(10, 10)
    return holding(codes, quantization=Quantization((0.5,), (10,), signed=False))


def write_unwired(folder):
    """Three layers, each of which reads three values that nothing makes."""
    layers = [f'layer {{ name: "{n}" type: "Concat" bottom: ["{n}1", "{n}2", "{n}3"] top: "{n}" }}' for n in "abc"]
    (folder / "net.prototxt").write_text("\n".join(layers))
    return folder / "net.prototxt"


def write_branching(folder):
    """An ONNX model with a symbolic input, and an If whose branches are subgraphs."""
    from onnx import TensorProto, helper, save

    def value(name, shape=("batch", "length"), kind=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, shape)

    def branch(op):
        return helper.make_graph(
            [helper.make_node(op, ["signal"], [op.lower()])], f"{op} body", [], [value(op.lower())]
        )

    choice = helper.make_node("If", ["flag"], ["y"], "choice", then_branch=branch("Relu"), else_branch=branch("Neg"))
    graph = helper.make_graph([choice], "top", [value("signal"), value("flag", (), TensorProto.BOOL)], [value("y")])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "if.onnx")
    return folder / "if.onnx"
