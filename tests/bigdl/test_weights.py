import pytest

import netloupe
from tests.bigdl.builders import NET, STORAGES, linear, module, tensor, tensor_value, weight_file, with_storages
from tests.caffe.builders import named, open_files, problems
from tests.wire.encoding import field, packed

WEIGHTS = weight_file(STORAGES)


def bias(model):
    stored = named(model, "fc").weights[1]
    return stored.numpy().tolist() if stored.has_data else None


def test_tensors_are_found_by_their_storage_and_offset():
    assert bias(netloupe.load(with_storages(NET, STORAGES))) == [52, 53]


def test_a_tied_transposed_weight_is_read_by_its_strides_and_counted_once():
    decode = module("Linear", "decode", parameters=[tensor(7, 3, 2, strides=[1, 3])], inputSize=2, outputSize=3)
    model = netloupe.load(with_storages(module("Sequential", "", linear("encode", 3, 2), decode), {7: range(8)}))
    assert named(model, "decode").weights[0].numpy().tolist() == [[0, 3], [1, 4], [2, 5]]
    assert model.parameters == 8


def test_old_files_have_fields_for_weight_and_bias():
    old = field(3, tensor(1, 2)) + field(4, tensor(2, 2))
    statistics = {"runningMean": 3, "runningVar": 4, "saveMean": 5}
    data = module(
        "BatchNormalization", extra=old, **{name: tensor_value(tensor(key, 2)) for name, key in statistics.items()}
    )
    assert [weight.role for weight in netloupe.load(data).graph.weights] == ["scale", "bias", "mean", "variance"]


def test_quantised_rows_have_their_own_scales():
    weight = tensor_value(tensor(1, 2, 2, offset=0, quantized=True))
    storage = packed(2, [1.27, 0.5, -1, -2.54, 0, 0], "f") + field(8, bytes([127, 156, 25, 129]))
    data = with_storages(module("quantized.Linear", "fc", weight=weight, inputSize=2, outputSize=2), {1: storage})
    [stored] = netloupe.load(data).graph.weights
    assert stored.numpy().tolist() == [[127, -100], [25, -127]]
    assert stored.dequantized().ravel().tolist() == pytest.approx([1.27, -1, 0.5, -2.54])


@pytest.mark.parametrize(
    "view",
    [
        tensor(7, 9),
        tensor(7, 2, offset=0),
        tensor(7, 2, offset=4, strides=[-1]),
        tensor(7, 2**30, 2**30, strides=[0, 0]),
        tensor(8, 2),
    ],
)
def test_a_view_outside_its_storage_has_no_data(view):
    model = netloupe.load(with_storages(module("CMul", "scale", parameters=[view]), {7: range(8)}))
    assert (model.graph.weights[0].has_data, problems(model)) == (False, [("error", "damaged-file")])


@pytest.mark.parametrize(
    "files",
    [
        {"net.bigdl": NET, "net.BIN": WEIGHTS},
        {"net.bigdl": NET, "a.bin": weight_file({8: range(54)}), "trained": WEIGHTS},
        {"net.weights": WEIGHTS, "net.model": NET},
    ],
)
def test_the_weight_file_is_found_from_either_side(tmp_path, files):
    model = open_files(tmp_path, files)
    assert (bias(model), problems(model), len(model.files)) == ([52, 53], [], 2)


@pytest.mark.parametrize(
    ("weights", "problem", "values"),
    [
        (None, ("warning", "weights-missing"), None),
        (WEIGHTS[:100], ("error", "weight-file-short"), None),
        (WEIGHTS + b"more", ("warning", "weight-file-long"), [52, 53]),
        (WEIGHTS[:30] + b"\xff" + WEIGHTS[31:], ("error", "weight-file-damaged"), [52, 53]),
        (weight_file({8: range(54)}), ("error", "weight-file-mismatch"), None),
        (b"<html>", ("error", "weight-file-damaged"), None),
    ],
)
def test_a_bad_weight_file_leaves_the_structure(weights, problem, values):
    model = netloupe.load(NET, weights=weights)
    assert (problems(model), bias(model), model.parameters) == ([problem], values, 54)
