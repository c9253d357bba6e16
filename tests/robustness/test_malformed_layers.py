"""A layer that no rule can make sense of is reported in the file's terms, never in Python's."""

import pytest
from onnx import TensorProto

import netloupe
from netloupe.analysis.receptive_field import receptive_fields
from tests.ncnn.builders import param
from tests.onnx.builders import graph, info, model, node, tensor
from tests.robustness.exercise import OUTPUTS, exercise


def onnx_findings(layer):
    found = netloupe.load(model([layer], [info("x", [2, 3]), info("c", [], 9)]))
    assert found.graph.nodes[-1].outputs[0].shape is None
    return [f"{finding.code}: {finding.message.partition('. ')[0]}" for finding in netloupe.check(found)]


def body(inputs, outputs):
    return graph([node("Identity", ["x"], [name]) for name in outputs], list(map(info, inputs)), outputs=outputs)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (
            node("Concat", ["x", "x"], ["y"], axis=[1]),
            "invalid-attribute: its attribute axis is a list of integers, but must be an integer",
        ),
        (
            node("If", ["c"], ["y"], then_branch=body("", "ab"), else_branch=body("", "d")),
            "port-count: its then_branch has 2 outputs, but needs 1",
        ),
        (
            node("Loop", ["", "c", "x"], ["y"], body=body("i", "ab")),
            "port-count: its body has 1 input, but is given 3",
        ),
        (
            node("Loop", ["", "c"], ["y"], body=body("ijk", "ab")),
            "port-count: its body has 3 inputs, but is given 2",
        ),
    ],
)
def test_check_names_the_cause(layer, expected):
    assert expected in onnx_findings(layer)


@pytest.mark.parametrize(
    "layer",
    ["torch.chunk y 1 1 0 1 chunks=1 dim=2", "torch.transpose y 1 1 0 1 dim0=0 dim1=2", "F.glu y 1 1 0 1 dim=2"],
)
def test_an_axis_beyond_the_input_is_named(layer):
    (finding,) = netloupe.check(netloupe.load(param("pnnx.Input in 0 1 0 #0=(2,4)f32", layer)))
    assert finding.message.startswith("axis 2 is outside an input with 2 axes")


def test_zero_points_that_are_too_few_do_not_stop_an_export():
    zeros = TensorProto(name="zero", data_type=TensorProto.INT32, dims=[2], int32_data=[-1])
    layer = node("DequantizeLinear", ["x", "scale", "zero"], ["y"])
    net = model([layer], {"x": [1, 2]}, [tensor("scale", [0.5, 0.5]), zeros])
    assert exercise({"model.onnx": net.SerializeToString()}, outputs=OUTPUTS)


@pytest.mark.parametrize("number", ["1.5", "1e999"])
def test_a_window_that_is_not_whole_has_no_receptive_field(number):
    found = netloupe.load(param("Input x 0 1 x 0=8 1=8 2=1", f"Deconvolution y 1 1 x y 0=1 1=2 2={number} 6=4"))
    assert receptive_fields(found) == [None, None]


def test_a_receptive_field_does_not_grow_without_end():
    pools = (f"Pooling p{n} 1 1 v{n} v{n + 1} 1=2 2=2 5=2" for n in range(70))
    fields = receptive_fields(netloupe.load(param("Input v0 0 1 v0 0=8 1=8 2=1", *pools)))
    assert (fields[62], fields[70]) == ((2**62, 2**62), None)


def test_text_that_is_no_model_is_quoted_as_text():
    with pytest.raises(netloupe.ModelError, match=r"""its text, from line 1 \('\{ "size": 3 \}'\), is in no known"""):
        netloupe.load(b'{\n\t"size": 3\n}\n')
