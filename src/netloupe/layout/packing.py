"""Places connected components: the main one on the left, and the others in rows beside it."""

from __future__ import annotations

from math import sqrt

from netloupe.layout.geometry import Point

PART_GAP = 20.0
MAIN_GAP = 40.0


def pack(sizes: list[Point], has_main: bool, aspect: float) -> tuple[list[Point], float, float]:
    """The top left corner of each component, and the total width and height.

    The components keep their order, and fill an area about `aspect` times as wide as it is high.
    """
    corners: list[Point] = []
    width = height = left = 0.0
    if has_main:
        (width, height), *sizes = sizes
        corners.append((0.0, 0.0))
        left = width + MAIN_GAP
    area = sum((w + PART_GAP) * (h + PART_GAP) for w, h in sizes)
    room = sqrt(area * aspect)
    if height:
        room = min(room, area / height)
    room = max(room, max((w for w, _ in sizes), default=0.0))
    x = y = shelf = 0.0
    for part_width, part_height in sizes:
        if x and x + part_width / 2 > room:
            x, y, shelf = 0.0, y + shelf + PART_GAP, 0.0
        corners.append((left + x, y))
        shelf = max(shelf, part_height)
        width, height = max(width, left + x + part_width), max(height, y + shelf)
        x += part_width + PART_GAP
    return corners, width, height
