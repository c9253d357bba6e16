"""Writes the model of the guide "Bring an old Caffe model to ONNX" into the current folder.

deploy.prototxt is a tiny SSD detector, and snapshot_iter_120000.caffemodel holds random weights for it. As in many
real SSDs, the last layer is detection post-processing from a fork of Caffe.
"""

from pathlib import Path

import numpy as np

random = np.random.RandomState(0)
prototxt = ['name: "tiny-ssd"\ninput: "data"\ninput_dim: 1\ninput_dim: 3\ninput_dim: 96\ninput_dim: 96']
caffemodel: list[bytes] = []


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. The numbers that are passed in come from caffe.proto."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def blob(values: np.ndarray) -> bytes:
    shape = field(1, b"".join(map(varint, values.shape)))
    return field(7, shape) + field(5, values.astype("<f4").tobytes())


def layer(op: str, name: str, bottoms: list[str], settings: str = "", *weights: np.ndarray, top: str = "") -> None:
    lines = [f'name: "{name}"', f'type: "{op}"', *(f'bottom: "{each}"' for each in bottoms), f'top: "{top or name}"']
    prototxt.append("layer {\n" + "".join(f"  {line}\n" for line in [*lines, settings] if line) + "}")
    if weights:
        blobs = b"".join(field(7, blob(values)) for values in weights)
        caffemodel.append(field(100, field(1, name.encode()) + field(2, op.encode()) + blobs))


def convolution(name: str, bottom: str, inputs: int, outputs: int, stride: int = 1) -> None:
    settings = f"convolution_param {{ num_output: {outputs} kernel_size: 3 pad: 1 stride: {stride} }}"
    weight = random.normal(0, np.sqrt(2 / (9 * inputs)), (outputs, inputs, 3, 3))
    layer("Convolution", name, [bottom], settings, weight, random.normal(0, 0.05, outputs))


convolution("conv1", "data", 3, 16, stride=2)
layer("ReLU", "relu1", ["conv1"], top="conv1")
layer("Pooling", "pool1", ["conv1"], "pooling_param { pool: MAX kernel_size: 3 stride: 2 }")
convolution("conv2", "pool1", 16, 32, stride=2)
layer("ReLU", "relu2", ["conv2"], top="conv2")

# Each position has two boxes, and each box has four coordinates and two classes.
for head, outputs in ("loc", 8), ("conf", 4):
    convolution(head, "conv2", 32, outputs)
    layer("Permute", f"{head}_perm", [head], "permute_param { order: 0 order: 2 order: 3 order: 1 }")
    layer("Flatten", f"{head}_flat", [f"{head}_perm"])
layer("Reshape", "conf_pairs", ["conf_flat"], "reshape_param { shape { dim: 0 dim: -1 dim: 2 } }")
layer("Softmax", "conf_softmax", ["conf_pairs"], "softmax_param { axis: 2 }")
layer("Flatten", "scores", ["conf_softmax"])
variances = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
layer("PriorBox", "priors", ["conv2", "data"], f"prior_box_param {{ min_size: 16 max_size: 32 {variances} }}")
decoding = "num_classes: 2 code_type: CENTER_SIZE keep_top_k: 100 nms_param { nms_threshold: 0.45 }"
layer("DetectionOutput", "detections", ["loc_flat", "scores", "priors"], f"detection_output_param {{ {decoding} }}")

Path("deploy.prototxt").write_text("\n".join([*prototxt, ""]), encoding="ascii")
Path("snapshot_iter_120000.caffemodel").write_bytes(b"".join(caffemodel))
print("Wrote deploy.prototxt and snapshot_iter_120000.caffemodel")
