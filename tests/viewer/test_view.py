"""`netloupe.view`, outside a notebook and as far as a widget goes without a page."""

import json
import os
import queue
import signal
import subprocess
import sys
import webbrowser
from pathlib import Path

import pytest

import netloupe
from tests.viewer.nets import write_residual
from tests.viewer.test_command import ask

NO_DISPLAY = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"), "") | {
    "SSH_CONNECTION": "192.0.2.1 1 192.0.2.9 22"
}


@pytest.fixture
def path(tmp_path):
    return write_residual(tmp_path / "net.param")


def python(*arguments, **environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], env={**os.environ, **NO_DISPLAY, **environment}, **pipes)


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, netloupe.load])
def test_it_takes_paths_bytes_and_models_with_the_options_of_load(path, form, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with netloupe.view(form(path), inputs={"data": (4, 6, 6)}, port=0, browse=True, block=False) as server:
        assert opened == [server.url]
        assert "?token=" in server.url
        assert ask(server.url, "scene")["picture"]["labels"]["table"][1][0] == "4×6×6"
    assert not server.is_running


def test_a_bad_model_or_overlay_is_raised_by_the_call(path, tmp_path):
    with pytest.raises(netloupe.ModelError, match=r"missing\.param"):
        netloupe.view(tmp_path / "missing.param", port=0)
    with pytest.raises(netloupe.ModelError, match=r"missing\.csv"):
        netloupe.view(path, overlay=tmp_path / "missing.csv", port=0)


def test_an_unattended_script_does_not_hang_and_says_so(path):
    with python("-c", f"import netloupe; netloupe.view({str(path)!r}, port=0)") as process:
        url, said = process.communicate(timeout=60)
    assert url.startswith("http://127.0.0.1:")
    assert "ssh -N -L" in said
    assert "block=True" in said


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_script_that_opens_a_browser_serves_until_ctrl_c_and_goes_on(path):
    script = f"""
import netloupe, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
print(netloupe.view({str(path)!r}, port=0).is_running)
"""
    with python("-c", script, BROWSER="true") as process:
        try:
            assert "Ctrl+C" in process.stderr.readline()
            assert ask(process.stdout.readline().strip(), "scene")["model"]["name"] == "net.param"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30) == ("False\n", "")
        finally:
            process.kill()


@pytest.mark.skipif(os.name == "nt", reason="needs the command `true`")
def test_a_prompt_gets_the_running_server_back(path):
    with python("-i", BROWSER="true") as process:
        said = process.communicate(f"import netloupe\nnetloupe.view({str(path)!r}, port=0).is_running\n", timeout=60)
    assert said[0].splitlines()[-1] == "True"


def test_a_notebook_without_the_extra_is_told_what_to_install(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.delitem(sys.modules, "netloupe.viewer.widget", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"needs anywidget.*netloupe\[notebook\]"):
        netloupe.view(path, notebook=True)


def test_a_widget_answers_refuses_and_tells_observers(path, monkeypatch):
    pytest.importorskip("anywidget")
    widget, sent, seen = netloupe.view(path, notebook=True), queue.SimpleQueue(), []
    monkeypatch.setattr(widget, "send", lambda message, buffers: sent.put((message, *buffers)))
    widget.observe(lambda change: seen.append(change["new"] and change["new"].name), "selected")

    def request(name, **params):
        widget._handle_custom_msg({"id": "1", "name": name, "params": params}, [])
        message, data = sent.get(timeout=30)
        return message.get("error") or json.loads(data)

    assert "only the model" in request("open", address="x")
    assert "no layer 99" in request("select", node=99)
    request("inputs", inputs={"data": [4, 6, 6]})
    request("select", node=2)
    assert widget.selected is widget.model.graph.nodes[2]
    assert widget.selected.outputs[0].shape == (4, 6, 6)
    request("select", node=None)
    assert seen == ["block0/conv", None]
    widget.close()


def test_the_summary_keeps_any_name_as_text_and_stays_short():
    from xml.etree import ElementTree

    from netloupe.model import Graph, Model, Node, Value

    name = "</td><img src=x onerror='a'>\"&\x1b\n$x$ 层"
    model = Model("test", Graph(name, [Node(name, name, [], [Value(name)])], inputs=[Value("x" * 10**6)]))
    model.name = name
    table = ElementTree.fromstring(model._repr_html_())
    assert {element.tag for element in table.iter()} == {"table", "tr", "th", "td"}
    assert table.find("tr/td").text == name.replace("\x1b", "\\x1b").replace("\n", "\\n")
    assert len(model._repr_html_()) < 3000
