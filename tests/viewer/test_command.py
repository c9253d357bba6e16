import contextlib
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest

import netloupe
from netloupe.viewer.address import listen
from tests.viewer.nets import write_residual
from tests.viewer.test_server import wait_for


@contextlib.contextmanager
def viewing(*arguments, program=("-m", "netloupe"), **environment):
    command = [sys.executable, *program, "-p", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, **environment}, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(url, name, **params):
    parts = urlsplit(url)
    headers = {"X-Netloupe-Token": parts.query.removeprefix("token=")}
    return httpx.post(
        f"http://{parts.netloc}/api/{name}", json=params, headers=headers, trust_env=False, timeout=30
    ).json()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_until_it_is_stopped_and_leaves_nothing(tmp_path, stop):
    model = write_residual(tmp_path / "net.param")
    (temporary := tmp_path / "tmp").mkdir()
    with viewing(model, "--no-browser", "--no-fold", "--input", "4x6x6", TMPDIR=str(temporary)) as process:
        url = process.stdout.readline().strip()
        scene = ask(url, "scene")
        assert scene["folds"]["base"] == "none"
        assert scene["picture"]["labels"]["table"][1][0] == "4×6×6"
        assert ask(url, "example")["models"]
        assert list(temporary.iterdir())
        process.send_signal(stop)
        assert process.communicate(timeout=20) == ("", "")
        assert process.returncode == 0
    assert not list(temporary.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_waits_for_neither_a_request_nor_an_upload(tmp_path):
    script = """
import threading, netloupe.cli, netloupe.viewer.handlers.models
netloupe.viewer.handlers.models.close = lambda call: (print("begun", flush=True), threading.Event().wait())
netloupe.cli.main()
"""
    with (
        viewing("--no-browser", program=("-c", script), TMPDIR=str(tmp_path)) as process,
        contextlib.ExitStack() as stack,
    ):
        url = urlsplit(process.stdout.readline().strip())
        head = f"HTTP/1.1\r\nHost: localhost\r\nX-Netloupe-Token: {url.query.removeprefix('token=')}\r\n"
        upload = f"PUT /api/upload?batch=1&name=cut {head}Content-Length: 99\r\n\r\nabc"
        for request in (f"POST /api/close {head}\r\n", upload):
            stack.enter_context(socket.create_connection((url.hostname, url.port))).sendall(request.encode())
        assert process.stdout.readline() == "begun\n"
        wait_for(lambda: list(tmp_path.rglob("cut")))
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=20), process.returncode) == (("", ""), 0)
    assert not list(tmp_path.iterdir())
    listen(port=url.port).socket.close()


@pytest.mark.skipif(os.name == "nt", reason="needs the command `echo`")
def test_netrons_flags_work(tmp_path):
    model = write_residual(tmp_path / "net.param")
    with viewing(model, "-b", "--host", "localhost", "--verbosity", "quiet", BROWSER="echo") as process:
        url = process.stdout.readline()
        assert url.startswith("http://localhost:")
        assert process.stdout.readline() == url
    with viewing(model, "--version") as process:
        assert process.communicate(timeout=30) == (f"{netloupe.__version__}\n", "")


@pytest.mark.parametrize("content", [None, b"", b"<!doctype html><html></html>"])
def test_a_bad_file_gives_one_line_and_status_2(tmp_path, content):
    path = tmp_path / "bad.param"
    if content is not None:
        path.write_bytes(content)
    with viewing(path, "--no-browser") as process:
        (line,) = process.communicate(timeout=30)[1].splitlines()
        assert "bad.param" in line
        assert process.returncode == 2


def test_a_port_in_use_gives_one_line_and_status_2():
    listener = listen(port=0)
    with listener.socket, viewing("--port", listener.port) as process:
        output, error = process.communicate(timeout=30)
        assert (output, process.returncode) == ("", 2)
        assert "is in use" in error


def test_over_ssh_it_prints_the_tunnel_and_overlay_names_that_match_nothing(tmp_path):
    (overlay := tmp_path / "times.csv").write_text("layer,ms\nblock0/conv,2\nghost,3\n")
    model = write_residual(tmp_path / "net.param")
    with viewing(model, "--overlay", overlay, SSH_CONNECTION="192.0.2.1 1 192.0.2.9 22", BROWSER="") as process:
        port = urlsplit(process.stdout.readline()).port
        said = "".join(process.stderr.readline() for _ in range(3))
        assert f"-L {port}:127.0.0.1:{port}" in said
        assert "ghost" in said
