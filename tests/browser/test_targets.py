"""The layers that fall back on a target, painted and explained."""

from netloupe.analysis.check.profile import shipped_profiles
from tests.browser.chrome import details, expect, started

LINES = ["Input in 0 1 a 0=4", "ReLU relu 1 1 a b", "Exp first 1 1 b c", "Log second 1 1 c d", "ReLU last 1 1 d e"]


def write_net(folder):
    (folder / "net.param").write_text("\n".join(["7767517", "5 5", *LINES, ""]))
    return folder / "net.param"


def assert_explains(page):
    card = page.get_by_role("region", name="Target")
    expect(card).to_contain_text("2 of 4 layers fall back to the CPU. That makes 3 pieces")
    for name in ("first", "second"):
        card.get_by_role("button", name="1 Exp, 1 Log").press("Enter")
        expect(details(page).locator(".nl-name")).to_have_text(name)
    expect(details(page)).to_contain_text("Falls back to the CPU: the target has no such operator.")


def test_a_target_is_chosen_in_the_page_and_gives_way_to_an_overlay(show, tmp_path):
    page = started(show(write_net(tmp_path)))
    page.get_by_role("button", name="Colour by").click()
    page.get_by_role("menuitemradio", name="Fallbacks on ncnn-vulkan").click()
    assert_explains(page)
    page.get_by_role("button", name="Colour by").click()
    page.get_by_role("menuitemradio", name="Activation bytes").click()
    expect(page.get_by_role("region", name="Legend")).to_be_visible()
    expect(page.get_by_role("region", name="Target")).to_be_hidden()


def test_the_target_at_the_start_is_kept_in_an_html_file(show, visit, tmp_path):
    page = started(show(write_net(tmp_path), target=shipped_profiles()["ncnn-vulkan"]))
    assert_explains(page)
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("menuitem", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="HTML").click()
    download.value.save_as(tmp_path / "net.html")
    assert_explains(started(visit((tmp_path / "net.html").as_uri(), offline=True)))
