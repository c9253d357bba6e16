"""The requests behind the two panes of a diff. web/src/diff/answers.ts describes each answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from netloupe.analysis.diff import Diff, Match, WeightComparison
from netloupe.model import Model, Node, Tensor, Value, format_shape
from netloupe.model.text import attribute_text, is_default
from netloupe.render.folding import Folds
from netloupe.render.theme import colour_key
from netloupe.viewer.calls import Call, Handler, RequestError
from netloupe.viewer.details.links import MOST_LINKS, Answer, node_name
from netloupe.viewer.opened import OpenGraph
from netloupe.viewer.session import Session

Verdict = Literal["changed", "removed", "added", "fused", "same", "ignored"]

_MOST_OUTPUTS = 4


class Row(NamedTuple):
    verdict: Verdict
    match: Match


class Comparison:
    """Two models open in a session, and their diff as one list in which every layer has a row."""

    def __init__(self, left: Model, right: Model, result: Diff, summary: Mapping[str, str]) -> None:
        self.session = Session()
        self.session.comparison = self
        self.sides = self.session.open(left), self.session.open(right)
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


def _comparison(call: Call) -> Comparison:
    if call.session.comparison is None:
        raise RequestError("No two models are being compared.")
    return call.session.comparison


def comparison(call: Call) -> Answer:
    compared = _comparison(call)
    graphs = [side.graph() for side in compared.sides]
    return {
        "sides": [
            {"model": side.id, "graph": shown.id, "folds": folds}
            for side, shown, folds in zip(compared.sides, graphs, compared.first_folds(), strict=True)
        ],
        "rows": [_row(row, graphs) for row in compared.rows],
        "first": compared.first,
        "summary": compared.summary,
    }


def _row(row: Row, graphs: list[OpenGraph]) -> Answer:
    match = row.match
    sides = match.left, match.right
    return {
        "verdict": row.verdict,
        "graphs": [
            shown.graph_id(nodes[0].graph) if nodes and nodes[0].graph else None
            for shown, nodes in zip(graphs, sides, strict=True)
        ],
        "nodes": [[node.index for node in nodes] for nodes in sides],
        "names": [node_name(nodes[0]) if nodes else "" for nodes in sides],
        "ops": [" + ".join(node.op for node in nodes) for nodes in sides],
        "changes": [*dict.fromkeys(change.name for change in match.changes[:MOST_LINKS])],
    }


class _RowId(Struct):
    row: int


def details(call: Call) -> Answer:
    rows, id = _comparison(call).rows, call.params(_RowId).row
    if not 0 <= id < len(rows):
        raise RequestError(f"there is no match {id}")
    match = rows[id].match
    return {
        "layers": [[_layer(node) for node in nodes] for nodes in (match.left, match.right)],
        "changes": [change._asdict() for change in match.changes],
        "weights": [_weights(each) for each in match.weights],
        "uncompared": match.uncompared,
    }


def _layer(node: Node) -> Answer:
    facts = [(name, attribute_text(node, name)) for name in node.attributes if not is_default(node, name)]
    facts += [("fused activation", node.activation)] if node.activation else []
    facts += [(tensor.label, _type_text(tensor)) for tensor in node.weights[:MOST_LINKS]]
    facts += [("output", _type_text(value)) for value in node.outputs[:_MOST_OUTPUTS] if not value.absent]
    return {"name": node_name(node), "op": node.op, "colour": colour_key(node), "facts": facts}


def _type_text(typed: Value | Tensor) -> str:
    """In brackets, so that among attributes a shape is not taken for a value."""
    return f"{typed.dtype or ''} [{format_shape(typed.shape)}]".lstrip()


def _weights(compared: WeightComparison) -> Answer:
    """As text, since JSON has no infinity."""
    snr = "exact" if compared.snr == math.inf else f"{compared.snr:.1f} dB" if math.isfinite(compared.snr) else "none"
    return {
        "name": compared.name,
        "types": [compared.left_dtype, compared.right_dtype],
        "difference": f"{compared.max_difference:.3g}",
        "tolerance": f"{compared.tolerance:.2g}",
        "snr": snr,
        "isChanged": compared.is_changed,
    }


REQUESTS: Mapping[str, Handler] = {"comparison": comparison, "match": details}
