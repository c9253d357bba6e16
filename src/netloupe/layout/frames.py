"""Lays out groups from the inside out, and joins the levels into one sheet."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from netloupe.layout.diagram import NO_GROUP, Diagram
from netloupe.layout.effort import POINTS_PER_STEP, Effort
from netloupe.layout.geometry import Box, Frame, Point
from netloupe.layout.nesting import Leg, Level, Nesting
from netloupe.layout.network import Crowded, Network, Sheet
from netloupe.layout.piece import Drawings
from netloupe.layout.piece.routes import TOLERANCE
from netloupe.layout.spine import spine
from netloupe.layout.stacking import arrange

PADDING = 10.0


class _Framed(NamedTuple):
    """A level's sheet and the frame around it, in the sheet's coordinates."""

    level: Level
    sheet: Sheet
    frame: Frame

    def gate_offset(self, gate: int) -> float:
        return self.sheet.xs[gate] - self.frame.box.x - self.frame.box.width / 2


def arrange_nested(
    network: Network, nesting: Nesting, diagram: Diagram, drawings: Drawings
) -> tuple[Sheet, list[Frame]] | Crowded:
    """Lay out a network that has no cycle in any level of its nesting."""
    columns = network.sources, network.targets, network.values, network.labels
    edge_legs = []
    for legs in map(nesting.add_edge, *columns):
        drawings.effort.spend(len(legs))
        edge_legs.append(legs)
    for edge in spine(network):
        for group, leg in edge_legs[edge]:
            nesting.levels[group].network.spine.add(leg)
    framed: dict[int, _Framed] = {}
    sheets: dict[Hashable, Sheet | Crowded] = {}
    crowded: set[Leg] = set()
    unfinished: set[int] = set()
    for group in range(len(diagram.groups) - 1, NO_GROUP - 1, -1):
        level = nesting.levels[group]
        sheet = Crowded([]) if group in unfinished else _arrange_level(level, framed, drawings, sheets)
        if isinstance(sheet, Crowded):
            crowded.update((group, edge) for edge in sheet.edges)
            unfinished.add(NO_GROUP if group == NO_GROUP else nesting.parents[group])
        elif group == NO_GROUP:
            return _join(sheet, framed, nesting, edge_legs, drawings.effort)
        else:
            frame = _frame(sheet, level.network, diagram.groups[group].title_width, diagram)
            framed[group] = _Framed(level, sheet, frame)
            outside, box = nesting.levels[nesting.parents[group]].network, nesting.frames[group]
            outside.widths[box], outside.heights[box] = frame.box.width, frame.box.height
    return Crowded([edge for edge, legs in enumerate(edge_legs) if not crowded.isdisjoint(legs)])


def _arrange_level(
    level: Level, framed: dict[int, _Framed], drawings: Drawings, sheets: dict[Hashable, Sheet | Crowded]
) -> Sheet | Crowded:
    """Lay out one level. Identical groups share one entry of `sheets`."""
    network = level.network
    for edge, group in level.leaving.items():
        inner = framed[group]
        network.leaves_at[edge] = inner.gate_offset(inner.level.exits[network.values[edge]])
    for edge, group in level.entering.items():
        inner = framed[group]
        network.enters_at[edge] = inner.gate_offset(inner.level.entries[network.values[edge]])
    form = network.form()
    if form not in sheets:
        sheets[form] = arrange(network, drawings)
    return sheets[form]


def _frame(sheet: Sheet, inside: Network, title_width: float, diagram: Diagram) -> Frame:
    band = diagram.title_height
    if diagram.direction == "right":
        length = max(sheet.height, title_width) + 2 * PADDING
        box = Box(-band, -PADDING, sheet.width + band + PADDING, length)
        return Frame(box, Box(-band, 0.0, band, title_width))
    first_line = min([sheet.xs[gate] - PADDING for gate in inside.entries], default=title_width)
    left = min(0.0, first_line - title_width)
    width = max(sheet.width, left + title_width) - left + 2 * PADDING
    bottom = sheet.height + (0 if _ends_in_gates(sheet, inside) else PADDING)
    box = Box(left - PADDING, -band, width, band + bottom)
    return Frame(box, Box(left, -band, title_width, band))


def _ends_in_gates(sheet: Sheet, inside: Network) -> bool:
    """Whether the lowest boxes are so far above the exits that they need no more padding."""
    bottoms = [y + height for y, height in zip(sheet.ys, inside.heights, strict=True) if height]
    return max(bottoms, default=sheet.height) + PADDING <= sheet.height


def _join(
    outermost: Sheet, framed: dict[int, _Framed], nesting: Nesting, edge_legs: list[list[Leg]], effort: Effort
) -> tuple[Sheet, list[Frame]]:
    sheets = {NO_GROUP: outermost}
    origins: dict[int, Point] = {NO_GROUP: (0.0, 0.0)}
    frames = []
    for group, parent in enumerate(nesting.parents):
        _, sheets[group], frame = framed[group]
        (x, y), box = origins[parent], nesting.frames[group]
        x += sheets[parent].xs[box] - frame.box.x
        y += sheets[parent].ys[box] - frame.box.y
        origins[group] = x, y
        frames.append(Frame(*(part._replace(x=part.x + x, y=part.y + y) for part in frame)))

    boxes = list(zip(nesting.homes, nesting.boxes, strict=True))
    xs = [sheets[home].xs[box] + origins[home][0] for home, box in boxes]
    ys = [sheets[home].ys[box] + origins[home][1] for home, box in boxes]
    routes, first_legs = _Routes(), {}
    for edge, legs in enumerate(edge_legs):
        first_legs[legs[0]] = edge
        for group, leg in legs:
            routes.extend(sheets[group], leg, origins[group])
        effort.spend(routes.finish() // POINTS_PER_STEP)
    whole = Sheet(
        width=outermost.width,
        height=outermost.height,
        xs=xs,
        ys=ys,
        starts=routes.bounds[:-1],
        ends=routes.bounds[1:],
        point_xs=routes.xs,
        point_ys=routes.ys,
        label_edges=[first_legs[group, edge] for group, sheet in sheets.items() for edge in sheet.label_edges],
        label_xs=[x + origins[group][0] for group, sheet in sheets.items() for x in sheet.label_xs],
        label_ys=[y + origins[group][1] for group, sheet in sheets.items() for y in sheet.label_ys],
    )
    return whole, frames


class _Routes:
    """Builds routes one at a time, each from its legs in the levels that it passes through."""

    def __init__(self) -> None:
        self.xs: list[float] = []
        self.ys: list[float] = []
        self.bounds = [0]

    def extend(self, sheet: Sheet, edge: int, origin: Point) -> None:
        """Add a leg to the unfinished route, without points in the middle of a straight run."""
        xs, ys, span = self.xs, self.ys, slice(sheet.starts[edge], sheet.ends[edge])
        for leg_x, leg_y in zip(sheet.point_xs[span], sheet.point_ys[span], strict=True):
            x, y = leg_x + origin[0], leg_y + origin[1]
            if len(xs) - self.bounds[-1] > 1 and abs(xs[-1] - x) + abs(xs[-2] - x) < TOLERANCE:
                ys[-1] = y
            else:
                xs.append(x)
                ys.append(y)

    def finish(self) -> int:
        """End a route, and return how many points it has."""
        self.bounds.append(len(self.xs))
        return self.bounds[-1] - self.bounds[-2]
