"""Merging the operations that spell out an activation or a layer normalisation into one vertex."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant

_MAX_STEPS = 12


def merge_idioms(vertices: Sequence[Vertex]) -> bool:
    """The last vertex of each takes the place of all, which leaves the others without readers. True if any did."""
    found = False
    products = [v for v in vertices if v.family == "binary" and getattr(v.op, "function", "") in ("mul", "div", "max")]
    for vertex in reversed(products):
        if vertex.readers:
            found |= _merge_normalization(vertex) or _merge_activation(vertex)
    return found


def _replace(last: Vertex, steps: Sequence[Vertex], family: str, op: ops.Op | None, x: Edge) -> bool:
    inner = [step for step in steps if step is not last]
    if not all(reader is last or reader in inner for step in inner for reader in step.readers):
        return False
    copy = Vertex(last.family, last.op, last.node, last.operands, last.edges, last.outputs, last.name, last.index)
    last.steps = [*sorted(inner, key=lambda step: step.index), copy]
    last.family, last.op, last.operands, last.edges = family, op, [x], [x]
    for step in inner:
        step.readers = []
    return True


def _is_same_value(a: Edge, b: Edge) -> bool:
    return a is b or (a.source is b.source and a.port == b.port and a.moves == b.moves)


def _has_scalars_only(vertex: Vertex) -> bool:
    is_elementwise = isinstance(vertex.op, ops.Binary | ops.Unary | ops.Activation | ops.Clip | ops.PRelu)
    return is_elementwise and not vertex.steps and all(constant.size == 1 for constant in vertex.constants)


def _merge_activation(last: Vertex) -> bool:
    """All its operands are functions of one value, as in x × sigmoid(x)."""
    if len(last.edges) != 2:
        return False
    steps, open_edges = [last], list(last.edges)
    while len(steps) <= _MAX_STEPS:
        if all(_is_same_value(edge, open_edges[0]) for edge in open_edges):
            return _replace(last, steps, "activation", None, open_edges[0])
        latest = max((edge.source for edge in open_edges), key=lambda vertex: vertex.index)
        if not latest.edges or not _has_scalars_only(latest) or any(e.moves for e in open_edges if e.source is latest):
            return False
        steps.append(latest)
        open_edges = [*(edge for edge in open_edges if edge.source is not latest), *latest.edges]
    return False


def _made_by(x: Operand, function: str) -> Vertex | None:
    is_direct = isinstance(x, Edge) and not x.moves and getattr(x.source.op, "function", None) == function
    return x.source if is_direct and isinstance(x, Edge) and x.source.edges else None


def _constant_of(vertex: Vertex | None) -> float | None:
    return vertex.operands[1].scalar() if vertex and isinstance(vertex.operands[1], Constant) else None


def _mean(x: Operand) -> tuple[Vertex, frozenset[int]] | None:
    vertex = _made_by(x, "mean")
    shape = vertex.edges[0].fact.shape if vertex else None
    if vertex and shape and isinstance(vertex.op, ops.Reduce) and vertex.op.keeps_axes and vertex.op.axes:
        return vertex, frozenset(axis % len(shape) for axis in vertex.op.axes)
    return None


def _inverse_root(last: Vertex) -> tuple[Edge, list[Vertex]] | None:
    """For x / sqrt(y) in any spelling: x, and the vertices down to the one that reads y."""
    if len(last.edges) != 2:
        return None
    a, b = last.edges
    if getattr(last.op, "function", "") == "div":
        return (a, [root]) if (root := _made_by(b, "sqrt")) else None
    for x, factor in ((a, b), (b, a)) if getattr(last.op, "function", "") == "mul" else ():
        if root := _made_by(factor, "rsqrt"):
            return x, [root]
        inverse = _made_by(factor, "reciprocal") or _made_by(factor, "div")
        is_inverse = inverse and [constant.scalar() for constant in inverse.constants] in ([], [1])
        if inverse and is_inverse and len(inverse.edges) == 1 and (root := _made_by(inverse.operands[-1], "sqrt")):
            return x, [inverse, root]
    return None


def _squared(x: Edge) -> Vertex | None:
    power, product = _made_by(x, "pow"), _made_by(x, "mul")
    if product and len(product.edges) == 2 and _is_same_value(*product.edges):
        return product
    return power if _constant_of(power) == 2 else _made_by(x, "square")


def _merge_normalization(last: Vertex) -> bool:
    """x / sqrt(mean(x²) + epsilon), where x may be some value less its mean."""
    if not (found := _inverse_root(last)):
        return False
    x, steps = found
    shift = _made_by(steps[-1].edges[0], "add")
    epsilon = _constant_of(shift)
    variance = _mean(shift.edges[0]) if shift else None
    if not shift or epsilon is None or not variance:
        return False
    difference = _made_by(x, "sub")
    mean = _mean(difference.operands[1]) if difference and len(difference.edges) == 2 else None
    centers = difference and mean and mean[1] == variance[1] and _is_same_value(mean[0].edges[0], difference.edges[0])
    square = _squared(variance[0].edges[0])
    if not (square and _is_same_value(square.edges[0], x)):
        square = _made_by(variance[0].edges[0], "squared_difference")
        operands = zip(square.edges, difference.edges, strict=False) if square and difference else ()
        if not (square and centers and len(square.edges) == 2 and all(_is_same_value(a, b) for a, b in operands)):
            return False
    steps += [shift, variance[0], square]
    if centers and difference and mean:
        steps, x = [*steps, difference, mean[0]], difference.edges[0]
    return _replace(last, steps, "layer_norm", ops.LayerNorm(tuple(sorted(variance[1])), epsilon, bool(centers)), x)
