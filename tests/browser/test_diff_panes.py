"""The two panes of a diff, from the server and from a file. Node numbers are those of `residual_layers`."""

import pytest

import netloupe
from tests.browser.chrome import choose, details, expect
from tests.browser.test_canvas import until
from tests.export.test_pictures import HOSTILE, named_everywhere
from tests.viewer.edited import edited_layers
from tests.viewer.measured import matched
from tests.viewer.nets import residual_layers, write_param
from tests.viewer.panel_nets import write_branching, write_net

LEFT, RIGHT = "netloupe.viewers[0]", "netloupe.viewers[1]"


def edited_pair(folder, blocks):
    return write_param(folder / "a.param", residual_layers(blocks)), write_param(
        folder / "b.param", edited_layers(blocks)
    )


def settled(page):
    until(page, "netloupe.viewers.every(({busy, stage}) => !busy.value && stage.painted.value === stage.scene.value)")
    return page


def spot(page, side, name):
    """Where in its pane the top of a layer's card is."""
    return page.evaluate(
        """([side, name]) => {
            const { scene, viewport } = netloupe.viewers[side].stage, { scale } = viewport.camera.value;
            const [node] = netloupe.rows.find(row => row.names[side] === name).nodes[side];
            const box = scene.value.boxOfPart({ kind: "node", node });
            return [(box.x + box.width / 2 - viewport.view.x) * scale, (box.y + 6 - viewport.view.y) * scale];
        }""",
        [side, name],
    )


def test_it_leads_with_the_first_difference_and_the_keys_step_through_the_rest(compare, tmp_path):
    page = compare(*edited_pair(tmp_path, 12))
    rows = page.get_by_role("option")
    expect(rows.locator("span.nl-clip")).to_have_text(["block1/conv", "extra", "block9/relu"])
    expect(rows.first).to_contain_text("First difference")
    expect(page.locator(".nl-changes")).to_contain_text("1×1 → 2×2")
    for key, verdict, place in (("n", "Added", 2), ("n", "Removed", 3), ("n", "Changed", 1), ("p", "Removed", 3)):
        page.keyboard.press(key)
        expect(details(page).get_by_role("heading", level=2)).to_have_text(verdict)
        expect(page.locator(".nl-place")).to_have_text(f"{place} of 3")
    assert page.evaluate(f"[{LEFT}.stage.selection.value, {RIGHT}.stage.selection.value]") == [
        {"kind": "node", "node": 39},
        None,
    ]
    assert spot(settled(page), 1, "block9/sum")[1] == pytest.approx(spot(page, 0, "block9/relu")[1], abs=1)
    until(page, "location.hash.length > 1 && location.hash === `#match=${netloupe.chosen.value}`")
    page.reload()
    expect(page.locator(".nl-place")).to_have_text("3 of 3")


def test_the_panes_move_together_by_matched_layers(compare, tmp_path):
    page = settled(compare(*edited_pair(tmp_path, 12)))
    page.keyboard.press("Escape")
    canvas = page.locator("#graph-right")
    canvas.hover()
    page.mouse.wheel(0, spot(page, 1, "block7/conv")[1] - 350)
    until(page, f"{RIGHT}.stage.viewport.camera.value.y > 1200")
    # The layer that was added above makes the right picture longer there.
    assert page.evaluate(f"{RIGHT}.stage.viewport.camera.value.y - {LEFT}.stage.viewport.camera.value.y") > 40
    assert spot(page, 0, "block7/conv")[1] == pytest.approx(spot(page, 1, "block7/conv")[1], abs=8)
    canvas.click(position=dict(zip("xy", spot(page, 1, "block7/conv"), strict=True)))
    expect(details(page).locator(".nl-name")).to_have_text("block7/conv")
    assert page.evaluate(f"{LEFT}.stage.selection.value.node") == 30
    page.keyboard.press("-")
    left, right = (f"{side}.stage.viewport.camera.value.scale" for side in (LEFT, RIGHT))
    until(page, f"{left} < 0.9 && {left} === {right}")
    page.keyboard.press("l")
    before = page.evaluate(f"{LEFT}.stage.viewport.camera.value")
    page.keyboard.press("Home")
    until(page, f"{RIGHT}.stage.viewport.camera.value.y < 500")
    assert page.evaluate(f"{LEFT}.stage.viewport.camera.value") == before


def test_folded_groups_sum_their_changes_and_unfold_for_one(compare, tmp_path):
    page = compare(*edited_pair(tmp_path, 300))
    page.keyboard.press("[")
    until(page, "netloupe.viewers.every(({graph}) => graph.folds.value.base === 'all')")
    tallies = settled(page).evaluate("netloupe.viewers.map(({stage}) => [...stage.tallies.value.values()])")
    sums = [
        {kind: sum(each.get(kind, 0) for each in side) for kind in ("changed", "removed", "added")} for side in tallies
    ]
    assert sums == [{"changed": 1, "removed": 1, "added": 0}, {"changed": 1, "removed": 0, "added": 1}]
    page.evaluate(f"{LEFT}.stage.select({{kind: 'group', group: [...{LEFT}.graph.folded.value][0]}})")
    details(page).get_by_role("button", name="block1/conv").click()
    until(
        page, "netloupe.viewers.every(({stage: {scene}}) => scene.value.face(scene.value.cardOf(6)).kind === 'layer')"
    )
    assert spot(settled(page), 0, "block1/conv")[1] == pytest.approx(spot(page, 1, "block1/conv")[1], abs=1)


def test_weights_are_compared_and_a_narrow_window_has_the_list_too(compare, tmp_path):
    left, right = write_net(tmp_path), write_net(tmp_path, name="other")
    weights = right.with_suffix(".bin")
    weights.write_bytes(bytes(8) + weights.read_bytes()[8:])  # the stem's first weight was -1
    page = compare(left, right, viewport={"width": 420, "height": 800})
    # 108 values evenly from -1 to 1 have a power of 36.67, which is 15.6 dB over that of the difference.
    expect(page.get_by_role("table", name="Weights").get_by_role("row").nth(1)).to_contain_text("15.6 dB")
    expect(page.locator(".nl-weights td b")).to_have_text("1")
    page.keyboard.press("/")
    expect(page.get_by_role("textbox", name="Filter")).to_be_focused()
    page.keyboard.type("gate")
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("option").click()
    expect(details(page).get_by_role("heading", level=2)).to_have_text("The same")
    choose(page, "Menu", "Theme", "Dark")
    assert page.evaluate("netloupe.viewers.map(({preferences}) => preferences.theme.value)") == ["dark", "dark"]


def test_a_difference_in_a_body_opens_that_body_in_both(compare, tmp_path):
    left = netloupe.load(write_branching(tmp_path))
    right = netloupe.load(write_branching(tmp_path))
    right.graph.nodes[0].subgraphs["then_branch"].nodes[0].attributes = {"alpha": 2}
    page = compare(left, right)
    expect(page.get_by_role("button", name="Graph: Relu body")).to_have_count(2)
    page.keyboard.press("Backspace")
    expect(page.get_by_role("button", name="Graph: top")).to_have_count(2)


def test_equal_models_say_so_and_hostile_names_stay_text(compare):
    name = "".join(HOSTILE) + "<!--<script></title><img src=x>"
    models = named_everywhere(name), named_everywhere(name)
    page = compare(*models, result=matched(*models))
    expect(page.locator(".nl-totals")).to_have_text("No difference")
    page.get_by_role("option").first.click()
    expect(details(page).locator(".nl-layer").first).to_contain_text("<img src=x>")
    assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]


def test_back_leaves_a_subgraph_in_both_panes(compare, tmp_path):
    page = compare(write_branching(tmp_path), write_branching(tmp_path))
    until(page, "location.hash")
    page.get_by_role("button", name="Graph: top").first.click()
    page.get_by_role("menuitemradio", name="Neg body").click()
    expect(page.get_by_role("button", name="Graph: Neg body")).to_have_count(2)
    page.go_back()
    expect(page.get_by_role("button", name="Graph: top")).to_have_count(2)
