"""A picture as SVG, with real text."""

from __future__ import annotations

import base64
import functools
import html
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from netloupe import limits
from netloupe.errors import printable
from netloupe.layout import Box
from netloupe.layout.geometry import Cubic, Point
from netloupe.render import font
from netloupe.render.export.job import Job
from netloupe.render.export.painter import Painter
from netloupe.render.export.surface import Paint, Type, number

_FAMILIES = f"'{font.FAMILY}', Inter, 'Helvetica Neue', Arial, sans-serif"


def to_svg(job: Job) -> bytes:
    painter = Painter(job, limits.SVG_PARTS)
    surface = SvgSurface(painter.page, job.model.name, embed_font=True)
    painter.paint(surface)
    return surface.document()


class SvgSurface:
    def __init__(self, page: Box, title: str, *, embed_font: bool) -> None:
        self.page = page
        self.other_characters: set[str] = set()
        """The characters written so far that the embedded font lacks."""
        self._file = io.BytesIO()
        self._write('<?xml version="1.0" encoding="UTF-8"?>')
        self._write(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{number(page.width)}" height="{number(page.height)}" '
            f'viewBox="{" ".join(map(number, page))}" font-family="{_FAMILIES}" role="img">'
        )
        self._write(f"<title>{_escaped(title)}</title>")
        self._write(f"<style>{_font_faces() if embed_font else ''}text{{white-space:pre}}</style>")

    def _write(self, line: str) -> None:
        self._file.write(f"{line}\n".encode())

    def box(self, box: Box, top_radius: float, bottom_radius: float, paint: Paint) -> None:
        if top_radius != bottom_radius:
            self._path(_outline(box, top_radius, bottom_radius), paint)
            return
        x, y, width, height = map(number, box)
        rounding = f' rx="{number(top_radius)}"' if top_radius else ""
        self._write(f'<rect x="{x}" y="{y}" width="{width}" height="{height}"{rounding}{_paint(paint)}/>')

    def curves(self, curves: Iterable[Cubic], paint: Paint) -> None:
        steps, pen = [], None
        for start, first, second, end in curves:
            if start != pen:
                steps.append(f"M{_points([start])}")
            is_straight = start[0] == end[0] or start[1] == end[1]
            steps.append(f"L{_points([end])}" if is_straight else f"C{_points([first, second, end])}")
            pen = end
        self._path("".join(steps), paint)

    def polygons(self, polygons: Iterable[Sequence[Point]], paint: Paint) -> None:
        self._path("".join(f"M{_points(corners)}Z" for corners in polygons), paint)

    def _path(self, steps: str, paint: Paint) -> None:
        if steps:
            self._write(f'<path d="{steps}"{_paint(paint)}/>')

    def text(self, text: str, x: float, baseline: float, type: Type) -> None:
        style = f'font-size="{number(type.size)}" fill="{type.colour}"'
        style += ' font-weight="600"' if type.bold else ""
        style += f' text-anchor="{type.align}"' if type.align != "start" else ""
        if others := set(text).difference(font.advances(type.bold)):
            # A fallback font must supply some letters, and their widths may differ from the estimate.
            self.other_characters |= others
            length = font.text_width(text, type.size, bold=type.bold)
            style += f' textLength="{number(length)}" lengthAdjust="spacingAndGlyphs"'
        self._write(f'<text x="{number(x)}" y="{number(baseline)}" {style}>{_escaped(text)}</text>')

    @contextmanager
    def group(self, title: str) -> Iterator[None]:
        self._write(f"<g><title>{_escaped(title)}</title>")
        yield
        self._write("</g>")

    def document(self) -> bytes:
        self._write("</svg>")
        return self._file.getvalue()


def _escaped(text: str) -> str:
    return html.escape(printable(text), quote=False)


def _font_faces() -> str:
    return "".join(
        f"@font-face{{font-family:'{font.FAMILY}';font-weight:{weight};"
        f"src:url(data:font/ttf;base64,{base64.b64encode(path.read_bytes()).decode('ascii')})}}"
        for weight, path in ((400, font.REGULAR), (600, font.BOLD))
    )


def _points(points: Iterable[Point]) -> str:
    return " ".join([f"{number(x)},{number(y)}" for x, y in points])


@functools.lru_cache(maxsize=256)
def _paint(paint: Paint) -> str:
    text = f' fill="{paint.fill or "none"}"'
    if paint.fill_opacity != 1:
        text += f' fill-opacity="{number(paint.fill_opacity)}"'
    if paint.stroke:
        text += f' stroke="{paint.stroke}" stroke-width="{number(paint.stroke_width)}"'
    return text


def _outline(box: Box, top: float, bottom: float) -> str:
    def corner(radius: float, right: int, down: int) -> str:
        return f"a{number(radius)},{number(radius)} 0 0 1 {_points([(right * radius, down * radius)])}" * bool(radius)

    return (
        f"M{_points([(box.x, box.y + top)])}{corner(top, 1, -1)}H{number(box.x + box.width - top)}{corner(top, 1, 1)}"
        f"V{number(box.y + box.height - bottom)}{corner(bottom, -1, 1)}"
        f"H{number(box.x + bottom)}{corner(bottom, -1, -1)}Z"
    )
