"""The usual mistakes in a cfg file, each as one finding with its line."""

import pytest

import netloupe
from tests.darknet.builders import conv, detector, detector_weights, load, net, section


def findings(tmp_path, cfg):
    return [finding for finding in netloupe.check(load(tmp_path, cfg)) if finding.code != "weights-missing"]


def test_a_sound_detector(tmp_path):
    model = load(tmp_path, detector(), detector_weights())
    assert netloupe.check(model) == []
    assert [(value.name, value.shape) for value in model.graph.outputs] == [
        ("yolo_5", (1, 14, 2, 2)),
        ("yolo_11", (1, 14, 4, 4)),
    ]
    assert model.macs == 4 * 27 * 16 + 4 * 18 * 4 + 14 * 4 * 4 + 6 * 6 * 16 + 14 * 6 * 16


def test_filters_that_do_not_fit_the_classes(tmp_path):
    cfg = detector(classes=1, filters=255)
    found = findings(tmp_path, cfg)
    lines = [number for number, line in enumerate(cfg.split("\n"), 1) if line == "filters=255"]
    assert [finding.node.name for finding in found] == ["yolo_5", "yolo_11"]
    for finding, line in zip(found, lines, strict=True):
        assert "2 anchors × (1 classes + 5) = 12 channels, but gets 255" in finding.message
        assert f"Set filters=12 on line {line}" in finding.message


def test_a_size_that_is_no_multiple_of_the_stride(tmp_path):
    model = load(tmp_path, detector(size=10), detector_weights())
    (finding,) = netloupe.check(model)
    assert (finding.severity, finding.node.name) == ("error", "route_8")
    assert "no multiple of the network's stride of 4: take 8 or 12" in finding.message
    assert all(tensor.has_data for tensor in model.graph.weights)


HEAD = net() + conv(7)
MISTAKES = {
    "mask names anchor 3": ("error", "mask=3", HEAD + section("yolo", classes=2, num=3, mask=3)),
    "takes 0.5": ("error", "anchors=1,2,3", HEAD + section("yolo", classes=2, num=2, mask=1, anchors=[1, 2, 3])),
    "ignores the rest": ("warning", "anchors=1,2,3,4", HEAD + section("yolo", classes=2, anchors=[1, 2, 3, 4])),
    "should be logistic": ("warning", "new_coords=1", HEAD + section("yolo", classes=2, anchors=[1, 2], new_coords=1)),
    "names layer 4": ("error", "layers=-1,4", HEAD + conv(2) + section("route", layers=[-1, 4]) + conv(1)),
    "names layer -2": ("error", "from=-2", HEAD + section("shortcut", from_=-2)),
    "no from=": ("error", "[sam]", HEAD + section("sam")),
    "from 0 to 1": ("error", "group_id=2", net() + conv(4) + section("route", layers=-1, groups=2, group_id=2)),
    "do not divide": ("error", "[convolutional]", net() + conv(4, groups=2)),
    "Did you mean [maxpool]?": ("error", "[maxpol]", HEAD + section("maxpol")),
    "only the first section": ("error", "[network]", HEAD + section("network")),
    "gives zeros instead": ("error", "activation=mish", HEAD + section("connected", activation="mish")),
    "only on a GPU": ("warning", "activation=relu6", net() + conv(1, activation="relu6")),
    "unless the padding keeps": ("error", "[convolutional]", net() + conv(1, 3, dilation=2)),
    "unless 4 divides the channels": ("error", "[reorg]", net() + section("reorg", stride=2)),
    "needs an image": ("error", "[maxpool]", HEAD + section("softmax") + section("maxpool")),
    "outside training": ("error", "[maxpool]", HEAD + section("cost") + section("maxpool")),
    "only 1 in scales": ("error", "scales=0.1", net(policy="steps", steps=[1, 2], scales=0.1) + conv(1)),
    "positive width": ("error", "width=0", net(width=0) + conv(1)),
    "must be [net]": ("error", "[convolutional]", conv(1)),
    "exists only in": ("warning", "[l2norm]", HEAD + section("l2norm")),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake(tmp_path, words):
    severity, line, cfg = MISTAKES[words]
    (finding,) = findings(tmp_path, cfg)
    assert (finding.severity, cfg.split("\n")[finding.details["line"] - 1]) == (severity, line)
    assert words in finding.message


def test_a_layer_that_no_head_needs(tmp_path):
    (finding,) = findings(tmp_path, HEAD + conv(2) + section("route", layers=0))
    assert (finding.code, finding.node.index) == ("dead-layer", 1)


def test_a_loss_is_no_output(tmp_path):
    model = load(tmp_path, HEAD + section("avgpool") + section("softmax") + section("cost"))
    assert [(value.name, value.shape) for value in model.graph.outputs] == [("softmax_2", (1, 7))]
