"""Operations that join, cut, pad, repeat or reverse along axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.dialects.tensorflow.operands import pairs, with_computed_sizes
from netloupe.formats.coreml.program.lower.operands import alike, operand, sizes
from netloupe.model import Details
from netloupe.ops import (
    Builder,
    Concat,
    Flatten,
    Gather,
    Layer,
    OnnxOp,
    Pad,
    ShapeError,
    Slot,
    Split,
    Tile,
    Transpose,
    Window,
)
from netloupe.ops.compose import flip, reshape, split_evenly, stack, window_indices
from netloupe.ops.compose.indexing import band, interleave, reverse_sequences
from netloupe.ops.shapes import axis_indices, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_MODES: Mapping[str, Literal["constant", "reflect", "edge"]] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
}


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    parts, axis = alike(graph, *layer.inputs()), layer.integer("axis")
    if layer.flag("interleave"):
        return interleave(graph, parts, axis)
    if all(part.shape == () for part in parts):  # this is how sizes are put together
        return stack(graph, parts, 0)
    return graph.add(Concat(axis), *(reshape(graph, part, (1,)) if part.shape == () else part for part in parts))


@lowers("stack")
def stack_(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, alike(graph, *layer.inputs()), layer.integer("axis"))


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis, count = layer.input(), layer.integer("axis"), layer.output_count
    if (stated := layer.integer("num_splits", count)) != count:
        details: Details = {"value": count, "expected": stated, "unit": "outputs"}
        raise ShapeError(f"cuts into {stated} parts, but has {count} outputs", "port-count", details=details)
    if not layer.states("split_sizes") and layer.input_count < 2:
        return split_evenly(graph, x, axis, count)
    parts = sizes(layer, "split_sizes", count)
    op = Split(axis, parts.values)
    if parts.is_known:
        return graph.add_all(op, x)
    return graph.add_all(
        OnnxOp("Split", tuple(op.infer(x.fact).outputs), (("axis", axis),), 13), x, parts.vector(graph)
    )


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    """Padding, with a pair of amounts for each of the last axes."""
    x, amounts, mode = layer.input(), sizes(layer, "pad"), layer.choice("mode", _PAD_MODES)
    skipped, value = max(x.rank - len(amounts.values) // 2, 0), layer.real("constant_val")
    op = Pad((*[(0, 0)] * skipped, *pairs(amounts.values)), mode, value if mode == "constant" else 0.0)
    if amounts.is_known:
        return graph.add(op, x)
    by_side = graph.add(Transpose((1, 0)), reshape(graph, amounts.vector(graph), (x.rank - skipped, 2)))
    listed = graph.add(Flatten(), graph.add(Pad(((0, 0), (skipped, 0))), by_side))
    computed = OnnxOp("Pad", tuple(op.infer(x.fact).outputs), (("mode", mode),))
    return graph.add(computed, x, listed, graph.scalar(op.value, x.dtype))


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x, repeats = layer.input(), sizes(layer, "reps")
    op = Tile(repeats.values)
    if repeats.is_known:
        return graph.add(op, x)
    return with_computed_sizes(graph, "Tile", op.infer(x.fact).outputs[0].shape, x, repeats.vector(graph))


@lowers("reverse")
def reverse(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return flip(graph, x, axis_indices(layer.integers("axes") if layer.states("axes") else range(x.rank), x.rank))


@lowers("reverse_sequence")
def reverse_sequence(layer: Layer, graph: Builder) -> Slot:
    axes = layer.integer("seq_axis"), layer.integer("batch_axis")
    return reverse_sequences(graph, layer.input(), operand(layer, "lengths"), *axes)


@lowers("sliding_windows")
def sliding_windows(layer: Layer, graph: Builder) -> Slot:
    x, axis, window = layer.input(), layer.integer("axis"), Window(layer.count("size"), layer.count("stride"))
    return graph.add(Gather(axis), x, window_indices(graph, window, window.output_size(size_along(x.shape, axis))))


@lowers("band_part")
def band_part(layer: Layer, graph: Builder) -> Slot:
    """Keep a band of a matrix. A negative number of diagonals keeps the whole triangle on that side."""
    lower, upper = layer.integer("lower"), layer.integer("upper")
    return band(graph, layer.input(), None if lower < 0 else -lower, None if upper < 0 else upper)
