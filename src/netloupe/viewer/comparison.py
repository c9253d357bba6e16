"""Two models and their diff, as the rows that the panes of a diff list."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netloupe.advice import without_options
from netloupe.analysis.diff import Diff, Match
from netloupe.model import Model, Node
from netloupe.render.diff_summary import diff_summary
from netloupe.render.folding import Folds
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.comparison import Verdict


class Row(NamedTuple):
    verdict: Verdict
    match: Match


class Comparison:
    """Two open models and their diff, as a list of rows. Every layer of both models is in a row."""

    def __init__(self, left: Model, right: Model, result: Diff) -> None:
        self.sides = OpenModel("0", left, {}), OpenModel("1", right, {})
        self.result = result
        self._paths = [*left.files, *right.files]
        # The page has its own wording for the "Result" line.
        self.summary = [
            (label, self.in_page_words(text))
            for label, text in diff_summary(result).items()
            if text and label != "Result"
        ]
        self.rows = _in_order(list(_rows(result, left)), left, right)
        firsts = (id for id, row in enumerate(self.rows) if result.first and _is_row_of(row.match, result.first))
        self.first = next(firsts, None)
        ids = {row.match: id for id, row in enumerate(self.rows)}
        self.moved: dict[int, str] = {}
        """For each row whose weights differ between two checkpoints, the size of the change. Largest first."""
        for movement in result.moved:
            self.moved.setdefault(ids[movement.match], movement.amount)
        self.opening = self._opening_row() if left.semantics and right.semantics else next(iter(self.moved), self.first)

    def _opening_row(self) -> int | None:
        """The row to select at first: the one that loses most accuracy or, if that loss is normal, the first change."""
        ranking = self.result.run.ranking if self.result.run else ()
        worst = next((id for id, row in enumerate(self.rows) if row.match in ranking[:1]), None)
        if worst is None or (self.first is not None and not _is_suspect(ranking[0])):
            return self.first
        return worst

    def in_page_words(self, text: str) -> str:
        """A message without command-line options, and without the models' folders, since a page may be shared."""
        for path in self._paths if text else ():
            text = text.replace(str(path), path.name)
        return without_options(text)

    def first_folds(self) -> list[Folds]:
        """Each pane's initial folds. Both graphs are folded if both are large, except around the initial row."""
        graphs = [side.graph() for side in self.sides]
        if not all(shown.groups.default_folded for shown in graphs):
            return [Folds("none"), Folds("none")]
        return [
            Folds("auto").opening(self._groups_around_opening(shown, side), shown.groups)
            for side, shown in enumerate(graphs)
        ]

    def _groups_around_opening(self, shown: OpenGraph, side: int) -> set[int]:
        """The groups around the initial row. If this side lacks the layer, the groups that hold both its neighbours."""
        if self.opening is None:
            return set()
        layers = [(match.left, match.right)[side] for _, match in self.rows]
        grouping = shown.groups

        def around_first_of(candidates: list[Sequence[Node]]) -> set[int]:
            nodes = [node for node in next(filter(None, candidates), ()) if node.graph is shown.graph]
            return {group for node in nodes for group in grouping.lineage(grouping.node_groups[node.index])}

        return around_first_of(layers[self.opening :: -1]) & around_first_of(layers[self.opening :])


def _is_row_of(match: Match, first: Match) -> bool:
    """Whether `match` is the row for `first`. An added or removed layer has no shared `Match`, so layers are
    compared.
    """
    layers = [*first.left, *first.right]
    return match is first or (not first.changes and bool(layers) and [*match.left, *match.right] == layers)


def _is_suspect(match: Match) -> bool:
    return match.accuracy is not None and match.accuracy.is_suspect


def _verdict_of(match: Match) -> Verdict:
    if match.changes:
        return "changed"
    if _is_suspect(match):
        return "suspect"
    if match.uncompared:
        return "unchecked"
    return "fused" if match.left and match.right and len(match.left) != len(match.right) else "same"


def _rows(result: Diff, left: Model) -> Iterator[Row]:
    yield from (Row(_verdict_of(match), match) for match in result.matches)
    yield from (Row("removed", Match([node], [])) for node in result.removed)
    yield from (Row("added", Match([], [node])) for node in result.added)
    ours = set(left.graphs)
    for node in result.seen_through:
        yield Row("ignored", Match([node], []) if node.graph in ours else Match([], [node]))


def _in_order(rows: list[Row], left: Model, right: Model) -> list[Row]:
    """Sort rows in the left model's order. A layer that only the right model has follows the last match before it.

    Rows without layers come first if they are about inputs, and otherwise last.
    """
    graphs = {graph: place for place, graph in enumerate(dict.fromkeys([left.graph, *left.graphs]))}

    def place_of(node: Node) -> tuple[int, int]:
        return graphs[node.graph] if node.graph else 0, node.index

    places = {node: place_of(match.left[0]) for _, match in rows if match.left for node in match.right}
    for graph in {node.graph for _, match in rows for node in match.right if node.graph}:
        last = (
            next(
                (places[node][0] for node in graph.nodes if node in places), 0 if graph is right.graph else len(graphs)
            ),
            -1,
        )
        for node in graph.nodes:
            last = places.setdefault(node, last)

    inputs = set(left.graph.inputs)

    def key(row: Row) -> tuple[int, ...]:
        ours, theirs = row.match.left, row.match.right
        if ours or theirs:
            return (*place_of(ours[0]), -1) if ours else (*places[theirs[0]], theirs[0].index)
        is_input = any(pair.left in inputs for pair in row.match.outputs)
        return (-1,) if is_input else (len(graphs) + 1,)

    return sorted(rows, key=key)
