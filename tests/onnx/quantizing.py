"""Float models, and what ONNX Runtime's quantisers and optimiser make of them."""

import copy

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto
from onnxruntime import quantization

from tests.onnx.builders import info, model, node, tensor

MS = {"domain": "com.microsoft"}


def uneven(name, *shape):
    """A weight whose rows and columns differ in size, so that a scale on the wrong axis shows."""
    random = np.random.default_rng([len(name), *shape])
    sizes = [
        random.uniform(0.3, 1, [dim if i == axis else 1 for i in range(len(shape))]) for axis, dim in enumerate(shape)
    ]
    return tensor(name, random.normal(0.1, 0.5, shape) * np.prod(np.broadcast_arrays(*sizes), axis=0))


def network(nodes, inputs, weights, rank, opset=21):
    proto = model(nodes, inputs, weights, outputs=[info("y", [None] * rank)], opset=opset)
    del proto.opset_import[2:]
    return proto


def ids(*shape):
    return info("ids", shape, TensorProto.INT64)


def products():
    """The two products share their quantised input. Rows of 40 leave padding in blocks of 16 or 32."""
    nodes = [
        node("MatMul", ["x", "w"], ["a"], "first"),
        node("Add", ["a", "b"], ["biased"]),
        node("MatMul", ["x", "other"], ["c"], "second"),
        node("Mul", ["c", "gain"], ["scaled"]),
        node("Add", ["biased", "scaled"], ["y"]),
    ]
    weights = [uneven("w", 40, 6), uneven("b", 6), uneven("other", 40, 6), uneven("gain", 6)]
    return network(nodes, {"x": [2, 3, 40]}, weights, 3)


def convolution_and_gemm():
    """The last layer has one output, and so a bias of one number."""
    nodes = [
        node("Conv", ["x", "w", "b"], ["a"], "conv"),
        node("Flatten", ["a"], ["flat"]),
        node("Gemm", ["flat", "fc", "fc_bias"], ["hidden"], "fc", transB=1),
        node("Gemm", ["hidden", "head", "head_bias"], ["y"], "head"),
    ]
    weights = [uneven("w", 4, 3, 3, 3), uneven("b", 4), uneven("fc", 5, 16), uneven("fc_bias", 5)]
    return network(nodes, {"x": [2, 3, 4, 4]}, [*weights, uneven("head", 5, 1), uneven("head_bias", 1)], 2)


def embedding():
    """The gathered codes go straight into the product."""
    nodes = [node("Gather", ["table", "ids"], ["rows"], "embed"), node("MatMul", ["rows", "w"], ["y"], "head")]
    return network(nodes, [ids(2, 3)], [uneven("table", 10, 48), uneven("w", 48, 5)], 3)


def tied_embedding():
    nodes = [
        node("Gather", ["table", "ids"], ["rows"], "embed"),
        node("Tanh", ["rows"], ["hidden"]),
        node("Transpose", ["table"], ["turned"], "turn"),
        node("MatMul", ["hidden", "turned"], ["y"], "head"),
    ]
    return network(nodes, [ids(2, 3)], [uneven("table", 10, 32)], 3)


def lstm(direction="forward"):
    count = 2 if direction == "bidirectional" else 1
    layer = node("LSTM", ["x", "w", "rec", "b"], ["y"], "lstm", hidden_size=4, direction=direction)
    weights = [uneven("w", count, 16, 6), uneven("rec", count, 16, 4), uneven("b", count, 32)]
    return network([layer], {"x": [5, 2, 6]}, weights, 4)


def bidirectional_lstm():
    return lstm("bidirectional")


def attention(mask=None, **attributes):
    inputs = [info("x", [2, 5, 8]), *([info("mask", mask, TensorProto.INT32)] if mask else [])]
    layer = node("Attention", ["x", "w", "b", *["mask"] * bool(mask)], ["y"], "att", num_heads=2, **attributes, **MS)
    return network([layer], inputs, [uneven("w", 8, 24), uneven("b", 24)], 3)


def bert_embedding():
    names = ["ids", "segments", "words", "places", "parts", "gamma", "beta"]
    layer = node("EmbedLayerNormalization", names, ["y", "lengths"], "embed", **MS)
    weights = [
        uneven("words", 10, 8),
        uneven("places", 6, 8),
        uneven("parts", 2, 8),
        uneven("gamma", 8),
        uneven("beta", 8),
    ]
    return network([layer], [info(name, [2, 3], TensorProto.INT32) for name in names[:2]], weights, 3)


def dynamic(proto, folder, **options):
    path = folder / "dynamic.onnx"
    extra = {"DefaultTensorType": TensorProto.FLOAT, "MatMulConstBOnly": False}
    quantization.quantize_dynamic(copy.deepcopy(proto), path, extra_options=extra, **options)
    return onnx.load(path)


def static(proto, folder, **options):
    """With QLinear operators."""

    class Samples(quantization.CalibrationDataReader):
        remaining = iter([{"x": feed(proto)[0]}])

        def get_next(self):
            return next(self.remaining, None)

    source, path = folder / "float.onnx", folder / "static.onnx"
    onnx.save(proto, source)
    quantization.quantize_static(source, path, Samples(), quantization.QuantFormat.QOperator, **options)
    return onnx.load(path)


def in_blocks(proto, **options):
    from onnxruntime.quantization import matmul_nbits_quantizer as n_bits

    config = n_bits.DefaultWeightOnlyQuantConfig(**{"block_size": 16} | options)
    quantizer = n_bits.MatMulNBitsQuantizer(copy.deepcopy(proto), algo_config=config)
    quantizer.process()
    return quantizer.model.model


def optimized(proto, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimized.onnx"), 3
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


def feed(proto):
    """Inputs in their order. Integers are 0 or 1 in a mask of keys, and else valid as indices and as lengths."""
    random, arrays = np.random.default_rng(0), []
    for value in proto.graph.input:
        kind = value.type.tensor_type
        shape, dtype = [dim.dim_value for dim in kind.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if value.name == "mask" and len(shape) > 1:
            array = random.integers(0, 2, shape)
            array[..., 0] = 1
        else:
            array = random.normal(size=shape) if dtype.kind == "f" else random.integers(1, 5, shape)
        arrays.append(array.astype(dtype))
    return arrays
