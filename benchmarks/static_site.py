"""Time from opening the static site to the first picture, against Netron's page, as a Markdown table.

    python dev.py site
    python benchmarks/static_site.py [--runs 5] [--reference ../shared] [FILE]

The model is the Qwen3 decoder, which the site opens by `?url=`. Both servers are already running, and each try is a
new browser profile that visits twice. The site is served as GitHub Pages does it, with scripts and WebAssembly
gzipped. Each figure is the median of the runs. Needs the extra `benchmark`, Chromium, and a quiet machine. Exits
with 1 unless the site is sooner on the second visit.
"""

from __future__ import annotations

import argparse
import functools
import gzip
import importlib
import mimetypes
import shutil
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "dist" / "site"
TIMEOUT_SECONDS = 120
SETTLING_MS = 3000
"""After a visit, for the browser to fill its caches and finish its own work."""


class Host(ThreadingHTTPServer):
    """Serves the site and the model, and counts the site's bytes."""

    def __init__(self, model: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.url = f"http://127.0.0.1:{self.server_port}/?url=models/{model.name}"
        self.sent = self.unzipped = 0
        for path in (SITE / "index.html", *(SITE / "assets").iterdir()):
            content(path)
        threading.Thread(target=self.serve_forever, daemon=True).start()


@functools.cache
def content(path: Path) -> bytes:
    return gzip.compress(path.read_bytes(), 6) if path.suffix in (".html", ".js", ".wasm") else path.read_bytes()


class Handler(BaseHTTPRequestHandler):
    server: Host

    def do_GET(self) -> None:
        name = self.path.partition("?")[0].lstrip("/") or "index.html"
        path = self.server.model if name == f"models/{self.server.model.name}" else SITE / name
        if ".." in name or not path.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", mimetypes.guess_type(path)[0] or "application/octet-stream")
        self.send_header("Content-Length", str(len(content(path))))
        self.send_header("Cache-Control", "max-age=600")
        if len(content(path)) != path.stat().st_size:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(content(path))
        if path != self.server.model:
            self.server.sent += len(content(path))
            self.server.unzipped += path.stat().st_size
        return None

    def log_message(self, *_: Any) -> None:
        pass


def two_visits(race: Any, browser: Browser, viewer: str, url: str) -> list[float]:
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # Netron's notice, already accepted
    seconds = []
    for _ in range(2):
        page = context.new_page()
        start = time.perf_counter()
        status = race.wait_for_graph(page, race.VIEWERS[viewer], url, start + TIMEOUT_SECONDS)
        seconds.append(time.perf_counter() - start)
        if status != "drawn":
            sys.exit(f"{viewer}: {status}")
        page.wait_for_timeout(SETTLING_MS)
        page.close()
    context.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a model of your own, in one file")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--reference", type=Path, default=ROOT.parent / "shared")
    options = parser.parse_args()
    if not (options.reference / "tools" / "race.py").is_file():
        parser.error(f"{options.reference} has no tools/race.py")
    if not (SITE / "index.html").is_file():
        parser.error("the site is not built: run `python dev.py site`")
    sys.path.append(str(options.reference / "tools"))
    race = importlib.import_module("race")
    model = options.file or next(options.reference.glob("corpus/ncnn/qwen3_decoder/*.param"))

    host, port = Host(model), race.free_port()
    command = [sys.executable, *race.VIEWERS["netron"].arguments, "--host", race.HOST, "--port", str(port), str(model)]
    urls = {"netloupe": host.url, "netron": f"http://{race.HOST}:{port}/"}
    tries: dict[str, list[list[float]]] = {viewer: [] for viewer in urls}
    with subprocess.Popen(command) as netron, sync_playwright() as playwright:
        try:
            race.wait_for_server(netron, port, time.perf_counter() + TIMEOUT_SECONDS)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=race.CHROMIUM_FLAGS)
            for _ in range(options.runs):
                for viewer, url in urls.items():
                    tries[viewer].append(two_visits(race, browser, viewer, url))
        finally:
            netron.terminate()

    ours, theirs = ([statistics.median(visit) for visit in zip(*each, strict=True)] for each in tries.values())
    print("| Visit | The site | Netron | Sooner |\n|---|--:|--:|--:|")
    for visit, our, their in zip(("First", "Second"), ours, theirs, strict=True):
        print(f"| {visit} | {our:.1f} s | {their:.1f} s | {their / our:.1f}× |")
    sent, unzipped = (count / options.runs / 1e6 for count in (host.sent, host.unzipped))
    print(f"\nBoth visits together fetch {sent:.1f} MB of the site, or {unzipped:.1f} MB from a host without gzip.")
    sys.exit(0 if ours[1] < theirs[1] else 1)


if __name__ == "__main__":
    main()
