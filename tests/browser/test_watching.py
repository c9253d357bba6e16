"""What the page says while a watched file breaks and is repaired, and when the server stops."""

import re

import pytest

from tests.browser.chrome import details, expect, select, started
from tests.browser.test_canvas import settled, spot, until
from tests.viewer.nets import residual_layers, write_param, write_residual
from tests.viewer.panel_nets import write_net


@pytest.fixture
def net(tmp_path):
    return write_net(tmp_path)


def verdict(page):
    return page.get_by_role("button", name=re.compile("^Findings"))


def test_an_insertion_leaves_the_selection_where_it_is(show, tmp_path):
    page = started(show(path := write_residual(tmp_path / "net.param", 30), watch=True))
    select(page, kind="node", node=82)
    page.keyboard.press("u")
    until(page, "netloupe.stage.traced.value")
    chosen = "scene.boxOfPart(netloupe.stage.selection.value)"
    before = spot(settled(page), chosen)
    added = [("ReLU", f"new{n}", f"n{n}", f"n{n + 1}" if n < 19 else "x0", "") for n in range(20)]
    write_param(path, [("Input", "data", "", "n0", "0=8 1=8 2=4"), *added, *residual_layers(30)[1:]])
    expect(page.locator(".nl-totals")).to_contain_text("141 layers")
    expect(details(page).locator(".nl-name")).to_have_text("block20/conv")
    assert spot(settled(page), chosen) == pytest.approx(before, abs=1)
    assert page.evaluate("netloupe.stage.traced.value.nodes.filter(Boolean).length") == 103


def test_an_error_returns_with_each_bad_save_and_goes_with_the_repair(show, net):
    page, good = started(show(net, watch=True)), net.read_text()
    for _ in range(2):
        net.write_bytes(b"")
        expect(page.get_by_role("alert")).to_contain_text("last good version")
        page.get_by_role("button", name="Dismiss").click()
        expect(page.get_by_role("alert")).to_have_count(0)
    net.write_bytes(b"")
    expect(page.get_by_role("alert")).to_be_visible()
    net.write_text(good)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(verdict(page)).to_have_accessible_name("Findings: none")


def test_a_file_that_breaks_in_the_background_gets_no_green_tick(show, net, tmp_path):
    page = started(show([write_net(tmp_path, name="front"), net], watch=True))
    until(page, "netloupe.models.entries.value[1]?.state === 'ready'")
    net.write_bytes(b"")
    page.get_by_role("button", name="net.param, which can't be read").click()
    expect(page.get_by_role("alert")).to_contain_text("last good version")
    expect(verdict(page)).to_have_accessible_name("Findings: the file can't be read")
    expect(page).to_have_title("⚠ net.param · netloupe")


@pytest.mark.parametrize("watch", [False, True])
def test_the_page_says_that_the_server_has_stopped(serve, visit, net, problems, watch):
    server = serve(net, watch=watch)
    page = started(visit(server.url))
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("netloupe does not answer")
    page.close()
    assert all("ERR_" in problem for problem in problems)
    problems.clear()
