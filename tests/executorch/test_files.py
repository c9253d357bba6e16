""".ptd files, and files that are cut off or damaged."""

import numpy as np
import pytest

import netloupe
from tests.executorch import builders
from tests.executorch.builders import Program, Xnn, noise, tensor_file
from tests.robustness.exercise import OUTPUTS, exercise, opened, written

PROGRAM = builders.with_external_weight().bytes()
WEIGHTS = tensor_file({"fc.weight": noise(3, 2)})
OTHERS = tensor_file({"fc.weight": noise(3, 2, seed=1)})


def only_finding(model):
    (finding,) = netloupe.check(model)
    return finding.severity, finding.code, finding.message


@pytest.mark.parametrize(
    "beside",
    [{"weights.ptd": WEIGHTS}, {"a.ptd": OTHERS, "net.ptd": WEIGHTS}, {"a.ptd": b"junk", "b.ptd": WEIGHTS}],
    ids=["any name", "its own name first", "beside a damaged one"],
)
def test_weights_are_found_beside_the_program(tmp_path, beside):
    model = netloupe.load(written(tmp_path, {"net.pte": PROGRAM} | beside))
    (tensor,) = model.graph.weights
    assert (tensor.name, netloupe.check(model), [path.name for path in model.files]) == (
        "fc.weight",
        [],
        ["net.pte", [*beside][-1]],
    )
    np.testing.assert_array_equal(tensor.numpy(), noise(3, 2))


def test_a_named_weight_file_wins(tmp_path):
    model = netloupe.load(written(tmp_path, {"net.pte": PROGRAM, "net.ptd": OTHERS}), weights=WEIGHTS)
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), noise(3, 2))


@pytest.mark.parametrize(
    ("beside", "code", "words"),
    [
        ({}, "weights-missing", "in a .ptd file, and none beside it"),
        ({"net.ptd": tensor_file({"fc.weight": noise(2, 3)})}, "weights-missing", "fc.weight"),
        ({"a.ptd": WEIGHTS, "b.ptd": OTHERS}, "weights-missing", "each of a.ptd, b.ptd"),
        ({"net.ptd": b"version https://git-lfs.github.com/spec/v1\n"}, "weight-file-damaged", "Git LFS pointer"),
        ({"net.ptd": WEIGHTS[:-4]}, "weight-file-short", "net.ptd: ends at byte"),
        ({"net.ptd": WEIGHTS[:60]}, "weight-file-damaged", "cut short"),
    ],
)
def test_weights_that_are_not_to_be_had_leave_the_graph(beside, code, words):
    model = opened({"net.pte": PROGRAM} | beside)
    assert (model.macs, model.graph.weights[0].has_data, only_finding(model)[1]) == (6, False, code)
    assert words in only_finding(model)[2]


def test_a_named_file_of_another_model_is_an_error():
    model = netloupe.load(PROGRAM, weights=tensor_file({"other": noise(1)}))
    assert only_finding(model)[:2] == ("error", "weight-file-mismatch")


def test_a_delegate_finds_its_weights_in_a_tensor_file():
    xnn = builders.xnn_grouped()
    files = {"net.pte": xnn.program(holds_weights=False).bytes()}
    weight = opened(files | {"data.ptd": tensor_file(xnn.named_blocks())}).graph.weights[0]
    np.testing.assert_array_equal(weight.dequantized(), builders.CODES * builders.GROUP_SCALES.repeat(4, 1))
    assert (opened(files).macs, only_finding(opened(files))[1]) == (48, "weights-missing")
    assert exercise(files, outputs=OUTPUTS)


def test_a_tensor_file_opens_alone():
    model = netloupe.load(WEIGHTS)
    assert (model.format, model.parameters, model.macs, netloupe.check(model)) == ("executorch", 6, None, [])
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), noise(3, 2))
    bare = netloupe.load(tensor_file({"hash": b"12345678"}))
    assert (bare.parameters, bare.graph.weights[0].nbytes, only_finding(bare)[0]) == (None, 8, "info")


def test_a_program_that_is_cut_in_its_weights_keeps_its_graph():
    for program in (builders.portable(), builders.xnn_network().program()):
        model = netloupe.load(program.bytes()[:-8])
        assert (model.macs, only_finding(model)[:2]) == (program.load().macs, ("error", "weight-file-short"))
        assert [tensor.has_data for tensor in model.graph.weights].count(False) == 1


def test_a_delegate_that_is_cut_off_is_one_layer():
    program = builders.xnn_network("inline").program()
    model = netloupe.load(program.bytes()[:-8])
    assert ([node.op for node in model.graph.nodes], model.graph.outputs[0].shape) == (["XnnpackBackend"], (1, 5))
    assert "Is its download complete?" in only_finding(model)[2]


def test_a_program_that_is_cut_in_its_description_is_refused():
    with pytest.raises(netloupe.ModelError, match=r"ends at byte 200, .* cut short"):
        netloupe.load(builders.portable().bytes()[:200])


def test_another_version_is_named():
    with pytest.raises(netloupe.ModelError, match="its version is ET13"):
        opened({"net.pte": builders.portable().bytes().replace(b"ET12", b"ET13")})


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [(("Abs", 99, 8), "damaged-file", "names value 99"), ((200, 7, 8), "outdated-format", "is of type 200")],
)
def test_a_delegate_that_can_not_be_read_is_one_layer(fields, code, words):
    xnn = Xnn()
    xnn.input((2,)), xnn.output((2,)), xnn.node(*fields)
    model = xnn.program().load()
    assert ([node.op for node in model.graph.nodes], only_finding(model)[1]) == (["XnnpackBackend"], code)
    assert words in only_finding(model)[2]


def test_an_index_beyond_the_values_is_named():
    method = Program().method()
    method.call("relu.out", builders.Ref(5))
    with pytest.raises(netloupe.ModelError, match="instruction 0 names value 5 of 0"):
        method.program.load()


@pytest.mark.parametrize("target", [0, 1, 7, -3])
def test_a_stray_jump_leaves_the_layers_before_it(target):
    method = Program().method()
    y = method.kernel("relu.out", method.input((1,)), out=(1,))
    method.jump(y, target)
    model = method.returns(y).load()
    assert "belongs to no branch or loop" in only_finding(model)[2]
    assert [node.op for node in model.graph.nodes] == (["relu"] if target else [])


def test_branches_may_not_nest_without_end():
    method = Program().method()
    condition = method.input((), "bool")
    for _ in range(100):
        method.jump(condition, 100)
    with pytest.raises(netloupe.ModelError, match="levels of subgraphs"):
        method.returns(condition).load()
