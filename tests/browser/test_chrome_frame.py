"""The start page, menus, tabs, keys and the narrow window."""

from pathlib import Path

from netloupe import limits
from tests.browser.chrome import choose, details, expect, select, started
from tests.robustness.exercise import written
from tests.robustness.made_floods import WIRINGS, wired
from tests.viewer.panel_nets import write_net

DROP = """(text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "dropped.param"));
  const canvas = document.querySelector("canvas");
  for (const type of ["dragover", "drop"])
    canvas.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_models_open_from_the_start_page_into_tabs(show, tmp_path):
    path = write_net(tmp_path)
    page = show()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files…").click()
    chooser.value.set_files([path, path.with_suffix(".bin")])
    expect(page.locator(".nl-totals")).to_contain_text("128 parameters")
    page.evaluate(DROP, "7767517\n2 2\nInput x 0 1 x 0=4\nReLU y 1 1 x y\n")
    expect(page.locator(".nl-totals")).to_contain_text("2 layers")
    page.get_by_role("button", name="net.param", exact=True).click()
    expect(page.locator(".nl-totals")).to_contain_text("6 layers")
    page.get_by_role("button", name="Close net.param").click()
    expect(page.get_by_role("heading", name="dropped.param")).to_be_visible()
    choose(page, "Menu", "Close this model")
    page.get_by_role("button", name="Try the example").click()
    started(page)


def test_a_bad_file_gets_its_cause_and_the_ways_to_open_another(show, tmp_path):
    path = tmp_path / "page.onnx"
    path.write_text("<!DOCTYPE html><html></html>")
    page = show(path, state="error")
    expect(page.get_by_role("alert")).to_contain_text("web page")
    page.get_by_role("textbox", name="Address").fill("nonsense")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).not_to_contain_text("web page")
    expect(page.get_by_role("button", name="Choose files…")).to_be_visible()


def test_the_menu_works_by_keyboard(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    menu = page.get_by_role("button", name="Menu")
    menu.press("Enter")
    page.keyboard.press("a")
    expect(page.get_by_role("menuitemcheckbox", name="Attributes on cards", checked=False)).to_be_focused()
    page.keyboard.press("Enter")
    assert page.evaluate("netloupe.preferences.toggles.value.attributes")
    expect(menu).to_be_focused()
    for key in ["Enter", "End", "ArrowUp", "ArrowRight", "End", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".netloupe")).to_have_attribute("data-theme", "dark")
    with page.expect_download() as download:
        choose(page, "Menu", "Export", "Export as PNG")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_every_key_is_on_the_sheet_and_in_the_manual(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Export as SVG")
    keys = page.locator("dialog .nl-keys").evaluate_all(
        "all => all.map((keys) => [...keys.children].map((cap) => cap.textContent).join('+'))"
    )
    manual = (Path(__file__).parents[2] / "docs" / "viewer.md").read_text(encoding="utf-8")
    assert len(keys) > 30
    assert [key for key in keys if f"`{key}`" not in manual] == []
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_narrow_window_shows_the_totals_and_one_panel_at_a_time(serve, visit, tmp_path):
    page = started(visit(serve(write_net(tmp_path)).url, viewport={"width": 400, "height": 700}))
    expect(page.locator(".nl-totals")).to_be_in_viewport(ratio=1)
    select(page, kind="node", node=1)
    expect(details(page)).to_be_in_viewport(ratio=1)
    page.keyboard.press("l")
    page.get_by_role("gridcell", name="block/relu").click()
    expect(details(page)).to_be_hidden()
    page.keyboard.press("Escape")
    expect(details(page)).to_contain_text("block/relu")


def test_panels_are_reached_and_resized_by_keyboard(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    select(page, kind="node", node=1)
    page.keyboard.press("F6")
    expect(details(page)).to_be_focused()
    width = details(page).bounding_box()["width"]
    page.get_by_role("separator", name="Resize").press("ArrowLeft")
    assert details(page).bounding_box()["width"] > width
    page.keyboard.press("F6")
    expect(page.locator("canvas#graph")).to_be_focused()


def test_what_the_carrier_does_not_offer_is_hidden(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    page.evaluate("() => { netloupe.transport.offers = () => false }")
    select(page, kind="tensor", node=1, slot=0)
    expect(page.get_by_role("img", name="Histogram")).to_be_visible()
    expect(page.get_by_role("region", name="Values")).to_be_hidden()
    expect(page.get_by_role("button", name="Save as .npy")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    expect(page.get_by_role("menu")).to_contain_text("Outline")
    expect(page.get_by_role("menu")).not_to_contain_text("Open files")
    expect(page.get_by_role("menu")).not_to_contain_text("Export")


def test_of_a_graph_that_is_too_tangled_the_start_is_drawn_and_all_is_listed(show, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYOUT_STEPS", limits.LAYOUT_STEPS._replace(most=20_000))
    page = started(show(written(tmp_path, wired(WIRINGS["random"], str, 1500))))
    expect(page.get_by_role("alert")).to_contain_text("20,000 steps in a layout. The picture shows the first 25 layers")
    expect(page.locator(".nl-totals")).to_contain_text("1,501 layers")
    select(page, kind="node", node=1400)
    expect(details(page)).to_contain_text("v1400")
