"""Renders SVG to PNG. Characters that the bundled fonts lack come from the system's fonts."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

from netloupe.layout import Box
from netloupe.model.text import list_some
from netloupe.render import font
from netloupe.render.export.job import Job
from netloupe.render.export.surface import Type
from netloupe.render.export.svg import SvgSurface

_PEAK_BYTES_PER_PIXEL = 9
"""resvg holds the picture twice in RGBA, and then the PNG."""


def rasterize(surface: SvgSurface, scale: float) -> bytes:
    """The finished surface as PNG."""
    svg = surface.document().decode()
    # resvg aborts the process when it runs out of memory. Allocating as much here raises MemoryError first, and is
    # cheap, since the memory is never touched.
    bytes(int(surface.page.width * surface.page.height * scale**2 * _PEAK_BYTES_PER_PIXEL))
    return _render(svg, scale, system_fonts=not all(map(font.is_shipped, surface.other_characters)))


def _render(svg: str, scale: float, *, system_fonts: bool) -> bytes:
    import resvg_py

    files = [str(path) for path in (font.EXTENDED_REGULAR, font.EXTENDED_BOLD, font.CJK)]
    return bytes(
        resvg_py.svg_to_bytes(svg_string=svg, zoom=scale, font_files=files, skip_system_fonts=not system_fonts)
    )


def warn_of_missing_fonts(job: Job, characters: Iterable[str]) -> None:
    """Warn of characters that no font has. Only one of each script is tried, since a try reads all system fonts."""
    by_script = {_script(character): character for character in sorted(characters) if not font.is_shipped(character)}
    if missing := [character for character in by_script.values() if not _system_has(character)]:
        examples = list_some([f"{character} (U+{ord(character):04X})" for character in missing])
        job.warn(
            f"{job.model.name}: no font on this machine has characters such as {examples}, so they are drawn as "
            "boxes. Install one that has, such as Noto Sans for that script, or export SVG."
        )


def _script(character: str) -> str:
    """A character's script: the first word of a letter's Unicode name, or a symbol's block of 256 code points."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else str(ord(character) >> 8)


def _system_has(character: str) -> bool:
    """Whether a system font has a character. If none has, resvg draws the same box with and without system fonts."""
    surface = SvgSurface(Box(-16, -16, 48, 32), "", embed_font=False)
    surface.text(f"o{character}", 0, 0, Type(12, "#000000"))  # a combining mark needs a letter
    svg = surface.document().decode()
    return _render(svg, 1, system_fonts=True) != _render(svg, 1, system_fonts=False)
