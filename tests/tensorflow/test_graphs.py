"""GraphDefs, in binary and as text."""

import struct

import numpy as np
import pytest

import netloupe
from netloupe.render.scene import SceneOptions, build_scene
from tests.tensorflow import builders as tf
from tests.tensorflow.builders import const, graph, node, numbers, placeholder
from tests.wire.encoding import field, packed

X = placeholder("x", (2, 3))


def load(*nodes, **options):
    return netloupe.load(graph(*nodes, **options))


def by_name(model):
    return {layer.name: layer for layer in model.graph.nodes}


def codes(model):
    return [finding.code for finding in netloupe.check(model)]


def cards(model):
    made = build_scene(model.graph, SceneOptions()).cards.cards
    return [card.members[0].op for card in made if card.kind == "layer"]


def test_constants_are_weights_of_their_readers():
    model = netloupe.load(tf.frozen())
    [kernel] = by_name(model)["conv/Conv2D"].weights
    assert (kernel.name, kernel.role, kernel.axes) == ("conv/kernel", "weight", "hwio")
    np.testing.assert_array_equal(kernel.numpy(), numbers(3, 3, 2, 2))
    assert by_name(model)["conv/kernel/read"].outputs[0].shape == (3, 3, 2, 2)
    assert cards(model) == ["Conv2D", "BiasAdd", "Split", "Switch", "Relu", "Merge", "ConcatV2"]
    assert (model.graph.inputs[0].axes, model.macs, codes(model)) == ("nhwc", 9 * 36, [])


def test_nodes_in_any_order_and_control_inputs():
    model = load(
        node("y", "Relu", "a:0", "^wait"),
        node("wait", "NoOp", "^checked", "^watched"),
        node("watched", "Abs", "x"),
        node("checked", "Assert", "true", "x", T=tf.dtypes("float32")),
        const("true", np.bool_(True)),
        node("a", "Neg", "x"),
        X,
    )
    assert [(each.name, len(each.inputs)) for each in model.graph.nodes] == [
        ("a", 1),
        ("checked", 2),
        ("watched", 1),
        ("y", 1),
    ]
    assert ([value.name for value in model.graph.outputs], codes(model)) == (["y"], [])


def test_a_spelled_out_batch_normalisation_is_two_cards():
    model = load(
        X,
        *(const(name, abs(numbers(3, seed=seed))) for seed, name in enumerate("gbmv")),
        const("epsilon", np.float32(1e-3)),
        node("sum", "AddV2", "v", "epsilon"),
        node("root", "Rsqrt", "sum"),
        node("factor", "Mul", "root", "g"),
        node("scaled", "Mul", "x", "factor"),
        node("moved", "Mul", "m", "factor"),
        node("shift", "Sub", "b", "moved"),
        node("y", "AddV2", "scaled", "shift"),
    )
    roles = {name: {t.name: t.role for t in by_name(model)[name].weights} for name in ("scaled", "y")}
    assert roles == {"scaled": {"g": "scale", "v": "variance"}, "y": {"b": "bias", "m": "mean"}}
    assert cards(model) == ["Mul", "AddV2"]


def test_a_widened_and_transposed_weight_stays_with_its_product(compute):
    w = numbers(4, 3).astype(np.float16)
    model = load(
        X,
        const("w", w),
        node("wide", "Cast", "w", SrcT=tf.dtype("float16"), DstT=tf.dtype("float32")),
        node("y", "MatMul", "x", "wide", transpose_b=True),
    )
    assert [(t.name, t.dtype, t.axes) for t in by_name(model)["y"].weights] == [("w", "float16", "oi")]
    np.testing.assert_allclose(compute(model, x=numbers(2, 3)), numbers(2, 3) @ w.T.astype(np.float32), rtol=1e-5)


@pytest.mark.parametrize(
    ("type", "values", "expected"),
    [
        ("float32", packed(5, [1.5, 2.5], "f"), [1.5, 2.5, 2.5]),
        ("float32", field(5, 1.0, 2.0, 3.0), [1, 2, 3]),
        ("float32", b"", [0, 0, 0]),
        ("float16", packed(13, [0x3C00, 0xC000]), [1, -2, -2]),
        ("int8", packed(7, [-5]), [-5, -5, -5]),
        ("int64", packed(10, [1, -(2**40), 3]), [1, -(2**40), 3]),
        ("bool", packed(11, [0, 1]), [False, True, True]),
        ("string", field(8, "a", "b"), ["a", "b", "b"]),
    ],
)
def test_the_last_listed_value_repeats(type, values, expected):
    value = tf.Raw(field(8, field(1, tf.TYPES[type]) + field(2, tf.shape_proto([3])) + values))
    [tensor] = load(node("c", "Const", value=value)).graph.weights
    assert (tensor.dtype, tensor.numpy().tolist(), tensor.read(2, 5).tolist()) == (type, expected, expected[2:])


def test_a_huge_filled_constant_takes_no_memory():
    value = tf.Raw(field(8, field(1, 1) + field(2, tf.shape_proto([2**20, 2**20])) + field(5, 1.0)))
    model = load(node("c", "Const", value=value))
    assert (model.graph.weights[0].has_data, codes(model)) == (False, ["weights-missing"])


def test_content_of_the_wrong_length_is_refused():
    value = tf.Raw(field(8, field(1, 1) + field(2, tf.shape_proto([3])) + field(4, bytes(8))))
    with pytest.raises(netloupe.ModelError, match="holds 8 bytes, which are not 3 of float32"):
        load(node("c", "Const", value=value))


def test_an_unknown_operator_has_the_outputs_that_are_read_or_stated():
    model = load(X, node("own", "Mine", "x", _output_shapes=tf.shapes((), (5,))), node("y", "Relu", "own:1"))
    assert [value.shape for value in by_name(model)["own"].outputs] == [(), (5,)]
    assert (model.graph.outputs[0].shape, codes(model)) == ((5,), ["unknown-operator"])


@pytest.mark.parametrize(
    ("nodes", "code"),
    [
        ([node("y", "Relu", "nothing")], "undefined-value"),
        ([node("a", "Relu", "x"), node("y", "Relu", "a:1")], "undefined-value"),
        ([node("a", "AddV2", "x", "b"), node("b", "Relu", "a")], "cycle"),
        ([node("y", "Relu", "x"), node("y", "Neg", "x")], "repeated-name"),
        ([tf.call("y", "nowhere", "x")], "invalid-attribute"),
    ],
)
def test_faulty_wiring_is_a_finding(nodes, code):
    assert code in codes(load(X, *nodes))


def test_a_node_with_a_colon_in_its_name_is_shown():
    model = load(X, const("c:1", numbers(2)), node("y:0", "Relu", "x"))
    assert (list(by_name(model)), [tensor.name for tensor in model.graph.weights]) == (["y:0"], ["c:1"])


def test_a_version_1_loop_keeps_its_back_edge():
    model = load(
        X,
        const("go", np.bool_(False)),
        node("while/Enter", "Enter", "x", frame_name="while"),
        node("while/Merge", "Merge", "while/Enter", "while/NextIteration", N=2),
        node("while/LoopCond", "LoopCond", "go"),
        node("while/Switch", "Switch", "while/Merge", "while/LoopCond"),
        node("while/Neg", "Neg", "while/Switch:1"),
        node("while/NextIteration", "NextIteration", "while/Neg"),
        node("while/Exit", "Exit", "while/Switch"),
    )
    assert by_name(model)["while/Merge"].inputs[1].producer.op == "NextIteration"
    assert ([value.name for value in model.graph.outputs], codes(model), model.macs) == (["while/Exit"], [], None)


@pytest.mark.parametrize("caller", [tf.call("y", "twice", "x"), node("y", "twice", "x")])
def test_a_call_in_a_graph_def_stays_one_layer(caller, compute):
    twice = tf.function("twice", {"a": "float32"}, ["sum:z:0"], node("sum", "AddV2", "a", "a"))
    model = load(X, caller, functions=[twice])
    assert [layer.op for layer in by_name(model)["y"].subgraphs["f"].nodes] == ["AddV2"]
    np.testing.assert_array_equal(compute(model, x=numbers(2, 3)), 2 * numbers(2, 3))


def test_an_old_placeholder_without_sizes_is_no_scalar():
    assert netloupe.load(field(1, placeholder("x", ()))).graph.inputs[0].shape is None
    assert load(placeholder("x", ())).graph.inputs[0].shape == ()
    hinted = node("x", "Placeholder", shape=tf.shape(()), _output_shapes=tf.shapes((None, 3)))
    assert netloupe.load(field(1, hinted)).graph.inputs[0].shape == (None, 3)


def test_a_cut_file_names_the_last_whole_node():
    data = tf.frozen()
    with pytest.raises(netloupe.ModelError, match=r"ends at byte 150, but the node after image needs \d+ bytes"):
        netloupe.load(data[:150])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_with_escaped_bytes(save, encoding):
    model = netloupe.load(save({"graph.pbtxt": tf.TEXT.replace("\n", "\r\n").encode(encoding)}))
    [weight] = model.graph.weights
    assert (weight.name, weight.numpy().ravel().tolist()) == ("größe", [1.0, *struct.unpack("<f", rb"\x80")])
    assert [layer.attributes for layer in model.graph.nodes] == [{"transpose_b": False}, {"alpha": 0.25}]
    assert (model.version, model.graph.outputs[0].shape) == ("GraphDef, text", (None, 1))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("f: 0.25", "f: fast", "line 17: f must be a number, not fast"),
        ('input: "y"', 'inptu: "y"', "line 17: inptu is no field"),
        ("versions { producer: 1882 }", "node {", "Is it cut short"),
    ],
)
def test_faulty_text_names_the_line(save, old, new, cause):
    with pytest.raises(netloupe.ModelError, match=cause):
        netloupe.load(save({"graph.pbtxt": tf.TEXT.replace(old, new)}))
