"""Layered graph layout: sizes and edges in, geometry out. It knows nothing of models."""

from netloupe.layout.diagram import NO_GROUP, SEVERAL, Diagram, Direction, Group
from netloupe.layout.engine import lay_out
from netloupe.layout.geometry import ARROW, Box, Frame, Geometry, Stub
from netloupe.layout.order import gather
from netloupe.layout.tiles import Tiles

__all__ = [
    "ARROW",
    "NO_GROUP",
    "SEVERAL",
    "Box",
    "Diagram",
    "Direction",
    "Frame",
    "Geometry",
    "Group",
    "Stub",
    "Tiles",
    "gather",
    "lay_out",
]
