"""Small ONNX models, made with the onnx package."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def tensor(name, values, dtype=None):
    array = np.asarray(values, dtype)
    return numpy_helper.from_array(array.astype(np.float32) if dtype is None and array.dtype == float else array, name)


def weight(name, *shape, dtype=np.float32):
    return numpy_helper.from_array(np.random.default_rng(0).normal(0, 3, shape).astype(dtype), name)


def info(name, shape=None, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def constant(name, values, dtype=None):
    return node("Constant", [], [name], value=tensor("", values, dtype))


def graph(nodes, inputs=(), initializers=(), outputs=None, name="net", **more):
    """`inputs` may map names to float shapes. Outputs state no type, and are by default the last node's."""
    if isinstance(inputs, dict):
        inputs = [info(*item) for item in inputs.items()]
    outputs = [helper.make_empty_tensor_value_info(o) if isinstance(o, str) else o for o in outputs or nodes[-1].output]
    return helper.make_graph(nodes, name, list(inputs), outputs, list(initializers), **more)


def model(*args, opset=21, functions=(), **more):
    imports = [("", opset), ("com.microsoft", 1), ("ai.onnx.ml", 3), ("local", 1)]
    opsets = [helper.make_opsetid(*entry) for entry in imports]
    return helper.make_model(graph(*args, **more), opset_imports=opsets, functions=list(functions), ir_version=10)


def function(name, nodes, inputs=("x",), outputs=("y",), **more):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **more)


def external(name, shape, location, **entries):
    proto = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        proto.external_data.add(key=key, value=str(value))
    return proto


def classifier():
    """A dynamic batch, flattened by shape arithmetic."""
    nodes = [
        node("Conv", ["x", "w", "b"], ["conv"], "conv", pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Relu", ["conv"], ["relu"], "relu"),
        node("MaxPool", ["relu"], ["pool"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Shape", ["pool"], ["dims"], "dims"),
        constant("zero", 0),
        node("Gather", ["dims", "zero"], ["count"], "count"),
        node("Unsqueeze", ["count", "axes"], ["first"], "first"),
        node("Concat", ["first", "rest"], ["target"], "target", axis=0),
        node("Reshape", ["pool", "target"], ["flat"], "flat"),
        node("Gemm", ["flat", "fc_w", "fc_b"], ["logits"], "fc", transB=1),
        node("Softmax", ["logits"], ["y"], "softmax"),
    ]
    weights = [weight("w", 4, 3, 3, 3), weight("b", 4), weight("fc_w", 5, 16), weight("fc_b", 5)]
    return model(nodes, {"x": ["batch", 3, 8, 8]}, [*weights, tensor("axes", [0]), tensor("rest", [-1])])


def quantized():
    nodes = [
        node("QuantizeLinear", ["x", "x_scale", "x_zero"], ["x_codes"], "q"),
        node("DequantizeLinear", ["x_codes", "x_scale", "x_zero"], ["x_real"], "dq"),
        node("DequantizeLinear", ["w", "w_scale", "w_zero"], ["w_real"], "w_dq", axis=0),
        node("Conv", ["x_real", "w_real"], ["y"], "conv"),
    ]
    scales = [tensor("x_scale", 0.5), tensor("x_zero", 128, np.uint8), tensor("w_scale", [0.25, 2.0])]
    weights = [weight("w", 2, 3, 1, 1, dtype=np.int8), helper.make_tensor("w_zero", TensorProto.INT8, [2], [0, -1])]
    return model(nodes, {"x": [1, 3, 4, 4]}, scales + weights)


def loop(step, trips=3, initializers=()):
    """`step` makes "next" from "state"; each step also puts that out."""
    inputs = [info("i", [], TensorProto.INT64), info("go", [], TensorProto.BOOL), info("state")]
    nodes = [node("Identity", ["go"], ["go_on"]), *step, node("Identity", ["next"], ["each"])]
    body = graph(nodes, inputs, outputs=["go_on", "next", "each"], name="step")
    runs = node("Loop", ["trips", "", "x"], ["last", "all"], "loop", body=body)
    return model([runs], {"x": [2, 4]}, [tensor("trips", trips), *initializers])


def branches(condition, then_nodes, else_nodes, initializers=()):
    """`condition` is a truth value, or None for one that is an input."""
    bodies = {"then_branch": graph(then_nodes, name="then"), "else_branch": graph(else_nodes, name="else")}
    inputs = [info("x", [2, 4]), *([info("c", [], TensorProto.BOOL)] if condition is None else [])]
    stored = [] if condition is None else [tensor("c", condition)]
    return model([node("If", ["c"], ["y"], "if", **bodies)], inputs, [*stored, *initializers])


def calls():
    join = node("Concat", ["x", "x"], ["y"])
    join.attribute.append(helper.make_attribute_ref("axis", 2))
    join.attribute[0].ref_attr_name = "along"
    double = function("Double", [join], attribute_protos=[helper.make_attribute("along", 0)])
    nodes = [node("Double", ["x"], ["a"], domain="local"), node("Double", ["a"], ["b"], domain="local", along=1)]
    return model(nodes, {"x": [2, 3]}, functions=[double])


def rare_operators():
    """Those whose shapes come from the onnx package, with sparse and listed tensors."""
    nodes = [
        node("Col2Im", ["x", "image", "block"], ["folded"], strides=[1, 1]),
        node("CenterCropPad", ["folded", "crop"], ["cropped"], axes=[2, 3]),
        node("Add", ["cropped", "sparse"], ["sum"]),
        node("Det", ["sum"], ["y"]),
    ]
    sparse = helper.make_sparse_tensor(tensor("sparse", [1.0, 2.0]), tensor("", [0, 5]), [3, 3])
    sizes = [
        helper.make_tensor("image", TensorProto.INT64, [2], [5, 5]),
        tensor("block", [1, 5]),
        tensor("crop", [3, 3]),
    ]
    return model(nodes, {"x": [1, 5, 5]}, sizes, sparse_initializer=[sparse])


def samples():
    product = [node("MatMul", ["state", "w"], ["next"])]
    models = {
        "classifier": classifier(),
        "quantized": quantized(),
        "loop": loop(product, initializers=[weight("w", 4, 4)]),
        "branches": branches(None, [node("Relu", ["x"], ["a"])], [node("Transpose", ["x"], ["b"])]),
        "calls": calls(),
        "rare_operators": rare_operators(),
    }
    cases = {name: {"model.onnx": proto.SerializeToString()} for name, proto in models.items()}
    outside = model([node("MatMul", ["x", "w"], ["y"])], {"x": [1, 2]}, [external("w", [2, 3], "w.data", offset=8)])
    cases["external"] = {"model.onnx": outside.SerializeToString(), "w.data": np.arange(8, dtype="<f4").tobytes()}
    return cases
