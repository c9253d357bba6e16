"""One recurrent cell, run over a sequence of batch × steps × features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from netloupe.formats.keras.lower.activations import activate, operation_named
from netloupe.formats.keras.lower.operands import major_version, per_axis, weight
from netloupe.formats.keras.lower.windows import kernel_layout, windows_of
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Conv,
    Flatten,
    Identity,
    Layer,
    Pad,
    Recurrent,
    Reshape,
    Slot,
    Squeeze,
    Transpose,
    Unsqueeze,
    Window,
)
from netloupe.ops.attributes import Attributes
from netloupe.ops.compose import filled, reorder_gates, reshape, split_evenly, stack, swap_axes, unstack
from netloupe.ops.dims import product
from netloupe.ops.shapes import with_rank

Kind = Literal["rnn", "gru", "lstm"]
_GATES: dict[Kind, tuple[str, str]] = {"rnn": ("h", "h"), "gru": ("zrh", "zrh"), "lstm": ("ifco", "iofc")}
"""Each cell's gates, in Keras's order and in ONNX's."""
_MAX_UNROLLED = 100


class Cell(NamedTuple):
    kind: Kind
    settings: Attributes
    prefix: str
    """The prefix of the labels of the cell's weights."""

    @property
    def state_count(self) -> int:
        return 1 + (self.kind == "lstm")


def _functions(layer: Layer, graph: Builder, cell: Cell) -> tuple[Activation, ...]:
    """A cell's activations, as `Recurrent.activations` takes them; empty if they are the defaults."""
    names = ["recurrent_activation"] * (cell.kind != "rnn") + ["activation"] * cell.state_count
    functions = []
    for name in names:
        op = operation_named(layer, cell.settings.raw(name) or "linear")
        op = Activation("leaky_relu", 1.0) if op == Identity() else op
        if not isinstance(op, Activation):
            graph.inexact(f"its {name} is not one that a recurrent operation supports")
        functions.append(op if isinstance(op, Activation) else Activation("tanh"))
    usual = [Activation("tanh" if name == "activation" else "sigmoid") for name in names]
    return () if functions == usual else tuple(functions)


def _matrix(layer: Layer, graph: Builder, cell: Cell, label: str, lead: Shape, dtype: str | None) -> Slot:
    """A cell's weight, with the gates joined along the last axis in Keras's order. Keras 1 stores them separately."""
    units, gates = cell.settings.count("units"), _GATES[cell.kind][0]
    if major_version(layer) == 1 and len(gates) > 1:
        parts = (weight(layer, graph, f"{cell.prefix}{label}_{gate}", (*lead, units), dtype) for gate in gates)
        return graph.add(Concat(-1), *parts)
    return weight(layer, graph, cell.prefix + label, (*lead, len(gates) * units), dtype)


def _operands(layer: Layer, graph: Builder, cell: Cell, features: Dim, dtype: str | None) -> list[Slot | None]:
    """A cell's kernel, recurrent kernel and bias, in ONNX's layout."""
    units, (stored, wanted) = cell.settings.count("units"), _GATES[cell.kind]
    rows, is_cudnn = len(stored) * units, layer.op.startswith("CuDNN")

    def ordered(x: Slot, axis: int) -> Slot:
        return x if stored == wanted else reorder_gates(graph, x, axis, stored, wanted)

    def by_rows(x: Slot) -> Slot:
        if not is_cudnn:
            return ordered(graph.add(Transpose((1, 0)), x), 0)
        # Each gate's columns hold, in memory order, the matrix that cuDNN uses.
        gates = split_evenly(graph, x, 1, len(stored))
        return ordered(graph.add(Concat(0), *(reshape(graph, gate, (units, x.known_shape[0])) for gate in gates)), 0)

    kernel = by_rows(_matrix(layer, graph, cell, "kernel", (features,), dtype))
    recurrence = by_rows(_matrix(layer, graph, cell, "recurrent_kernel", (units,), dtype))
    bias = None
    if is_cudnn:
        halves = reshape(graph, weight(layer, graph, f"{cell.prefix}bias", (2 * rows,), dtype), (2, rows))
        bias = reshape(graph, ordered(halves, 1), (2 * rows,))
    elif cell.settings.flag("use_bias") and cell.settings.flag("reset_after"):
        bias = reshape(graph, _matrix(layer, graph, cell, "bias", (2,), dtype), (2 * rows,))
    elif cell.settings.flag("use_bias"):  # ONNX has a second bias, for the recurrent product
        bias = graph.add(Pad(((0, rows),)), ordered(_matrix(layer, graph, cell, "bias", (), dtype), 0))
    return [each and graph.add(Unsqueeze((0,)), each) for each in (kernel, recurrence, bias)]


def run_cell(
    layer: Layer,
    graph: Builder,
    cell: Cell,
    x: Slot,
    states: Sequence[Slot],
    is_reverse: bool,
    lengths: Slot | None = None,
) -> tuple[Slot, list[Slot]]:
    """Run a cell. Returns each step's output, at that step's position in `x`, and the final states."""
    op = Recurrent(
        cell.kind,
        cell.settings.count("units"),
        "reverse" if is_reverse else "forward",
        _functions(layer, graph, cell),
        linear_before_reset=cell.settings.flag("reset_after"),
    )
    weights = _operands(layer, graph, cell, with_rank(x.shape, 3)[2], x.dtype)
    first = [graph.add(Unsqueeze((0,)), state) for state in states]
    steps, *last = graph.add_all(op, graph.add(Transpose((1, 0, 2)), x), *weights, lengths, *first)
    return swap_axes(graph, graph.add(Squeeze((1,)), steps), 0, 1), [graph.add(Squeeze((0,)), each) for each in last]


def run_convolutional_cell(
    layer: Layer, graph: Builder, cell: Cell, x: Slot, states: Sequence[Slot], is_reverse: bool, layout: str
) -> tuple[Slot, list[Slot]]:
    """Like `run_cell`, for ConvLSTM. No single operation computes it, so its steps are unrolled."""
    batch, count, *_ = shape = with_rank(x.shape, len(layout) + 1)
    size, filters, axis = per_axis(layer, "kernel_size", len(layout) - 2, ()), layer.count("filters"), layout.index("c")
    kernel, recurrence = (
        weight(layer, graph, cell.prefix + label, (*size, channels, 4 * filters), x.dtype)
        for label, channels in (("kernel", shape[1 + axis]), ("recurrent_kernel", filters))
    )
    bias = weight(layer, graph, f"{cell.prefix}bias", (4 * filters,), x.dtype) if layer.flag("use_bias") else None
    first = Conv(windows_of(layer, graph, size, layout), 1, layout, kernel_layout(layout))
    second = Conv(tuple(Window(each, same="upper") for each in size), 1, layout, kernel_layout(layout))
    sums = graph.add(first, graph.add(Flatten(0, 1), x), kernel, bias)
    state = (batch, *(filters if i == axis else dim for i, dim in enumerate(sums.known_shape) if i))
    if not isinstance(count, int) or not 0 < count <= _MAX_UNROLLED:
        facts = Fact((batch, count, *state[1:]), x.dtype), Fact(state, x.dtype), Fact(state, x.dtype)
        why = f"it is written out step by step, which needs a known number of at most {_MAX_UNROLLED} steps"
        macs = product((count, *state, *size, 4 * filters))
        steps, *last = graph.opaque(why, [sums, recurrence, *states], *facts, macs=macs)
        return steps, last
    hidden, memory = states or [filled(graph, state, 0, x.dtype)] * 2
    sums = graph.add(Reshape((batch, count, *sums.known_shape[1:])), sums)
    outputs = []
    for step in unstack(graph, sums, 1, count)[:: -1 if is_reverse else 1]:
        parts = split_evenly(graph, graph.binary("add", step, graph.add(second, hidden, recurrence)), axis, 4)
        opened, kept, shown = (activate(layer, graph, parts[i], layer.raw("recurrent_activation")) for i in (0, 1, 3))
        added = graph.binary("mul", opened, activate(layer, graph, parts[2]))
        memory = graph.binary("add", graph.binary("mul", kept, memory), added)
        hidden = graph.binary("mul", shown, activate(layer, graph, memory))
        outputs.append(hidden)
    return stack(graph, outputs[:: -1 if is_reverse else 1], 1), [hidden, memory]
