"""Joining, cutting, padding and flipping."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.sizes import Size, as_dims, expand_like
from netloupe.formats.paddle.lower.settings import (
    has_channels_last,
    integer,
    integers,
    number,
    sizes,
    with_length,
)
from netloupe.ops import Binary, Builder, Concat, Layer, Reshape, Slot, UnknownShapeError
from netloupe.ops.compose import cast, flip, reshape, split_evenly, stack, unstack
from netloupe.ops.compose.indexing import band
from netloupe.ops.dims import difference, total
from netloupe.ops.errors import COMPUTED_SIZES
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_MODES: Mapping[str, movement.PadMode] = {**movement.PAD_MODES, "edge": "edge"}


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    """Concatenation. A computed axis is an extra input after the parts."""
    parts = layer.inputs()
    if not layer.states("other_inputs"):
        return movement.cat(graph, parts, layer.integer("axis"))
    axes = graph.integers(parts[-1]) if layer.texts("other_inputs") == ("axis",) and len(parts) > 1 else None
    if not axes:
        raise UnknownShapeError("its axis is computed while it runs")
    return movement.cat(graph, parts[:-1], axes[0])


@lowers("combine")
def combine(layer: Layer, graph: Builder) -> Slot:
    """A list of single numbers, as a vector."""
    return graph.add(Concat(0), *(cast(graph, reshape(graph, part, (1,)), "int64") for part in layer.inputs()))


@lowers("stack")
def stack_(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, layer.inputs(), layer.integer("axis"))


@lowers("unstack")
def unstack_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num")
    return unstack(graph, layer.input(0), layer.integer("axis"), layer.output_count)


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Split. One section may be -1, which takes the rest."""
    x, axis = layer.input(0), integer(layer, graph, "axis")
    sections = sizes(layer, graph, "sections")
    layer.ignore("num")
    if not sections:
        return split_evenly(graph, x, axis, layer.output_count)
    with_length("sections", sections, layer.output_count)
    if sections.count(-1) == 1:
        rest = difference(size_along(x.shape, axis), total((*as_dims(sections), 1)))
        sections[sections.index(-1)] = rest
        if rest is None:
            graph.inexact(COMPUTED_SIZES)
    return movement.split_with_sizes(graph, x, sections, axis)


def _padded(layer: Layer, graph: Builder, pairs: Sequence[Sequence[Size]]) -> Slot:
    """Pad the input. `pairs` has the amounts for every axis, starting from the first."""
    x = layer.input(0)
    value = number(layer, graph, "pad_value", x.dtype)
    if isinstance(value, Slot):
        graph.inexact("it pads with a value that is computed while it runs")
    mode = layer.choice("mode", {None: _PAD_MODES["constant"], **_PAD_MODES})
    amounts = [amount for pair in reversed(pairs) for amount in pair]
    return movement.pad(graph, x, amounts, mode, 0.0 if isinstance(value, Slot) or mode != "constant" else value)


def _pairs(layer: Layer, graph: Builder, count: int) -> list[Sequence[Size]]:
    with_length("paddings", amounts := sizes(layer, graph, "paddings"), 2 * count)
    return [amounts[start : start + 2] for start in range(0, len(amounts), 2)]


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    return _padded(layer, graph, _pairs(layer, graph, layer.input(0).rank))


@lowers("pad_image")
def pad_image(layer: Layer, graph: Builder) -> Slot:
    """pad2d lists its amounts from the first spatial axis on, and pad3d from the last."""
    count = 3 if "3d" in layer.op else 2
    with_rank(layer.input(0).known_shape, count + 2)
    spatial = _pairs(layer, graph, count)[:: -1 if count == 3 else 1]
    return _padded(layer, graph, [(0, 0), *spatial, (0, 0)] if has_channels_last(layer) else [(0, 0), (0, 0), *spatial])


@lowers("flip")
def flip_(layer: Layer, graph: Builder) -> Slot:
    return flip(graph, layer.input(0), integers(layer, graph, "axis"))


@lowers("roll")
def roll(layer: Layer, graph: Builder) -> Slot:
    return movement.roll(graph, layer.input(0), sizes(layer, graph, "shifts"), layer.integers("axis"))


@lowers("repeat")
def repeat(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("output_size")
    counts = sizes(layer, graph, "repeats")
    if len(counts) != 1:
        raise UnknownShapeError("it has a separate count for each element")
    return movement.repeat_each(graph, layer.input(0), counts[0], layer.integer("axis"))


@lowers("triangle")
def triangle(layer: Layer, graph: Builder) -> Slot:
    diagonal, is_lower = layer.integer("diagonal"), layer.flag("lower", layer.op == "tril")
    return band(graph, layer.input(0), None if is_lower else diagonal, diagonal if is_lower else None)


@lowers("meshgrid")
def meshgrid(layer: Layer, graph: Builder) -> Sequence[Slot]:
    vectors = layer.inputs()
    count = len(vectors)
    with_rank(None, count)
    lined = [
        graph.add(Reshape(tuple(-1 if axis == own else 1 for axis in range(count))), vector)
        for own, vector in enumerate(vectors)
    ]
    shape = tuple(each.known_shape[axis] for axis, each in enumerate(lined))
    if None not in shape:
        return [movement.expand(graph, each, shape) for each in lined]
    model = graph.add(Binary("add"), *lined)
    return [expand_like(graph, each, model) for each in lined]
