"""Joining, cutting, padding, repeating and reversing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from netloupe.formats.coreml.network.lower.operands import CHANNELS, SEQUENCE, all_data, data, listed, require_rank
from netloupe.model import Dim
from netloupe.ops import Builder, Concat, Gather, Identity, Layer, Pad, ShapeError, Slot, Split, Tile, Window
from netloupe.ops.compose import flip, split_evenly, stack, window_indices
from netloupe.ops.compose.indexing import interleave, reverse_sequences
from netloupe.ops.shapes import size_along, unknown_like
from netloupe.rules import Lowerings

lowers = Lowerings()

_BORDERS: dict[str, Literal["constant", "reflect", "edge"]] = {
    "constant": "constant",
    "reflection": "reflect",
    "replication": "edge",
}


@lowers("Concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(SEQUENCE if layer.flag("sequenceConcat") else CHANNELS), *all_data(layer, graph))


@lowers("ConcatND")
def concat_along(layer: Layer, graph: Builder) -> Slot:
    parts, axis = all_data(layer, graph), layer.integer("axis")
    return interleave(graph, parts, axis) if layer.flag("interleave") else graph.add(Concat(axis), *parts)


@lowers("Stack")
def stack_along(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, all_data(layer, graph), layer.integer("axis"))


@lowers("Split", "SplitND")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis, sizes = data(layer, graph), layer.integer("axis", CHANNELS), layer.integers("splitSizes")
    stated = layer.integer("nOutputs" if layer.defines("nOutputs") else "numSplits")
    if (count := len(sizes) or stated) != layer.output_count:
        details = {"value": layer.output_count, "expected": count}
        raise ShapeError(f"cuts {count} parts, but has {layer.output_count} outputs", "port-count", details=details)
    return graph.add_all(Split(axis, sizes), x) if sizes else split_evenly(graph, x, axis, count)


@lowers("Padding")
def pad_image(layer: Layer, graph: Builder) -> Slot:
    x, (top, bottom, left, right) = data(layer, graph), listed(layer, "paddingAmounts", 4)
    require_rank(x, 2)
    amounts = (*[(0, 0)] * (x.rank - 2), (top, bottom), (left, right))
    return graph.add(Pad(amounts, layer.choice("mode", _BORDERS), layer.real("value")), x)


@lowers("ConstantPad")
def pad(layer: Layer, graph: Builder) -> Slot:
    x, given = data(layer, graph), layer.optional_input(1)
    layer.ignore("padAmounts")
    flat = graph.dims(given) if given else listed(layer, "padAmounts", 2 * x.rank)
    if flat is None:
        return graph.unknown(x, unknown_like(x.shape))
    amounts = list(zip(flat[::2], flat[1::2], strict=False))
    if layer.flag("padToGivenOutputSizeMode"):
        amounts = [
            (_up_to(graph, a, n), _up_to(graph, b, n)) for (a, b), n in zip(amounts, x.known_shape, strict=False)
        ]
    return graph.add(Pad(tuple(amounts), value=layer.real("value")), x)


def _up_to(graph: Builder, wanted: Dim, size: Dim) -> Dim:
    if wanted == 0:
        return 0
    if isinstance(wanted, int) and isinstance(size, int):
        return max(wanted - size, 0)
    graph.inexact("its padding depends on a size that is free")
    return None


@lowers("Tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x, stated, given = data(layer, graph), layer.integers("reps"), layer.optional_input(1)
    repeats = graph.dims(given) if given else stated
    if repeats is None:
        return graph.unknown(x, unknown_like(x.shape))
    return graph.add(Tile((*[1] * (x.rank - len(repeats)), *repeats)), x)


@lowers("SequenceRepeat")
def repeat_sequence(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    require_rank(x, 5)
    return graph.add(Tile((*[1] * (x.rank - 5), layer.count("nRepetitions"), 1, 1, 1, 1)), x)


@lowers("Reverse")
def reverse(layer: Layer, graph: Builder) -> Slot:
    x = data(layer, graph)
    axes = [axis for axis, flag in enumerate(listed(layer, "reverseDim", x.rank)) if flag]
    return flip(graph, x, axes) if axes else graph.add(Identity(), x)


@lowers("ReverseSeq")
def reverse_starts(layer: Layer, graph: Builder) -> Slot:
    axes = layer.integer("sequenceAxis"), layer.integer("batchAxis")
    return reverse_sequences(graph, data(layer, graph), layer.input(1), *axes)


@lowers("SlidingWindows")
def sliding_windows(layer: Layer, graph: Builder) -> Slot:
    x, axis, window = data(layer, graph), layer.integer("axis"), Window(layer.count("windowSize"), layer.count("step"))
    return graph.add(Gather(axis), x, window_indices(graph, window, window.output_size(size_along(x.shape, axis))))
