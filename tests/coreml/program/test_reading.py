"""From a program's operations to layers, with their blocks, state and functions."""

import subprocess
import sys

import numpy as np
import pytest

import netloupe
from netloupe import ModelError
from tests.convert.running import convert, run
from tests.coreml.program import builders
from tests.coreml.program.builders import BIAS, KERNEL, MATRIX, Function, Var, WeightFile, load, noise, tensor
from tests.coreml.program.cases import convolved

ROW = tensor((2,))


def errors(model):
    return [(finding.code, finding.message) for finding in netloupe.check(model) if finding.severity == "error"]


def test_constants_are_weights_and_settings_of_their_readers(tmp_path):
    model = load(tmp_path, builders.classifier())
    assert [node.op for node in model.graph.nodes] == [
        "cast",
        "conv",
        "relu",
        "reduce_mean",
        "linear",
        "cast",
        "classify",
    ]
    stem = model.graph.nodes[1]
    assert (stem.name, stem.attributes) == (
        "stem",
        {"strides": [2, 2], "pad_type": "custom", "pad": [1] * 4, "groups": 1},
    )
    described = [(t.label, t.role, t.axes, t.dtype) for t in stem.weights]
    assert described == [("weight", "weight", "oihw", "float16"), ("bias", "bias", "", "float16")]
    np.testing.assert_array_equal(stem.weights[0].numpy(), KERNEL)
    assert (model.parameters, model.graph.inputs[0].axes, model.metadata["opset"]) == (120, "nchw", "CoreML6")


@pytest.mark.parametrize(("size", "after"), [(None, (4, 4)), ((5, 12), (3, 6)), (("H", 2), ("(H + 1)//2", 1))])
def test_flexible_sizes_are_worked_out(tmp_path, size, after):
    model = load(tmp_path, builders.classifier(), **({"inputs": {"image": (1, 3, *size)}} if size else {}))
    assert model.graph.nodes[2].outputs[0].shape == (1, 4, *after)
    if "H" not in (size or ()):
        assert model.macs == KERNEL.size * after[0] * after[1] + MATRIX.size


def test_a_classifier_gives_its_best_label(tmp_path):
    x = noise(1, 3, 8, 8)
    features = convolved(x, KERNEL.astype("float32"), (2, 2), [(1, 1)] * 2) + BIAS[:, None, None]
    scores = np.maximum(features, 0).mean((0, 2, 3)) @ MATRIX.T
    label, probabilities = run(convert(load(tmp_path, builders.classifier())), x)
    np.testing.assert_allclose(probabilities, scores, rtol=1e-2)
    assert label.item() == ["cat", "dog"][scores.argmax()]


def test_arithmetic_on_sizes_is_followed_and_out_of_sight(tmp_path):
    model = load(tmp_path, builders.resized(), inputs={"x": (1, 2, 5, 7)})
    assert [node.op for node in model.graph.nodes if node.auxiliary] == ["shape", "gather", "concat"]
    assert next(node for node in model.graph.nodes if node.name == "rows").outputs[0].shape == (5, 1, 14)
    assert model.uncounted == []


@pytest.mark.parametrize(("length", "half"), [(601, 300), (2051, 1026)])
def test_sizes_are_rounded_as_float16_holds_them(tmp_path, length, half):
    main, real, whole = Function(), tensor((1,), "float16"), tensor((1,), "int32")
    x = main.input("x", (length,), free=(0,))
    size = main.op("cast", real, x=main.op("shape", whole, x=x), dtype="fp16")
    size = main.op("cast", whole, x=main.op("mul", real, x=size, y=np.float16(0.5)), dtype="int32")
    main.give(main.op("slice_by_size", tensor((None,)), x=x, begin=[0], size=size))
    assert load(tmp_path, main).graph.outputs[0].shape == (half,)


def test_blocks_take_the_outer_values_that_they_read(tmp_path):
    model = load(tmp_path, builders.counting_loop())
    loop = next(node for node in model.graph.nodes if node.op == "while_loop")
    assert [value.name for value in loop.subgraphs["body"].inputs] == ["step", "total", "listed", "squeeze_0", "x"]
    assert [tensor.shape for tensor in loop.weights if tensor.role == "weight"] == [(2, 2)]
    assert (len(model.graphs), errors(model)) == (5, [])
    (rows,) = run(convert(model), np.float32([1, 10]), np.int32([4]))
    assert rows.tolist() == [[0, 0], [1, 10], [2, 20], [3, 30]]


def test_a_loop_that_counts_to_a_known_limit_has_macs(tmp_path):
    main, number, rows = Function(), tensor((), "int32"), tensor((None, 2))
    x = main.input("x", (5, 2), free=(0,))
    limit = main.op("gather", number, x=main.op("shape", tensor((2,), "int32"), x=x), indices=0)
    test, body = main.block(), main.block()
    for block in (test, body):
        step, each = block.parameter("step", number), block.parameter("each", rows)
    test.give(test.op("less", tensor((), "bool"), x=step, y=limit))
    body.give(body.op("add", number, x=step, y=2), body.op("linear", rows, x=each, weight=noise(2, 2)))
    main.give(main.op("while_loop", [number, rows], blocks=[test, body], loop_vars=(0, x))[1])
    assert load(tmp_path, main).macs == len(range(0, 5, 2)) * 5 * 2 * 2


def test_a_list_takes_the_shape_of_what_is_written(tmp_path):
    main, form = Function(), builders.list_of((None, 2))
    x = main.input("x", (3, 2))
    items = main.op("make_list", form, init_length=1, elem_shape=("rows", 2))
    items = main.op("list_write", form, ls=items, index=2, value=x)
    items = main.op("list_scatter", form, ls=items, indices=[0], value=-noise(1, 3, 2))
    picked = main.op("list_gather", tensor((2, None, 2)), ls=items, indices=[2, 0])
    read = main.op("list_read", tensor((None, 2)), ls=items, index=1)
    model = load(tmp_path, main.give(picked, read, main.op("list_length", tensor((), "int32"), ls=items)))
    assert [value.shape for value in model.graph.outputs] == [(2, 3, 2), (3, 2), ()]
    picked, read, length = run(convert(model), noise(3, 2))
    np.testing.assert_array_equal(picked, [noise(3, 2), -noise(1, 3, 2)[0]])
    assert (read.any(), length) == (False, 3)


def test_state_starts_at_zero_and_a_read_sees_the_write_before_it(tmp_path):
    model = load(tmp_path, builders.cached(2))
    assert ([value.name for value in model.graph.inputs], model.parameters) == (["x"], 16)
    x = noise(2, 4, dtype="float16")
    rows = x @ noise(4, 4, dtype="float16").T
    total, cache = run(convert(model), x)
    np.testing.assert_allclose(total, rows.sum(0), atol=1e-2)
    np.testing.assert_allclose(cache, [*rows, [0] * 4], atol=1e-2)


def test_a_write_in_a_branch_hides_the_one_before_it(tmp_path):
    main = Function()
    x, state = main.input("x", (2,)), main.state("kept", (2,), "float32")
    main.op("write_state", [], input=state, data=x)
    writes, idles = main.block(), main.block().give(x)
    writes.op("write_state", [], input=state, data=writes.op("abs", ROW, x=x))
    condition = main.op("less", tensor((), "bool"), x=main.op("reduce_sum", tensor(()), x=x), y=0.0)
    main.op("cond", ROW, blocks=[writes.give(x), idles], pred=condition)
    model = load(tmp_path, main.give(main.op("read_state", ROW, input=state)))
    assert model.graph.nodes[-1].inputs == []
    with pytest.raises(ModelError, match="sets the variable kept"):
        convert(model)


def test_functions_share_their_weights(tmp_path):
    weights = WeightFile()
    functions = {"prompt": builders.cached(3, weights), "step": builders.cached(1, weights)}
    model = load(tmp_path, builders.several(functions, "step"))
    assert [(graph.name, graph.nodes[0].macs) for graph in model.graphs] == [("step", 16), ("prompt", 48)]
    assert model.graphs[0].weights == model.graphs[1].weights


def test_an_input_is_converted_to_the_type_that_the_function_takes(tmp_path):
    main = Function()
    x = main.input("x", (2,), "float16", described_as="float32")
    model = load(tmp_path, main.give(main.op("add", tensor((2,), "float16"), x=x, y=np.float16(1))))
    assert run(convert(model), np.float32([1, 2]))[0].tolist() == [2, 3]


def test_a_constant_may_be_an_output(tmp_path):
    main = Function()
    model = load(tmp_path, main.give(main.op("relu", ROW, x=main.input("x", (2,))), main.const(noise(12), "anchors")))
    np.testing.assert_array_equal(run(convert(model), noise(2))[1], noise(12))


@pytest.mark.parametrize(
    ("op", "arguments", "shapes", "why"),
    [
        ("random_normal", {"shape": [2, 3]}, [(2, 3)], "random"),
        ("random_categorical", {"x": (2, 5), "size": 3}, [(2, 3)], "random"),
        ("topk", {"x": (2, 5), "k": 2, "sort": False}, [(2, 2), (2, 2)], "order"),
        ("relu", {"x": (2,), "slope": 0.5}, [(2,)], "slope"),
        (
            "resize",
            {"x": (1, 4, 4), "shape": [6], "resized_dims": 1, "interpolation_mode": "NEAREST_NEIGHBOR"},
            [(1, 4, 6)],
            "nearest",
        ),
        ("crop_resize", {"x": (2, 3, 8, 8), "boxes": (2, 4), "target_height": 5}, [(2, 3, 5, 1)], "DEFAULT"),
        (
            "non_maximum_suppression",
            {"boxes": (1, 4, 9), "scores": (1, 2, 9), "max_boxes": 3},
            [(1, 4, 3), (1, 2, 3), (1, 3)],
            "pads",
        ),
        (
            "non_maximum_suppression",
            {"boxes": (1, 9, 4), "scores": (1, 9, 2), "max_boxes": 3, "score_threshold": 0.5},
            [(1, 3, 4), (1, 3, 2), (1, 3), (1,)],
            "pads",
        ),
    ],
)
def test_what_is_not_defined_has_shapes_but_is_not_converted(tmp_path, op, arguments, shapes, why):
    main = Function()
    given = {name: main.input(name, each) if isinstance(each, tuple) else each for name, each in arguments.items()}
    model = load(tmp_path, main.give(*main.op(op, [tensor([None] * len(shape)) for shape in shapes], **given)))
    assert [value.shape for value in model.graph.outputs] == shapes
    with pytest.raises(ModelError, match=why):
        convert(model)


def test_a_setting_that_is_computed_does_not_fall_back_to_its_default(tmp_path):
    main = Function()
    x, axis = main.input("x", (2, 3)), main.input("axis", (1,), "int32")
    model = load(tmp_path, main.give(main.op("reduce_argmax", tensor((None,), "int32"), x=x, axis=axis)))
    assert model.graph.outputs[0].shape == (None,)
    assert "its axis is computed" in model.graph.outputs[0].unknown.reason


def test_an_unknown_operation_shows_its_settings_and_weights(tmp_path):
    main = Function()
    main.give(main.op("mystery", ROW, table=noise(3, 4), mode="fast", x=main.input("x", (2,)), sizes=[1, 2]))
    (node,) = load(tmp_path, main).graph.nodes
    assert (node.attributes, node.inputs[0].name, node.outputs[0].shape) == (
        {"mode": "fast", "sizes": [1, 2]},
        "x",
        (2,),
    )
    assert [(tensor.shape, tensor.role) for tensor in node.weights] == [((3, 4), "weight")]


def test_faults_of_the_program_are_errors(tmp_path):
    main = Function(5)
    x = main.op("fill_like", ROW, "twice", ref_tensor=main.input("x", (2,)))
    main.op("relu", ROW, "twice", x=x)
    found = dict(errors(load(tmp_path, main.give(main.op("add", ROW, x=x, y=Var("ghost"))))))
    assert found["opset-mismatch"] == "fill_like came with CoreML6, but its function has the opset CoreML5"
    assert "twice" in found["repeated-value"]
    assert "reads ghost" in found["undefined-value"]


def test_blocks_nest_only_so_deep(tmp_path):
    main = Function()
    inner = main.block().give(main.input("x", (2,)))
    for _ in range(33):
        outer = main.block()
        inner = outer.give(outer.op("cond", ROW, blocks=[inner], pred=True))
    with pytest.raises(ModelError, match="levels of subgraphs"):
        load(tmp_path, main.give(main.op("cond", ROW, blocks=[inner], pred=True)))


def test_shapes_need_no_numpy(tmp_path):
    load(tmp_path, builders.compressed())
    script = "import netloupe, sys; print(netloupe.load(sys.argv[1]).macs, 'numpy' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "net.mlpackage"], capture_output=True, text=True, check=True
    )
    assert done.stdout == "256 False\n"
