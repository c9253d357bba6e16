"""Small changes that may spoil an ONNX model, and what ONNX Runtime and `check` say of the result.

Each mutation takes a model and a `random.Random`, changes the model, and says what it did; or nothing, if it can't.
"""

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import netloupe

MUTATIONS = []
NO_VERDICT = "no verdict"
_TYPES = [
    getattr(TensorProto, name) for name in ("FLOAT", "FLOAT16", "DOUBLE", "INT8", "UINT8", "INT32", "INT64", "BOOL")
]
_NO_KERNEL = ("NOT_IMPLEMENTED", "is under development", "Official support for domain")


def mutation(function):
    MUTATIONS.append(function)
    return function


def graphs_of(model):
    graphs = [model.graph, *model.functions]
    for graph in graphs:
        graphs += [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return graphs


def any_node(model, draw, fits=lambda node: True):
    nodes = [node for graph in graphs_of(model) for node in graph.node if fits(node)]
    return draw.choice(nodes) if nodes else None


def stored_tensors(model):
    return [tensor for graph in graphs_of(model) for tensor in getattr(graph, "initializer", ())]


def replace_values(model, tensor, array):
    """An input that it is the default of follows it."""
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for info in model.graph.input:
        if info.name == tensor.name:
            info.CopyFrom(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))


@mutation
def stated_type(model, draw):
    graphs = [graph for graph in graphs_of(model) if isinstance(graph, onnx.GraphProto)]
    infos = [info for graph in graphs for info in (*graph.input, *graph.output, *graph.value_info)]
    info = draw.choice(infos)
    declared = info.type
    while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, kind).elem_type
    if kind in ("tensor_type", None):
        declared.tensor_type.elem_type = draw.choice(_TYPES)
        return f"{info.name} is stated as type {declared.tensor_type.elem_type}"
    return None


@mutation
def stored_type(model, draw):
    if tensors := [tensor for tensor in stored_tensors(model) if tensor.data_type in _TYPES]:
        tensor, dtype = draw.choice(tensors), helper.tensor_dtype_to_np_dtype(draw.choice(_TYPES))
        with np.errstate(all="ignore"):
            replace_values(model, tensor, numpy_helper.to_array(tensor).astype(dtype))
        return f"{tensor.name} is stored as {dtype}"
    return None


@mutation
def opset(model, draw):
    version = draw.choice([*range(7, 24), 99])
    for owner in (model, *model.functions):
        for entry in owner.opset_import:
            entry.version = entry.version if entry.domain else version
    return f"opset {version}"


@mutation
def attribute_removed(model, draw):
    if node := any_node(model, draw, lambda node: node.attribute):
        return f"{node.op_type} loses {node.attribute.pop(draw.randrange(len(node.attribute))).name}"
    return None


@mutation
def attribute_added(model, draw):
    node = any_node(model, draw, lambda node: node.op_type != "MatMulNBits")
    name, value = draw.choice([("axes", [0]), ("consumed_inputs", [0]), ("colour", 1), ("saturate", 1), ("__x", 1)])
    if node:
        node.attribute.append(helper.make_attribute(name, value))
    return node and f"{node.op_type} gains {name}"


@mutation
def attribute_retyped(model, draw):
    if node := any_node(model, draw, lambda node: node.attribute and node.op_type != "Constant"):
        attribute = draw.choice(node.attribute)
        others = {
            AttributeProto.INT: 1,
            AttributeProto.FLOAT: 1.0,
            AttributeProto.INTS: [1],
            AttributeProto.STRING: "1",
        }
        value = draw.choice([value for kind, value in others.items() if kind != attribute.type])
        attribute.CopyFrom(helper.make_attribute(attribute.name, value))
        return f"{node.op_type} has {attribute.name}={value!r}"
    return None


@mutation
def ports(model, draw):
    node = any_node(model, draw, lambda node: node.input and node.op_type != "MatMulNBits")
    if node is None:
        return None
    change = draw.choice(["an input less", "an input more", "an output more"])
    if change == "an input less":
        node.input.pop()
    elif change == "an input more":
        node.input.append(node.input[0])
    else:
        node.output.append("surplus")
    return f"{node.op_type} has {change}"


@mutation
def operator_misspelt(model, draw):
    if node := any_node(model, draw, lambda node: not node.domain):
        node.op_type += node.op_type[-1]
    return node and f"{node.op_type} is used"


@mutation
def scale_count(model, draw):
    if tensors := [tensor for tensor in stored_tensors(model) if "scale" in tensor.name or "zero" in tensor.name]:
        tensor = draw.choice(tensors)
        array = numpy_helper.to_array(tensor)
        shape = draw.choice([(), (1,), (array.size + 1,), (2,), (3,), (4,), (1, array.size), (array.size,)])
        replace_values(model, tensor, np.resize(array, shape))
        return f"{tensor.name} has the shape {shape}"
    return None


@mutation
def scale_layout(model, draw):
    if node := any_node(model, draw, lambda node: node.op_type.endswith("uantizeLinear") and len(node.input) > 1):
        name, value = draw.choice([("axis", draw.randint(-3, 4)), ("block_size", draw.randint(-1, 4))])
        kept = [attribute for attribute in node.attribute if attribute.name != name]
        del node.attribute[:]
        node.attribute.extend([*kept, helper.make_attribute(name, value)])
        return f"{node.op_type} has {name}={value}"
    return None


def in_function(model):
    """The same model, with its layers in a function."""
    graph = model.graph
    inputs = list(dict.fromkeys(each.name for each in (*graph.input, *graph.initializer)))
    outputs = [each.name for each in graph.output]
    model.functions.append(helper.make_function("outer", "All", inputs, outputs, graph.node, model.opset_import))
    model.opset_import.add(domain="outer", version=1)
    _replace_layers(model, helper.make_node("All", inputs, outputs, domain="outer"))


def in_branches(model):
    """The same model, with its layers in both branches of an If."""
    graph = model.graph
    branch = helper.make_graph(graph.node, "branch", [], graph.output)
    for info in graph.output:
        info.name += "/chosen"
    graph.initializer.append(numpy_helper.from_array(np.array(True), "is_chosen"))
    outputs = [each.name for each in graph.output]
    _replace_layers(model, helper.make_node("If", ["is_chosen"], outputs, then_branch=branch, else_branch=branch))


def _replace_layers(model, node):
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.append(node)


def runtime_refusal(model, feed):
    """Why ONNX Runtime does not load the model or run it on `feed`; empty if it does. It may give `NO_VERDICT`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    types = {info.name: info.type.tensor_type.elem_type for info in model.graph.input}
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        if feed is not None:
            with np.errstate(all="ignore"):
                names = [each.name for each in session.get_inputs()]
                session.run(None, {n: feed[n].astype(helper.tensor_dtype_to_np_dtype(types[n])) for n in names})
    except Exception as error:  # the runtime's errors have no common base
        return NO_VERDICT if any(sign in str(error) for sign in _NO_KERNEL) else str(error)
    return ""


def errors(model):
    return [finding for finding in netloupe.check(netloupe.load(model), values=False) if finding.severity == "error"]
