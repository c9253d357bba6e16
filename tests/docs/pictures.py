"""Remakes every picture in docs/images, light and dark: `python -m tests.docs.pictures [NAME...]`. Needs Chromium."""

import contextlib
import io
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.conftest import CHROMIUM_FLAGS, CHROMIUM_NAMES
from tests.docs.console import ENVIRONMENT, prepare
from tests.docs.pages import ROOT

WIDTH, SCALE = 1280, 1.5
SETTLING_MS = 1500
"""The time that the panels get to fetch and draw their figures."""


class Picture(NamedTuple):
    script: str
    """The script in examples/ that writes the models, if the example model is not enough."""
    command: str
    arrange: Callable = lambda page: None
    height: int = 720


def select(**part):
    return lambda page: page.evaluate("part => netloupe.graph.reveal(part)", part)


def show_detector_head(page):
    select(kind="node", node=15)(page)
    page.wait_for_timeout(SETTLING_MS)
    page.mouse.move(200, 400)
    page.mouse.wheel(0, -240)


def list_differences(page):
    page.keyboard.press("1")


def show_summary(page):
    page.get_by_role("button", name="Different").click()


INT8_DIFF = "diff float.onnx int8.onnx --run --data samples.npy --view"
PICTURES = {
    "example": Picture("", "view example.param", select(kind="tensor", node=1, slot=0)),
    "converter-bugs": Picture(
        "make_converted.py", "diff trained.onnx converted.param --run --view", list_differences, 800
    ),
    "int8-accuracy": Picture("make_int8.py", INT8_DIFF, height=800),
    "caffe-to-onnx": Picture("make_caffe.py", "view deploy.prototxt", show_detector_head),
    "fit-a-device": Picture(
        "", "view example.param --input 3x96x96 --target examples/npu.yaml", select(kind="node", node=4)
    ),
    "gate-in-ci": Picture("make_int8.py", f"{INT8_DIFF} --min-snr 30", show_summary),
}


@contextlib.contextmanager
def served(picture):
    """Gives the URL of the viewer that the picture's command starts."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": prepare(folder), "env": ENVIRONMENT, "encoding": "utf-8", "stdout": subprocess.PIPE}
        if picture.script:
            subprocess.run([sys.executable, f"examples/{picture.script}"], check=True, **options)
        arguments = [*shlex.split(picture.command), "--no-browser"]
        with subprocess.Popen([sys.executable, "-m", "netloupe", *arguments], **options) as server:
            try:
                yield server.stdout.readline().strip()
            finally:
                server.terminate()


def screenshot(browser, url, picture, theme):
    viewport = {"width": WIDTH, "height": picture.height}
    options = {"viewport": viewport, "device_scale_factor": SCALE, "color_scheme": theme, "reduced_motion": "reduce"}
    with contextlib.closing(browser.new_page(**options)) as page:
        page.goto(url)
        page.wait_for_selector("body[data-state=ready]", state="attached")
        page.wait_for_timeout(SETTLING_MS)
        picture.arrange(page)
        page.mouse.move(WIDTH / 2, 0)
        page.wait_for_timeout(SETTLING_MS)
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def with_palette(image):
    """The image in 256 colours, which makes its file a third of the size. Refining them keeps flat areas true."""
    return image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)


def main(names):
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
        browser = playwright.chromium.launch(executable_path=path, args=[*CHROMIUM_FLAGS, "--disable-lcd-text"])
        for name in names or PICTURES:
            with served(PICTURES[name]) as url:
                for theme in ("light", "dark"):
                    file = ROOT / "docs" / "images" / f"{name}-{theme}.png"
                    image = screenshot(browser, url, PICTURES[name], theme)
                    with_palette(image).save(file, optimize=True)
                    print(f"{file.relative_to(ROOT)}: {file.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main(sys.argv[1:])
