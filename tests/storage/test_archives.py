import gc
import gzip
import io
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest

import netloupe
from netloupe import limits
from netloupe.storage import BytesSource, MemoryFolder
from netloupe.storage.archives import unpack
from tests.acuity.builders import cnn_weights, samples
from tests.robustness.samples import models
from tests.storage.counting import Counting
from tests.weights_only.builders import gguf_files, saved

MODEL = samples()["cnn"]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    """A string in place of content makes a link."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKERS = {
    "zip": zipped,
    "stored zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "tar": tarred,
    "tar.gz": lambda files: gzip.compress(tarred(files)),
    "tar.gz in zip": lambda files: zipped({"inner.tgz": gzip.compress(tarred(files))}),
}


def entries(content):
    return [member.path for member in unpack(BytesSource("file", content), MemoryFolder())]


def has_its_weights(model):
    return np.array_equal(model.graph.weights[0].numpy(), cnn_weights()["conv"]["weight"])


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_packed_model_opens_with_its_companions(pack):
    others = {"README.md": b"hello", "config.json": b"{}", "input.npy": saved(np.save, np.ones(9000))}
    model = netloupe.load(pack(others | {f"./模型 1/{name}": content for name, content in MODEL.items()}))
    assert (model.format, model.name) == ("acuity", "net.json")
    assert has_its_weights(model)


@pytest.mark.parametrize("data_name", ["net.data", "net.data.gz"])
def test_a_gzipped_model_finds_companions_beside_it(tmp_path, data_name):
    (tmp_path / "net.json.GZ").write_bytes(gzip.compress(MODEL["net.json"]))
    data = MODEL["net.data"]
    (tmp_path / data_name).write_bytes(gzip.compress(data) if data_name.endswith(".gz") else data)
    model = netloupe.load(tmp_path / "net.json.GZ")
    assert has_its_weights(model)
    assert [path.name for path in model.files] == ["net.json.GZ", data_name]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_an_archive_of_several_models_says_which_one_opens(pack):
    files = {f"{folder}/{name}": content for folder in ("a", "b/c", "b/d") for name, content in MODEL.items()}
    model = netloupe.load(pack(files | {"config.json": b"{}"}))
    (finding,) = (finding for finding in netloupe.check(model) if finding.code == "several-models")
    assert finding.severity == "warning"
    assert "holds 3 models. This is a/net.json; unpack it to see b/c/net.json, b/d/net.json" in finding.message


@pytest.mark.parametrize("family", ["caffe", "ncnn", "pnnx", "weights_only"])
def test_the_parts_of_one_model_are_not_other_models(family):
    for case, files in models(family).items():
        model = netloupe.load(zipped(files | {"input.npy": saved(np.save, np.ones(2))} if case == "pair" else files))
        has_others = "several-models" in [finding.code for finding in model.findings]
        assert has_others == (case == "solver"), case  # its net opens, and the solver is a model of its own


def test_a_split_model_opens_from_its_first_part():
    small, large = np.ones(1, np.float32), np.ones(999, np.float32)
    model = netloupe.load(zipped(gguf_files({"a.weight": small, "b.weight": large}, split_max_tensors=1)))
    assert model.parameters == 1000


def test_other_files_hold_nothing():
    assert entries(b"") == entries(b"plain text") == []


def test_links_and_paths_that_climb_out_are_passed_over():
    files = {"../up": b"x", "/root": b"x", "a/../../up": b"x", "C:\\drive": b"x", "._fine": b"x", "fine": b"x"}
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    assert entries(tarred(files | {"link": "fine"})) == entries(zipped(files | {link: b"fine"})) == ["fine"]


def test_companions_do_not_come_from_above_the_entry():
    folder = unpack(BytesSource("file", zipped({"a/m.onnx": b"1", "secret": b"2"})), MemoryFolder())[0].folder
    assert (folder.names(), folder.open("../secret")) == (["m.onnx"], None)


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_cut_archive_says_so(pack):
    with pytest.raises(netloupe.ModelError, match="cut short"):
        netloupe.load(pack(MODEL)[:1700])


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"m": data}), lambda data: gzip.compress(gzip.compress(data, 1))]
)
def test_expansion_is_limited(monkeypatch, pack):
    monkeypatch.setattr(limits, "ARCHIVE_SLACK", limits.ARCHIVE_SLACK._replace(most=limits.MIB))
    with pytest.raises(netloupe.ModelError, match="times expansion"):
        netloupe.load(pack(bytes(16 * limits.MIB)))


@pytest.mark.parametrize("padding", [0, 3, 100_000])
def test_the_members_of_a_gzip_file_follow_each_other(padding):
    parts = [np.random.default_rng(0).bytes(200_000), b"", bytes(10**6), b"end"]
    packed = b"".join(gzip.compress(part) + bytes(padding) for part in parts)
    (member,) = unpack(BytesSource("file.gz", packed), MemoryFolder())
    assert member.open().read() == b"".join(parts) == gzip.decompress(packed)


def test_a_short_gzip_member_takes_a_short_read():
    source = Counting("file.gz", gzip.compress(b"a") * 10_000)
    (member,) = unpack(source, MemoryFolder())
    assert member.open().read() == b"a" * 10_000
    assert source.fetched < 10_000 * 2_000


@pytest.mark.parametrize("damage", [lambda data: data[:-8] + bytes(8), lambda data: data + b"more"])
def test_a_gzip_file_is_checked_to_its_end(damage):
    with pytest.raises(netloupe.ModelError, match="can't be unpacked"):
        netloupe.load(damage(gzip.compress(MODEL["net.json"])))


def test_unpacking_counts_as_reading(monkeypatch):
    monkeypatch.setattr(limits, "ITEMS", limits.ITEMS._replace(most=30_000))
    with pytest.raises(netloupe.ModelError, match=r"30,000 items .* Unpack it first"):
        netloupe.load(gzip.compress(saved(np.save, np.ones(2 * limits.MIB)), 1))


def test_a_method_without_bounds_is_refused():
    with pytest.raises(netloupe.ModelError, match=r"entry net\.json is packed by method 12"):
        netloupe.load(zipped(MODEL, zipfile.ZIP_BZIP2))


def test_no_temporary_file_is_left(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = netloupe.load(gzip.compress(saved(np.save, np.ones(limits.MIB)), 1))
    assert model.graph.weights[0].numpy().sum() == limits.MIB
    del model
    gc.collect()
    assert not list(tmp_path.iterdir())
