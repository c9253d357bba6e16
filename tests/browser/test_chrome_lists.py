"""Search, tables, the outline and overlays."""

import json
from pathlib import Path

import pytest

from netloupe.catalog import Operator
from netloupe.model import Graph, Model, Node, Tensor
from netloupe.model.text import format_bytes, format_count
from tests.browser.chrome import choose, details, expect, select, started
from tests.viewer.panel_nets import write_net

VECTORS = json.loads((Path(__file__).parents[1] / "analysis" / "query_vectors.json").read_text(encoding="utf-8"))
TYPE = """async (query) => {
  const field = document.querySelector("[role=combobox]");
  field.value = query;
  field.dispatchEvent(new Event("input"));
  await new Promise((done) => setTimeout(done));
  return document.querySelector(".nl-side .nl-callout")?.textContent ?? netloupe.stage.matches.value;
}"""


@pytest.fixture
def page(show, tmp_path):
    return started(show(write_net(tmp_path)))


def column(page, place):
    return page.locator(f"[role=gridcell]:nth-child({place})")


def test_the_pages_search_answers_to_the_same_vectors_as_pythons(page):
    layers = VECTORS["layers"]
    shared = list(map(json.dumps, layers))
    graph = {"graph": 0, "layers": [[place, []] for place in range(len(layers))], "others": []}
    index = {"own": [], "shared": shared, "graphs": [graph]}
    page.route("**/api/index", lambda route: route.fulfill(json=index))
    page.keyboard.press("Control+f")
    page.keyboard.type("conv")
    expect(page.get_by_role("option")).to_have_count(2)
    cases = [case for case in VECTORS["matches"] + VECTORS["errors"] if case[0]]
    assert [[query, page.evaluate(TYPE, query)] for query, _ in cases] == cases


def test_search_marks_matches_and_steps_through_them(page):
    page.keyboard.press("Control+f")
    page.keyboard.type("op:Convolution kernel<5")
    expect(page.get_by_role("option")).to_have_text(["stemConvolution · 4×4×4", "block/mixerConvolution · 4×4×4"])
    assert page.evaluate("netloupe.stage.matches.value") == [1, 3]
    for key, node in [("Enter", 1), ("ArrowDown", 3), ("Enter", 1), ("Shift+Enter", 3)]:
        page.keyboard.press(key)
        assert page.evaluate("netloupe.stage.selection.value.node") == node
    page.keyboard.press("Escape")
    expect(page.get_by_role("combobox")).to_be_hidden()
    assert page.evaluate("netloupe.stage.matches.value") is None
    expect(page.locator("canvas#graph")).to_be_focused()


def test_the_table_sorts_filters_and_keeps_step_with_the_canvas(page):
    page.keyboard.press("l")
    page.get_by_role("columnheader", name="MACs").get_by_role("button").click()
    expect(column(page, 6)).to_have_text(["1.73 k", "256", "–", "–", "–", "–"])
    page.get_by_role("gridcell", name="stem").click()
    page.keyboard.press("ArrowDown")
    assert page.evaluate("netloupe.stage.selection.value.node") == 3
    select(page, kind="node", node=4)
    expect(page.get_by_role("row", selected=True)).to_contain_text("block/gate")
    page.get_by_role("textbox", name="Filter").fill("stride=2")
    expect(page.locator(".nl-tally")).to_have_text("1 of 6 layers · 112 parameters · 1.73 k MACs")
    page.get_by_role("button", name="Operators").click()
    page.get_by_role("gridcell", name="Convolution").click()
    expect(column(page, 2)).to_have_text(["stem", "block/mixer"])
    page.get_by_role("button", name="Weights", exact=True).click()
    page.get_by_role("gridcell", name="bias").click()
    assert page.evaluate("netloupe.stage.selection.value") == {"kind": "tensor", "node": 1, "slot": 1}


def test_a_long_table_draws_only_the_rows_in_sight_and_writes_figures_as_python_does(page):
    count, figures = 100_000, [999, 1000, 9_996, 99_960, 999_600, 724_406_816, 3 * 10**15, 10**19]
    sizes = [1] * (count - len(figures)) + figures
    layers = {"ops": [["Op", "layer"]], "shapes": ["1"], "name": [f"n{node}" for node in range(count)]}
    layers |= {
        "op": [0] * count,
        "shape": [0] * count,
        "parameters": sizes,
        "macs": sizes,
        "bytes": sizes,
        "sharedWeights": [],
    }
    page.route("**/api/layers", lambda route: route.fulfill(json=layers))
    page.keyboard.press("l")
    expect(column(page, 2).first).to_have_text("n0")
    page.get_by_role("grid").evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(column(page, 2).last).to_have_text("n99999")
    assert page.get_by_role("row").count() < 40
    assert column(page, 6).all_inner_texts()[-len(figures) :] == [*map(format_count, figures)]
    assert column(page, 7).all_inner_texts()[-len(figures) :] == [*map(format_bytes, figures)]


def test_the_outline_is_walked_by_keys_and_a_group_has_a_panel(show):
    nodes = [Node(f"{side}{place}", "Op", None, scope=(side,)) for side in "ab" for place in range(3)]
    page = started(show(Model("toy", Graph("main", nodes))))
    page.keyboard.press("o")
    expect(page.get_by_role("treeitem")).to_have_text(["a3", "b3"])
    page.keyboard.press("ArrowDown")
    expect(details(page).get_by_role("heading", name="Group of 3 layers")).to_be_visible()
    expect(page.get_by_role("region", name="Identical groups")).to_contain_text("b")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("treeitem")).to_have_count(5)
    page.get_by_role("button", name="Fold", exact=True).click()
    expect(page.get_by_role("button", name="Unfold", exact=True)).to_be_visible()
    select(page, kind="node", node=4)
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("b1")


def test_overlays_have_a_legend_and_go_into_exports(page):
    legend = page.get_by_role("region", name="Legend")
    choose(page, "Colour by", "Quantisation noise")
    expect(legend).to_contain_text("dB")
    choose(page, "Colour by", "MACs")
    expect(legend).to_contain_text("1.73 k")
    assert page.evaluate("netloupe.stage.overlay.value.numbers") == [None, 1728, None, 256, None, None]
    with page.expect_download() as download:
        page.keyboard.press("Control+Alt+e")
    assert "1.73 k" in download.value.path().read_text(encoding="utf-8")
    page.get_by_role("button", name="Remove the overlay").click()
    expect(legend).to_be_hidden()
    assert page.evaluate("netloupe.stage.overlay.value") is None


def test_the_users_own_numbers_come_from_the_command_or_a_dialog(show, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("stem,4\nghost,1\n")
    second.write_text("layer;Time (ms)\nstem;2,5\nhead;0,5\n", encoding="utf-16")
    page = started(show(write_net(tmp_path), overlay=first))
    page.get_by_text("No layer for 1 name").click()
    expect(page.get_by_text("ghost")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        choose(page, "Colour by", "Your own numbers…")
    chooser.value.set_files(second)
    expect(page.get_by_role("region", name="Legend")).to_contain_text("2.5 ms")


def test_the_legend_offers_another_column_when_one_reads_two_ways(show, tmp_path):
    (table := tmp_path / "times.tsv").write_text("layer\tCycles\tTime (ms)\nstem\t1,250\t3\nhead\t930\t7\n")
    page = started(show(write_net(tmp_path), overlay=table))
    legend = page.get_by_role("region", name="Legend")
    expect(legend.get_by_role("alert")).to_contain_text("1,250")
    legend.get_by_role("combobox").select_option("Time (ms)")
    expect(legend.locator(".nl-ramp-ends")).to_have_text("3 ms7 ms")


def test_a_filters_total_counts_a_shared_weight_once(show):
    shared, own = Tensor("w", (10, 10), "float32"), Tensor("b", (7,), "float32")
    nodes = [Node(name, "Dense", Operator("Dense"), weights=[shared]) for name in ("left", "left2", "right")]
    page = started(show(Model("toy", Graph("main", [*nodes, Node("left3", "Bias", Operator("Bias"), weights=[own])]))))
    page.keyboard.press("l")
    page.get_by_role("button", name="Layers", exact=True).click()
    page.get_by_role("textbox", name="Filter").fill("left")
    expect(page.locator(".nl-tally")).to_contain_text("3 of 4 layers · 107 parameters")
