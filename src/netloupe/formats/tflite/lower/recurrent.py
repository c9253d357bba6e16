"""RNN and LSTM layers. Their inputs are looked up by the names that the catalogue gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from netloupe.dialects.tensorflow.lower.indexing import diagonal_matrix
from netloupe.dialects.tensorflow.operands import port_index
from netloupe.formats.tflite.lower.activations import FUSED
from netloupe.formats.tflite.lower.products import HYBRID_ROUNDING
from netloupe.formats.tflite.lower.states import State
from netloupe.model import Dim
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Dense,
    Layer,
    Pad,
    Recurrent,
    Slot,
    Squeeze,
    Unary,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import lstm_step, reshape, split_evenly, swap_axes
from netloupe.ops.dims import per_group, product, total
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_SIGMOID, _TANH = Activation("sigmoid"), Activation("tanh")
_ACTIVATIONS = {"NONE": Activation("leaky_relu", 1.0), "RELU": Activation("relu"), "TANH": _TANH}
_GATES = ("input", "output", "forget", "cell")
"""An LSTM's gates, in ONNX's order."""
_NORM_EPSILON = 1e-8


class _Direction:
    """The inputs of one direction. `prefix` is "forward_" or "backward_" in a layer that has both."""

    def __init__(self, layer: Layer, graph: Builder, prefix: str) -> None:
        self.layer, self.graph, self.prefix = layer, graph, prefix

    def index(self, name: str) -> int:
        if (index := port_index(self.layer, self.prefix + name)) < 0:
            raise UnknownShapeError(f"its catalogue entry has no input named {self.prefix}{name}")
        return index

    def needed(self, name: str) -> Slot:
        return self.layer.input(self.index(name))

    def optional(self, name: str) -> Slot | None:
        return self.layer.optional_input(port_index(self.layer, self.prefix + name))

    def gates(self, pattern: str, count: int = 4, negates: bool = True) -> Slot | None:
        """The weights of all gates, concatenated.

        A missing input gate is 1 - forget, which is the forget gate applied to the negated sum. So it gets the forget
        gate's weights, negated unless `negates` is false.
        """
        first, *others = (self.optional(pattern.format(gate)) for gate in _GATES[:count])
        if not any(others):
            return None
        parts = [self.needed(pattern.format(gate)) for gate in _GATES[1:count]]
        if pattern.startswith("recurrent") and self.layer.flag("diagonal_recurrent_tensors"):
            first, parts = first and diagonal_matrix(self.graph, first), [diagonal_matrix(self.graph, p) for p in parts]
        first = first or (self.graph.add(Unary("neg"), parts[1]) if negates else parts[1])
        return self.graph.add(Concat(0), first, *parts)

    def run(self, x: Slot, auxiliary: Slot | None) -> Slot:
        """Run this direction. The input and the result are steps × batch × features."""
        layer, graph, is_lstm = self.layer, self.graph, self.layer.kind == "lstm"
        kernel = self.gates("input_to_{}") if is_lstm else self.needed("weight")
        recurrence = self.gates("recurrent_to_{}") if is_lstm else self.needed("recurrent_weight")
        kernel, recurrence = kernel or self.needed("input_to_output"), recurrence or self.needed("recurrent_to_output")
        if auxiliary and (more := self.gates("auxiliary_to_{}") if is_lstm else self.optional("auxiliary_weight")):
            x, kernel = graph.add(Concat(-1), x, auxiliary), graph.add(Concat(-1), kernel, more)
        elif auxiliary and self.prefix == "backward_":  # without auxiliary weights, it replaces this direction's input
            x = auxiliary
            if not (is_lstm or layer.flag("time_major")):
                graph.inexact("the runtime's kernel reads the wrong input for these settings")
        (rows, width), batch = with_rank(recurrence.shape, 2), size_along(x.shape, 1)
        size = per_group(rows, 4 if is_lstm else 1, "rows")
        bias = self.gates("{}_bias") if is_lstm else self.optional("bias")
        bias = bias and graph.add(Pad(((0, rows),)), bias)  # ONNX has a second bias, for the recurrent product
        states = [State(layer, graph, self.index("output_state" if is_lstm else "state"), batch, width)]
        activation, more_operands = layer.choice(FUSED, _ACTIVATIONS, _TANH), list[Slot | None]()
        direction: Literal["forward", "reverse"] = "reverse" if self.prefix == "backward_" else "forward"
        if is_lstm:
            if not layer.raw(FUSED) or (layer.flag("merge_outputs") and not layer.flag("time_major") and batch != 1):
                graph.inexact("the runtime's kernel reads memory that it has not written for these settings")
            states.append(State(layer, graph, self.index("cell_state"), batch, size))
            projection, norms = self.optional("projection"), self.gates("{}_norm", negates=False)
            more_operands = [self.gates("cell_to_{}", 3), projection, self.optional("projection_bias"), norms]
            op = Recurrent(
                "lstm",
                size,
                direction,
                () if activation == _TANH else (_SIGMOID, activation, activation),
                cell_clip=self.cell_clip(),
                projection_clip=max(layer.real("proj_clip", 0.0), 0) * bool(projection) or None,
                norm_epsilon=_NORM_EPSILON if norms else 0.0,
            )
        else:
            op = Recurrent("rnn", size, direction, () if activation == _TANH else (activation,))
        operands = kernel, recurrence, bias, None, *(state.slot for state in states), *more_operands
        steps, *lasts = graph.add_all(op, x, *(slot and graph.add(Unsqueeze((0,)), slot) for slot in operands))
        for state, last in zip(states, lasts, strict=True):
            state.write(last)
        return graph.add(Squeeze((1,)), steps)

    def cell_clip(self) -> float | None:
        """The bound on the cell state. A quantised state is also bounded by the range of its codes."""
        codes = self.layer.node.inputs[self.index("cell_state")].quantization
        bounds = self.layer.real("cell_clip", 0.0), *((codes and codes.real_range) or ())[1:]
        return min((bound for bound in bounds if bound > 0), default=None)


def _macs(layer: Layer, x: Slot) -> Dim:
    """The MACs of the matrices that the file stores. A gate that is derived from another costs nothing."""
    matrices = (layer.optional_input(index) for index, port in enumerate(layer.operator.inputs) if port.axes == "oi")
    each_step = total(product((None,) if slot.shape is None else slot.shape) for slot in matrices if slot)
    return product((*x.known_shape[:-1], each_step))


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore(HYBRID_ROUNDING)
    if layer.raw("kernel_type"):
        return _basic_lstm(layer, graph)
    x, auxiliary = layer.input(0), layer.optional_input(port_index(layer, "auxiliary_input"))
    is_single_step, is_time_major = x.rank == 2, layer.flag("time_major", True)

    def by_step(slot: Slot) -> Slot:
        return (
            graph.add(Unsqueeze((0,)), slot)
            if is_single_step
            else slot
            if is_time_major
            else swap_axes(graph, slot, 0, 1)
        )

    prefixes = ("forward_", "backward_") if layer.defines("merge_outputs") else ("",)
    inputs = by_step(x), auxiliary and by_step(auxiliary)
    results = [_Direction(layer, graph, prefix).run(*inputs) for prefix in prefixes]
    if layer.flag("merge_outputs"):
        results = [graph.add(Concat(-1), *results)]
    graph.macs = _macs(layer, x)
    return [graph.add(Squeeze((0,)), each) if is_single_step else by_step(each) for each in results]


def _basic_lstm(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """One LSTM step with one matrix for all gates. Outputs: activation, state, joined input and the gates' sums."""
    layer.ignore(FUSED, "cell_clip", "proj_clip")  # this kernel has none of them
    x, hidden, kernel, bias, cell = map(layer.input, range(5))
    joined = graph.add(Concat(-1), x, hidden)
    if not (joined.shape and joined.shape[-1]):
        joined = reshape(graph, joined, (-1, with_rank(kernel.shape, 2)[1]))
        cell = cell if cell.shape else graph.unknown(cell, (None, None))
    sums = graph.add(Dense(), joined, kernel, bias)
    return *lstm_step(graph, cell, split_evenly(graph, sums, -1, 4), "icfo"), joined, sums
