import json
import sys
import time
import traceback
from urllib.parse import parse_qs

import fsspec
import numpy as np
import pytest
import safetensors.numpy
from fsspec.implementations.memory import MemoryFileSystem

import netloupe
from netloupe.storage import addresses, progress, remote, remote_errors
from tests.acuity.builders import samples
from tests.robustness.samples import models
from tests.storage.server import Server

LARGE = np.arange(1_500_000, dtype=np.float32)
FILES = {f"/my models/{name}": content for name, content in samples()["cnn"].items()}
FILES["/large.safetensors"] = safetensors.numpy.save({"a": LARGE})
REPLACED = safetensors.numpy.save({"a": -LARGE})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with Server(FILES) as server:
        yield server


@pytest.mark.parametrize("mode", ["ranges", "no ranges", "no length", "no total", "short ranges", "gzip"])
def test_a_model_and_its_companions(server, mode):
    server.mode = mode
    model = netloupe.load(f"{server.url}/my%20models/net.json?download=true")
    weight = model.graph.weights[0]
    assert (model.name, weight.numpy().shape, weight.quantization.axis) == ("net.json", (3, 3, 3, 4), 3)


def test_only_what_is_looked_at_is_fetched(server):
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    assert tensor.read(1_000_000, 2).tolist() == [1_000_000, 1_000_001]
    assert sum(server.sent) < 300_000
    np.testing.assert_array_equal(tensor.numpy(), LARGE)


def test_small_reads_in_a_row_take_few_requests(server):
    source, _ = remote.open_address(f"{server.url}/large.safetensors")
    assert (
        b"".join(source.read(start, 1000) for start in range(0, 6_000_000, 1000))
        == FILES["/large.safetensors"][:6_000_000]
    )
    assert len(server.sent) < 10


def test_without_ranges_it_is_downloaded_once(server):
    server.mode = "no ranges"
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    assert tensor.read(1_000_000, 1) == 1_000_000
    server.files.clear()
    np.testing.assert_array_equal(tensor.numpy(), LARGE)


@pytest.mark.parametrize("size", [5, 5_000_000, 7_000_000])
def test_without_a_validator_another_size_gives_an_error(server, size):
    server.validator = "none"
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    server.files["/large.safetensors"] = bytes(size)
    with pytest.raises(netloupe.ModelError, match="has changed"):
        tensor.numpy()


def test_a_companion_name_stays_below_the_folder(server):
    _, folder = remote.open_address(f"{server.url}/my%20models/net.json")
    for name in ("../large.safetensors", "%2e%2e/large.safetensors", "..%2flarge.safetensors", "net.data?x", "/a"):
        assert folder.open(name) is None
    assert all(path.startswith("/my%20models/") for path in server.paths)


@pytest.mark.parametrize("mode", ["short ranges", "no total", "gzip"])
def test_values_are_right_from_an_unusual_server(server, mode):
    server.mode = mode
    np.testing.assert_array_equal(netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].numpy(), LARGE)


def test_an_empty_file_is_called_empty(server):
    server.files["/m.onnx"] = b""
    with pytest.raises(netloupe.ModelError, match="is empty"):
        netloupe.load(f"{server.url}/m.onnx")


def test_another_range_than_the_one_asked_for_is_refused(server):
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    size = len(FILES["/large.safetensors"])
    server.intercept = lambda _: (206, {"Content-Range": f"bytes 0-65535/{size}"}, bytes(2**16))
    with pytest.raises(netloupe.ModelError, match="other bytes"):
        tensor.read(1_000_000, 1)


SIGNED = "/my%20models/%6eet.json?Credential=a%2Fb%2fc&Signature=x%2By%3D%7E~&type=a%3Bb+c"


def test_a_signed_address_is_sent_as_it_is(server):
    server.intercept = lambda request: None if request.path == SIGNED else (403, {}, b"")
    assert netloupe.load(server.url + SIGNED).format == "acuity"


def test_a_signed_address_survives_a_redirect_and_the_password_stays_behind(server):
    with Server(FILES) as other:
        other.intercept = lambda request: None if request.path == SIGNED else (403, {}, b"")
        server.intercept = lambda _: (302, {"Location": other.url + SIGNED}, b"")
        source, _ = remote.open_address(server.url.replace("://", "://me:p%40ss@") + "/net.json")
        assert source.read() == FILES["/my models/net.json"]
    assert (set(server.authorizations), set(other.authorizations)) == ({"Basic bWU6cEBzcw=="}, {None})


@pytest.mark.parametrize("path", ["/模型 100%/a b.json", "/moved"])
def test_what_an_address_may_not_hold_is_encoded(server, path):
    server.files["/模型 100%/a b.json"] = b"content"
    location = "/模型 100%/a b.json".encode().decode("latin-1")
    server.intercept = lambda request: (302, {"Location": location}, b"") if request.path == "/moved" else None
    assert remote.open_address(server.url + path)[0].read() == b"content"
    assert server.paths[-1] == "/%E6%A8%A1%E5%9E%8B%20100%25/a%20b.json"


@pytest.mark.parametrize("mode", ["ranges", "no ranges"])
@pytest.mark.parametrize("validator", ["etag", "weak etag", "date"])
def test_a_replaced_file_of_the_same_size_gives_an_error(server, mode, validator):
    server.mode, server.validator = mode, validator
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    server.files["/large.safetensors"] = REPLACED
    with pytest.raises(netloupe.ModelError, match="has changed"):
        tensor.numpy()
    assert netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].read(1_000_000, 1) == -1_000_000


def test_mirrors_may_differ_in_their_dates_if_the_etag_is_strong(server):
    def answer(request):
        status, headers, body = request.file()
        return status, headers | {"Last-Modified": f"Mon, 01 Jan {2000 + len(server.paths)} 00:00:00 GMT"}, body

    server.intercept = answer
    np.testing.assert_array_equal(netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].numpy(), LARGE)


@pytest.mark.parametrize("mode", ["ranges", "no ranges"])
@pytest.mark.parametrize("status", [429, 500, 502, 503, 504])
def test_a_busy_server_is_asked_again(server, mode, status):
    server.mode = mode
    server.intercept = lambda _: (status, {}, b"") if len(server.paths) % 3 else None
    np.testing.assert_array_equal(netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].numpy(), LARGE)


@pytest.mark.parametrize("mode", ["ranges", "no ranges"])
def test_a_transfer_that_breaks_off_is_tried_again(server, mode):
    server.mode = mode
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    server.cuts = 2
    np.testing.assert_array_equal(tensor.numpy(), LARGE)


@pytest.mark.parametrize(
    ("status", "retry_after", "pauses"),
    [(503, "", [0.5, 1, 2]), (429, "3", [3] * 3), (429, "86400", [10] * 3), (400, "", [])],
)
def test_attempts_and_pauses_are_bounded(server, monkeypatch, status, retry_after, pauses):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    server.intercept = lambda _: (status, {"Retry-After": retry_after}, b"")
    with pytest.raises(netloupe.ModelError, match=f"status {status}"):
        netloupe.load(f"{server.url}/m.onnx")
    assert (slept, len(server.paths)) == (pauses, len(pauses) + 1)


@pytest.mark.parametrize("status", [400, 403, 405, 409, 422])
def test_a_companion_that_the_server_refuses_is_absent(server, status):
    server.status_of_absent = status
    del server.files["/my models/net.quantize"]
    model = netloupe.load(f"{server.url}/my%20models/net.json")
    assert (model.graph.weights[0].has_data, model.findings) == (True, [])
    server.files["/net.prototxt"] = models("caffe")["pair"]["net.prototxt"]
    assert netloupe.load(f"{server.url}/net.prototxt").format == "caffe"


def test_a_companion_on_a_failing_server_is_not_called_absent(server):
    server.status_of_absent = 503
    with pytest.raises(netloupe.ModelError, match=r"net\.bin: the server answers with status 503"):
        remote.open_address(f"{server.url}/large.safetensors")[1].open("net.bin")


def refusal(address):
    """All that is printed if nobody catches the error."""
    with pytest.raises(netloupe.ModelError) as error:
        netloupe.load(address)
    return "".join(traceback.format_exception(error.value)) + repr(error.value)


def with_secrets(server, path):
    return server.url.replace("://", "://me:hunter2@") + f"{path}?token=hunter2"


@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (404, {}, "no such file"),
        (403, {}, "refuses access"),
        (503, {}, "status 503"),
        (302, {"Location": "/m.onnx?token=hunter2"}, "redirects"),
        (302, {"Location": "other:/m.onnx?token=hunter2"}, "redirects"),
        (302, {"Location": "//[/m.onnx?token=hunter2"}, "redirects"),
        (200, {"Bad name": "/m.onnx?token=hunter2"}, "not valid HTTP"),
    ],
)
def test_errors_name_the_cause_and_keep_secrets(server, status, headers, words):
    server.intercept = lambda _: (status, headers, b"")
    text = refusal(with_secrets(server, "/m.onnx"))
    assert words in text.splitlines()[-2]
    assert "hunter2" not in text


@pytest.mark.parametrize(
    "address",
    [
        "http://me:hunter2/x@127.0.0.1/m.onnx",
        "http://me:hunter2#x@127.0.0.1/m.onnx",
        "http://me:hunter2?x@127.0.0.1/m.onnx",
        "http://me:hunter2@127.0.0.1?token=a/hunter2",
        "me:hunter2@127.0.0.1/m.onnx?next=http://127.0.0.1",
        "s3://key:hunter2/x@bucket/m.onnx",
        "s3://key:hunter2@bucket/m.onnx",
        "s3://bucket/m.onnx?token=a/hunter2",
        "hf://owner/repo/m.onnx?token=hunter2",
    ],
)
def test_a_malformed_address_keeps_its_secrets(monkeypatch, address):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "hunter2" not in refusal(address)


def test_an_open_model_keeps_the_secrets_of_its_address(server):
    del server.files["/my models/net.data"]
    address = with_secrets(server, "/my%20models/net.json")
    model, place = netloupe.load(address), addresses.Address.parse(address)
    assert str(place) == f"{server.url}/my%20models/net.json"
    assert "hunter2" not in repr([model, vars(model), netloupe.check(model), place, remote.open_address(address)])


@pytest.fixture
def hub(server, monkeypatch):
    """The server as a Hugging Face hub with one repository."""

    def answer(request):
        files = {path.rpartition("/")[2]: data for path, data in server.files.items()}
        entries = [{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()]
        if request.path.startswith("/api/models/owner/repo/tree/main"):
            return 200, {}, json.dumps(entries).encode()
        if request.path == "/api/models/owner/repo/paths-info/main":  # older releases of the client ask this
            paths = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())["paths"]
            return 200, {}, json.dumps([entry for entry in entries if entry["path"] in paths]).encode()
        return (200, {}, b'{"id": "owner/repo"}') if request.path.startswith("/api/models/owner/repo") else None

    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    for module in ("file_download", "constants"):  # older releases copy it when they are imported
        monkeypatch.setattr(f"huggingface_hub.{module}.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    server.files = {f"/owner/repo/resolve/main/{path.rpartition('/')[2]}": data for path, data in FILES.items()}
    server.intercept = answer
    return server


def test_a_model_on_the_hub_finds_its_companions_with_the_token(hub):
    assert netloupe.load("hf://owner/repo/net.json").graph.weights[0].numpy().shape == (3, 3, 3, 4)
    assert set(hub.authorizations) == {"Bearer hf_test"}


def test_a_file_that_is_replaced_on_the_hub_gives_an_error_and_opens_again(hub):
    (tensor,) = netloupe.load("hf://owner/repo/large.safetensors").graph.weights
    hub.files["/owner/repo/resolve/main/large.safetensors"] = REPLACED
    with pytest.raises(netloupe.ModelError, match="has changed"):
        tensor.numpy()
    hub.files["/owner/repo/resolve/main/large.safetensors"] = safetensors.numpy.save({"a": np.arange(2_000_000)})
    assert netloupe.load("hf://owner/repo/large.safetensors").graph.weights[0].read(1_999_999, 1) == 1_999_999


def test_a_file_that_is_replaced_on_s3_gives_an_error_and_opens_again(server, monkeypatch):
    pytest.importorskip("s3fs")
    settings = {
        "ENDPOINT_URL": server.url,
        "ACCESS_KEY_ID": "a",
        "SECRET_ACCESS_KEY": "b",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server.files["/bucket/large.safetensors"] = FILES["/large.safetensors"]
    (tensor,) = netloupe.load("s3://bucket/large.safetensors").graph.weights
    server.files["/bucket/large.safetensors"] = REPLACED
    with pytest.raises(netloupe.ModelError, match="has changed"):
        tensor.numpy()
    assert netloupe.load("s3://bucket/large.safetensors").graph.weights[0].read(1_000_000, 1) == -1_000_000


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(remote_errors, "TIMEOUT_SECONDS", 0.1)
    server.mode = "silent"
    with pytest.raises(netloupe.ModelError, match="did not answer"):
        netloupe.load(f"{server.url}/large.safetensors")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(server, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].numpy()
    captured = capsys.readouterr()
    assert ("5.7 of 5.7 MiB" in captured.err, captured.out) == (is_terminal, "")


def test_a_store_that_can_be_listed(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    store = MemoryFileSystem()
    store.pipe({f"/owner/repo/{name.upper()}": content for name, content in samples()["cnn"].items()})
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: store)
    assert netloupe.load("s3://owner/repo/NET.JSON").graph.weights[0].numpy().shape == (3, 3, 3, 4)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("memory://a/m.onnx", "only http, https, s3 and hf"),
        ("simplecache::memory://a/m.onnx", "only http, https, s3 and hf"),
        ("s3://bucket/", "names no file"),
        ("s3://bucket/m.onnx", r'pip install "netloupe\[remote\]" s3fs'),
    ],
)
def test_refusals_without_fsspec(monkeypatch, address, words):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.load(address)
