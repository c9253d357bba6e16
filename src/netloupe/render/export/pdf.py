"""A picture as one page of vector PDF."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.pdfgen.pathobject import PDFPathObject

from netloupe import limits
from netloupe.errors import printable
from netloupe.layout import Box
from netloupe.layout.geometry import Cubic, Point
from netloupe.render import font
from netloupe.render.export.job import Job
from netloupe.render.export.painter import Painter
from netloupe.render.export.surface import Paint, Type

POINTS_PER_PIXEL = 0.75
LONGEST_PAGE = 14_400
"""In points. Readers refuse longer pages, so a bigger picture is shrunk to fit."""

_REGULAR, _BOLD = font.REGULAR.stem, font.BOLD.stem
_FALLBACK = "STSong-Light"
"""A font that PDF readers provide. It has Chinese, kana, Greek and Cyrillic."""


def to_pdf(job: Job) -> bytes:
    painter = Painter(job, limits.PRINT_PARTS)
    surface = PdfSurface(painter.page, job.model.name)
    painter.paint(surface)
    return surface.document()


class PdfSurface:
    def __init__(self, page: Box, title: str) -> None:
        if _REGULAR not in pdfmetrics.getRegisteredFontNames():
            pdfmetrics.registerFont(UnicodeCIDFont(_FALLBACK))
            pdfmetrics.registerFont(TTFont(_BOLD, font.BOLD))
            pdfmetrics.registerFont(TTFont(_REGULAR, font.REGULAR))
        scale = min(POINTS_PER_PIXEL, LONGEST_PAGE / max(page.width, page.height))
        size = page.width * scale, page.height * scale
        self._file = io.BytesIO()
        self._canvas = Canvas(self._file, pagesize=size, invariant=True, pageCompression=True)
        self._canvas.setTitle(printable(title))
        self._canvas.setCreator("netloupe")
        self._canvas.transform(scale, 0, 0, -scale, -page.x * scale, size[1] + page.y * scale)

    def box(self, box: Box, top_radius: float, bottom_radius: float, paint: Paint) -> None:
        path = self._canvas.beginPath()
        path.roundRect(*box, [bottom_radius, bottom_radius, top_radius, top_radius])
        self._draw(path, paint)

    def curves(self, curves: Iterable[Cubic], paint: Paint) -> None:
        path, pen = self._canvas.beginPath(), None
        for start, first, second, end in curves:
            if start != pen:
                path.moveTo(*start)
            path.curveTo(*first, *second, *end)
            pen = end
        self._draw(path, paint)

    def polygons(self, polygons: Iterable[Sequence[Point]], paint: Paint) -> None:
        path = self._canvas.beginPath()
        for first, *others in polygons:
            path.moveTo(*first)
            for corner in others:
                path.lineTo(*corner)
            path.close()
        self._draw(path, paint)

    def _draw(self, path: PDFPathObject, paint: Paint) -> None:
        if paint.fill:
            self._canvas.setFillColor(paint.fill, alpha=paint.fill_opacity)
        if paint.stroke:
            self._canvas.setStrokeColor(paint.stroke)
            self._canvas.setLineWidth(paint.stroke_width)
        if path.getCode():
            self._canvas.drawPath(path, stroke=bool(paint.stroke), fill=bool(paint.fill))

    def text(self, text: str, x: float, baseline: float, type: Type) -> None:
        own = _BOLD if type.bold else _REGULAR
        runs = [
            (own if is_known else _FALLBACK, "".join(letters))
            for is_known, letters in groupby(text, font.advances(type.bold).__contains__)
        ]
        width = sum(pdfmetrics.stringWidth(letters, name, type.size) for name, letters in runs)
        room = min(width, font.text_width(text, type.size, bold=type.bold))
        line = self._canvas.beginText()
        left = x - room * {"start": 0, "middle": 0.5, "end": 1}[type.align]
        line.setTextTransform(room / width if width else 1, 0, 0, -1, left, baseline)
        for name, letters in runs:
            line.setFont(name, type.size)
            line.textOut(letters)
        self._canvas.setFillColor(type.colour, alpha=1)
        self._canvas.drawText(line)

    def group(self, title: str) -> AbstractContextManager[object]:
        return nullcontext()

    def document(self) -> bytes:
        self._canvas.save()
        return self._file.getvalue()
