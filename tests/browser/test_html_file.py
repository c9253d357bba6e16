"""An exported HTML file, opened from disk."""

import re

import pytest

import netloupe
from tests.browser.chrome import choose, details, expect, fact, select, started
from tests.browser.test_canvas import settled, until
from tests.export.test_pictures import HOSTILE, named_everywhere
from tests.viewer.nets import write_residual
from tests.viewer.panel_nets import STEM, quantised, write_branching, write_net


@pytest.fixture
def opened(visit, tmp_path):
    def open_file(source, scheme="light", **options):
        model = source if isinstance(source, netloupe.Model) else netloupe.load(source)
        netloupe.export(model, tmp_path / "net.html", **options)
        return started(visit((tmp_path / "net.html").as_uri(), offline=True, color_scheme=scheme))

    return open_file


def theme(page):
    return page.get_attribute(".netloupe", "data-theme")


def test_panels_search_table_and_overlays_need_no_server(opened, tmp_path):
    page = opened(write_net(tmp_path, last="Poling"))
    page.keyboard.press("/")
    page.keyboard.type("stride=2\n")
    expect(details(page).locator(".nl-name")).to_have_text("stem")
    expect(details(page).locator(".nl-tiles")).to_contain_text("1.73 k")
    details(page).get_by_role("button", name="Operator help").click()
    expect(details(page)).to_contain_text("num_output")
    select(page, kind="tensor", node=1, slot=0)
    expect(fact(page, "Maximum")).to_have_text("1")
    expect(details(page).locator(".nl-chart svg").first).to_be_visible()
    expect(details(page).get_by_role("region", name="Values")).to_have_count(0)
    expect(page.get_by_role("button", name="Save as .npy")).to_have_count(0)
    select(page, kind="value", value=1)
    expect(fact(page, "Shape")).to_have_text("4×4×4")
    page.get_by_role("button", name="Layer table").click()
    expect(page.get_by_role("row").filter(has_text="block/mixer")).to_contain_text("256")
    page.get_by_role("button", name=re.compile("^Findings")).click()
    expect(page.locator(".nl-finding").first).to_contain_text("Poling")
    choose(page, "Colour by", "Parameters")
    expect(page.locator(".nl-ramp-ends")).to_have_text("16112")


def test_what_it_can_not_answer_is_not_offered(opened, tmp_path):
    page = opened(write_net(tmp_path, size=""))
    lacking = re.compile("Open|Export|Close this|on cards|Left to right|Your own|Input sizes|Set input")
    for menu, offered in (("Menu", "Layer table"), ("Colour by", "MACs")):
        choose(page, menu)
        expect(page.get_by_role("menu")).to_contain_text(offered)
        expect(page.locator(".netloupe")).not_to_contain_text(lacking)
        page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Unfold all")
    expect(page.get_by_role("dialog")).not_to_contain_text(lacking)


def test_groups_unfold_and_fold_again_and_a_link_keeps_the_place(opened, tmp_path):
    page = opened(write_residual(tmp_path / "net.param", 300))
    at_first = page.evaluate("[...netloupe.graph.folded.value]")
    page.evaluate("group => netloupe.graph.fold({group})", at_first[0])
    until(page, "netloupe.graph.folded.value.size === 0")
    page.evaluate("group => netloupe.graph.fold({group})", at_first[0])
    until(page, f"netloupe.graph.folded.value.size === {len(at_first)}")
    select(page, kind="node", node=1 + 4 * 250 + 1)
    until(page, "netloupe.graph.folded.value.size === 0 && location.hash.includes('open&select=layer,block250/conv')")
    page.reload()
    expect(details(page).locator(".nl-name")).to_have_text("block250/conv")
    assert settled(page).evaluate("netloupe.graph.folded.value.size") == 0


def test_the_options_apply_and_its_theme_is_not_remembered(opened, tmp_path):
    path = write_net(tmp_path)
    page = opened(path, theme="dark", direction="right", names=True, overlay="macs", fold="all", end="block/gate")
    expect(page.get_by_role("region", name="Legend")).to_contain_text("MACs")
    expect(page.locator(".nl-totals")).to_contain_text("5 layers")
    scene = "netloupe.stage.scene.value"
    assert page.evaluate(f"[{scene}.horizontal, {scene}.groupCards.size, localStorage.length]") == [True, 1, 0]
    assert "stem" in page.evaluate(f"{scene}.faces.map(face => face.bands[0].left)")
    assert (theme(page), theme(opened(path)), theme(opened(path, "dark"))) == ("dark", "light", "dark")


def test_subgraphs_open_and_own_numbers_stay_in_their_graph(opened, tmp_path):
    (overlay := tmp_path / "times.csv").write_text("layer,Time (ms)\nchoice,7\n", encoding="ascii")
    page = opened(write_branching(tmp_path), overlay=overlay)
    legend = page.get_by_role("region", name="Legend")
    expect(legend).to_contain_text("7 ms")
    select(page, kind="node", node=0)
    details(page).get_by_role("button", name="then_branch").click()
    expect(legend).to_contain_text("No layer has any")
    select(page, kind="node", node=0)
    expect(details(page).get_by_role("heading", level=2)).to_have_text("Relu")


def test_values_come_in_pages_when_they_are_asked_for(opened, tmp_path):
    page = opened(write_net(tmp_path), values=True)
    select(page, kind="tensor", node=1, slot=0)
    page.get_by_role("button", name="Previous page of values").click()
    expect(page.locator(".nl-values td")).to_have_text([str(value) for value in STEM.ravel()[96:]])
    expect(details(page).get_by_role("region", name="Kernels")).to_be_visible()
    page = opened(quantised(), values=True)
    select(page, kind="tensor", node=0, slot=0)
    expect(page.locator(".nl-values td").first).to_have_text("-5.0")
    page.get_by_role("button", name="Stored").click()
    expect(page.locator(".nl-values td").first).to_have_text("0")


def test_the_menu_of_the_viewer_saves_a_file_that_opens(show, visit, tmp_path):
    page = started(show(write_net(tmp_path)))
    choose(page, "Colour by", "MACs")
    expect(page.locator(".nl-ramp")).to_be_visible()
    with page.expect_download() as download:
        choose(page, "Menu", "Export", "Export as HTML")
    download.value.save_as(tmp_path / "saved.html")
    page = visit((tmp_path / "saved.html").as_uri())
    expect(page.locator(".nl-ramp-ends")).to_contain_text("1.73 k")
    choose(page, "Colour by")
    expect(page.get_by_role("menuitemradio", name="MACs")).to_have_count(1)


def test_a_damaged_file_says_so(visit, tmp_path):
    netloupe.export(netloupe.load(write_net(tmp_path)), path := tmp_path / "net.html")
    path.write_bytes(re.sub(rb'("chunks":\[\["[^"]*",".{40}).{8}', rb"\1AAAAAAAA", path.read_bytes()))
    expect(visit(path.as_uri(), "error").get_by_role("alert")).to_contain_text("damaged")


def test_hostile_names_stay_text(opened):
    name = "".join(HOSTILE) + "<!--<script></title><img src=x onerror=document.body.remove()>"
    page = opened(named_everywhere(name), attributes=True)
    for key in "ol":
        page.locator("#graph").press(key)
    select(page, kind="node", node=0)
    shown = details(page).locator(".nl-name b")
    expect(shown).to_contain_text("<img src=x")
    assert shown.evaluate("b => b.textContent.split('').map(c => c.charCodeAt(0))") == [ord(c) for c in name]
    expect(page.get_by_role("row").nth(1)).to_contain_text("</script>]]>-->")
    page.locator("#graph").press("/")
    page.keyboard.type("onerror")
    expect(page.get_by_role("option").first).to_contain_text("卷积")
    assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert "</title>" in page.title()
