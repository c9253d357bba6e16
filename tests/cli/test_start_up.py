"""What the first picture must not wait for. Each of these imports takes as long as reading a small model, or longer."""

import itertools
import subprocess
import sys
import threading

import httpx

from netloupe import head_start
from netloupe.cli import COMMANDS, view
from netloupe.viewer.address import listen
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
from tests.viewer.nets import write_residual

SLOW_IMPORTS = {"asyncio", "http.client", "importlib.metadata", "numpy", "onnx", "rich", "ssl", "yaml"}

FIRST_PICTURE = """
import sys
import netloupe.cli.view
print(*sys.modules)
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
session = Session()
session.open(sys.argv[1])
assert session.answer("scene").picture
print(*sys.modules)
"""


def test_the_address_and_the_first_picture_wait_for_no_slow_import(tmp_path):
    command = [sys.executable, "-c", FIRST_PICTURE, write_residual(tmp_path / "net.param")]
    before_address, before_picture = map(str.split, subprocess.check_output(command, text=True).splitlines())
    assert not {"h11", "msgspec", "netloupe.model"}.intersection(before_address)
    assert not SLOW_IMPORTS.intersection(before_picture)


def test_the_page_goes_out_before_the_command_line_is_imported(tmp_path):
    script = (
        "import sys; from netloupe.head_start import start_server; start_server(sys.argv[1:]); "
        "print(*sys.modules, flush=True); input()"
    )
    command = [sys.executable, "-c", script, write_residual(tmp_path / "net.param"), "--port", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        url, modules = process.stdout.readline().strip(), process.stdout.readline().split()
        with httpx.Client(trust_env=False, timeout=20) as client:
            assert "<title>netloupe</title>" in client.get(url).text
            assert client.post(url.partition("?")[0] + "api/models").status_code == 403
        process.communicate("\n")
    assert not {"click", "msgspec"}.intersection(modules)


def test_requests_wait_for_the_session(tmp_path):
    session = Session()
    session.open(write_residual(tmp_path / "net.param"))
    with Server(None, listen(port=0, token=False)) as server:
        threading.Timer(0.2, server.attach, [session]).start()
        answer = httpx.post(f"{server.url}api/scene", trust_env=False, timeout=20)
    assert answer.json()["model"]["name"] == "net.param"


WORDS = ("a.param", "info", "absent.onnx", "--host", "localhost", "-p", "--port", "81", "--no-token", "--help", "--")


def test_a_call_with_a_head_start_means_the_same_to_click(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.param", "info", "--help"):
        (tmp_path / name).touch()
    calls = [*itertools.product(WORDS, repeat=3), *(("a.param", flag) for flag in head_start._FLAGS)]
    recognised = {call: address for call in calls if (address := head_start.plain_view_address(call))}
    assert recognised["--port", "81", "a.param"] == (None, 81)
    for call, (host, port) in recognised.items():
        assert head_start.plain_view_address(["view", *call]) == (host, port)
        parsed = view.command.make_context("view", list(call)).params
        assert (parsed["host"], parsed["port"], set(parsed["models"])) == (host or "127.0.0.1", port, {"a.param"})
        assert (parsed["no_token"], parsed["allow_host"], parsed["verbosity"]) == (False, (), "default")
    assert all(command.isalpha() for command in COMMANDS)
