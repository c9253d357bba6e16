"""Checking the operands of matched vertices, and recording what differs on the way to them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.comparing.groups import GUESSED, UNKNOWN_AXES, Group, Layout, MovePair
from netloupe.analysis.diff.comparing.moves import at_fault
from netloupe.analysis.diff.comparing.tracing import LOST, SAME, Trace, Tracer
from netloupe.analysis.diff.elements.alignment import by_axes, is_conventional
from netloupe.analysis.diff.elements.moves import RESHAPES
from netloupe.analysis.diff.graph.vertices import Edge, Move, Operand, Rounding, Vertex
from netloupe.analysis.diff.inputs import ChannelsLast, channel_move
from netloupe.analysis.diff.result import Change
from netloupe.model import Fact, Node

UNCHECKED_RANGES = "only a run shows whether the values fit the range that they are stored in"
OTHER_ORDER_OF_AXES = Change("wiring", "input", "", "", "its axes are in another order")
_MAX_NEARBY = 32
_RANGE_TOLERANCE = 1e-5


class Blame(NamedTuple):
    """A difference caused by moves that order the elements differently in the two models, found at `reader`."""

    left: Sequence[Move]
    right: Sequence[Move]
    change: Change
    reader: Group


class EdgeChecker(Tracer):
    """Records the compared ("settled") groups, and checks that paired operands hold the same elements."""

    def __init__(self, is_converted: bool, channels_last: ChannelsLast) -> None:
        super().__init__()
        self.channels_last = channels_last
        self.is_converted = is_converted
        self.settled: list[Group] = []
        self.move_pairs: list[MovePair] = []
        self.blames: list[Blame] = []
        self._faults: dict[Node, Change] = {}
        self.bypassed: set[Vertex] = set()
        """The vertices that the other model lacks on at least one edge, even if it has them on another."""
        self.redundant_clips: set[Vertex] = set()
        self.other_results: set[Vertex] = set()
        """The vertices whose values the other model never computes, since a factor or a shift was moved past them."""
        self.other_inputs: set[Node] = set()
        """The layers whose inputs differ from their counterparts', since a factor or a shift was moved past them."""

    def settle(self, group: Group, left: Vertex | None, right: Vertex | None) -> None:
        """Records a compared group. Its `layouts` describe the outputs of `left` and `right`, its anchors."""
        self.settled.append(group)
        if left and right:
            self.anchors[left] = self.anchors[right] = group
            self.on_left[left] = self.on_left[right] = left
        for vertex in group.left:
            self.groups[vertex] = group
        for vertex in group.right:
            self.groups[vertex] = group
        if len(group.left) != 1 or len(group.right) != 1 or group.left[0].partner is not group.right[0]:
            members = [*group.left, *group.right]
            self.forget(members)
            for vertex in members:
                if vertex.partner:
                    vertex.partner.partner, vertex.partner = None, None

    def extend(self, group: Group, side: int, vertices: Sequence[Vertex]) -> None:
        """Adds vertices without a counterpart to one side of a settled group."""
        (group.left, group.right)[side].extend(vertices)
        self.groups.update(dict.fromkeys(vertices, group))
        for vertex in vertices:
            if vertex.partner:
                vertex.partner.partner, vertex.partner = None, None

    def check(self, group: Group, left: Edge, right: Edge, name: str = "input") -> Layout:
        """Checks that two operands hold the same elements, records any difference, and returns their layout."""
        link = self.link(left, right)
        if link.left is None or link.right is None:
            return link.layout
        for edge, other in ((left, right), (right, left)):
            source = edge.source
            is_needed = source in self.redundant_clips and not makes_redundant(other, source)
            is_lone = source.family == "pad" if source in self.groups else source.partner is None
            if is_needed or (is_lone and source not in self.anchors):
                self.bypassed.add(source)
        if link.move_pair:
            self.move_pairs.append(link.move_pair)
        if link.state == "rewired":
            group.changes.append(wiring_change(name, link.left, link.right))
        elif link.state == "moved":
            self._blame_or_rewire(group, link.layout.suspects, wiring_change(name, link.left, link.right))
        elif link.state == "unfollowed":
            group.unchecked.setdefault("settings", "the order of its input's elements can't be followed without sizes")
        elif link.state == "interrupted" and not {left.source, right.source} & self.bypassed:
            group.unchecked.setdefault("settings", "its input can't be followed back")
        if link.state in ("aligned", "unfollowed"):
            self._check_ranges(group, link.left, link.right)
        return (
            link.layout if link.state in ("aligned", "unfollowed") else self.conventional_layout(left.fact, right.fact)
        )

    def conventional_layout(self, left: Fact, right: Fact) -> Layout:
        """Guesses the layout from each model's convention, so that comparing can continue after a difference."""
        ours, theirs = left.shape or (), right.shape or ()
        if not self.is_converted:
            return SAME if len(ours) == len(theirs) else LOST
        for places in (self.channels_last, (False, False)):
            axes = channel_move((len(ours), len(theirs)), places)
            if axes and all(ours[a] == theirs[b] for a, b in axes):
                return Layout(by_axes(axes, (ours, theirs)), (GUESSED,))
        return LOST

    def blame(self, group: Group, suspects: Sequence[MovePair]) -> bool:
        """Reports the suspect moves that most likely caused a wrong layout. Returns False if there are no suspects."""
        if GUESSED in suspects:
            group.unchecked.setdefault("settings", UNKNOWN_AXES)
        if any(move_pair.is_blamed for move_pair in suspects):
            return True
        reordering = [p for p in suspects if not all(isinstance(m.op, RESHAPES) for m in (*p.left, *p.right))]
        # A place where only one model reorders is a likelier cause than one where both do.
        lone = [p for p in reordering if any(all(isinstance(m.op, RESHAPES) for m in s) for s in (p.left, p.right))]
        if not suspects:
            return False
        unlike = [p for p in reordering if _reorderings(p.left) != _reorderings(p.right)]
        if self.is_converted and self.channels_last[0] == self.channels_last[1]:
            reordering = unlike or reordering
        move_pair = (lone if len(lone) == 1 and not self.is_converted else reordering or suspects)[-1]
        move_pair.is_blamed = True
        layers = [move.node for move in (*move_pair.left, *move_pair.right)]
        # All outputs of one wrong split or shuffle count as one difference.
        earlier = (
            next(filter(None, map(self._faults.get, layers)), None) if move_pair.left and move_pair.right else None
        )
        blame = (
            Blame(move_pair.left, move_pair.right, earlier, group) if earlier else Blame(*at_fault(move_pair), group)
        )
        self._faults.update((move.node, blame.change) for move in (*blame.left, *blame.right))
        self.blames.append(blame)
        return True

    def misaligned(self, group: Group, layout: Layout) -> None:
        """Reports an operand whose layout is wrong for its operation, blaming earlier moves if possible."""
        if not self.blame(group, layout.suspects):
            group.changes.append(OTHER_ORDER_OF_AXES)

    def is_suspect(self, layout: Layout) -> bool:
        """Whether moves have left a value in a layout that the two models' channel orders do not explain."""
        moves = (move for move_pair in layout.suspects for move in (*move_pair.left, *move_pair.right))
        reorders = any(not isinstance(move.op, RESHAPES) for move in moves)
        return reorders and layout.alignment is not None and not is_conventional(layout.alignment, self.channels_last)

    def _blame_or_rewire(self, group: Group, suspects: Sequence[MovePair], rewiring: Change) -> None:
        """Reports edges that hold different elements of one value. The last suspect holds these edges' own moves."""
        *earlier, own = suspects
        are_alike = [move.op for move in own.left] == [move.op for move in own.right]
        parts = [[move.output for move in side if len(move.node.outputs) > 1] for side in (own.left, own.right)]
        if len(parts[0]) == len(parts[1]) and parts[0] != parts[1]:
            group.changes.append(rewiring)
            return
        is_inherited = earlier and (are_alike or any(move_pair.is_blamed for move_pair in earlier))
        self.blame(group, earlier if is_inherited else [own])

    def _check_ranges(self, reader: Group, left: Trace, right: Trace) -> None:
        if left.roundings == right.roundings:
            return
        source = self.anchors.get(left.source)
        group = source if source and source.left[-1].family != "input" else reader
        ours, theirs = left.roundings, right.roundings
        lone = [
            [r for r in own if not any(_is_alike(r, o) for o in other)]
            for own, other in ((ours, theirs), (theirs, ours))
        ]
        if all(lone) and lone[0][-1].bits == lone[1][-1].bits and lone[0][-1].low and lone[1][-1].low:
            change = Change("attribute", "range", _range_text(lone[0][-1]), _range_text(lone[1][-1]), "of its codes")
            if change not in group.changes:
                group.changes.append(change)
        elif any(lone):
            group.unchecked.setdefault("ranges", UNCHECKED_RANGES)

    def paired_operands(self, left: Vertex, right: Vertex) -> list[tuple[Operand, Operand]]:
        """Pairs the operands of two vertices. Commutative operands are paired in the order that fits best."""
        ours, theirs = left.operands, right.operands
        if len(ours) == len(theirs) == 2 and (left.is_commutative or right.is_commutative):
            straight, crossed = list(zip(ours, theirs, strict=True)), list(zip(ours, theirs[::-1], strict=True))
            fit = self.fit(straight)
            return crossed if fit < 6 and self.fit(crossed) > fit else straight
        if len(ours) == len(theirs) or not isinstance(left.op, ops.Concat):
            return list(zip_longest(ours, theirs))
        pairs: list[tuple[Operand, Operand]] = []
        rest = list(theirs)
        for x in ours:
            twin = next((y for y in rest[:_MAX_NEARBY] if self.fit([(x, y)]) > 1), None)
            pairs.append((x, twin))
            rest = [y for y in rest if y is not twin] if twin else rest
        return [*pairs, *((None, y) for y in rest)]

    def fit(self, pairs: Sequence[tuple[Operand, Operand]]) -> int:
        """Scores a pairing of operands: 3 for each pair that agrees, down to 0 for one from unrelated sources."""
        score = 0
        for a, b in pairs:
            if isinstance(a, Edge) and isinstance(b, Edge):
                state = self.link(a, b).state
                is_direct = (a.source in self.groups) == (b.source in self.groups)
                score += 0 if state == "rewired" else 1 + is_direct + (state == "aligned")
            else:
                score += 3 * (type(a) is type(b))
        return score

    def are_swapped(self, pairs: Sequence[tuple[Operand, Operand]]) -> bool:
        if len(pairs) != 2 or self.fit(pairs) == 6:
            return False
        (a, b), (c, d) = pairs
        return self.fit([(a, d), (c, b)]) == 6


def _reorderings(moves: Sequence[Move]) -> list[ops.Op]:
    return [move.op for move in moves if not isinstance(move.op, RESHAPES)]


def makes_redundant(edge: Edge, clip: Vertex) -> bool:
    """Whether an edge's quantised range lies within a clip's bounds, which makes the clip redundant."""
    op = clip.op
    if not isinstance(op, ops.Clip):
        return False
    for rounding in edge.roundings:
        half_step = max(rounding.scale, default=0) * 0.501
        if rounding.low and min(rounding.low) > op.low - half_step and max(rounding.high) < op.high + half_step:
            return True
    return False


def source_name(x: Operand | Trace) -> str:
    if not isinstance(x, Edge | Trace):
        return "none" if x is None else "a constant"
    last = x.moves[-1] if x.moves else None
    name, port, count = (
        (last.node.name, last.output, len(last.node.outputs))
        if last
        else (x.source.name, x.port, len(x.source.outputs))
    )
    return f"{name} (output {port + 1})" if count > 1 else name


def wiring_change(name: str, left: Operand | Trace, right: Operand | Trace) -> Change:
    sides = source_name(left), source_name(right)
    return Change("wiring", name, *sides, "reads another layer of that name" if sides[0] == sides[1] else "")


def _is_alike(left: Rounding, right: Rounding) -> bool:
    if left.bits != right.bits or len(left.low) != len(right.low) or not (left.low or left.dtype == right.dtype):
        return False
    bounds = zip((*left.low, *left.high, *left.scale), (*right.low, *right.high, *right.scale), strict=False)
    return all(math.isclose(a, b, rel_tol=_RANGE_TOLERANCE) or (math.isnan(a) and math.isnan(b)) for a, b in bounds)


def _range_text(rounding: Rounding) -> str:
    each = f" in {len(rounding.low)} channels" if len(rounding.low) > 1 else ""
    return f"{min(rounding.low):.6g} to {max(rounding.high):.6g}{each}"
