"""The plot of activation memory, and identical blocks in the outline."""

import netloupe
from tests.analysis.test_copies import stack
from tests.analysis.test_memory import spike
from tests.browser.chrome import details, expect, select, started


def test_the_plot_names_and_selects_layers_by_pointer_and_keys(show):
    page = started(show(netloupe.load(spike(10, 6))))
    page.keyboard.press("Control+Enter")
    plot, caption = page.get_by_role("slider"), page.locator(".nl-memory figcaption")
    expect(plot).to_have_attribute("aria-valuetext", "wide, layer 7 of 10: 440 B, the peak")
    expect(page.get_by_role("region", name="Alive at the peak").get_by_role("button")).to_have_text(
        ["v7400 B", "v640 B"]
    )
    plot.hover(position={"x": 5, "y": 40})
    expect(caption).to_have_text("1relu080 B")
    plot.press("ArrowRight")
    plot.press("Enter")
    expect(details(page).locator(".nl-name")).to_have_text("relu1")
    page.keyboard.press("Control+Enter")
    plot.click(position={"x": plot.bounding_box()["width"] * 0.75, "y": 40})
    expect(details(page).locator(".nl-name")).to_have_text("narrow")


def test_the_outline_lists_copies_once_and_still_reaches_each(show):
    page = started(show(netloupe.load(stack(4, 3, alpha=0.2))))
    page.keyboard.press("o")
    items, active = page.get_by_role("treeitem"), page.get_by_role("treeitem", selected=True)
    expect(items).to_contain_text(["layers.0–2×3 identical", "layers.3"])
    expect(items.first).to_contain_text("1.02 k MACs")
    expect(items.first).to_contain_text("3.07 k MACs")
    for key, name in [
        ("ArrowDown", "layers.0–2"),
        ("ArrowDown", "layers.3"),
        ("ArrowUp", "layers.0–2"),
        ("ArrowRight", "layers.0–2"),
        ("ArrowRight", "layers.05"),
        ("ArrowDown", "layers.15"),
        ("ArrowLeft", "layers.0–2"),
        ("ArrowLeft", "layers.0–2"),
    ]:
        page.keyboard.press(key)
        expect(active).to_contain_text(name)
    expect(items).to_have_count(2)
    select(page, kind="node", node=10)
    expect(active).to_contain_text("/layers.2/conv")
