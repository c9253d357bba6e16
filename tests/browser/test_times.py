"""A profiler's times in the page."""

from tests.browser.chrome import expect, started
from tests.timings.profiles import residual_proto, trtexec_json

TIMES = {"Conv_0 + Relu_1": 0.1, "Conv_2": 2, "Conv_3": 0.1, "Softmax_7": 0.3, "g copy": 0.5}
DROP = "text => { const drop = new DataTransfer(); drop.items.add(new File([text], 'profile.json')); return drop }"


def test_a_dropped_profile_shows_times_rates_and_what_is_left(show, tmp_path):
    (path := tmp_path / "net.onnx").write_bytes(residual_proto().SerializeToString())
    page = started(show(path))
    page.locator(".nl-app").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(DROP, trtexec_json(TIMES))})
    legend = page.get_by_role("region", name="Legend")
    expect(legend.locator(".nl-ramp-ends")).to_have_text("0.1 ms2 ms")
    expect(legend).to_contain_text("No layer for 0.5 ms (17%)")
    assert page.evaluate("[...netloupe.stage.overlay.value.marks]") == [[1, "fused"], [2, "suspect"]]
    legend.get_by_role("button", name="Conv_2").click()
    expect(legend).to_contain_text("2 ms (67%) at 8.19 M MACs/s")
    legend.get_by_role("button", name="MACs/s", exact=True).click()
    expect(legend.locator(".nl-ramp-ends")).to_have_text("276 M MACs/s8.19 M MACs/s")
