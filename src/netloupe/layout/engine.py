"""The steps of a layout, from a diagram to its geometry."""

from __future__ import annotations

from typing import TypeVar

from netloupe.layout.cycles import turn_edges, turn_routes
from netloupe.layout.diagram import NO_GROUP, Diagram
from netloupe.layout.effort import BOX, Effort
from netloupe.layout.frames import arrange_nested
from netloupe.layout.geometry import Box, Frame, Geometry, Stub
from netloupe.layout.lifting import Lifted, lift, obvious_lifts
from netloupe.layout.nesting import Nesting
from netloupe.layout.network import Crowded, Network, Sheet
from netloupe.layout.order import gather
from netloupe.layout.piece import Drawings, Style
from netloupe.layout.stacking import arrange

T = TypeVar("T")


def lay_out(diagram: Diagram, name: str = "") -> Geometry:
    """Place a diagram's cards, frames, labels and stubs, and route its edges.

    Nothing overlaps, no route crosses a card, a stub, a label or a title, every edge has a route,
    and the same diagram always gives the same geometry. Raises a `LimitError` that starts with `name`.
    """
    turned = diagram.direction == "right"

    def stub_size(value: int) -> tuple[float, float]:
        width = diagram.stub_width(value)
        return (diagram.stub_height, width) if turned else (width, diagram.stub_height)

    network, effort = _network(diagram, turned), Effort(name)
    drawings = Drawings(Style(diagram.label_height, turned), effort)
    far = obvious_lifts(network)
    while True:
        effort.spend(BOX * (len(network.widths) + len(far)) + len(network.sources))
        lifted = lift(network, far, stub_size)
        result = _attempt(diagram, lifted, drawings)
        if not isinstance(result, Crowded):
            return _geometry(diagram, lifted, *result)
        # A stub is always in the row next to its card, so none of these edges has been lifted before.
        far.update(result.edges)


def _network(diagram: Diagram, turned: bool) -> Network:
    labels = diagram.label_widths
    return Network(
        widths=list(diagram.heights if turned else diagram.widths),
        heights=list(diagram.widths if turned else diagram.heights),
        sources=list(diagram.sources),
        targets=list(diagram.targets),
        values=list(diagram.values),
        labels=list(gather(labels, diagram.values)) if any(labels) else [0.0] * len(diagram.values),
    )


def _attempt(diagram: Diagram, lifted: Lifted, drawings: Drawings) -> tuple[Sheet, list[Frame]] | Crowded:
    network = lifted.network
    result: tuple[Sheet, list[Frame]] | Crowded
    if diagram.groups:
        nesting = Nesting(network, diagram.groups, _homes(diagram, lifted))
        backward = nesting.backward_edges(network)
        result = arrange_nested(turn_edges(network, backward), nesting, diagram, drawings)
    else:
        backward = network.flow.backward_edges()
        sheet = arrange(turn_edges(network, backward), drawings)
        result = sheet if isinstance(sheet, Crowded) else (sheet, [])
    if not isinstance(result, Crowded):
        turn_routes(result[0], backward)
    return result


def _homes(diagram: Diagram, lifted: Lifted) -> list[int]:
    """The group of each box. A stub is in the same group as its card."""
    homes = diagram.card_groups or [NO_GROUP] * len(diagram.widths)
    return [
        *(homes[diagram.targets[edge]] for edge in lifted.incoming),
        *homes,
        *(homes[diagram.sources[edges[0]]] for _, edges in lifted.outgoing),
    ]


def _geometry(diagram: Diagram, lifted: Lifted, sheet: Sheet, frames: list[Frame]) -> Geometry:
    turned = diagram.direction == "right"

    def axes(across: T, along: T) -> tuple[T, T]:
        return (along, across) if turned else (across, along)

    def upright(box: Box) -> Box:
        return Box(box.y, box.x, box.height, box.width) if turned else box

    def stub(box: int, value: int, edges: list[int], outgoing: bool, route: int) -> Stub:
        size = lifted.network.widths[box], lifted.network.heights[box]
        outline = upright(Box(sheet.xs[box], sheet.ys[box], *size))
        return Stub(outline, value, tuple(edges), outgoing, route)

    cards = slice(len(lifted.incoming), len(lifted.incoming) + len(diagram.widths))
    stubs = [stub(box, diagram.values[edge], [edge], False, edge) for box, edge in enumerate(lifted.incoming)]
    for number, bundle in enumerate(lifted.outgoing):
        stubs.append(stub(cards.stop + number, *bundle, True, len(diagram.values) + number))
    route_values = [*diagram.values, *(value for value, _ in lifted.outgoing)]
    width, height = axes(sheet.width, sheet.height)
    card_xs, card_ys = axes(list(sheet.xs[cards]), list(sheet.ys[cards]))
    point_xs, point_ys = axes(sheet.point_xs, sheet.point_ys)
    label_xs, label_ys = axes(sheet.label_xs, sheet.label_ys)
    return Geometry(
        direction=diagram.direction,
        width=width,
        height=height,
        card_xs=card_xs,
        card_ys=card_ys,
        route_starts=sheet.starts,
        route_ends=sheet.ends,
        point_xs=point_xs,
        point_ys=point_ys,
        label_values=gather(route_values, sheet.label_edges),
        label_xs=label_xs,
        label_ys=label_ys,
        stubs=stubs,
        frames=[Frame(upright(box), upright(title)) for box, title in frames],
        frame_parents=[group.parent for group in diagram.groups],
    )
