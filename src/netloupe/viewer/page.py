"""Assembles the page as one HTML document, so that it can be served in one response or saved as one file."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from netloupe.errors import printable
from netloupe.viewer.replies import to_json

STATIC = Path(__file__).with_name("static")

ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 32 32' fill='none' stroke='#3a63ad' stroke-linecap='round' "
    "stroke-width='4'><circle cx='13' cy='13' r='10'/><path d='M21 21l8 8M10 13h6'/></svg>"
)


class Page(Struct, frozen=True):
    html: bytes
    policy: str
    """The content security policy that lets this script and this style sheet run, and nothing else."""


def bundle(name: str, folder: Path = STATIC) -> str:
    """A file that web/build.mjs made."""
    try:
        return (folder / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise FileNotFoundError(f"the page is not built ({name}): run `npm run build` in web/") from None


def assemble(
    carrier: str,
    data: object,
    *,
    title: str = "",
    connect: str = "'self'",
    workers: str = "'none'",
    folder: Path = STATIC,
) -> Page:
    """The page of one entry point of web/build.mjs. Its script finds `data` in the element #data.

    `connect` and `workers` are the sources that the content security policy allows for requests and for workers.
    """
    script, style = bundle(f"{carrier}.js", folder), bundle(f"{carrier}.css", folder)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        f"connect-src {connect}; worker-src {workers}; img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    json = to_json(data).decode().replace("<", "\\u003c")
    heading = "netloupe"
    if title:
        from html import escape  # its table of entities is slow to import, and a served page has no title

        heading = f"{escape(printable(title))} · netloupe"
    html = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><title>{heading}</title>'
        f'<link rel="icon" href="data:image/svg+xml,{quote(ICON)}"><style>{style}</style>'
        # A module runs after the document is parsed. Putting it in the head avoids a blank frame before that.
        f'<script type="module">{script}</script></head>'
        '<body data-state="loading"><noscript>This page needs JavaScript to draw the graph.</noscript>'
        f'<script id="data" type="application/json">{json}</script></body></html>'
    )
    return Page(html.encode(), policy)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
