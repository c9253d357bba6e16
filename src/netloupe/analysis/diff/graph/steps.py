"""Expands a recurrent layer that runs for one step, as in a streaming model, into the arithmetic of its cell."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.forms.adding import add_operation, apply, shape_of
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.model import Fact

_ADD, _SUB, _MUL = ops.Binary("add"), ops.Binary("sub"), ops.Binary("mul")
_SIGMOID, _TANH = ops.Activation("sigmoid"), ops.Activation("tanh")


def spell_out_step(out: Writer, layer: Vertex) -> Sequence[Operand] | None:
    """Expands one step of a plain LSTM, or of a GRU that resets after its product. The state must be computed."""
    op = layer.op
    x, kernel, recurrence, bias, lengths, hidden, memory, *others = [*layer.operands, None, None, None, None]
    shape = known_sizes(shape_of(x))
    if not (isinstance(op, ops.Recurrent) and isinstance(width := op.hidden_size, int) and shape and shape[0] == 1):
        return None
    is_gru = op.cell == "gru"
    plain = ops.Recurrent("gru" if is_gru else "lstm", width, linear_before_reset=is_gru)
    if op != plain or lengths or any(others) or not isinstance(hidden, Edge) or not (is_gru or memory):
        return None
    batch, rows = shape[1], width * (3 if is_gru else 4)

    def matrix(value: Operand, count: int = batch) -> Operand:
        return apply(out, ops.Reshape((count, -1)), value)

    def part(value: Operand, index: int, size: int = width) -> Operand:
        return apply(out, ops.Slice((ops.Span(1, index * size, (index + 1) * size),)), value)

    def product(value: Operand, weight: Operand, own: Operand) -> Operand:
        fact = Fact((batch, rows), layer.outputs[0].dtype)
        return add_operation(out, ops.Dense("oi"), [matrix(value), matrix(weight, rows), own], [fact])[0]

    biases = [bias and apply(out, ops.Reshape((rows,)), part(bias, half, rows)) for half in (0, 1)]
    if bias and not is_gru:  # an LSTM only uses the sum of its two biases
        biases = [apply(out, _ADD, *biases), None]
    given, fed_back = product(x, kernel, biases[0]), product(hidden, recurrence, biases[1])
    if is_gru:
        update, reset = (apply(out, _SIGMOID, apply(out, _ADD, part(given, at), part(fed_back, at))) for at in (0, 1))
        candidate = apply(out, _TANH, apply(out, _ADD, part(given, 2), apply(out, _MUL, reset, part(fed_back, 2))))
        states = [apply(out, _SUB, candidate, apply(out, _MUL, update, apply(out, _SUB, candidate, matrix(hidden))))]
    else:
        total = apply(out, _ADD, given, fed_back)
        input_gate, output, forget = (apply(out, _SIGMOID, part(total, at)) for at in range(3))
        new = apply(out, _MUL, input_gate, apply(out, _TANH, part(total, 3)))
        memory = apply(out, _ADD, new, apply(out, _MUL, forget, matrix(memory)))
        states = [apply(out, _MUL, apply(out, _TANH, memory), output), memory]
    results = zip([states[0], *states], layer.outputs, strict=False)
    return [apply(out, ops.Reshape(fact.shape or ()), state) for state, fact in results]
