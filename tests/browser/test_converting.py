"""Export as ONNX from the menu."""

import numpy as np
import onnx

from tests.browser.chrome import choose, expect, started
from tests.convert.nets import ports, write_ncnn


def test_the_page_says_that_it_works_and_saves_the_model_for_its_input_sizes(show, tmp_path):
    page = started(show(write_ncnn(tmp_path, size="")))
    page.evaluate("netloupe.tabs.setInputs({inputs: {data: [3, 5, 7]}})")
    expect(page.locator(".nl-totals")).to_contain_text("26.9 k MACs")
    held = []
    page.route("**/export*", lambda route: held.append(route))
    choose(page, "Menu", "Export", "Export as ONNX")
    working = page.get_by_text("Converting to ONNX…")
    expect(working).to_be_visible()
    with page.expect_download() as download:
        page.wait_for_timeout(50)
        held[0].continue_()
    expect(working).to_be_hidden()
    assert download.value.suggested_filename == "net.onnx"
    converted = onnx.load_from_string(download.value.path().read_bytes())
    assert ports(converted.graph.input) == {"data": [1, 3, 5, 7]}


def test_a_refusal_is_shown(show, tmp_path, problems):
    page = started(show(write_ncnn(tmp_path, "Mine mine 1 1 b out")))
    choose(page, "Menu", "Export", "Export as ONNX")
    expect(page.get_by_role("alert")).to_contain_text("mine (Mine): its operator is not known.")
    expect(page.get_by_role("alert")).to_contain_text("--to b")
    problems[:] = [problem for problem in problems if "status of 4" not in problem]


def test_weights_alone_are_not_offered_for_conversion(show, tmp_path):
    np.save(tmp_path / "weight.npy", np.zeros(3))
    page = started(show(tmp_path / "weight.npy"))
    choose(page, "Menu", "Export")
    expect(page.get_by_text("Export as SVG")).to_be_visible()
    expect(page.get_by_text("Export as ONNX")).to_be_hidden()
