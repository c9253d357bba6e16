"""Netron's functions. The expected behaviour is that of Netron 9.3.8."""

import inspect
import os
import subprocess
import sys
import threading
import webbrowser

import httpx
import onnx
import pytest

import netloupe as netron
from netloupe.viewer.address import listen
from tests.viewer.nets import write_residual


@pytest.fixture(autouse=True)
def opened_urls(monkeypatch):
    urls = []
    monkeypatch.setattr(webbrowser, "open", lambda url: urls.append(url) or True)
    monkeypatch.setattr("netloupe.viewer.address.USUAL_PORTS", (0,))
    yield urls
    netron.stop()


@pytest.fixture
def left(tmp_path):
    return str(write_residual(tmp_path / "left.param"))


def ask(address, name="scene"):
    token = httpx.URL(address.url).params.get("token", "")
    url = "http://{}:{}/api/{}".format(*address, name)
    return httpx.post(url, headers={"X-Netloupe-Token": token}, trust_env=False, timeout=30)


def shown(address):
    return ask(address).json()["model"]


def proto():
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    return onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", "x", "y")], "g", [x], [y]))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("start", "file=None, address=None, browse=True"),
        ("serve", "file, data=None, address=None, browse=False"),
        ("stop", "address=None"),
        ("status", "address=None"),
        ("wait", ""),
        ("widget", "address, height=800"),
    ],
)
def test_the_arguments_are_the_same(name, arguments):
    parameters = inspect.signature(getattr(netron, name)).parameters.values()
    shared = [each for each in parameters if each.kind != each.KEYWORD_ONLY]
    assert ", ".join(str(each.replace(annotation=each.empty)) for each in shared) == arguments


def test_two_starts_serve_two_models_and_stop_one_by_one(left, tmp_path, opened_urls):
    assert netron.status() is False
    first = netron.start(left)
    second = netron.start(write_residual(tmp_path / "right.param"), ("127.0.0.1", None), browse=False)
    assert (first[0], second[0]) == ("localhost", "127.0.0.1")
    assert opened_urls == [first.url]
    assert [shown(each)["name"] for each in (first, second)] == ["left.param", "right.param"]
    assert all(netron.status(each) is True for each in (None, first, first[1], ("localhost", None), second))
    assert netron.stop(first[1]) is None
    assert (netron.status(first), netron.status(second)) == (False, True)
    with pytest.raises(httpx.ConnectError):
        ask(first)
    netron.stop(first)
    netron.stop()
    assert not netron.status()


def test_starting_again_on_an_address_replaces_the_model_unless_the_call_is_wrong(left, tmp_path):
    address = netron.serve(left)
    assert shown(address)["name"] == "left.param"
    again = netron.serve(write_residual(tmp_path / "right.param"), address=address[1])
    assert again == address
    with pytest.raises(FileNotFoundError):
        netron.start(tmp_path / "missing.onnx", address)
    assert shown(again)["name"] == "right.param"


def test_a_port_that_another_program_has_is_an_os_error(left):
    with listen(port=0).socket as taken, pytest.raises(OSError, match="in use"):
        netron.serve(left, address=taken.getsockname()[1])
    assert not netron.status()


@pytest.mark.parametrize("address", ["localhost", "8080", (None, 8080), ("localhost", "8080"), ("localhost",)])
def test_a_bad_address_is_a_value_error(address):
    for function in (netron.stop, netron.status, netron.widget, lambda address: netron.start(None, address)):
        with pytest.raises(ValueError, match="an address is"):
            function(address)


@pytest.mark.parametrize("form", [lambda model: model, onnx.ModelProto.SerializeToString])
def test_data_is_served_as_it_was_at_the_call(form):
    model = proto()
    named, nameless, alone = (
        netron.serve(*given) for given in [("a/b.onnx", form(model)), (None, form(model)), (form(model),)]
    )
    model.Clear()
    assert shown(named)["name"] == "b.onnx"
    assert [shown(each)["graphs"][0]["nodes"] for each in (named, nameless, alone)] == [1, 1, 1]
    with pytest.raises(TypeError, match="expected bytes"):
        netron.serve("a.onnx", object())


def test_the_page_says_what_is_wrong_with_a_file_and_takes_drops_without_one(tmp_path):
    (bad := tmp_path / "bad.onnx").write_text("<!doctype html><html></html>")
    assert ask(netron.serve(bad)).json()["error"].startswith("bad.onnx: ")
    empty = netron.start(browse=False)
    assert ask(empty, "models").json()["models"] == []


@pytest.mark.parametrize("function", [netron.start, netron.serve])
def test_other_users_of_the_machine_need_the_token(left, function, capsys):
    host, port = address = function(left, browse=False)
    assert address.url.startswith(f"http://localhost:{port}/?token=")
    assert address.url in capsys.readouterr().err
    assert httpx.post(f"http://{host}:{port}/api/scene", trust_env=False).status_code == 403
    assert shown(address)["name"] == "left.param"


def test_the_token_can_be_done_without(left):
    address = netron.serve(left, token=False)
    assert address.url == f"http://localhost:{address[1]}/"
    assert shown(address)["name"] == "left.param"
    assert ask(address, "open").status_code == 404


def test_wait_returns_when_all_have_stopped(left):
    netron.wait()
    first, second = netron.serve(left), netron.serve(left)
    waiter = threading.Thread(target=netron.wait)
    waiter.start()
    netron.stop(first)
    waiter.join(0.5)
    assert waiter.is_alive()
    netron.stop(second)
    waiter.join(20)
    assert not waiter.is_alive()


def test_widget_is_a_frame_round_the_address(left):
    pytest.importorskip("IPython")
    address = netron.serve(left)
    frame = netron.widget(address, height=300)
    assert (frame.src, frame.width, frame.height) == (address.url, "100%", 300)
    assert netron.widget(address[1]).src == address.url
    netron.stop()
    assert netron.widget(address[1]).src == f"http://localhost:{address[1]}"


def test_a_script_ends_with_its_server_running_and_leaves_nothing(tmp_path):
    script = """
import httpx, os, tempfile, netloupe as netron
host, port = netron.start(address=0, browse=False, token=False)
httpx.post(f"http://{host}:{port}/api/example", trust_env=False, timeout=30)
assert os.listdir(tempfile.gettempdir())
"""
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(tmp_path)}, check=True, timeout=60)
    assert not list(tmp_path.iterdir())
