"""Rewrites a loop over an LSTM or GRU cell as a recurrent layer, and a bidirectional layer as its two directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.cells import CellReader
from netloupe.analysis.diff.graph.forms.adding import add_plain, apply
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant, computed
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact

_MAX_STEPS = 2**12
_MAX_INDEX_VERTICES = 24
_LENGTHS = 4
"""The index of the sequence lengths: the only operand after the input that has no axis of directions."""


def split_directions(out: Writer, layer: Vertex) -> Sequence[Operand] | None:
    op = layer.op
    if not isinstance(op, ops.Recurrent) or op.direction != "bidirectional":
        return None
    axes = 1, 0, 0
    facts = [_with_size_one(fact, axis) for fact, axis in zip(layer.outputs, axes, strict=False)]
    halves = []
    for index, own in enumerate((replace(op, direction="forward"), replace(op, direction="reverse"))):
        half = ops.Slice((ops.Span(0, index, index + 1),))
        operands = [x if not x or at in (0, _LENGTHS) else apply(out, half, x) for at, x in enumerate(layer.operands)]
        halves.append(add_plain(out, own, operands, facts))
    return [
        add_plain(out, ops.Concat(axis), both, [fact])[0]
        for axis, fact, *both in zip(axes, layer.outputs, *halves, strict=False)
    ]


def _with_size_one(fact: Fact, axis: int) -> Fact:
    if fact.shape is None:
        raise IncomparableError
    return Fact((*fact.shape[:axis], 1, *fact.shape[axis + 1 :]), fact.dtype)


def loop_as_recurrent(out: Writer, loop: Vertex) -> Sequence[Operand] | None:
    """Rewrites a loop as a recurrent layer, if its step count is fixed and each step slices a projected input."""
    if not isinstance(loop.op, ops.Loop):
        return None
    count = loop.op.state_count
    counter, flag, *states = (x.source for x in loop.edges[: 2 + count])
    goes_on, *results = loop.operands[2 + count :]
    limit, begins = counter.operands[0], flag.operands[0]
    steps = limit.scalar() if isinstance(limit, Constant) else None
    never_ends_early = (begins is None or _is_true(begins)) and (_is_true(goes_on) or _is_from(goes_on, flag))
    if not (steps and 0 < steps <= _MAX_STEPS and never_ends_early and len(results) == len(loop.outputs) > count):
        return None
    changing = {state: x for state, x in zip(states, results, strict=False) if not _is_from(x, state)}
    reader = CellReader(changing)
    cell = reader.read(results[count])
    if len(results) > count + 1 or reader.step_input is None:
        return None

    projected = reader.step_input.edges[0]
    if projected.source in states and projected.source not in changing and not projected.moves:
        projected = projected.source.edges[0] if projected.source.edges else projected
    if projected.source.index > counter.index:
        return None
    direction = _direction(reader.step_input, counter, int(steps))
    x, kernel, bias = reader.input_weights(cell, projected, int(steps))
    state_shape = 1, reader.batch, reader.width
    starts = [state.operands[0] for state in cell.states]
    operands = [
        apply(out, ops.Reshape((int(steps), reader.batch, -1)), x),
        *(kernel, reader.recurrent_kernel(cell), bias, None),
        *(apply(out, ops.Reshape(state_shape), start) for start in starts),
    ]
    op = ops.Recurrent(cell.kind, reader.width, direction, linear_before_reset=cell.kind == "gru")
    dtype = loop.outputs[count].dtype
    facts = [Fact((int(steps), *state_shape), dtype), *[Fact(state_shape, dtype)] * len(starts)]
    y, *last = add_plain(out, op, operands, facts)
    y.source.steps = [projected.source, *_body(loop)]

    # A loop stacks its results in the order of its steps.
    stacked = y if direction == "forward" else apply(out, ops.Slice((ops.Span(0, -1, -ops.END, -1),)), y)
    given = [*(dict(zip(cell.states, last, strict=True)).get(state) for state in states), stacked]
    if any(given[x.port] is None for reader in loop.readers for x in reader.edges if x.source is loop):
        return None
    return [x and _shaped(out, x, fact) for x, fact in zip(given, loop.outputs, strict=True)]


def _is_true(x: Operand) -> bool:
    return isinstance(x, Constant) and bool(x.scalar())


def _is_from(x: Operand, source: Vertex) -> bool:
    return isinstance(x, Edge) and x.source is source and not (x.moves or x.roundings)


def _shaped(out: Writer, x: Operand, fact: Fact) -> Operand:
    if (sizes := known_sizes(fact.shape)) is None:
        raise IncomparableError
    return apply(out, ops.Reshape(sizes), x)


def _body(loop: Vertex) -> list[Vertex]:
    """The vertices of a loop's body, and the loop's own vertex, in order."""
    found = {loop: None}
    for vertex in (waiting := [loop]):
        for x in vertex.edges if vertex.family != "body input" else ():
            if x.source not in found and x.source.index > loop.edges[0].source.index:
                found[x.source] = None
                waiting.append(x.source)
    return sorted(found, key=lambda vertex: vertex.index)


def _direction(step_input: Vertex, counter: Vertex, steps: int) -> Literal["forward", "reverse"]:
    """The direction in which a loop slices its input. Raises IncomparableError unless it takes each block in turn."""
    shape = known_sizes(step_input.edges[0].fact.shape)
    if not shape or shape[0] % steps or not 3 <= len(step_input.operands) <= 4:
        raise IncomparableError
    rows, taken = shape[0] // steps, []
    for step in range(steps):
        known = {counter: Constant((), op=ops.Constant((step,), (), "int64"))}
        starts, ends, *axes = (_evaluated(x, known).load().array.ravel().tolist() for x in step_input.operands[1:])
        kept = list(map(range, shape))
        for axis, start, end in zip(axes[0] if axes else range(len(starts)), starts, ends, strict=False):
            if not -len(shape) <= axis < len(shape):
                raise IncomparableError
            kept[axis] = kept[axis][int(start) : int(end)]
        if tuple(map(len, kept[1:])) != shape[1:]:
            raise IncomparableError
        taken.append(kept[0])
    blocks = [range(start, start + rows) for start in range(0, shape[0], rows)]
    if taken not in (blocks, blocks[::-1]):
        raise IncomparableError
    return "forward" if taken == blocks else "reverse"


def _evaluated(x: Operand, known: dict[Vertex, Constant], depth: int = 0) -> Constant:
    """Evaluates an operand that depends only on the `known` vertices, and caches intermediate results in `known`."""
    if isinstance(x, Constant):
        return x
    if x is None or x.port or max(depth, len(known)) > _MAX_INDEX_VERTICES:
        raise IncomparableError
    vertex = x.source
    if vertex not in known:
        operands = [_evaluated(each, known, depth + 1) for each in vertex.operands]
        if not (results := vertex.op and computed(vertex.op, operands, [vertex.outputs[0].shape])):
            raise IncomparableError
        known[vertex] = Constant(results[0].shape, numbers=results[0].load())
    value = known[vertex]
    for move in x.moves:
        value = replace(value.moved(move.op, known_sizes(move.after.shape) or ()), output=move.output)
    return value
