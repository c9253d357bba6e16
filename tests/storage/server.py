"""A web server on loopback that can behave as real ones do, well or badly."""

import gzip
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

VALIDATORS = {
    "etag": lambda digest: {"ETag": f'"{digest}"'},
    "weak etag": lambda digest: {"ETag": f'W/"{digest}"'},
    "date": lambda digest: {"Last-Modified": f"Mon, 01 Jan {2000 + int(digest[:2], 16)} 00:00:00 GMT"},
    "none": lambda digest: {},
}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        if self.server.cuts:
            self.server.cuts -= 1
            body = body[: len(body) // 2]
        self.server.sent.append(len(body))
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815

    def answer(self):
        server = self.server
        server.paths.append(self.path)
        server.authorizations.append(self.headers["Authorization"])
        if server.mode == "silent":
            server.finished.wait()
        status, headers, body = server.intercept(self) or self.file()
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if server.mode != "no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def file(self):
        server = self.server
        body = server.files.get(unquote(self.path.partition("?")[0]))
        if body is None:
            return server.status_of_absent, {}, b""
        headers = VALIDATORS[server.validator](hashlib.sha1(body).hexdigest())
        if self.headers["If-Match"] not in (None, headers.get("ETag")):
            message = "At least one of the pre-conditions you specified did not hold"  # S3's words
            return 412, {}, f"<Error><Code>PreconditionFailed</Code><Message>{message}</Message></Error>".encode()
        if server.mode == "gzip":
            headers["Content-Encoding"], body = "gzip", gzip.compress(body, 1)
        if server.mode in ("no ranges", "no length") or "Range" not in self.headers:
            return 200, headers, body
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if first >= len(body):
            return 416, {}, b""
        last = min(last, len(body) - 1, first + 49_999 if server.mode == "short ranges" else last)
        headers["Content-Range"] = f"bytes {first}-{last}/{'*' if server.mode == 'no total' else len(body)}"
        return 206, headers, body[first : last + 1]

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.mode, self.validator, self.status_of_absent = dict(files), "ranges", "etag", 404
        self.intercept = lambda request: None  # may return a status, headers and a body
        self.cuts = 0  # how many of the next bodies break off
        self.paths, self.authorizations, self.sent, self.finished = [], [], [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.finished.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on bodies that they did not ask for."""
