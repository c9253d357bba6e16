"""Two models and their diff, as the rows that the panes of a diff list."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from netloupe.analysis.diff import Diff, Match
from netloupe.model import Model, Node
from netloupe.render.folding import Folds
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.comparison import Verdict


class Row(NamedTuple):
    verdict: Verdict
    match: Match


class Comparison:
    """Every layer of both models has a row."""

    def __init__(self, left: Model, right: Model, result: Diff, summary: Mapping[str, str]) -> None:
        self.sides = OpenModel("0", left, {}), OpenModel("1", right, {})
        self.summary = [(label, text) for label, text in summary.items() if text]
        self.rows = _in_order(list(_rows(result, left)), left)
        firsts = (id for id, row in enumerate(self.rows) if result.first and _is_alike(row.match, result.first))
        self.first = next(firsts, None)

    def first_folds(self) -> list[Folds]:
        """Folded if both are large, so that they look alike, and open round the place where they first part."""
        graphs = [side.graph() for side in self.sides]
        if not all(shown.groups.default_folded for shown in graphs):
            return [Folds("none"), Folds("none")]
        return [
            Folds("auto").opening(self._groups_round_first(shown, side), shown.groups)
            for side, shown in enumerate(graphs)
        ]

    def _groups_round_first(self, shown: OpenGraph, side: int) -> set[int]:
        """On the side that lacks a layer, those round the gap: they hold both the layer before it and the next."""
        if self.first is None:
            return set()
        layers = [(match.left, match.right)[side] for _, match in self.rows]
        grouping = shown.groups

        def round_first_of(candidates: list[Sequence[Node]]) -> set[int]:
            nodes = [node for node in next(filter(None, candidates), ()) if node.graph is shown.graph]
            return {group for node in nodes for group in grouping.lineage(grouping.node_groups[node.index])}

        return round_first_of(layers[self.first :: -1]) & round_first_of(layers[self.first :])


def _is_alike(match: Match, first: Match) -> bool:
    return match is first or (not first.changes and [*match.left, *match.right] == [*first.left, *first.right])


def _rows(result: Diff, left: Model) -> Iterator[Row]:
    for match in result.matches:
        is_fused = match.left and match.right and len(match.left) != len(match.right)
        yield Row("changed" if match.changes else "fused" if is_fused else "same", match)
    yield from (Row("removed", Match([node], [])) for node in result.removed)
    yield from (Row("added", Match([], [node])) for node in result.added)
    ours = set(left.graphs)
    for node in result.seen_through:
        yield Row("ignored", Match([node], []) if node.graph in ours else Match([], [node]))


def _in_order(rows: list[Row], left: Model) -> list[Row]:
    """That of the left model. What only the right one has follows the last layer before it that matches."""
    graphs = {graph: place for place, graph in enumerate(dict.fromkeys([left.graph, *left.graphs]))}

    def place_of(node: Node) -> tuple[int, int]:
        return graphs[node.graph] if node.graph else 0, node.index

    places = {node: place_of(match.left[0]) for _, match in rows if match.left for node in match.right}
    for graph in {node.graph for _, match in rows for node in match.right if node.graph}:
        last = next((places[node][0] for node in graph.nodes if node in places), 0), -1
        for node in graph.nodes:
            last = places.setdefault(node, last)

    def key(row: Row) -> tuple[int, ...]:
        ours, theirs = row.match.left, row.match.right
        return (*place_of(ours[0]), -1) if ours else (*places[theirs[0]], theirs[0].index) if theirs else (-1,)

    return sorted(rows, key=key)
