"""The static site, from a plain file server, in a browser that can reach no other host."""

import contextlib
import functools
import io
import json
import struct
from pathlib import Path
from urllib.parse import quote

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner
from PIL import Image

import netloupe
from netloupe.cli import commands
from netloupe.example import write_example
from netloupe.formats.registry import installed_formats
from tests.browser.chrome import choose, details, expect
from tests.browser.conftest import lacking
from tests.browser.static_site import FileServer, why_not_built
from tests.browser.test_folders import drop
from tests.robustness import samples
from tests.robustness.exercise import written
from tests.storage.server import Server

TIMEOUT_MS = 60_000
RUNTIME = {"worker", "python", "stdlib", "core"}
REAL_MODELS = [
    "ncnn/qwen3_decoder/*.param",
    "pytorch/traced-yolo/*.torchscript",
    "keras/keras3-mobilenet-se/*.keras",
    "caffe/alexnet-deploy/*.prototxt",
]
STRUCTURE = b"7767517\n2 2\nInput data 0 1 data 0=8 1=8 2=3\nConvolution conv 1 1 data out 0=4 1=3 6=108\n"


class Visitor:
    """One browser profile. It notes every error of its pages, and every request that leaves the site's folder."""

    def __init__(self, browser, server):
        self.server, self.problems, self.allowed = server, [], [server.url, "blob:", "data:"]
        self.context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        self.context.set_default_timeout(TIMEOUT_MS)
        self.context.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        self.context.on("weberror", lambda failure: self.problems.append(str(failure.error)))
        self.context.on("request", self._check)

    def _check(self, request):
        if request.method != "GET" or not request.url.startswith(tuple(self.allowed)):
            self.problems.append(f"{request.method} {request.url}")

    def visit(self, path=""):
        page = self.context.new_page()
        page.goto(self.server.url + path)
        return page


@contextlib.contextmanager
def new_visitor(browser):
    if reason := why_not_built():
        lacking(reason)
    with FileServer() as server:
        visitor = Visitor(browser, server)
        with contextlib.closing(visitor.context):
            yield visitor
    assert not visitor.problems


@pytest.fixture(scope="module")
def visitor(browser):
    with new_visitor(browser) as regular:
        yield regular


@pytest.fixture(scope="module")
def running(visitor):
    return visitor.visit()


@pytest.fixture
def page(running):
    """A page with no model open. The tests share it, since Python takes seconds to start."""
    yield running
    running.evaluate("async () => { for (const {id} of netloupe.models.entries.value) await netloupe.tabs.close(id) }")


def wait_for(locator, text=None):
    (locator.filter(has_text=text) if text else locator).first.wait_for()


def open_files(page, *paths):
    """Drops them, and waits until the page has dealt with them."""
    drop(page, *paths)
    page.evaluate(
        """async () => {
        do await new Promise((resume) => setTimeout(resume, 20));
        while (netloupe.busy.value || netloupe.status.value === "loading");
        }"""
    )


def ask(page, name, /, **params):
    script = "([name, params]) => netloupe.transport.request(name, {...netloupe.graph.address(), ...params})"
    return page.evaluate(script, [name, params])


def exported(page, title):
    with page.expect_download() as download:
        choose(page, "Menu", "Export", f"Export as {title}")
    return Path(download.value.path()).read_bytes()


def assert_same_totals(page, path, has_weights=True):
    info = json.loads(CliRunner().invoke(commands, ["info", str(path), "--json"]).stdout)
    assert page.get_attribute("body", "data-state") == "ready", page.inner_text("body")
    wait_for(page.locator(".nl-totals"))
    summary = ask(page, "summary")
    assert summary["layers"] == info["layers"]
    assert page.evaluate("netloupe.tabs.current.value.format") == info["format"]
    assert {each["op"]: each["count"] for each in summary["operators"]} == info["operators"]
    assert info["parameters"] is not None, "a sample with unknown totals would prove little"
    shown = {"parameters": summary["parameters"], "macs": summary["macs"], "peak_memory": summary["peak"]}
    for key, figure in (shown | ({"weight_bytes": summary["weightBytes"]} if has_weights else {})).items():
        if info[key] is not None:
            assert (figure or [0])[0] == info[key], key  # the page shows no MACs for a file of weights alone
    return info


@functools.cache
def sample_of_each_format(folder):
    """For each format, the folder and the main file of the sample whose totals say most."""
    best = {}
    for family in samples.families():
        for case, files in samples.models(family).items():
            if any(name.endswith((".h5", ".hdf5")) for name in files):
                continue
            (folder / family / case).mkdir(parents=True)
            path = written(folder / family / case, files)
            with contextlib.suppress(netloupe.ModelError):
                model = netloupe.load(path)
                rank = not model.uncounted, model.macs or 0, model.parameters or 0
                if model.parameters is not None and rank > best.get(model.format, ((-1,),))[0]:
                    best[model.format] = rank, folder / family / case, path
    return {name: found[1:] for name, found in best.items()}


@pytest.mark.parametrize("name", [each.name for each in installed_formats()])
def test_each_format_has_the_totals_of_the_command(page, name, tmp_path_factory):
    folder, path = sample_of_each_format(tmp_path_factory.getbasetemp() / "site-samples")[name]
    open_files(page, folder)
    assert assert_same_totals(page, path, has_weights=name != "keras")["format"] == name
    if name != "keras":
        wanted = sorted(finding.code for finding in netloupe.check(netloupe.load(path)))
        assert sorted(finding["code"] for finding in ask(page, "findings")["findings"]) == wanted


@pytest.mark.parametrize("pattern", REAL_MODELS)
def test_real_models_have_the_totals_of_the_command(page, corpus, pattern):
    path = next(corpus.glob(pattern))
    open_files(page, *{path, *netloupe.load(path).files})
    assert_same_totals(page, path, has_weights=path.suffix != ".keras")


def test_hdf5_needs_the_installed_program_and_is_not_called_damaged(page, tmp_path):
    files = {name: data for sample in samples.models("keras").values() for name, data in sample.items()}
    archive, hdf5 = (next(name for name in files if name.endswith(ending)) for ending in (".keras", ".h5"))
    written(tmp_path, {name: files[name] for name in (archive, hdf5)})
    open_files(page, tmp_path / hdf5)
    expect(page.locator(".nl-welcome")).to_contain_text(f"{hdf5}: reading HDF5 needs the installed netloupe")
    open_files(page, tmp_path / archive)
    [finding] = [each for each in ask(page, "findings")["findings"] if "HDF5" in each["message"]]
    assert (finding["severity"], finding["code"]) == ("warning", "weights-missing")


def test_search_weights_and_exports(page, tmp_path):
    path = write_example(tmp_path)
    model = netloupe.load(path)
    open_files(page, *model.files)
    wait_for(page.locator(".nl-totals"))
    page.keyboard.press("/")
    page.keyboard.type("block1/expand")
    wait_for(page.get_by_role("complementary", name="Side panel"), "Convolution")
    page.keyboard.press("Enter")
    expect(details(page)).to_contain_text("96×32×32")

    assert b"Convolution" in exported(page, "SVG")
    netloupe.export(model, tmp_path / "installed.json")
    assert json.loads(exported(page, "JSON")) == json.loads((tmp_path / "installed.json").read_bytes())
    assert b'id="data"' in exported(page, "HTML")

    netloupe.export(model, tmp_path / "installed.png")
    ours, installed = (
        np.asarray(Image.open(file).convert("L"), int)
        for file in (io.BytesIO(exported(page, "PNG")), tmp_path / "installed.png")
    )
    assert ours.shape == installed.shape
    assert (abs(ours - installed) > 64).mean() < 1e-4  # a picture without its text differs in 1% of the pixels

    session = onnxruntime.InferenceSession(exported(page, "ONNX"))
    image = np.random.default_rng(0).normal(0, 0.01, model.graph.inputs[0].shape).astype(np.float32)
    [wanted] = netloupe.run(model, image).values()  # by ncnn itself
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: image[None]})[0][0], wanted, atol=1e-4)

    choose(page, "Menu", "Export", "Export as PDF")
    wait_for(page.get_by_role("alert"), "With it, run: netloupe export example.param -o model.pdf")


def test_two_dropped_models_are_compared(page, tmp_path):
    written(tmp_path, {"old.param": STRUCTURE, "new.param": STRUCTURE.replace(b"1=3", b"1=3 3=2")})
    open_files(page, tmp_path / "old.param", tmp_path / "new.param")
    choose(page, "Compare with", "new.param")
    wait_for(page.locator(".nl-diff .nl-totals"), "1 changed")
    expect(page).to_have_title("old.param → new.param · netloupe")
    expect(page.locator(".nl-diff")).to_contain_text("stride")
    page.get_by_role("button", name="Close the diff").click()
    expect(page).to_have_title("old.param · netloupe")
    expect(page.locator(".netloupe")).to_have_count(1)


def test_a_checkpoint_beyond_the_address_space_opens_and_its_last_tensors_are_read(page, tmp_path):
    values = np.array([1.5, -0.25, 96, 0], np.float32)
    last = {"BF16": ml_dtypes.bfloat16, "F8_E4M3": ml_dtypes.float8_e4m3fn, "F16": np.float16}
    header = {"embedding": {"dtype": "BF16", "shape": [50_000, 50_000], "data_offsets": [0, 5 * 10**9]}}
    data = b""
    for name, dtype in last.items():
        start, data = 5 * 10**9 + len(data), data + values.astype(dtype).tobytes()
        header[name] = {"dtype": name, "shape": [4], "data_offsets": [start, 5 * 10**9 + len(data)]}
    text = json.dumps(header).encode()
    with (tmp_path / "large.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.seek(5 * 10**9, io.SEEK_CUR)  # a sparse file takes no room
        file.write(data)
    open_files(page, tmp_path / "large.safetensors")
    assert assert_same_totals(page, tmp_path / "large.safetensors")["parameters"] == 2_500_000_012
    slots = {each["name"]: slot for slot, each in enumerate(ask(page, "weights"))}
    for slot in map(slots.get, last):
        assert list(map(float, ask(page, "tensor-values", slot=slot)["values"])) == values.tolist()
    assert set(map(float, ask(page, "tensor-values", slot=slots["embedding"], page=1000)["values"])) == {0}


@pytest.mark.parametrize("exposed", ["Content-Range, ETag", ""], ids=["by ranges", "whole"])
def test_an_address_opens_with_its_companions(visitor, page, tmp_path, exposed):
    path = write_example(tmp_path)
    files = {f"/models/{each.name}": each.read_bytes() for each in netloupe.load(path).files}
    with allowing_other_sites(Server(files), exposed) as server:
        visitor.allowed.append(server.url)
        page.get_by_label("Address of a model").fill(f"{server.url}/models/example.param")
        page.keyboard.press("Enter")
        wait_for(page.locator(".nl-totals"))
        assert_same_totals(page, path)
        assert (max(server.sent) < len(files["/models/example.bin"])) == bool(exposed)


def allowing_other_sites(server, exposed=""):
    def answer(request):
        status, headers, body = request.file()
        return status, headers | {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": exposed}, body

    server.intercept = answer
    return server


def test_a_link_opens_a_model_from_a_server_that_allows_it(visitor):
    with Server({"/net.param": STRUCTURE}) as server:
        visitor.allowed.append(server.url)
        page = visitor.visit(f"?url={quote(server.url)}/net.param")
        wait_for(page.locator(".nl-welcome"), "may not let other sites read its files")
        allowing_other_sites(server)
        page.get_by_label("Address of a model").fill(f"{server.url}/net.param")
        page.keyboard.press("Enter")
        wait_for(page.locator(".nl-totals"), "108 parameters")
        page.reload()
        wait_for(page.locator(".nl-totals"), "108 parameters")
        page.close()
    # The browser itself logs the refused request, and the absent weight file.
    visitor.problems[:] = [each for each in visitor.problems if "CORS" not in each and "Failed to load" not in each]


def test_large_parts_are_fetched_when_needed_and_the_site_works_offline(browser, tmp_path):
    written(tmp_path, {"net.param": STRUCTURE})
    example = netloupe.load(write_example(tmp_path))
    netloupe.export(example, tmp_path / "example.onnx")
    with new_visitor(browser) as visitor:
        page = visitor.visit()
        expect(page.locator(".nl-welcome")).to_contain_text("Your model never leaves this browser")
        wait_for(page.get_by_role("progressbar"))
        wait_for(page.get_by_role("button", name="Keep everything offline"))
        open_files(page, tmp_path / "net.param")
        ask(page, "findings")
        assert visitor.server.assets() == RUNTIME
        open_files(page, *example.files)
        ask(page, "findings")
        assert visitor.server.assets() == RUNTIME | {"numpy"}
        page.evaluate("""async () => {
            const cache = await caches.open(location.href.split("#")[0]);
            while (!(await cache.keys()).some(({url}) => url.includes("numpy"))) await new Promise(setTimeout);
        }""")

        visitor.server.is_down = True
        page.reload()
        open_files(page, *example.files)
        assert_same_totals(page, example.files[0])
        assert ask(page, "statistics", slot=0)
        open_files(page, tmp_path / "example.onnx")
        with pytest.raises(Exception, match="This needs the onnx package, which can't be loaded"):
            ask(page, "findings")

        visitor.server.is_down = False
        assert ask(page, "findings")["findings"] == []  # the failure has left nothing behind
        page.evaluate("netloupe.transport.site.keepEverything()")
        visitor.server.is_down = True
        page = visitor.visit()
        open_files(page, tmp_path / "example.onnx")
        assert exported(page, "PNG").startswith(b"\x89PNG")
        expect(visitor.visit("manual/viewer.html").locator("h1")).to_be_visible()
        visitor.problems[:] = [each for each in visitor.problems if "net::ERR" not in each]


def test_nesting_that_overflows_the_browsers_stack_names_the_file_and_the_site_goes_on(visitor, page, tmp_path):
    deep = b'{"MetaData": {"AcuityVersion": "5"}, "Layers": ' + b"[" * 10**5 + b"]" * 10**5 + b"}"
    written(tmp_path, {"deep.json": deep, "net.param": STRUCTURE})
    drop(page, tmp_path / "deep.json")
    wait_for(page.locator(".nl-welcome"), "deep.json: opening it needs deeper nesting than this browser allows")
    open_files(page, tmp_path / "net.param")
    wait_for(page.locator(".nl-totals"), "108 parameters")
    visitor.problems.clear()  # Pyodide logs the crash


def test_the_manual_has_pictures_and_search(visitor, page):
    with visitor.context.expect_page() as opened:
        page.get_by_role("link", name="Manual").click()
    manual = opened.value
    manual.wait_for_load_state()
    assert manual.locator("article img").first.evaluate("image => image.naturalWidth") > 0
    manual.wait_for_load_state("networkidle")
    manual.keyboard.press("Control+k")
    manual.get_by_role("combobox").fill("Ethos")
    manual.get_by_role("option", name="Agreement with Vela").click()
    expect(manual.locator("h1")).to_contain_text("Checking a model against a device")
    manual.close()
