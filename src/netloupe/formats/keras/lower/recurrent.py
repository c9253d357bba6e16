"""Recurrent layers: their directions, stacked cells, states and masks."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.describing import TRAINING_SETTINGS
from netloupe.formats.keras.lower.cells import Cell, Kind, run_cell, run_convolutional_cell
from netloupe.formats.keras.lower.operands import argument, invalid, layout_of, nested, port, take
from netloupe.model import Fact
from netloupe.ops import (
    Builder,
    Concat,
    CumSum,
    Expand,
    GatherElements,
    Layer,
    Pad,
    ReadState,
    Reduce,
    ShapeError,
    Slot,
    TopK,
    Unsqueeze,
    Where,
    WriteState,
)
from netloupe.ops.attributes import Attributes
from netloupe.ops.compose import cast, flip, positions, select, swap_axes
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_KINDS: dict[str, Kind] = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}
_OF_THE_LAYER = ("return_sequences", "return_state", "stateful", "zero_output_for_mask", "go_backwards", "time_major")
_NO_EFFECT = (TRAINING_SETTINGS, "implementation", "input_dim", "input_length", "trainable", "dtype", "name")


def _kind(layer: Layer) -> Kind:
    return "lstm" if layer.kind == "lstm" else "gru" if layer.kind == "gru" else "rnn"


def _cells(settings: Attributes, kind: Kind, prefix: str) -> list[Cell]:
    listed = settings.raw("cells")
    if not isinstance(listed, list) or not listed:
        return [Cell(kind, settings, prefix)]
    cells = [nested("cell", each) for each in listed]
    return [Cell(_KINDS.get(name, "rnn"), own, f"{prefix}cell_{i}/") for i, (name, own) in enumerate(cells)]


def _directions(layer: Layer) -> list[list[Cell]]:
    if not layer.states("merge_mode"):
        return [_cells(layer, _kind(layer), "")]
    name, backward = (
        nested("backward_layer", layer.raw("backward_layer")) if layer.states("backward_layer") else ("", layer)
    )
    return [_cells(layer, _kind(layer), "forward/"), _cells(backward, _KINDS.get(name, _kind(layer)), "backward/")]


def _run_masked(
    layer: Layer, graph: Builder, cell: Cell, x: Slot, states: Sequence[Slot], mask: Slot, gives_zeros: bool
) -> tuple[Slot, list[Slot]]:
    """Run a cell under a mask.

    A masked step keeps the state and repeats the output, so the unmasked steps are moved to the front and run alone.
    """
    batch, count, _ = with_rank(x.shape, 3)
    marks = cast(graph, mask, "int64")
    priority = graph.binary("sub", graph.binary("mul", marks, graph.scalar(count, "int64")), positions(graph, count))
    order = graph.add_all(TopK(count, 1), priority)[1]

    def picked(rows: Slot, indices: Slot) -> Slot:
        each = graph.add(Expand((batch, count, rows.known_shape[2])), graph.add(Unsqueeze((2,)), indices))
        return graph.add(GatherElements(1), rows, each)

    lengths = graph.add(Reduce("sum", (1,)), marks)
    steps, last = run_cell(layer, graph, cell, picked(x, order), states, False, lengths)
    if states:  # a fully masked sequence keeps its initial states
        has_steps = graph.add(Unsqueeze((1,)), graph.binary("greater", lengths, 0))
        last = [graph.add(Where(), has_steps, new, old) for new, old in zip(last, states, strict=True)]
    seen = graph.add(CumSum(1), marks)
    after_zeros = graph.add(Pad(((0, 0), (1, 0), (0, 0))), steps)
    return picked(after_zeros, graph.binary("mul", seen, marks) if gives_zeros else seen), last


def _run(
    layer: Layer, graph: Builder, cells: list[Cell], x: Slot, states: list[Slot], is_reverse: bool
) -> tuple[Slot, Slot, list[Slot]]:
    """Run one direction, removing its initial states from `states`.

    Returns all outputs in input order, the last output, and the final states.
    """
    mask, spatial, ends = port(layer, "mask"), OperatorExtra.of(layer.operator).spatial, list[Slot]()
    gives_zeros = layer.flag("zero_output_for_mask")
    if mask and (spatial or x.shape is None):
        graph.inexact("it skips the steps that a mask leaves out")
        mask = None
    if mask and is_reverse:
        x, mask = flip(graph, x, [1]), flip(graph, mask, [1])
    for cell in cells:
        first = [states.pop(0) for _ in range(min(cell.state_count, len(states)))]
        if spatial:
            x, last = run_convolutional_cell(layer, graph, cell, x, first, is_reverse, layout_of(layer, spatial))
        elif mask:
            x, last = _run_masked(layer, graph, cell, x, first, mask, gives_zeros)
        else:
            x, last = run_cell(layer, graph, cell, x, first, is_reverse)
        ends += last
        if cell.settings is not layer and (name := cell.settings.unread_attribute((*_NO_EFFECT, *_OF_THE_LAYER))):
            graph.inexact(f"the effect of its cell's attribute {name} is not known")
    if not mask:
        return x, last[0], ends
    return (
        flip(graph, x, [1]) if is_reverse else x,
        x if layer.flag("return_sequences") else select(graph, x, 1, -1),
        ends,
    )


def _first_states(layer: Layer, graph: Builder, x: Slot, cells: list[Cell], name: str) -> list[Slot]:
    given, count = argument(layer, name), sum(cell.state_count for cell in cells)
    states = [] if given is None else given if isinstance(given, list) else [given]
    if states and (len(states) != count or not all(isinstance(state, Slot) for state in states)):
        raise ShapeError(f"needs {count} tensors as its first state, but gets {len(states)}", "port-count")
    if not states and layer.flag("stateful"):
        if OperatorExtra.of(layer.operator).spatial:
            graph.inexact("it keeps its state from one run to the next")
            return []
        widths = [cell.settings.count("units") for cell in cells for _ in range(cell.state_count)]
        facts = [Fact((with_rank(x.shape, 3)[0], width), x.dtype) for width in widths]
        return [graph.add(ReadState(f"{layer.node.name}:state_{i}", fact)) for i, fact in enumerate(facts)]
    return [cast(graph, state, x.dtype) for state in states]


def _merged(layer: Layer, graph: Builder, outputs: list[Slot]) -> list[Slot]:
    mode = layer.text("merge_mode", "none")
    if mode == "none":
        return outputs
    if mode not in ("concat", "sum", "mul", "ave"):
        raise invalid("merge_mode", f"is {mode:.60}, which is not known")
    y = (
        graph.add(Concat(-1), *outputs)
        if mode == "concat"
        else graph.binary("mul" if mode == "mul" else "add", *outputs)
    )
    return [graph.binary("div", y, 2) if mode == "ave" else y]


@lowers("recurrent")
def recurrent(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore(*_NO_EFFECT)
    x, directions, is_time_major = take(layer, graph, as_real=True), _directions(layer), layer.flag("time_major")
    x = swap_axes(graph, x, 0, 1) if is_time_major else x
    states = _first_states(layer, graph, x, [cell for cells in directions for cell in cells], "initial_state")
    goes_backwards, outputs, ends = layer.flag("go_backwards"), [], list[Slot]()
    for index, cells in enumerate(directions):
        steps, last, own = _run(layer, graph, cells, x, states, goes_backwards != bool(index))
        if layer.flag("return_sequences"):  # in the order in which the first direction processed the steps
            last = flip(graph, steps, [1]) if goes_backwards else steps
            last = swap_axes(graph, last, 0, 1) if is_time_major else last
        outputs.append(last)
        ends += own
    if layer.flag("stateful") and not OperatorExtra.of(layer.operator).spatial:
        for index, state in enumerate(ends):
            graph.add_all(WriteState(f"{layer.node.name}:state_{index}"), state)
    return [*_merged(layer, graph, outputs), *(ends if layer.flag("return_state") else ())]


@lowers("cell")
def single_step(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore(*_NO_EFFECT)
    x, cell = graph.add(Unsqueeze((1,)), take(layer, graph, as_real=True)), Cell(_kind(layer), layer, "")
    last = run_cell(layer, graph, cell, x, _first_states(layer, graph, x, [cell], "states"), False)[1]
    return [last[0], *last]
