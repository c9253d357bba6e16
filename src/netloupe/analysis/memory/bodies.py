"""What the values inside subgraphs can add to a graph's peak memory."""

from __future__ import annotations

from netloupe.analysis.memory.usage import peak_memory
from netloupe.model import Graph
from netloupe.model.facts import Table
from netloupe.ops import Lowered
from netloupe.ops.lowered import Body


def bodies_memory_bound(graph: Graph) -> int | None:
    """The most bytes that the values inside subgraphs can add to `peak_memory`; `None` if that is not known."""
    return _bodies_bound(graph, graph.analyse(), {})


def _bodies_bound(graph: Graph, table: Table[Lowered], known: dict[Table[Lowered], int | None]) -> int | None:
    most = 0
    for node, lowered in zip(graph.nodes, table.layers, strict=False):
        if node.subgraphs and not lowered.bodies:
            return None
        for _, body in lowered.bodies:
            if body.runs == "never":
                continue
            if body.table not in known:
                own, inner = _body_peak(body), _bodies_bound(body.graph, body.table, known)
                known[body.table] = None if own is None or inner is None else own + inner
            if (nbytes := known[body.table]) is None:
                return None
            most = max(most, nbytes)
    return most


def _body_peak(body: Body) -> int | None:
    """A body's peak memory. Only its first caller has a timeline; for others, all values count as alive at once."""
    if body.table.facts == body.graph.table.facts:
        peak = peak_memory(body.graph)
        return peak.nbytes if peak.is_complete else None
    sizes = [fact.nbytes for value, fact in body.table.facts.items() if value.constant is None and not value.absent]
    return None if None in sizes else sum(filter(None, sizes))
