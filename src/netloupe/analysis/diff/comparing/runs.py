"""Finds equivalent runs (chains) of pointwise vertices, around a pair of partners or between two pairs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from netloupe.analysis.diff.comparing.edges import EdgeChecker, makes_redundant
from netloupe.analysis.diff.comparing.groups import Findings, Group
from netloupe.analysis.diff.comparing.linear import Folded, compare_linear
from netloupe.analysis.diff.comparing.pointwise import compare_pair, compare_runs, is_scalar
from netloupe.analysis.diff.graph.vertices import LINEAR_FAMILIES, Edge, Vertex
from netloupe.analysis.diff.result import IncomparableError

Run = list[Vertex]
"""A chain of vertices, each of which is the only reader of the one before it."""

_MAX_RUN = 12
_MAX_WIDENINGS = 36
_MAX_DEPTH = 12
"""Most consecutive runs that are matched backwards from one edge. It bounds the recursion."""


class RunFinder:
    def __init__(self, edges: EdgeChecker) -> None:
        self._edges = edges
        self.gains: dict[Vertex, float] = {}
        """For a left vertex with a kernel: the factor by which its input is larger than its partner's."""

    def after(self, vertex: Vertex, family: str | None = None) -> Run:
        run: Run = []
        while len(run) < _MAX_RUN and len(vertex.readers) == 1:
            vertex = vertex.readers[0]
            if not vertex.is_pointwise or vertex in self._edges.groups:
                break
            if family not in (None, vertex.family):
                return _without_steps_of(vertex, run) if self._edges.is_converted else run
            run.append(vertex)
        return run

    def before(self, edge: Edge, may_fork: bool = False, takes_paired: bool = False) -> Run:
        """The vertices without a partner that lead up to an edge."""
        run: Run = []
        source = edge.source
        while (takes_paired or source.partner is None) and len(run) < _MAX_RUN and source.is_pointwise:
            if source in self._edges.groups or not (len(source.readers) == 1 or (may_fork and not run)):
                break
            run.insert(0, source)
            source = source.edges[0].source
        return run

    def match_pair(self, left: Vertex, right: Vertex) -> None:
        """Compares two pointwise partners, together with their neighbours if that makes both sides equal."""
        link = self._edges.link(left.edges[0], right.edges[0])
        found = compare_pair(left, right, link.layout.alignment)
        is_alone = link.left is None and all(v.partner or not v.is_pointwise for v in (*left.readers, *right.readers))
        if is_alone and not found.changes:
            self._settle([left], [right], found)
            return
        earlier, later = [self.before(v.edges[0]) for v in (left, right)], [self.after(v) for v in (left, right)]
        spare = [
            [*a, v, *itertools.takewhile(_is_unpaired, b)]
            for a, v, b in zip(earlier, (left, right), later, strict=True)
        ]
        for ours, theirs in [spare] if not found.changes else _widenings((left, right), earlier, later):
            if (
                len(ours) + len(theirs) > 2
                and _are_comparable(ours, theirs)
                and (wide := self._compare(ours, theirs)).is_equal
            ):
                self._settle(ours, theirs, wide)
                return
        for run, after in zip(spare, later, strict=True) if found.changes and self._edges.is_converted else ():
            if following := next((vertex for vertex in after if vertex.partner), None):
                run[:] = _without_steps_of(following, run)
        if found.changes and self._pass_on_gain(*spare):
            return
        if found.changes or (found.unchecked and self._edges.is_converted):
            # Prefer one difference between whole runs to one here plus neighbours that were removed or added.
            ours, theirs = spare
            if self._edges.is_converted and found.changes and left.family == right.family == "affine":
                ours, theirs = (
                    [*run, v, *self.after(v, "affine")] for run, v in zip(earlier, (left, right), strict=True)
                )
            if not _are_comparable(ours, theirs):
                ours, theirs = (_family_around(vertex, run) for vertex, run in zip((left, right), spare, strict=True))
            if len(ours) + len(theirs) > 2 and _are_comparable(ours, theirs):
                self._settle(ours, theirs, self._compare(ours, theirs))
                return
        self._settle([left], [right], found)

    def match_between(self, left: Edge, right: Edge, depth: int = _MAX_DEPTH) -> None:
        """Matches the unpaired pointwise vertices before two edges, if they are equivalent or have no effect."""
        if (left.source.partner or left.source in self._edges.groups) and right.source in self._edges.groups:
            return
        if right.source.partner and right.source.is_pointwise and right.source not in self._edges.groups:
            # The right source's partner comes after the left edge, so that pair may be a mistake.
            ours, theirs = self.before(left, may_fork=True), self.before(right, may_fork=True, takes_paired=True)
            if (
                ours
                and depth > 0
                and _are_comparable(ours, theirs)
                and self._read_alike(ours, theirs)
                and (found := self._compare(ours, theirs)).is_equal
            ):
                self._settle(ours, theirs, found, depth - 1)
                return
        runs = [self.before(left, may_fork=True), self.before(right, may_fork=True)]
        for side, other in enumerate((right, left)):
            if runs[side] and not runs[1 - side] and makes_redundant(other, runs[side][-1]):
                self._edges.redundant_clips.add(runs[side][-1])
                self._absorb(side, [runs[side].pop()])
        ours, theirs = runs
        for a, b in _suffix_pairs(ours, theirs) if depth > 0 else ():
            if self._read_alike(a, b) and not (found := self._compare(a, b)).changes:
                self._settle(a, b, found, depth - 1)
                return
        for side, run in enumerate(runs):
            for part in [run, *([vertex] for vertex in run)] if run else ():
                is_open = not any(vertex in self._edges.groups for vertex in part) and _are_comparable(part, [])
                if is_open and compare_runs(part, [], None).is_equal:
                    self._absorb(side, part)

    def factors_around(self, left: Vertex, right: Vertex) -> tuple[Run, Run]:
        """The scalar factors before and after two matrix products, if both sides' factors have the same product."""
        before = [
            [v for edge in vertex.edges for v in itertools.takewhile(_is_factor, self.before(edge)[::-1])]
            for vertex in (left, right)
        ]
        if not any(before):
            return [], []
        ours, theirs = (
            [*run, *itertools.takewhile(_is_factor, self.after(vertex))]
            for run, vertex in zip(before, (left, right), strict=True)
        )
        return (ours, theirs) if compare_runs(ours, theirs, None).is_equal else ([], [])

    def _read_alike(self, left: Run, right: Run) -> bool:
        return self._edges.link(left[0].edges[0], right[0].edges[0]).state != "rewired"

    def _absorb(self, side: int, run: Run) -> None:
        """Accounts for a run with no effect, by adding it to its source's group if it is that source's only reader."""
        source = run[0].edges[0].source
        group = self._edges.groups.get(source) if source.family != "input" and len(source.readers) == 1 else None
        if group is None:
            self._edges.settle(Group(left=run if side == 0 else [], right=run if side else []), None, None)
        else:
            self._edges.extend(group, side, run)
        if source not in self._edges.groups and source.partner is None:
            self._edges.bypassed.add(source)

    def _compare(self, left: Run, right: Run) -> Findings:
        return compare_runs(left, right, self._edges.link(left[0].edges[0], right[0].edges[0]).layout.alignment)

    def _settle(self, left: Run, right: Run, found: Findings, depth: int = _MAX_DEPTH) -> None:
        group = Group(found.changes, found.weights, found.unchecked, left=left, right=right)
        ours, theirs = left[0].edges[0], right[0].edges[0]
        self.match_between(ours, theirs, depth)
        layout = self._edges.check(group, ours, theirs)
        if self._edges.is_suspect(layout) and any(change.kind == "weights" for change in group.changes):
            # If the weights agree in the conventional layout, a move is at fault and not the weights.
            usual = self._edges.conventional_layout(ours.fact, theirs.fact)
            if (again := compare_runs(left, right, usual.alignment)).is_equal and self._edges.blame(
                group, layout.suspects
            ):
                group.changes, group.weights, layout = [], again.weights, usual
        group.layouts = [layout]
        self._edges.settle(group, left[0], right[0])

    def _pass_on_gain(self, left: Run, right: Run) -> bool:
        """Matches activations that differ by a factor, which a converter may have folded into the next kernel."""
        readers = left[-1].readers, right[-1].readers
        if not (len(readers[0]) == len(readers[1]) == 1 and readers[0][0].partner is readers[1][0]):
            return False
        is_spelled_out = any(vertex.steps for vertex in (*left, *right)) and is_scalar([*left, *right])
        if not is_spelled_out or any(each[0].family not in LINEAR_FAMILIES or not each[0].kernel for each in readers):
            return False
        if _have_equal_kernels(readers[0][0], readers[1][0]):
            return False
        from netloupe.analysis.diff.comparing.functions import Function, factor_between

        try:
            factor = factor_between(Function(left), Function(right))
        except (IncomparableError, TypeError, ValueError):
            return False
        if factor:
            self.gains[readers[0][0]] = factor
            self._settle(left, right, Findings())
        return bool(factor)


def _without_steps_of(activation: Vertex, run: Run) -> Run:
    """The run before an activation, minus any last vertices whose work the activation's partner includes."""
    partner = activation.partner
    if partner is None or not partner.is_pointwise or partner.op == activation.op:
        return run
    for start in reversed(range(len(run))):
        steps = [*run[start:], activation]
        if run[start].partner or not is_scalar([*steps, partner]):
            break
        if compare_runs(steps, [partner], None).is_equal:
            return run[:start]
    return run


def _have_equal_kernels(left: Vertex, right: Vertex) -> bool:
    found = compare_linear(Folded(left), Folded(right))
    return not found.unchecked and all(change.name != "weight" for change in found.changes)


def _is_factor(vertex: Vertex) -> bool:
    return vertex.family == "affine" and getattr(vertex.op, "function", "") in ("mul", "div") and is_scalar([vertex])


def _is_unpaired(vertex: Vertex) -> bool:
    return vertex.partner is None


def _are_comparable(left: Run, right: Run) -> bool:
    both = [*left, *right]
    return all(vertex.family == "affine" for vertex in both) or is_scalar(both)


def _family_around(vertex: Vertex, run: Run) -> Run:
    groups = (list(members) for _, members in itertools.groupby(run, lambda each: each.family))
    return next(members for members in groups if vertex in members)


def _suffix_pairs(left: Run, right: Run) -> list[tuple[Run, Run]]:
    """The pairs of suffixes of two runs that can be compared, the longest first."""
    ends = ((left[a:], right[b:]) for a in range(len(left)) for b in range(len(right)))
    comparable = [(a, b) for a, b in ends if _are_comparable(a, b) or len(a) == len(b) == 1]
    return sorted(comparable, key=lambda runs: -len(runs[0]) - len(runs[1]))[:_MAX_WIDENINGS]


def _widenings(pair: Sequence[Vertex], earlier: Sequence[Run], later: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """Longer runs around two partners: the shortest first, and last those that would break up another pair."""
    sides = [
        [[*before[start:], vertex, *after[:end]] for start in range(len(before) + 1) for end in range(len(after) + 1)]
        for before, vertex, after in zip(earlier, pair, later, strict=True)
    ]

    def rank(runs: tuple[Run, Run]) -> tuple[bool, int]:
        both = [*runs[0], *runs[1]]
        return any(vertex.partner and vertex.partner not in both for vertex in both), len(both)

    shortest = sorted(itertools.product(sides[0], sides[1]), key=lambda runs: len(runs[0]) + len(runs[1]))
    yield from sorted(shortest[:_MAX_WIDENINGS], key=rank)
