"""Two cfg files, and a detector against its conversion."""

import pytest

import netloupe
from tests.darknet.builders import detector, detector_weights, load


def changed_layers(tmp_path, left, right):
    models = []
    for name, cfg in (("left", left), ("right", right)):
        (tmp_path / name).mkdir()
        models.append(load(tmp_path / name, cfg, detector_weights()))
    result = netloupe.diff(*models)
    assert [*result.removed, *result.added, *result.unchecked] == []
    return [node.name for match in result.changed for node in match.left]


@pytest.mark.parametrize(
    ("old", "new", "layer"),
    [
        ("activation=mish", "activation=swish", "convolutional_2"),
        ("group_id=1", "group_id=0", "route_6"),
        ("mask=2,3", "mask=1,3", "yolo_5"),
        ("anchors=1,2", "anchors=1.5,2", "yolo_5"),
        ("scale_x_y=2", "scale_x_y=1.05", "yolo_5"),
        ("size=2", "size=3", "maxpool_1"),
    ],
)
@pytest.mark.parametrize("new_coords", [0, 1])
def test_one_setting_is_one_changed_layer(tmp_path, old, new, layer, new_coords):
    cfg = detector(scale_x_y=2, new_coords=new_coords)
    assert changed_layers(tmp_path, cfg, cfg.replace(old, new, 1)) == [layer]


def test_other_spellings_are_the_same(tmp_path):
    other = detector().replace("[convolutional]", "[conv]").replace("pad=1", "padding=1").replace("from=-2", "from=1")
    assert changed_layers(tmp_path, detector(), other) == []


def test_a_detector_is_the_same_as_its_conversion(tmp_path):
    model = load(tmp_path, detector(scale_x_y=1.1), detector_weights())
    netloupe.export(model, tmp_path / "net.onnx")
    result = netloupe.diff(model, netloupe.load(tmp_path / "net.onnx"))
    assert [*result.changed, *result.removed, *result.added, *result.unchecked] == []
