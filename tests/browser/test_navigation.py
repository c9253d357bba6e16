"""Going between subgraphs and tabs, by mouse, keys and the browser's history."""

import pytest

from netloupe.model import Graph, Model, Node, Value
from tests.browser.chrome import choose, details, expect, select, started
from tests.browser.test_canvas import camera, card, selection, settled, spot, until
from tests.viewer.nets import write_param, write_residual
from tests.viewer.panel_nets import write_branching, write_net

# Whether an element's first and last characters are inside the box that clips them.
ENDS_IN_SIGHT = """element => {
  const text = element.querySelector("bdi").firstChild, box = element.getBoundingClientRect();
  return [0, text.length - 1].map(at => {
    const range = new Range();
    range.setStart(text, at);
    range.setEnd(text, at + 1);
    const { left, right } = range.getBoundingClientRect();
    return left >= box.left - 1 && right <= box.right + 1;
  });
}"""


def graph_button(page, name):
    return page.get_by_role("button", name=f"Graph: {name}")


def test_a_double_click_on_a_subgraphs_row_only_opens_it(show):
    x, y, z, a, b = map(Value, "xyzab")
    body = Graph("body", [Node("inner", "Inner", None, [a], [b])], [a])
    nodes = [Node("first", "Op", None, [x], [y]), Node("loop", "Loop", None, [y], [z], subgraphs={"body": body})]
    page = settled(show(Model("test", main := Graph("main", nodes, [x]), graphs=[main, body])))
    page.mouse.move(*spot(page, card(1), dy=31))
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(graph_button(page, "body")).to_be_visible()
    assert selection(settled(page)) is None


def test_back_leaves_a_subgraph_and_forward_enters_it_again(show, tmp_path):
    page = started(show(write_branching(tmp_path)))
    until(page, "netloupe.stage.structure.value")
    select(page, kind="node", node=0)
    page.get_by_role("button", name="then_branch").click()
    expect(graph_button(page, "Relu body")).to_be_visible()
    page.go_back()
    expect(graph_button(page, "top")).to_be_visible()
    expect(details(page).locator(".nl-name")).to_have_text("choice")
    page.go_forward()
    expect(graph_button(page, "Relu body")).to_be_visible()


def test_a_link_to_a_closed_model_says_so_and_offers_the_open_ones(show, visit, tmp_path):
    page = started(show([write_net(tmp_path), write_net(tmp_path, name="other")]))
    until(page, "location.hash")
    link = page.url
    page.get_by_role("button", name="Close net.param").click()
    expect(page).to_have_title("other.param · netloupe")
    page = visit(link, state="error")
    expect(page.get_by_role("alert")).to_contain_text("net.param, which is not open")
    page.get_by_role("button", name="other.param", exact=True).click()
    started(page)


def test_find_covers_subgraphs_and_names_the_graphs_that_it_leaves_out(show, tmp_path):
    page = started(show(write_branching(tmp_path)))
    page.keyboard.press("/")
    page.keyboard.type("op:/Relu|Neg/")
    expect(page.get_by_role("option")).to_have_count(2)
    expect(page.get_by_role("option").filter(has_text="in Relu body")).to_have_count(1)
    seen = set()
    for place in (1, 2):
        page.keyboard.press("Enter")
        expect(page.locator(".nl-field small")).to_have_text(f"{place} of 2")
        seen.add(page.evaluate("netloupe.graph.id.value"))
    assert seen == {1, 2}
    (phased := tmp_path / "net.prototxt").write_text(
        'layer { name: "in" type: "Input" top: "x" }\n'
        'layer { name: "drop" type: "Dropout" bottom: "x" top: "y" include { phase: TRAIN } }\n'
    )
    page = started(show(phased))
    page.keyboard.press("/")
    page.keyboard.type("drop")
    expect(page.locator(".nl-side")).to_contain_text("Not searched: 1 other graph (TRAIN)")


def test_four_tabs_leave_the_toolbar_readable_and_namesakes_differ(show, tmp_path):
    folders = [tmp_path / name for name in ("float32", "float16", "int8", "int4")]
    paths = [folder.mkdir() or write_net(folder, name="mobilenet_v2_224") for folder in folders]
    page = started(show(paths))
    tabs = page.get_by_role("navigation", name="Open models")
    expect(tabs.locator(".nl-qualifier")).to_have_text([folder.name for folder in folders])
    for label in [*tabs.locator(".nl-clip").all(), page.locator(".nl-title .nl-clip")]:
        assert label.evaluate(ENDS_IN_SIGHT) == [True, True]


@pytest.mark.parametrize("clicks", [["Zoom in"], ["Colour by", "MACs"], ["Menu", "Menu"]], ids=str)
def test_space_and_the_arrows_work_after_a_click_on_the_toolbar(show, tmp_path, clicks):
    page = settled(started(show(write_residual(tmp_path / "net.param", 12))))
    for name in clicks:
        box = page.get_by_label(name, exact=True).or_(page.get_by_role("menuitemradio", name=name)).first.bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        settled(page)
    page.keyboard.press("Space")
    assert camera(settled(page))["scale"] < 0.5
    page.keyboard.press("ArrowDown")
    assert selection(page) is not None


def test_long_names_keep_their_ends(show, tmp_path):
    name = "/model/backbone/encoder/layers.11/attention/" * 3 + "query"
    page = started(show(write_param(tmp_path / "net.param", [("Input", name, "", "x", "0=4")])))
    for key in "lo":
        page.locator("#graph").press(key)
    rows = [page.get_by_role("gridcell").nth(1), page.get_by_role("treeitem")]
    assert [row.locator("span.nl-clip").evaluate(ENDS_IN_SIGHT) for row in rows] == [[False, True]] * 2
    page.keyboard.press("Control+f")
    page.keyboard.type("query")
    assert page.get_by_role("option").locator("span.nl-clip").evaluate(ENDS_IN_SIGHT) == [False, True]


def test_a_weight_file_that_is_dropped_later_is_attached(show, tmp_path):
    path = write_net(tmp_path)
    page = show()
    drop = "([name, bytes]) => netloupe.files.open([new File([new Uint8Array(bytes)], name)])"
    page.evaluate(drop, ["net.param", list(path.read_bytes())])
    select(started(page), kind="tensor", node=1, slot=0)
    expect(details(page)).to_contain_text("Drop its weight file on this page")
    page.evaluate(drop, ["other.bin", list(path.with_suffix(".bin").read_bytes())])
    expect(page.locator(".nl-notice")).to_have_text("net.param now has the weights of other.bin.")
    expect(page.get_by_role("img", name="Histogram")).to_be_visible()


def test_left_to_right_an_overlays_tag_leaves_a_groups_title_clear(show, tmp_path):
    page = started(show(write_residual(tmp_path / "net.param", 4)))
    page.keyboard.press("Control+k")
    page.evaluate("netloupe.graph.fold({base: 'open'})")
    title = """() => {
        const { scene, viewport } = netloupe.stage, { scale } = viewport.camera.value, { view } = viewport;
        return scene.value.frames.map(({ title: { x, y, width, height } }) => {
            const box = [x - view.x, y - view.y, width, height].map(each => each * scale);
            return graph.getContext("2d").getImageData(...box).data.reduce((sum, each) => sum + each);
        });
    }"""
    before = settled(page).evaluate(title)
    choose(page, "Colour by", "MACs")
    expect(page.locator(".nl-ramp")).to_be_visible()
    assert settled(page).evaluate(title) == before
    assert any(before)
