"""Layers without weights that pass on, join, reshape, pad or crop."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.keras.lower.operands import invalid, layout_of, promoted, spatial_count, take, take_all
from netloupe.formats.keras.values import as_shape
from netloupe.model import Fact
from netloupe.ops import (
    END,
    Binary,
    Builder,
    Concat,
    Expand,
    Flatten,
    Identity,
    Layer,
    Pad,
    Reduce,
    Reshape,
    Slice,
    Slot,
    Span,
    Squeeze,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import BINARY_FUNCTIONS, cast, scaled
from netloupe.ops.shapes import spatial_indices, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Pass the inputs on unchanged. This also covers layers that act only in training, so settings are ignored."""
    if layer.flag("training"):
        graph.inexact("it is called as in training, and so draws random numbers")
    layer.ignore(*layer.stated_names)
    return [graph.add(Identity(), x) for x in take_all(layer, graph)]


@lowers("masking")
def masking(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = take(layer, graph)
    is_kept = graph.add(Reduce("max", (-1,), keeps_axes=True), graph.binary("not_equal", x, layer.real("mask_value")))
    y = graph.binary("mul", x, cast(graph, is_kept, x.dtype))
    return [y, graph.add(Squeeze((-1,)), is_kept)] if layer.output_count > 1 else [y]


@lowers("merge")
def merge(layer: Layer, graph: Builder) -> Slot:
    """Merge the inputs element by element. An input with fewer axes gains the missing ones after its batch axis."""
    parts = take_all(layer, graph)
    if all(part.shape is not None for part in parts):
        rank = max(part.rank for part in parts)
        parts = [graph.add(Unsqueeze(tuple(range(1, 1 + rank - x.rank))), x) if 0 < x.rank < rank else x for x in parts]
    else:
        graph.inexact("the shape of its input is not known")
    parts = promoted(graph, parts)
    y = graph.add(Binary(BINARY_FUNCTIONS.get(layer.kind, "add")), *parts) if len(parts) > 1 else parts[0]
    return graph.binary("div", y, len(parts)) if layer.kind == "mean" else y


@lowers("scaled_residual")
def scaled_residual(layer: Layer, graph: Builder) -> Slot:
    return graph.binary("add", take(layer, graph, 0), scaled(graph, take(layer, graph, 1), layer.real("scale")))


@lowers("concatenate")
def concatenate(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(layer.integer("axis")), *promoted(graph, take_all(layer, graph)))


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    """Flatten. With channels first, they are moved to the end, so that the result does not depend on the layout."""
    x, is_first = take(layer, graph), layer.raw("data_format") == "channels_first"
    if x.shape is None:
        return graph.unknown(x, (None, None))
    if x.rank < 2:
        return graph.add(Reshape((-1, 1)), x)
    return graph.add(
        Flatten(1, -1), graph.add(Transpose((0, *range(2, x.rank), 1)), x) if is_first and x.rank > 2 else x
    )


@lowers("reshape")
def reshape_layer(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Reshape((0, *layer.integers("target_shape")), copies_zeros=True), take(layer, graph))


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose((0, *layer.integers("dims"))), take(layer, graph))


@lowers("repeat_vector")
def repeat_vector(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph)
    with_rank(x.shape, 2)
    return graph.add(Expand((1, layer.count("n"), 1)), graph.add(Unsqueeze((1,)), x))


def _margins(layer: Layer, name: str, count: int) -> list[tuple[int, int]]:
    """The amounts before and after each spatial axis. A single number applies to both sides."""
    stated = layer.raw(name)
    by_axis = stated if isinstance(stated, list) and count > 1 else [stated] * count
    pairs = [item if isinstance(item, list) else [item, item] for item in by_axis]
    if len(pairs) != count or not all(
        len(pair) == 2 and all(type(n) is int and n >= 0 for n in pair) for pair in pairs
    ):
        raise invalid(name, f"should be whole numbers for {count} axes")
    return [(before, after) for before, after in pairs]


@lowers("zero_padding")
def zero_padding(layer: Layer, graph: Builder) -> Slot:
    layout = layout_of(layer, spatial_count(layer))
    margins = dict(zip(spatial_indices(layout), _margins(layer, "padding", len(layout) - 2), strict=True))
    pad = Pad(tuple(margins.get(axis, (0, 0)) for axis in range(len(layout))))
    return graph.named(graph.add(pad, take(layer, graph)), layout)


@lowers("cropping")
def cropping(layer: Layer, graph: Builder) -> Slot:
    x, layout = take(layer, graph), layout_of(layer, spatial_count(layer))
    with_rank(x.shape, len(layout))
    margins = zip(spatial_indices(layout), _margins(layer, "cropping", len(layout) - 2), strict=True)
    spans = [Span(axis, before, -after or END, is_inside=True) for axis, (before, after) in margins if before or after]
    return graph.named(graph.add(Slice(tuple(spans)) if spans else Identity(), x), layout)


@lowers("merge_steps")
def merge_steps(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Flatten(0, 1), layer.input())


def with_steps(graph: Builder, y: Slot, sequence: Slot, count: int = 1) -> Slot:
    """Undo `take`: split the first axis of `y` into the batch and the `count` step axes of `sequence`."""
    if y.shape is None or sequence.shape is None:
        return graph.unknown(y)
    return graph.add(Reshape((*sequence.shape[: count + 1], *y.shape[1:])), y)


@lowers("split_steps")
def split_steps(layer: Layer, graph: Builder) -> Sequence[Slot]:
    sequence, *results = layer.inputs()
    return [with_steps(graph, y, sequence) for y in results]


@lowers("lambda", "foreign")
def code(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A layer of Python code, of which only `output_shape` is known. That shape omits the batch."""
    stated, inputs = as_shape(layer.raw("output_shape")), layer.inputs()
    why = "what it computes is Python code"
    if stated is None or not inputs[0].shape or layer.output_count > 1:
        raise UnknownShapeError(f"{why}, and the file does not state its output's shape")
    lead = inputs[0].shape[: 1 + layer.integer("time_axes", 0)]
    return graph.opaque(why, inputs, Fact((*lead, *stated), inputs[0].dtype), macs=None)


@lowers("stated")
def stated_shapes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A layer whose computation is unknown. The reader gives its outputs any shapes that the file states."""
    raise UnknownShapeError("what it computes is not known, and the file does not state all of its output's shape")
