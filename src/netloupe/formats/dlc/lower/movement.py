"""Layers that reshape, concatenate, slice, pad or repeat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.formats.dlc.lower.common import (
    FIXED_SIZE,
    integer,
    integers,
    is_quantized,
    margins,
    rows,
    sized,
    stored_shapes,
)
from netloupe.model import Fact
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Layer,
    Pad,
    Reshape,
    Slice,
    Slot,
    Span,
    Tile,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
    compose,
)
from netloupe.ops.compose import at_least_vector
from netloupe.ops.shapes import unknown_like, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_SCHEMES: Mapping[int | None, Literal["constant", "symmetric", "reflect", "edge"]] = {
    None: "constant",
    0: "constant",
    1: "symmetric",
    2: "reflect",
    3: "edge",
}


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("shape", "axis", "axes")  # the runtime uses the output's stored shape
    x, (original, target) = layer.input(), stored_shapes(layer)
    if target is None:
        raise UnknownShapeError("the file does not state its target shape")
    if x.shape == original or not layer.is_resized:
        return graph.add(Reshape(target), x)
    # A changed batch size passes through if both shapes begin with the batch, and no other 1 could be the batch.
    if x.shape and original and x.shape[1:] == original[1:] and target[:1] == original[:1] and target[:2] != (1, 1):
        return graph.add(Reshape((x.shape[0], *target[1:])), x)
    graph.explain(FIXED_SIZE)
    return graph.opaque(FIXED_SIZE, [x], Fact(unknown_like(target), x.dtype))[0]


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Expand(integers(layer, "shape")), layer.input())


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(integers(layer, "order" if "order" in layer.stated_names else "perm")), layer.input())


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Concat(integer(layer, "axis")), *layer.inputs())


@lowers("stack")
def stack(layer: Layer, graph: Builder) -> Slot:
    return compose.stack(graph, layer.inputs(), integer(layer, "axis"))


@lowers("unpack")
def unpack(layer: Layer, graph: Builder) -> Sequence[Slot]:
    parts = compose.unstack(graph, layer.input(), integer(layer, "axis"), layer.output_count)
    return [at_least_vector(graph, part) for part in parts]


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return compose.split_at(graph, layer.input(), integer(layer, "axis"), integers(layer, "split_index"))


@lowers("slice_v3")
def split_v3(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, axis = layer.input(), integer(layer, "axis")
    if cuts := integers(layer, "slice_points"):
        return compose.split_at(graph, x, axis, cuts)
    return compose.split_evenly(graph, x, axis, layer.output_count)


@lowers("strided_slice")
def slice_by_ranges(layer: Layer, graph: Builder) -> Slot:
    # Bounds don't count from the end here: a backward slice ends at -1 to take the first element.
    ranges = [(begin, -END if end == -1 and step < 0 else end, step) for begin, end, step in rows(layer, "ranges", 3)]
    masks = {name: layer.integer(name, 0) for name in ("begin_mask", "end_mask")}
    x = strided_slice(graph, layer.input(), ranges, **masks, shrink_mask=layer.integer("shrink_axes", 0))
    # There is a range for each axis of the input, and a new axis takes none of them.
    if mask := layer.integer("new_axes_mask", 0):
        x = graph.add(Unsqueeze(tuple(axis for axis in range(mask.bit_length()) if mask >> axis & 1)), x)
    return at_least_vector(graph, x)


@lowers("strided_slice_v3")
def strided_slice_v3(layer: Layer, graph: Builder) -> Slot:
    begins = integers(layer, "begin")
    ranges = list(zip(begins, sized(layer, "end", len(begins)), sized(layer, "strides", len(begins)), strict=True))
    masks = {name: layer.integer(name, 0) for name in ("begin_mask", "end_mask", "new_axis_mask")}
    x = strided_slice(graph, layer.input(), ranges, **masks, shrink_mask=layer.integer("shrink_axis_mask", 0))
    return at_least_vector(graph, x)


@lowers("crop_v3")
def crop(layer: Layer, graph: Builder) -> Slot:
    x, counts = layer.input(), integers(layer, "counts")
    with_rank(x.shape, len(counts))
    boxes = list(enumerate(zip(sized(layer, "offsets", len(counts), 0), counts, strict=True)))
    if any(offset and not count for _, (offset, count) in boxes):
        graph.inexact("it is not known what an offset does on an axis that is kept whole")
    spans = (Span(axis, offset, offset + count, is_inside=True) for axis, (offset, count) in boxes if count)
    return graph.add(Slice(tuple(spans)), x)


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    mode, value = layer.choice("scheme", _PAD_SCHEMES, "constant"), layer.real("pad_constant_value", 0)
    is_whole_number = layer.states("pad_constant_value") and isinstance(layer.raw("pad_constant_value"), int)
    if mode == "constant" and is_whole_number and is_quantized(layer):
        graph.inexact("it is not known whether it pads with a code or with a real number")
    return graph.add(Pad(margins(layer, "pad_amount"), mode, value if mode == "constant" else 0.0), layer.input())


@lowers("pad_v3")
def pad_v3(layer: Layer, graph: Builder) -> Slot:
    # SNPE's converters list the modes as zero, reflect, constant and edge. Only this one has been seen in a file.
    mode: Literal["reflect", "constant"] = "reflect" if layer.optional_integer("padding_type") == 1 else "constant"
    if mode != "reflect":
        graph.inexact(f"the meaning of padding type {layer.optional_integer('padding_type')} is not known")
    return graph.add(Pad(margins(layer, "paddings"), mode, layer.real("constant_values", 0)), layer.input())


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Tile(integers(layer, "multiples")), layer.input())
