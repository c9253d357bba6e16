"""The widget in a real JupyterLab, which the test starts on loopback with folders of its own."""

import contextlib
import json
import os
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from netloupe.example import write_example
from tests.browser.chrome import choose, details, expect
from tests.viewer.nets import write_residual

TOKEN = "for-this-test"
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
}
CELLS = [
    "import netloupe\nmodel = netloupe.load('example.param')\nmodel",
    "first = netloupe.view(model, height=460)\nfirst",
    "second = netloupe.view(open('net.param', 'rb').read(), height=300)\nsecond",
    "print('selected:', first.selected and first.selected.name, second.selected)",
    "first.close()",
]


def write_notebook(path):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [{**cell, "id": f"cell{index}", "source": source} for index, source in enumerate(CELLS)]
    path.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": kernel, "cells": cells}))


@contextlib.contextmanager
def jupyterlab(home):
    folders = {name: str(home / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    for name, settings in SETTINGS.items():
        path = home / "JUPYTER_CONFIG_DIR" / "lab" / "user-settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += [f"--IdentityProvider.token={TOKEN}", "--LabApp.extension_manager=readonly"]
    options += ["--LanguageServerManager.autodetect=False", "--ServerApp.terminals_enabled=False"]
    environment = {**os.environ, **folders, "JUPYTER_RUNTIME_DIR": str(home / "run")}
    command = [sys.executable, "-m", "jupyterlab", *options]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, cwd=home / "work", env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not list((home / "run").glob("jpserver-*-open.html")):
                assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()  # noqa: PT018
                time.sleep(0.1)
            (info,) = (home / "run").glob("jpserver-*.json")
            yield f"http://127.0.0.1:{json.loads(info.read_text())['port']}"
        finally:
            process.terminate()


class Notebook:
    def __init__(self, page, path):
        self.page, self.path = page, path
        self.cells = page.locator(".jp-Notebook .jp-CodeCell")
        self.first, self.second = (self.cells.nth(index).locator(".netloupe-widget") for index in (1, 2))

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => void await jupyterapp.commands.execute(name, args)", [name, arguments]
        )

    def run(self, index):
        self.page.evaluate("index => { jupyterapp.shell.currentWidget.content.activeCellIndex = index }", index)
        self.command("notebook:run-cell")
        return self.cells.nth(index).locator(".jp-OutputArea")

    def wait_for_kernel(self):
        expect(self.cells).to_have_count(len(CELLS), timeout=120_000)
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'", timeout=120_000
        )

    def wait_for_widgets(self):
        for widget in (self.first, self.second):
            expect(widget).to_have_attribute("data-state", "ready", timeout=60_000)
            expect(widget.locator(".nl-totals")).to_be_visible()


@pytest.fixture(scope="module")
def notebook(browser, tmp_path_factory):
    """One notebook for all tests, since JupyterLab is slow to start."""
    pytest.importorskip("jupyterlab")
    pytest.importorskip("anywidget")
    home = tmp_path_factory.mktemp("jupyter")
    (work := home / "work").mkdir()
    write_example(work)
    write_residual(work / "net.param")
    write_notebook(work / "look.ipynb")
    options = {"viewport": {"width": 1400, "height": 1400}, "reduced_motion": "reduce"}
    with jupyterlab(home) as url, contextlib.closing(browser.new_context(**options)) as context:
        page = context.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"{url}/lab/tree/look.ipynb?token={TOKEN}", timeout=120_000)
        notebook = Notebook(page, work / "look.ipynb")
        notebook.wait_for_kernel()
        for index in range(3):
            notebook.run(index)
        notebook.wait_for_widgets()
        yield notebook
        assert not [each for each in requests if not each.startswith((url, "blob:", "data:"))]


def viewer_says(widget, expression):
    return widget.evaluate(f"({{ netloupe }}) => {expression}")


def click_background(widget):
    widget.locator("canvas#graph").click(position={"x": 30, "y": 30})


def test_the_selection_reaches_python_from_one_widget_only(notebook):
    click_background(notebook.first)
    notebook.page.keyboard.press("Control+f")
    notebook.page.keyboard.type("block2/depthwise")
    expect(notebook.first.get_by_role("option")).to_have_count(1)
    notebook.page.keyboard.press("Enter")
    expect(details(notebook.first)).to_contain_text("ConvolutionDepthWise")
    expect(details(notebook.second)).to_have_count(0)
    expect(notebook.run(3)).to_contain_text("selected: block2/depthwise None")
    click_background(notebook.first)
    expect(notebook.run(3)).to_contain_text("selected: None None")


def test_keys_go_to_the_viewer_or_the_notebook_and_never_both(notebook):
    keyboard = notebook.page.keyboard
    prompt = notebook.cells.nth(2).locator(".jp-InputPrompt").inner_text()
    click_background(notebook.second)
    # In the notebook, these insert a cell, delete one, cut one, run one and search.
    for key in ("a", "d", "d", "x", "Control+Enter", "Shift+Enter", "Control+f"):
        keyboard.press(key)
    expect(notebook.second.locator("input:focus")).to_be_visible()
    expect(notebook.page.locator(".jp-DocumentSearch-overlay")).to_have_count(0)
    assert notebook.cells.count() == len(CELLS)
    assert notebook.cells.nth(2).locator(".jp-InputPrompt").inner_text() == prompt

    notebook.cells.nth(3).locator(".jp-InputPrompt").click()
    keyboard.press("l")  # line numbers there, and the layer table in a viewer
    keyboard.press("b")
    expect(notebook.cells).to_have_count(len(CELLS) + 1)
    keyboard.press("z")
    expect(notebook.cells).to_have_count(len(CELLS))
    expect(notebook.page.locator(".nl-drawer")).to_have_count(0)


def test_the_wheel_pans_only_a_viewer_that_has_been_clicked(notebook):
    def turn_wheel():
        before = viewer_says(notebook.first, "netloupe.stage.viewport.camera.value.y")
        notebook.first.locator("canvas#graph").hover(position={"x": 30, "y": 30})
        notebook.page.mouse.wheel(0, -40)
        notebook.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return viewer_says(notebook.first, "netloupe.stage.viewport.camera.value.y") - before

    viewer_says(notebook.first, "netloupe.graph.reveal({ kind: 'node', node: 12 })")
    notebook.cells.nth(0).locator(".jp-InputPrompt").click()
    assert turn_wheel() == 0
    click_background(notebook.first)
    assert turn_wheel() < 0


def test_styles_stay_on_their_own_sides(notebook):
    rules = "[...document.styleSheets].flatMap(sheet => [...sheet.cssRules]).map(rule => rule.cssText).join()"
    assert ".nl-" not in notebook.page.evaluate(rules)
    style = notebook.page.add_style_tag(content="button { display: none !important } body { letter-spacing: 9px }")
    menu = notebook.first.get_by_role("button", name="Menu", exact=True)
    expect(menu).to_be_visible()
    expect(notebook.first.locator(".netloupe")).to_have_css("letter-spacing", "normal")
    style.evaluate("style => style.remove()")


def test_it_follows_the_theme_of_the_notebook(notebook):
    for theme in ("Dark", "Light"):
        notebook.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        for widget in (notebook.first, notebook.second):
            expect(widget.locator(".netloupe")).to_have_attribute("data-theme", theme.lower())
        expect(notebook.page.locator("#jupyterlab-splash")).to_have_count(0)


def test_an_export_is_downloaded(notebook):
    with notebook.page.expect_download() as download:
        choose(notebook.first, "Menu", "Export", "Export as SVG")
    assert download.value.suggested_filename == "example.svg"
    assert "3×128×128" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())


def test_a_saved_notebook_has_summaries_and_no_bundle_and_a_reload_brings_the_widgets_back(notebook):
    click_background(notebook.first)
    notebook.page.keyboard.press("Control+s")
    deadline = time.monotonic() + 30
    while "widget-state" not in (text := notebook.path.read_text(encoding="utf-8")) or not text.endswith("}\n"):
        assert time.monotonic() < deadline
        notebook.page.wait_for_timeout(100)
    assert len(text) < 40_000
    for cell in json.loads(text)["cells"][:2]:
        assert "image (3×128×128)" in "".join(cell["outputs"][0]["data"]["text/html"])
    viewer_says(notebook.first, "netloupe.graph.reveal({ kind: 'node', node: 1 })")
    name = details(notebook.first).locator(".nl-name").inner_text()
    expect(notebook.run(3)).to_contain_text(f"selected: {name} None")
    notebook.command("docmanager:save")
    notebook.page.reload()
    notebook.wait_for_kernel()
    notebook.wait_for_widgets()
    # Python still has that layer as `selected`, so the page must show it.
    expect(details(notebook.first).locator(".nl-name")).to_have_text(name)


def test_closing_one_widget_leaves_the_other(notebook):
    notebook.run(4)
    expect(notebook.first).to_have_count(0)
    assert viewer_says(notebook.second, "netloupe.transport.request('models', {})")["models"][0]["format"] == "ncnn"
