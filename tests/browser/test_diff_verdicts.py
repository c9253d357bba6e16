"""The three verdicts in the panes of a diff, and what running the models showed. Most results are made by hand."""

from dataclasses import replace

import pytest

import netloupe
from netloupe.analysis.diff import Change, Match
from tests.browser.chrome import details, expect, fact
from tests.browser.test_canvas import until
from tests.browser.test_diff_panes import LEFT, RIGHT, settled
from tests.viewer.measured import CAUSE, matched, spoiled, twins

from_a_file = pytest.mark.parametrize("compare", ["file"], indirect=True)


def chosen_name(page):
    return details(page).locator(".nl-name")


def painted(page, node):
    """The ratio on the card that shows a layer, in each pane."""
    return settled(page).evaluate(
        "node => netloupe.viewers.map(({stage: {heat, scene}}) =>"
        " heat.value.format(heat.value.numbers[scene.value.cardOf(node)]))",
        node,
    )


def test_unchecked_layers_are_signed_and_the_diff_never_says_no_difference(compare, tmp_path):
    models = twins(tmp_path, 4)
    reasons = {
        "block1/conv": {"uncompared": "b.bin is missing"},
        "block3/relu": {"uncompared": "its meaning is not known", "uncompared_part": "settings"},
    }
    page = compare(*models, result=replace(matched(*models, **reasons), notes=["Both were given 8×8."]))
    expect(page.locator(".nl-totals")).to_have_text("Not fully checked2 unchecked")
    expect(details(page)).to_contain_text("Both were given 8×8.")
    expect(page.locator("body")).not_to_contain_text("no difference", ignore_case=True, use_inner_text=True)
    expect(page.locator(".nl-icon-sound")).to_have_count(0)
    expect(page.get_by_role("option").get_by_role("img", name="Unchecked")).to_have_count(2)
    tallies = settled(page).evaluate("netloupe.viewers.map(({stage}) => [...stage.tallies.value.values()])")
    assert tallies == [[{"unchecked": 1}] * 2] * 2
    page.keyboard.press("n")
    expect(details(page)).to_contain_text("Its weights were not compared: b.bin is missing.")
    page.keyboard.press("n")
    expect(details(page)).to_contain_text("Its settings were not compared: its meaning is not known.")


@from_a_file
def test_among_differences_the_unchecked_are_reached_by_key_and_filter(compare, tmp_path):
    models = twins(tmp_path, 4)
    fields = {
        "block0/conv": {"changes": [Change("attribute", "stride", "1", "2")], "uncompared": "no values"},
        "block2/conv": {"uncompared": "no values"},
    }
    result = matched(*models, **fields)
    ends = Match([], [], [Change("wiring", "outputs", "1", "2")])
    page = compare(*models, result=replace(result, matches=[ends, *result.matches], first=result.matches[2]))
    expect(page.locator(".nl-totals")).to_have_text("Different2 changed2 unchecked")
    expect(details(page)).to_contain_text("Its weights were not compared")
    page.keyboard.press("n")
    expect(details(page).locator(".nl-changes")).to_have_text("outputs1 → 2")
    page.keyboard.press("2")
    expect(chosen_name(page)).to_have_text("block0/conv")
    page.get_by_role("button", name="Next unchecked layer").click()
    expect(chosen_name(page)).to_have_text("block2/conv")
    page.keyboard.press("4")
    page.get_by_role("textbox", name="Filter").fill("unchecked")
    expect(page.get_by_role("option").locator("span.nl-clip")).to_have_text(["block0/conv", "block2/conv"])


def test_a_run_opens_on_the_worst_layer_and_paints_its_ratios(compare, tmp_path):
    models = twins(tmp_path, 6)
    page = compare(*models, result=spoiled(*models, 2))
    expect(chosen_name(page)).to_have_text("block2/conv")
    expect(details(page)).to_contain_text(CAUSE)
    rows = page.get_by_role("table", name="Accuracy").get_by_role("row")
    expect(rows.nth(1)).to_have_text("Alonestorage explains 38.0 dB6.5 dB0.937500.25")
    expect(rows.nth(2)).to_contain_text("6.0 dB")
    histograms = page.get_by_role("img", name="Histograms of both sides, from -2 to 2")
    histograms.hover(position={"x": 5, "y": 5})
    expect(details(page).locator("figcaption")).to_have_text("-2 to -1: left 10, right 0")
    expect(page.get_by_role("figure", name="Legend")).to_have_text("≥ 40 dB≤ 0 dB")
    assert [painted(page, node) for node in (10, 11, 24)] == [["6.5 dB"] * 2, ["exact"] * 2, ["45.0 dB"] * 2]
    page.keyboard.press("a")
    assert [painted(page, node) for node in (6, 11, 24)] == [["35.0 dB"] * 2, ["6.0 dB"] * 2, ["−∞ dB"] * 2]
    page.keyboard.press("Escape")
    expect(details(page).locator(".nl-conclusion")).to_contain_text("Different 1 output fails.")
    expect(page.get_by_role("table", name="Outputs")).to_contain_text("scoresfails; needs 20.0 dB6.0 dB")
    expect(fact(page, "Right runtime")).to_have_text("dump.npz")
    expect(details(page)).to_contain_text("extra.npy matches no value.")


@from_a_file
def test_the_plot_selects_by_key_and_follows_the_selection(compare, tmp_path):
    models = twins(tmp_path, 6)
    page = compare(*models, result=spoiled(*models, 2))
    plot = page.get_by_role("slider", name="Layers along the depth")
    for key, said in (
        ("ArrowRight", "block2/relu: alone exact, accumulated 6.0 dB"),
        ("End", "block5/sum: alone 45.0 dB, accumulated −∞ dB"),
        ("Home", "block0/conv: alone 40.0 dB, accumulated 35.0 dB"),
        ("PageDown", "block0/sum: alone not measured, accumulated 35.0 dB"),
    ):
        plot.press(key)
        expect(plot).to_have_attribute("aria-valuetext", said)
    expect(details(page)).to_contain_text("it does not convert")
    assert page.evaluate("netloupe.viewers.map(({stage}) => stage.selection.value.node)") == [4, 4]
    page.evaluate(f"{LEFT}.stage.select({{kind: 'node', node: 14}})")
    expect(plot).to_have_attribute("aria-valuenow", "10")
    assert "NaN" not in plot.inner_html()
    page.keyboard.press("g")
    expect(plot).to_have_count(0)


@from_a_file
def test_one_bad_layer_among_thousands_shows_in_its_group_and_can_be_clicked(compare, tmp_path):
    models = twins(tmp_path, 700)
    page = compare(*models, result=spoiled(*models, 500))
    page.keyboard.press("Escape")
    page.keyboard.press("[")
    until(page, "netloupe.viewers.every(({graph}) => graph.folds.value.base === 'all')")
    assert [painted(page, node) for node in (1002, 2003)] == [["40.0 dB"] * 2, ["6.5 dB"] * 2]
    plot = page.get_by_role("slider")
    assert plot.locator(".nl-alone").get_attribute("d").count("M") < 500
    plot.locator(".nl-suspect").click(position={"x": 3, "y": 7})
    expect(chosen_name(page)).to_have_text("block500/conv")


@from_a_file
def test_an_output_that_was_not_measured_is_not_a_pass(compare, tmp_path):
    models = twins(tmp_path, 2)
    run = spoiled(*models, 1).run
    output = replace(run.outputs[0], closeness=None, failure="", unmeasured="the dump lacks it")
    page = compare(*models, result=replace(matched(*models), run=replace(run, outputs=[output], ranking=[])))
    expect(page.locator(".nl-totals")).to_have_text("Not fully checked")
    expect(details(page)).to_contain_text("scores could not be measured: the dump lacks it.")
    expect(page.get_by_role("region", name="Signal to noise")).to_have_count(0)


@from_a_file
def test_a_real_run_paints_the_loss_of_a_quantiser_on_the_card_that_stands_for_it(compare, corpus):
    pytest.importorskip("onnxruntime")
    folder = corpus / "conversions" / "per-channel-int8"
    models = [netloupe.load(folder / name) for name in ("m.onnx", "qdq_badscale.onnx")]
    page = settled(compare(*models, result=netloupe.diff(*models, run=True)))
    expect(page.locator(".nl-verdict")).to_have_text("Different")
    expect(page.locator(".nl-totals")).not_to_contain_text("unchecked")
    expect(details(page).get_by_role("img", name="Histograms of both sides")).to_be_visible()
    # The input's scale is so coarse that every value becomes 0: the noise is the signal.
    assert page.evaluate(f"{RIGHT}.stage.heat.value.numbers[{RIGHT}.stage.emphasis.value.selected.card]") == 0
