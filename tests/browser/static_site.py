"""The built site on a plain file server."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "dist" / "site"


def why_not_built():
    """The reason why the site can't be tested, if there is one. Building it takes too long for a fixture."""
    if not (SITE / "index.html").is_file():
        return "the site is not built: run `python dev.py site`"
    folders = ROOT / "src", ROOT / "web" / "src", ROOT / "web" / "site"
    sources = (path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".ts", ".tsx"))
    if max(path.stat().st_mtime for path in sources) > (SITE / "index.html").stat().st_mtime:
        return "the site is older than its sources: run `python dev.py site`"
    return None


class Handler(SimpleHTTPRequestHandler):
    def handle(self):
        if not self.server.is_down:
            super().handle()

    def log_request(self, code="-", size="-"):
        self.server.requests.append((self.command, self.path, int(code)))

    def log_message(self, *_):
        pass


class FileServer(ThreadingHTTPServer):
    """Serves the site below a path, as GitHub Pages does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=SITE.parent))
        self.url = f"http://127.0.0.1:{self.server_port}/{SITE.name}/"
        self.requests, self.is_down = [], False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def assets(self):
        """The names of the assets that were asked for, without their hashes."""
        return {path.rpartition("/")[2].partition("-")[0] for _, path, _ in self.requests if "/assets/" in path}

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
