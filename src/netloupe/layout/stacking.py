"""Cuts a network into pieces, draws each distinct piece once, and stacks the drawings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from operator import sub

from msgspec import Struct

from netloupe.layout.cuts import CutFinder, parts
from netloupe.layout.effort import POINTS_PER_STEP
from netloupe.layout.network import Crowded, Network, Sheet
from netloupe.layout.order import ascending, gather, inverse, tally
from netloupe.layout.packing import pack
from netloupe.layout.piece import Drawing, Drawings, Piece
from netloupe.layout.tiles import Tiles


class _Placed(Struct):
    drawing: Drawing
    x: float
    y: float
    first_edge: int


class _Line:
    """A network with its boxes in reading order, and its edges in the order of their targets."""

    def __init__(self, network: Network, order: Sequence[int]) -> None:
        self.places = inverse(order)
        sources: Sequence[int] = network.sources
        targets: Sequence[int] = network.targets
        if order != range(len(order)):
            sources, targets = gather(self.places, sources), gather(self.places, targets)
        self.edges = edges = ascending(targets)
        self.sources, self.targets = gather(sources, edges), gather(targets, edges)
        self.cut_finder = CutFinder(gather(network.flow.depths, order), self.sources, self.targets)
        self._widths = gather(network.widths, order)
        self._heights = gather(network.heights, order)
        self._degrees = tuple(tally(len(order), targets))
        self.edge_starts = [0, *accumulate(self._degrees)]
        self._distances = tuple(map(sub, self.targets, self.sources))
        some_value = [0] * len(order)
        values = gather(network.values, edges)
        for source, value in zip(self.sources, values, strict=True):
            some_value[source] = value
        self._slots = tuple(map(sub, values, gather(some_value, self.sources)))
        self._labels = gather(network.labels, edges)
        self._leaves_at = tuple(map(network.leaves_at.get, edges)) if network.leaves_at else ()
        self._enters_at = tuple(map(network.enters_at.get, edges)) if network.enters_at else ()
        self._on_spine = tuple(map(network.spine.__contains__, edges)) if network.spine else ()

    def piece(self, first: int, last: int, continues: bool, heads: int, feet: int) -> Piece:
        """The piece of the boxes from `first` to `last`. If it `continues`, it shares its first box with
        the one above.
        """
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


def _gates_outermost(network: Network) -> tuple[Sequence[int], int]:
    """The reading order, and how many boxes at its start lie between the entries and exits."""
    order = network.flow.reading_order()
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
    inner = [cut for cut in line.cut_finder.among(cuts) if first + entries <= cut <= last - exits]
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
    placed = list(chain.from_iterable(stacks))
    moves = list(zip(stacks, lefts, corners, strict=True))
    xs = [each.x + corner_x - left for stack, left, (corner_x, _) in moves for each in stack]
    ys = [each.y + corner_y for stack, _, (_, corner_y) in moves for each in stack]
    distinct = list({id(each.drawing): each.drawing for each in placed}.values())
    numbers = {id(drawing): number for number, drawing in enumerate(distinct)}
    picks = [numbers[id(each.drawing)] for each in placed]
    bounds = [0, *accumulate(chain.from_iterable([each.drawing.route_lengths for each in placed]))]
    routes = inverse(line.edges)
    return Sheet(
        width=width,
        height=height,
        xs=gather(Tiles([each.xs for each in distinct], picks, xs).numbers, line.places),
        ys=gather(Tiles([each.ys for each in distinct], picks, ys).numbers, line.places),
        starts=gather(bounds[:-1], routes),
        ends=gather(bounds[1:], routes),
        point_xs=Tiles([each.point_xs for each in distinct], picks, xs),
        point_ys=Tiles([each.point_ys for each in distinct], picks, ys),
        label_edges=gather(
            line.edges, [each.first_edge + edge for each in placed for edge in each.drawing.label_edges]
        ),
        label_xs=Tiles([each.label_xs for each in distinct], picks, xs),
        label_ys=Tiles([each.label_ys for each in distinct], picks, ys),
    )
