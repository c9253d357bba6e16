"""Cuts a network into pieces, has each distinct one drawn, and puts the drawings together."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, pairwise
from operator import sub
from typing import NamedTuple

from netloupe.layout.cuts import Waists, parts
from netloupe.layout.effort import POINTS_PER_STEP
from netloupe.layout.network import Crowded, Network, Sheet
from netloupe.layout.order import inverse, reading_order
from netloupe.layout.packing import pack
from netloupe.layout.piece import Drawing, Drawings, Piece


class _Placed(NamedTuple):
    drawing: Drawing
    x: float
    y: float
    first_edge: int


class _Line:
    """A network with its boxes in reading order, and its edges in the order of their targets."""

    def __init__(self, network: Network, order: list[int]) -> None:
        self.places = places = inverse(order)
        target_places = [places[target] for target in network.targets]
        self.edges = edges = sorted(range(len(target_places)), key=target_places.__getitem__)
        self.sources = [places[network.sources[edge]] for edge in edges]
        self.targets = sorted(target_places)
        self.waists = Waists(len(order), self.sources, self.targets)
        self._widths = tuple([network.widths[box] for box in order])
        self._heights = tuple([network.heights[box] for box in order])
        degrees = [0] * len(order)
        for target in target_places:
            degrees[target] += 1
        self._degrees = tuple(degrees)
        self.edge_starts = [0, *accumulate(degrees)]
        self._distances = tuple(map(sub, self.targets, self.sources))
        some_value = [0] * len(order)
        values = [network.values[edge] for edge in edges]
        for source, value in zip(self.sources, values, strict=True):
            some_value[source] = value
        self._slots = tuple(map(sub, values, map(some_value.__getitem__, self.sources)))
        self._labels = tuple([network.labels[edge] for edge in edges])
        self._leaves_at = tuple(map(network.leaves_at.get, edges)) if network.leaves_at else ()
        self._enters_at = tuple(map(network.enters_at.get, edges)) if network.enters_at else ()
        self._on_spine = tuple(map(network.spine.__contains__, edges)) if network.spine else ()

    def piece(self, first: int, last: int, continues: bool, heads: int, feet: int) -> Piece:
        """The boxes from first to last. One that `continues` shares its first box."""
        boxes = slice(first, last + 1)
        edges = slice(self.edge_starts[first + 1], self.edge_starts[last + 1])
        return Piece(
            self._widths[boxes],
            self._heights[first + continues : last + 1],
            self._degrees[first + 1 : last + 1],
            self._distances[edges],
            self._slots[edges],
            self._labels[edges],
            self._leaves_at[edges],
            self._enters_at[edges],
            self._on_spine[edges],
            heads,
            feet,
        )


def arrange(network: Network, drawings: Drawings) -> Sheet | Crowded:
    """Lay out an acyclic network. The part with the gates, if any, is at the top left."""
    order, gated = _gates_outermost(network)
    line = _Line(network, order)
    stacks: list[list[_Placed]] = []
    crowded: list[int] = []
    for cuts in parts(len(order), line.sources, line.targets, gated):
        gates = (len(network.entries), len(network.exits)) if cuts[0] < gated else (0, 0)
        stack = []
        x = y = 0.0
        for first, piece in _pieces(line, cuts, *gates):
            drawing, first_edge = drawings[piece], line.edge_starts[first + 1]
            if isinstance(drawing, Crowded):
                crowded += [line.edges[first_edge + edge] for edge in drawing.edges]
            else:
                stack.append(_Placed(drawing, x, y, first_edge))
                x += drawing.exit_x
                y += drawing.height
        stacks.append(stack)
    if crowded:
        return Crowded(crowded)
    drawings.effort.spend(sum([len(each.drawing.point_xs) for stack in stacks for each in stack]) // POINTS_PER_STEP)
    return _assemble(line, stacks, drawings.style.aspect)


def _gates_outermost(network: Network) -> tuple[list[int], int]:
    """The reading order, and how many boxes at its start lie between the entries and exits."""
    order = reading_order(len(network.widths), network.sources, network.targets)
    gates = {*network.entries, *network.exits}
    if not gates:
        return order, 0
    places = inverse(order)
    edges = sorted(
        (places[target], places[source]) for source, target in zip(network.sources, network.targets, strict=True)
    )
    between: list[int] = []
    loose: list[int] = []
    for cuts in parts(len(order), [edge[1] for edge in edges], [edge[0] for edge in edges]):
        part = order[cuts[0] : cuts[-1] + 1]
        if gates.isdisjoint(part):
            loose += part
        else:
            between += [box for box in part if box not in gates]
    return network.entries + between + network.exits + loose, len(order) - len(loose)


def _pieces(line: _Line, cuts: list[int], entries: int, exits: int) -> Iterator[tuple[int, Piece]]:
    first, last = cuts[0], cuts[-1]
    inner = [cut for cut in line.waists.among(cuts) if first + entries <= cut <= last - exits]
    for start, end in pairwise([first, *inner, last]):
        continues = start != first
        heads, feet = 1 if continues else entries, exits if end == last else 1
        yield start, line.piece(start, end, continues, heads, feet)


def _assemble(line: _Line, stacks: list[list[_Placed]], aspect: float) -> Sheet:
    lefts = [min([p.x + p.drawing.left for p in stack]) for stack in stacks]
    sizes = [
        (max([p.x + p.drawing.right for p in stack]) - left, stack[-1].y + stack[-1].drawing.height)
        for stack, left in zip(stacks, lefts, strict=True)
    ]
    has_main = bool(stacks and stacks[0][0].drawing.route_lengths)
    corners, width, height = pack(sizes, has_main, aspect)
    placed = [
        (drawing, x + corner_x - left, y + corner_y, first_edge)
        for stack, left, (corner_x, corner_y) in zip(stacks, lefts, corners, strict=True)
        for drawing, x, y, first_edge in stack
    ]
    xs = [x + dx for drawing, dx, _, _ in placed for x in drawing.xs]
    ys = [y + dy for drawing, _, dy, _ in placed for y in drawing.ys]
    bounds = [0, *accumulate([n for drawing, _, _, _ in placed for n in drawing.route_lengths])]
    edges, routes = line.edges, inverse(line.edges)
    return Sheet(
        width=width,
        height=height,
        xs=[xs[place] for place in line.places],
        ys=[ys[place] for place in line.places],
        starts=[bounds[route] for route in routes],
        ends=[bounds[route + 1] for route in routes],
        point_xs=[x + dx for drawing, dx, _, _ in placed for x in drawing.point_xs],
        point_ys=[y + dy for drawing, _, dy, _ in placed for y in drawing.point_ys],
        label_edges=[edges[e + de] for drawing, _, _, de in placed for e in drawing.label_edges],
        label_xs=[x + dx for drawing, dx, _, _ in placed for x in drawing.label_xs],
        label_ys=[y + dy for drawing, _, dy, _ in placed for y in drawing.label_ys],
    )
