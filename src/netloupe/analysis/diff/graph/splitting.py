"""Splits a dense layer whose result is only read in slices into several dense layers.

Converters fuse the projections of queries, keys and values into one, or split them.
"""

from __future__ import annotations

from collections.abc import Container

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap, positions_by_axis
from netloupe.analysis.diff.elements.moves import Sizes, Take, known_sizes
from netloupe.analysis.diff.graph.following import map_after, moves_between
from netloupe.analysis.diff.graph.vertices import Edge, Move, Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact

_MAX_PARTS = 8


def split_dense_layers(vertices: list[Vertex], other_sizes: Container[int | None]) -> list[Vertex]:
    """Splits the dense layers whose kernel size is not in `other_sizes`, the other model's. The originals stay dead."""
    result = []
    for vertex in vertices:
        result.append(vertex)
        if vertex.family == "dense" and vertex.kernel and vertex.kernel.size not in other_sizes:
            result += _parts(vertex, vertex.kernel)
    return result


def _parts(vertex: Vertex, kernel: Constant) -> list[Vertex]:
    last, bias = _with_bias(vertex)
    shape, sizes = known_sizes(last.outputs[0].shape), known_sizes(kernel.shape)
    edges = dict.fromkeys(edge for reader in last.readers for edge in reader.edges if edge.source is last)
    if not (shape and sizes and isinstance(vertex.op, ops.Dense) and len(edges) <= _MAX_PARTS):
        return []
    slices = [found for edge in edges if (found := _slice_of(edge, shape))]
    if len(slices) < len(edges):
        return []
    axis, parts = vertex.op.kernel_layout.index("o"), dict[range, Vertex]()
    for edge, (columns, moves) in zip(edges, slices, strict=True):
        if columns not in parts:
            count = len(columns)
            own = kernel.moved(Take(axis, columns), (sizes[0], count) if axis else (count, sizes[1]))
            shift = bias.reshaped(shape[-1:]).moved(Take(0, columns), (count,)) if bias and bias.size != 1 else bias
            fact = Fact((*shape[:-1], count), last.outputs[0].dtype)
            steps = [vertex, last] if last is not vertex else []
            parts[columns] = replace(vertex, operands=[vertex.operands[0], own, shift], outputs=[fact], steps=steps)
        edge.source, edge.moves = parts[columns], moves
    return list(parts.values())


def _with_bias(vertex: Vertex) -> tuple[Vertex, Constant | None]:
    """The vertex that gives a dense layer's result, which may be a separate addition of its bias, and that bias."""
    bias, (reader, *others) = vertex.operands[2], vertex.readers or [vertex]
    if bias is None and not others and reader.op == ops.Binary("add") and reader.family == "affine":
        (constant,) = reader.constants
        is_vector = constant.size in (1, *(constant.shape or ())[-1:]) and constant.size is not None
        if is_vector and not reader.edges[0].moves:
            return reader, constant
    return vertex, bias if isinstance(bias, Constant) and bias.size is not None else None


def _slice_of(edge: Edge, shape: Sizes) -> tuple[range, tuple[Move, ...]] | None:
    """The columns that an edge takes from its source, and the moves that turn those columns into the edge's value."""
    whole, axis = ElementMap.identity(shape), len(shape) - 1
    try:
        taken = map_after(edge.moves, whole)
    except IncomparableError:
        return None
    positions, count = positions_by_axis(taken, shape, 1).get(axis, ([0], 1))
    if count >= shape[axis] or taken.source:
        return None
    columns = range(positions[0], positions[0] + count)
    moves = moves_between(whole.moved(Take(axis, columns)), taken, edge.moves[-1].node, edge.fact)
    return None if moves is None else (columns, moves)
