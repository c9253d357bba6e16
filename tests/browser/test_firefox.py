"""A smoke test of the served viewer and of the site in Firefox, through Marionette, its own remote control."""

import json
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

import netloupe
from netloupe.example import write_example
from netloupe.model.text import format_count
from tests.browser.conftest import lacking
from tests.browser.static_site import FileServer, why_not_built

SECONDS = 60
# A script can't choose files, so they go through an input of the test's own into a drop.
ADD_INPUT = """
document.body.append(Object.assign(document.createElement("input"), {type: "file", multiple: true, id: "chosen"}));
addEventListener("error", ({message}) => (window.failure = message));
addEventListener("unhandledrejection", ({reason}) => (window.failure = String(reason)));
"""
DROP = """
const [input, dataTransfer] = [document.getElementById("chosen"), new DataTransfer()];
for (const file of input.files) dataTransfer.items.add(file);
input.remove();
document.querySelector(".nl-app").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
"""
COLOURS_ON_CANVAS = """
const canvas = document.querySelector("canvas");
const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return new Set(new Uint32Array(data.buffer)).size;
"""


class Firefox:
    def __init__(self, client, downloads):
        self.client, self.downloads = client, downloads

    def script(self, source):
        return self.client.execute_script(source, sandbox=None)

    def wait_for(self, text):
        def text_of_page():
            return " ".join(self.script("return document.body.innerText").split())

        try:
            Wait(self.client, SECONDS).until(lambda _: text in text_of_page())
        except Exception:
            pytest.fail(f"{text!r} is not in {text_of_page()!r}")

    def drop(self, *paths):
        self.script(ADD_INPUT)
        self.client.find_element(By.ID, "chosen").send_keys("\n".join(map(str, paths)))
        self.script(DROP)

    def type(self, keys):
        self.client.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def click(self, *labels):
        for label in labels:
            path = f"//button[@aria-label='{label}' or .//text()='{label}']"
            self.client.find_elements(By.XPATH, path)[-1].click()

    def exported(self, title, name):
        self.click("Menu", "Export", f"Export as {title}")
        path = self.downloads / name
        Wait(self.client, SECONDS).until(lambda _: path.exists() and path.stat().st_size)
        content = path.read_bytes()
        path.unlink()
        return content


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
    if not program:
        lacking("Firefox is not installed")
    folder = tmp_path_factory.mktemp("firefox")
    preferences = {"network.dns.disabled": True, "browser.download.folderList": 2, "browser.download.dir": str(folder)}
    client = Marionette(bin=program, headless=True, port=0, prefs=preferences, gecko_log=str(folder / "log"))
    try:
        client.start_session()
        client.set_window_rect(width=1280, height=900)
        yield Firefox(client, folder)
    finally:
        client.cleanup()


def use_the_viewer(firefox, model):
    """Drops the example, finds a layer, reads it, and exports the graph."""
    firefox.wait_for("Drop a model here")
    firefox.drop(*model.files)
    firefox.wait_for(f"{format_count(model.macs)} MACs")
    assert firefox.script(COLOURS_ON_CANVAS) > 50
    firefox.type("/")
    firefox.wait_for("A regular expression")
    firefox.type("block1/expand")
    firefox.wait_for("Convolution")
    firefox.type(Keys.ENTER)
    firefox.wait_for("96×32×32")
    assert len(json.loads(firefox.exported("JSON", "example.json"))["graphs"][0]["nodes"]) == len(model.graph.nodes)
    assert firefox.exported("PNG", "example.png").startswith(b"\x89PNG")
    assert firefox.script("return window.failure") is None


def test_the_served_viewer(firefox, serve, tmp_path):
    firefox.client.navigate(serve().url)
    use_the_viewer(firefox, netloupe.load(write_example(tmp_path)))
    firefox.client.navigate("about:blank")


def test_the_site_online_and_then_offline(firefox, tmp_path):
    if reason := why_not_built():
        lacking(reason)
    model = netloupe.load(write_example(tmp_path))
    netloupe.export(model, tmp_path / "converted.onnx")
    with FileServer() as server:
        firefox.client.navigate(server.url)
        firefox.wait_for("Keep everything offline")
        firefox.click("Keep everything offline (")
        firefox.wait_for("Everything works offline")
    firefox.client.navigate("about:blank")
    firefox.client.navigate(server.url)
    use_the_viewer(firefox, model)
    firefox.drop(tmp_path / "converted.onnx")
    firefox.wait_for("converted.onnx onnx")
    firefox.click("Compare with", "example.param")
    firefox.wait_for("No difference")
