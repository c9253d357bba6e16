"""A file leads to no file outside its folder, and one that changes under us does no harm."""

import contextlib
import json
import os

import numpy as np
import pytest
import safetensors.numpy

import netloupe
from tests.onnx.builders import external, model, node
from tests.robustness import samples
from tests.robustness.exercise import OUTPUTS, opened, use, written

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")

ONES = np.ones((2, 3), "<f4")
NET = b'input: "x" input_shape { dim: 1 } layer { name: "secret" type: "ReLU" bottom: "x" top: "y" }'


def onnx_naming(path):
    net = model([node("MatMul", ["x", "w"], ["y"])], {"x": [1, 2]}, [external("w", [2, 3], path)])
    return {"model.onnx": net.SerializeToString()}, ONES.tobytes()


def solver_naming(path):
    return {"solver.prototxt": f"net: {json.dumps(path)}\nbase_lr: 0.1\n".encode()}, NET


def index_naming(path):
    index = json.dumps({"weight_map": {"fc.weight": path}}).encode()
    return {"model.safetensors.index.json": index}, safetensors.numpy.save({"fc.weight": ONES})


NAMING = [onnx_naming, solver_naming, index_naming]
NAME = "part.safetensors"


def has_read_it(path):
    try:
        found = netloupe.load(path)
    except netloupe.ModelError:
        return False
    return any(weight.has_data for weight in found.graph.weights) or "secret" in [n.name for n in found.graph.nodes]


@pytest.mark.parametrize("naming", NAMING)
def test_a_named_file_is_read_only_in_or_below_the_folder(tmp_path, naming):
    content = naming(NAME)[1]
    (tmp_path / "model").mkdir()
    written(tmp_path / "model" / "below", {NAME: content})
    outside = written(tmp_path, {NAME: content})
    assert has_read_it(written(tmp_path / "model", naming(f"below/{NAME}")[0]))
    for path in (f"../{NAME}", f"..\\{NAME}", f"below/../../{NAME}", str(outside), outside.as_uri()):
        assert not has_read_it(written(tmp_path / "model", naming(path)[0])), path


@pytest.mark.parametrize("naming", NAMING)
def test_an_archive_leads_neither_above_the_entry_nor_to_the_disk(tmp_path, naming):
    files, content = naming(NAME)
    assert not has_read_it(written(tmp_path, {"a.zip": samples.zipped(files), NAME: content}))
    climbing = {f"a/{name}": data for name, data in naming(f"../{NAME}")[0].items()}
    if naming is not solver_naming:  # its net is a model, and would open by itself
        assert not has_read_it(samples.zipped(climbing | {NAME: content}))


@needs_posix
@pytest.mark.parametrize("naming", NAMING)
def test_a_linked_folder_does_not_lead_out(tmp_path, naming):
    files, content = naming(f"link/{NAME}")
    written(tmp_path / "other", {NAME: content})
    path = written(tmp_path / "model", files)
    (path.parent / "link").symlink_to(tmp_path / "other")
    assert not has_read_it(path)


def link_out(path):
    home = next(parent for parent in path.parents if parent.name.endswith("link_out"))
    path.symlink_to(path.rename(home.parent / "outside"))


def pipe(path):
    path.unlink()
    os.mkfifo(path)


def loop(path):
    path.unlink()
    path.symlink_to(path)


def device(path):
    path.unlink()
    path.symlink_to(os.devnull)


def folder(path):
    path.unlink()
    path.mkdir()


def weights_of(load):
    try:
        return [weight.has_data for weight in load().graph.weights]
    except netloupe.ModelError:
        return None


@needs_posix
@pytest.mark.parametrize("family", samples.families())
def test_a_companion_that_is_no_plain_file_inside_counts_as_absent(tmp_path, family):
    for case, files in samples.models(family).items():
        for name in list(files)[1:]:
            rest = {other: data for other, data in files.items() if other != name}
            for replace in (link_out, pipe, loop, device, folder):
                home = tmp_path / f"{case}-{name}-{replace.__name__}".replace("/", "-")
                path = written(home, files)
                replace(home / name)
                assert weights_of(lambda: netloupe.load(path)) == weights_of(lambda: opened(rest))  # noqa: B023


@needs_posix
@pytest.mark.parametrize("option", ["path", "weights", "catalogs"])
def test_a_pipe_that_the_user_names_is_refused(tmp_path, option):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(netloupe.ModelError, match="pipe: is not a regular file"):
        netloupe.load(**{"path": samples.GAIN_NET, option: tmp_path / "pipe"})


def shrink(path):
    os.truncate(path, path.stat().st_size // 2)


def swap(path):
    written(path.parent, {"new": bytes(path.stat().st_size)}).replace(path)


CHANGES = [shrink, swap, os.unlink, folder, pytest.param(pipe, marks=needs_posix)]


@pytest.mark.parametrize("change", CHANGES)
def test_weights_of_a_changed_file_give_an_error(tmp_path, change):
    path = written(tmp_path, {"m.safetensors": safetensors.numpy.save({"fc.weight": np.ones(2**16, "<f4")})})
    found = netloupe.load(path)
    change(path)
    with pytest.raises(netloupe.ModelError, match=r"m\.safetensors: (has changed|can't be read)"):
        found.graph.weights[0].numpy()
    assert [finding.code for finding in netloupe.check(found)] == ["weight-file-damaged"]


@pytest.mark.parametrize("family", samples.families())
def test_a_model_outlives_its_files(tmp_path, monkeypatch, family):
    monkeypatch.setattr("netloupe.storage.source._BLOCK", 0)  # or these small files would be kept whole
    for case, files in samples.models(family).items():
        found = netloupe.load(written(tmp_path / case, files))
        for name in files:
            shrink(tmp_path / case / name)
        use(found, [])
        for output in OUTPUTS:
            with contextlib.suppress(netloupe.ModelError):  # scales are read when they are exported
                output(found)
