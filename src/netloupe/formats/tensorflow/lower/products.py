"""Matrix products, and the recurrent cells that are made of them."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.operands import need_numbers, sizes_at
from netloupe.formats.tensorflow.lower.pointwise import fused_bias, fused_steps
from netloupe.formats.tensorflow.lower.settings import ranked
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.ops import Activation, Builder, Clip, Concat, Dense, Einsum, Layer, MatMul, Slot
from netloupe.ops.compose import cast, scaled, split_evenly, swap_axes
from netloupe.ops.dims import product, quotient
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def matrix_product(layer: Layer, graph: Builder, bias: Slot | None = None) -> Slot:
    a, b = layer.input(0), layer.input(1)
    need_numbers(graph, a, b)
    if layer.defines("adj_x"):
        op = MatMul(layer.flag("adj_x"), layer.flag("adj_y"))
    else:
        op = MatMul(layer.flag("transpose_a"), layer.flag("transpose_b"))
        a, b = ranked(graph, a, 2), ranked(graph, b, 2)
    if layer.op in ("BatchMatMulV3", "SparseMatMul"):
        a, b = (cast(graph, each, layer.text("Tout", "float32")) for each in (a, b))
    if bias is None:
        return graph.add(op, a, b)
    a = swap_axes(graph, a, 0, 1) if op.transposes_left else a
    return graph.add(Dense("oi" if op.transposes_right else "io"), a, b, bias)


@lowers("matmul")
def matmul(layer: Layer, graph: Builder) -> Slot:
    return fused_steps(layer, graph, matrix_product(layer, graph, fused_bias(layer)), -1)


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    operands = layer.inputs()
    need_numbers(graph, *operands)
    return graph.add(Einsum(layer.text("equation")), *operands)


@lowers("sparse_matmul")
def sparse_matmul(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A sparse matrix times a dense one. The first three inputs are the sparse coordinates, values and shape."""
    rows = sizes_at(layer, 2, 2)[layer.flag("adjoint_a")]
    columns = with_rank(layer.input(3).shape, 2)[not layer.flag("adjoint_b")]
    macs = product((with_rank(layer.input(1).shape, 1)[0], columns))
    return gives(layer, graph, "it works on a sparse or ragged tensor", (rows, columns), macs=macs)


def _gate_sums(graph: Builder, x: Slot, state: Slot, kernel: Slot, bias: Slot) -> Slot:
    """The sums of a cell's gates, from one matrix that holds the weights for both the input and the state."""
    return graph.add(Dense("io"), graph.add(Concat(1), ranked(graph, x, 2), state), kernel, bias)


@lowers("lstm_cell")
def lstm_cell(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, cell, hidden, kernel, *peepholes, bias = map(layer.input, range(8))
    has_peepholes, bound = layer.flag("use_peephole"), layer.real("cell_clip")

    def gate(total: Slot, state: Slot, index: int) -> Slot:
        total = graph.binary("add", total, graph.binary("mul", state, peepholes[index])) if has_peepholes else total
        return graph.add(Activation("sigmoid"), total)

    admit, candidate, forget, emit = split_evenly(graph, _gate_sums(graph, x, hidden, kernel, bias), 1, 4)
    admit, forget = gate(admit, cell, 0), gate(scaled(graph, forget, 1, layer.real("forget_bias")), cell, 1)
    candidate = graph.add(Activation("tanh"), candidate)
    cell = graph.binary("add", graph.binary("mul", candidate, admit), graph.binary("mul", cell, forget))
    cell = graph.add(Clip(-bound, bound), cell) if bound > 0 else cell
    emit, squashed = gate(emit, cell, 2), graph.add(Activation("tanh"), cell)
    return admit, cell, forget, emit, candidate, squashed, graph.binary("mul", squashed, emit)


@lowers("gru_cell")
def gru_cell(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, hidden, gate_kernel, kernel, gate_bias, bias = map(layer.input, range(6))
    gates = graph.add(Activation("sigmoid"), _gate_sums(graph, x, hidden, gate_kernel, gate_bias))
    reset, update = split_evenly(graph, gates, 1, 2)
    candidate = graph.add(Activation("tanh"), _gate_sums(graph, x, graph.binary("mul", hidden, reset), kernel, bias))
    kept = graph.binary("mul", update, graph.binary("sub", hidden, candidate))
    return reset, update, candidate, graph.binary("add", kept, candidate)


@lowers("lstm_block")
def lstm_block(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """BlockLSTM, whose first input says how many steps to run."""
    (steps, batch, _), kernel = with_rank(layer.input(1).shape, 3), with_rank(layer.input(4).shape, 2)
    macs = product((*sizes_at(layer, 0, 1), batch, *kernel))
    return gives(layer, graph, "it gives the gates of every step", (steps, batch, quotient(kernel[1], 4)), macs=macs)


@lowers("cudnn_rnn")
def cudnn_rnn(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, hidden = (with_rank(layer.input(index).shape, 3) for index in (0, 1))
    width = product((hidden[2], 1 + (layer.text("direction") == "bidirectional")))
    cell = layer.input(2).shape if layer.text("rnn_mode") == "lstm" else ()
    why = "its weights are packed in cuDNN's layout"
    return gives(layer, graph, why, (*x[:2], width), hidden, cell, None, macs=None)
