"""Merging the operations that spell out an activation, a normalisation or a guarded softmax into one vertex."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.graph.attention import guarded_softmax
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.norms import centering, spelled_out_norm
from netloupe.analysis.diff.graph.vertices import Edge, EmptyRows, Operand, Vertex
from netloupe.analysis.diff.graph.writer import family_of
from netloupe.analysis.diff.numbers.constants import Constant, arithmetic, number
from netloupe.model.dtypes import is_float
from netloupe.ops.shapes import axis_indices

_MAX_STEPS = 12


def merge_idioms(vertices: Sequence[Vertex], is_converted: bool) -> bool:
    """Merges each recognised pattern into its last vertex, leaving the others dead. Returns whether any was found."""
    found = False
    for vertex in reversed(vertices):
        if vertex.family == "binary" and vertex.readers and len(vertex.edges) == 2:
            function = getattr(vertex.op, "function", "")
            if function in ("mul", "div", "max"):
                found |= _merge_normalization(vertex) or _merge_chosen_slope(vertex) or _merge_activation(vertex)
            elif function in ("add", "sub"):
                found |= _merge_normalization(vertex) or (function == "add" and _merge_prelu(vertex))
        elif isinstance(vertex.op, ops.LayerNorm) and not (vertex.op.centers or vertex.steps):
            found |= _merge_centering(vertex, vertex.op)
        elif vertex.family == "where" and vertex.readers:
            found |= _merge_guarded_softmax(vertex)
        elif is_converted and isinstance(vertex.op, ops.ChannelAffine) and vertex.family == "affine":
            found |= _merge_batch_norm(vertex, vertex.op)
    return found


def merge_branching_activations(vertices: Sequence[Vertex]) -> bool:
    """Also merges sums of, and selections between, functions of one value, which need not be an activation."""
    found = False
    for vertex in reversed(vertices):
        is_branching = vertex.family in ("binary", "where") and len(vertex.edges) > 1 and vertex.readers
        if is_branching and is_float(vertex.outputs[0].dtype) and _has_scalars_only(vertex):
            found |= _merge_activation(vertex)
    return found


def _merge(last: Vertex, inner: Sequence[Vertex], family: str, op: ops.Op | None, operands: Sequence[Operand]) -> bool:
    if not all(reader is last or reader in inner for step in inner for reader in step.readers):
        return False
    last.steps = [*sorted(inner, key=lambda step: step.index), replace(last, readers=[])]
    last.family, last.op = family, op
    last.read(operands)
    for step in inner:
        step.readers = []
    return True


def _merge_normalization(last: Vertex) -> bool:
    found = spelled_out_norm(last)
    return found is not None and _merge(last, found[2], family_of(type(found[0])), found[0], [found[1]])


def _merge_centering(last: Vertex, op: ops.LayerNorm) -> bool:
    """Merges the subtraction of a mean and the RMS normalisation after it into a layer normalisation."""
    x = last.operands[0]
    if not (isinstance(x, Edge) and x.fact.shape):
        return False
    steps = centering(x, tuple(axis_indices(op.axes, len(x.fact.shape))))
    operands = [steps[0].edges[0], *last.operands[1:]] if steps and not x.roundings else []
    return bool(operands) and _merge(last, steps, last.family, replace(op, centers=True), operands)


def _merge_guarded_softmax(last: Vertex) -> bool:
    if (found := guarded_softmax(last)) is None:
        return False
    softmax, condition = found
    if is_merged := _merge(last, [softmax, *condition], "softmax", softmax.op, softmax.operands):
        last.empty_rows = EmptyRows("zeros")
    return is_merged


def _merge_batch_norm(last: Vertex, op: ops.ChannelAffine) -> bool:
    """Merges a batch norm with the scale and shift after it, which Caffe keeps in a separate layer."""
    edge = last.edges[0]
    norm = edge.source
    if not isinstance(norm.op, ops.BatchNorm) or norm.family != "affine" or norm.op.axis != op.axis:
        return False
    x, scale, bias, mean, variance = norm.operands
    learned = (*last.operands[1:], None)[:2]
    is_direct = not (scale or bias or edge.moves or edge.roundings)
    return is_direct and _merge(last, [norm], "affine", norm.op, [x, *learned, mean, variance])


def _merge_prelu(last: Vertex) -> bool:
    """Merges relu(x) + factor × relu(−x), which is how Keras writes a PReLU."""
    for first, second in (last.edges, last.edges[::-1]):
        steps, edge = [first.source], second
        for op in (ops.Binary("mul"), ops.Clip(0.0), ops.Unary("neg")):
            if edge.moves or edge.source.op != op or not edge.source.is_pointwise:
                break
            steps.append(edge.source)
            edge = edge.source.edges[0]
        else:
            is_relu = first.source.op == ops.Clip(0.0) and first.source.edges and not first.moves
            if is_relu and edge.is_same_value(first.source.edges[0]):
                slope = arithmetic("mul", steps[1].constants[0], number(-1.0))
                return _merge(last, steps, "activation", ops.PRelu(), [edge, slope])
    return False


def _merge_chosen_slope(last: Vertex) -> bool:
    """Merges x × where(x < 0, slope, 1) into a PReLU."""
    for x, factor in (last.edges, last.edges[::-1]):
        choice = factor.source
        if not isinstance(choice.op, ops.Where) or last.op != ops.Binary("mul") or factor.moves:
            continue
        condition, slope, one = choice.operands
        walk = Backtrack(condition)
        if not (isinstance(slope, Constant) and isinstance(one, Constant) and one.only_value() == 1):
            continue
        if walk.number("less", "less_equal") == 0 and walk.is_at(x) and x.fact.shape == last.outputs[0].shape:
            return _merge(last, [choice, *walk.passed], "activation", ops.PRelu(), [x, slope])
    return False


def _has_scalars_only(vertex: Vertex) -> bool:
    is_elementwise = vertex.is_pointwise or isinstance(vertex.op, ops.Binary | ops.Where)
    return is_elementwise and not vertex.steps and all(constant.size == 1 for constant in vertex.constants)


def _merge_activation(last: Vertex) -> bool:
    """Merges a vertex whose operands are all functions of one value, as in x × sigmoid(x), into one activation."""
    inner: list[Vertex] = []
    open_edges = list(last.edges)
    while len(inner) < _MAX_STEPS:
        if all(edge.is_same_value(open_edges[0]) for edge in open_edges):
            return _merge(last, inner, "activation", None, open_edges[:1])
        latest = max((edge.source for edge in open_edges), key=lambda vertex: vertex.index)
        if not latest.edges or not _has_scalars_only(latest) or any(e.moves for e in open_edges if e.source is latest):
            return False
        inner.append(latest)
        open_edges = [*(edge for edge in open_edges if edge.source is not latest), *latest.edges]
    return False
