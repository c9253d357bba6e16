"""Same, different or not fully checked, for small ONNX networks. ONNX Runtime says which of them agree."""

import random

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import netloupe
from tests.diff import nets
from tests.ncnn.builders import param
from tests.onnx.builders import function, graph, info, model, node, tensor
from tests.tflite.builders import noise

IMAGE = (1, 4, 6, 6)
OUTPUT_COUNTS = {"DynamicQuantizeLinear": 3, "TopK": 2}


def net(*steps, shape=IMAGE):
    """Each step is an operator, then its operands: arrays, numbers, "x", or the place of an earlier step's output."""
    nodes, constants = [], []
    for place, (op, *operands) in enumerate(steps):
        attributes = operands.pop() if isinstance(operands[-1], dict) else {}
        names = []
        for operand in operands:
            if not isinstance(operand, int | str):
                values = np.array(operand) if isinstance(operand, list) else operand
                constants.append(tensor(f"c{len(constants)}", values))
            names.append(str(operand) if isinstance(operand, int | str) else constants[-1].name)
        count = OUTPUT_COUNTS.get(op) or attributes.get("num_outputs", 1)
        nodes.append(node(op, names, [str(place), *(f"{place}.{i}" for i in range(1, count))], **attributes))
    return model(nodes, {"x": shape}, constants, outputs=[str(place)], opset=18).SerializeToString()


def agree(left, right, shape=IMAGE, tolerance=1e-4):
    feeds = {"x": noise(*shape)}
    (ours,), (theirs,) = (onnxruntime.InferenceSession(each).run(None, feeds) for each in (left, right))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=tolerance)


def diff(left, right):
    return netloupe.diff(netloupe.load(left), netloupe.load(right))


def lines(result):
    return [[str(change) for change in match.changes] for match in result.changed] + [
        [f"{sign} {layer.op}"] for sign, layers in (("-", result.removed), ("+", result.added)) for layer in layers
    ]


def shuffle(groups):
    return [("Reshape", "x", [1, groups, -1, 36]), ("Transpose", 0, {"perm": [0, 2, 1, 3]}), ("Reshape", 1, [*IMAGE])]


def focus(*starts):
    slices = [("Slice", "x", [*start], [6, 6], [2, 3], [2, 2]) for start in starts]
    return [*slices, ("Concat", 0, 1, 2, 3, {"axis": 1})]


def spelled_out_norm(epsilon):
    mean = [-1]
    centred = [("ReduceMean", "x", mean), ("Sub", "x", 0), ("Pow", 1, 2.0), ("ReduceMean", 2, mean)]
    return [*centred, ("Add", 3, epsilon), ("Sqrt", 4), ("Div", 1, 5), ("Mul", 6, GAIN)]


KEYS = ("Transpose", "x", {"perm": [0, 1, 3, 2]})


def attention(factor):
    return [KEYS, ("MatMul", "x", 0), ("Mul", 1, factor), ("Softmax", 2)]


GAIN, MATRIX, KERNEL = noise(6) + 2, noise(6, 12), noise(4, 4, 3, 3)
JOINED = [("MatMul", "x", MATRIX), ("Split", 0, {"axis": -1, "num_outputs": 2}), ("Sub", 1, "1.1")]
REWRITINGS = {
    "identity": ([("Relu", "x")], [("Identity", "x"), ("Dropout", 0), ("Mul", 1, 1.0), ("Clip", 2, 0.0)]),
    "square": ([("Mul", "x", "x")], [("Pow", "x", 2.0)]),
    "shuffle": (shuffle(2), [("Gather", "x", [0, 2, 1, 3], {"axis": 1})]),
    "focus": (focus((0, 0), (0, 1), (1, 0), (1, 1)), [("SpaceToDepth", "x", {"blocksize": 2})]),
    "layer norm": (spelled_out_norm(0.1), [("LayerNormalization", "x", GAIN, {"epsilon": 0.1})]),
    "log softmax": ([("Softmax", "x"), ("Log", 0)], [("LogSoftmax", "x")]),
    "scale of attention": (
        attention(0.25),
        [KEYS, ("Mul", "x", 0.5), ("Mul", 0, 0.5), ("MatMul", 1, 2), ("Softmax", 3)],
    ),
    "joined projections": (JOINED, [("MatMul", "x", MATRIX[:, :6]), ("MatMul", "x", MATRIX[:, 6:]), ("Sub", 0, 1)]),
    "transposes that cancel": (
        [("Transpose", "x", {"perm": [0, 2, 3, 1]}), ("Mul", 0, GAIN[:4]), ("Transpose", 1, {"perm": [0, 3, 1, 2]})],
        [("Mul", "x", GAIN[:4].reshape(4, 1, 1))],
    ),
    "pad": (
        [("Pad", "x", [0, 0, 1, 1, 0, 0, 1, 1]), ("Conv", 0, KERNEL)],
        [("Conv", "x", KERNEL, {"auto_pad": "SAME_UPPER"})],
    ),
    "factor before a kernel": ([("Mul", "x", 0.25), ("Conv", 0, KERNEL)], [("Conv", "x", KERNEL / 4)]),
    "broadcast": (
        [("GlobalMaxPool", "x"), ("Expand", 0, [*IMAGE]), ("Sub", "x", 1)],
        [("ReduceMax", "x", [2, 3]), ("Sub", "x", 0)],
    ),
}
MISTAKES = {
    "function: mean → maximum": ([("GlobalAveragePool", "x")], [("GlobalMaxPool", "x")]),
    "epsilon: 0.1 → 0.2": (spelled_out_norm(0.1), [("LayerNormalization", "x", GAIN, {"epsilon": 0.2})]),
    "slope: 0 → 0.1": ([("Relu", "x")], [("LeakyRelu", "x", {"alpha": 0.1})]),
    "scale: 0.5 → 0.25": (attention(0.5), attention(0.25)),
    "axis: 3 → 2": ([("Softmax", "x")], [("Softmax", "x", {"axis": 2})]),
    "function: x − 1 → 1 − x": ([("Sub", "x", 1.0)], [("Sub", 1.0, "x")]),
    "range: 0:2 along axis 1 → 1:3 along axis 1": tuple([("Slice", "x", [at], [at + 2], [1])] for at in (0, 1)),
    "- Transpose": ([("Transpose", "x", {"perm": [0, 1, 3, 2]}), ("Conv", 0, KERNEL)], [("Conv", "x", KERNEL)]),
}


@pytest.mark.parametrize("name", REWRITINGS)
def test_a_rewriting_that_computes_the_same_is_no_change(name):
    left, right = (net(*steps) for steps in REWRITINGS[name])
    assert agree(left, right)
    for result in (diff(left, right), diff(right, left)):
        assert (lines(result), result.verdict, bool(result)) == ([], "same", False)


@pytest.mark.parametrize("line", MISTAKES)
def test_one_mistake_is_one_line_that_says_what_changed(line):
    left, right = (net(*steps) for steps in MISTAKES[line])
    assert not agree(left, right)
    assert lines(diff(left, right)) == [[line]]


def test_slices_that_are_joined_in_another_order():
    left, right = net(*focus((0, 0), (1, 0), (0, 1), (1, 1))), net(("SpaceToDepth", "x", {"blocksize": 2}))
    assert not agree(left, right)
    assert len(lines(diff(left, right))) == 1


def with_body(kind, factor):
    def body(inputs, outputs):
        nodes = [node("Mul", ["state" if inputs else "x", "k"], ["a"], "scale"), node("Tanh", ["a"], ["b"], "squash")]
        made = graph(nodes, inputs, outputs=outputs)
        made.initializer.append(tensor("k", np.float32([factor, 2, 3])))
        return made

    if kind == "If":
        other = graph([node("Relu", ["x"], ["r"])], [], outputs=["r"])
        layer = node("If", ["flag"], ["y"], then_branch=other, else_branch=body([], ["b"]))
    else:
        inputs = [info("step", [], TensorProto.INT64), info("going", [], TensorProto.BOOL), info("state", [3])]
        layer = node("Loop", ["count", "flag", "x"], ["y"], body=body(inputs, ["going", "b"]))
    inputs = [info("x", [3]), info("flag", [], TensorProto.BOOL), info("count", [], TensorProto.INT64)]
    return model([layer], inputs).SerializeToString()


@pytest.mark.parametrize("kind", ["If", "Loop"])
def test_one_edit_inside_a_subgraph_is_one_difference_there(kind):
    assert diff(with_body(kind, 1), with_body(kind, 1)).verdict == "same"
    result = diff(with_body(kind, 1), with_body(kind, 5))
    assert len(lines(result)) == 1
    assert [layer.name for layer in result.first.left] == ["scale"]


def with_function(slope):
    inner = [node("LeakyRelu", ["a"], ["b"], alpha=slope), node("Sigmoid", ["b"], ["c"])]
    calls = [node("Block", ["x"], ["t"], domain="local"), node("Block", ["t"], ["y"], domain="local")]
    return model(calls, {"x": [3]}, functions=[function("Block", inner, ["a"], ["c"])]).SerializeToString()


def test_a_function_is_the_same_as_its_layers_and_an_edit_in_it_counts_once():
    leaky = {"alpha": 0.1}
    inlined = net(("LeakyRelu", "x", leaky), ("Sigmoid", 0), ("LeakyRelu", 1, leaky), ("Sigmoid", 2), shape=[3])
    assert diff(with_function(0.1), inlined).verdict == "same"
    assert lines(diff(with_function(0.1), with_function(0.3))) == [["slope: 0.1 → 0.3"]]


def test_renamed_parallel_branches_with_new_small_weights_are_not_rewired():
    def branches(seed):
        rng, layers = random.Random(seed), [nets.Layer("data", "input", [])]
        for index in range(1000):
            values = np.random.default_rng(rng.getrandbits(32)).normal(size=20).astype("float32")
            layers.append(nets.Layer(f"conv{index}", "conv", ["data"], 1, weights=[values[:16], values[16:]]))
        layers.append(nets.Layer("join", "concat", [layer.name for layer in layers[1:]]))
        return nets.as_ncnn(nets.renamed(layers, seed)[0])

    result = netloupe.diff(branches(0), branches(1))
    assert len(result.changed) == 1000
    assert {change.kind for match in result.changed for change in match.changes} == {"weights"}
    assert not result.removed


ROWS = KERNEL * np.float32([1e-3, 1e-2, 1, 100]).reshape(4, 1, 1, 1)
SCALES = np.abs(ROWS).max(axis=(1, 2, 3)) / 127
CODES = np.round(ROWS / SCALES.reshape(4, 1, 1, 1)).astype("int8")


def quantized(codes):
    return net(("DequantizeLinear", codes, SCALES, np.zeros(4, "int8"), {"axis": 0}), ("Conv", "x", 0))


def edited(codes, by):
    codes = codes.copy()
    codes[0, 0, 0, 0] -= by * np.sign(codes[0, 0, 0, 0])
    return codes


def test_the_tolerance_is_that_of_each_channels_own_scale():
    assert diff(net(("Conv", "x", ROWS)), quantized(CODES)).verdict == "same"
    ((line,),) = lines(diff(net(("Conv", "x", ROWS)), quantized(edited(CODES, 2))))
    assert "1 of 144 values differs" in line


def test_a_scale_that_rounds_every_weight_to_zero_explains_nothing():
    zeroed = net(("DequantizeLinear", np.zeros_like(CODES), 100.0), ("Conv", "x", 0))
    ((line,),) = lines(diff(net(("Conv", "x", KERNEL)), zeroed))
    assert "its scale is so coarse" in line


def test_one_edited_code_is_a_difference_where_the_scales_are_equal():
    assert diff(quantized(CODES), quantized(CODES)).verdict == "same"
    assert diff(quantized(CODES), quantized(edited(CODES, 1))).verdict == "different"


def test_the_ranges_of_quantised_values_are_unchecked_unless_both_state_them():
    def rounded(scale):
        zero = np.array(0, "int8")
        return net(("Tanh", "x"), ("QuantizeLinear", 0, scale, zero), ("DequantizeLinear", 1, scale, zero))

    result = diff(net(("Tanh", "x")), rounded(0.01))
    assert (result.verdict, bool(result)) == ("unchecked", True)
    assert [match.uncompared_part for match in result.unchecked] == ["ranges"]
    assert diff(rounded(0.01), rounded(0.01)).verdict == "same"
    assert lines(diff(rounded(0.01), rounded(0.1))) == [["range: -1.28 to 1.27 → -12.8 to 12.7; of its codes"]]


@pytest.mark.parametrize(("zero", "scale"), [("0.2", "0.1"), ("", "0.1"), ("0.2", 1.0)])
def test_a_dynamic_quantiser_is_seen_through_only_if_its_scale_and_zero_point_are_used(zero, scale):
    step = np.float32(np.abs(MATRIX).max() / 63)
    product = ("MatMulInteger", 0, np.round(MATRIX / step).astype("int8"), zero)
    steps = [("DynamicQuantizeLinear", "x"), product, ("Cast", 1, {"to": 1}), ("Mul", scale, step), ("Mul", 2, 3)]
    left, right = net(("MatMul", "x", MATRIX)), net(*steps)
    assert agree(left, right, tolerance=0.2) == (zero != "" and scale != 1.0)
    assert diff(left, right).verdict == ("same" if agree(left, right, tolerance=0.2) else "different")


def test_without_a_weight_file_the_weights_are_unchecked():
    text = param("Input in 0 1 in 0=6 1=6 2=4", "Convolution conv 1 1 in out 0=4 1=3 6=144")
    for other in (text, net(("Conv", "x", KERNEL))):
        result = diff(text, other)
        assert result.verdict == "unchecked"
        assert [(match.left[0].name, match.uncompared_part) for match in result.unchecked] == [("conv", "weights")]


def test_an_unknown_layer_is_unchecked_but_its_attributes_are_still_compared():
    def custom(setting):
        return param("Input in 0 1 in 0=6", f"Mystery odd 1 1 in out 0={setting}")

    assert diff(custom(1), custom(1)).verdict == "unchecked"
    assert diff(custom(1), custom(2)).verdict == "different"


def test_a_size_that_one_model_states_serves_both():
    unsized = param("Input in 0 1 in", "Permute swap 1 1 in a 0=1", "Flatten flat 1 1 a out")
    sized = net(("Transpose", "x", {"perm": [0, 1, 3, 2]}), ("Flatten", 0))
    assert diff(sized, unsized).verdict == "same"
    assert diff(net(("Flatten", "x")), unsized).verdict == "different"


def test_sizes_that_both_leave_free_are_tried_and_the_result_says_so():
    free = ("batch", 4, "height", "width")
    result = diff(net(*REWRITINGS["pad"][0], shape=free), net(*REWRITINGS["pad"][1], shape=free))
    assert result.verdict == "same"
    assert result.notes == ["Both models leave sizes free, so they were compared at x 2×4×256×224."]
