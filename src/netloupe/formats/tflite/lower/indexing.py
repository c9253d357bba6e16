"""Operators that look rows up, or write diagonals."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.lower.indexing import diagonal_matrix, set_diagonal
from netloupe.dialects.tensorflow.operands import sizes_at
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Gather, Layer, Slice, Slot, Span, Unary, compose
from netloupe.ops.compose import align, divide_unless_zero, filled
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("look_up")
def look_up(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Look up rows in the table, the last input.

    A hash table also has keys, and a second output that marks the hits.
    """
    keys, table = layer.input(0), layer.input(max(layer.input_count - 1, 1))
    found = Fact(with_rank(keys.shape, 1), "uint8")
    rows = graph.add(Gather(), table, keys if keys.shape else graph.unknown(keys, found.shape))
    return [rows] if layer.kind == "embedding" else [rows, *graph.opaque("it looks keys up in a table", [keys], found)]


@lowers("look_up_bags")
def look_up_bags(layer: Layer, graph: Builder) -> Slot:
    """Look up rows and combine each bag of them. The last axis of the sparse ids runs over a bag's members."""
    (ids, indices, _, factors, table), bags = map(layer.input, range(5)), sizes_at(layer, 2)[:-1]
    if None in bags or not bags:
        return graph.opaque(COMPUTED_SIZES, [table], Fact((*bags, *table.known_shape[1:]), table.dtype))[0]
    places = graph.add(Slice((Span(1, 0, len(bags)),)), indices)

    def summed(members: Slot, rest: Sequence[Dim]) -> Slot:
        return compose.scatter(graph, filled(graph, (*bags, *rest), 0, table.dtype), places, members, reduction="add")

    weighted = graph.binary("mul", graph.add(Gather(), table, ids), align(graph, factors, table.rank, 0))
    result, power = (
        summed(weighted, table.known_shape[1:]),
        layer.choice("combiner", {"SUM": 0, "MEAN": 1, "SQRTN": 2}, 0),
    )
    if not power:
        return result
    divisor = (
        summed(factors, ()) if power == 1 else graph.add(Unary("sqrt"), summed(graph.add(Unary("square"), factors), ()))
    )
    return divide_unless_zero(graph, result, align(graph, divisor, result.rank, 0))


@lowers("matrix_diag")
def matrix_diag(layer: Layer, graph: Builder) -> Slot:
    return diagonal_matrix(graph, layer.input())


@lowers("matrix_set_diag")
def matrix_set_diag(layer: Layer, graph: Builder) -> Slot:
    return set_diagonal(graph, layer.input(0), layer.input(1))
