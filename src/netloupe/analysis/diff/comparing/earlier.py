"""Folds a scale and a shift into the dense layers after them, as converters do with those of a layer norm.

The scale and the shift may have other readers, such as a residual sum, for which the converter keeps them.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import affine_of_run
from netloupe.analysis.diff.comparing.edges import EdgeChecker
from netloupe.analysis.diff.comparing.linear import Folded, folded_weights
from netloupe.analysis.diff.graph.following import keeps_last_axis, through
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.result import IncomparableError

_MAX_FOLDED = 4


def with_earlier_folded(dense: Vertex, edges: EdgeChecker) -> tuple[Vertex, list[Vertex]] | None:
    """Returns a copy of a dense layer with the affine vertices before it folded in, and those vertices."""
    run: list[Vertex] = []
    edge = dense.edges[0]
    while edge.source.family == "affine" and not edge.source.is_opaque:
        if len(run) == _MAX_FOLDED:
            return None
        run.insert(0, edge.source)
        edge = through(edge, edge.source.edges[0])
    # A vertex that is already grouped with its source can't be taken out of that group.
    source = edges.groups.get(edge.source)
    if not run or (source and any(edges.groups.get(vertex) is source for vertex in run)):
        return None
    if not keeps_last_axis(edge.moves[len(run[0].edges[0].moves) :]):
        return None
    try:
        kernel, bias = folded_weights(Folded(dense, before=affine_of_run(run)))
    except IncomparableError:
        return None
    return replace(dense, op=ops.Dense("oi"), operands=[edge, kernel, bias], edges=[edge]), run


def replace_with_folded(dense: Vertex, folded: Vertex, run: Sequence[Vertex]) -> list[Vertex]:
    """Replaces a dense layer's operation and operands by its folded copy's. Returns the run's newly dead vertices."""
    dense.op = folded.op
    dense.read(folded.operands)
    dense.edges[0].source.readers.append(dense)
    unread = []
    for reader, vertex in itertools.pairwise([dense, *run[::-1], dense.edges[0].source]):
        vertex.readers.remove(reader)
        if vertex.readers:
            break
        unread.append(vertex)
    return unread[::-1]
