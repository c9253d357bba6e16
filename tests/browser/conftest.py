"""Real Chromium on real servers. Every test fails on a console error or a request that leaves loopback."""

import contextlib
import os
import shutil
from urllib.parse import urlsplit

import pytest

import netloupe
from netloupe.viewer.address import listen
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.server import Server
from netloupe.viewer.session import Session
from netloupe.viewer.standalone.diff import diff_to_html

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM_FLAGS = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
TIMEOUT_MS = 20_000


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(f"browser tests may not skip in CI: {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright import sync_api
    except ImportError:
        lacking("playwright is not installed")
    with sync_api.sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), playwright.chromium.executable_path)
        if not shutil.which(path):
            lacking("Chromium is not installed: get it from your system's packages or `playwright install chromium`")
        sync_api.expect.set_options(timeout=TIMEOUT_MS)
        with contextlib.closing(playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)) as chromium:
            yield chromium


@pytest.fixture
def serve():
    """serve(paths or models, loading={...}, **session_options) or serve(session=...) gives a running `Server`."""
    with contextlib.ExitStack() as servers:

        def start(sources=(), loading=None, session=None, **options):
            session = session or Session(**options)
            for source in sources if isinstance(sources, list | tuple) else [sources]:
                session.open(source, **(loading or {}))
            return servers.enter_context(Server(session, listen(port=0)))

        yield start


@pytest.fixture
def problems():
    """What has gone wrong in the pages. A test that expects an entry removes it."""
    found = []
    yield found
    assert not found


@pytest.fixture
def visit(browser, serve, problems):
    """visit(url, state="ready", **context_options) gives a page in that state. Pages close before servers stop."""

    def check_request(request):
        url = urlsplit(request.url)
        if url.scheme not in ("data", "blob", "file") and url.hostname != "127.0.0.1":
            problems.append(f"a request leaves loopback: {request.url}")

    with contextlib.ExitStack() as contexts:

        def open_page(url, state="ready", **options):
            options = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce", **options}
            context = contexts.enter_context(contextlib.closing(browser.new_context(**options)))
            context.set_default_timeout(TIMEOUT_MS)
            context.on("console", lambda message: message.type == "error" and problems.append(message.text))
            context.on("weberror", lambda failure: problems.append(str(failure.error)))
            context.on("request", check_request)
            page = context.new_page()
            page.goto(url)
            if state:
                page.wait_for_selector("body[data-state]:not([data-state=loading])", state="attached")
                assert page.get_attribute("body", "data-state") == state, page.inner_text("body")
            return page

        yield open_page


@pytest.fixture
def show(serve, visit):
    """show(paths or models, **session_options) gives a page with the first one painted."""

    def open_page(sources=(), state=None, **options):
        return visit(serve(sources, **options).url, state or ("ready" if sources else "empty"))

    return open_page


@pytest.fixture(params=["server", "file"])
def compare(request, serve, visit, tmp_path):
    """compare(left, right, result=their diff, **context_options) gives the two panes."""

    def open_panes(*sources, result=None, **context):
        models = [source if isinstance(source, netloupe.Model) else netloupe.load(source) for source in sources]
        result = netloupe.diff(*models) if result is None else result
        comparison = Comparison(*models, result)
        if request.param == "file":
            (tmp_path / "diff.html").write_bytes(diff_to_html(comparison))
            return visit((tmp_path / "diff.html").as_uri(), offline=True, **context)
        return visit(serve(session=Session(comparison=comparison)).url, **context)

    return open_panes
