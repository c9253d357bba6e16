"""An LSTM that ONNX's can't express, as a Scan over its steps."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe import ops
from netloupe.convert.emit.control import parameter, subgraph
from netloupe.convert.emitter import Emitter
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import Computed, Operand

_USUAL = ops.Activation("sigmoid"), ops.Activation("tanh"), ops.Activation("tanh")


def lstm_by_steps(out: Emitter, op: ops.Recurrent, x: Operand, *operands: Operand | None) -> Sequence[Operand]:
    """Write an LSTM as a Scan. `operands` holds all further inputs of `Recurrent.infer`, with `None` for
    absent ones.
    """
    if op.directions > 1 or operands[3] or op.clip or op.couples_input_and_forget:
        raise NotConvertibleError("ONNX has no LSTM with these settings")
    facts = out.facts_of(op, x, *operands)
    kernel, recurrence, bias, _, hidden, cell, peepholes, projection, projection_bias, norms = (
        out.apply(ops.Squeeze((0,)), each) if each else None for each in operands
    )
    if not (hidden and cell):
        raise NotConvertibleError("ONNX has no LSTM with these settings")

    def parts(emitter: Emitter, vector: Operand | None, count: int) -> Sequence[Operand | None]:
        return emitter.apply_all(ops.Split(-1, (op.hidden_size,) * count), vector) if vector else [None] * count

    if bias:
        bias = out.apply(ops.Reduce("sum", (0,)), out.reshaped(bias, (2, -1)))
    from_input = out.apply(ops.Dense(), x, kernel, None if norms else bias)
    biases, scales, peeps = parts(out, bias if norms else None, 4), parts(out, norms, 4), parts(out, peepholes, 3)
    gating, squashing, output_squashing = op.activations or _USUAL

    inner = out.for_subgraph()
    step = ops.Squeeze((0,)).infer(ops.Slice((ops.Span(0, 0, 1),)).infer(from_input.fact).outputs[0]).outputs[0]
    parameters = [parameter(inner, fact) for fact in (hidden.fact, cell.fact, step)]
    sums = parts(inner, inner.binary("add", parameters[2], inner.apply(ops.Dense(), parameters[0], recurrence)), 4)

    def gate(index: int, activation: ops.Activation, state: Operand) -> Operand:
        total = sums[index]
        if index < 3 and (peep := peeps[index]):
            total = inner.apply(ops.Binary("add"), total, inner.binary("mul", state, peep))
        if norms:
            total = inner.apply(ops.LayerNorm((-1,), op.norm_epsilon), total, scales[index], biases[index])
        return inner.apply(activation, total)

    def clipped(value: Operand, bound: float | None) -> Operand:
        return inner.apply(ops.Clip(-bound, bound), value) if bound else value

    state: Operand = parameters[1]
    added = inner.binary("mul", gate(0, gating, state), gate(3, squashing, state))
    state = clipped(inner.binary("add", inner.binary("mul", gate(2, gating, state), state), added), op.cell_clip)
    result = inner.binary("mul", gate(1, gating, state), inner.apply(output_squashing, state))
    if projection:
        result = clipped(inner.apply(ops.Dense(), result, projection, projection_bias), op.projection_clip)
    backwards = [1] if op.direction == "reverse" else None
    attributes = {
        "body": subgraph(inner, "step", parameters, [result, state, result]),
        "num_scan_inputs": 1,
        "scan_input_directions": backwards,
        "scan_output_directions": backwards,
    }
    last, last_state, steps = out.node_outputs("Scan", list(map(out.read, (hidden, cell, from_input))), 3, attributes)
    every_step = Computed(ops.Squeeze((1,)).infer(facts[0]).outputs[0], steps)
    ends = Computed(hidden.fact, last), Computed(cell.fact, last_state)
    return [out.apply(ops.Unsqueeze((1,)), every_step), *(out.apply(ops.Unsqueeze((0,)), each) for each in ends)]
