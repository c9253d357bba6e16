import pytest

import netloupe
from tests.caffe.builders import NET, SOLVER, STAGED, caffemodel, layer, named, open_files, problems, source


def first_value(model):
    kernel = named(model, "conv").weights[0]
    return kernel.numpy().flat[0] if kernel.has_data else None


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({}, None),
        ({"NET.CAFFEMODEL": caffemodel(start=1), "net_iter_9.caffemodel": caffemodel(start=2)}, 1),
        ({"run_iter_900.caffemodel": caffemodel(start=1), "run_iter_1000.caffemodel": caffemodel(start=2)}, 2),
        ({"a.caffemodel": caffemodel(filters=5), "run_iter_10": caffemodel(start=3)}, 3),
        ({"wider.caffemodel": caffemodel(filters=5)}, None),
        ({"half.caffemodel": caffemodel(fc="other")}, None),
    ],
)
def test_which_caffemodel_a_prototxt_takes(tmp_path, others, expected):
    model = open_files(tmp_path, {"net.prototxt": NET, **others})
    assert (first_value(model), model.parameters, problems(model)) == (expected, 186, [])
    assert len(model.files) == 1 + (expected is not None)


def test_the_weights_that_the_user_names_win(tmp_path):
    files = {"net.prototxt": NET, "net.caffemodel": caffemodel()}
    assert first_value(open_files(tmp_path, files, weights=caffemodel(start=7))) == 7


@pytest.mark.parametrize(
    ("weights", "expected", "value"),
    [
        (caffemodel()[:-200], [("error", "weight-file-short")], 0),
        (caffemodel(fc="renamed"), [("warning", "weights-missing")], 0),
        (caffemodel(filters=5), [("error", "weight-shape")] * 2, 0),
        (caffemodel(fc="xx").replace(b"conv", b"vnoc"), [("error", "weight-file-mismatch")], None),
        (b"version https://git-lfs.github.com/spec/v1\n", [("error", "weight-file-damaged")], None),
        (b"", [("error", "weight-file-damaged")], None),
    ],
)
def test_a_bad_caffemodel_leaves_the_graph_and_what_can_be_read(tmp_path, weights, expected, value):
    model = open_files(tmp_path, {"net.prototxt": NET, "net.caffemodel": weights})
    assert (problems(model), first_value(model), model.graph.outputs[0].shape) == (expected, value, (1, 2))


def test_a_stored_bias_that_the_layer_does_not_have(tmp_path):
    text = NET.replace("num_output: 2", "num_output: 2 bias_term: false")
    assert problems(open_files(tmp_path, {"a.prototxt": text, "a.caffemodel": caffemodel()})) == [
        ("error", "weight-shape")
    ]


def test_hdf5_snapshots_are_named(tmp_path):
    files = {"net.prototxt": NET, "net.caffemodel.h5": b"\x89HDF\r\n\x1a\n"}
    assert problems(open_files(tmp_path, files)) == [("warning", "companion-ignored")]
    with pytest.raises(netloupe.ModelError, match=r"HDF5.*BINARYPROTO"):
        netloupe.load(tmp_path / "net.caffemodel.h5")


def test_a_caffemodel_alone_is_the_net_as_it_ran(tmp_path):
    model = open_files(tmp_path, {"net.caffemodel": caffemodel(), "other.prototxt": STAGED})
    data, label = model.graph.inputs
    assert (model.graph.name, model.graph.nodes[-1].op) == ("TRAIN", "SoftmaxWithLoss")
    assert (data.shape, data.suggested_shape, label.shape) == ((16, None, None, None), (16, 3, None, None), (16,))


def test_a_size_for_the_data_alone_is_no_fault_of_the_labels():
    model = netloupe.load(caffemodel(), inputs={"data": (1, 3, 8, 8)})
    assert (model.macs, problems(model)) == (4 * 27 * 36 + 72, [])


@pytest.mark.parametrize("name", ["net.prototxt", "deploy.prototxt"])
def test_a_caffemodel_takes_the_prototxt_that_fits_and_keeps_its_own_net(tmp_path, name):
    unfit = source("x", 1, 1) + layer("fc", "InnerProduct", "x", body="inner_product_param { num_output: 9 }")
    files = {"net.caffemodel": caffemodel(start=4), name: NET, "a.prototxt": unfit, "b.prototxt": "layer {"}
    model = open_files(tmp_path, files)
    assert [graph.nodes[-1].op for graph in model.graphs] == ["Softmax", "SoftmaxWithLoss"]
    assert (first_value(model), model.metadata["structure"]) == (4, name)


def test_a_solver_gives_its_net_in_the_state_that_it_asks_for(tmp_path):
    model = open_files(tmp_path, {"solver.prototxt": SOLVER, "staged.prototxt": STAGED})
    assert {graph.name: graph.outputs[0].shape for graph in model.graphs} == {"TEST": (2, 4), "TRAIN": (8, 4)}
    assert model.metadata["solver base_lr"] == "0.01"


def test_a_solver_with_nets_of_its_own_for_each_phase():
    model = netloupe.load(f"train_net_param {{ {STAGED} }} test_net_param {{ {NET} }}".encode())
    assert {graph.name: len(graph.nodes) for graph in model.graphs} == {"TEST": 6, "TRAIN": 4}


@pytest.mark.parametrize("path", ["../outside.prototxt", "{outside}", "solver.prototxt"])
def test_a_solver_reads_nothing_outside_its_folder(tmp_path, path):
    outside = tmp_path / "outside.prototxt"
    outside.write_text(NET, encoding="utf-8")
    (tmp_path / "inner").mkdir()
    with pytest.raises(netloupe.ModelError, match="not in or below its folder"):
        open_files(tmp_path / "inner", {"solver.prototxt": f'net: "{path.format(outside=outside.as_posix())}"'})
