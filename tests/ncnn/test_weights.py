import numpy as np
import pytest

import netloupe
from tests.ncnn.builders import (
    CLASSIFIER,
    CLASSIFIER_WEIGHTS,
    INT8,
    MATRIX,
    codes_of,
    flagged,
    one_layer,
    open_files,
    raw,
    samples,
)


def has_data(model):
    return [tensor.has_data for tensor in model.graph.weights]


@pytest.mark.parametrize(
    ("structure", "weights"),
    [
        ("a.param", "a.bin"),
        ("a.ncnn.param", "a.ncnn.bin"),
        ("a.params", "a.bin"),
        ("a.cfg.ncnn", "a.weights.ncnn"),
        ("a.param.bin", "a.bin"),
        ("A b.PARAM", "A b.BIN"),
    ],
)
def test_companions_are_found_from_either_side(tmp_path, structure, weights):
    first = open_files(tmp_path, {structure: CLASSIFIER, weights: CLASSIFIER_WEIGHTS})
    for model in first, netloupe.load(tmp_path / weights):
        assert model.name == structure
        assert (model.graph.nodes[-1].weights[0].numpy() == MATRIX).all()


def test_without_a_weight_file_weights_have_shapes():
    model = netloupe.load(CLASSIFIER)
    assert [(t.shape, t.role, t.axes) for t in model.graph.weights] == [
        ((2, 3, 3, 3), "weight", "oihw"),
        ((2,), "bias", ""),
        ((5, 2), "weight", "oi"),
    ]
    assert [finding.code for finding in model.findings] == ["weights-missing"]
    assert all(has_data(netloupe.load(CLASSIFIER, weights=CLASSIFIER_WEIGHTS)))


@pytest.mark.parametrize(
    ("weights", "finding", "readable"),
    [
        (CLASSIFIER_WEIGHTS[:-8], ("error", "weight-file-short"), [True, True, False]),
        (CLASSIFIER_WEIGHTS + bytes(8), ("warning", "weight-file-long"), [True, True, True]),
        (flagged(0, raw(np.arange(1, 900) / 7)), ("error", "weight-file-mismatch"), [False] * 3),
        (b"", ("error", "weight-file-damaged"), [False] * 3),
        (b"version https://git-lfs.github.com/spec/v1\n", ("error", "weight-file-damaged"), [False] * 3),
    ],
)
def test_a_file_that_does_not_end_with_the_layers_is_reported(weights, finding, readable):
    model = netloupe.load(CLASSIFIER, weights=weights)
    assert (codes_of(model), has_data(model)) == ([finding], readable)
    assert model.parameters == 66


def test_weights_after_a_custom_layer_that_reads_some_are_not_misread():
    text = CLASSIFIER.replace(b"Pooling", b"Own")
    assert all(has_data(netloupe.load(text, weights=CLASSIFIER_WEIGHTS)))
    model = netloupe.load(text, weights=CLASSIFIER_WEIGHTS[:-44] + raw([0, 0]) + CLASSIFIER_WEIGHTS[-44:])
    (finding,) = model.findings
    assert (finding.node.name, has_data(model)) == ("pool", [True, True, False])
    assert "--catalog" in finding.message


def test_a_declared_size_allocates_nothing():
    model = netloupe.load(one_layer("MemoryData", "0=2000000000 1=2000000000", []), weights=bytes(8))
    assert codes_of(model) == [("error", "weight-file-short")]


def test_encodings(tmp_path):
    model = open_files(tmp_path, samples()["encodings"])
    packed, int8, table, bfloat = (model.graph.nodes[n].weights[w] for n, w in ((2, 0), (3, 0), (5, 0), (5, 1)))
    assert not model.findings
    assert packed.numpy().tolist() == [[1, -2, 3, -4], [5, -6, 7, 0]]
    assert (packed.size, packed.nbytes, packed.read(3, 2).tolist()) == (8, 4, [-4, 5])
    assert packed.dequantized().tolist() == [[0.5, -1, 3, -4], [1.25, -1.5, 3.5, 0]]
    assert int8.dequantized().tolist() == [[0, 0.5, 1, 1.5], [1, 1.25, 1.5, 1.75]]
    assert list(int8.quantization.scale) == [0.5, 0.25]
    assert table.dequantized().ravel().tolist() == [0, 1 / 256, 2 / 256, 3 / 256]
    assert (bfloat.dtype, float(bfloat.numpy().item())) == ("bfloat16", 1)


def test_a_group_shares_a_scale_and_an_infinite_one_means_zeros():
    text = one_layer("ConvolutionDepthWise", "0=4 1=1 6=4 7=2 8=1", [(2, 3, 3)])
    model = netloupe.load(text, weights=flagged(INT8, bytes([2, 4, 0, 0])) + raw([2, np.inf]) + raw([1]))
    assert model.graph.weights[0].dequantized().ravel().tolist() == [1, 2, 0, 0]


def test_the_old_layout_with_one_scale_a_layer():
    text = one_layer("InnerProduct", "0=4 2=4 8=1", [(1,)])
    model = netloupe.load(text, weights=flagged(INT8, bytes([2, 4, 6, 8])) + raw([2]) + raw([1]))
    assert model.graph.weights[0].dequantized().ravel().tolist() == [1, 2, 3, 4]
    assert codes_of(model) == [("warning", "outdated-format")]
