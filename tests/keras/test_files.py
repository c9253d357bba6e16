"""Each form in which Keras saves a model, and what becomes of missing and damaged parts."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.keras import builders as b


def write(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / next(iter(files))


def classify(x):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
    y = np.maximum(np.einsum("nhwcij,ijco->nhwo", windows, b.KERNEL) + b.BIAS, 0)
    gamma, beta, mean, variance = b.NORM
    scores = np.exp(((y - mean) / np.sqrt(variance + 0.001) * gamma + beta).mean((1, 2)) @ b.MATRIX)
    return scores / scores.sum(-1, keepdims=True)


def codes(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model)]


JSON_2, JSON_3 = json.dumps(b.classifier(b.input_2)), json.dumps(b.classifier())
RENAMED = {f"other_{name}": arrays for name, arrays in b.CLASSIFIER_LISTS.items()}
FORMS = {
    "keras": lambda: b.samples()["archive"],
    "deflated": lambda: {"net.keras": b.whole_3(b.classifier(), b.CLASSIFIER_GROUPS, method=zipfile.ZIP_DEFLATED)},
    "any name": lambda: {"download": b.samples()["archive"]["net.keras"]},
    "unzipped": lambda: dict(reversed(b.members_3(b.classifier(), b.CLASSIFIER_GROUPS).items())),
    "h5": lambda: {"net.h5": b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS)},
    "compressed": lambda: {"net.hdf5": b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS, compression="gzip")},
    "big-endian": lambda: {"net.h5": b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS, dtype=">f4")},
    "keras 1": lambda: b.samples()["keras-1"],
    "weights first": lambda: {"net_weights.h5": b.weights_2(b.CLASSIFIER_LISTS), "net.json": JSON_2},
    "other names": lambda: {"net.json": JSON_2, "net.h5": b.weights_2(RENAMED)},
    "utf-16": lambda: {"NET.JSON": JSON_3.encode("utf-16"), "net.weights.h5": b.weights_3(b.CLASSIFIER_GROUPS)},
    "shards": lambda: {"net.json": JSON_3, **b.sharded()},
    "tfjs": lambda: b.samples()["tfjs"],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_network(form, tmp_path):
    model, x = netloupe.load(write(tmp_path, FORMS[form]())), b.noise(2, 5, 5, 2)
    assert model.format == "keras"
    assert [node.kind for node in model.graph.nodes] == ["convolution", "batch_norm", "average_pool", "dense"]
    assert [tensor.name for tensor in model.graph.weights][:3] == ["conv/kernel", "conv/bias", "norm/gamma"]
    assert (model.parameters, codes(model)) == (76 + 16 + 12, [])
    assert model.reread(inputs={"": x.shape}).macs == 2 * (9 * 72 + 12)
    np.testing.assert_allclose(run(convert(model), x)[0], classify(x), rtol=1e-4)


def test_an_unzipped_model_opens_by_its_folder(tmp_path):
    write(tmp_path, b.members_3(b.classifier(), b.CLASSIFIER_GROUPS))
    assert netloupe.load(tmp_path).version == "3.10.0, JSON and HDF5"


def test_a_named_weight_file_wins(tmp_path):
    doubled = b.CLASSIFIER_GROUPS | {"dense": [2 * b.MATRIX]}
    path = write(tmp_path, b.samples()["archive"] | {"best.weights.h5": b.weights_3(doubled)})
    model = netloupe.load(path, weights=tmp_path / "best.weights.h5")
    np.testing.assert_array_equal(model.graph.weights[-1].numpy(), 2 * b.MATRIX)


def test_without_weights_the_structure_implies_them(tmp_path):
    model = netloupe.load(write(tmp_path, b.samples()["nested"]))
    assert codes(model) == [("warning", "weights-missing")]
    assert model.parameters == 16 + 12  # the shared tower counts once


def test_a_layer_without_weights_is_named(tmp_path):
    groups = {name: arrays for name, arrays in b.CLASSIFIER_GROUPS.items() if name != "dense"}
    (finding,) = netloupe.check(netloupe.load(write(tmp_path, {"net.keras": b.whole_3(b.classifier(), groups)})))
    assert (finding.severity, finding.code) == ("error", "weights-missing")
    assert "(head)" in finding.message


def test_weights_of_another_size_are_an_error(tmp_path):
    groups = b.CLASSIFIER_GROUPS | {"dense": [b.noise(5, 3)]}
    model = netloupe.load(write(tmp_path, {"net.keras": b.whole_3(b.classifier(), groups)}))
    assert codes(model) == [("error", "weight-shape")]


def test_a_missing_shard_is_named(tmp_path):
    files = {"net.json": JSON_3, **b.sharded()}
    del files["net_00001.weights.h5"]
    (finding,) = netloupe.load(write(tmp_path, files)).findings
    assert "net_00001.weights.h5" in finding.message


@pytest.mark.parametrize(
    "files",
    [{"a.weights.h5": b.weights_3(b.CLASSIFIER_GROUPS)}, {"a.h5": b.weights_2(b.CLASSIFIER_LISTS)}, b.sharded()],
)
def test_weights_alone_tell_statistics_from_learned_values(files, tmp_path):
    model = netloupe.load(write(tmp_path, files))
    assert (model.macs, model.parameters) == (None, 104)
    roles = {tensor.label: tensor.role for tensor in model.graph.weights}
    assert (roles["moving_mean"], roles["moving_variance"], roles["kernel"]) == ("mean", "variance", "weight")


def test_a_subclassed_model_shows_its_weights(tmp_path):
    data = b.whole_3(b.layer("Detector", "net", module="models", depth=3), b.CLASSIFIER_GROUPS)
    model = netloupe.load(write(tmp_path, {"net.keras": data}))
    assert (model.parameters, codes(model)) == (104, [("warning", "no-wiring")])


def test_a_cut_hdf5_file_gives_the_graph_and_the_place(tmp_path):
    data = b.whole_2(b.classifier(b.input_2), b.CLASSIFIER_LISTS)
    model = netloupe.load(write(tmp_path, {"net.h5": data[:-3000]}))
    assert len(model.graph.nodes) == 4
    (finding,) = model.findings
    assert finding.code == "weight-file-short"
    assert f"ends at byte {len(data) - 3000:,} of the {len(data):,}" in finding.message
    assert "model_weights/" in finding.message


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("net.h5", b.weights_2(b.CLASSIFIER_LISTS)[:200], "ends at byte 200"),
        ("net.keras", b.samples()["archive"]["net.keras"][:-100], "cut short"),
        ("net.json", JSON_3[:-40], "line 1, column"),
        ("data.h5", b.hdf5(lambda file: file.create_dataset("images", data=b.KERNEL)), "images.* is no Keras model"),
    ],
    ids=["hdf5", "archive", "json", "other data"],
)
def test_refusals_name_the_cause(name, data, words, tmp_path):
    with pytest.raises(netloupe.ModelError, match=f"{name}: .*{words}"):
        netloupe.load(write(tmp_path, {name: data}))


def test_the_settings_of_a_transformer_are_not_a_keras_model(tmp_path):
    settings = {"architectures": ["BertModel"], "_class_name": "Model", "config": {}}
    with pytest.raises(netloupe.ModelError, match="weight"):
        netloupe.load(write(tmp_path, {"config.json": json.dumps(settings)}))


def test_opening_imports_neither_h5py_nor_numpy(tmp_path):
    program = "import netloupe, sys; netloupe.load(sys.argv[1]).parameters; print({'h5py', 'numpy'} & set(sys.modules))"
    path = write(tmp_path, b.samples()["archive"])
    assert subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True).stdout == "set()\n"
