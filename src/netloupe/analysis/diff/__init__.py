"""What differs between two models, in one format or across a conversion. docs/diff.md describes the method."""

from __future__ import annotations

from netloupe.analysis.diff.comparison import GraphComparison
from netloupe.analysis.diff.result import Change, Diff, Match, WeightComparison
from netloupe.catalog import kinds
from netloupe.model import Graph, Model

__all__ = ["Change", "Diff", "Match", "WeightComparison", "diff"]


def diff(left: Model, right: Model) -> Diff:
    """Match the layers of two models' main graphs, and of their bodies, and tell what has changed."""
    is_converted = left.format != right.format or _layouts_differ(left.graph, right.graph)
    pairs = [(left.graph, right.graph)]
    seen = {left.graph}
    parts = []
    for graphs in pairs:
        parts.append(GraphComparison(left, right, graphs, is_converted).result())
        for match in parts[-1].matches:
            if not is_converted and len(match.left) == len(match.right) == 1:
                for bodies in zip(match.left[0].subgraphs.values(), match.right[0].subgraphs.values(), strict=False):
                    if bodies[0] not in seen:
                        seen.add(bodies[0])
                        pairs.append(bodies)
    return Diff(
        [match for part in parts for match in part.matches],
        [node for part in parts for node in part.removed],
        [node for part in parts for node in part.added],
        next((part.first for part in parts if part.first), None),
        [node for part in parts for node in part.seen_through],
    )


def _layouts_differ(left: Graph, right: Graph) -> bool:
    """Whether one has its channels first and the other last."""
    ours, theirs = (
        {
            value.axes[-1:] == "c"
            for node in graph.nodes
            if node.kind in kinds.PRODUCTS
            for value in node.outputs
            if value.axes
        }
        for graph in (left, right)
    )
    return bool(ours and theirs) and ours.isdisjoint(theirs)
