"""The canvas, driven as a user drives it. Node numbers are those of `residual_layers`."""

import functools
import http.server
import re
import threading

import pytest

from netloupe.model import Graph, Model, Node, Value
from tests.viewer.nets import residual_layers, write_param, write_residual

CONV = {"kind": "node", "node": 2}


def read(page, expression):
    return page.evaluate(expression)


def until(page, expression):
    """Playwright's own wait needs eval, which the page's policy forbids."""
    for _ in range(400):
        if page.evaluate(f"Boolean({expression})"):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"never true: {expression}")


def settled(page):
    until(
        page,
        "netloupe.subject.value && !netloupe.busy.value && netloupe.stage.painted.value === netloupe.stage.scene.value",
    )
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


def spot(page, box, dx=None, dy=8):
    """Where in the window a point of a box is. `box` is JavaScript that may use `scene`."""
    return page.evaluate(f"""() => {{
        const {{ viewport }} = netloupe.stage, scene = netloupe.stage.scene.value, {{ scale }} = viewport.camera.value;
        const box = {box}, canvas = document.querySelector("#graph").getBoundingClientRect();
        const dx = {"box.width / 2" if dx is None else dx};
        return [canvas.x + (box.x + dx - viewport.view.x) * scale, canvas.y + (box.y + {dy} - viewport.view.y) * scale];
    }}""")


def card(node):
    return f"scene.cardBoxes.get(scene.cardOf({node}))"


def colour_at(page, at):
    return page.evaluate(
        """([x, y]) => {
        const canvas = document.querySelector("#graph"), box = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, ...[x - box.x, y - box.y].map(at => -Math.floor(at * devicePixelRatio)));
        const channels = [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        return "#" + channels.map(channel => channel.toString(16).padStart(2, 0)).join("");
    }""",
        at,
    )


def press(page, *keys):
    for key in keys:
        page.evaluate("netloupe.stage.focus()")
        page.keyboard.press(key)
        settled(page)


def selection(page):
    return read(page, "netloupe.stage.selection.value")


def camera(page):
    return read(page, "netloupe.stage.viewport.camera.value")


@pytest.fixture
def net(tmp_path):
    return write_residual(tmp_path / "net.param", 12)


@pytest.fixture
def page(show, net):
    page = show(net)
    # The findings come after the first picture, and replace the marks on it.
    page.get_by_role("button", name=re.compile("^Findings: (?!checking)")).wait_for()
    return settled(page)


@pytest.mark.parametrize(("scheme", "density", "colour"), [("light", 1, "#3a63ad"), ("dark", 2, "#375b9e")])
def test_it_opens_on_the_input_at_actual_size(serve, visit, net, scheme, density, colour):
    page = settled(visit(serve(net).url, color_scheme=scheme, device_scale_factor=density))
    assert camera(page)["scale"] == 1
    assert 0 < spot(page, card(0))[1] < 150
    assert colour_at(page, spot(page, card(2), dx=4)) == colour
    assert read(page, "graph.width / graph.clientWidth") == density


def test_cards_rows_and_edges_can_be_pointed_at_and_clicked(page):
    page.mouse.move(*spot(page, card(2)))
    assert "block0/conv" in page.inner_text("[role=tooltip]")
    page.mouse.click(*spot(page, card(2)))
    assert selection(settled(page)) == CONV
    page.mouse.click(*spot(page, card(2), dy=45))
    assert selection(settled(page)) == {"kind": "tensor", "node": 2, "slot": 1}
    page.mouse.click(*spot(page, card(3), dy=-12))
    assert (
        read(settled(page), "netloupe.stage.structure.value.valueNames.nameOf(netloupe.stage.selection.value.value)")
        == "c0"
    )
    page.mouse.click(30, 400)
    assert selection(page) is None


def test_drag_wheel_and_pinch_move_the_camera(page):
    start = camera(page)
    page.mouse.move(200, 500)
    page.mouse.down()
    page.mouse.move(200, 300, steps=4)
    page.mouse.up()
    page.mouse.wheel(0, 120)
    assert camera(settled(page)) == pytest.approx({**start, "y": start["y"] + 320})

    fixed = spot(page, card(10))
    page.mouse.move(*fixed)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    scale = camera(settled(page))["scale"]
    assert scale > 1
    assert spot(page, card(10)) == pytest.approx(fixed, abs=1)

    touch = page.context.new_cdp_session(page)
    for kind, xs in (("touchStart", (300, 500)), ("touchMove", (350, 450)), ("touchEnd", ())):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": 400} for x in xs]})
    assert camera(settled(page))["scale"] == pytest.approx(scale / 2, rel=0.01)


def test_netrons_keys_work_and_toggles_are_remembered(page):
    press(page, "Shift+ArrowUp")
    assert camera(page)["scale"] > 1
    press(page, "Shift+Backspace")
    assert camera(page)["scale"] == 1
    press(page, "Space")
    assert read(page, "netloupe.stage.viewport.view.height > netloupe.stage.scene.value.bounds.height")
    press(page, "Control+u", "Control+i", "Control+d", "Control+k", "Control+m")
    page.reload()
    lines = read(settled(page), "netloupe.stage.scene.value.face(1).bands.map(band => band.left)")
    assert lines[0] == "block0/conv"
    assert "num_output" in lines
    assert "bias" not in lines
    assert read(page, "netloupe.stage.scene.value.horizontal && netloupe.preferences.toggles.value.wheelZooms")


def test_arrow_keys_walk_and_traces_follow_the_edges(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Home", "ArrowDown", "ArrowDown", "ArrowUp")
    assert selection(page) == CONV
    until(page, "document.querySelector('.nl-announcement').textContent === 'block0/conv, Convolution'")
    press(page, "Control+c", "u")
    assert read(page, "navigator.clipboard.readText()") == "block0/conv"
    traced = "netloupe.stage.traced.value.cards.reduce((sum, each) => sum + each)"
    assert read(page, traced) == 2
    press(page, "d")
    assert read(page, traced) == 12 * 3 + 1
    press(page, "End")
    assert 0 < spot(page, card(48))[1] < 800


def test_folding_keeps_the_place_and_the_selection(page):
    page.evaluate("netloupe.graph.fold({base: 'open'})")  # groups this small have no frames at first
    settled(page)
    page.evaluate("netloupe.graph.reveal({kind: 'node', node: 26})")
    frame = "scene.frames[scene.cards.frames[scene.cardOf(26)]]"
    before = spot(settled(page), f"{frame}.box", dy=0)
    page.mouse.click(*spot(page, f"{frame}.title", dx=6, dy=10))
    assert read(settled(page), "netloupe.graph.folded.value.size") == 1
    assert spot(page, card(26), dy=0) == pytest.approx(before, abs=1)
    assert selection(page) == {"kind": "node", "node": 26}
    page.mouse.dblclick(*spot(page, card(26)))
    assert read(settled(page), "netloupe.graph.folded.value.size") == 0

    press(page, "[")
    page.evaluate("netloupe.graph.reveal({kind: 'node', node: 42})")
    assert read(settled(page), "netloupe.stage.scene.value.face(netloupe.stage.scene.value.cardOf(42)).kind") == "layer"
    assert 0 < spot(page, card(42))[1] < 800


def test_a_link_restores_folds_selection_and_camera(page, visit):
    press(page, "[")
    page.evaluate("netloupe.graph.reveal({kind: 'node', node: 30})")
    press(settled(page), "Shift+ArrowUp")
    until(page, "location.hash.includes(',1.3,')")
    other = settled(visit(page.url))
    assert selection(other) == {"kind": "node", "node": 30}
    assert read(other, "[...netloupe.graph.folded.value]") == read(page, "[...netloupe.graph.folded.value]") != []
    assert camera(other) == pytest.approx(camera(page), abs=1)
    nonsense = "#model=0,net.param&folds=all&opened=9999,%&select=layer,9999&trace=up&at=0,0,1,layer~x"
    assert selection(settled(visit(page.url.partition("#")[0] + nonsense))) is None


def test_overlays_sum_over_folded_groups_and_marks_are_painted(page):
    page.evaluate("""() => {
        const numbers = Array.from({length: 49}, (_, i) => i % 4 === 2 ? 1 + (i === 2) : null);
        netloupe.stage.overlay.value = {name: "n", numbers};
        netloupe.stage.findings.value = new Map([[3, "error"]]);
        netloupe.stage.matches.value = [4];
    }""")
    assert colour_at(settled(page), spot(page, card(2), dx=4)) == "#9c1c3d"
    assert colour_at(page, spot(page, card(3), dx="box.width + 4", dy=0)) == "#d1343f"
    assert colour_at(page, spot(page, card(4), dx=-3, dy=11)) == "#f2a900"
    press(page, "[")
    assert read(page, "netloupe.stage.heat.value.numbers.reduce((sum, each) => sum + (each || 0), 0)") == 13


def test_the_minimap_goes_where_it_is_clicked(page):
    box = page.locator(".nl-minimap").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert camera(page)["y"] == pytest.approx(read(page, "netloupe.stage.scene.value.bounds.height") / 2, rel=0.02)


def test_a_stub_leads_to_the_far_end_of_its_edge(show, tmp_path):
    layers = [("Input", "in", "", "in", ""), ("Split", "fork", "in", "x0 far", ""), *residual_layers(200)[1:]]
    page = settled(
        show(write_param(tmp_path / "net.param", [*layers, ("Eltwise", "end", "x200 far", "out", "")]), fold=False)
    )
    page.mouse.click(*spot(page, "scene.stubs.find(stub => stub.outgoing).box"))
    assert 0 < spot(settled(page), card(len(layers)))[1] < 800


def test_a_subgraph_opens_as_a_page_and_names_stay_text(show):
    name = "</script><img src=x>\"'\n层"
    x, y, a, b = map(Value, "xyab")
    body = Graph("body", [Node("inner", "Inner", None, [a], [b])], [a])
    main = Graph("main", [Node(name, name, None, [x], [y], subgraphs={"body": body})], [x])
    page = settled(show(Model("test", main, graphs=[main, body])))
    page.mouse.move(*spot(page, card(0)))
    assert "</script><img src=x>" in page.inner_text("[role=tooltip]")
    page.mouse.click(*spot(page, card(0), dy=31))
    assert read(settled(page), "netloupe.graph.id.value") == 1
    press(page, "Backspace")
    assert read(page, "netloupe.graph.id.value") == 0


def test_watching_keeps_the_selection_and_the_last_good_picture(show, net):
    page = settled(show(net, watch=True))
    page.evaluate("netloupe.graph.reveal({kind: 'node', node: 2})")
    until(page, "netloupe.stage.structure.value")
    net.write_bytes(b"")
    until(page, "document.body.innerText.includes('last good version')")
    assert page.get_attribute("body", "data-state") == "ready"
    write_param(net, [("Input", "in", "", "in", ""), ("ReLU", "new", "in", "x0", ""), *residual_layers(12)[1:]])
    until(page, "netloupe.tabs.current.value.revision && netloupe.stage.selection.value?.node === 3")


def test_a_bad_file_shows_its_error_and_dropped_files_open_beside_each_other(show, net):
    page = show()
    drop = "([name, text]) => netloupe.files.open([new File([text], name)])"
    page.evaluate(drop, ["page.param", "<!doctype html><html></html>"])
    assert page.get_attribute("body", "data-state") == "error"
    assert read(page, "netloupe.graph.error.value").startswith("page.param: ")
    for name in ("first.param", "second.param"):
        page.evaluate(drop, [name, net.read_text()])
    assert settled(page).title() == "second.param · netloupe"
    page.evaluate("netloupe.tabs.close(netloupe.tabs.current.value.id)")
    assert settled(page).title() == "first.param · netloupe"
    page.evaluate("netloupe.tabs.close(netloupe.tabs.current.value.id)")
    assert page.get_attribute("body", "data-state") == "empty"


def test_an_address_opens(show, net):
    pytest.importorskip("fsspec")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=net.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        page = show()
        page.evaluate(
            "address => netloupe.files.openAddress(address)", f"http://127.0.0.1:{files.server_port}/net.param"
        )
        files.shutdown()
    assert page.title() == "net.param · netloupe", read(page, "netloupe.graph.error.value")


def test_it_works_under_a_path_prefix_and_says_when_the_token_is_missing(serve, visit, net, problems):
    url = serve(net).url
    settled(visit(url.replace("/?", "/user/me/proxy/?")))
    assert "no valid token" in visit(url.partition("?")[0], state="error").inner_text("body")
    assert all("403" in problem for problem in problems)
    problems.clear()
