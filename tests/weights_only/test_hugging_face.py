"""Hugging Face's folders, on this machine and on a mock of the hub."""

import json
import os
from urllib.parse import parse_qs, unquote

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner

import netloupe
from netloupe.analysis.cost import totals_of
from netloupe.cli import commands
from tests.pytorch.pickling import saved, tensor
from tests.storage.server import Server

SHARDS = [{"embed.weight": np.ones((5, 4), "float32")}, {"layers.0.fc.weight": np.ones((4, 40), "float32")}]
CONFIG = {"use_cache": True, "hidden_size": 4, "architectures": ["TinyForCausalLM"], "rope": {"theta": 10.0}}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
KINDS = {
    "safetensors": ("model{}.safetensors", safetensors.numpy.save),
    "pytorch": ("pytorch_model{}.bin", lambda arrays: saved({name: tensor(x) for name, x in arrays.items()})),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def repository(kind="safetensors", is_sharded=True, config=CONFIG):
    """The last file holds weights."""
    pattern, save = KINDS[kind]
    files = {"config.json": json.dumps(config).encode(), "tokenizer.json": b"{}"}
    if not is_sharded:
        return files | {pattern.format(""): save(SHARDS[0] | SHARDS[1])}
    shards = {pattern.format(f"-0000{number}-of-00002"): arrays for number, arrays in enumerate(SHARDS, 1)}
    index = {"weight_map": {name: shard for shard, arrays in shards.items() for name in arrays}}
    files[pattern.format("") + ".index.json"] = json.dumps(index).encode()
    return files | {shard: save(arrays) for shard, arrays in shards.items()}


def below(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


PIPELINE = {"model_index.json": b"{}", **below("unet", repository()), **below("vae", repository("pytorch", False))}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def command(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


@each_kind
@pytest.mark.parametrize("is_sharded", [True, False])
def test_a_folder_opens_by_itself_its_config_or_its_main_file(tmp_path, kind, is_sharded):
    files = repository(kind, is_sharded)
    for name in ("", "config.json", list(files)[2]):
        model = netloupe.load(write(tmp_path, files) / name)
        assert (model.format, model.name, model.parameters, model.findings) == (kind, list(files)[2], 180, [])
        assert list(model.metadata.items())[:2] == [("architectures", "TinyForCausalLM"), ("hidden_size", "4")]
        assert model.reread().parameters == sum(weight.numpy().sum() for weight in model.graph.weights)


@each_kind
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: None, "can't be found"),
        (lambda data: data[:-300], "cut short|download complete"),
        (lambda data: data[:20], "cut short"),
        (lambda data: b"", "is empty"),
        (lambda data: POINTER, "Git LFS pointer"),
    ],
)
def test_a_bad_shard_is_named_with_the_cause(tmp_path, kind, damage, words):
    files = repository(kind)
    name, data = files.popitem()
    model = netloupe.load(write(tmp_path, files if damage(data) is None else files | {name: damage(data)}))
    (finding,) = model.findings
    assert (finding.severity, name in finding.message) == ("error", True)
    assert any(phrase in finding.message for phrase in words.split("|"))
    assert netloupe.diff(model, netloupe.load(write(tmp_path / "whole", repository()))).verdict == "unchecked"


@pytest.mark.parametrize("opened", ["", "config.json"])
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"model.safetensors": POINTER}, "model.safetensors: is a Git LFS pointer"),
        ({"model-00001-of-00002.safetensors": b"1"}, "not their index, model.safetensors.index.json"),
        ({}, "no weights"),
    ],
)
def test_an_incomplete_folder(tmp_path, opened, files, words):
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.load(write(tmp_path, files | {"config.json": b"{}"}) / opened)


def test_a_damaged_config_is_passed_over(tmp_path):
    model = netloupe.load(write(tmp_path, repository() | {"config.json": b'{"a": '}))
    assert (model.parameters, [finding.code for finding in model.findings]) == (180, ["companion-ignored"])


def test_safetensors_come_before_pickles_and_variants(tmp_path):
    variant = {"model.fp16.safetensors": safetensors.numpy.save(SHARDS[0])}
    assert netloupe.load(write(tmp_path, variant)).parameters == 20
    model = netloupe.load(write(tmp_path, repository("pytorch", False) | repository()))
    assert model.name == "model.safetensors.index.json"
    assert "not model.fp16.safetensors, pytorch_model.bin" in model.findings[0].message


def test_a_causal_mask_is_not_learned():
    arrays = {"h.0.attn.bias": np.ones((1, 1, 3, 3)), "h.0.attn.c_attn.bias": np.ones(3)}
    assert totals_of(netloupe.load(safetensors.numpy.save(arrays))).parameters_by_class == {
        "constants": 9,
        "learned": 3,
    }


def test_a_pipeline_says_what_to_open(tmp_path):
    with pytest.raises(netloupe.ModelError, match=r"several models\. Open one of them: unet, vae"):
        netloupe.load(write(tmp_path, PIPELINE))
    with pytest.raises(netloupe.ModelError, match="subfolder"):
        netloupe.load(tmp_path / "model_index.json")
    assert netloupe.load(tmp_path / "vae").parameters == 180


@each_kind
@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_snapshot_in_the_cache(tmp_path, kind):
    root = tmp_path / "models--owner--net"
    (snapshot := root / "snapshots" / "c0ffee").mkdir(parents=True)
    for number, (name, data) in enumerate(repository(kind).items()):
        write(root, {f"blobs/{number}": data})
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    for model in map(netloupe.load, (snapshot, snapshot / "config.json")):
        assert (model.parameters, model.findings, model.metadata["hidden_size"]) == (180, [], "4")
    with pytest.raises(netloupe.ModelError, match="Open that: snapshots/c0ffee"):
        netloupe.load(root)


def test_info_summarises_the_model_and_keeps_the_rows_of_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    write(tmp_path, repository() | {"extra/a.safetensors": safetensors.numpy.save(SHARDS[0])})
    record = json.loads(command("info", tmp_path, "--json").stdout)
    assert (record["parameters"], [row["parameters"] for row in record["models"]]) == (180, [180, 20])
    text = command("info", tmp_path).stdout
    assert text.index("architectures: TinyForCausalLM") < text.index("a.safetensors")
    assert command("check", tmp_path).exit_code == 0
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    assert command("check", tmp_path).exit_code == 1


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [({"use_cache": False}, "same"), ({"rope": {"theta": 20.0}}, "different"), ({"window": 8}, "unchecked")],
)
def test_the_diff_compares_config_json(tmp_path, edit, verdict):
    folders = write(tmp_path / "a", repository()), write(tmp_path / "b", repository("pytorch", False, CONFIG | edit))
    assert netloupe.diff(*map(netloupe.load, folders)).verdict == verdict


@pytest.fixture
def hub(monkeypatch):
    """Serves the files that it is called with as the repository owner/repo."""
    pytest.importorskip("huggingface_hub")
    top, api = "/owner/repo/resolve/main/", "/api/models/owner/repo"

    def entries():
        files = {path.removeprefix(top): {"type": "file", "size": len(data)} for path, data in server.files.items()}
        folders = {path.rpartition("/")[0]: {"type": "directory"} for path in files if "/" in path}
        return [entry | {"path": path, "oid": "0"} for path, entry in (files | folders).items()]

    def answer(request):
        path = unquote(request.path.partition("?")[0])
        if path.startswith(f"{api}/tree/main"):
            folder = path.removeprefix(f"{api}/tree/main").strip("/")
            return 200, {}, json.dumps([e for e in entries() if e["path"].rpartition("/")[0] == folder]).encode()
        if path == f"{api}/paths-info/main":
            paths = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())["paths"]
            return 200, {}, json.dumps([entry for entry in entries() if entry["path"] in paths]).encode()
        if path == f"{api}/commits/main":  # older releases date the top folder by it
            commit = {"id": "0", "authors": [], "date": "2024-01-01T00:00:00.000Z", "title": "", "message": ""}
            return 200, {}, json.dumps([commit]).encode()
        if path.startswith("/api/"):
            return (200, {}, b'{"id": "owner/repo"}') if api in path else (404, {"X-Error-Code": "RepoNotFound"}, b"")
        return None

    def serve(files):
        server.files = {top + name: data for name, data in files.items()}
        return server

    with Server({}) as server:
        server.intercept = answer
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in ("file_download", "constants"):  # older releases copy it when they are imported
            monkeypatch.setattr(f"huggingface_hub.{module}.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield serve


@each_kind
@pytest.mark.parametrize("ending", ["", "/", "@main", "/config.json"])
def test_a_repository_on_the_hub(hub, kind, ending):
    hub(repository(kind))
    model = netloupe.load(f"hf://owner/repo{ending}")
    assert (model.parameters, model.findings, model.metadata["hidden_size"]) == (180, [], "4")
    assert model.graph.weights[1].numpy().sum() == 160


def test_a_pipeline_on_the_hub(hub):
    hub(PIPELINE)
    with pytest.raises(netloupe.ModelError, match=r"hf://owner/repo: holds several models.*: unet, vae"):
        netloupe.load("hf://owner/repo")
    assert netloupe.load("hf://owner/repo/unet").parameters == 180
    with pytest.raises(netloupe.ModelError, match="hf://owner/other: no such repository"):
        netloupe.load("hf://owner/other")


@each_kind
def test_config_json_on_a_web_server(hub, kind):
    server = hub(repository(kind))
    assert netloupe.load(f"{server.url}/owner/repo/resolve/main/config.json").parameters == 180
