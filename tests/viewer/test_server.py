import contextlib
import os
import re
import socket
import threading
import time

import httpx
import pytest

from netloupe import limits
from netloupe.viewer.address import AddressError, Listener, listen
from netloupe.viewer.browser import forwarding_hint, has_browser
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
from tests.viewer.nets import write_residual


@contextlib.contextmanager
def serving(*paths, **listening):
    session = Session()
    for path in paths:
        session.open(path)
    with Server(session, listen(port=0, **listening)) as server:
        headers = {"X-Netloupe-Token": server.listener.token or ""}
        base = f"http://127.0.0.1:{server.listener.port}"
        with httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=20) as client:
            yield server, client


@pytest.fixture
def model(tmp_path):
    return write_residual(tmp_path / "secret-name.param")


@pytest.fixture
def served(model):
    with serving(model) as pair:
        yield pair


def upload(client, name, data, batch="1"):
    return client.put("/api/upload", params={"batch": batch, "name": name}, content=data)


@pytest.mark.parametrize("token", ["", "0" * 32, "é".encode()])
def test_nothing_about_a_model_is_served_without_the_token(served, token):
    _, client = served
    client.headers = {"X-Netloupe-Token": token}
    for name in ("models", "scene", "structure", "close", "export"):
        assert client.post(f"/api/{name}").status_code == 403
    assert upload(client, "a.param", b"x").status_code == 403
    page = client.get("/")
    assert page.status_code == 200
    assert "secret-name" not in page.text


def test_the_page_has_a_strict_policy(served):
    response = served[1].get("/")
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "unsafe" not in policy
    assert "*" not in policy
    assert response.headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(served, headers):
    _, client = served
    assert client.post("/api/models").status_code == 200
    assert client.post("/api/models", headers=headers).status_code == 403
    assert client.get("/", headers=headers).status_code == 403


def test_a_tunnel_may_change_the_port_and_a_named_proxy_the_host(model):
    with serving(model, token=False, allowed_hosts=["hub.example"]) as (server, client):
        assert "token" not in server.url
        for host, origin in (("localhost:9", "http://localhost:9"), ("hub.example", "https://hub.example")):
            response = client.post("/user/me/api/models", headers={"Host": host, "Origin": origin})
            assert response.json()["models"][0]["name"] == model.name
        assert client.post("/api/open", json={"address": "x"}).status_code == 404


def test_a_server_on_all_addresses_takes_numbers_but_not_foreign_names():
    listener = Listener(None, "0.0.0.0", 80, None, frozenset())
    assert listener.url == "http://127.0.0.1:80/"
    assert listener.accepts("192.0.2.7:80", "http://192.0.2.7:80")
    assert not listener.accepts("other.example", None)
    assert not Listener(None, "127.0.0.1", 80, None, frozenset()).accepts("192.0.2.7", None)


def test_only_the_given_models_are_served(served, tmp_path):
    _, client = served
    other = write_residual(tmp_path / "other.param")
    for address in (str(other), other.as_uri(), f"simplecache::{other.as_uri()}"):
        assert "An address starts with" in client.post("/api/open", json={"address": address}).json()["error"]
    assert "not open" in client.post("/api/scene", json={"model": str(other)}).json()["error"]
    assert client.get("/other.param").status_code == 404
    assert len(client.post("/api/models").json()["models"]) == 1


def test_bad_requests_get_words(served):
    _, client = served
    assert client.post("/api/scene", content=b"[").status_code == 400
    assert client.get("/api/scene").status_code == 405
    assert "no graph 7" in client.post("/api/scene", json={"graph": 7}).json()["error"]
    assert "bad request" in client.post("/api/scene", json={"names": "yes"}).json()["error"]
    assert "no request named" in client.post("/api/nothing").json()["error"]


def test_a_port_in_use_gives_a_message_or_the_next_port(monkeypatch):
    with listen(port=0).socket as taken:
        port = taken.getsockname()[1]
        with pytest.raises(AddressError, match=f"port {port} of 127.0.0.1 is in use"):
            listen(port=port)
        monkeypatch.setattr("netloupe.viewer.address.USUAL_PORTS", (port, 0))
        with listen().socket as other:
            assert other.getsockname()[1] != port


def test_two_servers_are_independent_and_free_their_ports(tmp_path):
    left, right = write_residual(tmp_path / "left.param"), write_residual(tmp_path / "right.param")
    with serving(left) as (first, one), serving(right) as (second, two):
        assert one.post("/api/scene").json()["model"]["name"] == "left.param"
        first.stop()
        assert not first.is_running
        assert two.post("/api/scene").json()["model"]["name"] == "right.param"
    assert not second.is_running
    listen(port=first.listener.port).socket.close()


def test_slow_requests_and_dropped_connections_stall_nobody(served, monkeypatch, caplog):
    server, client = served
    release, entered = threading.Event(), threading.Semaphore(0)
    monkeypatch.setattr("netloupe.viewer.handlers.lists.layers", lambda call: (entered.release(), release.wait(30)))
    head = f"Host: localhost\r\nX-Netloupe-Token: {server.listener.token}\r\n"
    with contextlib.ExitStack() as stack:
        stack.callback(release.set)
        for _ in range(60):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.listener.port)))
            connection.sendall(f"POST /api/layers HTTP/1.1\r\n{head}\r\n".encode())
            assert entered.acquire(timeout=20)
        connection.close()
        assert client.post("/api/scene").json()["model"]["state"] == "ready"
        server.stop()
        assert not server.is_running
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_dropped_files_open_with_their_companions_and_are_cleaned_up(model):
    with serving() as (server, client):
        weights = (bytes(4) + bytes(4 * 144) + bytes(4 * 4)) * 3
        for name, data in (("net.bin", weights), ("net.param", model.read_bytes()), ("notes.txt", b"hello")):
            assert upload(client, name, iter([data[:9], data[9:]])).json() is None
        answer = client.post("/api/open-batch", json={"batch": "1"}).json()
        (opened,) = server.session.models
        assert answer["models"] == [opened.id]
        assert [error.split(":")[0] for error in answer["errors"]] == ["notes.txt"]
        assert opened.model.graph.weights[0].has_data
        folder = opened.source.parent
        client.post("/api/close", json={"model": opened.id})
        assert not folder.exists()
        upload(client, "left.bin", b"x", batch="2")
        assert list(folder.parent.rglob("left.bin"))
    assert not folder.parent.exists()


@pytest.mark.parametrize("name", ["../up.param", "/root.param", "a/../../b", "a\\b", "", "..", "a\0b"])
def test_an_upload_stays_in_its_folder(served, name):
    assert "is not a name" in upload(served[1], name, b"x").json()["error"]


def test_an_upload_has_a_limit_and_a_broken_one_is_deleted(served, monkeypatch):
    server, client = served
    root = server.session.uploads.new_folder().parent

    def holds(name):  # unlike rglob, os.walk does not mind a folder that goes meanwhile
        return any(name in files for _, _, files in os.walk(root))

    with socket.create_connection(("127.0.0.1", server.listener.port)) as connection:
        head = f"Host: localhost\r\nX-Netloupe-Token: {server.listener.token}\r\nContent-Length: 99"
        connection.sendall(f"PUT /api/upload?batch=1&name=cut HTTP/1.1\r\n{head}\r\n\r\nabc".encode())
        wait_for(lambda: holds("cut"))
    wait_for(lambda: not holds("cut"))
    monkeypatch.setattr(limits, "UPLOAD_BYTES", limits.Limit("bytes in an upload", 4))
    for data in (b"12345", iter([b"123", b"45"])):
        assert "limit of 4 bytes" in upload(client, "big", data).json()["error"]
    assert not holds("big")


def exchange(server, text):
    """All that the server sends until it closes the connection."""
    with socket.create_connection(("127.0.0.1", server.listener.port), timeout=20) as connection:
        connection.sendall(text.encode())
        return connection.makefile("rb").read()


def test_one_connection_carries_several_requests_also_after_a_refused_body(served):
    refused = "PUT /api/upload?name=a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 300000\r\n\r\n" + "x" * 300_000
    last = "HEAD / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    answers = exchange(served[0], refused + last)
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"403", b"200"]
    assert answers.endswith(b"\r\n\r\n")


@pytest.mark.parametrize("text", ["hello\r\n\r\n", "GET / HTTP/1.1\r\nHost: localhost\r\nHost: other.example\r\n\r\n"])
def test_a_malformed_request_is_refused(served, text, capsys):
    assert exchange(served[0], text).startswith(b"HTTP/1.1 400")
    assert not capsys.readouterr().err


def test_a_client_that_asks_before_it_sends_is_told_to_go_on(served):
    server, _ = served
    head = f"Host: localhost\r\nX-Netloupe-Token: {server.listener.token}\r\nContent-Length: 2\r\nExpect: 100-continue"
    with socket.create_connection(("127.0.0.1", server.listener.port), timeout=20) as connection:
        connection.sendall(f"POST /api/models HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(99).startswith(b"HTTP/1.1 100")
        connection.sendall(b"{}")
        assert connection.recv(99).startswith(b"HTTP/1.1 200")


def test_an_idle_connection_is_closed(served, monkeypatch):
    monkeypatch.setattr("netloupe.viewer.connection._IDLE_SECONDS", 0.05)
    assert exchange(served[0], "GET / HT") == b""


def test_a_request_has_a_limit(served, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.Limit("bytes in a request", 4))
    assert served[1].post("/api/models", content=b"{   }").status_code == 413
    assert served[1].post("/api/models", content=b"{  }").status_code == 200


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_over_ssh_there_is_a_hint_instead_of_a_browser():
    ssh = {"SSH_CONNECTION": "192.0.2.1 5000 192.0.2.9 2222", "USER": "me", "DISPLAY": ":10"}
    assert not has_browser(ssh, "darwin")
    assert not has_browser({}, "linux")
    assert has_browser({"WAYLAND_DISPLAY": "w"}, "linux")
    assert has_browser({}, "win32")
    hint = forwarding_hint(Listener(None, "127.0.0.1", 8080, None, frozenset()), ssh)
    assert hint.endswith("ssh -N -p 2222 -L 8080:127.0.0.1:8080 me@192.0.2.9")
