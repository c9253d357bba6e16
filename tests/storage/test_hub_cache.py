"""Models in Hugging Face's cache, where a file is a link to a blob, which may be a link into the shared store."""

import hashlib
import os

import numpy as np
import onnx
import pytest

import netloupe
from netloupe.storage import LocalFolder
from tests.onnx import builders
from tests.robustness.samples import models

shared_blobs = pytest.importorskip("huggingface_hub.utils._shared_blobs")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="links need privileges")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


def cached(cache, name, content, *, is_shared=True, repository="models--owner--net"):
    """Adds a file to a snapshot. huggingface_hub itself moves it to the shared store."""
    blob = cache / repository / "blobs" / hashlib.sha1(content).hexdigest()
    blob.parent.mkdir(parents=True, exist_ok=True)
    blob.write_bytes(content)
    if is_shared:
        assert shared_blobs.publish_blob_to_shared_store(
            blob_path=blob, xet_hash=hashlib.sha256(content).hexdigest(), cache_dir=cache, expected_size=len(content)
        )
    return link(cache / repository / "snapshots" / ("c" * 40) / name, blob)


def test_shards_in_the_shared_store_are_found(tmp_path):
    files = models("weights_only")["sharded"]
    paths = {name: cached(tmp_path, name, data, is_shared=not name.endswith(".json")) for name, data in files.items()}
    model = netloupe.load(paths["m.safetensors.index.json"])
    assert not model.findings
    assert {tensor.has_data for tensor in model.graph.weights} == {True}


@pytest.mark.parametrize("is_model_shared", [True, False])
@pytest.mark.parametrize("is_data_shared", [True, False])
@pytest.mark.parametrize("is_opened_by_link", [True, False])
def test_external_data_is_found(tmp_path, is_model_shared, is_data_shared, is_opened_by_link):
    values = np.arange(4, dtype=np.float32)
    net = builders.model(
        [builders.node("Add", ["x", "w"], ["y"])], {"x": [4]}, initializers=[onnx.numpy_helper.from_array(values, "w")]
    )
    onnx.save(net, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    cache = tmp_path / "hub"
    path = cached(cache, "onnx/m.onnx", (tmp_path / "m.onnx").read_bytes(), is_shared=is_model_shared)
    cached(cache, "onnx/m.data", (tmp_path / "m.data").read_bytes(), is_shared=is_data_shared)
    model = netloupe.load(link(tmp_path / "project" / "latest.onnx", path) if is_opened_by_link else path)
    np.testing.assert_array_equal(model.graph.weights[0].numpy(), values)


def test_links_that_lead_elsewhere_are_not_followed(tmp_path):
    cache = tmp_path / "hub"
    model = cached(cache, "m.onnx", b"model")
    blobs, store = cache / "models--owner--net" / "blobs", model.resolve().parent
    private = cached(cache, "w.bin", b"private", repository="models--owner--private")
    foreign = cached(tmp_path / "other hub", "w.bin", b"foreign")
    (tmp_path / "token").write_bytes(b"secret")
    targets = {
        "another repository": private,
        "straight into the store": private.resolve(),
        "out through a blob": link(blobs / "1", tmp_path / "token"),
        "another store": link(blobs / "2", foreign.resolve()),
        "the store's list of references": link(blobs / "3", f"{private.resolve()}.refs"),
        "out through the store": link(blobs / "4", link(store / (store.name * 32), tmp_path / "token")),
        "a loop": link(blobs / "5", blobs / "5"),
    }
    for name, target in targets.items():
        link(model.parent / name, target)
    assert [name for name in targets if LocalFolder(model).open(name)] == []


def test_a_model_cannot_name_its_neighbours_in_the_shared_store(tmp_path):
    model = cached(tmp_path, "m.onnx", b"model")
    neighbour = model.resolve().with_name(model.resolve().parent.name * 32)
    neighbour.write_bytes(b"of another repository")
    folder = LocalFolder(model)
    assert (folder.names(), folder.open(neighbour.name)) == (["m.onnx"], None)
