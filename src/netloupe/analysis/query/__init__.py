"""The search language. web/src/ui/search/query.ts is its twin; both answer to tests/analysis/query_vectors.json."""

from __future__ import annotations

from netloupe.analysis.query.fields import Fields, fields_of
from netloupe.analysis.query.matching import select
from netloupe.analysis.query.syntax import QueryError, parse
from netloupe.model import Graph, Model, Node

__all__ = ["Fields", "QueryError", "fields_of", "parse", "search", "select"]


def search(text: str, model: Model, graph: Graph | None = None) -> list[Node]:
    """The layers of a graph, by default the main one, that match a query such as `op:Convolution stride=2`.

    Raises:
        QueryError: The query makes no sense. The message says why.
    """
    nodes = (graph or model.graph).nodes
    return [nodes[index] for index in select(parse(text), fields_of(nodes, model))]
