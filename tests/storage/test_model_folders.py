"""A model that is a folder opens by its path, by its main file and from an archive."""

import json

import pytest
from click.testing import CliRunner

import netloupe
from netloupe.cli import commands
from tests.coreml import builders as coreml
from tests.keras import builders as keras
from tests.robustness import samples
from tests.robustness.exercise import written
from tests.tensorflow import builders as tensorflow

FOLDERS = {
    "net.mlpackage": ("coreml", coreml.samples()["package"]),
    "saved": ("tensorflow", tensorflow.samples()["objects"]),
    "unzipped": ("keras", dict(sorted(samples.unzipped(keras.samples()["archive"]["net.keras"]).items()))),
    "web": ("keras", samples.models("keras")["tfjs"]),
}
"""Each with its format and its files, the main one first."""


def weights(model):
    return [tensor.numpy().tobytes() for tensor in model.graph.weights]


@pytest.mark.parametrize("name", FOLDERS)
def test_every_way_in_gives_the_same_model(name, tmp_path):
    files = FOLDERS[name][1]
    inside = {f"{name}/{path}": data for path, data in files.items()}
    expected = netloupe.load(written(tmp_path, inside))
    assert weights(expected)
    (tmp_path / "a.zip").write_bytes(samples.zipped(inside))
    (tmp_path / "b.tar").write_bytes(samples.tarred(files))
    for path, title in ((name, name), ("a.zip", name), ("b.tar", "b.tar")):
        model = netloupe.load(tmp_path / path)
        assert (model.name, model.format, model.findings) == (title, FOLDERS[name][0], expected.findings)
        assert weights(model) == weights(expected)
        assert model.reread().name == title


def test_info_has_one_row_for_each_folder(tmp_path):
    written(tmp_path, {f"{name}/{path}": data for name in FOLDERS for path, data in FOLDERS[name][1].items()})
    rows = json.loads(CliRunner().invoke(commands, ["info", str(tmp_path), "--json"]).stdout)["models"]
    assert {row["file"]: row["format"] for row in rows} == {str(tmp_path / name): FOLDERS[name][0] for name in FOLDERS}
    with pytest.raises(netloupe.ModelError, match=r"several models.*net\.mlpackage, saved, unzipped.* web$"):
        netloupe.load(tmp_path)


def test_a_model_beside_the_main_file_is_named(tmp_path):
    written(tmp_path, FOLDERS["saved"][1] | {"net.param": samples.GAIN_NET})
    (finding,) = (each for each in netloupe.load(tmp_path).findings if each.code == "several-models")
    assert "this is saved_model.pb, not net.param" in finding.message


def test_a_file_that_only_has_a_main_files_name_is_passed_over(tmp_path):
    written(tmp_path, {"net.param": samples.GAIN_NET, "model.json": b'{"owner": "x"}', "net.param.meta": b"guid: 1"})
    assert netloupe.load(tmp_path).format == "ncnn"


def test_an_empty_main_file_is_named(tmp_path):
    written(tmp_path, {"saved_model.pb": b""})
    with pytest.raises(netloupe.ModelError, match=r"saved_model\.pb: is empty"):
        netloupe.load(tmp_path)
