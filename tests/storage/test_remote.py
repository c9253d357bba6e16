import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fsspec
import numpy as np
import pytest
import safetensors.numpy
from fsspec.implementations.memory import MemoryFileSystem

import netloupe
from netloupe.storage import addresses, remote
from tests.acuity.builders import samples

LARGE = np.arange(1_500_000, dtype=np.float32)
FILES = {f"/my models/{name}": content for name, content in samples()["cnn"].items()}
FILES["/large.safetensors"] = safetensors.numpy.save({"a": LARGE})


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        self.server.sent.append(len(body))
        self.wfile.write(body)

    def answer(self):
        server = self.server
        server.paths.append(self.path)
        if server.mode == "silent":
            server.finished.wait()
        body = server.files.get(unquote(self.path.partition("?")[0]))
        status = server.status or (404 if body is None else 200)
        body = body if status == 200 else b""
        if status == 200 and server.mode == "ranges" and "Range" in self.headers:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            status, body = 206, body[first : last + 1]
        self.send_response(status)
        if server.mode != "no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.mode, self.status = dict(FILES), "ranges", None
        self.paths, self.sent, self.finished = [], [], threading.Event()

    def handle_error(self, *_):
        """Clients hang up on bodies that they did not ask for."""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.mark.parametrize("mode", ["ranges", "no ranges", "no length"])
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


def test_a_file_that_shrinks_gives_an_error(server):
    (tensor,) = netloupe.load(f"{server.url}/large.safetensors").graph.weights
    server.files["/large.safetensors"] = b"short"
    with pytest.raises(netloupe.ModelError, match="has changed"):
        tensor.numpy()


def test_a_companion_name_stays_below_the_folder(server):
    _, folder = remote.open_address(f"{server.url}/my%20models/net.json")
    for name in ("../large.safetensors", "%2e%2e/large.safetensors", "..%2flarge.safetensors", "net.data?x", "/a"):
        assert folder.open(name) is None
    assert all(path.startswith("/my%20models/") for path in server.paths)


@pytest.mark.parametrize(("status", "words"), [(404, "no such file"), (403, "refuses access"), (503, "status 503")])
def test_errors_name_the_cause_and_keep_secrets(server, status, words):
    server.status = status
    with pytest.raises(netloupe.ModelError, match=words) as error:
        netloupe.load(server.url.replace("://", "://me:secret@") + "/m.onnx?token=secret")
    assert "secret" not in str(error.value)


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(addresses, "TIMEOUT_SECONDS", 0.1)
    server.mode = "silent"
    with pytest.raises(netloupe.ModelError, match="did not answer"):
        netloupe.load(f"{server.url}/large.safetensors")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(server, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(remote, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    netloupe.load(f"{server.url}/large.safetensors").graph.weights[0].numpy()
    captured = capsys.readouterr()
    assert ("5.7 of 5.7 MiB" in captured.err, captured.out) == (is_terminal, "")


@pytest.mark.parametrize("scheme", ["s3", "hf"])
def test_stores_that_can_be_listed(monkeypatch, scheme):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    store = MemoryFileSystem()
    store.pipe({f"/owner/repo/{name.upper()}": content for name, content in samples()["cnn"].items()})
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: store)
    assert netloupe.load(f"{scheme}://owner/repo/NET.JSON").graph.weights[0].numpy().shape == (3, 3, 3, 4)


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
