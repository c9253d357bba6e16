"""The drawing primitives of a picture. SVG and PDF each implement them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from netloupe.layout import Box
from netloupe.layout.geometry import Cubic, Point

Align = Literal["start", "middle", "end"]


class Paint(NamedTuple):
    """A fill and a stroke. Colours are written #rrggbb, or are empty for none."""

    fill: str = ""
    stroke: str = ""
    stroke_width: float = 1
    fill_opacity: float = 1


class Type(NamedTuple):
    size: float
    colour: str
    bold: bool = False
    align: Align = "start"


class Surface(Protocol):
    def box(self, box: Box, top_radius: float, bottom_radius: float, paint: Paint) -> None: ...

    def curves(self, curves: Iterable[Cubic], paint: Paint) -> None: ...

    def polygons(self, polygons: Iterable[Sequence[Point]], paint: Paint) -> None: ...

    def text(self, text: str, x: float, baseline: float, type: Type) -> None:
        """Write one printable line."""

    def group(self, title: str) -> AbstractContextManager[object]:
        """Group what is drawn within the block, if the file format can."""


def number(value: float) -> str:
    """A coordinate as text, with at most two decimals and without a minus on zero."""
    text = f"{value:.2f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text
