"""The panels of a model and its parts."""

import numpy as np
import pytest

from tests.browser.chrome import details, expect, fact, select, started
from tests.onnx import decoders
from tests.viewer.nets import write_param
from tests.viewer.panel_nets import STEM, holding, quantised, write_branching, write_net, write_unwired


@pytest.fixture
def page(show, tmp_path):
    return started(show(write_net(tmp_path)))


def test_totals_are_in_sight_and_open_the_models_panel(page):
    expect(page.locator(".nl-totals")).to_contain_text("6 layers 128 parameters 1.98 k MACs")
    page.locator(".nl-totals").click()
    expect(fact(page, "MACs")).to_have_text("1,984")
    page.keyboard.press("Escape")
    expect(details(page)).to_be_hidden()
    page.keyboard.press("Control+Enter")
    expect(fact(page, "Format")).to_contain_text("ncnn")


def test_a_layer_shows_attributes_cost_and_help(page):
    select(page, kind="node", node=1)
    expect(fact(page, "stride_w")).to_have_text("2")
    expect(fact(page, "Receptive field")).to_have_text("3×3")
    expect(details(page).locator(".nl-tiles")).to_contain_text("1.73 k 87%")
    expect(fact(page, "dilation_w")).to_be_hidden()
    page.get_by_role("button", name="defaults").click()
    expect(details(page).locator(".nl-default", has_text="dilation_w").first).to_be_visible()
    select(page, kind="node", node=5)
    expect(fact(page, "pooling_type")).to_contain_text("av", ignore_case=True)
    page.get_by_role("button", name="Operator help").click()
    expect(fact(page, "Category")).to_have_text("Pool")


def test_links_lead_from_a_layer_along_its_connection_to_the_next(page):
    select(page, kind="node", node=1)
    page.get_by_role("region", name="Outputs").get_by_role("button").click()
    expect(fact(page, "Shape")).to_have_text("4×4×4")
    expect(fact(page, "Shape origin")).to_contain_text("Inferred")
    page.get_by_role("region", name="Read by").get_by_role("button").click()
    expect(details(page).get_by_role("heading", name="ReLU")).to_be_visible()
    assert page.evaluate("netloupe.stage.selection.value") == {"kind": "node", "node": 2}


def test_a_tensor_shows_statistics_charts_and_values_and_is_saved(page):
    select(page, kind="tensor", node=1, slot=0)
    expect(fact(page, "Minimum")).to_have_text("-1")
    expect(fact(page, "Per channel")).to_contain_text("dB")
    page.get_by_role("img", name="range of each of 4 channels").hover(position={"x": 5, "y": 5})
    expect(details(page)).to_contain_text(f"Channel 0: -1 to {STEM[0].max():.3g}")
    page.get_by_role("img", name="Heat map").hover(position={"x": 2, "y": 2})
    expect(details(page)).to_contain_text("[0,0,0,0] = -1")
    page.get_by_role("button", name="Next page of values").click()
    expect(page.get_by_role("cell").first).to_have_text(str(STEM.ravel()[48]))
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as .npy").click()
    assert (np.load(download.value.path()) == STEM).all()


def test_a_quantised_tensor_is_shown_both_ways(show):
    page = started(show(quantised()))
    select(page, kind="tensor", node=0, slot=0)
    expect(fact(page, "Real range")).to_have_text("-5 to 122.5")
    expect(fact(page, "Codes used")).to_contain_text("100 of 256")
    expect(fact(page, "Maximum")).to_have_text("44.5")
    page.get_by_role("button", name="Stored").click()
    expect(fact(page, "Maximum")).to_have_text("99")


def test_a_models_text_stays_text(show):
    name = '<img src=x onerror="alert(1)"></script>'
    page = started(show(holding(STEM, name=name)))
    select(page, kind="tensor", node=0, slot=0)
    page.keyboard.press("l")
    expect(page.locator(".nl-name")).to_have_text(name)
    expect(page.get_by_role("gridcell").first).to_have_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_a_missing_input_size_is_asked_for_in_place(show, tmp_path):
    page = started(show(write_net(tmp_path, size="")))
    expect(page.locator(".nl-totals")).to_contain_text("31 × height × width MACs")
    field = page.get_by_role("textbox", name="data")
    field.fill("3x8xeight")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('"eight" is not a size')
    page.get_by_role("button", name="3×224×224").click()
    expect(page.locator(".nl-totals")).to_contain_text("1.56 M MACs")  # 124 × 112 × 112
    expect(field).to_be_hidden()
    page.locator(".nl-totals").click()
    page.get_by_text("Set input sizes").click()
    field.fill("[3, 8, 8]")
    field.press("Enter")
    expect(fact(page, "MACs")).to_have_text("1,984")


def test_a_decoder_is_sized_by_its_free_sizes_alone(show, tmp_path):
    (tmp_path / "net.onnx").write_bytes(decoders.unfused().SerializeToString())
    page = started(show(tmp_path / "net.onnx"))
    page.keyboard.press("Control+Enter")
    expect(details(page).locator(".nl-tiles")).to_contain_text("256 × sequence_length²")
    details(page).get_by_text("Set input sizes").click()
    expect(details(page).get_by_role("textbox")).to_have_count(3)
    details(page).get_by_role("textbox", name="past_sequence_length").fill("9")
    for length in (1, 5):
        details(page).get_by_role("textbox", name="sequence_length", exact=True).fill(str(length))
        page.keyboard.press("Enter")
        expect(fact(page, "MACs")).to_have_text(f"{decoders.TINY.macs(1, length, 9):,}")
        if not details(page).get_by_role("textbox").count():
            details(page).get_by_text("Set input sizes").click()


def test_symbols_subgraphs_and_breadcrumbs(show, tmp_path):
    page = started(show(write_branching(tmp_path)))
    page.keyboard.press("Control+Enter")
    details(page).get_by_text("Set input sizes").click()
    details(page).get_by_role("textbox", name="length").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Outputs")).to_contain_text("1×7")
    page.keyboard.press("Control+f")
    page.keyboard.type("signal")
    page.get_by_role("option").first.click()
    expect(fact(page, "Shape origin")).to_have_text("Given by you")
    select(page, kind="node", node=0)
    page.get_by_role("button", name="then_branch").click()
    page.get_by_role("button", name="Graph: Relu body").click()
    page.get_by_role("menuitemradio", name="Neg body").click()
    expect(page.get_by_role("button", name="Graph: Neg body")).to_be_visible()
    page.get_by_role("navigation", name="Graphs").get_by_role("button", name="top").click()
    expect(page.get_by_role("button", name="Graph: top")).to_be_visible()


def test_a_list_of_findings_says_what_it_leaves_out(show, tmp_path, monkeypatch):
    monkeypatch.setattr("netloupe.viewer.handlers.findings.MAX_LISTED", 4)
    page = started(show(write_unwired(tmp_path)))
    page.get_by_role("button", name="Findings: 9 errors").click()
    expect(page.locator(".nl-afterword")).to_contain_text("leaves out 4 findings")
    assert page.evaluate("[...netloupe.stage.findings.value.keys()]") == [0, 1, 2]


def test_findings_are_counted_listed_and_marked(show, tmp_path):
    page = started(show(write_net(tmp_path, last="Mystery")))
    expect(page.locator(".nl-totals")).to_contain_text("≥ 1.98 k MACs")
    page.get_by_role("button", name="Findings: 1 warning").click()
    page.get_by_role("button", name="head Mystery").click()
    expect(details(page).locator(".nl-callout")).to_contain_text("Mystery")
    assert page.evaluate("[...netloupe.stage.findings.value]") == [[5, "warning"]]


def test_a_size_that_breaks_the_model_is_told_in_the_form(show, tmp_path):
    page = started(show(write_net(tmp_path, size="")))
    page.get_by_role("textbox", name="data").fill("5x8x8")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Input sizes").get_by_role("alert")).to_contain_text("stem: ")
    page.get_by_role("button", name="Show it anyway").click()
    expect(page.get_by_role("button", name="Findings: 1 error")).to_be_visible()


@pytest.mark.parametrize("place", ["prompt", "panel"])
def test_the_forms_error_is_in_sight_however_many_inputs_there_are(show, tmp_path, place):
    page = started(show(write_param(tmp_path / "net.param", [("Input", f"in{n}", "", f"x{n}", "") for n in range(60)])))
    if place == "panel":
        page.keyboard.press("Control+Enter")
    (details(page) if place == "panel" else page).get_by_text("Set input sizes").click()
    page.get_by_role("textbox", name="x1", exact=True).fill("many")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('x1: "many" is not a size')
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_the_histogram_of_int8_ends_at_its_values(show):
    page = started(show(holding(np.arange(-128, 128, dtype=np.int8))))
    select(page, kind="tensor", node=0, slot=0)
    expect(page.get_by_role("img", name="Histogram from -128 to 127")).to_be_visible()
