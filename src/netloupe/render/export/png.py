"""A picture as PNG, rendered from its SVG."""

from __future__ import annotations

import math

from netloupe import advice, limits
from netloupe.errors import InputError
from netloupe.layout import Box
from netloupe.render.export.job import Job
from netloupe.render.export.painter import Painter
from netloupe.render.export.raster import rasterize, warn_of_missing_fonts
from netloupe.render.export.svg import SvgSurface


def to_png(job: Job) -> bytes:
    painter = Painter(job, limits.PRINT_PARTS)
    page = painter.page
    scale = job.scale or (1 if _exceeded(page, 2) else 2)
    if limit := _exceeded(page, scale):
        raise InputError(
            f"a PNG of {page.width * scale:,.0f}×{page.height * scale:,.0f} pixels is too big for {limit}. "
            f"{advice.DRAW_LESS}. {advice.LOWER_SCALE}."
        )
    if min(page.width, page.height) * scale < 1:
        raise InputError(f"at a scale of {scale:g} the picture is less than a pixel across. Raise the scale.")
    surface = SvgSurface(page, job.model.name, embed_font=False)
    painter.paint(surface)
    warn_of_missing_fonts(job, surface.other_characters)
    return rasterize(surface, scale)


def _exceeded(page: Box, scale: float) -> limits.Limit | None:
    sides = page.width * scale, page.height * scale
    if max(sides) > limits.PNG_SIDE.most:
        return limits.PNG_SIDE
    return limits.PNG_PIXELS if math.prod(sides) > limits.PNG_PIXELS.most else None
