"""SavedModels and MetaGraphs, with their variables."""

import subprocess
import sys

import numpy as np
import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from tests.tensorflow import builders as tf
from tests.tensorflow.builders import call, function, graph, node, numbers, placeholder

SERVED = {"serving_default": tf.signature({"x": ("x:0", (2, 3))}, {"y": "call:0"})}
ONE = {"a": "float32"}


def calling(*functions):
    top = graph(placeholder("x", (2, 3)), call("call", "f0", "x"), functions=functions)
    return netloupe.load(tf.object_model(top, SERVED, [], {})["saved_model.pb"])


def findings(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


@pytest.mark.parametrize("by_folder", [False, True])
def test_calls_are_inlined_and_variables_found_by_their_objects(save, compute, by_folder):
    path = save(tf.looping_model())
    model = netloupe.load(path.parent if by_folder else path)
    assert [layer.name for layer in model.graph.nodes] == ["dense/MatMul", "dense/BiasAdd", "while"]
    assert [value.name for value in (*model.graph.inputs, *model.graph.outputs)] == ["x", "y"]
    assert (model.version, model.metadata["producer"], findings(model)) == ("SavedModel 2", "TensorFlow 2.19.1", [])
    x, step = numbers(2, 4), numbers(3, 3, seed=1)
    expected = (x @ numbers(4, 3, seed=2) + numbers(3, seed=3)) @ step @ step @ step
    np.testing.assert_allclose(compute(model, x=x), expected, rtol=1e-4)


def test_trainable_variables_are_what_is_learned(save):
    model = netloupe.load(save(tf.looping_model()))
    assert totals_of(model).parameters_by_class["learned"] == 9 + 12 + 5
    loop = model.graph.nodes[-1]
    [step] = loop.subgraphs["body"].nodes[-1].weights
    assert (step.shape, step in loop.weights, len(loop.inputs), len(loop.outputs)) == ((3, 3), True, 2, 2)


def test_version_1_shows_only_what_the_signature_needs(save, compute):
    model = netloupe.load(save(tf.flat_model()))
    assert [layer.name for layer in model.graph.nodes] == ["w/read", "y"]
    assert ([value.name for value in model.graph.outputs], findings(model)) == (["scores"], [])
    np.testing.assert_allclose(compute(model, features=numbers(2, 4)), numbers(2, 4) @ numbers(4, 3), rtol=1e-5)


def test_signatures_are_graphs_with_sorted_ports(save):
    top = graph(placeholder("p", (2,)), node("a", "Neg", "p"), node("b", "Relu", "a"))
    signatures = {
        "middle": tf.signature({"in": ("a:0", (2,))}, {"z": "b:0", "same": "b:0", "echo": "a:0"}),
        "serving_default": tf.signature({"in": ("p:0", (2,))}, {"a": "b:0"}),
        "__saved_model_init_op": tf.signature({}, {"__saved_model_init_op": "NoOp"}),
    }
    path = save({"saved_model.pb": tf.saved_model(tf.meta_graph(top, signatures))})
    assert [each.name for each in netloupe.load(path).graphs] == ["serving_default", "middle"]
    assert [layer.outputs[0].name for layer in netloupe.load(path).graph.nodes] == ["a:0", "a"]
    middle = netloupe.load(path, graph="middle").graph
    assert [value.name for value in middle.outputs] == ["echo", "same", "z"]
    assert [layer.op for layer in middle.nodes] == ["Relu", "Identity", "Identity"]


def test_the_meta_graph_for_serving_opens_unless_another_is_named():
    graphs = {tag: graph(placeholder("x", (2,)), node(tag, "Relu", "x")) for tag in ("train", "serve")}
    data = tf.saved_model(*(tf.meta_graph(each, tags=[tag]) for tag, each in graphs.items()))
    assert [netloupe.load(data, graph=name).graph.nodes[0].name for name in (None, "train")] == ["serve", "train"]


def test_a_function_that_is_inlined_twice_gets_distinct_names():
    model = calling(
        function("f0", ONE, ["b/PartitionedCall_1:output:0"],
            call("b/PartitionedCall", "f1", "a"), call("b/PartitionedCall_1", "f1", "b/PartitionedCall:output:0")),
        function("f1", ONE, ["Relu:activations:0"], node("Relu", "Relu", "a")),
    )  # fmt: skip
    assert [layer.name for layer in model.graph.nodes] == ["call/b/Relu", "call/b/Relu_1"]


def test_named_outputs_count_within_their_port():
    top = [tf.const("k", np.int32(2)), node("top", "TopKV2", "a", "k:output:0")]
    [output] = calling(function("f0", ONE, ["top:indices:0"], *top)).graph.outputs
    assert (output.shape, output.dtype) == ((2, 2), "int32")


def test_a_function_that_is_not_reached_is_not_decoded():
    damaged = function("training", ONE, ["a"], b"\xff\xff")
    assert findings(calling(damaged, function("f0", ONE, ["a"]))) == []


def test_recursion_stays_a_call():
    model = calling(function("f0", ONE, ["again:output:0"], call("again", "f0", "a")))
    assert ([layer.kind for layer in model.graph.nodes], findings(model)) == (["call"], [("warning", "cycle")])


@pytest.mark.parametrize("depth", [30, 500])
def test_doubling_calls_end_at_a_limit(monkeypatch, depth):
    monkeypatch.setattr(netloupe.limits, "FUNCTION_EXPANSION", netloupe.limits.FUNCTION_EXPANSION._replace(most=2000))
    levels = [
        function(
            f"f{n}", ONE, ["two:output:0"], call("one", f"f{n + 1}", "a"), call("two", f"f{n + 1}", "one:output:0")
        )
        for n in range(depth)
    ]
    model = calling(*levels, function(f"f{depth}", ONE, ["a"]))
    assert ("warning", "not-followed") in findings(model)
    assert model.graph.outputs[0].shape is None


def test_long_attributes_count_towards_the_limit_on_calls():
    calls = [call(f"c{n}", "f1", f"c{n - 1}:output:0" if n else "a") for n in range(20)]
    leaf = function("f1", ONE, ["r:activations:0"], node("r", "Relu", "a", note=["x" * 2**20]))
    assert ("warning", "not-followed") in findings(calling(function("f0", ONE, ["c19:output:0"], *calls), leaf))


def test_without_signatures_a_saved_function_opens(save):
    body = [node("read", "ReadVariableOp", "w"), node("y", "MatMul", "x", "read:value:0")]
    arguments = {"x": "float32", "w": "resource"}
    functions = [
        function("training", arguments, ["y:product:0"], *body, node("update", "AssignVariableOp", "w", "x")),
        function("inference", arguments, ["y:product:0"], *body),
    ]
    top, variables = graph(tf.variable("w", (4, 3)), functions=functions), [("w", numbers(4, 3), True)]
    files = tf.object_model(top, {}, variables, {"inference": [1]}, {"__call__": ["training", "inference"]})
    model = netloupe.load(save(files), inputs={"x": (2, 4)})
    assert (model.graph.name, model.macs, model.graph.nodes[0].weights[0].has_data) == ("__call__", 24, True)


@pytest.mark.parametrize("sample", [tf.looping_model, tf.flat_model])
@pytest.mark.parametrize(
    ("ending", "kept", "finding"),
    [
        (".index", None, ("warning", "weights-missing")),
        (".data-00000-of-00001", None, ("warning", "weights-missing")),
        (".index", 40, ("error", "weight-file-damaged")),
        (".data-00000-of-00001", 50, ("error", "weight-file-short")),
    ],
)
def test_missing_variables_leave_the_graph(save, sample, ending, kept, finding):
    files = sample()
    data = files.pop(f"variables/variables{ending}")
    model = netloupe.load(save(files | ({f"variables/variables{ending}": data[:kept]} if kept else {})))
    assert (findings(model), model.graph.outputs[0].shape) == ([finding], (None, 3))


@pytest.mark.parametrize("tensors", [{"other": numbers(4, 3)}, {"w/average": numbers(3, 4)}])
def test_another_model_s_variables(save, tensors):
    model = netloupe.load(save(tf.flat_model() | tf.checkpoint("variables/variables", tensors)))
    assert (findings(model), model.graph.weights[0].has_data) == ([("error", "weight-file-mismatch")], False)


@pytest.mark.parametrize("kept", [20, 200, -1])
def test_a_cut_saved_model_names_the_place(save, kept):
    with pytest.raises(netloupe.ModelError, match=r"saved_model.pb: ends at byte [\d,]+, but its MetaGraph needs"):
        netloupe.load(save({"saved_model.pb": tf.looping_model()["saved_model.pb"][:kept]}))


def test_a_meta_file_has_every_node_and_its_checkpoint(save):
    model = netloupe.load(save(tf.samples()["meta"]))
    assert {layer.op for layer in model.graph.nodes} == {"Assign", "Identity", "MatMul", "RestoreV2"}
    assert ([value.name for value in model.graph.outputs], findings(model)) == (["y"], [])
    assert totals_of(model).parameters_by_class["learned"] == 12
    assert [layer.name for layer in model.reread(graph="forward").graph.nodes] == ["w/read", "y"]


def test_the_first_picture_needs_no_numpy(save):
    code = (
        "import sys, netloupe; from netloupe.render.scene import SceneOptions, build_scene;"
        "graph = netloupe.load(sys.argv[1]).graph; graph.analyse(); build_scene(graph, SceneOptions()).geometry;"
        "print('numpy' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code, save(tf.looping_model())], capture_output=True, check=True)
    assert printed.stdout.strip() == b"False"


@pytest.mark.parametrize("how", ["latest", "m-7.index", "m-7.data-00000-of-00001"])
def test_a_meta_file_with_a_checkpoint_of_another_name(save, how):
    files = {"m.meta": tf.samples()["meta"]["m.meta"], **tf.checkpoint("m-7", {"w/average": numbers(4, 3)})}
    path = save(files | ({"checkpoint": 'model_checkpoint_path: "m-7"'} if how == "latest" else {}))
    model = netloupe.load(path, weights=None if how == "latest" else path.with_name(how))
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), numbers(4, 3))
