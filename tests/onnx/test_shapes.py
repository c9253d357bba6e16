import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import AttributeProto, TensorProto, helper, shape_inference

import netloupe
from netloupe import ops
from netloupe.inference import lowering_of
from tests.onnx import builders
from tests.onnx.builders import info, model, node, tensor, weight


def single(op, shapes, stored=(), outputs=("y",), opset=21, **attributes):
    """One layer, whose inputs have these shapes; `None` leaves one out."""
    names = ["" if shape is None else f"x{index}" for index, shape in enumerate(shapes)]
    layer = node(op, [*names, *(t.name for t in stored)], list(outputs), **attributes)
    return model([layer], {name: shape for name, shape in zip(names, shapes, strict=True) if name}, stored, opset=opset)


def shapes_of(proto, **options):
    return {v.name: v.shape for layer in netloupe.load(proto, **options).graph.nodes for v in layer.outputs}


def run(proto):
    """The shapes that ONNX Runtime gives; `None` if it refuses."""
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = runtime.InferenceSession(proto.SerializeToString(), options)
        return [
            y.shape for y in session.run(None, {x.name: np.ones(x.shape, np.float32) for x in session.get_inputs()})
        ]
    except Exception:
        return None


def test_symbols_flow_through_shape_arithmetic():
    assert shapes_of(builders.classifier())["flat"] == ("batch", 16)
    opened = netloupe.load(builders.classifier(), inputs={"x": (2, 3, 8, 8)})
    assert opened.graph.outputs[0].shape == (2, 5)
    assert opened.macs == 2 * (4 * 4 * 4 * 27 + 5 * 16)
    assert opened.graph.inputs[0].axes == "nchw"


def test_products_of_symbols_are_built_and_taken_apart():
    nodes = [
        node("Reshape", ["x", "rows"], ["merged"]),
        node("Shape", ["x"], ["batch"], end=1),
        node("Concat", ["batch", "rest"], ["target"], axis=0),
        node("Reshape", ["merged", "target"], ["y"]),
    ]
    found = shapes_of(model(nodes, {"x": ["b", "s", 12, 8]}, [tensor("rows", [-1, 8]), tensor("rest", [-1, 96])]))
    assert (found["merged"], found["y"]) == (("12*b*s", 8), ("b", "s", 96))


def test_symbolic_sizes_are_expressions():
    assert shapes_of(single("Conv", [[1, 3, "height", 8], [4, 3, 3, 3]])) == {"y": (1, 4, "height - 2", 6)}
    assert shapes_of(single("Concat", [["N"], ["N"]], axis=0)) == {"y": ("2*N",)}


def test_an_open_size_says_how_to_close_it():
    (value,) = netloupe.load(single("Slice", [[1, "height"]], starts=[0], ends=[5], axes=[1], opset=9)).graph.outputs
    assert value.shape == (1, None)
    assert "height" in str(value.unknown)
    assert "--input" in str(value.unknown)


def test_invented_symbols_do_not_pass_for_knowledge():
    proto = shape_inference.infer_shapes(single("NonZero", [[3, 4]]))
    assert proto.graph.output[0].type.tensor_type.shape.dim[1].dim_param
    (value,) = netloupe.load(proto).graph.outputs
    assert (value.shape, value.unknown.reason) == ((2, None), "the size depends on the data")


def test_stored_shapes_give_way_to_a_new_input_size():
    proto = shape_inference.infer_shapes(single("Conv", [[1, 3, 8, 8]], [weight("w", 4, 3, 3, 3)]))
    assert shapes_of(proto, inputs={"x0": (1, 3, 10, 10)}) == {"y": (1, 4, 8, 8)}


MS = {"domain": "com.microsoft"}


@pytest.mark.parametrize(
    ("proto", "macs"),
    [
        (single("Conv", [[2, 6, 8, 8], [4, 3, 3, 3]], group=2), 2 * 4 * 36 * 27),
        (single("ConvInteger", [[1, 3, 8], [4, 3, 3]]), 4 * 6 * 9),
        (single("QLinearConv", [[1, 3, 8], [], [], [4, 3, 3], [], [], [], []]), 4 * 6 * 9),
        (single("ConvTranspose", [[1, 4, 5, 5], [4, 3, 2, 2]], strides=[2, 2]), 25 * 4 * 3 * 4),
        (single("Gemm", [[4, 2], [5, 4]], transA=1, transB=1), 2 * 4 * 5),
        (single("MatMul", [[7, 1, 2, 4], [3, 4, 5]]), 7 * 3 * 2 * 4 * 5),
        (single("MatMulInteger", [[2, 4], [4]]), 8),
        (single("QLinearMatMul", [[2, 4], [], [], [4, 5], [], [], [], []]), 40),
        (single("Einsum", [[7, 2, 4], [7, 4, 5]], equation="bij,bjk->bik"), 7 * 40),
        (single("RNN", [[7, 2, 3], [1, 5, 3], [1, 5, 5]], hidden_size=5), 14 * (15 + 25)),
        (single("GRU", [[2, 7, 3], [1, 15, 3], [1, 15, 5]], hidden_size=5, layout=1), 14 * 3 * (15 + 25)),
        (single("LSTM", [[7, 2, 3], [2, 20, 3], [2, 20, 5]], direction="bidirectional"), 14 * 2 * 4 * (15 + 25)),
        (single("Attention", [[2, 4, 5, 8], [2, 2, 7, 8], [2, 2, 7, 6]], opset=23), 2 * 4 * 5 * 7 * (8 + 6)),
        (single("Attention", [[2, 5, 8], [8, 24], [24]], num_heads=2, **MS), 2 * 5 * 8 * 24 + 2 * 2 * 25 * 8),
        (single("MultiHeadAttention", [[2, 5, 8], [2, 7, 8], [2, 7, 4]], num_heads=2, **MS), 2 * 35 * 12),
        (single("MatMul", [["batch", 4], [4, 5]]), None),
    ],
    ids=lambda item: item.graph.node[0].op_type if hasattr(item, "graph") else "",
)
def test_macs(proto, macs):
    assert netloupe.load(proto).macs == macs


@pytest.mark.parametrize(
    ("proto", "code"),
    [
        (single("Conv", [[1, 5, 8, 8], [4, 3, 3, 3]]), "weight-shape"),
        (single("Conv", [[1, 3, 8, 8], [4, 3, 3, 3], [5]]), "weight-shape"),
        (single("Conv", [[1, 3, 2, 2], [4, 3, 3, 3]]), "window-too-large"),
        (single("Conv", [[1, 6, 8, 8], [5, 3, 3, 3]], group=2), "group-mismatch"),
        (single("BatchNormalization", [[1, 3, 2], [4], [4], [4], [4]]), "weight-shape"),
        (single("LSTM", [[7, 2, 4], [1, 20, 3], [1, 20, 5]], hidden_size=5), "weight-shape"),
        (single("Add", [[2, 3], [2, 4]]), "shape-mismatch"),
        (single("Reshape", [[2, 3]], [tensor("s", [4, -1])]), "shape-mismatch"),
        (single("Split", [[5]], [tensor("s", [2, 2])], "ab"), "shape-mismatch"),
    ],
)
def test_what_the_runtime_refuses_is_one_error(proto, code):
    assert [f.code for f in netloupe.check(netloupe.load(proto)) if f.severity == "error"] == [code]
    # The last runtimes for Python 3.10 do not check the size of every weight.
    if code != "weight-shape" or sys.version_info >= (3, 11):
        assert run(proto) is None


SVM = {"coefficients": [1.0] * 6, "support_vectors": [1.0] * 6, "rho": [0.0] * 3, "kernel_params": [1.0] * 3}
ML = {"domain": "ai.onnx.ml"}


@pytest.mark.parametrize(
    "proto",
    [
        single("Attention", [[2, 5, 8], [8, 20], [20]], num_heads=2, qkv_hidden_sizes=[8, 8, 4], **MS),
        single("MultiHeadAttention", [[2, 5, 8], [2, 7, 8], [2, 7, 4]], num_heads=2, **MS),
        single("SkipLayerNormalization", [[2, 5, 8], [2, 5, 8], [8]], **MS),
        single("FusedMatMul", [[2, 4, 3], [2, 5, 4]], transA=1, transB=1, **MS),
        single("FusedConv", [[1, 3, 8, 8], [4, 3, 3, 3]], activation="Relu", **MS),
        single("LinearRegressor", [[4, 2]], coefficients=[1.0] * 6, targets=3, **ML),
        single(
            "LinearClassifier",
            [[4, 2]],
            (),
            "ab",
            coefficients=[1.0] * 2,
            intercepts=[0.0],
            classlabels_ints=[0, 1],
            **ML,
        ),
        single(
            "SVMClassifier", [[4, 2]], (), "ab", classlabels_ints=[0, 1, 2], vectors_per_class=[1, 1, 1], **SVM, **ML
        ),
        single("FeatureVectorizer", [[4, 2], [4, 3]], inputdimensions=[2, 3], **ML),
        single("Upsample", [[1, 1, 10, 10]], scales=[1.0, 1.0, 1.7, 2.0], opset=7),
        single("Resize", [[1, 1, 10, 10]], [tensor("s", [1, 1, 0.7, 2.5])], opset=10),
        single("Slice", [[5, 6]], starts=[1], ends=[-1], axes=[1], opset=9),
        single("Pad", [[5, 6]], pads=[1, 0, 2, 3], opset=9),
        single("Split", [[5, 6]], (), "ab", split=[2, 4], axis=1, opset=11),
        single("TopK", [[5, 6]], (), "ab", k=2, opset=9),
    ],
    ids=lambda proto: proto.graph.node[0].op_type,
)
def test_other_domains_and_old_opsets_agree_with_the_runtime(proto):
    assert list(shapes_of(proto).values()) == run(proto)


@settings(max_examples=300)
@given(st.data())
def test_windows_agree_with_the_runtime(data):
    op = data.draw(st.sampled_from(["Conv", "ConvTranspose", "MaxPool", "AveragePool"]))
    size, kernel, stride, dilation = (data.draw(st.integers(1, most)) for most in (12, 4, 3, 2))
    attributes = {"kernel_shape": [kernel], "strides": [stride], "dilations": [dilation]}
    if mode := data.draw(st.sampled_from(["", "", "VALID", "SAME_UPPER", "SAME_LOWER"])):
        attributes |= {"auto_pad": mode, "dilations": [1]}
    else:
        attributes["pads"] = [data.draw(st.integers(0, kernel - 1)) for _ in range(2)]
    if "Pool" in op:
        attributes["ceil_mode"] = data.draw(st.integers(0, 1))
    proto = single(op, [[1, 2, size], [2, 2, kernel]] if "Conv" in op else [[1, 2, size]], opset=22, **attributes)
    expected = run(proto)
    if expected is not None and 0 not in expected[0]:
        assert [shapes_of(proto)["y"]] == expected


@settings(max_examples=200)
@given(*[st.integers(-8, 8)] * 2, st.sampled_from([-3, -1, 1, 2]))
def test_slices_agree_with_onnx(start, end, step):
    proto = single("Slice", [[5]], [tensor("a", [start]), tensor("b", [end]), tensor("c", [0]), tensor("d", [step])])
    (dim,) = shape_inference.infer_shapes(proto).graph.output[0].type.tensor_type.shape.dim
    assert shapes_of(proto)["y"] == (dim.dim_value,)


def test_integer_division_rounds_towards_zero():
    nodes = [node("Div", ["a", "b"], ["q"]), node("Neg", ["q"], ["n"]), node("ConstantOfShape", ["n"], ["y"])]
    assert shapes_of(model(nodes, {}, [tensor("a", [-7]), tensor("b", [2])]))["y"] == (3,)


def test_rare_operators_get_their_shapes_from_the_onnx_package():
    assert list(shapes_of(builders.rare_operators()).values()) == [(1, 1, 5, 5), (1, 1, 3, 3), (1, 1, 3, 3), (1, 1)]


def test_only_rare_operators_make_a_viewer_draw_first():
    assert netloupe.load(builders.rare_operators()).graph.analysis_is_slow
    assert not netloupe.load(builders.classifier()).graph.analysis_is_slow


def test_what_the_onnx_package_refuses_is_unknown():
    (value,) = netloupe.load(model([node("Det", ["x"], ["y"])], [info("x", [3], TensorProto.FLOAT)])).graph.outputs
    assert value.shape is None
    assert "onnx package" in value.unknown.reason


def test_settings_become_those_of_the_operations():
    def operation(proto):
        (step,) = lowering_of(netloupe.load(proto).graph.nodes[0]).steps
        return step.op

    convolution = operation(single("Conv", [[1, 2, 8], [4, 1, 3]], group=2, strides=[2], auto_pad="SAME_LOWER"))
    assert convolution == ops.Conv((ops.Window(3, 2, same="lower"),), 2, "ncw", "oiw")
    assert operation(single("Clip", [[1], None], [tensor("max", 6.0)])) == ops.Clip(high=6)
    assert operation(single("LeakyRelu", [[1]])) == ops.Activation("leaky_relu", 0.01)
    assert operation(single("Softmax", [[1, 2, 1]], opset=11)) == ops.Softmax(1)
    assert operation(single("Softmax", [[1, 2, 3]], opset=13)) == ops.Softmax(-1)


@pytest.mark.parametrize("values", [[], [0], [-1, 2**62]])
def test_odd_attributes_do_not_escape_from_the_onnx_package(values):
    proto = single("Multinomial", [[2, 3]])
    proto.graph.node[0].attribute.append(helper.make_attribute("sample_size", values, attr_type=AttributeProto.INTS))
    assert shapes_of(proto)["y"] == (None if values else (2, 1))
