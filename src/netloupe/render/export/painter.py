"""Draws a scene on a surface, as the viewer's page draws it on its canvas."""

from __future__ import annotations

import math
from collections.abc import Iterable

from netloupe import advice, limits
from netloupe.analysis.overlay import Overlay
from netloupe.errors import LimitError
from netloupe.layout import Box
from netloupe.layout.geometry import Cubic, Point
from netloupe.render.export.job import Job
from netloupe.render.export.shades import Shade, Shades
from netloupe.render.export.surface import Paint, Surface, Type
from netloupe.render.faces import Band
from netloupe.render.font import shortened, text_width
from netloupe.render.theme import metrics, palette

MARGIN = 20

_FRAME_OPACITY = 0.6
_ROUTES_IN_A_PATH = 500
"""Most routes in one SVG path, since XML parsers refuse very long attributes."""
_TAG_SIZE, _TAG_HEIGHT = 9.5, 14
_LEGEND_WIDTH, _LEGEND_HEIGHT, _LEGEND_STEPS = 200, 64, 40


class Painter:
    def __init__(self, job: Job, limit: limits.Limit) -> None:
        """`limit` is the size limit of the surface that will be painted on."""
        try:
            self._scene, self._overlay = job.scene(), job.overlay
            rows = sum(len(self._scene.faces[face].bands) for face in self._scene.card_faces)
            limit.check(rows + len(self._scene.cards.sources), job.model.name)  # before the layout, which is slow
            self._geometry = self._scene.geometry
            limit.check(rows + len(self._geometry.point_xs), job.model.name)
        except LimitError as error:
            raise LimitError(f"{error}. {advice.DRAW_LESS}.") from None
        self._colours, self._metrics = palette(job.theme or "light"), metrics()
        self._shades = Shades(self._scene, self._colours, job.overlay)
        legend_width, legend_height = (_LEGEND_WIDTH, _LEGEND_HEIGHT) if job.overlay else (0, 0)
        self.page = Box(
            -MARGIN,
            -MARGIN - legend_height,
            math.ceil(max(self._geometry.width, legend_width)) + 2 * MARGIN,
            math.ceil(self._geometry.height) + legend_height + 2 * MARGIN,
        )

    def paint(self, surface: Surface) -> None:
        surface.box(self.page, 0, 0, Paint(self._colours.background))
        self._frames(surface)
        self._edges(surface)
        self._labels(surface)
        for card in range(len(self._scene.card_faces)):
            with surface.group(self._card_title(card)):
                self._card(surface, card)
        if self._overlay:
            self._tags(surface, self._overlay)
            self._legend(surface, self._overlay)

    def _write(self, surface: Surface, text: str, x: float, middle: float, type: Type) -> None:
        if text:
            surface.text(text, x, middle + type.size * self._metrics.baseline, type)

    def _frames(self, surface: Surface) -> None:
        colours, sizes = self._colours, self._metrics
        paint = Paint(colours.frame, colours.frame_border, fill_opacity=_FRAME_OPACITY)
        for (box, room), title in zip(self._geometry.frames, self._scene.titles, strict=True):
            surface.box(box, sizes.frame_radius, sizes.frame_radius, paint)
            middle = room.y + room.height / 2
            self._write(surface, title.text, room.x, middle, Type(sizes.title_size, colours.text, bold=True))
            note_end = room.x + room.width - sizes.title_sign
            self._write(surface, title.note, note_end, middle, Type(sizes.row_size, colours.muted, align="end"))

    def _edges(self, surface: Surface) -> None:
        geometry, colour = self._geometry, self._colours.edge
        every = range(len(geometry.route_starts))
        for first in every[::_ROUTES_IN_A_PATH]:
            routes = every[first : first + _ROUTES_IN_A_PATH]
            curves = _without_overlaps(curve for route in routes for curve in geometry.curves(route))
            surface.curves(curves, Paint(stroke=colour, stroke_width=self._metrics.edge_width))
            surface.polygons(map(self._arrowhead, routes), Paint(colour))

    def _arrowhead(self, route: int) -> list[Point]:
        (x, y), tip = self._geometry.arrow(route)
        half = self._metrics.arrow_half_width
        dx, dy = (half, 0.0) if self._geometry.direction == "down" else (0.0, half)
        return [(x - dx, y - dy), (x + dx, y + dy), tip]

    def _labels(self, surface: Surface) -> None:
        scene, geometry, colours, sizes = self._scene, self._geometry, self._colours, self._metrics
        for value, x, y in zip(geometry.label_values, geometry.label_xs, geometry.label_ys, strict=True):
            text = scene.labels[scene.value_labels[value]].text
            self._write(surface, text, x, y + sizes.label_height / 2, Type(sizes.label_size, colours.label))
        for stub in geometry.stubs:
            self._pill(
                surface,
                stub.box,
                Paint(colours.background, colours.edge, 0.8),
                scene.stub_text(stub),
                Type(sizes.stub_size, colours.label, align="middle"),
            )

    def _pill(self, surface: Surface, box: Box, paint: Paint, text: str, type: Type) -> None:
        surface.box(box, box.height / 2, box.height / 2, paint)
        self._write(surface, text, box.x + box.width / 2, box.y + box.height / 2, type)

    def _card_box(self, card: int) -> Box:
        face = self._scene.face(card)
        return Box(self._geometry.card_xs[card], self._geometry.card_ys[card], face.width, face.height)

    def _card_title(self, index: int) -> str:
        card = self._scene.cards.cards[index]
        return shortened(card.members[0].name, 200) if card.kind == "layer" else self._scene.face(index).bands[0].left

    def _card(self, surface: Surface, card: int) -> None:
        face, box, colours = self._scene.face(card), self._card_box(card), self._colours
        radius = face.bands[0].height / 2 if face.kind in ("input", "output") else self._metrics.radius
        offsets = [self._metrics.group_offset, 0] if face.kind == "group" else [0]
        for offset in offsets if not all(band.fill for band in face.bands) else ():
            plate = Box(box.x + offset + 0.5, box.y + offset + 0.5, box.width - 1, box.height - 1)
            surface.box(plate, radius, radius, Paint(colours.card, colours.card_border))
        y = box.y
        for index, band in enumerate(face.bands):
            strip = Box(box.x, y, box.width, band.height)
            shade = self._shades.of(card, band.fill) if band.fill else None
            if shade:
                outline = colours.edge if band.fill == "terminal" else ""
                paint = Paint(shade.fill, outline, 1.6 if face.kind == "output" else 0.8)
                surface.box(strip, radius * (index == 0), radius * (index == len(face.bands) - 1), paint)
                if index and face.bands[index - 1].fill:
                    surface.box(strip._replace(height=0.75), 0, 0, Paint(colours.card, fill_opacity=0.4))
            # The sign that opens a folded group means nothing in a still picture.
            shown = band._replace(right="") if shade and face.kind == "group" else band
            self._band(surface, shown, strip, shade, self._metrics.row_size if index else self._metrics.header_size)
            y += band.height

    def _band(self, surface: Surface, band: Band, strip: Box, shade: Shade | None, size: float) -> None:
        colours, padding, middle = self._colours, self._metrics.padding, strip.y + strip.height / 2
        if shade:
            self._write(surface, band.left, strip.x + strip.width / 2, middle, Type(size, shade.ink, True, "middle"))
            return
        left, right = (colours.accent, colours.accent) if band.role == "graph" else (colours.muted, colours.text)
        self._write(surface, band.left, strip.x + padding, middle, Type(size, left))
        self._write(surface, band.right, strip.x + strip.width - padding, middle, Type(size, right, align="end"))

    def _tags(self, surface: Surface, overlay: Overlay) -> None:
        type = Type(_TAG_SIZE, self._colours.background, True, "middle")
        for card, number in self._shades.numbers.items():
            text, box = shortened(overlay.format(number), 24), self._card_box(card)
            width = text_width(text, _TAG_SIZE, bold=True) + 10
            # Left to right, a frame's title lies just above its first card.
            top = box.y + box.height - 3 if self._geometry.direction == "right" else box.y - 11
            tag = Box(min(box.x - 8, box.x + box.width / 2 - 6 - width), top, width, _TAG_HEIGHT)
            self._pill(surface, tag, Paint(self._colours.text), text, type)

    def _legend(self, surface: Surface, overlay: Overlay) -> None:
        colours, sizes, shades, top = self._colours, self._metrics, self._shades, -_LEGEND_HEIGHT
        self._write(surface, shortened(overlay.title, 30), 0, top + 4, Type(sizes.title_size, colours.text, bold=True))
        note = Type(sizes.row_size, colours.muted)
        if not shades.numbers:
            self._write(surface, "no layer has a number", 0, top + 22, note)
            return
        for step in range(_LEGEND_STEPS):
            left = _LEGEND_WIDTH * step / _LEGEND_STEPS
            colour = shades.at(step / (_LEGEND_STEPS - 1)).fill
            surface.box(Box(left, top + 15, _LEGEND_WIDTH - left, 8), 0, 0, Paint(colour))
        cold, hot = (shortened(overlay.format(number), 18) for number in (shades.cold, shades.hot))
        self._write(surface, cold, 0, top + 33, note)
        self._write(surface, hot, _LEGEND_WIDTH, top + 33, note._replace(align="end"))


def _without_overlaps(curves: Iterable[Cubic]) -> Iterable[Cubic]:
    """Remove the curves that routes share along a trunk, which would look darker if drawn several times."""
    longest: dict[Point | Cubic, Cubic] = {}
    for curve in curves:
        start, end = curve[0], curve[3]
        key = start if start[0] == end[0] or start[1] == end[1] else curve
        if key not in longest or math.dist(start, end) > math.dist(start, longest[key][3]):
            longest[key] = curve
    return longest.values()
