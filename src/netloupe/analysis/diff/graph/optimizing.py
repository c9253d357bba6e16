"""Applies a converter's whole-graph optimisations to both graphs, for when only one model has been optimised."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.arithmetic import canonical_arithmetic, opposite_comparison
from netloupe.analysis.diff.graph.following import through
from netloupe.analysis.diff.graph.idioms import merge_branching_activations
from netloupe.analysis.diff.graph.joining import join_slices
from netloupe.analysis.diff.graph.rewriting import Rule, rewrite
from netloupe.analysis.diff.graph.vertices import Edge, Move, Operand, OperationGraph, Vertex, live_vertices
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact

_REPEATABLE = (
    *(ops.Activation, ops.Clip, ops.Unary, ops.Binary, ops.Cast),
    *(ops.Conv, ops.Dense, ops.Pad, ops.Pool, ops.AdaptivePool, ops.Reduce, ops.LayerNorm),
)
"""The operations whose duplicates can be merged, because their results depend only on their inputs."""
_REPEATING = (("asymmetric", "floor"), ("half_pixel", "round_prefer_floor"), ("half_pixel", "round_prefer_ceil"))
"""The conventions under which a nearest resize by a whole factor repeats each element that many times."""
_RULES: dict[str, Rule] = {"binary": canonical_arithmetic, "activation": opposite_comparison, "concat": join_slices}
_MAX_JOINED = 256
_MAX_ALIKE = 4


def optimize_both(*graphs: OperationGraph) -> bool:
    """Optimises the graphs, and returns whether either changed. Duplicates stay if both graphs have equally many."""
    counts = [len(graph.vertices) for graph in graphs]
    for graph in graphs:
        if merge_branching_activations(graph.vertices):
            graph.vertices = live_vertices(graph.vertices)
    rewritten = [rewrite(graph, family, rule) for graph in graphs for family, rule in _RULES.items()]
    repeats = [_repeated(graph) for graph in graphs]
    for graph, own in zip(graphs, repeats, strict=True) if len(repeats[0]) != len(repeats[1]) else ():
        _merge_repeated(graph, own)
        graph.vertices = live_vertices(graph.vertices)
    for graph in graphs if _lacks_resizes(*graphs) or _lacks_resizes(*graphs[::-1]) else ():
        _resizes_as_moves(graph)
        graph.vertices = live_vertices(graph.vertices)
    concats = [_nested_concats(graph) for graph in graphs]
    for graph, outer in zip(graphs, concats, strict=True) if len(concats[0]) != len(concats[1]) else ():
        _flatten_concats(outer)
        graph.vertices = live_vertices(graph.vertices)
    turned = [_transpose_product(graph, v) for graph in graphs for v in graph.vertices if isinstance(v.op, ops.MatMul)]
    return any(turned) or any(rewritten) or counts != [len(graph.vertices) for graph in graphs]


def _transpose_product(graph: OperationGraph, product: Vertex) -> bool:
    """Rewrites (A × B)ᵀ as Bᵀ × Aᵀ. TFLite's converter computes Keras's attention scores as (A × B)ᵀ."""
    results = [edge for reader in product.readers for edge in reader.edges if edge.source is product]
    rank = len(product.outputs[0].shape or ())
    swap = ops.Transpose((*range(rank - 2), rank - 1, rank - 2))
    if [[move.op for move in edge.moves] for edge in results] != [[swap]] or rank < 2:
        return False
    if [len(x.fact.shape or ()) for x in product.edges] != [rank] * 2:
        return False
    (result,), swapped = results, list[Operand]()
    for x in product.edges[::-1]:
        (fact,) = swap.infer(x.fact).outputs
        swapped.append(replace(x, fact=fact, moves=(*x.moves, Move(swap, 0, result.moves[0].node, x.fact, fact))))
    product.read([*swapped, *product.operands[2:]])
    product.outputs, result.moves = [result.fact], ()
    graph.forget_results(product, kept=results)
    return True


def _repeated(graph: OperationGraph) -> dict[Vertex, Vertex]:
    """Finds common subexpressions: maps each vertex that duplicates an earlier one to that earlier vertex."""
    firsts: dict[Hashable, list[Vertex]] = {}
    repeats: dict[Vertex, Vertex] = {}

    def value(x: Operand) -> Hashable:
        if not isinstance(x, Edge):
            return x and (x.shape, x.scalar())
        return repeats.get(x.source, x.source), x.port, x.roundings, x.codes, *(move[:2] for move in x.moves)

    for vertex in graph.vertices:
        is_whole = not vertex.steps or isinstance(vertex.op, ops.LayerNorm)
        if isinstance(vertex.op, _REPEATABLE) and is_whole and graph.inexact.keys().isdisjoint(vertex.nodes):
            alike = firsts.setdefault((vertex.op, *map(value, vertex.operands)), [])
            if first := next((each for each in alike if all(map(_are_equal, each.constants, vertex.constants))), None):
                repeats[vertex] = first
            elif len(alike) < _MAX_ALIKE:
                alike.append(vertex)
    return repeats


def _are_equal(left: Constant, right: Constant) -> bool:
    try:
        return left is right or bool((left.load().array == right.load().array).all())
    except IncomparableError:
        return False


def _merge_repeated(graph: OperationGraph, repeats: dict[Vertex, Vertex]) -> None:
    """Redirects the readers of each duplicate to the original, which leaves the duplicate dead."""
    for x in _all_edges(graph):
        x.source = repeats.get(x.source, x.source)


def _lacks_resizes(graph: OperationGraph, other: OperationGraph) -> bool:
    """Whether `graph` has fewer resizes than `other`, and may upsample by tiling instead, as Keras 3 does."""
    ours, theirs = (sum(isinstance(v.op, ops.Resize) for v in each.vertices) for each in (graph, other))
    moves = (move for vertex in graph.vertices for edge in vertex.edges for move in edge.moves)
    return ours < theirs and any(isinstance(move.op, ops.Tile | ops.Expand) for move in moves)


def _resizes_as_moves(graph: OperationGraph) -> None:
    """Replaces each resize that only repeats elements with moves, which leaves the resize dead."""
    repeating = {vertex: moves for vertex in graph.vertices if (moves := _repetition(vertex))}
    for x in _all_edges(graph):
        # Past the limit the resize is kept, so that a long chain of resizes does not take quadratic time.
        if x.source in repeating and len((given := x.source.edges[0]).moves) < _MAX_JOINED:
            direct = through(x, replace(given, moves=given.moves + repeating[x.source]))
            x.source, x.port, x.moves, x.roundings = direct.source, direct.port, direct.moves, direct.roundings


def _repetition(vertex: Vertex) -> tuple[Move, ...]:
    op = vertex.op
    if not (isinstance(op, ops.Resize) and op.mode == "nearest" and vertex.node and vertex.edges):
        return ()
    fact, result = vertex.edges[0].fact, vertex.outputs[0]
    before, after = known_sizes(fact.shape), known_sizes(result.shape)
    is_even = (op.coordinates, op.nearest_rounding) in _REPEATING and not any(scale % 1 for scale in op.scales)
    if not (is_even and before and after) or any(map(operator.mod, after, before)):
        return ()
    single = tuple(size for old in before for size in (old, 1))
    copies = tuple(size for old, new in zip(before, after, strict=True) for size in (old, new // old))
    steps = ops.Reshape(single), ops.Expand(copies), ops.Reshape(after)
    facts = itertools.pairwise((fact, Fact(single, fact.dtype), Fact(copies, fact.dtype), result))
    return tuple(Move(step, 0, vertex.node, *ends) for step, ends in zip(steps, facts, strict=True))


def _all_edges(graph: OperationGraph) -> list[Edge]:
    """Every edge of the graph: first the vertices' operands, in order, then the edges of the model's values."""
    read = (edge for vertex in graph.vertices for edge in vertex.edges)
    return [*read, *(x for x in graph.operands.values() if isinstance(x, Edge))]


def _nested_concats(graph: OperationGraph) -> list[Vertex]:
    """The concatenations that take in the whole result of another along the same axis."""
    return [
        vertex
        for vertex in graph.vertices
        if isinstance(vertex.op, ops.Concat) and any(_is_inner(x, vertex) for x in vertex.edges)
    ]


def _flatten_concats(concats: Sequence[Vertex]) -> None:
    """Gives each of these concatenations the operands of those nested in it, which leaves the nested ones dead."""
    for outer in concats:
        operands: list[Operand] = []
        steps: list[Vertex] = []
        for x in outer.operands:
            if isinstance(x, Edge) and _is_inner(x, outer) and len(x.source.operands) <= _MAX_JOINED:
                parts = x.source.operands
                operands += (replace(through(x, y), fact=y.fact) if isinstance(y, Edge) else y for y in parts)
                steps += x.source.steps or [x.source]
            else:
                operands.append(x)
        outer.steps = [*steps, replace(outer, readers=[])]
        outer.read(operands)


def _is_inner(x: Edge, outer: Vertex) -> bool:
    inner, rank = x.source.op, len(x.fact.shape or ())
    if not (isinstance(inner, ops.Concat) and isinstance(outer.op, ops.Concat) and rank):
        return False
    return (inner.axis - outer.op.axis) % rank == 0 and len(x.source.readers) == 1 and not (x.moves or x.codes)
