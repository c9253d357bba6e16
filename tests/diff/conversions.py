"""One network with the layers that converters rearrange, as ONNX, TFLite, ncnn and Caffe would hold it."""

import numpy as np

from tests import caffe_text
from tests.ncnn.builders import FLOAT16, flagged, param, raw
from tests.onnx import builders as onnx
from tests.tflite import builders as tflite

IMAGE = (1, 3, 8, 12)
EPSILON = 1e-5
# Kernels are in ONNX's order of axes.
SHAPES = {
    "stem": (4, 3, 3, 3),
    "depthwise": (4, 1, 3, 3),
    "up": (4, 6, 2, 2),
    "gate": (6, 6, 1, 1),
    "fc": (5, 6 * 8 * 12),
}


def weights():
    """A kernel and a bias for each layer, and the scale, shift, mean and variance of the stem's batch norm."""
    random = np.random.default_rng(0)
    made = {"norm": list(random.uniform(0.5, 2, (4, 4)).astype("f"))}
    for name, shape in SHAPES.items():
        made[name] = [(random.normal(size=size) / 4).astype("f") for size in (shape, shape[name == "up"])]
    return made


def _folded(w):
    (kernel, bias), (scale, shift, mean, variance) = w["stem"], w["norm"]
    factor = scale / np.sqrt(variance + np.float32(EPSILON))
    return w | {"stem": [kernel * factor[:, None, None, None], (bias - mean) * factor + shift]}


def as_onnx(w):
    def layer(op, name, *inputs, **attributes):
        return onnx.node(
            op, [*inputs, *(f"{name}{i}" for i in range(len(w.get(name, ()))))], [name], name, **attributes
        )

    nodes = [
        layer("Conv", "stem", "x", pads=[1] * 4, strides=[2, 2]),
        layer("BatchNormalization", "norm", "stem", epsilon=EPSILON),
        layer("Relu", "relu", "norm"),
        layer("Conv", "depthwise", "relu", pads=[1] * 4, group=4),
        layer("ConvTranspose", "up", "depthwise", strides=[2, 2]),
        layer("GlobalAveragePool", "mean", "up"),
        layer("Conv", "gate", "mean"),
        layer("Sigmoid", "sigmoid", "gate"),
        layer("Mul", "gated", "up", "sigmoid"),
        layer("Flatten", "flat", "gated"),
        layer("Gemm", "fc", "flat", transB=1),
    ]
    tensors = [onnx.tensor(f"{name}{i}", array) for name, arrays in w.items() for i, array in enumerate(arrays)]
    return {"path": onnx.model(nodes, {"x": IMAGE}, tensors).SerializeToString()}


def as_tflite(w, storage="float32"):
    w, net = _folded(w), tflite.File().main

    def stored(kernel, axis=0):
        kernel = np.ascontiguousarray(kernel)
        if storage == "int8":
            scales = np.abs(kernel).max(tuple(a for a in range(kernel.ndim) if a != axis), keepdims=True) / 127
            quantization = tflite.affine(scales.ravel().tolist(), axis=axis)
            kernel = net.constant("", np.round(kernel / scales).astype("int8"), quantization=quantization)
        return (
            kernel
            if storage == "float32"
            else net.op("DEQUANTIZE", [kernel if storage == "int8" else kernel.astype(storage)])
        )

    halving = {"stride_h": 2, "stride_w": 2, "padding": tflite.VALID}
    x = net.op("PAD", [net.input("image", (1, 8, 12, 3)), [[0, 0], [1, 1], [1, 1], [0, 0]]])
    inputs = [x, stored(w["stem"][0].transpose(0, 2, 3, 1)), w["stem"][1]]
    x = net.op("CONV_2D", inputs, None, "Conv2D", fused_activation_function=tflite.RELU, **halving)
    inputs = [x, stored(w["depthwise"][0].transpose(1, 2, 3, 0), 3), w["depthwise"][1]]
    x = net.op("DEPTHWISE_CONV_2D", inputs, None, "DepthwiseConv2D", stride_h=1, stride_w=1, depth_multiplier=1)
    inputs = [[1, 8, 12, 6], stored(w["up"][0].transpose(1, 2, 3, 0)), x]
    x = net.op("ADD", [net.op("TRANSPOSE_CONV", inputs, None, "TransposeConv", **halving), w["up"][1]], None, "Add")
    inputs = [net.op("MEAN", [x, [1, 2]], None, "Reducer"), stored(w["gate"][0][..., 0, 0]), w["gate"][1]]
    gate = net.op("LOGISTIC", [net.op("FULLY_CONNECTED", inputs, None, "FullyConnected")])
    matrix = w["fc"][0].reshape(5, 6, -1).swapaxes(1, 2).reshape(5, -1)
    inputs = [net.op("MUL", [x, gate], None, "Mul"), stored(matrix), w["fc"][1]]
    return {"path": bytes(net.returns(net.op("FULLY_CONNECTED", inputs, None, "FullyConnected")))}


def as_ncnn(w):
    w = _folded(w)
    w["up"] = [w["up"][0].swapaxes(0, 1), w["up"][1]]
    structure = param(
        "Input in0 0 1 0 0=12 1=8 2=3",
        "Convolution conv_0 1 1 0 1 0=4 1=3 3=2 4=1 5=1 6=108 9=1",
        "ConvolutionDepthWise convdw_1 1 1 1 2 0=4 1=3 4=1 5=1 6=36 7=4",
        "Deconvolution deconv_2 1 1 2 3 0=6 1=2 3=2 5=1 6=96",
        "Split split_3 1 2 3 4 5",
        "Pooling gap_4 1 1 4 6 0=1 4=1",
        "InnerProduct linear_5 1 1 6 7 0=6 1=1 2=36 9=4",
        "Reshape reshape_6 1 1 7 8 0=1 1=1 2=6",
        "BinaryOp mul_7 2 1 5 8 9 0=2",
        "InnerProduct linear_8 1 1 9 10 0=5 1=1 2=2880",
    )
    data = (flagged(FLOAT16, w[name][0].astype("<f2").tobytes()) + raw(w[name][1]) for name in SHAPES)
    return {"path": structure, "weights": b"".join(data)}


def as_caffe(w):
    def learned(op, name, source, settings):
        block = "inner_product_param" if op == "InnerProduct" else "convolution_param"
        return caffe_text.layer(name, op, source, f"{block} {{ {settings} }}", blobs=w[name])

    scale, shift, mean, variance = w["norm"]
    layers = [
        caffe_text.data(*IMAGE),
        learned("Convolution", "stem", "data", "num_output: 4 kernel_size: 3 stride: 2 pad: 1"),
        caffe_text.layer("bn", "BatchNorm", "stem", top="stem", blobs=[mean * 8, variance * 8, [8.0]]),
        caffe_text.layer("scale", "Scale", "stem", "scale_param { bias_term: true }", "stem", [scale, shift]),
        caffe_text.layer("act", "ReLU", "stem", top="stem"),
        learned("Convolution", "depthwise", "stem", "num_output: 4 kernel_size: 3 pad: 1 group: 4"),
        learned("Deconvolution", "up", "depthwise", "num_output: 6 kernel_size: 2 stride: 2"),
        caffe_text.pool("gap", "up", "pool: AVE global_pooling: true"),
        learned("Convolution", "gate", "gap", "num_output: 6 kernel_size: 1"),
        caffe_text.layer("squash", "Sigmoid", "gate"),
        caffe_text.layer("vector", "Flatten", "squash"),
        caffe_text.layer("weighted", "Scale", "up vector", "scale_param { axis: 0 }"),
        learned("InnerProduct", "fc", "weighted", "num_output: 5"),
    ]
    return {"path": "".join(layers).encode()}
