"""A picture as one page of vector PDF."""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import filterfalse, groupby
from pathlib import Path
from typing import Final

from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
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
from netloupe.render.export.raster import rasterize, warn_of_missing_fonts
from netloupe.render.export.surface import Paint, Type
from netloupe.render.export.svg import SvgSurface

POINTS_PER_PIXEL = 0.75
LONGEST_PAGE = 14_400
"""The longest side of a page, in points. PDF readers refuse longer pages, so a bigger picture is shrunk to fit."""

_IMAGE_SCALE = 6
"""Pixels per unit for text that is drawn as an image. This gives 576 dots per inch."""
_SHARE_LEFT_OF_X = {"start": 0, "middle": 0.5, "end": 1}
_INVISIBLE: Final = 3
"""PDF's text rendering mode for invisible text."""


def to_pdf(job: Job) -> bytes:
    painter = Painter(job, limits.PRINT_PARTS)
    surface = PdfSurface(painter.page, job.model.name)
    painter.paint(surface)
    warn_of_missing_fonts(job, surface.other_characters)
    return surface.document()


@functools.cache
def _registered(path: Path) -> TTFont:
    loaded = TTFont(path.stem, path)
    pdfmetrics.registerFont(loaded)
    return loaded


class PdfSurface:
    def __init__(self, page: Box, title: str) -> None:
        self.other_characters: set[str] = set()
        """The characters written so far that no shipped font has."""
        self._images: dict[tuple[str, Type], tuple[Box, bytes]] = {}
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
        room = font.text_width(text, type.size, bold=type.bold)
        if all(map(font.is_shipped, text)):
            self._embedded_text(text, x, baseline, room, type)
        else:
            self.other_characters.update(filterfalse(font.is_shipped, text))
            self._image_of_text(text, x - room * _SHARE_LEFT_OF_X[type.align], baseline, room, type)

    def _embedded_text(self, text: str, x: float, baseline: float, room: float, type: Type) -> None:
        own = _registered(font.EXTENDED_BOLD if type.bold else font.EXTENDED_REGULAR)
        runs = [
            ((own if is_own else _registered(font.CJK)).fontName, "".join(letters))
            for is_own, letters in groupby(text, lambda letter: ord(letter) in own.face.charToGlyph)
        ]
        width = sum(pdfmetrics.stringWidth(letters, name, type.size) for name, letters in runs)
        room = min(width, room)
        line = self._canvas.beginText()
        line.setTextTransform(room / width if width else 1, 0, 0, -1, x - room * _SHARE_LEFT_OF_X[type.align], baseline)
        for name, letters in runs:
            line.setFont(name, type.size)
            line.textOut(letters)
        self._canvas.setFillColor(type.colour, alpha=1)
        self._canvas.drawText(line)

    def _image_of_text(self, text: str, left: float, baseline: float, room: float, type: Type) -> None:
        """Draw text as an image. Scripts such as Arabic need the system's fonts and shaping, which only the PNG path
        has.
        """
        if (text, type) not in self._images:
            size = math.ceil(type.size)
            surface = SvgSurface(Box(-size, -2 * size, math.ceil(room) + 2 * size, 3 * size), "", embed_font=False)
            surface.text(text, 0, 0, type._replace(align="start"))
            self._images[text, type] = surface.page, rasterize(surface, _IMAGE_SCALE)
        box, png = self._images[text, type]
        canvas = self._canvas
        canvas.saveState()
        canvas.setFillAlpha(1)
        canvas.transform(1, 0, 0, -1, left, baseline)
        canvas.drawImage(ImageReader(io.BytesIO(png)), box.x, -box.y - box.height, box.width, box.height, mask="auto")
        # An invisible placeholder carries the text, for search and copying.
        name = _registered(font.EXTENDED_REGULAR).fontName
        line = canvas.beginText()
        line.setTextRenderMode(_INVISIBLE)
        line.setFont(name, type.size)
        line.setHorizScale(100 * room / pdfmetrics.stringWidth("x", name, type.size))
        line.textOut("x")
        canvas.addLiteral(f"/Span <</ActualText <FEFF{text.encode('utf-16-be').hex()}>>> BDC")
        canvas.drawText(line)
        canvas.addLiteral("EMC")
        canvas.restoreState()

    def group(self, title: str) -> AbstractContextManager[object]:
        return nullcontext()

    def document(self) -> bytes:
        self._canvas.save()
        return self._file.getvalue()
