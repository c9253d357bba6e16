"""The search language. web/src/ui/search/query.ts implements it too; tests/analysis/query_vectors.json tests both."""

from __future__ import annotations

from itertools import islice

from netloupe.analysis.query.fields import Fields, fields_of
from netloupe.analysis.query.matching import select_in_graphs
from netloupe.analysis.query.syntax import QueryError, parse
from netloupe.model import Graph, Model, Node

__all__ = ["Fields", "QueryError", "fields_of", "parse", "search_with_subgraphs", "select_in_graphs"]


def search_with_subgraphs(text: str, model: Model, graph: Graph | None = None) -> dict[Graph, list[Node]]:
    """The layers that match a query such as `op:Convolution stride=2`.

    First come those of a graph, by default the main one, then those of each body and function that it calls.

    Raises:
        QueryError: The query makes no sense. The message says why.
    """
    terms = parse(text)
    graphs = (graph or model.graph).with_bodies()
    # One pass for all graphs, so that layers with equal attributes share the work.
    fields = fields_of(node for each in graphs for node in each.nodes)
    found = select_in_graphs(terms, (islice(fields, len(each.nodes)) for each in graphs))
    return {each: [each.nodes[index] for index in indices] for each, indices in zip(graphs, found, strict=True)}
