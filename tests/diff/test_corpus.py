import json

import pytest

import netloupe


def open_case(folder):
    return netloupe.load(folder / json.loads((folder / "expected.json").read_text(encoding="utf-8"))["file"])


@pytest.mark.parametrize("format", ["caffe", "ncnn", "dlc", "bigdl", "acuity", "onnx", "tflite", "reports"])
def test_every_model_equals_itself_in_every_layer(corpus, format):
    for path in sorted((corpus / format).glob("*/expected.json")):
        if "error" not in json.loads(path.read_text(encoding="utf-8")):
            model = open_case(path.parent)
            result = netloupe.diff(model, open_case(path.parent))
            assert result.verdict != "different", path.parent.name
            assert {node for match in result.matches for node in match.left} >= set(model.graph.nodes), path.parent.name


def test_two_conversions_of_one_network_match_in_all_their_convolutions(corpus):
    left, right = open_case(corpus / "dlc" / "v41_cnn_float"), open_case(corpus / "acuity" / "gen_cnn_u8")
    matches = [m for m in netloupe.diff(left, right).matches if any(node.kind == "convolution" for node in m.left)]
    for model, side in ((left, "left"), (right, "right")):
        convolutions = {node for node in model.graph.nodes if node.kind == "convolution"}
        assert convolutions
        assert convolutions <= {node for match in matches for node in getattr(match, side)}
    assert all(match.weights and not match.changes for match in matches)


def test_a_bias_that_overflowed_in_quantisation_is_in_the_only_changed_layer(corpus):
    """The file holds the code -2^31 for the largest positive bias."""
    result = netloupe.diff(open_case(corpus / "dlc" / "v41_cnn_float"), open_case(corpus / "dlc" / "v41_cnn_u8"))
    (match,) = result.changed
    assert -(2**31) in match.right[0].weights[1].numpy()
    assert ("weights", "bias") in [(change.kind, change.name) for change in match.changes]
    assert not result.removed
