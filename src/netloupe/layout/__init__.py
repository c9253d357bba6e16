"""Layered graph layout: sizes and edges in, geometry out. It knows nothing of models."""

from netloupe.layout.diagram import NO_GROUP, SEVERAL, Diagram, Direction, Group
from netloupe.layout.engine import lay_out
from netloupe.layout.geometry import ARROW, Box, Frame, Geometry, Stub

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
    "lay_out",
]
