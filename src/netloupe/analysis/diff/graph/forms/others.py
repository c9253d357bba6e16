"""Canonical forms of operations that may only move elements, of `OnnxOp`s, and of variables."""

from __future__ import annotations

import math

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import Take, known_sizes
from netloupe.analysis.diff.graph import codes
from netloupe.analysis.diff.graph.backtracking import Backtrack
from netloupe.analysis.diff.graph.following import joined_slices, through
from netloupe.analysis.diff.graph.forms.adding import (
    Facts,
    Operands,
    Results,
    add_operation,
    add_plain,
    apply,
    form,
    shape_of,
)
from netloupe.analysis.diff.graph.vertices import Edge, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant, computed, number
from netloupe.catalog import kinds
from netloupe.model import Dim, Fact

_MAX_TAKEN = 2**16


@form(ops.Pad)
def _pad(out: Writer, op: ops.Pad, operands: Operands, facts: Facts) -> Results:
    if all(isinstance(amount, int) and amount <= 0 for pair in op.amounts for amount in pair):
        spans = (ops.Span(axis, -int(a or 0), b or ops.END) for axis, (a, b) in enumerate(op.amounts) if a or b)
        return add_operation(out, ops.Slice(tuple(spans)), operands, facts)
    return None


@form(ops.Resize)
def _resize(_out: Writer, op: ops.Resize, operands: Operands, facts: Facts) -> Results:
    keeps_sizes = known_sizes(facts[0].shape) == shape_of(operands[0]) and all(scale == 1 for scale in op.scales)
    return operands if keeps_sizes else None


@form(ops.Concat)
def _concat(out: Writer, op: ops.Concat, operands: Operands, facts: Facts) -> Results:
    slices = [x for x in operands if isinstance(x, Edge) and x.moves]
    is_strided = len(slices) == len(operands) > 3 and any(
        span.step > 1 for move in slices[0].moves for span in getattr(move.op, "spans", ())
    )
    if is_strided and out.node and (joined := joined_slices(slices, op.axis, out.node, facts[0])):
        return [joined]
    return operands if len(operands) == 1 else None


@form(ops.Gather)
def _gather(out: Writer, op: ops.Gather, operands: Operands, facts: Facts) -> Results:
    x, indices = operands
    if isinstance(indices, Edge) and _is_own_clip(out, indices.source, shape_of(x)[op.axis]):
        return add_plain(out, op, [x, through(indices, indices.source.edges[0])], facts)
    if isinstance(indices, Edge) and (unwrapped := _before_wrapping(indices, shape_of(x)[op.axis])):
        return add_plain(out, op, [x, unwrapped], facts) if out.is_converted else None
    if not isinstance(x, Edge) or not isinstance(indices, Constant) or op.batch_axes:
        return None
    size = shape_of(x)[op.axis] if shape_of(x) else None
    if not isinstance(size, int) or not 0 < (indices.size or 0) <= _MAX_TAKEN:
        return None
    taken = indices.load().array.ravel().tolist()
    if not all(isinstance(index, int) and -size <= index < size for index in taken):
        return None
    taken, first = [index % size for index in taken], taken[0] % size
    if first and size > 3 and indices.shape == (size,) and taken == [*range(first, size), *range(first)]:
        # A roll, which most formats write as two slices.
        parts = [apply(out, ops.Slice((ops.Span(op.axis, *ends),)), x) for ends in ((first, size), (0, first))]
        return add_plain(out, ops.Concat(op.axis), parts, facts)
    return out.moved(x, Take(op.axis, tuple(taken)), facts)


def _before_wrapping(indices: Edge, size: Dim) -> Edge | None:
    """Returns i if the indices are (i + size) mod size. A Gather wraps negative indices by itself."""
    walk = Backtrack(replace(indices, moves=()))
    if not isinstance(size, int) or walk.number("mod", "fmod") != size:
        return None
    added = walk.take("add", constant=size)
    is_elementwise = added and added.edges[0].fact.shape == indices.source.outputs[0].shape
    return through(indices, added.edges[0]) if added and is_elementwise else None


def _is_own_clip(out: Writer, vertex: Vertex, size: Dim) -> bool:
    """Whether a clip of the indices is built into the embedding layer. A separate Clip layer is part of the model."""
    is_own = vertex.node is out.node and bool(vertex.edges)
    return is_own and isinstance(size, int) and vertex.op == ops.Clip(0, size - 1)


@form(ops.GatherElements, ops.GatherND)
def _gather_by_constants(
    out: Writer, op: ops.GatherElements | ops.GatherND, operands: Operands, facts: Facts
) -> Results:
    """Rewrites a gather with constant indices as a `Take` from the flattened input."""
    x, indices = operands
    if not isinstance(x, Edge) or not isinstance(indices, Constant) or (isinstance(op, ops.GatherND) and op.batch_axes):
        return None
    sizes = known_sizes(x.fact.shape)
    indexed = sizes[: indices.sizes[-1]] if sizes and isinstance(op, ops.GatherND) else sizes
    if not indexed or not indices.size or max(indices.size, math.prod(indexed)) > _MAX_TAKEN:
        return None
    import numpy as np

    from netloupe.analysis.diff.numbers.indexing import gathered

    try:
        taken = gathered(op, np.arange(math.prod(indexed)).reshape(indexed), indices.load().array)
    except IndexError:
        return None
    (rows,) = out.moved(x, ops.Reshape((math.prod(indexed), -1)))
    return out.moved(rows, Take(0, tuple(taken.ravel().tolist())), facts)


@form(ops.OnnxOp)
def _onnx_operator(out: Writer, op: ops.OnnxOp, operands: Operands, facts: Facts) -> Results:
    if op.name == "DynamicQuantizeLinear" and isinstance(operands[0], Edge):
        return codes.quantize_dynamically(operands[0], facts)
    if op.name == "Trilu" and out.is_converted and (kept := _triangle(op, operands)):
        return add_plain(out, ops.Where(), [kept, operands[0], number(0.0)], facts)
    return out.add(op.name, ops.OnnxOp(op.name, (), op.attributes), operands, facts)


def _triangle(op: ops.OnnxOp, operands: Operands) -> Constant | None:
    """A constant mask with ones where a Trilu keeps the elements."""
    sizes, diagonal = known_sizes(shape_of(operands[0])[-2:]), (*operands, None)[1]
    if not sizes or math.prod(sizes) > _MAX_TAKEN or isinstance(diagonal, Edge):
        return None
    kept = computed(op, [number(1, "int64").expanded(sizes), diagonal], [sizes])
    return kept[0] if kept else None


@form(ops.ReadState, ops.WriteState)
def _variable(out: Writer, op: ops.ReadState | ops.WriteState, operands: Operands, facts: Facts) -> Results:
    """Names variables by order of use. Across formats, a stateful recurrent layer starts from zeros, as if reset."""
    if out.is_converted and out.node and out.node.kind in kinds.RECURRENT:
        out.has_reset_state = True
        return [number(0.0).expanded(known_sizes(fact.shape) or ()) for fact in facts]
    name = out.variables.setdefault(op.name, str(len(out.variables) + 1))
    plain = ops.ReadState(name, Fact()) if isinstance(op, ops.ReadState) else ops.WriteState(name)
    return add_plain(out, plain, operands, facts)
