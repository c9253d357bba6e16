"""From ONNX to ONNX of the same opset."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import netloupe
from tests.convert.nets import ports, two_inputs
from tests.convert.running import convert, op_types, run
from tests.onnx.builders import function, graph, info, model, node, weight


def branching():
    def branch(op):
        return graph([node(op, ["x", "w"], [op])], outputs=[info(op, [2, 300])])

    choice = node("If", ["flag"], ["y"], then_branch=branch("Add"), else_branch=branch("Sub"))
    inputs = [info("x", [2, 300]), info("flag", [], TensorProto.BOOL)]
    return model([choice], inputs, [weight("w", 300)], [info("y", [2, 300])])


def unusual():
    nodes = [
        node("Twice", ["x"], ["a"], domain="local"),
        node("Mine", ["a", "w"], ["b"], "mine", "A custom layer", "com.microsoft", setting=[1.5]),
        node("SimplifiedLayerNormalization", ["b", "w"], ["c"]),
        node("SequenceConstruct", ["c", "c"], ["y"]),
    ]
    outputs = [helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, ["N", 300])]
    twice = function("Twice", [node("Add", ["x", "x"], ["y"])])
    original = model(nodes, {"x": ["N", 300]}, [weight("w", 300)], outputs, functions=[twice])
    original.doc_string = "A model"
    helper.set_model_props(original, {"labels": "cat, dog"})
    return original


@pytest.mark.parametrize("make", [unusual, branching, two_inputs])
def test_a_whole_model_is_the_same_model(make, tmp_path):
    netloupe.export(netloupe.load(make()), tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == make()


def test_an_old_opset_is_kept_and_another_is_converted():
    original = two_inputs(opset=9)
    helper.set_model_props(original, {"labels": "cat, dog"})
    for opset, expected in ((None, 9), (9, 9), (18, 18)):
        converted = convert(netloupe.load(original), opset=opset)
        assert (converted.opset_import[0].version, converted.metadata_props[0].value) == (expected, "cat, dog")


def test_pinned_sizes_reach_the_outputs_and_what_is_stated_between():
    original = onnx.shape_inference.infer_shapes(two_inputs())
    converted = convert(netloupe.load(original, inputs={"x": (5, 4)}))
    assert ports(converted.graph.input) == {"x": [5, 4], "extra": [1, 128]}
    assert list(ports([*converted.graph.value_info, *converted.graph.output]).values()) == [[5, 128]] * 3


def test_another_size_leaves_no_stale_one_in_a_subgraph():
    converted = convert(netloupe.load(branching(), inputs={"x": (7, 300)}))
    assert ports(converted.graph.output) == {"y": [7, 300]}
    assert run(converted, np.zeros((7, 300), np.float32), np.array(True))[0].shape == (7, 300)


def test_after_a_custom_layer_only_the_rank_outlives_another_size():
    original = model([node("Mine", ["x"], ["y"], domain="local")], {"x": [1, 4]}, outputs=[info("y", [1, 2])])
    assert ports(convert(netloupe.load(original, inputs={"x": (3, 4)})).graph.output) == {"y": [None, None]}


def test_a_size_that_the_layers_do_not_take_is_refused():
    with pytest.raises(netloupe.ModelError, match=r"multiply \(MatMul\)"):
        convert(netloupe.load(two_inputs(), inputs={"x": (5, 3)}))


def test_nodes_are_put_in_order():
    nodes = [node("Abs", ["a"], ["y"]), node("Neg", ["x"], ["a"])]
    assert op_types(convert(netloupe.load(model(nodes, {"x": [2]}, outputs=["y"])))) == ["Neg", "Abs"]


def test_external_data_is_followed_and_never_replaced(tmp_path):
    onnx.save(branching(), tmp_path / "net.onnx", save_as_external_data=True, location="weights.onnx", size_threshold=0)
    original = netloupe.load(tmp_path / "net.onnx")
    assert convert(original) == branching()
    for name in ("net.onnx", "weights.onnx"):
        with pytest.raises(netloupe.ModelError, match="which is an input"):
            netloupe.export(original, tmp_path / name)
    (tmp_path / "weights.onnx").unlink()
    with pytest.raises(netloupe.ModelError, match=r"without its weights: weights\.onnx"):
        convert(netloupe.load(tmp_path / "net.onnx"))


@pytest.mark.parametrize(("op", "cause"), [("Not", "takes only bool"), ("Gelu", "would not be valid ONNX")])
def test_an_invalid_model_is_not_written(op, cause, tmp_path):
    original = model([node(op, ["x"], ["y"])], {"x": [2]}, opset=13)
    with pytest.raises(netloupe.ModelError, match=cause):
        netloupe.export(netloupe.load(original), tmp_path / "copy.onnx")
    assert not list(tmp_path.iterdir())
