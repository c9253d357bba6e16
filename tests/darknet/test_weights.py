"""The weight file: its two headers, the order of its values, and files that do not fit."""

import numpy as np
import pytest

import netloupe
from tests.darknet import builders
from tests.darknet.builders import conv, detector, detector_layers, detector_weights, floats, header, load, net, section


def values(node):
    return {tensor.label: tensor.numpy().ravel().tolist() for tensor in node.weights if tensor.has_data}


def with_values(model):
    return [node.index for node in model.graph.nodes if values(node)]


@pytest.mark.parametrize(("major", "minor"), [(0, 1), (0, 2), (1, 0)])
def test_the_order_behind_each_header(tmp_path, major, minor):
    layers = conv(1, batch_normalize=1) + section("connected", output=1, batch_normalize=1) + section("batchnorm")
    model = load(tmp_path, net(2, 1, 1) + layers, header(major, minor, 640) + floats(range(15)))
    assert list(map(values, model.graph.nodes)) == [
        {"bias": [0], "scale": [1], "mean": [2], "variance": [3], "weight": [4, 5]},
        {"bias": [6], "weight": [7], "scale": [8], "mean": [9], "variance": [10]},
        {"bias": [11], "scale": [12], "mean": [13], "variance": [14]},
    ]
    assert (model.version, model.metadata["images seen"], model.findings) == (f"weights {major}.{minor}.0", "640", [])


@pytest.mark.parametrize("is_long", [False, True])
def test_the_oldest_files_have_their_matrices_transposed(tmp_path, is_long):
    weights = header(10**9, 0, is_long=is_long) + floats([0, 0], range(6))
    model = load(tmp_path, net(3, 1, 1) + section("connected", output=2), weights)
    assert values(model.graph.nodes[0])["weight"] == [0, 2, 4, 1, 3, 5]


def test_a_flipped_kernel(tmp_path):
    model = load(tmp_path, net() + conv(2, flipped=1), header() + floats([0, 0], range(6)))
    assert values(model.graph.nodes[0])["weight"] == [0, 2, 4, 1, 3, 5]


@pytest.mark.parametrize("weights", [None, header() + floats(range(12))])
def test_shared_weights_are_stored_and_counted_once(tmp_path, weights):
    model = load(tmp_path, net() + conv(3) + conv(3, share_index=0), weights)
    assert model.graph.nodes[0].weights == model.graph.nodes[1].weights
    assert (model.parameters, model.macs) == (12, 2 * 9 * 64)
    assert len(model.findings) == (weights is None)


def test_layers_that_load_nothing(tmp_path):
    cfg = net(1) + conv(1, dontload=1) + conv(1, batch_normalize=1, dontloadscales=1)
    model = load(tmp_path, cfg, header() + floats([1, 2]))
    assert list(map(values, model.graph.nodes)) == [{}, {"bias": [1], "weight": [2]}]
    assert [finding.code for finding in model.findings] == ["weights-missing"]


@pytest.mark.parametrize("name", ["net.weights", "net_best.weights", "net_4000.weights", "net.conv.12", "NET.backup"])
def test_the_weight_file_opens_its_model(tmp_path, name):
    (tmp_path / "net.cfg").write_text(detector())
    (tmp_path / name).write_bytes(detector_weights())
    model = netloupe.load(tmp_path / name)
    assert (model.format, with_values(model), model.findings) == ("darknet", [0, 2, 4, 9, 10], [])


def test_checkpoints_are_named_but_not_chosen(tmp_path):
    (tmp_path / "net_last.weights").write_bytes(detector_weights())
    model = load(tmp_path, detector())
    assert with_values(model) == []
    assert "net_last.weights" in model.findings[0].message


WHOLE, LAYERS = detector_weights(), detector_layers()
WIDER = header() + LAYERS[0] + floats(*builders.conv_weights(8, 2, 3, True)) + b"".join(LAYERS[2:])
UNFIT = {
    "backbone": (
        header() + b"".join(LAYERS[:2]),
        "warning weight-file-short",
        "end with layer convolutional_2",
        [0, 2],
    ),
    "cut": (WHOLE[:-8], "error weight-file-short", "layer convolutional_10 needs 8 more", [0, 2, 4, 9]),
    "header-alone": (header(), "error weight-file-short", "layer convolutional_0 needs", []),
    "long": (WHOLE + bytes(12), "warning weight-file-long", "12 bytes left", [0, 2, 4, 9, 10]),
    "more-classes": (detector_weights(80), "error weight-file-mismatch", "fits classes=80", [0, 2]),
    "fewer-classes": (detector_weights(1), "error weight-file-mismatch", "fits classes=1,", [0, 2]),
    "wider": (WIDER, "error weight-file-mismatch", "convolutional_2 negative variances", []),
    "foreign": (b"PK\3\4" + bytes(900), "error weight-file-mismatch", "Darknet's header", []),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "error weight-file-damaged", "LFS", []),
    "empty": (b"", "error weight-file-damaged", "is empty", []),
    "cut-header": (header()[:14], "error weight-file-damaged", "its header", []),
}


@pytest.mark.parametrize(("weights", "code", "words", "trusted"), UNFIT.values(), ids=UNFIT)
def test_a_file_that_does_not_fit(tmp_path, weights, code, words, trusted):
    model = load(tmp_path, detector(), weights)
    (finding,) = model.findings
    assert f"{finding.severity} {finding.code}" == code
    assert words in finding.message
    assert with_values(model) == trusted
    assert model.parameters == (len(WHOLE) - 20) // 4


def test_another_models_file_of_the_same_size(tmp_path):
    model = load(tmp_path, detector(), header() + floats(-np.ones((len(WHOLE) - 20) // 4)))
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.code, finding.node.index) == ("error", "weight-file-mismatch", 0)


def test_a_variance_just_below_zero_is_no_fault(tmp_path):
    model = load(tmp_path, net(1) + section("batchnorm"), header() + floats([0, 1, 0, -1e-9]))
    assert netloupe.check(model) == []


def test_an_unknown_section_hides_where_later_weights_are(tmp_path):
    model = load(tmp_path, net(1) + conv(1) + section("mine") + conv(1), header() + floats(range(9)))
    assert with_values(model) == [0]
    assert [(finding.code, finding.node.index) for finding in model.findings] == [("weights-missing", 1)]


def test_a_matrix_holds_the_input_to_its_size_only_if_it_is_stored(tmp_path):
    cfg, sizes = net(1, 2, 2) + section("connected", output=1), {"input": (1, 1, 3, 3)}
    assert load(tmp_path, cfg, inputs=sizes).parameters == 10
    findings = netloupe.check(load(tmp_path, cfg, header() + floats(range(5)), inputs=sizes))
    assert [finding.code for finding in findings] == ["weight-shape"]


@pytest.mark.parametrize("path", ["../outside/a.tree", "{outside}/a.tree"])
def test_a_tree_outside_the_folder_is_not_read(tmp_path, path):
    for name in ("outside", "model"):
        (tmp_path / name).mkdir()
    (tmp_path / "outside/a.tree").write_text("a -1\nb -1\n")
    tree = path.format(outside=tmp_path / "outside")
    model = load(tmp_path / "model", net(2, 1, 1) + section("softmax", tree=tree))
    assert [finding.code for finding in model.findings] == ["companion-ignored"]
    assert model.graph.outputs[0].shape == (1, 2)
    with pytest.raises(netloupe.ModelError, match="tree has not been found"):
        netloupe.export(model, tmp_path / "net.onnx")
