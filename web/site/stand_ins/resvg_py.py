"""The site's stand-in for resvg_py: the same renderer, from its WebAssembly build on npm."""

from __future__ import annotations

from pathlib import Path

from netloupe_worker import rasterize  # type: ignore[import-not-found]

WASM = str(Path(__file__).with_name("resvg.wasm"))
"""The worker starts the renderer from this file."""


def svg_to_bytes(*, svg_string: str, zoom: float, font_files: list[str], skip_system_fonts: bool) -> bytes:
    """A page can't read the system's fonts, so they are always skipped."""
    png: bytes = rasterize(svg_string, zoom, *font_files).to_bytes()
    return png
