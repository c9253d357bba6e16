"""The server as browsers meet it: through a proxy, from many tabs, and in the frame of `widget`."""

import contextlib
import http.client
import http.server
import threading

import pytest

import netloupe
from netloupe.viewer.address import listen
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
from tests.browser.chrome import choose, expect, started
from tests.viewer.nets import write_residual

PREFIX = "/user/me/proxy/8080"


@pytest.fixture
def net(tmp_path):
    return write_residual(tmp_path / "net.param")


@contextlib.contextmanager
def proxy(port, strips, keeps_host):
    """Passes on what lies under PREFIX, and nothing else."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX):
                return self.send_error(404)
            path = "/" + self.path.removeprefix(PREFIX).lstrip("/") if strips else self.path
            headers = {name: value for name, value in self.headers.items() if keeps_host or name != "Host"}
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request(self.command, path, self.rfile.read(int(headers.get("Content-Length", 0))), headers)
                response = upstream.getresponse()
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())
            return None

        do_GET = do_POST = do_PUT = forward  # noqa: N815

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()


@pytest.mark.parametrize(("strips", "keeps_host", "slash"), [(True, True, ""), (True, False, "/"), (False, True, "/")])
def test_pictures_uploads_and_exports_pass_a_proxy(visit, net, strips, keeps_host, slash):
    session = Session()
    session.open(net)
    listener = listen(port=0, allowed_hosts=[] if keeps_host else ["127.0.0.1"])
    with Server(session, listener), proxy(listener.port, strips, keeps_host) as url:
        page = started(visit(f"{url}{slash}?token={listener.token}"))
        page.evaluate("text => netloupe.files.open([new File([text], 'dropped.param')])", net.read_text())
        expect(page).to_have_title("dropped.param · netloupe")
        with page.expect_download() as download:
            choose(started(page), "Menu", "Export", "Export as DOT")
        assert download.value.suggested_filename == "dropped.dot"
        page.close()


def test_twenty_tabs_of_one_browser_all_follow_a_watched_file(serve, visit, net):
    """A browser shares six connections among its tabs, so none of them may hold one."""
    url = serve(net, watch=True).url
    first = visit(url, viewport={"width": 900, "height": 300})
    for _ in range(19):
        first.evaluate("url => void open(url)", url)
    while len(first.context.pages) < 20:
        first.context.wait_for_event("page")
    for page in first.context.pages:
        expect(page.locator(".nl-totals")).to_contain_text("13 layers", timeout=60_000)
    write_residual(net, 4)
    for page in first.context.pages:
        expect(page.locator(".nl-totals")).to_contain_text("17 layers", timeout=60_000)


def test_watching_outlives_a_dropped_connection(show, net, problems):
    page = started(show(net, watch=True))
    with page.expect_event("requestfailed"):
        page.route("**/api/models", lambda route: route.abort(), times=1)
    write_residual(net, 4)
    expect(page.locator(".nl-totals")).to_contain_text("17 layers")
    assert "ERR_FAILED" in problems.pop()


def test_the_frame_of_netrons_widget_shows_the_model(visit, net, tmp_path):
    pytest.importorskip("IPython")
    address = netloupe.serve(net, address=("127.0.0.1", 0))
    try:
        (outer := tmp_path / "outer.html").write_text(netloupe.widget(address)._repr_html_())
        page = visit(outer.as_uri(), state=None)
        expect(page.frame_locator("iframe").locator(".nl-totals")).to_contain_text("13 layers")
        page.close()
    finally:
        netloupe.stop(address)
