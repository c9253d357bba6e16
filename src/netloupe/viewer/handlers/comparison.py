"""The requests behind the two panes of a diff."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.analysis.diff import Match, WeightComparison
from netloupe.model import Node, Tensor, Value, format_shape
from netloupe.model.text import attribute_text, is_default
from netloupe.render.theme import colour_key
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.handlers.accuracy import accuracy_details, decibels, ratios, run_overview
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MAX_LINKS, node_name
from netloupe.viewer.open_graph import OpenGraph, pick
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.comparison import (
    ChangeRow,
    ComparisonOverview,
    MatchDetails,
    MatchedLayer,
    Pane,
    Row,
    RowId,
    Verdict,
    WeightRow,
)
from netloupe.viewer.replies import RequestError

_MAX_OUTPUTS = 4


def _comparison(call: Call[Address]) -> Comparison:
    if call.workspace.comparison is None:
        raise RequestError("No two models are being compared.")
    return call.workspace.comparison


def overview(call: Call[Address]) -> ComparisonOverview:
    compared = _comparison(call)
    graphs = [side.graph() for side in compared.sides]
    left, right = (
        Pane(side.id, shown.id, folds)
        for side, shown, folds in zip(compared.sides, graphs, compared.first_folds(), strict=True)
    )
    rows = [_row(*row, compared.moved.get(id, ""), *graphs) for id, row in enumerate(compared.rows)]
    result = compared.result
    return ComparisonOverview(
        sides=(left, right),
        rows=rows,
        first=compared.first,
        opening=compared.opening,
        moved=list(compared.moved),
        verdict=result.verdict,
        summary=compared.summary,
        notes=[compared.in_page_words(note) for note in (*result.notes, *(result.run.notes if result.run else ()))],
        run=run_overview(result.run, compared) if result.run else None,
    )


def _row(verdict: Verdict, matched: Match, moved: str, left: OpenGraph, right: OpenGraph) -> Row:
    def cells(shown: OpenGraph, nodes: Sequence[Node]) -> tuple[int | None, list[int], str, str]:
        graph = shown.graph_id(nodes[0].graph) if nodes and nodes[0].graph else None
        name = node_name(nodes[0]) if nodes else ""
        drawn_together = [node.index for node in nodes if node.graph is nodes[0].graph]
        return graph, drawn_together, name, " + ".join(node.op for node in nodes)

    ours, theirs = cells(left, matched.left), cells(right, matched.right)
    return Row(
        verdict=verdict,
        graphs=(ours[0], theirs[0]),
        nodes=(ours[1], theirs[1]),
        names=(ours[2], theirs[2]) if matched.left or matched.right else _names_without_layers(matched),
        ops=(ours[3], theirs[3]),
        changes=[*dict.fromkeys(change.name for change in matched.changes[:MAX_LINKS])],
        unchecked=matched.uncompared_part if matched.uncompared else "",
        ratios=ratios(matched.accuracy) if matched.accuracy else None,
        moved=moved,
    )


def _names_without_layers(matched: Match) -> tuple[str, str]:
    """The names for a match without layers: those of the input, output or weight that it is about, if any."""
    for pair in (*matched.outputs, *matched.inputs):
        return pair.left.name, pair.right.name
    name = matched.weights[0].name if len(matched.weights) == 1 else ""
    return name, name


def match(call: Call[RowId]) -> MatchDetails:
    compared = _comparison(call)
    matched = pick(compared.rows, call.params.row, "match").match
    return MatchDetails(
        layers=([_layer(node) for node in matched.left], [_layer(node) for node in matched.right]),
        changes=[ChangeRow(*change) for change in matched.changes],
        weights=[_weights(each) for each in matched.weights],
        uncompared=compared.in_page_words(matched.uncompared),
        accuracy=accuracy_details(matched.accuracy, matched.changes, compared) if matched.accuracy else None,
    )


def _layer(node: Node) -> MatchedLayer:
    facts = [(name, attribute_text(node, name)) for name in node.attributes if not is_default(node, name)]
    facts += [("fused activation", node.activation)] if node.activation else []
    facts += [(tensor.label, _type_text(tensor)) for tensor in node.weights[:MAX_LINKS]]
    facts += [("output", _type_text(value)) for value in node.outputs[:_MAX_OUTPUTS] if not value.absent]
    return MatchedLayer(node_name(node), node.op, colour_key(node), facts)


def _type_text(typed: Value | Tensor) -> str:
    """The element type and shape. Brackets keep the shape from being mistaken for an attribute's value."""
    return f"{typed.dtype or ''} [{format_shape(typed.shape)}]".lstrip()


def _weights(compared: WeightComparison) -> WeightRow:
    return WeightRow(
        name=compared.name,
        types=(compared.left_dtype, compared.right_dtype),
        difference=f"{compared.max_difference:.3g}",
        tolerance=f"{compared.tolerance:.2g}",
        snr=decibels(compared.snr),
        is_changed=compared.is_changed,
    )
