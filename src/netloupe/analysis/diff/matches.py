"""Turns compared groups of vertices into matches of layers. Groups that share a layer become one match."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from netloupe.analysis.diff.comparing.edges import Blame, EdgeChecker
from netloupe.analysis.diff.comparing.groups import Findings, Group, MovePair
from netloupe.analysis.diff.comparing.layers import compare_as_stated
from netloupe.analysis.diff.comparing.leftovers import replacements, vertex_text
from netloupe.analysis.diff.graph.vertices import Move, OperationGraph, Vertex
from netloupe.analysis.diff.result import Change
from netloupe.catalog import kinds
from netloupe.model import Node
from netloupe.progress import Progress


class Draft(Findings, eq=False, kw_only=True):
    """A match under construction: more layers and findings may still be merged into it."""

    left: list[Node]
    right: list[Node]
    merged_into: Draft | None = None


class Matches:
    """Builds `drafts`, the matches of layers, from the groups and moves that an `EdgeChecker` has recorded."""

    def __init__(self, graphs: tuple[OperationGraph, OperationGraph], edges: EdgeChecker, progress: Progress) -> None:
        self._graphs, self._edges = graphs, edges
        self._drafts: list[Draft] = []
        self._owners: tuple[dict[Node, Draft], dict[Node, Draft]] = {}, {}
        self._computing = [{node for vertex in graph.vertices for node in vertex.nodes} for graph in graphs]
        self.lone: tuple[dict[Node, None], dict[Node, None]] = {}, {}
        """The layers that were removed, and those that were added."""
        for group in edges.settled:
            self._add_group(group)
        for move_pair in edges.move_pairs:
            self._add_move_pair(move_pair)
        for blame in edges.blames:
            self._add_blame(blame)
        self._add_leftovers()
        self._pair_the_rest()
        self._join_calls()
        self.drafts = self._finished(progress)

    def _add(self, left: Iterable[Node], right: Iterable[Node], found: Findings | None = None) -> Draft:
        draft = (
            Draft(found.changes, found.weights, found.unchecked, left=[], right=[])
            if found
            else Draft(left=[], right=[])
        )
        self._drafts.append(draft)
        for side, nodes in enumerate((left, right)):
            owners = self._owners[side]
            for node in nodes:
                owner = owners.get(node)
                if owner is None:
                    owners[node] = draft
                    (draft.right if side else draft.left).append(node)
                elif owner is not draft:
                    draft = self._merge(owner, draft)
        return draft

    def _add_to_side(self, side: int, nodes: Sequence[Node], found: Findings | None = None) -> None:
        self._add([] if side else nodes, nodes if side else [], found)

    def _merge(self, earlier: Draft, later: Draft) -> Draft:
        if len(earlier.left) + len(earlier.right) < len(later.left) + len(later.right):
            earlier, later = later, earlier
        for owners, own, other in zip(
            self._owners, (earlier.left, earlier.right), (later.left, later.right), strict=True
        ):
            own += other
            owners.update(dict.fromkeys(other, earlier))
        earlier.add(later)
        later.merged_into = earlier
        return earlier

    def _add_group(self, group: Group) -> None:
        if len(group.left) == len(group.right) == 1:
            ours, theirs = group.left[0].nodes, group.right[0].nodes
        else:
            ours, theirs = _nodes(group.left), _nodes(group.right)
        if ours or theirs or not group.is_equal or group.weights:
            self._add(ours, theirs, group)

    def _moving(self, side: int, moves: Sequence[Move]) -> list[Node]:
        """The layers behind these moves, except layers that also compute something."""
        return list(dict.fromkeys(move.node for move in moves if move.node not in self._computing[side]))

    def _add_move_pair(self, move_pair: MovePair) -> None:
        ours, theirs = self._moving(0, move_pair.left), self._moving(1, move_pair.right)
        if move_pair.is_blamed or not (ours and theirs):
            return
        if [node.kind for node in ours] == [node.kind for node in theirs]:
            for a, b in zip(ours, theirs, strict=True):
                if a not in self._owners[0] and b not in self._owners[1]:
                    self._add([a], [b])
        elif not all(
            node in owners for owners, nodes in zip(self._owners, (ours, theirs), strict=True) for node in nodes
        ):
            self._add(ours, theirs)

    def _add_blame(self, blame: Blame) -> None:
        sides = [list(dict.fromkeys(move.node for move in moves)) for moves in (blame.left, blame.right)]
        side = int(not sides[0])
        if all(sides):
            self._add(sides[0], sides[1], Findings([blame.change]))
        elif sides[side] and not any(node in self._owners[side] for node in sides[side]):
            self.lone[side].update(dict.fromkeys(sides[side]))
        elif any(node in self._computing[side] for node in sides[side]):
            self._add(sides[0], sides[1], Findings([blame.change]))
        else:
            change = blame.change._replace(kind="wiring", name="input")
            self._add(_nodes(blame.reader.left), _nodes(blame.reader.right), Findings([change]))

    def _add_leftovers(self) -> None:
        """Reports the vertices that have no counterpart, as replaced, removed or added."""
        groups, bypassed = self._edges.groups, self._edges.bypassed
        sides = [
            [
                v
                for v in graph.vertices
                if (v not in groups or v in bypassed) and v.node and v.family not in ("input", "unwritten")
            ]
            for graph in self._graphs
        ]
        replaced: set[Vertex] = set()
        for ours, theirs in replacements(sides[0], sides[1], groups):
            replaced.update(ours, theirs)
            is_unknown = self._edges.is_converted and any(vertex.is_opaque for vertex in (*ours, *theirs))
            change = Change("op", "operator", vertex_text(ours), vertex_text(theirs))
            self._add(_nodes(ours), _nodes(theirs), None if is_unknown else Findings([change]))
        for side, vertices in enumerate(sides):
            owned = [vertex for vertex in vertices if any(node in self._owners[side] for node in vertex.nodes)]
            for vertex in (vertex for vertex in owned if vertex not in replaced):
                name = "activation" if vertex.family == "activation" else "operation"
                change = Change("attribute", name, *(vertex_text([vertex]), "none")[:: -1 if side else 1])
                self._add_to_side(side, vertex.nodes, Findings([change]))
            for vertex in vertices:
                # The other format may have expressed this layer as moves, which leave no vertex to pair it with.
                may_move = (
                    vertex.is_opaque
                    and self._edges.is_converted
                    and vertex.nodes[0].kind in kinds.MOVES | kinds.RESHAPES
                )
                for node in vertex.nodes:
                    if node not in self._owners[side] and not may_move:
                        self.lone[side][node] = None

    def _pair_the_rest(self) -> None:
        """Pairs the layers that only hold, copy or convert data, by the match that comes before or after them."""
        rests = [
            [node for node in graph.positions if node not in owners and node not in lone]
            for graph, owners, lone in zip(self._graphs, self._owners, self.lone, strict=True)
        ]
        by_place: dict[Hashable, tuple[list[Node], list[Node]]] = {}
        for side, nodes in enumerate(rests):
            places = _places(nodes, self._owners[side])
            for node in nodes:
                by_place.setdefault((node.kind, places.get(node)), ([], []))[side].append(node)
        for ours, theirs in by_place.values():
            for a, b in zip(ours, theirs, strict=False):
                self._add([a], [b])
        for side, graph in enumerate(self._graphs):
            for node in graph.inexact:
                is_used = node in self._computing[side] or any(value.consumers for value in node.outputs)
                if node not in self._owners[side] and node not in self.lone[side] and is_used:
                    self._add_to_side(side, [node])

    def _join_calls(self) -> None:
        """Merges the matches of the same layer in several calls of a function, so that one edit is one difference."""
        firsts: dict[Hashable, Node] = {}
        for draft in [draft for draft in self._drafts if draft.changes and draft.left and not draft.merged_into]:
            node = draft.left[0]
            if node.graph and node.graph.parent and node.graph.parent.kind == "call":
                first = firsts.setdefault((node.graph.parent.op, node.graph.name, node.index, *draft.changes), node)
                self._add([first, node], [])

    def _finished(self, progress: Progress) -> list[Draft]:
        left, right = self._graphs
        drafts = []
        for draft in progress(self._drafts, len(self._drafts), "Comparing weights"):
            if draft.merged_into is None:
                if len(draft.left) + len(draft.right) > 2:
                    draft.left.sort(key=left.positions.__getitem__)
                    draft.right.sort(key=right.positions.__getitem__)
                compare_as_stated(draft, draft.left, draft.right, self._graphs)
                if len(draft.changes) > 1:
                    draft.changes = list(dict.fromkeys(draft.changes))
                if (draft.left and draft.right) or not draft.is_equal or draft.weights:
                    drafts.append(draft)
        return drafts


def _nodes(vertices: Iterable[Vertex]) -> list[Node]:
    return [node for vertex in vertices for node in vertex.nodes]


def _places(nodes: Sequence[Node], owners: dict[Node, Draft]) -> dict[Node, Hashable]:
    places: dict[Node, Hashable] = {}
    for node in nodes:
        if (
            node.inputs
            and (producer := node.inputs[0].producer)
            and (place := owners.get(producer) or places.get(producer))
        ):
            places[node] = place
    for node in reversed(nodes):
        reader = next((reader for value in node.outputs for reader in value.consumers), None)
        if node not in places and reader and (place := owners.get(reader) or places.get(reader)):
            places[node] = "before", place if reader in owners else place[1] if isinstance(place, tuple) else place
    return places
